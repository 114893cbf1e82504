"""Rules that say where a head attends, without its scores where they can.

The hash φ(a/b) is the unit vector along (a, b), where b > 0. So hashes lie on the open upper half of the unit circle,
in the order of their numbers, and the dot product of two is the cosine of the angle between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from ahat.derive import piecewise
from ahat.derive.hashes import Class, Hashes, Placement, Ratio, take_apart
from ahat.derive.largest import first_coordinate
from ahat.derive.layout import Layout, is_strict
from ahat.derive.norm import as_constant, sign_of, square_length
from ahat.derive.piecewise import Oracle, Piecewise, TooManyCases, Value, combine, finite, leaves, lift, to_term
from ahat.derive.ranks import by_rank
from ahat.derive.signs import fraction, is_hash, without_scale
from ahat.derive.transport import fetch
from ahat.kernel.exact import Real, by_value, reciprocal, sign, sqrt
from ahat.kernel.exact.ranking import dot
from ahat.kernel.exact.rounding import Grid, rounded
from ahat.kernel.weights import Ties, View
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.terms import Op, Term

MOST_PRUNED = 16  # classes of keys
LARGE = 1 << 24  # beyond the numbers that `_largest_number` orders

Pairs = list[tuple[Term, Term]]  # equations between the query's side and the key's
Row = tuple[Real, ...]  # a number for each class of keys


@dataclass(frozen=True)
class Winners:
    """The best-scoring visible positions: the union of disjoint selectors, or else one known `position`."""

    parts: tuple[Term, ...] = ()
    position: Term | None = None
    # Where it is known: for each part, a condition that all its winners meet.
    eligible: tuple[Piecewise[bool], ...] = ()
    alike: Term | None = None  # a term that has one value at all the winners of a position

    @property
    def is_ranked(self) -> bool:
        return any(part.op is Op.RANK for part in self.parts)


class Sought(NamedTuple):
    """A hash φ(x) in the key adds weight·φ(number)·φ(x) to the score."""

    weight: Real
    number: Ratio
    pair: Sequence[Value]  # what the query multiplies the hash's two coordinates by


@dataclass
class Grounds:
    """What the rules that found a head's winners made of it. A certificate is written from this."""

    parts: tuple[Term, ...] = ()  # the best-scoring positions, before a tie is broken
    hashes: tuple[Hashes, dict[Placement, Sought]] | None = None  # of the key, and what the query seeks among them
    eligible: Term | None = None  # the keys to whose range the query was clamped
    parabola: Sequence[Value] = ()  # the A and 2B of a score A·j - B·j²
    around: tuple[Term, Term, Term] | None = None  # the a/b that was rounded, and the upper neighbour's lead
    # The small part of a score, 1 if it rises and -1 if it falls, and the differences whose signs say so.
    breaker: tuple[Term, int, Sequence[Value]] | None = None


class Selection:
    """The rules for one head."""

    def __init__(
        self, layout: Layout, view: View, oracle: Oracle, grid: Grid | None = None, certifiable: bool = True
    ) -> None:
        self.layout, self.view, self.oracle, self.grounds = layout, view, oracle, Grounds()
        self.grid = grid  # to which the scores are rounded
        self.certifiable = certifiable  # if so, it keeps to the rules for which steps can be written

    def winners(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners:
        query, key = self.deciding(query, key)
        key = [unhashed(key[0])] if len(key) == 1 and not self.grid else key
        try:
            if self.grid:  # it can merge any two scores that a lemma tells apart
                found = self._join(query, key, ties) if all(map(finite, key)) else None
            else:
                found = (
                    self._tie_breaker(query, key) or self._parabola(query, key, ties) or self._join(query, key, ties)
                )
        except TooManyCases:
            found = None
        if not found:
            found, self.grounds = self._largest_number(query, key) or self._rank(query, key), Grounds()
        self.grounds.parts = found.parts or self.grounds.parts
        return found if ties == "average" else self._end(found, last=ties == "rightmost")

    def deciding(self, query: Sequence[Value], key: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        """Without coordinates that add the same to every score. On a grid those matter, unless there are no others."""
        pairs = [(q, k) for q, k in zip(query, key, strict=True) if q is not ZERO and k is not ZERO]
        varying = [(q, k) for q, k in pairs if piecewise.varies(k)]
        kept = pairs if self.grid and varying else varying
        return [q for q, _ in kept], [k for _, k in kept]

    def holds(self, fact: Term) -> bool:
        """Whether a fact is true wherever the head sees anything."""
        return self.oracle(build.implies(self.layout.sees(self.view), fact))

    def count(self, part: Term) -> Term:
        if (named := self._named(part)) is None:
            return self.layout.total(part, ONE)
        lo, hi = self.layout.visible(self.view)
        position = self.layout.clamp(named)
        pairs = [build.equal(q, build.at(k, position)) for q, k in zip(*part.halves, strict=True) if k is not POSITION]
        first_pairs = [build.equal(q, named) for q, k in zip(*part.halves, strict=True) if k is POSITION]
        return build.all_of([build.at_most(lo, named), build.at_most(named, hi), *pairs, *first_pairs])

    def pick(self, part: Term, last: bool = False) -> Term:
        """A part's first or last winner, and some position of the sequence where it has none."""
        if not part.args:
            end = self.layout.visible(self.view)[last]
            return self.layout.clamp(end) if is_strict(self.view) else end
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
        return Winners((build.rank(self.view, [*map(to_term, query)], [*map(to_term, key)], shortcut, self.grid),))

    def _hits(self, parts: Sequence[Term]) -> bool:
        return self.holds(build.any_of(build.positive(self.count(part)) for part in parts))

    # Hashes and flags

    def _join(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners | None:
        """Keys made of flags and hashes. The lemmas are tried from the most specific on."""
        if (keys := take_apart(key)) is None:
            return None
        found = self._join_classes(query, key, keys, ties)
        if (found is None or found.is_ranked) and not self.certifiable and (fewer := self._arising(keys)) != keys:
            return self._join_classes(query, key, fewer, ties)
        return found

    def _arising(self, keys: Hashes) -> Hashes:
        """Without the classes that no key is in, such as the start token's with a flag that only blanks can have."""
        classes = leaves(keys.classes)

        def arises(own: Class) -> bool:
            return not self.oracle(piecewise.flatten(keys.classes, lambda other: build.const(int(other != own))))

        kept = [*filter(arises, classes)] if 1 < len(classes) <= MOST_PRUNED else classes
        return Hashes(lift(lambda own: own if own in kept else kept[0], keys.classes), keys.numbers) if kept else keys

    def _join_classes(self, query: Sequence[Value], key: Sequence[Value], keys: Hashes, ties: Ties) -> Winners | None:
        if (sought := self._sought(query, keys)) is None:
            return None
        ceilings = _ceilings(query, keys, sought, self.grid)
        if ceilings is None or (top := _TopClasses.of(ceilings, keys, sought, not self.certifiable)) is None:
            return None
        self.grounds.hashes = keys, sought
        exact = top.matches(self.view, {placement: own.number for placement, own in sought.items()})
        exact = exact if self.certifiable else tuple(by_rank(part, self.oracle) or part for part in exact)
        only = next(iter(sought)) if len(sought) == 1 else None
        alike = len(leaves(keys.classes)) == 1
        if only and alike and (nearest := self._nearest_position(sought[only].number, keys.numbers[only], ties)):
            return nearest
        if self._hits(exact):
            return Winners(exact, eligible=tuple(lift(kind.__contains__, keys.classes) for kind in top.kinds))
        if len(exact) > 1:
            return None
        if only and all(_dominant(row, sought[only].weight) for row in leaves(ceilings)):
            eligible = build.match(self.view, top.filters[0])
            end = self._within_keys(sought[only].number, keys.numbers[only], eligible)
            if end and self._hits(at_end := top.matches(self.view, {only: end})):
                self.grounds.eligible = eligible
                return Winners(at_end)
        return self._rank(query, key, exact[0])

    def _sought(self, query: Sequence[Value], keys: Hashes) -> dict[Placement, Sought] | None:
        """Lemma: q·Pφ(x) = Pᵀq·φ(x). If the pair Pᵀq has length w and the direction of φ(y), that is w·φ(y)·φ(x).

        Here w must be constant, unless there is nothing else in the score.
        """
        sought, lone = {}, len(leaves(keys.classes)) == len(keys.numbers) == 1
        for placement in keys.numbers:
            pair = [combine((weights[k], q) for weights, q in zip(placement, query, strict=True)) for k in (0, 1)]
            if (square := square_length(pair)) is ZERO:
                continue
            square = as_constant(square, self.oracle) if finite(square) else square
            if not (lone or (isinstance(square, Term) and square.op is Op.CONST)) or not (ratio := self._ratio(pair)):
                return None
            sought[placement] = Sought(1 if lone else sqrt(to_term(square).data), ratio, pair)
        return sought

    def _ratio(self, pair: Sequence[Value]) -> Ratio | None:
        """Whole a and b > 0 of which a pair is a positive multiple."""
        rows = lift(lambda *row: tuple(without_scale(row)), *pair)
        a, b = (to_term(piecewise.component(rows, k)) for k in (0, 1))
        return (a, b) if a.whole and b.whole and self.holds(build.positive(b)) else None

    def _within_keys(self, query: Ratio, keys: Ratio, eligible: Term) -> Ratio | None:
        """Lemma: a query below all keys scores best at the least, and one above all keys at the greatest.

        For φ(y)·φ(x) falls as x moves away from y. Where keys never fall, those two are the first and the last.
        """
        (a, b), (key, below) = query, keys
        previous = build.at(key, self.layout.clamp(build.subtract(POSITION, ONE)))
        if b is not below or b.op is not Op.CONST or not self.oracle(build.at_most(previous, key)):
            return None
        least, most = (build.at(key, self.pick(eligible, last)) for last in (False, True))
        return build.minimum(build.maximum(a, least), most), b

    # Keys that are a function of the position

    def _nearest_position(self, query: Ratio, key: Ratio, ties: Ties) -> Winners | None:
        """Lemma: among the keys φ((step·j + offset)/d), only the two on either side of the query can win.

        For φ(y)·φ(x) rises with x up to y, and falls from there on.
        """
        (a, b), (top, d) = query, key
        step = build.parts(top)[1].get(POSITION, 0)
        offset = build.linear([(1, top), (-step, POSITION)])
        if offset.free or d.free or sign(step) <= 0:
            return None

        def lead(lower: Term, upper: Term) -> Term:
            return _angle_lead(query, *((build.linear([(step, j), (1, offset)]), d) for j in (lower, upper)))

        if step == 1 and d is ONE and offset.whole:
            # Lemma: no ratio's hash is as near to φ(k) as to φ(k + 1). Their sum has a rational slope only if
            # (k² + 1)((k + 1)² + 1) is a square, and that is (k² + k + 1)² + 1. So every rule for ties gives the same.
            ties = "leftmost"
        return self._round(
            build.subtract(build.multiply(a, d), build.multiply(offset, b)), build.scale(step, b), lead, ties
        )

    def _parabola(self, query: Sequence[Value], key: Sequence[Value], ties: Ties) -> Winners | None:
        """Lemma: with B > 0, A·j - B·j² = A²/4B - B·(j - A/2B)² is largest at the j nearest to A/2B."""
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
        (a, b), self.grounds.parabola = ratio, pair
        if not self.certifiable and b is ONE and not is_strict(self.view):
            # Such a head turns a hash into its number, which is then summed: a needless clamp would hide a count.
            lo, hi = self.layout.visible(self.view)
            if self.oracle(build.at_most(a, hi)):
                return Winners(position=a if self.oracle(build.at_most(lo, a)) else build.maximum(a, lo))
        return self._round(
            a, b, lambda lower, upper: build.linear([(2, a), (-1, build.multiply(b, build.add(lower, upper)))]), ties
        )

    def _round(self, a: Term, b: Term, lead: Callable[[Term, Term], Term], ties: Ties) -> Winners | None:
        """The better of the visible positions around a/b. `lead` is positive where that is the upper one."""
        floor = build.floor_divide(a, b)
        ahead = build.const(-1) if b is ONE else lead(floor, build.add(floor, ONE))
        self.grounds.around = a, b, ahead
        if b is ONE:
            return Winners(position=self.layout.clamp(a, self.view))
        lower, upper = (self.layout.clamp(j, self.view) for j in (floor, build.add(floor, ONE)))
        up = build.positive(build.add(ahead, ONE) if ties == "rightmost" else ahead)
        best = self.layout.clamp(build.add(floor, up), self.view)
        if ties != "average" or self.holds(alone := build.implies(build.is_zero(ahead), build.equal(lower, upper))):
            return Winners(position=best)
        # Halfway between two visible positions `best` is the lower, and the upper wins too. No position is -1.
        other = build.choose(alone, build.const(-1), upper)
        return Winners(tuple(build.match(self.view, [(j, POSITION)]) for j in (best, other)))

    def _tie_breaker(self, query: Sequence[Value], key: Sequence[Value]) -> Winners | None:
        """Lemma: if s(j) is strictly monotone, and varies by less than the least gap between the values of f(j), then
        f + s is largest at the last maximum of f if s rises, and at the first if s falls. Here f is the flags' score.
        """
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
            step = combine([(direction, small), (-direction, previous)])
            room = ONE if gap is None else combine([(gap, ONE), (-direction, end), (direction, start)])
            rises, fits = build.positive(sign_of(step)), sign_of(room)
            if self.oracle(build.implies(build.less(layout.first, POSITION), rises)) and self.oracle(
                build.positive(fits)
            ):
                found = self.winners(
                    [q for q, _ in flags], [k for _, k in flags], "rightmost" if direction > 0 else "leftmost"
                )
                self.grounds.breaker = small, direction, (step, room)
                return found
        return None

    def _largest_number(self, query: Sequence[Value], key: Sequence[Value]) -> Winners | None:
        """Lemma: if the flags' scores f are 2|c| apart or more, f + c·x/√(x² + 1) orders keys by f, and then by cx.

        For x/√(x² + 1) rises with x, and lies between -1 and 1. A large multiple of f plus ±x has the same order.
        """
        flags = [(q, k) for q, k in zip(query, key, strict=True) if finite(q) and finite(k)]
        others = [(to_term(q), k) for q, k in zip(query, key, strict=True) if (q, k) not in flags]
        if self.certifiable or self.grid or not flags or len(others) != 1 or others[0][0].op is not Op.CONST:
            return None
        try:
            found, gap = first_coordinate(piecewise.scale(others[0][0].data, others[0][1])), _smallest_gap(flags)
        except TooManyCases:
            return None
        if found is None or gap is None or sign(gap - 2 * sign(found[0]) * found[0]) < 0:
            return None
        c, x = found
        if not self.oracle(build.all_of(build.less(own, build.const(LARGE)) for own in (x, build.scale(-1, x)))):
            return None
        weight = 2 * LARGE * reciprocal(gap)
        query = [*(piecewise.scale(weight, q) for q, _ in flags), build.const(sign(c))]
        return replace(self._rank(query, [*(k for _, k in flags), x]), alike=x)


def unhashed(key: Value) -> Value:
    """Lemma: the first coordinate of φ(x), x/√(x² + 1), rises with x. A lone key matters only by its order."""
    if isinstance(key, Term) and len(atoms := build.parts(key)[1]) == 1:
        ((atom, c),) = atoms.items()
        if is_hash(atom) and atom.data[0] == 0 and atom.args[1] is ONE:
            return build.scale(sign(c), atom.args[0])
    return key


def _ceilings(
    query: Sequence[Value], keys: Hashes, sought: dict[Placement, Sought], grid: Grid | None
) -> Piecewise[Row] | None:
    """Lemma: no key scores more than query·offset plus the weights of its class's hashes, and one scores that exactly
    if each of its hashes is the one sought. For φ(y)·φ(x) <= 1, with equality only where x = y.

    This ceiling is given for each class, less the first class's query·offset. None unless it takes few values.
    On a grid there are no hashes, and it is the rounded score itself.
    """
    classes = leaves(keys.classes)
    origin = [0] * len(query) if grid else classes[0].offset

    def ceiling(own: Class) -> Value:
        flags = [(x - y, q) for x, y, q in zip(own.offset, origin, query, strict=True)]
        return combine([*flags, *((sought[placement].weight, ONE) for placement in sought if placement in own.present)])

    ceilings = [ceiling(own) for own in classes]
    return (
        lift(lambda *row: tuple(rounded(x.data, grid) for x in row), *ceilings) if all(map(finite, ceilings)) else None
    )


class _TopClasses(NamedTuple):
    """The classes with the highest ceiling. If some visible key reaches that, the winners are the keys that do."""

    keys: Hashes
    kinds: list[frozenset[Class]]  # those with every hash that is sought; then, if there are any, those with none
    filters: list[Pairs]  # for each kind: the key's class is of this kind, and is highest for the query

    @staticmethod
    def of(
        ceilings: Piecewise[Row], keys: Hashes, sought: dict[Placement, Sought], anchored: bool
    ) -> "_TopClasses | None":
        """If it may be `anchored`, classes that are highest for every query, as the start token's, are a kind."""
        classes = leaves(keys.classes)
        tops = lift(lambda row: frozenset(classes[k] for k in _largest(row)), ceilings)
        ever = frozenset().union(*leaves(tops))
        hashed = frozenset(own for own in ever if own.present >= sought.keys())
        unhashed = frozenset(own for own in ever - hashed if own.present.isdisjoint(sought))
        kinds = [kind for kind in (hashed, unhashed) if kind]
        if anchored and not sought and _same_class(tops, keys.classes) is None:
            always = frozenset.intersection(*leaves(tops))
            kinds = [kind for kind in (ever - always, always) if kind]
        filters = [_same_class(lift(kind.intersection, tops), keys.classes) for kind in kinds]
        if ever != hashed | unhashed or not hashed or None in filters:
            return None
        return _TopClasses(keys, kinds, [pairs or [] for pairs in filters])

    def matches(self, view: View, numbers: dict[Placement, Ratio]) -> tuple[Term, ...]:
        """For each kind, its keys whose hashes are those of the numbers."""
        pairs = [
            pair for placement, ratio in numbers.items() for pair in same_ratio(ratio, self.keys.numbers[placement])
        ]
        return tuple(build.match(view, own) for own in (self.filters[0] + pairs, *self.filters[1:]))


def _largest(numbers: Row) -> list[int]:
    best = max(numbers, key=by_value)
    return [k for k, x in enumerate(numbers) if not sign(x - best)]


def _dominant(ceilings: Row, weight: Real) -> bool:
    """Lemma: if the highest ceiling exceeds the others by twice the one hash's weight, every key under it beats every
    key under them. For no two hashes are opposite, so φ(y)·φ(x) > -1.
    """
    top = _largest(ceilings)
    return all(k in top or sign(ceilings[top[0]] - x - 2 * weight) >= 0 for k, x in enumerate(ceilings))


def _angle_lead(query: Ratio, *keys: Ratio) -> Term:
    """Lemma: let a query lie between two keys, at angles u from the lower and v from the upper. The upper is nearer
    exactly if sin(u - v) > 0. That is sin u·cos v - cos u·sin v, and lengths do not change its sign.
    """
    a, b = query
    dots = [build.add(build.multiply(a, c), build.multiply(b, d)) for c, d in keys]  # cos u, cos v
    crosses = [build.subtract(build.multiply(a, d), build.multiply(b, c)) for c, d in keys]  # sin u, -sin v
    return build.add(*(build.pointwise(Op.MUL, pair) for pair in zip(dots[::-1], crosses, strict=True)))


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


def same_ratio(query: Ratio, key: Ratio) -> Pairs:
    """Lemma: φ(a/b) = φ(c/d) exactly if a·d = c·b. A denominator that is the same everywhere may change sides."""
    (a, b), (c, d) = query, key
    left, right = build.multiply(a, d), build.multiply(c, b)
    if b is d and not b.free:
        return [(a, c)]
    if not d.free:
        return [(build.modulo(left, b), ZERO), (build.floor_divide(left, b), c)] if b is not ONE else [(left, c)]
    if not b.free:
        return [(ZERO, build.modulo(right, d)), (a, build.floor_divide(right, d))]
    return [(build.quotient(a, b), build.quotient(c, d))]
