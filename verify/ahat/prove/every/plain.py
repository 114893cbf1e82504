"""Attention by its definition: derived terms, rewritten with counts and searches alone."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, product

from ahat.derive.layout import Layout
from ahat.derive.signs import is_hash
from ahat.kernel.exact import Real
from ahat.logic import build
from ahat.logic.build import ONE, TRUE, ZERO
from ahat.logic.pointwise import apply
from ahat.logic.terms import Op, Term
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.rules import COS

WINNER = build.var("@j", 0)  # the position over which a selector is summed or searched
MOST_VALUES = 12  # of a summand that is split into one count for each


class Plain:
    """The result has no selector, N and the round are sizes of their own, and every sum that can be is a count."""

    def __init__(self, layout: Layout, extent: OpenExtent) -> None:
        self.layout, self.extent = layout, extent
        self.term = cache(self._term)
        # May give a proved closed form for a total that depends on the length alone.
        self.closed_form: Callable[[Term], Term] = lambda total: total

    def _term(self, term: Term) -> Term:
        op = term.op
        if op is Op.CLOCK or term is build.LAST:
            return self.extent.clocks[term.data] if op is Op.CLOCK else self.extent.last
        if op is Op.TOTAL:
            result = self.as_sum(term)
            return result if result.free or result.dynamic or not result.whole else self.closed_form(result)
        if op is Op.PICK:
            j, lo, hi = self._range(term.args[0])
            wins = self.wins(term.args[0], j)
            found = build.positive(build.sum_over(j.data[0], lo, hi, wins))
            return build.choose(found, build.find(j.data[0], lo, hi, wins, term.data), self.extent.last)
        args = [self.term(arg) for arg in term.args]
        if op is Op.SUM:
            return total(term.data, args[0], args[1], TRUE, args[2])
        if op is Op.MUL and (rewritten := _with_cos(args)):
            return rewritten
        return term if args == [*term.args] else build.rebuild(term, args)

    def as_sum(self, term: Term) -> Term:
        """A total over a selector's winners."""
        j, lo, hi = self._range(term.args[0])
        return total(j.data[0], lo, hi, self.wins(term.args[0], j), build.at(self.term(term.args[1]), j))

    def _range(self, selector: Term, name: str = WINNER.data[0]) -> tuple[Term, Term, Term]:
        lo, hi = map(self.term, self.layout.visible(selector.view))
        # Within the sequence this changes nothing, and it makes the range end where a claim's does.
        return build.var(name, 0), lo, build.minimum(self.extent.last, hi) if hi.free else hi

    def wins(self, selector: Term, j: Term) -> Term:
        queries, keys = ([self.term(x) for x in side] for side in selector.halves)
        if selector.op is Op.MATCH:
            return build.all_of(_equal(q, k, j) for q, k in zip(queries, keys, strict=True))
        rival, lo, hi = self._range(selector, "@k")

        def some(condition: Term) -> Term:
            return build.positive(build.sum_over("@k", lo, hi, condition))

        unbeaten = build.negate(some(build.positive(self.lead(selector, rival, j))))
        return build.choose(some(self.wins(selector.args[0], rival)), self.wins(selector.args[0], j), unbeaten)

    def lead(self, selector: Term, rival: Term, j: Term) -> Term:
        """By how much a rival scores more than j."""
        pairs = zip(*(map(self.term, side) for side in selector.halves), strict=True)
        return build.add(*(_times(q, build.at(k, x), c) for q, k in pairs for c, x in ((1, rival), (-1, j))))


def _equal(query: Term, key: Term, j: Term) -> Term:
    return build.equal(query, build.at(key, j))


def _times(a: Term, b: Term, c: int) -> Term:
    """A table times anything stays linear."""
    if a.op is Op.SWITCH:
        return build.switch(a.args[0], [_times(branch, b, c) for branch in a.args[1:]])
    return build.choose(a, build.scale(c, b), ZERO) if a.boolean else build.scale(c, build.multiply(a, b))


@cache
def values(term: Term) -> frozenset[Real] | None:
    """Every value that a term can have, if those are plainly few."""
    if term.op is Op.CONST:
        return frozenset([term.data])
    if term.op in (Op.AT, Op.FETCH):
        return values(term.args[0])
    if term.op is Op.SWITCH or (term.op is Op.ADD and len(term.args) <= 3):
        parts = [own for arg in term.args[term.op is Op.SWITCH :] if (own := values(arg))]
        if len(parts) == len(term.args) - (term.op is Op.SWITCH):
            found = frozenset(chain(*parts) if term.op is Op.SWITCH else (apply(term, row) for row in product(*parts)))
            return found if len(found) <= MOST_VALUES else None
    few = term.whole and term.hi - term.lo < MOST_VALUES
    return frozenset(term.outcomes) if few else None


def total(name: str, lo: Term, hi: Term, where: Term, value: Term) -> Term:
    """The sum of a value over the positions that meet a condition."""
    if not value.whole or (options := values(value)) is None:
        return build.sum_over(name, lo, hi, build.choose(where, value, ZERO))
    whole = sorted(x for x in options if x != 0)  # type: ignore[type-var]  # flint's stubs omit the order
    return build.linear((x, build.sum_over(name, lo, hi, build.all_of((where, _is(value, x))))) for x in whole)


def _is(term: Term, x: Real) -> Term:
    if term.op in (Op.AT, Op.FETCH):
        return build.rebuild(term, [_is(term.args[0], x), *term.args[1:]])
    return build.equal(term, build.const(x))


def _with_cos(factors: Sequence[Term]) -> Term | None:
    """x·x' = cos - y·y' for two hashes (x, y) and (x', y'), so that a dot product becomes its cos."""
    firsts = [x for x in factors if is_hash(x) and x.data[0] == 0 and x.args[1] is ONE]
    if len(firsts) != 2:
        return None
    a, b = firsts
    cos = build.bind(COS, {"x": a.args[0], "y": b.args[0]})
    result = build.subtract(cos, build.multiply(*(build.unit(x.args, True)[1] for x in firsts)))
    for factor in factors:
        result = result if factor in firsts else build.multiply(result, factor)
    return result
