"""Numbers that depend on the word, in two forms.

`Cases` gives each value its guard; the guards are exclusive and cover every word. A `Sum` adds guards up, and stays a
sum until it is compared, so that a count costs one threshold and not one guard for each value.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import gcd
from typing import NamedTuple, TypeVar

from ahat.errors import Undecided
from ahat.prove.bounded.graph import FALSE, TRUE, AtLeast, Graph, Guard, Summand

V = TypeVar("V", bound=Hashable)
Cases = Mapping[V, Guard]


class TooLarge(Undecided):
    """The tables have outgrown their budget."""


def merge(graph: Graph, guarded: Iterable[tuple[V, Guard]]) -> Cases[V]:
    """Cases from values under exclusive guards that cover every word."""
    guards: dict[V, list[Guard]] = {}
    for value, guard in guarded:
        if guard != FALSE:
            guards.setdefault(value, []).append(guard)
    if len(guards) == 1:
        return dict.fromkeys(guards, TRUE)
    cases = {value: own[0] if len(own) == 1 else graph.any(own) for value, own in guards.items()}
    if len(cases) == 2:
        (a, b), (first, second) = cases, cases.values()
        simpler = first if abs(first) <= abs(second) else -second
        cases = {a: simpler, b: -simpler}
    return {value: guard for value, guard in cases.items() if guard != FALSE}


class Choice(NamedTuple):
    """A part of a sum with more than two values: the least is 0, and the others have their guards."""

    cases: tuple[tuple[int, Guard], ...]


# A sum's summands, by position.
Series = Callable[[], Iterable[tuple[int, "Sum"]]]
MOST_SERIES = 4
MOST_LISTED = 32


class Sum:
    """A constant plus multiples of nodes and choices. A test of an input is split into tests for single values."""

    def __init__(self, graph: Graph, constant: int = 0, parts: dict[Guard | Choice, int] | None = None) -> None:
        self.graph, self.constant, self.parts = graph, constant, parts or {}
        # Where it is known, the same sum as `offset` plus multiples of series.
        self.series: Sequence[tuple[int, Series]] = ()
        self.offset = 0

    def over(self, series: Series) -> Sum:
        self.series, self.offset = [(1, series)], 0
        return self

    @staticmethod
    def of_series(graph: Graph, summands: Sequence[tuple[int, Sum]], constant: int) -> Sum:
        """`of`, which also remembers the series."""
        total = Sum.of(graph, summands, constant)
        series = [(c * d, own) for c, summand in summands for d, own in summand.series]
        if len(series) <= MOST_SERIES and all(summand.series or not summand.parts for _, summand in summands):
            total.series = series
            total.offset = constant + sum(c * (x.offset if x.series else x.constant) for c, x in summands)
        return total

    @staticmethod
    def of_guard(graph: Graph, guard: Guard) -> Sum:
        if abs(guard) == TRUE:
            return Sum(graph, int(guard == TRUE))
        constant, c = (0, 1) if guard > 0 else (1, -1)
        if test := graph.values_of(abs(guard)):
            values = [1 << value for value in range(test.values.bit_length()) if test.values >> value & 1]
            return Sum(graph, constant, {graph.is_(test.input, value): c for value in values})
        return Sum(graph, constant, {abs(guard): c})

    @staticmethod
    def of_cases(graph: Graph, cases: Cases[int]) -> Sum:
        least = min(cases)
        others = sorted((value - least, guard) for value, guard in cases.items() if value != least)
        tests = [graph.values_of(guard) for _, guard in others]
        if len(others) < 2 or all(test and tests[0] and test.input == tests[0].input for test in tests):
            return Sum.of(graph, [(value, Sum.of_guard(graph, guard)) for value, guard in others], least)
        unit = gcd(*(value for value, _ in others))
        return Sum(graph, least, {Choice(tuple((value // unit, guard) for value, guard in others)): unit})

    @staticmethod
    def of(graph: Graph, summands: Iterable[tuple[int, Sum]], constant: int = 0) -> Sum:
        parts: dict[Guard | Choice, int] = {}
        for c, summand in summands:
            constant += c * summand.constant
            if not parts and c == 1:
                parts = dict(summand.parts)
                continue
            for part, weight in summand.parts.items():
                if total := parts.get(part, 0) + c * weight:
                    parts[part] = total
                else:
                    parts.pop(part, None)
        return Sum(graph, constant, parts)

    @cached_property
    def _normal(self) -> _Normal:
        return _Normal(self)

    @property
    def ends(self) -> tuple[int, int]:
        if not self.parts:
            return self.constant, self.constant
        ends = self._normal.base, self._normal.base + self._normal.unit * self._normal.counter.most
        return min(ends), max(ends)

    def at_least(self, bound: int) -> Guard:
        if not self.parts:
            return TRUE if self.constant >= bound else FALSE
        normal = self._normal
        if normal.unit > 0:
            return normal.at_least(-((normal.base - bound) // normal.unit))
        return -normal.at_least((bound - normal.base) // normal.unit + 1)

    def spelt_out(self, bound: int) -> Guard:
        """`at_least` without a threshold node, for a sum of a few parts."""
        graph, root = self.graph, self.at_least(bound)
        plain: dict[int, Guard] = {}

        def spell(guard: Guard) -> Guard:
            node = graph.nodes[abs(guard)]
            if not isinstance(node, AtLeast) or len(self.parts) > 2 * MOST_SERIES:
                return guard
            if abs(guard) not in plain:
                plain[abs(guard)] = graph.any([graph.both(test, spell(rest)) for test, rest in graph.unfold(node)])
            return plain[guard] if guard > 0 else -plain[-guard]

        return spell(root) if len(self.parts) > 1 else root

    def between(self, lo: int, hi: int) -> Guard:
        above, beyond = self.at_least(lo), self.at_least(hi + 1)
        return self.graph.both(above, -beyond)

    def values(self) -> Sequence[int]:
        """In order, every value that it takes, and perhaps more."""
        if not self.parts:
            return [self.constant]
        normal = self._normal
        if not (sums := normal.counter.sums()):
            raise TooLarge("a sum takes too many values")
        return [normal.base + normal.unit * x for x in sums][:: 1 if normal.unit > 0 else -1]

    @cached_property
    def cases(self) -> Cases[int]:
        if len(self.parts) == 1:
            ((part, unit),) = self.parts.items()
            if isinstance(part, Choice):
                least = -self.graph.any(guard for _, guard in part.cases)
                return merge(self.graph, [(self.constant + unit * x, guard) for x, guard in ((0, least), *part.cases)])
        return merge(self.graph, [(value, self.between(value, value)) for value in self.values()])


class _Normal:
    """A sum as base + unit·counter, with the same counter for all its multiples and shifts."""

    def __init__(self, total: Sum) -> None:
        self.graph = graph = total.graph
        # The exclusive guards that make up each summand. Counters follow the word, and choices come last.
        groups: dict[tuple[object, ...], list[tuple[int, Guard]]] = {}
        for part, c in total.parts.items():
            if isinstance(part, Choice):
                groups[1, part] = [(c * value, guard) for value, guard in part.cases]
            else:
                groups.setdefault((0, graph.reach[part], 0 if graph.values_of(part) else part), []).append((c, part))
        ordered = [groups[key] for key in sorted(groups)]
        self.unit = gcd(*(weight for group in ordered for weight, _ in group))
        if min(ordered[0], key=lambda case: abs(case[1]))[0] < 0:
            self.unit = -self.unit
        self.base = total.constant
        self.summands = [self._summand(group) for group in ordered]
        self.counter = graph.counter(self.summands)
        self._first_rise = min(summand[0][0] for summand in self.summands)
        self._last_rise = min(s[-1][0] - (s[-2][0] if len(s) > 1 else 0) for s in self.summands)

    def _summand(self, group: list[tuple[int, Guard]]) -> Summand:
        if len(group) == 1:
            weight, guard = group[0][0] // self.unit, group[0][1]
            self.base += self.unit * min(weight, 0)
            return ((abs(weight), guard if weight > 0 else -guard),)
        cases = [(weight // self.unit, guard) for weight, guard in group]
        least, *rises = sorted({0, *(weight for weight, _ in cases)})
        self.base += self.unit * least
        by_weight: dict[int, list[Guard]] = {}
        for weight, guard in cases:
            by_weight.setdefault(weight, []).append(guard)

        def running(weights: Iterable[int]) -> Iterator[Guard]:
            """That the value is one of the weights so far. A few are listed flat, as a claim would list them."""
            listed: list[Guard] = []
            for weight in weights:
                listed += by_weight.get(weight, ())
                yield (either := self.graph.any(listed))
                listed = listed if len(listed) < MOST_LISTED else [either]

        # The value is 0 where no guard holds, so a level at or below 0 is reached unless a guard below it holds.
        low, high = [level for level in rises if level <= 0], [level for level in rises if level > 0]
        reached = [-guard for guard in running([least, *low][: len(low)])] + [*running(high[::-1])][::-1]
        return tuple(zip((level - least for level in rises), reached, strict=True))

    def at_least(self, bound: int) -> Guard:
        if 0 < bound <= self._first_rise:
            return self.graph.any([summand[0][1] for summand in self.summands])
        if 0 <= self.counter.most - bound < self._last_rise:
            return self.graph.all([summand[-1][1] for summand in self.summands])
        return self.graph.at_least(self.counter, bound)
