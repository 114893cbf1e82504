"""Threshold circuits in the serialisation of Merrill and Sabharwal's Appendix B.

An instance is the input bits and then the gates, in any order, as in `1 0 X X OR &1 &11`. The k-th X is the k-th bit,
`&` and k ones point to the k-th gate, and the last gate is the output.
"""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ahat import InputError

OPERATIONS = ("AND", "OR", "NOT", "MAJ")
GATES = ("X", *OPERATIONS)
ALPHABET = ("0", "1", *GATES, "&")


class Gate(NamedTuple):
    kind: str
    arguments: tuple[int, ...] = ()  # gate numbers, from 1

    def tokens(self) -> list[str]:
        return [self.kind, *(token for argument in self.arguments for token in "&" + "1" * argument)]


@dataclass(frozen=True)
class Circuit:
    """A well-formed circuit. It may have cycles; the gates on and above one have no value."""

    gates: tuple[Gate, ...]

    def __post_init__(self) -> None:
        if not self.gates:
            raise InputError("a circuit needs a gate, such as X")
        for number, gate in enumerate(self.gates, 1):
            if problem := _problem(gate, len(self.gates)):
                raise InputError(f"gate {number} ({gate.kind}): {problem[1]}")

    def __str__(self) -> str:
        return " ".join(part for gate in self.gates for part in (gate.kind, *("&" + "1" * k for k in gate.arguments)))

    @property
    def inputs(self) -> int:
        return sum(gate.kind == "X" for gate in self.gates)

    def _check(self, bits: Sequence[int]) -> None:
        if len(bits) != self.inputs:
            raise InputError(f"the circuit has {self.inputs} X gates, and was given {len(bits)} bits")
        if others := [bit for bit in bits if bit not in (0, 1)]:
            raise InputError(f"a bit is 0 or 1, not {others[0]!r}")

    def tokens(self, bits: Sequence[int]) -> tuple[str, ...]:
        """The instance for an input."""
        self._check(bits)
        return (*(str(int(bit)) for bit in bits), *(token for gate in self.gates for token in gate.tokens()))

    def rounds(self, bits: Sequence[int], strict: bool = False) -> Iterator[list[bool | None]]:
        """Each gate's value before the first round and after each that settles one. None is not yet known."""
        self._check(bits)
        remaining = iter(bits)
        values = [bool(next(remaining)) if gate.kind == "X" else None for gate in self.gates]
        while True:
            yield values
            following = [
                value if gate.kind == "X" else _apply(gate.kind, [values[k - 1] for k in gate.arguments], strict)
                for gate, value in zip(self.gates, values, strict=True)
            ]
            if following == values:
                return
            values = following

    def evaluate(self, bits: Sequence[int], strict: bool = False) -> bool | None:
        """The last gate's value. MAJ is "at least half", or with `strict` "more than half"."""
        *_, values = self.rounds(bits, strict)
        return values[-1]

    @property
    def depth(self) -> int | None:
        """That of the last gate, an X having depth 0. None if it depends on a cycle."""
        return next((t for t, values in enumerate(self.rounds([0] * self.inputs)) if values[-1] is not None), None)

    def reordered(self, order: Sequence[int]) -> "Circuit":
        """The gates with these numbers, in this order, with their pointers following them."""
        place = {old: new for new, old in enumerate(order, 1)}
        gates = (self.gates[old - 1] for old in order)
        return Circuit(tuple(Gate(gate.kind, tuple(place[k] for k in gate.arguments)) for gate in gates))


def _apply(operation: str, arguments: Sequence[bool | None], strict: bool) -> bool | None:
    if None in arguments:
        return None
    true, size = arguments.count(True), len(arguments)
    return {"AND": true == size, "OR": true > 0, "NOT": true == 0, "MAJ": 2 * true >= size + strict}[operation]


def _problem(gate: Gate, size: int) -> tuple[int | None, str] | None:
    """What is wrong with a gate of a circuit of some size, and the index of the argument at fault."""
    if gate.kind not in GATES:
        return None, f"a gate is one of {', '.join(GATES)}"
    most = {"X": 0, "NOT": 1}.get(gate.kind, len(gate.arguments))
    if len(gate.arguments) > most:
        return most, f"{gate.kind} takes {'no argument' if gate.kind == 'X' else 'one argument'}"
    if gate.kind != "X" and not gate.arguments:
        return None, f"{gate.kind} needs an argument, such as &1"
    for index, argument in enumerate(gate.arguments):
        if not 1 <= argument <= size:
            return index, f"it points to gate {argument}, and the gates are 1 to {size}"
    return None


def parse(instance: str | Sequence[str]) -> tuple[tuple[int, ...], Circuit]:
    """The bits and the circuit, from text or from tokens. An error names the token, counting from 1."""
    tokens = re.findall(r"AND|OR|NOT|MAJ|\S", instance) if isinstance(instance, str) else list(instance)

    def error(index: int, problem: str) -> InputError:
        return InputError(f"token {index + 1} ({tokens[index]!r}): {problem}")

    bits: list[int] = []
    gates: list[tuple[int, list[list[int]]]] = []  # where each gate stands, and each argument's place and length
    for index, token in enumerate(tokens):
        if token not in ALPHABET:
            raise error(index, f"the tokens are {' '.join(ALPHABET)}")
        if token in GATES:
            gates.append((index, []))
        elif not gates and token != "&":
            bits.append(int(token))
        elif token == "&" and gates:
            gates[-1][1].append([index, 0])
        elif token == "1" and gates[-1][1]:
            gates[-1][1][-1][1] += 1
        else:
            raise error(index, "a pointer is & and ones, after its gate; the input bits come before all gates")
    built = [Gate(tokens[start], tuple(length for _, length in arguments)) for start, arguments in gates]
    for gate, (start, arguments) in zip(built, gates, strict=True):
        if problem := _problem(gate, len(built)):
            raise error(start if problem[0] is None else arguments[problem[0]][0], problem[1])
    inputs = [start for start, _ in gates if tokens[start] == "X"]
    if len(inputs) != len(bits) and gates:
        index = inputs[len(bits)] if len(inputs) > len(bits) else len(inputs)
        raise error(index, f"there are {len(bits)} input bits and {len(inputs)} X gates; each X needs one bit")
    return tuple(bits), Circuit(tuple(built))


def instances(size: int) -> Iterator[tuple[str, ...]]:
    """Every well-formed instance of so many tokens, cyclic ones included."""

    def pointers(tokens: int, count: int) -> Iterator[tuple[int, ...]]:
        if not tokens:
            yield ()
        for k in range(1, min(count, tokens - 1) + 1):
            yield from ((k, *rest) for rest in pointers(tokens - 1 - k, count))

    def gates(tokens: int, left: int, count: int) -> Iterator[tuple[Gate, ...]]:
        if not left or tokens < 2 * left:
            yield from [()] if tokens == left == 0 else []
            return
        yield from ((Gate("X"), *rest) for rest in gates(tokens - 2, left - 1, count))  # an X and its bit
        for length in range(2, tokens):
            for arguments, kind in product(pointers(length, count), OPERATIONS):
                if not _problem(gate := Gate(kind, arguments), count):
                    yield from ((gate, *rest) for rest in gates(tokens - 1 - length, left - 1, count))

    for count in range(1, size // 2 + 1):
        for circuit in map(Circuit, gates(size, count, count)):
            yield from map(circuit.tokens, product((0, 1), repeat=circuit.inputs))


def generate(rng: random.Random, size: int, fan_in: int = 3) -> Circuit:
    """A random acyclic circuit of so many gates, in a random order."""
    inputs = rng.randint(1, max(size // 3, 1))
    gates = [Gate("X")] * inputs
    while len(gates) < size:
        kind = rng.choice(OPERATIONS)
        # Recent gates are preferred, which makes circuits deep.
        earlier = [rng.randint(max(len(gates) - rng.choice((3, 12, size)), 1), len(gates)) for _ in range(fan_in)]
        gates.append(Gate(kind, tuple(earlier[: 1 if kind == "NOT" else rng.randint(1, fan_in)])))
    return Circuit(tuple(gates)).reordered([*rng.sample(range(1, size), size - 1), size])


def _example(gates: str) -> Circuit:
    return parse("000" + gates)[1]


# The paper gives both for Majority(x1, x2 or x3, not x3).
FIRST_EXAMPLE = _example("X X X MAJ &1 &11111 &111111 OR &11 &111 NOT &111")
SECOND_EXAMPLE = _example("X X X OR &11 &111 NOT &111 MAJ &1 &1111 &11111")
