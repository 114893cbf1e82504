"""Where a head attends: the kernel's winners are those that derive found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise

from ahat.derive import piecewise
from ahat.derive.attention import attends
from ahat.derive.hashes import Class, Ratio
from ahat.derive.norm import as_constant, square_length
from ahat.derive.piecewise import Value, combine, leaves, lift
from ahat.derive.signs import without_scale
from ahat.derive.winners import same_ratio, unhashed
from ahat.kernel.exact import sqrt
from ahat.kernel.rules.logic import M, Node, alike, between, equal, less, linear, shifted
from ahat.kernel.rules.runs import I, J, K
from ahat.kernel.weights import Head
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.probes import OTHER
from ahat.logic.terms import Op, Term
from ahat.prove.certify.algebra import same_order, same_sign, total
from ahat.prove.certify.book import Instance, Proved, Reasons, at, substituted
from ahat.prove.certify.geometry import all_equal, cross, height, unimodal
from ahat.prove.certify.reals import HERE, found, ranges_in
from ahat.prove.certify.setting import Known, Replay, Setting, combined
from ahat.prove.certify.sums import Series, maximum, minimum, onset, searched, termwise, witness
from ahat.prove.every.plain import WINNER


def _at_other(value: Value) -> list[Term]:
    """A value's leaves at position j, with each atom moved by itself."""
    parts = map(build.parts, leaves(value))
    return [build.linear(((c, build.at(x, OTHER)) for x, c in atoms.items()), constant) for constant, atoms in parts]


class Attending:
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

    # Selectors

    def member(self, part: Term, p: Node) -> Node:
        wins = self.reals.translation.truth(self.reals.run.plain.wins(part, WINNER), {"i": I, WINNER.data[0]: p})
        return M.And(self.visible(p), wins)

    def bounds(self, p: Node) -> list[Instance]:
        """Those by which the selectors' tests of a position were simplified."""
        sides = [part.halves for part in self.grounds.parts]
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

    def _induction(self, what: str, claim: Callable[[Node], Node], step: Callable[[Node], Reasons]) -> Instance:
        """A claim about the sums up to k holds at hi, since it does before lo, and `step` takes it to any k."""

        def proof() -> Reasons:
            w, reasons = onset(self.book, lambda k: M.Not(claim(k)), shifted(self.lo, -1), self.hi)
            return [*reasons, *step(w)]

        return self.claim(what, M.Implies(self.sees, claim(self.hi)), proof)()

    def _up_to(self, series: Series, k: Node) -> Node:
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
                self._up_to(series, k), linear(zip(weights, (maximum(x, M.Int(0)) for x in sizes), strict=True))
            )

        return self._induction("a count of regions", claim, lambda w: series.steps([w]))

    # Scores

    @cached_property
    def _products(self) -> list[Instance]:
        """The score of j, multiplied out."""
        reasons = [self.book.meaning(self.at("score", I, J))]
        for query, key in zip(self.query, self.key, strict=True):
            reasons += (*query.reasons, *at(key.reasons, {I: J}))
            if piecewise.varies(key.value) or query.value is ZERO:
                reasons += (x for leaf in _at_other(key.value) for x in self.reals.products(query.value, leaf))
        return reasons

    def _varying(self) -> list[int]:
        pairs = enumerate(zip(self.query, self.key, strict=True))
        return [d for d, (query, key) in pairs if query.value is not ZERO and piecewise.varies(key.value)]

    def _hash_at(self, ratio: Ratio, p: Node) -> list[Node]:
        return self.reals.nodes(ratio, {"i": p})

    @cached_property
    def _joined(self) -> Proved:
        """The score of j: what its class gives, and for each of its hashes the product with a pair from the query."""
        assert self.grounds.hashes is not None
        reals, geometry, (keys, sought), varying = self.reals, self.geometry, self.grounds.hashes, self._varying()
        query, hashes = (
            [self.query[d].value for d in varying],
            {p: build.unit(x, True) for p, x in keys.numbers.items()},
        )

        def score(own: Class) -> Node:
            pairs = [(sought[p].pair, self._hash_at(keys.numbers[p], J)) for p in sought if p in own.present]
            products = [geometry.dot([*map(reals.value, pair)], geometry.unit(ratio)) for pair, ratio in pairs]
            flags = reals.value(combine(zip(own.offset, query, strict=True)))
            formula = equal(self.at("score", I, J), total([flags, *products, *constant]))
            return M.And(formula, *(less(0, ratio[1]) for _, ratio in pairs))

        def entry(k: int) -> Value:
            def of(own: Class) -> Term:
                return build.linear((x for p in own.present for x in zip(p[k], hashes[p], strict=True)), own.offset[k])

            return lift(of, keys.classes)

        def key(d: int, value: Value) -> Known:
            def proof() -> Iterator[Instance]:
                yield from (*self.key[d].reasons, *reals.constant_hashes(value))

            return self.setting.known(f"the key of {self.title}", self.at(f"key {d}", I), value, proof)

        def proof() -> Iterator[Instance]:
            yield self.book.meaning(self.at("score", I, J))
            for d, own in enumerate(self.query):
                theirs = key(d, entry(varying.index(d))) if d in varying else self.key[d]
                yield from (*own.reasons, *at(theirs.reasons, {I: J}))
                if d in varying or own.value is ZERO:
                    yield from (x for leaf in _at_other(theirs.value) for x in reals.products(own.value, leaf))
            for p, own in sought.items():
                for side, x in zip(own.pair, hashes[p], strict=True):
                    yield from reals.products(side, build.at(x, OTHER))

        constant = [
            geometry.times(self.at(f"query {d}", I), reals.value(self.key[d].value))
            for d, own in enumerate(self.query)
            if d not in varying and own.value is not ZERO
        ]
        claim = M.Implies(self.setting.run.has(J), reals.by_cases(keys.classes, score, {"i": J}))
        return self.claim("the score", claim, proof)

    def _aim(self, pair: Sequence[Value], ratio: Ratio) -> Instance:
        """A pair from the query has the direction of a hash, and perhaps a known length."""
        reals, geometry = self.reals, self.geometry
        nodes, number, square = [*map(reals.value, pair)], reals.nodes(ratio), square_length(pair)
        square = as_constant(square, self.oracle.holds) if piecewise.finite(square) else square
        claim = [less(0, number[1]), all_equal(geometry.unit(nodes), geometry.unit(number))]
        if known := isinstance(square, Term) and square.op is Op.CONST:
            claim.append(equal(geometry.length(nodes), geometry.constant(sqrt(square.data))))

        def proof() -> Iterator[Instance]:
            yield from (*self.facts, *(x for own in self.query for x in own.reasons), *reals.whole_bounds(ratio))
            yield from (x for row in leaves(piecewise.together(pair)) for x in reals.direction(row))
            if known:
                yield from (*reals.squares(pair), geometry.known_length(*nodes, square=square.data))

        return self.claim("the query", M.Implies(self.sees, M.And(claim)), proof)()

    def _compared(self, p: Node, q: Node) -> Iterator[Instance]:
        """Whatever bears on the order of two positions' scores."""
        reals, geometry, grounds = self.reals, self.geometry, self.grounds
        yield from (*self.facts, *self.bounds(p), *self.bounds(q))
        if grounds.breaker:
            yield from self._tie_breaker(p, q)
        if grounds.hashes is None or grounds.breaker:
            yield from (*at(self._products, {J: p}), *at(self._products, {J: q}))
            yield from self._parabola(p, q) if grounds.parabola else self._unhashed(p, q)
            return
        keys, sought = grounds.hashes
        yield from (self._joined({J: p}), self._joined({J: q}))
        numbers = [x for own in leaves(keys.classes) for x in own.offset] + [own.weight for own in sought.values()]
        scores = [
            combine(zip(own.offset, (self.query[d].value for d in self._varying()), strict=True))
            for own in leaves(keys.classes)
        ]
        numbers += [build.parts(leaf)[0] for own in scores for leaf in leaves(own)]
        yield from (x for number in numbers for x in geometry.enclosures(number))
        for placement, own in sought.items():
            pair, query, number = [*map(reals.value, own.pair)], reals.nodes(own.number), keys.numbers[placement]
            here, there = (self._hash_at(number, x) for x in (p, q))
            yield from (
                self._aim(own.pair, own.number),
                *(geometry.aimed(*pair, *query, *key) for key in (here, there)),
            )
            if grounds.around or grounds.eligible:
                yield geometry.monotone(geometry.length(pair), geometry.cos(query, here), geometry.cos(query, there))
            if grounds.around:
                yield self._nearest(own.number, number)({J: p, K: q})
            elif grounds.eligible:
                yield from self._clamped(query, number, p, q)
            else:
                yield from (self._same(own.number, number)({J: x}) for x in (p, q))

    def _same(self, query: Ratio, key: Ratio) -> Proved:
        """Derive's equations between a query and the key at j say that they are the same ratio."""
        reals, geometry, there = self.reals, self.geometry, {"i": J}
        (a, b), (c, d) = ours, theirs = reals.nodes(query), self._hash_at(key, J)
        pairs = same_ratio(query, key)
        equations = M.And(equal(reals.node(q), reals.node(k, there)) for q, k in pairs)

        def proof() -> Iterator[Instance]:
            if not all(x.whole for pair in pairs for x in pair):
                yield geometry.fact(M.Iff(equations, equal(cross(ours, theirs), 0)), less(0, b), less(0, d))
            elif len(pairs) == 1:
                claim = M.Iff(equations, equal(cross(ours, theirs), 0))
                yield from [geometry.fact(claim, less(0, b), less(0, d))] * (not b.is_constant() or not d.is_constant())
            elif not key[1].free:
                yield from (geometry.divides(M.Times(a, d), b, c), *reals.whole_product(query[0], key[1]))
            else:
                yield from (geometry.divides(M.Times(c, b), d, a), *reals.whole_product(key[0], query[1], there))

        claim = M.Implies(M.And(less(0, b), less(0, d)), M.Iff(equations, equal(cross(ours, theirs), 0)))
        return self.claim("the match", claim, proof)

    def _rising(self, node: Node, strictly: bool, step: Sequence[Instance]) -> Proved:
        """A term in i that rises from each position to the next does so from i to any later k."""

        def fails(k: Node) -> Node:
            there = substituted(node, {I: k})
            return M.And(less(I, k), M.Not(less(node, there)) if strictly else less(there, node))

        def proof() -> Reasons:
            w, reasons = onset(self.book, fails, I, K)
            return reasons + at(step, {I: w})

        return self.claim("the order of the keys", M.Implies(self.setting.run.has(K), M.Not(fails(K))), proof)

    def _clamped(self, query: Sequence[Node], key: Ratio, p: Node, q: Node) -> Iterator[Instance]:
        """The eligible keys lie between the first and the last of them."""
        eligible = self.grounds.eligible
        rising = self._rising(self.reals.node(key[0]), False, self.facts)
        first, last = self.pick(eligible), self.pick(eligible, True)
        yield from (self.located(eligible)({J: q}), rising({I: first, K: q}), rising({I: q, K: last}))
        yield self.geometry.nearer(*query, *self._hash_at(key, p), *self._hash_at(key, q))

    def _peak(self) -> tuple[Node, list[Node], Node, list[Instance]]:
        """The position at or below the real number at which the score would be highest, and what says so."""
        a, b, ahead = self.grounds.around
        top, bottom, floor = self.reals.nodes([a, b, build.floor_divide(a, b)])
        product = M.Times(bottom, floor)
        given = [less(0, bottom), M.LE(product, top), less(top, M.Plus(product, bottom))]
        return floor, given, self.reals.node(ahead), [("//", top, bottom), *self.reals.whole_bounds([a, b])]

    def _nearest(self, sought: Ratio, number: Ratio) -> Proved:
        """The product with the key rises up to the query and falls from there on."""
        reals, geometry, query = self.reals, self.geometry, self.reals.nodes(sought)
        (floor, given, ahead, reasons), exact = self._peak(), self.grounds.around[1] is ONE
        upper, positive = shifted(floor, 1), [less(0, query[1]), less(0, reals.node(number[1]))]

        def key(p: Node) -> list[Node]:
            return self._hash_at(number, p)

        def proof() -> Iterator[Instance]:
            yield from reasons
            pairs = [(J, K), (floor, K), (upper, K), *[(floor, upper)] * exact]
            yield from (geometry.nearer(*query, *key(p), *key(q)) for p, q in pairs)
            if all(x.op is Op.CONST for x in (sought[1], number[1])) and exact:
                return
            whole = [] if exact else [floor]
            yield geometry.fact(given[0], *positive)
            for p in (J, floor, upper):
                side = cross(query, key(p))
                sides = M.Implies(M.LE(p, floor), M.Not(less(side, 0))), M.Implies(M.LE(upper, p), less(side, 0))
                yield geometry.fact(M.And(sides), *given, *positive, whole=whole)
                yield geometry.fact(same_sign(cross(key(p), key(K)), M.Minus(p, K)), positive[1], whole=whole)
            if exact:
                yield geometry.fact(
                    M.And(equal(cross(query, key(floor)), 0), less(cross(key(floor), key(upper)), 0)), *positive
                )
                return
            yield geometry.flanked(*query, *key(floor), *key(upper))
            yield geometry.fact(equal(geometry.lead(query, key(floor), key(upper)), ahead), whole=whole)

        claim = unimodal(lambda p: geometry.cos(query, key(p)), floor, ahead, J, K)
        if build.parts(number[0])[1][POSITION] == 1 and number[1] is ONE and not exact and self.head.ties != "leftmost":
            claim = M.And(claim, M.Not(equal(ahead, 0)))
            reasons.append(geometry.untied(*query, key(floor)[0]))
        return self.claim("the nearest key", M.Implies(M.And(positive), claim), proof)

    def _parabola(self, p: Node, q: Node) -> Iterator[Instance]:
        """In each case of the query, the score is a positive multiple of 2aj - bj², but for a constant."""
        reals, geometry, varying = self.reals, self.geometry, self._varying()
        (floor, _, ahead, reasons), (a, b) = self._peak(), reals.nodes(self.grounds.around[:2])
        yield from (*reasons, geometry.parabola(a, b, floor, p, q))
        yield geometry.fact(same_sign(M.Minus(M.Plus(a, a), M.Times(b, shifted(M.Plus(floor, floor), 1))), ahead))
        keys = [self.key[d].value for d in varying]
        for row in leaves(piecewise.together([*self.grounds.parabola, *(self.query[d].value for d in varying)])):
            ratio, query = reals.nodes(without_scale(row[:2])), row[2:]
            scores = [geometry.dot(reals.nodes(query), reals.nodes(keys, {"i": j})) for j in (J, K)]
            heights = [height(*ratio, j) for j in (J, K)]
            premises, more = reals.premises(row[:2])
            premises += [x for term in (*query, *keys) for x in reals.premises([term], opened=False)[0]]
            yield from (*more, *at([geometry.fact(same_order(*scores, *heights), *premises)], {J: p, K: q}))
            yield from (self.book.meaning(geometry.height(*ratio, j)) for j in (p, q))

    def _unhashed(self, p: Node, q: Node) -> Iterator[Instance]:
        """A lone key that is the first coordinate of a hash has the order of its number."""
        for d in varying if len(varying := self._varying()) == 1 else ():
            query, key = self.query[d].value, self.key[d].value
            if isinstance(key, Term) and (number := unhashed(key)) is not key:
                ((atom, _),) = build.parts(key)[1].items()
                firsts, numbers = ([self.reals.node(x, {"i": j}) for j in (p, q)] for x in (atom, atom.args[0]))
                yield self.geometry.ordered(numbers[0], M.Int(1), numbers[1], M.Int(1))
                for x in self.reals.nodes(leaves(query)):
                    scores = [self.geometry.times(x, self.reals.node(key, {"i": j})) for j in (p, q)]
                    plain = [M.Times(*alike(x, self.reals.node(number, {"i": j}))) for j in (p, q)]
                    yield self.geometry.fact(same_order(*scores, *plain), same_order(*firsts, *numbers), whole=numbers)

    def _tie_breaker(self, p: Node, q: Node) -> Iterator[Instance]:
        """The small part of the score is strictly monotone, and from end to end it changes by less than any gap."""
        reals, (small, direction, tests), layout = self.reals, self.grounds.breaker, self.selection.layout
        ends = [layout.clamp(build.subtract(POSITION, ONE)), layout.first, layout.last]
        proper = [x for key in self.key for x in key.reasons]
        reasons = [*self.facts, *proper, *(x for test in tests for x in reals.signs(test))]
        for end in ends:
            reasons += (*at(proper, {I: reals.node(end)}), *reals.fetched(small, end))
        rising = self._rising(linear([(direction, reals.node(small))]), True, reasons)
        first, last = reals.nodes(ends[1:])
        yield from reasons
        yield from (rising({I: a, K: b}) for a, b in ((p, q), (q, p), (first, p), (first, q), (p, last), (q, last)))

    # Winners

    def _order(self, parts: Sequence[Term]) -> Proved:
        """A winner j ties with every winner k, and beats every other visible one."""
        ours, theirs = self.at("score", I, J), self.at("score", I, K)
        claim = M.Ite(self.among(parts, K), equal(theirs, ours), less(theirs, ours))
        given = M.And(self.among(parts, J), self.visible(K))
        return self.claim("the order of the scores", M.Implies(given, claim), lambda: self._compared(J, K))

    def _unbeaten(self, p: Node, rivals: Sequence[Node]) -> list[Instance]:
        """What it is for a position to be among the best, with some others as its rivals."""
        return [
            self.book.meaning(self.at("best", I, p)),
            *searched(self.book, self.search("beaten", "first", p), rivals),
        ]

    @cached_property
    def _some_best(self) -> tuple[Node, Instance]:
        """If the head sees anything, some position is among the best. For that is so of every lo..k, by induction."""
        book = self.book

        def beaten_up_to(j: Node, k: Node) -> Node:
            rival = self.search("beaten", "first", j)
            return M.And(between(self.lo, rival, k), self.at("beaten", I, j, rival))

        values, somewhere = witness(book, M.And(between(self.lo, J, K), M.Not(beaten_up_to(J, K))), [J])

        def leader(k: Node) -> Node:
            return substituted(values[J], {K: k})

        def fails(k: Node) -> Node:
            return M.And(M.LE(self.lo, k), M.Or(M.Not(between(self.lo, leader(k), k)), beaten_up_to(leader(k), k)))

        def proof() -> Iterator[Instance]:
            w, reasons = onset(book, fails, shifted(self.lo, -1), self.hi)
            earlier = leader(shifted(w, -1))
            yield from (*reasons, somewhere({J: earlier, K: w}), somewhere({J: w, K: w}))
            yield from (*self._unbeaten(earlier, [w, self.search("beaten", "first", w)]), *self._unbeaten(w, []))
            yield book.meaning(self.at("best", I, leader(self.hi)))

        return leader(self.hi), self.claim(
            "the best score", M.Implies(self.sees, self.at("best", I, leader(self.hi))), proof
        )()

    @cached_property
    def _some(self) -> Instance:
        """If the head sees anything, a selector has a winner."""
        parts = self.grounds.parts

        def proof() -> Iterator[Instance]:
            yield from (*self.facts, *(self.located(part)({J: self.pick(part)}) for part in parts))
            if parts[0].op is Op.RANK:
                best, reason = self._some_best
                yield from (reason, self.located(parts[0])({J: best}))
                if self.grounds.breaker:
                    rivals, reasons = self._ranked([best])
                    yield from (*reasons, *self._unbeaten(best, rivals))
                    yield from (x for rival in rivals for x in self._compared(best, rival))
                else:
                    yield self._best({J: best})

        claim = M.Or(self.member(part, self.pick(part)) for part in parts)
        return self.claim("a winner", M.Implies(self.sees, claim), proof)()

    @cached_property
    def _best(self) -> Proved:
        """The best positions are the selectors' winners."""
        parts, rival = self.grounds.parts, self.search("beaten", "first", J)

        def matched() -> Iterator[Instance]:
            picks, order = [*map(self.pick, parts)], self._order(parts)
            yield from (self._some, *self._unbeaten(J, picks), order({K: rival}), *(order({J: p, K: J}) for p in picks))

        def ranked() -> Iterator[Instance]:
            points, reasons = self._ranked([J], [rival])
            yield from (*reasons, *self._unbeaten(J, points))
            yield from (self._leads({K: p}) for p in (rival, *points))
            if self.grounds.hashes:
                order = self._order(parts[0].args[:1])
                yield from (order({K: rival}), *(order({J: p, K: J}) for p in points))

        claim = M.Iff(self.at("best", I, J), self.among(parts, J))
        return self.claim("the best positions", claim, ranked if parts[0].op is Op.RANK else matched)

    def _ranked(self, points: Sequence[Node], more: Sequence[Node] = ()) -> tuple[list[Node], list[Instance]]:
        """What it is for some points to win a rank, with the rivals that would keep them from it."""
        reals, parts = self.reals, self.grounds.parts
        wins = reals.run.plain.wins(parts[0], WINNER)
        ranges = [own for p in points for own in ranges_in(reals, wins, {"i": I, WINNER.data[0]: p}, but=parts)]
        rivals = [*dict.fromkeys(reals.translation.number(members.end(False), scope) for members, scope in ranges)]
        return rivals, [found(reals, *own, p) for own in ranges for p in (*points, *more, *rivals)]

    @cached_property
    def _leads(self) -> Proved:
        """The search's test for whether k beats j is the kernel's."""
        reals = self.reals
        lead = reals.run.plain.lead(self.grounds.parts[0], build.var("k", 0), OTHER)
        beats = reals.translation.truth(build.positive(lead), {**HERE, "k": K})
        claim = M.Implies(
            M.And(self.visible(J), self.visible(K)), M.Iff(less(self.at("score", I, J), self.at("score", I, K)), beats)
        )

        def proof() -> Iterator[Instance]:
            yield from (*self._products, *at(self._products, {J: K}), *self._unhashed(J, K))
            for p in (J, K):
                yield from reals.as_searched([own.value for own in self.key], {"i": p})

        return self.claim("the scores", claim, proof)

    def wins(self, p: Node) -> Node:
        """Whether derive has a position among the winners."""
        if self.winners.position is None:
            return self.among(self.winners.parts, p)
        return M.And(self.sees, equal(p, self.reals.node(self.winners.position)))

    @cached_property
    def winning(self) -> Proved:
        """The kernel's winners are derive's, and there is one wherever the head sees anything."""
        direct = self.winners.position is not None and (self.grounds.breaker or not self.grounds.parts)
        claim = M.Iff(self.at("wins", I, J), self.wins(J))
        return self.claim("the winners", claim, self._at_position if direct else self._by_selectors)

    def attended(self, p: Node) -> Iterator[Instance]:
        """A position wins exactly if `attends` says so."""
        reals, term = self.reals, self.reals.plain(attends(self.selection, self.winners, OTHER))
        yield from (self.winning({J: p}), *self.bounds(p))
        if any(part.op is Op.RANK for part in self.winners.parts):
            yield from (
                found(reals, *own, p) for own in ranges_in(reals, term, {"i": I, "j": p}, but=self.winners.parts)
            )

    def _chosen(self, points: Sequence[Node]) -> tuple[list[Node], list[Instance]]:
        """What it is for j to win, and the position that the rule for ties chooses."""
        if self.head.ties == "average":
            return [], [self.book.meaning(self.at("wins", I, J))]
        chosen = self.search("best", "first" if self.head.ties == "leftmost" else "last")
        return [chosen], [self.book.meaning(self.at("wins", I, J)), *((*self.book.meaning(chosen), p) for p in points)]

    def _by_selectors(self) -> Iterator[Instance]:
        parts = self.grounds.parts
        picks = [self.pick(part, self.head.ties == "rightmost") for part in parts]
        chosen, reasons = self._chosen(picks)
        yield from (*reasons, self._best())
        if chosen:
            yield from (self._some, *(self._best({J: p}) for p in (*chosen, *picks)))
            yield from (self.located(part)({J: p}) for part in parts for p in (*chosen, self.pick(part)))

    def _at_position(self) -> Iterator[Instance]:
        position = self.reals.node(self.winners.position)
        ours, theirs = self.at("score", I, position), self.at("score", I, K)
        tied = {"average": equal(K, position), "leftmost": M.LE(position, K), "rightmost": M.LE(K, position)}
        claim = M.And(
            self.visible(position), M.Or(less(theirs, ours), M.And(equal(theirs, ours), tied[self.head.ties]))
        )

        def proof() -> Iterator[Instance]:
            yield from (*self._compared(position, K), *self.reals.whole_bounds([self.winners.position]))
            for part in self.grounds.parts:
                yield from (self._some, *(self.located(part)({J: p}) for p in (K, self.pick(part))))
                yield from self._ranked([position, K])[1] if part.op is Op.RANK else ()

        order = self.claim("the order of the scores", M.Implies(self.visible(K), claim), proof)
        chosen, reasons = self._chosen([position])
        yield from (*reasons, *self._unbeaten(position, []), order({K: self.lo}))
        yield order({K: self.search("beaten", "first", position)})
        for p in (J, *chosen):
            yield from (order({K: p}), *self._unbeaten(p, [position]))

    def some_winner(self) -> tuple[list[Node], list[Instance]]:
        """Positions of which one wins, if the head sees anything."""
        if self.winners.position is not None:
            return [p := self.reals.node(self.winners.position)], [self.winning({J: p}), self._inside(p)]
        picks = [*map(self.pick, self.winners.parts)]
        return picks, [self._some, *(self.winning({J: p}) for p in picks)]

    def _inside(self, p: Node) -> Instance:
        def proof() -> Iterator[Instance]:
            yield from (self.winning({J: p}), *map(self.book.meaning, (self.at(x, I, p) for x in ("wins", "best"))))

        return self.claim("the winner", M.Implies(self.sees, self.visible(p)), proof)()
