"""The reference interpreter, against cases worked by hand. test_dense.py compares it with PyTorch."""

from unittest.mock import patch

import pytest
from flint import fmpq
from hypothesis import given, settings

import small
import weights
from ahat.kernel import reference
from ahat.kernel.exact import sign, sqrt


def column(model, word, channel="out"):
    return [cell.get(channel, 0) for cell in reference.run(model, tuple(word)).stream]


# Positions 0..4 hold $abab. The head looks for an a, and brings back 10 plus its position.
@pytest.mark.parametrize(
    ("mask", "average", "leftmost", "rightmost"),
    [
        ("causal", [10, 11, 11, 12, 12], [10, 11, 11, 11, 11], [10, 11, 11, 13, 13]),
        ("strict", [0, 10, 11, 11, 12], [0, 10, 11, 11, 11], [0, 10, 11, 11, 13]),
        ("future", [12, 12, 13, 13, 14], [11, 11, 13, 13, 14], [13, 13, 13, 13, 14]),
        ("strict-future", [12, 13, 13, 14, 0], [11, 13, 13, 14, 0], [13, 13, 13, 14, 0]),
        ("none", [12] * 5, [11] * 5, [13] * 5),
    ],
)
def test_masks_and_ties(mask, average, leftmost, rightmost):
    read = {name: {name: 1} for name in ("one", "a", "j")}
    for ties, wanted in {"average": average, "leftmost": leftmost, "rightmost": rightmost}.items():
        head = {"query": [{"one": 1}], "key": [{"a": 1}], "write": {"out": {"j": 1}}, "mask": mask, "ties": ties}
        model = small.raw(position={"j": "10 + i"}, setup=[{"read": read, "norm": "none", "heads": [head]}])
        assert column(model, "abab") == wanted


# At an a the read is (3, 4, 12), and at the start token it is zero.
@pytest.mark.parametrize(
    ("norm", "square_length", "wanted"),
    [
        ("unit", 1, [fmpq(3, 13), fmpq(4, 13), fmpq(12, 13)]),
        ("unit", 3, [sqrt(3) * fmpq(k, 13) for k in (3, 4, 12)]),
        ("none", 9, [3, 4, 12]),
        ([["x", "y"]], 25, [3, 4, 12]),
        ([["x", "y"], ["z"]], 1, [fmpq(3, 5), fmpq(4, 5), 1]),
        ([["y"]], "1/4", [3, fmpq(1, 2), 12]),
    ],
)
def test_norms(norm, square_length, wanted):
    copy = {name: {name: 1} for name in "xyz"}
    read = {"x": {"a": 3}, "y": {"a": 4}, "z": {"a": 12}}
    model = small.raw(
        setup=[{"read": read, "norm": norm, "square_length": square_length, "hidden": copy, "write": copy}]
    )
    assert [column(model, "a", name) for name in "xyz"] == [[0, x] for x in wanted]


def test_heads_read_the_stream_as_it_was_and_add_to_it():
    heads = [{"write": {"one": {"x": 1}}}, {"write": {"one": {"x": 2}}}]
    model = small.raw(loop=[{"read": {"x": {"one": 1}}, "norm": "none", "heads": heads}], loops="n")
    assert column(model, "ab", "one") == [16] * 3


def test_a_relu_keeps_what_is_positive():
    hidden = {"up": {"j": 1}, "down": {"j": -1}}
    step = {"read": {"j": {"j": 1}}, "norm": "none", "hidden": hidden, "write": {"out": {"up": 1, "down": "-1/2"}}}
    assert column(small.raw(position={"j": "i - 2"}, setup=[step]), "aaaa") == [-1, fmpq(-1, 2), 0, 1, 2]


def test_repeats_run_in_the_order_of_the_file():
    def append(digit):
        copy = {name: {name: 1} for name in ("one", "out")}
        return {"read": copy, "norm": "none", "hidden": copy, "write": {"out": {"out": 9, "one": digit}}}

    def repeat(count, *body):
        return {"repeat": count, "body": list(body)}

    model = small.raw(
        setup=[repeat(2, append(1), repeat("n", append(2))), repeat(0, append(3)), repeat(5)],
        loop=[repeat("n - 1", append(4)), append(5)],
        loops="n",
        final=[append(6), repeat(2, append(7))],
    )
    assert [column(model, word)[0] for word in ("a", "aa")] == [12_12_5_677, 122_122_45_45_677]


def test_the_sequence_and_its_numbers():
    keys = {"eos": "#", "padding": "n", "position": {"out": "10 * N + i"}}
    assert column(small.raw(**keys), "ab") == [50, 51, 52, 53, 54, 55]
    assert column(small.raw(padding=1, position={"out": "100 * n + 10 * N + i"}), "ab") == [230, 231, 232, 233]
    assert column(small.raw(**keys), "ab", "one") == [1, 1, 1, 0, 1, 1]
    assert column(small.raw(**keys, bos=None, embedding={"a": {"one": 1}}), "ab") == [51, 52, 53, 54, 55]


@pytest.mark.parametrize(
    ("readout_at", "wanted", "empty"),
    [("last", "1", "0"), ("first", "0", None), ("each", ["0", "0", None], []), ("tail", [None, "1", "1"], [])],
)
def test_readouts(readout_at, wanted, empty):
    model = small.raw(padding=2, position={"out": "i - 3"}, readout_at=readout_at)
    assert reference.run(model, tuple("aaa")).output == wanted
    if readout_at == "first":
        model = small.raw(bos=None, embedding={"a": {"out": 1}}, readout_at=readout_at)
    assert reference.run(model, ()).output == empty


def test_the_query_2_ties_the_keys_1_and_7():
    read = {"k": {"k": 1}, "one": {"one": 1}}
    head = {"query": [{"q": 1}, {"r": 1}], "key": [{"k": 1}, {"one": 1}], "write": {"out": {"a": 1}}}
    embedding = {"$": {"k": -5, "one": 1}, "a": {"k": 1, "one": 1, "a": 1}, "b": {"k": 7, "one": 1}}
    sublayer = {
        "read": read | {"q": {"one": 2}, "r": {"one": 1}, "a": {"a": 1}},
        "norm": [["k", "one"], ["q", "r"]],
        "heads": [head],
    }
    got = column(small.raw(embedding=embedding, setup=[sublayer]), "abb")
    assert [sign(x - y) for x, y in zip(got, [0, 1, fmpq(1, 2), fmpq(1, 3)], strict=True)] == [0] * 4


@pytest.mark.parametrize("most", [20, reference.MOST_REMEMBERED])
@settings(max_examples=25)
@given(weights.models, weights.models)
def test_remembered_sublayers_give_the_plain_streams(most, one, other):
    """Two models, words of several lengths, and each word twice, all in one memory."""
    shared = reference.Memory()
    with patch.object(reference, "MOST_REMEMBERED", most):
        for n, model in ((n, model) for n in (2, 0, 3, 2) for model in (one, other)):
            for word in weights.words(model.alphabet[:2], n):
                assert list(reference.stages(model, word, shared)) == list(reference.stages(model, word))
