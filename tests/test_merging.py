"""`merge_loops` keeps the output and the whole stream, and stays in the paper's classes where it can."""

import random

import pytest

from ahat import Claim, classify, load, run, save, verify
from ahat.cli.main import status_of
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.transformer.file import dumps, from_json, loads
from ahat_models.causal import to_causal
from ahat_models.doubling import doubling
from ahat_models.merging import merge_loops
from ahat_models.nested import nested
from loop_trees import random_tree

COUNTED = {"1": {"y": 1}, "0": {}}


def adding(channel, **changes):
    return {"read": {"u": {"x": 1}}, "hidden": {"h": {"u": 1}}, "write": {channel: {"h": 1}}} | changes


def repeat(count, *body):
    return {"repeat": count, "body": list(body)}


def counters(*setup, **changes):
    mean = {"read": {"u": {"x": 1}}, "heads": [{"write": {"mean": {"u": 1}}}]}
    embedding = {token: {"x": 1} for token in "a_" + "$" * ("bos" not in changes)}
    data = {"format": "ahat/1", "alphabet": ["a"], "embedding": embedding, "readout": {"1": {"x": 1}}}
    return from_json(data | {"setup": [mean, *setup]} | changes)


def assert_merges(model, lengths):
    """In the reference, through a weights file."""
    result = merge_loops(model)
    merged = loads(dumps(result.model))
    assert merged.repeats.keys() <= {"loop"}
    for n in lengths:
        word = tuple(random.Random(n).choices(model.alphabet, k=n))
        old, new = reference.run(model, word), reference.run(merged, word)
        assert new.output == old.output
        for before, after in zip(old.stream, new.stream, strict=True):
            assert not any(sign(before.get(c, 0) - after.get(c, 0)) for c in model.channels), word
    return result


@pytest.mark.parametrize("style", [None, {"norm": "none"}], ids=["any", "none"])
@pytest.mark.parametrize("seed", range(15))
def test_random_trees(seed, style):
    assert_merges(random_tree(random.Random(seed), style=style), range(3))


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_under_one_norm(seed):
    counts = ["n % 2", "clog2(n)", "min(n, 1)", "max(1 - n, 0)"]
    assert_merges(random_tree(random.Random(seed), counts, {"norm": "unit"}, padding="0"), range(3))


@pytest.mark.parametrize(
    ("count", "told"),
    [
        ("40", False),
        ("n", False),
        ("n % 3", False),
        ("min(n, 3)", False),
        ("n*(n - 1)/2", False),
        ("n + clog2(n)", False),
        ("clog2(n//2 + 1)", False),
        ("max(clog2(n) - 1, 0)", False),
        ("clog2(n)*clog2(n + 1)", False),
        ("isqrt(clog2(3*n))", False),
        ("min(n, 2*clog2(n))//2", False),
        ("clog2(n*n)", True),
        ("21 // 2**n % 2", True),
    ],
)
def test_counts(count, told):
    model = counters(repeat("clog2(n)", repeat(count, adding("y")), adding("z")))
    result = assert_merges(model, range(6))
    before, after = classify(model), classify(result.model)
    assert after.d == before.d
    assert (after.family is None) == (told or before.family is None)
    assert any(line.startswith("the position embedding") and "counts" in line for line in result.added) == told


def test_without_a_start_token_the_counts_are_told():
    result = assert_merges(counters(repeat("n", adding("y")), repeat("n", adding("z")), bos=None), range(4))
    assert "without a start token" in str(result)


@pytest.mark.parametrize("position", [{}, {"x": "2**i - n"}])
def test_numbers_of_any_size_are_gated(position):
    spread = {"read": {"u": {"x": -9}}, "norm": "none", "heads": [{"write": {"x": {"u": 1}}, "mask": "future"}]}
    model = counters(repeat("n", repeat("n", adding("x", norm="none")), spread), position=position)
    assert "any size" in str(assert_merges(model, range(4)))


def test_a_bias_and_a_root_keep_the_counts_computed():
    biased = adding("y", read={"u": {"x": 7}, "v": {"y": 1}}, norm=[["v"]], square_length=3)
    assert not assert_merges(counters(repeat("n", biased), repeat("n", adding("z"))), range(3)).model.position


def test_one_loop_needs_nothing():
    model = doubling.build()
    assert merge_loops(model).model is model
    result = assert_merges(counters(repeat("2**n", repeat("n", adding("y"))), repeat("2", adding("z"))), range(3))
    assert (result.added, len(result.model.loop), len(result.model.final)) == ((), 1, 2)


def test_a_merged_model_can_be_made_causal():
    model = counters(repeat("clog2(n)", adding("y")), repeat("clog2(n)", adding("z")), readout=COUNTED)
    causal = to_causal(merge_loops(model))
    assert classify(causal).family == "AHAT"
    assert [reference.run(causal, ("a",) * n).output for n in (1, 2)] == [run(model, "a" * n) for n in (1, 2)]


def test_a_nest_is_proved_equal():
    assert verify(Claim(merge_loops(nested), nested, n=range(6)), jobs=1, cache=False).claims[0].verdict == "proved"


def test_the_command(tmp_path, capsys):
    old, new = (str(tmp_path / name) for name in ("old.ahat.json", "new.ahat.json"))
    assert status_of(["merge", "nested", "-o", new]) == 0
    assert "added: unmasked heads" in capsys.readouterr().out
    found = classify(load(new))
    assert (found.family, found.d, found.k, found.needs_merging) == ("mAHAT", 2, 0, False)

    long = " + ".join(["max(n, 1111111111111111)"] * 50)
    save(counters(repeat(long, adding("y")), repeat(long, adding("z"))), old)
    assert status_of(["merge", old, "-o", new]) == 2
    assert "limited to 2000 characters" in capsys.readouterr().err
