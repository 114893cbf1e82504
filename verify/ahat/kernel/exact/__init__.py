"""Real numbers with square roots and transcendental functions, compared exactly."""

from ahat.kernel.exact.order import approximate, by_value, normalise, reciprocal, sign, sqrt
from ahat.kernel.exact.surd import Real, Surd, inverse, total, whole_if_possible

__all__ = ["Real", "Surd", "approximate", "by_value", "inverse", "normalise", "reciprocal", "sign", "sqrt", "total"]
__all__ += ["whole_if_possible"]
