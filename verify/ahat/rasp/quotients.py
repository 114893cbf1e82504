"""The unbounded numbers that the compiler can hold, quotients of linear forms in counts, and its questions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from math import inf
from typing import Any, NamedTuple

from ahat.rasp.cases import Impossible, answered, ask
from ahat.rasp.scalars import Refusal
from ahat.rasp.unknowns import LIMITS, Quantity, Test


class Count(NamedTuple):
    """A whole number from `least` to n at every input position, and from 0 to n at the start token."""

    serial: int
    least: int = 0
    prefix: bool = False  # it is at most the position
    at_key: bool = False  # it is read at the key's position, and not at the query's
    divisor: int = 1  # it is the count with this serial, divided by this and rounded down


@dataclass(frozen=True)
class Form:
    terms: tuple[tuple[Count, Fraction], ...] = ()
    constant: Fraction = Fraction(0)

    @staticmethod
    def of(terms: Iterable[tuple[Count, Fraction | int]], constant: Fraction | int = 0) -> Form:
        weights: dict[Count, Fraction] = {}
        for count, weight in terms:
            weights[count] = weights.get(count, Fraction(0)) + weight
        ordered = sorted(weights, key=lambda count: (not count.at_key, count.serial, count.divisor))
        return Form(tuple((count, weights[count]) for count in ordered if weights[count]), Fraction(constant))

    def __add__(self, other: Form | Fraction | int) -> Form:
        if not isinstance(other, Form):
            return Form(self.terms, self.constant + other)
        if not (self.terms and other.terms):
            return Form(self.terms or other.terms, self.constant + other.constant)
        return Form.of((*self.terms, *other.terms), self.constant + other.constant)

    def __sub__(self, other: Form | Fraction | int) -> Form:
        return self + other * -1

    def __mul__(self, factor: Fraction | int) -> Form:
        if factor == 1:
            return self
        return Form(tuple((count, weight * factor) for count, weight in self.terms if factor), self.constant * factor)

    @property
    def lead(self) -> Fraction:
        return self.terms[0][1] if self.terms else self.constant

    @property
    def whole_weights(self) -> bool:
        return all(weight.denominator == 1 for _, weight in self.terms)

    def substitute(self, value: Callable[[Count], Form]) -> Form:
        return sum((value(count) * weight for count, weight in self.terms), Form((), self.constant))

    @property
    def least(self) -> Fraction | float:
        """A lower bound at input positions, since a prefix count is at most the position, and that at most n."""
        here, there, n = HERE, HERE._replace(at_key=True), SIZE
        weights = dict(self.terms)
        for count in [*(count for count in weights if count not in (here, there, n)), here, there]:
            if weights.get(count, 0) < 0:
                above = (there if count.at_key else here) if count.prefix and count not in (here, there) else n
                weights[above] = weights.get(above, Fraction(0)) + weights.pop(count)
        if weights.get(n, 0) < 0:
            return -inf
        return self.constant + sum(weight * count.least for count, weight in weights.items())


def just(count: Count) -> Form:
    return Form.of([(count, 1)])


ONE = Form((), Fraction(1))
HERE = Count(0, least=1, prefix=True)  # the position, which counts from 1 as in the weights
SIZE = Count(1, least=1)
POSITION, LENGTH = just(HERE), just(SIZE)


@dataclass(frozen=True)
class Quotient(Quantity):
    """The denominator is positive wherever the number is used. Its first weight is 1 or -1."""

    top: Form
    bottom: Form = ONE

    @staticmethod
    def of(top: Form, bottom: Form) -> Quotient:
        if bottom == ONE:
            return Quotient(top)
        if top == bottom * (c := top.lead / bottom.lead):
            return Quotient(ONE * c)
        return Quotient(top * (1 / abs(bottom.lead)), bottom * (1 / abs(bottom.lead)))

    def like(self, constant: Fraction) -> Quotient:
        return Quotient(ONE * constant)

    @property
    def counts(self) -> list[Count]:
        return [count for count, _ in (*self.top.terms, *self.bottom.terms)]

    @property
    def sides(self) -> set[bool]:
        """Whether its counts are at the key's position. The length is the same on both sides."""
        return {count.at_key for count in self.counts if count.serial != SIZE.serial}

    @property
    def constant(self) -> Fraction | None:
        return None if self.counts else self.top.constant

    def substitute(self, value: Callable[[Count], Form]) -> Quotient:
        return Quotient.of(self.top.substitute(value), self.bottom.substitute(value))

    def plus(self, other: Quotient) -> Quotient:
        if self.bottom == other.bottom:
            return Quotient.of(self.top + other.top, self.bottom)
        top = _product(self.top, other.bottom) + _product(other.top, self.bottom)
        return Quotient.of(top, _product(self.bottom, other.bottom))

    def times(self, other: Quotient) -> Quotient:
        # Cancelling comes first: a prefix mean times the position is a prefix sum.
        x, y = Quotient.of(self.top, other.bottom), Quotient.of(other.top, self.bottom)
        return Quotient.of(_product(x.top, y.top), _product(x.bottom, y.bottom))

    def inverse(self) -> Quotient:
        if not (sign := sign_of(Quotient(self.top))):
            raise Refusal("the divisor may be zero; test it first, as in x / y if y else 0")
        return Quotient.of(self.bottom * sign, self.top * sign)

    def compare(self, test: Test, other: Quotient) -> bool:
        try:
            difference = self.plus(Quotient(other.top * -1, other.bottom))
        except Refusal:
            return test(ask(Order(self, other)), 0)
        return test(sign_of(Quotient(difference.top)), 0)

    def divmod(self, divisor: int) -> tuple[Quotient, int]:
        if self.bottom != ONE or not self.top.whole_weights or self.top.constant.denominator != 1:
            raise Refusal(f"// and % of what may be a fraction are refused: {LIMITS}")
        carry, rest = divmod(self.top.substitute(lambda count: ONE * ask(Residue(count, divisor))).constant, divisor)
        divided = [(c._replace(divisor=c.divisor * divisor, least=0), weight) for c, weight in self.top.terms]
        return Quotient(Form.of(divided, carry)), int(rest)


def _product(x: Form, y: Form) -> Form:
    if x.terms and y.terms:
        raise Refusal(f"this needs a product of two counts, which is refused: {LIMITS}")
    return x * y.constant if x.terms else y * x.constant


ZERO = Quotient(Form())


def sign_of(x: Quotient) -> int:
    if not x.top.terms:
        return (x.top.constant > 0) - (x.top.constant < 0)
    form, direction = x.top * (1 / x.top.lead), 1 if x.top.lead > 0 else -1
    question = Order(Quotient(form), ZERO)
    # What is known of forms that differ from this one by a constant. A head needs each equation asked by itself.
    shifts = [
        (sign, form.constant - other.x.top.constant)
        for other, sign in (answered() if len(question.sides) < 2 else ())
        if isinstance(other, Order) and other.y == ZERO and other.x.top.terms == form.terms
    ]
    for sign, shift in shifts:
        if shift and sign * shift >= 0:
            return direction if shift > 0 else -direction
    answer = ask(question)
    if form.whole_weights and form.constant.denominator == 1 and answer and (-answer, Fraction(answer)) in shifts:
        raise Impossible  # a whole number strictly between two neighbours
    return answer * direction


# Questions


@dataclass(frozen=True)
class Which:
    """A symbol of the compiled model."""

    serial: int
    size: int
    at_key: bool = False

    @property
    def answers(self) -> Sequence[int]:
        return range(self.size)

    @property
    def sides(self) -> set[bool]:
        return {self.at_key}


@dataclass(frozen=True)
class Order:
    """The sign of x - y."""

    x: Quotient
    y: Quotient

    @cached_property
    def answers(self) -> Sequence[int]:
        if self.y != ZERO:
            return -1, 0, 1
        least, most = self.x.top.least, -(self.x.top * -1).least
        return [sign for sign, possible in ((-1, least < 0), (0, least <= 0 <= most), (1, most > 0)) if possible]

    @cached_property
    def sides(self) -> set[bool]:
        return self.x.sides | self.y.sides


@dataclass(frozen=True)
class Residue:
    count: Count
    divisor: int

    @property
    def answers(self) -> Sequence[int]:
        return range(self.divisor)

    @property
    def sides(self) -> set[bool]:
        return Quotient(just(self.count)).sides


Asked = Which | Order | Residue


@lru_cache(maxsize=1 << 12)
def on_side(item: Asked | Quotient | Count, at_key: bool) -> Any:
    """The same question or number, about the key's position or about the query's."""
    match item:
        case Quotient():
            return item.substitute(lambda count: just(on_side(count, at_key)))
        case Order():
            return Order(on_side(item.x, at_key), on_side(item.y, at_key))
        case Residue():
            return replace(item, count=on_side(item.count, at_key))
        case Which():
            return replace(item, at_key=at_key)
    return item._replace(at_key=at_key and item.serial != SIZE.serial)
