"""The steps of a proof for every length, in order, as a certificate needs to know them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ahat.derive.stream import Stream
from ahat.derive.walk import Stage
from ahat.kernel.conditions import Condition, Encodes
from ahat.logic.terms import Term


class Visited(NamedTuple):
    """A point of the run, before any hint."""

    stage: Stage[Any]
    proved: Collection[Term]  # the side conditions that were found to hold there


class Hinted(NamedTuple):
    """A hint was proved at a stage, and its terms took the place of some channels'."""

    hint: Encodes
    stage: Stage[Any]
    changes: Stream


class Checked(NamedTuple):
    """One of the claim's conditions was proved at a stage, perhaps from its having held when the round began."""

    condition: Condition
    stage: Stage[Any]
    hypothesis: Term


class Unrolled(NamedTuple):
    """Round t of a loop begins."""

    loop: str
    t: int


class Supposed(NamedTuple):
    """Any one round of a loop begins, with its states as hinted, and nothing known of the channels with a slot."""

    loop: str
    stream: Stream
    states: Sequence[Encodes]
    slots: Mapping[str, Term]


class Left(NamedTuple):
    """A loop has ended."""

    loop: str
    stream: Stream
    # After an induction: the stream as the hints have it after the round, and the goals that said so of some channels.
    wanted: Stream
    goals: Mapping[str, Term]


Event = Visited | Hinted | Checked | Unrolled | Supposed | Left
