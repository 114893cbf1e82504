"""Reasoning about the kernel's sums and searches. Each function gives instances for a lemma to cite."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from ahat.kernel.rules.logic import M, Node, between, choose, equal, less, shifted, variable
from ahat.prove.certify.book import Book, Instance, Proved, Reasons, nodes_in, rebuilding, substituted

_A, _B, _K = (variable(f"@{name}") for name in "abk")


def minimum(a: Node, b: Node) -> Node:
    return choose(less(a, b), a, b)


def maximum(a: Node, b: Node) -> Node:
    return choose(less(a, b), b, a)


def onset(book: Book, fails: Callable[[Node], Node], a: Node, b: Node) -> tuple[Node, list[Instance]]:
    """Induction: if a formula fails at b >= a and not at a, it fails at a place w in a + 1..b and not at w - 1."""
    name, xs = book.define(fails(_K), _K)
    w = book.logic.apply(f"first {name}", *xs, a)
    places = (a, b, w, shifted(w, -1))
    return w, [*((name, *xs, p) for p in places), *((f"first {name}", *xs, a, p) for p in places[1::2])]


def witness(book: Book, formula: Node, xs: Sequence[Node]) -> tuple[dict[Node, Node], Proved]:
    """Terms for some integer variables, and the lemma that a formula holds of them if it does of any values."""
    name, others = book.define(formula, xs[-1])
    k, zero = xs[-1], M.Int(0)
    up, down = (book.logic.apply(f"{end} {name}", *others, zero) for end in ("first", "last"))
    function, rest = book.define(choose(book.logic.apply(name, *others, up), up, down))
    chosen = book.logic.apply(function, *rest)
    there = substituted(formula, {k: chosen})
    reasons = [book.meaning(chosen), *searched(book, up, [k, chosen]), *searched(book, down, [k])]
    values, lemma = {k: chosen}, book.lemma("a choice", M.Implies(formula, there), reasons)
    if xs[:-1]:
        earlier, outer = witness(book, there, xs[:-1])
        values = {**earlier, k: substituted(chosen, earlier)}
        lemma = book.lemma("a choice", M.Implies(formula, substituted(formula, values)), [lemma(), outer()])
    return values, lemma


@dataclass(frozen=True)
class Series:
    """A function whose last argument varies, and the others are fixed."""

    book: Book
    name: str
    xs: tuple[Node, ...]

    @staticmethod
    def of(book: Book, derived: Node) -> "Series":
        """That which an application of `sum`, `first` or `last` goes through."""
        return Series(book, book.name_of(derived).partition(" ")[2], derived.args()[:-1])

    def at(self, k: Node) -> Node:
        return self.book.logic.apply(self.name, *self.xs, k)

    def total(self, lo: Node, hi: Node) -> Node:
        return self.book.logic.total(self.name, self.xs, lo, hi)

    def sum(self, k: Node) -> Node:
        return self.book.logic.apply(f"sum {self.name}", *self.xs, k)

    def defined(self, points: Iterable[Node]) -> list[Instance]:
        return [(self.name, *self.xs, p) for p in points]

    def steps(self, points: Sequence[Node]) -> list[Instance]:
        return [*self.defined(points), *((f"sum {self.name}", *self.xs, p) for p in points)]

    def ordered(self, ends: Iterable[Node]) -> list[Instance]:
        """For a condition: between any two of these, its count does not fall, and rises by at most their distance."""
        return [own for pair in permutations(dict.fromkeys(ends), 2) for own in self.rising(pair)]

    def rising(self, ends: Sequence[Node]) -> list[Instance]:
        """The same from each of these to the next."""
        book, parameters = self.book, self.book.logic.facts[self.name].parameters[:-1]
        general = Series(book, self.name, tuple(parameters))

        def bounded(k: Node) -> Node:
            return between(0, M.Minus(general.sum(k), general.sum(_A)), M.Minus(k, _A))

        def proof() -> Reasons:
            w, reasons = onset(book, lambda k: M.Not(bounded(k)), _A, _B)
            return [*reasons, (f"sum {self.name}", *parameters, w)]

        lemma = book.promise("the order of a count", M.Implies(M.LE(_A, _B), bounded(_B)), proof)
        fixed = dict(zip(parameters, self.xs, strict=True))
        return [lemma({**fixed, _A: a, _B: b}) for a, b in pairwise(ends)]

    def member(self, a: Node, b: Node) -> tuple[Node, list[Instance]]:
        """If the sum at b >= a differs from that at a, the summand is not 0 at this place in a + 1..b."""
        w, reasons = onset(self.book, lambda k: M.Not(equal(self.sum(k), self.sum(a))), a, b)
        return w, reasons + self.steps([w])

    def sums_to(self, lo: Node, hi: Node, partial: Callable[[Node], Node]) -> tuple[Node, list[Instance]]:
        """The sum from lo to hi is `partial` of hi, if that is 0 before lo and rises by the summand at this place."""
        before = shifted(lo, -1)
        w, reasons = onset(
            self.book, lambda k: M.Not(equal(M.Minus(self.sum(k), self.sum(before)), partial(k))), before, hi
        )
        return w, reasons + self.steps([w])


def searched(book: Book, found: Node, points: Iterable[Node]) -> list[Instance]:
    """What a search, which is an application of `first` or `last`, says of some points and of its own result."""
    points = list(points)
    return [*Series.of(book, found).defined([found, *points]), *((*book.meaning(found), p) for p in points)]


def summands(book: Book, term: Node) -> list[Node]:
    """The applications of `sum` of which a term is a linear combination, by cases."""

    def below(x: Node) -> Sequence[Node]:
        return () if x.is_function_application() else x.args()[1:] if x.is_ite() else x.args()

    return [x for x in nodes_in([term], below) if book.name_of(x).startswith("sum ")]


def termwise(book: Book, a: Node, b: Node, at_most: bool = False) -> tuple[Node, list[Instance]]:
    """Two combinations of sums over ranges are equal, or the first is at most the second, unless that fails of the
    summands at this one place. Each sum is cut off at k, and k rises from before all the ranges to after them."""
    sums = list(dict.fromkeys([*summands(book, a), *summands(book, b)]))
    ends = list(dict.fromkeys(own.args()[-1] for own in sums)) or [M.Int(0)]

    def fails(k: Node) -> Node:
        cut = {own: Series.of(book, own).sum(minimum(own.args()[-1], k)) for own in sums}
        x, y = (in_branches(side, cut) for side in (a, b))
        return less(y, x) if at_most else M.Not(equal(x, y))

    w, reasons = onset(book, fails, M.Min(ends), M.Max(ends))
    return w, reasons + [x for own in dict.fromkeys(Series.of(book, own) for own in sums) for x in own.steps([w])]


def in_branches(term: Node, values: dict[Node, Node]) -> Node:
    """A substitution that leaves the tests of choices, and the arguments of functions, as they are."""
    kept = [x.arg(0) if x.is_ite() else x for x in nodes_in([term]) if x.is_ite() or x.is_function_application()]
    return rebuilding(dict(values), set(kept).__contains__)(term)
