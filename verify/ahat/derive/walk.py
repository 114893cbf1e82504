"""The order in which an engine meets a model's sublayers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from ahat.derive.stream import Derivation, Stream
from ahat.logic.terms import Term
from ahat.transformer.model import Block, Step


class Frame(Protocol):
    """An engine's values of terms, in one round."""

    def holds(self, fact: Term) -> bool: ...

    def next_round(self, slots: Mapping[Term, Term]) -> Self:
        """A frame in which each slot has the value that its term has in this one."""


F = TypeVar("F", bound=Frame)


class Stage(NamedTuple, Generic[F]):
    """One step, or the embedding. The terms of its streams have their values in `frame`."""

    step: Step | None
    frame: F
    round_start: Stream
    before: Stream
    after: Stream


def walk(
    derivation: Derivation,
    loops: int,
    frame: F,
    rewrite: Callable[[Stage[F]], Stream] | None = None,
    same_slots: Callable[[F, F], bool] | None = None,
) -> Iterator[Stage[F]]:
    """`rewrite` may give equal terms for the stream after a step.

    With `same_slots`, once a round has changed nothing the remaining ones are left out.
    """
    model = derivation.model
    start = stream = derivation.embedding

    def run(block: Block, round_: int = 0) -> Iterator[Stage[F]]:
        nonlocal stream
        for step in (Step(block, number, round_) for number in range(len(model.blocks[block]))):
            stage = Stage(step, frame, start, stream, derivation.advance(step, stream, frame.holds))
            stream = rewrite(stage) if rewrite else stage.after
            yield stage._replace(after=stream)

    yield Stage(None, frame, start, stream, stream)
    yield from run("setup")
    entry = stream
    for round_ in range(1, loops + 1 if model.loop else 0):
        if round_ > 1:
            carried, slots = derivation.carry(entry, stream)
            following = frame.next_round(slots)
            if same_slots and carried == start and same_slots(frame, following):
                break
            stream, frame = carried, following
        start = stream
        yield from run("loop", round_)
    yield from run("final")
