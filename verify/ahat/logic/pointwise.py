"""What the pointwise operators mean, on exact numbers."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import mul
from typing import Any

from ahat.kernel.exact import Real, inverse, normalise, sign, total, whole_if_possible
from ahat.kernel.exact.rounding import rounded
from ahat.logic.terms import Op, Term
from ahat.race import tick


def apply(term: Term, values: Sequence[Any]) -> Real:
    """The term's value, given those of its arguments. A whole result is always a Python integer."""
    tick()
    x = values[0]
    match term.op:
        case Op.ADD:  # data: the constant, then a coefficient for each argument
            return total((term.data[0], *map(mul, term.data[1:], values)))
        case Op.MUL:
            return whole_if_possible(reduce(mul, values))
        case Op.DIV:
            return int(x // values[1]) if values[1] else 0
        case Op.MOD:
            return int(x % values[1]) if values[1] else 0
        case Op.QUOT:
            return whole_if_possible(x * inverse(values[1])) if sign(values[1]) > 0 else 0
        case Op.UNIT:  # data: (coordinate, whether it is a hash)
            return _unit(tuple(values))[int(term.data[0])]
        case Op.RELU:
            return x if sign(x) > 0 else 0
        case Op.SIGN:
            return sign(x)
        case Op.POS:
            return int(sign(x) > 0)
        case Op.ZERO:
            return int(sign(x) == 0)
        case Op.NOT:
            return int(not x)
        case Op.AND:
            return int(all(values))
        case Op.SWITCH:  # a branch for each value within the first argument's bounds
            branch: Real = values[1 + x - term.args[0].lo]
            return branch
        case Op.BIT:
            return int(x >> (values[1] - 1) & 1) if x >= 0 and 1 <= values[1] <= x.bit_length() else 0
        case Op.ROUND:  # data: a grid
            return rounded(x, term.data)
        case Op.FEATURE:  # data: a position embedding's expression
            return whole_if_possible(term.data.value(i=x, N=values[1], n=values[2]))
    raise AssertionError(term.op)


_unit = lru_cache(maxsize=1 << 17)(normalise)
