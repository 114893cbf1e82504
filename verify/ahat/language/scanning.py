"""Searches that no head can make, as a loop in which every position looks at position t in round t.

The keys below a query cannot all tie: their scores would form a triangular matrix, whose rank grows with the length.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from ahat.language.bounds import INDEX
from ahat.language.groups import ORDERS, Group
from ahat.language.retrieval import values_at
from ahat.language.values import Finite, Flag, Hash, Value

if TYPE_CHECKING:
    from ahat.language.builder import Builder

_SEES = {"causal": "<=", "strict": "<", "future": ">=", "strict-future": ">"}


def sees(m: Builder, group: Group, place: Hash) -> Flag:
    """Whether the group's mask shows a position."""
    return m.constant(True) if group.mask == "none" else ORDERS[_SEES[group.mask]](place, m.position)


def _scan(m: Builder, group: Group, state: Hash, values: Sequence[Value], visit: Callable[..., None]) -> Hash:
    """An index, once `visit` has had each position from 1 on: whether it is a member, itself, and its values."""
    group.refuse_window()
    keys = [key for _, key in (*group.hashes, *group.labels)] + ([group.order.key] if group.order else [])
    m._scans = True
    beyond = [f"({own})" for own in (m._padding, m._steps) if own and own.constant != 0]
    rounds = " + ".join(["n", *["1"] * (m.eos is not None), *beyond])
    with m.loop(rounds, name="scan") as t:
        place, among, *got = values_at(m, t, [m.position, group.among, *keys, *values])
        # A causal head that looks for a later position finds its own.
        member = cast(Flag, among) & (place == t)
        if group.mask != m._mask(None):
            member &= sees(m, group, place)
        for query, _ in group.hashes:
            member &= query == got.pop(0)
        for asked, _ in group.labels:
            member &= m.table(lambda a, b: bool(group.match(a, b)), asked, cast(Finite, got.pop(0)))
        if group.order:
            member &= ORDERS[group.order.symbol](got.pop(0), group.order.query)
        visit(member, place, *got)
    result = state._fresh()._bounded(INDEX)
    m._graph.note_cost(result._forms()[0].channels[0], f"this search takes a loop of {rounds} rounds")
    return result


def count(m: Builder, group: Group) -> Hash:
    size = m.state(0)
    return _scan(m, group, size, [], lambda member, _: size.set(size + 1, when=member))


def end(m: Builder, group: Group, last: bool) -> Hash:
    """The first or last member's position, or 0."""
    found = m.state(0)

    def visit(member: Flag, place: Hash) -> None:
        found.set(place, when=member if last else member & (found == 0))

    return _scan(m, group, found, [], visit)


def largest(m: Builder, x: Hash, group: Group) -> Hash:
    """The position of the first member at which x is largest, or 0."""
    found, best = m.state(0), m.state(x)

    def visit(member: Flag, place: Hash, there: Hash) -> None:
        better = member & ((found == 0) | (there > best))
        found.set(place, when=better)
        best.set(there, when=better)

    return _scan(m, group, found, [x], visit)
