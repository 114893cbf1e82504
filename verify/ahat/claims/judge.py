"""A claim on one word, decided in the reference interpreter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ahat import reference
from ahat.claims.claim import Instance
from ahat.claims.findings import Finding
from ahat.claims.inner import Condition, hinted
from ahat.claims.moment import moments
from ahat.claims.outputs import expected_output
from ahat.exact import by_value, sign
from ahat.reference import Cell
from ahat.transformer.model import Output, Step, Word
from ahat.transformer.readable import show_output

# Where a condition comes from: the claim itself, a claim that it is `explained_by`, or the model's hints.
Role = Literal["own", "related", "hint"]


@dataclass(frozen=True)
class Judgement:
    output: Output
    expected: Output  # for a claim about the output
    violation: Finding | None  # the claim's first
    first_wrong: Finding | None  # the first value that is not as a hint, a related claim or the claim itself says
    applies: bool  # some position meets the claim's `where`
    notes: list[str]


def agenda(instance: Instance, explain: bool) -> tuple[dict[Step | None, list[tuple[Condition, Role]]], list[str]]:
    """For each step, the conditions to try in turn, each with its role; and notes on hints that cannot be read."""
    vocabulary, extent = instance.vocabulary, instance.extent
    roles: list[tuple[Condition, Role]] = [(condition, "own") for condition in instance.conditions]
    notes: list[str] = []
    if explain:
        hints, notes = hinted(vocabulary, extent)
        roles += [
            (c, "related") for related in instance.claim.explained_by for c in related.conditions(vocabulary, extent)
        ]
        roles += [(condition, "hint") for condition in hints]
    due: dict[Step | None, list[tuple[Condition, Role]]] = {}
    # Heads come first: where one attends wrongly, that is the cause of the wrong value beside it.
    for condition, role in sorted(roles, key=lambda pair: pair[0].head is None):
        for step in condition.steps:
            due.setdefault(step, []).append((condition, role))
    return due, notes


def judge(instance: Instance, word: Word, explain: bool = False) -> Judgement:
    """`explain` also tries the model's hints and the related claims."""
    model, (due, notes) = instance.model, agenda(instance, explain)
    violation = first_wrong = None
    applies = instance.against is not None
    for moment in moments(instance, word, reference.stages(model, word, instance.memory.output)):
        for condition, role in due.get(moment.step, ()):
            if role == "own":
                applies = applies or any(True for _ in moment.applies(condition))
            if (role == "own" or first_wrong is None) and violation is None and (found := moment.violation(condition)):
                first_wrong = first_wrong or found
                violation = found if role == "own" else None
                if role == "hint":
                    notes.append(f"the hint for {condition.subject} is false, and was not used")
    output, expected = reference.read_out(model, instance.extent, moment.after), None
    if instance.against is not None:
        expected = expected_output(instance.against, model, word)
        if output != expected:
            violation = wrong_output(instance, output, expected, moment.after)
    return Judgement(output, expected, violation, first_wrong or violation, applies, notes)


def wrong_output(instance: Instance, output: Output, expected: Output, stream: Sequence[Cell]) -> Finding:
    """The final `stream` explains a missing output."""
    what, positions = "the output", instance.model.read_positions(instance.extent)
    position = positions[-1] if positions else None
    if isinstance(output, list) and isinstance(expected, list) and len(output) == len(expected):
        k = next(k for k in range(len(output)) if output[k] != expected[k])
        what, position, output, expected = f"output {k + 1}", positions[k], output[k], expected[k]
    got = show_output(output)
    if output is None and position is not None:
        scores = reference.project(instance.model.readout, stream[position - instance.extent.first])
        best = max(scores.values(), key=by_value)
        got += f", since the labels {' and '.join(label for label, x in scores.items() if not sign(x - best))} tie"
    return Finding(what, show_output(expected), got, position)
