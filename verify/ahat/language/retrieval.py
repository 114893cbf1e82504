"""Gadgets that bring values from other positions."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast, get_args

from flint import fmpq

from ahat.kernel.weights import Mask, Ties
from ahat.language import bounds, diagram
from ahat.language.counting import count_in
from ahat.language.graph import RAW_BESIDE_KEY, Intent, Pattern, Shape
from ahat.language.groups import Group, Where, gate
from ahat.language.linear import ZERO, Constant, Linear, Read, relu
from ahat.language.tables import V, common_denominator, paired
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, Symbol, Value, as_hash, as_value
from ahat.language.windows import search

if TYPE_CHECKING:
    from ahat.language.builder import Builder


def _payload(m: Builder, value: object) -> list[Value]:
    values = [as_value(m._graph, item) for item in (value if isinstance(value, tuple) else (value,))]
    if any(isinstance(item, Raw) for item in values):
        raise m._graph.error(RAW_BESIDE_KEY)
    return values


def _defaults(m: Builder, value: object, default: object) -> list[tuple[Value, Value]]:
    """Each value with what stands in for it after a miss."""
    values = _payload(m, value)
    if not isinstance(value, tuple):
        defaults: Sequence[object] = [default]
    elif isinstance(default, tuple):
        defaults = [item for _, item in paired(m, value, default, "values and their defaults")]
    else:
        defaults = [default] * len(values)
    pairs = []
    for item, given in zip(values, defaults, strict=True):
        if given is None and not isinstance(item, Flag):
            raise m._graph.error(
                f"this can find nothing, so the {item.kind} needs default=; if there is a match at every "
                "position, write m.fetch(...)"
            )
        other = as_value(m._graph, False if given is None else given, like=item)
        if other.kind != item.kind:
            raise m._graph.error(f"the value is a {item.kind} and its default a {other.kind}; make them alike")
        pairs.append((item, other))
    return pairs


def fetch_by(m: Builder, role: str, values: Sequence[Value], pattern: Pattern, many: bool = False) -> list[Value]:
    """`many` says that the head may have more than one winner."""
    outputs = m._graph.compute(role, [value._shape(value._forms()) for value in values], pattern)
    fetched = [value._holding(channels) for value, channels in zip(values, outputs, strict=True)]
    for value, result in zip(values, fetched, strict=True):
        if isinstance(value, Hash) and isinstance(result, Hash) and (many or value._averaged):
            result._mark_averaged()
    return fetched


@gadget
def fetch(m: Builder, value: V, *, ties: Ties = "average", **where: Unpack[Where]) -> V:
    """The value in the group, by one head. At every position, all the winners must agree on it."""
    m._require_one_of("tie rule", ties, get_args(Ties))
    group, values = Group.of(m._graph, where), _payload(m, value)
    if group.mask.startswith("strict") and not all(isinstance(item, Flag) for item in values):
        raise m._graph.error(
            f"with mask={group.mask!r} one position sees nothing and gets zero, which is neither a hash nor a "
            "symbol; fetch flags, or write m.at(m.position - 1, value)"
        )
    # Arithmetic fetches with a query that is meant to be rounded.
    assert m._graph.tracer.call is not None
    needs = {"at": "member", "fetch": "nearest"}.get(m._graph.tracer.call.gadget or "", "range")
    pattern = group.nearest(ties, tied=ties != "average").meant(
        needs=needs, agreed=tuple(_agreed(item, item._forms()) for item in values)
    )
    return _packed(value, fetch_by(m, "fetch", values, pattern, many=ties == "average" and not group.by_position))


def _agreed(value: Value, forms: Sequence[Linear], labels: Iterable[object] = ()) -> tuple[Any, ...]:
    """For an `Intent`."""
    if isinstance(value, Symbol):
        return "symbol", tuple(forms), tuple(map(str, labels or value.labels))
    return value.kind, tuple(form * 2 - value._graph.one if isinstance(value, Flag) else form for form in forms), ()


@gadget
def at(m: Builder, index: Hash | Constant, value: V, *, mask: Mask | None = None) -> V:
    """The value at a position. An index outside the visible positions gives the nearest of them."""
    index, mask = as_hash(m._graph, index), m._mask(mask)
    if mask == "causal" and (aligned := index._aligned(m.position)):
        ahead = (aligned[0] - aligned[1]).multiple_of(aligned[2])
        if ahead is not None and ahead > 0:
            raise m._graph.error(
                'this looks ahead, and the head is causal; declare mask="mixed", or look back from the later one'
            )
    return m.fetch(value, query=index, mask=mask)


def values_at(m: Builder, index: Hash, values: Sequence[Value], mask: Mask | None = None) -> list[Any]:
    """`m.at` within a gadget that means an index outside the visible positions to give the nearest."""
    where: Where = {"query": index, "mask": m._mask(mask)}
    return fetch_by(m, "fetch", values, Group.of(m._graph, where).nearest(tied=False))


@gadget
def lookup(m: Builder, value: V, *, default: object = None, **where: Unpack[Where]) -> V:
    """The value in the group, or the default if the group is empty.

    The members must agree on a hash or a symbol. A flag is true if any of them has it.
    """
    return _packed(value, lookup_in(m, _defaults(m, value, default), Group.of(m._graph, where)))


def lookup_in(
    m: Builder, pairs: Sequence[tuple[Value, Value]], group: Group, intent: Intent | None = None
) -> list[Value]:
    """`intent` is that of a search for which this lookup stands."""
    if group.window:
        # Any member may have a flag, so each flag is a search of its own.
        return [
            m.select(search(m, [], group)[0], search(m, [], group.within(value))[0], default)
            if isinstance(value, Flag)
            else extreme(m, [(value, default)], group, last=True)[0]
            for value, default in pairs
        ]
    graph = m._graph
    pattern, member = group.anchored(), graph.one - m._start()
    # The start token carries zero, so the head returns a multiple of the members' value, and zero on a miss.
    carried: list[dict[Any, Linear]] = [
        value._without_start() if isinstance(value, Flag | Symbol) else dict(enumerate(gate(value, member)))
        for value, _ in pairs
    ]
    shapes = [Shape("raw", (member,), ("found",))]
    for forms in carried:
        suffixes = ("mean",) if list(map(str, forms)) == ["True"] else tuple(f"mean.{label}" for label in forms)
        shapes.append(Shape("raw", tuple(forms.values()), suffixes))
    agreed = [_agreed(x, [*own.values()], own) for (x, _), own in zip(pairs, carried, strict=True) if x.kind != "flag"]
    pattern = replace(pattern, intent=intent) if intent else pattern.meant(agreed=tuple(agreed))
    (share,), *outputs = graph.compute("lookup", shapes, pattern)
    found = Raw(graph, share.form) > 0
    return [
        _recover(m, value, {label: c.form for label, c in zip(forms, channels, strict=True)}, found, default)
        for (value, default), forms, channels in zip(pairs, carried, outputs, strict=True)
    ]


def _recover(m: Builder, value: Value, means: dict[Any, Linear], found: Flag, default: Value) -> Value:
    graph, missed = m._graph, (~found)._forms()[0]
    if isinstance(default, Flag):
        return (Raw(graph, means[True]) > 0) | (~found & default)
    if isinstance(default, Hash):
        constant = default._constant
        assert isinstance(value, Hash)
        forms = graph.normalise(means[0] + missed * (constant or 0), means[1] + missed)
        result: Value = Hash.of(graph, forms, common_denominator([value, default]))._bounded(
            bounds.joined([value._range, bounds.Bounds.constant(constant or fmpq(0))])
        )
        return result if constant is not None else m.select(found, result, default)
    assert isinstance(value, Symbol) and isinstance(default, Symbol)
    fixed = not isinstance(default._tree, diagram.Node)
    filler = default._tree if fixed else value.labels[0]
    means[filler] = means.get(filler, ZERO) + missed
    shape = Shape("symbol", tuple(map(relu, Read.unit(*means.values()).entries)), tuple(map(str, means)))
    tree = diagram.one_hot({label: c.form for label, c in zip(means, graph.compute("norm", [shape])[0], strict=True)})
    result = Symbol(graph, tree, [*value.labels, *default.labels])
    return result if fixed else m.select(found, result, default)


@gadget
def first(m: Builder, value: V, *, default: object = None, **where: Unpack[Where]) -> V:
    """The value at the group's first position, or the default if the group is empty."""
    return _packed(value, extreme(m, _defaults(m, value, default), Group.of(m._graph, where), last=False))


@gadget
def last(m: Builder, value: V, *, default: object = None, **where: Unpack[Where]) -> V:
    """The value at the group's last position, or the default if the group is empty."""
    return _packed(value, extreme(m, _defaults(m, value, default), Group.of(m._graph, where), last=True))


def extreme(m: Builder, pairs: Sequence[tuple[Value, Value]], group: Group, last: bool) -> list[Value]:
    takes: Ties = "rightmost" if last else "leftmost"
    if group.order or group.mask not in ("causal", "none"):
        return m._at_end(pairs, group, last)
    if group.window:
        met, got = search(m, [value for value, _ in pairs], group, takes)
        return [m.select(met, value, default) for value, (_, default) in zip(got, pairs, strict=True)]
    if not group.hashes:
        pattern = group.ordered(m.position._forms()[0] * (1 if last else -1))
        found, *values = fetch_by(m, "fetch", [~m.is_start, *(value for value, _ in pairs)], pattern.meant(takes=takes))
        assert isinstance(found, Flag)
        return [m.select(found, value, default) for value, (_, default) in zip(values, pairs, strict=True)]
    if m.mask == "none":
        raise m._graph.error(
            "the first or last match of a hash is found by counting the earlier ones, which needs a causal head; "
            'declare mask="mixed"'
        )
    if group.match is not operator.eq:
        raise m._graph.error("match= beside a hash gives groups that overlap, and those cannot be numbered")
    rank = count_in(m, True, group.by_own_key())
    ranked = group.also(count_in(m, True, group) if last else m.constant(1), rank)
    return lookup_in(m, pairs, ranked, group.anchored().meant(takes=takes).intent)


def _packed(like: V, values: Sequence[Value]) -> V:
    return cast(V, tuple(values) if isinstance(like, tuple) else values[0])
