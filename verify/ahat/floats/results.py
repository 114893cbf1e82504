"""What a precision study finds."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from ahat.kernel.weights import Output
from ahat.transformer.rounds import Rounds


@dataclass(frozen=True)
class Gap:
    """At one length, the smallest lead found of a query's best score over its next best."""

    n: int
    gap: Decimal
    exact: str | None  # unless it is long
    bits: int  # of the significand: the largest ⌈log₂(score / gap)⌉
    temperature: Decimal  # at which softmax leaves at most 1% of the weight off the winners
    input: str
    position: int
    round: int | None  # of the innermost loop
    rounds: Rounds | None = None  # if the model has several loops


@dataclass(frozen=True)
class HeadGaps:
    head: str  # its place, such as setup[2].heads[0]
    name: str | None
    scored: bool  # without a query all scores tie, and there is no gap
    gaps: list[Gap]


@dataclass(frozen=True)
class HeadFailure:
    """A head's winners in floats are not its exact ones."""

    n: int
    input: str
    head: str
    name: str | None
    position: int
    round: int | None
    expected: str
    got: str
    rounds: Rounds | None = None


@dataclass(frozen=True)
class OutputFailure:
    """`sublayer` is where the stream first departs visibly from the exact one, if there was time to find that out.

    The head at fault is the first to attend wrongly up to there, or else the last whose rounded mean feeds it.
    """

    n: int
    input: str
    expected: Output
    got: Output
    head: str | None
    name: str | None
    cause: Literal["winners", "rounding"]
    sublayer: str | None = None
    round: int | None = None  # of the sublayer
    rounds: Rounds | None = None


@dataclass(frozen=True)
class Searched:
    lengths: list[int]
    inputs: int
    stopped: str | None  # why lengths were left out


@dataclass(frozen=True)
class FloatType:
    dtype: str
    output: OutputFailure | None
    heads: list[HeadFailure]  # the shortest found for each head, shortest first
    searched: Searched


@dataclass(frozen=True)
class Precision:
    model: str
    seed: int
    heads: list[HeadGaps]
    searched: Searched  # for the gaps
    floats: list[FloatType]
    notes: list[str]
    format: str = "ahat-precision/1"
