"""Rewrites counts and searches so that each has a condition on its own position alone. Trusted.

A range is cut into pieces: by the value of whatever does not depend on the position, and at each place where a
comparison with the position changes its outcome. What is left in a piece is a difference of two prefix counts.

Each piece has a variable of its own. A term is simplified for the values that its variables have in their pieces.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from math import inf
from typing import NamedTuple

from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, TRUE, ZERO, add, all_of, any_of, at_most, choose, implies, negate, subtract
from ahat.logic.terms import Bound, Op, Term, intern
from ahat.prove.every import flat
from ahat.prove.every.rules import MEMBER, WITNESS, Prefix, is_prefix_count, least_values, unfolded

TURN = 100  # new questions in one call
MOST_CASES = 12  # of one term
_PLACE, _MOVED = build.var("@place"), build.var("@moved")


class _Unfinished(Exception):
    pass


class Stretch(NamedTuple):
    """The numbers from lo to hi if the guard holds, and otherwise none."""

    lo: Term
    hi: Term
    guard: Term = TRUE

    def has(self, x: Term) -> Term:
        return all_of((self.guard, at_most(self.lo, x), at_most(x, self.hi)))


class Piece(NamedTuple):
    """A flat term in x, for the values of x in a stretch."""

    stretch: Stretch
    x: Term
    body: Term

    def moves(self, term: Term) -> bool:
        return self.x.data[0] in term.free

    @property
    def reads_the_word(self) -> bool:
        """At places that depend on x."""
        parts = filter(self.moves, flat.inside([self.body], self.moves))
        return any(part.dynamic and (part.op in (Op.LETTER, Op.STATE) or not flat.is_open(part)) for part in parts)


Case = tuple[Stretch, Mapping[Term, Term]]  # a part of a piece, and what some terms equal there


class Separation:
    def __init__(self, proves: Callable[[Term], bool], sizes: Mapping[Term, Term]) -> None:
        """Results are right for the words on which all that is proved is true, and `sizes` equal their terms."""
        self.proves, self.sizes, self._allowed = proves, sizes, inf
        # Whether a range is also cut where a prefix count reaches a number that depends on the word alone.
        self.closed = self.could_cut_closed = False
        self.rounds: Collection[Term] = ()  # in which states are unfolded
        self.holds = cache(self._holds)
        self.flattening = flat.Flattening(self.holds)
        self._known: dict[tuple[object, ...], Term] = {}
        self._variables: dict[Term, list[Term]] = {}
        self._ranges: dict[str, Term] = {}
        self._inseparable: set[Term] = set()

    def goals(self, goal: Term, rounds: Collection[Term], closed: bool) -> list[Term] | None:
        """Flat terms: if each is true for all values of its variables, so is the goal.

        None if that takes long. What was worked out is kept, so that the next call gets further.
        """
        self._allowed, self.rounds, self.closed = TURN, rounds, closed
        try:
            return self._goals(goal)
        except _Unfinished:
            return None
        finally:
            self._allowed = inf

    def _holds(self, term: Term) -> bool:
        self._allowed -= 1
        if self._allowed < 0:
            raise _Unfinished
        return self.proves(implies(all_of((self._context(term.free), flat.about_quotients(term))), term))

    def _goals(self, goal: Term) -> list[Term]:
        if len(goal.free) != 1:
            return [self.term(goal)]
        ((name, least),) = least_values(goal).items()
        bounds = [part for part in build.conjuncts(negate(goal)) if all(map(_is_linear, flat.inside([part])))]
        bounds += [at_most(build.const(least), build.var(name))] if isinstance(least, int) else []
        found, given = [], self.term(all_of(bounds), {name: _PLACE})
        for region in (build.less(_PLACE, ONE), Stretch(ONE, LENGTH).has(_PLACE), build.less(LENGTH, _PLACE)):
            if not self.holds(negate(condition := all_of((region, given)))):
                x = self._variable(condition, (), least)
                value = ZERO if self.holds(implies(condition, build.is_zero(_PLACE))) else x
                found.append(implies(self._context(x.free), self.term(goal, {name: value})))
        return found

    def _variable(self, condition: Term, others: Collection[str], least: Bound) -> Term:
        """One for the places that meet a condition. It is none of the others, nor any on which their ranges depend."""
        taken, alike = {*others, *self._context(others).free}, self._variables.setdefault(condition, [])
        if all(x.data[0] in taken for x in alike):
            alike.append(build.var(name := f"@x{len(self._ranges)}", least))
            self._ranges[name] = build.bind(condition, {_PLACE.data[0]: build.var(name)})
        return next(x for x in alike if x.data[0] not in taken)

    def _context(self, names: Iterable[str]) -> Term:
        ranges = [(name, self._ranges[name]) for name in names if name in self._ranges]
        return all_of(all_of((own, self._context(set(own.free) - {name}))) for name, own in ranges)

    def term(self, term: Term, values: Mapping[str, Term] = {}) -> Term:
        """A flat term with the same value, where some variables have these flat values."""
        if term.op in (Op.CONST, Op.VAR, Op.SIZE):
            return values.get(term.data[0], term) if term.op is Op.VAR else self.sizes.get(term, term)
        own = {name: values[name] for name in term.free if name in values}
        key = self.closed, term, *map(own.get, term.free)
        if key not in self._known:
            self._known[key] = self._term(term, own)
        return self._known[key]

    def _term(self, term: Term, values: Mapping[str, Term]) -> Term:
        op, args = term.op, term.args
        if not values and (args[0] if op is Op.POS else term) in self._inseparable:
            return term
        if op is Op.AT or op is Op.FETCH:
            bound = {name: self.term(arg, values) for name, arg in zip(term.data, args[1:], strict=True)}
            return self.term(args[0], {**values, **bound})
        if op is Op.POS and args[0].op is Op.SUM and args[0].args[2].boolean and not is_prefix_count(args[0]):
            return any_of(map(self._exists, self._range(args[0], args[0].data, values)))
        if op is Op.SUM and not is_prefix_count(term):
            return self._total(self._range(term, term.data, values))
        if op is Op.FIND and term.data[0] != WITNESS.data[0]:
            result, last = ZERO, term.data[1]
            for piece in [*self._range(term, term.data[0], values)][:: 1 if last else -1]:
                result = choose(self._exists(piece), self._end(piece, last), result)
            return result
        if op is Op.STATE and (round_ := self.term(args[-1], values)) in self.rounds:
            known = {name: self.term(arg, values) for name, arg in zip(term.data.parameters, args, strict=False)}
            return self.term(unfolded(term.data, round_), known)
        if not flat.is_open(term):
            return self.flattening.lifted(build.bind(term, values))
        if op is Op.SWITCH and (selector := self.term(args[0], values)).op is Op.CONST:
            return self.term(flat.select(selector, int(args[0].lo), args[1:]), values)
        if op is Op.AND and any(self.term(arg, values) is ZERO for arg in args):
            return ZERO
        return self.flattening.rebuilt(term, tuple(self.term(arg, values) for arg in args))

    # Cutting

    def _range(self, binder: Term, name: str, values: Mapping[str, Term]) -> Iterator[Piece]:
        whole = Stretch(*(self.term(end, values) for end in binder.args[:2]))
        return self._regions(whole, name, binder.args[2], values)

    def _regions(self, whole: Stretch, name: str, body: Term, values: Mapping[str, Term] = {}) -> Iterator[Piece]:
        """Nearly every term treats the start, the word and the padding differently, so these are cut apart first."""
        end = add(LENGTH, ONE)
        for start, stop in ((None, ONE), (ONE, end), (end, None)):
            yield from self._pieces(self._between(whole, start, stop), name, body, values)

    def _pieces(self, stretch: Stretch, name: str, body: Term, values: Mapping[str, Term] = {}) -> Iterator[Piece]:
        """Pieces are disjoint and in order, and leave out only places where the body is 0."""
        lo, hi, guard = stretch
        if body is ZERO or self.holds(negate(nonempty := all_of((guard, at_most(lo, hi))))):
            return
        taken = {own for other in body.free if other != name for own in values.get(other, build.var(other)).free}
        x = self._variable(stretch.has(_PLACE), taken, lo.lo)
        single = self.holds(implies(nonempty, build.equal(lo, hi)))
        new = self.term(body, {**values, name: lo if single else x})
        piece = Piece(Stretch(lo, lo, nonempty) if single else stretch, x, flat.truth(new) if body.boolean else new)
        if piece.moves(piece.body) and (cases := next(filter(None, self._cuts(piece)), None)):
            for part, known in cases:
                yield from self._pieces(part, x.data[0], self.flattening.replaced(piece.body, known))
        elif piece.body is not ZERO:
            yield piece

    def _cuts(self, piece: Piece) -> Iterator[list[Case] | None]:
        """Ways to cut a piece, the most promising first."""
        for condition in build.conjuncts(piece.body) if piece.body.boolean else ():
            test = condition.args[0] if condition.op is Op.NOT else condition
            yield self._by_threshold(piece, test, True) if piece.moves(test) else self._by_value(piece, test)
        for part in flat.inside([piece.body], piece.moves):
            if piece.moves(part):
                yield self._by_threshold(piece, part, len(piece.body.free) > 1 or not piece.reads_the_word)
            elif part.whole and 0 < part.hi - part.lo < MOST_CASES:
                yield self._by_value(piece, part)

    def _by_value(self, piece: Piece, term: Term) -> list[Case]:
        lo, hi, guard = piece.stretch
        values = map(build.const, flat.outcomes(term))
        return [(Stretch(lo, hi, all_of((guard, build.equal(term, value)))), {term: value}) for value in values]

    def _by_threshold(self, piece: Piece, test: Term, constants: bool) -> list[Case] | None:
        """For a test of c·rising + rest, where `rising` is the position or a prefix count near it."""
        if test.op not in (Op.POS, Op.ZERO) or not test.args[0].whole:
            return None
        moving = [(atom, c) for atom, c in build.parts(test.args[0])[1].items() if piece.moves(atom)]
        if len(moving) != 1 or not (reaches := self._inverse(piece, moving[0][0])):
            return None
        ((rising, c),), whole = moving, piece.stretch
        rest = build.linear([(1, test.args[0]), (-c, rising)])
        if not rest.free and not (constants or rest.op is not Op.CONST if rising is piece.x else self._cut_at(rest)):
            return None
        # The test changes where `rising` passes -rest/c.
        assert isinstance(c, int)
        level, excess = self._division(build.scale(-1 if c > 0 else 1, rest), build.const(abs(c)))
        if test.op is Op.POS:
            edge, (before, after) = (
                reaches(add(level, ONE if c > 0 else build.positive(excess))),
                (ZERO, ONE)[:: c // abs(c)],
            )
            return [
                (self._between(whole, None, edge), {test: before}),
                (self._between(whole, edge, None), {test: after}),
            ]
        start, end = reaches(level), reaches(add(level, ONE))
        hits = Stretch(start, start, whole.has(start)) if rising is piece.x else self._between(whole, start, end)
        earlier, later = self._between(whole, None, start), self._between(whole, end, None)
        return [(earlier, {test: ZERO}), (hits, {test: build.is_zero(excess)}), (later, {test: ZERO})]

    def _cut_at(self, level: Term) -> bool:
        self.could_cut_closed |= level.op is not Op.CONST
        return self.closed and level.op is not Op.CONST

    def _division(self, a: Term, b: Term) -> tuple[Term, Term]:
        if b is ONE:
            return a, ZERO
        return self.flattening.lifted(build.floor_divide(a, b)), self.flattening.lifted(build.modulo(a, b))

    def _inverse(self, piece: Piece, rising: Term) -> Callable[[Term], Term] | None:
        """From a level to a place such that, within the piece, `rising` is at least that from there on."""
        if rising is piece.x:
            return lambda level: level
        found = flat.as_prefix_count(rising)
        if not found or not found[0].summand.boolean or piece.moves(shift := subtract(found[1], piece.x)):
            return None
        counted, (lo, hi, _) = found[0], piece.stretch

        def reaches(level: Term) -> Term:
            ever = at_most(level, counted.up_to(add(hi, shift)))
            place = subtract(counted.nth(level), shift)
            return self.term(choose(build.positive(level), choose(ever, place, add(hi, ONE)), lo))

        return reaches

    def _between(self, stretch: Stretch, start: Term | None, end: Term | None) -> Stretch:
        """The part from `start` on and before `end`."""
        lo, hi, guard = stretch

        def least(a: Term, b: Term) -> Term:
            if self.holds(implies(guard, at_most(a, b))):
                return a
            return b if self.holds(implies(guard, at_most(b, a))) else self.term(build.minimum(a, b))

        lo = lo if start is None else build.scale(-1, least(build.scale(-1, lo), build.scale(-1, start)))
        return Stretch(lo, hi if end is None else least(hi, subtract(end, ONE)), guard)

    # What a piece holds

    def _total(self, pieces: Iterable[Piece]) -> Term:
        return add(*(choose(self.term(piece.stretch.guard), self._sum(piece), ZERO) for piece in pieces))

    def _exists(self, piece: Piece) -> Term:
        lo, hi, guard = piece.stretch
        if not piece.moves(piece.body):
            return self.term(all_of((guard, at_most(lo, hi), piece.body)))
        if not self._divisor(piece) and not self._origin(piece) and (found := self._prefix(piece)):
            return self.term(all_of((guard, build.less(found[1], found[0].up_to(hi)))))
        return self.term(all_of((guard, build.positive(self._sum(piece)))))

    def _sum(self, piece: Piece) -> Term:
        """Where the guard holds."""
        (lo, hi, guard), x, body = piece
        some = at_most(lo, add(hi, ONE))
        some = TRUE if self.holds(implies(guard, some)) else self.term(some)
        if not piece.moves(body):
            size = choose(some, add(subtract(hi, lo), ONE), ZERO)
            return choose(body, size, ZERO) if body.boolean else self.term(build.multiply(body, size))
        if division := self._divisor(piece):
            return self._by_digits(piece, *division)
        if origin := self._origin(piece):
            return self._moved(piece, origin)
        if body.op is Op.SWITCH and not body.boolean and not any(map(piece.moves, body.args[1:])):
            tests = [build.equal(body.args[0], build.const(k)) for k in flat.outcomes(body.args[0])]
            counts = (self._total(self._pieces(piece.stretch, x.data[0], test)) for test in tests)
            return add(*map(build.multiply, body.args[1:], counts))
        if found := self._prefix(piece):
            return self.term(choose(TRUE if found[1] is ZERO else some, subtract(found[0].up_to(hi), found[1]), ZERO))
        self._inseparable.add(total := build.sum_over(x.data[0], lo, hi, body))
        return total

    def _end(self, piece: Piece, last: bool) -> Term:
        """Where the piece has a member."""
        (lo, hi, _), x, body = piece
        if not piece.moves(body):
            return hi if last else lo
        if found := self._prefix(piece):
            return self.term(found[0].nth(found[0].up_to(hi) if last else add(found[1], ONE)))
        self._inseparable.add(end := build.find(x.data[0], lo, hi, body, last))
        return end

    def _prefix(self, piece: Piece) -> tuple[Prefix, Term] | None:
        """A prefix count that rises in the piece as the body does, and its value before the piece."""
        (lo, _, guard), x, body = piece
        if body.free != x.free or not body.whole or not self.holds(implies(guard, build.positive(lo))):
            return None
        fixed = lo.op is Op.CONST and lo.data > 0
        summand = self.term(body, {x.data[0]: MEMBER})
        summand = flat.truth(summand) if body.boolean else summand
        counted = Prefix(choose(at_most(lo if fixed else ONE, MEMBER), summand, ZERO))
        return counted, ZERO if fixed else counted.up_to(subtract(lo, ONE))

    def _origin(self, piece: Piece) -> Term | None:
        """y = shift ± x, if the body reads the word only near y, and y is not near x."""
        places = [place for part in flat.inside([piece.body], piece.moves) if (place := flat.position(part))]
        origins = {subtract(place, build.const(build.parts(place)[0])) for place in places if piece.moves(place)}
        y = origins.pop() if len(origins) == 1 else piece.x
        return y if y is not piece.x and not all(piece.moves(op(y, piece.x)) for op in (add, subtract)) else None

    def _moved(self, piece: Piece, y: Term) -> Term:
        """The sum over x, as a sum over y."""
        (lo, hi, guard), x, body = piece
        way = -1 if piece.moves(subtract(y, x)) else 1
        shift = build.linear([(1, y), (-way, x)])
        lo, hi = (build.linear([(1, shift), (way, end)]) for end in (lo, hi)[::way])
        body = build.bind(body, {x.data[0]: build.scale(way, subtract(_MOVED, shift))})
        return self._total(self._regions(Stretch(lo, hi, guard), _MOVED.data[0], body))

    def _divisor(self, piece: Piece) -> tuple[Term, Term] | None:
        """(shift, d) such that the body divides x + shift by a positive d. A constant d may do for invariants."""
        for term in flat.inside([piece.body], piece.moves):
            if term.op in (Op.DIV, Op.MOD) and not piece.moves(d := term.args[1]):
                shift, worth = subtract(term.args[0], piece.x), d.op is not Op.CONST or not piece.reads_the_word
                if worth and not piece.moves(shift) and self.holds(implies(piece.stretch.guard, build.positive(d))):
                    return shift, d
        return None

    def _by_digits(self, piece: Piece, shift: Term, d: Term) -> Term:
        """The sum over x, as a sum over the quotients of a sum over the remainders."""
        (lo, hi, guard), x, body = piece
        (first, r_lo), (last, r_hi) = (self._division(add(end, shift), d) for end in (lo, hi))
        # Both digits count from 1, as the variables of a formula do.
        below = subtract(first if first.op is Op.CONST else ZERO, ONE)
        q_lo, q_hi = subtract(first, below), subtract(last, below)
        q, r = build.var("@quotient"), build.var("@remainder")
        quotient, remainder, number = add(q, below), subtract(r, ONE), add(x, shift)
        inside = [
            any_of((build.less(q_lo, q), at_most(r_lo, remainder))),
            any_of((build.less(q, q_hi), at_most(remainder, r_hi))),
        ]
        body = self.flattening.replaced(
            body, {build.floor_divide(number, d): quotient, build.modulo(number, d): remainder}
        )
        body = build.bind(body, {x.data[0]: subtract(add(build.multiply(quotient, d), remainder), shift)})
        row = intern(Op.SUM, (ONE, d, choose(all_of(inside), body, ZERO)), r.data[0])
        return self._total(self._pieces(Stretch(q_lo, q_hi, guard), q.data[0], row))


def _is_linear(term: Term) -> bool:
    return term.op in (Op.CONST, Op.VAR, Op.SIZE, Op.ADD, Op.POS, Op.NOT)
