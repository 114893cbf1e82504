"""The largest and the smallest of some numbers: of several at one position, or of one over a group."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, overload

from ahat.language import ordering, scanning
from ahat.language.counting import count_in
from ahat.language.groups import Group, Where
from ahat.language.linear import Constant
from ahat.language.retrieval import fetch_by
from ahat.language.tracing import gadget
from ahat.language.values import Hash, Symbol, as_hash

if TYPE_CHECKING:
    from ahat.language.builder import Builder

Number = Hash | Constant


@gadget
def max(m: Builder, *numbers: Number, default: Number | None = None, **where: Unpack[Where]) -> Hash:
    """The largest of several numbers here. Of one number: its largest over the group, or the default."""
    return _best(m, numbers, default, where, 1)


@gadget
def min(m: Builder, *numbers: Number, default: Number | None = None, **where: Unpack[Where]) -> Hash:
    """The smallest of several numbers here. Of one number: its smallest over the group, or the default."""
    return _best(m, numbers, default, where, -1)


@overload
def argmax(m: Builder, numbers: Hash, **where: Unpack[Where]) -> Hash: ...
@overload
def argmax(m: Builder, numbers: Mapping[Any, Number]) -> Symbol: ...
@gadget
def argmax(m: Builder, numbers: Hash | Mapping[Any, Number], **where: Unpack[Where]) -> Any:
    """Of a dict: the first label with the largest number. Of a number: the first member with its largest, or 0."""
    return _which(m, numbers, where, 1)


@overload
def argmin(m: Builder, numbers: Hash, **where: Unpack[Where]) -> Hash: ...
@overload
def argmin(m: Builder, numbers: Mapping[Any, Number]) -> Symbol: ...
@gadget
def argmin(m: Builder, numbers: Hash | Mapping[Any, Number], **where: Unpack[Where]) -> Any:
    """As `argmax`, for the smallest."""
    return _which(m, numbers, where, -1)


def _best(m: Builder, numbers: tuple[Number, ...], default: Number | None, where: Where, sign: int) -> Hash:
    graph = m._graph
    if not numbers or (len(numbers) > 1 and (where or default is not None)):
        raise graph.error("give several numbers to compare at each position, or one with default= and a group")
    if len(numbers) > 1:
        return _knockout(m, dict(enumerate(numbers)), sign)[0]
    if default is None:
        raise graph.error("a group can be empty, as it is at the start token, so this needs default=")
    x, default, group = as_hash(graph, numbers[0]), as_hash(graph, default), Group.of(graph, where)
    if _suits_a_head(group):
        return m.select(count_in(m, True, group) > 0, _by_head(m, x, group, sign), default)
    return as_hash(graph, ordering.at_or_default(m, scanning.largest(m, x * sign, group), [(x, default)])[0])


def _which(m: Builder, numbers: Hash | Mapping[Any, Number], where: Where, sign: int) -> Hash | Symbol:
    graph = m._graph
    if isinstance(numbers, Mapping) and numbers and not where:
        return _knockout(m, numbers, sign)[1]
    if not isinstance(numbers, Hash):
        raise graph.error('give a dict to choose from at each position, as in {"a": x, "b": y}, or a hash and a group')
    if not _suits_a_head(group := Group.of(graph, where)):
        return scanning.largest(m, numbers * sign, group)
    best = _by_head(m, numbers, group, sign)
    if group.mask == "none" and group.match is operator.eq and all(query is key for query, key in group.labels):
        # All members of a group see that same group, so each can tell whether it is best.
        return ordering.end(m, group.within(numbers == best), last=False)
    return ordering.end(m, group.also(best, numbers), last=False)


def _knockout(m: Builder, numbers: Mapping[Any, Number], sign: int) -> tuple[Hash, Symbol]:
    """The best number, and its label. Halves are compared, so that the depth is logarithmic."""
    items = list(numbers.items())
    if len(items) == 1:
        return as_hash(m._graph, items[0][1]), Symbol(m._graph, items[0][0], [items[0][0]])
    half = len(items) // 2
    (a, first), (b, second) = (_knockout(m, dict(own), sign) for own in (items[:half], items[half:]))
    later = b > a if sign > 0 else b < a
    label = m.select(later, second, first)
    return m.select(later, b, a), Symbol(m._graph, label._tree, numbers)


def _suits_a_head(group: Group) -> bool:
    """The gaps between matches of hashes shrink with the length, so they leave no room for a second criterion."""
    group.refuse_window()
    return not group.hashes and not group.order and group.mask in ("causal", "none")


def _by_head(m: Builder, x: Hash, group: Group, sign: int) -> Hash:
    """A hash's first coordinate rises with its number. For an empty group this is x at the start token."""
    pattern = replace(group.ordered(x._forms()[0] * sign), intent=None)  # a `Search` takes all members, or an end
    return as_hash(m._graph, fetch_by(m, "best", [x], pattern, many=True)[0])
