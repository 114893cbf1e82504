"""Faults that other tools let through in silence. Each has its right answer here, and its kind is caught by default."""

from fractions import Fraction
from itertools import pairwise

import pytest

import ahat
from ahat import Claim, Equals, Formula, InputError, Regex, SeesSomething, construction, rasp
from ahat.kernel import reference
from ahat.rasp import Aggregate, Comparison, Select, indices, tokens
from ahat_models import cookbook, programs
from ahat_models.doubling import doubling


def counterexample(claim):
    """With the default lengths."""
    (result,) = ahat.verify(claim, jobs=1).claims
    assert result.verdict == "refuted"
    assert result.counterexample.minimal
    return result.counterexample


def in_every_engine(model, word):
    pytest.importorskip("torch")
    model = model.build()
    return {
        "reference": reference.run(model, tuple(word)).output,
        "batch": ahat.run(model, word),
        "dense": ahat.to_torch(model, check=False).run([word])[0],
    }


def first_float_failures(model, **settings):
    pytest.importorskip("torch")
    return {own.dtype: own.output for own in ahat.precision(model, prove=(), **settings).floats}


@construction(alphabet="a")
def ramp(m, slope=100, most=40):
    """Decodes n from 1/(n + 1) by steps of a fixed slope, each halfway between two neighbours."""
    one, share = m.read(1, m.average(m.is_start), norm="none")
    rises = [slope * (one * (Fraction(1, c) + Fraction(1, c + 1)) / 2 - share) for c in range(1, most + 1)]
    steps = m.feed_forward(tuple(m.relu(x) - m.relu(x - one) for x in rises))
    return {str(c): reached - passed for c, (reached, passed) in enumerate(pairwise([1, *steps, 0]))}


def test_a_count_decoded_by_a_ramp():
    """Tracr, issue 7."""
    found = counterexample(Claim(ramp, "n"))
    assert (len(found.input), found.output, found.expected) == (10, "9", "10")
    assert programs.length.apply("a" * 10) == [10] * 10


def test_an_aggregate_that_selects_nothing():
    """Tracr, issue 25."""
    pointed = Select(indices, tokens, Comparison.EQ)
    once = Aggregate(pointed, indices).named("once")
    twice = Aggregate(pointed, once)
    compiled = rasp.compile(twice, {1, 2, 3, 4})
    assert compiled.apply([1]) == twice([1]) == [None]
    assert compiled.apply([1, 2, 3, 4]) == twice([1, 2, 3, 4]) == [2, 3, None, None]
    found = counterexample(compiled.claims()["once_selects_nothing"])
    assert (found.input, found.violation.source) == (["1"], once.source)


def test_an_aggregate_that_averages_categories():
    """Tracr, issue 11."""
    undeclared = Aggregate(programs.SO_FAR, tokens)
    found = counterexample(rasp.compile(undeclared * (indices + 1), {1, 2}).claims()["aggregate_averages_categories"])
    assert (found.input, found.violation.source) == (["1", "2"], undeclared.source)

    declared = rasp.compile(rasp.numerical(undeclared) * (indices + 1), {1, 2})
    assert declared.apply([1, 2]) == declared.program([1, 2]) == [1, 3]
    assert ahat.verify(declared.claims(n=range(5)).values(), jobs=1).status == 0


@construction(alphabet="12", readout_at="each")
def causal_reverse(m):
    return m.at(m.ratio(m.feature("N + 1 - i")), m.token)


def test_looking_ahead_under_a_causal_mask():
    """Tracr, issue 19."""
    with pytest.raises(InputError, match="looks ahead"):
        rasp.compile(programs.make_reverse(tokens), {1, 2}, causal=True)
    found = counterexample(Claim(causal_reverse, Formula("letter(n + 1 - i)", labels="12")))
    assert (found.input, found.output, found.expected) == (["1", "2"], ["1", "1"], ["2", "1"])
    assert rasp.compile(programs.make_reverse(tokens), {1, 2}).apply([1, 2]) == [2, 1]


@construction(alphabet="012", bos=None)
def clipped(m):
    one, x = m.read(1, m.register({"1": 1, "2": 2}), norm="none")
    less = m.feed_forward(m.relu(x - one))
    return less > 0


def test_a_relu_that_clips():
    """Tracr, pull request 13."""
    found = counterexample(Claim(clipped, Equals("less", "letter(i) - 1")))
    assert (found.input, found.violation.got, found.violation.expected) == (["0"], "0", "-1")
    assert rasp.compile(rasp.numerical(tokens) - 1, {0, 1, 2}).apply([0]) == [-1]
    assert rasp.compile(indices - 1, {0}).apply([0]) == [-1]


@construction(alphabet="()", mask="mixed")
def recovered_count(m):
    """Accepts a Dyck prefix if the length times the share of openers ties with their number, as it always should."""
    opens = m.token == "("
    a, one, j, square = m.read(*m.total(opens).fraction, m.feature("i"), m.feature("i * i"), norm="none")
    number = m.head(j, query=[a, one], key=[2 * j, -square])
    last = m.feature("i // max(N, 1)")
    z = m.read(
        m.average(opens, among=m.is_input), number, m.feature("i // max(N, 1) * N"), m.is_start, last, norm="none"
    )
    lead = m.head(z[4] - z[3], query=z[:2], key=z[2:4])
    return m.is_start | (lead == 0) & m.forall(m.count(opens) >= m.count(m.token == ")"))


def test_a_count_recovered_in_floats():
    """RASP, pull request 5."""
    prefix = "(" * 15 + ")" * 7
    assert ahat.run(recovered_count, prefix) == "1"
    share = programs.make_frac_prevs(tokens == "(")
    assert rasp.compile(share * (indices + 1) == 15, "()").apply(prefix)[-1] is True
    failure = first_float_failures(recovered_count, n=32)["float64"]
    assert (failure.n, failure.input.count("("), failure.expected, failure.got) == (22, 15, "1", "0")


CHOSEN = "(if letter(i) >= 4 then letter(i) // 2 % 2 else letter(i) % 2)"


def test_a_conditional_swapped_or_out_of_range():
    """The Transformer Cookbook's draft. A token is the test, the `then` branch and the `else` branch."""
    swapped = cookbook.conditional.variant(swapped=True)
    assert (ahat.run(swapped, "110"), ahat.run(cookbook.conditional, "110")) == (["0"], ["1"])
    assert len(counterexample(Claim(swapped, Equals("chosen", CHOSEN))).input) == 1
    found = counterexample(Claim(cookbook.conditional.variant(size=2), Equals("chosen", f"2 * {CHOSEN}")))
    assert (found.input, found.violation.got, found.violation.expected) == (["010"], "1", "0")


def test_a_lookup_that_loses_its_gap():
    """llm-as-computer."""
    assert ahat.run(cookbook.lookup, "a" * 4097) == ["1"] * 4097
    # The limit on time is lifted only so that a busy machine does not cut the search short.
    assert first_float_failures(cookbook.lookup, n=4100, timeout=600)["float32"].n == 4097


@construction(alphabet=["10", "20"], bos=None, mask="mixed", readout_at="first")
def earlier_mean(m, mask="strict"):
    mean = m.head(*m.read(m.register({"10": 10, "20": 20}), norm="none"), mask=mask)
    return mean == 0


def test_a_strict_mask_at_the_first_position():
    """transformer-kitchen."""
    assert set(in_every_engine(earlier_mean, ["10", "20"]).values()) == {"1"}
    assert ahat.verify(Claim(earlier_mean, Equals("mean", "0", where="i = 1")), jobs=1).status == 0
    assert counterexample(Claim(earlier_mean, SeesSomething("mean"))).input == ["10"]
    unmasked = Claim(earlier_mean.variant(mask="none"), Equals("mean", "0", where="i = 1"), assume="Q_20(2)")
    found = counterexample(unmasked)
    assert (found.input, found.violation.got) == (["10", "20"], "15")


@pytest.mark.parametrize("rounds", range(4))
def test_every_engine_runs_the_same_rounds(rounds):
    """ALTA. After t rounds the parity covers the last 2^t tokens, so these words tell any two counts apart."""
    model = doubling.variant(rounds=str(rounds))
    for zeros in (0, 1, 2, 4, 8):
        assert set(in_every_engine(model, "1" + "0" * zeros).values()) == {str(int(zeros < 2**rounds))}
    window = Claim(model, f"count(j: j > n - {2**rounds} and Q_1(j)) % 2 = 1", n=range(10))
    assert ahat.verify(window, jobs=1).status == 0


def test_a_loop_that_is_one_round_short():
    found = counterexample(Claim(doubling, Regex("0*1(0|10*1)*"), loops="max(clog2(n) - 1, 0)"))
    assert found.input == ["1", "0"]
