"""Moving values to another position or round, in such a way that flags stay flags and hashes stay hashes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from math import prod

from ahat.derive import piecewise
from ahat.derive.hashes import Class, take_apart
from ahat.derive.piecewise import Piecewise, T, TooManyCases, Value, flatten, leaves, lift, scrutinees, to_term
from ahat.derive.signs import constant_hash, fraction, is_hash
from ahat.derive.wide import MOST_ROWS
from ahat.kernel.exact import Real
from ahat.logic import build
from ahat.logic.terms import Op, Term

MAX_CODES = 256
FEW_CASES = 8

# Gives a term's value at the other position or round.
Move = Callable[[Term], Term]


def transport(values: Sequence[Value], move: Move) -> list[Value]:
    """The moved values. They depend on few moved terms, however many scrutinees the originals had."""
    scaled = [piecewise.primitive(value) for value in _tables_as_hashes(values)]
    distinct = list(dict.fromkeys(value for _, value in scaled))
    moved: dict[Value, Value] = {}
    tables = [value for value in distinct if piecewise.finite(value) and _is_small(value)]
    for group, rows in _correlated(tables):
        rows = _recode(rows, move)
        moved.update((value, piecewise.component(rows, k)) for k, value in enumerate(group))
    groups = _sharing_hashes([value for value in distinct if value not in moved])
    for group in (own for joint in groups for own in _as_pairs(joint, [value for _, value in scaled]) or [joint]):
        moved.update(zip(group, _move_hashes(group, move) or [_move_number(v, move) for v in group], strict=True))
    return [piecewise.scale(c, moved[value]) for c, value in scaled]


def fetch(values: Sequence[Value], position: Term) -> list[Value]:
    return transport(values, lambda term: build.at(term, position))


def _is_small(table: Value) -> bool:
    """A table also lists cases that cannot arise. Those with roots grow costly, and engines never compute them."""
    options = leaves(table)
    return len(options) <= (MAX_CODES if all(leaf.whole for leaf in options) else 2 * FEW_CASES)


def _tables_as_hashes(values: Sequence[Value]) -> list[Value]:
    """Neighbouring tables that list the hashes of many constants become one hash, as a counter in a loop should."""
    result = list(values)
    for k in range(len(result) - 1):
        if all(map(piecewise.finite, result[k : k + 2])) and len(leaves(result[k])) > FEW_CASES:
            with suppress(TooManyCases):
                ratios = lift(lambda x, y: constant_hash(x.data, y.data) or (), *result[k : k + 2])
                if all(leaves(ratios)):
                    result[k : k + 2] = build.unit([to_term(piecewise.component(ratios, c)) for c in (0, 1)], True)
    return result


def _recode(table: Piecewise[T], move: Move) -> Piecewise[T]:
    options = leaves(table)
    codes = {option: build.const(code) for code, option in enumerate(options)}
    return piecewise.cases(move(flatten(table, codes.__getitem__)), options.__getitem__) if options[1:] else table


def _correlated(tables: Sequence[Value]) -> list[tuple[list[Value], Piecewise[tuple[Term, ...]]]]:
    """Groups of tables that exclude some combinations of each other's values, as a one-hot does, with their rows."""
    # Many channels that spell out one code can be independent in pairs.
    sources = set().union(*map(scrutinees, tables))
    if len(tables) > 4 and prod(scrutinee.hi - scrutinee.lo + 1 for scrutinee in sources) <= MOST_ROWS:
        rows = piecewise.together(tables)
        if len(sources) == 1 or len(leaves(rows)) ** 2 <= prod(len(leaves(table)) for table in tables):
            return [(list(tables), rows)]
    groups: list[tuple[list[Value], Piecewise[tuple[Term, ...]]]] = []
    for table in tables:
        own = scrutinees(table)
        for k, (group, rows) in enumerate(groups):
            if own & scrutinees(rows):
                try:
                    joint = lift(lambda row, leaf: (*row, leaf), rows, table)
                except TooManyCases:
                    continue
                if len(leaves(joint)) < min(len(leaves(rows)) * len(leaves(table)), MAX_CODES):
                    groups[k] = [*group, table], joint
                    break
        else:
            groups.append(([table], piecewise.together([table])))
    return groups


def _sharing_hashes(values: Sequence[Value]) -> list[list[Value]]:
    groups: list[tuple[list[Value], set[tuple[Term, ...]]]] = []
    for value in values:
        own = {atom.args for leaf in leaves(value) for atom in build.parts(leaf)[1] if atom.op is Op.UNIT}
        joined = [group for group in groups if group[1] & own]
        groups = [group for group in groups if not group[1] & own]
        groups.append(([*(v for group, _ in joined for v in group), value], own.union(*(hs for _, hs in joined))))
    return [group for group, _ in groups]


def _as_pairs(group: Sequence[Value], order: Sequence[Value]) -> list[list[Value]] | None:
    """Numbers that are equal in some cases only. Taken together, each would become a sum of several hashes."""
    with suppress(TooManyCases):
        if (hashes := take_apart(group)) is None:
            return None
        if all(sum(own[k] != (0, 0) for own in hashes.numbers) <= 1 for k in range(len(group))):
            return None
        members = [value for value in order if value in group]
        pairs = [[*pair] for pair in dict.fromkeys(zip(members[::2], members[1::2], strict=False))]
        if not len(members) % 2 and all((own := take_apart(pair)) and len(own.numbers) == 1 for pair in pairs):
            return pairs
    return None


def _move_hashes(group: Sequence[Value], move: Move) -> list[Value] | None:
    try:
        hashes = take_apart(group)
        if hashes is None:
            return _move_unit(group, move)
    except TooManyCases:
        return None
    if len(leaves(hashes.classes)) > 2 * FEW_CASES or len(hashes.numbers) > 2 * len(group):
        return None
    units = {placement: build.unit([move(x) for x in ratio], True) for placement, ratio in hashes.numbers.items()}
    classes = _recode(hashes.classes, move)

    def entry(k: int, own: Class) -> Term:
        summands = [pair for placement in own.present for pair in zip(placement[k], units[placement], strict=True)]
        return build.linear(summands, own.offset[k])

    return [lift(partial(entry, k), classes) for k in range(len(group))]


def _move_unit(group: Sequence[Value], move: Move) -> list[Value] | None:
    """Any other unit vector stays one, so that its length is still known."""
    if not all(isinstance(value, Term) and value.op is Op.UNIT and not is_hash(value) for value in group):
        return None
    terms = [to_term(value) for value in group]
    unit = build.unit([move(x) for x in terms[0].args])
    return [unit[term.data[0]] for term in terms]


def as_quotient(value: Value) -> tuple[Real, Value, Term] | None:
    """(c, top, bottom) with value = c·top/bottom, where both are whole and the bottom is positive."""
    if cleared := fraction(leaves(value)):
        tops = dict(zip(leaves(value), cleared[0], strict=True))
        c, top = piecewise.primitive(lift(tops.__getitem__, value))
        # A denominator is known to be positive only in its own cases.
        if to_term(top).whole and (isinstance(value, Term) or cleared[1].lo > 0):
            return c, top, cleared[1]
    return None


def _move_number(value: Value, move: Move) -> Value:
    if (found := as_quotient(value)) is None:
        return move(to_term(value))
    c, top, bottom = found
    bottom = bottom if bottom.op is Op.CONST else move(bottom)
    return build.scale(c, build.quotient(move(to_term(top)), bottom))
