"""The lemmas about sums, on every assignment."""

import random
from itertools import product

import numpy as np
import pytest

from ahat.prove.bounded import lifting
from ahat.prove.bounded.graph import FALSE, TRUE, Graph
from ahat.prove.bounded.guarded import Sum
from ahat.prove.bounded.lifting import Lifting
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.solver import Solver

INPUTS = 5
ROWS = np.array(list(product(range(3), repeat=INPUTS)))


def three_valued():
    graph = Graph()
    for _ in range(INPUTS):
        graph.new_input(3)
    return graph


def series(graph, summands):
    return Sum.of(graph, [(1, summand) for _, summand in summands]).over(lambda: summands)


def random_series(rng, graph):
    def summand():
        guard = graph.all(graph.is_(rng.randrange(INPUTS), rng.randint(1, 6)) for _ in range(rng.randint(1, 2)))
        return Sum.of(graph, [(rng.choice((1, 1, 1, 2, -1)), Sum.of_guard(graph, guard))], rng.choice((0, 0, 0, 1)))

    return series(graph, [(j, summand()) for j in range(rng.randint(0, 1), rng.randint(4, 6))])


def thresholds(rng, graph, lifter):
    scales = rng.choice(([1], [-1], [2], [1, -1], [2, -1]))
    sums = [
        Sum.of_series(graph, [(c, random_series(rng, graph)) for c in scales], rng.randint(-1, 1)) for _ in range(4)
    ]
    return [lifter.at_least(total, bound) for total in sums for bound in rng.sample(range(-3, 5), 3)]


def test_every_lemma_is_true():
    count = 0
    for seed in range(60):
        graph = three_valued()
        lifter = Lifting(graph)
        lemmas = lifter.lemmas(thresholds(random.Random(seed), graph, lifter))
        simulation = Simulation(graph, len(ROWS), lambda k: ROWS[:, k])
        assert not any(simulation.bits(-lemma) for lemma in lemmas), seed
        count += len(lemmas)
    assert count > 200


def differently_worded(graph, lifter):
    """Two counts of the same summands, once in conjunctive and once in disjunctive form, differ at a threshold."""
    triples = [[graph.is_((j + k) % INPUTS, 2) for k in range(3)] for j in range(INPUTS)]
    conjunctive = [graph.both(a, graph.any((b, c))) for a, b, c in triples]
    disjunctive = [graph.any((graph.both(a, b), graph.both(a, c))) for a, b, c in triples]
    sums = [
        series(graph, [(j, Sum.of_guard(graph, g)) for j, g in enumerate(own)]) for own in (conjunctive, disjunctive)
    ]
    goal = graph.differ(*(lifter.at_least(total, 2) for total in sums))
    assert goal not in (TRUE, FALSE)
    return goal


@pytest.mark.parametrize(("budget", "used"), [(lifting.BUDGET, ["CaDiCaL"]), (0, ["CaDiCaL", "BDD"])])
def test_lemmas_spare_the_diagram_and_their_budget_changes_no_answer(monkeypatch, budget, used):
    monkeypatch.setattr(lifting, "BUDGET", budget)
    solver = Solver(three_valued())
    assert not solver.satisfiable(differently_worded(solver.graph, solver.lifting))
    assert list(solver.used) == used
