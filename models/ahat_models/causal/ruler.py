"""How a causal model learns the encoder's width, which is an expression in n.

Sums of counts are free. Any other operation is measured off on the next stretch of blanks: a test of the operands says
how far the stretch goes, and its count is the result. Its operands lie on earlier stretches, so they are complete.
"""

import ast
from collections.abc import Callable
from functools import reduce
from math import lcm

from flint import fmpq

from ahat import Builder, Expression, Flag, Hash, InputError
from ahat_models.causal.forms import Sum, total

MOST_STRETCHES = 16
ONE = Sum.of("1")


def text(value: Sum) -> str:
    """A sum of measured numbers, as an expression."""
    terms = [str(c) if name == "1" else name if c == 1 else f"{c}*{name}" for name, c in value.items()]
    return " + ".join(terms) or "0"


def _is_count(value: Sum) -> bool:
    return all(c > 0 and c.q == 1 for c in value.values())


class Ruler:
    """Numbers are sums over the names in `counts`, and a name is the number's own expression."""

    def __init__(self, m: Builder, padding: Expression) -> None:
        self.m, self.padding = m, padding
        self.beyond = m.is_padding  # the blanks after the last stretch
        self.counts = {"n": m.count(m.is_input)}
        self._factors: dict[str, list[str]] = {"1": []}

    @property
    def length(self) -> Sum:
        return total(Sum.of(name) for name in self.counts if name != "n")

    def hash(self, value: Sum) -> Hash:
        """Right beyond the ruler."""
        terms = (c if name == "1" else self.counts[name] * c for name, c in value.items())
        return reduce(lambda a, b: a + b, terms, self.counts["n"] * 0)

    def measure(self) -> Sum:
        """The encoder's padding, in a form that is a whole number from 0 on at every position."""
        value = self._value(self.padding.tree)
        return value if _is_count(value) else self._positive_part(value)

    def _refuse(self, reason: str) -> InputError:
        return InputError(
            f"padding: a causal model has to compute {self.padding.text!r} to find its blocks, and {reason}; write the "
            "padding with + - * min max isqrt, and with / // % ** by constants"
        )

    def _stretch(self, name: str, reaches: Callable[[Hash], Flag]) -> Sum:
        """The number of u ≥ 1 that pass a test, which holds up to some u and never again."""
        if name not in self.counts:
            if len(self.counts) > MOST_STRETCHES:
                raise self._refuse(f"that takes more than the limit of {MOST_STRETCHES} products and roundings")
            _inside = self.beyond & reaches(self.m.count(self.beyond))
            self.counts[name], self.beyond = self.m.count(_inside), self.beyond & ~_inside
        return Sum.of(name)

    def _positive_part(self, x: Sum) -> Sum:
        """max(⌊x⌋, 0)"""
        below = lcm(*(int(c.q) for c in x.values()))
        floor = text(x) if below == 1 else f"({text(x * below)})//{below}"
        return self._stretch(f"max({floor}, 0)", lambda u: u <= self.hash(x))

    def _floor(self, x: Sum) -> Sum:
        if all(c.q == 1 for c in x.values()):
            return x
        # Whole multiples are taken out, which leaves no negative coefficient.
        whole = total([{name: fmpq(c.floor()) for name, c in x.items()}])
        return whole + self._positive_part(x - whole)

    def _maximum(self, x: Sum, y: Sum) -> Sum:
        below = lcm(*(int(c.q) for c in (x - y).values()))
        lead = (x - y) * below
        if _is_count(lead) or _is_count(-lead):
            return x if _is_count(lead) else y
        return y + self._positive_part(lead) * fmpq(1, below)

    def _root(self, x: Sum) -> Sum:
        return self._stretch(f"isqrt({text(x)})", lambda u: u - 1 <= self.m.ratio(self.hash(x) - 1, u + 1))

    def _monomial(self, factors: list[str]) -> Sum:
        if len(factors) < 2:
            return Sum.of(factors[0]) if factors else ONE
        _a, _b = self.hash(self._monomial(factors[:-1])), self.counts[factors[-1]]
        self._factors[name := "*".join(factors)] = factors
        return self._stretch(name, lambda u: self.m.ratio(u + _b, _a + 1) <= _b)  # u ≤ ab

    def _product(self, x: Sum, y: Sum) -> Sum:
        return total(
            self._monomial(sorted(self._factors.get(a, [a]) + self._factors.get(b, [b]))) * (c * d)
            for a, c in x.items()
            for b, d in y.items()
        )

    def _value(self, node: ast.expr) -> Sum:
        constants = self.padding.constants
        if node in constants:
            return ONE * constants[node]
        match node:
            case ast.Name():
                return Sum.of("n")
            case ast.UnaryOp(sign, operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return self._value(left) + self._value(right) * (-1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(left, ast.Mult(), right):
                return self._product(self._value(left), self._value(right))
            case ast.BinOp(left, ast.Pow(), right) if 0 <= (k := constants.get(right, fmpq(-1))) <= MOST_STRETCHES:
                return reduce(self._product, [self._value(left)] * int(k), ONE)
            case ast.BinOp(left, ast.Div() | ast.FloorDiv() | ast.Mod() as operator, right) if constants.get(right):
                x, divisor = self._value(left), constants[right]
                if isinstance(operator, ast.Div):
                    return x * (1 / divisor)
                quotient = self._floor(x * (1 / divisor))
                return quotient if isinstance(operator, ast.FloorDiv) else x - quotient * divisor
            case ast.Call(ast.Name("max" | "min" as name), operands):
                way = 1 if name == "max" else -1
                return reduce(self._maximum, [self._value(operand) * way for operand in operands]) * way
            case ast.Call(ast.Name("isqrt"), [operand]):
                return self._root(self._value(operand))
        raise self._refuse(f"it cannot compute {ast.unparse(node)!r}")
