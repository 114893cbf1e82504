"""Theorem 2's recogniser finds the paths that a breadth-first search finds, in every directed graph."""

import random
from itertools import pairwise
from typing import Any

from hypothesis import strategies as st

from ahat import Claim, Family, InnerProperty, ScratchIsZero, Settled
from ahat_models.connectivity import connectivity

SEARCH = (
    "found[0](v) := v = count(i: Q_a(i)) - 1",
    "found[t+1](v) := found[t](v) or count(u in 0..vertices - 1: found[t](u) and edge(u, v)) > 0",
)
CONNECTED = "count(v in 0..vertices - 1: v = count(i: Q_b(i)) - 1 and found[vertices - 1](v)) > 0"


def random_graph(m: int, seed: int) -> str:
    """A long path in a random order, perhaps cut, among few other edges: connectivity then takes every round."""
    draw = random.Random(seed)
    path = draw.sample(range(m), m if draw.random() < 0.5 else draw.randint(1, m))
    edges = set(pairwise(path))
    if edges and draw.random() < 0.5:
        edges.remove(draw.choice(sorted(edges)))
    edges |= {(draw.randrange(m), draw.randrange(m)) for _ in range(draw.choice([0, 1, m // 4, m]))}
    matrix = "".join(str(int((u, v) in edges)) for u in range(m) for v in range(m))
    return matrix + "a" * (path[0] + 1) + "b" * (path[-1] + 1)


graphs = Family(
    "directed graphs",
    """(forall i. i <= size * size <-> Q_0(i) or Q_1(i)) and (forall i. Q_b(i) -> not Q_a(i + 1))
    and 1 <= count(i: Q_a(i)) and count(i: Q_a(i)) <= size and 1 <= count(i: Q_b(i)) and count(i: Q_b(i)) <= size""",
    lengths=lambda m: range(m * m + 2, m * m + 2 * m + 1),
    strategy=lambda m: st.integers(0, 2**32).map(lambda seed: random_graph(m, seed)),
)


def on_graphs(says: str | InnerProperty, **options: Any) -> Claim:
    # A decision diagram for reachability is exponential in every order of the edges.
    return Claim(connectivity, says, over=graphs, definitions=SEARCH, backend="sat", timeout=600, **options)


output = on_graphs(CONNECTED, n=2, thorough=range(1, 9))
large = on_graphs(CONNECTED, n=(), tested=2, thorough_tested=40)
settled = on_graphs(Settled(), n=2, thorough=range(1, 5))
scratch = on_graphs(ScratchIsZero(), n=2, thorough=3)
