"""Flat terms: bindings are carried out, and choices stand outside the tests and positions that they feed.

What is left of a binding is an application: a prefix count, a search or some opaque term, at flat arguments.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, reduce
from math import prod

from ahat.logic import build
from ahat.logic.build import ONE, ZERO
from ahat.logic.terms import Op, Term, intern, subterms
from ahat.prove.every.rules import COS, MEMBER, K, Prefix, cleared, is_prefix_count
from ahat.prove.every.trace import remembered, traced

MOST_LIFTED = 5  # choices that are moved out of one term
MOST_TERMS = 16  # of a quotient of polynomials
_LIFTING = frozenset((Op.MUL, Op.DIV, Op.MOD, Op.RELU, Op.SIGN, Op.POS, Op.ZERO, Op.LETTER, Op.AT))
_OPEN = _LIFTING - {Op.AT} | {Op.ADD, Op.NOT, Op.AND, Op.SWITCH, Op.BIT, Op.STATE}


def is_open(term: Term) -> bool:
    """Whether the solver sees a term as a function of its arguments' values."""
    return term.op in _OPEN and term is not COS


def operands(term: Term) -> tuple[Term, ...]:
    return term.args if is_open(term) else term.args[1:] if term.op is Op.AT else ()


def inside(roots: Iterable[Term], enter: Callable[[Term], object] = lambda _: True) -> Iterator[Term]:
    """Flat terms and their operands, innermost first."""
    return subterms(roots, lambda term: operands(term) if enter(term) else ())


def as_prefix_count(term: Term) -> tuple[Prefix, Term] | None:
    """(p, k) such that the term is p.up_to(k)."""
    total, end = term.args[:2] if term.op is Op.AT else (term, K)
    return (Prefix(total.args[2]), end) if is_prefix_count(total) else None


def position(term: Term) -> Term | None:
    """Where a letter, a prefix count or a state is taken."""
    if term.op in (Op.LETTER, Op.STATE):
        return term.args[-1]
    found = as_prefix_count(term)
    return found[1] if found else None


class Flattening:
    """Keeps the value of a term wherever all that `holds` is true."""

    def __init__(self, holds: Callable[[Term], bool]) -> None:
        self.holds = holds
        self.rebuilt = remembered(self._rebuilt)

    @traced
    def replaced(self, term: Term, values: Mapping[Term, Term]) -> Term:
        """A flat term with some of its parts replaced. It has the same value wherever they do."""
        new = dict(values)
        for part in inside([term], lambda part: part not in values):
            if part not in values:
                own = tuple([new[x] for x in operands(part)])
                new[part] = part if own == operands(part) else self.rebuilt(part, own)
        return build.truth(new[term]) if term.boolean else new[term]

    def lifted(self, term: Term) -> Term:
        """The flat form of a test or an application whose operands are flat."""
        if term.op is Op.NOT:
            return build.negate(self.lifted(term.args[0]))
        return self.rebuilt(term, operands(term)) if operands(term) else term

    def _rebuilt(self, term: Term, new: tuple[Term, ...], lifts: int = MOST_LIFTED) -> Term:
        """A term with other operands."""
        op, x = term.op, new[0]
        atoms = (atom for operand in new for atom in build.parts(operand)[1]) if op in _LIFTING and lifts else ()
        scrutinees = (
            x if op is Op.MUL and x.boolean else x.args[0] if x.op is Op.SWITCH and not x.boolean else None
            for x in atoms
        )
        if scrutinee := next(filter(None, scrutinees), None):
            cases = (tuple(self.replaced(own, {scrutinee: build.const(k)}) for own in new) for k in scrutinee.outcomes)
            return build.switch(scrutinee, [self.rebuilt(term, case, lifts - 1) for case in cases])
        match op:
            case Op.MUL:  # multiplying out long sums would hide their signs
                sizes = [len(build.parts(own)[1]) for own in new]
                return self._reduced(_product(new)) if min(sizes) <= 1 or prod(sizes) <= 4 else intern(op, new)
            case Op.DIV | Op.MOD:
                return self._division(*new)[op is Op.MOD]
            case Op.RELU:
                return build.choose(self._decided(build.positive(x)), x, ZERO)
            case Op.SIGN:
                otherwise = build.choose(self._decided(build.is_zero(x)), ZERO, build.const(-1))
                return build.choose(self._decided(build.positive(x)), ONE, otherwise)
            case Op.POS | Op.ZERO:
                return self._decided(build.rebuild(term, new))
            case Op.BIT if new[1].op is Op.CONST and 1 <= new[1].data <= 64:
                shifted = build.floor_divide(x, build.const(2 ** (new[1].data - 1)))
                return build.all_of((build.at_most(ZERO, x), build.positive(build.modulo(shifted, build.const(2)))))
            case Op.LETTER | Op.AT if x.hi <= 0 and self._starts_at_zero(term):
                return ZERO
        return build.rebuild(term, (term.args[0], *new) if op is Op.AT else new)

    def _reduced(self, polynomial: Term) -> Term:
        constant, summands = build.parts(polynomial)
        return build.linear(((c, self._monomial(atom)) for atom, c in summands.items()), constant)

    def _monomial(self, atom: Term) -> Term:
        for q in _factors(atom):
            if q.op is Op.DIV and q.args[1].op is not Op.CONST and atom.op is Op.MUL:
                (a, b), others = q.args, Counter(_factors(atom)) - Counter([q])
                times, rest = _long_division(_product(others.elements()), b)
                if times is not ZERO and self.holds(build.positive(b)):
                    return self._reduced(build.add(_multiple(a, b, times), build.multiply(q, rest)))
        return atom

    def _starts_at_zero(self, term: Term) -> bool:
        found = as_prefix_count(term)
        return self.replaced(found[0].summand, {MEMBER: ZERO}) is ZERO if found else term.op is Op.LETTER

    def _decided(self, test: Term) -> Term:
        atom = test.args[0] if test.op is Op.NOT else test
        if atom.op not in (Op.POS, Op.ZERO) or not _may_be_decided(atom.args[0]):
            return test
        return ONE if self.holds(test) else ZERO if self.holds(build.negate(test)) else test

    @traced
    def _division(self, a: Term, b: Term) -> tuple[Term, Term]:
        """Quotient and remainder, worked out if the dividend is close to a plain multiple of the divisor."""
        if b is ONE:
            return a, ZERO
        if b.op is Op.CONST:
            return build.floor_divide(a, b), build.modulo(a, b)
        quotient, rest = _long_division(a, b)
        for q, r in dict.fromkeys([(ZERO, a), (quotient, rest), (build.subtract(quotient, ONE), build.add(rest, b))]):
            if self.holds(build.all_of((build.at_most(ZERO, r), build.less(r, b)))):
                return q, r
        if quotient is ZERO or not self.holds(build.positive(b)):
            quotient, rest = ZERO, a
        return build.add(quotient, build.floor_divide(rest, b)), build.modulo(rest, b)


@cache
def about_quotients(term: Term) -> Term:
    return build.all_of(cleared(*own) for own in quotient_levels(term))


@cache
def quotient_levels(term: Term) -> list[tuple[Term, Term, Term]]:
    """(a, b, level) for each quotient a // b, with its divisor and the fixed numbers that it is compared with."""
    levels = [(q, q.args[1]) for q in inside([term]) if q.op is Op.DIV]
    for x in (test.args[0] for test in inside([term]) if test.op in (Op.POS, Op.ZERO) and test.args[0].whole):
        levels += [(q, build.linear([(1, q), (-c, x)])) for q, c in build.parts(x)[1].items() if c in (1, -1)]
    found = []
    for q, level in levels:
        if q.op is Op.DIV and q.args[1].op is not Op.CONST and not (level.free or level.dynamic):
            for (a, b), edge in ((q.args, level), (q.args, build.add(level, ONE))):
                found += [(a, b, edge), *quotient_levels(build.less(a, build.multiply(edge, b)))]
    return list(dict.fromkeys(found))


@traced
def _multiple(a: Term, b: Term, times: Term) -> Term:
    """times·b·(a // b): a quotient times its divisor is the dividend less the remainder."""
    return build.multiply(times, build.subtract(a, build.modulo(a, b)))


def _may_be_decided(x: Term) -> bool:
    """Whether asking is worth its time: a comparison of letters, or of different counts, hardly ever is."""
    atoms = [atom for atom in build.parts(x)[1] if atom.op not in (Op.LETTER, Op.SWITCH)]
    return x.whole and len({found[0] for found in map(as_prefix_count, atoms) if found}) < len(atoms)


def _factors(atom: Term) -> list[Term]:
    return sorted(atom.args if atom.op is Op.MUL else [atom], key=lambda factor: -factor.serial)


def _product(factors: Iterable[Term]) -> Term:
    return reduce(build.multiply, factors, ONE)


def _long_division(a: Term, b: Term) -> tuple[Term, Term]:
    """Whole polynomials q and r with a = q·b + r, where no term of r is a multiple of b's leading one."""
    atoms = build.parts(b)[1]
    leading = max(atoms, key=lambda atom: (len(_factors(atom)), [factor.serial for factor in _factors(atom)]))
    needed, quotient = Counter(_factors(leading)), ZERO
    for _ in range(MOST_TERMS if atoms[leading] == 1 else 0):
        for atom, c in build.parts(a)[1].items():
            if needed <= (own := Counter(_factors(atom))):
                times = build.scale(c, _product((own - needed).elements()))
                quotient, a = build.add(quotient, times), build.subtract(a, build.multiply(times, b))
                break
    return quotient, a
