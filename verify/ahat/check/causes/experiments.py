"""Runs of the reference with one thing changed, on a counterexample and on other words.

Work is counted, so the answers are the same on every machine. Clocks only stop what is far slower than usual.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import zip_longest
from math import inf
from time import process_time
from typing import NamedTuple

from ahat.check.causes.changes import Change
from ahat.check.causes.controls import cells, controls
from ahat.check.causes.repairs import Repairs
from ahat.claims.claim import Instance, Statement
from ahat.claims.findings import Cause
from ahat.errors import InputError, Undecided
from ahat.kernel.claims import Trial
from ahat.kernel.moments import Moment
from ahat.kernel.weights import Word

WORK = 800_000  # positions times sublayers, over all experiments
CONTROL_WORK = WORK // 16  # for the other words of one experiment
FEWEST_RUNS = 12  # of the counterexample, whatever they cost
MOST_CONTROLS = 32
MOST_SECONDS = 15  # several times what the work usually takes
SLOWER = 5  # than on the counterexample, that a run may be
MOST_POSITIONS = 1500  # for what takes their square
MOST_KEPT = 100_000  # cells


class Spent(Exception):
    """The work, or the time, has run out."""


class Case(NamedTuple):
    size: int
    word: Word


@dataclass(frozen=True)
class Experiment:
    """Another statement, or a change to the run."""

    statement: Statement
    change: Change | None = None


class Experiments:
    def __init__(self, statement: Statement, size: int, word: Word) -> None:
        self.statement, self.case, self.model = statement, Case(size, word), statement.model
        self.plain, self.extent = Experiment(statement), self.model.extent(len(word))
        self._instance, self._expected = cache(Instance), cache(Instance.expected)
        self._cost = cells(self._instance(statement, size, len(word)))
        self.left = inf
        self.spent, self.small, self._kept = False, True, 0
        self.ends: dict[Word, Trial] = {}
        self.repairs = Repairs(statement.vocabulary, lambda moment: self.ends[moment.word].end)
        self.moments: list[Moment] = []
        start, self._pace, self._deadline = process_time(), inf, inf
        self.ends[word] = self.run(self.plain, self.case, self._keep)
        seconds = process_time() - start
        self.left = max(WORK, FEWEST_RUNS * self._cost)
        self._pace, self._deadline = SLOWER * seconds / self._cost, start + MOST_SECONDS

    def _keep(self, moment: Moment) -> None:
        """A run that is too large to keep is only tried with other counts."""
        self._kept += len(moment.after)
        self.small &= self._kept <= MOST_KEPT and len(moment.after) <= MOST_POSITIONS
        if self.small:
            self.moments.append(moment)
        else:
            self.moments.clear()

    def run(self, experiment: Experiment, case: Case, watch: Callable[[Moment], object] = lambda _: None) -> Trial:
        instance = self._instance(experiment.statement, case.size, len(case.word))
        self.spend(cost := cells(instance))
        proposition = instance.proposition
        if instance.against is not None:
            proposition = replace(proposition, against=partial(self._expected, instance))
        watch, start = experiment.change.watcher() if experiment.change else watch, process_time()

        def timed(moment: Moment) -> None:
            # Values that are no longer hashes become ever more deeply nested roots, which no count of work foresees.
            if process_time() - start > self._pace * cost + 1:
                raise Undecided("the run is too slow")
            self.spend(len(moment.after) if moment.extent.generated else 0)
            watch(moment)

        return proposition.tried_on(case.word, self.statement.memory, timed)

    def spend(self, work: int) -> None:
        if work > self.left or process_time() > self._deadline:
            self.spent = True
            raise Spent
        self.left -= work

    def holds(self, experiment: Experiment, case: Case) -> bool:
        try:
            return self.run(experiment, case).holds
        except (InputError, Undecided):
            return False

    def mends(self, change: Change, whole: bool = True) -> bool:
        """Whether the counterexample comes out right. Unless `whole`, the first wrong entry of a list is enough."""
        # A change that does nothing on this word is spared the run.
        for moment in (own for own in self.moments if own.point.place in change.places):
            self.spend(len(moment.after))
            with suppress(Undecided):
                if any(change.edits(moment)):
                    trial, before = self.run(Experiment(self.statement, change), self.case), self.ends[moment.word]
                    return trial.holds or (not whole and _first_error(trial) > _first_error(before))
        return False

    @cached_property
    def controls(self) -> tuple[list[Case], list[Case]]:
        """Other words that come out right, and wrong."""
        right, wrong, left = list[Case](), list[Case](), int(min(CONTROL_WORK, self.left // 3))
        until = process_time() + MOST_SECONDS / 4
        for case in map(Case._make, controls(self.statement, *self.case, max(left // 6, min(self._cost, left)))):
            if len(right) + len(wrong) == MOST_CONTROLS or process_time() > until:
                break
            if (cost := cells(self._instance(self.statement, case.size, len(case.word)))) <= left:
                left -= cost
                with suppress(InputError, Undecided):
                    self.ends[case.word] = trial = self.run(self.plain, case)
                    (right if trial.holds else wrong).append(case)
        return right, wrong

    def tested(self, experiment: Experiment, cause: Cause) -> Cause | None:
        """Of a repair that mends the counterexample. None if it breaks another word."""
        (right, wrong), tried, unmended, left = self.controls, 0, 0, float(CONTROL_WORK)
        for case in [case for pair in zip_longest(right, wrong) for case in pair if case]:
            if (cost := self.cells(experiment, case)) > min(left, self.left):
                continue
            tried, left = tried + 1, left - cost
            if self.holds(experiment, case):
                continue
            if case in right:
                # The next guess is likely to fail there too.
                right.insert(0, right.pop(right.index(case)))
                return None
            unmended += 1
        return replace(cause, tried=tried, unmended=unmended)

    def cells(self, experiment: Experiment, case: Case) -> float:
        try:
            return cells(self._instance(experiment.statement, case.size, len(case.word)))
        except InputError:
            return inf

    @cached_property
    def right_runs(self) -> list[Moment]:
        moments: list[Moment] = []
        for case in self.controls[0][: MOST_CONTROLS // 2]:
            self.run(self.plain, case, moments.append)
        return moments


def _first_error(trial: Trial) -> int:
    if not isinstance(trial.output, list) or not isinstance(trial.expected, list):
        return 0
    return next((k for k, pair in enumerate(zip_longest(trial.output, trial.expected)) if pair[0] != pair[1]), 0)
