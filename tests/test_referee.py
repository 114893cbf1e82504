"""A counterexample is confirmed by code that the engines have no part in. benchmarks/mutation.py has the long run."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import ahat
import small
from ahat import Claim, Regex
from ahat.check.jobs import _refuted
from ahat.check.results import LengthResult
from ahat.claims.claim import Instance, Statement
from ahat.prove.bounded.prover import letter_domains
from ahat_models.doubling import doubling
from ahat_models.reverse import reverse

ENGINES = ("ahat.logic", "ahat.derive", "ahat.execute", "ahat.prove")
MAJORITY = small.model("majority")


class Unusable(BaseException):
    pass


@contextmanager
def without_engines():
    def refuse(frame, *_):
        if (module := frame.f_globals.get("__name__", "")).startswith(ENGINES):
            raise Unusable(module)

    sys.setprofile(refuse)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize(
    ("claim", "word"),
    [
        (
            Claim(MAJORITY, "s[2](1)", definitions=["s[0](i) := Q_a(i)", "s[t+1](i) := s[t](i + 1)"], assume="n = 3"),
            "aab",
        ),
        (Claim(MAJORITY, Regex("a*")), "aab"),
        (Claim(MAJORITY, small.model("dyck")), "aab"),
        (Claim(MAJORITY, lambda word: "b" not in word), "aab"),
        (Claim(MAJORITY, ahat.Automaton.from_table("ab", 0, lambda state, _: state, [])), "aab"),
        (Claim(MAJORITY, "false", over=ahat.Family("mostly a", where="count(i: Q_a(i)) = size - 1")), "aab"),
        (Claim(reverse, ahat.Formula("letter(i)", labels="ab")), "aab"),
        (Claim(doubling, "false", loops=1, explained_by=[ahat.Equals("back", "0")]), "001"),
        (Claim(doubling, ahat.Invariant("back(i) >= i - 1")), "001"),
        (Claim(doubling, ahat.Settled(0)), "001"),
        (Claim(small.model("counted-symbol"), ahat.Attends("fetch", to="j = i")), "aab"),
        (Claim(small.model("counted-symbol"), ahat.DistinctKeys("tally")), "aab"),
    ],
)
def test_a_claim_is_read_and_replayed_without_the_engines(claim, word):
    claim = claim.frozen()
    with without_engines():
        statement = Statement(claim, *claim.sweep[0])
        result = _refuted(LengthResult(3, "proved"), statement, tuple(word), True)
    assert result.verdict == "refuted"
    with pytest.raises(Unusable), without_engines():
        letter_domains(Instance(statement, 3, 3))


# In the bounds of a choice. Terms are shared and keep their bounds, so the mutant has a process to itself.
MIN_TO_MAX = """
import inspect, sys
import small
from ahat import Claim
from ahat.logic import terms

(line,) = (k for k, text in enumerate(inspect.getsourcelines(terms)[0], 1) if "min(lo for lo, _ in args[1:])" in text)
terms.min = lambda *values: (max if sys._getframe(1).f_lineno == line else min)(*values)
print(small.outcomes(Claim(small.raw(position={"out": "1"}), sys.argv[1]), [3]))
"""
CHOICE = "(if Q_a(1) then 2 * n else if Q_a(2) then 70 else 90)"


@pytest.mark.parametrize(
    ("formula", "verdict", "complaint"),
    [
        (f"Q_a(1) -> {CHOICE} < 50", "proved", "does not replay in the reference"),
        (f"{CHOICE} > 50", tuple("aaa"), "the reference contradicts a proof"),
    ],
)
def test_a_fault_in_the_simplifier_does_not_confirm_itself(formula, verdict, complaint):
    assert small.outcomes(Claim(small.raw(position={"out": "1"}), formula), [3]) == [verdict]
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{MIN_TO_MAX}"
    done = subprocess.run([sys.executable, "-c", script, formula], capture_output=True, text=True)
    assert "Mismatch" in done.stderr and complaint in done.stderr, done
