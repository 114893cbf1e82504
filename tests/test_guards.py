"""Guards, sums and thresholds on each back end, against trying every assignment."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ahat.prove.bounded import minimising, sat
from ahat.prove.bounded.graph import FALSE, TRUE, Graph
from ahat.prove.bounded.guarded import Sum, merge
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.solver import Solver


class Circuit:
    """Random guards and sums, each beside its table over all assignments."""

    def __init__(self, rng):
        self.rng, self.graph = rng, Graph()
        sizes = [rng.choice([1, 2, 2, 3, 5]) for _ in range(rng.randint(1, 5))]
        self.rows = np.array(list(itertools.product(*map(range, sizes))))
        self.guards = [(TRUE, np.ones(len(self.rows), dtype=bool))]
        self.sums = []
        for size in sizes:
            input_ = self.graph.new_input(size)
            for values in (rng.randrange(1 << size) for _ in range(3)):
                self.guards.append((self.graph.is_(input_, values), values >> self.rows[:, input_] & 1 == 1))
        for _ in range(12):
            self.guards.append(rng.choice([self.gate, self.threshold, self.threshold])())

    def guard(self):
        guard, table = self.rng.choice(self.guards)
        return (guard, table) if self.rng.random() < 0.5 else (-guard, ~table)

    def gate(self):
        (a, x), (b, y), (c, z) = self.guard(), self.guard(), self.guard()
        graph = self.graph
        return self.rng.choice(
            [
                (graph.all((a, b, c)), x & y & z),
                (graph.any((a, b)), x | y),
                (graph.choose(a, b, c), np.where(x, y, z)),
                (graph.differ(a, b), x ^ y),
            ]
        )

    def summand(self):
        (a, x), (b, y), graph = self.guard(), self.guard(), self.graph
        if self.rng.random() < 0.7:
            return Sum.of_guard(graph, a), x.astype(object)
        u, v, w = (self.rng.randint(-6, 6) for _ in "uvw")
        cases = merge(graph, [(u, a), (v, graph.both(-a, b)), (w, graph.both(-a, -b))])
        return Sum.of_cases(graph, cases), np.where(x, u, np.where(y, v, w)).astype(object)

    def threshold(self):
        rng = self.rng
        parts = [(rng.choice([1, 1, -1, 2, -3, 100, 10**30]), *self.summand()) for _ in range(rng.randint(1, 5))]
        total = Sum.of(self.graph, [(c, part) for c, part, _ in parts], constant := rng.randint(-2, 2))
        self.sums.append((total, table := sum(c * own for c, _, own in parts) + constant))
        lo, hi = sorted(rng.choice(table) + rng.randint(-1, 1) for _ in "ab")
        return rng.choice([(total.at_least(lo), table >= lo), (total.between(lo, hi), (lo <= table) & (table <= hi))])


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_guards_and_cases_have_their_tables(seed):
    circuit = Circuit(random.Random(seed))
    simulation = Simulation(circuit.graph, len(circuit.rows), circuit.rows.T.__getitem__)
    cases = [(guard, table == x) for total, table in circuit.sums for x, guard in total.cases.items()]
    for guard, table in circuit.guards + cases:
        assert simulation.bits(guard) == sum(1 << k for k, truth in enumerate(table) if truth)
    for total, table in circuit.sums:
        assert set(table) <= set(total.cases)


@pytest.mark.parametrize("backend", ["auto", "sat", "bdd", "z3"])
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_back_ends_find_the_first_assignment(backend, seed):
    circuit = Circuit(random.Random(seed))
    solver, (assumption, assumed) = Solver(circuit.graph, backend), circuit.guard()
    assert solver.assume(assumption) == assumed.any()
    for goal, table in [circuit.guard() for _ in range(8)] if assumed.any() else ():
        solutions = circuit.rows[table & assumed].tolist()
        # On so few inputs the samples would answer everything.
        answer, witness = solver._decide([assumption, goal], None)
        assert answer == solver.satisfiable(goal) == bool(solutions)
        assert solver.valid([-goal], "") == (not solutions)
        assert solver.possible(goal) or not table.any()
        if solutions:
            assert witness.witness() in solutions
            assert solver.first(goal, len(solutions[0]), solutions[-1]) == (solutions[0], True)


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32))
def test_minimising(seed):
    rng = random.Random(seed)
    circuit = Circuit(rng)
    graph, rows = circuit.graph, circuit.rows
    for goal, table in [circuit.guard() for _ in range(8)]:
        prefix = rng.choice(rows.tolist())[: rng.randint(0, rows.shape[1])]
        rest = minimising.given(graph, goal, prefix)
        alike = (rows[:, : len(prefix)] == prefix).all(axis=1)
        # The prefix's inputs no longer matter.
        changed = rows[alike] * (np.arange(rows.shape[1]) >= len(prefix))
        assert (Simulation(graph, len(changed), changed.T.__getitem__).truths(rest) == table[alike]).all()
        if solutions := rows[table].tolist():
            assert minimising.minimise(graph, goal, rows.shape[1], rng.choice(solutions)) == (solutions[0], True)


def test_thresholds_are_opened_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(sat, "ENCODED", 1)
    graph = Graph()
    ones = Sum.of(graph, [(1, Sum.of_guard(graph, graph.is_(graph.new_input(2), 2))) for _ in range(8)])
    backend, impossible = sat.Sat(graph), [ones.at_least(5), -ones.at_least(4)]
    assert [backend.satisfiable(impossible, effort) for effort in (0, 1, 3)] == [None, None, False]
    assert backend.satisfiable([ones.between(3, 3)], 3) and sum(backend.witness()) == 3


def test_multiples_and_shifts_of_a_count_share_their_thresholds():
    graph = Graph()
    ones = [Sum.of_guard(graph, graph.is_(graph.new_input(2), 2)) for _ in range(9)]
    count, lead = Sum.of(graph, [(1, x) for x in ones]), Sum.of(graph, [(-2, x) for x in reversed(ones)], 9)
    assert lead.at_least(1) == -count.at_least(5)
    assert (count.at_least(0), count.at_least(10)) == (TRUE, FALSE)
