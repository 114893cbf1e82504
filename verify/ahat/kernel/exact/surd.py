"""Arithmetic on sums of square roots.

A `Surd` is a rational combination of monomials. A monomial is the root of a whole number times half-integer powers of
atoms. An atom stands for a sum that is not multiplied out, or is opaque: a transcendental function of one.
`==` compares structure: equal structure is equal value, but not the other way round. Only `order.sign` compares values.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from math import gcd, prod
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

from flint import arb, fmpq, fmpz

from ahat.kernel.errors import worded

# A product with more terms than this keeps its factors as atoms, so that size grows additively with depth.
LARGEST_EXPANSION = 36


class Atom:
    """A factor. It has an odd or a negative power only if it is known to be positive, and is not opaque."""

    __slots__ = ("__weakref__", "ball", "function", "serial", "value")
    _known: ClassVar[WeakValueDictionary[tuple[Surd, str], Atom]] = WeakValueDictionary()
    _serials = count()

    def __init__(self, value: Real, function: str) -> None:
        self.value, self.function = value, function  # without a function, the atom is the value
        self.serial = next(Atom._serials)  # larger than the serial of every atom inside
        self.ball: tuple[int, arb] | None = None

    @staticmethod
    def of(value: Real, function: str = "") -> Atom:
        key = Surd(terms_of(value)), function
        return Atom._known.get(key) or Atom._known.setdefault(key, Atom(value, function))


Powers = tuple[tuple[Atom, int], ...]  # exponents in halves, by serial
Monomial = tuple[int, Powers]
UNIT: Monomial = (1, ())


@dataclass(eq=False)
class Sphere:
    """So many coordinates of one unit vector, whose squares are known to add up to `square`."""

    size: int
    square: Real


class Coordinate(NamedTuple):
    """Says that a number's square is `weight` times the square of one of a sphere's coordinates."""

    sphere: Sphere
    number: int
    weight: fmpq


class Surd:
    __slots__ = ("_hash", "coordinate", "terms")

    def __init__(self, terms: dict[Monomial, fmpq], coordinate: Coordinate | None = None) -> None:
        self.terms, self.coordinate = terms, coordinate
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset((m, int(c.p), int(c.q)) for m, c in self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Surd) and self.terms == other.terms

    def __neg__(self) -> Surd:
        return Surd({m: -c for m, c in self.terms.items()}, self.coordinate)

    def __add__(self, other: Real) -> Real:
        return total((self, other))

    __radd__ = __add__

    def __sub__(self, other: Real) -> Real:
        return total((self, -other))

    def __rsub__(self, other: Real) -> Real:
        return total((-self, other))

    def __mul__(self, other: Real) -> Real:
        if not isinstance(other, Surd):
            if other == 1:
                return self
            return Surd({m: c * other for m, c in self.terms.items()}, self._scaled(other * other)) if other else 0
        for x, y in ((self, other), (other, self)):
            if x.coordinate and len(y.terms) == 1 and not has_atoms(y):
                (((radicand, _), c),) = y.terms.items()
                return Surd(terms_of(expand(x, y)), x._scaled(c * c * radicand))
        if len(self.terms) * len(other.terms) > LARGEST_EXPANSION:
            return expand(_as_factor(self), _as_factor(other))
        return expand(self, other)

    __rmul__ = __mul__

    def _scaled(self, square: int | fmpq) -> Coordinate | None:
        own = self.coordinate
        return own and Coordinate(own.sphere, own.number, own.weight * square)

    def __repr__(self) -> str:
        return worded("an irrational number", self)


Real = int | fmpq | Surd


def terms_of(x: Real) -> dict[Monomial, fmpq]:
    return x.terms if isinstance(x, Surd) else {UNIT: fmpq(x)} if x else {}


def has_atoms(x: Real) -> bool:
    return isinstance(x, Surd) and any(powers for _, powers in x.terms)


def on_the_sphere(unit: Sequence[Real]) -> list[Real]:
    """The same numbers, which remember that their squares add up to 1. Multiplying them out would not show it."""
    nested = [k for k, x in enumerate(unit) if has_atoms(x)]
    sphere = Sphere(len(nested), 1 - total(x * x for k, x in enumerate(unit) if k not in nested))
    return [Surd(terms_of(x), Coordinate(sphere, k, fmpq(1))) if k in nested else x for k, x in enumerate(unit)]


def known_square_length(xs: Sequence[Real]) -> Real | None:
    """Σx² without atoms, if the entries that have atoms make up evenly scaled unit vectors."""
    weights: dict[Sphere, dict[int, fmpq]] = {}
    for x in filter(has_atoms, xs):
        if not isinstance(x, Surd) or x.coordinate is None:
            return None
        sphere, number, weight = x.coordinate
        own = weights.setdefault(sphere, {})
        own[number] = own.get(number, 0) + weight
    squares = [x * x for x in xs if not has_atoms(x)]
    for sphere, own in weights.items():
        first, *others = own.values()
        if len(own) < sphere.size or any(weight != first for weight in others):
            return None
        squares.append(sphere.square * first)
    return total(squares)


def from_terms(terms: dict[Monomial, fmpq]) -> Real:
    terms = {m: c for m, c in terms.items() if c}
    if not terms:
        return 0
    return whole_if_possible(terms[UNIT]) if len(terms) == 1 and UNIT in terms else Surd(terms)


def whole_if_possible(x: Real) -> Real:
    """Python's own integers hash and add many times faster than flint's rationals."""
    return int(x.p) if isinstance(x, fmpq) and x.q == 1 else x


def total(xs: Iterable[Real]) -> Real:
    rational: int | fmpq = 0
    surds = []
    for x in xs:
        if isinstance(x, Surd):
            surds.append(x)
        else:
            rational += x
    if not surds:
        return whole_if_possible(rational)
    if len(surds) == 1 and not rational:
        return surds[0]
    terms = {UNIT: fmpq(rational)}
    for x in surds:
        for m, c in x.terms.items():
            terms[m] = terms[m] + c if m in terms else c
    return from_terms(terms)


def expand(x: Real, y: Real) -> Real:
    """The product, multiplied out."""
    terms: dict[Monomial, fmpq] = {}
    right = terms_of(y).items()
    for (r, powers), c in terms_of(x).items():
        for (s, others), d in right:
            shared = gcd(r, s)
            m = ((r // shared) * (s // shared), _merge(powers, others) if powers and others else powers or others)
            terms[m] = terms[m] + c * d * shared if m in terms else c * d * shared
    return from_terms(terms)


def _merge(powers: Powers, others: Powers) -> Powers:
    merged = dict(powers)
    for atom, halves in others:
        merged[atom] = merged.get(atom, 0) + halves
    return tuple(sorted(((a, h) for a, h in merged.items() if h), key=lambda power: power[0].serial))


def leading(x: Real) -> tuple[Monomial, fmpq]:
    """One term of a number that is not structurally zero: the same one for every multiple of it."""
    return min(terms_of(x).items(), key=lambda term: (term[0][0], [(a.serial, h) for a, h in term[0][1]]))


def _as_factor(x: Surd) -> Real:
    if len(x.terms) == 1:
        return x
    scale = leading(x)[1]
    return Surd({(1, ((_atom(x, scale), 2),)): scale})


def _atom(x: Surd, scale: fmpq) -> Atom:
    return Atom.of(Surd({m: c / scale for m, c in x.terms.items()}))


def factors(k: int) -> list[tuple[int, int]]:
    """With their powers. A large one need not be prime."""
    # `factor_smooth` tests what is left for primality, which takes minutes on a very long number.
    found = fmpz(k).factor_smooth(12) if k.bit_length() <= 2048 else fmpz(k).factor(trial_limit=564)
    return [(int(p.isqrt()), 2 * power) if p.is_square() else (int(p), power) for p, power in found]


@lru_cache(maxsize=1 << 16)
def _split_square(k: int) -> tuple[int, int]:
    """(a, b) with k = a²·b. Large square factors may stay in b; nothing relies on b being square-free."""
    found = factors(k)
    return prod(p ** (power // 2) for p, power in found), prod(p ** (power % 2) for p, power in found)


def root(x: Real, halves: int) -> Real:
    """x to the power 1/2 or -1/2. The caller knows that x > 0."""
    if isinstance(x, Surd):
        scale = abs(leading(x)[1])
        return root(scale, halves) * Surd({(1, ((_atom(x, scale), halves),)): fmpq(1)})
    x = fmpq(x) ** halves
    outside, inside = _split_square(int(x.p * x.q))
    return from_terms({(inside, ()): fmpq(outside, x.q)})


def inverse(x: Real) -> Real:
    """1/x, for x > 0 or for a single term without atoms."""
    if not isinstance(x, Surd):
        return whole_if_possible(1 / fmpq(x))
    (radicand, powers), c = leading(x)
    if len(x.terms) == 1 and not powers:
        return Surd({(radicand, ()): 1 / (c * radicand)})
    return root(x, -1) * root(x, -1)
