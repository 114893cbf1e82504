"""Where a head attends: the kernel's winners are those that derive found."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ahat.derive.attention import attends
from ahat.kernel.rules.logic import M, Node, between, equal, less, shifted
from ahat.kernel.rules.runs import I, J, K
from ahat.logic import build
from ahat.logic.probes import OTHER
from ahat.logic.terms import Op, Term
from ahat.prove.certify.book import Instance, Proved, substituted
from ahat.prove.certify.reals import HERE, found, ranges_in
from ahat.prove.certify.scores import Scores
from ahat.prove.certify.sums import onset, searched, witness
from ahat.prove.every.plain import WINNER


class Attending(Scores):
    def _order(self, parts: Sequence[Term]) -> Proved:
        """A winner j ties with every winner k, and beats every other visible one."""
        ours, theirs = self.at("score", I, J), self.at("score", I, K)
        claim = M.Ite(self.among(parts, K), equal(theirs, ours), less(theirs, ours))
        given = M.And(self.among(parts, J), self.visible(K))
        return self.claim("the order of the scores", M.Implies(given, claim), lambda: self.compared(J, K))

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
                    yield from (x for rival in rivals for x in self.compared(best, rival))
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
            yield from (*self.unhashed(J, K), *(x for p in (J, K) for x in self.outright(p)))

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
        assert self.winners.position is not None
        position, bounds = self.reals.node(self.winners.position), self.reals.whole_bounds([self.winners.position])
        ours, theirs = self.at("score", I, position), self.at("score", I, K)
        tied = {"average": equal(K, position), "leftmost": M.LE(position, K), "rightmost": M.LE(K, position)}
        claim = M.And(
            self.visible(position), M.Or(less(theirs, ours), M.And(equal(theirs, ours), tied[self.head.ties]))
        )

        def proof() -> Iterator[Instance]:
            yield from (*self.compared(position, K), *bounds)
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
