"""Each operator on the columns of its arguments, in a sequence of one length."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ahat.execute.arrays import LIMIT, Array, Arrays
from ahat.execute.attention import Progress, Winners, join
from ahat.execute.columns import Column, Whole, coded, from_table, objects, tabulate, variety
from ahat.execute.deferred import Deferred, enclosure, exact, exact_at
from ahat.execute.enclosures import Enclosure, enclose, enclose_total
from ahat.execute.pointwise import compute
from ahat.execute.ranking import rank
from ahat.execute.softmax import enclose_softmax, softmax
from ahat.kernel.exact import sign, total, whole_if_possible
from ahat.kernel.weights import Extent
from ahat.logic import build
from ahat.logic.terms import POINTWISE, Op, Term

FEW_VALUES = 12  # up to so many, a sum of exact values is found from how often each occurs
CHEAP_ROWS = 48  # a table of exact values with more rows than this is deferred
SIGNS = (Op.POS, Op.ZERO, Op.SIGN)


class Operators:
    def __init__(self, extent: Extent, arrays: Arrays, progress: Progress | None) -> None:
        self.extent, self.arrays, self.progress = extent, arrays, progress
        self.size = len(extent.positions)

    def apply(self, term: Term, args: list[Any]) -> Any:
        """A column, which may be deferred, or a selector's winners."""
        if term.op is Op.RANK:
            half = (len(args) + 1) // 2
            return rank(
                self.arrays, term.view, term.data, self.size, args[0], (args[1:half], args[half:]), self.progress
            )
        if term.op in SIGNS and isinstance(args[0], Deferred):
            return self._sign(term, args[0])
        if not term.whole and _costly(term, args):
            return Deferred(term, args, partial(self._compute, term), partial(self._enclose, term))
        return self._compute(term, [exact(arg) for arg in args])

    def _enclose(self, term: Term, args: Sequence[Any]) -> Enclosure:
        arrays = self.arrays
        if term.op is Op.FETCH:
            return Enclosure(*(self._fetch(end, args[1]) for end in enclosure(arrays, args[0])))
        if term.op is Op.SOFTMAX:
            return enclose_softmax(arrays, term.data, self.size, args)
        if term.op is Op.TOTAL:
            return enclose_total(arrays, args[0], enclosure(arrays, args[1]), self.size)
        return enclose(arrays, term, [enclosure(arrays, arg) for arg in args])

    def _sign(self, term: Term, column: Deferred) -> Column:
        """Exact numbers decide only the cells whose enclosure holds zero beside other numbers."""
        arrays = self.arrays
        lo, hi = enclosure(arrays, column)
        signs = arrays.whole(lo > 0, 1) - arrays.whole(hi < 0, 1)
        doubtful = (signs == 0) & ((lo != 0) | (hi != 0))
        if doubtful.any():
            values = exact_at(arrays, [column], doubtful)
            signs[doubtful] = arrays.whole(tabulate(arrays, lambda row: sign(row[0]), values, True).array[0], 1)
        return compute(arrays, term, [Whole(signs, -1, 1)])

    def _fetch(self, array: Array, position: Whole) -> Array:
        offsets = self.arrays.whole(position.array, self.size) - self.extent.first
        return self.arrays.gather(self.arrays.wide(array, self.size), offsets)

    def positions(self, offsets: Array) -> Whole:
        extent = self.extent
        return Whole(self.arrays.whole(offsets, extent.last) + extent.first, extent.first, extent.last)

    def _compute(self, term: Term, args: list[Any]) -> Any:
        arrays = self.arrays
        if term.op in POINTWISE:
            return compute(arrays, term, args)
        match term.op:
            case Op.CONST | Op.SIZE:
                value = term.data if term.op is Op.CONST else self.extent.n if term.data == "n" else self.extent.last
                return from_table(arrays, arrays.arange(1)[None], [value], term.whole)
            case Op.FETCH:
                body, position = args
                return replace(body, array=self._fetch(body.array, position))
            case Op.MATCH:
                half = len(args) // 2
                return join(arrays, term.data, self.size, list(zip(args[:half], args[half:], strict=True)))
            case Op.SOFTMAX:
                return softmax(arrays, term.data, self.size, args)
            case Op.PICK:
                return self.positions(args[0].pick(term.data))
            case Op.TOTAL if term.args[1] is build.ONE:
                return Whole(arrays.whole(args[0].count(), self.size), 0, self.size)
            case Op.TOTAL:
                return self._total(args[0], args[1], term.whole)
        raise AssertionError(term.op)

    def _total(self, winners: Winners, values: Column, whole: bool) -> Column:
        arrays, size = self.arrays, self.size
        if isinstance(values, Whole) and values.magnitude * size < LIMIT:
            sums = winners.total(arrays.wide(arrays.whole(values.array, values.magnitude * size), size))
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


def _costly(term: Term, args: Sequence[Any]) -> bool:
    if any(isinstance(arg, Deferred) for arg in args):
        return True
    if term.op in (Op.CONST, Op.FEATURE, Op.FETCH, Op.SWITCH):
        return False
    if term.op is Op.SOFTMAX:
        return prod(map(variety, args)) > CHEAP_ROWS
    if term.op is Op.TOTAL:
        return prod(args[1].array.shape) > CHEAP_ROWS
    return min(prod(map(variety, args)), max(prod(arg.array.shape) for arg in args)) > CHEAP_ROWS
