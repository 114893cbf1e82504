"""Drops what nothing needs, packs the other steps into sublayers, and closes each round of a loop."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from ahat.errors import InputError
from ahat.language.graph import Graph, Loop, Part, Step
from ahat.language.linear import Cell, Channel, Linear, channels_of, pass_through, relu


@dataclass(eq=False)
class Bundle:
    """The steps of one sublayer, and the channels that it writes."""

    steps: list[Step]
    outputs: list[Channel]
    # For a sublayer that runs another again, negated: it has the same read, and only these outputs.
    undoes: frozenset[Channel] | None = None


@dataclass
class Round:
    loop: Loop
    body: list[Bundle | Round]


@dataclass
class Plan:
    live: dict[Cell, None]
    items: list[Bundle | Round]


def schedule(graph: Graph, needed: Iterable[Channel]) -> Plan:
    updates = channels_of(form for loop in graph.loops for form in loop.updates.values())
    lasting = [channel for step in graph.steps if step.lasting for channel in step.outputs]
    live, steps = _reach([graph.constant, *needed, *updates, *lasting])
    outputs: list[dict[Step, list[Channel]]] = [{} for _ in range(graph.phase + 1)]
    for step in graph.steps:
        if step in steps:
            outputs[step.phase][step] = [channel for channel in step.outputs if channel.cell in live]

    def items(phase: int, stop: int) -> list[Bundle | Round]:
        found: list[Bundle | Round] = [*_pack(outputs[phase])]
        while phase + 1 < stop:
            loop = graph.boundaries[phase]
            body, phase = items(loop.start, loop.stop), loop.stop
            found += [Round(loop, [*body, *_close_round(loop, body, live)]), *_pack(outputs[phase])]
        return found

    return Plan(live, items(0, len(outputs)))


def steps_in(items: Iterable[Bundle | Round]) -> Iterator[Step]:
    for item in items:
        yield from steps_in(item.body) if isinstance(item, Round) else item.steps


def _reach(pending: list[Channel]) -> tuple[dict[Cell, None], set[Step]]:
    seen: dict[Channel, None] = {}
    while pending:
        if (channel := pending.pop()) not in seen:
            seen[channel] = None
            pending += channel.vector.channels if channel.vector else ()
            pending += channel.cell.needs
            if channel.step is not None:
                pending += channel.step.inputs(c for c in channel.step.outputs if c.cell is channel.cell)
    return dict.fromkeys(channel.cell for channel in seen), {channel.step for channel in seen if channel.step}


def _pack(outputs: dict[Step, list[Channel]]) -> list[Bundle]:
    """A step with a read of its own gains nothing by waiting; among the rest, the longest chain leads."""
    before = {
        step: {other for other in (*(c.step for c in step.inputs(channels)), *step.follows) if other in outputs}
        for step, channels in outputs.items()
    }
    height = dict.fromkeys(outputs, 0)
    for step in reversed(outputs):
        for other in before[step]:
            height[other] = max(height[other], height[step] + 1)
    bundles: list[Bundle] = []
    waiting, done = list(outputs), set[Step]()
    while waiting:
        ready = [step for step in waiting if before[step] <= done]
        leader = next((step for step in ready if step.read is not None), None) or max(ready, key=height.__getitem__)
        steps = [step for step in ready if _sharing_key(step) == _sharing_key(leader)]
        bundles.append(Bundle(steps, [channel for step in steps for channel in outputs[step]]))
        done.update(steps)
        waiting = [step for step in waiting if step not in done]
    return bundles


def _sharing_key(step: Step) -> Hashable:
    """Equal for steps that can be one sublayer. What the author adds to registers is a sublayer as written."""
    in_place = any(channel.version for channel in step.outputs)
    return step if in_place else (step.attends, step.read)


def _close_round(loop: Loop, body: list[Bundle | Round], live: Container[Cell]) -> list[Bundle]:
    """Undoes the body in reverse, all but the states' next values and the states of the loops inside.

    Those have length 1, so one last sublayer can read them, move the next values into the states, and subtract them.
    An inner loop changes only registers and its own states, which nothing before it reads. So it need not be undone.
    """
    updates = {state: form for state, form in (loop.updates | loop.counter).items() if state.cell in live}
    inner = [c for item in body if isinstance(item, Round) for c in item.loop.states if c.cell in live]
    own = steps_in(item for item in body if isinstance(item, Bundle))
    scratch = {channel.cell for step in own if not step.lasting for channel in step.outputs}
    written = scratch | {channel.cell for channel in inner}
    vectors = [source.vector.channels for source in channels_of(updates.values()) if source.vector]
    kept = {channel.cell: channel for channel in chain(inner, *vectors) if channel.cell in written}
    closing = []
    overwritten: set[Step] = set()
    for item in reversed(body):
        if isinstance(item, Bundle) and (
            outputs := frozenset(c for c in item.outputs if c.cell in scratch and c.cell not in kept)
        ):
            for step in item.steps:
                if step in overwritten and outputs.intersection(step.outputs):
                    raise InputError(
                        f"{step.call.source}: this reads a register that changes later in the round, so running it "
                        "again would not clear it; add it to a register, and clear that yourself"
                    )
            closing.append(Bundle(item.steps, item.outputs, outputs))
        overwritten.update(other for step in steps_in([item]) for other in step.follows)
    writes = {state: _moved(state, form) - _moved(state, state.form) for state, form in updates.items()}
    writes |= {channel: -_moved(channel, channel.form) for channel in kept.values()}
    if writes:
        part = Part(writes, name=loop.name and f"{loop.name}.commit")
        closing.append(Bundle([Step("commit", loop.call, [part], None, lasting=True)], list(writes)))
    return closing


def _moved(channel: Channel, form: Linear) -> Linear:
    return relu(form) if channel.vector and channel.vector.flag else pass_through(form)
