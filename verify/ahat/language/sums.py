"""Sums of numbers that share no scale.

No fixed sublayers turn two hashes into the hash of their sum. But a head can find the position that a hash names, and
bring back its number from a position embedding. That number has the scale 1, on which all others add. It must bypass
the norm, which takes the model out of the paper's classes.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from flint import fmpq

from ahat.language import diagram
from ahat.language.bounds import Bounds, Limit
from ahat.language.counting import count_in, counter
from ahat.language.graph import Intent, Part, Pattern, Shape
from ahat.language.groups import Group, Where
from ahat.language.linear import ZERO, Cell, Channel, Constant, Linear, Read, channels_of, relu, total
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, as_hash

if TYPE_CHECKING:
    from ahat.language.builder import Builder

MOST_HEADS, MOST_SIGNS = 64, 1024
_LIMIT = re.compile(r"(?P<minus>-)?(?:(?P<times>\d+)\*)?T(?P<plus>[+-]\d+)?|(?P<constant>-?\d+)")
_BOUND_IT = 'if it is whole, say how large it gets, as in m.bounded(x, 0, "2*T + 1")'


def unhashed(m: Builder, x: Hash) -> Hash:
    """The same number on the scale 1."""
    graph, bounds = m._graph, x._range
    if x._scale == graph.one:
        return x
    if (constant := x._constant) is not None:
        return as_hash(graph, constant)
    if bounds is None:
        raise graph.error(f"this number may be any ratio, and no head can look that up in order to add it; {_BOUND_IT}")
    if not bounds.limited:
        raise graph.error(f"this sum can exceed every position, so no head can look it up to add it; {_BOUND_IT}")
    if (key := (x._scaled, x._scale, bounds)) not in m._unhashed:
        m._unhashed[key] = _looked_up(m, x, bounds)
    return m._unhashed[key]


def _looked_up(m: Builder, x: Hash, bounds: Bounds) -> Hash:
    """x is least + stride·k for a whole k. Signs count k up to a constant, and heads find the rest."""
    graph, least, stride = m._graph, bounds.least, bounds.stride or fmpq(1)
    k = (x._scaled - x._scale * least) * (1 / stride)
    down, up = (int((limit.times / stride).ceil()) for limit in (bounds.below, bounds.above))
    signs = max(int(((bounds.above.plus - least) / stride).ceil()), 0)
    if up + down > MOST_HEADS or signs > MOST_SIGNS:
        raise graph.error(
            f"to add this number takes {up + down} heads and {signs} hidden units, where the limits are {MOST_HEADS} "
            f"and {MOST_SIGNS}; {_BOUND_IT}"
        )
    parts = []
    if signs:
        read = Read(tuple(k - x._scale * fmpq(2 * r + 1, 2) for r in range(signs)), tuple((r,) for r in range(signs)))
        parts.append(graph.compute("steps", [Shape("raw", (total(map(relu, read.entries)),))])[0][0])
    if up or down:
        m._start()
        read = Read((k, x._scale, m.feature("i")._form, m.feature("i * i")._form), ())
        asked, scale, j, square = read.entries
        channel, heads = Channel(Cell()), []
        # Hermite's identity: a whole k is the sum of (k + r) // c over the r below c. A head rounds to the nearest j.
        for sign, count, skipped in ((1, up, signs), (-1, down, 0)):
            rest = asked * sign - scale * skipped
            # Where the head asks for the number itself, a counterexample can be traced to a bound that is too tight.
            itself = bounds.assumed and (sign, count, skipped) == (1, 1, 0) and k == x._scaled
            intent = Intent((((k, x._scale), (read.forms[2], graph.one)),), needs="range") if itself else None
            for r in range(count):
                pairs = (rest * 2 + scale * (2 * r + 1 - count), j), (scale * -count, square)
                heads.append(Part({channel: j * sign}, Pattern(pairs, m._mask(None), intent=intent)))
        step = graph.add("number", heads)
        step.call.steps.append(step)
        parts.append(channel)
    if parts:
        heads_, units = f"{up + down} head{'s' * (up + down > 1)} without a norm", f"{signs} norm{'s' * (signs > 1)}"
        cost = " and ".join([heads_] * bool(up or down) + [f"a sublayer with {units}"] * bool(signs))
        needs = f"; it must lie from {bounds.below.scaled(fmpq(-1))} to {bounds.above}" * bounds.assumed
        graph.note_cost(parts[-1], f"adding a number takes {cost}{needs}")
    scaled = total(channel.form for channel in parts) * stride + graph.one * least
    return Hash.of(graph, (scaled, graph.one), x._denominator)._bounded(bounds)


@gadget
def bounded(m: Builder, x: Hash, low: int | str, high: int | str) -> Hash:
    """Takes it on trust that x is a whole number from `low` to `high`, each a number or a text such as "2*T + 1"."""
    graph, limits = m._graph, []
    for given, side in ((low, -1), (high, 1)):
        if not (found := _LIMIT.fullmatch(str(given).replace(" ", ""))):
            raise graph.error(f'a bound is a whole number, or a text such as "-T" or "2*T + 1", not {given!r}')
        times = 0 if found["constant"] else int(found["times"] or 1) * (-1 if found["minus"] else 1)
        limits.append(Limit(fmpq(max(side * times, 0)), fmpq(side * int(found["constant"] or found["plus"] or 0))))
    below, above = limits
    if not (below.times or above.times) and below.plus + above.plus < 0:
        raise graph.error(f"no number lies from {low} to {high}")
    x = as_hash(graph, x)
    return Hash.of(graph, (x._scaled, x._scale), 1)._bounded(Bounds(below, above, fmpq(1), fmpq(0), assumed=True))


@gadget
def sum(m: Builder, x: Hash | Constant, **where: Unpack[Where]) -> Hash:
    """The sum of a number over the group, from position 1 up to this one; with mask="none", up to N."""
    return sum_in(m, as_hash(m._graph, x), Group.of(m._graph, where, "causal"))


def sum_in(m: Builder, x: Hash, group: Group) -> Hash:
    graph, bounds = m._graph, x._range
    pattern, scale = counter(m, group)
    if (constant := x._constant) is not None:
        return count_in(m, True, group)._times(constant)
    if x._scale == graph.one and all(channel.exact for channel in x._scaled.channels):
        # A choice among constants is a weighted sum of flags, and so its sum is one of counts.
        flags = (
            (True if c is graph.constant else Flag(graph, diagram.truth(graph, c.form)), c) for c in x._scaled.channels
        )
        mean = total(count_in(m, flag, group)._scaled * x._scaled.terms[channel] for flag, channel in flags)
    else:
        counted = ~m.is_start if group.keyed else ~m.is_start & group.among
        if x._scaled.at_start != 0 or not (group.keyed or group.among._tree is True):
            x = m.select(counted, x, 0)
        mean = _mean_without_norm(m, unhashed(m, x)._scaled, pattern)
    denominator = x._denominator
    return Hash(graph, mean, scale, scale * fmpq(1, denominator) if denominator else None)._bounded(
        bounds and bounds.summed()
    )


def _mean_without_norm(m: Builder, value: Linear, pattern: Pattern) -> Linear:
    """A pattern's channels are unit vectors already."""
    channels = dict.fromkeys(channels_of([value, *pattern.forms]))
    entries = dict(zip(channels, Read(tuple(channel.form for channel in channels), ()).entries, strict=True))

    def read(form: Linear) -> Linear:
        return total([ZERO, *(entries[channel] * form.terms[channel] for channel in form.channels)])

    pattern = replace(pattern, pairs=tuple((read(query), read(key)) for query, key in pattern.pairs))
    ((mean,),) = m._graph.compute("sum", [Shape("raw", (read(value),), ("mean",))], pattern)
    m._graph.note_cost(mean, "a sum over positions takes a head without a norm")
    return mean.form
