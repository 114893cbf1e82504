"""A softmax head on a batch. Its mean is worked out once for each query and each count of the keys and values seen."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ahat.execute.arrays import HOST, Arrays
from ahat.execute.attention import visible
from ahat.execute.columns import Column, distinct, from_table
from ahat.kernel.exact import Real
from ahat.logic.softmax import Softmax


def softmax(
    arrays: Arrays, head: Softmax, size: int, query: Sequence[Column], key: Sequence[Column], value: Column
) -> Column:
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
