"""Proves the search's lemmas about counts and searches from the kernel's two rules for them."""

from collections.abc import Iterable, Sequence
from functools import cache

from ahat.kernel.rules.logic import M, Node, less, shifted, variable
from ahat.logic.terms import Op, Term, subterms
from ahat.prove.certify.arithmetic import Nonlinear
from ahat.prove.certify.book import Instance, Proved
from ahat.prove.certify.sums import Series, in_branches, minimum, onset, searched, summands, termwise
from ahat.prove.certify.translation import Translation, scope_of
from ahat.prove.every import rules
from ahat.prove.every.rules import Lemma, Prefix, Range
from ahat.prove.every.smt import Scope


class Stock:
    def __init__(self, translation: Translation) -> None:
        self.own, self.book = translation, translation.book
        self.arithmetic = Nonlinear(self.book)
        self._count, self._bounds = cache(self._of_count), cache(self._bounds_of)

    def reasons(self, lemma: Lemma, scope: Scope) -> list[Instance]:
        """For a lemma whose variables have the values in the scope."""
        number = self.own.number
        variables = [scope[x.data[0]] for x in (rules.POINT, rules.A, rules.B, rules.K) if x.data[0] in scope]
        match lemma.rule:
            case "letter":
                return []
            case "bounds" | "count":
                return self.bounds(lemma.triggers, scope)
            case "found" | "search":
                return self.members(lemma.of[0], scope, variables)[1]
            case "counting":
                return self._counting(lemma.of[0], scope, number(lemma.points[0], scope), lemma.points[0])
            case "comparison":
                larger, smaller = lemma.of
                theirs = {name: scope[f"{name}'"] for name in smaller.count.free}
                return self._comparison(larger, scope, smaller, theirs, lemma.points[0])
            case "prefix_bounds" | "monotony" | "prefix_order" | "step" | "arrival":
                return self.prefix(lemma.of[0], lemma.term, scope, variables or [self.own.words.n])
            case "division":
                return self._division(variables, scope[rules.D.data[0]])
        return self.own.reasons(lemma, scope)

    def _division(self, dividends: Sequence[Node], d: Node) -> list[Instance]:
        """Each quotient, and the difference of two, is set against the small numbers."""
        quotients = [self.book.logic.apply("//", a, d) for a in dividends]
        q = M.Minus(*quotients[::-1]) if quotients[1:] else quotients[0]
        signs = [self.arithmetic.signs(shifted(d, x), shifted(q, k)) for x in (0, -1) for k in range(-2, 3)]
        return [*(("//", a, d) for a in dividends), *signs]

    def literally(self, binder: Term, scope: Scope) -> list[Instance]:
        """Why a count or its test, which may be read off prefix counts, is that of its own condition over its range."""
        count = binder.args[0] if binder.op is Op.POS else binder
        reasons = self.bounds(count.args[:2], scope)
        members = Range(count.data, *count.args)
        if count.op is Op.SUM and members.condition.boolean and rules.as_prefixes(members):
            if binder.op is Op.POS:
                return reasons + (self.members(members, scope)[1] if count.free else [])
            reasons += termwise(self.book, self.own.number(count, scope), self.own.total(count, scope))[1]
        return reasons

    def reaching(self, prefix: Prefix, level: Node, a: Node, b: Node) -> Instance:
        """A count that reaches a positive level by b has it at a exactly from that member on. It is never negative,
        and does not fall from a to b."""
        level_, a_, b_ = (variable(f"@{name}") for name in ("level", "a", "b"))
        here, there = (self.own.number(prefix.count, {rules.K.data[0]: x}) for x in (a_, b_))
        nth, scope = prefix.nth(rules.B), {rules.B.data[0]: level_}
        reached = M.Iff(M.LE(level_, here), M.LE(self.own.number(nth, scope), a_))
        rises = M.And(M.LE(M.Int(0), here), M.Implies(M.LE(a_, b_), M.LE(here, there)))
        claim = M.And(rises, M.Implies(M.And(less(0, level_), M.LE(level_, there)), reached))

        def proof() -> list[Instance]:
            found = self.search(nth, scope)
            return searched(self.book, found, [a_, b_]) + self.own.counted(prefix).ordered([M.Int(-1), a_, b_, found])

        return self.book.promise("where a count reaches a level", claim, proof)({level_: level, a_: a, b_: b})

    def search(self, term: Term, scope: Scope) -> Node:
        """The kernel's search behind a term's."""
        if term.op is Op.AT:
            return self.search(term.args[0], self.own.inside(term, scope))
        if ranked := rules.as_nth(term):
            term = self.own.canonical(ranked).nth(rules.B)
        return self.own.search(Range(term.data[0], *term.args), term.data[1], scope)[1]

    def members(self, members: Range, scope: Scope, points: Sequence[Node] = ()) -> tuple[list[Node], list[Instance]]:
        """Ties a range's count, its ends and whether it has a member to each other, and to some points.

        It returns those points too, with the first and last member and one that a positive count gives.
        """
        book, ends = self.book, [self.own.search(members, last, scope)[1] for last in (False, True)]
        sums, points, reasons = (
            summands(book, self.own.number(members.count, scope)),
            [*points, *ends],
            list[Instance](),
        )
        if sums:
            counted, places = Series.of(book, sums[0]), [own.args()[-1] for own in sums]
            # Those of a difference of two prefix counts are its end, -1, its start and -1 again.
            member, reasons = counted.member(M.Max(places[1:]), places[0])
            reasons += counted.steps(points) + counted.ordered([*places, *points, *(shifted(p, -1) for p in points)])
            points.append(member)
        return points, reasons + [x for end in ends for x in searched(book, end, points)]

    def _counting(self, members: Range, scope: Scope, gap: Node, gap_term: Term) -> list[Instance]:
        """No member lies outside the first and the last, and between them the count lags only from a gap on."""
        book, counted = self.book, self.own.series(members.name, members.condition, scope)
        (first, last, _), reasons = self.members(members, scope)
        lo, hi = (self.own.number(end, scope) for end in (members.lo, members.hi))
        before = shifted(first, -1)

        def lags(k: Node) -> Node:
            return less(M.Minus(counted.sum(k), counted.sum(before)), M.Minus(k, before))

        found = [counted.member(shifted(lo, -1), before), counted.member(last, hi), onset(book, lags, before, last)]
        points, missing = [w for w, _ in found], self.search(gap_term, scope)
        reasons += [x for _, own in found for x in own] + counted.steps(points) + counted.defined([gap, missing])
        reasons += searched(book, first, points) + searched(book, last, points)
        reasons += counted.steps([first, last]) + counted.rising([before, first, shifted(last, -1)])
        reasons += counted.rising([before, shifted(gap, -1)]) + counted.rising([gap, last]) + counted.steps([gap])
        reasons += counted.rising([before, last]) + self.literally(members.count, scope)
        return reasons + searched(book, missing, points[2:])

    def _comparison(self, larger: Range, here: Scope, smaller: Range, there: Scope, extra: Term) -> list[Instance]:
        """Up to k, the first count less the second falls behind or stays, unless the first has a member of its own."""
        book, number = self.book, self.own.number
        counts = number(larger.count, here), number(smaller.count, there)
        sums = [summands(book, count) for count in counts]
        (_, spare, *_), reasons = self.members(smaller, there)
        ends = [own.args()[-1] for side in sums for own in side]

        def up_to(side: int, k: Node) -> Node:
            return in_branches(counts[side], {x: Series.of(book, x).sum(minimum(x.args()[-1], k)) for x in sums[side]})

        def exceeds(k: Node) -> Node:
            lead = M.Minus(up_to(0, k), up_to(1, k))
            if larger == smaller:
                has = larger.has(rules.POINT)
                counts_spare = M.And(
                    less(0, counts[1]), M.LE(spare, k), M.Not(self.own.truth(has, {**here, "@point": spare}))
                )
                lead = M.Plus(lead, M.Ite(counts_spare, M.Int(1), M.Int(0)))
            return less(0, lead)

        w, more = onset(book, exceeds, M.Min(ends), M.Max(ends))
        more += [x for side in sums for total in side for x in Series.of(book, total).steps([w])]
        return reasons + more + searched(book, self.search(extra, here), [w])

    def prefix(self, prefix: Prefix, term: Term, scope: Scope, points: Sequence[Node]) -> list[Instance]:
        """For what a term says of a prefix count, and of its n-th member, at some points."""
        counted, places = self.own.counted(prefix), [*points, M.Int(0)]
        ranked = [self.search(x, own) for x, own in self.applied([term], scope) if x.op is Op.FIND and rules.as_nth(x)]
        places += ranked
        around = [*places, *(shifted(p, -1) for p in places), M.Int(-1)]
        reasons = counted.steps(places) + [x for found in ranked for x in searched(self.book, found, around)]
        return reasons + (counted.ordered(around) if prefix.summand.boolean else [])

    def applied(
        self, terms: Iterable[Term], scope: Scope, seen: set[object] | None = None
    ) -> Iterable[tuple[Term, Scope]]:
        """The counts, searches and states at the top of some terms, each with the values of its variables."""

        def below(own: Term) -> Sequence[Term]:
            if own.op in (Op.AT, Op.FETCH):
                return own.args[1:]
            return own.args[:2] if own.op in (Op.SUM, Op.FIND) else own.args

        seen = set() if seen is None else seen

        def is_new(own: Term) -> bool:
            key, known = (own, *(scope[name] for name in own.free)), len(seen)
            seen.add(key)
            return len(seen) > known

        for own in subterms(filter(is_new, terms), lambda own: filter(is_new, below(own))):
            if own.op in (Op.AT, Op.FETCH):
                yield from self.applied(own.args[:1], self.own.inside(own, scope), seen)
            elif own.op in (Op.SUM, Op.FIND, Op.STATE, Op.DIV, Op.MOD, Op.QUOT):
                yield own, scope

    def _of_count(self, count: Term) -> Proved:
        """It is never negative, and is positive exactly if a search finds a member."""
        members, scope, own = Range(count.data, *count.args), scope_of(count), self.own.node(count)
        claim = M.And(M.LE(M.Int(0), own), M.Iff(self.own.truth(members.exists, scope), less(0, own)))

        def proof() -> list[Instance]:
            if rules.is_prefix_count(count):
                return self.own.counted(Prefix(count.args[2])).rising([M.Int(-1), *scope.values()])
            return self.members(members, scope)[1]

        return self.book.promise("the sign of a count", claim, proof)

    def bounds(self, terms: Iterable[Term], scope: Scope) -> list[Instance]:
        """What the simplifier takes for granted of the counts and quotients in some terms."""
        applied = self.applied(terms, scope)
        return [x for term, own in applied for x in self._bounds(term, *(own[name] for name in term.free))]

    def _bounds_of(self, term: Term, *values: Node) -> list[Instance]:
        scope = dict(zip(term.free, values, strict=True))
        if term.op in (Op.DIV, Op.MOD) and term.args[1].op is not Op.CONST:
            return [self.arithmetic.bounds(*(self.own.number(x, scope) for x in term.args))]
        if term.op is Op.QUOT and 0 in (term.lo, term.hi):
            return [self.arithmetic.ratio(*(self.own.real(x, scope) for x in term.args))]
        if term.op is Op.SUM and term.args[2].boolean:
            return [self._count(term)({variable(name): value for name, value in scope.items()})]
        if term.op is Op.SUM and 0 in (term.lo, term.hi):
            total, zero = self.own.number(term, scope), M.Int(0)
            w, reasons = termwise(self.book, *((zero, total) if term.lo == 0 else (total, zero)), at_most=True)
            return reasons + self.bounds([term.args[2]], {**scope, term.data: w})
        return []
