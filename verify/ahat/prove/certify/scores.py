"""The order of a head's scores, for each of the rules in `derive.winners`."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ahat.derive import piecewise
from ahat.derive.hashes import Class, Ratio
from ahat.derive.norm import as_constant, square_length
from ahat.derive.piecewise import Value, combine, leaves, lift
from ahat.derive.signs import without_scale
from ahat.derive.winners import same_ratio, unhashed
from ahat.kernel.exact import sqrt
from ahat.kernel.rules.logic import M, Node, alike, equal, less, linear, shifted
from ahat.kernel.rules.runs import I, J, K
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.probes import OTHER
from ahat.logic.terms import Op, Term
from ahat.prove.certify.algebra import same_order, same_sign, total
from ahat.prove.certify.book import Instance, Proved, Reasons, at, substituted
from ahat.prove.certify.geometry import all_equal, cross, height, unimodal
from ahat.prove.certify.selectors import Selectors
from ahat.prove.certify.setting import Known
from ahat.prove.certify.sums import onset


def _at_other(value: Value) -> list[Term]:
    """A value's leaves at position j, with each atom moved by itself."""
    parts = map(build.parts, leaves(value))
    return [build.linear(((c, build.at(x, OTHER)) for x, c in atoms.items()), constant) for constant, atoms in parts]


class Scores(Selectors):
    @cached_property
    def products(self) -> list[Instance]:
        """The score of j, multiplied out."""
        reasons = [self.book.meaning(self.at("score", I, J))]
        for query, key in zip(self.query, self.key, strict=True):
            reasons += (*query.reasons, *at(key.reasons, {I: J}))
            if piecewise.varies(key.value) or query.value is ZERO:
                reasons += (x for leaf in _at_other(key.value) for x in self.reals.products(query.value, leaf))
        return reasons

    def outright(self, p: Node) -> Iterator[Instance]:
        """The score of a position as the search has it in a rank, where it multiplies any two terms."""
        reals, there = self.reals, {"i": p}
        yield from at(self.products, {J: p})
        for d in self._varying():
            query, key = self.query[d].value, self.key[d].value
            yield from (*reals.as_searched([query]), *reals.as_searched([key], there))
            if not piecewise.finite(query) and not piecewise.finite(key):
                yield "times", reals.value(query), reals.value(key, there)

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
            for p in sought:
                for side, x in zip(sought[p].pair, hashes[p], strict=True):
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
        if known := square.data if isinstance(square, Term) and square.op is Op.CONST else None:
            claim.append(equal(geometry.length(nodes), geometry.constant(sqrt(known))))

        def proof() -> Iterator[Instance]:
            yield from (*self.facts, *(x for own in self.query for x in own.reasons), *reals.whole_bounds(ratio))
            yield from (x for row in leaves(piecewise.together(pair)) for x in reals.direction(row))
            if known:
                yield from (*reals.squares(pair), geometry.known_length(*nodes, square=known))

        return self.claim("the query", M.Implies(self.sees, M.And(claim)), proof)()

    def compared(self, p: Node, q: Node) -> Iterator[Instance]:
        """Whatever bears on the order of two positions' scores."""
        reals, geometry, grounds = self.reals, self.geometry, self.grounds
        yield from (*self.facts, *self.bounds(p), *self.bounds(q))
        if grounds.breaker:
            yield from self._tie_breaker(p, q)
        if grounds.hashes is None or grounds.breaker:
            yield from (*at(self.products, {J: p}), *at(self.products, {J: q}))
            yield from self._parabola(p, q) if grounds.parabola else self.unhashed(p, q)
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
        assert eligible is not None
        rising = self._rising(self.reals.node(key[0]), False, self.facts)
        first, last = self.pick(eligible), self.pick(eligible, True)
        yield from (self.located(eligible)({J: q}), rising({I: first, K: q}), rising({I: q, K: last}))
        yield self.geometry.nearer(*query, *self._hash_at(key, p), *self._hash_at(key, q))

    @property
    def _around(self) -> tuple[Term, Term, Term]:
        assert self.grounds.around is not None
        return self.grounds.around

    def _peak(self) -> tuple[Node, list[Node], Node, list[Instance]]:
        """The position at or below the real number at which the score would be highest, and what says so."""
        a, b, ahead = self._around
        top, bottom, floor = self.reals.nodes([a, b, build.floor_divide(a, b)])
        product = M.Times(bottom, floor)
        given = [less(0, bottom), M.LE(product, top), less(top, M.Plus(product, bottom))]
        return floor, given, self.reals.node(ahead), [("//", top, bottom), *self.reals.whole_bounds([a, b])]

    def _nearest(self, sought: Ratio, number: Ratio) -> Proved:
        """The product with the key rises up to the query and falls from there on."""
        reals, geometry, query = self.reals, self.geometry, self.reals.nodes(sought)
        (floor, given, ahead, reasons), exact = self._peak(), self._around[1] is ONE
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
        (floor, _, ahead, reasons), (a, b) = self._peak(), reals.nodes(self._around[:2])
        yield from (*reasons, geometry.parabola(a, b, floor, p, q))
        yield geometry.fact(same_sign(M.Minus(M.Plus(a, a), M.Times(b, shifted(M.Plus(floor, floor), 1))), ahead))
        keys = [piecewise.to_term(self.key[d].value) for d in varying]
        for row in leaves(piecewise.together([*self.grounds.parabola, *(self.query[d].value for d in varying)])):
            ratio, query = reals.nodes(without_scale(row[:2])), row[2:]
            scores = [geometry.dot(reals.nodes(query), reals.nodes(keys, {"i": j})) for j in (J, K)]
            heights = [height(ratio[0], ratio[1], j) for j in (J, K)]
            premises, more = reals.premises(row[:2])
            premises += [x for term in (*query, *keys) for x in reals.premises([term], opened=False)[0]]
            yield from (*more, *at([geometry.fact(same_order(*scores, *heights), *premises)], {J: p, K: q}))
            yield from (self.book.meaning(geometry.height(ratio[0], ratio[1], j)) for j in (p, q))

    def unhashed(self, p: Node, q: Node) -> Iterator[Instance]:
        """A lone key that is the first coordinate of a hash has the order of its number."""
        for d in varying if len(varying := self._varying()) == 1 else ():
            query, key = self.query[d].value, self.key[d].value
            if isinstance(key, Term) and (number := unhashed(key)) is not key:
                ((atom, _),) = build.parts(key)[1].items()
                firsts, numbers = ([self.reals.node(x, {"i": j}) for j in (p, q)] for x in (atom, atom.args[0]))
                yield self.geometry.ordered(numbers[0], M.Int(1), numbers[1], M.Int(1))
                for x in self.reals.nodes(leaves(query)):
                    scores = [self.geometry.times(x, self.reals.node(key, {"i": j})) for j in (p, q)]
                    plain = [M.Times(*alike(x, self.reals.node(piecewise.to_term(number), {"i": j}))) for j in (p, q)]
                    whole = numbers if number is atom.args[0] else ()  # a sum is no part of its negation
                    yield self.geometry.fact(same_order(*scores, *plain), same_order(*firsts, *numbers), whole=whole)

    def _tie_breaker(self, p: Node, q: Node) -> Iterator[Instance]:
        """The small part of the score is strictly monotone, and from end to end it changes by less than any gap."""
        assert self.grounds.breaker is not None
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
