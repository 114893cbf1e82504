"""One head in the kernel's logic, and the counts and searches by which derive speaks of its winners."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from ahat.kernel.rules.logic import M, Node, between, equal, less, linear, shifted
from ahat.kernel.rules.runs import I, J
from ahat.kernel.weights import Head
from ahat.logic import build
from ahat.logic.build import ONE, ZERO
from ahat.logic.terms import Op, Term
from ahat.prove.certify.book import Instance, Proved, Reasons
from ahat.prove.certify.reals import HERE, found, ranges_in
from ahat.prove.certify.setting import Known, Replay, Setting, combined
from ahat.prove.certify.sums import Series, maximum, minimum, onset, termwise
from ahat.prove.every.plain import WINNER


class Selectors:
    def __init__(self, setting: Setting, place: str, number: int, head: Head, z: Mapping[str, Known]) -> None:
        self.setting, self.place, self.name, self.head, self.z = setting, place, f"heads[{number}]", head, z
        self.reals, self.book, self.geometry = setting.reals, setting.reals.book, setting.reals.geometry
        self.title, self.oracle = f"{place}.{self.name}", Replay(setting, place)
        self.query, self.key = (
            [combined(form, z, self.book.meaning(self.at(f"{side} {d}", I))) for d, form in enumerate(forms)]
            for side, forms in (("query", head.query), ("key", head.key))
        )
        values = {name: own.value for name, own in z.items()}
        self.selection, self.winners = self.reals.run.derivation.select(head, values, self.oracle.holds)
        self.grounds, self.facts = self.selection.grounds, self.oracle.facts()
        self.lo, self.hi = setting.run.visible(head)
        self.sees, self.located = M.LE(self.lo, self.hi), cache(self._located)

    def at(self, what: str, *positions: Node) -> Node:
        return self.setting.run.at(self.place, f"{self.name} {what}", *positions)

    def claim(self, what: str, formula: Node, by: Callable[[], Reasons]) -> Proved:
        return self.setting.claim(f"{what} of {self.title}", formula, by)

    def visible(self, p: Node) -> Node:
        return between(self.lo, p, self.hi)

    def search(self, what: str, end: str, *positions: Node) -> Node:
        run, start = self.setting.run, self.lo if end == "first" else self.hi
        name = run.name(self.place, f"{self.name} {what}")
        return run.logic.apply(f"{end} {name}", *run.rounds(self.place), I, *positions, start)

    def member(self, part: Term, p: Node) -> Node:
        wins = self.reals.translation.truth(self.reals.run.plain.wins(part, WINNER), {"i": I, WINNER.data[0]: p})
        return M.And(self.visible(p), wins)

    def bounds(self, p: Node) -> list[Instance]:
        """Those by which the selectors' tests of a position were simplified."""
        parts = self.grounds.parts
        sides = [own.halves for own in (*parts, *(part.args[0] for part in parts if part.op is Op.RANK))]
        queries, keys = ([x for own in sides for x in own[k]] for k in (0, 1))
        reals, there = self.reals, {"i": p}
        quotients = *reals.as_searched(queries), *reals.as_searched(keys, there)
        return [*reals.whole_bounds(queries), *reals.whole_bounds(keys, there), *quotients]

    def among(self, parts: Sequence[Term], p: Node) -> Node:
        return M.Or(self.member(part, p) for part in parts)

    def pick(self, part: Term, last: bool = False) -> Node:
        return self.reals.node(self.selection.pick(part, last))

    def _located(self, part: Term) -> Proved:
        """How a selector's count, its first and last winner, and any one winner j are related."""
        reals, count = self.reals, self.selection.count(part)
        first, last, size = self.pick(part), self.pick(part, True), reals.node(count)
        some = M.And(self.member(part, first), self.member(part, last), M.Implies(equal(size, 1), equal(first, last)))
        claim = M.And(
            M.Ite(less(0, size), some, equal(size, 0)),
            M.Implies(self.member(part, J), M.And(less(0, size), between(first, J, last))),
            M.Iff(reals.truth(build.positive(count)), less(0, size)),
            *map(self.setting.run.has, (first, last)),
        )

        def proof() -> Iterator[Instance]:
            counted, reasons = self.as_sum(part, ONE) if count is self.selection.layout.total(part, ONE) else (ZERO, [])
            terms = [counted, *(reals.plain(self.selection.pick(part, end)) for end in (False, True))]
            ranges = dict(own for term in terms for own in ranges_in(reals, term, HERE, but=[part]))
            ends = [reals.translation.number(members.end(end), HERE) for members in ranges for end in (False, True)]
            yield from (found(reals, members, HERE, p) for members in ranges for p in dict.fromkeys([J, *ends]))
            yield from (*reasons, *reals.whole_bounds([count, self.selection.pick(part)]))

        return self.claim("the ends of the winners", claim, proof)

    # Sums over the visible positions

    def total(self, series: Series) -> Node:
        return self.book.logic.total(series.name, series.xs, self.lo, self.hi)

    def induction(self, what: str, claim: Callable[[Node], Node], step: Callable[[Node], Reasons]) -> Instance:
        """A claim about the sums up to k holds at hi, since it does before lo, and `step` takes it to any k."""

        def proof() -> Reasons:
            w, reasons = onset(self.book, lambda k: M.Not(claim(k)), shifted(self.lo, -1), self.hi)
            return [*reasons, *step(w)]

        return self.claim(what, M.Implies(self.sees, claim(self.hi)), proof)()

    def up_to(self, series: Series, k: Node) -> Node:
        return M.Minus(series.sum(k), series.sum(shifted(self.lo, -1)))

    def as_sum(self, part: Term, summand: Term) -> tuple[Term, list[Instance]]:
        """A total as a plain sum, and why that equals the closed form that derive or the search may have for it."""
        reals, total = self.reals, build.total_over(part, summand)
        own = ZERO if total is ZERO else reals.run.plain.as_sum(total)
        if (weights := self.selection.layout.by_region(total)) is None:
            if (closed := reals.run.closed_forms.get(own)) is None:
                return own, []
            counts = [found(reals, *members, J) for members in ranges_in(reals, own, HERE, but=[part, summand])]
            return own, [reals.certified.fact("a closed form", build.equal(own, closed))(), *counts]
        series, ours = (
            reals.translation.series("i", reals.plain(total.args[1]), HERE),
            reals.translation.number(own, HERE),
        )

        def proof() -> Reasons:
            return [self._by_regions(series, weights), *termwise(self.book, self.total(series), ours)[1]]

        claim = equal(ours, reals.node(self.selection.layout.total(part, summand)))
        return own, [self.claim("a closed form", claim, proof)()]

    def _by_regions(self, series: Series, weights: Sequence[int]) -> Instance:
        """The summand is constant in each region."""
        layout = self.selection.layout
        ends = self.reals.nodes([build.subtract(layout.first, ONE), *layout.ends])

        def claim(k: Node) -> Node:
            sizes = (M.Minus(minimum(k, b), maximum(shifted(self.lo, -1), a)) for a, b in pairwise(ends))
            return equal(
                self.up_to(series, k), linear(zip(weights, (maximum(x, M.Int(0)) for x in sizes), strict=True))
            )

        return self.induction("a count of regions", claim, lambda w: series.steps([w]))
