"""The largest of many dot products: floats with a proven error bound rule most out, and algebra orders the rest."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ahat.kernel.exact.order import approximate, sign
from ahat.kernel.exact.rounding import Grid, rounded
from ahat.kernel.exact.surd import Real, total

Vector = tuple[Real, ...]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def dot(xs: Iterable[Real], ys: Iterable[Real]) -> Real:
    return total(x * y for x, y in zip(xs, ys, strict=True))


class Scores:
    """The dot products of some queries with some keys, both named by their index, rounded to any grid."""

    def __init__(self, queries: Sequence[Vector], keys: Sequence[Vector], grid: Grid | None = None) -> None:
        self.queries, self.keys, self.grid = queries, keys, grid
        self._rough_queries, self._rough_keys = rough_floats(queries), rough_floats(keys)
        self._key_sizes = np.abs(self._rough_keys)
        self._exact: dict[tuple[int, int], Real] = {}

    def exact(self, query: int, key: int) -> Real:
        if (query, key) not in self._exact:
            if len(self._exact) > 1 << 18:
                self._exact.clear()
            self._exact[query, key] = rounded(dot(self.queries[query], self.keys[key]), self.grid)
        return self._exact[query, key]

    def bounds(self, queries: int | Indices, keys: slice | Indices = slice(None)) -> tuple[Floats, Floats]:
        """Floats below and above the score of each key, for one query or for each of an array of them."""
        rough = self._rough_queries[queries]
        middle = rough @ self._rough_keys[keys].T
        # Each factor is off by 2⁻⁵¹ and each of the d operations by 2⁻⁵³, relative to Σ|q||k|, in any order of
        # summation. Entries are below 2²⁰⁰, so 2⁻²⁵⁰ covers their absolute errors and all underflow.
        error = (np.abs(rough) @ self._key_sizes[keys].T) * ((rough.shape[-1] + 12) * 2.0**-52) + 2.0**-250
        error = error + self.grid.error(np.abs(middle) + error) if self.grid else error
        unknown = np.isnan(middle)
        return np.where(unknown, -np.inf, middle - error), np.where(unknown, np.inf, middle + error)

    def near_key(self, key: int) -> list[int]:
        """Among them are all the keys that equal this one."""
        apart = np.abs(self._rough_keys - self._rough_keys[key]) > self._key_sizes[key] * 2.0**-48 + 2.0**-250
        return list(np.flatnonzero(~apart.any(axis=1)).tolist())

    def best(self, query: int, keys: Sequence[int]) -> list[int]:
        """Those of the distinct keys whose score is exactly the largest."""
        winners = list(keys[:1])
        for key in keys[1:]:
            if (order := sign(self.exact(query, key) - self.exact(query, winners[0]))) > 0:
                winners = []
            winners += [key] * (order >= 0)
        return winners


def rough_floats(vectors: Sequence[Vector]) -> Floats:
    """Entries too large for the error bound become NaN, which rules nothing out."""
    rough = np.array([[approximate(x) for x in vector] for vector in vectors], dtype=np.float64)
    rough[np.abs(rough) >= 2.0**200] = np.nan
    return rough
