"""Facts about every word of every length, under one assumption."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from ahat.logic import build
from ahat.logic.terms import Term
from ahat.prove.every import induction, rules
from ahat.prove.every.matching import Matching, searches
from ahat.prove.every.methods import PROVED, Method, all_of, one_of, succeeds
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Answer, Arithmetic, Question, Theory, steps_taken
from ahat.prove.every.trace import Call

THOROUGH, BRIEF = 200_000_000, 4_000_000  # steps for one goal
SEPARATING = 12_000_000  # of those, for making it flat
GUESS = 2_000_000  # steps, beyond which a question is not asked again to learn where a goal fails
DELAY = 10_000_000  # steps for which the likelier methods go first


def raised(fact: Term, goal: Term) -> dict[str, Term]:
    """Where to take a fact for a goal. A question grants its terms' least values, so the fact must not raise those."""
    granted = rules.least_values(goal)
    higher = {name: least for name, least in rules.least_values(fact).items() if least > granted[name]}
    return {name: build.maximum(build.var(name), build.const(int(x))) for name, x in higher.items()}


class Evidence(NamedTuple):
    """What the search for a proof leaves for a certificate."""

    matched: list[Question]  # that Z3 refuted, about the goal or one of its cases
    separated: list[Call]  # if the goal was proved through flat ones: the calls of `Separation.goals`
    flat: dict[Term, Question]  # the flat goals that were proved
    local: Sequence[Term]  # the facts that the separated goal may assume, at its own variables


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
        self.arithmetic = Arithmetic(hypotheses)
        self.separation = Separation(self.arithmetic.holds, sizes)
        self._answers: dict[object, bool] = {}
        self.proofs: dict[tuple[Term, tuple[Term, ...]], Evidence] = {}  # by the goal and what was given

    def proves(self, goal: Term, given: Sequence[Term] = (), thorough: bool = True) -> bool:
        """Whether a goal is proved for all values of its variables. `given` are assumed for all values of theirs."""
        key = goal, tuple(given), tuple(self.rounds), thorough
        if key not in self._answers:
            self._doubts, self.opaque = [], []
            self._answers[key] = goal is build.TRUE or (not self.refuted(goal) and self._proves(goal, given, thorough))
        return self._answers[key]

    def suspect(self) -> int:
        """The least length at which no method could rule out that the last goal fails, or 0."""
        return reduce(lambda least, question: question.shortest(least), reversed(self._doubts), 0)

    def _proves(self, goal: Term, given: Sequence[Term], thorough: bool) -> bool:
        # Every part of the assumption brings instances of its own, so those that speak of other things come last.
        near = [part for part in self.assumed if searches(part) <= searches(goal)]
        evidence = Evidence([], [], {}, [part for part in (*near, *given) if set(part.free) <= set(goal.free)])
        local = [build.bind(part, raised(part, goal)) for part in evidence.local]
        premises = dict.fromkeys([build.all_of(local), build.all_of([*local, self.assumption])])
        assuming = [build.implies(premise, goal) for premise in premises]
        methods = self._by_matching(goal, near, given, evidence), self._by_induction(assuming, evidence)
        if proved := succeeds(one_of(methods), THOROUGH if thorough else BRIEF):
            self.proofs.setdefault((goal, tuple(given)), evidence)
        return proved

    def _asking(
        self, keep: Callable[[Question], object], questions: Iterator[Question | None], surcharge: int = 0
    ) -> Method:
        for question in questions:
            yield surcharge + question.resources // 4 if question else 0  # most end long before their limit
            proved, model, made = question.ask() if question else Answer(False)
            if question and proved:
                keep(question._replace(made=made))
                yield PROVED
            elif question and model is not None and question.resources <= GUESS:
                self._doubts.append(question)

    def _by_matching(self, goal: Term, near: Sequence[Term], given: Sequence[Term], evidence: Evidence) -> Method:
        asking = partial(self._asking, evidence.matched.append)
        related, ways = [fact for fact in self.known if searches(fact) & searches(goal)], list[Matching]()

        def quick(assumed: Sequence[Term]) -> Method:
            ways.append(way := Matching(Theory(self.hypotheses, self.rounds), goal, [*related, *assumed], given))
            self.opaque = self.opaque or list(way.theory.opaque)
            yield from asking(way.quick(), DELAY * way.theory.divides)

        def patient(case: Term) -> Method:
            informed = ways[1:] if near else ways
            delays = (DELAY * (way.theory.divides + k) for k, way in enumerate(informed))
            return one_of(map(asking, (way.patient(case) for way in informed), delays))

        yield from one_of(map(quick, dict.fromkeys(map(tuple, ((), near, self.assumed)))))
        yield from all_of(map(patient, ways[0].cases()))

    def _by_induction(self, goals: Sequence[Term], evidence: Evidence) -> Method:
        """Any of the goals will do. Each is separated into flat ones in two ways, and those are proved in either."""

        def flat(form: Term) -> Method:
            if form is build.TRUE:
                return iter([PROVED])
            questions = induction.questions(form, self.hypotheses, self.rounds, self.separation)
            return self._asking(partial(evidence.flat.setdefault, form), questions)

        def separated(ways: Sequence[Call]) -> Method:
            regions = zip(*(way.result for way in ways), strict=True)
            for cost in all_of(one_of(map(flat, dict.fromkeys(forms))) for forms in regions):
                evidence.separated.extend(ways if cost == PROVED else ())
                yield cost

        spent, methods = 0, list[Method]()
        for goal in goals:
            ways: list[Call] = []
            while len(ways) < 1 + self.separation.cutting.could_cut_closed and spent < SEPARATING:
                start, way = steps_taken(), self.separation.goals(goal, self.rounds, closed=bool(ways))
                ways += [] if way is None else [way]
                spent += steps_taken() - start
                yield 0
            if ways:
                methods.append(separated(ways))
        yield from one_of(methods)
