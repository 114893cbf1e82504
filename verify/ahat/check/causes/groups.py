"""A gadget's group of positions on one word, and the ways in which it breaks the gadget's precondition.

Floats only choose what to try and to say. Whether a repair mends a word is decided exactly.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ahat.kernel.exact import approximate
from ahat.kernel.moments import Moment
from ahat.kernel.reference import Cell, apply
from ahat.kernel.weights import Form, Value, visible
from ahat.transformer.hints import Search
from ahat.transformer.readable import show_value

Numbers = NDArray[np.float64]
Pairs = NDArray[np.bool_]  # [i, j], as indices into the sequence


def column(form: Form, stream: Sequence[Cell]) -> Numbers:
    return np.array([approximate(apply(form, cell)) for cell in stream], dtype=float)


def numbers(value: Value, moment: Moment, stream: Sequence[Cell]) -> Numbers:
    """What a value means at each position, to as many digits as rounding leaves."""
    held = [column(form, stream) for form in value.forms]
    if value.kind == "hash":
        with np.errstate(all="ignore"):
            return np.asarray(np.round(np.nan_to_num(held[0] / held[1]), 2 if moment.extent.grid else 7))
    if value.kind == "symbol":
        return sum((k * x for k, x in enumerate(held)), np.zeros(len(stream)))
    return np.asarray(held[0] > 0, dtype=float) if value.kind == "flag" else held[0]


def malformed(value: Value, moment: Moment) -> list[int]:
    """The indices at which a flag, hash or symbol is none."""
    held = np.array([column(form, moment.after) for form in value.forms]).reshape(len(value.forms), len(moment.after))
    right = np.abs((held**2).sum(axis=0) - 1) < 1e-9
    if value.kind != "flag":
        right &= held[1] > 0 if value.kind == "hash" else np.abs(held.sum(axis=0) - 1) < 1e-9
    return [] if value.kind == "raw" else np.flatnonzero(~right).tolist()


class Breach(NamedTuple):
    kind: Literal["disagreement", "above", "below", "miss"]
    index: int  # type: ignore[assignment]


class Groups:
    """Of every position, at a moment just after the head's sublayer."""

    def __init__(self, search: Search, moment: Moment, head: int) -> None:
        self.search, self.moment, stream = search, moment, moment.before
        self.queries, self.keys = ([numbers(x, moment, stream) for x in own] for own in (search.query, search.key))
        size, view = len(stream), moment.heads[head].view(moment.extent.n)
        self.visible, self.tests = np.zeros((size, size), dtype=bool), np.zeros((size, size))
        for i in range(size):
            self.visible[i, visible(view, i, size)] = True
        for asked, offered in zip(search.asks, search.offers, strict=True):
            self.tests += np.outer(column(asked, stream), column(offered, stream))
        self.eligible = np.ones(size, dtype=bool) if search.among is None else column(search.among, stream) > 0.5

    def select(self, shift: tuple[int, int] = (0, 0), among: Any = None, unmasked: bool = False) -> tuple[Pairs, Pairs]:
        """The members and the winners, were one part of the query shifted, others eligible, or the mask lifted."""
        search, seen = self.search, self.visible | unmasked
        among = self.eligible if among is None else among
        queries = [query + shift[1] * (k == shift[0]) for k, query in enumerate(self.queries)]
        members = seen & among & (np.abs(self.tests) < 0.5)
        for query, key in zip(queries, self.keys, strict=True):
            members &= np.abs(query[:, None] - key) < 1e-6
        winners = members.copy()
        if search.start:
            members[:, 0] = winners[:, 0] = False
        elif search.needs and len(missed := np.flatnonzero(~members.any(axis=1))):
            scores = self.tests[missed] + (2 * len(queries) + len(search.asks) + 1) * among
            for query, key in zip(queries, self.keys, strict=True):
                # 1 - cos, without the cancellation.
                scores = scores - 2 * np.sin((np.arctan(query[missed, None]) - np.arctan(key)) / 2) ** 2
            scores = np.where(seen[missed], scores, -np.inf)
            winners[missed] = seen[missed] & (scores == scores.max(axis=1, keepdims=True))
        if search.takes != "average":
            ranks = winners.cumsum(axis=1)
            winners &= ranks == (1 if search.takes == "leftmost" else ranks[:, -1:])
        if search.start:
            winners[:, 0] = search.start == "beside" or ~winners.any(axis=1)
        return members, winners

    @cached_property
    def actual(self) -> tuple[Pairs, Pairs]:
        return self.select()

    def rivals(self, i: int) -> list[int]:
        """The winners whose values the head brings back."""
        return [j for j in np.flatnonzero(self.actual[1][i]).tolist() if j or not self.search.start]

    @cached_property
    def _carried(self) -> list[Numbers]:
        return [numbers(value, self.moment, self.moment.before) for value in self.search.agreed]

    def _dissent(self, i: int) -> tuple[int, int, int] | None:
        """A value, and two winners that disagree on it."""
        rivals = self.rivals(i)
        pairs = ((k, rivals[0], j) for k, own in enumerate(self._carried) for j in rivals if own[j] != own[rivals[0]])
        return next(pairs, None)

    def _range(self, i: int) -> tuple[float, float] | None:
        """The least and the greatest key, if a query that is one number lies outside them."""
        if len(self.keys) != 1 or not len(keys := self.keys[0][self.visible[i] & self.eligible]):
            return None
        return None if keys.min() - 0.5 < self.queries[0][i] < keys.max() + 0.5 else (keys.min(), keys.max())

    def breaches(self) -> Iterator[Breach]:
        """The start token is left out of all but disagreements: it has nothing to look back at."""
        (members, winners), search = self.actual, self.search
        for i in range(len(members)):
            if winners[i].sum() > 1 and self._dissent(i):
                yield Breach("disagreement", i)
            elif members[i].any() or not i + self.moment.extent.first:
                continue
            elif search.needs and (ends := self._range(i)):
                yield Breach("above" if self.queries[0][i] > ends[1] else "below", i)
            elif search.needs in ("member", "nearest") or (search.start and search.query):
                yield Breach("miss", i)

    def describe(self, breach: Breach) -> str:
        i, first, search = breach.index, self.moment.extent.first, self.search
        if breach.kind == "disagreement" and (dissent := self._dissent(i)):
            k, *pair = dissent
            shown = (f"{show_value(search.agreed[k], self.moment.before[j])} at position {j + first}" for j in pair)
            return f"finds values that disagree ({' and '.join(shown)})"
        query = ", ".join(f"{own[i].round(0 if search.needs == 'range' else 6) + 0:g}" for own in self.queries)
        if breach.kind in ("above", "below") and (ends := self._range(i)):
            return (
                f"asks for {query}, outside the keys {ends[0] + 0:g}..{ends[1]:g} that it sees, and takes the nearest"
            )
        asked = f" for the query {query}" * bool(query)
        return f"finds no match{asked}" + ", and takes the nearest key" * (not search.start)
