"""The controller within the paper's model: a symbol names the step, and a hash counts each loop's rounds."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TypeVar

from ahat import Builder, Expression, FeedForward, Hash, Layer, Transformer
from ahat_models.arithmetic import ONE
from ahat_models.forms import Sum
from ahat_models.merging.program import Controller, Program
from ahat_models.merging.tallies import Tallies
from ahat_models.trees import flattened

T = TypeVar("T")


def counting_controller(model: Transformer, program: Program, prefix: str, told: bool) -> Controller:
    """Its first rounds work out the counts, unless it is `told` them by position embeddings."""
    unmasked = all(head.mask == "none" for head in model.heads.values())
    m = Builder(
        model.alphabet,
        mask="none" if unmasked else "mixed",
        padding=model.padding.text,
        bos=model.bos,
        eos=model.eos,
        pad=None if model.padding.constant == 0 else model.pad,
        name_variables=False,
    )
    tallies = Tallies(m)
    counts = {k: branch.count for k, branch in enumerate(program.branches) if branch.count is not None}
    sums = {k: tallies.measure(count) for k, count in counts.items() if not told or count.constant is not None}
    filling = dict(zip((f"count{k}" for k in range(len(tallies.registers))), tallies.registers, strict=True))
    segments = [f"segment{k}" for k in range(len(program.segments))]
    steps = [*filling, *segments]
    # The step that follows each, if its test fails and if it holds.
    following = {own: (steps[k + 1], own) for k, own in enumerate(filling)}
    for branch in program.branches:
        ways = segments[branch.stay if branch.count is None else branch.leave], segments[branch.stay]
        following |= {segments[source]: ways for source in branch.sources}

    step = m.state(steps[0], labels=steps).named("step")
    gains = {own: m.state(False).named(f"{own}_gains") for own in filling}
    finished = {k: m.state(0).named(f"finished{k}") for k in counts}
    with m.loop(program.rounds(list(tallies.registers)).text):
        if gains:
            m.add_feed_forward({tallies.registers[filling[own]].value: m.relu(x) for own, x in gains.items()})
        tests = [(step == own) & tallies.registers[name].test(Sum.of(name) + ONE) for own, name in filling.items()]
        tested = {k: step.isin([segments[source] for source in program.branches[k].sources]) for k in counts}
        for k, t in finished.items():
            count = tallies.hash(sums[k]) if k in sums else _told(m, counts[k])
            tests.append(tested[k] & (t < count))
        holds = reduce(or_, tests)
        if any(count.constant is None for count in counts.values()):
            # The flag is alike everywhere, so its mean is itself. But at a head, the checker settles the tests that n
            # alone decides. It then knows which segment runs, and finds the original's terms again.
            holds = m.as_flag(m.head(holds.raw, mask="none" if unmasked else "causal"))
        for own, name in filling.items():
            gains[own].set(holds & (step == own))
            if (power := tallies.registers[name].power) is not None:
                power.set(power * 2, when=holds & (step == own))
        for k, t in finished.items():
            t.set(m.select(holds, t + 1, 0), when=tested[k])
        step.set(m.table(lambda own, way: following[own][way], step, holds, labels=steps))
    return _prefixed(m.build(step == steps[0]), segments, prefix)


def _told(m: Builder, count: Expression) -> Hash:
    return m.ratio(m.feature(ast.unparse(count.tree)), unit=m.constant(True).raw)


def _prefixed(built: Transformer, segments: list[str], prefix: str) -> Controller:
    def renamed(by_channel: Mapping[str, T]) -> dict[str, T]:
        return {prefix + channel: x for channel, x in by_channel.items()}

    def moved(sublayer: Layer) -> Layer:
        read = {entry: renamed(form) for entry, form in sublayer.read.items()}
        own = replace(sublayer, name=f"{prefix}{sublayer.name}", read=read, source=None)
        if isinstance(own, FeedForward):
            return replace(own, write=renamed(own.write))
        return replace(own, heads=tuple(replace(head, name=None, write=renamed(head.write)) for head in own.heads))

    hints = {
        name: replace(hint, forms=tuple(map(renamed, hint.forms)), source=None)
        for name, hint in built.hints.values.items()
        if hint.state
    }
    running = dict(zip(hints["step"].labels, hints["step"].forms, strict=True))
    return Controller(
        embedding={token: renamed(form) for token, form in built.embedding.items()},
        position=renamed(built.position),
        setup=list(map(moved, flattened(built.setup))),
        loop=list(map(moved, flattened(built.loop))),
        rounds=built.loops,
        unit=Sum.of(f"{prefix}one"),
        running=[Sum(running[segment]) for segment in segments],
        hints=renamed(hints),
    )
