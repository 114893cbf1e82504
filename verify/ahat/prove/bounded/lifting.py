"""Lifts pointwise comparisons to sums: if each summand is at most its counterpart, so is the sum.

A model and a claim often count the same things in different words. A solver would have to rediscover, threshold by
threshold, that the two counters agree; with these lemmas it only compares the summands.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations

from ahat.prove.bounded.graph import FALSE, TRUE, AtLeast, Graph, Guard
from ahat.prove.bounded.guarded import Sum

MOST_ALIKE = 12  # thresholds that are compared in pairs
BUDGET = 1500  # pairs that may be compared without settling a goal, after which there are no more lemmas


class _Threshold:
    """`guard` says that a sum of series, times `direction`, is at least `bound`."""

    def __init__(self, total: Sum, direction: int, bound: int, guard: Guard) -> None:
        self.total, self.bound, self.guard = total, bound, guard
        # Thresholds of one sum with different bounds have the same summands.
        self.key = tuple((c * direction, series) for c, series in total.series)

    @cached_property
    def summands(self) -> dict[int, Sum]:
        columns: dict[int, list[tuple[int, Sum]]] = {}
        for c, series in self.key:
            for position, summand in series():
                columns.setdefault(position, []).append((c, summand))
        return {position: Sum.of(self.total.graph, column) for position, column in columns.items()}


class Lifting:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._noted: dict[int, tuple[Sum, int, Guard]] = {}
        self._compared: dict[object, Guard] = {}
        self._wasted = self._spent = 0  # pairs, for earlier goals that stayed open and for the latest

    def at_least(self, total: Sum, bound: int) -> Guard:
        guard = total.at_least(bound)
        if total.series and isinstance(self.graph.nodes[abs(guard)], AtLeast):
            self._noted.setdefault(abs(guard), (total, bound - total.offset, guard))
        return guard

    def _under(self, goals: Sequence[Guard]) -> Iterator[tuple[Sum, int, Guard]]:
        seen: set[int] = set()
        for number, _ in self.graph.cone(goals, seen, self.graph.above_thresholds):
            seen.add(number)
            if number in self._noted:
                yield self._noted[number]

    def lemmas(self, goals: Sequence[Guard]) -> list[Guard]:
        """Guards that hold on every word, about the thresholds that some goals test."""
        graph = self.graph
        self._wasted, self._spent = self._wasted + self._spent, 0
        if self._wasted >= BUDGET:
            return []
        alike: dict[tuple[int, ...], list[_Threshold]] = {}
        for total, bound, guard in self._under(goals):
            for one in _Threshold(total, 1, bound, guard), _Threshold(total, -1, 1 - bound, -guard):
                alike.setdefault((one.bound, *sorted(c for c, _ in one.key)), []).append(one)
        lemmas = []
        for (bound, *_), group in alike.items():
            empty = _Threshold(Sum(graph), 1, bound, TRUE if bound <= 0 else FALSE)
            for lower, higher in permutations([empty, *group], 2) if len(group) <= MOST_ALIKE else ():
                if lower.guard != FALSE and higher.guard != TRUE and self._wasted + self._spent < BUDGET:
                    self._spent += 1
                    lemmas.append(graph.any((-self._pointwise(lower, higher), -lower.guard, higher.guard)))
        return [lemma for lemma in lemmas if lemma != TRUE]

    def paid_off(self) -> None:
        """The latest lemmas proved their goal, which renews the budget."""
        self._wasted = self._spent = 0

    def _pointwise(self, lower: _Threshold, higher: _Threshold) -> Guard:
        graph, nothing = self.graph, Sum(self.graph)
        if (pair := (lower.key, higher.key)) not in self._compared:
            self._compared[pair] = graph.all(
                Sum.of(graph, [(1, higher.summands.get(j, nothing)), (-1, lower.summands.get(j, nothing))]).spelt_out(0)
                for j in {*lower.summands, *higher.summands}
            )
        return self._compared[pair]
