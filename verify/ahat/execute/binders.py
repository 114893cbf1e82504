"""A claim's terms on a batch of words. A quantifier is a prefix sum where it can be, and else a further axis."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ahat.execute.arrays import HOST, LIMIT, Array
from ahat.execute.columns import Column, Whole
from ahat.execute.frame import BINDERS, Frame
from ahat.execute.pointwise import compute
from ahat.logic import build
from ahat.logic.terms import POINTWISE, Op, Term

GRID_CELLS = 1 << 20  # at one time


class Unsupported(Exception):
    """The term has no form as arrays, and is left to the reference."""


@cache
def _derived(term: Term) -> bool:
    """Whether a frame evaluates it."""
    if term.op in (*BINDERS, Op.STATE, Op.PROBE, Op.CLOCK) or set(term.free) - {"i"}:
        return False
    return term.args[0] is build.POSITION if term.op is Op.LETTER else all(map(_derived, term.args))


def _range(lo: int, hi: int) -> Whole:
    return Whole(HOST.whole(np.arange(lo, hi + 1)[None], max(-lo, hi)), lo, hi)


class Scope:
    """Many assignments to the variables, one in each cell. The frame is on the host; `spend` hears of each grid."""

    def __init__(self, frame: Frame, variables: Mapping[str, Whole], spend: Callable[[int], None]) -> None:
        self.frame, self.variables, self.spend = frame, variables, spend
        self.cells = max((own.array.shape[1] for own in variables.values()), default=1)
        self._known: dict[Term, Column] = {}
        self._tables: dict[tuple[str, int, int], Scope] = {}

    def _with(self, variables: Mapping[str, Whole]) -> Scope:
        scope = Scope(self.frame, variables, self.spend)
        scope._tables = self._tables
        return scope

    def over(self, name: str, lo: int, hi: int) -> Scope:
        """One variable, over a range."""
        if (name, lo, hi) not in self._tables:
            self._tables[name, lo, hi] = self._with({name: _range(lo, hi)})
        return self._tables[name, lo, hi]

    def column(self, term: Term) -> Column:
        if term not in self._known:
            self._known[term] = self._column(term)
        return self._known[term]

    def whole(self, term: Term) -> Whole:
        if not isinstance(column := self.column(term), Whole):
            raise Unsupported
        return column

    def _column(self, term: Term) -> Column:
        op, extent = term.op, self.frame.extent
        if op in (Op.CONST, Op.SIZE):
            return self.frame.column(term)
        if op is Op.VAR:
            return self.variables[term.data[0]]
        if (term.attends or term.stateful or op is Op.FEATURE) and _derived(term):
            column = self.frame.column(term)
            # A claim uses no such value outside the sequence.
            return _look_up(column, self.variables["i"], extent.first, extent.last) if term.free else column
        if op in POINTWISE:
            return compute(HOST, term, [self.column(arg) for arg in term.args])
        if op is Op.LETTER:
            letters = np.pad(self.frame.letters[:, 1 - extent.first :][:, : extent.n], ((0, 0), (1, 1)))
            return _look_up(Whole(letters, 0, term.data - 1), self.whole(term.args[0]), 0, extent.n + 1)
        if op not in (*BINDERS, Op.FETCH):
            raise Unsupported
        if len(term.free) < 2 and self.cells > 1:
            # On a grid, a term in one variable repeats itself.
            name = term.free[0] if term.free else ""
            values = self.variables[name].measured() if name else _range(0, 0)
            if 2 * (values.hi - values.lo + 1) <= self.cells:
                return _look_up(self.over(name, values.lo, values.hi).column(term), values, values.lo, values.hi)
        if op in (Op.SUM, Op.FIND):
            return self._quantify(term)
        values_of = dict(zip(term.data, map(self.whole, term.args[1:]), strict=True))
        return self._with({**self.variables, **values_of}).column(term.args[0])

    def _quantify(self, term: Term) -> Whole:
        name, body = term.data if term.op is Op.SUM else term.data[0], term.args[2]
        lo, hi = (HOST.whole(self.whole(edge).array) for edge in term.args[:2])
        first, last = int(lo.min()), int(hi.max())
        if first > last:
            return _range(0, 0)
        if last - first > 16 * (self.frame.size + GRID_CELLS):
            raise Unsupported
        if set(body.free) <= {name}:
            values = _summable(self.over(name, first, last).whole(body), last - first + 1)
            result = _along(term, HOST.wide(values, last - first + 1), lo - first, hi - first, first)
        else:
            result = self._on_grid(term, name, lo, hi, range(first, last + 1))
        return Whole(result, 0, 0).measured()

    def _on_grid(self, term: Term, name: str, lo: Array, hi: Array, values: range) -> Array:
        body = term.args[2]
        outer = {key: self.variables[key] for key in body.free if key != name}
        cells = max(array.shape[1] for array in (lo, hi, *(own.array for own in outer.values())))
        step = max(GRID_CELLS // (cells * len(self.frame.letters)), 1)
        result, found = np.zeros((1, 1), dtype=np.int64), np.zeros((1, 1), dtype=bool)
        for begin in values[::step]:
            part = _range(begin, min(begin + step, values.stop) - 1)
            xs, width = part.array[0], part.array.shape[1]
            self.spend(cells * width * len(self.frame.letters))
            grid = {key: replace(own, array=HOST.wide(own.array, cells).repeat(width, 1)) for key, own in outer.items()}
            inner = self._with(grid | {name: replace(part, array=np.tile(part.array, cells))}).whole(body)
            own = HOST.wide(_summable(inner, len(values)), cells * width).reshape(-1, cells, width)
            own = own * ((lo[..., None] <= xs) & (xs <= hi[..., None]))
            if term.op is Op.SUM:
                result = result + own.sum(axis=2)
            else:
                place = width - 1 - own[..., ::-1].argmax(axis=2) if term.data[1] else own.argmax(axis=2)
                hit = own.any(axis=2)
                result, found = np.where(hit if term.data[1] else hit & ~found, xs[place], result), found | hit
        return result


def _look_up(column: Column, at: Whole, first: int, last: int) -> Column:
    """The column has a cell for each of first..last, and a place beyond those gets the nearest."""
    places = HOST.whole(at.array).clip(first, last) - first
    return replace(column, array=HOST.gather(HOST.wide(column.array, last - first + 1), places))


def _summable(column: Whole, count: int) -> Array:
    if column.magnitude * count >= LIMIT:
        raise Unsupported
    return HOST.whole(column.array, column.magnitude * count)


def _along(term: Term, values: Array, lo: Array, hi: Array, first: int) -> Array:
    """A sum or search over the indices lo..hi of a body that depends on its own variable alone."""
    size = values.shape[1]
    backwards = term.op is Op.FIND and not term.data[1]
    if backwards:
        values, lo, hi = values[:, ::-1], size - 1 - hi, size - 1 - lo
    start, stop = lo.clip(0, size), (hi + 1).clip(0, size)
    padded = np.pad(values, ((0, 0), (1, 0)))
    if term.op is Op.SUM:
        sums = HOST.running_sum(padded)
        return (HOST.gather(sums, stop) - HOST.gather(sums, start)) * (start < stop)
    after = HOST.gather(HOST.running_max(padded * np.arange(size + 1)), stop)
    return np.where(after > start, first + (size - after if backwards else after - 1), 0)
