"""Signs of exact numbers. Balls separate what is not zero; only algebra ever says that something is zero."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cmp_to_key, lru_cache
from math import isqrt
from typing import Any

from flint import arb, ctx, fmpq

from ahat.kernel.errors import Undecided
from ahat.kernel.exact import surd
from ahat.kernel.exact.surd import Atom, Monomial, Real, Surd, has_atoms, inverse, root, terms_of, total
from ahat.kernel.exact.transcendental import vanishes

QUICK_BITS = (96, 512)
SLOW_BITS = (4096, 1 << 15, 1 << 18)
# The products of terms that one sign may cost.
ZERO_TEST_BUDGET = 400_000
_FUNCTIONS: Mapping[str, Any] = {"": arb, "pi": lambda _: arb.pi(), "exp": arb.exp, "log": arb.log, "cos": arb.cos}


def sign(x: Real) -> int:
    """-1, 0 or 1. Raises `Undecided` rather than guess."""
    if not isinstance(x, Surd):
        return (x > 0) - (x < 0)
    try:
        return _separate(x, QUICK_BITS) or _Elimination().sign(x)
    except Undecided:
        return _sign_of_nonzero(x)


by_value: Callable[[Real], Any] = cmp_to_key(lambda x, y: sign(x - y))  # a sort key


def _sign_of_nonzero(x: Surd) -> int:
    if found := _separate(x, QUICK_BITS + SLOW_BITS):
        return found
    raise Undecided("two numbers are too close to order, and too large, or too transcendental, to prove equal")


def _separate(x: Surd, precisions: Sequence[int]) -> int:
    if len(x.terms) == 1:
        (((_, powers), c),) = x.terms.items()
        if not powers:
            return 1 if c > 0 else -1
    for bits in precisions:
        if (around := ball(x, bits)) > 0 or around < 0:
            return 1 if around > 0 else -1
    return 0


def ball(x: Real, bits: int) -> arb:
    with ctx.workprec(bits):
        return _ball(x, bits)


def _ball(x: Real, bits: int) -> arb:
    return sum((_monomial_ball(monomial, bits) * c for monomial, c in terms_of(x).items()), arb(0))


@lru_cache(maxsize=1 << 15)
def _monomial_ball(monomial: Monomial, bits: int) -> arb:
    """The numbers in a stream are sums over much the same monomials."""
    radicand, powers = monomial
    result = arb(radicand).sqrt()
    for atom, halves in powers:
        base = _atom_ball(atom, bits)
        # FLINT has no power of a ball around 0.
        result *= base if halves == 2 else base.sqrt() ** halves if halves % 2 else base ** (halves // 2)
    return result


def _atom_ball(atom: Atom, bits: int) -> arb:
    # Atoms nest as deep as a model has sublayers, so they are visited with a stack of our own.
    pending = [atom]
    while pending:
        top = pending[-1]
        if top.ball is not None and top.ball[0] >= bits:
            pending.pop()
        elif inner := [a for _, ps in terms_of(top.value) for a, _ in ps if a.ball is None or a.ball[0] < bits]:
            pending += inner
        else:
            top.ball = bits, _FUNCTIONS[top.function](_ball(top.value, bits))
    assert atom.ball is not None
    return atom.ball[1]


class _Elimination:
    """Removes atoms, outermost first. If a and b have opposite signs, a + b√v has the sign of a·(a² - b²v)."""

    def __init__(self) -> None:
        self.budget = ZERO_TEST_BUDGET

    def times(self, x: Real, y: Real) -> Real:
        self.budget -= 200 + len(terms_of(x)) * len(terms_of(y))
        if self.budget < 0:
            raise Undecided
        return surd.expand(x, y)

    def sign(self, x: Real) -> int:
        side = 1
        while isinstance(x, Surd) and not _separate(x, QUICK_BITS):
            if not (atoms := {atom for _, powers in x.terms for atom, _ in powers if not atom.function}):
                return 0 if (vanishes if has_atoms(x) else _roots_cancel)(x) else side * _sign_of_nonzero(x)
            outermost = max(atoms, key=lambda atom: atom.serial)
            a, b = self.split(x, outermost)
            if b == 0:
                x = a
                continue
            sign_a, sign_b = self.sign(a), self.sign(b)
            if sign_a * sign_b >= 0:
                return side * (sign_a or sign_b)
            side, x = side * sign_a, self.times(a, a) - self.times(self.times(b, b), outermost.value)
        return side * sign(x)

    def split(self, x: Surd, atom: Atom) -> tuple[Real, Real]:
        """(a, b), free of the atom v, such that a + b√v is x times a positive number."""
        by_power: dict[int, dict[Monomial, fmpq]] = {}
        for (radicand, powers), c in x.terms.items():
            halves = dict(powers).get(atom, 0)
            by_power.setdefault(halves, {})[radicand, tuple(p for p in powers if p[0] is not atom)] = c
        positive = any(halves < 0 or halves % 2 for halves in by_power)
        lowest = min(by_power) if positive else 0
        parts: list[Real] = [0, 0]
        for halves, terms in by_power.items():
            part = surd.from_terms(terms)
            for _ in range((halves - lowest) // 2):
                part = self.times(part, atom.value)
            parts[(halves - lowest) % 2] += part
        return parts[0], parts[1]


def _roots_cancel(x: Surd) -> bool:
    """Roots of whole numbers are linearly independent over the rationals unless a product of two is a square."""
    classes: dict[int, fmpq] = {}
    for (radicand, _), c in x.terms.items():
        for known in classes:
            product_root = isqrt(known * radicand)
            if product_root**2 == known * radicand:
                classes[known] += c * fmpq(product_root, known)
                break
        else:
            classes[radicand] = c
    return not any(classes.values())


def approximate(x: Real) -> float:
    """A float within 2⁻⁵¹·|x| + 2⁻⁵⁰⁰ of x, infinite if x is too large. For display, and for `ranking`."""
    if isinstance(x, int) and x.bit_length() < 1000:
        return float(x)
    for bits in QUICK_BITS + SLOW_BITS:
        around = ball(x, bits)
        if around.rel_accuracy_bits() >= 60:
            return float(around.mid())
        if around.abs_upper() < 2.0**-501:
            return 0.0
    raise Undecided("a number loses too many digits to cancellation")


def reciprocal(x: Real) -> Real:
    """1/x, for x ≠ 0 of either sign."""
    direction = sign(x)
    return direction * inverse(direction * x)


def sqrt(x: Real) -> Real:
    """The root of x ≥ 0."""
    return root(x, 1) if sign(x) else 0


def normalise(xs: Sequence[Real]) -> list[Real]:
    """xs/‖xs‖, and zero for zero."""
    square = surd.known_square_length(xs) if any(map(has_atoms, xs)) else None
    if square is None or isinstance(square, Surd):
        xs = _without_scale(xs)
        square = _rational_if_possible(total(x * x for x in xs))
    if not sign(square):
        return [0] * len(xs)
    scale = root(square, -1)
    unit = [surd.whole_if_possible(x * scale) for x in xs]
    # A mere scaling keeps what the entries know, and that also covers reading some of its parts without the others.
    scaled = not has_atoms(scale) and surd.known_square_length(unit) is not None
    return unit if scaled or not any(map(has_atoms, unit)) else surd.on_the_sphere(unit)


def _without_scale(xs: Sequence[Real]) -> Sequence[Real]:
    """A positive multiple of xs that depends as little as possible on their scale, so that equal directions merge."""
    first = next((x for x in xs if x != 0), None)
    if first is None:
        return xs
    monomial, c = surd.leading(first)
    if isinstance(first, Surd):
        ratios = [terms_of(x).get(monomial, fmpq(0)) / c for x in xs]
        if all(x == first * ratio for x, ratio in zip(xs, ratios, strict=True)):
            direction = sign(first)
            return [direction * ratio for ratio in ratios]
    scale = inverse(abs(c))
    return [x * scale for x in xs]


def _rational_if_possible(x: Real) -> Real:
    """Reading unit vectors gives a rational squared length in disguise. A ball guesses it and algebra confirms it."""
    if not isinstance(x, Surd) or not abs(near := approximate(x)) < 2.0**40:
        return x
    fraction = Fraction(near).limit_denominator(1 << 16)
    guess = fmpq(fraction.numerator, fraction.denominator)
    try:
        return guess if not _Elimination().sign(x - guess) else x
    except Undecided:
        return x
