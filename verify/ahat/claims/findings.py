"""What a counterexample shows. This is plain data, and is stored with the results."""

import sys
from dataclasses import dataclass, field

from ahat.kernel.exact import Real, approximate
from ahat.transformer.rounds import show_rounds


@dataclass(frozen=True, kw_only=True)
class Key:
    position: int
    token: str | None = None
    score: float
    exact: str = ""
    wins: bool
    intended: bool | None = None


@dataclass(frozen=True)
class HeadView:
    """The keys that one position sees. Of a long sequence only the best, and the wrongly placed."""

    name: str = ""
    keys: list[Key] = field(default_factory=list)
    omitted: int = 0
    gap: float | None = None  # between the best score and the next


@dataclass(frozen=True)
class Finding:
    """A wrong value. A finding about nothing is not shown."""

    what: str = ""
    expected: str = ""
    got: str = ""
    position: int | None = None
    token: str | None = None
    round: int | None = None  # of the innermost loop
    rounds: dict[str, int] | None = None  # if the model has several loops: those around it, outermost first
    sublayer: str | None = None
    step: tuple[str | int, ...] | None = None
    source: str | None = None
    channels: list[str] = field(default_factory=list)
    head: HeadView | None = None

    @property
    def when(self) -> str:
        """Such as " in round 2", or nothing outside the loops."""
        return show_rounds(self.round, self.rounds, " in ")


@dataclass(frozen=True)
class Cause:
    """Why a counterexample fails. Without a `mend` it is only a suspect."""

    kind: str = ""  # claim, rounds, excess, padding, precondition, query, mask, among, comparison or value
    text: str = ""
    source: str | None = None
    position: int | None = None
    round: int | None = None
    mend: str | None = None  # a change with which the word comes out right
    wider: str | None = None  # one that other words need
    tried: int | None = None  # other words, none of which the change breaks
    unmended: int = 0  # those of them that stay wrong


def as_float(x: Real) -> float:
    """For the results, since JSON has no infinity."""
    return min(max(approximate(x), -sys.float_info.max), sys.float_info.max)
