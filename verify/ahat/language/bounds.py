"""What is known, when the weights are built, of the values that a number can take.

T is the last position that the model can see: i in a causal model, and N otherwise.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd, lcm
from typing import NamedTuple

from flint import fmpq


class Limit(NamedTuple):
    """times·T + plus."""

    times: fmpq
    plus: fmpq

    def scaled(self, factor: fmpq) -> Limit:
        return Limit(self.times * factor, self.plus * factor)

    def added(self, other: Limit) -> Limit:
        return Limit(self.times + other.times, self.plus + other.plus)

    def joined(self, other: Limit) -> Limit:
        return Limit(max(self.times, other.times), max(self.plus, other.plus))

    def __str__(self) -> str:
        slope = {"0": "", "1": "T", "-1": "-T"}.get(str(self.times), f"{self.times}*T")
        return f"{slope} {'+-'[self.plus < 0]} {abs(self.plus)}" if slope and self.plus else slope or str(self.plus)


NOTHING = Limit(fmpq(0), fmpq(0))


@dataclass(frozen=True)
class Bounds:
    """The number lies from -`below` to `above`, and is `offset` plus a whole multiple of `stride`.

    Neither limit falls as T grows.
    """

    below: Limit
    above: Limit
    stride: fmpq
    offset: fmpq
    assumed: bool = False  # the limits rest on a precondition
    limited: bool = True  # if not, the limits say nothing: it may grow faster than T

    @staticmethod
    def constant(c: fmpq) -> Bounds:
        return Bounds(Limit(fmpq(0), -c), Limit(fmpq(0), c), fmpq(0), c)

    @staticmethod
    def by_default(denominator: int) -> Bounds:
        """For a number of which nothing else is known, such as a state."""
        return Bounds(INDEX.above, INDEX.above, fmpq(1, denominator), fmpq(0), assumed=True)

    @property
    def values(self) -> int | None:
        """How many it can have, if that does not depend on T."""
        if self.below.times or self.above.times or not self.limited:
            return None
        return int(((self.above.plus + self.below.plus) / (self.stride or 1)).floor()) + 1

    @property
    def least(self) -> fmpq:
        """The first of its values that is not under the constant part of the lower limit."""
        stride = self.stride or fmpq(1)
        return self.offset + stride * ((-self.below.plus - self.offset) / stride).ceil()

    @property
    def is_index(self) -> bool:
        within = self.below.joined(NOTHING) == NOTHING and self.above.joined(INDEX.above) == INDEX.above
        return within and self.limited and self.stride.q == self.offset.q == 1

    def scaled(self, c: fmpq) -> Bounds:
        below, above = (limit.scaled(abs(c)) for limit in (self.below, self.above)[:: -1 if c < 0 else 1])
        return Bounds(below, above, self.stride * abs(c), self.offset * c, self.assumed, self.limited)

    def added(self, other: Bounds) -> Bounds:
        below, above, stride = self.below.added(other.below), self.above.added(other.above), self._stride(other)
        return Bounds(below, above, stride, self.offset + other.offset, *self._trust(other))

    def joined(self, other: Bounds) -> Bounds:
        below, above = self.below.joined(other.below), self.above.joined(other.above)
        return Bounds(below, above, self._stride(other, self.offset - other.offset), self.offset, *self._trust(other))

    def summed(self) -> Bounds:
        """Of a sum of up to T such numbers."""
        below, above = (Limit(max(limit.plus, fmpq(0)), fmpq(0)) for limit in (self.below, self.above))
        return Bounds(below, above, self._stride(self, self.offset), fmpq(0), self.assumed, self.values is not None)

    def _stride(self, other: Bounds, *more: fmpq) -> fmpq:
        parts = self.stride, other.stride, *more
        return fmpq(gcd(*(int(x.p) for x in parts)), lcm(*(int(x.q) for x in parts)))

    def _trust(self, other: Bounds) -> tuple[bool, bool]:
        return self.assumed or other.assumed, self.limited and other.limited


INDEX = Bounds(NOTHING, Limit(fmpq(1), fmpq(0)), fmpq(1), fmpq(0))


def joined(several: Iterable[Bounds | None]) -> Bounds | None:
    """Of a number that is one of several."""
    result, *others = several
    for other in others:
        result = result and other and result.joined(other)
    return result
