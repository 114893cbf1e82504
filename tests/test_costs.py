"""An undecided claim says where its cost arose."""

import json
import sys
import time

import pytest

import ahat
import small
from ahat import Claim, construction
from ahat.check.costs import Profile
from ahat.check.stored import from_json
from ahat.errors import Undecided
from ahat.logic.terms import Op
from ahat.prove.bounded.encoder import Encoder
from ahat.report import junit, latex, markdown, terminal


def line_of(text):
    with open(__file__) as file:
        return next(f"test_costs.py:{k}" for k, line in enumerate(file, 1) if line.strip().startswith(text))


@construction(alphabet="ab")
def echo(m):
    seen = m.count(m.token == "a")
    back = m.at(seen, m.token == "b")
    return ~back


@construction(alphabet="ab")
def flips(m):
    odd = m.state(m.token == "a")
    with m.loop("n"):
        odd.set(~odd)
    return odd


@pytest.mark.parametrize(
    ("op", "what", "start"),
    [(Op.LETTER, "the value seen", "seen ="), (Op.FIND, "the definition of mark", "claim = Claim(echo")],
)
def test_an_engine_that_gives_up_names_the_term_in_hand(monkeypatch, op, what, start):
    cases = Encoder._cases

    def giving_up(self, term, env):
        if term.op is op:
            raise Undecided("too hard")
        return cases(self, term, env)

    monkeypatch.setattr(Encoder, "_cases", giving_up)
    claim = Claim(echo, "mark > 0", definitions="mark := last(j: Q_a(j) and Q_b(j - 1))")
    (result,) = small.decide(claim, [13])
    assert (result.verdict, result.reason) == ("unknown", "too hard")
    assert (result.cost.what, result.cost.source) == (what, line_of(start))


def test_a_killed_worker_has_said_where_it_was_and_every_report_shows_it():
    def slow(word):
        time.sleep(60)

    slowly = Claim(echo, slow, n=1, timeout=1.5)
    results = from_json(json.loads(json.dumps(ahat.verify([slowly], jobs=1, cache=False).to_json())))
    (length,) = results.claims[0].lengths
    assert length.reason.startswith("timed out") and length.cost.what == "the claim's function"
    assert length.cost.source == line_of("slowly =") and "formula" in length.cost.advice
    for report in (terminal, markdown, junit, latex):
        assert "the cost arose in the claim" in report.render(results)


def test_samples_go_to_the_innermost_owner_and_late_ones_count_most():
    claim = Claim(echo, "true").frozen()
    profile, heads = Profile(claim, every_length=False), {head.name: head for head in claim.model.heads.values()}

    def sample(head, seconds):
        scope = {"__name__": "ahat.derive.stream", "sys": sys}
        exec("def inside(head): return sys._getframe()", scope)
        return profile.sample(scope["inside"](head), seconds)

    assert sample(heads["seen"], 1.0).source == line_of("seen =")
    assert sample(heads["back"], 1.1).source == line_of("seen =")
    assert sample(heads["back"], 1.5).source == line_of("back =")


def test_a_stuck_proof_for_every_length_names_the_state():
    (result,) = ahat.verify([Claim(flips, "n > 0 and (Q_a(n) <-> n % 2 = 0)", n="all")], jobs=1, cache=False).claims
    assert result.verdict == "unknown" and ".means" in result.cost.advice
    assert (result.cost.what, result.cost.source) == ("the value odd", line_of("odd = "))


def test_a_label_that_the_model_lacks_is_said_plainly():
    (result,) = small.decide(Claim(echo, ahat.Formula("letter(n + 1)", labels="01")), [1])
    assert "the claim gives index -1, and the labels are 1 0" in result.counterexample.violation.expected
