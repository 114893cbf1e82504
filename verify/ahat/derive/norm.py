"""The norm: a scaling if the length takes few values, a sign if the read has one direction, and else a unit vector."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from ahat.derive import piecewise
from ahat.derive.piecewise import Oracle, Piecewise, TooManyCases, Value, combine, finite, flatten, leaves, lift
from ahat.derive.signs import signed, without_scale
from ahat.kernel import exact
from ahat.kernel.exact import Real, reciprocal, sign, sqrt
from ahat.kernel.exact.surd import root
from ahat.logic import build
from ahat.logic.build import ONE, TRUE, ZERO
from ahat.logic.terms import Op, Term

Vector = tuple[Term, ...]


def sign_of(value: Value) -> Term:
    return build.sign_of(flatten(value, signed))


def square_length(entries: Sequence[Value]) -> Value:
    return combine((1, lift(_square, entry)) for entry in entries)


@cache
def _square(term: Term) -> Term:
    constant, atoms = build.parts(build.multiply(term, term))
    return build.linear(((c, _on_the_sphere(atom)) for atom, c in atoms.items()), constant)


def _on_the_sphere(atom: Term) -> Term:
    """Lemma: a unit vector's squares add up to 1. The last one is written by the others, so that they cancel."""
    if atom.op is Op.MUL and len(atom.args) == 2 and atom.args[0] is atom.args[1] and atom.args[0].op is Op.UNIT:
        *others, last = (x for x in build.unit(atom.args[0].args, atom.args[0].data[1]) if x is not ZERO)
        if atom.args[0] is last:
            return build.linear(((-1, build.multiply(x, x)) for x in others), 1)
    return atom


def as_constant(value: Value, oracle: Oracle) -> Value:
    """A finite value as one constant, if its other cases never arise."""
    options = [leaf for leaf in leaves(value) if leaf is not ZERO]
    if len(options) <= 8 and options != [value]:
        for option in options:
            if oracle(flatten(value, partial(build.equal, option))):
                return option
    return value


def squares_to_scale(square: Value, entries: int, oracle: Oracle) -> Value:
    """A pair is a number, and stays one only if each of its cases is normalised, even those that do not arise."""
    return as_constant(square, oracle) if entries > 2 else square


def _on_one_scale(entries: Sequence[Value], oracle: Oracle) -> Sequence[Value]:
    """Gives one denominator to means over groups that are always equally large, so that it can be dropped."""
    atoms = [atom for entry in entries for leaf in leaves(entry) for atom in build.parts(leaf)[1]]
    sizes = list(dict.fromkeys(atom.args[1] for atom in atoms if atom.op is Op.QUOT and not atom.args[1].dynamic))
    if len(sizes) < 2:
        return entries
    alike: dict[Term, Term] = {}
    for size in sizes:
        alike[size] = next((known for known in dict.fromkeys(alike.values()) if oracle(build.equal(known, size))), size)

    def rescaled(atom: Term) -> Term:
        return build.quotient(atom.args[0], alike.get(atom.args[1], atom.args[1])) if atom.op is Op.QUOT else atom

    def leaf(term: Term) -> Term:
        constant, own = build.parts(term)
        return build.linear(((c, rescaled(atom)) for atom, c in own.items()), constant)

    return [lift(leaf, entry) for entry in entries]


def along_axes(entries: Sequence[Value], oracle: Oracle) -> tuple[list[tuple[Real, Value]], dict[Value, Real]]:
    """Each entry as a multiple of an axis; and for each axis ±‖c‖, where c lists its multiples."""
    multiples = [piecewise.primitive(entry) for entry in _on_one_scale(entries, oracle)]
    axes: dict[Value, list[Real]] = {}
    for c, axis in multiples:
        if axis is not ZERO:
            axes.setdefault(axis, []).append(c)
    return multiples, {axis: sign(cs[0]) * sqrt(exact.total(c * c for c in cs)) for axis, cs in axes.items()}


def normalise(entries: Sequence[Value], oracle: Oracle) -> list[Value]:
    """Lemma: the norm commutes with a map that keeps lengths, such as y ↦ y·c/‖c‖ for a constant vector c.

    So entries c₁x, c₂x, ... that are multiples of one value x are normalised as the single entry ‖c‖·x.
    """
    multiples, lengths = along_axes(entries, oracle)
    short = [piecewise.scale(length, axis) for axis, length in lengths.items()]
    try:
        unit = _normalise(short, oracle)
    except TooManyCases:
        unit = _directions(tuple(map(piecewise.to_term, short)), oracle)
    along = dict(zip(lengths, unit, strict=True))
    return [
        ZERO if axis is ZERO else piecewise.scale(c * reciprocal(lengths[axis]), along[axis]) for c, axis in multiples
    ]


def _normalise(entries: Sequence[Value], oracle: Oracle) -> list[Value]:
    """Where ‖x‖ is a known number, the norm divides by it. The norm of a single entry is its sign."""
    if len(entries) == 1 and finite(entries[0]):
        return [lift(lambda leaf: build.const(sign(leaf.data)), entries[0])]
    square = square_length(entries)
    if finite(square):
        squares = squares_to_scale(square, len(entries), oracle)
        factor = lift(lambda leaf: root(leaf.data, -1) if sign(leaf.data) else 0, squares)
        return [lift(build.scale, factor, entry) for entry in entries]
    if len(entries) == 1:
        return [piecewise.cases(sign_of(entries[0]), build.const)]
    return _directions(piecewise.together(entries), oracle)


def _constant(vector: Vector) -> bool:
    return all(x.op is Op.CONST for x in vector)


def _directions(vectors: Piecewise[Vector], oracle: Oracle) -> list[Value]:
    """Lemma: norm(λx) = norm(x) for λ > 0. A pair of whole terms with one positive entry thus becomes a hash."""
    vectors = lift(lambda vector: tuple(without_scale(vector)), vectors)
    varying = [vector for vector in leaves(vectors) if not _constant(vector)]
    size = len(leaves(vectors)[0])

    def condition(test: Callable[[Vector], Term]) -> Term:
        return flatten(vectors, lambda vector: TRUE if _constant(vector) else test(vector))

    def is_zero(vector: Vector) -> Term:
        return build.all_of(build.is_zero(signed(x)) for x in vector)

    # `below` is the entry that is positive wherever the pair is not zero: the hash's denominator.
    below, nonzero = None, condition(lambda vector: build.negate(is_zero(vector)))
    if size == 2 and all(x.whole for vector in varying for x in vector):
        for k in (0, 1) if all(vector[0].op is Op.CONST for vector in varying) else (1, 0):
            upright = condition(lambda vector: build.positive(vector[k]))  # noqa: B023
            if oracle(upright) or oracle(build.implies(nonzero, upright)):
                below, nonzero = k, upright
                break
    if below is not None and any(vector[below].op is not Op.CONST for vector in varying):
        one = condition(lambda vector: build.equal(vector[below], ONE))
        if oracle(build.implies(nonzero, one)):
            vectors = lift(lambda v: v if _constant(v) else (*v[:below], ONE, *v[below + 1 :]), vectors)

    def unit(vector: Vector) -> Vector:
        if _constant(vector):
            return tuple(map(build.const, exact.normalise([x.data for x in vector])))
        return build.unit(vector[::-1], True)[::-1] if below == 0 else build.unit(vector, below == 1)

    units = lift(unit, vectors)
    if oracle(nonzero):
        nonzero = TRUE
    return [piecewise.only_where(nonzero, piecewise.component(units, k)) for k in range(size)]
