"""Columns of many different real numbers. Floats enclose every cell, and a cell is made exact only on demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.execute.arrays import Array, Arrays
from ahat.execute.columns import Column, Whole
from ahat.execute.enclosures import Enclosure, of_column
from ahat.kernel.exact import approximate
from ahat.logic.terms import POINTWISE, Term

SPARSE = 4  # fewer than one cell in so many are computed by themselves; for more, the whole column is, and kept
DISPLAY_ERROR = 1e-12


class Deferred:
    """`args` are columns, deferred or not, or winners. `compute` and `enclose` give the term's value from theirs."""

    def __init__(
        self,
        term: Term,
        args: Sequence[Any],
        compute: Callable[[list[Any]], Column],
        enclose: Callable[[Sequence[Any]], Enclosure],
    ) -> None:
        self.term, self.args, self.compute, self.enclose = term, args, compute, enclose
        self.column: Column | None = None
        self.enclosure: Enclosure | None = None

    def below(self, wanted: Callable[[Deferred], bool]) -> list[Deferred]:
        """The wanted columns that this one rests on, arguments first. They nest too deep for recursion."""
        found: dict[Deferred, None] = {}
        pending: list[Any] = [self]
        while pending:
            if isinstance(top := pending.pop(), Deferred) and top not in found and wanted(top):
                found[top] = None
                pending += top.args
        return sorted(found, key=lambda own: own.term.serial)


def exact(column: Any) -> Any:
    if not isinstance(column, Deferred):
        return column
    for own in column.below(lambda own: own.column is None):
        own.column = own.compute([exact(arg) for arg in own.args])
    return column.column


def enclosure(arrays: Arrays, column: Column | Deferred) -> Enclosure:
    if not isinstance(column, Deferred):
        return of_column(arrays, column)
    for own in column.below(lambda own: own.enclosure is None):
        own.enclosure = own.enclose(own.args)
    assert column.enclosure is not None
    return column.enclosure


def exact_at(arrays: Arrays, columns: Sequence[Column | Deferred], cells: Array) -> list[Column]:
    """The values where `cells` is true, in order, as columns of one row."""
    broadcast = arrays.library.broadcast_to
    places = arrays.library.where(cells)
    sparse = len(places[0]) * SPARSE < cells.shape[0] * cells.shape[1]
    known: dict[Deferred, Column] = {}

    def part(column: Column | Deferred) -> Column:
        if isinstance(column, Deferred) and column in known:
            return known[column]
        whole: Column = exact(column)
        return replace(whole, array=broadcast(whole.array, cells.shape)[places][None])

    for column in columns:
        if sparse and isinstance(column, Deferred):
            for own in column.below(lambda own: own.column is None and own.term.op in POINTWISE and own not in known):
                known[own] = own.compute([part(arg) for arg in own.args])
    return [part(column) for column in columns]


def floats(arrays: Arrays, column: Column | Deferred) -> NDArray[np.float64]:
    """For display: each has its value's sign, and is within `DISPLAY_ERROR` of it, relatively so above 1."""
    if isinstance(column, Whole):
        return arrays.host(column.array).astype(np.float64)
    if not isinstance(column, Deferred):
        codes, which = np.unique(arrays.host(column.array), return_inverse=True)
        return np.array([approximate(column.table[code]) for code in codes.tolist()])[which]
    lo, hi = map(arrays.host, enclosure(arrays, column))
    middle = (lo + hi) / 2
    loose = ~((np.sign(lo) == np.sign(hi)) & (hi - lo <= DISPLAY_ERROR * np.maximum(np.abs(middle), 1)))
    if loose.any():
        middle[loose] = floats(arrays, exact_at(arrays, [column], arrays.put(loose))[0])[0]
    return middle  # type: ignore[no-any-return]
