"""The search's plain terms, in the kernel's logic. It gives each function that Z3 took for unknown its meaning."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from ahat.kernel.rules.goals import Goals
from ahat.kernel.rules.logic import M, Node, choose, less, linear, variable
from ahat.kernel.rules.runs import Run
from ahat.logic import build
from ahat.logic.terms import Op, Recurrence, Term
from ahat.prove.certify.book import Book, Gap, Instance
from ahat.prove.certify.sums import Series, maximum
from ahat.prove.every import rules
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.rules import Prefix, Range
from ahat.prove.every.smt import Scope, Theory, granted

_MEMBER = variable("@member")


def scope_of(*terms: Term) -> dict[str, Node]:
    """Each free variable as the kernel's variable of the same name."""
    return {name: variable(name) for term in terms for name in term.free}


def clock_variable(clock: Term) -> Node:
    """For any one round of a loop. The search has rounds from 1 on, so its size is the maximum of this and 1."""
    return variable(f"any {clock.data}")


class Translation(Theory):
    """`truth` and `number` give nodes of the kernel's logic. One serves a whole certificate."""

    def __init__(self, book: Book, goals: Goals, hypotheses: Term, extents: Sequence[OpenExtent]) -> None:
        super().__init__(hypotheses)
        self.book, self.logic, self.words = book, book.logic, goals.words
        # As the search read them. The kernel's are copies, whose states would be other terms, in another order.
        self.definitions: Mapping[str, object] = {}
        self._search = Theory(hypotheses)
        self.sizes = {build.LENGTH: goals.words.n, build.LAST: goals.run.last}
        for extent, run in zip(extents, (goals.run, goals.other), strict=False):
            assert isinstance(run, Run)
            self.sizes |= {extent.last: run.last} | {own: run.counts[place] for place, own in extent.rounds.items()}
            self.sizes |= {clock: maximum(clock_variable(clock), M.Int(1)) for clock in extent.clocks.values()}
            at = {"n": goals.words.n, "N": run.last, "i": variable("i")}
            self.sizes |= {own: goals.words.expression(node, at) for own, node in extent.opaque.items()}

    def statement(self, term: Term) -> Node:
        """That a term is true for all values of its variables."""
        scope = scope_of(term)
        return M.Implies(granted([term], scope), self.truth(term, scope))

    def node(self, term: Term) -> Node:
        """A term's number, with each variable standing for itself."""
        return self.number(term, scope_of(term))

    def series(self, name: str, body: Term, scope: Scope) -> Series:
        """A term as a function of one of its variables."""
        own = {other: variable(f"@free {other}") for other in body.free if other != name}
        inner = {**own, name: _MEMBER}
        function, xs = self.book.define(self.truth(body, inner) if body.boolean else self.number(body, inner), _MEMBER)
        values = {x: scope[other] for other, x in own.items()}
        return Series(self.book, function, tuple(values.get(x, x) for x in xs))

    def canonical(self, counted: Prefix) -> Prefix:
        """Counts that are one function to the search must be one here."""
        return self._search.canonical(counted)

    def counted(self, prefix: Prefix) -> Series:
        return self.series(rules.MEMBER.data[0], self.canonical(prefix).summand, {})

    def search(self, members: Range, last: bool, scope: Scope) -> tuple[Node, Node]:
        """Whether a range has a member, and if so its first or last."""
        own, lo = self.series(members.name, members.condition, scope), self.number(members.lo, scope)
        if members.hi is rules.FAR:
            found = self.logic.apply(f"first {own.name}", *own.xs, lo)
            return M.And(M.LE(lo, found), self.logic.apply(own.name, *own.xs, found)), found
        return self.logic.search(own.name, own.xs, lo, self.number(members.hi, scope), "last" if last else "first")

    def reasons(self, lemma: rules.Lemma, scope: Scope) -> list[Instance]:
        """For a lemma about the real terms to which a subclass gives a meaning."""
        raise Gap(f"the rule {lemma.rule}")

    def _translate(self, term: Term, scope: Scope) -> Node:
        if term.op in (Op.DIV, Op.MOD):
            return self.interpret(term.op, [self.number(arg, scope) for arg in term.args])
        if term.op is Op.ADD and term.whole:  # without the search's 0 + and 1 *, which every lemma would pay for
            offset, *weights = term.data
            summands = zip(weights, (self.number(arg, scope) for arg in term.args), strict=True)
            return linear([*[(1, offset)] * (offset != 0), *summands])
        if term.op is Op.QUOT:
            return M.Times(
                self.real(term.args[0], scope), self.logic.apply("inverse", self.number(term.args[1], scope))
            )
        return super()._translate(term, scope)

    def _function(self, key: Hashable, sort: Any, arguments: Sequence[Node], new: Callable[[], object]) -> Node:
        return self.interpret(key, arguments)

    def interpret(self, key: Hashable, arguments: Sequence[Node]) -> Node:
        """What the search's function with this key is, at some arguments."""
        logic = self.logic
        match key:
            case "letter":
                own = logic.apply("letter", *arguments)
                return choose(less(own, 0), 0, own)
            case Op():
                return logic.apply({Op.DIV: "//", Op.MOD: "%", Op.BIT: "bit"}[key], *arguments)
            case Recurrence():
                return logic.apply("automaton" if key.name == "@automaton" else f"defined {key.name}", *arguments)
            case Prefix():
                return self.counted(key).total(M.Int(0), *arguments)
            case (Range() as members, use):
                scope = dict(zip(members.count.free, arguments, strict=True))
                if use == "count":
                    return self.total(members.count, scope)
                exists, found = self.search(members, use == "last", scope)
                return exists if use == "exists" else choose(exists, found, 0)
        assert isinstance(key, Term)
        return self._of_term(key, dict(zip(key.free, arguments, strict=True)))

    def total(self, term: Term, scope: Scope) -> Node:
        return self.series(term.data, term.args[2], scope).total(*(self.number(end, scope) for end in term.args[:2]))

    def _of_term(self, term: Term, scope: Scope) -> Node:
        """For the terms of which the search knows only the bounds."""
        if term.op is Op.SIZE:
            return self.sizes[term]
        if term.op is Op.SUM:
            return self.number(term, scope) if term.args[2].boolean else self.total(term, scope)
        if term.op is not Op.FIND:
            raise Gap(f"a term with {term.op.name.lower()}")
        if term.data[0] != rules.WITNESS.data[0] or ((own := rules.as_nth(term)) and self.canonical(own) != own):
            return self.number(term, scope)
        return choose(*self.search(Range(term.data[0], *term.args), False, scope), 0)
