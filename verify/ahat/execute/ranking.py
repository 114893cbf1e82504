"""Heads that no rule covers. Enclosing floats rule most keys out, and the rest are compared exactly."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.execute.arrays import HOST, Array, Arrays
from ahat.execute.attention import Marked, Patchwork, Progress, Winners, best_visible, join, visible
from ahat.execute.columns import Column, Whole, coded, distinct, variety
from ahat.execute.deferred import Deferred, enclosure, exact_at
from ahat.execute.levels import OrderedScores
from ahat.kernel.exact.ranking import Floats, Indices, Scores, Vector
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import View

BLOCK_CELLS = 1 << 17  # of a dense score matrix at one time
KEPT_CELLS = 1 << 31  # of dense winners, as bits; beyond that they are found again for each use
FREQUENT = 24  # a query with so many uses in a word is worth ranking all keys for
PATCH_CELLS = 1 << 25  # over all frequent queries of a head
FEW_VECTORS = 1 << 16  # possible combinations of values, up to which a side is made exact at once
FEW_KEYS = 30  # up to so many, queries are scored against the distinct keys, and a set of those is a bit mask

Truths = NDArray[np.bool_]


class Side:
    """A head's queries or keys. Arrays here are on the host."""

    def __init__(self, arrays: Arrays, columns: Sequence[Column | Deferred], size: int) -> None:
        self.arrays, self.columns, self.size = arrays, columns, size
        eager = [coded(arrays, column) for column in columns if not isinstance(column, Deferred)]
        self._index: dict[Vector, int] = {}
        self.vectors: list[Vector] = []
        self.few = len(eager) == len(columns) and prod(map(variety, eager)) <= FEW_VECTORS
        if self.few:
            codes, self.vectors = distinct(arrays, eager)
            self.codes: Indices = HOST.wide(arrays.host(codes), size)
        else:
            self.codes = np.full(self.floats[0].shape[:2], -1)

    @cached_property
    def floats(self) -> tuple[Floats, Floats]:
        """As [words, positions, coordinates]: floats near the vectors, and how far off they may be."""
        ends = [self.arrays.host(end) for column in self.columns for end in enclosure(self.arrays, column)]
        ends = [np.broadcast_to(end, (max(map(len, ends)), self.size)) for end in ends]
        near = np.stack(ends[::2], -1)
        return near, np.stack(ends[1::2], -1) - near

    def identify(self, cells: Truths) -> Indices:
        """Each cell's index into `vectors`. It is known at least at the given cells, and -1 where it is not."""
        if not self.few:
            missing = (cells if len(self.codes) > 1 else cells.any(axis=0)) & (self.codes < 0)
            if missing.any():
                codes, vectors = distinct(self.arrays, exact_at(self.arrays, self.columns, self.arrays.put(missing)))
                self.vectors += [vector for vector in dict.fromkeys(vectors) if vector not in self._index]
                self._index.update((self.vectors[k], k) for k in range(len(self._index), len(self.vectors)))
                self.codes[missing] = np.array([self._index[vector] for vector in vectors])[self.arrays.host(codes)[0]]
        return self.codes

    def identify_at(self, words: Any, positions: Any) -> Indices:
        """`identify`, for cells that are given by their indices."""
        cells = words % len(self.codes), positions
        if (self.codes[cells] >= 0).all():
            return self.codes
        wanted = np.zeros(self.codes.shape, dtype=bool)
        wanted[cells] = True
        return self.identify(wanted)


def dot_error(query: Sequence[Floats], key: Sequence[Floats]) -> Floats:
    """A bound on how far a float dot product is from the exact one, given floats and how far off they are.

    The operations themselves err by less than d·2⁻⁵² of Σ|q||k|, in any order; the rest covers this bound's rounding.
    """
    (q, q_off), (k, k_off) = query, key
    rounding = np.abs(q * k) * (q.shape[-1] * 2.0**-52)
    return np.asarray((rounding + q_off * np.abs(k) + k_off * (np.abs(q) + q_off)).sum(axis=-1) * 1.5)


def score_error(query: Sequence[Floats], key: Sequence[Floats], grid: Grid | None) -> Floats:
    """The same for a score that is then rounded to any grid."""
    error = dot_error(query, key)
    return np.asarray(error + grid.error(np.abs(query[0] * key[0]).sum(axis=-1) + error)) if grid else error


def rank(
    arrays: Arrays,
    view: View,
    grid: Grid | None,
    size: int,
    shortcut: Winners,
    sides: Sequence[Sequence[Column | Deferred]],
    progress: Progress | None,
) -> Winners:
    """The shortcut's winners where it has any, and elsewhere the visible positions with the best dot product."""
    open_cells = arrays.host((shortcut.count() == 0) & (visible(arrays, view, size).count() > 0))
    if not open_cells.any():
        return shortcut
    query, key = (Side(arrays, columns, size) for columns in sides)
    open_cells = np.broadcast_to(open_cells, (max(map(len, (query.codes, key.codes, open_cells))), size))
    patches: list[tuple[Array, Winners]] = [(arrays.put(~open_cells), shortcut)] if not open_cells.all() else []
    if key.few and len(key.vectors) <= FEW_KEYS:
        return Patchwork(arrays, size, [*patches, *_by_key(view, grid, query, key, open_cells)])
    for code in _frequent(query, open_cells):
        cells = open_cells & (query.codes == code)
        levels = _levels(view, grid, query, code, key, cells)
        most = int(levels.max())
        on_device = arrays.put(levels)
        pair = Whole(best_visible(arrays, view, on_device), 0, most), Whole(on_device, 0, most)
        patches.append((arrays.put(cells), join(arrays, view, size, [pair])))
        open_cells = open_cells & ~cells
    if open_cells.any():
        patches.append(
            (arrays.put(open_cells), DenseWinners(arrays, _Dense(view, grid, query, key, open_cells, progress)))
        )
    return Patchwork(arrays, size, patches)


def _by_key(view: View, grid: Grid | None, query: Side, key: Side, open_cells: Truths) -> list[tuple[Array, Winners]]:
    """For each distinct key, the cells at which it wins, and the positions that hold it."""
    arrays, count = key.arrays, len(key.vectors)
    seen, codes = visible(arrays, view, key.size), arrays.put(key.codes)
    holders = [Marked(seen, codes == k) for k in range(count)]
    bits = 1 << np.arange(count, dtype=np.int32)
    close = sum(arrays.host(own.count() > 0) * bit for own, bit in zip(holders, bits, strict=True)) * open_cells
    if not query.few:
        examples = np.unravel_index(np.unique(key.codes, return_index=True)[1], key.codes.shape)
        keys = [part[examples] for part in key.floats]
        error = score_error(query.floats, [np.abs(part).max(axis=0) for part in keys], grid)
        scores = np.where(close[..., None] & bits, query.floats[0] @ keys[0].T, -np.inf)
        close &= ~(scores < (scores.max(axis=-1) - 2 * error)[..., None]) @ bits
    crowded = close & (close - 1) > 0
    asked = np.broadcast_to(query.identify(crowded), close.shape)[crowded] << count | close[crowded]
    cases, which = HOST.unique(asked[None], len(query.vectors) << count)
    exact = Scores(query.vectors, key.vectors, grid)
    won = [bits[exact.best(int(case) >> count, np.flatnonzero(case & bits).tolist())].sum() for case in cases]
    close[crowded] = np.array(won, dtype=np.int32)[which[0]]
    return [(arrays.put(close & bit > 0), own) for bit, own in zip(bits, holders, strict=True)]


def _frequent(query: Side, open_cells: Truths) -> list[int]:
    """Dense ranking costs a query a whole row at each use; ranking all keys for it costs the batch once."""
    least = FREQUENT * len(open_cells)
    if not query.few:
        # Only a guess at which queries are equal, which spares making the others exact.
        near = query.floats[0]
        prints = np.broadcast_to((near * np.sqrt(np.arange(near.shape[-1]) + 2)).sum(axis=-1), open_cells.shape)
        values, counts = np.unique(prints[open_cells], return_counts=True)
        query.identify(open_cells & np.isin(prints, values[counts >= least]))
    uses = np.bincount(np.broadcast_to(query.codes, open_cells.shape)[open_cells] + 1)[1:]
    most = max(PATCH_CELLS // open_cells.size, 8)
    return [code for code in np.argsort(-uses)[:most].tolist() if uses[code] >= least]


def _levels(view: View, grid: Grid | None, query: Side, code: int, key: Side, cells: Truths) -> Indices:
    """For each key a whole number that is ordered as its score is, wherever that decides a winner at the cells."""
    vector = query.vectors[code]
    if key.few:
        return OrderedScores([vector], key.vectors, grid).levels(0)[key.codes]
    place = np.unravel_index(np.argmax(query.codes == code), query.codes.shape)
    own = [part[place] for part in query.floats]
    scores, error = (key.floats[0] @ own[0]).ravel(), score_error(own, key.floats, grid).ravel()
    levels = _clusters(*_bounds_around(scores, error)).reshape(key.codes.shape)
    best = np.broadcast_to(best_visible(HOST, view, levels), cells.shape)[cells]
    crowded = (np.bincount(levels.ravel())[levels] > 1) & np.isin(levels, best)
    if not crowded.any():
        return levels
    codes, which = np.unique(key.identify(crowded)[crowded], return_inverse=True)
    levels *= len(codes)
    levels[crowded] += OrderedScores([vector], [key.vectors[k] for k in codes.tolist()], grid).levels(0)[which]
    return levels


def _bounds_around(scores: Floats, error: Floats) -> tuple[Floats, Floats]:
    unknown = np.isnan(scores + error)
    return np.where(unknown, -np.inf, scores - error), np.where(unknown, np.inf, scores + error)


def _clusters(low: Floats, high: Floats) -> Indices:
    """Numbers intervals so that one with a higher number lies wholly above one with a lower."""
    order = np.argsort(low)
    numbers = np.zeros(len(order), dtype=np.intp)
    numbers[order[1:]] = np.cumsum(low[order[1:]] > np.maximum.accumulate(high[order[:-1]]))
    return numbers


# Words and positions of some queries, and for each a row that is true at its winners.
Block = tuple[Indices, Indices, Truths]


class _Dense:
    """Every open query against every key of its word, a block at a time."""

    def __init__(
        self, view: View, grid: Grid | None, query: Side, key: Side, open_cells: Truths, progress: Progress | None
    ) -> None:
        self.query, self.key, self.progress, self.shape = query, key, progress, open_cells.shape
        self.grid, (self.words, self.positions) = grid, np.nonzero(open_cells)
        seen = visible(HOST, view, self.shape[1])
        self.start, self.stop = (HOST.wide(edge, self.shape[1])[0].astype(np.int32) for edge in (seen.start, seen.stop))
        # One bound for all the keys of a word.
        self.error = score_error(query.floats, [np.abs(part).max(axis=1, keepdims=True) for part in key.floats], grid)
        self.keys = np.ascontiguousarray(key.floats[0].transpose(0, 2, 1))
        self.kept: list[tuple[Indices, Indices, NDArray[np.uint8]]] | None = None
        self._best: dict[tuple[int, bytes], Truths] = {}

    def blocks(self) -> Iterator[Block]:
        size = self.shape[1]
        if self.kept is not None:
            yield from ((b, i, np.unpackbits(bits, axis=1, count=size).view(bool)) for b, i, bits in self.kept)
            return
        kept, step = [], max(BLOCK_CELLS // size, 4)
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

    def _winners(self, b: Indices, i: Indices) -> Truths:
        key_rows, query_rows = b % len(self.keys), b % len(self.query.codes)
        span = slice(self.start[i].min(), self.stop[i].max())
        queries, keys = self.query.floats[0][query_rows, i], self.keys[:, :, span]
        one_word = key_rows[0] == key_rows[-1]
        scores = queries @ keys[key_rows[0]] if one_word else np.einsum("qd,qdk->qk", queries, keys[key_rows])
        j = np.arange(span.start, span.stop, dtype=np.int32)
        hidden = (j < self.start[i, None]) | (j >= self.stop[i, None])
        scores[hidden] = -np.inf
        floor = scores.max(axis=1) - 2 * self.error[b % len(self.error), i]
        winners = np.zeros((len(b), self.shape[1]), dtype=bool)
        # Written so that a NaN rules nothing out.
        winners[:, span] = ~((scores < floor[:, None]) | hidden)
        if np.count_nonzero(winners) > len(b):
            crowded = np.flatnonzero(np.count_nonzero(winners, axis=1) > 1)
            winners[crowded] = self._exactly_best(b[crowded], i[crowded], winners[crowded])
        return winners

    def _exactly_best(self, b: Indices, i: Indices, close: Truths) -> Truths:
        """Keeps the exactly best of each query's close keys."""
        words, starts = np.unique(b, return_index=True)
        which, js = np.nonzero(np.logical_or.reduceat(close, starts))
        key_at = self.key.identify_at(words[which], js)[b % len(self.keys)]
        one_key = key_at[np.arange(len(b)), close.argmax(axis=1)]
        rows = np.flatnonzero((close & (key_at != one_key[:, None])).any(axis=1))
        query_at = self.query.identify_at(b[rows], i[rows])
        for row, query in zip(rows, query_at[b[rows] % len(query_at), i[rows]].tolist(), strict=True):
            js = np.flatnonzero(close[row])
            close[row, js] = self._are_best(query, key_at[row, js])
        return close

    def _are_best(self, query: int, keys: Indices) -> Truths:
        """Words of a batch often meet the same few keys, so short answers are remembered."""
        if (known := self._best.get(asked := (query, keys.tobytes()))) is None:
            codes, which = np.unique(keys, return_inverse=True)
            scores = Scores([self.query.vectors[query]], [self.key.vectors[k] for k in codes.tolist()], self.grid)
            known = np.isin(which, scores.best(0, range(len(codes))))
            if len(keys) <= 64:
                self._best[asked] = known
        return known


@dataclass(frozen=True)
class DenseWinners:
    arrays: Arrays
    dense: _Dense

    def _fill(self, part: Callable[[Indices, Truths], Any], rows: int, dtype: Any) -> Array:
        result = np.zeros((max(rows, self.dense.shape[0]), self.dense.shape[1]), dtype=dtype)
        for b, i, winners in self.dense.blocks():
            # Winners that do not depend on the word serve every row.
            result[slice(None) if len(result) > self.dense.shape[0] else b, i] = part(b, winners)
        return self.arrays.put(result)

    def total(self, values: Array) -> Array:
        host = self.arrays.host(values)

        def part(b: Indices, winners: Truths) -> Any:
            # Every open query has a winner, so no segment is empty.
            rows, js = np.divmod(np.flatnonzero(winners), winners.shape[1])
            starts = np.searchsorted(rows, np.arange(len(b)))
            if len(host) > self.dense.shape[0]:
                return np.array([np.add.reduceat(row[js], starts) for row in host])
            return np.add.reduceat(host[b[rows] % len(host), js], starts)

        return self._fill(part, len(host), host.dtype)

    def count(self) -> Array:
        return self._fill(lambda _, winners: np.count_nonzero(winners, axis=1), 1, np.int64)

    def pick(self, last: bool) -> Array:
        size = self.dense.shape[1]
        return self._fill(lambda _, w: size - 1 - w[:, ::-1].argmax(axis=1) if last else w.argmax(axis=1), 1, np.int64)

    def on_host(self) -> "DenseWinners":
        return DenseWinners(HOST, self.dense)
