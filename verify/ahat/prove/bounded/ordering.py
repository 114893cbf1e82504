"""An order of the inputs in which those that are tested together stand together. It has no bearing on any answer."""

from collections.abc import Sequence

import numpy as np

from ahat.prove.bounded.graph import Counter, Graph, Guard, Is

MOST_INPUTS = 1000
LARGEST_SUPPORT = 6  # of a guard that counts as local
LEAST_GAIN = 2  # by which it must shorten the distances between inputs that are tested together


def interleaving(graph: Graph, guards: Sequence[Guard]) -> Sequence[int]:
    """Next comes the input with the largest share of its ties to those before. Empty if that gains little."""
    if (size := len(graph.sizes)) > MOST_INPUTS:
        return ()
    ties = np.zeros((size, size))
    for support in set(_supports(graph, guards)):
        ties[np.ix_([*support], [*support])] += 1
    order, degrees, pull = list[int](), ties.sum(axis=1) + 1, np.zeros(size)
    while len(order) < size:
        order.append(int(np.argmax(pull / degrees)))
        pull += ties[order[-1]]
        pull[order[-1]] = -np.inf
    old, new = ((ties * abs(place[:, None] - place)).sum() for place in (np.arange(size), np.argsort(order)))
    return order if LEAST_GAIN * new < old else ()


def _supports(graph: Graph, guards: Sequence[Guard]) -> list[frozenset[int]]:
    """The inputs of each local guard."""
    local: dict[int, frozenset[int] | None] = {}
    unknown: set[Counter] = set()
    for number, below in graph.cone(guards, local, lambda number: graph.operands(number, unknown)):
        node, parts = graph.nodes[number], [local[abs(guard)] for guard in below]
        own = frozenset([node.input]) if isinstance(node, Is) else frozenset().union(*filter(None, parts))
        local[number] = own if None not in parts and len(own) <= LARGEST_SUPPORT else None
    return [own for own in local.values() if own]
