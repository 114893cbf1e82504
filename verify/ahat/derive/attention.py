"""What a head brings back from its winners."""

from collections.abc import Sequence

from flint import fmpq

from ahat.derive import piecewise
from ahat.derive.piecewise import Piecewise, Value, combine, leaves, lift, only_where, to_term
from ahat.derive.signs import fraction
from ahat.derive.transport import fetch, transport
from ahat.derive.winners import Selection, Winners
from ahat.kernel.exact import Real, inverse
from ahat.logic import build
from ahat.logic.build import ONE, TRUE
from ahat.logic.softmax import Softmax
from ahat.logic.terms import Op, Term

TWO = build.const(2)


def gather(selection: Selection, winners: Winners, values: Sequence[Value]) -> list[Value]:
    """The mean of each value over the winners, and zero where the head sees nothing."""
    sees = selection.layout.sees(selection.view)
    if winners.position is not None:
        means = fetch(values, winners.position)
    elif winners.alike is not None and all(x is winners.alike or not x.free for x in _sources(values)):
        means = fetch(values, selection.pick(winners.parts[0]))
    else:
        means = _few_winners(selection, winners, values) or _means(selection, winners.parts, values)
    return [only_where(sees, _decided(mean, selection)) for mean in means]


def soften(selection: Selection, sharpness: Real, query: Sequence[Value], key: Sequence[Value], value: Value) -> Value:
    """A value's mean under softmax."""
    if not piecewise.varies(value):
        return only_where(selection.layout.sees(selection.view), value)
    head, (c, value) = Softmax(selection.view, selection.grid, sharpness), piecewise.primitive(value)
    return build.scale(c, build.softmax(head, [*map(to_term, query)], [*map(to_term, key)], to_term(value)))


def _decided(value: Value, selection: Selection) -> Value:
    """Drops the branches that n rules out: in them a count's denominator may be zero."""
    for test in sorted(piecewise.scrutinees(value), key=lambda term: term.serial):
        if (not test.free and not test.dynamic) or selection.oracle(build.is_zero(selection.layout.last)):
            known = next((x for x in test.outcomes if selection.oracle(build.equal(test, build.const(x)))), None)
            value = value if known is None else piecewise.given(test, known, value)
    return value


def are_few(selection: Selection, parts: Sequence[Term]) -> bool:
    """Whether each part has at most one winner."""
    if not parts[0].args and len(parts) == 1:
        return False
    return all(selection.oracle(build.at_most(count, ONE)) for count in [*map(selection.count, parts)])


def _few_winners(selection: Selection, winners: Winners, values: Sequence[Value]) -> list[Value] | None:
    """Lemma: a mean of equal values is any one of them. With one winner in each part, too, nothing need be summed.

    Nor need it with two winners, which are the first and the last.
    """
    parts = winners.parts
    if not are_few(selection, parts):
        if (
            selection.grid
            and parts[0].op is Op.RANK
            and selection.oracle(build.at_most(selection.count(parts[0]), TWO))
        ):
            ends = (fetch(values, selection.pick(parts[0], last)) for last in (False, True))
            return [combine((fmpq(1, 2), x) for x in pair) for pair in zip(*ends, strict=True)]
        return fetch(values, selection.pick(parts[0])) if agree(selection, parts, values) else None
    if len(parts) == 1:
        return fetch(values, selection.pick(parts[0]))
    hits = [TRUE if selection.holds(hit := build.positive(selection.count(part))) else hit for part in parts]
    present = piecewise.together(piecewise.cases(hit, int) for hit in hits)

    def mean(weights: tuple[int, ...], *fetched: Term) -> Term:
        return build.scale(inverse(max(sum(weights), 1)), build.linear(zip(weights, fetched, strict=True)))

    narrowed = [_among(eligible, values) for eligible in winners.eligible] or [values] * len(parts)
    columns = [_fetch_from(selection, *own) for own in zip(parts, hits, narrowed, strict=True)]
    return [lift(mean, present, *fetched) for fetched in zip(*columns, strict=True)]


def _among(eligible: Piecewise[bool], values: Sequence[Value]) -> Sequence[Value]:
    """The same values where a condition holds, and without the cases that arise only elsewhere."""
    try:
        rows = lift(lambda holds, *row: row if holds else None, eligible, *values)
    except piecewise.TooManyCases:
        return values
    usual = next(row for row in leaves(rows) if row is not None)
    filled = lift(lambda row: usual if row is None else row, rows)
    return [piecewise.component(filled, k) for k in range(len(values))]


def _fetch_from(selection: Selection, part: Term, hit: Term, values: Sequence[Value]) -> list[Value]:
    """If a part's winner is always the start token, only the values' branches for that token are kept."""
    layout, position = selection.layout, selection.pick(part)
    if layout.model.bos is not None and selection.holds(build.implies(hit, build.is_zero(position))):
        values, position = [piecewise.given(layout.region, 0, value) for value in values], build.ZERO
    return fetch(values, position)


def first_alike(part: Term) -> Term:
    """The first position that a query of a match can find, and that has the key of position i."""
    pairs = zip(*part.halves, strict=True)
    return build.pick(build.match("none", [(q if q.op is Op.CONST else k, k) for q, k in pairs]))


def _sources(values: Sequence[Value]) -> list[Term]:
    """The terms that must be moved to move the values."""
    moved: list[Term] = []
    transport(values, lambda term: moved.append(term) or term)  # type: ignore[func-returns-value]
    return moved


def agree(selection: Selection, parts: Sequence[Term], values: Sequence[Value]) -> bool:
    """Lemma: the winners of a match have equal keys, so they agree on whatever is a function of the key.

    The values are such a function if each key that a query can match has the values of the first key equal to it.
    """
    if parts[1:] or parts[0].op is not Op.MATCH or not parts[0].args:
        return False
    pairs, first = zip(*parts[0].halves, strict=True), first_alike(parts[0])
    eligible = build.all_of(build.equal(q, k) for q, k in pairs if q.op is Op.CONST)
    moved = _sources(values)
    return all(term.whole for term in moved) and all(
        selection.oracle(build.implies(eligible, build.equal(term, build.at(term, first)))) for term in moved
    )


def as_summand(value: Value) -> tuple[Real, Value, Term]:
    """(c, top, bottom) with value = c·top/bottom. The bottom is the same everywhere, so it comes out of a sum."""
    below = ONE
    if isinstance(value, Term) and (cleared := fraction(leaves(value))) and not cleared[1].free:
        (value,), below = cleared
    return *piecewise.primitive(value), below


def _means(selection: Selection, parts: Sequence[Term], values: Sequence[Value]) -> list[Value]:
    layout = selection.layout
    count = build.add(build.negate(layout.sees(selection.view)), *(layout.total(part, ONE) for part in parts))

    def mean(value: Value) -> Value:
        if not piecewise.varies(value):
            return value
        c, value, below = as_summand(value)
        total = build.add(*(layout.total(part, to_term(value)) for part in parts))
        return combine([(c, build.quotient(total, build.multiply(count, below)))])

    return [mean(value) for value in values]


def attends(selection: Selection, winners: Winners, j: Term) -> Term:
    """Whether position j, which is in the sequence, is among the winners of position i."""
    lo, hi = selection.layout.visible(selection.view)

    def member(part: Term) -> Term:
        if part.op is Op.RANK:
            return build.positive(build.total_over(part, build.equal(build.POSITION, j)))
        return build.all_of(build.equal(q, build.at(k, j)) for q, k in zip(*part.halves, strict=True))

    among = build.any_of(map(member, winners.parts)) if winners.position is None else build.equal(winners.position, j)
    return build.all_of([build.at_most(lo, j), build.at_most(j, hi), among])
