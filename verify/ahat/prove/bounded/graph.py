"""Guards: a hash-consed Boolean graph over inputs with finitely many values.

A guard is a node's number, and its negation is the negative. The constructors fold, order and look up before they
allocate, so that a model and a claim which say the same in the same way end up with the same guard.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

Guard = int
TRUE, FALSE = 1, -1
MAX_SUMS = 1 << 19


class Is(NamedTuple):
    """The input's value is one of the bits set in `values`. The value 0 never is; the negation says that."""

    input: int
    values: int


class All(NamedTuple):
    guards: tuple[Guard, ...]


# A number that is 0 unless a guard holds: rising weights, each with the guard of "at least this weight".
Summand = tuple[tuple[int, Guard], ...]


class Counter:
    """A sum: an earlier counter plus one summand. Sums with a common beginning share it, and so its thresholds."""

    __slots__ = ("_sums", "dense", "earlier", "most", "reach", "summand")

    def __init__(self, earlier: Counter | None, summand: Summand, reach: int) -> None:
        self.earlier, self.summand, self.reach = earlier, summand, reach
        self.most: int = earlier.most + summand[-1][0] if earlier else 0
        weights = [0, *(weight for weight, _ in summand)]
        gap = max((b - a for a, b in pairwise(weights)), default=0)
        self.dense: bool = earlier is None or (earlier.dense and gap <= earlier.most + 1)
        self._sums: Sequence[int] | None = range(self.most + 1) if self.dense else None

    def since(self, known: Container[Counter]) -> list[Counter]:
        """The counters that lead from a known one to this."""
        chain, counter = [], self
        while counter not in known and counter.earlier:
            chain.append(counter)
            counter = counter.earlier
        return chain[::-1]

    def sums(self) -> Sequence[int]:
        """The values that it can take, in order, if its summands are independent. Empty if there are too many."""
        pending, counter = [], self
        while counter._sums is None and counter.earlier:
            pending.append(counter)
            counter = counter.earlier
        sums = counter._sums or ()
        for counter in reversed(pending):
            weights = [0, *(weight for weight, _ in counter.summand)]
            few = len(sums) * len(weights) <= MAX_SUMS
            sums = counter._sums = sorted({x + weight for weight in weights for x in sums}) if few else ()
        return sums


class AtLeast(NamedTuple):
    """A threshold. It stays one node until a back end needs to look inside."""

    counter: Counter
    bound: int


class Graph:
    def __init__(self) -> None:
        self.sizes: list[int] = []  # of each input
        self.nodes: list[Is | All | AtLeast] = [All(()), All(())]
        self.reach = [-1, -1]  # the last input on which a node depends
        self.empty = Counter(None, (), -1)
        self._known: dict[Is | All | AtLeast, int] = {}
        self._counters: dict[tuple[Counter, Summand], Counter] = {}

    def new_input(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def _node(self, node: Is | All | AtLeast, reach: int) -> Guard:
        number = self._known.get(node)
        if number is None:
            number = self._known[node] = len(self.nodes)
            self.nodes.append(node)
            self.reach.append(reach)
        return number

    def is_(self, input_: int, values: int) -> Guard:
        if values & 1:
            return -self.is_(input_, ~values & ((1 << self.sizes[input_]) - 1))
        return self._node(Is(input_, values), input_) if values else FALSE

    def values_of(self, guard: Guard) -> Is | None:
        """The input and the values for which a guard holds, if it is a plain test of one input."""
        node = self.nodes[abs(guard)]
        if not isinstance(node, Is):
            return None
        return node if guard > 0 else Is(node.input, ~node.values & ((1 << self.sizes[node.input]) - 1))

    def all(self, guards: Iterable[Guard]) -> Guard:
        needed = set(guards)
        needed.discard(TRUE)
        if FALSE in needed:
            return FALSE
        if len(needed) < 2:
            return needed.pop() if needed else TRUE
        nodes, tested = self.nodes, set()
        for guard in needed:
            if -guard in needed:
                return FALSE
            if type(node := nodes[abs(guard)]) is Is:
                if node.input in tested:
                    return self._merge_tests(needed)
                tested.add(node.input)
        reach = self.reach
        return self._node(All(tuple(sorted(needed))), max([reach[abs(guard)] for guard in needed]))

    def _merge_tests(self, needed: set[Guard]) -> Guard:
        allowed: dict[int, int] = {}
        others = []
        for guard in needed:
            if test := self.values_of(guard):
                allowed[test.input] = allowed.get(test.input, -1) & test.values
            else:
                others.append(guard)
        return self.all([*others, *(self.is_(input_, values) for input_, values in allowed.items())])

    def any(self, guards: Iterable[Guard]) -> Guard:
        return -self.all([-guard for guard in guards])

    def both(self, a: Guard, b: Guard) -> Guard:
        return b if a == TRUE else a if b == TRUE else self.all((a, b))

    def choose(self, condition: Guard, then: Guard, otherwise: Guard) -> Guard:
        if then == otherwise:
            return then
        if then == TRUE or otherwise == TRUE:
            return self.any((condition, otherwise) if then == TRUE else (-condition, then))
        return self.any((self.both(condition, then), self.both(-condition, otherwise)))

    def differ(self, a: Guard, b: Guard) -> Guard:
        return self.choose(a, -b, b)

    def counter(self, summands: Iterable[Summand], earlier: Counter | None = None) -> Counter:
        counter, reach = earlier or self.empty, self.reach
        for summand in summands:
            if (counter, summand) not in self._counters:
                furthest = max(counter.reach, *(reach[abs(guard)] for _, guard in summand))
                self._counters[counter, summand] = Counter(counter, summand, furthest)
            counter = self._counters[counter, summand]
        return counter

    def at_least(self, counter: Counter, bound: int) -> Guard:
        if bound <= 0 or bound > counter.most:
            return TRUE if bound <= 0 else FALSE
        if counter.earlier is self.empty:
            return next(guard for weight, guard in counter.summand if weight >= bound)
        if not counter.dense and (sums := counter.sums()):
            bound = sums[bisect_left(sums, bound)]
        return self._node(AtLeast(counter, bound), counter.reach)

    def unfold(self, node: AtLeast) -> list[tuple[Guard, Guard]]:
        """A threshold holds exactly if both guards of some pair do. The first guards imply each other leftwards."""
        earlier, bound = node.counter.earlier, node.bound
        assert earlier is not None
        return [(guard, self.at_least(earlier, bound - weight)) for weight, guard in ((0, TRUE), *node.counter.summand)]

    def children(self, number: int) -> Sequence[Guard]:
        node = self.nodes[number]
        if isinstance(node, AtLeast):
            return [guard for pair in self.unfold(node) for guard in pair]
        return node.guards if isinstance(node, All) else ()

    def operands(self, number: int, known: Container[Counter]) -> Sequence[Guard]:
        """Like `children`, but for a threshold the guards that its counter adds to a known one."""
        if isinstance(node := self.nodes[number], AtLeast):
            return [guard for counter in node.counter.since(known) for _, guard in counter.summand]
        return self.children(number)

    def above_thresholds(self, number: int) -> Sequence[Guard]:
        """A comparison of two numbers is no count, and would hide all that they depend on."""
        node = self.nodes[number]
        is_count = isinstance(node, AtLeast) and node.counter.earlier and node.counter.earlier.earlier is not self.empty
        return () if is_count else self.children(number)

    def cone(
        self, roots: Iterable[Guard], done: Container[int], children: Callable[[int], Sequence[Guard]] | None = None
    ) -> Iterator[tuple[int, Sequence[Guard]]]:
        """The nodes under some guards with their children, children first. The caller adds each to `done`."""
        children = children or self.children
        pending: list[tuple[int, Sequence[Guard] | None]] = [(abs(root), None) for root in roots]
        while pending:
            number, below = pending.pop()
            if number in done:
                continue
            if below is not None:
                yield number, below
                continue
            below = children(number)
            pending.append((number, below))
            pending += [(abs(child), None) for child in below if abs(child) not in done]
