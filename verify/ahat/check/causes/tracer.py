"""From a counterexample to its causes.

Something is a cause if the word comes out right once it is changed. A guess must also be right on some other words.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ahat.check.causes.changes import enforcing
from ahat.check.causes.counts import Counts
from ahat.check.causes.experiments import Experiment, Experiments, Spent
from ahat.check.causes.preconditions import Preconditions
from ahat.check.causes.repairs import Repair
from ahat.check.results import Counterexample
from ahat.claims.claim import Statement
from ahat.claims.describe import wrong_value
from ahat.claims.findings import Cause, Finding
from ahat.claims.judge import agenda
from ahat.errors import Undecided
from ahat.kernel.conditions import Condition
from ahat.kernel.moments import Moment
from ahat.kernel.weights import Word
from ahat.transformer.words import show_word

MOST_CAUSES = 3
MOST_CONDITIONS = 8


class Tracer:
    def __init__(self, statement: Statement, size: int, word: Word) -> None:
        self.lab = Experiments(statement, size, word)
        self.counts, self.preconditions = Counts(self.lab), Preconditions(self.lab)

    def _first_failure(self, condition: Condition, moments: Iterable[Moment]) -> tuple[Moment, int] | None:
        with suppress(Undecided, RecursionError):
            for moment in (own for own in moments if condition.is_due(own.point, own.extent)):
                for i in (i for i in condition.positions(moment) if not condition.holds(moment, i)):
                    return moment, i
        return None

    @cached_property
    def _failing(self) -> list[tuple[Condition, Finding]]:
        """The related claims and the hints that fail before the claim does, in the order of the run."""
        order, found = {id(moment): k for k, moment in enumerate(self.lab.moments)}, []
        for condition, role in agenda(self.lab.statement):
            if role != "own" and (failure := self._first_failure(condition, self.lab.moments)):
                found.append((order[id(failure[0])], condition, failure))
        found = sorted(found, key=lambda own: own[0])[:MOST_CONDITIONS]
        return [(own, wrong_value(self.lab.statement.vocabulary, own, *failure)) for _, own, failure in found]

    def _fails_harmlessly(self, condition: Condition) -> Word | None:
        """A word on which the condition fails, and the claim does not."""
        failure = self._first_failure(condition, self.lab.right_runs)
        return failure[0].word if failure else None

    def _by_conditions(self, found: Counterexample) -> Counterexample:
        """The first wrong value is the first whose correction mends the word. A harmless one is not named so."""
        for condition, wrong in self._failing:
            cause = Cause("claim", wrong.what, wrong.source, wrong.position, wrong.round, "correcting it")
            for change in filter(self.lab.mends, enforcing(condition)):
                if tested := self.lab.tested(Experiment(self.lab.statement, change), cause):
                    return replace(found, first_wrong=wrong, causes=[tested])
        remarks: list[str] = []
        for condition, wrong in self._failing:
            if (word := self._fails_harmlessly(condition)) is None:
                return replace(found, first_wrong=wrong, remarks=remarks[:1])
            shown = show_word(word, self.lab.model.alphabet) or "the empty word"
            where = f"at position {wrong.position}{wrong.when} (expected {wrong.expected}, got {wrong.got})"
            remarks.append(f"{wrong.what} is not as claimed {where}, but nor is it on {shown}, which comes out right")
        return replace(found, first_wrong=found.violation, remarks=remarks[:1]) if remarks else found

    def _by_repairs(self, repairs: Iterable[Repair]) -> Iterator[Cause]:
        mended = set()
        for repair in repairs:
            if (line := (repair.cause.kind, repair.cause.text, repair.cause.source)) in mended:
                continue
            experiment = Experiment(self.lab.statement, repair.change)
            if not self.lab.mends(repair.change) or not (cause := self.lab.tested(experiment, repair.cause)):
                continue
            cause = self.preconditions.with_breach(cause, repair)
            # These guesses are so many that one may fit a single wrong word by chance.
            loose = cause.kind in ("among", "value") and cause.position is None and not self.lab.controls[1]
            if loose or not cause.tried:
                cause = replace(cause, mend=None, tried=None)
            mended.update([] if cause.unmended else [line])
            yield cause

    def traced(self, found: Counterexample) -> Iterator[Counterexample]:
        """Ever better accounts, since the job may be stopped."""
        causes: list[Cause] = []
        with suppress(Spent, Undecided):
            found = self._by_conditions(found)
            yield found
        gadgets = not found.causes and self.lab.statement.against is not None and self.lab.small
        own = self.lab.repairs
        repairs = (own.off_by_one(), own.eligibility(), own.shifts(2), own.values()) if gadgets else ()
        # A quarter of the work is kept back for the preconditions.
        self.lab.left -= (kept := self.lab.left // 4)
        # Blanks in a model that has none are the least likely mend.
        unpadded = [self.counts.blanks()] if gadgets and self.lab.model.padding.constant == 0 else []
        guesses = *map(self._by_repairs, repairs), filter(_mends_all, self.counts.causes(unpadded))
        grave = self.preconditions.causes(grave=True) if gadgets else ()
        for tier in (grave, self.counts.causes(self.counts.choices()), *guesses):
            with suppress(Spent, Undecided):
                for cause in () if any(map(_mends_all, causes)) else tier:
                    causes.append(cause)
                    yield replace(found, causes=[*found.causes, *_best(causes)])
        self.lab.left += kept
        with suppress(Spent, Undecided):
            if gadgets and not any(_mends_all(cause) or cause.kind == "precondition" for cause in causes):
                causes += self.preconditions.causes(grave=False)
                if not any(cause.kind == "precondition" and cause.mend for cause in causes):
                    causes += self.preconditions.of_values()
        found = replace(found, causes=[*found.causes, *_best(causes)])
        if self.lab.statement.against is not None and not any(cause.mend for cause in found.causes):
            within = " within the work allowed" * (self.lab.spent or not self.lab.small)
            remark = f"no cause was found{within}; claims about inner values, or .means(...), would narrow it down"
            found = replace(found, remarks=[*found.remarks, *[remark] * (found.first_wrong == found.violation)])
        yield found


def _mends_all(cause: Cause) -> bool:
    return cause.tried is not None and not cause.unmended


def _best(causes: Sequence[Cause]) -> list[Cause]:
    """Only those of the most convincing sort, and one of a kind for each line."""

    def rank(cause: Cause) -> int:
        if _mends_all(cause):
            return 0
        return 3 if not cause.mend else 1 if cause.kind in ("precondition", "rounds", "padding") else 2

    best: dict[object, Cause] = {}
    for cause in sorted(causes, key=lambda own: own.unmended):
        if rank(cause) == min(map(rank, causes)):
            # A guess that leaves other words wrong may have mended this one by chance.
            best.setdefault((cause.source, cause.kind), cause if rank(cause) != 2 else replace(cause, mend=None))
    # A guess that undoes a broken precondition from another line does not hide it.
    if all(cause.kind not in ("rounds", "padding") for cause in best.values()):
        broken = (own for own in causes if own.kind == "precondition" and own.mend)
        if hidden := [own for own in broken if all(own.source != other.source for other in best.values())]:
            return [*list(best.values())[: MOST_CAUSES - 1], hidden[0]]
    return list(best.values())[:MOST_CAUSES]
