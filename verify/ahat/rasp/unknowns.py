"""What an author's function is given in place of a number that grows with the input."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NoReturn, Self

from ahat.rasp.cases import Constant
from ahat.rasp.scalars import Refusal, exact, fraction, is_number

MOST_RESIDUES = 64
Test = Callable[[Any, Any], bool]
LIMITS = (
    "on a number that grows with the input, fixed weights compute sums, constant multiples, comparisons, "
    "// and % by a constant, and one quotient; compare it first to get finitely many values"
)


class Quantity:
    """An unbounded number, as the compiler or the translation into terms writes it."""

    def like(self, constant: Fraction) -> Self:
        raise NotImplementedError

    @property
    def constant(self) -> Fraction | None:
        return None

    def plus(self, other: Self) -> Self:
        raise NotImplementedError

    def times(self, other: Self) -> Self:
        raise NotImplementedError

    def inverse(self) -> Self:
        raise NotImplementedError

    def compare(self, test: Test, other: Self) -> bool:
        raise NotImplementedError

    def divmod(self, divisor: int) -> tuple[Self, int]:
        raise NotImplementedError


def leaf(value: Any) -> Any:
    """A function's result, as the leaf of a tree."""
    return value.quantity if isinstance(value, Unknown) else Constant.of(value)


def given(found: Constant | Quantity) -> Any:
    """A leaf, as a function's argument."""
    if isinstance(found, Constant):
        return found.value
    return Unknown(found) if found.constant is None else exact(found.constant)


def _arithmetic(function: Callable[[Any, Any], Quantity], reflected: bool = False) -> Callable[[Unknown, Any], Any]:
    def method(self: Unknown, other: Any) -> Any:
        pair = self.quantity, self._operand(other)
        return given(function(*pair[:: -1 if reflected else 1]))

    return method


def _comparison(test: Test) -> Callable[[Unknown, Any], Any]:
    def method(self: Unknown, other: Any) -> Any:
        if not isinstance(other, Unknown) and not is_number(other):
            return NotImplemented
        return self.quantity.compare(test, self._operand(other))

    return method


def _refused(what: str) -> Callable[..., NoReturn]:
    def method(*_: object) -> NoReturn:
        raise Refusal(f"{what} is refused: {LIMITS}")

    return method


def _minus(x: Quantity, y: Quantity) -> Quantity:
    return x.plus(y.times(y.like(Fraction(-1))))


class Unknown:
    """A comparison asks a question, so Python's `if`, `and`, `min` and `max` all work."""

    def __init__(self, quantity: Quantity) -> None:
        self.quantity = quantity

    def _operand(self, other: Any) -> Quantity:
        if isinstance(other, Unknown):
            return other.quantity
        if not is_number(other):
            raise Refusal(f"arithmetic with {other!r} is refused: {LIMITS}")
        return self.quantity.like(fraction(other))

    __add__ = __radd__ = _arithmetic(lambda x, y: x.plus(y))
    __mul__ = __rmul__ = _arithmetic(lambda x, y: x.times(y))
    __sub__, __rsub__ = _arithmetic(_minus), _arithmetic(_minus, True)
    __truediv__, __rtruediv__ = (_arithmetic(lambda x, y: x.times(y.inverse()), side) for side in (False, True))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __divmod__(self, divisor: Any) -> tuple[Any, Any]:
        if not isinstance(divisor, int) or not 0 < divisor <= MOST_RESIDUES:
            raise Refusal(f"// and % take a whole constant from 1 to {MOST_RESIDUES} here, not {divisor!r}")
        quotient, remainder = self.quantity.divmod(int(divisor))
        return given(quotient), exact(remainder)

    def __floordiv__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[0]

    def __mod__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[1]

    def __repr__(self) -> str:
        return "<a number that grows with the input>"

    __pow__ = __rpow__ = _refused("a power")
    __rfloordiv__ = __rmod__ = _refused("// or % by this number")
    __int__ = __index__ = __round__ = __trunc__ = __floor__ = __ceil__ = _refused("rounding, or use as an index,")
    __float__ = _refused("a function of floats")
    __str__ = __format__ = _refused("printing")
    __hash__ = _refused("use in a tuple, a set or a dict")
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __lshift__ = __rshift__ = _refused("a bit operation")


def same(x: Any, y: Any) -> bool:
    """As categories: True is not 1."""
    if isinstance(x, Unknown) or isinstance(y, Unknown):
        return not isinstance(x, bool) and not isinstance(y, bool) and bool(x == y)
    return Constant.of(x) == Constant.of(y)
