"""Other ways to number a piece's positions, under which its body is simpler. Each is a bijection."""

from typing import NamedTuple

from ahat.logic import build
from ahat.logic.build import ONE, ZERO, add, all_of, any_of, at_most, implies, less, subtract
from ahat.logic.terms import Op, Term
from ahat.prove.every import flat
from ahat.prove.every.pieces import Piece, Stretch
from ahat.prove.every.rules import Range
from ahat.prove.every.trace import traced

ROW, COLUMN, MOVED = "@row", "@column", "@moved"


class Grid(NamedTuple):
    """A piece in rows of equal width, read row by row. The terms are in the variables ROW and COLUMN."""

    rows: Stretch
    width: Term  # columns count from 1, as the variables of a formula do
    body: Term  # 0 outside the piece
    place: Term
    shift: Term  # place + shift = quotient·width + COLUMN - 1
    quotient: Term

    @property
    def columns(self) -> Range:
        return Range(COLUMN, ONE, self.width, self.body)


class Moved(NamedTuple):
    """A piece in MOVED = shift + way·x."""

    stretch: Stretch
    body: Term
    way: int


@traced
def as_grid(piece: Piece, flattening: flat.Flattening) -> Grid | None:
    """If the body divides x + shift by a positive width. Where that is a constant, an invariant may do instead."""
    (lo, hi, guard), x, body = piece
    for term in piece.parts:
        if term.op in (Op.DIV, Op.MOD) and not piece.moves(width := term.args[1]):
            shift, worth = subtract(term.args[0], x), width.op is not Op.CONST or not piece.reads_the_word
            if worth and not piece.moves(shift) and flattening.holds(implies(guard, build.positive(width))):
                break
    else:
        return None

    def digits(place: Term) -> tuple[Term, Term]:
        return build.floor_divide(add(place, shift), width), build.modulo(add(place, shift), width)

    (first, start), (last, end) = (map(flattening.lifted, digits(place)) for place in (lo, hi))
    skipped = subtract(first if first.op is Op.CONST else ZERO, ONE)
    quotient, remainder = add(build.var(ROW), skipped), subtract(build.var(COLUMN), ONE)
    inside = (
        any_of((less(first, quotient), at_most(start, remainder))),
        any_of((less(quotient, last), at_most(remainder, end))),
    )
    place = subtract(add(build.multiply(quotient, width), remainder), shift)
    body = flattening.replaced(body, dict(zip(digits(x), (quotient, remainder), strict=True)))
    body = build.choose(all_of(inside), build.bind(body, {x.data[0]: place}), ZERO)
    rows = Stretch(subtract(first, skipped), subtract(last, skipped), guard)
    return Grid(rows, width, body, place, shift, quotient)


@traced
def moved(piece: Piece, flattening: flat.Flattening) -> Moved | None:
    """If the body reads the word by shift ± x, and not by x."""
    (lo, hi, guard), x, body = piece
    places = [place for part in piece.parts if (place := flat.position(part)) and piece.moves(place)]
    origins = {build.primitive(subtract(place, build.const(build.parts(place)[0])))[1]: place for place in places}
    for origin, place in origins.items() if x not in origins else ():
        for way in (way for way in (1, -1) if not piece.moves(build.linear([(1, origin), (-way, x)]))):
            # Prefix counts start at position 1.
            for y in (origin, place) if subtract(place, origin).op is Op.CONST else (origin,):
                shift = build.linear([(1, y), (-way, x)])
                start, end = (build.linear([(1, shift), (way, own)]) for own in (lo, hi)[::way])
                if flattening.holds(implies(all_of((guard, at_most(lo, hi))), build.positive(start))):
                    back = build.scale(way, subtract(build.var(MOVED), shift))
                    return Moved(Stretch(start, end, guard), build.bind(body, {x.data[0]: back}), way)
    return None
