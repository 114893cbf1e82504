"""Sublayers that add exactly what the original adds while a flag is on, and nothing while it is off.

A sublayer has no bias, so it adds nothing if it reads zero. And ReLU(x - off) is 0 if `off` is at least x.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod

from flint import fmpq

from ahat import Attention, FeedForward, Form, Layer
from ahat_models.forms import Sum, carrying, rewritten, roots, unused

# Beside a unit vector this gives a read of length 5/3, in which it exceeds every other entry.
BESIDE = fmpq(4, 3)


def with_unit_length(sublayer: Layer) -> Layer:
    """The same with a `square_length` of 1. For p/q, each vector is read several times, to make it √(pq) as long."""
    length = sublayer.square_length
    if length == 1:
        return sublayer
    first, *others = roots(int(length.p * length.q))
    read, groups = dict(sublayer.read), [list(group) for group in sublayer.groups]
    entries = {name: Sum.of(name) for name in read}
    for group in groups:
        for name in tuple(group):
            entries[name] *= fmpq(length.p, first)
            for factor in others:
                group.append(unused(name, read))
                read[group[-1]] = Sum(read[name]) * fmpq(factor, first)
    norm = sublayer.norm if isinstance(sublayer.norm, str) else tuple(map(tuple, groups))
    return replace(rewritten(sublayer, entries), read=read, norm=norm, square_length=fmpq(1))


def size(forms: Iterable[Form]) -> int:
    """No form exceeds this, if no entry exceeds 1."""
    return max([1, *(int(sum(map(abs, form.values()), fmpq(0)).ceil()) for form in forms)])


def gain(sublayers: Iterable[Layer]) -> int:
    """If no channel exceeds R ≥ 1 before these sublayers of unit length, none exceeds R times this after them."""

    def added(sublayer: Layer) -> int:
        if isinstance(sublayer, FeedForward):
            return size(sublayer.hidden.values()) * size(sublayer.write.values())
        return sum(size(own.write.values()) for own in sublayer.heads)

    return prod(1 + size(sublayer.read.values()) * added(sublayer) for sublayer in sublayers)


def _carry(entries: Iterable[str], off: Sum) -> tuple[dict[str, Form], dict[str, Form]]:
    """Hidden units, and forms over them that give each entry back, or zero if `off` is at least as large."""
    hidden, carried = carrying({entry: Sum.of(entry) for entry in entries})
    return {unit: Sum(form) - off for unit, form in hidden.items()}, carried


class Gate:
    """For a sublayer of unit length. Its read is set aside in scratch channels, which are zero again afterwards."""

    def __init__(self, sublayer: Layer, prefix: str) -> None:
        self.original, self.name = sublayer, f"{prefix}{sublayer.name}"
        self.scratch = {entry: f"{prefix}z{k}" for k, entry in enumerate(sublayer.read)}
        self.copied: dict[str, Form] = {channel: Sum.of(channel) for channel in self.scratch.values()}
        entries = {entry: Sum.of(channel) for entry, channel in self.scratch.items()}
        self.on_copy = replace(rewritten(sublayer, entries), read=self.copied, norm="unit")

    def _copy(self, sublayer: Layer, off: Sum) -> FeedForward:
        hidden, carried = _carry(self.scratch, off)
        write = {channel: carried[entry] for entry, channel in self.scratch.items()}
        name, source = f"{self.name}.copy", sublayer.source
        return FeedForward(name=name, source=source, read=sublayer.read, norm=sublayer.norm, hidden=hidden, write=write)

    def _clear(self) -> FeedForward:
        hidden, write = carrying({channel: -Sum.of(channel) for channel in self.copied})
        return FeedForward(name=f"{self.name}.clear", read=self.copied, hidden=hidden, write=write)

    def under_one_norm(self, on: Sum, off: Sum) -> Iterator[Layer]:
        """For flags of 0 and 1. The copy is a unit vector or zero, so beside a flag of 0 it passes the norm as is."""
        yield self._copy(self.original, Sum())
        run, flag = self.on_copy, Sum.of("flag")
        hidden, carried = _carry(self.copied, flag)
        if isinstance(run, Attention):
            dropped = {channel: -Sum(form) for channel, form in carried.items()}
            read = self.copied | {"flag": on * BESIDE}
            yield from (
                FeedForward(name=f"{self.name}.drop", read=read, hidden=hidden, write=dropped),
                run,
                self._clear(),
            )
            return
        # The sublayer also clears the copy, of which it reads all while it is on, and 3/5 while it is off.
        always, seen = carrying({f"seen.{channel}": Sum.of(channel) for channel in self.copied})
        cleared = {c: Sum(carried[c]) * fmpq(2, 3) - Sum(seen[f"seen.{c}"]) * fmpq(5, 3) for c in self.copied}
        own = {f"own.{unit}": Sum(form) - flag * size([form]) for unit, form in run.hidden.items()}
        write = {c: {f"own.{unit}": weight for unit, weight in form.items()} for c, form in run.write.items()}
        read = self.copied | {"flag": off * BESIDE}
        yield replace(run, read=read, hidden=own | hidden | always, write={**write, **cleared})

    def without_a_norm(self, off: Sum) -> Iterator[Layer]:
        """`off` is 0, or else at least 1 and at least every channel that the sublayer reads outside a norm."""
        sublayer, name = self.original, unused("off", self.original.read)
        read = {**sublayer.read, name: off * size(sublayer.read.values())}
        beside, flag = replace(sublayer, read=read, norm=sublayer.groups or "none"), Sum.of(name)
        if isinstance(beside, FeedForward):
            yield replace(
                beside, hidden={unit: Sum(form) - flag * size([form]) for unit, form in beside.hidden.items()}
            )
        else:
            yield from (
                self._copy(beside, flag),
                replace(self.on_copy, norm="none"),
                replace(self._clear(), norm="none"),
            )
