"""Facts about every word of every length, under one assumption."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from ahat.logic import build
from ahat.logic.terms import Term
from ahat.prove.every import induction, rules
from ahat.prove.every.matching import Matching, searches
from ahat.prove.every.methods import PROVED, Method, all_of, one_of, succeeds
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Arithmetic, Question, Theory, steps_taken

THOROUGH, BRIEF = 200_000_000, 4_000_000  # steps for one goal
SEPARATING = 12_000_000  # of those, for making it flat
GUESS = 2_000_000  # steps, beyond which a question is not asked again to learn where a goal fails
DELAY = 10_000_000  # steps for which the likelier methods go first


def _instance(fact: Term, goal: Term) -> Term:
    """A fact at the goal's variables. A question grants its terms' least values, so the fact must not raise those."""
    granted = rules.least_values(goal)
    higher = {name: least for name, least in rules.least_values(fact).items() if least > granted[name]}
    return build.bind(fact, {name: build.maximum(build.var(name), build.const(int(x))) for name, x in higher.items()})


class Evidence(NamedTuple):
    """What the search for a proof leaves for a certificate."""

    questions: Sequence[Question]  # that Z3 refuted, in order
    rounds: Sequence[Term]


class Facts:
    def __init__(
        self,
        hypotheses: Term = build.TRUE,
        sizes: Mapping[Term, Term] = {},
        assumption: Term = build.TRUE,
        refuted: Callable[[Term], bool] = lambda _: False,
    ) -> None:
        """The `hypotheses` imply that `sizes` equal their terms. `refuted` spares the solver a false goal."""
        self.hypotheses, self.assumption, self.refuted = hypotheses, assumption, refuted
        self.known: list[Term] = []  # in the variable i, for every value of it
        self.rounds: Sequence[Term] = ()  # in which states are unfolded
        self.opaque: list[Term] = []  # what the last goal held that no rule knows
        self._doubts: list[Question] = []  # about the last goal: those that had a model
        self.assumed = list(rules.clauses(assumption))
        self._separation = Separation(Arithmetic(hypotheses).holds, sizes)
        self._answers: dict[object, bool] = {}
        self.proofs: dict[tuple[Term, tuple[Term, ...]], Evidence] = {}  # by the goal and what was given
        self._answered: list[Question] = []  # about the last goal: those that were proved

    def proves(self, goal: Term, given: Sequence[Term] = (), thorough: bool = True) -> bool:
        """Whether a goal is proved for all values of its variables. `given` are assumed for all values of theirs."""
        key = goal, tuple(given), tuple(self.rounds), thorough
        if key not in self._answers:
            self._doubts, self.opaque, self._answered = [], [], []
            self._answers[key] = goal is build.TRUE or (not self.refuted(goal) and self._proves(goal, given, thorough))
        return self._answers[key]

    def suspect(self) -> int:
        """The least length at which no method could rule out that the last goal fails, or 0."""
        return reduce(lambda least, question: question.shortest(least), reversed(self._doubts), 0)

    def _proves(self, goal: Term, given: Sequence[Term], thorough: bool) -> bool:
        # Every part of the assumption brings instances of its own, so those that speak of other things come last.
        near = [part for part in self.assumed if searches(part) <= searches(goal)]
        local = [_instance(part, goal) for part in (*near, *given) if set(part.free) <= set(goal.free)]
        premises = dict.fromkeys([build.all_of(local), build.all_of([*local, self.assumption])])
        assuming = [build.implies(premise, goal) for premise in premises]
        methods = self._by_matching(goal, near, given), self._by_induction(assuming)
        if proved := succeeds(one_of(methods), THOROUGH if thorough else BRIEF):
            self.proofs.setdefault((goal, tuple(given)), Evidence(self._answered, tuple(self.rounds)))
        return proved

    def _asking(self, questions: Iterator[Question | None], surcharge: int = 0) -> Method:
        for question in questions:
            yield surcharge + question.resources // 4 if question else 0  # most end long before their limit
            proved, model = question.ask() if question else (False, None)
            if question and proved:
                self._answered.append(question)
                yield PROVED
            elif question and model is not None and question.resources <= GUESS:
                self._doubts.append(question)

    def _by_matching(self, goal: Term, near: Sequence[Term], given: Sequence[Term]) -> Method:
        related, ways = [fact for fact in self.known if searches(fact) & searches(goal)], list[Matching]()

        def quick(assumed: Sequence[Term]) -> Method:
            ways.append(way := Matching(Theory(self.hypotheses, self.rounds), goal, [*related, *assumed], given))
            self.opaque = self.opaque or list(way.theory.opaque)
            yield from self._asking(way.quick(), DELAY * way.theory.divides)

        def patient(case: Term) -> Method:
            informed = ways[1:] if near else ways
            delays = (DELAY * (way.theory.divides + k) for k, way in enumerate(informed))
            return one_of(map(self._asking, (way.patient(case) for way in informed), delays))

        yield from one_of(map(quick, dict.fromkeys(map(tuple, ((), near, self.assumed)))))
        yield from all_of(map(patient, ways[0].cases()))

    def _by_induction(self, goals: Sequence[Term]) -> Method:
        """Any of the goals will do. Each is separated into flat ones in two ways, and those are proved in either."""

        def flat(form: Term) -> Method:
            if form is build.TRUE:
                return iter([PROVED])
            return self._asking(induction.questions(form, self.hypotheses, self.rounds, self._separation))

        spent, methods = 0, list[Method]()
        for goal in goals:
            ways: list[list[Term]] = []
            while len(ways) < 1 + self._separation.cutting.could_cut_closed and spent < SEPARATING:
                start, forms = steps_taken(), self._separation.goals(goal, self.rounds, closed=bool(ways))
                ways += [] if forms is None else [forms]
                spent += steps_taken() - start
                yield 0
            if ways:
                methods.append(all_of(one_of(map(flat, dict.fromkeys(own))) for own in zip(*ways, strict=True)))
        yield from one_of(methods)
