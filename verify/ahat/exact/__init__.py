"""Real numbers with square roots, compared exactly."""

from ahat.exact.order import approximate, normalise, sign, sqrt
from ahat.exact.surd import Real, Surd, inverse, total

__all__ = ["Real", "Surd", "approximate", "inverse", "normalise", "sign", "sqrt", "total"]
