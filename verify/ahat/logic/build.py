"""Simplifying constructors: the only way to get a term. Each keeps the value for every word and assignment."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from math import gcd, inf, lcm
from typing import Any

from flint import fmpq

from ahat.kernel.exact import Real, Surd, inverse, sign, total, whole_if_possible
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import View
from ahat.logic.pointwise import apply
from ahat.logic.softmax import Softmax
from ahat.logic.terms import POINTWISE, Bound, Op, Recurrence, Term, intern
from ahat.race import tick

LARGEST_EXPANSION = 16  # terms in a product that is multiplied out


def const(x: Real) -> Term:
    return intern(Op.CONST, (), whole_if_possible(x))


def var(name: str, least: Bound = -inf) -> Term:
    return intern(Op.VAR, (), (name, least))


FALSE = ZERO = const(0)
TRUE = ONE = const(1)
POSITION = var("i", 0)
LENGTH = intern(Op.SIZE, (), "n")
LAST = intern(Op.SIZE, (), "N")


def clock(loop: str) -> Term:
    """The round of the loop at a place."""
    return intern(Op.CLOCK, (), loop)


def slot(loop: str, index: int, whole: bool, lo: Bound, hi: Bound) -> Term:
    return intern(Op.SLOT, (), (index, whole, lo, hi, loop))


def pointwise(op: Op, args: Sequence[Term], data: Any = None) -> Term:
    term = intern(op, tuple(args), data)
    if all(arg.op is Op.CONST for arg in args):
        return const(apply(term, [arg.data for arg in args]))
    return const(int(term.lo)) if term.lo == term.hi else term


# Arithmetic


def parts(term: Term) -> tuple[Real, dict[Term, Real]]:
    """A term as a constant plus a linear combination of terms that are not sums."""
    if term.op is Op.CONST:
        return term.data, {}
    if term.op is Op.ADD:
        return term.data[0], dict(zip(term.args, term.data[1:], strict=True))
    if term.op is Op.NOT:
        constant, atoms = parts(term.args[0])
        return 1 - constant, {atom: -c for atom, c in atoms.items()}
    return 0, {term: 1}


def linear(summands: Iterable[tuple[Real, Term]], constant: Real = 0) -> Term:
    tick()
    atoms: dict[Term, Real] = {}
    for weight, term in summands:
        if term.op is Op.CONST:
            constant = constant + weight * term.data if term.data else constant
            continue
        own, inner = parts(term)
        constant = constant + weight * own if own else constant
        for atom, c in inner.items():
            atoms[atom] = atoms[atom] + weight * c if atom in atoms else weight * c
    atoms = {atom: whole_if_possible(c) for atom, c in atoms.items() if c != 0}
    if not atoms:
        return const(constant)
    if mirrored := _mirrored_relu(atoms):
        relu, opposite = mirrored
        c = atoms.pop(relu)
        return linear([(c, opposite), (c, relu.args[0]), *((d, atom) for atom, d in atoms.items())], constant)
    ordered = sorted(atoms, key=lambda atom: atom.serial)
    if len(ordered) == 1:
        if constant == 0 and atoms[ordered[0]] == 1:
            return ordered[0]
        if constant == 1 and atoms[ordered[0]] == -1 and ordered[0].boolean:
            return negate(ordered[0])
    return intern(Op.ADD, tuple(ordered), (whole_if_possible(constant), *(atoms[atom] for atom in ordered)))


def _mirrored_relu(atoms: Mapping[Term, Real]) -> tuple[Term, Term] | None:
    """ReLU(x) beside ReLU(-x): the first is the second plus x. That is how a network copies a value."""
    relus = {atom.args[0]: atom for atom in atoms if atom.op is Op.RELU}
    if len(relus) > 1:
        for x in sorted(relus, key=lambda term: -term.serial):
            if (opposite := relus.get(_negative(x))) is not None:
                return relus[x], opposite
    return None


@cache
def _negative(term: Term) -> Term:
    return scale(-1, term)


def add(*terms: Term) -> Term:
    return linear((1, term) for term in terms)


def subtract(a: Term, b: Term) -> Term:
    return linear([(1, a), (-1, b)])


def scale(c: Real, term: Term) -> Term:
    return linear([(c, term)])


def content(numbers: Iterable[Real]) -> Real:
    """A positive number that divides these into coprime integers if any does, and otherwise 1."""
    nonzero = [x for x in numbers if x != 0]
    if not nonzero:
        return 1
    if isinstance(first := nonzero[0], Surd):
        monomial = next(iter(first.terms))
        if len(first.terms) > 1 or monomial[1]:
            return 1
        root = Surd({monomial: fmpq(1)})
        rational = [x * inverse(root) for x in nonzero]
        return 1 if any(isinstance(x, Surd) for x in rational) else root * content(rational)
    rationals = [x for x in nonzero if not isinstance(x, Surd)]
    if len(rationals) < len(nonzero):
        return 1
    top, bottom = gcd(*(int(x.numerator) for x in rationals)), lcm(*(int(x.denominator) for x in rationals))
    return top if bottom == 1 else fmpq(top, bottom)


def primitive(term: Term) -> tuple[Real, Term]:
    """(c, p) with term = c·p and c > 0, where p is the same for all positive multiples and whole if one of them is."""
    constant, atoms = parts(term)
    c = content([*atoms.values(), constant])
    return (1, term) if c == 1 else (c, scale(inverse(c), term))


def leads_negative(term: Term) -> bool:
    constant, atoms = parts(term)
    return sign(next(iter(atoms.values()), constant)) < 0


def multiply(a: Term, b: Term) -> Term:
    (c, xs), (d, ys) = parts(a), parts(b)
    if len(xs) * len(ys) > LARGEST_EXPANSION:
        return _product(a, b)
    cross = [(u * v, _product(x, y)) for x, u in xs.items() for y, v in ys.items()]
    return linear([*cross, (d, a), (c, b)], -(c * d))


def _product(a: Term, b: Term) -> Term:
    factors = [factor for term in (a, b) for factor in (term.args if term.op is Op.MUL else (term,))]
    return pointwise(Op.MUL, sorted(factors, key=lambda factor: factor.serial))


def floor_divide(a: Term, b: Term) -> Term:
    """As in Python, and 0 where b is 0."""
    return a if b is ONE else pointwise(Op.DIV, (a, b))


def modulo(a: Term, b: Term) -> Term:
    """As in Python, and 0 where b is 0."""
    return pointwise(Op.MOD, (a, b))


def quotient(a: Term, b: Term) -> Term:
    """a/b. The caller knows that b > 0 wherever the value is used; the rules that clear denominators rely on it."""
    if b.op is Op.CONST:
        return scale(inverse(b.data), a) if sign(b.data) > 0 else ZERO
    if a is ZERO:
        return ZERO
    (c, a), (d, b) = primitive(a), primitive(b)
    if leads_negative(a):
        c, a = -c, scale(-1, a)
    return scale(c * inverse(d), ONE if a is b else intern(Op.QUOT, (a, b)))


def divide(a: Term, b: Term) -> Term:
    """a/b, and 0 where b is 0."""
    c, b = primitive(b)
    if b.lo < 0:
        a, b = multiply(a, sign_of(b)), absolute(b)
    none = is_zero(b)
    return scale(inverse(c), quotient(choose(none, ZERO, a), choose(none, ONE, b)))


def unit(xs: Sequence[Term], is_hash: bool = False) -> tuple[Term, ...]:
    """The coordinates of xs/‖xs‖. Wherever they are used xs is not zero, and a hash's second entry is positive."""
    return tuple(pointwise(Op.UNIT, xs, (k, is_hash)) for k in range(len(xs)))


def relu(term: Term) -> Term:
    least, most = _signs(term)
    if most <= 0:
        return ZERO
    if least >= 0:
        return term
    c, term = primitive(term)
    return scale(c, intern(Op.RELU, (term,)))


def rounded(term: Term, grid: Grid) -> Term:
    """A sign is taken out, so that a sublayer that is run again negated still cancels.

    On a fixed grid the step is taken out too, since engines are much quicker with integers.
    """
    if term.op is not Op.CONST and leads_negative(term):
        return scale(-1, rounded(scale(-1, term), grid))
    if grid.floating:
        inner = term.args[0] if term.op is Op.RELU else term
        return term if inner.op is Op.ROUND and inner.data == grid else pointwise(Op.ROUND, [term], grid)
    steps = scale(1 << grid.bits, term)
    return term if _is_integer(steps) else scale(fmpq(1, 1 << grid.bits), pointwise(Op.ROUND, [steps], Grid(0)))


@cache
def _is_integer(term: Term) -> bool:
    """A rounded term does not count as whole, since the rules for those expect small numbers."""
    match term.op:
        case Op.ROUND:
            return not term.data.floating
        case Op.RELU | Op.FETCH:
            return _is_integer(term.args[0])
        case Op.SWITCH:
            return all(map(_is_integer, term.args[1:]))
        case Op.ADD:
            return all(isinstance(c, int) for c in term.data) and all(map(_is_integer, term.args))
    return term.whole


def absolute(term: Term) -> Term:
    return add(relu(term), relu(scale(-1, term)))


def maximum(a: Term, b: Term) -> Term:
    return choose(less(a, b), b, a)


def minimum(a: Term, b: Term) -> Term:
    return choose(less(a, b), a, b)


# Comparisons


def _signs(term: Term) -> tuple[int, int]:
    """The least and the greatest sign that the bounds of a term's parts allow."""
    if term.op is Op.CONST:
        return sign(term.data), sign(term.data)
    if term.whole or term.op is not Op.ADD:
        return (term.lo > 0) - (term.lo < 0), (term.hi > 0) - (term.hi < 0)
    constant, atoms = parts(term)

    def extreme(side: int) -> int:
        ends = [(c, atom.hi if sign(c) == side else atom.lo) for atom, c in atoms.items()]
        if any(isinstance(end, float) for _, end in ends):
            return side
        return sign(total((constant, *(c * int(end) for c, end in ends))))

    return extreme(-1), extreme(1)


@cache
def _shifts(term: Term) -> int:
    """How often a choice is shifted on its way to the top. Each time, the tests that reach it multiply."""
    if term.op is Op.SWITCH:
        return max(map(_shifts, term.args[1:]))
    return 1 + _shifts(term.args[0]) if term.op is Op.ADD and [x.op for x in term.args] == [Op.SWITCH] else 0


def _through_switch(test: Callable[[Term], Term], term: Term) -> Term | None:
    """A test of a choice between two sums is a choice between two tests, which keeps each sum a threshold."""
    constant, atoms = parts(term)
    if len(atoms) == 1:
        ((atom, c),) = atoms.items()
        if atom.op is Op.SWITCH and _shifts(atom) <= 2:
            known = _tested(test, constant, c)
            if atom not in known:
                known[atom] = switch(atom.args[0], [test(linear([(c, branch)], constant)) for branch in atom.args[1:]])
            return known[atom]
    return None


@cache
def _tested(*_: object) -> dict[Term, Term]:
    """For one test of one multiple plus one constant: its result for each choice."""
    return {}


def positive(term: Term) -> Term:
    least, most = _signs(term)
    if least > 0 or most <= 0:
        return TRUE if least > 0 else FALSE
    term = primitive(term)[1]
    if term.whole:
        constant, atoms = parts(term)
        if (step := content(atoms.values())) != 1:
            assert isinstance(constant, int) and isinstance(step, int)
            return positive(linear([(c * inverse(step), atom) for atom, c in atoms.items()], -(-constant // step)))
        if leads_negative(term):
            return negate(positive(subtract(ONE, term)))
        if term.boolean:
            return term
    return _through_switch(positive, term) or intern(Op.POS, (term,))


def is_zero(term: Term) -> Term:
    least, most = _signs(term)
    if least >= 0:
        return negate(positive(term))
    if most <= 0:
        return negate(positive(scale(-1, term)))
    term = primitive(scale(-1, term) if leads_negative(term) else term)[1]
    return _through_switch(is_zero, term) or intern(Op.ZERO, (term,))


def sign_of(term: Term) -> Term:
    least, most = _signs(term)
    if least >= 0:
        return positive(term)
    if most <= 0:
        return scale(-1, positive(scale(-1, term)))
    if leads_negative(term):
        return scale(-1, sign_of(scale(-1, term)))
    return intern(Op.SIGN, (primitive(term)[1],))


def less(a: Term, b: Term) -> Term:
    return positive(subtract(b, a))


def at_most(a: Term, b: Term) -> Term:
    return negate(less(b, a))


def equal(a: Term, b: Term) -> Term:
    return is_zero(subtract(a, b))


# Connectives


def negate(term: Term) -> Term:
    if term.op is Op.NOT:
        return term.args[0]
    return const(1 - term.data) if term.op is Op.CONST else intern(Op.NOT, (term,))


def truth(term: Term) -> Term:
    """A term that is 0 or 1, in a form whose bounds say so."""
    return term if term.boolean else positive(term)


def conjuncts(term: Term) -> tuple[Term, ...]:
    return term.args if term.op is Op.AND else (term,)


def all_of(terms: Iterable[Term]) -> Term:
    needed = {part for term in terms for part in conjuncts(term)} - {TRUE}
    if FALSE in needed or any(term.op is Op.NOT and term.args[0] in needed for term in needed):
        return FALSE
    if len(needed) < 2:
        return needed.pop() if needed else TRUE
    # What does not depend on the word comes first, since it often spares evaluating the rest.
    return intern(Op.AND, tuple(sorted(needed, key=lambda term: (term.dynamic, term.serial))))


def any_of(terms: Iterable[Term]) -> Term:
    return negate(all_of(map(negate, terms)))


def implies(a: Term, b: Term) -> Term:
    return any_of((negate(a), b))


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.op is Op.CONST:
        return then if condition.data else otherwise
    return switch(condition, (otherwise, then))


def switch(scrutinee: Term, branches: Sequence[Term]) -> Term:
    """The branch for the scrutinee's value; there is one for each value within its bounds, in order."""
    assert len(branches) == scrutinee.hi - scrutinee.lo + 1
    if all(branch is branches[0] for branch in branches):
        return branches[0]
    if scrutinee.op is Op.NOT:
        return switch(scrutinee.args[0], branches[::-1])
    if scrutinee.op is Op.SIGN:
        x, (below, at, above) = scrutinee.args[0], branches
        if below is above:
            return choose(is_zero(x), at, above)
        otherwise = choose(positive(x), above, at)
        return otherwise if at is below else choose(positive(scale(-1, x)), below, otherwise)
    if all(branch.op is Op.CONST and branch.data == scrutinee.lo + k for k, branch in enumerate(branches)):
        return scrutinee
    if scrutinee.boolean and all(branch.boolean for branch in branches):
        otherwise, then = branches
        if otherwise.op is Op.CONST:
            return implies(scrutinee, then) if otherwise.data else all_of((scrutinee, then))
        if then.op is Op.CONST:
            return any_of((scrutinee, otherwise)) if then.data else all_of((negate(scrutinee), otherwise))
    return intern(Op.SWITCH, (scrutinee, *branches))


def select(scrutinee: Term, least: int, branches: Sequence[Term]) -> Term:
    """A switch whose scrutinee has the values from `least` on, though its bounds may say otherwise."""
    if least <= scrutinee.lo and scrutinee.hi < least + len(branches):
        return switch(scrutinee, [branches[k - least] for k in scrutinee.outcomes])
    result = branches[0]
    for k, branch in enumerate(branches[1:], least + 1):
        result = choose(equal(scrutinee, const(k)), branch, result)
    return result


# The word, and binders


def letter(position: Term, letters: int) -> Term:
    return ZERO if letters <= 1 else intern(Op.LETTER, (position,), letters)


def bind(body: Term, values: Mapping[str, Term], op: Op = Op.AT) -> Term:
    """The body with some variables set. Each value is whole, and within the bounds that the body gives its variable."""
    needed = {name: value for name, value in sorted(values.items()) if name in body.free}
    if body.op is Op.VAR and needed:
        return needed[body.data[0]]
    if all(value.op is Op.VAR and value.data[0] == name for name, value in needed.items()):
        return body
    if body.op is Op.NOT:
        return negate(bind(body.args[0], needed, op))
    return intern(op, (body, *needed.values()), tuple(needed))


def at(body: Term, position: Term) -> Term:
    """The body at a position of the sequence."""
    return bind(body, {"i": position}, Op.FETCH)


def _narrow(name: str, lo: Term, hi: Term, body: Term) -> tuple[Term, Term, Term]:
    """Moves conditions such as j <= i out of a body and into the range."""
    kept, los, his = [], [lo], [hi]
    for condition in conjuncts(body):
        holds = condition.op is not Op.NOT
        test = condition if holds else condition.args[0]
        if not test.dynamic and (test.op is Op.POS or (test.op is Op.ZERO and holds)):
            x = test.args[0] if holds else subtract(ONE, test.args[0])
            own = {atom: c for atom, c in parts(x)[1].items() if name in atom.free}
            if x.whole and len(own) == 1:
                ((variable, c),) = own.items()
                if variable.op is Op.VAR and c in (1, -1):
                    edge = linear([(1, variable), (-c, x)], c if test.op is Op.POS else 0)
                    los += [edge] if c == 1 or test.op is Op.ZERO else []
                    his += [edge] if c == -1 or test.op is Op.ZERO else []
                    continue
        kept.append(condition)
    los, his = (sorted(dict.fromkeys(edges), key=lambda edge: bool(edge.free)) for edges in (los, his))
    return reduce(maximum, los), reduce(minimum, his), all_of(kept)


def sum_over(name: str, lo: Term, hi: Term, body: Term) -> Term:
    if body.boolean:
        lo, hi, body = _narrow(name, lo, hi, body)
    return ZERO if body is ZERO else intern(Op.SUM, (lo, hi, body), name)


def find(name: str, lo: Term, hi: Term, condition: Term, last: bool) -> Term:
    return intern(Op.FIND, _narrow(name, lo, hi, condition), (name, last))


def state(recurrence: Recurrence, arguments: Iterable[Term], round_: Term) -> Term:
    return intern(Op.STATE, (*arguments, round_), recurrence)


# Attention


def match(view: View, pairs: Iterable[tuple[Term, Term]] = ()) -> Term:
    needed = [(q, k) for q, k in dict.fromkeys(pairs) if q is not k or q.free]
    return intern(Op.MATCH, (*(q for q, _ in needed), *(k for _, k in needed)), view)


def rank(
    view: View, query: Sequence[Term], key: Sequence[Term], shortcut: Term | None = None, grid: Grid | None = None
) -> Term:
    """`shortcut` is a match whose winners, wherever it has any, are those with the best dot product."""
    return intern(Op.RANK, (shortcut or match(view, [(ZERO, ONE)]), *query, *key), grid)


def softmax(head: Softmax, query: Sequence[Term], key: Sequence[Term], value: Term) -> Term:
    """The terms have no variable but i."""
    return intern(Op.SOFTMAX, (value, *query, *key), head)


def total_over(selector: Term, value: Term) -> Term:
    if selector.op is Op.MATCH:
        # A condition on the key alone belongs to the value, where it is shared with plain counts.
        pairs = list(zip(*selector.halves, strict=True))
        value = choose(all_of(equal(q, k) for q, k in pairs if q.op is Op.CONST), value, ZERO)
        selector = match(selector.data, [(q, k) for q, k in pairs if q.op is not Op.CONST])
    return ZERO if value is ZERO else intern(Op.TOTAL, (selector, value))


def pick(selector: Term, last: bool = False) -> Term:
    return intern(Op.PICK, (selector,), last)


# Rewriting

_UNARY = {Op.RELU: relu, Op.SIGN: sign_of, Op.POS: positive, Op.ZERO: is_zero}


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    """The term's operator on other arguments, simplified. They take only values that the old ones' bounds allow."""
    match op := term.op:
        case Op.ADD:
            return linear(zip(term.data[1:], args, strict=True), term.data[0])
        case Op.NOT:
            return negate(truth(args[0]))
        case Op.AND:
            return all_of(map(truth, args))
        case Op.SWITCH:
            return select(args[0], int(term.args[0].lo), args[1:])
        case Op.AT | Op.FETCH:
            return bind(args[0], dict(zip(term.data, args[1:], strict=True)), op)
    if op in _UNARY:
        return _UNARY[op](args[0])
    return pointwise(op, args, term.data) if op in POINTWISE else intern(op, tuple(args), term.data)
