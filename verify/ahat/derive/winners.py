"""Rules that say where a head attends, without its scores where they can."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ahat.derive import piecewise
from ahat.derive.hashes import Class, Hashes, Placement, Ratio, take_apart
from ahat.derive.layout import Layout
from ahat.derive.norm import settle, sign_of, square_length
from ahat.derive.piecewise import Oracle, Piecewise, TooManyCases, Value, combine, finite, leaves, lift, to_term
from ahat.derive.signs import fraction, is_hash, without_scale
from ahat.derive.transport import fetch
from ahat.kernel.exact import Real, by_value, sign, sqrt
from ahat.kernel.exact.ranking import dot
from ahat.kernel.weights import Mask, Ties
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.terms import Op, Term

Pairs = list[tuple[Term, Term]]


@dataclass(frozen=True)
class Winners:
    """The best-scoring visible positions: the union of disjoint selectors, or else one known `position`."""

    parts: tuple[Term, ...] = ()
    position: Term | None = None
    # Where it is known: for each part, a condition that all its winners meet.
    eligible: tuple[Piecewise[bool], ...] = ()


class Selection:
    """The rules for one head."""

    def __init__(self, layout: Layout, mask: Mask, oracle: Oracle) -> None:
        self.layout, self.mask, self.oracle = layout, mask, oracle

    def winners(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners:
        # A key coordinate that is the same everywhere adds the same to every score.
        kept = [(q, k) for q, k in zip(query, key, strict=True) if q is not ZERO and piecewise.varies(k)]
        query, key = [q for q, _ in kept], [k for _, k in kept]
        key = [_unhashed(key[0])] if len(key) == 1 else key
        try:
            found = self._tie_breaker(query, key) or self._parabola(query, key, ties) or self._join(query, key, ties)
        except TooManyCases:
            found = None
        found = found or self._rank(query, key)
        return found if ties == "average" else self._end(found, last=ties == "rightmost")

    def holds(self, fact: Term) -> bool:
        """Whether a fact is true wherever the head sees anything."""
        return self.oracle(build.implies(self.layout.sees(self.mask), fact))

    def count(self, part: Term) -> Term:
        if (named := self._named(part)) is None:
            return self.layout.total(part, ONE)
        lo, hi = self.layout.visible(self.mask)
        position = self.layout.clamp(named)
        pairs = [build.equal(q, build.at(k, position)) for q, k in zip(*part.halves, strict=True) if k is not POSITION]
        first_pairs = [build.equal(q, named) for q, k in zip(*part.halves, strict=True) if k is POSITION]
        return build.all_of([build.at_most(lo, named), build.at_most(named, hi), *pairs, *first_pairs])

    def pick(self, part: Term, last: bool = False) -> Term:
        """A part's first or last winner, and some position of the sequence where it has none."""
        if not part.args:
            end = self.layout.visible(self.mask)[last]
            return self.layout.clamp(end) if self.mask.startswith("strict") else end
        named = self._named(part)
        return build.pick(part, last) if named is None else self.layout.clamp(named)

    def _named(self, part: Term) -> Term | None:
        """The only position that can match, if the key is the position itself."""
        pairs = zip(*part.halves, strict=True) if part.op is Op.MATCH else ()
        return next((q for q, k in pairs if k is POSITION and q.whole), None)

    def _end(self, winners: Winners, last: bool) -> Winners:
        if winners.position is not None:
            return winners
        position = self.pick(winners.parts[0], last)
        if winners.parts[1:]:
            other, (has_own, has_other) = self.pick(winners.parts[1], last), map(self.count, winners.parts)
            both = (build.maximum if last else build.minimum)(position, other)
            position = build.choose(
                build.positive(has_own), build.choose(build.positive(has_other), both, position), other
            )
        return Winners(position=position)

    def _rank(self, query: Sequence[Value], key: Sequence[Value], shortcut: Term | None = None) -> Winners:
        return Winners((build.rank(self.mask, [*map(to_term, query)], [*map(to_term, key)], shortcut),))

    def _hits(self, parts: Sequence[Term]) -> bool:
        return self.holds(build.any_of(build.positive(self.count(part)) for part in parts))

    # Hashes and flags

    def _join(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners | None:
        """A score of flags plus Σ w·cos has a ceiling. If a visible key reaches it, the winners are those that do."""
        keys = take_apart(key)
        if keys is None:
            return None
        classes = leaves(keys.classes)
        asked: dict[Placement, tuple[Real, Ratio]] = {}
        for placement in keys.numbers:
            pair = [combine((weights[k], q) for weights, q in zip(placement, query, strict=True)) for k in (0, 1)]
            square = square_length(pair)
            if square is ZERO:
                continue
            square = settle(square, self.oracle) if finite(square) else square
            # A lone hash may have a query of any length.
            lone = len(classes) == len(keys.numbers) == 1
            if not (lone or (isinstance(square, Term) and square.op is Op.CONST)) or not (ratio := self._ratio(pair)):
                return None
            asked[placement] = 1 if lone else sqrt(to_term(square).data), ratio

        def ceiling(own: Class) -> Value:
            flags = [(x - y, q) for x, y, q in zip(own.offset, classes[0].offset, query, strict=True)]
            return combine(
                [*flags, *((weight, ONE) for placement, (weight, _) in asked.items() if placement in own.present)]
            )

        ceilings = [ceiling(own) for own in classes]
        if not all(map(finite, ceilings)):
            return None
        rows = piecewise.together(ceilings)
        tops = lift(lambda row: frozenset(classes[k] for k in _largest([x.data for x in row])), rows)
        top_classes = frozenset().union(*leaves(tops))
        hashed = frozenset(own for own in top_classes if own.present >= asked.keys())
        # A class without hashes reaches its ceiling whatever the query's hashes are.
        plain = frozenset(own for own in top_classes - hashed if own.present.isdisjoint(asked))
        filters = [_same_class(lift(kind.intersection, tops), keys.classes) for kind in (hashed, plain) if kind]
        if top_classes != hashed | plain or not hashed or None in filters:
            return None
        own_filter, *other_filters = (pairs or [] for pairs in filters)

        def parts(numbers: dict[Placement, Ratio]) -> tuple[Term, ...]:
            pairs = [pair for placement, ratio in numbers.items() for pair in _same(ratio, keys.numbers[placement])]
            return tuple(build.match(self.mask, own) for own in (own_filter + pairs, *other_filters))

        exact = parts({placement: ratio for placement, (_, ratio) in asked.items()})
        if len(asked) == 1 and len(classes) == 1:
            ((placement, (_, ratio)),) = asked.items()
            if nearest := self._nearest_position(ratio, keys.numbers[placement], ties):
                return nearest
        if self._hits(exact):
            return Winners(
                exact, eligible=tuple(lift(kind.__contains__, keys.classes) for kind in (hashed, plain) if kind)
            )
        if len(asked) == 1 and not plain:
            ((placement, (weight, ratio)),) = asked.items()
            if all(_dominant([x.data for x in row], 2 * weight) for row in leaves(rows)):
                clamped = self._clamp(ratio, keys, placement, build.match(self.mask, own_filter))
                if clamped and self._hits(nearest_parts := parts({placement: clamped})):
                    return Winners(nearest_parts)
        return None if plain else self._rank(query, key, exact[0])

    def _ratio(self, pair: Sequence[Value]) -> Ratio | None:
        """Whole a and b > 0 of which a pair is a positive multiple."""
        rows = lift(lambda *row: tuple(without_scale(row)), *pair)
        a, b = (to_term(piecewise.component(rows, k)) for k in (0, 1))
        return (a, b) if a.whole and b.whole and self.holds(build.positive(b)) else None

    def _clamp(self, query: Ratio, keys: Hashes, placement: Placement, eligible: Term) -> Ratio | None:
        """Among rising keys, a query beyond either end finds what a query for that end finds."""
        (a, b), (key, below) = query, keys.numbers[placement]
        previous = build.at(key, self.layout.clamp(build.subtract(POSITION, ONE)))
        if b is not below or b.op is not Op.CONST or not self.oracle(build.at_most(previous, key)):
            return None
        least, most = (build.at(key, self.pick(eligible, last)) for last in (False, True))
        return build.minimum(build.maximum(a, least), most), b

    # Keys that are a function of the position

    def _nearest_position(self, query: Ratio, key: Ratio, ties: Ties) -> Winners | None:
        """cos is unimodal in the key, so against hashes of (step·j + offset)/d only two neighbours can win."""
        (a, b), (top, d) = query, key
        step = build.parts(top)[1].get(POSITION, 0)
        offset = build.linear([(1, top), (-step, POSITION)])
        if offset.free or d.free or sign(step) <= 0:
            return None

        def lead(lower: Term, upper: Term) -> Term:
            # The nearer key is the one whose angle to the query has the larger cotangent, dot/cross.
            low, high = (build.linear([(step, j), (1, offset)]) for j in (lower, upper))
            dots = [build.add(build.multiply(a, k), build.multiply(b, d)) for k in (low, high)]
            crosses = [build.subtract(build.multiply(a, d), build.multiply(b, k)) for k in (low, high)]
            return build.add(*(build.pointwise(Op.MUL, pair) for pair in zip(dots[::-1], crosses, strict=True)))

        if step == 1 and d is ONE and offset.whole:
            # No ratio lies halfway between k and k + 1: (k² + 1)((k + 1)² + 1) = (k² + k + 1)² + 1 is not a square.
            ties = "leftmost"
        return self._round(
            build.subtract(build.multiply(a, d), build.multiply(offset, b)), build.scale(step, b), lead, ties
        )

    def _parabola(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners | None:
        """A score A·j - B·j² with B > 0 is best at the j nearest to A/2B."""
        square = build.multiply(POSITION, POSITION)
        cleared = fraction([to_term(k) for k in key]) if all(isinstance(k, Term) for k in key) else None
        if not cleared or cleared[1].free:
            return None
        atoms = [build.parts(k)[1] for k in cleared[0]]
        if {atom for own in atoms for atom in own if atom.free} != {POSITION, square}:
            return None
        pair = [
            combine((c * own.get(atom, 0), q) for own, q in zip(atoms, query, strict=True))
            for c, atom in ((1, POSITION), (-2, square))
        ]
        if (ratio := self._ratio(pair)) is None:
            return None
        a, b = ratio
        return self._round(
            a, b, lambda lower, upper: build.linear([(2, a), (-1, build.multiply(b, build.add(lower, upper)))]), ties
        )

    def _round(self, a: Term, b: Term, lead: Callable[[Term, Term], Term], ties: Ties) -> Winners | None:
        """The better of the visible positions around a/b. `lead` is positive where that is the upper one."""
        if b is ONE:
            return Winners(position=self.layout.clamp(a, self.mask))
        floor = build.floor_divide(a, b)
        lower, upper = (self.layout.clamp(j, self.mask) for j in (floor, build.add(floor, ONE)))
        ahead = lead(floor, build.add(floor, ONE))
        up = build.positive(build.add(ahead, ONE) if ties == "rightmost" else ahead)
        best = self.layout.clamp(build.add(floor, up), self.mask)
        if ties != "average" or self.holds(alone := build.implies(build.is_zero(ahead), build.equal(lower, upper))):
            return Winners(position=best)
        # Halfway between two visible positions `best` is the lower, and the upper wins too. No position is -1.
        other = build.choose(alone, build.const(-1), upper)
        return Winners(tuple(build.match(self.mask, [(j, POSITION)]) for j in (best, other)))

    def _tie_breaker(self, query: Sequence[Value], key: Sequence[Value]) -> Winners | None:
        """A strictly monotone term that is smaller than every gap between the flags' scores picks one end of a tie."""
        flags = [(q, k) for q, k in zip(query, key, strict=True) if finite(q) and finite(k)]
        others = [(to_term(q), k) for q, k in zip(query, key, strict=True) if (q, k) not in flags]
        if not others or any(q.op is not Op.CONST for q, _ in others):
            return None
        rest = combine((q.data, k) for q, k in others)
        small = lift(lambda leaf: build.linear([(1, leaf)], -build.parts(leaf)[0]), rest)
        if not isinstance(small, Term) or small.dynamic:
            return None
        flags.append((ONE, combine([(1, rest), (-1, small)])))
        layout = self.layout
        (previous,), (start,), (end,) = (
            fetch([small], j) for j in (layout.clamp(build.subtract(POSITION, ONE)), layout.first, layout.last)
        )
        gap = _smallest_gap(flags)
        for direction in (1, -1):
            rises = build.positive(sign_of(combine([(direction, small), (-direction, previous)])))
            fits = ONE if gap is None else sign_of(combine([(gap, ONE), (-direction, end), (direction, start)]))
            if self.oracle(build.implies(build.less(layout.first, POSITION), rises)) and self.oracle(
                build.positive(fits)
            ):
                return self.winners(
                    [q for q, _ in flags], [k for _, k in flags], "rightmost" if direction > 0 else "leftmost"
                )
        return None


def _unhashed(key: Value) -> Value:
    """A lone key matters only by its order, and the first coordinate of the hash of x rises with x."""
    if isinstance(key, Term) and len(atoms := build.parts(key)[1]) == 1:
        ((atom, c),) = atoms.items()
        if is_hash(atom) and atom.data[0] == 0 and atom.args[1] is ONE:
            return build.scale(sign(c), atom.args[0])
    return key


def _largest(numbers: Sequence[Real]) -> list[int]:
    best = max(numbers, key=by_value)
    return [k for k, x in enumerate(numbers) if not sign(x - best)]


def _dominant(numbers: Sequence[Real], margin: Real) -> bool:
    """Whether the largest numbers exceed all others by the margin. A cos between hashes is above -1."""
    top = _largest(numbers)
    return all(k in top or sign(numbers[top[0]] - x - margin) >= 0 for k, x in enumerate(numbers))


def _smallest_gap(flags: Sequence[tuple[Value, Value]]) -> Real | None:
    queries, keys = (leaves(piecewise.together(side)) for side in zip(*flags, strict=True))
    if len(queries) * len(keys) > piecewise.MAX_CASES:
        raise TooManyCases
    rows = [sorted((dot((x.data for x in q), (y.data for y in k)) for k in keys), key=by_value) for q in queries]
    return min((y - x for row in rows for x, y in pairwise(row) if sign(y - x)), key=by_value, default=None)


def _same_class(wanted: Piecewise[frozenset[Class]], classes: Piecewise[Class]) -> Pairs | None:
    """Equations that say that a key's class is among those a query wants, if the wanted sets do not overlap."""
    sets = [own for own in leaves(wanted) if own]
    index = {own: k + 1 for k, members in enumerate(sets) for own in members}
    if len(index) < sum(map(len, sets)):
        return None
    query = lift(lambda members: build.const(index[next(iter(members))] if members else -1), wanted)
    return [(to_term(query), to_term(lift(lambda own: build.const(index.get(own, 0)), classes)))]


def _same(query: Ratio, key: Ratio) -> Pairs:
    """Equations that say a/b = c/d, each with the query on its left and the key on its right."""
    (a, b), (c, d) = query, key
    left, right = build.multiply(a, d), build.multiply(c, b)
    if b is d and not b.free:
        return [(a, c)]
    if not d.free:
        return [(build.modulo(left, b), ZERO), (build.floor_divide(left, b), c)] if b is not ONE else [(left, c)]
    if not b.free:
        return [(ZERO, build.modulo(right, d)), (a, build.floor_divide(right, d))]
    return [(build.quotient(a, b), build.quotient(c, d))]
