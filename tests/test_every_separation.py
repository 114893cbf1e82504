"""Separation is trusted: it keeps the value of every term, on every word and at every position."""

import random

import pytest

import formulas
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.logic.formula import Scope
from ahat.logic.terms import Op
from ahat.prove.every import flat, rules
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Arithmetic

ALPHABET = ("a", "b", "c")
SCOPE = Scope(ALPHABET)
LAST = SCOPE.number("n + n * n", "N")
I = {"i": build.POSITION}  # noqa: E741


def separation():
    return Separation(Arithmetic(build.at_most(build.const(3), build.LENGTH)).holds, {build.LAST: LAST})


def evaluator(rng):
    n = rng.randint(3, 5)
    own = Evaluator(rng.choices(range(3), [rng.random() for _ in ALPHABET], k=n), n + n * n)
    own.sizes[rules.FAR.data] = 80
    return own


class Texts:
    """Nested ranges whose conditions are those that separation cuts at."""

    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice

    def place(self, names):
        x = self.pick([*names, *names, "n", "1"])
        total = "count(z: Q_a(z))"
        return self.pick([x, x, x, f"{x} + 1", f"{x} - 2", f"n + 1 - {x}", f"{x} // 2", f"2 * ({x} - n)", total, f"max({x} - 1, 0)"])

    def number(self, depth, names):
        pick, x = self.pick, self.pick([names[-1], *names])
        by = pick(["n", "n", "(n + 2)", "3", "(count(z: Q_b(z)) + 1)", "count(z: Q_b(z))"])
        options = [
            x,
            f"{pick([2, 3, -2])} * {x}",
            self.place(names),
            f"count(z: z <= {x} - {pick('001')} and Q_{pick('ab')}(z))",
            f"({x} - {pick(['1', 'n - 1'])}) {pick(['//', '%'])} {by}",
            f"letter({x})",
        ]
        return self.binder(depth, names) if depth and self.rng.random() < 0.4 else pick(options)

    def binder(self, depth, names):
        pick, name = self.pick, f"v{len(names)}"
        lo, hi = pick(["1", "1", "0", "-1", "2", "n + 1", *names]), pick(["n", "n", "N", "n + 2", *names])
        kind, inner = pick(["count", "count", "first", "last", "sum"]), (*names, name)
        body = self.formula(depth - 1, inner)
        body = f"if {body} then {self.number(0, inner)} else {pick('01')}" if kind == "sum" else body
        return f"{kind}({name} in {lo}..{hi}: {body})"

    def formula(self, depth, names):
        def atom():
            kind = self.rng.random()
            if kind < 0.35:
                return f"Q_{self.pick(ALPHABET)}({self.pick([names[-1], self.place(names)])})"
            if kind < 0.55 and depth:
                return f"{self.binder(depth, names)} > 0"
            if kind < 0.6:
                return f"bit({self.number(0, names)} - 1, {self.pick('123')})"
            return f"{self.number(depth, names)} {self.pick(['<', '<=', '=', '=', '!='])} {self.number(0, names)}"

        return self.pick(["{}", "{} and {}", "{} and {}", "{} or {}", "({} <-> {})"]).format(atom(), atom())


def disagreement(seed):
    """A term, a word and a position at which separation changes the value, if it finds any."""
    rng = random.Random(seed)
    text = Texts(rng).binder(rng.choice([1, 2, 2]), ("i",))
    text = text if seed % 4 else formulas.Generator(rng, ALPHABET).term(3, ("i",)).text
    term, own = SCOPE.number(text, "term", I | {"N": build.LAST}), separation()
    own.cutting.closed = rng.random() < 0.5
    new = own.term(term)
    for word in (evaluator(rng) for _ in range(5)):
        for i in rng.sample(range(9), 4):
            if word.value(new, {"i": i}) != word.value(term, {"i": i}):
                return text, word.letters, i
    return None


@pytest.mark.parametrize("seed", range(0, 60, 15))
def test_separation_keeps_the_value_of_a_term(seed):
    assert not [found for own in range(seed, seed + 15) if (found := disagreement(own))]


def test_a_goal_fails_exactly_where_one_of_its_flat_goals_does():
    rng, failed = random.Random(0), 0
    for _ in range(30):
        text = f"{rng.choice(['i <= N', 'i <= n', '1 < i and i < 9'])} -> {Texts(rng).formula(1, ('i',))}"
        goal = SCOPE.formula(text, "goal", I | {"N": build.LAST})
        own, closed = separation(), rng.random() < 0.5
        while (goals := own.goals(goal, (), closed)) is None:
            pass
        for word in (evaluator(rng) for _ in range(2)):
            for i in range(32):
                holds = word.value(goal, {"i": i})
                assert holds == all(word.value(own, dict.fromkeys(own.free, i)) for own in goals), (text, i)
                failed += not holds
    assert failed > 50


def test_a_variable_is_never_taken_for_one_that_bounds_another():
    term = SCOPE.number("sum(i: sum(j in 1..i: count(k: k >= j and Q_a(k + j))))", "term")
    word = Evaluator([0, 1, 0, 0, 2, 0])
    assert word.value(separation().term(term), {}) == word.value(term, {})


@pytest.mark.parametrize(
    "text",
    [
        "forall i, j. i < j -> letter(i) <= letter(j)",
        "exists i. Q_a(i) and exists j. i < j and Q_b(j) and forall k. i < k and k < j -> Q_c(k)",
        "most i, j. Q_a(i) <-> Q_a(j) and i <= j",
        "count(v in n + 1..N: Q_a((v - n - 1) // n + 1) and Q_b((v - n - 1) % n + 1)) > n",
    ],
)
def test_only_prefix_counts_are_left(text):
    pending, counts = [separation().term(SCOPE.formula(text, "formula", {"N": build.LAST}))], 0
    while pending:
        for term in flat.inside([pending.pop()]):
            assert term.op not in (Op.SUM, Op.FIND)
            if found := flat.as_prefix_count(term):
                pending, counts = [*pending, found[0].summand], counts + 1
    assert counts
