"""What a precision study finds."""

from dataclasses import dataclass, field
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
class Refutation:
    """An input on which a setting does not suffice."""

    bits: int
    temperature: str | None
    input: str


@dataclass(frozen=True)
class Figure:
    """A setting that is proved to suffice. Only that: a larger one need not, and a smaller one may."""

    verdict: str  # `refuted` if not even the largest that is tried suffices
    bits: int | None = None
    temperature: str | None = None  # an expression, as `--temperature` takes it
    fails: Refutation | None = None  # the largest lesser setting that was found to fail
    reason: str | None = None  # for `unknown`


@dataclass(frozen=True)
class Sufficient:
    n: int
    rounded: Figure
    softened: Figure | None  # and rounded; tried only if there are heads, and some bits were proved to suffice


@dataclass(frozen=True)
class Proofs:
    grid: str
    claim: str | None  # what was proved of the changed model; None if that is to give the model's own outputs
    family: str
    assumptions: list[str]
    lengths: list[Sufficient]


@dataclass(frozen=True)
class Precision:
    model: str
    seed: int
    heads: list[HeadGaps]
    searched: Searched  # for the gaps
    floats: list[FloatType]
    notes: list[str]
    format: str = "ahat-precision/1"
    assumptions: list[str] = field(default_factory=list)  # that the sampled inputs meet
    proofs: Proofs | None = None
