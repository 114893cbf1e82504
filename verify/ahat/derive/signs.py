"""Rules that take roots and denominators out of a sign or a direction, leaving whole terms."""

from collections.abc import Sequence
from functools import cache, reduce

from ahat.kernel.exact import Real, Surd, inverse, reciprocal, sign, sqrt
from ahat.logic import build
from ahat.logic.build import ONE
from ahat.logic.terms import Op, Term

Divisors = tuple[Term | tuple[Term, ...], ...]


def is_hash(atom: Term) -> bool:
    return atom.op is Op.UNIT and bool(atom.data[1])


def fraction(terms: Sequence[Term]) -> tuple[list[Term], Term] | None:
    """Linear combinations of whole terms, and a whole denominator > 0 that they share."""
    split = [build.parts(term) for term in terms]
    ratios = {}
    for atom in (atom for _, atoms in split for atom in atoms):
        if (ratio := _ratio(atom)) is None:
            return None
        ratios[atom] = ratio
    denominators = list(dict.fromkeys([ONE, *(bottom for _, bottom in ratios.values())]))
    if len(denominators) > 4:
        return None
    cofactor = {d: reduce(build.multiply, (e for e in denominators if e is not d), ONE) for d in denominators}
    cleared = {atom: build.multiply(top, cofactor[bottom]) for atom, (top, bottom) in ratios.items()}
    return [
        build.linear([(constant, cofactor[ONE]), *((c, cleared[atom]) for atom, c in atoms.items())])
        for constant, atoms in split
    ], cofactor[ONE]


@cache
def _ratio(atom: Term) -> tuple[Term, Term] | None:
    if atom.whole:
        return atom, ONE
    if atom.op is Op.QUOT and atom.args[0].whole and atom.args[1].whole:
        return atom.args[0], atom.args[1]
    if atom.op is Op.RELU and (inner := fraction(atom.args)) and build.primitive(inner[0][0])[1].whole:
        return build.relu(inner[0][0]), inner[1]
    return None


@cache
def _vectors(term: Term) -> frozenset[tuple[Term, ...] | None]:
    """Each x such that a coordinate of x/‖x‖ reaches the term through sums and ReLUs; and None if more goes in."""
    if term.op is Op.RELU or (term.op is Op.ADD and term.data[0] == 0):
        return frozenset().union(*map(_vectors, term.args))
    return frozenset([term.args if term.op is Op.UNIT else None])


@cache
def _unnormalised(term: Term) -> Term:
    """Lemma: if f is made of sums without constants and ReLUs, f(x/‖x‖) = f(x)/‖x‖. This is f(x)."""
    if term.op is Op.UNIT:
        return term.args[term.data[0]]  # type: ignore[no-any-return]
    if term.op is Op.RELU:
        return build.relu(_unnormalised(term.args[0]))
    return build.linear((c, _unnormalised(atom)) for atom, c in build.parts(term)[1].items())


def without_scale(terms: Sequence[Term]) -> list[Term]:
    """A positive multiple of a vector: a whole one, if a rule finds one."""
    return unscaled(terms)[0]


def unscaled(terms: Sequence[Term], divisors: Divisors = ()) -> tuple[list[Term], Real, Divisors]:
    """(a, c, divisors) such that the vector is c·a over the divisors, each a positive term or a vector's length."""
    split = [build.parts(term) for term in terms]
    atoms = [atom for _, own in split for atom in own]
    if atoms and all(constant == 0 for constant, _ in split):
        if len(vectors := frozenset().union(*map(_vectors, atoms))) == 1 and None not in vectors:
            return unscaled([_unnormalised(term) for term in terms], (*divisors, *filter(None, vectors)))
        if all(atom.op is Op.QUOT and atom.args[1] is atoms[0].args[1] for atom in atoms):
            tops = [build.linear((c, atom.args[0]) for atom, c in own.items()) for _, own in split]
            return unscaled(tops, (*divisors, atoms[0].args[1]))
    if cleared := fraction(terms):
        terms, divisors = cleared[0], (*divisors, cleared[1])
    c = build.content(x for constant, own in map(build.parts, terms) for x in (*own.values(), constant))
    return [build.scale(inverse(c), term) for term in terms], c, divisors


def constant_hash(x: Real, y: Real) -> tuple[Term, Term] | None:
    """Lemma: a unit vector (x, y) with y > 0 is the hash of x/y. This is x/y as a pair of whole terms, if it is one."""
    if sign(y) <= 0 or sign(x * x + y * y - 1):
        return None
    a, b = without_scale([build.const(x), build.const(y)])
    return (a, b) if a.whole and b.whole else None


@cache
def signed(term: Term) -> Term:
    """A term with the same sign: a whole one, if a rule finds one."""
    (term,) = without_scale([term])
    if term.whole:
        return term
    constant, atoms = build.parts(term)
    return _compare_hashes(constant, atoms) or _any_positive(constant, atoms) or term


def other_hash(constant: Real, atoms: dict[Term, Real]) -> tuple[Term, ...] | None:
    """If a sum is a multiple of its first atom less the same coordinate of another hash: that hash's two numbers."""
    if not atoms or not all(map(is_hash, atoms)):
        return None
    (own, c), *others = atoms.items()
    coordinate, other = own.data[0], None
    if len(others) == 1 and constant == 0 and others[0][1] == -c and others[0][0].data == own.data:
        other = others[0][0].args
    elif not others:
        level = -constant * reciprocal(c)
        if not isinstance(rest := 1 - level * level, Surd) and rest >= 0:
            other = constant_hash(*((level, sqrt(rest)) if coordinate == 0 else (sqrt(rest), level)))
    return other


def _compare_hashes(constant: Real, atoms: dict[Term, Real]) -> Term | None:
    """Lemma: the hash of x is (x, 1)/√(x² + 1), so its first coordinate rises with x, and its second falls with |x|."""
    if (other := other_hash(constant, atoms)) is None:
        return None
    own, c = next(iter(atoms.items()))
    x, y = build.multiply(own.args[0], other[1]), build.multiply(other[0], own.args[1])
    if own.data[0] == 1:
        x, y = build.absolute(y), build.absolute(x)
    return build.scale(sign(c), build.subtract(x, y))


def _any_positive(constant: Real, atoms: dict[Term, Real]) -> Term | None:
    """Lemma: a sum of terms that are never negative is positive exactly if one of them is."""
    directions = {sign(c) for c in (constant, *atoms.values())} - {0}
    if len(directions) != 1 or any(atom.lo < 0 for atom in atoms):
        return None
    return build.scale(directions.pop(), build.any_of([build.const(abs(sign(constant))), *map(_positive, atoms)]))


@cache
def _positive(term: Term) -> Term:
    """Whether a term that is never negative is positive."""
    match term.op:
        case Op.TOTAL if not term.whole and term.args[1].lo >= 0:
            return build.positive(build.total_over(term.args[0], _positive(term.args[1])))
        case Op.SWITCH:
            return build.switch(term.args[0], [_positive(branch) for branch in term.args[1:]])
        case Op.QUOT | Op.RELU:
            return build.positive(signed(term.args[0]))
        case Op.UNIT:
            return build.positive(signed(term.args[term.data[0]]))
        case Op.ADD:
            return build.positive(signed(term))
    return build.positive(term)
