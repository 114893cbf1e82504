"""Results, as they are stored in `ahat-results/1`. Every report is made from these alone.

A stored file may lack any field that has a default.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ahat.claims.arguments import set_field
from ahat.claims.findings import Cause, Finding
from ahat.display import Displayed
from ahat.kernel.weights import Output

FORMAT = "ahat-results/1"
Verdict = Literal["proved", "refuted", "tested", "vacuous", "unknown"]
OK, UNEXPECTED, BAD_INPUT, UNDECIDED, INTERNAL_ERROR = range(5)


@dataclass(frozen=True)
class Counterexample:
    input: list[str]
    minimal: bool = True  # the first of its length in alphabet order
    output: Output = None
    expected: Output = None
    violation: Finding = field(default_factory=Finding)
    first_wrong: Finding = field(default_factory=Finding)
    text: str = ""  # the input as it is typed
    replay: str | None = None
    # Only a claim's shortest counterexample is traced.
    causes: list[Cause] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        set_field(self, "first_wrong", self.first_wrong if self.first_wrong.what else self.violation)
        set_field(self, "text", self.text or " ".join(self.input))


@dataclass(frozen=True)
class Samples:
    accepted: int = 0
    rejected: int = 0
    tied: int = 0
    other: int = 0  # with some other label, or a list of them
    seed: int = 0

    @property
    def total(self) -> int:
        return self.accepted + self.rejected + self.tied + self.other


@dataclass(frozen=True)
class Margin:
    exact: str
    value: float


@dataclass(frozen=True)
class Cost:
    """Where an undecided job spent its time, or gave up."""

    what: str = ""  # a value of the model, or a part of the claim
    source: str | None = None  # the author's FILE:LINE
    activity: str = ""
    advice: str = ""


@dataclass(frozen=True)
class LengthResult:
    n: int
    verdict: Verdict
    method: str | None = None
    reason: str | None = None  # for `unknown`, and for an input that is outside the claim
    counterexample: Counterexample | None = None
    samples: Samples | None = None
    margin: Margin | None = None
    loops: str | None = None
    padding: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    internal_error: bool = False
    certified: bool | None = None  # whether the kernel accepted the proof, if it was to be asked
    uncertified: str | None = None  # why not
    cost: Cost | None = None  # for `unknown`


@dataclass(frozen=True)
class Evidence:
    """What it takes to run a claim's counterexamples again, with no other file."""

    weights: str  # the text of the weights file
    parent: str | None = None  # likewise, of the construction that the model is a variant of
    sources: dict[str, str] = field(default_factory=dict)  # the author's lines, by FILE:LINE
    definitions: list[str] = field(default_factory=list)
    # Inner properties, each as its class's name under "kind" and its fields.
    says: dict[str, Any] | None = None
    explained_by: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class ClaimResult:
    name: str
    verdict: Verdict
    lengths: list[LengthResult]
    expect: Literal["holds", "refuted"] = "holds"
    statement: str = ""
    model: str = ""
    alphabet: list[str] = field(default_factory=list)
    family: str = ""
    assumptions: list[str] = field(default_factory=list)
    cite: str = ""
    every_length: bool = False  # the verdict speaks of every length
    method: str | None = None  # of the proof for every length
    reason: str | None = None
    evidence: Evidence | None = None  # if there is a counterexample
    certified: bool | None = None  # as for a length
    uncertified: str | None = None
    certificate: str | None = None  # the name of its file, in the folder of --certify
    cost: Cost | None = None  # of a proof for every length that was not found

    @property
    def status(self) -> int:
        if any(length.internal_error for length in self.lengths):
            return INTERNAL_ERROR
        if self.verdict in ("unknown", "vacuous"):
            return UNDECIDED
        return OK if (self.verdict == "refuted") == (self.expect == "refuted") else UNEXPECTED

    @property
    def counterexample(self) -> Counterexample | None:
        """The shortest."""
        found = [length.counterexample for length in self.lengths if length.counterexample]
        return min(found, key=lambda own: len(own.input), default=None)


def overall(lengths: Sequence[LengthResult]) -> Verdict:
    """A claim is only as established as its weakest length."""
    verdicts = {length.verdict for length in lengths}
    order: tuple[Verdict, ...] = ("refuted", "unknown", "tested", "proved", "vacuous")
    return next((verdict for verdict in order if verdict in verdicts), "unknown")


@dataclass(frozen=True)
class Results(Displayed):
    claims: list[ClaimResult]
    versions: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False
    precision: list[dict[str, Any]] = field(default_factory=list)  # studies of the models, as `ahat precision --json`

    @property
    def status(self) -> int:
        """The exit status. Checking nothing, or not all that was asked, is no success."""
        statuses = {claim.status for claim in self.claims} | {UNDECIDED if self.interrupted or not self.claims else OK}
        return next(status for status in (INTERNAL_ERROR, UNEXPECTED, UNDECIDED, OK) if status in statuses)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self, dict_factory=_present)}


def _present(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A field that does not apply is left out. An output of null does apply."""
    return {key: value for key, value in fields if value is not None or key in ("output", "expected")}
