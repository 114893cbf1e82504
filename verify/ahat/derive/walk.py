"""The order in which an engine meets a model's sublayers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from ahat.derive.stream import Derivation, Stream
from ahat.logic.terms import Term
from ahat.transformer.model import Step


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
    derivation: Derivation, loops: int, frame: F, rewrite: Callable[[Stage[F]], Stream] | None = None
) -> Iterator[Stage[F]]:
    """`rewrite` may give equal terms for the stream after a step."""
    entry = start = stream = derivation.embedding
    yield Stage(None, frame, start, stream, stream)
    for step in derivation.model.steps(loops):
        if step.block == "loop" and step.number == 0:
            if step.round == 1:
                entry = stream
            else:
                stream, slots = derivation.carry(entry, stream)
                frame = frame.next_round(slots)
            start = stream
        stage = Stage(step, frame, start, stream, derivation.advance(step, stream, frame.holds))
        stream = rewrite(stage) if rewrite else stage.after
        yield stage._replace(after=stream)
