"""A model's run as terms: the stream at each point, and what a loop carries from one round into the next."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from ahat.derive.stream import Derivation, Stream
from ahat.kernel.moments import counters
from ahat.kernel.weights import START, Extent, Node, Point, Step
from ahat.logic import build
from ahat.logic.terms import Term


class Oracular(Protocol):
    def holds(self, fact: Term) -> bool: ...


class Frame(Oracular, Protocol):
    """An engine's values of terms, for words of one length, in one round of each loop."""

    extent: Extent

    def next_round(self, loop: str, t: int, slots: Mapping[Term, Term]) -> Self:
        """The frame of a loop's round t. Each of its slots has there the value that its term has in this frame."""

    def same_slots(self, following: Self, slots: Mapping[Term, Term]) -> bool:
        """Whether the slots are sure to have the same values in both frames."""


O = TypeVar("O", bound=Oracular)  # noqa: E741
F = TypeVar("F", bound=Frame)


class Stage(NamedTuple, Generic[O]):
    """One point of a run. The terms of its streams, and of its `rounds`, have their values in `frame`."""

    point: Point
    frame: O
    round_start: Stream  # at a loop's boundary
    before: Stream
    after: Stream
    rounds: Mapping[str, Term]  # the variables that count them

    @property
    def step(self) -> Step | None:
        return self.point if isinstance(self.point, Step) else None


class Walk(Generic[O]):
    """The stream so far. A subclass says how a loop's rounds are entered."""

    def __init__(self, derivation: Derivation, frame: O) -> None:
        self.derivation, self.model, self.frame = derivation, derivation.model, frame
        self.stream = derivation.embedding
        # By the loop's place: the stream when its round began, and how many rounds have begun.
        self.starts: dict[str, Stream] = {}
        self.begun: dict[str | None, Term] = {None: build.ZERO}

    def each_round(self, loop: Node) -> Iterator[int]:
        """Sets the stream and the frame for each round, before it is walked."""
        raise NotImplementedError

    def stages(self) -> Iterator[Stage[O]]:
        return map(self.visit, self.model.walk(self.each_round))

    def steps(self) -> Iterator[Stage[O]]:
        """The embedding, and each sublayer's run."""
        return (stage for stage in self.stages() if stage.step or stage.point is START)

    def stage(self, point: Point, before: Stream, after: Stream) -> Stage[O]:
        rounds = {name: self.begun[loop] for name, loop in counters(self.model, point.place).items()}
        return Stage(point, self.frame, self.starts.get(point.place, after), before, after, rounds)

    def visit(self, point: Point) -> Stage[O]:
        before = self.stream
        if isinstance(point, Step):
            self.stream = self.derivation.advance(point.place, before, self.frame.holds)
        elif point.rounds[-1:] == (0,):
            self.starts[point.place], self.begun[point.place] = before, build.ZERO
        return self.stage(point, before, self.stream)


class Round(NamedTuple):
    """What `Frame.next_round` takes."""

    loop: str
    t: int
    slots: Mapping[Term, Term]


class Program(NamedTuple):
    """A run's label as a term, in the last of some rounds."""

    rounds: Sequence[Round]
    label: Term


class Unrolling(Walk[F]):
    """Walks every round. From the second on they have the same terms, in the loop's clock and slots."""

    def __init__(self, derivation: Derivation, frame: F, skips: bool = False) -> None:
        """With `skips`, once a round has changed nothing the remaining ones are left out."""
        super().__init__(derivation.at(frame.extent), frame)
        self.skips = skips
        self._entered: list[Round] = []

    def program(self) -> Program:
        """Once a model that decodes has been walked."""
        return Program(self._entered, self.derivation.label(self.stream))

    def each_round(self, loop: Node) -> Iterator[int]:
        place, entry = loop.place, self.stream
        for t in self.frame.extent.each_round(loop):
            carried, slots = self.derivation.carry(place, entry, self.stream)
            following = self.frame.next_round(place, t, slots)
            if self.skips and t > 1 and carried == self.starts[place] and self.frame.same_slots(following, slots):
                break
            self._entered += [Round(place, t, slots)] if self.model.generate else ()
            self.stream = self.starts[place] = carried
            self.frame, self.begun[place] = following, build.clock(place)
            yield t
        self.begun[place] = build.const(self.frame.extent.rounds[place])
