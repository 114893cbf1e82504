"""Whole-number facts become lemmas that the kernel accepts, and false ones never do."""

import json
import random

import pytest

import formulas
from ahat import Claim
from ahat.claims.claim import Statement
from ahat.kernel import certificate
from ahat.kernel.claims import Labelling
from ahat.kernel.reading import read_claim, read_weights
from ahat.kernel.rules.logic import Logic, M, equal, variable
from ahat.kernel.rules.solvers import by_cvc5, by_z3
from ahat.logic import build
from ahat.logic.terms import Op
from ahat.prove.certify.book import Book, Gap
from ahat.prove.certify.document import document
from ahat.prove.certify.facts import Certified
from ahat.prove.certify.translation import Translation, granted, scope_of
from ahat.prove.every import coordinates, pieces, rules, separation, trace
from ahat.prove.every.facts import Facts
from ahat.prove.every.run import Run
from small import raw
from test_every_rules import ARGUMENTS
from test_every_separation import ALPHABET, BOTH, DEFINITIONS, EDGES, Texts


class Numbers:
    """A certificate about a model that does nothing. Its padding is n², and its texts may use some definitions."""

    def __init__(self, assume="true"):
        model = raw(alphabet=list(ALPHABET), embedding={"$": {"out": 0}}, padding="n * n")
        statement = Statement(Claim(model, "true", n="all", assume=assume, definitions=DEFINITIONS).frozen())
        own, run = json.loads(json.dumps(document(statement, []))), Run(statement.model, [], "0")
        self.claim, self.vocabulary = read_claim(read_weights(own["weights"]), own["claim"]), statement.vocabulary
        sizes = [build.at_most(build.const(3), build.LENGTH), build.equal(build.LAST, run.extent.last)]
        self.plain, hypotheses = run.plain.term, build.all_of([*sizes, *run.extent.hypotheses])
        self.facts = Facts(hypotheses, run.extent.sizes, self.term(assume))
        self.facts.rounds = [build.ZERO, build.ONE]
        goals = self.goals(by_z3)
        self.book = Book(goals.logic)
        self.own = Translation(self.book, goals, hypotheses, [run.extent])
        self.certified = Certified(self.own, self.facts, run.plain, self.claim, build.LENGTH)

    def goals(self, solver):
        return certificate.goals_of(self.claim, certificate.Proof(shortest=3, longest=None, steps=[]), Logic(solver))

    def written(self, text):
        return self.vocabulary.about_word(text, "formula", tuple(BOTH), None)

    def term(self, text):
        return self.plain(formulas.term_of(self.written(text), BOTH))

    def check(self, formula, reasons, solver=by_z3):
        """Writes the steps to a formula, and has a fresh kernel follow them."""
        lemma = self.book.lemma("the lemma", formula, reasons)
        steps = json.loads(json.dumps(self.book.steps({"goal": (formula, [lemma()])})))[:-1]
        goals = self.goals(solver)
        goals.formulas = {}
        certificate._follow(goals, steps)

    def agrees(self, text):
        written, e = self.certified.written, self.written(text)
        variables = {name: (variable(name), term) for name, term in BOTH.items()}
        scope = written.scope(variables)
        same = equal(written.node(e, variables), self.own.number(written.term(e, variables), scope))
        self.check(M.Implies(granted(BOTH.values(), scope), same), written.agrees(e, variables))

    def separates(self, text, closed=True):
        term, own = self.term(text), self.facts.separation
        own.cutting.closed, own.rounds = closed, self.facts.rounds
        call = trace.run(lambda: own.term(term))
        same = equal(self.own.node(term), self.own.node(call.result))
        self.check(M.Implies(granted([term], scope_of(term)), same), self.certified.separated.reasons(call.inner))

    def proves(self, text, solver=by_z3):
        lemma = self.certified.fact("the goal", goal := self.term(text))
        assert lemma.formula is self.own.statement(goal)
        self.check(lemma.formula, [lemma()], solver)
