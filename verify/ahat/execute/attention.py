"""Selectors on columns. A match is a join; other scores are ranked, in floats where that is provably enough."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ahat.exact.ranking import Scores
from ahat.execute.arrays import HOST, LIMIT, Array, Arrays
from ahat.execute.columns import Column, Whole, coded, distinct

BLOCK_CELLS = 1 << 20  # of a dense score matrix at one time
KEPT_CELLS = 1 << 31  # of dense winners, as bits; beyond that they are found again for each use
FREQUENT = 24  # a query that makes up one in so many is worth ranking all keys for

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
    mask: str

    def total(self, values: Array) -> Array:
        arrays = self.arrays
        if self.order is not None:
            values = arrays.gather(values, self.order)
        sums = arrays.running_sum(values)
        if self.order is None and self.mask in ("causal", "none"):
            return sums if self.mask == "causal" else sums[:, -1:]
        sums = arrays.library.concatenate([sums[:, :1] * 0, sums], 1)
        return arrays.gather(sums, self.stop) - arrays.gather(sums, self.start)

    def count(self) -> Array:
        return self.stop - self.start

    def pick(self, last: bool) -> Array:
        place = (self.stop - 1 if last else self.start).clip(0, self.size - 1)
        position = place if self.order is None else self.arrays.gather(self.order, place)
        return self.arrays.library.where(self.stop > self.start, position, self.size - 1)

    def on_host(self) -> "Spans":
        host = self.arrays.host
        order = None if self.order is None else host(self.order)
        return Spans(HOST, self.size, order, host(self.start), host(self.stop), self.mask)


def visible(arrays: Arrays, mask: str, size: int) -> Spans:
    here = arrays.arange(size)[None]
    start = {"future": here, "strict-future": here + 1}.get(mask, here[:, :1])
    stop = {"causal": here + 1, "strict": here}.get(mask, here[:, :1] + size)
    return Spans(arrays, size, None, start, stop, mask)


def join(arrays: Arrays, mask: str, size: int, pairs: Sequence[tuple[Column, Column]]) -> Spans:
    """The visible positions whose keys equal the queries."""
    seen = visible(arrays, mask, size)
    if not pairs:
        return seen
    rows = max(column.array.shape[0] for pair in pairs for column in pair)
    query, key, codes = _one_code(arrays, pairs, LIMIT // (rows * size * 4))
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
    return Spans(arrays, size, order, start, stop, mask)


def _one_code(arrays: Arrays, pairs: Sequence[tuple[Column, Column]], room: int) -> tuple[Array, Array, int]:
    """Queries and keys as single numbers below a bound, equal exactly where all their parts are."""
    query = key = arrays.put(np.zeros((1, 1), dtype=np.int64))
    codes = 1
    for pair in pairs:
        q, k, own = _shared_codes(arrays, *pair)
        if codes * own > room:
            (query, key, codes), (q, k, own) = _compact(arrays, query, key), _compact(arrays, q, k)
        query, key, codes = query * own + q, key * own + k, codes * own
    return _compact(arrays, query, key) if codes > room else (query, key, codes)


def _shared_codes(arrays: Arrays, query: Column, key: Column) -> tuple[Array, Array, int]:
    if isinstance(query, Whole) and isinstance(key, Whole):
        lo, hi = min(query.lo, key.lo), max(query.hi, key.hi)
        return arrays.whole(query.array) - lo, arrays.whole(key.array) - lo, hi - lo + 1
    # Only rationals are matched, and for those equal value is equal structure.
    index: dict[object, int] = {}
    q, k = (
        arrays.take(arrays.put(np.array([index.setdefault(x, len(index)) for x in side.table])), side.array)
        for side in (coded(arrays, query), coded(arrays, key))
    )
    return q, k, len(index)


def _compact(arrays: Arrays, query: Array, key: Array) -> tuple[Array, Array, int]:
    flat = query.reshape(-1)
    values, codes = arrays.unique(arrays.library.concatenate([flat, key.reshape(-1)]))
    return codes[: len(flat)].reshape(query.shape), codes[len(flat) :].reshape(key.shape), len(values)


@dataclass(frozen=True)
class Patchwork:
    """Winners that come from different sources at different positions. The `cells` of the patches are disjoint."""

    arrays: Arrays
    patches: Sequence[tuple[Array, Winners]]

    def _merge(self, part: Callable[[Winners], Array]) -> Array:
        return sum(part(winners) * cells for cells, winners in self.patches)

    def total(self, values: Array) -> Array:
        return self._merge(lambda winners: winners.total(values))

    def count(self) -> Array:
        return self._merge(lambda winners: winners.count())

    def pick(self, last: bool) -> Array:
        return self._merge(lambda winners: winners.pick(last))

    def on_host(self) -> "Patchwork":
        return Patchwork(HOST, [(self.arrays.host(cells).astype(int), own.on_host()) for cells, own in self.patches])


def rank(
    arrays: Arrays, shortcut: Spans, query: Sequence[Column], key: Sequence[Column], progress: Progress | None
) -> Winners:
    """The shortcut's winners where it has any, and elsewhere the visible positions with the best dot product."""
    size, mask = shortcut.size, shortcut.mask
    open_cells = (shortcut.count() == 0) & (visible(arrays, mask, size).count() > 0)
    if not open_cells.any():
        return shortcut
    (query_at, queries), (key_at, keys) = distinct(arrays, query), distinct(arrays, key)
    scores = Scores(queries, keys)
    shape = max(array.shape[0] for array in (query_at, key_at, open_cells)), size
    key_at = arrays.library.broadcast_to(key_at, (key_at.shape[0], size))
    query_at, open_cells = (arrays.library.broadcast_to(array, shape) for array in (query_at, open_cells))
    patches: list[tuple[Array, Winners]] = [(~open_cells, shortcut)]
    uses = np.bincount(arrays.host(query_at[open_cells]))
    # Dense ranking costs a query `size` steps at each use; ranking all keys for it costs the batch once.
    for frequent in np.argsort(-uses)[:FREQUENT].tolist():
        if uses[frequent] * size >= FREQUENT * shape[0] * size + 200 * len(keys):
            levels = arrays.take(arrays.put(scores.levels(frequent)), key_at)
            cells = open_cells & (query_at == frequent)
            pair = Whole(_best_visible(arrays, mask, levels), 0, len(keys)), Whole(levels, 0, len(keys))
            patches.append((cells, join(arrays, mask, size, [pair])))
            open_cells = open_cells & ~cells
    if open_cells.any():
        dense = _Dense(mask, scores, *map(arrays.host, (query_at, key_at, open_cells)), progress=progress)
        patches.append((open_cells, DenseWinners(arrays, dense)))
    return Patchwork(arrays, patches)


def _best_visible(arrays: Arrays, mask: str, levels: Array) -> Array:
    flip = arrays.library.flip
    if "future" in mask:
        return flip(_best_visible(arrays, "causal" if mask == "future" else "strict", flip(levels, (1,))), (1,))
    best = arrays.running_max(levels)
    return best[:, -1:] if mask == "none" else best if mask == "causal" else arrays.library.roll(best, 1, 1)


# Words and positions of some queries, and for each a row that is true at its winners.
Block = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]


class _Dense:
    """Every open query against every key of its word, a block at a time, on the host."""

    def __init__(self, mask: str, scores: Scores, *cells: NDArray[Any], progress: Progress | None) -> None:
        query_at, key_at, open_cells = cells
        self.scores, self.progress, self.query_at = scores, progress, query_at
        self.shape = open_cells.shape
        self.key_at = np.broadcast_to(key_at, self.shape)
        self.words, self.positions = np.nonzero(open_cells)
        seen = visible(HOST, mask, self.shape[1])
        self.start, self.stop = (np.broadcast_to(edge[0], self.shape[1:]) for edge in (seen.start, seen.stop))
        self.kept: list[tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.uint8]]] | None = None

    def blocks(self) -> Iterator[Block]:
        size = self.shape[1]
        if self.kept is not None:
            yield from ((b, i, np.unpackbits(bits, axis=1, count=size).view(bool)) for b, i, bits in self.kept)
            return
        kept, step = [], max(1, min(BLOCK_CELLS // size, 512))
        keep = len(self.words) * size <= KEPT_CELLS
        for begin in range(0, len(self.words), step):
            b, i = self.words[begin : begin + step], self.positions[begin : begin + step]
            winners = self._winners(b, i)
            if keep:
                kept.append((b, i, np.packbits(winners, axis=1)))
            if self.progress:
                self.progress(begin + len(b), len(self.words))
            yield b, i, winners
        self.kept = kept if keep else None

    def _winners(self, b: NDArray[np.intp], i: NDArray[np.intp]) -> NDArray[np.bool_]:
        words, word_of = np.unique(b, return_inverse=True)
        queries, query_of = np.unique(self.query_at[b, i], return_inverse=True)
        keys, key_of = np.unique(self.key_at[words], return_inverse=True)
        key_of = key_of.reshape(len(words), -1)[word_of]
        low, high = (bound[query_of[:, None], key_of] for bound in self.scores.bounds(queries, keys))
        j = np.arange(self.shape[1])
        seen = (self.start[i, None] <= j) & (j < self.stop[i, None])
        close = seen & (high >= np.where(seen, low, -np.inf).max(axis=1, keepdims=True))
        one_key = key_of[np.arange(len(b)), close.argmax(axis=1)]
        for row in np.flatnonzero((close & (key_of != one_key[:, None])).any(axis=1)):
            js = np.flatnonzero(close[row])
            candidates = keys[key_of[row, js]]
            best = set(self.scores.best(queries[query_of[row]], sorted(set(candidates.tolist()))))
            close[row, js] = [key in best for key in candidates.tolist()]
        return close  # type: ignore[no-any-return]


@dataclass(frozen=True)
class DenseWinners:
    arrays: Arrays
    dense: _Dense

    def _fill(self, part: Callable[[NDArray[np.intp], NDArray[np.bool_]], Any], rows: int, dtype: Any) -> Array:
        result = np.zeros((max(rows, self.dense.shape[0]), self.dense.shape[1]), dtype=dtype)
        for b, i, winners in self.dense.blocks():
            # Winners that do not depend on the word serve every row.
            result[slice(None) if len(result) > self.dense.shape[0] else b, i] = part(b, winners)
        return self.arrays.put(result)

    def total(self, values: Array) -> Array:
        host = self.arrays.host(values)

        def part(b: NDArray[np.intp], winners: NDArray[np.bool_]) -> Any:
            # Every open query has a winner, so no segment is empty.
            rows, js = np.nonzero(winners)
            starts = np.searchsorted(rows, np.arange(len(b)))
            if len(host) > self.dense.shape[0]:
                return np.array([np.add.reduceat(row[js], starts) for row in host])
            return np.add.reduceat(host[b[rows] % len(host), js], starts)

        return self._fill(part, len(host), host.dtype)

    def count(self) -> Array:
        return self._fill(lambda _, winners: winners.sum(axis=1), 1, np.int64)

    def pick(self, last: bool) -> Array:
        size = self.dense.shape[1]
        return self._fill(lambda _, w: size - 1 - w[:, ::-1].argmax(axis=1) if last else w.argmax(axis=1), 1, np.int64)

    def on_host(self) -> "DenseWinners":
        return DenseWinners(HOST, self.dense)
