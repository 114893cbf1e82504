"""From a counterexample to its causes, by experiments in the reference interpreter.

Something is a cause if the word comes out right once it is changed. A guess at a slip must also be right on some other
words. Work is counted, so the answer is the same on every machine; clocks only stop what is far slower than usual.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import zip_longest
from math import inf
from time import process_time
from typing import NamedTuple

from ahat.check.causes.changes import Change, enforcing
from ahat.check.causes.controls import cells, controls
from ahat.check.causes.groups import Breach, Groups
from ahat.check.causes.repairs import Repair, Repairs, title
from ahat.check.results import Counterexample
from ahat.claims.claim import Instance, Statement, with_counts
from ahat.claims.describe import wrong_value
from ahat.claims.findings import Cause, Finding
from ahat.claims.judge import agenda
from ahat.errors import InputError, Undecided
from ahat.kernel.claims import Trial
from ahat.kernel.conditions import Condition
from ahat.kernel.moments import Moment
from ahat.kernel.weights import Point, Word
from ahat.transformer.hints import Search
from ahat.transformer.readable import show_value
from ahat.transformer.rounds import loop_name, rounds_of, show_rounds
from ahat.transformer.words import show_word

WORK = 400_000  # positions times sublayers, over all experiments
CONTROL_WORK = WORK // 8  # for the other words of one experiment
FEWEST_RUNS = 12  # of the counterexample, whatever they cost
MOST_CONTROLS = 32
MOST_SECONDS = 15  # several times what the work usually takes
SLOWER = 5  # than on the counterexample, that a run may be
MOST_POSITIONS = 1500  # for what takes their square
MOST_KEPT = 100_000  # cells
MOST_CAUSES = 3
MOST_CONDITIONS = 8
MOST_BREACHES = 12  # of a gadget, that are tried one by one
PICKS = 0, -1, 1, -2, 2, -3  # indices among the positions that might win instead


class _Spent(Exception):
    pass


class Case(NamedTuple):
    size: int
    word: Word


@dataclass(frozen=True)
class _Experiment:
    """Another statement, or a change to the run."""

    statement: Statement
    change: Change | None = None


class _Counts(NamedTuple):
    cause: Cause  # if they mend
    loops: str | None = None
    padding: str | None = None


class _Seen(NamedTuple):
    """A breach of a precondition."""

    groups: Groups
    breach: Breach

    @property
    def at(self) -> tuple[Point, int]:
        return self.groups.moment.point, self.breach.index

    @property
    def is_grave(self) -> bool:
        """No author means this to happen where the result is used."""
        return self.breach.kind == "disagreement" or (
            self.breach.kind == "above" and self.groups.search.needs != "nearest"
        )

    @property
    def habit(self) -> object:
        """What it has in common with a breach that the author has allowed for."""
        i, extent = self.breach.index + self.groups.moment.extent.first, self.groups.moment.extent
        return id(self.groups.search), self.breach.kind, "padding" if i > extent.n else min(i, 3)

    def cause(self, mend: str | None = None) -> Cause:
        moment, search, i = self.groups.moment, self.groups.search, self.breach.index + self.groups.moment.extent.first
        innermost, rounds = rounds_of(moment.model, moment.point)
        where = f"at position {i}{show_rounds(innermost, rounds, ' in ')}"
        text = f"{where}, {title(search)} {self.groups.describe(self.breach)}"
        return Cause("precondition", text, search.source, i, innermost, mend)


class Tracer:
    def __init__(self, statement: Statement, size: int, word: Word) -> None:
        self.statement, self.case, self.model = statement, Case(size, word), statement.model
        self.plain, self._extent = _Experiment(statement), self.model.extent(len(word))
        self._instance, self._expected = cache(Instance), cache(Instance.expected)
        self._cost = cells(self._instance(statement, size, len(word)))
        self._left = inf
        self._spent, self._small, self._kept = False, True, 0
        self._ends: dict[Word, Trial] = {}
        self.repairs = Repairs(statement.vocabulary, lambda moment: self._ends[moment.word].end)
        self.moments: list[Moment] = []
        start, self._pace, self._deadline = process_time(), inf, inf
        self._ends[word] = self._run(self.plain, self.case, self._keep)
        seconds = process_time() - start
        self._left = max(WORK, FEWEST_RUNS * self._cost)
        self._pace, self._deadline = SLOWER * seconds / self._cost, start + MOST_SECONDS

    def _keep(self, moment: Moment) -> None:
        """A run that is too large to keep is only tried with other counts."""
        self._kept += len(moment.after)
        self._small &= self._kept <= MOST_KEPT and len(moment.after) <= MOST_POSITIONS
        if self._small:
            self.moments.append(moment)
        else:
            self.moments.clear()

    def _run(self, experiment: _Experiment, case: Case, watch: Callable[[Moment], object] = lambda _: None) -> Trial:
        instance = self._instance(experiment.statement, case.size, len(case.word))
        self._spend(cost := cells(instance))
        proposition = instance.proposition
        if instance.against is not None:
            proposition = replace(proposition, against=partial(self._expected, instance))
        watch, start = experiment.change.watcher() if experiment.change else watch, process_time()

        def timed(moment: Moment) -> None:
            # Values that are no longer hashes become ever more deeply nested roots, which no count of work foresees.
            if process_time() - start > self._pace * cost + 1:
                raise Undecided("the run is too slow")
            self._spend(len(moment.after) if moment.extent.generated else 0)
            watch(moment)

        return proposition.tried_on(case.word, self.statement.memory, timed)

    def _spend(self, work: int) -> None:
        if work > self._left or process_time() > self._deadline:
            self._spent = True
            raise _Spent
        self._left -= work

    def _holds(self, experiment: _Experiment, case: Case) -> bool:
        try:
            return self._run(experiment, case).holds
        except (InputError, Undecided):
            return False

    def _mends(self, change: Change, whole: bool = True) -> bool:
        """Whether the counterexample comes out right. Unless `whole`, the first wrong entry of a list is enough."""
        # A change that does nothing on this word is spared the run.
        for moment in (own for own in self.moments if own.point.place in change.places):
            self._spend(len(moment.after))
            with suppress(Undecided):
                if any(change.edits(moment)):
                    trial, before = self._run(_Experiment(self.statement, change), self.case), self._ends[moment.word]
                    return trial.holds or (not whole and _first_error(trial) > _first_error(before))
        return False

    @cached_property
    def _controls(self) -> tuple[list[Case], list[Case]]:
        """Other words that come out right, and wrong."""
        right, wrong, left = list[Case](), list[Case](), int(min(CONTROL_WORK, self._left // 3))
        until = process_time() + MOST_SECONDS / 4
        for case in map(Case._make, controls(self.statement, *self.case, max(left // 6, min(self._cost, left)))):
            if len(right) + len(wrong) == MOST_CONTROLS or process_time() > until:
                break
            if (cost := cells(self._instance(self.statement, case.size, len(case.word)))) <= left:
                left -= cost
                with suppress(InputError, Undecided):
                    self._ends[case.word] = trial = self._run(self.plain, case)
                    (right if trial.holds else wrong).append(case)
        return right, wrong

    def _tested(self, experiment: _Experiment, cause: Cause) -> Cause | None:
        """Of a repair that mends the counterexample. None if it breaks another word."""
        (right, wrong), tried, unmended, left = self._controls, 0, 0, float(CONTROL_WORK)
        for case in [case for pair in zip_longest(right, wrong) for case in pair if case]:
            if (cost := self._cells(experiment, case)) > min(left, self._left):
                continue
            tried, left = tried + 1, left - cost
            if self._holds(experiment, case):
                continue
            if case in right:
                # The next guess is likely to fail there too.
                right.insert(0, right.pop(right.index(case)))
                return None
            unmended += 1
        return replace(cause, tried=tried, unmended=unmended)

    def _cells(self, experiment: _Experiment, case: Case) -> float:
        try:
            return cells(self._instance(experiment.statement, case.size, len(case.word)))
        except InputError:
            return inf

    # Claims and hints

    def _first_failure(self, condition: Condition, moments: Iterable[Moment]) -> tuple[Moment, int] | None:
        with suppress(Undecided, RecursionError):
            for moment in (own for own in moments if condition.is_due(own.point, own.extent)):
                for i in (i for i in condition.positions(moment) if not condition.holds(moment, i)):
                    return moment, i
        return None

    @cached_property
    def _failing(self) -> list[tuple[Condition, Finding]]:
        """The related claims and the hints that fail before the claim does, in the order of the run."""
        order, found = {id(moment): k for k, moment in enumerate(self.moments)}, []
        for condition, role in agenda(self.statement):
            if role != "own" and (failure := self._first_failure(condition, self.moments)):
                found.append((order[id(failure[0])], condition, failure))
        found = sorted(found, key=lambda own: own[0])[:MOST_CONDITIONS]
        return [(own, wrong_value(self.statement.vocabulary, own, *failure)) for _, own, failure in found]

    def _fails_harmlessly(self, condition: Condition) -> Word | None:
        """A word on which the condition fails, and the claim does not."""
        failure = self._first_failure(condition, self._right_runs)
        return failure[0].word if failure else None

    def _by_conditions(self, found: Counterexample) -> Counterexample:
        """The first wrong value is the first whose correction mends the word. A harmless one is not named so."""
        for condition, wrong in self._failing:
            cause = Cause("claim", wrong.what, wrong.source, wrong.position, wrong.round, "correcting it")
            for change in filter(self._mends, enforcing(condition)):
                if tested := self._tested(_Experiment(self.statement, change), cause):
                    return replace(found, first_wrong=wrong, causes=[tested])
        if not self._failing or (word := self._fails_harmlessly(self._failing[0][0])) is None:
            return found
        shown = show_word(word, self.model.alphabet) or "the empty word"
        remark = f"{self._failing[0][1].what} is not as claimed, but nor is it on {shown}, which comes out right"
        return replace(found, first_wrong=found.violation, remarks=[remark])

    # Rounds and blanks

    def _with_counts(self, loops: str | None, padding: str | None) -> _Experiment | None:
        try:
            model = with_counts(self.model, loops, padding)
            return _Experiment(Statement(replace(self.statement.claim, model=model), memory=self.statement.memory))
        except InputError:
            return None

    def _counts(self) -> Iterator[list[_Counts]]:
        """For each loop, for the padding, and for several together: other counts, the nearest first."""
        model, extent = self.model, self._extent
        more: list[list[_Counts]] = []
        for place, repeat in model.repeats.items():
            loop = "the loop" if len(model.repeats) == 1 else f"the loop {loop_name(model, place)}"
            # The block `loop` has no line of its own, but the sublayer that ends its round has that line.
            source = repeat.source or next((own.source for own in reversed(repeat.body)), None)
            count = f"{extent.rounds[place]} round{'s' * (extent.rounds[place] != 1)}"
            few = Cause("rounds", f"{loop} had not settled after {count}", source)
            more.append([_Counts(replace(few, mend=x), f"{place}={y}") for x, y in _more(repeat.count.text, "round")])
            yield more[-1]
            many = Cause("excess", f"{loop} runs too long with {count}", source, mend="one round fewer")
            yield [_Counts(many, f"{place}=max(({repeat.count.text}) - 1, 0)")]
        every = [(row[0].cause, "; ".join(own.loops or "" for own in row)) for row in zip(*more, strict=True)]
        if more[1:]:
            yield [_Counts(replace(own, mend=f"{own.mend}, and likewise in the other loops,"), x) for own, x in every]
        if model.padding.constant != 0:
            yield (blanks := self._blanks())
            yield [
                own._replace(cause=replace(own.cause, mend=f"{own.cause.mend}, with more rounds too,"), loops=loops)
                for own, (_, loops) in zip(blanks, every, strict=False)
            ]

    def _blanks(self) -> list[_Counts]:
        padding, count = self.model.padding.text, self._extent.padding
        few = Cause("padding", f"there are too few blanks: the padding {padding} gives {count}")
        return [_Counts(replace(few, mend=mend), padding=x) for mend, x in _more(padding, "blank")]

    def _by_counts(self, choices: Iterable[list[_Counts]]) -> Iterator[Cause]:
        """The least change that mends the word, and if other words need it, a wider one."""
        for options in choices:
            least = None
            for cause, loops, padding in options:
                experiment = self._with_counts(loops, padding)
                if not experiment or self._cells(experiment, self.case) > self._left / 2:
                    continue
                if not self._holds(experiment, self.case):
                    continue
                wider: str | None = cause.mend if least else None
                least = least or (self._unsettled(cause, experiment) if cause.kind == "rounds" else cause)
                # A count that is still too small may break a word that was right by luck.
                tested = self._tested(experiment, replace(least, wider=wider))
                if tested and not (wider and tested.unmended):
                    yield tested
                    if not tested.unmended:
                        return
                elif not wider:
                    yield replace(least, mend=None)

    def _unsettled(self, cause: Cause, experiment: _Experiment) -> Cause:
        """With a state that the further rounds change."""
        ends = self._ends[self.case.word].end, self._run(experiment, self.case).end
        for name, hint in self.statement.vocabulary.named.items():
            for i, *pair in (
                zip(ends[0].extent.positions, *(end.after for end in ends), strict=False) if hint.state else ()
            ):
                if (old := show_value(hint, pair[0])) != (new := show_value(hint, pair[1])):
                    return replace(
                        cause, text=f"{cause.text}: {name} at position {i} is {old}, and becomes {new}", position=i
                    )
        return cause

    # Gadgets

    def _breaches(self, moments: Iterable[Moment]) -> Iterator[_Seen]:
        for moment in moments:
            for search, heads in self.repairs.searches:
                if (own := heads.get(moment.point.place)) and (search.needs or search.agreed or search.query):
                    self._spend(len(moment.after))
                    groups = Groups(search, moment, own[0])
                    yield from (_Seen(groups, breach) for breach in groups.breaches())

    @cached_property
    def _seen(self) -> list[_Seen]:
        return list(self._breaches(self.moments))

    @cached_property
    def _right_runs(self) -> list[Moment]:
        moments: list[Moment] = []
        for case in self._controls[0][: MOST_CONTROLS // 2]:
            self._run(self.plain, case, moments.append)
        return moments

    @cached_property
    def _habits(self) -> set[object]:
        return {seen.habit for seen in self._breaches(self._right_runs)}

    def _never_finds(self, search: Search, heads: dict[str, list[int]]) -> bool:
        def finds(moments: Iterable[Moment]) -> bool:
            own = (x for x in moments if x.point.place in heads)
            return any(Groups(search, x, heads[x.point.place][0]).actual[0].any() for x in own)

        return not finds(self.moments) and not finds(self._right_runs)

    def _by_repairs(self, repairs: Iterable[Repair]) -> Iterator[Cause]:
        mended = set()
        for repair in repairs:
            if (line := (repair.cause.kind, repair.cause.text, repair.cause.source)) in mended:
                continue
            if self._mends(repair.change) and (
                cause := self._tested(_Experiment(self.statement, repair.change), repair.cause)
            ):
                mended.update([] if cause.unmended else [line])
                yield self._with_breach(cause, repair)

    def _with_breach(self, cause: Cause, repair: Repair) -> Cause:
        """With the first broken precondition at a position that the repair changes. A disagreement says most."""
        edited: dict[int, set[int]] = {}
        own = [seen for seen in self._seen if seen.groups.search is repair.search] if repair.search else []
        for seen in sorted(own, key=lambda seen: seen.breach.kind != "disagreement"):
            if id(moment := seen.groups.moment) not in edited:
                edited[id(moment)] = {i for i, _ in repair.change.edits(moment)}
            if seen.breach.index in edited[id(moment)] and (
                cause.kind != "among" or seen.breach.kind == "disagreement"
            ):
                found = seen.cause()
                return replace(cause, text=found.text, position=found.position, round=found.round)
        return cause

    def _by_preconditions(self, grave: bool) -> Iterator[Cause]:
        """The first gadget whose precondition fails, and for which another winner mends the word; else a suspect.

        Authors rely on defaults, on nearest keys and on the start token. Those count only if right words lack them,
        and never if only `grave` breaches are asked for.
        """
        suspects: list[Cause] = []
        for search, heads in self.repairs.searches:
            own = [seen for seen in self._seen if seen.groups.search is search]
            # A gadget with a default is suspect only if it never finds anything.
            if grave or not (own and search.start and self._never_finds(search, heads)):
                own = [x for x in own if x.is_grave or not (grave or search.start or x.habit in self._habits)]
            if seen := self._decisive(search, heads, own):
                yield seen.cause("another winner there")
                return
            suspects += [seen.cause() for seen in own if not grave and seen.habit not in self._habits][:1]
        yield from suspects[:1]

    def _decisive(self, search: Search, heads: dict[str, list[int]], breaches: Sequence[_Seen]) -> _Seen | None:
        """A breach at which another winner mends the first wrong output: by itself, or else the first of all."""

        def mends(some: Sequence[_Seen], pick: int) -> bool:
            return self._mends(self.repairs.picking(search, heads, {seen.at for seen in some}, pick), whole=False)

        for pick in PICKS if breaches else ():
            if mends(breaches, pick):
                return next((seen for seen in breaches[:MOST_BREACHES] if mends([seen], pick)), breaches[0])
        return None

    # All together

    def traced(self, found: Counterexample) -> Iterator[Counterexample]:
        """Ever better accounts, since the job may be stopped."""
        causes: list[Cause] = []
        with suppress(_Spent, Undecided):
            found = self._by_conditions(found)
            yield found
        gadgets = not found.causes and self.statement.against is not None and self._small
        own = self.repairs
        repairs = (own.off_by_one(), own.eligibility(), own.shifts(2), own.values()) if gadgets else ()
        # A quarter of the work is kept back for the preconditions.
        self._left -= (kept := self._left // 4)
        # Blanks in a model that has none are the least likely mend.
        unpadded = [self._blanks()] if gadgets and self.model.padding.constant == 0 else []
        guesses = *map(self._by_repairs, repairs), filter(_mends_all, self._by_counts(unpadded))
        grave = self._by_preconditions(grave=True) if gadgets else ()
        for tier in (grave, self._by_counts(self._counts()), *guesses):
            with suppress(_Spent, Undecided):
                for cause in () if any(map(_mends_all, causes)) else tier:
                    causes.append(cause)
                    yield replace(found, causes=[*found.causes, *_best(causes)])
        self._left += kept
        with suppress(_Spent, Undecided):
            if gadgets and not any(_mends_all(cause) or cause.kind == "precondition" for cause in causes):
                causes += self._by_preconditions(grave=False)
        found = replace(found, causes=[*found.causes, *_best(causes)])
        if self.statement.against is not None and not any(cause.mend for cause in found.causes):
            within = " within the work allowed" * (self._spent or not self._small)
            remark = f"no cause was found{within}; claims about inner values, or .means(...), would narrow it down"
            found = replace(found, remarks=[*found.remarks, *[remark] * (found.first_wrong == found.violation)])
        yield found


def _first_error(trial: Trial) -> int:
    if not isinstance(trial.output, list) or not isinstance(trial.expected, list):
        return 0
    return next((k for k, pair in enumerate(zip_longest(trial.output, trial.expected)) if pair[0] != pair[1]), 0)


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
    return list(best.values())[:MOST_CAUSES]


def _more(count: str, unit: str) -> list[tuple[str, str]]:
    """Each as a report says it, and as an expression."""
    more = [
        f"2 * ({count}) + 2",
        f"({count}) + n + 2",
        f"({count}) * n",
        f"max({count}, n**2)",
        f"({count} + 1) * (n + 1)",
    ]
    few = [(f"one more {unit}", f"({count}) + 1"), (f"adding two {unit}s", f"({count}) + 2")]
    return few + [(f"the count {x}", x) for x in more]
