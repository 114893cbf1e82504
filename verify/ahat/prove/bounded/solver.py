"""Boolean questions under one assumption. Samples answer first, then the back ends in turn, with rising effort."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ahat.errors import Mismatch, Undecided
from ahat.prove.bounded.backend import Assignment, Backend
from ahat.prove.bounded.bdd import Bdd, InterleavedBdd
from ahat.prove.bounded.graph import FALSE, TRUE, Graph, Guard
from ahat.prove.bounded.lifting import Lifting
from ahat.prove.bounded.minimising import minimise
from ahat.prove.bounded.sat import Sat
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.smtlib import Z3, Obligation

BackendName = Literal["auto", "sat", "bdd", "z3"]
SAMPLES = 256
SOLVED_SAMPLES = 12  # where random words miss the assumption
SIDE_EFFORT = 3  # for a question whose answer only saves time
MOST_EFFORT = 12
_BACKENDS: dict[str, list[type[Sat | Bdd | Z3]]] = {
    "auto": [Bdd, InterleavedBdd, Sat],
    "sat": [Sat],
    "bdd": [Bdd, InterleavedBdd],
    "z3": [Z3],
}


class Solver:
    """Everything that it learns is learnt under its assumption, and is never seen by another solver."""

    def __init__(self, graph: Graph, backend: BackendName = "auto") -> None:
        self.graph, self.assumption = graph, TRUE
        self.backends: list[Backend] = [make(graph) for make in _BACKENDS[backend]]
        self._shallow = Sat(graph, shallow=True) if backend in ("auto", "sat") else None
        self.lifting = Lifting(graph)
        self.used: dict[str, None] = {}
        self.obligations: list[Obligation] = []
        self._impossible: dict[Guard, None] = {}
        self._answers: dict[Guard, bool] = {FALSE: False}
        self._pruner: Bdd | None = Bdd(graph)
        self._random, self._length = np.random.default_rng(0), len(graph.sizes)
        # Each sample has letter frequencies of its own, so that lopsided counts occur.
        self._frequencies = self._random.random((SAMPLES, 1)) ** 2
        self._columns: dict[int, NDArray[Any]] = {}
        self.simulation = Simulation(graph, SAMPLES, self._column)

    def _column(self, input_: int) -> NDArray[Any]:
        if input_ not in self._columns:
            size = self.graph.sizes[input_]
            uniform, favourite = self._random.integers(size, size=SAMPLES), np.arange(SAMPLES) % size
            column = np.where(self._random.random(SAMPLES) < self._frequencies[:, 0], favourite, uniform)
            # The last samples repeat the letters in runs, up and down. Chance seldom gives such balanced words.
            runs = input_ // np.array([1, 2, max(self._length // size, 1), max(self._length // 2, 1)]) % size
            column[-2 * len(runs) :] = *runs, *(size - 1 - runs)
            self._columns[input_] = column
        return self._columns[input_]

    def assume(self, assumption: Guard) -> bool:
        """Limits all further questions. False if no word meets the assumption."""
        if not self.satisfiable(assumption):
            return False
        if self.simulation.bits(assumption).bit_count() < SOLVED_SAMPLES:
            backends = list(self.backends)
            if self._shallow is not None and self._sampled(assumption):
                # No diagram has been built, and it would find all solutions where a few will do.
                self.backends = [backend for backend in backends if not backend.finds_first]
            for k in range(SOLVED_SAMPLES):
                for input_, value in enumerate(self._near_sample(assumption, k) or ()):
                    self._column(input_)[k] = value
            self.backends += [backend for backend in backends if backend not in self.backends]
            self.simulation = Simulation(self.graph, SAMPLES, self._column)
        self.assumption, self._answers = assumption, {FALSE: False}
        return True

    def _near_sample(self, guard: Guard, k: int) -> Assignment | None:
        """A solution that agrees with a random sample in some places."""
        inputs = self._random.permutation(len(self.graph.sizes))[:24].tolist()
        wishes = [self.graph.is_(input_, 1 << int(self._column(input_)[k])) for input_ in inputs]
        while (backend := self._decide([guard, *wishes], 1)[1]) is None and wishes:
            wishes = wishes[: len(wishes) * 2 // 3]
        return backend.witness() if backend else None

    def _decide(self, guards: Sequence[Guard], most: int | None) -> tuple[bool | None, Backend | None]:
        """The answer, and the back end that has a witness."""
        shallow = self._shallow
        for effort in range((MOST_EFFORT if most is None else most) + 1):
            # A large goal may need no threshold opened, and yet more than a glance.
            if shallow and effort and (answer := shallow.satisfiable(guards, effort + 1)) is not None:
                if not answer:
                    return False, None
                shallow = None
            for backend in list(self.backends):
                if (answer := backend.satisfiable(guards, effort)) is not None:
                    self.used[backend.name] = None
                    self.backends.sort(key=lambda other: other is not backend)
                    return answer, backend if answer else None
        return None, None

    def _plainly_false(self, goal: Guard) -> bool:
        """Looks for a proof that does not encode the thresholds, which costs less than any diagram."""
        if self._shallow is None:
            return False
        self.used[self._shallow.name] = None
        if (answer := self._shallow.satisfiable([self.assumption, goal], 0)) is not False:
            lemmas = self.lifting.lemmas([goal])
            if any(self.simulation.bits(-lemma) for lemma in lemmas):
                raise Mismatch("a lemma about sums is false on a sample")
            answer = self._shallow.satisfiable([self.assumption, goal, *lemmas], 2) if lemmas else answer
            if answer is False:
                self.lifting.paid_off()
        return answer is False

    def _sampled(self, goal: Guard) -> int:
        return self.simulation.bits(goal) & self.simulation.bits(self.assumption)

    def share(self, guard: Guard) -> float:
        """Of the samples, how many meet a guard."""
        return self.simulation.bits(guard).bit_count() / SAMPLES

    def _sample(self, k: int) -> Assignment:
        return [int(self._column(input_)[k]) for input_ in range(len(self.graph.sizes))]

    def satisfiable(self, goal: Guard, effort: int | None = None) -> bool:
        """Raises `Undecided` if the effort is not enough."""
        if goal not in self._answers:
            answer: bool | None = bool(self._sampled(goal))
            if not answer and not self._plainly_false(goal):
                answer = self._decide([self.assumption, goal], effort)[0]
            if answer is None:
                raise Undecided("the Boolean problem is too hard for the back end")
            self._answers[goal] = answer
        return self._answers[goal]

    def fails_on_a_sample(self, guards: Iterable[Guard]) -> bool:
        return any(self._sampled(-guard) for guard in guards)

    def valid(self, guards: Iterable[Guard], title: str, effort: int = SIDE_EFFORT) -> bool:
        """Whether all the guards are shown to hold. If so, that is one of the proof's obligations."""
        needed = [guard for guard in dict.fromkeys(guards) if guard != TRUE]
        try:
            if self.fails_on_a_sample(needed) or any(self.satisfiable(-g, effort) for g in needed):
                return False
        except Undecided:
            return False
        if needed:
            self.obligations.append(Obligation(title, [(guard, TRUE) for guard in needed]))
        return True

    def possible(self, guard: Guard) -> bool:
        """False only if no word at all meets the guard. It keeps cases that cannot arise out of tables."""
        if guard == FALSE or guard in self._impossible:
            return False
        if self._pruner is None or self.simulation.bits(guard):
            return True
        answer = self._pruner.satisfiable([guard], 1)
        if answer is None:
            self._pruner = None
        elif not answer:
            self._impossible[guard] = None
        return answer is not False

    def all_obligations(self) -> list[Obligation]:
        pruned = Obligation("cases left out of the tables cannot arise", [(guard, FALSE) for guard in self._impossible])
        return [pruned, *self.obligations] if self._impossible else self.obligations

    def examples(self, goal: Guard, most: int) -> list[Assignment]:
        """Some assignments that meet the goal, if they are easy to find."""
        if bits := self._sampled(goal):
            return [self._sample(k) for k in [k for k in range(SAMPLES) if bits >> k & 1][:most]]
        backend = None if goal == FALSE else self._decide([self.assumption, goal], 1)[1]
        return [backend.witness()] if backend else []

    def _witness(self, guards: Sequence[Guard], effort: int | None) -> tuple[Assignment | None, bool]:
        """An assignment, and whether it is known to be the first. (None, False) means undecided."""
        answer, backend = self._decide([self.assumption, *guards], effort)
        return (backend.witness(), backend.finds_first) if backend else (None, answer is False)

    def first(self, goal: Guard, inputs: int, found: Assignment) -> tuple[Assignment, bool]:
        """Lowers an assignment that meets the goal, input by input. Also says whether it reached the first."""
        graph, prefix = self.graph, TRUE
        # A diagram gives the first at once if it holds the goal already. Building one has no bound in time.
        if self._shallow is not None and (self._sampled(goal) or not self.backends[0].finds_first):
            self.used[Sat.name] = None
            found, certain = minimise(graph, graph.both(self.assumption, goal), inputs, found)
            if certain:
                return found, True
        self.backends.sort(key=lambda backend: not backend.finds_first)
        for input_ in range(inputs):
            while found[input_]:
                lower = graph.is_(input_, (1 << found[input_]) - 1)
                better, certain = self._witness([goal, prefix, lower], SIDE_EFFORT + 1)
                if better is None and certain:
                    break
                if better is None or certain:
                    return better or found, certain
                found = better
            prefix = graph.both(prefix, graph.is_(input_, 1 << found[input_]))
        return found, True

    def witness(self, goal: Guard) -> Assignment | None:
        """An assignment that meets the goal, or None if there is none."""
        if not self.satisfiable(goal):
            return None
        if bits := self._sampled(goal):
            return min(self._sample(k) for k in range(SAMPLES) if bits >> k & 1)
        found = self._witness([goal], None)[0]
        if found is None:
            raise Mismatch("two back ends disagree on whether a guard can hold")
        return found
