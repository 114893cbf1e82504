"""Interval arithmetic on arrays of floats. It decides most signs, so that few cells need exact numbers."""

from collections.abc import Sequence
from functools import reduce
from math import frexp, nan
from typing import NamedTuple

import numpy as np

from ahat.execute.arrays import Array, Arrays
from ahat.execute.attention import Winners
from ahat.execute.columns import Column, Whole
from ahat.kernel.exact import Real, approximate
from ahat.kernel.exact.rounding import Grid
from ahat.logic.terms import Op, Term

ULP = 2.0**-52  # times a number, at least a unit in its last place
TINY, HUGE = 2.0**-300, 2.0**300
FINEST_BITS = 300


class Enclosure(NamedTuple):
    """lo ≤ x ≤ hi. An exact zero has two zero ends, and an end that is not known is NaN.

    Any other end lies between 2⁻³⁶⁰ and 2³⁰¹ in magnitude, so no product or quotient of two underflows or overflows.
    """

    lo: Array
    hi: Array


def _pushed(arrays: Arrays, end: Array, direction: int, nonzero: Array, slack: float = ULP) -> Array:
    size = abs(end)
    return arrays.library.where(size > HUGE, nan, end + (size * slack + arrays.real(nonzero) * TINY) * direction)


def outward(arrays: Arrays, lo: Array, hi: Array) -> Enclosure:
    """From ends that were rounded once. That gives zero only for zero, since nothing underflows."""
    return Enclosure(_pushed(arrays, lo, -1, lo != 0), _pushed(arrays, hi, 1, hi != 0))


def _of_numbers(arrays: Arrays, numbers: Sequence[Real]) -> Enclosure:
    near = arrays.put(np.clip([approximate(x) for x in numbers], -2 * HUGE, 2 * HUGE))
    nonzero = arrays.put(np.array([x != 0 for x in numbers]))
    return Enclosure(*(_pushed(arrays, near, direction, nonzero, 4 * ULP) for direction in (-1, 1)))


def of_column(arrays: Arrays, column: Column) -> Enclosure:
    if isinstance(column, Whole):
        near = arrays.real(column.array)
        return Enclosure(near, near) if column.magnitude < 1 << 53 else outward(arrays, near, near)
    return Enclosure(*(arrays.take(end, column.array) for end in _of_numbers(arrays, column.table)))


def _hull(arrays: Arrays, corners: Sequence[Array]) -> Enclosure:
    return outward(arrays, reduce(arrays.library.minimum, corners), reduce(arrays.library.maximum, corners))


def _add(arrays: Arrays, x: Enclosure, y: Enclosure) -> Enclosure:
    return outward(arrays, x.lo + y.lo, x.hi + y.hi)


def _multiply(arrays: Arrays, x: Enclosure, y: Enclosure) -> Enclosure:
    return _hull(arrays, [a * b for a in x for b in y])


def _scale(arrays: Arrays, c: Real, x: Enclosure) -> Enclosure:
    return x if c == 1 else Enclosure(-x.hi, -x.lo) if c == -1 else _multiply(arrays, _of_numbers(arrays, [c]), x)


def divide(arrays: Arrays, x: Enclosure, y: Enclosure) -> Enclosure:
    """Zero where y is not positive."""
    where = arrays.library.where
    below = [where(y.lo > 0, end, nan) for end in y]
    return Enclosure(*(where(y.hi <= 0, 0.0, end) for end in _hull(arrays, [a / b for a in x for b in below])))


def _rounded(arrays: Arrays, grid: Grid, x: Enclosure) -> Enclosure:
    """Rounding keeps the order, so the ends are rounded too: outwards at a tie, and on a grid that is too fine."""
    if grid.floating:
        slack = 2.0 ** -min(grid.bits, 51) + 2 * ULP
        return Enclosure(*(_pushed(arrays, end, side, end != 0, slack) for end, side in zip(x, (-1, 1), strict=True)))
    library, scale = arrays.library, 2.0 ** min(grid.bits, FINEST_BITS)
    if grid.bits > FINEST_BITS:
        return Enclosure(library.floor(x.lo * scale) / scale, library.ceil(x.hi * scale) / scale)
    return Enclosure(library.ceil(x.lo * scale - 0.5) / scale, library.floor(x.hi * scale + 0.5) / scale)


def enclose(arrays: Arrays, term: Term, args: Sequence[Enclosure]) -> Enclosure:
    """For a pointwise operator that need not be whole, other than a feature."""
    match term.op:
        case Op.ADD:
            constant, *coefficients = term.data
            parts = [_scale(arrays, c, x) for c, x in zip(coefficients, args, strict=True)]
            parts += [_of_numbers(arrays, [constant])] if constant != 0 else []
            return reduce(lambda x, y: _add(arrays, x, y), parts)
        case Op.MUL:
            return reduce(lambda x, y: _multiply(arrays, x, y), args)
        case Op.QUOT:
            return divide(arrays, *args)
        case Op.RELU:
            return Enclosure(*(end.clip(0, None) for end in args[0]))
        case Op.ROUND:
            return _rounded(arrays, term.data, args[0])
        case Op.UNIT:
            square = reduce(lambda x, y: _add(arrays, x, y), (_multiply(arrays, x, x) for x in args))
            length = outward(arrays, *(arrays.library.sqrt(end.clip(0, None)) for end in square))
            return divide(arrays, args[term.data[0]], length)
        case Op.SWITCH:
            scrutinee, result, *others = args
            for k, branch in enumerate(others, int(term.args[0].lo) + 1):
                chosen = scrutinee.lo == k
                result = Enclosure(*(arrays.library.where(chosen, *ends) for ends in zip(branch, result, strict=True)))
            return result
    raise AssertionError(term.op)


def enclose_total(arrays: Arrays, winners: Winners, x: Enclosure, size: int) -> Enclosure:
    """The ends are summed in fixed point, where the order of summation does not matter."""
    library = arrays.library
    largest = float(library.maximum(abs(x.lo), abs(x.hi)).max())
    if np.isnan(largest):
        unknown = arrays.real(winners.total(arrays.wide(arrays.whole(x.lo > 0), size))) * nan
        return Enclosure(unknown, unknown)
    scale = 2.0 ** (61 - size.bit_length() - frexp(largest)[1])
    ends = library.floor(x.lo * scale), library.ceil(x.hi * scale)
    sums = (winners.total(arrays.wide(arrays.whole(end), size)) for end in ends)
    return outward(arrays, *(arrays.real(end) / scale for end in sums))
