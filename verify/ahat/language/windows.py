"""Counts and searches in a sliding window, where the start token cannot serve as an anchor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from ahat.kernel.weights import Ties
from ahat.language.groups import Group
from ahat.language.linear import Linear
from ahat.language.values import Finite, Flag, Value

if TYPE_CHECKING:
    from ahat.language.builder import Builder


def window_scale(m: Builder, group: Group) -> Linear:
    """One over the number of positions that a head with the group's window sees."""
    if group.keyed:
        raise m._graph.error("a count in a window takes no key; count each label with among=, and choose with m.case")
    width = f"({group.window})"
    ahead = f" + min({width} - 1, N - i)" if group.mask == "none" else ""
    return m.feature(f"1 / (min({width}, i + 1){ahead})")._form


def search(m: Builder, values: Sequence[Value], group: Group, ties: Ties = "rightmost") -> tuple[Flag, list[Value]]:
    """Whether the group has a member, and if so the values at its first or last.

    The head brings back the key that it found, which is then compared with the query.
    """
    group.check_start_is_visible()
    group = group.within(~m.is_start)
    wanted = [group.among, *(key for _, key in (*group.hashes, *group.labels)), *values]
    shapes = [value._shape(value._forms()) for value in wanted]
    outputs = m._graph.compute("search", shapes, group.nearest(ties, tied=True))
    found, *got = (value._holding(channels) for value, channels in zip(wanted, outputs, strict=True))
    assert isinstance(found, Flag)
    for query, _ in group.hashes:
        found &= query == got.pop(0)
    for asked, _ in group.labels:
        found &= m.table(lambda a, b: bool(group.match(a, b)), asked, cast(Finite, got.pop(0)))
    return found, got
