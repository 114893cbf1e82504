"""A softmax head on a batch: enclosed in floats, and exact where those leave something open."""

from collections.abc import Sequence
from functools import cache
from math import factorial
from typing import TypeVar

import numpy as np

from ahat.execute.arrays import HOST, Arrays
from ahat.execute.attention import visible
from ahat.execute.columns import Column, distinct, from_table
from ahat.execute.deferred import Deferred, enclosure
from ahat.execute.enclosures import TINY, ULP, Enclosure, divide, outward
from ahat.execute.ranking import BLOCK_CELLS, Side, score_error
from ahat.kernel.exact import Real, approximate
from ahat.kernel.exact.ranking import Floats
from ahat.logic.softmax import Softmax

T = TypeVar("T")
LN2 = 0.6931471805599453
_TAYLOR = [1 / factorial(k) for k in range(15)]


def _parts(args: Sequence[T]) -> tuple[T, Sequence[T], Sequence[T]]:
    """A term's value, query and key."""
    half = (len(args) + 1) // 2
    return args[0], args[1:half], args[half:]


def softmax(arrays: Arrays, head: Softmax, size: int, args: Sequence[Column]) -> Column:
    """A mean is worked out once for each query and each count of the keys and values that it sees."""
    value, query, key = _parts(args)
    (query_at, queries), (pair_at, pairs) = distinct(arrays, query), distinct(arrays, [*key, value])
    query_at, pair_at = np.broadcast_arrays(*(HOST.wide(arrays.host(codes), size) for codes in (query_at, pair_at)))
    seen = visible(HOST, head.view, size)
    start, stop = (HOST.wide(edge, size)[0] for edge in (seen.start, seen.stop))
    score, means = cache(head.score), list[Real]()

    @cache
    def number(asked: int, counts: tuple[tuple[int, int], ...]) -> int:
        means.append(head.mean((k, score(queries[asked], pairs[p][:-1]), pairs[p][-1]) for p, k in counts))
        return len(means) - 1

    codes = np.empty(pair_at.shape, dtype=np.int64)
    for row, asked, held in zip(codes, query_at, pair_at, strict=True):
        present = np.unique(held)
        before = np.pad(held[:, None] == present, ((1, 0), (0, 0))).cumsum(0, dtype=np.int32)
        for i, counts in enumerate(before[stop] - before[start]):
            (own,) = counts.nonzero()
            row[i] = number(int(asked[i]), tuple(zip(present[own].tolist(), counts[own].tolist(), strict=True)))
    return from_table(arrays, arrays.put(codes), means, False)


def exp_bound(x: Floats, side: int) -> Floats:
    """Below (-1) or above (1) exp(x), also if x is off by 2⁻⁴⁹ of itself. No library promises how exact its own is.

    With x = k·log 2 + r and |r| < 0.35, the series errs by less than 2⁻⁶⁰ and its sum by 2⁻⁴⁷, and r by |x|·2⁻⁴⁸.
    """
    known, x = x <= 1, x.clip(-210, 1)
    k = np.rint(np.nan_to_num(x) / LN2)
    near = np.ldexp(np.polynomial.polynomial.polyval(x - k * LN2, _TAYLOR), k.astype(np.int32))
    bound = near * (1 + side * 2.0**-46 * (1 + np.abs(x)))
    return np.where(known, np.where(bound < TINY, TINY * (side > 0), bound), np.nan)


def enclose_softmax(arrays: Arrays, head: Softmax, size: int, args: Sequence[Column | Deferred]) -> Enclosure:
    value, *sides = _parts(args)
    query, key = (Side(arrays, columns, size).floats for columns in sides)
    values = [HOST.wide(arrays.host(end), size) for end in enclosure(arrays, value)]
    error = score_error(query, [np.abs(part).max(axis=1, keepdims=True) for part in key], head.grid)
    rows, seen = max(map(len, (query[0], key[0], *values))), visible(HOST, head.view, size)
    start, stop = (HOST.wide(edge, size)[0] for edge in (seen.start, seen.stop))
    sharpness, sums = approximate(head.sharpness), np.zeros((4, rows * size))
    sharpness = sharpness if TINY < sharpness < 1 / TINY else np.nan
    for cells in np.array_split(np.arange(rows * size), min(rows * size * size // BLOCK_CELLS + 1, rows * size)):
        b, i = np.divmod(cells, size)
        shown = (start[i, None] <= np.arange(size)) & (np.arange(size) < stop[i, None])
        scores = np.einsum("qd,qkd->qk", query[0][b % len(query[0]), i], key[0][b % len(key[0])])
        # Any shift leaves the mean as it is. Twice the error also covers the rounding of these differences.
        leads = scores - np.where(shown, scores, -np.inf).max(axis=1, keepdims=True)
        slack = 2 * error[b % len(error), i, None]
        low, high = (np.where(shown, exp_bound((leads + side * slack) * sharpness, side), 0) for side in (-1, 1))
        below, above = (end[b % len(end)] for end in values)
        summands = np.minimum(low * below, high * below), np.maximum(low * above, high * above), low, high
        for k, own in enumerate(summands):
            sums[k, cells] = own.sum(axis=1) + (-1) ** (k + 1) * (size + 2) * ULP * np.abs(own).sum(axis=1)
    top, bottom = (outward(arrays, *map(arrays.put, pair)) for pair in sums.reshape(2, 2, rows, size))
    return divide(arrays, top, bottom)
