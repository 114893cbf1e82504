"""The published constructions give the published example outputs. Their claims are in the bundled specs."""

from fractions import Fraction

import pytest
from flint import fmpq

import ahat
from ahat.kernel import reference
from ahat_models import cookbook
from ahat_models.b_rasp import b_rasp
from ahat_models.chain_of_thought import chain_of_thought
from ahat_models.chiang_cholak import chiang_cholak
from ahat_models.k_hop import k_hop, last_occurrence


def value(model, name, word, position):
    model = model.build()
    (form,) = model.hints.values[name].forms
    return reference.apply(form, reference.run(model, tuple(word)).stream[position])


@pytest.mark.parametrize(
    ("word", "score"), [("", "0"), ("1", "1/2"), ("11", "-1/6"), ("101", "-1/8"), ("0111", "1/10")]
)
def test_parity(word, score):
    assert value(chiang_cholak, "score", word, 0) == fmpq(score)
    assert ahat.run(chiang_cholak, word) == str(word.count("1") % 2)


def test_dyck_needs_its_second_layer():
    assert ahat.run_all(cookbook.dyck, ["(())()", ")(", "(()"]) == ["1", "0", "0"]
    assert ahat.run(cookbook.dyck.variant(layers=1), ")(") == "1"


def test_induction():
    assert "".join(ahat.run(cookbook.induction, "ACABDACDCA")) == "ACCBDBAADC"
    for ties in ("leftmost", "average"):
        assert ahat.run(cookbook.induction.variant(ties=ties), "ACABDACDCA") != list("ACCBDBAADC")


def test_dyck_of_depth_two():
    words = ["(())", "(()())()", "((()))", "())("]
    assert ahat.run_all(b_rasp, words) == ahat.run_all(cookbook.shallow_dyck, words) == ["1", "1", "0", "0"]
    assert ahat.run(cookbook.shallow_dyck.variant(sign=-1), "(())") == "0"


def test_b_rasp_has_no_positions():
    assert not b_rasp.build().position


@pytest.mark.parametrize(("k", "token"), [(1, "b"), (2, "c"), (3, "⊥")])
def test_k_hop(k, token):
    assert ahat.run(k_hop.variant(k=k), "baebcabebdea")[-1] == token


def test_k_hop_is_logarithmic_in_k():
    heads = [len(k_hop.variant(k=2**bits).build().heads) for bits in range(1, 6)]
    assert heads == list(range(heads[0], heads[0] + 5))


@pytest.mark.parametrize(("spacing", "winner"), [(1, 2), (2, 1)])
def test_last_occurrence(spacing, winner):
    claim = ahat.Claim(last_occurrence.variant(spacing=spacing), ahat.Attends("found", f"j = {winner}", where="i = 4"))
    assert ahat.verify(claim, input="00 10 10 10", jobs=1).claims[0].verdict == "tested"


def test_the_penalty_is_the_published_one():
    for i in range(1, 10):
        f = Fraction(1, 1000) - Fraction(i, 10**10) if i <= 4 else Fraction(6, 100 * i * (i - 1) * (i - 2) * (i - 3))
        assert value(chain_of_thought, "penalty", "S" * 9, i) == fmpq(f.numerator, f.denominator)
