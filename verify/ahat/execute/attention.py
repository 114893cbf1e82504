"""Sets of winners as arrays, and the join that finds those of a match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from ahat.execute.arrays import HOST, LIMIT, Array, Arrays
from ahat.execute.columns import Column, Whole, coded
from ahat.kernel.exact import total
from ahat.kernel.weights import View, offsets

TABLE_CELLS = 8  # of a table from keys to positions, for each cell of the batch
MOST_SUMMANDS = 8  # for each cell, where exact numbers are added up without prefix sums

# Hears how many of how many queries of a dense head are done.
Progress = Callable[[int, int], None]


class Winners(Protocol):
    """For each word and position, a set of positions, here counted from the start of the sequence."""

    def total(self, values: Array) -> Array:
        """Of integers in a type that holds any sum of them, with a column for each position."""

    def count(self) -> Array: ...

    def pick(self, last: bool) -> Array:
        """The first or last winner, or the last position if there is none."""

    def on_host(self) -> "Winners":
        """The same sets for numpy arrays, which may hold exact numbers."""


@dataclass(frozen=True)
class Spans:
    """The winners are order[start:stop]. No order stands for the positions in their own."""

    arrays: Arrays
    size: int
    order: Array | None
    start: Array
    stop: Array
    view: View

    def total(self, values: Array) -> Array:
        arrays = self.arrays
        if self.order is not None:
            values = arrays.gather(values, self.order)
            if values.dtype == object and (sums := self._exact_totals(values)) is not None:
                return sums
        sums = arrays.running_sum(values)
        if self.order is None and offsets(self.view) in ((None, 0), (None, None)):  # up to here, or up to the end
            return sums if offsets(self.view)[1] == 0 else sums[:, -1:]
        sums = arrays.library.concatenate([sums[:, :1] * 0, sums], 1)
        return arrays.gather(sums, self.stop) - arrays.gather(sums, self.start)

    def _exact_totals(self, values: Array) -> Array | None:
        """A prefix sum of exact numbers holds every root so far, so spans with one start get a sum of their own."""
        row, start, stop = np.broadcast_arrays(np.arange(len(values))[:, None], self.start, self.stop)
        spans, which = np.unique(np.stack([row, start, stop], -1).reshape(-1, 3), axis=0, return_inverse=True)
        extends = np.r_[False, (spans[1:, :2] == spans[:-1, :2]).all(axis=1)]
        begin = np.where(extends, np.roll(spans[:, 2], 1), spans[:, 1])
        if (spans[:, 2] - begin).sum() > MOST_SUMMANDS * row.size:
            return None
        sums = np.zeros(len(spans), dtype=object)
        for k, (b, _, end) in enumerate(spans.tolist()):
            sums[k] = total([sums[k - 1] if extends[k] else 0, *values[b, begin[k] : end]])
        return sums[which.reshape(row.shape)]

    def count(self) -> Array:
        return self.stop - self.start

    def pick(self, last: bool) -> Array:
        place = (self.stop - 1 if last else self.start).clip(0, self.size - 1)
        position = place if self.order is None else self.arrays.gather(self.order, place)
        return self.arrays.library.where(self.stop > self.start, position, self.size - 1)

    def on_host(self) -> "Spans":
        host = self.arrays.host
        order = None if self.order is None else host(self.order)
        return Spans(HOST, self.size, order, host(self.start), host(self.stop), self.view)


@dataclass(frozen=True)
class Single:
    """The one winner is at `position` where `hit` holds. Elsewhere that is the last position."""

    arrays: Arrays
    position: Array
    hit: Array

    def total(self, values: Array) -> Array:
        return self.arrays.gather(values, self.position) * self.hit

    def count(self) -> Array:
        return self.hit

    def pick(self, last: bool) -> Array:
        return self.position

    def on_host(self) -> "Single":
        return Single(HOST, self.arrays.host(self.position), self.arrays.host(self.hit))


@dataclass(frozen=True)
class Marked:
    """The visible positions at which `marks` is true."""

    seen: Spans
    marks: Array

    def total(self, values: Array) -> Array:
        arrays = self.seen.arrays
        # Exact numbers are multiplied by integers only.
        return self.seen.total(values * arrays.whole(self.marks, 1))

    def count(self) -> Array:
        return self.seen.total(self.seen.arrays.whole(self.marks, self.seen.size))

    def pick(self, last: bool) -> Array:
        arrays, size = self.seen.arrays, self.seen.size
        here = arrays.whole(arrays.arange(size)[None], size)
        best = best_visible(arrays, self.seen.view, (here + 1 if last else size - here) * self.marks)
        found = (best > 0) & (self.seen.count() > 0)
        return arrays.library.where(found, best - 1 if last else size - best, size - 1)

    def on_host(self) -> "Marked":
        return Marked(self.seen.on_host(), self.seen.arrays.host(self.marks))


def best_visible(arrays: Arrays, view: View, levels: Array) -> Array:
    """The largest of the levels that each position sees, if it sees any. None is negative."""
    library, (first, last), size = arrays.library, offsets(view), levels.shape[1]
    if first is not None and last is not None:
        first, last = max(first, -size), min(last, size)
        best, covered = library.concatenate([levels * 0, levels, levels * 0], 1), 1
        while (step := min(covered, last - first + 1 - covered)) > 0:
            best, covered = library.maximum(best[:, :-step], best[:, step:]), covered + step
        return best[:, size + first : 2 * size + first]
    if first is not None:  # it looks ahead, which is looking back in the reversed sequence
        best = library.flip(arrays.running_max(library.flip(levels, (1,))), (1,))
    else:
        best = arrays.running_max(levels)
    edge = last if first is None else first
    return best[:, -1:] if edge is None else library.roll(best, -edge, 1) if edge else best


def visible(arrays: Arrays, view: View, size: int) -> Spans:
    here, (first, last) = arrays.arange(size)[None], offsets(view)
    start = here[:, :1] if first is None else (here + first).clip(0, size)
    stop = here[:, :1] + size if last is None else (here + last + 1).clip(0, size)
    return Spans(arrays, size, None, start, stop, view)


def join(arrays: Arrays, view: View, size: int, pairs: Sequence[tuple[Column, Column]]) -> Winners:
    """The visible positions whose keys equal the queries."""
    seen = visible(arrays, view, size)
    if not pairs:
        return seen
    rows = max(column.array.shape[0] for pair in pairs for column in pair)
    query, key, codes = _one_code(arrays, pairs, LIMIT // (rows * size * 4))
    if query.shape[1] == 1:
        return Marked(seen, arrays.wide(key == query, size))
    if size <= codes <= TABLE_CELLS * size * rows // key.shape[0] and (single := _look_up(seen, query, key, codes)):
        return single
    query, key = arrays.whole(query), arrays.whole(key)
    # Sorting by code and then position puts each query's winners side by side.
    packed = arrays.sort(key * size + arrays.arange(size)[None])
    order, query = packed % size, query * size
    starts: Array = 0
    if packed.shape[0] > 1:
        row = arrays.arange(rows)[:, None]
        packed, query, starts = packed + row * ((codes + 1) * size), query + row * ((codes + 1) * size), row * size
    start, stop = (
        arrays.library.searchsorted(packed.reshape(-1), query + edge) - starts for edge in (seen.start, seen.stop)
    )
    return Spans(arrays, size, order, start, stop, view)


def _look_up(seen: Spans, query: Array, key: Array, codes: int) -> Single | None:
    """Through a table, if no word has a key twice."""
    arrays, size, rows = seen.arrays, seen.size, key.shape[0]
    here = arrays.whole(arrays.arange(size)[None], size)
    places = arrays.whole(arrays.wide(key, size)) + arrays.arange(rows)[:, None] * codes
    table = arrays.full(rows * codes, -1, size)
    table[places] = here
    if not (arrays.take(table, places) == here).all():
        return None
    position = arrays.gather(table.reshape(rows, codes), query)
    hit = (arrays.whole(seen.start, size) <= position) & (position < arrays.whole(seen.stop, size))
    return Single(arrays, (position - (size - 1)) * hit + (size - 1), arrays.whole(hit, 1))


def _one_code(arrays: Arrays, pairs: Sequence[tuple[Column, Column]], room: int) -> tuple[Array, Array, int]:
    """Queries and keys as single numbers below a bound, equal exactly where all their parts are."""
    query, key, codes = _shared_codes(arrays, *pairs[0])
    for pair in pairs[1:]:
        q, k, own = _shared_codes(arrays, *pair)
        if codes * own > room:
            (query, key, codes), (q, k, own) = _compact(arrays, query, key), _compact(arrays, q, k)
        codes *= own
        query, key = (arrays.whole(a, codes) * own + arrays.whole(b, codes) for a, b in ((query, q), (key, k)))
    return _compact(arrays, query, key) if codes > room else (query, key, codes)


def _shared_codes(arrays: Arrays, query: Column, key: Column) -> tuple[Array, Array, int]:
    if isinstance(query, Whole) and isinstance(key, Whole):
        lo, hi = min(query.lo, key.lo), max(query.hi, key.hi)
        q, k = (arrays.whole(side.array, abs(lo) + abs(hi)) - lo for side in (query, key))
        return q, k, hi - lo + 1
    # Only rationals are matched, and for those equal value is equal structure.
    index: dict[object, int] = {}
    q, k = (
        arrays.take(arrays.put(np.array([index.setdefault(x, len(index)) for x in side.table])), side.array)
        for side in (coded(arrays, query), coded(arrays, key))
    )
    return q, k, len(index)


def _compact(arrays: Arrays, query: Array, key: Array) -> tuple[Array, Array, int]:
    flat = arrays.whole(query).reshape(-1)
    values, codes = arrays.unique(arrays.library.concatenate([flat, arrays.whole(key).reshape(-1)]))
    return codes[: len(flat)].reshape(query.shape), codes[len(flat) :].reshape(key.shape), len(values)


@dataclass(frozen=True)
class Patchwork:
    """The union of disjoint sets of winners, each of which counts only at its own cells."""

    arrays: Arrays
    size: int
    patches: Sequence[tuple[Array, Winners]]

    def total(self, values: Array) -> Array:
        return sum(winners.total(values) * cells for cells, winners in self.patches)

    def count(self) -> Array:
        return sum(self.arrays.whole(winners.count(), self.size) * cells for cells, winners in self.patches)

    def pick(self, last: bool) -> Array:
        """Only patches that have a winner at each of their cells may overlap."""
        library, size = self.arrays.library, self.size
        picks = ((cells, self.arrays.whole(winners.pick(last), size)) for cells, winners in self.patches)
        if last:
            return reduce(library.maximum, (pick * cells for cells, pick in picks))
        return reduce(library.minimum, (library.where(cells, pick, size - 1) for cells, pick in picks))

    def on_host(self) -> "Patchwork":
        patches = [(self.arrays.host(cells).astype(int), own.on_host()) for cells, own in self.patches]
        return Patchwork(HOST, self.size, patches)
