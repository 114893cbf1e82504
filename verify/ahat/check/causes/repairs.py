"""Small changes that might mend a model, each of which undoes one common slip. They come from the hints alone."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ahat.check.causes.changes import Change, Edit, attending, meaning, setting
from ahat.check.causes.groups import Groups, Pairs, malformed, numbers
from ahat.claims.findings import Cause
from ahat.claims.vocabulary import Vocabulary
from ahat.kernel.meaning import decode
from ahat.kernel.moments import Moment
from ahat.kernel.reference import sequence
from ahat.kernel.weights import Point, written
from ahat.transformer.hints import Comparison, Hint, Search

FEW_TOKENS = 8
Select = Callable[[Groups], Pairs]  # other winners


class Repair(NamedTuple):
    cause: Cause  # if it mends
    change: Change
    search: Search | None = None


def title(search: Search) -> str:
    return f"{search.gadget} for {search.heads[-1].partition('.')[0]}"


def _signed(step: int) -> str:
    return f"plus {step}" if step > 0 else f"minus {-step}"


class Repairs:
    def __init__(self, vocabulary: Vocabulary, end_of: Callable[[Moment], Moment]) -> None:
        """`end_of` gives the end of the unchanged run on a moment's word."""
        self.vocabulary, self.model, self.end_of = vocabulary, vocabulary.model, end_of

    @cached_property
    def searches(self) -> list[tuple[Search, dict[str, list[int]]]]:
        """Each with the numbers of its heads, by their sublayers."""
        places = {head.name: place.removesuffix("]").split(".heads[") for place, head in self.model.heads.items()}
        found = []
        for search in self.model.hints.searches:
            heads = defaultdict(list)
            for place, number in (places[name] for name in search.heads if name in places):
                heads[place].append(int(number))
            found += [(search, dict(heads))] if heads else []
        return found

    @cached_property
    def _lines(self) -> list[tuple[Search, dict[str, list[int]]]]:
        """The same, with those joined that one line makes for several values, since a slip there is in them all."""
        joined: dict[str, tuple[Search, dict[str, list[int]]]] = {}
        for search, heads in self.searches:
            _, together = joined.setdefault(
                repr(replace(search, heads=(), agreed=()) if search.query else search), (search, {})
            )
            for place, own in heads.items():
                together.setdefault(place, []).extend(own)
        return list(joined.values())

    def redirecting(self, search: Search, heads: dict[str, list[int]], select: Select) -> Change:
        def edits(moment: Moment) -> Iterator[Edit]:
            own = heads[moment.point.place]
            groups = Groups(search, moment, own[0])
            old, new, sizes = groups.actual[1], select(groups), {}
            winners = {i: np.flatnonzero(new[i]).tolist() for i in np.flatnonzero((old != new).any(axis=1)).tolist()}
            if not (search.start or search.needs):
                # A plain count shares its scale, so what it leaves out weighs as much as before.
                sizes = {i: len(moment.winners(own[0], i + moment.extent.first)) for i in winners}
            for head in own:
                yield from attending(moment, head, winners, sizes)

        return Change(frozenset(heads), edits)

    def picking(
        self, search: Search, heads: dict[str, list[int]], at: Collection[tuple[Point, int]], pick: int
    ) -> Change:
        """At some points and indices one position wins: one of several that do, or else any that is in sight."""

        def select(groups: Groups) -> Pairs:
            winners = groups.actual[1].copy()
            for i in (i for point, i in at if point == groups.moment.point):
                rivals = groups.rivals(i)
                if options := rivals if rivals[1:] else np.flatnonzero(groups.visible[i]).tolist():
                    winners[i] = False
                    winners[i, 0] = search.start == "beside"
                    winners[i, options[pick % len(options)]] = True
            return winners

        return self.redirecting(search, heads, select)

    def _of_search(
        self, search: Search, heads: dict[str, list[int]], kind: Any, words: tuple[str, str], select: Select
    ) -> Repair:
        cause = Cause(kind, f"{title(search)} {words[0]}", search.source, mend=words[1])
        return Repair(cause, self.redirecting(search, heads, select), search)

    def shifts(self, distance: int) -> Iterator[Repair]:
        for search, heads in self._lines:
            for k, step in product(range(len(search.query)), (-distance, distance)):
                part = f"number {k + 1} of its query" if search.query[1:] else "its query"
                words = f"has a query or key that is off by {distance}", f"{part} {_signed(step)}"
                yield self._of_search(search, heads, "query", words, partial(_shifted, k, step))

    def off_by_one(self) -> Iterator[Repair]:
        yield from self.shifts(1)
        for search, heads in self._lines:
            if (search.start or search.needs) and all(self._masked(*pair) for pair in heads.items()):
                words = "cannot see the positions that it needs", 'mask="none"'
                yield self._of_search(search, heads, "mask", words, lambda groups: groups.select(unmasked=True)[1])
        signs: dict[str, list[Comparison]] = defaultdict(list)
        for sign in self.model.hints.comparisons:
            signs[repr((sign.source, sign.left, sign.right))].append(sign)
        lines = [own[0].source for own in signs.values()]
        for k, own in enumerate(signs.values()):
            source = own[0].source
            which = (
                f"comparison {lines[: k + 1].count(source)} of the line" if lines.count(source) > 1 else "a comparison"
            )
            for step in (1, -1):
                cause = Cause("comparison", f"{which} has the wrong bound", source, mend=f"its bound {_signed(step)}")
                yield Repair(cause, self._comparing(own, step))

    def _masked(self, place: str, heads: Sequence[int]) -> bool:
        return all(self.model.heads[f"{place}.heads[{k}]"].mask != "none" for k in heads)

    @cached_property
    def _writers(self) -> dict[str, str]:
        """The first sublayer that writes each channel."""
        return {name: place for place, own in reversed(list(self.model.sublayers.items())) for name in written(own)}

    def _comparing(self, signs: Sequence[Comparison], step: int) -> Change:
        channels = [(own, name, way) for own in signs for name, way in ((own.greater, 1), (own.less, -1)) if name]

        def edits(moment: Moment) -> Iterator[Edit]:
            left, right = (numbers(value, moment, moment.before) for value in (signs[0].left, signs[0].right))
            for own, name, way in channels:
                if self._writers.get(name) == moment.point.place:
                    tie = {"less": -1e-4, "equal": 0, "greater": 1e-4}[own.tie]
                    for i, holds in enumerate((way * (np.round(left - right - step, 6) + tie) > 0).tolist()):
                        yield from setting(moment, i, {name: int(holds)})

        return Change(frozenset(self._writers[name] for _, name, _ in channels if name in self._writers), edits)

    def _flags(self) -> Iterator[tuple[str, Callable[[Moment], Any]]]:
        """What an author might have passed as `among`."""
        model = self.model

        def tokens(chosen: set[str | None], moment: Moment) -> Any:
            return np.array([token in chosen for token in sequence(model, moment.word, moment.extent)])

        def flag(name: str, wanted: bool, moment: Moment) -> Any:
            # A flag that the head does not need may be computed after it.
            place = self.vocabulary.place_of(name)
            looped = place in model.repeats or (place in model.nodes and model.nodes[place].around)
            stream = moment.before if looped or model.generate else self.end_of(moment).after
            return (numbers(self.vocabulary.named[name], moment, stream) > 0) == wanted

        if model.padding.constant != 0 or model.eos:
            yield "m.is_input", partial(tokens, {*model.alphabet})
            yield "m.is_padding", partial(tokens, {model.pad})
        for wanted in (True, False):
            for name, hint in self.vocabulary.named.items():
                if hint.kind == "flag" and name != "output":
                    yield "~" * (not wanted) + name, partial(flag, name, wanted)
        for token in model.alphabet if len(model.alphabet) <= FEW_TOKENS else ():
            yield f"m.token == {token!r}", partial(tokens, {token})
            yield f"m.token != {token!r}", partial(tokens, {*model.alphabet, model.bos, model.eos, model.pad} - {token})

    def eligibility(self) -> Iterator[Repair]:
        limited = [pair for pair in self._lines if pair[0].among is not None]
        for search, heads in limited:
            words = "looks at too few positions", "leaving out among="
            yield self._of_search(search, heads, "among", words, lambda groups: groups.select(among=True)[1])
        for name, flag in self._flags():
            for search, heads in self._lines:
                words = "looks at too many positions", f"among={name} as well"
                yield self._of_search(search, heads, "among", words, partial(_narrowed, flag))
        for (name, flag), (search, heads) in product(self._flags(), limited):
            words = "looks at the wrong positions", f"among={name} instead"
            yield self._of_search(search, heads, "among", words, partial(_replaced, flag))

    def values(self) -> Iterator[Repair]:
        for name, hint in self.vocabulary.named.items():
            steps = {"flag": (0,), "hash": (1, -1)}.get(hint.kind, ())
            for step in steps if hint.after and name.isidentifier() else ():
                words = ("is off by one", f"{name} {_signed(step)}") if step else ("is the wrong way round", f"~{name}")
                change = Change(frozenset([self.vocabulary.place_of(name)]), partial(_moved, hint, step))
                yield Repair(Cause("value", f"{name} {words[0]}", hint.source, mend=words[1]), change)


def well_formed(value: Hint, place: str, x: int) -> Change:
    """Wherever a value is no flag, hash or symbol, it means x."""

    def edits(moment: Moment) -> Iterator[Edit]:
        return (edit for i in malformed(value, moment) for edit in meaning(moment, i, value, x))

    return Change(frozenset([place]), edits)


def _shifted(part: int, step: int, groups: Groups) -> Pairs:
    return groups.select(shift=(part, step))[1]


def _narrowed(flag: Callable[[Moment], Any], groups: Groups) -> Pairs:
    among = flag(groups.moment)
    among[0] |= not groups.search.needs  # the start token carries a count's scale
    return groups.select(among=among & groups.eligible)[1]


def _replaced(flag: Callable[[Moment], Any], groups: Groups) -> Pairs:
    return groups.select(among=flag(groups.moment))[1]


def _moved(value: Hint, step: int, moment: Moment) -> Iterator[Edit]:
    """A flag is negated, and a number gets the step added."""
    for i, cell in enumerate(moment.after):
        x = decode(value, cell)
        yield from meaning(moment, i, value, x + step if step else 1 - x)
