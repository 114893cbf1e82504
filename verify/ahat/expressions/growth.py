"""How an expression in n behaves as n grows, read from its tree."""

import ast
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from flint import fmpq

from ahat.kernel.expression import Expression
from ahat.kernel.weights import Item, Repeat

Constants = Mapping[ast.expr, fmpq]


class Order(NamedTuple):
    """n**power * log(n)**logs. The only floats are ±inf: above, or below, every power of n."""

    power: Fraction | float
    logs: Fraction = Fraction(0)

    def scaled(self, factor: Fraction) -> "Order":
        if isinstance(self.power, float):
            return TOP if (self.power > 0) == (factor > 0) else BOTTOM
        return Order(self.power * factor, self.logs * factor)


TOP, BOTTOM = Order(math.inf), Order(-math.inf)
CONSTANT, LOGARITHMIC, LINEAR = Order(Fraction(0)), Order(Fraction(0), Fraction(1)), Order(Fraction(1))


class Growth(NamedTuple):
    """What holds of f for all large n. The defaults say nothing."""

    upper: Order = TOP  # |f| is O of this; at TOP no bound is known
    lower: Order = BOTTOM  # |f| is Ω of this; at BOTTOM no bound is known
    sign: int = 0  # +1 or -1 if f is known to have that sign
    slope: Fraction | None = None  # |f| ≤ slope * log2(n) + O(1), which bounds 2**f

    @property
    def log_factor(self) -> Fraction | None:
        return Fraction(0) if self.upper <= CONSTANT else self.slope

    def negated(self) -> "Growth":
        return self._replace(sign=-self.sign)


def growth(expression: Expression) -> Growth:
    return _growth(expression.tree, expression.constants)


def depth_growth(items: Iterable[Item]) -> Growth:
    """Of one more than the number of sublayers that run. Counts are never negative, so nothing cancels."""
    upper = lower = CONSTANT
    for item in items:
        if isinstance(item, Repeat) and item.body and item.count.constant != 0:
            count, body = growth(item.count), depth_growth(item.body)
            upper = max(upper, _times(count.upper, body.upper, TOP))
            lower = max(lower, _times(count.lower, body.lower, BOTTOM))
    return Growth(upper, lower, 1)


def is_schedule(expression: Expression) -> bool:
    """Whether its shape shows it to be a polynomial, perhaps rounded down, or never to decrease."""
    tree, constants = expression.tree, expression.constants
    rounded = isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.FloorDiv) and tree.right in constants
    whole = tree.left if isinstance(tree, ast.BinOp) and rounded else tree
    return _is_polynomial(whole, constants) or _never_decreases(tree, constants)


def _growth(node: ast.expr, constants: Constants) -> Growth:
    if node in constants:
        if constants[node] == 0:
            return Growth(BOTTOM)
        return Growth(CONSTANT, CONSTANT, 1 if constants[node] > 0 else -1)
    match node:
        case ast.Name():
            return Growth(LINEAR, LINEAR, 1)
        case ast.UnaryOp(sign, operand):
            x = _growth(operand, constants)
            return x.negated() if isinstance(sign, ast.USub) else x
        case ast.BinOp(left, symbol, right):
            x, y = _growth(left, constants), _growth(right, constants)
            return _binary(symbol, x, y, constants.get(left), constants.get(right))
        case ast.Call(ast.Name(name), operands):
            return _call(name, [_growth(operand, constants) for operand in operands])
    raise AssertionError(ast.dump(node))


def _binary(symbol: ast.operator, x: Growth, y: Growth, left: fmpq | None, right: fmpq | None) -> Growth:
    """`left` and `right` are the values of the operands that are constant."""
    match symbol:
        case ast.Add():
            return _sum(x, y)
        case ast.Sub():
            return _sum(x, y.negated())
        case ast.Mult():
            return _product(x, y, left) if left is not None else _product(y, x, right)
        case ast.Div() | ast.FloorDiv():
            quotient = _product(_power(y, Fraction(-1)), x, 1 / right if right else None)
            return quotient if isinstance(symbol, ast.Div) else _rounded(quotient)
        case ast.Mod():
            return Growth(min(x.upper, y.upper) if x.sign == y.sign != 0 else y.upper, slope=y.log_factor)
    if right is not None:
        return _power(x, _fraction(right))
    if left is not None:
        return _exponential(left, y)
    # A base and an exponent that both grow without bound outgrow every polynomial.
    return Growth(lower=TOP) if x.lower.power > 0 and y.sign > 0 and y.lower > CONSTANT else Growth()


def _fraction(x: fmpq) -> Fraction:
    return Fraction(int(x.p), int(x.q))


def _sum(x: Growth, y: Growth) -> Growth:
    slope = None if x.log_factor is None or y.log_factor is None else x.log_factor + y.log_factor
    upper = max(x.upper, y.upper)
    for large, small in ((x, y), (y, x)):
        if large.lower > small.upper:
            return Growth(upper, large.lower, large.sign, slope)
    if x.sign == y.sign != 0:
        return Growth(upper, max(x.lower, y.lower), x.sign, slope)
    return Growth(upper, slope=slope)


def _rounded(x: Growth) -> Growth:
    return _sum(x, Growth(CONSTANT))


def _times(a: Order, b: Order, unknown: Order) -> Order:
    if unknown in (a, b):
        return unknown
    power = a.power + b.power
    return Order(power) if isinstance(power, float) else Order(power, a.logs + b.logs)


def _product(x: Growth, y: Growth, value_of_x: fmpq | None) -> Growth:
    slope = None if value_of_x is None or y.log_factor is None else abs(_fraction(value_of_x)) * y.log_factor
    return Growth(_times(x.upper, y.upper, TOP), _times(x.lower, y.lower, BOTTOM), x.sign * y.sign, slope)


def _power(x: Growth, k: Fraction) -> Growth:
    if k == 0:
        return Growth(CONSTANT, CONSTANT, 1)
    upper, lower = (x.upper, x.lower) if k > 0 else (x.lower, x.upper)
    return Growth(upper.scaled(k), lower.scaled(k), x.sign if k.numerator % 2 else abs(x.sign))


def _exponential(base: fmpq, exponent: Growth) -> Growth:
    if base == 0:
        return Growth(CONSTANT)
    sign = int(base > 0)
    if abs(base) == 1:
        return Growth(CONSTANT, CONSTANT, sign)
    doublings = (int(max(abs(base), 1 / abs(base)).ceil()) - 1).bit_length()
    upper = TOP if exponent.log_factor is None else Order(doublings * exponent.log_factor)
    lower = upper.scaled(Fraction(-1))
    rising = exponent.sign * (1 if abs(base) > 1 else -1)
    if rising > 0:
        lower = TOP if exponent.lower > LOGARITHMIC else CONSTANT
    return Growth(CONSTANT if rising < 0 else upper, lower, sign)


def _call(name: str, operands: list[Growth]) -> Growth:
    if name == "max":
        return reduce(_maximum, operands)
    if name == "min":
        return reduce(_maximum, [x.negated() for x in operands]).negated()
    (x,) = operands
    if name == "isqrt":
        return _rounded(_power(x, Fraction(1, 2)))
    if x.upper <= CONSTANT:
        return Growth(CONSTANT)
    grows = x.sign > 0 and x.lower > CONSTANT
    lower = BOTTOM if not grows else LOGARITHMIC if x.lower.power > 0 else CONSTANT
    if x.upper == TOP:
        return Growth(TOP, lower, int(grows))
    # Any positive slope covers the log log n that a power of the logarithm adds.
    slope = Fraction(x.upper.power) + (Fraction(1, 16) if x.upper.logs > 0 else 0)
    return Growth(LOGARITHMIC, lower, int(grows), slope)


def _maximum(x: Growth, y: Growth) -> Growth:
    if x.sign < 0 and y.sign < 0:
        return Growth(min(x.upper, y.upper), min(x.lower, y.lower), -1)
    if x.sign < 0 or y.sign < 0:
        other = y if x.sign < 0 else x
        return other if other.sign > 0 else Growth(other.upper, slope=other.log_factor)
    slope = None if x.log_factor is None or y.log_factor is None else max(x.log_factor, y.log_factor)
    lower = max((z.lower for z in (x, y) if z.sign > 0), default=BOTTOM)
    return Growth(max(x.upper, y.upper), lower, max(x.sign, y.sign), slope)


def _is_polynomial(node: ast.expr, constants: Constants) -> bool:
    match node:
        case ast.UnaryOp(_, operand):
            return _is_polynomial(operand, constants)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _is_polynomial(left, constants) and _is_polynomial(right, constants)
        case ast.BinOp(left, ast.Div() | ast.Pow() as symbol, right) if right in constants:
            return (isinstance(symbol, ast.Div) or constants[right] >= 0) and _is_polynomial(left, constants)
    return node in constants or isinstance(node, ast.Name)


def _never_decreases(node: ast.expr, constants: Constants, nonnegative: bool = False) -> bool:
    """With `nonnegative`, it is also never below zero."""
    if node in constants:
        return not nonnegative or constants[node] >= 0

    def each(operands: list[ast.expr], nonnegative: bool) -> bool:
        return all(_never_decreases(operand, constants, nonnegative) for operand in operands)

    match node:
        case ast.BinOp(left, ast.Add(), right):
            return each([left, right], nonnegative)
        case ast.BinOp(left, ast.Sub(), right) if right in constants:
            return not nonnegative and each([left], False)
        case ast.BinOp(left, ast.Mult(), right):
            for factor, other in ((left, right), (right, left)):
                if factor in constants:
                    return constants[factor] >= 0 and each([other], nonnegative)
            return each([left, right], True)
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right) if right in constants:
            return constants[right] > 0 and each([left], nonnegative)
        case ast.BinOp(left, ast.Pow(), right) if right in constants:
            return constants[right] >= 0 and each([left], True)
        case ast.BinOp(left, ast.Pow(), right) if left in constants:
            return constants[left] >= 1 and each([right], False)
        case ast.Call(ast.Name(name), operands):
            floored = name == "max" and any(operand in constants and constants[operand] >= 0 for operand in operands)
            return each(operands, nonnegative and not floored and name in ("min", "max"))
    return isinstance(node, ast.Name)
