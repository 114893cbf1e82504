"""The values of a program. Its functions see numbers that stay exact under `/` and beside floats."""

import operator
from collections.abc import Callable, Hashable
from fractions import Fraction
from math import isfinite
from typing import Any


class Refusal(Exception):
    """A reason why a node cannot be run or compiled. The node adds its line."""


def _exactly(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | Fraction):
            return NotImplemented
        if isinstance(other, float) and not isfinite(other):
            pair: tuple[Any, Any] = float(self), other
            return function(*pair[:: -1 if reflected else 1])
        pair = fraction(self), fraction(other)
        result = function(*pair[:: -1 if reflected else 1])
        return exact(result) if isinstance(result, int | Fraction) else result

    return method


class _Exact:
    __add__, __radd__ = _exactly(operator.add), _exactly(operator.add, True)
    __sub__, __rsub__ = _exactly(operator.sub), _exactly(operator.sub, True)
    __mul__, __rmul__ = _exactly(operator.mul), _exactly(operator.mul, True)
    __truediv__, __rtruediv__ = _exactly(operator.truediv), _exactly(operator.truediv, True)
    __floordiv__, __mod__, __pow__ = _exactly(operator.floordiv), _exactly(operator.mod), _exactly(operator.pow)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return exact(abs(fraction(self)))

    def __repr__(self) -> str:
        return str(fraction(self))


class Whole(_Exact, int):  # type: ignore[misc]
    pass


class Ratio(_Exact, Fraction):
    __lt__, __le__, __gt__, __ge__ = map(_exactly, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __hash__ = _exactly(operator.eq), Fraction.__hash__


def fraction(x: Any) -> Fraction:
    """A float is read as the decimal that it prints as."""
    if not isinstance(x, float):
        return Fraction(int(x.numerator), int(x.denominator))
    if not isfinite(x):
        raise Refusal(f"{x} is no rational number; use a value such as None or a string in its place")
    return Fraction(str(x))


def is_number(x: object) -> bool:
    return isinstance(x, int | float | Fraction)


def exact(x: Any) -> Any:
    if isinstance(x, tuple):
        return tuple(map(exact, x))
    if isinstance(x, bool) or not is_number(x):
        return x
    q = fraction(x)
    return Whole(q.numerator) if q.denominator == 1 else Ratio(q)


def plain(x: Any) -> Any:
    """With Python's own int and Fraction."""
    if isinstance(x, tuple):
        return tuple(map(plain, x))
    return int(x) if isinstance(x, Whole) else fraction(x) if isinstance(x, Ratio) else x


def label(x: Hashable) -> str:
    """How the weights print a value. True and False are a recogniser's labels."""
    return str(int(x)) if isinstance(x, bool) else str(x)
