"""What the prover for every length guesses, forgets or gives up on is never taken for proved."""

import pytest

import every
import formulas
import small
from ahat import Claim, Holds, Invariant
from ahat.logic import build
from ahat.prove.every import facts, induction, separation
from ahat.prove.every.facts import Facts
from ahat.prove.every.methods import PROVED, all_of, one_of, succeeds
from ahat.prove.every.rules import K

SIZES = build.all_of((build.at_most(build.const(3), build.LENGTH), build.equal(build.LAST, build.LENGTH)))


def read(text, **variables):
    return formulas.Reading().term(text, i=build.POSITION, **variables)


def proves(method):
    return succeeds(method, facts.THOROUGH)


def by_induction(text):
    return proves(Facts(SIZES)._by_induction([read(text)], facts.Evidence([], [], {}, [])))


def test_methods_prove_only_what_they_say():
    assert proves(one_of([iter([0]), iter([5, PROVED])])) and not proves(one_of([iter([0]), iter([5, 0])]))
    assert proves(all_of([iter([PROVED]), iter([0, PROVED])]))
    assert not proves(all_of([iter([PROVED]), iter([0])])) and not proves(all_of([iter([]), iter([PROVED])]))
    assert not proves(one_of([]))
    assert not succeeds(iter([0, PROVED]), 0)


@pytest.mark.parametrize("guess", ["false", "k < 40", "k > 0 and n < 40", "count(j in 1..k: Q_a(j)) = 0"])
def test_a_guessed_invariant_is_proved_before_it_is_used(monkeypatch, guess):
    def infer(*_):
        yield
        return read(guess, k=K)

    monkeypatch.setattr(induction, "infer", infer)
    assert not by_induction("n < 40 or count(j: Q_a(j)) = 0")


@pytest.mark.parametrize("text", ["i != 0", "i != 40 or i > n", "i != 40 or i <= n"])
def test_every_region_of_a_goal_is_asked(text):
    assert not by_induction(text)


def test_a_separation_that_does_not_finish_proves_nothing(monkeypatch):
    text = "count(j: Q_a(j)) + count(j: Q_b(j)) = n"
    assert by_induction(text)
    monkeypatch.setattr(separation, "TURN", 1)
    monkeypatch.setattr(facts, "SEPARATING", 1)
    assert not by_induction(text)


@pytest.mark.parametrize("goal", ["i > 0", "i > 0 or Q_a(1)"])
def test_an_assumption_about_the_word_says_nothing_of_position_0(goal):
    assert not Facts(SIZES, assumption=read("forall i. Q_b(i)")).proves(read(goal), thorough=False)


def step(**writes):
    """Adds the channel `one`, which is 1 everywhere, to some others, or moves x into y."""
    read = {"one": {"one": 1}, "x": {"x": 1}}
    return {"read": read, "norm": "none", "hidden": {name: {name: 1} for name in read}, "write": writes}


UP, DOWN, HALF = ({"one": weight} for weight in (1, -1, "1/2"))


@pytest.mark.parametrize(
    ("writes", "says", "proved"),
    [
        ({"x": UP}, Invariant("x(i) = t"), True),
        ({"x": UP}, Invariant("x(i) = t + 1"), False),
        ({"x": UP}, Invariant("x(i) < 40"), False),
        ({"x": UP}, Invariant("x(i) = 0"), False),
        ({"x": UP}, Holds("x(i) < 40"), False),
        ({"x": UP}, Holds("x(i) < 40", after="loop[0]"), False),
        ({"x": UP}, Holds("x(i) > 40", after="loop[0]"), False),
        ({"x": DOWN}, Holds("x(i) > -40"), False),
        ({"x": HALF}, Holds("x(i) != 1", after="loop[0]"), False),
        ({"x": UP, "y": DOWN}, Holds("x(i) = y(i)"), False),
        # y first changes in the second round.
        ({"x": UP, "y": {"x": 1}}, Holds("y(i) = 0"), False),
        ({"x": UP, "y": {"x": 1}}, Invariant("y(i) = 0"), False),
    ],
    ids=str,
)
def test_a_channel_that_the_loop_changes_may_hold_anything(writes, says, proved):
    claim = Claim(small.raw(loop=[step(**writes)], loops="n"), says)
    assert (every.attempt(claim, filtered=False, hurried=True) == "proved") == proved
    assert (small.outcomes(claim, [40]) == ["proved"]) == proved


def test_what_is_forgotten_in_two_runs_of_a_loop_is_not_taken_to_be_equal():
    """x is n after the first run of the inner loop and 2n after the second, and y adds those up."""
    grow, copy = step(x=UP), step(y={"x": 1})
    claim = Claim(
        small.raw(loop=[{"repeat": "n", "body": [grow]}, copy], loops=2), Holds("x(i) < 0 or y(i) = 2 * x(i)")
    )
    assert small.outcomes(claim, [3]) == [tuple("aaa")]
    assert every.attempt(claim, filtered=False, hurried=True) != "proved"
