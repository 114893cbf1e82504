"""Linear forms over channels, and over the normalised entries and hidden units of a sublayer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import TYPE_CHECKING, Literal

from flint import fmpq

from ahat.errors import InputError
from ahat.language.tracing import here

if TYPE_CHECKING:
    from ahat.language.graph import Step

Constant = int | Fraction | fmpq | float
ONE = "one"  # the name of the constant channel
_serials = count()


def rational(x: Constant) -> fmpq:
    """A float is read as the decimal that it prints as."""
    if isinstance(x, int | fmpq):
        return fmpq(x)
    try:
        fraction = Fraction(str(x))
    except ValueError:
        raise InputError(f"{here()}: a weight is a rational number, and {x!r} is not") from None
    return fmpq(fraction.numerator, fraction.denominator)


@dataclass(eq=False)
class Cell:
    """One coordinate of the residual stream. It gets its name when the weights are emitted."""

    suffix: str = ""
    name: str | None = None
    version: int = 0  # how often it has been added to in place
    readers: list[Step] = field(default_factory=list)  # of the present version
    needs: list[Channel] = field(default_factory=list)  # a loop fills it from these, which are dropped if it is
    alias_of: Cell | None = None  # it turned out to be that cell, and has no coordinate of its own


@dataclass(eq=False)
class Channel:
    """What a cell holds from one write until the next."""

    cell: Cell
    step: Step | None = None
    phase: int = 0  # the first in which it can be read
    version: int = 0
    vector: UnitVector | None = None  # None for a raw scalar
    at_start: fmpq | None = None  # the value at the start token, where it is the same on every input
    serial: int = field(default_factory=lambda: next(_serials))

    @property
    def form(self) -> Linear:
        return Linear({self: fmpq(1)})

    @property
    def exact(self) -> bool:
        """Whether it is 0 or 1 everywhere, so that rounding leaves it alone."""
        return self.vector.exact if self.vector else self.cell.name == ONE


@dataclass(eq=False)
class UnitVector:
    """Channels that are read together as a vector of length 1 at every position.

    A flag is one 0/1 channel, read as ±1. A gated hash is zero at some positions, and there `spare` is 1.
    """

    channels: tuple[Channel, ...]
    kind: Literal["flag", "symbol", "hash", "vector"]
    spare: Linear | None = None
    averaged: bool = False  # it may be the mean of many equal hashes, whose sum in floats has spoilt its length

    def __post_init__(self) -> None:
        for channel in self.channels:
            channel.vector = self

    @property
    def flag(self) -> bool:
        return self.kind == "flag"

    @property
    def exact(self) -> bool:
        return self.kind in ("flag", "symbol")


@dataclass(frozen=True)
class Read:
    """A read that is spelled out, as opposed to one that is assembled from unit vectors."""

    forms: tuple[Linear, ...]
    groups: tuple[tuple[int, ...], ...]
    square_length: fmpq = field(default_factory=lambda: fmpq(1))

    @staticmethod
    def unit(*forms: Linear) -> Read:
        return Read(forms, (tuple(range(len(forms))),))

    @property
    def entries(self) -> list[Linear]:
        return [Linear({Entry(self, k): fmpq(1)}) for k in range(len(self.forms))]


@dataclass(frozen=True)
class Entry:
    read: Read
    index: int


@dataclass(frozen=True)
class Hidden:
    form: Linear


Variable = Channel | Entry | Hidden


class Linear:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Mapping[Variable, fmpq]) -> None:
        self.terms = {variable: weight for variable, weight in terms.items() if weight}
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset((variable, int(weight.p)) for variable, weight in self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self.terms == other.terms

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Linear) -> Linear:
        return total((self, other))

    def __sub__(self, other: Linear) -> Linear:
        return self + -other

    def __neg__(self) -> Linear:
        return self * -1

    def __mul__(self, factor: int | fmpq) -> Linear:
        return Linear({variable: weight * factor for variable, weight in self.terms.items()})

    @property
    def channels(self) -> list[Channel]:
        return [variable for variable in self.terms if isinstance(variable, Channel)]

    @property
    def in_stream(self) -> bool:
        """Whether it is over channels alone, and not over what exists only inside a sublayer."""
        return len(self.channels) == len(self.terms)

    @property
    def channel(self) -> Channel | None:
        """The channel that this form is, if it is just one."""
        return next((channel for channel in self.channels[:1] if self == channel.form), None)

    @property
    def at_start(self) -> fmpq | None:
        value = fmpq(0)
        for variable, weight in self.terms.items():
            if not isinstance(variable, Channel) or variable.at_start is None:
                return None
            value += weight * variable.at_start
        return value

    def multiple_of(self, other: Linear) -> fmpq | None:
        """The c for which this form is c times the other, if there is one."""
        c = next((self.terms.get(variable, fmpq(0)) / weight for variable, weight in other.terms.items()), fmpq(0))
        return c if self == other * c else None

    def inputs(self) -> Iterable[Channel | Entry]:
        """What the form is computed from, looking through hidden units."""
        for variable in self.terms:
            if isinstance(variable, Hidden):
                yield from variable.form.inputs()
            else:
                yield variable


ZERO = Linear({})


def total(forms: Iterable[Linear]) -> Linear:
    terms: dict[Variable, fmpq] = {}
    for form in forms:
        for variable, weight in form.terms.items():
            terms[variable] = terms[variable] + weight if variable in terms else weight
    return Linear(terms)


def channels_of(forms: Iterable[Linear]) -> list[Channel]:
    return [channel for form in forms for channel in form.channels]


def relu(form: Linear) -> Linear:
    return Linear({Hidden(form): fmpq(1)}) if form else ZERO


def pass_through(form: Linear) -> Linear:
    """The form itself, taken through hidden units."""
    return relu(form) - relu(-form)
