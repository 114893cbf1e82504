"""Proves that a sum or search over a range is made up of those over its pieces, and what each piece holds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import permutations

from ahat.kernel.rules.logic import M, Node, alike, between, choose, equal, less, linear, shifted, variable
from ahat.logic import build
from ahat.logic.terms import Term
from ahat.prove.certify.book import Instance, Proved, at
from ahat.prove.certify.stock import Stock
from ahat.prove.certify.sums import minimum, searched, termwise
from ahat.prove.certify.translation import Translation, scope_of
from ahat.prove.every.coordinates import COLUMN, ROW, Grid
from ahat.prove.every.pieces import Piece, Stretch
from ahat.prove.every.rules import MEMBER
from ahat.prove.every.smt import granted
from ahat.prove.every.trace import Call

_CUTS = ("regions", "pieces")
_ROW, _COLUMN = variable(ROW), variable(COLUMN)


class View:
    """A body over a stretch, in the kernel's logic. Some of the body's other variables may have values."""

    def __init__(
        self, own: Translation, stretch: Stretch, name: str, body: Term, values: Mapping[str, Term] = {}
    ) -> None:
        self.own, self.stretch, self.name, self.body = own, stretch, name, body
        self.values = {x: values[x] for x in body.free if x in values and x != name}
        self.scope = scope_of(body) | {x: own.node(value) for x, value in self.values.items()}
        self.lo, self.hi = map(own.node, stretch[:2])
        self.guard = own.truth(stretch.guard, scope_of(stretch.guard))
        self.series = own.series(name, body, self.scope)

    @staticmethod
    def of(own: Translation, piece: Piece) -> "View":
        return View(own, piece.stretch, piece.x.data[0], piece.body)

    @cached_property
    def total(self) -> Node:
        """Where the guard holds."""
        return self.series.total(self.lo, self.hi)

    def search(self, last: bool) -> tuple[Node, Node]:
        """Whether it has a member, and if so the first or last."""
        exists, found = self.own.logic.search(
            self.series.name, self.series.xs, self.lo, self.hi, "last" * last or "first"
        )
        return M.And(self.guard, exists), found

    def sums_to(self, partial: Callable[[Node], Node]) -> tuple[Node, list[Instance]]:
        return self.series.sums_to(self.lo, self.hi, partial)


class Ranges:
    def __init__(self, stock: Stock, given: Callable[..., Node], inner: Callable[..., list[Instance]]) -> None:
        """`given` and `inner` are `Separated.given` and `Separated.reasons`."""
        self.stock, self.own, self.book, self.arithmetic = stock, stock.own, stock.book, stock.arithmetic
        self.given, self.inner = given, inner
        self._cut, self._leaf = cache(self._cut_apart), cache(self._of_piece)

    def reasons(self, call: Call, last: bool | None) -> list[Instance]:
        """For what a call says. One that cuts a range says it of the sum, or else of the first or last member."""
        if call.name not in _CUTS:
            return [self._leaf(call)()]
        branching = [own for own in self._parts(call) if isinstance(own, Call)]
        return [self._cut(call, last)(), *(x for own in branching for x in self.reasons(own, last))]

    def _view(self, part: Call | Piece) -> View:
        return View(self.own, *part.arguments) if isinstance(part, Call) else View.of(self.own, part)

    def _given(self, view: View) -> Node:
        """What is known of the other variables, and that the body's own is within its bound."""
        others = set(view.body.free) - {view.name, *view.values}
        nonempty = M.And(view.guard, M.LE(view.lo, view.hi))
        bounded = M.Implies(nonempty, granted([view.body], {**view.scope, view.name: view.lo}))
        return M.And(self.given([*view.stretch, *view.values.values()], others), bounded)

    def _bounds(self, *terms: Term) -> list[Instance]:
        return self.stock.bounds(terms, scope_of(*terms))

    # Cuts

    def _parts(self, call: Call) -> list[Call | Piece]:
        """In order. A part that is cut further, into more than one piece, has a lemma of its own."""
        if not (inner := call.all(*_CUTS)):
            return call.result  # type: ignore[no-any-return]
        return [part for own in inner for part in ([own] if own.result[1:] else own.result)]

    def _pointwise(self, call: Call, points: Sequence[Node]) -> list[Instance]:
        """Why each of the points is in just one of the `_parts`, with the same body, or else has the body 0."""
        reasons = self.inner(own for own in call.inner if own.name not in (*_CUTS, "variable"))
        reasons += self._bounds(*call.arguments[0])
        for x in (variable(own.result.data[0]) for own in call.all("variable")):
            for own in call.all("reaching"):
                stretch, counted, shift, level = own.arguments
                ends = (M.Plus(end, self.own.node(shift)) for end in (x, self.own.node(stretch.hi)))
                reasons.append(self.stock.reaching(counted, self.own.node(level), *ends))
            reasons = [reason for point in points for reason in at(reasons, {x: point})]
        return reasons + [x for own in call.all(*_CUTS) if not own.result[1:] for x in self._pointwise(own, points)]

    def _cut_apart(self, call: Call, last: bool | None) -> Proved:
        """The sum over a range is that over its parts. Its first member is that of the first part that has one."""
        whole, parts = self._view(call), list(map(self._view, self._parts(call)))
        if last is None:
            sides = choose(whole.guard, whole.total, 0), linear((1, choose(x.guard, x.total, 0)) for x in parts)
            claim = equal(*sides)
        else:
            (exists, found), ends = whole.search(last), [own.search(last) for own in parts]
            chosen = found
            for there, end in ends[:: 1 if last else -1]:
                chosen = choose(there, end, chosen)
            claim = M.And(M.Iff(exists, M.Or(there for there, _ in ends)), equal(found, chosen))

        def proof() -> list[Instance]:
            if last is None:
                w, reasons = termwise(self.book, *sides)
                points = [w]
            else:
                points = [found, *(end for _, end in ends)]
                reasons = searched(self.book, found, points) + [
                    x for p in points for x in searched(self.book, p, [found])
                ]
            reasons += [x for own in parts for x in self._bounds(*own.stretch)]
            return reasons + self._pointwise(call, list(dict.fromkeys([*points, *(own.lo for own in parts)])))

        # Whoever uses a part has to know what its lemma takes for granted, which is said of its start.
        claim = M.Implies(self._given(whole), M.And(claim, *map(self._given, parts)))
        return self.book.promise("the pieces of a range", claim, proof)

    # Pieces

    def _of_piece(self, call: Call) -> Proved:
        """Under its guard, the result is the piece's sum, whether it has a member, or else its first or last one."""
        view, result = self._view(call.arguments[0]), self.own.node(call.result)
        last = call.name == "end" and call.arguments[1]
        if call.name == "sum":
            claim = M.Implies(view.guard, equal(view.total, result))
        else:
            exists, found = view.search(last)
            claim = equal(exists, result) if call.name == "exists" else M.Implies(exists, equal(found, result))
            # Whether a piece has a member is always asked of the search for its first.
            claim = M.And(claim, M.Iff(exists, view.search(False)[0])) if last else claim

        def proof() -> list[Instance]:
            own = {"sum": self._sum, "exists": self._exists, "end": self._end}[call.name]
            inner = (own for own in call.inner if own.name not in ("as_grid", "prefix"))
            reasons = self.inner(inner, None if call.name == "sum" else last)
            for a, b in permutations(view.search(end)[1] for end in (False, True)) if last else ():
                reasons += searched(self.book, a, [b])
            return reasons + own(call, view) + self._bounds(*view.stretch, call.result)

        kind = next((x for x in ("as_grid", "moved", "prefix") if call.found(x)), "constant").removeprefix("as_")
        return self.book.promise(f"the {call.name} of a {kind} piece", M.Implies(self._given(view), claim), proof)

    def _summand(self, prefix: Call, points: Iterable[Node]) -> list[Instance]:
        """Why a prefix count's summand is the piece's body at some points."""
        reasons = self.inner(prefix.inner)
        return [x for point in points for x in at(reasons, {variable(MEMBER.data[0]): point})]

    def _rise(self, prefix: Call, view: View) -> list[Instance]:
        """The sum over a piece is by how much the prefix count rises there."""
        (counted, before), node = prefix.result, self.own.node
        rise = M.Minus(node(counted.up_to(view.stretch.hi)), node(before))
        rise = rise if before is build.ZERO else choose(M.LE(view.lo, shifted(view.hi, 1)), rise, 0)
        w, reasons = termwise(self.book, view.total, rise)
        return reasons + self._summand(prefix, [w])

    def _sum(self, call: Call, view: View) -> list[Instance]:
        piece, node, before = call.arguments[0], self.own.node, shifted(view.lo, -1)
        if not piece.moves(piece.body):
            body = node(piece.body)

            def times(size: Node) -> Node:
                return choose(less(0, body), size, 0) if piece.body.boolean else M.Times(*alike(body, size))

            return view.sums_to(lambda k: times(M.Minus(k, before)))[1]
        if grid := call.found("as_grid"):
            return _Grid(self, view, grid).sum()
        if moved := call.found("moved"):
            there, way = self._view(call.all("regions")[0]), moved.result.way
            origin = there.lo if way > 0 else there.hi

            def image(k: Node) -> Node:
                return linear([(1, origin), (way, k), (-way, view.lo)])

            w, reasons = view.sums_to(lambda k: there.series.total(*(origin, image(k))[::way]))
            return reasons + there.series.steps([image(w)])
        if counts := [self._view(own) for own in call.all("pieces")]:
            branches = list(map(node, piece.body.args[1:]))

            def weighted(k: Node) -> Node:
                sizes = (M.Minus(own.series.sum(k), own.series.sum(before)) for own in counts)
                return linear((1, M.Times(*alike(*pair))) for pair in zip(branches, sizes, strict=True))

            w, reasons = view.sums_to(weighted)
            return reasons + [x for own in counts for x in own.series.steps([w])]
        if prefix := call.found("prefix"):
            return self._rise(prefix, view)
        return termwise(self.book, view.total, node(call.result))[1]

    def _exists(self, call: Call, view: View) -> list[Instance]:
        """There is a member exactly if the count is positive."""
        found, before = view.search(False)[1], shifted(view.lo, -1)
        if view.name not in view.body.free:
            return searched(self.book, found, [view.lo])
        member, reasons = view.series.member(before, view.hi)
        reasons += searched(self.book, found, [member]) + view.series.steps([found])
        reasons += view.series.rising([before, shifted(found, -1)]) + view.series.rising([found, view.hi])
        if prefix := call.found("prefix"):
            reasons += self._rise(prefix, view) + self.own.counted(prefix.result[0]).rising(
                [M.Int(-1), view.hi, before]
            )
        return reasons

    def _end(self, call: Call, view: View) -> list[Instance]:
        last, book = call.arguments[1], self.book
        found, before = view.search(last)[1], shifted(view.lo, -1)
        if view.name not in view.body.free:
            return searched(book, found, [view.lo, view.hi])
        if grid := call.found("as_grid"):
            return _Grid(self, view, grid).end(last, *map(self._view, call.all(*_CUTS)))
        if prefix := call.found("prefix"):
            # The count does not move between the result and that end of the piece.
            counted, start = prefix.result
            series, start = self.own.counted(counted), M.Int(-1) if start is build.ZERO else before
            member, reasons = series.member(*((found, view.hi) if last else (start, shifted(found, -1))))
            reasons += series.steps([found]) + searched(book, found, [member]) + self._summand(prefix, [found, member])
            level = self.own.number(counted.count, {"@end": found})
            reasons += [self.stock.reaching(counted, level, p, found) for p in (found, shifted(found, -1))]
            return reasons + series.rising([M.Int(-1), shifted(found, -1)])
        other = self.stock.search(call.result, scope_of(call.result))
        return searched(book, found, [other]) + searched(book, other, [found])


class _Grid:
    """A piece in rows. Places are in the order of their rows, and then of their columns."""

    def __init__(self, ranges: Ranges, view: View, call: Call) -> None:
        self.ranges, self.own, self.book, self.arithmetic = ranges, ranges.own, ranges.book, ranges.arithmetic
        self.view, self.call, self.given = view, call, M.And(ranges._given(view), view.guard)
        self.grid: Grid = call.result
        self.width, self.shift = map(self.own.node, (self.grid.width, self.grid.shift))
        self.rows = View(self.own, self.grid.rows, ROW, self.grid.columns.count)
        self.cells = View(self.own, Stretch(build.ONE, self.grid.width), COLUMN, self.grid.body)

    def place(self, row: Node, column: Node) -> Node:
        return self.own.number(self.grid.place, {**scope_of(self.grid.place), ROW: row, COLUMN: column})

    def _ordered(self, a: Node, b: Node) -> Instance:
        return self.arithmetic.ordered(M.Plus(a, self.shift), M.Plus(b, self.shift), self.width)

    def _located(self, row: Node, column: Node) -> list[Instance]:
        """Where a cell's place lies beside the ends of the piece."""
        place, quotient = self.place(row, column), self.own.number(self.grid.quotient, {ROW: row})
        unique = self.arithmetic.unique(M.Plus(place, self.shift), self.width, quotient, shifted(column, -1))
        return [unique, self._ordered(self.view.lo, place), self._ordered(place, self.view.hi)]

    @cached_property
    def _inner(self) -> list[Instance]:
        return self.ranges.inner(self.call.inner) + self.ranges._bounds(*self.view.stretch, *self.grid.rows)

    def _cell(self, row: Node, column: Node) -> Instance:
        """A cell in one of the rows has the body of its place if that is in the piece, and otherwise 0."""
        view, place = self.view, self.place(_ROW, _COLUMN)
        inside, in_rows = between(view.lo, place, view.hi), between(self.rows.lo, _ROW, self.rows.hi)
        same = equal(self.own.node(self.grid.body), choose(inside, view.series.at(place), 0))
        claim = M.Implies(M.And(self.given, between(1, _COLUMN, self.width)), M.Ite(in_rows, same, M.Not(inside)))

        def proof() -> list[Instance]:
            reasons = at(self._inner, {variable(view.name): place})
            return reasons + self._located(_ROW, _COLUMN) + view.series.defined([place])

        return self.book.promise("a cell of a grid", claim, proof)({_ROW: row, _COLUMN: column})

    def _up_to(self, row: Node, column: Node) -> Node:
        return self.view.series.total(self.view.lo, minimum(self.place(row, column), self.view.hi))

    def _row(self, row: Node) -> Instance:
        """The sum over a row is that over the piece up to the row's end, less that up to its start."""
        before = self._up_to(_ROW, M.Int(0))
        same = equal(self.own.node(self.rows.body), M.Minus(self._up_to(_ROW, self.width), before))
        claim = M.Implies(M.And(self.given, between(self.rows.lo, _ROW, self.rows.hi)), same)

        def proof() -> list[Instance]:
            w, reasons = self.cells.sums_to(lambda k: M.Minus(self._up_to(_ROW, k), before))
            reasons += [self._cell(_ROW, w), *self.view.series.steps([self.place(_ROW, w)])]
            reasons += self.ranges.inner(self.call.all("holds"))
            return reasons + self.ranges.stock.literally(self.rows.body, scope_of(self.rows.body))

        return self.book.promise("a row of a grid", claim, proof)({_ROW: row})

    def sum(self) -> list[Instance]:
        w, reasons = self.rows.sums_to(lambda k: self._up_to(k, self.width))
        for row in (shifted(self.rows.lo, -1), self.rows.hi):
            reasons += self._located(row, self.width)
        return [*reasons, *self._inner, self._row(w), self._ordered(self.view.lo, self.view.hi)]

    def end(self, last: bool, rows: View, columns: View) -> list[Instance]:
        """The result's cell is a member, and no member's cell comes before it."""
        book, apply, found = self.book, self.own.logic.apply, self.view.search(last)[1]
        quotient, remainder = (apply(op, M.Plus(found, self.shift), self.width) for op in ("//", "%"))
        cell = M.Minus(quotient, self.own.number(self.grid.quotient, {ROW: M.Int(0)})), shifted(remainder, 1)
        chosen = columns.scope.get(ROW, rows.search(last)[1]), columns.search(last)[1]
        reasons = searched(book, rows.search(last)[1], cell[:1]) + searched(book, found, [self.place(*chosen)])
        for row, column in (cell, chosen):
            points, more = self.ranges.stock.members(self.grid.columns, {**self.cells.scope, ROW: row}, [column])
            place = self.place(row, column)
            reasons += [*more, *self._located(row, column), self._cell(row, column), self._ordered(found, place)]
            reasons += self.view.series.defined([place])
        return [*reasons, *self._inner, *searched(book, chosen[1], [cell[1], *points])]
