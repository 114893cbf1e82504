"""Every word of a length through the batch engine, for weights whose tables would cost more than that."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.execute.engine import Engine
from ahat.prove.bounded.graph import TRUE, Graph, Guard
from ahat.prove.bounded.guarded import Cases, merge
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.symbolic import Labels

WORDS_PER_BATCH = 1 << 14


def all_words(domains: Sequence[Sequence[int]]) -> Iterator[NDArray[Any]]:
    """Batches of the words whose letters come from the domains, in alphabet order."""
    count = prod(map(len, domains))
    for begin in range(0, count, WORDS_PER_BATCH):
        rest = np.arange(begin, min(begin + WORDS_PER_BATCH, count))
        words = np.empty((len(rest), len(domains)), dtype=np.int32)
        for p in reversed(range(len(domains))):
            rest, digit = np.divmod(rest, len(domains[p]))
            words[:, p] = np.array(domains[p])[digit]
        yield words


def enumerated_labels(engine: Engine, graph: Graph, domains: Sequence[Sequence[int]], assumption: Guard) -> Labels:
    """The outputs as guards, so that the rest of a proof is the same as for tables. Input p chooses in domains[p].

    A word that misses the assumption is not run, and has no output.
    """
    names = [*engine.model.readout, None]

    def labels(words: NDArray[Any], choices: NDArray[Any]) -> NDArray[Any]:
        admitted = Simulation(graph, len(words), lambda p: choices[:, p]).truths(assumption)
        own = engine.labels(words[admitted])
        result = np.full((len(words), own.shape[1]), names.index(None), dtype=own.dtype)
        result[admitted] = own
        return result

    table = np.concatenate(list(map(labels, all_words(domains), all_words([range(len(own)) for own in domains]))))
    return [_diagram(graph, column, [{name: TRUE} for name in names], domains) for column in table.T]


def _diagram(
    graph: Graph, codes: NDArray[Any], nodes: list[Cases[str | None]], domains: Sequence[Sequence[int]]
) -> Cases[str | None]:
    """Folds a truth table from its last letter to its first, sharing equal parts."""
    for p in reversed(range(len(domains))):
        rows, codes = np.unique(codes.reshape(-1, len(domains[p])), axis=0, return_inverse=True)
        nodes = [
            merge(
                graph,
                [
                    (x, graph.both(graph.is_(p, 1 << k), g))
                    for k, code in enumerate(row)
                    for x, g in nodes[code].items()
                ],
            )
            for row in rows.tolist()
        ]
    return nodes[int(codes.item())]
