"""Derived terms, evaluated on a batch of words of one length."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from ahat.execute.arrays import Array, Arrays
from ahat.execute.attention import Progress
from ahat.execute.columns import Column, Whole, from_table
from ahat.execute.deferred import Deferred, exact
from ahat.execute.operators import Operators
from ahat.kernel.exact import Real
from ahat.kernel.weights import Extent
from ahat.logic import build
from ahat.logic.terms import Op, Term

BINDERS = (Op.AT, Op.SUM, Op.FIND)


class Frame:
    """The columns of one round. Those that do not depend on the word, or on the round, are shared with other frames."""

    def __init__(self, extent: Extent, arrays: Arrays, progress: Progress | None = None) -> None:
        self.extent, self.arrays, self._operators = extent, arrays, Operators(extent, arrays, progress)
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

    def next_round(self, loop: str, t: int, slots: Mapping[Term, Term]) -> Frame:
        frame = copy(self)
        frame._of_round = {own: x for own, x in self._of_round.items() if own.op is Op.SLOT and own.data[-1] != loop}
        for slot, term in slots.items():
            column = self.column(term)
            # Bounds would otherwise grow with every round.
            frame._of_round[slot] = column.measured() if isinstance(column, Whole) and not term.boolean else column
        return frame

    def same_slots(self, following: Frame, slots: Mapping[Term, Term]) -> bool:
        """Whether the next round, which has not begun, would start from what this one did."""

        def same(a: Column | None, b: Column) -> bool:
            alike = type(a) is type(b) and getattr(a, "table", None) == getattr(b, "table", None)
            return a is not None and alike and bool((a.array == b.array).all())

        return all(same(self._of_round.get(slot), following._of_round[slot]) for slot in slots)

    def holds(self, fact: Term) -> bool:
        """The oracle. A fact that failed once is not tried again, since "no" is always safe."""
        if fact not in self._refuted and not self.column(fact).array.all():
            self._refuted.add(fact)
        return fact not in self._refuted

    def _store(self, term: Term) -> dict[Term, Any]:
        return self._of_round if term.stateful else self._of_words if term.dynamic else self._static

    def column(self, term: Term) -> Column:
        return exact(self.deferred(term))  # type: ignore[no-any-return]

    def deferred(self, term: Term) -> Column | Deferred:
        """The column, without the exact values if they are costly."""
        pending = [term]
        while pending:
            top = pending[-1]
            if top in self._store(top):
                pending.pop()
            elif top.op in BINDERS:
                self._store(top)[top] = self._from_elsewhere(top)
            elif top.op is Op.LETTER:
                assert top.args[0] is build.POSITION
                self._store(top)[top] = Whole(self.letters, 0, top.data - 1)
            elif missing := [arg for arg in top.args if arg not in self._store(arg)]:
                pending += missing
            else:
                self._store(top)[top] = self._operators.apply(top, [self._store(arg)[arg] for arg in top.args])
        return self._store(term)[term]  # type: ignore[no-any-return]

    def _from_elsewhere(self, term: Term) -> Column:
        assert self.elsewhere is not None
        values = [self.elsewhere(term, i) for i in self.extent.positions]
        return from_table(self.arrays, self.arrays.arange(self.size)[None], values, term.whole)
