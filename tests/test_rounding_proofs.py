"""Proofs about rounded models and softmax heads, through the checker."""

from dataclasses import replace
from itertools import product

import pytest

import ahat
from ahat import Claim, Holds, Regex
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.errors import Undecided
from ahat.prove.bounded import prover
from ahat.transformer.file import from_json
from ahat_models import softmax_lookup
from ahat_models.parity import parity
from test_rounding import one_head

ODD = Regex("0*1(0|10*1)*")


def outcome(claim, n):
    return prover.prove(Instance(Statement(claim), n, n))


def first_wrong(claim, n):
    instance = Instance(Statement(claim), n, n)
    return next((word for word in product(instance.model.alphabet, repeat=n) if judge(instance, word).violation), None)


def ballasted(large):
    """A norm beside a constant that dwarfs the rest, and then a comparison with what was read."""
    read = {"x": {"x": 1}, "half": {"x": "1/2"}, "ballast": {"one": large}}
    hidden = {"x": {"x": 1}, "half": {"half": 1}}
    sublayer = {"read": read, "square_length": large**2, "hidden": hidden, "write": {"y": {"x": 1}, "h": {"half": 1}}}
    mean = {"read": {"v": {"v": 1}}, "norm": "none", "heads": [{"write": {"x": {"v": 3}}}]}
    return from_json(one_head() | {"setup": [mean, sublayer], "readout": {"1": {"y": 1}}}, "ballasted")


@pytest.mark.parametrize("bits", [4, 10, 16, 22])
@pytest.mark.parametrize("says", ["y(i) = x(i)", "2*h(i) = x(i)"])
def test_a_norm_that_hardly_scales_is_skipped_only_where_the_grid_hides_it(bits, says):
    claim = Claim(ballasted(2**11).rounded(bits), Holds(says))
    assert outcome(claim, 5).counterexample == first_wrong(claim, 5)


@pytest.mark.parametrize("temperature", ["1/(3*(n + 1))", "1/(n + 1)", "1/2"])
@pytest.mark.parametrize("says", ["bit(i) = 0 or bit(i) = 1", "nearly(i) < 1/20 or nearly(i) > 19/20", "nearly(i) < 1"])
def test_the_bound_on_a_softmax_agrees_with_the_reference(temperature, says):
    claim = Claim(
        softmax_lookup.softmax_lookup.variant(temperature=temperature), Holds(says.replace("bit(", "rounded("))
    )
    model = claim.model.build()
    claim = replace(claim, model=replace(model, hints=ahat.Hints(values={"rounded": model.hints.values["bit"]})))
    assert outcome(claim, 6).counterexample == first_wrong(claim, 6)


def test_a_softmax_that_no_bound_decides_is_unknown(monkeypatch):
    monkeypatch.setattr(prover, "MANY_COUNTS", 16)
    with pytest.raises(Undecided, match="softmax"):
        outcome(Claim(softmax_lookup.softmax_lookup, Holds("nearly(i) > 0 or forall j. not Q_b(j) or j > i")), 14)


def test_too_few_bits_are_refuted_by_the_first_word():
    claim = Claim(parity.build().rounded(6), ODD)
    assert outcome(claim, 8).counterexample == first_wrong(claim, 8) is not None


def test_a_rounded_model_is_certified_by_its_words_and_not_for_every_length(tmp_path):
    model = from_json(one_head({"temperature": "1/100"}, round={"bits": 10}), "model")
    claims = [Claim(model, "exists i. Q_a(i)", name=name, n=n, assume="n > 0") for name, n in (("a", 3), ("b", "all"))]
    short, every = ahat.verify(claims, certify=tmp_path, cache=False, jobs=1).claims
    assert short.certified and "rounded to 10 bits after the point; softmax at the temperature 1/100" in short.statement
    assert every.verdict == "unknown" and "one length at a time" in every.reason
