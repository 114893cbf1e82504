"""Proves what separation did to a term. Each call in its trace says something that follows from the calls inside it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from ahat.kernel.rules.logic import M, Node, equal, variable
from ahat.logic.terms import Op, Recurrence, Term
from ahat.prove.certify.book import Instance, Proved, Reasons, at
from ahat.prove.certify.ranges import Ranges
from ahat.prove.certify.stock import Stock
from ahat.prove.certify.translation import scope_of
from ahat.prove.every import flat
from ahat.prove.every.facts import Facts
from ahat.prove.every.smt import Question, Scope, granted
from ahat.prove.every.trace import Call

MOST_CALLS = 60  # that one lemma covers, roughly
_OF_PIECES = ("regions", "pieces", "sum", "exists", "end")


class Separated:
    def __init__(
        self,
        stock: Stock,
        facts: Facts,
        instances: Callable[[str, Question], Reasons],
        unfolding: Callable[[Recurrence, Node], Reasons],
    ) -> None:
        self.stock, self.own, self.book, self.arithmetic = stock, stock.own, stock.book, stock.arithmetic
        self.facts, self.instances, self.unfolding = facts, instances, unfolding
        self.ranges = Ranges(stock, self.given, self.reasons)
        self._size, self._kept, self._holds = cache(self._size_of), cache(self._keeps_its_value), cache(self._held)

    def goal(self, call: Call, flats: Sequence[Proved]) -> list[Instance]:
        """Why a goal follows from the flat ones that it was separated into, each at the goal's variable."""
        (goal,), reasons = call.arguments, [*self.reasons(call.inner), *(own() for own in flats)]
        places = ["@place", *(own.result.data[0] for own in call.all("variable"))] if len(goal.free) == 1 else []
        reasons += self.stock.bounds(call.result, scope_of(*call.result))
        return at(reasons, {variable(name): variable(goal.free[0]) for name in places})

    def given(self, terms: Sequence[Term], names: Iterable[str] = ()) -> Node:
        """What separation knows of the variables of some terms, and of some others."""
        context = self.facts.separation.context(sorted({*names, *(name for term in terms for name in term.free)}))
        scope = scope_of(context, *terms)
        return M.And(self.own.truth(context, scope), granted([context, *terms], scope))

    def quotients(self, term: Term) -> list[Instance]:
        """For `about_quotients`."""
        triples, about, node = flat.quotient_levels(term), flat.about_quotients(term), self.own.node
        parts = [about, *(x for own in triples for x in own)]
        return [self.arithmetic.cleared(*map(node, own)) for own in triples] + self.stock.bounds(parts, scope_of(term))

    def reasons(self, calls: Iterable[Call], last: bool | None = None) -> list[Instance]:
        """For all that some calls say. Ranges among them are summed, or else searched for their first or last."""
        reasons: list[Instance] = []
        results, seen, pending = list[Term](), set[Call](), list(calls)[::-1]
        while pending:
            if (call := pending.pop()) in seen:
                continue
            seen.add(call)
            results += [call.result] if isinstance(call.result, Term) else []
            if call.name in _OF_PIECES:
                reasons += self.ranges.reasons(call, last)
            elif call.name == "holds":
                reasons += [self._holds(*call.arguments)()] if call.result else []
            elif call.name == "term" and not call.arguments[1] and call.result is call.arguments[0]:
                continue
            elif call.name == "term" and (call.all("regions") or self._size(call) > MOST_CALLS):
                reasons.append(self._kept(call)())
            else:
                reasons += self._own_reasons(call)
                pending += call.inner[::-1]
        # Terms are simplified by their bounds.
        return list(dict.fromkeys(reasons + self.stock.bounds(results, scope_of(*results))))

    def _size_of(self, call: Call) -> int:
        """About how many calls are inside one, apart from those that have a lemma to themselves."""
        sizes = (self._size(own) for own in set(call.inner) if own.name == "term" and not own.all("regions"))
        return 1 + sum(size if size <= MOST_CALLS else 1 for size in sizes)

    def _scope(self, call: Call) -> Scope:
        term, values = call.arguments
        return scope_of(term) | {name: self.own.node(value) for name, value in values.items()}

    def _own_reasons(self, call: Call) -> Iterator[Instance]:
        """Those that the calls inside one do not give."""
        node, arithmetic = self.own.node, self.arithmetic
        for own in call.all("rebuilt"):
            term, new = own.arguments[:2]
            if term.op is Op.MUL and term.whole:
                # The factors were those of an outer call that moved a choice out, or else the term's own.
                old = call.arguments[1] if call.name == "rebuilt" else term.args
                scope = self._scope(call) if call.name == "term" else scope_of(*old)
                yield arithmetic.congruent([self.own.number(x, scope) for x in old], list(map(node, new)))
        match call.name, call.arguments:
            case "term", (term, _) if term.op is Op.STATE:
                yield from self.unfolding(term.data, self.own.number(term, self._scope(call)))
            case "rebuilt", (term, (a, k), *_) if term.op is Op.BIT and k.op is Op.CONST and 1 <= k.data <= 64:
                yield arithmetic.bit(node(a), k.data)
            case "rebuilt", (term, (end,), *_) if end.hi <= 0 and (found := flat.as_prefix_count(term)):
                yield from self.own.counted(found[0]).steps([M.Int(0)])
                yield from at(self.reasons(call.inner), {variable("@member"): M.Int(0)})
            case "division", (a, b) if b.op is not Op.CONST:
                yield arithmetic.bounds(node(a), node(b))
                yield arithmetic.unique(node(a), node(b), *map(node, call.result))
                yield from self.stock.bounds(call.result, scope_of(*call.result))
                yield from [("//", *map(node, x.args)) for x in call.result[1:] if x.op is Op.MOD]
            case "multiple", operands:
                yield arithmetic.multiple(*map(node, operands))

    def _held(self, term: Term) -> Proved:
        """A small fact that `Arithmetic` proved."""
        title, asked = "a fact that separation used", self.facts.separation.asked(term)
        statement = M.Implies(self.given([term]), self.own.truth(term, scope_of(term)))

        def plainly() -> list[Instance]:
            terms = [term, self.facts.separation.context(term.free)]
            return self.quotients(term) + self.stock.bounds(terms, scope_of(*terms))

        def replayed() -> Reasons:
            question = self.facts.arithmetic.question(asked)
            return [*plainly(), *self.instances(title, question._replace(made=question.ask().made))]

        return self.book.promise(title, statement, plainly, replayed)

    def _keeps_its_value(self, call: Call) -> Proved:
        """A term, where some variables have values, equals the result."""
        (term, values), scope = call.arguments, self._scope(call)
        given = M.And(self.given(list(values.values()), set(term.free) - set(values)), granted([term], scope))
        statement = M.Implies(given, equal(self.own.number(term, scope), self.own.node(call.result)))

        def proof() -> list[Instance]:
            last = term.data[1] if term.op is Op.FIND else False if term.op is Op.POS else None
            reasons = [*self._own_reasons(call), *self.reasons(call.inner, last)]
            reasons += self.stock.bounds([term], scope) + self.stock.bounds([call.result], scope_of(call.result))
            return reasons + (self.stock.literally(term, scope) if call.all("regions") else [])

        return self.book.promise(f"the flat form of a term with {term.op.name.lower()}", statement, proof)
