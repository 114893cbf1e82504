"""Questions about a goal as it stands, for which Z3 picks the instances of the rules."""

from collections.abc import Iterator, Sequence
from functools import cache

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every.rules import Lemma, Range
from ahat.prove.every.smt import Question, Theory

# How far instances may lead from the goal, and how many of Z3's steps that may take.
QUICK = ((1, 200_000), (2, 200_000), (1, 1_000_000), (2, 2_000_000))
PATIENT = ((2, 4_000_000), (3, 4_000_000), (2, 20_000_000), (3, 20_000_000))


class Matching:
    def __init__(self, theory: Theory, goal: Term, facts: Sequence[Term], given: Sequence[Term]) -> None:
        """`facts` and `given` are true for all values of their variables."""
        self.theory, self.variables = theory, [build.var(name) for name in goal.free]
        self.denied = build.all_of((theory.hypotheses, build.negate(goal)))
        theory.formula(self.denied, self.variables)
        theory.close()
        theory.assume(lemma for fact in facts for lemma in _instances(fact, goal))
        theory.assume(Lemma(fact, [build.var(name) for name in fact.free], cost=1) for fact in given)

    def quick(self) -> Iterator[Question]:
        return (self.theory.question(self.denied, *effort, self.variables) for effort in QUICK)

    def cases(self) -> list[Term]:
        """The letters at the goal's position. Z3 is much slower when it has to find that split itself."""
        letter = build.letter(self.variables[0], self.theory.letters) if self.variables else build.ZERO
        return [build.equal(letter, build.const(k)) for k in range(int(letter.hi) + 1)]

    def patient(self, case: Term) -> Iterator[Question]:
        denied = build.all_of((self.denied, case))
        return (self.theory.question(denied, *effort, self.variables) for effort in PATIENT)


def _serial(members: Range) -> int:
    return members.count.serial


def _instances(fact: Term, goal: Term) -> Iterator[Lemma]:
    """A fact about a search is used where that search comes up, and any other at every point."""
    shared = sorted(searches(fact) & searches(goal) or searches(fact, True), key=_serial)
    own = [Lemma(fact, [members.exists]) for members in shared if members.count.free == fact.free]
    yield from own or [Lemma(fact, [build.var(name) for name in fact.free], cost=1)]


@cache
def searches(term: Term, nested: bool = False) -> frozenset[Range]:
    """The ranges that a term counts or searches, apart from prefix counts: all, or those that depend on a variable."""
    inner = frozenset().union(*(searches(arg, nested) for arg in term.args))
    if term.op not in (Op.SUM, Op.FIND) or not term.args[2].boolean:
        return inner
    alone = len(term.args[2].free) <= 1 and term.op is Op.SUM
    return (
        inner
        if alone and (term.free or nested)
        else inner | {Range(term.data if term.op is Op.SUM else term.data[0], *term.args)}
    )
