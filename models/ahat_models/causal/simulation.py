"""The encoder's sublayers, run in all blocks at once by causal heads.

The invariant: from the live block on, each cell holds the encoder's stream at the position that it copies, and at
idle positions the encoder's channels are zero. A feed-forward sublayer keeps it as it stands. A causal head attends
within its own block. An unmasked head attends to the live block, which every later block sees whole; that block is
then spent, and the flag moves on.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flint import fmpq

from ahat import Attention, FeedForward, Form, Head, Layer
from ahat_models.causal.layout import Values
from ahat_models.forms import Read, Score, Sum, Vector, carrying, has_one_norm, head, match, substitute, total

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


class UnitCopy(Copy):
    """A read under one norm, made a unit vector even where it is zero. It can be read beside flags and hashes."""

    NONZERO = f"{SCRATCH}nonzero"

    def __init__(self, sublayer: Layer, name: str, one: Sum) -> None:
        super().__init__(replace(sublayer, norm="unit", square_length=fmpq(1)), name)
        self.one, self.vector = one, [*self.z, one - Sum.of(self.NONZERO)]

    def make(self) -> Iterator[Layer]:
        yield self.made
        hidden, write = {"sign": Sum.of("size")}, {self.NONZERO: Sum.of("sign")}
        yield FeedForward(name=f"{self.name}.nonzero", read={"size": self.size}, hidden=hidden, write=write)

    def clear(self) -> Layer:
        read = Read(self.one, z=self.vector)
        hidden = self.units(read["z"][:-1]) | {self.NONZERO: read.one - read["z"][-1]}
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
    """The sublayer itself, but with the length of its norm in the weights, since the decoder's norms all have 1."""
    gain = sublayer.square_length
    if not has_one_norm(sublayer):
        yield sublayer
        return
    if (gain.p * gain.q).is_square():
        length = fmpq((gain.p * gain.q).isqrt(), gain.q)
        write = {channel: Sum(form) * length for channel, form in sublayer.write.items()}
        yield replace(sublayer, norm="unit", square_length=fmpq(1), write=write)
        return
    copy = UnitCopy(sublayer, name, layout.one)
    yield from copy.make()
    read = Read(layout.one, gain, z=copy.vector)
    hidden = {unit: substitute(form, copy.by_name(read["z"])) for unit, form in sublayer.hidden.items()}
    yield read.feed_forward(name, hidden, sublayer.write)
    yield copy.clear()


def has_causal_scores(sublayer: Layer) -> bool:
    return isinstance(sublayer, Attention) and any(own.mask == "causal" and own.query for own in sublayer.heads)


def attention(layout: Values, sublayer: Attention, name: str, blocks: int | None) -> Iterator[Layer]:
    """For one norm, and causal or unmasked heads. `blocks` is their number, if that is fixed."""
    copy = UnitCopy(sublayer, name, layout.one)
    yield from copy.make()
    masks = {own.mask for own in sublayer.heads}
    parts: dict[str, Vector | Sum] = {"z": copy.vector, "cell": layout.flag("cell")}
    if "none" in masks:
        parts["live"] = Sum.of(LIVE)
    if "causal" in masks:
        parts["block"] = layout["block"]
    shrinking: Sequence[Layer] = ()
    if blocks is None and has_causal_scores(sublayer):
        shrinking, parts["small"] = _shrink(layout, copy)
    yield from shrinking

    read = Read(layout.one, sublayer.square_length, **parts)
    z, cell = copy.by_name(read["z"]), read.flag("cell")
    heads = []
    for original in sublayer.heads:
        bound = spread(original)
        if original.mask == "none":
            # Cells get the live block. Those before it, and idle positions, get idle positions, which hold zero.
            score = [*own_score(original, z, z), (cell * (2 * bound), read.flag("live")), (read.one * -bound, cell)]
        else:
            if shrinking and original.query:
                # The latest block wins by 1/√((b-1)² + 1) - 1/√(b² + 1) > 1/(b+1)², and the query is smaller.
                weight = bound
                score = [*own_score(original, copy.by_name(read["small"]), z), (read.one * -weight, read["block"][1])]
            else:
                # Different hashes of 1..B have a product below 1 - 1/(2(B² + 1)²).
                weight = bound * 2 * (blocks**2 + 1) ** 2 if blocks and original.query else fmpq(1)
                score = [*own_score(original, z, z), *match(read["block"], read["block"], weight)]
            score.append(((cell * 2 - read.one) * (2 * weight + bound), cell))
        write = {channel: substitute(form, z) for channel, form in original.write.items()}
        heads.append(replace(head(original.name, score, write, original.ties), window=original.window))
    yield read.attention(name, *heads)

    yield from map(negated, reversed(shrinking))
    yield copy.clear()
    if "none" in masks:
        yield from move_live_flag(layout, name)


def _shrink(layout: Values, copy: UnitCopy) -> tuple[Sequence[Layer], Vector]:
    """Sublayers, and the unit vector that they write: in block b it begins with εz, for an ε between 0 and 1/(b+2)².

    A cell ties with the idle positions before it. They hold zero, and they include the start and b separators.
    """
    sublayers: list[Layer] = []
    vector = copy.vector
    for turn in (1, 2):
        name, scratch = f"{copy.name}.shrink{turn}", f"{SCRATCH}shrink{turn}"
        read = Read(layout.one, z=vector, own=layout["own"], cell=layout.flag("cell"))
        # `own` is the position in a cell, and elsewhere 0, whose hash is (0, 1).
        score = [*match(read["own"], read["own"]), (read["own"][1] - read.one, read.flag("cell"))]
        means = {f"{scratch}.mean{k}": x for k, x in enumerate(read["z"][:-1])}
        sublayers.append(read.attention(name, head(name, score, means)))
        entries = {channel: Sum.of(channel) for channel in means} | {"one": layout.one}
        hidden, write = carrying({f"{scratch}.unit{k}": Sum.of(entry) for k, entry in enumerate(entries)})
        sublayers.append(FeedForward(name=f"{name}.norm", read=entries, hidden=hidden, write=write))
        vector = [Sum.of(channel) for channel in write]
    return sublayers, vector
