"""The keys that tie for a head's best score at every position, in space that is about linear in the positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ahat.kernel.exact import Real
from ahat.kernel.exact.ranking import Scores
from ahat.kernel.exact.rounding import Grid

Codes = NDArray[np.int64]  # one for each position


@dataclass(frozen=True)
class BestKeys:
    """Index i's best keys are at the rising indices order[start[i]:stop[i]]."""

    order: Codes
    start: Codes
    stop: Codes


def distinct_rows(columns: Sequence[Codes], size: int) -> tuple[list[list[int]], Codes]:
    """The distinct rows of some columns, and which of them each position has."""
    which = np.zeros(size, dtype=np.int64)
    for column in columns:
        which = np.unique(which * (int(column.max()) + 1) + column, return_inverse=True)[1]
    example = np.unique(which, return_index=True)[1]
    return np.array([column[example] for column in columns], dtype=np.int64).reshape(-1, len(example)).T.tolist(), which


def best_keys(
    count: Codes,
    first: Codes,
    last: Codes,
    query: Sequence[Codes],
    key: Sequence[Codes],
    number: Callable[[int], Real],
    grid: Grid | None,
    nested: bool,
) -> BestKeys:
    """From how many keys are best at each index, and the first and last of them. A mask's views are `nested`."""
    size = len(count)
    orders, start, stop = [np.arange(size)], np.where(count > 0, first, 0), np.where(count > 0, last + 1, 0)
    scattered = np.flatnonzero(stop - start != count)
    if not len(scattered):
        return BestKeys(orders[0], start, stop)
    (queries, query_at), (keys, key_at) = distinct_rows(query, size), distinct_rows(key, size)

    @cache
    def scores() -> Scores:
        return Scores([tuple(map(number, query)) for query in queries], [tuple(map(number, key)) for key in keys], grid)

    def best(i: int) -> Codes:
        between = key_at[first[i] : last[i] + 1]
        found = (between == between[0]) | (between == between[-1])
        if found.sum() != count[i]:
            low, high = scores().bounds(int(query_at[i]))
            close = np.unique(between[high[between] >= low[between[0]]])
            found = np.isin(between, scores().best(int(query_at[i]), close.tolist()))
        return np.flatnonzero(found) + int(first[i])

    # In nested views, among indices with one query and one best score, the largest tie holds the others.
    groups: dict[object, list[int]] = {}
    for i in scattered.tolist():
        groups.setdefault((query_at[i], key_at[first[i]]) if nested else i, []).append(i)
    offsets: dict[bytes, int] = {}
    length = size
    for members in groups.values():
        order = best(members[int(count[members].argmax())])
        if (offset := offsets.setdefault(order.tobytes(), length)) == length:
            orders.append(order)
            length += len(order)
        start[members] = offset + np.searchsorted(order, first[members])
        stop[members] = start[members] + count[members]
    return BestKeys(np.concatenate(orders), start, stop)
