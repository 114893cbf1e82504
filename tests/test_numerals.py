"""Long numerals in claims, and inputs that belong together though they stand far apart."""

import operator
import random
from itertools import product

import numpy as np
import pytest

import small
from ahat import Claim, Holds
from ahat.claims.claim import Instance, Statement
from ahat.prove.bounded import numerals
from ahat.prove.bounded.bdd import InterleavedBdd
from ahat.prove.bounded.graph import Graph
from ahat.prove.bounded.guarded import Sum
from ahat.prove.bounded.prover import prove
from ahat.prove.bounded.simulation import Simulation

WORDS = np.array([*product(range(3), repeat=6)])


@pytest.mark.parametrize("seed", range(12))
def test_digit_by_digit_agrees_with_arithmetic(seed):
    rng, graph = random.Random(seed), Graph()
    digits = [Sum.of_cases(graph, {x: graph.is_(p, 1 << x) for x in range(3)}) for p in map(graph.new_input, [3] * 6)]
    digits[0] = Sum.of_cases(graph, Sum.of(graph, [(1, digits[0]), (1, digits[1])]).cases)
    base = rng.choice([6, 7, 10, 11, 16])
    weights = [rng.choice([1, -1, 3]) * base**k + rng.choice([0, 0, 1]) for k in rng.sample(range(6), 6)]
    values = (WORDS @ weights + WORDS[:, 1] * weights[0]).astype(object)
    values -= (shift := int(rng.choice(values)))
    total, simulation = (
        Sum.of(graph, zip(weights, digits, strict=True), -shift),
        Simulation(graph, 729, WORDS.T.__getitem__),
    )
    assert numerals.is_numeral(total)
    assert (simulation.truths(numerals.is_zero(total)) == (values == 0)).all()
    assert (simulation.truths(numerals.is_positive(total)) == (values > 0)).all()
    for divisor in (3, 13, base**5):
        for got, divide in zip(numerals.divide(total, divisor), (operator.floordiv, operator.mod), strict=True):
            wanted = divide(values, divisor)
            own = numerals.is_zero(Sum.of(graph, [(1, got)], -int(some := rng.choice(wanted))))
            assert (simulation.truths(own) == (wanted == some)).all()


def numeral(start, digits):
    return "(" + " + ".join(f"{2**k} * letter({start + k})" for k in range(digits)) + ")"


def test_claims_about_numerals_of_thirty_digits():
    a, b = numeral(1, 30), numeral(31, 30)

    def counterexample(says):
        return prove(Instance(Statement(Claim(small.raw(), Holds(says, where="i = 0"))), 60, 60)).counterexample

    assert counterexample(f"{a} = {b} <-> forall j. j > 30 or letter(j) = letter(j + 30)") is None
    assert counterexample(f"{a} % 3 = sum(j in 1..30: (2 - j % 2) * letter(j)) % 3") is None
    assert "".join(counterexample(f"{a} + {b} != {2**31 - 3}")) == "a" + "b" * 59


def test_interleaving_makes_a_copy_language_small():
    graph = Graph()
    bits = [graph.is_(graph.new_input(2), 2) for _ in range(120)]
    same = graph.all(-graph.differ(a, b) for a, b in zip(bits[:60], bits[60:], strict=True))
    diagram = InterleavedBdd(graph)
    assert diagram.satisfiable([same, bits[3], -bits[63]], 1) is False
    assert diagram.satisfiable([same, bits[3]], 1) and (word := diagram.witness())[:60] == word[60:] and word[3]
