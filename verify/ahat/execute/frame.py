"""Terms, evaluated as arrays on a batch of words of one length."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ahat.execute import binders
from ahat.execute.arrays import Array, Arrays
from ahat.execute.attention import Progress
from ahat.execute.binders import Unsupported
from ahat.execute.columns import Column, Whole, from_table
from ahat.execute.deferred import Deferred, exact
from ahat.execute.operators import Operators
from ahat.kernel.exact import Real
from ahat.kernel.weights import Extent
from ahat.logic import build
from ahat.logic.terms import Op, Term

BINDERS = (Op.AT, Op.SUM, Op.FIND)
_POSITIONAL = frozenset((Op.CONST, Op.SIZE, Op.SLOT, Op.TOTAL, Op.PICK, Op.SOFTMAX))
# Their columns do not follow from those of their arguments.
_CONTEXTUAL = frozenset((*BINDERS, Op.VAR, Op.LETTER, Op.STATE, Op.PROBE, Op.CLOCK))


class Frame:
    """The columns of one round. Those that do not depend on the word, or on the round, are shared with other frames.

    A column has a cell for each word and each assignment to the `variables`. At first those are the positions i.
    """

    def __init__(self, extent: Extent, arrays: Arrays, progress: Progress | None = None) -> None:
        self.extent, self.arrays, self._operators = extent, arrays, Operators(extent, arrays, progress)
        self.size = len(extent.positions)
        self.letters: Array = None
        self.variables: Mapping[str, Whole] = {"i": self._operators.positions(arrays.arange(self.size)[None])}
        self.spend: Callable[[int], None] = lambda _: None  # hears of the cells of each nested quantifier
        # The prover gives the values of binders itself, by position, so that no proof rests on their arrays.
        self.elsewhere: Callable[[Term, int], Real] | None = None
        self._by_position: Frame | None = None  # where the variables are others: the frame in which attention is done
        self._ranges: dict[tuple[str, int, int], Frame] = {}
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

    def with_slot(self, slot: Term, values: np.ndarray) -> Frame:
        """With a whole slot that belongs to no loop, from its values as [words, positions]."""
        frame = copy(self)
        frame._of_round = {slot: Whole(self.arrays.put(values), int(slot.lo), int(slot.hi))}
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

    def bind(self, variables: Mapping[str, Whole], spend: Callable[[int], None] | None = None) -> Frame:
        """The same words and round on the host, under other assignments."""
        frame = copy(self)
        frame.variables, frame.spend = variables, spend or self.spend
        frame._static, frame._of_words, frame._of_round = {}, {}, {}
        if self._by_position is None:
            frame._by_position, frame._ranges = self, {}
        return frame

    def over(self, name: str, lo: int, hi: int) -> Frame:
        """With one variable, which runs through a range."""
        ranges = {} if self._by_position is None else self._ranges
        if (name, lo, hi) not in ranges:
            ranges[name, lo, hi] = self.bind({name: binders.span(lo, hi)})
        return ranges[name, lo, hi]

    def holds(self, fact: Term) -> bool:
        """The oracle. A fact that failed once is not tried again, since "no" is always safe."""
        if fact not in self._refuted and not self.column(fact).array.all():
            self._refuted.add(fact)
        return fact not in self._refuted

    def _store(self, term: Term) -> dict[Term, Any]:
        return self._of_round if term.stateful else self._of_words if term.dynamic else self._static

    def column(self, term: Term) -> Column:
        return exact(self.deferred(term))  # type: ignore[no-any-return]

    def whole(self, term: Term) -> Whole:
        if not isinstance(column := self.column(term), Whole):
            raise Unsupported
        return column

    def deferred(self, term: Term) -> Column | Deferred:
        """The column, without the exact values if they are costly."""
        pending = [term]  # `subterms` would cost a tenth more on short words
        while pending:
            if (top := pending[-1]) in (store := self._store(top)):
                pending.pop()
            elif self._by_position and _is_positional(top):
                store[top] = self._looked_up(top, self._by_position)
            elif top.op in _CONTEXTUAL or (self._by_position and top.op is Op.FETCH):
                store[top] = self._evaluate(top)
            elif missing := [arg for arg in top.args if arg not in self._store(arg)]:
                pending += missing
            else:
                store[top] = self._operators.apply(top, [self._store(arg)[arg] for arg in top.args])
        return store[term]  # type: ignore[no-any-return]

    def _looked_up(self, term: Term, by_position: Frame) -> Column:
        if term.free not in ((), ("i",)):
            raise Unsupported
        column = by_position.column(term)
        if term.free:  # a claim uses no such value outside the sequence
            return binders.look_up(column, self.variables["i"], self.extent.first, self.extent.last)
        return column if column.array.shape[1] == 1 else replace(column, array=column.array[:, :1])

    def _evaluate(self, term: Term) -> Column:
        extent = self.extent
        match term.op:
            case Op.VAR:
                return self.variables[term.data[0]]
            case Op.LETTER if not self._by_position and term.args[0] is build.POSITION:
                return Whole(self.letters, 0, term.data - 1)
            case Op.LETTER:
                letters = np.pad(self.letters[:, 1 - extent.first :][:, : extent.n], ((0, 0), (1, 1)))
                return binders.look_up(Whole(letters, 0, term.data - 1), self.whole(term.args[0]), 0, extent.n + 1)
            case Op.STATE | Op.PROBE | Op.CLOCK:
                raise Unsupported
        if self.elsewhere is None:
            return binders.evaluate(self, term)
        values = [self.elsewhere(term, i) for i in extent.positions]
        return from_table(self.arrays, self.arrays.arange(self.size)[None], values, term.whole)


def _is_positional(term: Term) -> bool:
    """Whether it is best taken from the frame of positions. Only there has attention, or a slot, a value."""
    derived = term.attends or term.stateful or term.op is Op.FEATURE
    return term.op in _POSITIONAL or (derived and term.free in ((), ("i",)) and not term.mentions(*BINDERS))
