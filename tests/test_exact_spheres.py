"""A normalised vector remembers its length."""

import random

import pytest
from flint import fmpq

from ahat.kernel.exact import approximate, normalise, sqrt, total
from ahat.kernel.exact.surd import known_square_length


def nested(seed, depth=6):
    rng, x = random.Random(seed), [1, 2, -1]
    for _ in range(depth):
        z = normalise(x)
        x = [own + total(rng.randint(1, 3) * entry for entry in z) for own in x]
    return normalise(x)


@pytest.mark.parametrize("seed", range(3))
def test_a_second_norm_is_undone_without_residue(seed):
    u, v = nested(seed), nested(seed + 10)
    z = normalise([*u, *(-x for x in v), 1, 1])
    assert [2 * x for x in z[:3]] == u
    assert [sqrt(3) * x for x in normalise([*u, 1, 1])[:3]] == u


@pytest.mark.parametrize("seed", range(20))
def test_a_known_length_is_the_true_one(seed):
    rng, u = random.Random(seed), nested(0, 3)
    factors = [1, -2, fmpq(1, 3), sqrt(2), -3 * sqrt(5)]
    even = [factor * x for factor in rng.sample(factors, 2) for x in u] + [rng.choice(factors)]
    assert approximate(known_square_length(even)) == pytest.approx(sum(approximate(x) ** 2 for x in even))
    for uneven in (even[1:][: rng.choice([2, 5])], [u[0] * 2, *u[1:]], [u[0] + 1, *u[1:]], [u[0], u[0], u[1]]):
        assert known_square_length(uneven) is None
