"""The steps of a construction, before they are packed into sublayers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from flint import fmpq

from ahat.errors import InputError
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Kind, Mask, Ties
from ahat.language.linear import (
    ONE,
    Cell,
    Channel,
    Entry,
    Hidden,
    Linear,
    Read,
    UnitVector,
    channels_of,
    pass_through,
    relu,
)
from ahat.language.tracing import Call, Tracer
from ahat.transformer.hints import Need, Order, Start

if TYPE_CHECKING:
    from ahat.language.builder import Builder

RAW_BESIDE_KEY = (
    "a raw scalar cannot be read here: it would change the norm of everything beside it. Compare it (x > 0), hash it "
    "(m.ratio(x, y)), or write the read yourself (m.read(...))"
)
SCRATCH_AFTER_LOOP = (
    "this uses a value from inside the loop, and those are cleared after each round; keep it in a state, "
    "with s = m.state(...) and s.set(value)"
)


Scaled = tuple[Linear, ...]  # a positive multiple of (a, 1)


@dataclass(frozen=True)
class Intent:
    """What a head is for. It becomes a `Search` among the hints, and has no say in the weights."""

    hashes: tuple[tuple[Scaled, Scaled], ...] = ()  # (query, key)
    tests: tuple[tuple[Linear, Linear], ...] = ()  # the products add up to zero for members alone
    among: Linear | None = None  # 1 or 0
    takes: Ties = "average"
    start: Start | None = None
    needs: Need | None = None
    agreed: tuple[tuple[Kind, tuple[Linear, ...], tuple[str, ...]], ...] = ()  # each with its forms and labels


@dataclass(frozen=True)
class Compared:
    """It becomes a `Comparison` among the hints."""

    left: Scaled
    right: Scaled
    greater: Channel | None
    less: Channel | None
    tie: Order
    source: str


@dataclass(frozen=True)
class Pattern:
    """Where a head attends. The score is the sum of query times key over the pairs."""

    pairs: tuple[tuple[Linear, Linear], ...]
    mask: Mask
    ties: Ties = "average"
    window: Expression | None = None
    temperature: Expression | None = None
    rotary: tuple[Expression, ...] = ()
    intent: Intent | None = field(default=None, compare=False)

    def meant(self, **changes: Any) -> Pattern:
        return replace(self, intent=replace(self.intent or Intent(), **changes))

    @property
    def forms(self) -> list[Linear]:
        return [form for pair in self.pairs for form in pair]


@dataclass(frozen=True)
class Shape:
    """New channels and what is written to them. All kinds but "raw" promise a unit vector."""

    kind: Literal["flag", "symbol", "hash", "vector", "raw"]
    forms: tuple[Linear, ...]
    suffixes: tuple[str, ...] = ()
    spare: Linear | None = None


@dataclass(eq=False)
class Part:
    """A head, or without a pattern some feed-forward writes."""

    writes: dict[Channel, Linear]
    pattern: Pattern | None = None
    name: str | None = None


@dataclass(eq=False)
class Step:
    role: str
    call: Call
    parts: list[Part]
    read: Read | None  # None: the unit vectors that the forms mention, scaled back exactly
    phase: int = 0
    earliest: int = 0  # it does not run before this phase, even if its inputs are ready
    lasting: bool = False  # it is never dropped, and a loop does not undo it
    follows: list[Step] = field(default_factory=list)  # those that must see what this one overwrites
    hashes: list[tuple[Channel, ...]] = field(default_factory=list)

    @property
    def attends(self) -> bool:
        return self.parts[0].pattern is not None

    @property
    def outputs(self) -> list[Channel]:
        return list(dict.fromkeys(channel for part in self.parts for channel in part.writes))

    def place(self, inputs: Iterable[Channel]) -> None:
        self.phase = max([self.earliest, *(channel.phase for channel in inputs)])
        for channel in self.outputs:
            channel.step, channel.phase = self, self.phase

    def inputs(self, outputs: Iterable[Channel] | None = None) -> list[Channel]:
        """The channels that must be read to write these outputs, or all of them."""
        if self.read is not None:
            return channels_of(self.read.forms)
        wanted = None if outputs is None else set(outputs)
        forms: list[Linear] = []
        for part in self.parts:
            if written := [form for channel, form in part.writes.items() if wanted is None or channel in wanted]:
                forms += written + (part.pattern.forms if part.pattern else [])
        channels = dict.fromkeys(x for form in forms for x in form.inputs() if isinstance(x, Channel))
        for vector in dict.fromkeys(channel.vector for channel in channels):
            if vector is not None:
                channels |= dict.fromkeys([*vector.channels, *(vector.spare.channels if vector.spare else [])])
        return list(channels)


@dataclass(eq=False)
class Loop:
    count: Expression
    given_name: str | None
    call: Call
    outer: Loop | None
    start: int  # the first phase of its body
    stop: int = 0  # the phase after it, once it has ended
    name: str | None = None  # in the weights; a model's only loop needs none
    updates: dict[Channel, Linear] = field(default_factory=dict)  # what a round leaves in each state's channel
    states: list[Channel] = field(default_factory=list)  # as they are first written; the outer loop clears them
    counter: dict[Channel, Linear] = field(default_factory=dict)  # the updates of the number of finished rounds


class Graph:
    """The start and the end of each loop cut the author's program into phases, which are numbered from 0.

    A step runs in the first phase that has all its inputs, which can be outside the loop in which it was written.
    """

    def __init__(self, builder: Builder, tracer: Tracer) -> None:
        self.builder, self.tracer = builder, tracer
        self.steps: list[Step] = []
        self.comparisons: list[Compared] = []  # that the author wrote
        self.loop: Loop | None = None  # the innermost that the author's program is in
        self.boundaries: list[Loop] = []  # item k starts or ends between the phases k and k + 1
        self.ended: set[int] = set()  # the phases inside loops that have ended
        self.constant = Channel(Cell(name=ONE), at_start=fmpq(1))
        self.one = self.constant.form
        self.embedding: dict[Cell, Mapping[str, fmpq]] = {}
        self.features: dict[Cell, Expression] = {}
        self.costs: dict[Cell, str] = {}  # for `ahat info`, if the cell is kept
        self._computed: dict[Hashable, tuple[Step, list[tuple[Channel, ...]]]] = {}

    @property
    def phase(self) -> int:
        return len(self.boundaries)

    @property
    def loops(self) -> list[Loop]:
        return list(dict.fromkeys(self.boundaries))

    def error(self, problem: str) -> InputError:
        return self.tracer.error(problem)

    def note_cost(self, channel: Channel, cost: str) -> None:
        assert self.tracer.call is not None
        self.costs.setdefault(channel.cell, f"{self.tracer.call.source}: {cost}")

    def compute(
        self, role: str, shapes: Sequence[Shape], pattern: Pattern | None = None, *, fresh: bool = False
    ) -> list[tuple[Channel, ...]]:
        """The channels of a step that writes these shapes. Unless `fresh`, the same step is made only once."""
        key = (tuple(shapes), pattern, object() if fresh else None)
        if key not in self._computed:
            outputs = [_allocate(shape) for shape in shapes]
            writes = {
                channel: form
                for shape, channels in zip(shapes, outputs, strict=True)
                for channel, form in zip(channels, shape.forms, strict=True)
            }
            step = self.add(role, [Part(writes, pattern)])
            step.hashes = [channels for shape, channels in zip(shapes, outputs, strict=True) if shape.kind == "hash"]
            if pattern is not None and pattern.mask == "causal":
                for channel, form in writes.items():
                    channel.at_start = form.at_start
            self._computed[key] = step, outputs
        step, outputs = self._computed[key]
        assert self.tracer.call is not None
        self.tracer.call.steps.append(step)
        return outputs

    def add(self, role: str, parts: list[Part], *, lasting: bool = False) -> Step:
        assert self.tracer.call is not None
        step = Step(
            role, self.tracer.call, parts, self._read_of(parts), earliest=self.phase if lasting else 0, lasting=lasting
        )
        inputs = step.inputs()
        self.check_available(inputs)
        step.place(inputs)
        for channel in inputs:
            channel.cell.readers.append(step)
        self.steps.append(step)
        return step

    def check_available(self, channels: Iterable[Channel]) -> None:
        for channel in channels:
            if channel.phase in self.ended:
                raise self.error(SCRATCH_AFTER_LOOP)
            if channel.version != channel.cell.version:
                raise self.error(
                    "this uses what a register held before it was written to, or before a loop began or ended; "
                    "form the expression again from the register"
                )

    def _read_of(self, parts: list[Part]) -> Read | None:
        forms: list[Linear] = []
        for part in parts:
            scores = part.pattern.forms if part.pattern else []
            for form in (*part.writes.values(), *scores):
                if any(isinstance(x, Hidden) == (part.pattern is not None) for x in form.terms):
                    raise self.error(
                        "a head cannot use m.relu(...); write it out with m.feed_forward(...) first"
                        if part.pattern
                        else "a feed-forward sublayer writes only hidden units; write m.relu(x) - m.relu(-x) for x"
                    )
                forms.append(form)
        inputs = [x for form in forms for x in form.inputs()]
        reads = {x.read if isinstance(x, Entry) else None for x in inputs}
        if len(reads) > 1:
            raise self.error(
                "a sublayer has one read; pass everything that it uses, constants included, to one m.read(...)"
            )
        if any(isinstance(x, Channel) and x.vector is None and x is not self.constant for x in inputs):
            raise self.error(RAW_BESIDE_KEY)
        return next(iter(reads), None)

    def normalise(self, *forms: Linear, kind: Literal["hash", "vector"] = "hash") -> tuple[Linear, ...]:
        shape = Shape(kind, tuple(map(pass_through, Read.unit(*forms).entries)))
        return tuple(channel.form for channel in self.compute("hash" if kind == "hash" else "norm", [shape])[0])

    def gated(self, form: Linear, flag: Linear) -> Linear:
        """In hidden units: a form that lies in [-1, 1] where the 0/1 flag is 1, and zero elsewhere."""
        return relu(form + flag - self.one) - relu(-form + flag - self.one)


def _allocate(shape: Shape) -> tuple[Channel, ...]:
    count = len(shape.forms)
    suffixes = shape.suffixes or (("",) if count == 1 else tuple(map(str, range(count))))
    channels = tuple(Channel(Cell(suffix)) for suffix in suffixes)
    if shape.kind != "raw":
        UnitVector(channels, shape.kind, shape.spare)
    return channels
