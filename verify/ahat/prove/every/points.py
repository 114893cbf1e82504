"""Guesses at members of a range, found by solving its equations. They only suggest instances."""

from collections.abc import Callable, Iterator

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every.rules import Range, as_prefixes

_TARGET = build.var("@target")


def guesses(members: Range) -> list[Term]:
    found = [members.lo, members.hi, *_solutions(members.condition, members.name)]
    return [term for term in dict.fromkeys(found) if set(term.free) <= set(members.count.free)]


def _inside(term: Term, name: str, solve: Callable[[Term, str], Iterator[Term]]) -> Iterator[Term]:
    """Looks through a binding that hands the variable on, perhaps shifted."""
    values = dict(zip(term.data, term.args[1:], strict=True))
    if name in term.args[0].free and name not in values:
        yield from (build.bind(solution, values) for solution in solve(term.args[0], name))
    for inner, value in values.items():
        if name in value.free:
            for solution in solve(term.args[0], inner):
                yield from _inverse_at(value, name, build.bind(solution, values))


def _solutions(condition: Term, name: str) -> Iterator[Term]:
    if name in condition.free:
        if condition.op is Op.AND:
            yield from (solution for part in condition.args for solution in _solutions(part, name))
        elif condition.op in (Op.AT, Op.FETCH):
            yield from _inside(condition, name, _solutions)
        elif condition.op is Op.ZERO and condition.args[0].whole:
            yield from _inverse_at(condition.args[0], name, build.ZERO)


def _inverse_at(term: Term, name: str, target: Term) -> Iterator[Term]:
    return (build.bind(solution, {_TARGET.data[0]: target}) for solution in _inverse(term, name))


def _inverse(term: Term, name: str) -> Iterator[Term]:
    """Values of the variable at which the term may equal the target."""
    own = [arg for arg in term.args if name in arg.free]
    if term.op is Op.VAR:
        yield _TARGET
    elif term.op in (Op.AT, Op.FETCH):
        yield from _inside(term, name, _inverse)
    elif term.op is Op.ADD and len(own) == 1:
        c = build.parts(term)[1][own[0]]
        rest = build.linear([(1, _TARGET), (-1, term), (c, own[0])])
        yield from _inverse_at(own[0], name, build.floor_divide(rest, build.const(c)))
    elif term.op is Op.DIV and own == [term.args[0]]:
        start = build.multiply(_TARGET, term.args[1])
        for edge in (start, build.linear([(1, start), (1, term.args[1])], -1)):
            yield from _inverse_at(own[0], name, edge)
    elif term.op is Op.MOD and own == [term.args[0]]:
        yield from _inverse(own[0], name)
    elif term.op is Op.SUM and term.args[2].boolean and (found := as_prefixes(Range(term.data, *term.args))):
        yield found[0].nth(_TARGET)
