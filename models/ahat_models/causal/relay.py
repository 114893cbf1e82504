"""Attention beyond the paper's model: entries without a norm, several norms, and strict or future masks.

Here the decoder may read without a norm too, so it can move raw numbers. Each head is computed in the live block
alone, and its output is relayed to the later ones. A future mask becomes causal in a mirror image of the block, and a
strict mask after the keys have moved one cell on.
"""

from collections.abc import Iterator, Mapping, Sequence

from flint import fmpq

from ahat import Attention, FeedForward, Head, Layer, Mask, Ties
from ahat_models.causal.layout import Values
from ahat_models.causal.simulation import LIVE, SCRATCH, Copy, move_live_flag, own_score, spread
from ahat_models.forms import Score, Sum, Vector, carrying, has_one_norm, head, match, rational_length, substitute

MOVES: dict[Mask, int] = {"causal": 0, "strict": 0, "none": 1, "future": 2, "strict-future": 2}
# The layout's values that each mask needs.
EXTRAS: dict[Mask, list[str]] = {
    "strict": ["first"],
    "future": ["mirror"],
    "strict-future": ["mirror", "first", "last"],
}
MIRRORED: dict[Ties, Ties] = {"average": "average", "leftmost": "rightmost", "rightmost": "leftmost"}


def needs_relay(sublayer: Attention) -> bool:
    return not has_one_norm(sublayer) or any(own.mask in EXTRAS for own in sublayer.heads)


class Relay:
    def __init__(self, layout: Values, sublayer: Attention, name: str) -> None:
        self.layout, self.sublayer, self.name = layout, sublayer, name
        self.copy, self.scratch = Copy(sublayer, name), list[str]()

    def sublayers(self) -> Iterator[Layer]:
        yield self.copy.made
        self.scratch += self.copy.made.write
        # The largest Σ|z| so far bounds every entry of every key.
        read, (size,) = {"size": self.copy.size, "one": self.layout.one}, self._fresh("largest", [Sum.of("size")])
        yield self._bare(f"{self.name}.largest", read, [(Sum.of("one"), Sum.of("size"))], {size: Sum.of("size")})
        for mask in MOVES:
            if heads := [own for own in self.sublayer.heads if own.mask == mask]:
                yield from self._masked(mask, heads, Sum.of(size))
        entries = {channel: Sum.of(channel) for channel in self.scratch}
        hidden, write = carrying({channel: -entry for channel, entry in entries.items()})
        yield FeedForward(name=f"{self.name}.clear", read=entries, norm="none", hidden=hidden, write=write)

    def _fresh(self, role: str, values: Vector) -> dict[str, Sum]:
        write = {f"{SCRATCH}{role}{k}": value for k, value in enumerate(values)}
        self.scratch += write
        return write

    @staticmethod
    def _bare(name: str, read: Mapping[str, Sum], score: Score, write: Mapping[str, Sum]) -> Layer:
        return Attention(name=name, read=read, norm="none", heads=(head(name, score, write),))

    def _fetch(self, name: str, query: str, key: str, write: Mapping[str, Sum], where: Sum | None = None) -> Layer:
        """Adds what lies at the matching key. With `where`, that is in the live block, and other positions get zero."""
        layout, read = self.layout, dict[str, Sum]()
        score = match(_entries(read, "query", layout[query]), _entries(read, "key", layout[key]))
        if where is not None:
            flags = _entries(read, "flag", [where, Sum.of(LIVE), layout.one, layout.flag("start")])
            score += [(flags[0] * 6, flags[1]), (flags[2] * 3, flags[3])]
        values = _entries(read, "value", list(write.values()))
        return self._bare(name, read, score, dict(zip(write, values, strict=True)))

    def _masked(self, mask: Mask, heads: Sequence[Head], size: Sum) -> Iterator[Layer]:
        layout, name, cell = self.layout, f"{self.name}.{mask}", self.layout.flag("cell")
        mirrored, strict = "future" in mask, "strict" in mask
        queries = keys = self.copy.z
        chosen = Sum.of(LIVE)
        if mirrored:
            yield self._fetch(f"{name}.mirror", "mirror", "offset", moved := self._fresh(f"{mask}.mirror", keys), cell)
            yield from move_live_flag(layout, f"{name}.mirror")
            queries = keys = [Sum.of(channel) for channel in moved]
        if strict:
            yield self._fetch(f"{name}.shift", "previous", "position", moved := self._fresh(f"{mask}.shift", keys))
            keys, chosen = [Sum.of(channel) for channel in moved], chosen - layout.flag("first")

        read: dict[str, Sum] = {}
        # A query may be scaled at will, so a norm of its own bounds it.
        q = self.copy.by_name(_entries(read, "query", queries if any(own.query for own in heads) else []))
        normed = tuple(read)
        k = self.copy.by_name(_entries(read, "key", keys))
        largest, one, flag = _entries(read, "flag", [size, layout.one, chosen])
        length = max(rational_length(self.sublayer) or fmpq(1), fmpq(1))
        computed, outputs = [], dict[str, Sum]()
        for number, own in enumerate(heads):
            score = [*own_score(own, q, k), (largest * ((spread(own) - 1) * length) + one, flag - one)]
            write = self._fresh(f"{mask}.head{number}.", [substitute(form, k) for form in own.write.values()])
            computed.append(head(own.name, score, write, MIRRORED[own.ties] if mirrored else own.ties))
            for channel, scratch in zip(own.write, write, strict=True):
                outputs[channel] = Sum.of(scratch) + outputs.get(channel, {})
        yield Attention(
            name=name, read=read, norm=(normed,) if normed else "none", square_length=length**2, heads=tuple(computed)
        )

        if mask == "none":
            yield from move_live_flag(layout, name)
        # Under a strict mask, the cell at one end sees nothing.
        where = cell - layout.flag("last" if mirrored else "first") if strict else cell
        yield self._fetch(f"{name}.relay", "mirror" if mirrored else "offset", "offset", outputs, where)
        if mirrored:
            yield from move_live_flag(layout, name)


def _entries(read: dict[str, Sum], name: str, forms: Vector) -> Vector:
    """Adds forms to a read, and gives their entries."""
    named = {f"{name}.{k}": form for k, form in enumerate(forms)}
    read |= named
    return [Sum.of(entry) for entry in named]
