"""Binders as arrays on the host. A sum or search is a prefix sum where it can be, and else a further axis."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ahat.execute.arrays import HOST, LIMIT, Array
from ahat.execute.columns import Column, Whole
from ahat.logic.terms import Op, Term

if TYPE_CHECKING:
    from ahat.execute.frame import Frame

GRID_CELLS = 1 << 20  # at one time


class Unsupported(Exception):
    """The term has no form as arrays, and is left to the reference."""


def span(lo: int, hi: int) -> Whole:
    return Whole(HOST.whole(np.arange(lo, hi + 1)[None], max(-lo, hi)), lo, hi)


def evaluate(frame: Frame, term: Term) -> Column:
    cells = max((own.array.shape[1] for own in frame.variables.values()), default=1)
    if len(term.free) < 2 and cells > 1:
        # On a grid, a term in one variable repeats itself.
        name = term.free[0] if term.free else ""
        values = frame.variables[name].measured() if name else span(0, 0)
        if 2 * (values.hi - values.lo + 1) <= cells:
            return look_up(frame.over(name, values.lo, values.hi).column(term), values, values.lo, values.hi)
    if term.op in (Op.SUM, Op.FIND):
        return _quantify(frame, term)
    values_of = dict(zip(term.data, map(frame.whole, term.args[1:]), strict=True))
    return frame.bind({**frame.variables, **values_of}).column(term.args[0])


def _quantify(frame: Frame, term: Term) -> Whole:
    name, body = term.data if term.op is Op.SUM else term.data[0], term.args[2]
    lo, hi = (HOST.whole(frame.whole(edge).array) for edge in term.args[:2])
    first, last = int(lo.min()), int(hi.max())
    if first > last:
        return span(0, 0)
    if last - first > 16 * (frame.size + GRID_CELLS):
        raise Unsupported
    if set(body.free) <= {name}:
        values = _summable(frame.over(name, first, last).whole(body), last - first + 1)
        result = _along(term, HOST.wide(values, last - first + 1), lo - first, hi - first, first)
    else:
        result = _on_grid(frame, term, name, lo, hi, range(first, last + 1))
    return Whole(result, 0, 0).measured()


def _on_grid(frame: Frame, term: Term, name: str, lo: Array, hi: Array, values: range) -> Array:
    body = term.args[2]
    outer = {key: frame.variables[key] for key in body.free if key != name}
    cells = max(array.shape[1] for array in (lo, hi, *(own.array for own in outer.values())))
    step = max(GRID_CELLS // (cells * len(frame.letters)), 1)
    result, found = np.zeros((1, 1), dtype=np.int64), np.zeros((1, 1), dtype=bool)
    for begin in values[::step]:
        part = span(begin, min(begin + step, values.stop) - 1)
        xs, width = part.array[0], part.array.shape[1]
        frame.spend(cells * width * len(frame.letters))
        grid = {key: replace(own, array=HOST.wide(own.array, cells).repeat(width, 1)) for key, own in outer.items()}
        inner = frame.bind(grid | {name: replace(part, array=np.tile(part.array, cells))}).whole(body)
        own = HOST.wide(_summable(inner, len(values)), cells * width).reshape(-1, cells, width)
        own = own * ((lo[..., None] <= xs) & (xs <= hi[..., None]))
        if term.op is Op.SUM:
            result = result + own.sum(axis=2)
        else:
            place = width - 1 - own[..., ::-1].argmax(axis=2) if term.data[1] else own.argmax(axis=2)
            hit = own.any(axis=2)
            result, found = np.where(hit if term.data[1] else hit & ~found, xs[place], result), found | hit
    return result


def look_up(column: Column, at: Whole, first: int, last: int) -> Column:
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
