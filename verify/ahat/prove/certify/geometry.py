"""Lemmas about unit vectors. The hash of a/b is the unit vector along (a, b), where b > 0.

A solver is shown a root only with one or two other unknowns, and an angle only by its sine and cosine.
"""

from collections.abc import Callable, Iterator, Sequence

from flint import fmpq

from ahat.kernel.exact import Real, sqrt
from ahat.kernel.rules.logic import M, Node, between, equal, less, linear, real, shifted, variable
from ahat.prove.certify.algebra import Algebra, Argument, lemma, same_order, same_sign, total
from ahat.prove.certify.book import Instance, substituted
from ahat.prove.certify.sums import searched, witness

Pair = Sequence[Node]


def nonzero(xs: Sequence[Node]) -> Node:
    return M.Or(M.Not(equal(x, 0)) for x in xs)


def all_equal(xs: Sequence[Node], ys: Sequence[Node]) -> Node:
    return M.And(equal(x, y) for x, y in zip(xs, ys, strict=True))


def cross(p: Pair, q: Pair) -> Node:
    """Positive if the first ratio is the greater."""
    return M.Minus(M.Times(p[0], q[1]), M.Times(q[0], p[1]))


def _dot(p: Pair, q: Pair) -> Node:
    return M.Plus(M.Times(p[0], q[0]), M.Times(p[1], q[1]))


def height(a: Node, b: Node, j: Node) -> Node:
    """A parabola with its peak at a/b."""
    return M.Minus(M.Times(M.Int(2), a, j), M.Times(b, j, j))


def unimodal(score: Callable[[Node], Node], floor: Node, ahead: Node, p: Node, q: Node) -> Node:
    """At p and q: a score rises up to `floor` and falls after it. `ahead` has the sign of the step from there."""
    upper = shifted(floor, 1)

    def falls(near: Node) -> Node:
        sides = M.And(M.LE(shifted(q, 1), near), M.LE(near, floor)), M.And(M.LE(upper, near), less(near, q))
        return M.Implies(M.Or(sides), less(score(q), score(near)))

    return M.And(*map(falls, (p, floor, upper)), same_sign(M.Minus(score(upper), score(floor)), ahead))


def _upright(*pairs: Pair) -> Node:
    return M.And(less(0, own[1]) for own in pairs)


class Geometry(Algebra):
    # Functions. Equal arguments give equal values without a word about roots.

    def dot(self, xs: Sequence[Node], ys: Sequence[Node]) -> Node:
        return total([self.times(x, y) for x, y in zip(xs, ys, strict=True)])

    def _defined(self, body: Node, parameters: Sequence[Node], xs: Sequence[Node]) -> Node:
        return self.logic.apply(self.book.define(body, *parameters)[0], *xs)

    def scale(self, xs: Sequence[Node]) -> Node:
        """1/‖x‖."""
        ys = _like(xs)
        return self._defined(self.inverse_root(self.dot(ys, ys)), ys, xs)

    def unit(self, xs: Sequence[Node]) -> list[Node]:
        ys = _like(xs)
        return [self._defined(self.times(y, self.scale(ys)), ys, xs) for y in ys]

    def cos(self, p: Pair, q: Pair) -> Node:
        ys = _like([*p, *q])
        return self._defined(self.dot(self.unit(ys[:2]), self.unit(ys[2:])), ys, [*p, *q])

    def _sin(self, p: Pair, q: Pair) -> Node:
        ys = _like([*p, *q])
        (x, y), (u, v) = self.unit(ys[:2]), self.unit(ys[2:])
        return self._defined(M.Minus(self.times(x, v), self.times(u, y)), ys, [*p, *q])

    def length(self, xs: Sequence[Node]) -> Node:
        return self.inverse(self.scale(xs))

    def unfolded(self, xs: Sequence[Node]) -> list[Instance]:
        return [*map(self.book.meaning, [*self.unit(xs), self.scale(xs)])]

    def scaled(self, xs: Sequence[Node]) -> Node:
        """How a unit vector comes from a vector that is not zero."""
        return M.And(less(0, self.scale(xs)), all_equal(self.unit(xs), [self.times(x, self.scale(xs)) for x in xs]))

    def _on_sphere(self, xs: Sequence[Node]) -> Node:
        return equal(self.dot(self.unit(xs), self.unit(xs)), 1)

    # One vector

    @lemma
    def sphere(self, *xs: Node) -> Argument:
        """The squares of a unit vector add up to 1."""
        square, r = self.dot(xs, xs), self.scale(xs)
        normalises = equal(self.times(r, r, square), 1)
        yield M.Implies(nonzero(xs), M.And(self.scaled(xs), self._on_sphere(xs), less(0, square), normalises))
        yield from self.unfolded(xs)
        root, us = self.inverse_root(square), [self.times(x, r) for x in xs]
        yield self.fact(less(0, square), nonzero(xs))
        yield self.fact(M.And(less(0, root), equal(self.times(root, root, square), 1)), less(0, square), whole=[square])
        yield self.fact(equal(self.dot(us, us), self.times(r, r, square)))

    @lemma
    def signs(self, *xs: Node) -> Argument:
        """Its coordinates lie from -1 to 1, and have the signs of the vector's."""
        us, r = self.unit(xs), self.scale(xs)
        yield M.And(M.And(same_sign(u, x), between(-1, u, 1)) for u, x in zip(us, xs, strict=True))
        yield from (self.sphere(*xs), *self.unfolded(xs), ("times", real(0), r))
        yield from (self.fact(same_sign(self.times(x, r), x), less(0, r)) for x in xs)
        yield self.fact(M.And(between(-1, u, 1) for u in us), self._on_sphere(xs))

    def known_unit(self, xs: Sequence[Node], values: Sequence[Node]) -> Instance:
        """The unit vector along a constant one."""
        r = self.inverse_root(self.dot(xs, xs))
        return self.book.promise(
            "a constant unit vector",
            all_equal(self.unit(xs), values),
            lambda: [*self.unfolded(xs), self.fact(all_equal([self.times(x, r) for x in xs], values))],
        )()

    @lemma
    def swapped(self, a: Node, b: Node) -> Argument:
        yield all_equal(self.unit([a, b]), self.unit([b, a])[::-1])
        yield from (*self.unfolded([a, b]), *self.unfolded([b, a]))

    @lemma
    def norm(self, factor: Node, *terms: Node, spread: tuple[tuple[Real, int], ...], square: fmpq) -> Argument:
        """Let each x be factor·c·a[m] for its (c, m), where the c's of one m have length 1, and the factor is positive.

        Then the norm makes √square·c·unit(a)[m] of it. The terms are the x's and then the a's.
        """
        xs, axes, times, constant = terms[: len(spread)], terms[len(spread) :], self.times, self.constant
        stretched = [times(constant(c), factor, axes[m]) for c, m in spread]
        ours, r = self.inverse_root(linear([(1 / square, self.dot(xs, xs))])), self.scale(axes)
        results = [times(constant(sqrt(square) * c), self.unit(axes)[m]) for c, m in spread]
        given = M.And(less(0, factor), all_equal(xs, stretched))
        yield M.Implies(given, all_equal([times(x, ours) for x in xs], results))
        s, t, length = self.dot(axes, axes), self.dot(xs, xs), constant(sqrt(square))
        yield from (self.sphere(*axes), self.signs(*axes))
        yield self.fact(equal(self.dot(stretched, stretched), times(factor, factor, s)))
        known = less(0, factor), less(0, r), equal(times(r, r, s), 1), equal(t, times(factor, factor, s))
        yield self.fact(equal(times(factor, ours), times(length, r)), *known, whole=[s, t])
        for (c, m), x in zip(spread, stretched, strict=True):
            wanted = equal(times(x, ours), times(constant(sqrt(square) * c), times(axes[m], r)))
            yield self.fact(wanted, equal(times(factor, ours), times(length, r)), whole=[ours])
            zero = M.And(equal(times(x, ours), 0), equal(times(constant(sqrt(square) * c), 0), 0))
            yield self.fact(zero, equal(axes[m], 0), whole=[ours])

    @lemma
    def parallel(self, factor: Node, *terms: Node) -> Argument:
        """A positive factor does not change the unit vector. The terms are the two vectors."""
        xs, axes = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        given = M.And(less(0, factor), all_equal(xs, [self.times(factor, a) for a in axes]))
        yield M.Implies(given, all_equal(self.unit(xs), self.unit(axes)))
        yield self.norm(factor, *terms, spread=tuple((1, m) for m in range(len(axes))), square=fmpq(1))
        yield from (*self.unfolded(xs), *(("times", real(1), real(x)) for x in (*xs, *self.unit(axes))))

    @lemma
    def sign(self, y: Node, *xs: Node, spread: tuple[Real, ...], results: tuple[Real, ...], square: fmpq) -> Argument:
        """The norm of y·c, for a constant vector c, depends on the sign of y alone."""
        stretched = [self.times(self.constant(c), y) for c in spread]

        def normalised(own: Sequence[Node]) -> list[Node]:
            return [self.times(x, self.inverse_root(linear([(1 / square, self.dot(own, own))]))) for x in own]

        def cases(own: Sequence[Node]) -> Node:
            ends = [all_equal(normalised(own), [self.constant(side * c) for c in results]) for side in (1, -1, 0)]
            return M.Ite(less(0, y), ends[0], M.Ite(less(y, 0), *ends[1:]))

        yield M.Implies(all_equal(xs, stretched), cases(xs))
        yield self.fact(cases(stretched))

    # Two hashes

    @lemma
    def _angle(self, a: Node, b: Node, c: Node, d: Node) -> Argument:
        """The cosine and the sine of the angle between them are the same positive multiple of the dot and the cross."""
        p, q, times = (a, b), (c, d), self.times
        factor, cos, sin = times(self.scale(p), self.scale(q)), self.cos(p, q), self._sin(p, q)
        multiples = all_equal([cos, sin], [times(factor, _dot(p, q)), times(factor, cross(p, q))])
        circle = equal(self.dot([cos, sin], [cos, sin]), 1)
        known = less(0, factor), multiples, circle, less(-1, cos), same_sign(sin, cross(p, q))
        yield M.Implies(_upright(p, q), M.And(known))
        yield from (self.sphere(*p), self.sphere(*q), self.signs(*p), self.signs(*q), *self._meanings(p, q))
        (x, y), (u, v) = us, vs = self.unit(p), self.unit(q)
        own = [self.dot(us, vs), M.Minus(times(x, v), times(u, y))]
        products = [times(factor, _dot(p, q)), times(factor, cross(p, q))]
        yield self.fact(M.And(less(0, factor), all_equal(own, products)), self.scaled(p), self.scaled(q))
        yield self.fact(equal(self.dot(own, own), times(self.dot(us, us), self.dot(vs, vs))))
        yield "times", real(1), real(1)
        yield self.fact(less(-1, own[0]), self._on_sphere(p), self._on_sphere(q), _upright(us, vs))
        yield self.fact(same_sign(products[1], cross(p, q)), less(0, factor), whole=[factor, cross(p, q)])

    def _meanings(self, p: Pair, q: Pair) -> list[Instance]:
        return [self.book.meaning(self.cos(p, q)), self.book.meaning(self._sin(p, q))]

    def _circle(self, p: Pair, q: Pair) -> Node:
        own = [self.cos(p, q), self._sin(p, q)]
        return M.And(equal(self.dot(own, own), 1), less(-1, own[0]))

    @lemma
    def cosine(self, a: Node, b: Node, c: Node, d: Node) -> Argument:
        """Their product is above -1 and at most 1, and is 1 exactly if their numbers are equal."""
        p, q = (a, b), (c, d)
        cos, sin = self.cos(p, q), self._sin(p, q)
        bounded = M.And(less(-1, cos), M.LE(cos, real(1)))
        yield M.Implies(_upright(p, q), M.And(bounded, M.Iff(equal(cos, 1), equal(cross(p, q), 0))))
        yield self._angle(*p, *q)
        yield self.fact(M.And(bounded, M.Iff(equal(cos, 1), equal(sin, 0))), self._circle(p, q))

    @lemma
    def gap(self, a: Node, b: Node) -> Argument:
        """For whole numbers it is below 1 by at least (a - b)²/(2(a² + 1)(b² + 1))."""
        p, q = (a, M.Int(1)), (b, M.Int(1))
        cos, sin, factor = self.cos(p, q), self._sin(p, q), self.times(self.scale(p), self.scale(q))
        lengths = M.Times(shifted(M.Times(a, a), 1), shifted(M.Times(b, b), 1))
        square = M.Times(M.Minus(a, b), M.Minus(a, b))
        bound = M.LE(real(square), self.times(lengths, linear([(2, 1), (-2, cos)])))
        yield M.And(M.Ite(equal(a, b), equal(cos, 1), less(cos, 1)), bound)
        yield from (self._angle(*p, *q), self.cosine(*p, *q))
        multiples = all_equal([cos, sin], [self.times(factor, _dot(p, q)), self.times(factor, cross(p, q))])
        sines = equal(square, self.times(lengths, sin, sin))
        yield self.fact(M.And(sines, less(0, lengths)), multiples, self._circle(p, q), whole=[factor])
        yield self.fact(bound, sines, less(0, lengths), self._circle(p, q), whole=[lengths, square])

    @lemma
    def ordered(self, a: Node, b: Node, c: Node, d: Node) -> Argument:
        """The first coordinate of a hash rises with its number."""
        p, q = (a, b), (c, d)
        (x, y), (u, v) = us, vs = self.unit(p), self.unit(q)
        yield M.Implies(_upright(p, q), same_sign(M.Minus(x, u), cross(p, q)))
        yield from (self._angle(*p, *q), self.sphere(*p), self.sphere(*q), self.signs(*p), self.signs(*q))
        yield from self._meanings(p, q)
        sin = M.Minus(self.times(x, v), self.times(u, y))
        yield self.fact(same_sign(M.Minus(x, u), sin), self._on_sphere(p), self._on_sphere(q), _upright(us, vs))

    @lemma
    def heights(self, a: Node, b: Node, c: Node, d: Node) -> Argument:
        """The second falls with the size of its number."""
        p, q = (a, b), (c, d)
        (x, y), (u, v) = us, vs = self.unit(p), self.unit(q)

        def size(z: Node) -> Node:
            return M.Plus(self.relu(z), self.relu(linear([(-1, z)])))

        tops, scaled = [M.Times(a, d), M.Times(c, b)], [self.times(x, v), self.times(u, y)]
        yield M.Implies(_upright(p, q), same_order(v, y, *map(size, tops)))
        yield from (self.sphere(*p), self.sphere(*q), self.signs(*p), self.signs(*q))
        factor = self.times(self.scale(p), self.scale(q))
        multiples = M.And(less(0, factor), all_equal(scaled, [self.times(factor, top) for top in tops]))
        yield self.fact(multiples, self.scaled(p), self.scaled(q))
        yield self.fact(same_order(*map(size, scaled), *map(size, tops)), multiples, whole=[factor, *tops, *scaled])
        yield self.fact(same_order(v, y, *map(size, scaled)), self._on_sphere(p), self._on_sphere(q), _upright(us, vs))

    @lemma
    def completed(self, x: Node, y: Node, a: Node, b: Node) -> Argument:
        """A unit vector in the upper half is known by its first coordinate."""
        u, v = self.unit([a, b])
        given = equal(x, u), less(0, y), equal(self.dot([x, y], [x, y]), 1)
        yield M.Implies(M.And(less(0, b), *given), equal(y, v))
        yield from (self.sphere(a, b), self.signs(a, b))
        yield self.fact(equal(y, v), *given, less(0, v), self._on_sphere([a, b]))

    @lemma
    def aimed(self, u: Node, v: Node, a: Node, b: Node, c: Node, d: Node) -> Argument:
        """A query (u, v) with the direction of one hash gives another hash the cosine, times the query's length."""
        p, q, length = (a, b), (c, d), self.length([u, v])
        score, cos, r = self.dot([u, v], self.unit(q)), self.cos(p, q), self.scale([u, v])
        given = M.And(_upright(p, q), all_equal(self.unit([u, v]), self.unit(p)))
        bounded = M.And(less(linear([(-1, length)]), score), M.LE(score, length))
        exact = M.Iff(equal(score, length), equal(cross(p, q), 0))
        yield M.Implies(given, M.And(less(0, length), equal(score, self.times(length, cos)), bounded, exact))
        yield from (self.sphere(u, v), self.signs(u, v), self.signs(a, b), self.cosine(*p, *q), self.book.meaning(cos))
        product = self.times(length, self.dot([self.times(u, r), self.times(v, r)], self.unit(q)))
        yield self.fact(M.And(less(0, length), equal(score, product)), less(0, r))
        for end in (real(1), real(-1)):
            yield from (self.monotone(length, cos, end), ("times", length, end))

    @lemma
    def known_length(self, u: Node, v: Node, square: Real) -> Argument:
        s = self.constant(square)
        yield M.Implies(equal(self.dot([u, v], [u, v]), s), equal(self.length([u, v]), self.constant(sqrt(square))))
        yield self.book.meaning(self.scale([u, v]))
        yield self.fact(equal(self.inverse(self.inverse_root(s)), self.constant(sqrt(square))))

    # A query and two keys

    def _three(self, q: Pair, k: Pair, m: Pair) -> Iterator[Instance]:
        """The sine of a difference of two angles."""
        yield from (self._angle(*q, *k), self._angle(*q, *m), self._angle(*k, *m), self.sphere(*q))
        yield from (*self._meanings(q, k), *self._meanings(q, m), *self._meanings(k, m))

        def angle(p: Pair, r: Pair) -> tuple[Node, Node]:
            (x, y), (u, v) = self.unit(p), self.unit(r)
            return self.dot([x, y], [u, v]), M.Minus(self.times(x, v), self.times(u, y))

        (c, s), (d, t), sin = angle(q, k), angle(q, m), angle(k, m)[1]
        square = self.dot(self.unit(q), self.unit(q))
        yield self.fact(equal(M.Minus(self.times(t, c), self.times(s, d)), self.times(square, sin)))
        yield "times", real(1), sin

    @lemma
    def nearer(self, *terms: Node) -> Argument:
        """Of two keys on one side of a query, the nearer has the greater product with it."""
        q, k, m = terms[:2], terms[2:4], terms[4:]
        (c, s), (d, t) = ((self.cos(q, own), self._sin(q, own)) for own in (k, m))

        def one_side(near: Node, step: Node) -> Node:
            return M.Or(M.And(M.Not(less(near, 0)), less(0, step)), M.And(M.Not(less(0, near)), less(step, 0)))

        yield M.Implies(M.And(_upright(q, k, m), one_side(cross(q, k), cross(k, m))), less(d, c))
        yield from self._three(q, k, m)
        yield self.fact(one_side(cross(q, k), cross(q, m)), _upright(q, k, m), one_side(cross(q, k), cross(k, m)))
        sides = one_side(s, M.Minus(self.times(t, c), self.times(s, d))), one_side(s, t)
        yield self.fact(less(d, c), self._circle(q, k), self._circle(q, m), *sides)

    @staticmethod
    def lead(q: Pair, k: Pair, m: Pair) -> Node:
        return M.Plus(M.Times(_dot(q, m), cross(q, k)), M.Times(_dot(q, k), cross(q, m)))

    @lemma
    def flanked(self, *terms: Node) -> Argument:
        """Let a query lie between two keys, at angles u and v. The upper is nearer exactly if sin(u - v) > 0."""
        q, k, m, times = terms[:2], terms[2:4], terms[4:], self.times
        (c, s), (d, t) = ((self.cos(q, own), self._sin(q, own)) for own in (k, m))
        inside = M.And(M.Not(less(cross(q, k), 0)), less(cross(q, m), 0))
        yield M.Implies(M.And(_upright(q, k, m), inside), same_sign(M.Minus(d, c), self.lead(q, k, m)))
        yield from (self._angle(*q, *k), self._angle(*q, *m))
        sin = M.Plus(times(d, s), times(c, t))
        known = self._circle(q, k), self._circle(q, m), M.Not(less(s, 0)), less(t, 0)
        yield self.fact(same_sign(M.Minus(d, c), sin), *known)
        f, g = (times(self.scale(q), self.scale(own)) for own in (k, m))
        parts = [_dot(q, k), cross(q, k), _dot(q, m), cross(q, m)]
        multiples = all_equal([c, s, d, t], [times(own, x) for own, x in zip((f, f, g, g), parts, strict=True)])
        yield self.fact(same_sign(sin, self.lead(q, k, m)), less(0, f), less(0, g), multiples, whole=[f, g, *parts])

    @lemma
    def untied(self, a: Node, b: Node, k: Node) -> Argument:
        """No ratio's hash is as near to that of k as to that of k + 1, or else m² + 1 would be a ratio's square."""
        one = M.Int(1)
        lead = self.lead((a, b), (k, one), (shifted(k, 1), one))
        yield M.Implies(less(0, b), M.Not(equal(lead, 0)))
        m = shifted(M.Times(k, shifted(k, 1)), 1)
        x = M.Minus(M.Times(shifted(M.Plus(k, k), 1), a), M.Times(shifted(m, -2), b))
        yield from (self.fact(_pell(m, b, x), equal(lead, 0)), self.fact(less(0, m)), self._irrational(m, b, x))

    @lemma
    def _irrational(self, m: Node, y: Node, x: Node) -> Argument:
        """By descent: if x² = (m² + 1)·y², the same holds of a smaller y."""
        yield M.Not(M.And(less(0, m), less(0, y), _pell(m, y, x)))
        book, one = self.book, M.Int(1)
        solves, _ = book.define(_pell(m, y, x), m, y, x)
        values, somewhere = witness(book, self.logic.apply(solves, m, y, x), [x])
        solvable, _ = book.define(self.logic.apply(solves, m, y, values[x]), m, y)
        least = self.logic.apply(f"first {solvable}", m, one)
        top = substituted(values[x], {y: least})
        yield from (somewhere(), *searched(book, least, [y]), (solves, m, y, x), (solves, m, least, top))
        for size in (top, linear([(-1, top)])):
            smaller = M.Minus(size, M.Times(m, least))
            other = M.Minus(least, M.Times(m, smaller))
            given = less(0, m), less(0, least), M.Not(less(size, 0)), _pell(m, least, top)
            yield self.fact(M.And(less(0, smaller), less(smaller, least), _pell(m, smaller, other)), *given)
            yield from (somewhere({y: smaller, x: other}), (solves, m, smaller, other))
            yield from searched(book, least, [smaller])

    # Whole numbers

    def height(self, *terms: Node) -> Node:
        return self._defined(height(*_like(terms)), _like(terms), terms)

    @lemma
    def parabola(self, a: Node, b: Node, floor: Node, p: Node, q: Node) -> Argument:
        """It rises up to a/b and falls from there on."""
        given = less(0, b), M.LE(M.Times(b, floor), a), less(a, M.Plus(M.Times(b, floor), b))
        ahead = M.Minus(M.Plus(a, a), M.Times(b, shifted(M.Plus(floor, floor), 1)))
        yield M.Implies(M.And(given), unimodal(lambda j: self.height(a, b, j), floor, ahead, p, q))
        yield from (self.book.meaning(self.height(a, b, j)) for j in (p, q, floor, shifted(floor, 1)))
        yield from (self.fact(x, *given) for x in unimodal(lambda j: height(a, b, j), floor, ahead, p, q).args())

    @lemma
    def divides(self, a: Node, b: Node, c: Node) -> Argument:
        """a = c·b exactly if b goes c times into a, with nothing left."""
        q, r, exact = self.logic.apply("//", a, b), self.logic.apply("%", a, b), equal(a, M.Times(c, b))
        yield M.Implies(less(0, b), M.Iff(M.And(equal(r, 0), equal(q, c)), exact))
        given = equal(a, M.Plus(M.Times(b, q), r)), M.Not(less(r, 0)), less(r, b)
        yield from (("//", a, b), self.fact(between(shifted(c, -1), q, c), exact, *given))
        yield self.fact(M.Implies(exact, less(shifted(c, -1), q)), *given)
        yield self.fact(M.Iff(exact, equal(r, 0)), equal(q, c), *given)


def _pell(m: Node, y: Node, x: Node) -> Node:
    return equal(M.Times(x, x), M.Times(shifted(M.Times(m, m), 1), y, y))


def _like(xs: Sequence[Node]) -> list[Node]:
    return [variable(f"@entry {k}", x.get_type()) for k, x in enumerate(xs)]
