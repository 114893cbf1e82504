"""Interval arithmetic that shows an expression to have a value at many points at once."""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flint import fmpq

from ahat.kernel.expression import IRRATIONAL, MAX_BITS, Expression

_FEW = 64


class Interval(NamedTuple):
    """The rationals in low..high whose denominator is at most `denominator`."""

    low: fmpq
    high: fmpq
    denominator: int = 1

    @property
    def magnitude(self) -> fmpq:
        return max(abs(self.low), abs(self.high))

    @property
    def height(self) -> int:
        """No numerator or denominator is larger."""
        return max(int(self.magnitude.ceil()), 1) * self.denominator

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high


class _MayFail(Exception):
    pass


def doubtful(expression: Expression, variable: str, values: range, **fixed: int) -> Iterator[int]:
    """In order, some of the consecutive `values`: among them all at which the expression has no value."""
    if len(values) <= _FEW or not is_rational(expression):
        yield from values
        return
    box = {name: Interval(fmpq(value), fmpq(value)) for name, value in fixed.items()}
    box[variable] = Interval(fmpq(values[0]), fmpq(values[-1]))
    try:
        _enclose(expression.tree, box)
        return
    except _MayFail:
        middle = len(values) // 2
    yield from doubtful(expression, variable, values[:middle], **fixed)
    yield from doubtful(expression, variable, values[middle:], **fixed)


def _enclose(node: ast.expr, box: Mapping[str, Interval]) -> Interval:
    match node:
        case ast.Constant(int(number)):
            return Interval(fmpq(number), fmpq(number))
        case ast.Name(name):
            return box[name]
        case ast.UnaryOp(sign, operand):
            x = _enclose(operand, box)
            return Interval(-x.high, -x.low, x.denominator) if isinstance(sign, ast.USub) else x
        case ast.BinOp(left, symbol, right):
            result = _binary(symbol, _enclose(left, box), _enclose(right, box))
            if result.height.bit_length() > MAX_BITS:
                raise _MayFail
            return result
        case ast.Call(ast.Name(name), operands):
            return _call(name, [_enclose(operand, box) for operand in operands])
    raise AssertionError(ast.dump(node))


def _binary(symbol: ast.operator, x: Interval, y: Interval) -> Interval:
    common = x.denominator * y.denominator
    match symbol:
        case ast.Add():
            return Interval(x.low + y.low, x.high + y.high, common)
        case ast.Sub():
            return Interval(x.low - y.high, x.high - y.low, common)
        case ast.Mult():
            corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
            return Interval(min(corners), max(corners), common)
        case ast.Pow():
            return _power(x, y)
    if y.has_zero:
        raise _MayFail
    if isinstance(symbol, ast.Mod):
        return Interval(min(y.low, fmpq(0)), max(y.high, fmpq(0)), common)
    quotient = _binary(ast.Mult(), x, Interval(1 / y.high, 1 / y.low, y.height))
    if isinstance(symbol, ast.Div):
        return quotient
    return Interval(fmpq(quotient.low.floor()), fmpq(quotient.high.floor()))


def _power(base: Interval, exponent: Interval) -> Interval:
    k = int(exponent.magnitude.ceil())
    if exponent.denominator != 1 or (exponent.low < 0 and base.has_zero):
        raise _MayFail
    if (base.height.bit_length() - 1) * k > MAX_BITS:
        raise _MayFail
    height: int = base.height**k
    denominator = 1 if base.denominator == 1 and exponent.low >= 0 else height
    if base.low > 0:
        low = fmpq(1, denominator)
    elif base.low == 0 or (exponent.low == exponent.high and k % 2 == 0):
        low = fmpq(0)
    else:
        low = fmpq(-height)
    return Interval(low, fmpq(height), denominator)


def _call(name: str, operands: list[Interval]) -> Interval:
    if name in ("min", "max"):
        pick = min if name == "min" else max
        lows, highs, denominators = zip(*operands, strict=True)
        return Interval(pick(lows), pick(highs), max(denominators))
    (x,) = operands
    if name == "clog2":
        return Interval(fmpq(int(x.low > 1)), fmpq(x.height.bit_length()))
    if x.low < 0 or x.denominator != 1:
        raise _MayFail
    return Interval(fmpq(x.low.floor().isqrt()), fmpq(x.high.floor().isqrt()))


def is_rational(expression: Expression) -> bool:
    """By the names in it."""
    return not any(isinstance(node, ast.Name) and node.id in IRRATIONAL for node in ast.walk(expression.tree))
