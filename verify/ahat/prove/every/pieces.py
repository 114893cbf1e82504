"""Cuts a range into pieces: by the value of whatever does not depend on the position, and at each place where a
comparison with the position changes its outcome."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ahat.logic import build
from ahat.logic.build import ONE, TRUE, ZERO, add, all_of, at_most, choose, implies, subtract
from ahat.logic.terms import Op, Term
from ahat.prove.every import flat
from ahat.prove.every.rules import Prefix
from ahat.prove.every.trace import traced

MOST_CASES = 12  # of one term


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
    def parts(self) -> Iterator[Term]:
        """Those that depend on x, and their operands."""
        return flat.inside([self.body], self.moves)

    @property
    def reads_the_word(self) -> bool:
        """At places that depend on x."""
        moving = filter(self.moves, self.parts)
        return any(part.dynamic and (part.op in (Op.LETTER, Op.STATE) or not flat.is_open(part)) for part in moving)


Case = tuple[Stretch, Mapping[Term, Term]]  # a part of a piece, and what some terms equal there


class Cutting:
    def __init__(self, holds: Callable[[Term], bool], flattened: Callable[[Term], Term]) -> None:
        self.holds, self.flattened = holds, flattened
        # Whether to cut where a prefix count reaches a number that depends on the word alone, and if that has come up.
        self.closed = self.could_cut_closed = False

    def cases(self, piece: Piece) -> list[Case] | None:
        """They cover the piece. Where their guards overlap they are disjoint and in order."""
        return next(filter(None, self._cuts(piece)), None) if piece.moves(piece.body) else None

    def between(self, stretch: Stretch, start: Term | None, end: Term | None) -> Stretch:
        """The part from `start` on and before `end`."""
        lo, hi, guard = stretch

        def least(a: Term, b: Term) -> Term:
            if self.holds(implies(guard, at_most(a, b))):
                return a
            return b if self.holds(implies(guard, at_most(b, a))) else self.flattened(build.minimum(a, b))

        lo = lo if start is None else build.scale(-1, least(build.scale(-1, lo), build.scale(-1, start)))
        return Stretch(lo, hi if end is None else least(hi, subtract(end, ONE)), guard)

    def _cuts(self, piece: Piece) -> Iterator[list[Case] | None]:
        """The most promising first. A test against a constant can stay in a prefix count's condition."""
        for condition in build.conjuncts(piece.body) if piece.body.boolean else ():
            test = condition.args[0] if condition.op is Op.NOT else condition
            yield self._by_threshold(piece, test, True) if piece.moves(test) else _by_value(piece, test)
        constants = len(piece.body.free) > 1 or not piece.reads_the_word
        for part in piece.parts:
            if piece.moves(part):
                yield self._by_threshold(piece, part, constants)
            elif part.whole and 0 < part.hi - part.lo < MOST_CASES:
                yield _by_value(piece, part)

    def _by_threshold(self, piece: Piece, test: Term, constants: bool) -> list[Case] | None:
        """For a test of c·rising + rest, where `rising` is the position or a prefix count near it."""
        if test.op not in (Op.POS, Op.ZERO) or not test.args[0].whole:
            return None
        moving = [(atom, c) for atom, c in build.parts(test.args[0])[1].items() if piece.moves(atom)]
        if len(moving) != 1 or not (reaches := self._inverse(piece, moving[0][0])):
            return None
        ((rising, c),), whole = moving, piece.stretch
        assert isinstance(c, int)
        rest = build.linear([(1, test.args[0]), (-c, rising)])
        if rest.op is Op.CONST and not (constants and rising is piece.x):
            return None
        if not rest.free and rising is not piece.x and not self.closed:
            self.could_cut_closed = True
            return None
        # The test changes where `rising` passes -rest/c.
        operands = build.scale(-1 if c > 0 else 1, rest), build.const(abs(c))
        level, excess = (self.flattened(divide(*operands)) for divide in (build.floor_divide, build.modulo))
        if test.op is Op.POS:
            edge = reaches(add(level, ONE if c > 0 else build.positive(excess)))
            before, after = (ZERO, ONE) if c > 0 else (ONE, ZERO)
            return [(self.between(whole, None, edge), {test: before}), (self.between(whole, edge, None), {test: after})]
        start, end = reaches(level), reaches(add(level, ONE))
        hits = Stretch(start, start, whole.has(start)) if rising is piece.x else self.between(whole, start, end)
        earlier, later = self.between(whole, None, start), self.between(whole, end, None)
        return [(earlier, {test: ZERO}), (hits, {test: build.is_zero(excess)}), (later, {test: ZERO})]

    def _inverse(self, piece: Piece, rising: Term) -> Callable[[Term], Term] | None:
        """From a level to a place such that, within the piece, `rising` is at least that from there on."""
        if rising is piece.x:
            return lambda level: level
        found = flat.as_prefix_count(rising)
        if not found or not found[0].summand.boolean or piece.moves(shift := subtract(found[1], piece.x)):
            return None
        return lambda level: self._reaching(piece.stretch, found[0], shift, level)

    @traced
    def _reaching(self, stretch: Stretch, counted: Prefix, shift: Term, level: Term) -> Term:
        ever, place = at_most(level, counted.up_to(add(stretch.hi, shift))), subtract(counted.nth(level), shift)
        return self.flattened(choose(build.positive(level), choose(ever, place, add(stretch.hi, ONE)), stretch.lo))


def _by_value(piece: Piece, term: Term) -> list[Case]:
    lo, hi, guard = piece.stretch
    values = map(build.const, term.outcomes)
    return [(Stretch(lo, hi, all_of((guard, build.equal(term, value)))), {term: value}) for value in values]
