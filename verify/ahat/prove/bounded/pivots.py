"""A count of the positions that are like this one, as a choice between a few counts that all positions share."""

from functools import cache

from ahat.logic import build
from ahat.logic.terms import Op, Term

MOST_OUTCOMES = 8


def _is_pivot(term: Term) -> bool:
    return term.dynamic and term.whole and 0 < term.hi - term.lo < MOST_OUTCOMES


@cache
def pivoted(term: Term) -> Term | None:
    """Lemma: the number of j with key(j) = x is, for each value c of x, the number with key(j) = c."""
    if term.op is Op.TOTAL and term.whole and term.args[0].op is Op.MATCH and len(term.args[0].args) == 2:
        (query, key), view = term.args[0].args, term.args[0].view
        if _is_pivot(query) and key.dynamic:
            own = (build.match(view, [(build.const(c), key)]) for c in query.outcomes)
            return build.switch(query, [build.total_over(selector, term.args[1]) for selector in own])
    if term.op is Op.SUM and (body := term.args[2]).boolean:
        for test in (own for own in build.conjuncts(body) if own.op is Op.ZERO and term.data in own.free):
            for atom, weight in build.parts(test.args[0])[1].items():
                if _is_pivot(atom) and term.data not in atom.free and atom.free:
                    others = [own for own in build.conjuncts(body) if own is not test]
                    tests = (build.linear([(1, test.args[0]), (-weight, atom)], weight * c) for c in atom.outcomes)
                    bodies = (build.all_of([*others, build.is_zero(x)]) for x in tests)
                    return build.switch(
                        atom, [build.sum_over(term.data, term.args[0], term.args[1], own) for own in bodies]
                    )
    return None


@cache
def has_pivot(term: Term) -> bool:
    """Whether a number is, or is a sum of, such counts at some positions."""
    parts = term.args if term.op is Op.ADD else term.args[:1] if term.op in (Op.AT, Op.FETCH) else ()
    return pivoted(term) is not None or any(map(has_pivot, parts))
