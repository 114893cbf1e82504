"""Gadgets that work within one position: constants, finite tables, selection and ratios."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import lcm
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ahat.language import bounds, diagram
from ahat.language.diagram import Label
from ahat.language.graph import RAW_BESIDE_KEY, Shape
from ahat.language.linear import Constant, channels_of, total
from ahat.language.tracing import gadget
from ahat.language.values import Finite, Flag, Hash, Raw, Symbol, Value, as_flag, as_form, as_hash, as_value

if TYPE_CHECKING:
    from ahat.language.builder import Builder

V = TypeVar("V", bound=Value | tuple[Any, ...])


@overload
def constant(m: Builder, value: bool) -> Flag: ...  # type: ignore[overload-overlap]
@overload
def constant(m: Builder, value: Constant) -> Hash: ...
@overload
def constant(m: Builder, value: str) -> Symbol: ...
@gadget
def constant(m: Builder, value: object) -> Value:
    """The same flag, hash or symbol at every position."""
    return as_value(m._graph, value)


@overload
def table(m: Builder, function: Callable[..., bool], *values: Finite) -> Flag: ...  # type: ignore[overload-overlap]
@overload
def table(
    m: Builder, function: Callable[..., Label], *values: Finite, labels: Iterable[Label] | None = None
) -> Symbol: ...
@gadget
def table(m: Builder, function: Callable[..., Label], *values: Finite, labels: Iterable[Label] | None = None) -> Finite:
    """Any Python function of flags and symbols. It is called now, on their labels."""
    tree = diagram.apply(function, *(as_finite(m, value)._operand() for value in values))
    results = list(dict.fromkeys(label for label, _ in diagram.paths(tree)))
    if any(isinstance(result, Value) for result in results):
        raise m._graph.error("a table returns plain labels; to choose among values, write m.case(x, {...})")
    if labels is None and all(isinstance(result, bool) for result in results):
        return Flag(m._graph, tree)
    symbol = Symbol(m._graph, tree, _sorted(results) if labels is None else labels)
    if stray := [result for result in results if result not in symbol.labels]:
        raise m._graph.error(f"the table can give {stray[0]!r}; add it to labels=")
    return symbol


def as_finite(m: Builder, value: object) -> Finite:
    if not isinstance(value, Finite):
        raise m._graph.error(
            "a table takes flags and symbols, since fixed weights have finitely many rows; compare a number "
            "first, as in x == 3"
        )
    return value


@overload
def select(m: Builder, flag: Flag | bool, then: V, otherwise: object) -> V: ...
@overload
def select(m: Builder, flag: Flag | bool, then: object, otherwise: V) -> V: ...
@overload
def select(m: Builder, flag: Flag | bool, then: str, otherwise: str) -> Symbol: ...
@overload
def select(m: Builder, flag: Flag | bool, then: Constant, otherwise: Constant) -> Hash: ...
@gadget
def select(m: Builder, flag: Flag | bool, then: object, otherwise: object) -> Any:
    """`then` where the flag holds, and `otherwise` elsewhere. Tuples are selected item by item."""
    return _choose_items(m, as_flag(m._graph, flag), {True: then, False: otherwise})


@gadget
def case(m: Builder, symbol: Symbol, cases: Mapping[Any, object], default: object = None) -> Any:
    """The value that `cases` gives for the symbol's label, or else the default. Tuples go item by item."""
    if not isinstance(symbol, Symbol):
        raise m._graph.error("m.case takes a symbol; for a flag, write m.select(flag, a, b)")
    given = {symbol._label(label): value for label, value in cases.items()}
    missing = [label for label in symbol.labels if label not in given]
    if missing and default is None:
        raise m._graph.error(f"there is no case for {', '.join(map(repr, missing))}; add default=")
    return _choose_items(m, symbol, given | dict.fromkeys(missing, default))


def _choose_items(m: Builder, scrutinee: Finite, cases: Mapping[Label, object]) -> Any:
    several = next(filter(_is_several, cases.values()), None)
    if several is None:
        return choose(m, scrutinee, cases)
    columns = [[item for _, item in paired(m, several, case, "branches")] for case in cases.values()]
    return tuple(_choose_items(m, scrutinee, dict(zip(cases, row, strict=True))) for row in zip(*columns, strict=True))


def paired(m: Builder, first: object, second: object, what: str) -> list[tuple[Any, Any]]:
    if not (isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second)):
        raise m._graph.error(f"the {what} must be tuples of the same length")
    return list(zip(first, second, strict=True))


def choose(m: Builder, scrutinee: Finite, cases: Mapping[Label, object]) -> Value:
    graph = m._graph
    like = next((value for value in cases.values() if isinstance(value, Value)), None)
    values = {label: as_value(graph, value, like) for label, value in cases.items()}
    kinds = list(dict.fromkeys(value.kind for value in values.values()))
    if "raw" in kinds:
        raise graph.error(RAW_BESIDE_KEY)
    if len(kinds) > 1:
        raise graph.error(f"one branch is a {kinds[0]} and another a {kinds[1]}; make them the same kind")
    tree = scrutinee._operand()
    if not isinstance(tree, diagram.Node):
        if kinds != ["symbol"]:
            return values[tree]
    elif kinds == ["hash"]:
        numbers = {label: as_hash(graph, value) for label, value in values.items()}
        return _choose_hash(m, scrutinee, numbers)._bounded(bounds.joined(x._range for x in numbers.values()))
    branches = {label: as_finite(m, value) for label, value in values.items()}
    *rest, result = branches.values()
    labels = [label for branch in branches.values() for label in branch.labels]
    for label, branch in zip(branches, rest, strict=False):
        chosen = diagram.apply(_picker(label), tree, branch._operand(), result._operand())
        result = Flag(graph, chosen) if isinstance(result, Flag) else Symbol(graph, chosen, labels)
    return result


def _choose_hash(m: Builder, scrutinee: Finite, cases: Mapping[Label, Hash]) -> Hash:
    graph, indicators = m._graph, scrutinee._indicators()
    constants = {label: c for label, value in cases.items() if (c := value._constant) is not None}
    denominator = common_denominator(cases.values())
    if len(constants) == len(cases):
        return Hash.of(graph, (total(indicators[label] * c for label, c in constants.items()), graph.one), denominator)
    branches = [(value._forms(), indicators[label]) for label, value in cases.items() if indicators[label]]
    forms = tuple(total(graph.gated(pair[k], flag) for pair, flag in branches) for k in range(2))
    chosen = Hash.of(graph, [c.form for c in graph.compute("select", [Shape("hash", forms)])[0]], denominator)
    if any(value._averaged for value in cases.values()):
        chosen._mark_averaged()
    return chosen


def common_denominator(numbers: Iterable[Hash]) -> int | None:
    return lcm(*(number._denominator or 0 for number in numbers)) or None


@gadget
def ratio(m: Builder, x: Hash | Raw | Constant, y: Hash | Raw | Constant = 1, *, unit: Raw | None = None) -> Hash:
    """The hash of x/y, for two raw scalars or two counts over the same positions. y must be positive everywhere.

    `unit` is a positive scalar of which two raw ones are whole multiples. It gives comparisons a margin.
    """
    graph = m._graph
    if isinstance(y, Constant) and y <= 0:
        raise graph.error(f"a ratio's denominator is positive, and this one is {y}; move the sign to the numerator")
    if not isinstance(x, Hash) and not isinstance(y, Hash):
        forms = as_form(graph, x), as_form(graph, y)
        number = Hash(graph, *forms, None if unit is None else as_form(graph, unit))
        # Comparisons are safest on the scalars themselves, but a register may change before one is asked for.
        registers = any(c.cell in graph.embedding and not c.exact for c in channels_of(forms))
        return number if m.robust and not registers else Hash.of(graph, graph.normalise(*forms), number._denominator)
    x, y = as_hash(graph, x), as_hash(graph, y)
    if (aligned := x._aligned(y)) is None:
        raise graph.error("these numbers are not counts over the same positions; for indices, write a // b")
    return Hash(graph, *aligned[:2], x._common_grain(y))


@gadget
def is_positive(m: Builder, x: Raw) -> Flag:
    """x > 0 by the sign alone, which saves a sublayer. Rounding must not bring x to zero or away from it."""
    return Raw(m._graph, as_form(m._graph, x))._signed(operator.gt, 0, survives_rounding=True)


def _picker(label: Label) -> Callable[[Label, Label, Label], Label]:
    return lambda selected, then, otherwise: then if selected == label else otherwise


def _is_several(value: object) -> bool:
    return isinstance(value, tuple) and any(isinstance(item, Value) for item in value)


def _sorted(labels: Sequence[Any]) -> list[Label]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=str)
