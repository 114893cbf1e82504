"""Guards evaluated on many assignments at once, one bit of an integer for each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.prove.bounded.graph import TRUE, All, AtLeast, Counter, Graph, Guard, Is


class Simulation:
    def __init__(self, graph: Graph, size: int, column: Callable[[int], NDArray[Any]]) -> None:
        """`column` gives an input's value in each of `size` assignments."""
        self.graph, self.size, self.column = graph, size, column
        self._bits = {TRUE: (1 << size) - 1}
        self._sums: dict[Counter, NDArray[Any]] = {graph.empty: np.zeros(size, dtype=np.int64)}

    def _children(self, number: int) -> Sequence[Guard]:
        return self.graph.operands(number, self._sums)

    def _known(self, guard: Guard) -> int:
        return self._bits[guard] if guard > 0 else self._bits[TRUE] ^ self._bits[-guard]

    def bits(self, guard: Guard) -> int:
        for number, _ in self.graph.cone([guard], self._bits, self._children):
            self._bits[number] = self._evaluate(self.graph.nodes[number])
        return self._known(guard)

    def truths(self, guard: Guard) -> NDArray[np.bool_]:
        return self._unpack(self.bits(guard)).astype(bool)

    def _evaluate(self, node: Is | All | AtLeast) -> int:
        if isinstance(node, All):
            bits = self._bits[TRUE]
            for guard in node.guards:
                bits &= self._known(guard)
            return bits
        if isinstance(node, Is):
            table = np.array([node.values >> value & 1 for value in range(self.graph.sizes[node.input])], dtype=bool)
            return _pack(table[self.column(node.input)])
        for counter in node.counter.since(self._sums):
            assert counter.earlier is not None
            total, level = self._sums[counter.earlier].astype(np.int64 if counter.most < 1 << 62 else object), 0
            for weight, guard in counter.summand:
                total += self._unpack(self._known(guard)).astype(total.dtype) * (weight - level)
                level = weight
            self._sums[counter] = total
        return _pack(self._sums[node.counter] >= node.bound)

    def _unpack(self, bits: int) -> NDArray[np.uint8]:
        packed = np.frombuffer(bits.to_bytes((self.size + 7) // 8, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little")


def _pack(truths: NDArray[Any]) -> int:
    return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")
