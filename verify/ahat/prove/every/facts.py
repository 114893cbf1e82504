"""Facts about every word of every length, under one assumption."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import permutations

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every import rules
from ahat.prove.every.invariants import infer
from ahat.prove.every.points import shifts
from ahat.prove.every.rules import K, Lemma, Range
from ahat.prove.every.smt import Answer, Theory, ask

# How far instances may lead from the goal, and how many of Z3's steps that may take.
QUICK = ((1, 1_000_000), (2, 2_000_000))
PATIENT = ((2, 15_000_000), (3, 30_000_000))


class Facts:
    def __init__(self, hypotheses: Term, assumption: Term, letters: int, refuted: Callable[[Term], bool]) -> None:
        """`hypotheses` tie the sizes together. `refuted` tries a goal on sample words, to spare the solver."""
        self.hypotheses, self.assumption, self.letters, self.refuted = hypotheses, assumption, letters, refuted
        self.finite: list[Term] = []  # states in K that an invariant should tell apart
        self.known: list[Term] = []  # in the variable i, for every value of it
        self.rounds: Sequence[Term] = ()  # in which states are unfolded
        self.suspects: list[int] = []  # lengths at which the last goal may be false
        self.opaque: list[Term] = []  # what the last goal held that no rule knows
        self._assumed = list(rules.clauses(assumption))
        self._eager = False
        self._answers: dict[tuple[Term, ...], bool] = {}

    def _theory(
        self, goal: Term, assumed: Sequence[Term], given: Sequence[Term], light: bool = False
    ) -> tuple[Theory, object]:
        theory = Theory(self.hypotheses, self.rounds, light, self._eager)
        variables = [build.var(name) for name in goal.free]
        denied = build.all_of((self.hypotheses, build.negate(goal)))
        formula = theory.formula(denied, variables)
        theory.close()
        related = [fact for fact in self.known if _searches(fact) & _searches(goal)]
        theory.assume(lemma for fact in (*related, *assumed) for lemma in _instances(fact, goal))
        theory.assume(Lemma(fact, [build.var(name) for name in fact.free], cost=1) for fact in given)
        theory.assume(_reindexed(goal))
        return theory, formula

    def proves(self, goal: Term, given: Sequence[Term] = (), thorough: bool = True) -> bool:
        """Whether a goal is proved for all values of its variables. `given` are assumed for all values of theirs."""
        key = goal, *given, *self.rounds
        if key not in self._answers:
            self._answers[key] = goal is build.TRUE or self._proves(goal, given, thorough)
        return self._answers[key]

    def _proves(self, goal: Term, given: Sequence[Term], thorough: bool) -> bool:
        false = self.refuted(goal)
        self.suspects, self.opaque = [], []
        if false:
            return False
        self._eager = False
        # Some quotients need eager instances, which an assumption's own instances would multiply.
        divides = not self._assumed and self._theory(goal, (), given)[0].divides
        for eager in (True, False) if divides else (False,):
            self._eager = eager
            if any(answer.proved for answer in self._attempts(goal, given, thorough)):
                return True
        return False

    def _attempts(self, goal: Term, given: Sequence[Term], thorough: bool) -> Iterator[Answer]:
        # Every part of the assumption brings instances of its own, so those that speak of other things come last.
        near = [part for part in self._assumed if _searches(part) <= _searches(goal)]
        ways = [self._theory(goal, parts, given) for parts in dict.fromkeys(map(tuple, (near, self._assumed)))]
        self.opaque = ways[0][0].opaque
        bare = [self._theory(goal, (), given)] if near else []
        # Where all that is counted are prefixes, an invariant is the likelier proof.
        early = QUICK if not _searches(goal, True) or self.finite or self._eager else QUICK + PATIENT[:1]
        for depth, resources in early:
            yield from (ask(theory.solver(depth, resources), formula) for theory, formula in (*bare, *ways))
        for fine in (False, True) if thorough else (False,):
            if not fine:
                self._suspect(*ways[-1])
            invariant = self._invariant(build.implies(self.assumption, goal) if near == self._assumed else goal, fine)
            for light in (True, False) if invariant else ():
                theory, formula = self._theory(goal, near, given, light)
                theory.count_the_searches()
                theory.assume(invariant)
                for depth, resources in QUICK:
                    yield ask(theory.solver(depth, resources), formula)
                if light:
                    self._suspect(theory, formula)
                ways.insert(int(not light), (theory, formula))
            if invariant and not fine and ways[0][0].divides:
                yield ask(ways[0][0].solver(*PATIENT[0]), ways[0][1])
        for depth, resources in PATIENT if thorough else ():
            yield from (ask(theory.solver(depth, resources), formula) for theory, formula in ways)

    def _invariant(self, goal: Term, fine: bool) -> list[Lemma]:
        def theory() -> Theory:
            return Theory(self.hypotheses, [K] if self.finite else (), light=True, eager=self._eager)

        searching = theory()
        searching.formula(goal)
        searching.count_the_searches()
        if not searching.prefixes and not self.finite:
            return []
        invariant = infer(searching, goal, self.finite, self.letters, fine)
        if invariant is None:
            return []
        premise, conclusion = rules.induction(invariant)
        checking = theory()
        denied, steps = checking.formula(build.negate(premise)), checking.stepping()
        if not any(ask(checking.solver(*attempt), denied, steps).proved for attempt in QUICK):
            return []
        triggers = [*(own.count for own in searching.prefixes), *self.finite]
        return [Lemma(conclusion, [trigger], cost=1) for trigger in triggers]

    def _suspect(self, theory: Theory, formula: object) -> None:
        """Notes the least length at which the solver cannot rule a failure out. A later guess knows more."""
        solver = theory.solver(*QUICK[0], questions=32)
        if (model := ask(solver, formula).model) is not None:
            least, most = 0, theory.value_in(model, build.LENGTH)
            while least < most:
                middle = (least + most) // 2
                smaller = ask(solver, formula, theory.formula(build.at_most(build.LENGTH, build.const(middle)))).model
                least, most = (middle + 1, most) if smaller is None else (least, theory.value_in(smaller, build.LENGTH))
            self.suspects = [max([most, *self.suspects])]


def _reindexed(goal: Term) -> Iterator[Lemma]:
    """A count of blanks that each read one letter is set against the counts over the letters themselves."""
    counted = sorted((own for own in _searches(goal) if not own.count.free and own.count.dynamic), key=_serial)
    for members, other in permutations(counted, 2):
        for shift in () if shifts(other) else shifts(members):
            yield from rules.reindexing(members, other, build.scale(-1, shift))
            yield from rules.reindexing(other, members, shift)


def _serial(members: Range) -> int:
    return members.count.serial


def _instances(fact: Term, goal: Term) -> Iterator[Lemma]:
    """A fact about a search is used where that search comes up, and any other at every point."""
    searches = sorted(_searches(fact) & _searches(goal) or _searches(fact, True), key=_serial)
    own = [Lemma(fact, [members.exists]) for members in searches if members.count.free == fact.free]
    yield from own or [Lemma(fact, [build.var(name) for name in fact.free], cost=1)]


@cache
def _searches(term: Term, nested: bool = False) -> frozenset[Range]:
    """The ranges that a term counts or searches, apart from prefix counts: all, or those that depend on a variable."""
    inner = frozenset().union(*(_searches(arg, nested) for arg in term.args))
    if term.op not in (Op.SUM, Op.FIND) or not term.args[2].boolean:
        return inner
    alone = len(term.args[2].free) <= 1 and term.op is Op.SUM
    return (
        inner
        if alone and (term.free or nested)
        else inner | {Range(term.data if term.op is Op.SUM else term.data[0], *term.args)}
    )
