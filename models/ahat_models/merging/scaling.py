"""The controller for a model that reads numbers of any size. Position embeddings tell it the counts.

All its numbers are multiples of one unit, and it takes only sums and ReLUs of them. So the unit can have any size, and
grow from round to round as fast as the stream does.
"""

import ast

from ahat import Attention, Expression, FeedForward, Form, Layer, Transformer
from ahat_models.forms import Sum, head, total
from ahat_models.merging.program import Controller, Program


def scaling_controller(model: Transformer, program: Program, prefix: str, growth: int) -> Controller:
    """The unit starts above every position embedding, and is multiplied by `growth` in each round."""
    varying = [ast.unparse(e.tree) for e in model.position.values() if e.constant is None]
    size = " + ".join(["1", *(f"max({e}, -({e}))" for e in varying)])
    told = {"unit": size, "segment0": size}
    for k, branch in enumerate(program.branches):
        if branch.count is not None:
            rounds = ast.unparse(branch.count.tree)
            told[f"count{k}"] = f"({rounds})*({size})" if varying else rounds

    setup: list[Layer] = []
    embedded = prefix + "own." * bool(varying)
    if varying:
        # Values move between positions, so each takes the largest unit among those that it can hear from.
        looks_ahead = any(own.mask not in ("causal", "strict") for own in model.heads.values())
        write = {prefix + name: Sum.of(name) for name in told}
        largest = head(None, [(Sum.of("unit"), Sum.of("unit"))], write, mask="none" if looks_ahead else "causal")
        read = {name: Sum.of(embedded + name) for name in told}
        setup.append(Attention(name=f"{prefix}largest", read=read, norm="none", heads=(largest,)))

    segments = [f"segment{k}" for k in range(len(program.segments))]
    hidden: dict[str, Form] = {}
    after = {name: Sum.of(name) for name in told} | {name: Sum() for name in segments}
    unit = Sum.of("unit")
    for k, branch in enumerate(program.branches):
        tested, leaving = total(Sum.of(segments[source]) for source in branch.sources), Sum()
        if branch.count is not None:
            # No ReLU can reset a counter of any size. It runs up to the count in one pass, and down in the next.
            count, counter, down = (Sum.of(f"{name}{k}") for name in ("count", "counter", "down"))
            turns, moves = [], []
            for way, at, left in (("up", tested - down, count - counter), ("down", tested + down - unit, counter)):
                hidden |= {f"{way}{k}.tested": at, f"{way}{k}.ends": at - left}
                turns.append(Sum.of(f"{way}{k}.ends"))
                moves.append(Sum.of(f"{way}{k}.tested") - turns[-1])
            after |= {f"counter{k}": counter + moves[0] - moves[1], f"down{k}": down + turns[0] - turns[1]}
            after[segments[branch.leave]] = leaving = total(turns)
        after[segments[branch.stay]] = tested - leaving
    # No number is negative, so each passes a ReLU unchanged.
    advance = FeedForward(
        name=f"{prefix}advance",
        read={name: Sum.of(prefix + name) for name in after},
        norm="none",
        hidden={name: Sum.of(name) for name in after} | hidden,
        write={prefix + name: value * growth - Sum.of(name) for name, value in after.items()},
    )
    return Controller(
        embedding={},
        position={embedded + x: Expression(e, ("i", "N", "n"), f"position.{embedded}{x}") for x, e in told.items()},
        setup=setup,
        loop=[advance],
        rounds=program.rounds(),
        unit=Sum.of(f"{prefix}unit"),
        running=[Sum.of(prefix + name) for name in segments],
    )
