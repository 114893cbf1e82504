"""Groups that one head cannot attend to: those with an order on a key, or with a mask that hides the start token.

Each case that has a construction of constant depth is a function here. The others are left to a scan.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, cast

from ahat.language import scanning
from ahat.language.bounds import INDEX
from ahat.language.counting import count_in, counter
from ahat.language.groups import ORDERS, Group, Order
from ahat.language.retrieval import extreme, lookup_in, values_at
from ahat.language.sums import sum_in
from ahat.language.values import Flag, Hash, Value

if TYPE_CHECKING:
    from ahat.language.builder import Builder

MOST_VALUES = 16  # of a key that is split into cases
LARGEST_STEP = 4  # of a count from one position to the next


def at_end(m: Builder, pairs: Sequence[tuple[Value, Value]], group: Group, last: bool) -> list[Value]:
    """Each value at the first or last member, or else its default."""
    group.refuse_window()
    return at_or_default(m, end(m, group, last), pairs)


def at_or_default(m: Builder, place: Hash, pairs: Sequence[tuple[Value, Value]]) -> list[Value]:
    got = values_at(m, place, [value for value, _ in pairs])
    return [m.select(place > 0, value, default) for value, (_, default) in zip(got, pairs, strict=True)]


def end(m: Builder, group: Group, last: bool) -> Hash:
    """The first or last member's position, or 0."""
    found = None
    if group.order:
        found = _crossing(m, group, last)
        found = _by_cases(m, group, lambda own: end(m, own, last)) if found is None else found
    elif group.mask == "strict":
        found = end(m, _shifted(m, group), last)
        found = m.select(found > 0, found - 1, 0)
    elif group.mask.endswith("future") and last:
        found = end(m, replace(group, mask="none"), last)
        found = m.select(scanning.sees(m, group, found), found, 0)
    elif group.mask.endswith("future"):
        found = _next(m, group) if group.match is operator.eq else None
    elif not group.hashes or (m.mask != "none" and group.match is operator.eq):
        found = cast(Hash, extreme(m, [(m.position, m.constant(0))], group, last)[0])
    return scanning.end(m, group, last) if found is None else found._bounded(INDEX)


def _shifted(m: Builder, group: Group) -> Group:
    """The causal group of the positions just after the strict group's members."""
    here = [group.among & ~m.is_start, *(key for _, key in (*group.hashes, *group.labels))]
    among, *keys = values_at(m, m.position - 1, here, "causal")
    hashes = tuple((query, keys.pop(0)) for query, _ in group.hashes)
    labels = tuple((query, keys.pop(0)) for query, _ in group.labels)
    return replace(group, hashes=hashes, labels=labels, among=among, mask="causal")


def _next(m: Builder, group: Group) -> Hash:
    """The first member from here on, or after here: the one whose rank is one more than the number before."""
    before = _shifted(m, group) if group.mask == "future" else replace(group, mask="causal")
    ranked = replace(group, mask="none").also(count_in(m, True, before) + 1, count_in(m, True, group.by_own_key()))
    return cast(Hash, lookup_in(m, [(m.position, m.constant(0))], ranked)[0])


def _whole(*numbers: Hash) -> bool:
    return all(number._denominator == 1 for number in numbers)


def _as_less(order: Order) -> tuple[Hash, Hash]:
    """A key and a query such that key < query for the members. All are whole."""
    key, query = (order.key, order.query) if "<" in order.symbol else (-order.key, -order.query)
    return key, query + int("=" in order.symbol)


def _crossing(m: Builder, group: Group, last: bool) -> Hash | None:
    """A key made of prefix counts moves in small steps, so it gets below a query by a value just below it."""
    assert group.order is not None
    plain = replace(group, order=None)
    if plain.keyed or group.among._tree is not True or m.mask == "none" or not _whole(*group.order[:2]):
        return None
    key, query = _as_less(group.order)
    pattern, scale = counter(m, Group.of(m._graph, {}, "causal"))
    counts = [channel for channel in key._scaled.channels if channel.form != scale]
    if key._scale != scale or not all(
        c.step and (c.step.role, c.step.parts[0].pattern) == ("count", pattern) for c in counts
    ):
        return None
    # The search goes backwards for the last member, so then it is the rises that it must not step over.
    step = sum(max(int(key._scaled.terms[channel]) * (1 if last else -1), 0) for channel in counts)
    if step > LARGEST_STEP:
        return None
    i = m.position
    if last:
        begin = i if group.mask == "causal" else i - 1 if group.mask == "strict" else m.total()
    else:
        begin = (
            m.select(m.is_start, 1, i) if group.mask == "future" else i + 1 if "future" in group.mask else m.constant(1)
        )
    place, there = values_at(m, begin, [i, key])

    def nearer(a: Hash, b: Hash) -> Hash:
        return m.select(a > b if last else (b == 0) | ((a > 0) & (a < b)), a, b)

    ends = [end(m, plain.also(query - (r + 1), key), last) for r in range(max(step, 1))]
    at_once = (there < query) & (place > 0) & scanning.sees(m, group, place)
    return m.select(at_once, cast(Hash, place), reduce(nearer, ends))


def _by_cases(m: Builder, group: Group, search: Callable[[Group], Hash]) -> Hash | None:
    """A key with few values has few thresholds. Each is searched with a flag, and the query picks one."""
    assert group.order is not None
    query, key, symbol = group.order
    if (bounds := key._range) is None or not 0 < (bounds.values or 0) <= MOST_VALUES:
        return None
    values = [bounds.least + bounds.stride * k for k in range(bounds.values or 0)]
    result, plain = m.constant(0), replace(group, order=None)
    for value in values if "<" in symbol else reversed(values):
        members = key <= value if "<" in symbol else key >= value
        result = m.select(ORDERS[symbol](m.constant(value), query), search(plain.within(members)), result)
    return result


def count(m: Builder, flag: Flag, group: Group) -> Hash:
    """The size of a group that has an order."""
    group.refuse_window()
    group, found = group.within(flag), None
    if group.mask in ("causal", "none"):
        found = _by_cases(m, group, lambda own: count_in(m, True, own))
        found = _by_histogram(m, group) if found is None else found
    return scanning.count(m, group) if found is None else found._bounded(INDEX)


def _by_histogram(m: Builder, group: Group) -> Hash | None:
    """Position v counts the keys that are v - 1, so the prefix sum there is the number of keys below v."""
    assert group.order is not None
    (query, key, symbol), plain = group.order, replace(group, order=None)
    if (
        plain.keyed
        or (m.mask, group.mask) != ("mixed", "none")
        or not (key._range and key._range.is_index and _whole(query))
    ):
        return None
    bar = count_in(m, True, plain.also(m.position - 1, key))
    limit, size = query + int(symbol in ("<=", ">")), count_in(m, True, plain)
    (fewer,) = values_at(m, limit, [sum_in(m, bar, Group.of(m._graph, {}, "causal"))._bounded(INDEX)])
    below = m.select(limit > m.total(), size, cast(Hash, fewer))
    return below if "<" in symbol else size - below
