"""Counts, positions and quantifiers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack, overload

from ahat.language.bounds import INDEX
from ahat.language.graph import Pattern, Shape
from ahat.language.groups import Group, Where
from ahat.language.linear import Constant, Linear
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, as_flag, as_form
from ahat.language.windows import search, window_scale

if TYPE_CHECKING:
    from ahat.language.builder import Builder

# The paper's i/N. On the empty word N is 0.
FRACTION = "i / max(N, 1)"
Scalar = Raw | Flag | Constant


def _mean(m: Builder, role: str, form: Linear, pattern: Pattern) -> Linear:
    return m._graph.compute(role, [Shape("raw", (form,), ("mean",))], pattern)[0][0].form


def counter(m: Builder, group: Group) -> tuple[Pattern, Linear]:
    """A head that sees the group, and what one position weighs in it."""
    group.check_start_is_visible()
    graph, start = m._graph, m._start()
    if group.window:
        return Pattern((), group.mask, window=group.window), window_scale(m, group)
    if group.keyed:
        pattern = group.anchored()
        return pattern, _mean(m, "scale", start, pattern)
    with graph.tracer.within(graph.tracer.named_call("prefix_scale" if group.mask == "causal" else "total_scale")):
        if m.mask != "none":
            pattern = Pattern((), group.mask)
            return pattern, _mean(m, "scale", start, pattern)
        # Leaving out the start token makes the scale 1/N, which the position embedding has too.
        pattern = Pattern(((graph.one, graph.one - start),), "none")
        # N/N is 1 however it is rounded.
        is_last = ~m.is_positive(1 - m.feature(FRACTION))
        return pattern, _mean(m, "scale", is_last._forms()[0] + start, pattern)


def count_in(m: Builder, flag: Flag | bool, group: Group) -> Hash:
    counted = as_flag(m._graph, flag)
    if group.order:
        return m._count_in_order(counted, group)
    pattern, scale = counter(m, group)
    form = (counted if group.keyed else counted & group.among)._without_start()[True]
    return Hash(m._graph, _mean(m, "count", form, pattern.meant()), scale, scale)._bounded(INDEX)


@gadget
def count(m: Builder, flag: Flag | bool = True, **where: Unpack[Where]) -> Hash:
    """How many positions of the group, from 1 up to this one, have the flag."""
    return count_in(m, flag, Group.of(m._graph, where, "causal"))


@gadget
def total(m: Builder, flag: Flag | bool = True, **where: Unpack[Where]) -> Hash:
    """How many positions of the group, from 1 to N, have the flag."""
    return count_in(m, flag, Group.of(m._graph, where, "none"))


def position_of(m: Builder) -> Hash:
    graph = m._graph
    with graph.tracer.within(graph.tracer.named_call("position")):
        if m.mask == "none":
            position = Hash.of(graph, (m.feature(FRACTION)._form, counter(m, Group.of(graph, {}))[1]), 1)
        else:
            position = m.count()
        position._bounds = INDEX
        position._call = graph.tracer.call
        position._forms()
    return position


def length_of(m: Builder) -> Hash:
    if m.mask != "causal":
        return m.total(m.is_input)
    if m.readout_at == "each" or (m._padding.constant == 0 and m.eos is None):
        raise m._graph.error(
            "the length looks ahead, and the model is causal; m.position is n at the last input token, padding "
            'positions know the length, and mask="mixed" makes it known everywhere'
        )
    return m.count(m.is_input)


@gadget
def exists(m: Builder, flag: Flag | bool = True, **where: Unpack[Where]) -> Flag:
    """Whether some position of the group has the flag. Without a flag: whether a lookup would find anything."""
    group = Group.of(m._graph, where)
    if group.window and group.keyed:
        return search(m, [], group.within(as_flag(m._graph, flag)))[0]
    return count_in(m, flag, group) > 0


@gadget
def forall(m: Builder, flag: Flag | bool, **where: Unpack[Where]) -> Flag:
    return ~m.exists(~as_flag(m._graph, flag), **where)


@gadget
def most(m: Builder, flag: Flag | bool, **where: Unpack[Where]) -> Flag:
    """Whether strictly more than half of the group has the flag."""
    group = Group.of(m._graph, where)
    return count_in(m, flag, group) * 2 > count_in(m, True, group)


@overload
def average(m: Builder, value: Scalar, **where: Unpack[Where]) -> Raw: ...
@overload
def average(m: Builder, value: tuple[Scalar, ...], **where: Unpack[Where]) -> tuple[Raw, ...]: ...
@gadget
def average(m: Builder, value: Scalar | tuple[Scalar, ...], **where: Unpack[Where]) -> Any:
    """The mean over the group, by one head. The group must not be empty, and the start token can be in it."""
    return raw_step(m, "average", value, Group.of(m._graph, where).nearest(tied=True).meant(needs="member"))


def raw_step(m: Builder, role: str, value: object, pattern: Pattern | None) -> Any:
    graph = m._graph
    items = value if isinstance(value, tuple) else (value,)
    (channels,) = graph.compute(role, [Shape("raw", tuple(as_form(graph, item) for item in items))], pattern)
    results = tuple(Raw(graph, channel.form) for channel in channels)
    return results if isinstance(value, tuple) else results[0]
