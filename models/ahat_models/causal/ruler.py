"""How a causal model learns the encoder's width, which is an expression in n.

Each product or rounding is measured off on the next stretch of blanks: a test of the operands says how far the stretch
goes, and its count is the result. Its operands lie on earlier stretches, so they are complete.
"""

from collections.abc import Callable
from functools import reduce

from ahat import Builder, Expression, Flag, Hash, InputError
from ahat_models.arithmetic import MOST_COUNTS, Arithmetic, is_count
from ahat_models.forms import Sum, total


class Ruler(Arithmetic):
    def __init__(self, m: Builder, padding: Expression) -> None:
        super().__init__()
        self.m, self.padding = m, padding
        self.beyond = m.is_padding  # the blanks after the last stretch
        self.counts = {"n": m.count(m.is_input)}

    @property
    def length(self) -> Sum:
        return total(Sum.of(name) for name in self.counts if name != "n")

    def hash(self, value: Sum) -> Hash:
        """Right beyond the ruler."""
        terms = (c if name == "1" else self.counts[name] * c for name, c in value.items())
        return reduce(lambda a, b: a + b, terms, self.counts["n"] * 0)

    def measure(self) -> Sum:
        """The encoder's padding, in a form that is a whole number from 0 on at every position."""
        value = self._value(self.padding.tree, self.padding.constants)
        return value if is_count(value) else self._positive_part(value)

    def _refuse(self, reason: str) -> InputError:
        return InputError(
            f"padding: a causal model has to compute {self.padding.text!r} to find its blocks, and {reason}; write the "
            "padding with + - * min max isqrt, and with / // % ** by constants"
        )

    def _stretch(self, name: str, reaches: Callable[[Hash], Flag]) -> Sum:
        if name not in self.counts:
            if len(self.counts) > MOST_COUNTS:
                raise self._refuse(f"that takes more than the limit of {MOST_COUNTS} products and roundings")
            _inside = self.beyond & reaches(self.m.count(self.beyond))
            self.counts[name], self.beyond = self.m.count(_inside), self.beyond & ~_inside
        return Sum.of(name)

    def _count_up_to(self, name: str, x: Sum) -> Sum:
        return self._stretch(name, lambda u: u <= self.hash(x))

    def _count_root(self, name: str, x: Sum) -> Sum:
        return self._stretch(name, lambda u: u - 1 <= self.m.ratio(self.hash(x) - 1, u + 1))

    def _count_product(self, name: str, a: Sum, b: Sum) -> Sum:
        _a, _b = self.hash(a), self.hash(b)
        return self._stretch(name, lambda u: self.m.ratio(u + _b, _a + 1) <= _b)
