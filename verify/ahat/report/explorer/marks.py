"""Where a traced run is not as a claim, the claims related to it and the model's hints say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ahat.claims.claim import Instance
from ahat.claims.describe import wrong_output, wrong_value
from ahat.claims.findings import Finding
from ahat.claims.judge import agenda
from ahat.kernel.conditions import Condition, OfHead
from ahat.kernel.moments import Moment, moments
from ahat.kernel.reference import Cell
from ahat.kernel.weights import Output, Step
from ahat.report.explorer.ties import Codes
from ahat.report.explorer.trace import Trace

# Conditions are evaluated one position at a time. In a larger run, only the first wrong value is looked for.
FULL_POSITIONS = 128
FULL_CELLS = 40_000
MOST_MARKS = 400


@dataclass(frozen=True)
class Mark:
    step: int  # an index into the trace's steps
    finding: Finding
    head: int | None = None


@dataclass
class Marks:
    wrong: list[Mark] = field(default_factory=list)  # in the order of the run
    violation: Mark | None = None  # the claim's first
    compared: bool = False  # whether the claim expects some output
    expected: Output = None
    # The winners that a claim intends, by step, head and position.
    intended: dict[tuple[int, int, int], list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Stream(Sequence[Cell]):
    """A trace's columns as the reference's cells, each made when it is first read."""

    def __init__(self, trace: Trace, columns: Mapping[str, Codes]) -> None:
        self.trace, self.columns = trace, columns
        self._cells: dict[int, Cell] = {}

    def __len__(self) -> int:
        return self.trace.size

    def __getitem__(self, index: Any) -> Any:
        if index not in self._cells:
            numbers = self.trace.numbers.items
            self._cells[index] = {name: numbers[column[index]] for name, column in self.columns.items()}
        return self._cells[index]


def _stages(trace: Trace) -> Iterator[tuple[Step | None, _Stream]]:
    columns: dict[str, Codes] = {}
    for record in trace.steps:
        columns = columns | record.channels
        yield record.step, _Stream(trace, columns)


def mark(instance: Instance, trace: Trace, stated: bool) -> Marks:
    """Without a `stated` claim there are only the hints to go by."""
    marks, last = Marks(), None
    if stated and instance.against is not None:
        marks.compared, marks.expected = True, instance.expected(trace.word)
        if marks.expected != trace.output:
            final = _Stream(trace, {name: own for record in trace.steps for name, own in record.channels.items()})
            last = Mark(
                len(trace.steps) - 1, wrong_output(instance.model, instance.n, trace.output, marks.expected, final)
            )
    due, marks.notes = agenda(instance.statement), list(instance.statement.hints.notes)
    due = [pair for pair in due if stated or pair[1] != "own"]
    full = trace.size <= FULL_POSITIONS and trace.size * len(trace.steps) <= FULL_CELLS
    if due and not full:
        searched = last is not None or (stated and instance.against is None)
        marks.notes.append(
            "This run is long, so only the first wrong value is marked."
            if searched
            else "This run is long, so its values were not compared with the hints."
        )
        due = due if searched else []
    index = 0
    for moment in moments(instance.model, trace.word, _stages(trace), trace.extent) if trace.steps else ():
        index += isinstance(moment.point, Step)
        for condition, role in (pair for pair in due if pair[0].is_due(moment.point, moment.extent)):
            own = role == "own" and marks.violation is None
            if own or len(marks.wrong) < (MOST_MARKS if full else 1):
                found = _try(instance, condition, moment, index, marks, full)
                marks.wrong += found
                marks.violation = found[0] if own and found else marks.violation
    if last is not None:
        marks.wrong.append(last)
        marks.violation = last
    return marks


def _try(instance: Instance, condition: Condition, moment: Moment, index: int, marks: Marks, full: bool) -> list[Mark]:
    found, head = [], condition.head if isinstance(condition, OfHead) else None
    for i in condition.positions(moment):
        wrong = not condition.holds(moment, i)
        if (
            isinstance(condition, OfHead)
            and (full or wrong)
            and (intended := condition.intended(moment, i)) is not None
        ):
            marks.intended.setdefault(
                (index, condition.head, i), sorted(intended.intersection(moment.extent.positions))
            )
        if wrong:
            found.append(Mark(index, wrong_value(instance.statement.vocabulary, condition, moment, i), head))
            if not full:
                break
    return found
