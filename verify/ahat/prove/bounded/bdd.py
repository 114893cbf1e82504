"""Guards as binary decision diagrams. The last input is on top, so that a threshold costs one node."""

import os
import sys
from collections.abc import Sequence
from weakref import WeakSet

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

from ahat.prove.bounded.backend import Assignment
from ahat.prove.bounded.graph import TRUE, AtLeast, Graph, Guard, Is
from ahat.prove.bounded.ordering import interleaving

SMALLEST, LARGEST = 1 << 18, 1 << 24  # nodes, at no effort and at most
MOST_CACHED = 1 << 22  # results of operations

# OxiDD reserves a gigabyte for each thread's stack, which fails under `ulimit -v`.
os.environ.setdefault("OXIDD_STACK_SIZE", str(128 * 2**20))


class Bdd:
    name = "BDD"
    finds_first = True

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._capacity = 0
        self._bits: list[range] = []  # each input's variables, least significant first
        self._built: dict[int, BCDDFunction] = {}

    def release(self) -> None:
        """Lets go of the manager and all its diagrams, which ends its threads. The next question starts afresh."""
        self._capacity, self._built = 0, {}
        vars(self).pop("_solutions", None)
        vars(self).pop("_manager", None)

    def _start(self, capacity: int) -> None:
        self.release()
        _started.add(self)
        # Joining thresholds on n inputs meets about n² pairs of nodes, and costs many times more if they are forgotten.
        cached = min(max(capacity // 4, 16 * len(self.graph.sizes) ** 2), MOST_CACHED)
        self._manager = BCDDManager(capacity, cached, 1)
        bits = {p: self._manager.add_vars((self.graph.sizes[p] - 1).bit_length()) for p in reversed(self._order())}
        self._bits = [bits[p] for p in range(len(bits))]
        self._capacity, self._built = capacity, {TRUE: self._manager.true()}

    def _order(self) -> Sequence[int]:
        """The inputs, from the bottom up."""
        return range(len(self.graph.sizes))

    def _of(self, guard: Guard) -> BCDDFunction:
        if guard not in self._built:
            self._built[guard] = ~self._built[-guard]
        return self._built[guard]

    def _test(self, node: Is) -> BCDDFunction:
        """Bit patterns beyond an input's last value stand for that value."""
        last = self.graph.sizes[node.input] - 1
        bits = self._bits[node.input]
        level = [self._of(TRUE if node.values >> min(code, last) & 1 else -TRUE) for code in range(1 << len(bits))]
        for bit in bits:
            level = [self._manager.var(bit).ite(high, low) for low, high in zip(level[::2], level[1::2], strict=True)]
        return level[0]

    def _conjoin(self, guards: Sequence[Guard]) -> BCDDFunction:
        reach, result = self.graph.reach, self._of(TRUE)
        for guard in sorted(guards, key=lambda guard: reach[abs(guard)]):
            result &= self._of(guard)
        return result

    def satisfiable(self, guards: Sequence[Guard], effort: int) -> bool | None:
        # One threshold on n inputs takes about n²/4 nodes.
        capacity = min(max(SMALLEST, 2 * len(self.graph.sizes) ** 2), LARGEST) * 4**effort
        if capacity > LARGEST:
            return None
        if capacity > self._capacity or len(self._bits) < len(self.graph.sizes):
            self._start(capacity)
        try:
            for number, below in self.graph.cone(guards, self._built):
                node = self.graph.nodes[number]
                if isinstance(node, AtLeast):
                    result = self._of(below[1])
                    for k in range(2, len(below), 2):
                        result = self._of(below[k]).ite(self._of(below[k + 1]), result)
                else:
                    result = self._test(node) if isinstance(node, Is) else self._conjoin(below)
                self._built[number] = result
            self._solutions = self._conjoin(guards)
        except DDMemoryError:
            self.release()
            return None
        return self._solutions.satisfiable()

    def witness(self) -> Assignment:
        """Variable v counts 2ᵛ, which makes the first input the most significant: the cheapest path comes first."""
        cost: dict[BCDDFunction, int | None] = {self._of(TRUE): 0, self._of(-TRUE): None}
        pending = [self._solutions]
        while pending:
            if (top := pending[-1]) in cost:
                pending.pop()
                continue
            branches, variable = top.cofactors(), top.node_var()
            assert branches is not None and variable is not None
            if missing := [branch for branch in branches if branch not in cost]:
                pending += missing
                continue
            high, low = cost[branches[0]], cost[branches[1]]
            cost[top] = low if high is None or (low is not None and low <= high) else high | 1 << variable
        best = cost[self._solutions] or 0
        return [
            min(best >> bits.start & ((1 << len(bits)) - 1), size - 1)
            for bits, size in zip(self._bits, self.graph.sizes, strict=True)
        ]


class InterleavedBdd(Bdd):
    """Inputs that are tested together stand together, as the digits of two numerals must."""

    finds_first = False

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._found: Sequence[int] = ()

    def _order(self) -> Sequence[int]:
        found = self._found
        return [*found, *range(len(found), len(self.graph.sizes))]

    def satisfiable(self, guards: Sequence[Guard], effort: int) -> bool | None:
        """It takes no turn at a question that may be easy, or if the word's own order is as good."""
        if effort == 1 and not self._found:
            self._found = interleaving(self.graph, guards)
        return super().satisfiable(guards, max(effort - 1, 0)) if self._found else None


_started: WeakSet[Bdd] = WeakSet()


def _release_all() -> None:
    """A manager's sleeping threads stand in a table that all managers share, by pointers into their stacks.

    A forked child has the table but not the threads. It reuses their stacks for its own, and crashes.
    """
    for bdd in list(_started):
        bdd.release()


if sys.platform != "win32":
    os.register_at_fork(before=_release_all)
