"""Derived terms and values in the kernel's logic, and the reasons why derive's rules for them are right."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import permutations, product

from flint import fmpq

from ahat.derive import piecewise
from ahat.derive.piecewise import Piecewise, T, Value, leaves
from ahat.derive.signs import is_hash, other_hash, signed, unscaled
from ahat.derive.transport import as_quotient
from ahat.kernel.exact import Real, Surd, sign
from ahat.kernel.exact.surd import terms_of
from ahat.kernel.rules.goals import Goals
from ahat.kernel.rules.logic import M, Node, alike, between, equal, less, linear, real, shifted, variable
from ahat.kernel.rules.runs import I, J
from ahat.logic import build, trees
from ahat.logic.build import ONE, ZERO
from ahat.logic.terms import Op, Term, intern, subterms
from ahat.prove.certify.algebra import same_sign
from ahat.prove.certify.book import Book, Instance, nodes_in, substituted
from ahat.prove.certify.facts import Certified
from ahat.prove.certify.geometry import Geometry, all_equal, nonzero
from ahat.prove.certify.sums import Series, onset, summands, termwise
from ahat.prove.certify.translation import Translation, scope_of
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.rules import COS, A, B, Lemma, Range
from ahat.prove.every.run import Run
from ahat.prove.every.smt import Scope, granted

HERE: Scope = {"i": I, "j": J}


class RealTranslation(Translation):
    """Gives their meaning to the real terms too, of which the search knows only the bounds."""

    def __init__(self, book: Book, goals: Goals, hypotheses: Term, extents: Sequence[OpenExtent]) -> None:
        super().__init__(book, goals, hypotheses, extents)
        self.geometry = Geometry(book)
        self.slots: dict[Term, Node] = {}  # each is a channel of the kernel's, at position i

    def _translate(self, term: Term, scope: Scope) -> Node:
        if term.op is Op.ADD and _has_root(term):
            return self.arithmetic(term, scope, self.number)
        return super()._translate(term, scope)

    def _of_term(self, term: Term, scope: Scope) -> Node:
        if term is COS:
            return self.geometry.cos(*((scope[name], M.Int(1)) for name in "xy"))
        if term.op in (Op.CONST, Op.UNIT, Op.FEATURE, Op.SLOT):
            return self.arithmetic(term, scope, self.number)
        return super()._of_term(term, scope)

    def reasons(self, lemma: Lemma, scope: Scope) -> list[Instance]:
        if lemma.rule != "cos":
            return super().reasons(lemma, scope)
        own, (a, b) = self.geometry, (scope[x.data[0]] for x in (A, B))
        return [own.gap(a, b), own.fact(self.truth(lemma.term, scope), self.book.expanded(own.gap(a, b)))]

    def arithmetic(self, term: Term, scope: Scope, node: Callable[[Term, Scope], Node]) -> Node:
        """One operator, with `node` of its operands. No real is multiplied by anything but a rational."""
        own = self.geometry
        if term.op in (Op.CONST, Op.ADD, Op.NOT):
            constant, atoms = build.parts(term)
            offset = constant if isinstance(constant, int) else own.constant(constant)
            summands: list[tuple[object, Node]] = [(1, offset)] if constant != 0 else []
            for atom, c in atoms.items():
                for root, weight in terms_of(c).items():
                    if root == (1, ()):
                        summands.append((weight, node(atom, scope)))
                    elif atom.op is Op.RELU:
                        inner = build.scale(Surd({root: fmpq(1)}), atom.args[0])
                        summands.append((weight, own.relu(node(inner, scope))))
                    else:
                        summands.append((weight, own.times(own.root(root), node(atom, scope))))
            return linear(summands)
        args = [node(arg, scope) for arg in term.args]
        match term.op:
            case Op.MUL:
                return M.Times(args) if term.whole else own.times(*args)
            case Op.RELU:
                return own.relu(*args)
            case Op.QUOT:
                return own.times(args[0], own.inverse(args[1]))
            case Op.UNIT:
                return own.unit(args)[term.data[0]]
            case Op.SLOT:
                return substituted(self.slots[term], {I: scope["i"]})
        return real(self.words.expression(term.data.tree, dict(zip("iNn", args, strict=True))))


_ARITHMETIC = (Op.CONST, Op.ADD, Op.NOT, Op.MUL, Op.RELU, Op.QUOT, Op.UNIT, Op.FEATURE, Op.SLOT)


def _has_root(term: Term) -> bool:
    return any(isinstance(c, Surd) for c in _numbers(term))


def _numbers(term: Term) -> list[Real]:
    constant, atoms = build.parts(term)
    return [constant, *atoms.values()]


def _constants(term: Term) -> list[Term]:
    """Those among which a term chooses, at whatever position."""
    branches = {Op.SWITCH: slice(1, None), Op.FETCH: slice(1), Op.AT: slice(1)}
    return [x for x in subterms([term], lambda own: own.args[branches.get(own.op, slice(0))]) if x.op is Op.CONST]


class Reals:
    """For one model. A method that returns instances gives the reasons for what its description says."""

    def __init__(self, translation: RealTranslation, certified: Certified, run: Run) -> None:
        self.translation, self.certified, self.run, self.plain = translation, certified, run, run.plain.term
        self.geometry, self.book = translation.geometry, translation.book
        self._known: dict[tuple[object, ...], Node] = {}

    def _cached(self, make: Callable[[Term, Scope], Node], term: Term, scope: Scope) -> Node:
        if (key := (make, term, *(scope[name] for name in term.free))) not in self._known:
            self._known[key] = make(term, scope)
        return self._known[key]

    # Nodes

    def truth(self, term: Term, scope: Scope = HERE) -> Node:
        return self.translation.truth(self.plain(term), scope)

    def node(self, term: Term, scope: Scope = HERE) -> Node:
        return self._cached(self._node, term, scope)

    def _node(self, term: Term, scope: Scope) -> Node:
        if term.op in _ARITHMETIC:
            return self.translation.arithmetic(term, scope, self.node)
        if term.op in (Op.AT, Op.FETCH):
            return self.node(term.args[0], self.inside(term, scope))
        if term.op is Op.SWITCH and not term.whole:
            return self._cases(term.args[0], [real(self.node(x, scope)) for x in term.args[1:]], scope)
        return self.translation.number(self.plain(term), scope)

    def inside(self, binding: Term, scope: Scope) -> Scope:
        return {**scope, **{x: self.node(y, scope) for x, y in zip(binding.data, binding.args[1:], strict=True)}}

    def _cases(self, scrutinee: Term, branches: Sequence[Node], scope: Scope) -> Node:
        result = branches[0]
        for k, branch in zip(scrutinee.outcomes[1:], branches[1:], strict=True):
            if branch is not branches[0]:
                test = self.truth(scrutinee, scope) if scrutinee.boolean else equal(self.node(scrutinee, scope), k)
                result = M.Ite(test, branch, result)
        return result

    def by_cases(self, tree: Piecewise[T], leaf: Callable[[T], Node], scope: Scope = HERE) -> Node:
        return trees.fold(tree, leaf, lambda scrutinee, branches: self._cases(scrutinee, branches, scope))

    def value(self, value: Value, scope: Scope = HERE) -> Node:
        return self.by_cases(value, lambda leaf: real(self.node(leaf, scope)), scope)

    def proper(self, value: Value, scope: Scope = HERE) -> Node:
        """What derive knows wherever it uses a value: denominators are positive, and no unit vector is zero."""
        return self.by_cases(value, lambda leaf: self._cached(self._proper, leaf, scope), scope)

    def _proper(self, term: Term, scope: Scope) -> Node:
        if term.whole or term.op in (Op.TOTAL, Op.SUM):
            return M.TRUE()
        if term.op in (Op.AT, Op.FETCH):
            return self.proper(term.args[0], self.inside(term, scope))
        needs = [self.proper(arg, scope) for arg in term.args]
        if term.op is Op.SWITCH:
            return self._cases(term.args[0], needs[1:], scope)
        if term.op is Op.QUOT or is_hash(term):
            needs.append(less(0, self.node(term.args[1], scope)))
        elif term.op is Op.UNIT:
            needs.append(nonzero(self.nodes(term.args, scope)))
        return M.And(own for own in dict.fromkeys(needs) if not own.is_true())

    def nodes(self, terms: Iterable[Term], scope: Scope = HERE) -> list[Node]:
        return [self.node(term, scope) for term in terms]

    def holds(self, node: Node, value: Value, scope: Scope = HERE) -> Node:
        return M.And(equal(node, self.value(value, scope)), self.proper(value, scope))

    # Reasons

    def atoms(self, values: Iterable[Value], scope: Scope = HERE) -> Iterator[tuple[Term, Scope]]:
        """The real terms in some values' leaves, down to those that are whole."""

        def below(term: Term) -> Sequence[Term]:
            return () if term.whole or term.op in (Op.AT, Op.FETCH, Op.TOTAL, Op.SUM) else term.args

        for term in subterms([leaf for value in values for leaf in leaves(value)], below):
            if not term.whole and term.op in (Op.AT, Op.FETCH):
                yield from self.atoms([term.args[0]], self.inside(term, scope))
            else:
                yield term, scope

    def whole_bounds(self, terms: Iterable[Term], scope: Scope = HERE) -> list[Instance]:
        return self.certified.stock.bounds([self.plain(term) for term in terms], scope)

    def bounds(self, values: Sequence[Value], scope: Scope = HERE) -> Iterator[Instance]:
        """Each term in some proper values is within the bounds by which it was simplified."""
        geometry = self.geometry
        for term, own in self.atoms(values, scope):
            if term.whole or term.op is Op.TOTAL:
                yield from self.whole_bounds([term], own)
            elif term.op is Op.UNIT:
                yield geometry.signs(*self.nodes(term.args, own))
            elif term.op is Op.QUOT and (term.lo == 0 or term.hi == 0):
                yield self._quotient(term, own)
            elif term.op is Op.MUL:
                yield from self._bounded(term, term.args, own)
            elif _has_root(term):
                yield from (x for c in _numbers(term) for x in geometry.enclosures(c))

    def as_searched(self, values: Sequence[Value], scope: Scope = HERE) -> Iterator[Instance]:
        """The quotients in some values are those of the search's terms, which multiply outright."""
        return (self.book.meaning(self.node(x, own)) for x, own in self.atoms(values, scope) if x.op is Op.QUOT)

    def _quotient(self, term: Term, scope: Scope) -> Instance:
        top, bottom = self.nodes(term.args, scope)
        return self.geometry.fact(same_sign(self.node(term, scope), top), less(0, bottom), whole=[top, bottom])

    def _within(self, term: Term, scope: Scope) -> Node:
        own, ends = self.node(term, scope), []
        ends += [M.LE(*alike(term.lo, own))] if isinstance(term.lo, int) else []
        ends += [M.LE(*alike(own, term.hi))] if isinstance(term.hi, int) else []
        return M.And(ends)

    def _bounded(self, term: Term, parts: Iterable[Term], scope: Scope) -> Iterator[Instance]:
        if not (claim := self._within(term, scope)).is_true():
            yield self.geometry.fact(claim, *(self._within(x, scope) for x in parts))

    def rectified(self, value: Value) -> Iterator[Instance]:
        """The ReLU of each leaf is what `build.relu` gives."""
        yield from self.bounds([value])
        for leaf in leaves(value):
            if _has_root(leaf) and (atoms := build.parts(leaf)[1]):
                claim = equal(self.geometry.relu(self.node(leaf)), self.node(build.relu(leaf)))
                yield self.geometry.fact(claim, *(self._within(x, HERE) for x in atoms))

    def products(self, a: Value, b: Value, scope: Scope = HERE) -> Iterator[Instance]:
        """The kernel's product of a leaf of each is what `build.multiply` gives."""
        for rational, other, order in ((a, b, 1), (b, a, -1)):
            if all(leaf.op is Op.CONST and not _has_root(leaf) for leaf in leaves(rational)):
                yield from (("times", *(real(x.data), self.value(other, scope))[::order]) for x in leaves(rational))
                return
        yield from (self._product(x, y, scope) for x, y in product(leaves(a), leaves(b)))

    def _product(self, a: Term, b: Term, scope: Scope) -> Instance:
        x, y, result = (self.value(term, scope) for term in (a, b, build.multiply(a, b)))
        return self.geometry.product(x, y, result)

    def squares(self, values: Sequence[Value], scope: Scope = HERE) -> Iterator[Instance]:
        """The kernel's squares add up to `square_length`."""
        yield from (self._product(leaf, leaf, scope) for value in values for leaf in leaves(value))
        for term, own in self.atoms(values, scope):
            if term.op is Op.UNIT:
                yield self.geometry.sphere(*(xs := self.nodes(term.args, own)))
                yield from [self.geometry.signs(*xs), ("times", real(0), real(0))] * (ZERO in term.args)
        for leaf in (leaf for value in values for leaf in leaves(value) if _has_root(leaf)):
            for atom, c in build.parts(build.multiply(leaf, leaf))[1].items():
                if isinstance(c, Surd) and atom.op is Op.MUL and atom.args[0].op is Op.UNIT:
                    us = build.unit(atom.args[0].args, atom.args[0].data[1])
                    square = build.add(*map(build.multiply, us, us))
                    scaled = self.nodes([build.scale(c, square), build.const(c)], scope)
                    yield self.geometry.fact(equal(*scaled), equal(self.node(square, scope), 1))

    def whole_product(self, a: Term, b: Term, scope: Scope = HERE) -> Iterator[Instance]:
        if Op.CONST not in (a.op, b.op):
            x, y, result = self.nodes([a, b, build.multiply(a, b)], scope)
            yield self.geometry.fact(equal(M.Times(x, y), result))

    def premises(
        self, vector: Sequence[Term], scope: Scope = HERE, opened: bool = True
    ) -> tuple[list[Node], list[Instance]]:
        """What `unscaled` rests on: the denominators are positive, and unit vectors come from their entries."""
        units = [own for own in unscaled(vector)[2] if isinstance(own, tuple)] if opened else []

        def below(x: Term) -> Sequence[Term]:
            return x.args if not x.whole and (x.op in (Op.ADD, Op.RELU, Op.QUOT) or x.args in units) else ()

        given = [less(0, self.node(x.args[1], scope)) for x in subterms(vector, below) if x.op is Op.QUOT]
        vectors = [self.nodes(own, scope) for own in units]
        return [*dict.fromkeys(given), *map(self.geometry.scaled, vectors)], [self.geometry.sphere(*x) for x in vectors]

    def along(self, vector: Sequence[Term], scope: Scope = HERE) -> tuple[Node, list[Term], list[Instance]]:
        """A positive factor and `without_scale` of a vector, whose product it is."""
        geometry, (axes, c, divisors) = self.geometry, unscaled(vector)
        inverses = [
            geometry.scale(self.nodes(x, scope)) if isinstance(x, tuple) else geometry.inverse(self.node(x, scope))
            for x in divisors
            if x is not ONE
        ]
        factor = geometry.times(*[geometry.constant(c)] * (c != 1 or not inverses), *inverses)
        given, reasons = self.premises(vector, scope)
        multiples = all_equal(self.nodes(vector, scope), [geometry.times(factor, x) for x in self.nodes(axes, scope)])
        return factor, axes, [*reasons, geometry.fact(M.And(less(0, factor), multiples), *given)]

    def direction(self, vector: Sequence[Term], scope: Scope = HERE) -> Iterator[Instance]:
        """A vector has the unit vector of `without_scale` of it."""
        factor, axes, reasons = self.along(vector, scope)
        yield from reasons
        yield self.geometry.parallel(factor, *map(real, self.nodes(vector, scope)), *self.nodes(axes, scope))

    def constant_unit(self, vector: Sequence[Term]) -> Instance:
        return self.geometry.known_unit(self.nodes(vector), self.nodes(build.unit(vector)))

    def signs(self, value: Value, scope: Scope = HERE) -> Iterator[Instance]:
        """Each leaf has the sign of its `signed`."""
        for leaf in leaves(value):
            (term,), _, divisors = unscaled([leaf])
            if _has_root(leaf) or divisors not in ((), (ONE,)):
                given, reasons = self.premises([leaf], scope)
                yield from (*reasons, self.geometry.fact(same_sign(*self.nodes([leaf, term], scope)), *given))
            if not term.whole:
                yield from self._real_sign(term, scope)
            yield from self.bounds([signed(leaf)], scope)

    def _real_sign(self, term: Term, scope: Scope) -> Iterator[Instance]:
        geometry, (constant, atoms) = self.geometry, build.parts(term)
        if other := other_hash(constant, atoms):
            own, c = next(iter(atoms.items()))
            theirs = build.unit(other, True)[own.data[0]]
            difference = build.linear([(sign(c), own), (-sign(c), theirs)])
            yield from [geometry.fact(same_sign(*self.nodes([term, difference], scope)))] * isinstance(c, Surd)
            yield (geometry.heights if own.data[0] else geometry.ordered)(*self.nodes([*own.args, *other], scope))
            yield from self.whole_product(own.args[0], other[1], scope)
            yield from self.whole_product(other[0], own.args[1], scope)
            yield from [self.constant_unit(other)] if theirs.op is Op.CONST else []
            yield from self.whole_bounds([*own.args, *other], scope)
            return
        yield from self.bounds([term], scope)
        if signed(term) is term:
            yield from self.as_searched([term], scope)
            yield from (
                x for atom in atoms if atom.op is Op.MUL and not atom.whole for x in self._multiplied(atom, scope)
            )
        else:
            if _has_root(term):
                signs = build.linear(((sign(c), atom) for atom, c in atoms.items()), sign(constant))
                given = (self._within(atom, scope) for atom in atoms)
                yield geometry.fact(same_sign(*self.nodes([term, signs], scope)), *given)
            yield from (x for atom in atoms for x in self._positive(atom, scope))

    def _multiplied(self, product: Term, scope: Scope) -> Iterator[Instance]:
        """The search multiplies reals itself, and writes the product of two hashes by their cos."""
        geometry = self.geometry
        theirs, *factors = (self.translation.number(self.plain(x), scope) for x in (product, *product.args))
        firsts = [y.args() for x, y in zip(product.args, factors, strict=True) if is_hash(x) and x.data[0] == 0]
        cosines = {geometry.cos(*pair) for pair in permutations(firsts, 2)}
        meanings = [self.book.meaning(x) for x in nodes_in([theirs]) if x in cosines]
        given = all_equal(self.nodes(product.args, scope), factors), *map(self.book.expanded, meanings)
        yield from (*meanings, geometry.fact(equal(self.node(product, scope), theirs), *given))

    def _positive(self, term: Term, scope: Scope) -> Iterator[Instance]:
        """For a term that is never negative, when it is positive."""
        match term.op:
            case Op.TOTAL if not term.whole and term.args[1].lo >= 0:
                yield from self._positive_total(term, scope)
            case Op.SWITCH:
                yield from (x for branch in term.args[1:] for x in self._positive(branch, scope))
            case Op.QUOT | Op.RELU:
                yield from self.signs(term.args[0], scope)
                yield from [self._quotient(term, scope)] if term.op is Op.QUOT else []
            case Op.UNIT:
                yield from self.signs(term.args[term.data[0]], scope)
            case Op.ADD:
                yield from self.signs(term, scope)

    def _positive_total(self, term: Term, scope: Scope) -> Iterator[Instance]:
        """The total is at least any one summand, and is 0 if all are."""
        book, summand = self.book, term.args[1]
        total, counted = self.node(term, scope), self.plain(signed(term))
        (series, *_), (lo, hi) = summands(book, total), self.nodes(self.run.plain.as_sum(term).args[:2], scope)
        own, zero = Series.of(book, series), M.Int(0)

        def falls(start: Node, k: Node) -> Node:
            return less(own.sum(k), own.sum(start))

        w, reasons = termwise(book, total, zero, at_most=True)
        points, ranges = [w], ranges_in(self, counted, scope, but=[term.args[0], summand])
        points += [self.translation.number(members.end(False), at) for members, at in ranges]
        for p in points[1:]:
            for a, b in ((shifted(lo, -1), shifted(p, -1)), (p, hi)):
                v, more = onset(book, partial(falls, a), a, b)
                reasons, points = reasons + more, [*points, v]
        yield from (*reasons, *own.steps(points))
        yield from (found(self, members, at, w) for members, at in ranges)
        for p in points:
            yield from self.as_searched([summand], {**scope, "i": p})
            yield from (*self._positive(summand, {**scope, "i": p}), *self.bounds([summand], {**scope, "i": p}))

    def quotients(self, a: Value, b: Value, scope: Scope) -> Iterator[Instance]:
        """The kernel's quotient of two leaves is that of `without_scale` of them, as `build.divide` gives it."""
        for pair in leaves(piecewise.together([a, b])):
            factor, axes, reasons = self.along(pair, scope)
            yield from (*reasons, self.geometry.cancelled(factor, *map(real, self.nodes([*pair, *axes], scope))))
            yield from self._divided(axes[0], axes[1], scope)

    def _divided(self, a: Term, b: Term, scope: Scope) -> Iterator[Instance]:
        """`build.divide` keeps the denominator positive."""
        geometry, result = self.geometry, build.divide(a, b)
        top, bottom = map(real, self.nodes([a, b], scope))
        yield from (*self.bounds([a, b], scope), geometry.negated(top, bottom))
        if b.op is Op.CONST:
            yield geometry.fact(equal(geometry.over(top, bottom), self.node(result, scope)))
        for atom, c in build.parts(result)[1].items():
            if atom.op is Op.QUOT:
                x, y = map(real, self.nodes(atom.args, scope))
                yield from (geometry.rescaled(top, bottom, x, y, c=c, d=k * build.primitive(b)[0]) for k in (1, -1))

    def fetched(self, value: Value, position: Term, scope: Scope = HERE) -> Iterator[Instance]:
        """A value at a position is what `fetch` makes of it."""
        return self.moved(value, {"i": position}, Op.FETCH, scope)

    def moved(self, value: Value, values: Mapping[str, Term], op: Op, scope: Scope) -> Iterator[Instance]:
        """A value with some variables set is what `transport` makes of it."""
        inner = {**scope, **{name: self.node(x, scope) for name, x in values.items()}}
        move, (c, primitive) = partial(build.bind, values=values, op=op), piecewise.primitive(value)
        units = [(x, c) for leaf in leaves(value) for x, c in build.parts(leaf)[1].items() if x.op is Op.UNIT]
        if units or piecewise.finite(value):
            yield from (x for atom, c in units for x in self._constant_hash([*map(move, atom.args)], c))
        elif (found := as_quotient(primitive)) is None:
            yield from self.products(build.const(c), primitive, inner) if isinstance(c, Surd) else ()
        else:
            c, (_, top, bottom) = c * found[0], found
            yield from self._as_quotient(value, c, top, bottom, inner)
            a, b = move(piecewise.to_term(top)), move(bottom)
            if b.op is not Op.CONST or bottom.op is not Op.CONST:
                ours, theirs = (build.scale(c, x) for x in (intern(Op.QUOT, (a, b)), build.quotient(a, b)))
                if ours is not theirs:
                    claim = self.holds(self.node(ours, scope), theirs, scope)
                    yield self.geometry.fact(claim, less(0, self.node(b, scope)))

    def _as_quotient(self, value: Value, c: Real, top: Value, bottom: Term, scope: Scope) -> Iterator[Instance]:
        if bottom.op is Op.CONST:
            yield from self.products(build.const(c), top, scope) if isinstance(c, Surd) else ()
            return
        yield from self.bounds([bottom], scope)
        denominators = [x for leaf in leaves(value) for x in self.premises([leaf], scope, opened=False)[0]]
        for leaf, own in leaves(piecewise.together([value, top])):
            claim = self.holds(self.node(leaf, scope), build.scale(c, intern(Op.QUOT, (own, bottom))), scope)
            yield self.geometry.fact(claim, *dict.fromkeys(denominators))

    def constant_hashes(self, value: Value) -> Iterator[Instance]:
        """The hashes in a value, in the cases in which their numbers are constants."""
        atoms = (pair for leaf in leaves(value) for pair in build.parts(leaf)[1].items())
        return (x for atom, c in atoms if is_hash(atom) for x in self._constant_hash(atom.args, c))

    def _constant_hash(self, numbers: Sequence[Term], weight: Real) -> Iterator[Instance]:
        for ratio in product(*map(_constants, numbers)):
            yield self.constant_unit(ratio)
            for root, x in product(terms_of(weight).keys() - {(1, ())}, build.unit(ratio)):
                yield self._product(build.const(Surd({root: fmpq(1)})), x, HERE)


def ranges_in(reals: Reals, term: Term, scope: Scope, but: Sequence[Term] = ()) -> list[tuple[Range, Scope]]:
    """What a plain term counts or searches at its top, except for what some derived terms bring."""
    own = [x for term in but for x in (subterms([term], _operands) if term.op in (Op.MATCH, Op.RANK) else [term])]
    theirs = set(subterms(reals.plain(x) for x in own if x.op not in (Op.MATCH, Op.RANK)))
    found = {
        (Range(x.data if x.op is Op.SUM else x.data[0], *x.args), *(at[name] for name in x.free)): at
        for x, at in reals.certified.stock.applied([term], scope)
        if x.op in (Op.SUM, Op.FIND) and x.args[2].boolean and x not in theirs
    }
    return [(key[0], at) for key, at in found.items()]


def _operands(term: Term) -> Sequence[Term]:
    return term.args if term.op in (Op.MATCH, Op.RANK) else ()


def found(reals: Reals, members: Range, scope: Scope, point: Node) -> Instance:
    """How a range's count, its first and last member, and any one member are related."""
    own, stock, at, p = reals.translation, reals.certified.stock, scope_of(members.count), variable("@any member")
    count, first, last = (own.number(x, at) for x in (members.count, members.end(False), members.end(True)))

    def has(x: Node) -> Node:
        ends = [own.number(end, at) for end in (members.lo, members.hi)]
        return M.And(between(ends[0], x, ends[1]), own.truth(members.condition, {**at, members.name: x}))

    some = M.And(less(0, count), has(first), has(last), M.Implies(equal(count, 1), equal(first, last)))
    claim = M.And(
        M.Ite(exists := own.truth(members.exists, at), some, equal(count, 0)),
        M.Implies(has(p), M.And(exists, between(first, p, last))),
    )
    lemma = reals.book.promise(
        "the members of a range",
        M.Implies(granted([members.count], at), claim),
        lambda: stock.members(members, at, [p])[1] + stock.bounds([members.count], at),
    )
    return lemma({p: point, **{x: scope[name] for name, x in at.items()}})
