"""Separation is trusted: it keeps the value of every term, on every word and at every position."""

import random
from itertools import product

import pytest

import formulas
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.logic.terms import Op
from ahat.prove.every import flat, rules
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Arithmetic

ALPHABET = ("a", "b", "c")
DEFINITIONS = [
    "s[0](p) := Q_a(p)",
    "s[t+1](p) := s[t](p - 1) or count(z: z < p and s[t](z)) = 2",
    "c[0](p) := p",
    "c[t+1](p) := c[t](p) + count(z in 1..p: Q_b(z) and s[t](z))",
    "between(p, q) := count(z in p..q: Q_b(z))",  # not a, whose index every position after the word has
    "back(i) := last(z in -2..i: z % 2 = 1 or Q_c(z))",
]
READ = formulas.Reading(ALPHABET, DEFINITIONS)
LAST = READ.term("n + n * n")
I = {"i": build.POSITION}  # noqa: E741
BOTH = I | {"j": build.var("j")}


def separation():
    return Separation(Arithmetic(build.at_most(build.const(3), build.LENGTH)).holds, {build.LAST: LAST})


def evaluator(rng):
    n = rng.randint(3, 5)
    own = Evaluator(rng.choices(range(3), [rng.random() for _ in ALPHABET], k=n), n + n * n)
    own.sizes[rules.FAR.data] = 150
    return own


class Texts:
    """Nested ranges whose conditions are those that separation cuts at."""

    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice

    def place(self, names):
        x = self.pick([*names, *names, "n", "1"])
        total = "count(z: Q_a(z))"
        return self.pick(
            [x, x, x, f"{x} + 1", f"{x} - 2", f"n + 1 - {x}", f"{x} // 2", f"2 * ({x} - n)", total, f"max({x} - 1, 0)"]
        )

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


class WiderTexts(Texts):
    """Also with states, products, quotients, strides, shadowed names and divisors of either sign."""

    def place(self, names):
        x, y = self.pick(names), self.pick(names)
        options = [f"{x} + {y}", f"{x} - {y}", f"3 * {x} - 1", f"-{x}", f"({x} + 1) % n", f"({x} - 1) // n + 1"]
        return self.pick([*options, f"first(z: Q_b(z) and z > {x})", *[super().place(names)] * 8])

    def number(self, depth, names):
        pick, x, y = self.pick, names[-1], self.pick(names)
        by = pick(["n", "2", "3", "(-2)", "(n - 4)", "(n * n)", y, f"({y} + 1)", "(letter(1) + 1)", "(letter(2) - 1)"])
        options = [
            *(f"{a} {pick(['//', '%'])} {by}" for a in (x, f"({x} + {y})", f"({x} // n)", f"({x} * n + {y})")),
            *(f"{x} * {y}", f"{x} * letter({y})", f"({x} - n) * ({y} + n - 2)", f"({x} // {by}) * {by}"),
            *(f"c[{pick('012')}]({x})", f"between({x}, {y})", f"back({x})", f"min({x}, {y} + 1)"),
            f"{pick([2, -1, -3])} * count(z: z <= {x} + {pick([1, y, -3])} and Q_a(z))",
            *("count(z: Q_c(z))", pick("0123"), f"(if Q_a({x}) then {pick([y, 2])} else -n)"),
        ]
        return pick(options) if self.rng.random() < 0.5 else super().number(depth, names)

    def binder(self, depth, names):
        pick, y = self.pick, self.pick(names)
        name = pick(names) if self.rng.random() < 0.1 else f"v{len(names)}"
        lo = pick(["1", "1", "0", "-4", "2", "n + 1", y, f"{y} - 3", f"n - {y}", f"{y} // 2"])
        hi = pick(["n", "n", "N", "n + 2", "0", "4", y, f"2 * {y}", f"n - {y}"])
        kind, inner = pick(["count", "first", "last", "sum"]), (*(own for own in names if own != name), name)
        return f"{kind}({name} in {lo}..{hi}: {(self.number if kind == 'sum' else self.formula)(depth - 1, inner)})"

    def formula(self, depth, names):
        pick, y = self.pick, self.pick(names)
        options = [
            f"s[{pick('012')}]({self.place(names)})",
            f"{self.number(0, names)} / {pick([2, 'n', y])} {pick(['<', '=', '>='])} {self.number(0, names)}",
            f"({names[-1]} + {pick([0, 1, y])}) % {pick([2, 3, 'n'])} {pick(['=', '!='])} {pick('01')}",
            f"{self.number(0, names)} {pick(['<', '=', '>=', '!='])} {self.number(0, names)}",
        ]
        return pick(options) if self.rng.random() < 0.5 else super().formula(depth, names)


def difference(text, rng, closed, words=5, places=4):
    """A word and values of i and j at which separation changes a term's value, if it finds any."""
    term, own = READ.term(text, **BOTH), separation()
    own.cutting.closed, own.rounds = closed, (build.ZERO, build.ONE)
    new = own.term(term)
    # The solver takes a prefix count for a function of its end alone.
    counts = filter(None, map(flat.as_prefix_count, flat.inside([new])))
    assert all(counted.count.free == rules.K.free for counted, _ in counts)
    for word in (evaluator(rng) for _ in range(words)):
        for values in ({"i": i, "j": rng.randint(-4, 7)} for i in rng.sample(range(9), places)):
            if word.value(new, values) != word.value(term, values):
                return text, word.letters, values
    return None


def disagreement(seed):
    rng = random.Random(seed)
    text = Texts(rng).binder(rng.choice([1, 2, 2]), ("i",))
    text = text if seed % 4 else formulas.Generator(rng, ALPHABET).term(3, ("i",)).text
    return difference(text, rng, rng.random() < 0.5)


def wider_disagreement(seed):
    rng = random.Random(seed)
    return difference(WiderTexts(rng).binder(1, ("j", "i")), rng, rng.random() < 0.5)


EDGES = [
    # Thresholds, where the coefficient does not divide the rest, and where a prefix count never gets that far.
    "count(v: 2 * v < j) + 9 * count(v: 3 * v = j) + 81 * count(v: 2 * v > j)",
    "count(v: Q_a(v) and 2 * v < count(z: Q_b(z)) + i)",
    "sum(v: if between(1, v) = j then v else 0)",
    "count(v in 2..i: between(1, v + 1) >= j)",
    "count(v: 2 * between(1, v - 1) < j)",
    "count(v in 1..n - 1: between(1, v + 1) >= j)",
    "count(v in -2..n: count(z: z <= v and Q_b(z)) >= j)",
    "count(v: between(1, 2 * v) >= j)",
    "count(v: sum(z in 1..v: letter(z) - 1) >= j)",
    "count(v in -3..2: v >= j and between(1, v) = count(z: Q_a(z)))",
    # Empty and reversed ranges, and those that start before the word.
    "count(v in i..j: true) + 20 * count(v in i..j: Q_a(v))",
    "sum(v in j..i: n) + sum(v in j..i: v)",
    "sum(v in -3..i: v)",
    "count(v in i..i: i < 3 and Q_b(1))",
    "first(v in j..i: Q_a(v)) + 10 * last(v in j..i: Q_a(v))",
    "first(v in j..i: Q_a(1)) + 10 * last(v in j..i: Q_a(1))",
    "last(v in j..N: v < 0 or Q_a(v) or v = n + 2)",
    "first(v in 2..n: v = j or Q_a(v))",
    # Digits.
    "count(v in i..N - j: v % n = 1 and v // n > 0)",
    "first(v in i..N: Q_a(v % n) and Q_b(v // n))",
    "last(v in 1..n + i: Q_a((v + 1) % n))",
    "last(v in j..n: v % 2 = 1)",
    "count(v: v % j = 0)",
    "count(v: v % (n - 4) = 0)",
    # Shifts and reflections.
    "count(v: Q_a(v + j)) + 9 * count(v in 2..i: Q_a(n + 1 - v))",
    "count(v in 1..i: Q_b(2 * (v + j)))",
    # Arithmetic.
    "(j // (n - 4)) * (n - 4) + 50 * ((i // n) * n)",
    "(i * (n - 4) + j) // (n - 4)",
    "sum(v in 0..n: (v + 2 * n) // n + 10 * ((n - 1 + v - 2 * n) % n))",
    "sum(v: (n * i - v) // n)",
    "if bit(j, 2) then 1 else if bit(j, 1) then 2 else 0",
    "sum(v in -1..i: letter(v)) + count(v in 0..0: c[1](v) = 0) + c[1](j) + c[2](j)",
    "sum(v: if Q_a(v) then j else if Q_b(v) then n else -1)",
    # A variable's range holds for it alone.
    "sum(v: count(w: w < v and Q_a(w + v)))",
    "sum(v: sum(w in 1..v: count(u: Q_a(u + w) and u * w < 5)))",
    "sum(v: sum(w in 1..v: count(u: u >= w or Q_a(u))))",
    "sum(v: count(w: Q_a(w * v)))",
    "count(v: Q_a(v * j))",
]


@pytest.mark.parametrize("text", EDGES)
def test_separation_keeps_the_value_at_the_edges(text):
    assert not difference(text, random.Random(0), True, words=8, places=9)


def test_signs_and_counts_from_position_0_keep_their_values():
    j, word = BOTH["j"], Evaluator([1, 0, 2])
    word.sizes[rules.FAR.data] = 20
    before = rules.Prefix(build.negate(READ.term("Q_a(p)", p=rules.MEMBER)))
    early = build.sum_over("v", build.const(-3), build.ONE, build.at_most(j, before.up_to(build.var("v", -3))))
    for term in (build.sign_of(j), build.relu(j), before.up_to(build.scale(-1, build.POSITION)), early):
        for values in ({"i": k % 2, "j": k} for k in (-1, 0, 1)):
            assert word.value(separation().term(term), values) == word.value(term, values)


def test_a_scrutinee_may_have_wider_bounds_than_its_branches():
    chosen = build.select(BOTH["j"], -1, [build.const(x) for x in (5, 6, 8)])
    assert [Evaluator([]).value(chosen, {"j": j}) for j in (-1, 0, 1)] == [5, 6, 8]


def test_what_is_said_of_quotients_is_true():
    facts = flat.about_quotients(READ.term("j // (n - 4) < 2 or i // (n - 2) = n", **BOTH))
    assert facts is not build.TRUE
    for n, j in product(range(7), range(-9, 30)):
        assert Evaluator([0] * n).value(facts, {"i": abs(j), "j": j})


@pytest.mark.parametrize("seed", range(0, 60, 15))
def test_separation_keeps_the_value_of_a_term(seed):
    assert not [found for own in range(seed, seed + 15) if (found := disagreement(own))]


def test_separation_keeps_the_value_of_wider_terms():
    assert not [found for seed in range(100, 120) if (found := wider_disagreement(seed))]


def test_a_goal_fails_exactly_where_one_of_its_flat_goals_does():
    rng, failed = random.Random(0), 0
    for _ in range(30):
        text = f"{rng.choice(['i <= N', 'i <= n', '1 < i and i < 9'])} -> {Texts(rng).formula(1, ('i',))}"
        goal = READ.term(text, **I)
        own, closed = separation(), rng.random() < 0.5
        while (call := own.goals(goal, (), closed)) is None:
            pass
        for word in (evaluator(rng) for _ in range(2)):
            for i in range(32):
                holds = word.value(goal, {"i": i})
                assert holds == all(word.value(own, dict.fromkeys(own.free, i)) for own in call.result), (text, i)
                failed += not holds
    assert failed > 50


@pytest.mark.parametrize("text", ["j != -2", "j != 0", "j != 1", "j != n", "j != n + 1", "j > 0 or j * j != 4"])
def test_the_flat_goals_cover_every_place(text):
    goal, word = READ.term(text, **BOTH), Evaluator([0, 1, 2])
    goals = separation().goals(goal, (), False).result
    for j in range(-3, 6):
        assert word.value(goal, {"j": j}) == all(word.value(own, dict.fromkeys(own.free, j)) for own in goals)


def test_a_variable_is_never_taken_for_one_that_bounds_another():
    term = READ.term("sum(i: sum(j in 1..i: count(k: k >= j and Q_a(k + j))))")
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
    pending, counts = [separation().term(READ.term(text))], 0
    while pending:
        for term in flat.inside([pending.pop()]):
            assert term.op not in (Op.SUM, Op.FIND)
            if found := flat.as_prefix_count(term):
                pending, counts = [*pending, found[0].summand], counts + 1
    assert counts
