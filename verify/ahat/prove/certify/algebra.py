"""Small facts about real numbers. Each shape of fact is proved once, as a statement about polynomials."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, reduce, wraps
from itertools import islice
from math import isqrt
from typing import Any

from flint import fmpq
from pysmt import operators
from pysmt.typing import BOOL, INT, REAL

from ahat.kernel.exact import Real
from ahat.kernel.exact.surd import Monomial, terms_of
from ahat.kernel.rules.logic import M, Node, between, equal, less, linear, real, variable
from ahat.prove.certify.book import Book, Instance, Proved, nodes_in, rebuilding

# A statement, and then the reasons for it. They are looked at only if the certificate needs the statement.
Argument = Iterator[Any]
_BUILT_IN = ("times", "inverse", "inverse root")
_DIGITS = 10**12  # of the bounds on a square root


def lemma(method: Callable[..., Argument]) -> Callable[..., Instance]:
    """The method's statement is proved once for variables, and calling it gives the instance at some terms.

    Its keyword arguments are not terms, and each choice of them is a lemma of its own.
    """

    @wraps(method)
    def instance(self: "Algebra", *terms: Node, **fixed: Any) -> Instance:
        xs = [variable(f"@any {k}", term.get_type()) for k, term in enumerate(terms)]
        if (key := (method, *xs, *fixed.items())) not in self.lemmas:
            self.lemmas[key] = self.book.promise(
                f"the lemma {method.__name__}",
                next(method(self, *xs, **fixed)),
                lambda: islice(method(self, *xs, **fixed), 1, None),
            )
        return self.lemmas[key](dict(zip(xs, terms, strict=True)))

    return instance


def same_sign(a: Node, b: Node) -> Node:
    return M.And(M.Iff(less(0, a), less(0, b)), M.Iff(less(a, 0), less(b, 0)))


def same_order(a: Node, b: Node, c: Node, d: Node) -> Node:
    """a is to b as c is to d: less, equal or greater."""
    return M.And(M.Iff(less(a, b), less(c, d)), M.Iff(less(b, a), less(d, c)))


def total(xs: Sequence[Node]) -> Node:
    return real(linear((1, x) for x in xs))


class Algebra:
    def __init__(self, book: Book) -> None:
        self.book, self.logic = book, book.logic
        self.lemmas: dict[Any, Proved] = {}
        self.relus: set[Node] = set()  # the only choices that `fact` looks into
        self.constant = cache(self._constant)

    def times(self, *xs: Any) -> Node:
        return reduce(lambda x, y: self.logic.apply("times", y, x), reversed(xs))

    def inverse(self, x: Node) -> Node:
        return self.logic.apply("inverse", x)

    def inverse_root(self, x: Any) -> Node:
        return self.logic.apply("inverse root", x)

    def relu(self, x: Node) -> Node:
        self.relus.add(own := M.Ite(less(0, x), x, M.Real(0) if x.get_type() == REAL else M.Int(0)))
        return own

    # Square roots

    def root(self, monomial: Monomial) -> Node:
        """The irrational factor of one of a number's terms."""
        radicand, powers = monomial
        factors = [linear([(radicand, self.inverse_root(radicand))])] * (radicand > 1)
        for atom, halves in powers:
            whole, base = max(halves + 1, 0) // 2, self.constant(atom.value)
            factors += [base] * whole + [self.inverse_root(base)] * (2 * whole - halves)
        return self.times(*factors)

    def _constant(self, x: Real) -> Node:
        return real(linear((c, 1 if own == (1, ()) else self.root(own)) for own, c in terms_of(x).items()))

    def enclosures(self, x: Real) -> list[Instance]:
        """Rational bounds on the roots in a number, by which a linear solver can compare it with others."""
        bounds = {own: isqrt(own[0] * _DIGITS**2) for own in terms_of(x) if own[0] > 1 and not own[1]}
        return [self.fact(between(fmpq(k, _DIGITS), self.root(own), fmpq(k + 1, _DIGITS))) for own, k in bounds.items()]

    # Facts

    def fact(self, formula: Node, *given: Node, whole: Collection[Node] = ()) -> Instance:
        """That a formula follows from some others by arithmetic alone.

        It has to, whatever reals stand for the functions and choices in it, and for the terms that are taken `whole`.
        """

        def is_unknown(x: Node) -> bool:
            if x.is_ite():
                return (x.get_type() != BOOL and x not in self.relus) or x in whole
            return x in whole or x.is_symbol() or (x.is_function_application() and not self._is_built_in(x))

        formula = M.Implies(M.And(given), formula)
        unknowns = [x for x in nodes_in([formula], lambda x: () if is_unknown(x) else x.args()) if is_unknown(x)]
        names = {x: variable(f"@unknown {k}", x.get_type()) for k, x in enumerate(unknowns)}
        # Solvers are slow to see that a product of integers is that of the same reals, so each gets a name.
        equations = []
        for x in nodes_in([formula], lambda own: () if own in names else own.args()):
            if x not in names and _is_whole_product(x):
                for y in (*x.args(), x):
                    if y not in names and not y.is_constant():
                        meaning, names[y] = rebuilding(dict(names))(y), variable(f"@unknown {len(names)}")
                        equations.append(equal(names[y], meaning))
        shape = M.Implies(M.And(equations), rebuilding(dict(names))(formula))
        general = self.book.promise("a fact of arithmetic", shape, lambda: self._by_polynomials(shape))
        return general({name: x for x, name in names.items()})

    def _is_built_in(self, x: Node) -> bool:
        return x.is_function_application() and self.book.name_of(x) in _BUILT_IN

    def _by_polynomials(self, shape: Node) -> list[Instance]:
        """Each use of a built-in function becomes a variable, with its equation. Then the solver is complete."""
        opaque = [x for x in nodes_in([shape]) if x.is_symbol() or self._is_built_in(x)]
        names = {x: variable(f"@real {k}", REAL) for k, x in enumerate(opaque)}
        meanings = [self.book.meaning(x) for x in opaque if x.args()]
        statement = _over_the_reals(M.Implies(M.And(map(self.book.expanded, meanings)), shape), names)
        named = [own.args() for own in nodes_in([shape.arg(0)]) if own.is_equals() and _is_whole_product(own.arg(1))]
        products = [self._as_reals(x, *factors.args()) for x, factors in named]
        values = {name: real(x) for x, name in names.items()}
        return [
            self.book.lemma("a fact about polynomials", statement)(values),
            *meanings,
            *products,
        ]

    @lemma
    def _as_reals(self, product: Node, *factors: Node) -> Argument:
        yield M.Implies(equal(product, M.Times(factors)), equal(real(product), M.Times(map(real, factors))))

    def product(self, a: Node, b: Node, result: Node) -> Instance:
        if a.is_constant() or b.is_constant():
            return "times", a, b
        return self.fact(equal(self.times(a, b), result))

    @lemma
    def monotone(self, scale: Node, x: Node, y: Node) -> Argument:
        """A positive factor keeps the order."""
        yield (claim := M.Implies(less(0, scale), same_order(self.times(scale, x), self.times(scale, y), x, y)))
        yield self.fact(claim)

    def over(self, a: Node, b: Node) -> Node:
        return self.times(a, self.inverse(b))

    @lemma
    def negated(self, x: Node, y: Node) -> Argument:
        """A quotient is that of the negated numbers, and is 0 if the denominator is."""
        zeros = equal(self.over(real(0), real(1)), 0), M.Implies(equal(y, 0), equal(self.over(x, y), 0))
        yield (claim := M.And(equal(self.over(x, y), self.over(*(linear([(-1, z)]) for z in (x, y)))), *zeros))
        yield self.fact(claim)

    @lemma
    def cancelled(self, factor: Node, x: Node, y: Node, a: Node, b: Node) -> Argument:
        """A common factor does not change a quotient."""
        given = less(0, factor), equal(x, self.times(factor, a)), equal(y, self.times(factor, b))
        yield (claim := M.Implies(M.And(given), equal(self.over(x, y), self.over(a, b))))
        yield self.fact(claim)

    @lemma
    def rescaled(self, x: Node, y: Node, a: Node, b: Node, c: Real, d: Real) -> Argument:
        """(c·d·a)/(d·b) = c·(a/b)."""
        given = M.And(equal(x, linear([(c * d, a)])), equal(y, linear([(d, b)])))
        yield (claim := M.Implies(given, equal(self.over(x, y), linear([(c, self.over(a, b))]))))
        yield self.fact(claim)


def _is_whole_product(x: Node) -> bool:
    return bool(x.is_times() and x.get_type() == INT and sum(not y.is_constant() for y in x.args()) > 1)


def _over_the_reals(formula: Node, names: dict[Node, Node]) -> Node:
    """With names for some terms, and with the integers as reals."""
    done = dict(names)
    changed = rebuilding(done)
    for x in nodes_in([formula], lambda own: () if own in names else own.args()):
        if x not in names and (x.is_int_constant() or x.node_type() == operators.TOREAL):
            done[x] = changed(x.arg(0)) if x.args() else real(x)
    return changed(formula)
