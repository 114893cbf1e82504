"""A claim on one word: the kernel decides it, and this says what went wrong first."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ahat.claims.claim import Instance, Statement
from ahat.claims.describe import wrong_output, wrong_value
from ahat.claims.findings import Finding
from ahat.errors import Undecided
from ahat.kernel.conditions import Condition, OfHead
from ahat.kernel.moments import Moment
from ahat.kernel.weights import Output, Word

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


def agenda(statement: Statement) -> list[tuple[Condition, Role]]:
    """The conditions that may explain a counterexample, in the order in which those of one place are tried."""
    roles: list[tuple[Condition, Role]] = [(condition, "own") for condition in statement.conditions]
    roles += [(condition, "related") for condition in statement.related]
    roles += [(condition, "hint") for condition in statement.hints.conditions]
    # Heads come first: where one attends wrongly, that is the cause of the wrong value beside it.
    return sorted(roles, key=lambda pair: not isinstance(pair[0], OfHead))


def judge(instance: Instance, word: Word, explain: bool = False) -> Judgement:
    """`explain` also tries the model's hints and the related claims. They have no say in whether the claim holds."""
    statement, found = instance.statement, list[Finding]()
    due, notes = (agenda(statement), list(statement.hints.notes)) if explain else ([], [])

    def watch(moment: Moment) -> None:
        for condition, role in due:
            if not found and condition.is_due(moment.point, moment.extent):
                with suppress(Undecided, RecursionError):
                    for i in (i for i in condition.positions(moment) if not condition.holds(moment, i)):
                        found.append(wrong_value(statement.vocabulary, condition, moment, i))
                        notes.extend(
                            [f"the hint for {condition.subject} is false, and was not used"] * (role == "hint")
                        )
                        break

    trial, violation = instance.proposition.tried_on(word, statement.memory, watch), None
    if trial.breach:
        violation = wrong_value(statement.vocabulary, *trial.breach)
    elif not trial.holds:
        violation = wrong_output(instance.model, len(word), trial.output, trial.expected, trial.end.after)
    return Judgement(trial.output, trial.expected, violation, next(iter(found), violation), trial.applies, notes)
