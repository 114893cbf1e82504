"""Circuit families, and Lemmas 5 and 6 of Merrill and Sabharwal: the reduction to circuit evaluation and its widening.

Numbers are written with the most significant bit first.
"""

from collections.abc import Callable, Sequence

from ahat import InputError
from ahat_models.serialisation import Circuit, Gate

CircuitFamily = Callable[[int], Circuit]  # by the number of inputs


class _Wiring:
    def __init__(self, inputs: int) -> None:
        self.gates = [Gate("X")] * inputs

    def add(self, kind: str, *arguments: int) -> int:
        self.gates.append(Gate(kind, arguments))
        return len(self.gates)

    def xor(self, a: int, b: int) -> int:
        return self.add("AND", self.add("OR", a, b), self.add("NOT", self.add("AND", a, b)))

    def circuit(self) -> Circuit:
        return Circuit(tuple(self.gates))


def parity(inputs: int) -> Circuit:
    """An odd number of ones, by a tree of depth 3⌈log₂ inputs⌉."""
    wiring, level = _Wiring(inputs), list(range(1, inputs + 1))
    while len(level) > 1:
        level = [*map(wiring.xor, level[::2], level[1::2]), *level[len(level) // 2 * 2 :]]
    return wiring.circuit()


def _carry(wiring: _Wiring, xs: Sequence[int], ys: Sequence[int]) -> int:
    """The carry out of x + y: some place makes one, and all more significant places pass it on."""
    passes = [wiring.add("OR", x, y) for x, y in zip(xs[:-1], ys[:-1], strict=True)]
    return wiring.add("OR", *(wiring.add("AND", xs[k], ys[k], *passes[:k]) for k in range(len(xs))))


def _halves(inputs: int) -> tuple[range, range]:
    if inputs < 2 or inputs % 2:
        raise InputError(f"two numbers of one width take 2, 4, 6, ... inputs, not {inputs}")
    return range(1, inputs // 2 + 1), range(inputs // 2 + 1, inputs + 1)


def comparison(inputs: int) -> Circuit:
    """x > y for the two halves of an even input, in depth 4: x plus the complement of y overflows."""
    wiring, (xs, ys) = _Wiring(inputs), _halves(inputs)
    _carry(wiring, xs, [wiring.add("NOT", y) for y in ys])
    return wiring.circuit()


def addition(inputs: int) -> Circuit:
    """The most significant bit of x + y, modulo the size of either half of an even input, in depth at most 6."""
    wiring, (xs, ys) = _Wiring(inputs), _halves(inputs)
    top = wiring.xor(xs[0], ys[0])
    if len(xs) > 1:
        wiring.xor(top, _carry(wiring, xs[1:], ys[1:]))
    return wiring.circuit()


def reduction(family: CircuitFamily, bits: Sequence[int]) -> tuple[str, ...]:
    """Lemma 5: the input, and then its family's circuit."""
    return family(len(bits)).tokens(bits)


def widened(family: CircuitFamily, exponent: int, restore_output: bool = True) -> CircuitFamily:
    """Lemma 6: dummy gates until there are more than inputs^exponent gates and wires.

    The last gate is the output, so one more gate must repeat the old one. As printed there is none.
    """

    def circuit(inputs: int) -> Circuit:
        gates = family(inputs).gates
        size = sum(1 + len(gate.arguments) for gate in gates)
        dummies = [Gate("OR", (1,))] * max((inputs**exponent - size) // 2 + 1, 0)
        return Circuit((*gates, *dummies, *[Gate("OR", (len(gates),))] * (restore_output and bool(dummies))))

    return circuit


def negations(depth: int) -> Circuit:
    """A chain of NOT gates on one input: as deep as a circuit of its size can be."""
    return Circuit((Gate("X"), *(Gate("NOT", (k,)) for k in range(1, depth + 1))))
