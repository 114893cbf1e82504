"""Ways in which a false claim was, or might be, proved. Each fails on too few words for a sample to notice."""

import small
from ahat import Claim


def test_two_models_with_different_padding_share_no_values():
    """Both compare the number of a's with a quarter of N + 1, in the same term."""

    def quarter(padding):
        mean = {"read": {"a": {"a": 1}}, "norm": "none", "heads": [{"write": {"share": {"a": 1}}, "mask": "none"}]}
        return small.raw(padding=padding, setup=[mean], readout={"0": {"one": "1/4"}, "1": {"share": 1}})

    assert small.outcomes(Claim(quarter("n"), quarter("n + 2")), [15]) == [tuple("a" * 8 + "b" * 7)]
