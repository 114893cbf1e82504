"""Interventions: a run of the reference in which some channels are made to hold something else."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from flint import fmpq

from ahat.kernel import conditions as kinds
from ahat.kernel.conditions import Condition, encoded
from ahat.kernel.exact import Real, reciprocal, sign, total
from ahat.kernel.moments import Moment
from ahat.kernel.reference import Cell, add, apply, on_grid
from ahat.kernel.weights import Step, Value, written

Edit = tuple[int, Cell]  # an index into the sequence, and what to add there
Edits = Callable[[Moment], Iterable[Edit]]


class Change(NamedTuple):
    places: frozenset[str]
    edits: Edits  # at each moment of those places

    def watcher(self) -> Callable[[Moment], None]:
        """For one run. It edits each moment's stream in place, which is the list that the run goes on with."""
        added: list[Edit] = []  # in this round

        def watch(moment: Moment) -> None:
            stream, point = cast(list[Cell], moment.after), moment.point
            if not isinstance(point, Step):
                added[:] = [] if len(point.rounds) <= 1 else added
            elif added:
                # A sublayer that is run again negated takes away only what was there before the edit.
                sublayer = moment.model.sublayers[point.place]
                touched = set(written(sublayer))
                undone = touched.difference(*sublayer.read.values())
                for k, (i, edit) in enumerate(added):
                    if not touched.isdisjoint(edit):
                        stream[i] = add(stream[i], {name: -x for name, x in edit.items() if name in undone})
                        added[k] = i, {name: x for name, x in edit.items() if name not in touched}
            if point.place in self.places:
                for i, edit in list(self.edits(moment)):
                    stream[i] = add(stream[i], edit)
                    added.extend([(i, edit)] if isinstance(point, Step) and point.rounds else [])

        return watch


def setting(moment: Moment, i: int, wanted: Cell) -> Iterator[Edit]:
    cell = moment.after[i]
    differences = {name: x - cell.get(name, 0) for name, x in on_grid(wanted, moment.extent.grid).items()}
    if edit := {name: x for name, x in differences.items() if sign(x)}:
        yield i, edit


def attending(
    moment: Moment, head: int, winners: Mapping[int, Sequence[int]], sizes: Mapping[int, int]
) -> Iterator[Edit]:
    """The head brings back the sum over other winners, divided by their number or by that in `sizes`."""
    if not winners:
        return
    pattern = moment.pattern(head)
    for i, chosen in winners.items():
        counts, share = Counter(pattern.value_at[list(chosen)].tolist()), fmpq(1, sizes.get(i, len(chosen)) or 1)
        sums = [
            total(count * pattern.values[v][c] for v, count in counts.items()) for c in range(len(pattern.head.write))
        ]
        means = {name: share * x for name, x in zip(pattern.head.write, sums, strict=True)}
        yield from setting(moment, i, add({name: moment.before[i].get(name, 0) for name in means}, means))


def meaning(moment: Moment, i: int, value: Value, x: Real) -> Iterator[Edit]:
    """The value means x. Each form's first channel is its own, and a symbol's longest form follows from the others."""
    cell, wanted = moment.after[i], dict[str, Real]()
    for form, y in sorted(zip(value.forms, encoded(value, x), strict=True), key=lambda pair: len(pair[0])):
        if own := next((name for name, weight in form.items() if weight), None):
            wanted[own] = cell.get(own, 0) + (y - apply(form, cell)) * reciprocal(form[own])
            cell = {**cell, **wanted}
    return setting(moment, i, wanted)


def enforcing(condition: Condition) -> list[Change]:
    """The ways to make a condition hold wherever it fails. There are none if it does not say what should be there."""

    def failures(moment: Moment) -> list[int]:
        due = condition.positions(moment) if condition.is_due(moment.point, moment.extent) else ()
        return [i for i in due if not condition.holds(moment, i)]

    def as_meant(moment: Moment) -> Iterator[Edit]:
        assert isinstance(condition, kinds.Encodes)
        for i in failures(moment):
            yield from meaning(moment, i - moment.extent.first, condition.value, moment.value(condition.meaning, i))

    def redirected(end: int) -> Edits:
        def edits(moment: Moment) -> Iterator[Edit]:
            assert isinstance(condition, kinds.OfHead)
            first, winners = moment.extent.first, {}
            for i in failures(moment):
                if (chosen := condition.intended(moment, i)) is None:
                    anchor = {first} if isinstance(condition, kinds.HasWinner) and condition.anchored else set()
                    tied = sorted(moment.winners(condition.head, i) - anchor)
                    chosen = anchor | {tied[end]} if tied else anchor
                winners[i - first] = [j - first for j in chosen if j in moment.extent.positions]
            return attending(moment, condition.head, winners, {})

        return edits

    ways: list[Edits] = [as_meant] if isinstance(condition, kinds.Encodes) else []
    if isinstance(condition, kinds.OfHead):
        ways = [redirected(0), redirected(-1)] if isinstance(condition, kinds.HasWinner) else [redirected(0)]
    return [Change(frozenset([condition.place]), edits) for edits in ways]
