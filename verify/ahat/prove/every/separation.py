"""Rewrites counts and searches so that each has a condition on its own position alone.

A range is cut into pieces until what is left in each is a difference of two prefix counts. Each piece has a variable of
its own, and a term is simplified for the values that its variables have in their pieces.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from math import inf

from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, TRUE, ZERO, add, all_of, any_of, at_most, choose, implies, negate, subtract
from ahat.logic.terms import Bound, Op, Term
from ahat.prove.every import flat
from ahat.prove.every.coordinates import COLUMN, MOVED, ROW, as_grid, moved
from ahat.prove.every.pieces import Cutting, Piece, Stretch
from ahat.prove.every.rules import MEMBER, WITNESS, Prefix, is_prefix_count, least_values, unfolded
from ahat.prove.every.trace import Call, remembered, run, traced, used

TURN = 100  # new questions in one call
_PLACE = build.var("@place")


class _Unfinished(Exception):
    pass


class Separation:
    def __init__(self, proves: Callable[[Term], bool], sizes: Mapping[Term, Term]) -> None:
        """Results are right for the words on which all that is proved is true, and `sizes` equal their terms."""
        self.proves, self.sizes, self._allowed = proves, sizes, inf
        self.rounds: Collection[Term] = ()  # in which states are unfolded
        self.holds = remembered(self._holds)
        self.flattening, self.cutting = flat.Flattening(self.holds), Cutting(self.holds, self.term)
        self._known: dict[tuple[object, ...], Call] = {}
        self._variables: dict[Term, list[Term]] = {}
        self._ranges: dict[str, Term] = {}
        self._inseparable: set[Term] = set()

    def goals(self, goal: Term, rounds: Collection[Term], closed: bool) -> Call | None:
        """Its result is some flat terms: if each is true for all values of its variables, so is the goal.

        None if that takes long. What was worked out is kept, so that the next call gets further.
        """
        self._allowed, self.rounds, self.cutting.closed = TURN, rounds, closed
        try:
            return run(self._goals, goal)
        except _Unfinished:
            return None
        finally:
            self._allowed = inf

    def _holds(self, term: Term) -> bool:
        self._allowed -= 1
        if self._allowed < 0:
            raise _Unfinished
        return self.proves(self.asked(term))

    def asked(self, term: Term) -> Term:
        """What is put to `proves`, to learn whether a term holds."""
        return implies(all_of((self.context(term.free), flat.about_quotients(term))), term)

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
                found.append(implies(self.context(x.free), self.term(goal, {name: value})))
        return found

    @traced
    def _variable(self, condition: Term, others: Collection[str], least: Bound) -> Term:
        """One for the places that meet a condition. It is none of the others, nor any on which their ranges depend."""
        taken, alike = {*others, *self.context(others).free}, self._variables.setdefault(condition, [])
        if all(x.data[0] in taken for x in alike):
            alike.append(build.var(name := f"@x{len(self._ranges)}", least))
            self._ranges[name] = build.bind(condition, {_PLACE.data[0]: build.var(name)})
        return next(x for x in alike if x.data[0] not in taken)

    def context(self, names: Iterable[str]) -> Term:
        """That some variables are in their pieces, as are those on which the pieces depend."""
        ranges = [(name, self._ranges[name]) for name in names if name in self._ranges]
        return all_of(all_of((own, self.context(set(own.free) - {name}))) for name, own in ranges)

    def term(self, term: Term, values: Mapping[str, Term] = {}) -> Term:
        """A flat term with the same value, where some variables have these flat values."""
        if term.op in (Op.CONST, Op.VAR, Op.SIZE):
            return values.get(term.data[0], term) if term.op is Op.VAR else self.sizes.get(term, term)
        own = {name: values[name] for name in term.free if name in values}
        key = self.cutting.closed, term, *map(own.get, term.free)
        if key not in self._known:
            self._known[key] = run(self._term, term, own)
        return used(self._known[key])  # type: ignore[no-any-return]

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
            return self._search(self._range(term, term.data[0], values), term.data[1])
        if op is Op.STATE and (round_ := self.term(args[-1], values)) in self.rounds:
            known = {name: self.term(arg, values) for name, arg in zip(term.data.parameters, args, strict=False)}
            return self.term(unfolded(term.data, round_), known)
        if not flat.is_open(term):
            return self.flattening.lifted(build.bind(term, values))
        if op is Op.SWITCH and (scrutinee := self.term(args[0], values)).op is Op.CONST:
            return self.term(build.select(scrutinee, int(args[0].lo), args[1:]), values)
        if op is Op.AND and any(self.term(arg, values) is ZERO for arg in args):
            return ZERO
        return self.flattening.rebuilt(term, tuple(self.term(arg, values) for arg in args))

    def _range(self, binder: Term, name: str, values: Mapping[str, Term]) -> list[Piece]:
        whole = Stretch(*(self.term(end, values) for end in binder.args[:2]))
        return self._regions(whole, name, binder.args[2], values)

    @traced
    def _regions(self, whole: Stretch, name: str, body: Term, values: Mapping[str, Term] = {}) -> list[Piece]:
        """Nearly every term treats the start, the word and the padding differently, so these are cut apart first."""
        end = add(LENGTH, ONE)
        parts = (self.cutting.between(whole, *ends) for ends in ((None, ONE), (ONE, end), (end, None)))
        return [piece for part in parts for piece in self._pieces(part, name, body, values)]

    @traced
    def _pieces(self, stretch: Stretch, name: str, body: Term, values: Mapping[str, Term] = {}) -> list[Piece]:
        """Pieces are disjoint and in order, and leave out only places where the body is 0."""
        lo, hi, guard = stretch
        if body is ZERO or self.holds(negate(nonempty := all_of((guard, at_most(lo, hi))))):
            return []
        others = {own for other in body.free if other != name for own in values.get(other, build.var(other)).free}
        x = self._variable(stretch.has(_PLACE), others, lo.lo)
        single = self.holds(implies(nonempty, build.equal(lo, hi)))
        new = self.term(body, {**values, name: lo if single else x})
        piece = Piece(Stretch(lo, lo, nonempty) if single else stretch, x, build.truth(new) if body.boolean else new)
        if cases := self.cutting.cases(piece):
            bodies = ((part, self.flattening.replaced(piece.body, known)) for part, known in cases)
            return [own for part, simpler in bodies for own in self._pieces(part, x.data[0], simpler)]
        return [] if piece.body is ZERO else [piece]

    # What pieces hold

    def _total(self, pieces: Iterable[Piece]) -> Term:
        return add(*(choose(self.term(piece.stretch.guard), self._sum(piece), ZERO) for piece in pieces))

    def _search(self, pieces: Iterable[Piece], last: bool) -> Term:
        result = ZERO
        for piece in [*pieces][:: 1 if last else -1]:
            result = choose(self._exists(piece), self._end(piece, last), result)
        return result

    @traced
    def _exists(self, piece: Piece) -> Term:
        lo, hi, guard = piece.stretch
        if not piece.moves(piece.body):
            return self.term(all_of((guard, at_most(lo, hi), piece.body)))
        if not (as_grid(piece, self.flattening) or moved(piece, self.flattening)) and (found := self._prefix(piece)):
            return self.term(all_of((guard, build.less(found[1], found[0].up_to(hi)))))
        return self.term(all_of((guard, build.positive(self._sum(piece)))))

    @traced
    def _sum(self, piece: Piece) -> Term:
        """Where the guard holds."""
        (lo, hi, guard), x, body = piece
        ordered = at_most(lo, add(hi, ONE))
        ordered = TRUE if self.holds(implies(guard, ordered)) else self.term(ordered)
        if not piece.moves(body):
            size = choose(ordered, add(subtract(hi, lo), ONE), ZERO)
            return choose(body, size, ZERO) if body.boolean else self.term(build.multiply(body, size))
        if grid := as_grid(piece, self.flattening):
            return self._total(self._pieces(grid.rows, ROW, grid.columns.count))
        if shifted := moved(piece, self.flattening):
            return self._total(self._regions(shifted.stretch, MOVED, shifted.body))
        if body.op is Op.SWITCH and not body.boolean and not any(map(piece.moves, body.args[1:])):
            tests = [build.equal(body.args[0], build.const(k)) for k in body.args[0].outcomes]
            counts = (self._total(self._pieces(piece.stretch, x.data[0], test)) for test in tests)
            return add(*map(build.multiply, body.args[1:], counts))
        if found := self._prefix(piece):
            counted, before = found
            return self.term(choose(TRUE if before is ZERO else ordered, subtract(counted.up_to(hi), before), ZERO))
        self._inseparable.add(total := build.sum_over(x.data[0], lo, hi, body))
        return total

    @traced
    def _end(self, piece: Piece, last: bool) -> Term:
        """Where the piece has a member."""
        (lo, hi, _), x, body = piece
        if not piece.moves(body):
            return hi if last else lo
        if grid := as_grid(piece, self.flattening):
            occupied = build.positive(grid.columns.count)
            row = {ROW: self._search(self._pieces(grid.rows, ROW, occupied), last)}
            column = self._search(self._regions(Stretch(ONE, grid.width), COLUMN, grid.body, row), last)
            return self.term(grid.place, row | {COLUMN: column})
        if found := self._prefix(piece):
            return self.term(found[0].nth(found[0].up_to(hi) if last else add(found[1], ONE)))
        self._inseparable.add(end := build.find(x.data[0], lo, hi, body, last))
        return end

    @traced
    def _prefix(self, piece: Piece) -> tuple[Prefix, Term] | None:
        """A prefix count that rises in the piece as the body does, and its value before the piece."""
        (lo, _, guard), x, body = piece
        if body.free != x.free or not body.whole or not self.holds(implies(guard, build.positive(lo))):
            return None
        fixed = lo.op is Op.CONST and lo.data > 0
        summand = self.term(body, {x.data[0]: MEMBER})
        summand = build.truth(summand) if body.boolean else summand
        counted = Prefix(choose(at_most(lo if fixed else ONE, MEMBER), summand, ZERO))
        return counted, ZERO if fixed else counted.up_to(subtract(lo, ONE))


def _is_linear(term: Term) -> bool:
    return term.op in (Op.CONST, Op.VAR, Op.SIZE, Op.ADD, Op.POS, Op.NOT)
