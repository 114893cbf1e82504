"""All keys in the order of their scores. The kernel needs only the best."""

from copy import copy
from typing import Self

import numpy as np

from ahat.kernel.exact import by_value, sign
from ahat.kernel.exact.ranking import Indices, Scores, Vector, rough_floats


class OrderedScores(Scores):
    def for_query(self, query: Vector) -> Self:
        """The same keys against another query, whose index is 0."""
        scores = copy(self)
        scores.queries, scores._rough_queries, scores._exact = [query], rough_floats([query]), {}
        return scores

    def levels(self, query: int) -> Indices:
        """For each key, how many distinct scores lie below its own."""
        low, high = self.bounds(query)
        order = np.argsort(low, kind="stable")
        # A key starts a cluster if it is surely above all the keys before it. Only within one is algebra needed.
        rises = np.ones(len(order), dtype=bool)
        rises[1:] = low[order][1:] > np.maximum.accumulate(high[order])[:-1]
        edges = np.append(np.flatnonzero(rises), len(order))
        for cluster in np.flatnonzero(np.diff(edges) > 1):
            start, stop = edges[cluster], edges[cluster + 1]
            keys = sorted(order[start:stop].tolist(), key=lambda key: by_value(self.exact(query, key)))
            order[start:stop] = keys
            for offset in range(1, len(keys)):
                rises[start + offset] = sign(self.exact(query, keys[offset]) - self.exact(query, keys[offset - 1])) > 0
        levels = np.empty(len(order), dtype=np.intp)
        levels[order] = np.cumsum(rises) - 1
        return levels
