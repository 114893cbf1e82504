"""An expression in n as a sum of counts, for a model that has to compute it.

Sums of counts are free. Any other operation gets a count of its own: the number of u ≥ 1 that pass a test of its
operands, which holds up to some u and never again. A subclass says where that is counted off.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from math import lcm

from flint import fmpq

from ahat import InputError
from ahat_models.forms import Sum, total

MOST_COUNTS = 16
ONE = Sum.of("1")


def text(value: Sum) -> str:
    """A sum of measured numbers, as an expression."""
    terms = [str(c) if name == "1" else name if c == 1 else f"{c}*{name}" for name, c in value.items()]
    return " + ".join(terms) or "0"


def is_count(value: Sum) -> bool:
    return all(c > 0 and c.q == 1 for c in value.values())


class Arithmetic(ABC):
    """Numbers are sums over the names of counts, and a name is the count's own expression."""

    def __init__(self) -> None:
        self._factors: dict[str, list[str]] = {"1": []}

    @abstractmethod
    def _refuse(self, reason: str) -> InputError: ...

    @abstractmethod
    def _count_up_to(self, name: str, x: Sum) -> Sum:
        """u ≤ x"""

    @abstractmethod
    def _count_root(self, name: str, x: Sum) -> Sum:
        """u² ≤ x"""

    @abstractmethod
    def _count_product(self, name: str, a: Sum, b: Sum) -> Sum:
        """u ≤ ab, for a and b from 0 on"""

    def _positive_part(self, x: Sum) -> Sum:
        """max(⌊x⌋, 0)"""
        below = lcm(*(int(c.q) for c in x.values()))
        floor = text(x) if below == 1 else f"({text(x * below)})//{below}"
        return self._count_up_to(f"max({floor}, 0)", x)

    def _floor(self, x: Sum) -> Sum:
        if all(c.q == 1 for c in x.values()):
            return x
        # Whole multiples are taken out, which leaves no negative coefficient.
        whole = total([{name: fmpq(c.floor()) for name, c in x.items()}])
        return whole + self._positive_part(x - whole)

    def _maximum(self, x: Sum, y: Sum) -> Sum:
        below = lcm(*(int(c.q) for c in (x - y).values()))
        lead = (x - y) * below
        if is_count(lead) or is_count(-lead):
            return x if is_count(lead) else y
        return y + self._positive_part(lead) * fmpq(1, below)

    def _monomial(self, factors: list[str]) -> Sum:
        if len(factors) < 2:
            return Sum.of(factors[0]) if factors else ONE
        self._factors[name := "*".join(factors)] = factors
        return self._count_product(name, self._monomial(factors[:-1]), Sum.of(factors[-1]))

    def _product(self, x: Sum, y: Sum) -> Sum:
        return total(
            self._monomial(sorted(self._factors.get(a, [a]) + self._factors.get(b, [b]))) * (c * d)
            for a, c in x.items()
            for b, d in y.items()
        )

    def _value(self, node: ast.expr, constants: Mapping[ast.expr, fmpq]) -> Sum:
        def value(operand: ast.expr) -> Sum:
            return self._value(operand, constants)

        if node in constants:
            return ONE * constants[node]
        match node:
            case ast.Name():
                return Sum.of("n")
            case ast.UnaryOp(sign, operand):
                return value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return value(left) + value(right) * (-1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(left, ast.Mult(), right):
                return self._product(value(left), value(right))
            case ast.BinOp(left, ast.Pow(), right) if 0 <= (k := constants.get(right, fmpq(-1))) <= MOST_COUNTS:
                return reduce(self._product, [value(left)] * int(k), ONE)
            case ast.BinOp(left, ast.Div() | ast.FloorDiv() | ast.Mod() as operator, right) if constants.get(right):
                x, divisor = value(left), constants[right]
                if isinstance(operator, ast.Div):
                    return x * (1 / divisor)
                quotient = self._floor(x * (1 / divisor))
                return quotient if isinstance(operator, ast.FloorDiv) else x - quotient * divisor
            case ast.Call(ast.Name("max" | "min" as name), operands):
                way = 1 if name == "max" else -1
                return reduce(self._maximum, [value(operand) * way for operand in operands]) * way
            case ast.Call(ast.Name("isqrt"), [operand]):
                return self._count_root(f"isqrt({text(x := value(operand))})", x)
        raise self._refuse(f"it cannot compute {ast.unparse(node)!r}")
