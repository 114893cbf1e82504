"""Pointwise operators on columns: machine integers where nothing can overflow, and tables of exact values otherwise."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

from ahat.execute.arrays import LIMIT, Array, Arrays
from ahat.execute.columns import Coded, Column, Whole, coded, tabulate
from ahat.logic.pointwise import apply
from ahat.logic.terms import Op, Term, interval


def compute(arrays: Arrays, term: Term, args: Sequence[Column]) -> Column:
    wholes = [arg for arg in args if isinstance(arg, Whole)]
    if term.whole and len(wholes) == len(args) and term.op is not Op.BIT:
        if _magnitude(term, wholes) >= LIMIT:
            wholes = [arg.measured() for arg in wholes]
        if (magnitude := _magnitude(term, wholes)) < LIMIT:
            lo, hi = interval(term, [(arg.lo, arg.hi) for arg in wholes], 0)
            return Whole(_on_integers(arrays, term, wholes, magnitude), int(lo), int(hi))
    if term.op is Op.SWITCH and not term.whole and isinstance(args[0], Whole):
        return _switch_tables(arrays, term, args[0], [coded(arrays, branch) for branch in args[1:]])
    return tabulate(arrays, lambda row: apply(term, row), args, term.whole)


def _magnitude(term: Term, args: Sequence[Whole]) -> int:
    """A bound on every number that the operation meets."""
    sizes = [max(arg.magnitude, 1) for arg in args]
    if term.op is Op.ADD:
        return int(sum(abs(c) * size for c, size in zip(term.data, [1, *sizes], strict=True)))
    return prod(sizes) if term.op is Op.MUL else max(sizes)


def _on_integers(arrays: Arrays, term: Term, args: Sequence[Whole], magnitude: int) -> Array:
    x = args[0].array
    match term.op:
        case Op.POS:
            return x > 0
        case Op.ZERO:
            return x == 0
        case Op.NOT:
            return ~arrays.truth(x)
        case Op.AND:
            return reduce(operator.and_, (arrays.truth(arg.array) for arg in args))
        case Op.SWITCH:
            return _switch(arrays, term, args)
    x, *others = (arrays.whole(arg.array, magnitude) for arg in args)
    match term.op:
        case Op.ADD:
            constant, *coefficients = term.data
            # Small arrays first: what does not depend on the word is added up once.
            summands = sorted(zip(coefficients, (x, *others), strict=True), key=lambda pair: prod(pair[1].shape))
            total = constant or None
            for c, array in summands:
                if total is None:
                    total = array if c == 1 else array * c
                else:
                    total = total + array if c == 1 else total - array if c == -1 else total + array * c
            return total
        case Op.MUL:
            return reduce(operator.mul, others, x)
        case Op.RELU:
            return x.clip(0, None)
        case Op.SIGN:
            return arrays.library.sign(x)
    if args[1].lo == args[1].hi != 0:
        quotient = x // args[1].lo
        return quotient if term.op is Op.DIV else x - quotient * args[1].lo
    divisor = others[0] + (others[0] == 0)
    return (x // divisor if term.op is Op.DIV else x % divisor) * (others[0] != 0)


def _switch(arrays: Arrays, term: Term, args: Sequence[Whole]) -> Array:
    scrutinee, *branches = args
    first = int(term.args[0].lo)
    # The range of the differences between branches must fit too.
    magnitude = 2 * max(branch.magnitude for branch in branches)
    if len(branches) > 2 and all(branch.op is Op.CONST for branch in term.args[1:]):
        table = arrays.whole(arrays.put(np.array([branch.lo for branch in branches])), magnitude)
        return arrays.take(table, arrays.whole(scrutinee.array) - first)
    result = default = arrays.whole(branches[0].array, magnitude)
    for k, branch in enumerate(branches[1:], 1):
        if term.args[1 + k] is not term.args[1]:
            chosen = arrays.truth(scrutinee.array) if term.args[0].boolean else _equals(arrays, scrutinee, first + k)
            # Arithmetic has no branches to mispredict, and is several times faster than `where`.
            result = result + (arrays.whole(branch.array, magnitude) - default) * chosen
    return result


def _equals(arrays: Arrays, column: Whole, value: int) -> Array:
    return arrays.whole(column.array, max(column.magnitude, abs(value))) == value


def _switch_tables(arrays: Arrays, term: Term, scrutinee: Whole, branches: Sequence[Coded]) -> Coded:
    index: dict[object, int] = {}
    codes = arrays.put(np.zeros((1, 1), dtype=np.int64))
    for k, branch in enumerate(branches):
        merged = arrays.put(np.array([index.setdefault(value, len(index)) for value in branch.table]))
        codes = codes + arrays.take(merged, branch.array) * _equals(arrays, scrutinee, int(term.args[0].lo) + k)
    return Coded(codes, list(index))  # type: ignore[arg-type]
