"""Sublayers that add exactly what the original adds while a flag is on, and nothing while it is off.

A sublayer has no bias, so it adds nothing if it reads zero. And ReLU(x - off) is 0 if `off` is at least x.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod

from flint import fmpq

from ahat import Attention, FeedForward, Form, Layer, ballast
from ahat_models.forms import Sum, carrying, rational_length, rewritten, roots, unused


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
    """For a sublayer of rational length. Its read is set aside in scratch channels, which are zero again afterwards."""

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
        return FeedForward(
            name=name,
            source=source,
            read=sublayer.read,
            norm=sublayer.norm,
            square_length=sublayer.square_length,
            hidden=hidden,
            write=write,
        )

    def _clear(self) -> FeedForward:
        hidden, write = carrying({channel: -Sum.of(channel) for channel in self.copied})
        return FeedForward(name=f"{self.name}.clear", read=self.copied, norm="none", hidden=hidden, write=write)

    def under_one_norm(self, on: Sum, off: Sum) -> Iterator[Layer]:
        """For flags of 0 and 1. Beside them and a ballast, the copy passes the norm as it is, unless it is zero."""
        yield self._copy(self.original, Sum())
        run, length = self.on_copy, rational_length(self.original)
        assert length is not None
        large, whole = ballast(length**2 + 1)
        read = self.copied | {"on": on, "off": off, "ballast": (on + off) * large}

        def subtracting(name: str, unless: Sum) -> FeedForward:
            hidden, carried = _carry(self.copied, unless * length)
            write: dict[str, Form] = {channel: -Sum(form) for channel, form in carried.items()}
            return FeedForward(name=name, read=read, square_length=whole**2, hidden=hidden, write=write)

        clear = subtracting(f"{self.name}.clear", Sum())
        if isinstance(run, Attention):
            yield from (subtracting(f"{self.name}.drop", Sum.of("on") * 2), run, clear)
            return
        own = {
            f"own.{unit}": Sum(form) - Sum.of("off") * (2 * length * size([form])) for unit, form in run.hidden.items()
        }
        write = {c: {f"own.{unit}": weight for unit, weight in form.items()} for c, form in run.write.items()}
        yield replace(
            clear, name=run.name, source=run.source, hidden={**own, **clear.hidden}, write={**write, **clear.write}
        )

    def without_a_norm(self, off: Sum) -> Iterator[Layer]:
        """For length 1. `off` is 0, or else at least 1 and at least every channel that is read outside a norm."""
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
                self._clear(),
            )
