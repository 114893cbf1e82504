"""A transformer as rational weights that do not depend on the input's length."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from flint import fmpq

from ahat.display import Displayed
from ahat.errors import InputError, authors_code
from ahat.expressions.expression import Expression
from ahat.expressions.intervals import doubtful
from ahat.transformer.hints import Hints

MAX_POSITIONS = 2**26
MAX_ROUNDS = 2**22

Form = Mapping[str, fmpq]
Mask = Literal["causal", "strict", "future", "strict-future", "none"]
Ties = Literal["average", "leftmost", "rightmost"]
Norm = Literal["unit", "none"] | tuple[tuple[str, ...], ...]
ReadoutAt = Literal["last", "first", "each", "tail"]
Block = Literal["setup", "loop", "final"]
Word = tuple[str, ...]
Output = str | list[str | None] | None


@dataclass(frozen=True, kw_only=True)
class Head:
    write: Mapping[str, Form]
    query: tuple[Form, ...] = ()
    key: tuple[Form, ...] = ()
    mask: Mask = "causal"
    ties: Ties = "average"
    name: str | None = None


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
        if self.norm == "unit":
            return (tuple(self.read),)
        return () if self.norm == "none" else self.norm


@dataclass(frozen=True, kw_only=True)
class FeedForward(Sublayer):
    hidden: Mapping[str, Form]
    write: Mapping[str, Form]


@dataclass(frozen=True, kw_only=True)
class Attention(Sublayer):
    heads: tuple[Head, ...]


Layer = FeedForward | Attention


def written(sublayer: Layer) -> list[str]:
    """The channels to which a sublayer adds."""
    if isinstance(sublayer, FeedForward):
        return list(sublayer.write)
    return list(dict.fromkeys(channel for head in sublayer.heads for channel in head.write))


class Step(NamedTuple):
    """One run of one sublayer. Rounds count from 1, and `round` is 0 outside the loop."""

    block: Block
    number: int
    round: int = 0

    @property
    def place(self) -> str:
        return f"{self.block}[{self.number}]"

    @property
    def opens_round(self) -> bool:
        return (self.block, self.number) == ("loop", 0)


@dataclass(frozen=True)
class Extent:
    """What the input's length fixes: the positions `first`..`last`, and the number of rounds."""

    n: int
    first: int
    last: int
    padding: int
    loops: int

    @property
    def positions(self) -> range:
        return range(self.first, self.last + 1)


@dataclass(frozen=True, kw_only=True)
class Transformer(Displayed):
    alphabet: tuple[str, ...]
    embedding: Mapping[str, Form]
    readout: Mapping[str, Form]
    name: str = "model"
    bos: str | None = "$"
    eos: str | None = None
    pad: str | None = "_"
    position: Mapping[str, Expression] = field(default_factory=dict)
    padding: Expression = field(default_factory=lambda: Expression("0", ("n",), "padding"))
    loops: Expression = field(default_factory=lambda: Expression("0", ("n",), "loops"))
    setup: tuple[Layer, ...] = ()
    loop: tuple[Layer, ...] = ()
    final: tuple[Layer, ...] = ()
    readout_at: ReadoutAt = "last"
    hints: Hints = field(default_factory=Hints)

    @property
    def blocks(self) -> dict[Block, tuple[Layer, ...]]:
        return {"setup": self.setup, "loop": self.loop, "final": self.final}

    @property
    def sublayers(self) -> dict[str, Layer]:
        """Every sublayer by its place, such as `setup[2]`."""
        return {f"{name}[{k}]": sublayer for name, block in self.blocks.items() for k, sublayer in enumerate(block)}

    @property
    def heads(self) -> dict[str, Head]:
        """Every head by its place, such as `setup[2].heads[0]`."""
        return {
            f"{place}.heads[{k}]": head
            for place, sublayer in self.sublayers.items()
            if isinstance(sublayer, Attention)
            for k, head in enumerate(sublayer.heads)
        }

    @property
    def channels(self) -> list[str]:
        """Every channel, in the order in which they are first written."""
        names = [channel for form in self.embedding.values() for channel in form]
        names += self.position
        names += [channel for block in self.blocks.values() for sublayer in block for channel in written(sublayer)]
        return list(dict.fromkeys(names))

    @property
    def looped(self) -> list[str]:
        """The channels that the loop writes."""
        return list(dict.fromkeys(channel for sublayer in self.loop for channel in written(sublayer)))

    def letters(self, word: Iterable[str]) -> list[int]:
        """Each token's index in the alphabet."""
        index = {token: k for k, token in enumerate(self.alphabet)}
        return [index[token] for token in word]

    def sublayer(self, step: Step) -> Layer:
        return self.blocks[step.block][step.number]

    def steps(self, loops: int) -> Iterator[Step]:
        yield from (Step("setup", k) for k in range(len(self.setup)))
        if self.loop:
            yield from (Step("loop", k, t) for t in range(1, loops + 1) for k in range(len(self.loop)))
        yield from (Step("final", k) for k in range(len(self.final)))

    def extent(self, n: int) -> Extent:
        if not 0 <= n < MAX_POSITIONS:
            raise InputError(f"n = {n} is not a length between 0 and the limit of {MAX_POSITIONS - 1:,}")
        padding, loops = self.padding.whole(n=n), self.loops.whole(n=n)
        last = n + (self.eos is not None) + padding
        if last > MAX_POSITIONS:
            raise self.padding.error(f"the sequence exceeds the limit of {MAX_POSITIONS:,} positions", {"n": n})
        if loops > MAX_ROUNDS:
            raise self.loops.error(f"this exceeds the limit of {MAX_ROUNDS:,} rounds", {"n": n})
        return Extent(n, 1 if self.bos is None else 0, last, padding, loops)

    def check_positions(self, extent: Extent) -> None:
        """Raises if a position embedding has no value somewhere, even at a position that nothing reads."""
        for expression in self.position.values():
            for i in doubtful(expression, "i", extent.positions, N=extent.last):
                expression.value(i=i, N=extent.last, n=extent.n)

    def read_positions(self, extent: Extent) -> range:
        """Where the output is read. An empty sequence has no such position."""
        match self.readout_at:
            case "last":
                return extent.positions[-1:]
            case "first":
                return extent.positions[:1]
            case "each":
                return range(1, extent.n + 1)
            case "tail":
                return range(extent.last - extent.n + 1, extent.last + 1)

    def depth(self, extent: Extent) -> int:
        """How many steps a run takes."""
        return len(self.setup) + len(self.loop) * extent.loops + len(self.final)

    @property
    def outputs_list(self) -> bool:
        return self.readout_at in ("each", "tail")


@runtime_checkable
class Buildable(Protocol):
    def build(self) -> Transformer: ...


Model = Transformer | Buildable


def weights(model: Model) -> Transformer:
    if not isinstance(model, Transformer | Buildable):
        raise InputError(f"a model is a construction or what ahat.load returns, not {type(model).__name__}")
    with authors_code():
        return model if isinstance(model, Transformer) else model.build()
