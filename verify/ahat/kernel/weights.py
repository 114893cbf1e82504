"""A transformer as rational weights that do not depend on the input's length, and the order in which it runs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple, Self

from flint import fmpq

from ahat.kernel.errors import InputError
from ahat.kernel.exact import Real, reciprocal, sign
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.expression import Expression

MAX_POSITIONS = 2**26
MAX_ROUNDS = 2**22  # of a loop, times those of the loops around it
MAX_STEPS = 2**22  # of decoding
MAX_GRID_BITS = 2**14

Form = Mapping[str, fmpq]
Mask = Literal["causal", "strict", "future", "strict-future", "none"]
View = Mask | tuple[int, int]  # what a position sees: a mask, or the offsets of a window within one
GridKind = Literal["fixed", "float"]
Ties = Literal["average", "leftmost", "rightmost"]
Norm = Literal["unit", "none"] | tuple[tuple[str, ...], ...]
ReadoutAt = Literal["last", "first", "each", "tail"]
Kind = Literal["flag", "hash", "symbol", "raw"]
Word = tuple[str, ...]
Output = str | list[str | None] | None

# The first and the last position that i sees, as offsets from i. None is that end of the sequence.
MASKS: Mapping[Mask, tuple[int | None, int | None]] = {
    "causal": (None, 0),
    "strict": (None, -1),
    "future": (0, None),
    "strict-future": (1, None),
    "none": (None, None),
}


def offsets(view: View) -> tuple[int | None, int | None]:
    return MASKS[view] if isinstance(view, str) else view


def visible(view: View, i: int, size: int) -> slice:
    """The indices into a sequence of `size` that index i sees."""
    first, last = offsets(view)
    return slice(0 if first is None else max(i + first, 0), size if last is None else min(i + last + 1, size))


@dataclass(frozen=True, kw_only=True)
class Value:
    """A way to read channels.

    A flag is one form that is +1 or -1; a hash of a is two, (a, 1)/√(a² + 1); a symbol is one 0/1 form for each of its
    `labels`; a raw scalar is one form.
    """

    kind: Kind
    forms: tuple[Form, ...]
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Head:
    write: Mapping[str, Form]
    query: tuple[Form, ...] = ()
    key: tuple[Form, ...] = ()
    mask: Mask = "causal"
    ties: Ties = "average"
    name: str | None = None
    # These are expressions in n.
    temperature: Expression | None = None  # with one, positions weigh exp(score / temperature)
    window: Expression | None = None  # i sees j only if |i - j| is less
    rotary: tuple[Expression, ...] = ()  # at position i, the k-th pair in a query or key is turned by i times the k-th

    def view(self, n: int) -> View:
        if self.window is None:
            return self.mask
        if not (width := min(self.window.whole(n=n), 2 * MAX_POSITIONS)):
            raise self.window.error("a window is at least 1", {"n": n})
        first, last = MASKS[self.mask]
        return 1 - width if first is None else first, width - 1 if last is None else last

    def sharpness(self, n: int) -> Real | None:
        """One over the temperature."""
        if self.temperature is None:
            return None
        if sign(temperature := self.temperature.value(n=n)) <= 0:
            raise self.temperature.error("a temperature is positive", {"n": n})
        return reciprocal(temperature)

    def angles(self, n: int) -> tuple[Real, ...]:
        return tuple(angle.value(n=n) for angle in self.rotary)


@dataclass(frozen=True, kw_only=True)
class Rounding:
    bits: Expression  # in n
    grid: GridKind = "fixed"

    def at(self, n: int) -> Grid:
        if not (least := int(self.grid == "float")) <= (bits := self.bits.whole(n=n)) <= MAX_GRID_BITS:
            raise self.bits.error(f"the bits of a {self.grid} grid are from {least} to {MAX_GRID_BITS:,}", {"n": n})
        return Grid(bits, self.grid == "float")


@dataclass(frozen=True, kw_only=True)
class Generation:
    """A label in `stop` is the output. Another is appended to the sequence, at most `steps` times, for one more run."""

    steps: Expression  # in n
    stop: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Sublayer:
    read: Mapping[str, Form]
    norm: Norm = "unit"
    square_length: fmpq = field(default_factory=lambda: fmpq(1))
    name: str | None = None
    source: str | None = None  # the author's FILE:LINE

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """The lists of read names that are normalised, each by itself."""
        return (tuple(self.read),) if self.norm == "unit" else () if self.norm == "none" else self.norm


@dataclass(frozen=True, kw_only=True)
class FeedForward(Sublayer):
    hidden: Mapping[str, Form]
    write: Mapping[str, Form]


@dataclass(frozen=True, kw_only=True)
class Attention(Sublayer):
    heads: tuple[Head, ...]


Layer = FeedForward | Attention


@dataclass(frozen=True, kw_only=True)
class Repeat:
    count: Expression  # in n
    body: tuple[Layer | Repeat, ...]
    name: str | None = None
    source: str | None = None


Item = Layer | Repeat


def written(item: Item) -> list[str]:
    """The channels to which a sublayer, or anything in a repeat, adds."""
    if isinstance(item, FeedForward):
        return list(item.write)
    parts = map(written, item.body) if isinstance(item, Repeat) else (head.write for head in item.heads)
    return list(dict.fromkeys(channel for part in parts for channel in part))


@dataclass(frozen=True, eq=False)
class Node:
    """An item at its place in a model, such as `setup[2].body[0]`. The block `loop` is a repeat at that place."""

    place: str
    item: Item
    around: tuple[str, ...]  # the places of the loops that contain it, outermost first
    body: tuple[Node, ...]


def _node(place: str, item: Item, around: tuple[str, ...] = ()) -> Node:
    inside, prefix = item.body if isinstance(item, Repeat) else (), place if place == "loop" else f"{place}.body"
    return Node(place, item, around, tuple(_node(f"{prefix}[{k}]", x, (*around, place)) for k, x in enumerate(inside)))


class Step(NamedTuple):
    """One run of the sublayer at a place, in a round of each loop around it. Rounds count from 1."""

    place: str
    rounds: tuple[int, ...] = ()


class Boundary(NamedTuple):
    """The loop at a place has finished `rounds[-1]` rounds, from 0 on. The other rounds are of the loops around it."""

    place: str
    rounds: tuple[int, ...] = ()


START, END = Boundary("embedding"), Boundary("end")  # of a whole run
Point = Step | Boundary


@dataclass(frozen=True)
class Extent:
    """What the input's length fixes: the positions `first`..`last`, the number of rounds of each loop, and any grid."""

    n: int
    first: int
    last: int
    padding: int
    rounds: Mapping[str, int] = field(hash=False)  # by the loop's place
    grid: Grid | None = None
    budget: int = 0  # the most tokens that decoding may append
    generated: Word = ()  # those that it has appended so far, which end at `last`

    @property
    def positions(self) -> range:
        return range(self.first, self.last + 1)

    def each_round(self, loop: Node) -> range:
        return range(1, self.rounds[loop.place] + 1)


@dataclass(frozen=True, kw_only=True)
class Weights:
    """The fields are the keys of a weights file. Engines go by `tree`, in which no block is special."""

    alphabet: tuple[str, ...]
    embedding: Mapping[str, Form]
    readout: Mapping[str, Form]
    bos: str | None = "$"
    eos: str | None = None
    pad: str | None = "_"
    position: Mapping[str, Expression] = field(default_factory=dict)
    padding: Expression = field(default_factory=lambda: Expression("0", ("n",), "padding"))
    loops: Expression = field(default_factory=lambda: Expression("0", ("n",), "loops"))
    setup: tuple[Item, ...] = ()
    loop: tuple[Item, ...] = ()
    final: tuple[Item, ...] = ()
    readout_at: ReadoutAt = "last"
    round: Rounding | None = None
    generate: Generation | None = None

    @cached_property
    def tree(self) -> tuple[Node, ...]:
        return (
            *(_node(f"setup[{k}]", item) for k, item in enumerate(self.setup)),
            *([_node("loop", Repeat(count=self.loops, body=self.loop))] if self.loop else []),
            *(_node(f"final[{k}]", item) for k, item in enumerate(self.final)),
        )

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """Every node of the tree by its place, in the order of the file."""

        def below(nodes: Iterable[Node]) -> Iterator[Node]:
            return (found for node in nodes for found in (node, *below(node.body)))

        return {node.place: node for node in below(self.tree)}

    @cached_property
    def sublayers(self) -> Mapping[str, Layer]:
        return {place: node.item for place, node in self.nodes.items() if not isinstance(node.item, Repeat)}

    @cached_property
    def repeats(self) -> Mapping[str, Repeat]:
        return {place: node.item for place, node in self.nodes.items() if isinstance(node.item, Repeat)}

    @cached_property
    def heads(self) -> Mapping[str, Head]:
        """Every head by its place, such as `setup[2].heads[0]`."""
        lists = ((place, own.heads) for place, own in self.sublayers.items() if isinstance(own, Attention))
        return {f"{place}.heads[{k}]": head for place, heads in lists for k, head in enumerate(heads)}

    @property
    def channels(self) -> list[str]:
        """Every channel, in the order in which they are first written."""
        names = [channel for form in self.embedding.values() for channel in form]
        names += self.position
        names += [channel for sublayer in self.sublayers.values() for channel in written(sublayer)]
        return list(dict.fromkeys(names))

    def with_rounds(self, place: str, count: Expression) -> Self:
        """The same model, but for the number of rounds of one loop."""

        def changed(node: Node) -> Item:
            if not isinstance(node.item, Repeat):
                return node.item
            own = count if node.place == place else node.item.count
            return replace(node.item, count=own, body=tuple(map(changed, node.body)))

        if place == "loop":
            return replace(self, loops=count)
        setup, loop, final = (
            tuple(changed(self.nodes[f"{name}[{k}]"]) for k in range(len(block)))
            for name, block in (("setup", self.setup), ("loop", self.loop), ("final", self.final))
        )
        return replace(self, setup=setup, loop=loop, final=final)

    def letters(self, word: Iterable[str]) -> list[int]:
        """Each token's index in the alphabet."""
        index = {token: k for k, token in enumerate(self.alphabet)}
        return [index[token] for token in word]

    def extent(self, n: int) -> Extent:
        if not 0 <= n < MAX_POSITIONS:
            raise InputError(f"n = {n} is not a length between 0 and the limit of {MAX_POSITIONS - 1:,}")
        padding, rounds = self.padding.whole(n=n), {"loop": self.loops.whole(n=n)}
        last = n + (self.eos is not None) + padding
        if last > MAX_POSITIONS:
            raise self.padding.error(f"the sequence exceeds the limit of {MAX_POSITIONS:,} positions", {"n": n})
        for place, repeat in self.repeats.items():
            rounds[place] = repeat.count.whole(n=n)
            if prod(rounds[loop] for loop in (*self.nodes[place].around, place)) > MAX_ROUNDS:
                raise repeat.count.error(f"this exceeds the limit of {MAX_ROUNDS:,} rounds", {"n": n})
        self.head_settings(n)  # each must have a value, even where no run reaches it
        budget = self.generate.steps.whole(n=n) if self.generate else 0
        if self.generate and budget > MAX_STEPS:
            raise self.generate.steps.error(f"this exceeds the limit of {MAX_STEPS:,} steps", {"n": n})
        grid = self.round.at(n) if self.round else None
        return Extent(n, int(self.bos is None), last, padding, rounds, grid, budget)

    def following(self, extent: Extent, label: Output) -> Extent | None:
        """That of the next run, if decoding goes on after one that gave this label."""
        goes_on = label is not None and self.answer(label) is None and len(extent.generated) < extent.budget
        return replace(extent, last=extent.last + 1, generated=(*extent.generated, str(label))) if goes_on else None

    @property
    def looks_ahead(self) -> bool:
        """Whether a position may learn of later ones, through a mask or through N."""
        names = (getattr(node, "id", "") for own in self.position.values() for node in ast.walk(own.tree))
        return "N" in names or any(head.mask not in ("causal", "strict") for head in self.heads.values())

    def answer(self, label: Output) -> Output:
        """The output, given what the last run reads out."""
        return None if self.generate and label not in self.generate.stop else label

    def head_settings(self, n: int) -> tuple[object, ...]:
        """What the length decides about the heads."""
        heads = [head for head in self.heads.values() if head.window or head.temperature or head.rotary]
        return tuple((head.view(n), head.sharpness(n), head.angles(n)) for head in heads)

    def walk(self, each_round: Callable[[Node], Iterable[int]]) -> Iterator[Point]:
        """The points of a run, in order. A loop's next round is asked for only once the one before has been walked."""

        def through(nodes: Iterable[Node], rounds: tuple[int, ...]) -> Iterator[Point]:
            for node in nodes:
                if not isinstance(node.item, Repeat):
                    yield Step(node.place, rounds)
                    continue
                yield Boundary(node.place, (*rounds, 0))
                for t in each_round(node):
                    yield from through(node.body, (*rounds, t))
                    yield Boundary(node.place, (*rounds, t))

        yield START
        yield from through(self.tree, ())
        yield END

    def steps(self, extent: Extent) -> Iterator[Step]:
        return (point for point in self.walk(extent.each_round) if isinstance(point, Step))

    def runs(self, place: str, extent: Extent) -> int:
        """How often a run reaches a place."""
        return prod(extent.rounds[loop] for loop in self.nodes[place].around)

    def depth(self, extent: Extent) -> int:
        """How many steps a run takes."""
        return sum(self.runs(place, extent) for place in self.sublayers)

    def read_positions(self, extent: Extent) -> range:
        """Where the output is read. An empty sequence has no such position."""
        at, each, tail = extent.positions, range(1, extent.n + 1), range(extent.last - extent.n + 1, extent.last + 1)
        return {"last": at[-1:], "first": at[:1], "each": each, "tail": tail}[self.readout_at]

    @property
    def outputs_list(self) -> bool:
        return self.readout_at in ("each", "tail")
