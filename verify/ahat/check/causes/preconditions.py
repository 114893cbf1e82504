"""The gadgets whose preconditions fail on a word, and whether that matters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ahat.check.causes.experiments import Experiments
from ahat.check.causes.groups import Breach, Groups, malformed
from ahat.check.causes.repairs import Repair, title, well_formed
from ahat.claims.findings import Cause
from ahat.kernel.moments import Moment
from ahat.kernel.weights import Point
from ahat.transformer.hints import Search
from ahat.transformer.readable import show_value
from ahat.transformer.rounds import rounds_of, show_rounds

MOST_BREACHES = 12  # of a gadget, that are tried one by one
PICKS = 0, -1, 1, -2, 2, -3  # indices among the positions that might win instead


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


class Preconditions:
    def __init__(self, lab: Experiments) -> None:
        self.lab = lab

    def _breaches(self, moments: Iterable[Moment]) -> Iterator[_Seen]:
        for moment in moments:
            for search, heads in self.lab.repairs.searches:
                if (own := heads.get(moment.point.place)) and (search.needs or search.agreed or search.query):
                    self.lab.spend(len(moment.after))
                    groups = Groups(search, moment, own[0])
                    yield from (_Seen(groups, breach) for breach in groups.breaches())

    @cached_property
    def _seen(self) -> list[_Seen]:
        return list(self._breaches(self.lab.moments))

    @cached_property
    def _habits(self) -> set[object]:
        return {seen.habit for seen in self._breaches(self.lab.right_runs)}

    def _never_finds(self, search: Search, heads: dict[str, list[int]]) -> bool:
        def finds(moments: Iterable[Moment]) -> bool:
            own = (x for x in moments if x.point.place in heads)
            return any(Groups(search, x, heads[x.point.place][0]).actual[0].any() for x in own)

        return not finds(self.lab.moments) and not finds(self.lab.right_runs)

    def with_breach(self, cause: Cause, repair: Repair) -> Cause:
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

    def causes(self, grave: bool) -> Iterator[Cause]:
        """The first gadget whose precondition fails, and for which another winner mends the word; else a suspect.

        Authors rely on defaults, on nearest keys and on the start token. Those count only if right words lack them,
        and never if only `grave` breaches are asked for.
        """
        suspects: list[Cause] = []
        for search, heads in self.lab.repairs.searches:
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
            return self.lab.mends(
                self.lab.repairs.picking(search, heads, {seen.at for seen in some}, pick), whole=False
            )

        for pick in PICKS if breaches else ():
            if mends(breaches, pick):
                return next((seen for seen in breaches[:MOST_BREACHES] if mends([seen], pick)), breaches[0])
        return None

    def _malformed(self) -> Iterator[tuple[str, Moment, list[int]]]:
        """The values that are no flag, hash or symbol at some indices, in the order of the run."""
        vocabulary = self.lab.statement.vocabulary
        for moment in self.lab.moments:
            for name, hint in vocabulary.named.items():
                if vocabulary.place_of(name) == moment.point.place and (wrong := malformed(hint, moment)):
                    yield name, moment, wrong

    def of_values(self) -> Iterator[Cause]:
        """The first such value whose repair mends the word; else the first of all, as a suspect."""
        exact = not (self.lab.model.round or any(head.temperature for head in self.lab.model.heads.values()))
        suspects = []
        for name, moment, wrong in islice(self._malformed(), MOST_BREACHES if exact else 0):
            hint, i = self.lab.statement.vocabulary.named[name], wrong[0] + moment.extent.first
            text = f"at position {i}, the {hint.kind} {name} is {show_value(hint, moment.after[wrong[0]])}"
            cause = Cause("precondition", text, hint.source, i, rounds_of(self.lab.model, moment.point)[0])
            numbers = {"flag": range(2), "symbol": range(len(hint.labels))}.get(hint.kind, range(-2, len(moment.after)))
            changes = (well_formed(hint, moment.point.place, x) for x in numbers[:MOST_BREACHES])
            if any(self.lab.mends(change, whole=False) for change in changes):
                yield replace(cause, mend=f"a proper {hint.kind} there")
                return
            suspects.append(cause)
        yield from suspects[:1]
