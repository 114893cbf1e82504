"""Whole-number facts become lemmas that the kernel accepts, and false ones never do."""

import json
import random
from functools import wraps

import pytest

import formulas
from ahat import Claim
from ahat.check import document
from ahat.claims.claim import Statement
from ahat.kernel import certificate
from ahat.kernel.reading import read_claim, read_weights
from ahat.kernel.rules.logic import Logic, M, equal, variable, variables_of
from ahat.kernel.rules.solvers import by_cvc5, by_z3
from ahat.logic import build
from ahat.logic.terms import Op
from ahat.prove.certify.book import Book, Gap, Proved
from ahat.prove.certify.facts import Certified
from ahat.prove.certify.translation import Translation, scope_of
from ahat.prove.every import flat, pieces, rules, separation, smt, trace
from ahat.prove.every.facts import Facts
from ahat.prove.every.run import Run
from ahat.prove.every.smt import granted
from small import raw
from test_every_separation import ALPHABET, BOTH, DEFINITIONS, EDGES, Texts

BOTH_NAMES = tuple(BOTH)
COPIED = ["copied[0](p) := letter(p)", "copied[t+1](p) := if Q_a(p) then copied[t](p - 1) else 7"]
COPIED += ["late[0](p) := true", "late[t+1](p) := exists z. late[t](z) and Q_b(z + 5 * p)"]
RANGES = ["1..n: Q_a(v)", "1..i: Q_b(v - 1)", "i..n: Q_b(v)", "j..i: letter(v) = letter(i)"]
RULES = ["found", "search", "counting", "comparison", "prefix_bounds", "monotony", "prefix_order", "arrival"]
RULES += ["division", "unfolding", "state_bounds"]


class Numbers:
    """A certificate about a model that does nothing. Its padding is n², and its texts may use some definitions."""

    def __init__(self, assume="true"):
        model = raw(alphabet=list(ALPHABET), embedding={"$": {"out": 0}}, padding="n * n")
        statement = Statement(
            Claim(model, "true", n="all", assume=assume, definitions=[*DEFINITIONS, *COPIED]).frozen()
        )
        own, run = json.loads(document.certificate(statement, [])), Run(statement.model, [], "0")
        self.claim, self.vocabulary = read_claim(read_weights(own["weights"]), own["claim"]), statement.vocabulary
        sizes = [build.at_most(build.const(3), build.LENGTH), build.equal(build.LAST, run.extent.last)]
        self.plain, hypotheses = run.plain.term, build.all_of([*sizes, *run.extent.hypotheses])
        self.facts = Facts(hypotheses, run.extent.sizes, self.term(assume))
        self.facts.rounds = [build.ZERO, build.ONE]
        goals = self.goals(by_z3)
        self.book = Book(goals.logic)
        self.own = Translation(self.book, goals, hypotheses, [run.extent])
        self.own.definitions = self.vocabulary.scope.definitions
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


# Formulas as written


@pytest.mark.parametrize("seed", range(40))
def test_a_random_formula_agrees_with_its_term(seed):
    generator = formulas.Generator(random.Random(seed), ALPHABET)
    Numbers().agrees((generator.formula(3, BOTH_NAMES) if seed % 2 else generator.term(3, BOTH_NAMES, seed % 4)).text)


@pytest.mark.parametrize(
    "text",
    [
        "c[2](i) + between(i, back(j))",
        "s[j](i) and most p, q. p < q",
        "forall p, q. Q_a(p) -> exists i. q < i and i != p",
        "sum(i in i..j: sum(j in i..j: letter(j) - 1))",
        "bit(5, 3) and not bit(5, 0) and 7 // (n - n + 2) = 3",
        "count(v: Q_a(v)) / 2 > n / 3",
    ],
)
def test_definitions_and_shadowed_names_agree_with_their_terms(text):
    Numbers().agrees(text)


@pytest.mark.parametrize("text", ["count(v: v <= i and Q_a(v))", "exists v. v < i and Q_b(v)", "last(v: v <= j)"])
def test_a_wrongly_simplified_formula_is_a_gap(monkeypatch, text):
    narrow = build._narrow

    def short(name, lo, hi, body):
        start, end, kept = narrow(name, lo, hi, body)
        return start, end if end is hi else build.subtract(end, build.ONE), kept

    numbers = Numbers()
    monkeypatch.setattr(build, "_narrow", short)
    with pytest.raises(Gap):
        numbers.agrees(text)


# The search's lemmas


def stock(numbers):
    counts = [numbers.term(f"count(v in {text})") for text in RANGES]
    ranges = [rules.Range(count.data, *count.args) for count in counts]
    for members in ranges:
        for last in (False, True):
            yield from (*rules.found(members, last), *rules.search(members, last))
        yield from rules.counting(members)
        yield from (lemma for other in ranges for lemma in rules.comparison(members, other))
    for text in ("Q_a(v)", "v % 2 = 0 or Q_b(v - 1)"):
        count = numbers.term(f"count(v in 0..i: {text})")
        counted = rules.as_prefixes(rules.Range(count.data, *count.args))[0]
        yield from (*rules.prefix_bounds(counted), *rules.monotony(counted), *rules.prefix_order(counted))
        yield rules.arrival(counted)
    yield from (*rules.division(Op.DIV), *rules.division(Op.MOD))
    for state in (numbers.term(f"{name}[j](i)").args[0].data for name in ("s", "c", "copied", "late")):
        yield from (*rules.unfolding(state, rules.K), *rules.state_bounds(state))


@pytest.mark.parametrize("rule", RULES)
def test_the_searchs_lemmas_follow_from_the_kernels_rules(rule):
    numbers = Numbers()
    lemmas = [numbers.certified._origin(lemma) for lemma in stock(numbers) if lemma.rule == rule]
    assert lemmas
    numbers.check(M.And(own.formula for own in lemmas), [own() for own in lemmas])


def test_a_state_is_the_same_term_as_the_search_and_the_kernel_read_it():
    numbers = Numbers()
    step = "exists z. late[j](z) and Q_b(z + 7 * i)"  # its letter is a newer term than the search's state
    term, written = numbers.term(step), numbers.certified.written
    e = formulas.Reading(ALPHABET, COPIED).written(step, BOTH_NAMES)
    assert written.term(e, {name: (variable(name), own) for name, own in BOTH.items()}) is term


def test_every_rule_is_tried():
    marked = {
        name for name, own in vars(rules).items() if hasattr(own, "__wrapped__") and "Lemma" in str(own.__annotations__)
    }
    assert marked - set(RULES) == {"cos"}


def test_a_false_lemma_is_a_gap():
    numbers = Numbers()
    true = next(lemma for lemma in stock(numbers) if lemma.rule == "counting")
    lemma = numbers.certified._origin(true._replace(term=build.less(true.triggers[0], build.const(40))))
    with pytest.raises(Gap, match="the rule counting"):
        numbers.check(lemma.formula, [lemma()])


# Separation


# The others take seconds each, and are of the same kinds.
@pytest.mark.parametrize("text", [text for text in EDGES if "v // n" not in text])
def test_separation_is_certified_at_the_edges(text):
    Numbers().separates(text)


@pytest.mark.parametrize("seed", range(3))
def test_the_separation_of_a_random_term_is_certified(seed):
    Numbers().separates(Texts(random.Random(seed)).binder(1, ("i",)), closed=seed % 2 == 0)


def later(stretch):
    return stretch._replace(lo=build.add(stretch.lo, build.ONE))


def longer(stretch):
    return stretch._replace(hi=build.add(stretch.hi, build.ONE))


@pytest.mark.parametrize(
    ("owner", "name", "wrong", "text"),
    [
        (pieces.Cutting, "between", longer, "count(v: Q_a(v) and v != i)"),
        (pieces.Cutting, "_reaching", lambda place: build.add(place, build.ONE), "count(v: between(1, v) >= j)"),
        (separation, "moved", lambda own: own and own._replace(stretch=longer(own.stretch)), "count(v: Q_a(v + i))"),
        (separation, "as_grid", lambda own: own and own._replace(rows=later(own.rows)), "count(v in 1..N: v % n = 1)"),
        (separation.Separation, "_prefix", lambda own: own and (own[0], build.ZERO), "count(v in i..n: Q_a(v))"),
        (separation.Separation, "_end", lambda end: build.add(end, build.ONE), "last(v: Q_a(v))"),
        (flat.Flattening, "_division", lambda digits: digits[::-1], "(i * n + 1) // n"),
        (smt.Arithmetic, "holds", lambda _: True, "count(v in 1..i: Q_a(v))"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_a_wrong_rewriting_is_a_gap(monkeypatch, owner, name, wrong, text):
    Numbers().separates(text)
    right = getattr(owner, name)
    right = getattr(right, "__wrapped__", right)
    mutant = wraps(right)(lambda *arguments: wrong(right(*arguments)))
    monkeypatch.setattr(owner, name, mutant if name in ("between", "holds") else trace.traced(mutant))
    with pytest.raises(Gap):
        Numbers().separates(text)


# Goals

MATCHED = "Q_a(i) -> first(v: Q_a(v)) <= i"
INDUCTIVE = "count(v: Q_a(v)) + count(v: Q_b(v)) + count(v: Q_c(v)) = n"


@pytest.mark.parametrize("solver", [by_z3, by_cvc5])
@pytest.mark.parametrize(
    "text", [MATCHED, INDUCTIVE, "count(v in n + 1..N: Q_a((v - n - 1) % n + 1)) = n * count(v: Q_a(v))"]
)
def test_a_proved_goal_becomes_a_lemma(text, solver):
    Numbers().proves(text, solver)


@pytest.mark.parametrize("text", ["Q_c(i) -> false", "count(v: Q_a(v)) + count(v: Q_b(v)) = n"])
def test_a_goal_may_rest_on_the_assumption(text):
    Numbers(assume="forall v. not Q_c(v)").proves(text)


def test_a_goal_may_rest_on_a_premise_under_a_guard():
    numbers, guard = Numbers(), M.LT(variable("guard"), M.Int(0))
    premise, goal = (numbers.term(text) for text in ("not Q_a(i)", "count(v: Q_a(v)) = 0"))
    statement = M.Implies(guard, numbers.own.statement(premise))
    numbers.book.logic.assume("premise", parameters := variables_of(statement), statement)
    lemma = numbers.certified.fact("the goal", goal, {premise: Proved("premise", parameters, statement)}, guard)
    assert lemma.formula is M.Implies(guard, numbers.own.statement(goal))
    steps = numbers.book.steps({"goal": (lemma.formula, [lemma()])})
    assert "premise" in [reason[0] for step in steps if "by" in step for reason in step["by"]]


@pytest.mark.parametrize("text", ["n < 40", "Q_a(i) -> last(v: Q_a(v)) <= i", INDUCTIVE.replace("Q_c", "Q_a")])
def test_a_false_goal_is_a_gap_even_if_the_search_has_proved_it(monkeypatch, text):
    monkeypatch.setattr(smt.Question, "ask", lambda *_: smt.Answer(True))
    numbers = Numbers()
    assert numbers.facts.proves(numbers.term(text))
    with pytest.raises(Gap):
        numbers.proves(text)


def test_a_promised_lemma_is_never_its_own_reason():
    numbers = Numbers()
    false = M.LT(numbers.own.words.n, M.Int(40))
    lemma = numbers.book.promise("outer", false, lambda: [numbers.book.promise("inner", false, list)()])
    with pytest.raises(Gap, match="inner"):
        numbers.check(false, [lemma()])
