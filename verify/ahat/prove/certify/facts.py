"""Turns what the search has proved about whole numbers into lemmas, by asking Z3 which instances it used."""

from collections.abc import Iterator, Mapping
from functools import cache

from ahat.kernel.claims import Proposition
from ahat.kernel.rules.logic import M, Node, variable
from ahat.logic import build
from ahat.logic.terms import Op, Recurrence, Term
from ahat.prove.certify import replay
from ahat.prove.certify.book import GLANCE, Gap, Instance, Proved, Reasons, nodes_in, substituted
from ahat.prove.certify.separated import Separated
from ahat.prove.certify.stock import Stock
from ahat.prove.certify.sums import minimum, onset, witness
from ahat.prove.certify.translation import Translation, scope_of
from ahat.prove.certify.written import Written
from ahat.prove.every import rules
from ahat.prove.every.facts import Facts, raised
from ahat.prove.every.plain import Plain
from ahat.prove.every.rules import Lemma, Range
from ahat.prove.every.smt import Question, granted


class Certified:
    """The facts of one search, as lemmas."""

    def __init__(self, translation: Translation, facts: Facts, plain: Plain, claim: Proposition, size: Term) -> None:
        self.own, self.book, self.facts, self.claim, self.size = translation, translation.book, facts, claim, size
        self.stock = Stock(translation)
        # The search reads the start and step of a state as they stand, without `plain`.
        self.written, self._in_states = Written(self.stock, plain.term), Written(self.stock, lambda term: term)
        self.assumption = cache(self._assumption)
        self.separated = Separated(self.stock, facts, self._instances, self._unfolding)
        sized = [(name,) for name in self.book.logic.facts if name == "lengths" or name.endswith((" N", " rounds"))]
        sized = [own for own in sized if not self.book.logic.facts[own[0]].parameters]
        self.book.always = [self.book.lemma("the sizes", translation.statement(facts.hypotheses), sized)()]

    def fact(self, title: str, goal: Term, premises: Mapping[Term, Proved] = {}, guard: Node = None) -> Proved:
        """The lemma that a plain term is true for all values of its variables, under any guard.

        The premises have a lemma, under that guard, for each term that the goal was `given`.
        """
        statement = self.own.statement(goal) if guard is None else M.Implies(guard, self.own.statement(goal))
        reasons = self.stock.bounds([goal], scope_of(goal))
        try:
            return self.book.lemma(title, statement, reasons, GLANCE)
        except Gap:
            if (key := (goal, tuple(premises))) not in self.facts.proofs and not self.facts.proves(*key):
                raise
        evidence = self.facts.proofs[key]
        if not evidence.separated:
            reasons += [self.refuted(title, question, premises, guard)() for question in evidence.matched]
            return self.book.lemma(title, statement, reasons)
        for call in evidence.separated:
            flats = [self._flat(title, form, evidence.flat[form]) for form in call.result if form in evidence.flat]
            reasons += self.separated.goal(call, flats)
        for fact in evidence.local:
            lemma = premises.get(fact) or self._origin(Lemma(fact))
            reasons.append(lemma({variable(x): self.own.node(value) for x, value in raised(fact, goal).items()}))
        return self.book.lemma(title, statement, [*reasons, self.assumption(self.facts.assumption)()])

    def _flat(self, title: str, form: Term, question: Question) -> Proved:
        def proof() -> Reasons:
            return [*self._instances(title, question), *self.separated.quotients(form)]

        return self.book.promise(f"{title}, in its flat form", self.own.statement(form), proof)

    def refuted(
        self, title: str, question: Question, premises: Mapping[Term, Proved] = {}, guard: Node = None
    ) -> Proved:
        """The lemma that a question's term is false."""
        statement = self.own.statement(build.negate(question.term))
        statement = statement if guard is None else M.Implies(guard, statement)
        return self.book.promise(title, statement, lambda: self._instances(title, question, premises))

    def _induction(self, invariant: Term, inductive: Question) -> list[Instance]:
        """It would first fail at 0, or after a position where it holds."""
        title, k, premise = "an invariant's step", variable(rules.K.data[0]), rules.induction(invariant)[0]
        step = self.book.promise(title, self.own.statement(premise), lambda: self._instances(title, inductive))
        w, reasons = onset(self.book, lambda x: M.Not(self.own.truth(invariant, {rules.K.data[0]: x})), M.Int(0), k)
        return [*reasons, step({k: w}), step({k: M.Int(0)})]

    def _instances(self, title: str, question: Question, premises: Mapping[Term, Proved] = {}) -> Iterator[Instance]:
        """Those that refute a question, with the lemmas that it grants."""
        for lemma in question.granting:
            general = self._origin(lemma._replace(points=()))
            yield from (general({variable(rules.K.data[0]): self.own.node(point)}) for point in lemma.points)
        for lemma, values in replay.instances(title, question, self.own):
            if lemma.term is not build.TRUE or lemma.rule in ("bounds", "count"):
                yield (premises.get(lemma.term) or self._origin(lemma))(values)

    def _origin(self, lemma: Lemma) -> Proved:
        if not lemma.rule:
            if lemma.term in self.facts.assumed:
                return self.book.promise(
                    "an assumption", self.own.statement(lemma.term), lambda: self._clause(lemma.term)
                )
            return self.book.promise(
                "a side condition",
                self.own.statement(lemma.term),
                lambda: [self.fact("a side condition", lemma.term)()],
            )
        scope = scope_of(*lemma.terms)
        statement = M.And(self.own.truth(lemma.term, scope), *self.own.about(lemma, scope))

        def reasons() -> list[Instance]:
            if lemma.rule == "unfolding":
                return self._unfolding(lemma.of[0], self.own.number(lemma.triggers[0], scope)) + self.stock.bounds(
                    [lemma.term], scope
                )
            if lemma.rule == "induction":
                return self._induction(*lemma.of)
            if lemma.rule == "state_bounds":
                return self._state_bounds(lemma, scope)
            return self.stock.reasons(lemma, scope) + self.stock.bounds([lemma.term], scope)

        return self.book.promise(f"the rule {lemma.rule}", M.Implies(granted(lemma.terms, scope), statement), reasons)

    # States

    def _unfolding(self, recurrence: Recurrence, applied: Node) -> list[Instance]:
        if recurrence.name == "@automaton":
            return [self.book.meaning(applied)]
        applied = applied.arg(0) if applied.is_ite() else applied
        definition = next(own for own in self.claim.definitions if own.name == recurrence.name)
        names = (variable(f"parameter {x}") for x in (*definition.parameters, "t"))
        return [self._in_states.definition(definition)(dict(zip(names, applied.args(), strict=True)))]

    def _state_bounds(self, lemma: Lemma, scope: Mapping[str, Node]) -> list[Instance]:
        """In the first round where the state leaves its bounds anywhere, it copies one that is within them."""
        book, (recurrence,), t = self.book, lemma.of, scope[rules.A.data[0]]
        applied, xs = self.own.number(lemma.triggers[0], scope), [scope[x] for x in recurrence.parameters]
        outside = M.Not(self.own.truth(lemma.term, scope))
        values, somewhere = witness(book, outside, xs) if xs else ({}, None)
        w, reasons = onset(book, lambda k: substituted(substituted(outside, values), {t: k}), minimum(t, M.Int(0)), t)
        for round_ in (w, minimum(t, M.Int(0))):
            there = substituted(substituted(applied, values), {t: round_})
            reasons += (unfolded := self._unfolding(recurrence, there))
            copies = [x for x in nodes_in(map(book.expanded, unfolded)) if book.name_of(x) == book.name_of(applied)]
            reasons += [somewhere(dict(zip([*xs, t], x.args(), strict=True))) for x in [applied, *copies] if somewhere]
        return reasons

    # Assumptions

    def _assumption(self, term: Term) -> Proved:
        """The search's term for the claim's assumptions."""
        variables = {"size": (self.own.number(self.size, {}), self.size)}
        reasons: list[Instance] = [(f"assumption {k}",) for k in range(len(self.claim.assumptions))]
        reasons += [x for formula in self.claim.assumptions for x in self.written.agrees(formula, variables)]
        return self.book.lemma("the assumption", self.own.statement(term), reasons)

    def _clause(self, clause: Term) -> list[Instance]:
        """It follows from the assumption, with each of its `forall`s taken at the clause's variables."""
        reasons, points = [self.assumption(self.facts.assumption)()], list(scope_of(clause).values())
        for term, _ in self.stock.applied([self.facts.assumption], {}) if points else ():
            if term.op is Op.SUM and term.args[2].boolean and not term.free:
                reasons += self.stock.members(Range(term.data, *term.args), {}, points)[1]
        return reasons + self.stock.bounds([clause], scope_of(clause))
