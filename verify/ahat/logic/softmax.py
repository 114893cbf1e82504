"""What a softmax head brings back, in exact numbers."""

from collections.abc import Iterable
from typing import NamedTuple

from ahat.kernel.exact import Real, by_value, inverse, total
from ahat.kernel.exact.ranking import Vector, dot
from ahat.kernel.exact.rounding import Grid, rounded
from ahat.kernel.exact.transcendental import exp
from ahat.kernel.weights import View


class Softmax(NamedTuple):
    view: View
    grid: Grid | None  # of the scores
    sharpness: Real  # one over the temperature

    def score(self, query: Vector, key: Vector) -> Real:
        return rounded(dot(query, key), self.grid)

    def mean(self, visible: Iterable[tuple[int, Real, Real]]) -> Real:
        """Each item is a number of positions, with their score and their value. Over none it is 0."""
        if not (items := [item for item in visible if item[0]]):
            return 0
        top = max(dict.fromkeys(score for _, score, _ in items), key=by_value)
        weighed = [(count * exp((score - top) * self.sharpness), value) for count, score, value in items]
        return inverse(total(weight for weight, _ in weighed)) * total(weight * x for weight, x in weighed)
