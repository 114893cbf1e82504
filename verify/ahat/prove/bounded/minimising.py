"""From some assignment that meets a goal to the first one, without a diagram of the whole goal."""

from collections.abc import Sequence

import numpy as np

from ahat.prove.bounded.backend import Assignment
from ahat.prove.bounded.graph import FALSE, TRUE, All, AtLeast, Counter, Graph, Guard, Is
from ahat.prove.bounded.sat import Sat
from ahat.prove.bounded.simulation import Simulation

GUESSES = 64
LOADING_EFFORT, EFFORT = 2, 1


def minimise(graph: Graph, goal: Guard, inputs: int, found: Assignment) -> tuple[Assignment, bool]:
    """An assignment that is no later, and whether it is known to be the first in so many inputs."""
    found = _guessed(graph, goal, inputs, found)
    # The first assignment begins with the zeros that this one begins with.
    zeros = next((k for k in range(inputs) if found[k]), inputs)
    sat, width = Sat(graph), 1
    if not sat.require(given(graph, goal, found[:zeros]), LOADING_EFFORT):
        return found, False
    for input_ in range(zeros, inputs):
        while found[input_]:
            # Zeros come in runs, so each success asks for twice as many.
            run = [graph.is_(k, 1) for k in range(input_, min(input_ + width, inputs))]
            answer = sat.satisfiable(run if width > 1 else [graph.is_(input_, (1 << found[input_]) - 1)], EFFORT)
            if answer is None:
                return found, False
            if answer:
                found = [*found[:input_], *sat.witness()[input_:]]
            elif width == 1:
                break
            width = 2 * width if answer else width // 2
        sat.require(graph.is_(input_, 1 << found[input_]), EFFORT)
    return found, True


def _guessed(graph: Graph, goal: Guard, inputs: int, found: Assignment) -> Assignment:
    """The best of the word and the sorted word, each with ever more of its beginning set to zero."""
    in_order = np.minimum([*sorted(found[:inputs]), *found[inputs:]], np.array(graph.sizes[: len(found)]) - 1)
    kept = np.arange(len(found)) >= np.linspace(0, inputs, GUESSES).astype(int)[:, None]
    guesses = np.concatenate([kept * found, kept * in_order]).astype(int)
    return min([found, *guesses[Simulation(graph, len(guesses), guesses.T.__getitem__).truths(goal)].tolist()])


def given(graph: Graph, guard: Guard, prefix: Sequence[int]) -> Guard:
    """The guard where the first inputs have these values. No threshold is encoded."""
    done = {TRUE: TRUE}
    # For each counter, the part that is still unknown, and the number that is certain.
    counters: dict[Counter, tuple[Counter, int]] = {graph.empty: (graph.empty, 0)}

    def known(own: Guard) -> Guard:
        return done[own] if own > 0 else -done[-own]

    def threshold(node: AtLeast) -> Guard:
        for counter in node.counter.since(counters):
            left, certain = counters[counter.earlier or graph.empty]
            levels = [(weight, known(own)) for weight, own in counter.summand]
            least = max((weight for weight, own in levels if own == TRUE), default=0)
            summand = tuple((weight - least, own) for weight, own in levels if weight > least and own != FALSE)
            counters[counter] = graph.counter([summand] if summand else [], left), certain + least
        left, certain = counters[node.counter]
        return graph.at_least(left, node.bound - certain)

    for number, below in graph.cone([guard], done, lambda number: graph.operands(number, counters)) if prefix else ():
        match graph.nodes[number]:
            case Is(input_, values):
                done[number] = number if input_ >= len(prefix) else TRUE if values >> prefix[input_] & 1 else FALSE
            case All():
                done[number] = graph.all(map(known, below))
            case AtLeast() as node:
                done[number] = threshold(node)
    return known(guard) if prefix else guard
