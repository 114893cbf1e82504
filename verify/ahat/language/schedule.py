"""Drops what nothing needs, packs the other steps into sublayers, and closes each round of the loop."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from ahat.errors import InputError
from ahat.language.graph import Graph, Part, Step
from ahat.language.linear import Cell, Channel, Linear, Phase, carry, channels_of, relu


@dataclass(eq=False)
class Slot:
    """The steps of one sublayer, and the channels that it writes."""

    steps: list[Step]
    outputs: list[Channel]
    # For a sublayer that runs another again, negated: it has the same read, and only these outputs.
    undoes: frozenset[Channel] | None = None


@dataclass
class Plan:
    live: dict[Cell, None]
    slots: dict[Phase, list[Slot]] = field(default_factory=dict)


def schedule(graph: Graph, needed: Iterable[Channel]) -> Plan:
    updates = channels_of(graph.updates.values())
    lasting = [channel for step in graph.steps if step.lasting for channel in _outputs(step)]
    live, steps = _reach([graph.constant, *needed, *updates, *lasting])
    plan = Plan(live)
    outputs = {step: [c for c in _outputs(step) if c.cell in live] for step in graph.steps if step in steps}
    for phase in Phase:
        plan.slots[phase] = _pack({step: channels for step, channels in outputs.items() if step.phase == phase})
    plan.slots[Phase.LOOP] += _close_round(graph, plan.slots[Phase.LOOP])
    return plan


def _outputs(step: Step) -> list[Channel]:
    return list(dict.fromkeys(channel for part in step.parts for channel in part.writes))


def _reach(pending: list[Channel]) -> tuple[dict[Cell, None], set[Step]]:
    seen: dict[Channel, None] = {}
    while pending:
        if (channel := pending.pop()) not in seen:
            seen[channel] = None
            pending += channel.block.channels if channel.block else ()
            if channel.step is not None:
                pending += channel.step.inputs(c for c in _outputs(channel.step) if c.cell is channel.cell)
    return dict.fromkeys(channel.cell for channel in seen), {channel.step for channel in seen if channel.step}


def _pack(outputs: dict[Step, list[Channel]]) -> list[Slot]:
    """A step with a read of its own gains nothing by waiting; among the rest, the longest chain leads."""
    before = {
        step: {other for other in (*(c.step for c in step.inputs(channels)), *step.follows) if other in outputs}
        for step, channels in outputs.items()
    }
    height = dict.fromkeys(outputs, 0)
    for step in reversed(outputs):
        for other in before[step]:
            height[other] = max(height[other], height[step] + 1)
    slots: list[Slot] = []
    waiting, done = list(outputs), set[Step]()
    while waiting:
        ready = [step for step in waiting if before[step] <= done]
        leader = next((step for step in ready if step.read is not None), None) or max(ready, key=height.__getitem__)
        steps = [step for step in ready if _sharing_key(step) == _sharing_key(leader)]
        slots.append(Slot(steps, [channel for step in steps for channel in outputs[step]]))
        done.update(steps)
        waiting = [step for step in waiting if step not in done]
    return slots


def _sharing_key(step: Step) -> Hashable:
    """Equal for steps that can be one sublayer. What the author adds to registers is a sublayer as written."""
    in_place = any(channel.version for channel in _outputs(step))
    return step if in_place else (step.attends, step.read)


def _close_round(graph: Graph, body: list[Slot]) -> list[Slot]:
    """Undoes the body in reverse, all but the blocks that hold the states' next values.

    Those have length 1, so one last sublayer can read them, move them into the states and subtract them.
    """
    scratch = {c.cell for slot in body for step in slot.steps if not step.lasting for c in _outputs(step)}
    carried = {
        channel.cell: channel
        for form in graph.updates.values()
        for source in form.channels
        for channel in (source.block.channels if source.block else ())
        if channel.cell in scratch
    }
    closing = []
    overwritten: set[Step] = set()
    for slot in reversed(body):
        if outputs := frozenset(c for c in slot.outputs if c.cell in scratch and c.cell not in carried):
            for step in slot.steps:
                if step in overwritten and outputs.intersection(_outputs(step)):
                    raise InputError(
                        f"{step.call.source}: this reads a register that changes later in the round, so running it "
                        "again would not clear it; add it to a register, and clear that yourself"
                    )
            closing.append(Slot(slot.steps, slot.outputs, outputs))
        overwritten.update(other for step in slot.steps for other in step.follows)
    if graph.updates:
        assert graph.loop is not None
        writes = {state: _moved(state, form) - _moved(state, state.form) for state, form in graph.updates.items()}
        writes |= {channel: -_moved(channel, channel.form) for channel in carried.values()}
        commit = Step("commit", graph.loop, [Part(writes)], None, Phase.LOOP, lasting=True)
        closing.append(Slot([commit], list(writes)))
    return closing


def _moved(channel: Channel, form: Linear) -> Linear:
    return relu(form) if channel.block and channel.block.flag else carry(form)
