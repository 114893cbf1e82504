"""Proves that a formula as it is written has the value of its simplified term."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from ahat.kernel.formulas import BINDERS, LENGTH, ONE, QUANTIFIERS, Definition, Expr
from ahat.kernel.rules.logic import M, Node, equal, shifted, variable
from ahat.kernel.rules.words import Stream
from ahat.logic import build
from ahat.logic.formula import term_of
from ahat.logic.terms import Op, Term
from ahat.prove.certify.book import Instance, Proved, at
from ahat.prove.certify.stock import Stock
from ahat.prove.certify.sums import searched, termwise
from ahat.prove.every.rules import Range
from ahat.prove.every.smt import granted

Variables = Mapping[str, tuple[Node, Term]]  # each name's value in the kernel's formula, and its term


class Written:
    """For texts about the word alone. `plain` is what the search does to a term before it sees it."""

    def __init__(self, stock: Stock, plain: Callable[[Term], Term]) -> None:
        self.stock, self.own, self.book, self.plain = stock, stock.own, stock.book, plain
        self.definition, self._ours = cache(self._definition), cache(self._with_the_searchs_definitions)
        # For a text that reads a run: the kernel's stream, and the guard of what is known of that.
        self.stream: Stream = {}
        self.guard = M.TRUE()

    def node(self, e: Expr, variables: Variables) -> Node:
        logic, known = self.book.logic, len(self.book.logic.functions)
        node = self.own.words.term(e, {name: own for name, (own, _) in variables.items()}, self.stream)
        for name in list(logic.functions)[known:]:
            if name.startswith("body "):
                self.book.adopt(name)
        return node

    def term(self, e: Expr, variables: Variables) -> Term:
        return self.plain(self._simplified(e, variables))

    def _simplified(self, e: Expr, variables: Variables) -> Term:
        return term_of(self._ours(e), {name: own for name, (_, own) in variables.items()})

    def _with_the_searchs_definitions(self, e: Expr) -> Expr:
        data = self.own.definitions.get(e.data.name, e.data) if e.op == "call" else e.data
        return Expr(e.op, e.sort, list(map(self._ours, e.args)), data)

    def scope(self, variables: Variables) -> dict[str, Node]:
        return {name: node for name, (node, term) in variables.items() if term.free}

    def agrees(self, e: Expr, variables: Variables) -> list[Instance]:
        """Reasons why `node` and the translation of `term` are equal, where the variables meet their bounds."""
        reasons, terms = list[Instance](), [self.term(e, variables)]
        for part in dict.fromkeys(_parts(e)):
            terms.append(self.term(part, variables))
            if part.op in QUANTIFIERS or part.op in BINDERS:
                reasons.append(self._binder(part, {x: variables[x] for x in part.free}))
            elif part.op != "call":
                reasons += self._operation(part, variables)
            elif not part.data.is_state:
                names = (variable(f"parameter {x}") for x in (*part.data.parameters, "t"))
                values = (self.node(arg, variables) for arg in part.args)
                reasons.append(self.definition(part.data)(dict(zip(names, values, strict=False))))
        return reasons + self.stock.bounds(terms, self.scope(variables))

    def _operation(self, e: Expr, variables: Variables) -> list[Instance]:
        """For a product, quotient or bit. The simplifier may work it out, multiply it out, or go by its bounds."""
        arithmetic, terms = self.stock.arithmetic, [self.term(arg, variables) for arg in e.args]
        old, new = (
            [self.node(arg, variables) for arg in e.args],
            [self.own.number(x, self.scope(variables)) for x in terms],
        )
        if e.op == "bit":
            known = terms[1].op is Op.CONST and terms[0].op is Op.CONST
            return [arithmetic.bit(new[0], terms[1].data) if terms[1].data > 0 else ("bit", *new)] if known else []
        if e.op in ("//", "%"):
            return [("//", *new)] if terms[1].op is Op.CONST else [arithmetic.bounds(*new)]
        if e.sort == "whole":
            return [arithmetic.congruent(old, new), arithmetic.signs(*new)]
        nodes = [self.node(e, variables), self.own.number(self.term(e, variables), self.scope(variables))]
        return self.book.unfolded(nodes, ("times", "inverse").__contains__)

    def _definition(self, definition: Definition) -> Proved:
        """That the kernel's function equals the term of the definition's body; for a state, of its start or step."""
        names, name = (*definition.parameters, *"t" * definition.timed), f"defined {definition.name}"
        variables = {x: (variable(f"parameter {x}"), build.var(x)) for x in names}
        applied = self.book.logic.apply(name, *(node for node, _ in variables.values()))
        cases = [(definition.body, variables)]
        if definition.step is not None:
            cases.append((definition.step, {**variables, "t": (shifted(variables["t"][0], -1), variables["t"][1])}))
        values = [self.own.number(self.term(*case), self.scope(case[1])) for case in cases]
        value = values[0] if len(values) == 1 else M.Ite(M.LT(M.Int(0), variables["t"][0]), values[1], values[0])
        return self.book.promise(
            f"the definition of {definition.name}",
            equal(applied, value),
            lambda: [self.book.meaning(applied), *(x for case in cases for x in self.agrees(*case))],
        )

    def _binder(self, e: Expr, variables: Variables) -> Instance:
        scope = self.scope(variables)
        given = granted([own for _, own in variables.values()], scope)
        claim = M.Implies(
            M.And(self.guard, given), equal(self.node(e, variables), self.own.number(self.term(e, variables), scope))
        )
        return self.book.promise(f"a formula's {e.op}", claim, lambda: self._proof(e, variables))()

    def _proof(self, e: Expr, variables: Variables) -> list[Instance]:
        """Two sums or searches agree if their bodies do at a few places."""
        book, scope, (name,), body = self.book, self.scope(variables), e.data, e.args[-1]
        ends = e.args[:-1] or (ONE, LENGTH)
        lo, hi = (self._simplified(end, variables) for end in ends)
        k = variable(f"bound {name}")
        inner = {**variables, name: (k, build.var(name, lo.lo))}
        term = self.term(e, variables)
        reasons = [x for end in ends for x in self.agrees(end, variables)] + self.stock.bounds([term], scope)
        if e.op in ("count", "sum"):
            w, more = termwise(book, self.node(e, variables), self.own.number(term, scope))
            points, reasons = [w], reasons + more
        else:
            condition, node = self._simplified(body, inner), self.node(body, inner)
            condition, node = (build.negate(condition), M.Not(node)) if e.op == "forall" else (condition, node)
            function, xs = self.own.words.abstracted(node, k)
            start, stop = (self.node(own, variables) for own in ends)
            points = [found := book.logic.search(function, xs, start, stop, "last" if e.op == "last" else "first")[1]]
            own = term if e.op in BINDERS else self.plain(build.sum_over(name, lo, hi, condition))
            if own.op in (Op.SUM, Op.FIND):
                points, more = self.stock.members(Range(name, *own.args), scope, points)
                reasons += more
            reasons += searched(book, found, points)
        general = self.agrees(body, inner)
        return reasons + [x for p in points for x in at(general, {k: p})]


def _parts(e: Expr) -> Iterator[Expr]:
    """The outermost binders, each with one variable, and the calls and nonlinear operations around them."""
    if e.op in QUANTIFIERS and (e.op == "most" or len(e.data) > 1):
        body = e.args[0]
        for name in reversed(e.data):
            if e.op == "most":
                body = Expr("count" if body is e.args[0] else "sum", "whole", (ONE, LENGTH, body), (name,))
            else:
                body = Expr(e.op, "formula", [body], (name,))
        yield body
    elif e.op in QUANTIFIERS or e.op in BINDERS:
        yield e
    else:
        yield from (part for arg in e.args for part in _parts(arg))
        yield from [e] if e.op in ("call", "*", "/", "//", "%", "bit") else []
