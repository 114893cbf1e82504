"""The points of a run on one word, and what a claim can see at each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ahat.kernel import reference
from ahat.kernel.exact import Real, total
from ahat.kernel.formulas import Expr
from ahat.kernel.meaning import Meaning
from ahat.kernel.reference import Cell, Pattern
from ahat.kernel.weights import END, START, Attention, Extent, Head, Point, Step, Weights, Word

Stream = Sequence[Cell]


def loops_at(model: Weights, place: str) -> tuple[str, ...]:
    """The loops whose rounds a point at this place has, outermost first."""
    return (*model.nodes[place].around, *[place] * (place in model.repeats)) if place in model.nodes else ()


def counters(model: Weights, place: str) -> dict[str, str | None]:
    """The variables that count rounds at a place, each with its loop. With None it is 0.

    t counts those of the innermost loop, or outside all loops, of the last one before. A loop's name counts its own.
    """
    if loops := loops_at(model, place):
        names = {loop: "loop" if loop == "loop" and loops[1:] else model.repeats[loop].name for loop in loops}
        return {**{name: loop for loop, name in names.items() if name}, "t": loops[-1]}
    places = [START.place, *(node.place for node in model.tree), END.place]
    return {"t": next((own for own in reversed(places[: places.index(place)]) if own in model.repeats), None)}


def rounds_at(model: Weights, point: Point, extent: Extent) -> dict[str, int]:
    """The values of the `counters`."""
    begun = {**extent.rounds, **dict(zip(loops_at(model, point.place), point.rounds, strict=True))}
    return {name: 0 if loop is None else begun[loop] for name, loop in counters(model, point.place).items()}


@dataclass
class Moment:
    model: Weights
    word: Word
    extent: Extent
    point: Point
    step: Step | None  # the latest, which took the stream from `before` to `after`
    before: Stream
    after: Stream
    round_start: Stream  # at the end of a loop's round: the stream when that round began
    of_word: Meaning
    _patterns: dict[int, Pattern] = field(default_factory=dict)

    @cached_property
    def _meaning(self) -> tuple[Meaning, Mapping[str, int]]:
        return self.of_word.reading(self.after), rounds_at(self.model, self.point, self.extent)

    def value(self, e: Expr, i: int, j: int = 0) -> Any:
        meaning, rounds = self._meaning
        return meaning.value(e, {**rounds, "i": i, "j": j})

    @property
    def heads(self) -> Sequence[Head]:
        sublayer = self.step and self.model.sublayers[self.step.place]
        return sublayer.heads if isinstance(sublayer, Attention) else ()

    def pattern(self, head: int) -> Pattern:
        assert self.step is not None
        if head not in self._patterns:
            read = reference.Applied(self.model.sublayers[self.step.place], self.extent.grid).read(self.before)
            self._patterns[head] = Pattern(self.heads[head], *read, self.extent)
        return self._patterns[head]

    def winners(self, head: int, i: int) -> set[int]:
        return set((self.pattern(head).winners(i - self.extent.first) + self.extent.first).tolist())

    def square(self, group: int, i: int) -> Real:
        """The squared length of one of the lists that the latest sublayer normalised."""
        assert self.step is not None
        sublayer = self.model.sublayers[self.step.place]
        read = reference.project(sublayer.read, self.before[i - self.extent.first])
        return total(read[name] * read[name] for name in sublayer.groups[group])


def all_moments(model: Weights, word: Word, memory: reference.Memory) -> Iterator[Moment]:
    """Of each run in turn. Only decoding has several."""
    extent: Extent | None = model.extent(len(word))
    while extent:
        for moment in moments(model, word, reference.stages(model, word, memory, extent), extent):
            yield moment
        extent = model.following(extent, reference.read_out(model, extent, moment.after)) if extent.budget else None


def moments(
    model: Weights, word: Word, stages: Iterable[tuple[Step | None, Stream]], extent: Extent | None = None
) -> Iterator[Moment]:
    """`stages` are the embedding, and then the stream after each step."""
    extent, remaining = extent or model.extent(len(word)), iter(stages)
    meaning, starts = Meaning(model.letters(word), extent.last), dict[str, Stream]()
    step: Step | None = None
    before: Stream = ()
    after: Stream = ()
    for point in model.walk(extent.each_round):
        if point is START or isinstance(point, Step):
            before, (step, after) = after, next(remaining, (None, ()))
        start = starts[point.place] if point.place in model.repeats and point.rounds[-1] else after
        yield Moment(model, word, extent, point, step, before, after, start, meaning)
        if point.place in model.repeats:
            starts[point.place] = after
