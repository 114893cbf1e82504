"""What a counterexample shows. This is plain data, and is stored with the results."""

import sys
from dataclasses import dataclass, field

from ahat.exact import Real, approximate
from ahat.transformer.model import Step


@dataclass(frozen=True)
class Key:
    position: int
    token: str | None
    score: float
    exact: str
    wins: bool
    intended: bool | None


@dataclass(frozen=True)
class HeadView:
    """The keys that one position sees. Of a long sequence only the best, and the wrongly placed."""

    name: str
    keys: list[Key]
    omitted: int
    gap: float | None  # between the best score and the next


@dataclass(frozen=True)
class Finding:
    """A wrong value."""

    what: str
    expected: str
    got: str
    position: int | None = None
    token: str | None = None
    round: int | None = None
    sublayer: str | None = None
    step: Step | None = None
    source: str | None = None
    channels: list[str] = field(default_factory=list)
    head: HeadView | None = None


def as_float(x: Real) -> float:
    """For the results, since JSON has no infinity."""
    return min(max(approximate(x), -sys.float_info.max), sys.float_info.max)
