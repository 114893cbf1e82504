"""Exact numbers, against algebraic identities and against decimals with many digits."""

import random
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from math import inf, isqrt

import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from ahat.errors import Undecided
from ahat.execute.levels import OrderedScores
from ahat.kernel.exact import approximate, by_value, inverse, normalise, order, sign, sqrt, total
from ahat.kernel.exact.ranking import dot

TINY = fmpq(1, 10**30)
PRIME = 2**127 - 1


def hash_of(a):
    return tuple(normalise([a, 1]))


def nested(rng, depth):
    """A number, and its value in the current decimal context."""
    if not depth:
        top, bottom = rng.randint(-4, 6), rng.randint(1, 3)
        return fmpq(top, bottom), Decimal(top) / bottom
    (x, a), (y, b) = nested(rng, depth - 1), nested(rng, rng.randrange(depth))
    match rng.choice("+-*rrn"):
        case "+":
            return x + y, a + b
        case "-":
            return x - y, a - b
        case "*":
            return x * y, a * b
        case "r":
            return sqrt(x * x + 1) + y, (a * a + 1).sqrt() + b
    return normalise([x, y, 1])[0], a / (a * a + b * b + 1).sqrt()


@pytest.mark.parametrize(
    "zero",
    [
        lambda: sqrt(2) + sqrt(8) - sqrt(18),
        lambda: sqrt(2) * sqrt(3) - sqrt(6),
        lambda: sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2),
        lambda: sqrt(5 + 2 * sqrt(6)) - sqrt(2) - sqrt(3),
        lambda: sqrt(2 + sqrt(3)) + sqrt(2 - sqrt(3)) - sqrt(6),
        lambda: sqrt(sqrt(17 + 12 * sqrt(2))) - 1 - sqrt(2),
        lambda: (
            sqrt(5)
            + sqrt(22 + 2 * sqrt(5))
            - sqrt(11 + 2 * sqrt(29))
            - sqrt(16 - 2 * sqrt(29) + 2 * sqrt(55 - 10 * sqrt(29)))
        ),
        lambda: inverse(1 + sqrt(2)) - sqrt(2) + 1,
        lambda: sqrt(PRIME**2 * (2**89 - 1)) - PRIME * sqrt(2**89 - 1),
        lambda: sqrt(PRIME * (2**89 - 1)) * sqrt(PRIME * (2**61 - 1)) - PRIME * sqrt((2**89 - 1) * (2**61 - 1)),
        lambda: dot(hash_of(2), hash_of(1)) - dot(hash_of(2), hash_of(7)),
        lambda: dot(hash_of(3), hash_of(2)) - dot(hash_of(3), hash_of(fmpq(11, 2))),
    ],
)
def test_identities_are_zero_and_their_neighbours_are_not(zero):
    x = zero()
    assert [sign(x - TINY), sign(x), sign(x + TINY), sign(x + fmpq(1, 10**3000))] == [-1, 0, 1, 1]
    assert approximate(x) == 0


def test_conjugates_are_not_taken_for_each_other():
    assert sign(sqrt(3 - 2 * sqrt(2)) - (1 - sqrt(2))) == 1
    assert sign(sqrt(3 - 2 * sqrt(2)) + (1 - sqrt(2))) == 0


def test_roots_of_huge_neighbours():
    k = 10**200
    assert sign(sqrt(k + 1) + sqrt(k - 1) - 2 * sqrt(k)) == -1
    assert sign(sqrt(2) - fmpq(isqrt(2 * k * k), k)) == 1
    assert sign(sqrt(2) - fmpq(isqrt(2 * k * k) + 1, k)) == -1


def test_a_hash_is_nearest_to_itself_far_beyond_floats():
    a = 10**12
    scores = OrderedScores([hash_of(a)], [hash_of(a + k) for k in range(-2, 3)])
    assert scores.best(0, range(5)) == [2]
    assert scores.levels(0).tolist() == [0, 2, 4, 3, 1]


@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_random_numbers_agree_with_decimals(seed):
    rng = random.Random(seed)
    with localcontext(Context(prec=120)):
        (x, a), (y, b) = nested(rng, 3), nested(rng, 2)
        assert sign(x - y) == (0 if abs(a - b) < Decimal("1e-100") else 1 if a > b else -1)
        assert abs(Decimal(approximate(x)) - a) <= abs(a) / 2**51 + Decimal("1e-100")
    assert sign((x + y) * (x - y) - x * x + y * y) == 0
    assert sign(sqrt(x * x) - sign(x) * x) == 0
    assert sign(total(entry * entry for entry in normalise([x, y, 1])) - 1) == 0


def test_normalising_keeps_zero_and_forgets_a_positive_scale():
    disguised_zero = sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2)
    assert [sign(x) for x in normalise([disguised_zero, 0, 2 * disguised_zero])] == [0, 0, 0]
    assert normalise([0, 0]) == [0, 0]
    assert normalise([3 * sqrt(7), -4 * sqrt(7)]) == [fmpq(3, 5), fmpq(-4, 5)]
    assert normalise([1 - sqrt(2)]) == [-1]
    assert normalise([TINY, TINY]) == normalise([1, 1])


def test_a_tie_that_algebra_cannot_afford_is_undecided(monkeypatch):
    monkeypatch.setattr(order, "ZERO_TEST_BUDGET", 0)
    x = sqrt(7 + 4 * sqrt(3)) - 2 - sqrt(3)
    with pytest.raises(Undecided):
        sign(x)
    assert sign(x + fmpq(1, 10**500)) == 1


def test_floats_of_extreme_numbers():
    assert approximate(10**400) == inf
    assert approximate(fmpq(-1, 10**400)) == 0
    assert approximate(sqrt(10**60 + 1) - 10**30) == pytest.approx(5e-31, rel=1e-15)


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_float_bounds_enclose_scores_and_levels_order_them(seed):
    rng = random.Random(seed)
    size, scales = rng.randint(1, 6), [fmpq(2) ** k for k in (0, 0, 0, 53, -53, 199, 600, -600)]

    def entry():
        return (fmpq(rng.randint(-9, 9), rng.randint(1, 7)) * sqrt(rng.choice([1, 2, 50])) + rng.choice([0, TINY])) * (
            rng.choice(scales)
        )

    query, keys = tuple(entry() for _ in range(size)), [tuple(entry() for _ in range(size)) for _ in range(4)]
    keys += [keys[0], tuple(x * (1 + TINY) for x in keys[1])]
    scores, exact = OrderedScores([query], keys), [dot(query, key) for key in keys]
    for low, high, x in zip(*scores.bounds(0), exact, strict=True):
        assert low == -inf or sign(x - fmpq(*Fraction(low).as_integer_ratio())) >= 0
        assert high == inf or sign(x - fmpq(*Fraction(high).as_integer_ratio())) <= 0
    levels = scores.levels(0).tolist()
    assert all(
        sign(x - y) == sign(a - b)
        for x, a in zip(exact, levels, strict=True)
        for y, b in zip(exact, levels, strict=True)
    )
    assert scores.best(0, range(6)) == [k for k, x in enumerate(exact) if not sign(x - max(exact, key=by_value))]
