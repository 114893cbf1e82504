"""A term's values over a batch. An array is [words, positions], and either size may be 1 for all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.execute.arrays import LIMIT, Array, Arrays
from ahat.kernel.exact import Real


@dataclass(frozen=True)
class Whole:
    """Machine integers or truth values, with bounds that show that no operation on them overflows."""

    array: Array
    lo: int
    hi: int

    @property
    def magnitude(self) -> int:
        return max(-self.lo, self.hi)

    def measured(self) -> "Whole":
        return Whole(self.array, int(self.array.min()), int(self.array.max()))


@dataclass(frozen=True)
class Coded:
    """Indices into a table of exact numbers."""

    array: Array
    table: Sequence[Real]


Column = Whole | Coded


def variety(column: Column) -> int:
    """A bound on the number of different values."""
    return len(column.table) if isinstance(column, Coded) else column.hi - column.lo + 1


def coded(arrays: Arrays, column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    if column.hi - column.lo < 64:
        return Coded(arrays.whole(column.array) - column.lo, range(column.lo, column.hi + 1))
    values, codes = arrays.unique(column.array)
    return Coded(codes, arrays.host(values).tolist())


def from_table(arrays: Arrays, codes: Array, values: Iterable[Real], whole: bool) -> Column:
    """values[codes], with equal values merged."""
    index: dict[Real, int] = {}
    merged = [index.setdefault(value, len(index)) for value in values]
    table: list[Any] = list(index)
    if whole and max(map(abs, table)) < LIMIT:
        lo, hi = min(table), max(table)
        entries = arrays.whole(arrays.put(np.array(table)[merged]), max(-lo, hi))
        return Whole(arrays.take(entries, codes), lo, hi)
    return Coded(arrays.take(arrays.put(np.array(merged)), codes), table)


def distinct(arrays: Arrays, columns: Sequence[Column]) -> tuple[Array, list[tuple[Real, ...]]]:
    """The combinations of values that occur, and at each cell the index of its own."""
    parts = [coded(arrays, column) for column in columns]
    joint, size = arrays.put(np.zeros((1, 1), dtype=np.int64)), 1
    for part in parts:
        if size * len(part.table) >= LIMIT:
            occurring, joint = arrays.unique(joint)
            size = len(occurring)
        joint, size = joint * len(part.table) + part.array, size * len(part.table)
    occurring, codes = arrays.unique(joint, size)
    flat = codes.reshape(-1)
    example = arrays.arange(len(occurring))
    example[flat] = arrays.arange(len(flat))
    values = []
    for part in parts:
        own = arrays.library.broadcast_to(part.array, codes.shape).reshape(-1)[example]
        values.append([part.table[code] for code in arrays.host(own).tolist()])
    return codes, list(zip(*values, strict=True)) if values else [()]


def tabulate(
    arrays: Arrays, function: Callable[[tuple[Real, ...]], Real], columns: Sequence[Column], whole: bool
) -> Column:
    """A function of exact values, computed once for each combination that occurs."""
    codes, rows = distinct(arrays, columns)
    return from_table(arrays, codes, map(function, rows), whole)


def objects(arrays: Arrays, column: Column) -> NDArray[Any]:
    """The exact values, on the host."""
    if isinstance(column, Whole):
        return arrays.host(arrays.whole(column.array)).astype(object)
    table = np.empty(len(column.table), dtype=object)
    table[:] = column.table
    return table[arrays.host(column.array)]  # type: ignore[no-any-return]
