"""Lemmas about products, quotients and bits. Each function gives instances for a lemma to cite.

A solver multiplies polynomials out. With these instances it can then take each monomial for an unknown of its own.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from pysmt.typing import REAL

from ahat.kernel.rules.logic import M, Node, between, equal, less, shifted, variable
from ahat.prove.certify.book import Book, Instance, Reasons
from ahat.prove.certify.sums import maximum, minimum

_A, _B, _C, _Q, _R = (variable(f"@{name}") for name in "abcqr")
_X, _Y = variable("@x", REAL), variable("@y", REAL)
_ZERO = M.Int(0)


class Nonlinear:
    def __init__(self, book: Book) -> None:
        self.book = book

    def _digits(self, a: Node, b: Node) -> tuple[Node, Node]:
        return self.book.logic.apply("//", a, b), self.book.logic.apply("%", a, b)

    def _cite(self, title: str, formula: Node, values: dict[Node, Node], by: Callable[[], Reasons]) -> Instance:
        return self.book.promise(title, formula, by)(values)

    def _spread(self, b: Node, c: Node) -> Instance:
        """A positive multiple of a positive number is at least that number."""
        formula = M.Implies(M.And(less(0, _B), less(0, _C)), M.LE(_B, M.Times(_B, _C)))
        return self._cite("a positive multiple", formula, {_B: b, _C: c}, list)

    def signs(self, a: Node, b: Node) -> Instance:
        """The sign of a product."""
        product = M.Times(_A, _B)
        same = M.Or(M.And(less(0, _A), less(0, _B)), M.And(less(_A, 0), less(_B, 0)))
        formula = M.And(M.Iff(less(0, product), same), M.Iff(equal(product, 0), M.Or(equal(_A, 0), equal(_B, 0))))
        return self._cite("the sign of a product", formula, {_A: a, _B: b}, list)

    def ratio(self, a: Node, b: Node) -> Instance:
        """Dividing by a positive real number keeps the sign."""
        own = M.Times(_X, self.book.logic.apply("inverse", _Y))
        formula = M.Implies(less(0, _Y), M.And(M.Iff(less(0, own), less(0, _X)), M.Iff(less(own, 0), less(_X, 0))))
        return self._cite("the sign of a ratio", formula, {_X: a, _Y: b}, lambda: [("inverse", _Y)])

    def _named(self, factors: Sequence[Node]) -> Node:
        """A product as a function. Z3 would cancel a common factor from an equation between two products."""
        xs = [variable(f"@factor {k}") for k in range(len(factors))]
        return self.book.logic.apply(self.book.define(reduce(M.Times, xs), *xs)[0], *factors)

    def congruent(self, old: Sequence[Node], new: Sequence[Node]) -> Instance:
        """Equal factors have equal products."""
        xs, ys = ([variable(f"@{name}{k}") for k in range(len(old))] for name in "ab")
        named = self._named(xs), self._named(ys)
        both = (equal(named[0], reduce(M.Times, own)) for own in (xs, ys))
        formula, values = M.Implies(M.And(map(equal, xs, ys)), M.And(both)), zip([*xs, *ys], [*old, *new], strict=True)
        return self._cite("equal factors", formula, dict(values), lambda: [self.book.meaning(x) for x in named])

    def bounds(self, a: Node, b: Node) -> Instance:
        """A remainder lies from 0 to short of the divisor, and a quotient from 0 to the dividend or its negative."""
        (q, r), opposite = self._digits(_A, _B), M.Minus(_ZERO, _A)
        above, below = (between(minimum(x, _ZERO), q, maximum(x, _ZERO)) for x in (_A, opposite))
        above, below = M.And(above, between(0, r, shifted(_B, -1))), M.And(below, between(shifted(_B, 1), r, 0))
        formula = M.Ite(less(0, _B), above, M.Ite(less(_B, 0), below, M.And(equal(q, 0), equal(r, 0))))

        def proof() -> Reasons:
            spread = [self.signs(shifted(_B, x), shifted(q, y)) for x in (-1, 1) for y in (0, 1)]
            return [("//", _A, _B), *spread]

        return self._cite("the bounds of a quotient", formula, {_A: a, _B: b}, proof)

    def cleared(self, a: Node, b: Node, level: Node) -> Instance:
        """For b > 0, a // b is below a level exactly if a is below that multiple of b."""
        q, _ = self._digits(_A, _B)
        formula = M.Implies(less(0, _B), M.Iff(less(q, _C), less(_A, M.Times(_C, _B))))

        def proof() -> Reasons:
            return [("//", _A, _B), self._spread(_B, M.Minus(_C, q)), self._spread(_B, M.Minus(shifted(q, 1), _C))]

        return self._cite("a quotient and a level", formula, {_A: a, _B: b, _C: level}, proof)

    def unique(self, a: Node, b: Node, q: Node, r: Node) -> Instance:
        """If a = b·q + r and 0 <= r < b, then q and r are the quotient and the remainder."""
        own = self._digits(_A, _B)
        divided = M.And(equal(_A, M.Plus(M.Times(_B, _Q), _R)), between(0, _R, shifted(_B, -1)))
        formula = M.Implies(divided, M.And(equal(own[0], _Q), equal(own[1], _R)))

        def proof() -> Reasons:
            levels = [self.cleared(_A, _B, level) for level in (_Q, shifted(_Q, 1))]
            return [("//", _A, _B), *levels, self.congruent([_B, own[0]], [_B, _Q])]

        return self._cite("a quotient and its remainder", formula, {_A: a, _B: b, _Q: q, _R: r}, proof)

    def ordered(self, a: Node, c: Node, b: Node) -> Instance:
        """For b > 0, numbers are in the order of their quotients by b, and then of their remainders."""
        (q, r), (s, t) = self._digits(_A, _B), self._digits(_C, _B)
        alike = M.Ite(equal(q, s), equal(M.Minus(_A, _C), M.Minus(r, t)), M.Iff(less(q, s), less(_A, _C)))
        ranges = [between(0, x, shifted(_B, -1)) for x in (r, t)]
        formula = M.Implies(less(0, _B), M.And(alike, M.Implies(equal(_A, _C), equal(q, s)), *ranges))

        def proof() -> Reasons:
            levels = [self.cleared(_A, _B, s), self.cleared(_C, _B, q)]
            return [("//", _A, _B), ("//", _C, _B), *levels, self.congruent([_B, q], [_B, s])]

        return self._cite("the order of quotients", formula, {_A: a, _B: b, _C: c}, proof)

    def multiple(self, a: Node, b: Node, times: Node) -> Instance:
        """For b > 0, b·(a // b) is a less the remainder. Both sides are multiplied by `times`."""
        q, r = self._digits(_A, _B)
        sides = [_C, M.Times(_B, q)], [_C, M.Minus(_A, r)]
        formula = M.Implies(less(0, _B), M.And(equal(self._named(sides[0]), M.Times(own)) for own in sides))
        values = {_A: a, _B: b, _C: times}
        return self._cite("a multiple of a quotient", formula, values, lambda: [("//", _A, _B), self.congruent(*sides)])

    def bit(self, a: Node, k: int) -> Instance:
        """For k >= 1, the k-th bit of a number from 0 on is set if its quotient by 2**(k - 1) is odd."""
        quotient = self._digits(_A, M.Int(2 ** (k - 1)))[0]
        odd = M.And(M.LE(_ZERO, _A), equal(self._digits(quotient, M.Int(2))[1], 1))

        def proof() -> Reasons:
            return [("bit", _A, M.Int(k)), *([self.bit(self._digits(_A, M.Int(2))[0], k - 1)] if k > 1 else [])]

        return self._cite("a bit", M.Iff(self.book.logic.apply("bit", _A, M.Int(k)), odd), {_A: a}, proof)
