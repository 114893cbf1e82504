"""What a program means: its values on one input. This referees the compiler and the translation into terms."""

from collections.abc import Sequence
from typing import Any

from ahat.errors import InputError
from ahat.rasp.program import (
    Aggregate,
    Elementwise,
    Indices,
    Length,
    RASPExpr,
    Selector,
    SelectorWidth,
    Side,
    SOp,
    in_order,
)
from ahat.rasp.scalars import Refusal, exact, is_number, plain

# Where an aggregate has no value of its own.
NOTHING, MIXTURE = "selects_nothing", "averages_categories"


def evaluate(expr: RASPExpr, xs: Sequence[Any]) -> list[Any]:
    """A sequence's values, or a selector's rows: one for each query."""
    if not isinstance(expr, RASPExpr):
        raise InputError(f"evaluate takes a RASP program first, and was given {expr!r}")
    positions = range(len(xs))
    values: dict[int, list[Any]] = {}

    def at(position: int) -> Side:
        return lambda sop: values[id(sop)][position]

    def rows(selector: Selector) -> list[list[bool]]:
        return [[selector.holds(at(j), at(i)) for j in positions] for i in positions]

    def column(sop: SOp) -> Sequence[Any]:
        match sop:
            case Indices():
                return positions
            case Length():
                return [len(xs)] * len(xs)
            case Elementwise():
                return [sop.of(*map(at(i), sop.operands)) for i in positions]
            case SelectorWidth():
                return [sum(row) for row in rows(sop.selector)]
            case Aggregate():
                return [_aggregate(sop, [at(j)(sop.sop) for j in positions if row[j]]) for row in rows(sop.selector)]
        return xs

    for sop in in_order(expr):
        with sop.blamed():
            values[id(sop)] = [exact(x) for x in column(sop)]
    return rows(expr) if isinstance(expr, Selector) else [plain(x) for x in values[id(expr)]]


def summand(value: Any) -> Any:
    if not is_number(value):
        raise Refusal(f"{value!r} cannot be averaged; leave out rasp.numerical to fetch it")
    return value


def _aggregate(sop: Aggregate, selected: list[Any]) -> Any:
    if not selected:
        return sop.default
    if any(value is None for value in selected):
        return None
    if sop.averages:
        return exact(sum(map(summand, selected))) / len(selected)
    first = selected[0]
    return first if all(type(value) is type(first) and value == first for value in selected) else None
