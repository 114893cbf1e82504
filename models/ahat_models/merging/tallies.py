"""How a merged model works out the counts of its loops, within the paper's model."""

import ast
from collections.abc import Callable, Mapping
from math import lcm
from typing import NamedTuple

from flint import fmpq

from ahat import Builder, Expression, Flag, Hash, InputError, Raw
from ahat_models.arithmetic import MOST_COUNTS, ONE, Arithmetic, text
from ahat_models.forms import Sum, total


class OutOfReach(InputError):
    """A count that cannot be worked out."""


class Register(NamedTuple):
    """It gains one in each round, as long as the result passes the test."""

    value: Raw
    test: Callable[[Sum], Flag]
    power: Hash | None  # 2 to the value, for a logarithm


class Tallies(Arithmetic):
    """A count that is sure to be at most n is a *mean* of an unmasked head over the input, and takes no rounds.

    Any other is a register, which takes as many rounds as its value. Means are over N + 1 and registers are whole, so
    the two compare as hashes, but do not add.
    """

    def __init__(self, m: Builder) -> None:
        super().__init__()
        self.m = m
        self.means: dict[str, Raw] = {}
        self.registers: dict[str, Register] = {}  # each needs only those before it

    def measure(self, count: Expression) -> Sum:
        if count.constant is None and not self.means:
            if self.m.bos is None:
                raise self._refuse("without a start token, heads cannot measure n")
            self.means = {"1": self._mean(self.m.is_start), "n": self._mean(self.m.is_input)}
        return self._on_one_scale(self._value(count.tree, count.constants))

    def hash(self, x: Sum, over: Sum = ONE) -> Hash:
        """For sums on one scale."""
        names = (x.keys() | over.keys()) - {"1"}
        if not names:
            return self.m.constant(x.get("1", 0) / over["1"])
        known = self.means
        if not names <= self.means.keys():
            known = {"1": self.m.constant(True).raw} | {name: own.value for name, own in self.registers.items()}
        top, bottom = (sum((known[name] * c for name, c in own.items()), known["1"] * 0) for own in (x, over))
        return self.m.ratio(top, bottom, unit=known["1"] / lcm(*(int(c.q) for c in (*x.values(), *over.values()))))

    def _mean(self, flag: Flag) -> Raw:
        return self.m.head(flag.raw, mask="none")

    def _refuse(self, reason: str) -> InputError:
        return OutOfReach(reason)

    def _register(self, name: str, test: Callable[[Sum], Flag], power: Hash | None = None) -> Sum:
        if name not in self.registers:
            if len(self.registers) == MOST_COUNTS:
                raise self._refuse(f"they take more than the limit of {MOST_COUNTS} products and roundings")
            self.registers[name] = Register(self.m.register(), test, power)
        return Sum.of(name)

    def _means_in(self, x: Sum) -> Sum:
        return Sum({name: c for name, c in x.items() if name in self.means and name != "1"})

    def _in_registers(self, x: Sum) -> Sum:
        means = self._means_in(x)
        return x - means + total(self._rounds_up_to(f"({name})", Sum.of(name)) * c for name, c in means.items())

    def _on_one_scale(self, x: Sum) -> Sum:
        return self._in_registers(x) if x.keys() & self.registers.keys() else x

    def _fits_the_input(self, x: Sum) -> bool:
        """Whether x is known before the loop, and below n + 1."""
        slope = sum(max(c, fmpq(0)) for c in self._means_in(x).values())
        return x.keys() <= self.means.keys() and slope <= 1 and x.get("1", 0) < 1

    def _maximum(self, x: Sum, y: Sum) -> Sum:
        """The lead of x over y is counted off, so x should be the one whose lead takes fewer rounds."""

        def effort(lead: Sum) -> tuple[bool, fmpq | int, fmpq | int]:
            return not self._fits_the_input(lead), sum(self._means_in(lead).values()), lead.get("1", 0)

        return super()._maximum(*((x, y) if effort(x - y) <= effort(y - x) else (y, x)))

    def _rounds_up_to(self, name: str, x: Sum) -> Sum:
        means = self._means_in(x)
        return self._register(name, lambda u: self.hash(u - x + means) <= self.hash(means))

    def _count_up_to(self, name: str, x: Sum) -> Sum:
        if not self._fits_the_input(x):
            return self._rounds_up_to(name, x)
        self.means[name] = self._mean(self.m.is_input & (self.m.position <= self.hash(x)))
        return Sum.of(name)

    def _count_root(self, name: str, x: Sum) -> Sum:
        x = self._in_registers(x)
        return self._register(name, lambda u: self.hash(u) <= self.hash(x, over=u))

    def _count_product(self, name: str, a: Sum, b: Sum) -> Sum:
        a, b = self._in_registers(a), self._in_registers(b)
        return self._register(name, lambda u: self.hash(u + b, over=a + ONE) <= self.hash(b))

    def _value(self, node: ast.expr, constants: Mapping[ast.expr, fmpq]) -> Sum:
        match node:
            case ast.Call(ast.Name("clog2"), [operand]) if node not in constants:
                x, power = self._on_one_scale(self._value(operand, constants)), self.m.state(1)
                return self._register(f"clog2({text(x)})", lambda _: power < self.hash(x), power)
        return super()._value(node, constants)
