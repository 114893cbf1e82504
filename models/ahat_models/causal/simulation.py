"""The encoder's sublayers, run in all blocks at once by causal heads.

The invariant: from the live block on, each cell holds the encoder's stream at the position that it copies, and at
idle positions the encoder's channels are zero. A feed-forward sublayer keeps it as it stands. A causal head attends
within its own block. An unmasked head attends to the live block, which every later block sees whole; that block is
then spent, and the flag moves on.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flint import fmpq

from ahat import Attention, FeedForward, Form, Head, Layer, ballast
from ahat_models.causal.layout import UNSHRUNK, Values
from ahat_models.forms import (
    Read,
    Score,
    Sized,
    Sum,
    Vector,
    carrying,
    has_one_norm,
    head,
    match,
    rational_length,
    substitute,
    total,
)

LIVE = "live"
SCRATCH = "scratch."


def spread(original: Head) -> fmpq:
    """More than the difference between any two of a head's scores, if no entry of its read exceeds 1."""
    pairs = zip(original.query, original.key, strict=True)
    return fmpq(1) + 2 * sum(abs(a * b) for query, key in pairs for a in query.values() for b in key.values())


def own_score(original: Head, queries: Mapping[str, Sum], keys: Mapping[str, Sum]) -> Score:
    return [(substitute(q, queries), substitute(k, keys)) for q, k in zip(original.query, original.key, strict=True)]


def negated(sublayer: Layer) -> Layer:
    """Run on the same inputs, it takes back what the sublayer wrote."""

    def minus(write: Mapping[str, Form]) -> dict[str, Form]:
        return {channel: -Sum(form) for channel, form in write.items()}

    name = f"undo.{sublayer.name}"
    if isinstance(sublayer, FeedForward):
        return replace(sublayer, name=name, write=minus(sublayer.write))
    heads = tuple(replace(own, name=f"undo.{own.name}", write=minus(own.write)) for own in sublayer.heads)
    return replace(sublayer, name=name, heads=heads)


class Copy:
    """A sublayer's normalised read z, set aside in scratch channels as ReLU(z) and ReLU(-z)."""

    def __init__(self, sublayer: Layer, name: str) -> None:
        self.name, self.names = name, list(sublayer.read)
        self.halves = [(f"{SCRATCH}z{k}+", f"{SCRATCH}z{k}-") for k in range(len(self.names))]
        self.z = [Sum.of(above) - Sum.of(below) for above, below in self.halves]
        self.size = total(Sum.of(half) for pair in self.halves for half in pair)  # Σ|z|
        hidden = self.units([Sum.of(entry) for entry in self.names])
        self.made = FeedForward(
            name=f"{name}.read",
            source=sublayer.source,
            read=sublayer.read,
            norm=sublayer.norm,
            square_length=sublayer.square_length,
            hidden=hidden,
            write={half: Sum.of(half) for half in hidden},
        )

    def units(self, z: Vector) -> dict[str, Form]:
        """For each channel, the hidden unit that gives its contents."""
        return {
            half: x * way
            for pair, x in zip(self.halves, z, strict=True)
            for half, way in zip(pair, (1, -1), strict=True)
        }

    def by_name(self, entries: Vector) -> dict[str, Sum]:
        return dict(zip(self.names, entries, strict=False))


class SizedCopy(Copy):
    """A read under one norm, with the same length even where it is zero. It can be read beside flags and hashes.

    That is the sublayer's own length if it is rational. Otherwise it is 1, and the next read supplies the `gain`.
    """

    NONZERO = f"{SCRATCH}nonzero"

    def __init__(self, sublayer: Layer, name: str, one: Sum) -> None:
        length = rational_length(sublayer) or fmpq(1)
        super().__init__(replace(sublayer, norm="unit", square_length=length**2), name)
        self.one, self.gain = one, sublayer.square_length / length**2
        self.vector = Sized([*self.z, (one - Sum.of(self.NONZERO)) * length], length)

    def make(self) -> Iterator[Layer]:
        yield self.made
        hidden, write = {"sign": Sum.of("size")}, {self.NONZERO: Sum.of("sign")}
        yield FeedForward(name=f"{self.name}.nonzero", read={"size": self.size}, hidden=hidden, write=write)

    def clear(self) -> Layer:
        read = Read(self.one, z=self.vector)
        hidden = self.units(read["z"][:-1]) | {self.NONZERO: read.one - read["z"][-1] * (1 / self.vector.length)}
        return read.feed_forward(f"{self.name}.clear", hidden, {channel: -Sum.of(channel) for channel in hidden})


def move_live_flag(layout: Values, name: str) -> Iterator[Layer]:
    """Each position fetches the flag from one block back, and then puts it in place of its own."""
    name, fetched = f"{name}.move", f"{SCRATCH}live"
    read = Read(layout.one, position=layout["position"], back=layout["block_back"], live=Sum.of(LIVE))
    yield read.attention(name, head(name, match(read["back"], read["position"]), {fetched: read.flag("live")}))
    read = Read(layout.one, old=Sum.of(LIVE), new=Sum.of(fetched))
    old, new = Sum.of("old"), Sum.of("new")
    hidden = {"old": read.flag("old"), "new": read.flag("new")}
    yield read.feed_forward(f"{name}.commit", hidden, {LIVE: new - old, fetched: -new})


def feed_forward(layout: Values, sublayer: FeedForward, name: str) -> Iterator[Layer]:
    """The sublayer itself, unless the length of its norm is irrational, since those of the decoder are not."""
    if not has_one_norm(sublayer) or rational_length(sublayer):
        yield replace(sublayer, norm="unit") if has_one_norm(sublayer) else sublayer
        return
    copy = SizedCopy(sublayer, name, layout.one)
    yield from copy.make()
    read = Read(layout.one, copy.gain, z=copy.vector)
    hidden = {unit: substitute(form, copy.by_name(read["z"])) for unit, form in sublayer.hidden.items()}
    yield read.feed_forward(name, hidden, sublayer.write)
    yield copy.clear()


def has_causal_scores(sublayer: Layer) -> bool:
    return isinstance(sublayer, Attention) and any(own.mask == "causal" and own.query for own in sublayer.heads)


def attention(layout: Values, sublayer: Attention, name: str, blocks: int | None) -> Iterator[Layer]:
    """For one norm, and causal or unmasked heads. `blocks` is their number, if that is fixed.

    What a score gains in the decoder is exactly zero at the keys that should compete, so rounding ranks those as it
    does in the encoder.
    """
    copy = SizedCopy(sublayer, name, layout.one)
    yield from copy.make()
    masks = {own.mask for own in sublayer.heads}
    parts: dict[str, Sized | Vector | Sum] = {"z": copy.vector, "cell": layout.flag("cell")}
    if "none" in masks:
        parts["live"] = Sum.of(LIVE)
    if "causal" in masks:
        parts["block"] = layout["own_block"]
    shrinking: Sequence[Layer] = ()
    asked = _asked(sublayer)
    if blocks is None and has_causal_scores(sublayer):
        shrinking, parts["small"] = _shrink(layout, copy, asked)
    yield from shrinking

    read = Read(layout.one, copy.gain, **parts)
    z, cell = copy.by_name(read["z"]), read.flag("cell")
    heads, idle = [], read.one - cell
    for original in sublayer.heads:
        bound = fmpq((spread(original) * copy.vector.length**2).ceil()) if original.query else fmpq(1)
        if original.mask == "none":
            # Cells get the live block. Those before it, and idle positions, get idle positions, which hold zero.
            live = read.flag("live")
            score = [(cell * -bound, read.one + cell - live * 2), (idle * -bound, cell), *own_score(original, z, z)]
        else:
            if original.query:
                # The latest block wins by 1/√((b-1)² + 1) - 1/√(b² + 1) > 1/(b+1)². The first two terms cancel there.
                weight, height = bound * ((blocks or UNSHRUNK) + 1) ** 2, read["block"][1]
                queries = dict(zip(asked, read["small"], strict=False)) if shrinking else z
                score = [(read.one * -weight, height), (height * weight, read.one), *own_score(original, queries, z)]
            else:
                weight, score = fmpq(1), match(read["block"], read["block"])
            score += [(cell * -(2 * weight + bound), idle), (idle * -(2 * weight + bound), cell)]
        write = {channel: substitute(form, z) for channel, form in original.write.items()}
        heads.append(replace(head(original.name, score, write, original.ties), window=original.window))
    yield read.attention(name, *heads)

    yield from map(negated, reversed(shrinking))
    yield copy.clear()
    if "none" in masks:
        yield from move_live_flag(layout, name)


def _asked(sublayer: Attention) -> list[str]:
    """The entries that the queries of its causal heads use."""
    forms = [form for own in sublayer.heads if own.mask == "causal" for form in own.query]
    return list(dict.fromkeys(entry for form in forms for entry in form))


def _shrink(layout: Values, copy: SizedCopy, asked: Sequence[str]) -> tuple[Sequence[Layer], Sized]:
    """Sublayers, and the vector that they write. It begins with the `asked` entries times some ε > 0, which is at most
    1/(k + 1)² in the k-th block after the UNSHRUNK ones. In those it rounds to 1.

    A cell ties with the separators of those k blocks, which hold zero.
    """
    sublayers: list[Layer] = []
    vector, places = copy.vector, [copy.names.index(entry) for entry in asked]
    large, _ = ballast(len(asked))
    for turn in (1, 2):
        name, scratch = f"{copy.name}.shrink{turn}", f"{SCRATCH}shrink{turn}"
        read = Read(layout.one, z=vector, own=layout["own"], cell=layout.flag("cell"), early=layout.flag("early"))
        # `own` is the position in a cell, and elsewhere 0, whose hash is (0, 1).
        score = [*match(read["own"], read["own"]), (read["own"][1] - read.one, read.flag("cell"))]
        score.append((-read.one, read.flag("early")))
        means = {f"{scratch}.mean{k}": read["z"][place] for k, place in enumerate(places)}
        sublayers.append(read.attention(name, head(name, score, means)))
        entries = {channel: Sum.of(channel) for channel in means} | {"ballast": layout.one * large}
        hidden, write = carrying({f"{scratch}.unit{k}": Sum.of(entry) for k, entry in enumerate(entries)})
        sublayers.append(
            FeedForward(name=f"{name}.norm", read=entries, square_length=large**2, hidden=hidden, write=write)
        )
        vector, places = Sized([Sum.of(channel) for channel in write], large), list(range(len(asked)))
    return sublayers, vector
