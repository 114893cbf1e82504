"""Derived terms, evaluated on a batch of words of one length."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ahat.exact import Real, total, whole_if_possible
from ahat.execute.arrays import LIMIT, Array, Arrays
from ahat.execute.attention import Progress, Winners, join, rank
from ahat.execute.columns import Column, Whole, coded, from_table, objects, tabulate
from ahat.execute.pointwise import compute
from ahat.logic import build
from ahat.logic.terms import POINTWISE, Op, Term
from ahat.transformer.model import Extent

BINDERS = (Op.AT, Op.SUM, Op.FIND)
FEW_VALUES = 12  # up to so many, a sum of exact values is found from how often each occurs


class Frame:
    """The columns of one round. Those that do not depend on the word, or on the round, are shared with other frames."""

    def __init__(self, extent: Extent, arrays: Arrays, progress: Progress | None = None) -> None:
        self.extent, self.arrays, self.progress = extent, arrays, progress
        self.size = len(extent.positions)
        self.letters: Array = None
        # Values, by position, of the binders that a hint or claim brings into a static term.
        self.elsewhere: Callable[[Term, int], Real] | None = None
        self._static: dict[Term, Any] = {}
        self._of_words: dict[Term, Any] = {}
        self._of_round: dict[Term, Any] = {}
        self._refuted: set[Term] = set()

    def with_words(self, letters: np.ndarray) -> Frame:
        frame = copy(self)
        frame._of_words, frame._of_round = {}, {}
        spread = np.zeros((len(letters), self.size), dtype=np.int8 if letters.max(initial=0) < 128 else np.int32)
        spread[:, 1 - self.extent.first :][:, : self.extent.n] = letters
        frame.letters = self.arrays.put(spread)
        return frame

    def next_round(self, slots: Mapping[Term, Term]) -> Frame:
        frame = copy(self)
        frame._of_round = {}
        for slot, term in slots.items():
            column = self.column(term)
            # Bounds would otherwise grow with every round.
            frame._of_round[slot] = column.measured() if isinstance(column, Whole) and not term.boolean else column
        return frame

    def holds(self, fact: Term) -> bool:
        """The oracle. A fact that failed once is not tried again, since "no" is always safe."""
        if fact not in self._refuted and not self.column(fact).array.all():
            self._refuted.add(fact)
        return fact not in self._refuted

    def _store(self, term: Term) -> dict[Term, Any]:
        return self._of_round if term.stateful else self._of_words if term.dynamic else self._static

    def column(self, term: Term) -> Column:
        pending = [term]
        while pending:
            top = pending[-1]
            if top in self._store(top):
                pending.pop()
            elif top.op in BINDERS:
                self._store(top)[top] = self._from_elsewhere(top)
            elif missing := [arg for arg in top.args if arg not in self._store(arg)]:
                pending += missing
            else:
                self._store(top)[top] = self._compute(top, [self._store(arg)[arg] for arg in top.args])
        return self._store(term)[term]  # type: ignore[no-any-return]

    def _from_elsewhere(self, term: Term) -> Column:
        assert self.elsewhere is not None
        values = [self.elsewhere(term, i) for i in self.extent.positions]
        return from_table(self.arrays, self.arrays.arange(self.size)[None], values, term.whole)

    def _wide(self, array: Array) -> Array:
        return self.arrays.library.broadcast_to(array, (array.shape[0], self.size))

    def _positions(self, offsets: Array) -> Whole:
        extent = self.extent
        return Whole(self.arrays.whole(offsets + extent.first, extent.last), extent.first, extent.last)

    def _compute(self, term: Term, args: list[Any]) -> Column | Winners:
        arrays = self.arrays
        if term.op in POINTWISE:
            return compute(arrays, term, args)
        match term.op:
            case Op.CONST | Op.SIZE:
                value = term.data if term.op is Op.CONST else self.extent.n if term.data == "n" else self.extent.last
                return from_table(arrays, arrays.arange(1)[None], [value], term.whole)
            case Op.VAR:
                return self._positions(arrays.arange(self.size)[None])
            case Op.LETTER:
                assert term.args[0] is build.POSITION
                return Whole(self.letters, 0, term.data - 1)
            case Op.FETCH:
                body, position = args
                offsets = arrays.whole(position.array) - self.extent.first
                return replace(body, array=arrays.gather(self._wide(body.array), offsets))  # type: ignore[no-any-return]
            case Op.MATCH:
                half = len(args) // 2
                return join(arrays, term.data, self.size, list(zip(args[:half], args[half:], strict=True)))
            case Op.RANK:
                half = (len(args) + 1) // 2
                return rank(arrays, args[0], args[1:half], args[half:], self.progress)
            case Op.PICK:
                return self._positions(args[0].pick(term.data))
            case Op.TOTAL if term.args[1] is build.ONE:
                return Whole(arrays.whole(args[0].count(), self.size), 0, self.size)
            case Op.TOTAL:
                return self._total(args[0], args[1], term.whole)
        raise AssertionError(term.op)

    def _total(self, winners: Winners, values: Column, whole: bool) -> Column:
        arrays, size = self.arrays, self.size
        if isinstance(values, Whole) and values.magnitude * size < LIMIT:
            sums = winners.total(self._wide(arrays.whole(values.array, values.magnitude * size)))
            return Whole(sums, min(values.lo, 0) * size, max(values.hi, 0) * size)
        values = coded(arrays, values)
        if len(values.table) <= FEW_VALUES:
            table = values.table
            counts = [self._total(winners, Whole(values.array == k, 0, 1), True) for k in range(len(table))]
            return tabulate(arrays, lambda row: total(c * x for c, x in zip(row, table, strict=True)), counts, whole)
        exact = objects(arrays, values)
        sums = winners.on_host().total(np.broadcast_to(exact, (len(exact), size)))
        cells = arrays.arange(sums.size).reshape(sums.shape)
        return from_table(arrays, cells, map(whole_if_possible, sums.flat), whole)
