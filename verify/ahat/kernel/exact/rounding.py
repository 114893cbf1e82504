"""The numbers that a rounded model can hold, and the nearest of them to any other."""

from typing import Any, NamedTuple

from flint import arb, ctx, fmpq

from ahat.kernel.errors import Undecided
from ahat.kernel.exact.order import QUICK_BITS, SLOW_BITS, ball, sign
from ahat.kernel.exact.surd import Real, Surd, whole_if_possible

LARGEST_EXPONENT = 1 << 17


def floor(x: Real) -> int:
    if not isinstance(x, Surd):
        return x if isinstance(x, int) else int(x.floor())
    for bits in QUICK_BITS + SLOW_BITS:
        with ctx.workprec(bits):
            around = ball(x, bits)
            if not around.abs_upper() < arb(2) ** (bits - 4):
                continue
            low, high = (int(end.floor().fmpz()) for end in (around.lower(), around.upper()))
        if high - low <= 1:
            return high if low == high or sign(x - high) >= 0 else low
    raise Undecided("a number is too large to round")


def _binade(x: Real) -> int:
    """The e with 2^e <= x < 2^(e + 1), for x > 0."""
    for bits in QUICK_BITS + SLOW_BITS:
        if (around := ball(x, bits)).rel_accuracy_bits() > 4:
            mantissa, exponent = around.mid().man_exp()
            if abs(guess := int(exponent) + mantissa.bit_length()) > LARGEST_EXPONENT:
                break
            return next(e for e in (guess, guess - 1, guess - 2) if sign(x - fmpq(2) ** e) >= 0)
    raise Undecided(f"a number is beyond 2^±{LARGEST_EXPONENT}, or has lost too many digits to be rounded")


class Grid(NamedTuple):
    """The multiples of 2^-bits; or if `floating`, the numbers with so many significant bits."""

    bits: int
    floating: bool = False

    def round(self, x: Real) -> Real:
        """The nearest of them, and of two the even one. So rounding is odd, and keeps the order."""
        places = self.bits
        if self.floating:
            if not (side := sign(x)):
                return 0
            places -= 1 + _binade(side * x)
        elif isinstance(x, int):
            return x
        scale = fmpq(2) ** places
        k = floor(shifted := x * scale + fmpq(1, 2))
        return whole_if_possible((k - 1 if k % 2 and not sign(shifted - k) else k) / scale)

    def error(self, size: Any) -> Any:
        """Twice as much as rounding can change a number of at most some size; in floats, or arrays of them."""
        return 2.0 ** (1 - self.bits) * size if self.floating else 2.0**-self.bits


def rounded(x: Real, grid: Grid | None) -> Real:
    return grid.round(x) if grid else x
