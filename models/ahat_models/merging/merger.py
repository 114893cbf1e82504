"""From a tree of repeats to one loop: choose a controller, and gate each segment by it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from ahat import (
    Attention,
    Expression,
    FeedForward,
    Hint,
    InputError,
    Layer,
    Model,
    Repeat,
    Transformer,
    classify,
    weights,
)
from ahat_models.forms import has_one_norm, rational_length
from ahat_models.merging.counting import counting_controller
from ahat_models.merging.gates import Gate, gain, size, with_unit_length
from ahat_models.merging.program import Controller, Program
from ahat_models.merging.scaling import scaling_controller
from ahat_models.merging.tallies import OutOfReach
from ahat_models.trees import Item, flattened, short_name


@dataclass(frozen=True)
class Merged:
    """It serves wherever a model does."""

    model: Transformer
    added: tuple[str, ...] = ()  # what it needs, beyond more channels and sublayers

    def build(self) -> Transformer:
        return self.model

    def __str__(self) -> str:
        loop = f"length {len(self.model.loop)}, count {self.model.loops}" if self.model.loop else "none"
        added = self.added or ["no padding, heads or position embedding"]
        return "\n".join([f"loop: {loop}", *(f"added: {line}" for line in added)])


def merge_loops(model: Model) -> Merged:
    """A model without repeats, with the same output on every input and the same order of depth.

    Raises an `InputError` for a rounded model with several loops, and if an expression of the result would exceed
    the limits of the weights file.
    """
    original = weights(model)
    if original.repeats.keys() <= {"loop"}:
        return Merged(original)
    original.refuse_decoding("`ahat merge`")
    program = Program(list(_named(original, (node.place for node in original.tree))))
    if len(program.branches) > 1:
        if original.round:
            raise InputError(
                "round: the loops of a model with rounding cannot be merged, since the sublayers that switch between "
                "them would round other numbers; merge the exact model, and give the result its bits"
            )
        return _Merger(original, program).merged()
    loops = next((item.count for item in program.middle if isinstance(item, Repeat)), Expression("0", ("n",), "loops"))
    return Merged(_assembled(original, program.setup, flattened(program.middle), loops, program.final))


def _named(model: Transformer, places: Iterable[str]) -> Iterator[Item]:
    """Places shift, so a sublayer without a name is called after its place."""
    for place in places:
        node = model.nodes[place]
        if isinstance(node.item, Repeat):
            yield replace(node.item, body=tuple(_named(model, (inner.place for inner in node.body))))
        else:
            yield replace(node.item, name=node.item.name or short_name(place))


def _assembled(
    model: Transformer, setup: Iterable[Layer], loop: Iterable[Layer], loops: Expression, final: Iterable[Layer]
) -> Transformer:
    merged = replace(model, setup=tuple(setup), loop=tuple(loop), loops=loops, final=tuple(final))
    # A channel that only a loop of no rounds wrote may still be read.
    lost = {channel: Expression("0", (), "position") for channel in model.channels if channel not in merged.channels}
    hints = replace(model.hints, values=dict(_hints(model, bool(merged.loop))), searches=(), comparisons=())
    return replace(merged, name=f"merged({model.name})", position={**model.position, **lost}, hints=hints)


def _hints(model: Transformer, has_loop: bool) -> Iterator[tuple[str, Hint]]:
    """A lone loop keeps its rounds. Of several, a state keeps only its name, and a value of one round is dropped."""
    (first, *others) = model.repeats.values()
    same_rounds = has_loop and not others
    places = {own: place for place, sublayer in model.sublayers.items() for own in (sublayer.name, place) if own}
    for name, hint in model.hints.values.items():
        place, means = places.get(hint.after or ""), hint.means
        if (hint.state and not has_loop) or (place and model.nodes[place].around and not same_rounds):
            continue
        if same_rounds and means and first.name:
            means = re.sub(rf"\b{re.escape(first.name)}\b", "t", means)
        elif not same_rounds and means and (hint.state or re.search(r"\bt\b", means)):
            means = None
        after = (model.sublayers[place].name or short_name(place)) if place else hint.after
        yield name, replace(hint, after=after, loop=None, means=means)


def _reads_raw(sublayer: Layer, channels: set[str]) -> bool:
    """Whether it reads one of the channels outside a norm."""
    forms = [form for name, form in sublayer.read.items() if not any(name in group for group in sublayer.groups)]
    return any(weight and channel in channels for form in forms for channel, weight in form.items())


def _written(sublayer: Layer) -> set[str]:
    writes = [sublayer.write] if isinstance(sublayer, FeedForward) else [head.write for head in sublayer.heads]
    return {channel for write in writes for channel in write}


def _added(controller: Controller, why_position: str) -> tuple[str, ...]:
    attention = [own for own in (*controller.setup, *controller.loop) if isinstance(own, Attention)]
    masks = {head.mask for own in attention for head in own.heads}
    added = ["unmasked heads" if "none" in masks else "a causal head"] if masks else []
    if varying := list(dict.fromkeys(e.text for e in controller.position.values() if e.constant is None)):
        added.append(f"the position embedding{'s' * (len(varying) > 1)} {', '.join(varying)}, since {why_position}")
    return tuple(added)


class _Merger:
    def __init__(self, model: Transformer, program: Program) -> None:
        self.model, self.program = model, program
        taken = [*model.channels, *model.hints.values]
        prefixes = ("merge" + "'" * k + "." for k in count())
        self.prefix = next(prefix for prefix in prefixes if not any(name.startswith(prefix) for name in taken))
        self.one_norm = all(map(has_one_norm, model.sublayers.values()))
        self.setup = list(map(self._rescaled, program.setup))
        self.segments = [list(map(self._rescaled, segment)) for segment in program.segments]

    def _rescaled(self, sublayer: Layer) -> Layer:
        """Lengths must be rational, as the controller's are, and 1 where they go into bounds on the stream."""
        return sublayer if self.one_norm and rational_length(sublayer) else with_unit_length(sublayer)

    def merged(self) -> Merged:
        model, program = self.model, self.program
        if unbounded := self._unbounded():
            doublings = max(1, (max(map(gain, self.segments)) - 1).bit_length())
            switch = f"numbers that grow by a factor of 2**{doublings} a round, read without a norm"
            reason = f"{unbounded.name} reads a number of any size, and only a larger one can switch it off"
            controller = scaling_controller(model, program, self.prefix, 2**doublings)
            added = f"{switch}, since {reason}", *_added(controller, "those numbers need a start")
            return Merged(self._gated(controller, 2**doublings), added)
        try:
            controller = counting_controller(model, program, self.prefix, told=False)
        except OutOfReach as error:
            return self._told(f"the model cannot work out its counts: {error}")
        merged = self._gated(controller, 1)
        before, after = classify(model), classify(merged)
        if (before.depth_order or "")[1:] != (after.depth_order or "")[1:]:  # Θ and O alike
            return self._told(f"working out the counts would take a depth of {after.depth_order or 'no known bound'}")
        added = _added(controller, "a count is taken over the input's positions")
        if before.family == "AHAT" != after.family:
            added = (f"{added[0]}; `ahat causal` trades them for padding", *added[1:])
        return Merged(merged, added)

    def _told(self, reason: str) -> Merged:
        controller = counting_controller(self.model, self.program, self.prefix, told=True)
        return Merged(self._gated(controller, 1), _added(controller, reason))

    def _unbounded(self) -> Layer | None:
        """A sublayer to be gated whose read may have no bound that holds for all n."""
        gated = [sublayer for segment in self.segments for sublayer in segment]
        growing = {channel for channel, e in self.model.position.items() if e.constant is None}
        for sublayer in self.setup:
            growing |= _written(sublayer) if _reads_raw(sublayer, growing) else set()
        growing = growing.union(*map(_written, gated))
        return next((sublayer for sublayer in gated if _reads_raw(sublayer, growing)), None)

    def _gated(self, controller: Controller, growth: int) -> Transformer:
        model = self.model
        constants = {channel: e.constant for channel, e in model.position.items() if e.constant is not None}
        # Throughout a round, no channel that is read outside a norm exceeds so many of the controller's units.
        bound = (size(model.embedding.values()) + size([constants])) * gain(self.setup) * growth
        loop: list[Layer] = []
        for segment, on in zip(self.segments, controller.running, strict=True):
            for sublayer in segment:
                gate, off = Gate(sublayer, self.prefix), controller.unit - on
                in_class = growth == 1 and has_one_norm(sublayer)
                loop += gate.under_one_norm(on, off) if in_class else gate.without_a_norm(off * bound)
        setup, final = [*self.setup, *controller.setup], map(self._rescaled, self.program.final)
        merged = _assembled(model, setup, [*loop, *controller.loop], controller.rounds, final)
        embedding = {token: {**model.embedding.get(token, {}), **form} for token, form in controller.embedding.items()}
        return replace(
            merged,
            embedding={**model.embedding, **embedding},
            position={**merged.position, **controller.position},
            hints=replace(merged.hints, values={**merged.hints.values, **controller.hints}),
        )
