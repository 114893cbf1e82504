"""Where the words are few, the reference answers for weights whose terms cost too much."""

from functools import partial
from itertools import count

import pytest

import ahat
from ahat import Claim, race
from ahat.claims.claim import Instance, Statement
from ahat.derive.stream import Derivation
from ahat.errors import Undecided
from ahat.logic.evaluate import Evaluator
from ahat.logic.formula import term_of
from ahat.prove.bounded.prover import prove
from ahat_models.majority import majority
from ahat_models.reverse import reverse


def for_ever(*_):
    for _ in count():
        race.tick()


def undecided(*_):
    raise Undecided("too hard")


@pytest.mark.parametrize("stuck", [for_ever, undecided])
def test_the_reference_answers_where_the_terms_are_stuck(monkeypatch, stuck):
    monkeypatch.setattr(race, "HEAD_START", 0)
    monkeypatch.setattr(Derivation, "advance", stuck)
    assert ahat.Engine(majority).run(["aab", "abb", ""]) == ["1", "0", "0"]
    assert ahat.Engine(reverse).run(["aab"]) == [["b", "a", "a"]]
    for says, wrong in (("most i. Q_a(i)", None), ("Q_a(1)", tuple("aabbb"))):
        outcome = prove(Instance(Statement(Claim(majority, says)), 5, 5))
        assert (outcome.counterexample, outcome.method, outcome.vacuous) == (wrong, "enumeration", False)


def test_a_race_that_ends_leaves_no_state_without_its_step(monkeypatch):
    monkeypatch.setattr(race, "HEAD_START", -1)
    definitions = ["seen[0] := 0", "seen[t+1] := seen[t] + (if Q_a(t + 1) then 1 else 0)"]
    for ticks in range(1, 12):
        monkeypatch.setattr(race, "TICKS", ticks)
        statement = Statement(Claim(majority, "2*seen[n] > n", definitions=definitions))
        race.race(partial(term_of, statement.against.term, {}), race.Plain((_ for _ in ()), 0, 0), finishes=True)
        assert Evaluator([0, 0, 1]).value(term_of(statement.against.term, {}), {}) == 1


def test_too_many_words_stay_undecided(monkeypatch):
    monkeypatch.setattr(Derivation, "advance", undecided)
    with pytest.raises(Undecided, match="too hard"):
        prove(Instance(Statement(Claim(majority, "most i. Q_a(i)")), 20, 20))


def test_a_plain_way_that_is_undecided_leaves_the_race(monkeypatch):
    monkeypatch.setattr(race, "HEAD_START", 0)
    steps = []

    def plain():
        yield steps.append(undecided)
        undecided()

    def clever():
        while own.steps.gi_frame is not None:
            race.tick()
        return undecided()

    with pytest.raises(Undecided):
        race.race(clever, own := race.Plain(plain(), 2, 0), finishes=True)
    assert steps


def test_an_engine_that_does_not_race_stops_where_its_terms_do(monkeypatch):
    monkeypatch.setattr(Derivation, "advance", undecided)
    with pytest.raises(Undecided, match="too hard"):
        ahat.Engine(majority, races=False).run(["aab"])
