"""What a proof for every length trusts: the rules, the rewriting of attention, and the translation for Z3."""

import inspect
import random
from fractions import Fraction
from itertools import product

import pytest
import z3
from flint import fmpq_mpoly_ctx

import formulas
import weights
from ahat.derive import piecewise
from ahat.derive.stream import Derivation
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.logic.terms import Op
from ahat.prove.every import rules
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.plain import Plain
from ahat.prove.every.rules import K, Lemma, Prefix, Range
from ahat.prove.every.smt import Theory

ALPHABET = ("a", "b")
READ = formulas.Reading(ALPHABET)
FAR = 24  # beyond every value that a test gives a variable
LEAST = {"i": 0, "k": -float("inf")}
VARIABLES = {name: build.var(name, least) for name, least in LEAST.items()}
AT_ANY = {name: build.var(name) for name in "tp"}


def evaluator(rng, longest=7):
    own = Evaluator([rng.randrange(2) for _ in range(rng.randint(0, longest))])
    own.sizes |= {rules.FAR.data: FAR, rules.ROUND.data: rng.randint(1, 3)}
    return own


def assignment(rng, *terms):
    """Within what the terms take for granted, and otherwise on both sides of the word."""
    bounds = [pair for term in terms for pair in rules.least_values(term).items()]
    return {name: rng.randint(max(-2, *(lo for own, lo in bounds if own == name)), 8) for name, _ in bounds}


def a_range(rng, names=("i", "k")):
    lo = rng.choice(["0", "1", "1", "2", "-1", *(f"max({x}, 1)" for x in names), *names])
    hi = rng.choice(["n", "n", "n + 2", "3", *(f"min({x}, n)" for x in names), *names])
    lo, hi = (READ.term(text, **VARIABLES) for text in (lo, hi))
    plain = ["Q_a(j)", "Q_b(j - 1)", "j % 2 = 0", "true", *(f"letter(j) = letter({x})" for x in names)]
    inner = ("j", *rng.sample(names, rng.randint(0, len(names))))
    text = rng.choice([*plain, *(formulas.Generator(rng, ALPHABET).formula(2, inner).text for _ in range(3))])
    return Range("j", lo, hi, READ.term(text, **VARIABLES, j=build.var("j", lo.lo)))


def a_prefix(rng):
    while not (found := rules.as_prefixes(a_range(rng, ()))):
        pass
    return found[0]


def a_recurrence(rng):
    generator = formulas.Generator(rng, ALPHABET)
    start = rng.choice(["0", "letter(p)", "(if Q_a(p) then 3 else -1)", generator.term(1, ("p",)).text])
    options = ["x[t](p - 1)", "x[t](p) + 1", "2", "5", "x[t](x[t](p))", "letter(t)"]
    step = f"if {generator.formula(1, ('p',)).text} then {rng.choice(options)} else {rng.choice(options)}"
    return formulas.Reading(ALPHABET, [f"x[0](p) := {start}", f"x[t+1](p) := {step}"]).term("x[t](p)", **AT_ANY).data


# By the type of a rule's parameter, so that a new rule is fuzzed without a new test.
ARGUMENTS = {
    Range: a_range,
    Prefix: a_prefix,
    bool: lambda rng: rng.random() < 0.5,
    Op: lambda rng: rng.choice([Op.DIV, Op.MOD]),
    rules.Recurrence: a_recurrence,
    rules.Term: lambda rng: rng.choice([K, rules.A, rules.ROUND, build.ZERO, build.const(2)]),
}
RULES = [rules.cleared] + [
    function
    for name, function in inspect.getmembers(rules, inspect.isfunction)
    if "Lemma" in str(function.__annotations__.get("return")) and name != "rule" and not name.startswith("_")
]


def counterexample(rule, trials):
    rng, tried = random.Random(0), 0
    for _ in range(trials):
        arguments = [ARGUMENTS[own.annotation](rng) for own in inspect.signature(rule).parameters.values()]
        if len(arguments) == 2 and type(arguments[0]) is type(arguments[1]) and rng.random() < 0.4:
            arguments[1] = arguments[0]
        given = rule(*arguments)
        lemmas = [Lemma(given)] if isinstance(given, rules.Term) else [given] if isinstance(given, Lemma) else [*given]
        for own in (evaluator(rng) for _ in range(3)):
            for lemma, _ in product(lemmas, range(4)):
                values, tried = assignment(rng, lemma.term, *lemma.triggers), tried + 1
                if own.value(lemma.term, values) != 1:
                    return arguments, own.letters, values
    assert tried >= trials
    return None


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_a_rule_is_true_on_random_words(rule):
    assert counterexample(rule, 40) is None


def test_the_fuzzing_finds_false_rules():
    def no_gaps(members: Range):
        stretch = build.add(build.subtract(members.end(True), members.end(False)), build.ONE)
        return build.implies(members.exists, build.equal(members.count, stretch))

    def none_at_zero(counted: Prefix):
        return build.at_most(counted.count, build.relu(K))

    assert len(RULES) >= 10
    assert counterexample(no_gaps, 60) and counterexample(none_at_zero, 60)


def test_a_count_is_a_difference_of_prefix_counts():
    rng, tried = random.Random(1), 0
    for members in (a_range(rng) for _ in range(300)):
        for own in [evaluator(rng) for _ in range(4)] if (found := rules.as_prefixes(members)) else ():
            values, tried = assignment(rng, members.count), tried + 1
            assert own.value(found[0].between(*found[1:]), values) == own.value(members.count, values)
    assert tried > 200


def test_the_clauses_of_an_assumption_follow_from_it():
    rng, opened = random.Random(2), 0
    shapes = ["({0}) and forall i. ({1}) and ({2})", "forall i. ({1}) -> ({2}) and (({0}) or forall j. {3})"]
    for _ in range(150):
        texts = [formulas.Generator(rng, ALPHABET).formula(1, names).text for names in ((), "i", "i", "ij")]
        term = READ.term(rng.choice(shapes).format(*texts))
        for own in (own for own in (evaluator(rng, 4) for _ in range(5)) if own.value(term, {})):
            for clause, _ in product(rules.clauses(term), range(5)):
                opened += bool(clause.free)
                assert own.value(clause, assignment(rng, clause)) == 1
    assert opened > 100


def test_induction_concludes_only_what_is_true():
    rng, held = random.Random(3), 0
    for _ in range(300):
        text = formulas.Generator(rng, ALPHABET).formula(2, ("k",)).text
        premise, conclusion = rules.induction(READ.term(text, k=K))
        own, ends = evaluator(rng), [{K.data[0]: k} for k in range(-4, 10)]
        if all(own.value(premise, end) for end in ends):
            held += 1
            assert all(own.value(conclusion, end) for end in ends)
    assert 30 < held < 270


def test_the_facts_about_cos_hold_for_all_real_numbers():
    """For the hashes' product c and L = (a² + 1)(b² + 1) we have c²L = (ab + 1)², so (1 - c²)L = (a - b)²."""
    x, y = fmpq_mpoly_ctx.get(("a", "b")).gens()
    assert (x**2 + 1) * (y**2 + 1) - (x * y + 1) ** 2 == (x - y) ** 2
    c, lengths, d = z3.Reals("c lengths d")
    solver = z3.SolverFor("QF_NRA")
    solver.add(lengths >= 1, (1 - c * c) * lengths == d * d, z3.Implies(d == 0, c > 0))
    assert solver.check() == z3.sat
    solver.add(z3.Not(z3.And(z3.If(d == 0, c == 1, c < 1), d * d <= 2 * lengths * (1 - c))))
    assert solver.check() == z3.unsat
    for a, b in product([-3, 0, 1, 2, 7, 1000, 1001], repeat=2):
        value = Evaluator([]).value(rules.COS, {"x": a, "y": b})
        assert sign(value * value * (a * a + 1) * (b * b + 1) - (a * b + 1) ** 2) == 0
        assert sign(value) == sign(a * b + 1)
        assert all(Evaluator([]).value(lemma.term, {"@a": a, "@b": b}) for lemma in rules.cos())


def test_plain_terms_have_the_references_values():
    for seed in range(40):
        model, rng = weights.model_from(seed), random.Random(seed)
        word = tuple(rng.choices(model.alphabet, k=rng.randint(3, 4)))
        derivation, sizes, extent = Derivation(model), OpenExtent(model, ""), model.extent(len(word))
        plain, own = Plain(derivation.layout, sizes), Evaluator([model.alphabet.index(token) for token in word])
        own.sizes[sizes.last.data] = extent.last

        def values(term, plain=plain, own=own, extent=extent):
            return [own.value(plain.term(term), {"i": i}) for i in extent.positions]

        # To deny a side condition is always allowed, and leads to the general forms of attention.
        def oracle(fact, rng=rng, doubt=rng.choice([0, 0, 0.3])):  # noqa: B008
            return rng.random() >= doubt and all(values(fact))

        stream = derivation.embedding
        for step, cells in reference.stages(model, word):
            stream = derivation.advance(step.place, stream, oracle) if step else stream
            for channel, value in stream.items():
                pairs = zip(values(piecewise.to_term(value)), cells, strict=True)
                assert all(sign(got - cell.get(channel, 0)) == 0 for got, cell in pairs), (seed, step, channel)


def pointwise_term(rng, depth, whole=True):
    if depth == 0:
        return rng.choice([*VARIABLES.values(), build.LENGTH, build.const(rng.randint(-3, 3))])
    whole = whole or rng.random() < 0.5
    a, b = (pointwise_term(rng, rng.randrange(depth), whole) for _ in "ab")
    p, q = (build.less(pointwise_term(rng, depth - 1, False), x) for x in (a, b))
    three = build.modulo(rng.choice([*VARIABLES.values()]), build.const(rng.choice([3, -3])))
    options = [
        lambda: build.linear([(rng.randint(-3, 3), a), (2, b)], 1),
        lambda: build.multiply(a, b),
        lambda: build.relu(a),
        lambda: build.sign_of(a),
        lambda: build.equal(a, b),
        lambda: build.any_of((p, build.negate(q))),
        lambda: build.choose(p, a, b),
        lambda: build.switch(three, rng.choice([[a, b, a], [b, a, build.ONE], [p, build.ZERO, q]])),
        lambda: build.bind(a, {"k": pointwise_term(rng, 1), "i": build.relu(pointwise_term(rng, 0))}),
    ]
    if whole:
        by = rng.choice([b, build.const(rng.randint(-3, 3))])
        options += [lambda: build.floor_divide(a, by), lambda: build.modulo(a, by)] * 2
    else:
        options += [lambda: build.divide(a, build.const(rng.choice([2, -3])))] * 4
    return rng.choice(options)()


def divides_by_a_variable(term):
    own = term.op in (Op.DIV, Op.MOD) and term.args[1].op is not Op.CONST
    return own or any(map(divides_by_a_variable, term.args))


def test_z3_gives_pointwise_terms_the_evaluators_values():
    rng, seen = random.Random(4), set()
    for _ in range(150):
        term, own = pointwise_term(rng, 3, whole=False), evaluator(rng)
        values = {"i": rng.randint(0, 5), "k": rng.randint(-5, 5)}
        fixed = [build.equal(VARIABLES[name], build.const(x)) for name, x in values.items()]
        theory, value = Theory(build.TRUE), own.value(term, values)
        given = build.all_of([*fixed, build.equal(build.LENGTH, build.const(len(own.letters)))])
        same, question = theory.formula(build.equal(term, build.const(value))), theory.question(given, 1, 100_000)
        assert not question.ask(same).proved, (term, values)
        # The rules do not say everything about division by a variable.
        assert divides_by_a_variable(term) or question.ask(z3.Not(same)).proved, (term, values)
        seen |= {term.op, Fraction(str(value)).denominator > 1}
    assert seen >= {Op.ADD, Op.MUL, Op.DIV, Op.MOD, Op.RELU, Op.SIGN, Op.SWITCH, Op.AT, Op.NOT, True}


def test_the_axioms_allow_what_is_true_of_a_word():
    """Whatever the solver is told about counts and searches, it never rules out their values on an actual word."""
    rng = random.Random(5)
    for _ in range(20):
        own, theory = evaluator(rng, 4), Theory(build.TRUE)
        true = [build.equal(build.LENGTH, build.const(len(own.letters)))]
        true += [build.equal(build.letter(build.const(p), 2), build.const(x)) for p, x in enumerate(own.letters, 1)]
        for members in (a_range(rng), a_range(rng)):
            for term in (members.count, members.end(rng.random() < 0.5), members.exists):
                values = assignment(rng, term)
                at = build.bind(term, {name: build.const(x) for name, x in values.items()})
                true.append(build.equal(at, build.const(own.value(term, values))))
        assert not theory.question(build.all_of(true), 2, 60_000).ask().proved, true
