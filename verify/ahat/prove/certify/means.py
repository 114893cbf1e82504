"""What a head brings back: the kernel's mean over the winners is what derive gathered."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from flint import fmpq

from ahat.derive import piecewise
from ahat.derive.attention import agree, are_few, as_summand, first_alike, gather
from ahat.derive.piecewise import TooManyCases, Value, leaves, to_term
from ahat.kernel.exact import Real, Surd
from ahat.kernel.rules.logic import M, Node, between, choose, equal, less, linear, number, real, shifted
from ahat.kernel.rules.runs import I, J
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.terms import Op, Term
from ahat.prove.certify.book import Instance, Reasons, at
from ahat.prove.certify.heads import Attending
from ahat.prove.certify.reals import HERE, found, ranges_in
from ahat.prove.certify.setting import Known, combined
from ahat.prove.certify.sums import Series, termwise


class Means(Attending):
    def series(self, what: str) -> Series:
        applied = self.at(what, I, J)
        return Series(self.book, self.book.name_of(applied), applied.args()[:-1])

    @cached_property
    def _values(self) -> dict[str, Known]:
        """As derive gathered them: by cases, or each as one term if those are too many."""
        values = {name: combined(form, self.z) for name, form in self.head.write.items()}
        try:
            self._gather(values)
        except TooManyCases:
            return {name: own._replace(value=to_term(own.value)) for name, own in values.items()}
        return values

    def _gather(self, values: Mapping[str, Known]) -> dict[str, Value]:
        means = gather(self.selection, self.winners, [own.value for own in values.values()])
        return dict(zip(values, means, strict=True))

    @cached_property
    def _gathered(self) -> dict[str, Value]:
        return self._gather(self._values)

    def mean(self, channel: str) -> Instance:
        result, node, parts = self._gathered[channel], self.at(f"mean {channel}", I), self.winners.parts
        own, brings = self._values[channel], self.series(f"brings {channel}")

        def proof() -> Iterator[Instance]:
            points, reasons = self.some_winner()
            yield from (self.book.meaning(node), *reasons, *self.reals.constant_hashes(result))
            if self.winners.position is not None or are_few(self.selection, parts):
                yield from self._of_few(own, brings, points)
            elif agree(self.selection, parts, [x.value for x in self._values.values()]):
                yield from self._of_equal(own, brings, *points)
            else:
                yield from self._of_many(own, brings, points)
            yield from (*self.oracle.facts(), ("inverse", real(0)), ("times", self.total(brings), real(0)))

        return self.claim(f"the mean for {channel}", self.reals.holds(node, result), proof)()

    # One winner in each part

    def _of_few(self, own: Known, brings: Series, points: Sequence[Node]) -> Iterator[Instance]:
        yield from (self._supported(series, points) for series in (brings, self.series("wins")))
        for count in range(1, len(points) + 1):
            yield from (("inverse", real(count)), ("times", self.total(brings), real(fmpq(1, count))))
        for p in points:
            yield from (*brings.defined([p]), *at(own.reasons, {I: p}))
        picks = [self.winners.position] if self.winners.position else [*map(self.selection.pick, self.winners.parts)]
        for position in picks + [ZERO] * (len(picks) > 1):  # of two winners, one may be known to be the start token
            yield from self.reals.fetched(own.value, position)
        yield from (self.located(part)({J: p}) for part in self.winners.parts for p in points)

    def _supported(self, series: Series, points: Sequence[Node]) -> Instance:
        """A sum over the winners has a summand for each of a few points."""

        def claim(k: Node) -> Node:
            counts = [
                M.And(between(self.lo, p, k), *(M.Not(equal(p, q)) for q in points[:m])) for m, p in enumerate(points)
            ]
            summands = [self.book.logic.apply(series.name, *series.xs, p) for p in points]
            return equal(
                self.up_to(series, k), linear((1, choose(x, y, 0)) for x, y in zip(counts, summands, strict=True))
            )

        def alone() -> Iterator[Instance]:
            yield from (self.winning(), *self.oracle.facts(), *(self.located(part)() for part in self.winners.parts))

        only = self.claim("the few winners", M.Implies(self.at("wins", I, J), M.Or(equal(J, p) for p in points)), alone)
        return self.induction("the sum over few winners", claim, lambda w: [*series.steps([w]), only({J: w})])

    # Many winners

    @cached_property
    def _positive(self) -> Instance:
        wins = self.series("wins")

        def proof() -> Iterator[Instance]:
            points, reasons = self.some_winner()
            yield from (*reasons, *((f"sum {wins.name}", *wins.xs, p) for p in points))
            for p in points:
                yield from (*wins.ordered([shifted(self.lo, -1), shifted(p, -1)]), *wins.ordered([p, self.hi]))

        return self.claim("the number of winners", M.Implies(self.sees, less(0, self.total(wins))), proof)()

    def _proportional(self, brings: Series, factor: Node, other: Series, step: Callable[[Node], Reasons]) -> Instance:
        """A factor comes out of a sum. `step` says that it does of the summand at a position."""
        times = self.geometry.times

        def proof(w: Node) -> Iterator[Instance]:
            before, summand = (
                self.up_to(other, shifted(w, -1)),
                number(self.book.logic.apply(other.name, *other.xs, w)),
            )
            split = equal(times(factor, M.Plus(before, summand)), M.Plus(times(factor, before), times(factor, summand)))
            yield from (*brings.steps([w]), *other.steps([w]), *step(w), *(("times", factor, real(x)) for x in (0, 1)))
            yield self.geometry.fact(split, whole=[factor, before])

        return self.induction(
            "a common factor", lambda k: equal(self.up_to(brings, k), times(factor, self.up_to(other, k))), proof
        )

    def _all_have(self, brings: Series, value: Node, step: Callable[[Node], Reasons]) -> Iterator[Instance]:
        """The mean of equal values is that value."""
        geometry, wins = self.geometry, self.series("wins")
        count = self.total(wins)
        yield from (self._positive, self._proportional(brings, value, wins, step))
        mean = geometry.times(geometry.times(value, count), geometry.inverse(count))
        yield geometry.fact(equal(mean, value), less(0, count), whole=[value])

    def _of_equal(self, own: Known, brings: Series, p: Node) -> Iterator[Instance]:
        """Two winners have the same key, and so the same first position with that key, whose value both have."""
        reals, (part,) = self.reals, self.winners.parts
        alike = first_alike(part)

        def same() -> Iterator[Instance]:
            scopes = [{"i": x} for x in (J, p)]
            yield from (self.winning(), *self.some_winner()[1])
            for scope, other in (scopes, scopes[::-1]):
                yield from at([*own.reasons, *self.oracle.facts()], {I: scope["i"]})
                yield from (*reals.fetched(own.value, POSITION, scope), *reals.constant_hashes(self._fetched(own)))
                for members, _ in ranges_in(reals, reals.plain(alike), HERE, but=[part]):
                    yield from (found(reals, members, scope, x) for x in (scope["i"], reals.node(alike, other)))

        value = reals.value(own.value, {"i": p})
        lemma = self.claim(
            "the winners' values",
            M.Implies(self.at("wins", I, J), equal(reals.value(own.value, {"i": J}), value)),
            same,
        )
        yield from self._all_have(brings, value, lambda w: [lemma({J: w}), *at(own.reasons, {I: w})])
        yield from (*at(own.reasons, {I: p}), *reals.fetched(own.value, self.selection.pick(part)))

    def _fetched(self, own: Known) -> Value:
        return next(self._gathered[name] for name, x in self._values.items() if x is own)

    def _of_many(self, own: Known, brings: Series, points: Sequence[Node]) -> Iterator[Instance]:
        reals, geometry, layout = self.reals, self.geometry, self.selection.layout
        yield from (x for p in points for x in at(own.reasons, {I: p}))
        if not piecewise.varies(own.value):
            yield from self._all_have(brings, reals.value(own.value), lambda w: at(own.reasons, {I: w}))
            return
        c, top, bottom = as_summand(own.value)
        count, total = self._totalled(ONE), self._totalled(to_term(top))
        yield from (self._positive, self._counted)
        scale = build.scale(c, build.quotient(ONE, bottom))
        if scale.op is Op.CONST and not isinstance(scale.data, Surd):
            yield self._summed(self.total(brings), scale.data, to_term(top), own.reasons)
            numerator = real(linear([(scale.data, reals.node(total))]))
        else:
            name, xs = self.book.define(choose(self.at("wins", I, J), reals.value(top, {"i": J}), real(0)), J)
            other, factor = Series(self.book, name, tuple(xs)), reals.value(scale)
            premises = [x for leaf in leaves(own.value) for x in reals.premises([leaf], opened=False)[0]]
            multiples = [
                geometry.fact(equal(reals.node(x), geometry.times(factor, reals.node(y))), *premises)
                for x, y in leaves(piecewise.together([own.value, top]))
            ]
            yield self._proportional(brings, factor, other, lambda w: at([*own.reasons, *multiples], {I: w}))
            yield self._summed(self.total(other), 1, to_term(top), [])
            numerator = geometry.times(factor, reals.node(total))
            yield from [geometry.fact(less(0, reals.node(bottom)), *premises)] * (bottom is not ONE)
        size = build.add(build.negate(layout.sees(self.head.mask)), count)
        result = build.scale(c, build.quotient(total, build.multiply(size, bottom)))
        mean = geometry.times(numerator, geometry.inverse(reals.node(size)))
        yield geometry.fact(reals.holds(mean, result), *(less(0, reals.node(x)) for x in (size, bottom)))

    def _totalled(self, summand: Term) -> Term:
        return build.add(*(self.selection.layout.total(part, summand) for part in self.winners.parts))

    @cached_property
    def _counted(self) -> Instance:
        """The number of winners."""
        return self._summed(self.total(self.series("wins")), 1, ONE, [])

    def _summed(self, ours: Node, c: Real, summand: Term, step: Sequence[Instance]) -> Instance:
        """One of the kernel's sums is c times derive's totals, since the summands agree."""
        reals = self.reals

        def proof() -> Iterator[Instance]:
            sums = [self.as_sum(part, summand) for part in self.winners.parts]
            yield from (x for _, reasons in sums for x in reasons)
            w, reasons = termwise(self.book, ours, linear((c, reals.translation.number(x, HERE)) for x, _ in sums))
            yield from (
                *reasons,
                self.winning({J: w}),
                *self.bounds(w),
                *reals.as_searched([summand], {"i": w}),
                *at(step, {I: w}),
                *reals.whole_bounds([summand], {"i": w}),
            )

        return self.claim("a total", equal(ours, linear([(c, reals.node(self._totalled(summand)))])), proof)()
