"""The kernel's rules: certificates made by hand, and its facts and goals against the literal semantics."""

import json
import math
import re
import sys
from fractions import Fraction
from functools import cache
from itertools import product
from random import Random

import pytest
import z3
from flint import fmpq
from pysmt.operators import op_to_str
from pysmt.smtlib.printers import to_smtlib
from pysmt.typing import INT, REAL

import formulas
import weights
from ahat import InputError, Undecided, compile_regex
from ahat.check.document import table
from ahat.kernel import certificate, reference
from ahat.kernel.claims import Labelling
from ahat.kernel.exact import reciprocal, sign, sqrt, total
from ahat.kernel.moments import loops_at, moments
from ahat.kernel.reading import read_claim, read_weights
from ahat.kernel.reference import Memory
from ahat.kernel.rules.logic import Logic, M, Rejected, script, variable, variables_of
from ahat.kernel.rules.runs import I, round_of
from ahat.kernel.rules.solvers import STEPS, ask_z3, by_z3
from ahat.kernel.weights import written
from ahat.report.certificate import established
from ahat.transformer.file import to_json
from loop_trees import random_tree

# These weights accept every word that is not empty.
WEIGHTS = {"format": "ahat/1", "alphabet": ["a", "b"], "bos": None, "embedding": {"a": {"x": 1}, "b": {"x": 1}}}
WEIGHTS |= {"readout": {"0": {}, "1": {"x": 1}}}
DOUBLE = {"read": {"r": {"x": 1}}, "norm": "none", "hidden": {"u": {"r": 1}}, "write": {"x": {"u": 1}}}
WORDS, HAS_A_RUN = {"shortest": 1, "longest": 2}, {"goal": "the model has a run", "by": []}


def by_steps(*steps):
    return {"shortest": 1, "longest": None, "steps": [*steps, HAS_A_RUN]}


def recheck(claim, proof, **weights):
    data = {"format": certificate.FORMAT, "weights": WEIGHTS | weights, "claim": claim, "proofs": [proof]}
    return established(*certificate.recheck(json.dumps(data), by_z3), "z3")


@pytest.mark.parametrize(
    ("name", "condition"),
    [("n", {"kind": "IsTrue", "formula": "n = 1"}), ("j", {"kind": "NewKey", "head": 0, "where": "j = 0"})],
)
def test_a_loop_cannot_take_the_name_of_a_variable(name, condition):
    """Both claims are false of aa."""
    loop = {"repeat": 1, "name": name, "body": [{"read": {}, "heads": [{"write": {}}]}]}
    proof = by_steps({"goal": "condition 0", "by": [["model setup[0] rounds"]]})
    with pytest.raises(InputError, match="name of a variable"):
        recheck({"conditions": [condition | {"place": "setup[0].body[0]"}]}, proof, setup=[loop])


HALF = [["real variable", "x"], ["real number", "1/2"], ["=", 0, 1], {"define": "f", "parameters": [0], "as": 2}]
ILL_SORTED = {
    "a search among reals": (
        [*HALF, ["number", 0], ["apply", "first f", 3], ["real", 4]],
        [["first f", 3, 1], ["f", 1], ["f", 5]],
    ),
    "a fraction for an integer": (HALF, [["letter", 1]]),
}


@pytest.mark.parametrize("way", ILL_SORTED)
def test_wrong_sorts_are_refused_however_often_they_are_tried(way):
    steps, by = ILL_SORTED[way]
    for _ in range(8):
        with pytest.raises(InputError, match="malformed"):
            recheck({"formula": "false"}, by_steps(*steps, {"goal": "the output", "by": by}))


def test_an_obligation_says_what_pysmt_would_print():
    random, x = Random(0), variable("x", REAL)
    numbers, truths = [x, M.ToReal(I), M.Real(Fraction(-2, 3)), M.ToReal(M.Minus(M.Int(-4), I))], [M.TRUE(), M.FALSE()]
    for _ in range(20):
        for make in (M.LT, M.LE, M.Equals):
            truths.append(make(*random.sample(numbers, 2)))
        for make in (M.And, M.Or, M.Implies, M.Iff, lambda a, _: M.Not(a)):
            truths.append(make(*random.sample(truths, 2)))
        for make in (M.Plus, M.Minus, M.Times, lambda a, b: M.Ite(truths[-2], a, b)):
            numbers.append(make(*random.sample(numbers, 2)))
    for truth in truths:
        ours = script(truth, [])
        both = z3.parse_smt2_string(f"{ours}(assert {to_smtlib(truth)})")
        assert both[0].eq(both[1])


def test_no_obligation_stays_in_the_solver_for_the_next():
    def interrupt(_):
        raise KeyboardInterrupt

    false, possible = script(M.LT(I, I), []), script(M.LT(I, M.Int(0)), [])
    assert [by_z3(own) for own in (false, possible, false, possible)] == [True, False, True, False]
    with pytest.raises(KeyboardInterrupt):
        ask_z3(false, STEPS, interrupt)
    assert not by_z3(possible)


def test_a_function_is_no_term():
    steps = ["apply", "letter"], ["variable", "i"], {"define": "f", "parameters": [1], "as": 0}
    with pytest.raises(InputError, match="malformed"):
        recheck({"formula": "false"}, by_steps(*steps, {"goal": "the output", "by": [["f", 1]]}))


def test_an_index_past_the_labels_names_no_output():
    with pytest.raises(InputError, match="label"):
        recheck({"formula": "5", "labels": ["x"]}, WORDS, readout={Labelling(None, ["x"]).name(5): {}})


def test_an_inner_loop_without_rounds_changes_nothing_by_words_or_by_steps():
    place, setup = "setup[0].body[1]", [{"repeat": 2, "body": [DOUBLE, {"repeat": 0, "body": [DOUBLE]}]}]
    claim = {"conditions": [{"kind": "Unchanged", "channel": "x", "rounds": "last", "place": place}]}
    terms = ["variable", "round of setup[0]"], ["variable", "i"], ["number", 0], ["number", -1]
    by = [[f"model {place} rounds"], *([f"model {place} channel x", 0, t, 1] for t in (2, 3))]
    for proof in (WORDS, by_steps(*terms, {"goal": "condition 0", "by": by})):
        assert "holds" in recheck(claim, proof, setup=setup)


def test_the_report_hides_nothing_behind_a_comment():
    text = recheck({"regex": "(?x)c#\n|.+"}, WORDS | {"padding": "(0 #\n* n)"})
    assert "the padding (0 * n)" in text and "JSON string" in text and '"(?x)c#\\n|.+"' in text


def test_no_assumption_can_pass_for_the_lack_of_one():
    said = recheck({"formula": "true"}, WORDS).partition("must meet:")[2].splitlines()[1].strip()
    with pytest.raises(InputError, match="column 7: unexpected"):
        recheck({"formula": "false", "assume": [said], "definitions": ["none := false"]}, WORDS)


@pytest.mark.parametrize("channel", [5, "y"])
def test_what_is_unchanged_is_a_channel_of_the_model(channel):
    """The channel 5 changes in each round."""
    claim = {"conditions": [{"kind": "Unchanged", "place": "loop", "channel": channel}]}
    with pytest.raises(InputError, match="unknown loop or channel"):
        recheck(claim, WORDS, loop=[DOUBLE | {"write": {"5": {"u": 1}}}], loops=2)


def test_a_weight_has_only_ascii_digits():
    """The Bengali 4 looks like an 8, and the report prints a value's weights as they are written."""
    claim = {"conditions": [{"kind": "IsTrue", "place": "end", "formula": "v(i) = 4"}]}
    with pytest.raises(InputError, match="not a number"):
        recheck(claim | {"values": {"v": {"kind": "raw", "forms": [{"x": "\u09ea"}]}}}, WORDS)


def test_the_report_says_what_counts_rounds():
    claim = {"conditions": [{"kind": "IsTrue", "place": "setup[0]", "formula": "size = t"}]}
    text = recheck(claim, WORDS, setup=[{"repeat": 2, "name": "size", "body": []}])
    assert 'rounds of setup[0]: 2, counted by "size"' in text and "t counts the rounds" in text


TERMS = ["variable", "i"], ["number", 0], ["and"], ["+", 0, 0]
BAD_STEPS = {
    "a hidden variable": [{"define": "f", "parameters": [], "as": 0}],
    "a number as a parameter": [{"define": "f", "parameters": [0, 1], "as": 0}],
    "a sum as a parameter": [{"define": "f", "parameters": [3], "as": 0}],
    "a parameter twice": [{"define": "f", "parameters": [0, 0], "as": 0}],
    "a function's name": [{"define": "%", "parameters": [], "as": 1}],
    "a fact's name": [{"lemma": "lengths", "parameters": [], "states": 2, "by": []}],
    "too few arguments": [{"lemma": "f", "parameters": [], "states": 2, "by": [["letter"]]}],
}


@pytest.mark.parametrize("way", BAD_STEPS)
def test_a_step_outside_the_rules_is_rejected(way):
    with pytest.raises(Rejected, match=r"steps\[4\]"):
        recheck({"formula": "true"}, by_steps(*TERMS, *BAD_STEPS[way]))


def test_every_goal_needs_a_step():
    with pytest.raises(Rejected, match="no step proves the goal 'the output'"):
        recheck({"formula": "false"}, by_steps())


def test_a_real_variable_takes_fractions():
    steps = [*HALF, ["not", 2], {"lemma": "never", "parameters": [0], "states": 3, "by": []}]
    with pytest.raises(Rejected, match="does not follow"):
        recheck({"formula": "true"}, by_steps(*steps))


@pytest.mark.parametrize(
    "proof",
    [
        *(by_steps() | own for own in ({"shortest": 0}, {"shortest": True}, {"size": -1}, {"words": [["a"]]})),
        *(WORDS | own for own in ({"loops": {"loop": "1"}}, {"words": [["a"], ["a"] * 3]})),
        by_steps(["and"], ["not", -1]),
    ],
)
def test_a_proof_outside_the_format_is_refused(proof):
    with pytest.raises(InputError, match="malformed"):
        recheck({"formula": "true"}, proof)


@pytest.mark.parametrize("word", ["a", "b", "ab", "bb"])
def test_the_rule_of_words_runs_each_word_that_meets_the_assumptions(word):
    it = " and ".join([f"n = {len(word)}", *(f"Q_{x}({i})" for i, x in enumerate(word, 1))])
    for size, proof in (("n", WORDS), ("7", WORDS | {"size": 7})):
        assert "holds" in recheck({"formula": f"not ({it})", "assume": [f"not ({it})"]}, proof)
        with pytest.raises(Rejected, match=f"false of '{' '.join(word)}'"):
            recheck({"formula": f"not ({it})", "assume": [f"size = {size}"]}, proof)


# The facts and goals on one word. Built-in functions get their meaning from Python, and others from their facts.

OPERATIONS = {
    "NOT": lambda x: not x,
    "IFF": lambda x, y: x == y,
    "PLUS": lambda *xs: total(xs),
    "MINUS": lambda x, y: x - y,
    "TIMES": lambda x, y: x * y,
    "TOREAL": lambda x: x,
    "EQUALS": lambda x, y: sign(x - y) == 0,
    "LT": lambda x, y: sign(x - y) < 0,
    "LE": lambda x, y: sign(x - y) <= 0,
}
# No fact fixes the value 7.
BUILT_IN = {
    "times": lambda x, y: x * y,
    "inverse": lambda x: reciprocal(x) if sign(x) else 0,
    "inverse root": lambda x: reciprocal(sqrt(x)) if sign(x) > 0 else 7,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "bit": lambda a, b: a >= 0 and b >= 1 and (a >> b - 1) % 2 == 1,
    "clog2": lambda a: max(a - 1, 0).bit_length(),
    "isqrt": lambda a: math.isqrt(a) if a >= 0 else 7,
    "**": lambda a, b: a**b if min(a, b) >= 0 else 7,
}


class World:
    """The goals of a claim, read on one word. Searches go as far as `reach` from 0."""

    def __init__(self, model, claim, word, reach=9, **proof):
        self.claim, self.logic, self.reach = read_claim(model, claim), Logic(by_z3), reach
        proof = certificate.Proof(**{"shortest": 1, "longest": None, "steps": []} | proof)
        self.goals, letters = (
            certificate.goals_of(self.claim, proof, self.logic),
            dict(enumerate(model.letters(word), 1)),
        )
        self.known = BUILT_IN | {"n": lambda: len(word), "letter": lambda p: letters.get(p, -1)}
        self.names, self.call = {symbol: name for name, symbol in self.logic.functions.items()}, cache(self._call)

    def _call(self, name, *args):
        kind, _, of = name.partition(" ")
        if name in self.known:
            return self.known[name](*args)
        if kind not in ("sum", "first", "last"):
            fact = self.logic.facts[name]
            return self.value(fact.formula.arg(1), dict(zip(fact.parameters, args, strict=True)))
        *xs, k = args
        if kind == "sum":
            summands = [self.call(of, *xs, p) * (1 if k > 0 else -1) for p in range(min(k, 0) + 1, max(k, 0) + 1)]
            return total(summands)
        span = range(k, self.reach + 1) if kind == "first" else range(k, -self.reach - 1, -1)
        return next((p for p in span if self.call(of, *xs, p)), 1)

    def value(self, node, at):
        args = (self.value(arg, at) for arg in node.args())
        match op := op_to_str(node.node_type()):
            case "SYMBOL":
                return at[node] if node in at else self.call(self.names[node])
            case "FUNCTION":
                return self.call(self.names[node.function_name()], *args)
            case "BOOL_CONSTANT" | "INT_CONSTANT":
                return node.constant_value() if op == "BOOL_CONSTANT" else int(node.constant_value())
            case "REAL_CONSTANT":
                return fmpq(*map(int, node.constant_value().as_integer_ratio()))
            case "AND" | "OR":
                return all(args) if op == "AND" else any(args)
            case "IMPLIES":
                return not next(args) or next(args)
            case "ITE":
                return self.value(node.arg(1 if next(args) else 2), at)
        return OPERATIONS[op](*args)

    def failures(self, formula, span, variables=()):
        """The values of some variables at which a formula fails, for some values of its other ones."""
        xs = [*variables, *(x for x in variables_of(formula) if x not in variables)]
        rows = product(span, repeat=len(xs))
        return {row[: len(variables)] for row in rows if not self.value(formula, dict(zip(xs, row, strict=True)))}

    def holds(self, goal):
        return not self.failures(self.goals.formulas[goal], range(-1, self.reach))


@pytest.fixture
def deep():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(50_000)
    yield
    sys.setrecursionlimit(limit)


def plain(**changes):
    return read_weights(WEIGHTS | changes)


def word_for(rng, model, longest=3):
    return tuple(rng.choices(model.alphabet, k=rng.randint(1, longest)))


def test_the_built_in_facts_are_true():
    claim = {"formula": "count(i: Q_a(i)) + first(i: Q_b(i)) + last(i: Q_a(i))", "assume": ["size = 5 and N = 3"]}
    world = World(plain(), claim, "aba", shortest=3, longest=3, size=5)
    assert {"bit", "lengths", "assumption 0", "sum body 0", "first body 1", "last body 0"} <= world.logic.facts.keys()
    for name, fact in world.logic.facts.items():
        spans = [range(-5, 6) if x.get_type() == INT else [-2, 0, fmpq(1, 2), 4] for x in fact.parameters]
        for row in product(*spans):
            assert world.value(fact.formula, dict(zip(fact.parameters, row, strict=True))), (name, row)


@pytest.mark.parametrize(("shortest", "longest"), [(2, None), (2, 3), (4, 4)])
def test_the_lengths_are_those_of_the_proof(shortest, longest):
    for n in range(1, 6):
        world = World(plain(), {"formula": "true"}, "a" * n, shortest=shortest, longest=longest)
        assert world.value(world.logic.facts["lengths"].formula, {}) == (shortest <= n <= (longest or n))


def test_formulas_mean_what_they_say():
    rng, model = Random(0), plain()
    generator = formulas.Generator(rng, model.alphabet)
    for k in range(300):
        own, word = generator.formula(3) if k % 2 else generator.term(3, whole=False), word_for(rng, model)
        world = World(model, {"formula": "true", "definitions": [f"x := {own.text}"]}, word)
        found = world.call("defined x")
        assert (found if k % 2 else Fraction(str(found))) == own.value(word, {}), (own.text, word)


def test_states_mean_what_they_say():
    texts = ["s[0](p) := p", "u[0] := Q_a(1)", "v[t] := if u[t] then t else -1", "u[t+1] := s[t](1) % 2 = 0"]
    texts += ["s[t+1](p) := sum(p in p..p + 1: s[t](p)) + v[t] + letter(t)"]
    for word, t in product(["ab", "ba"], range(-2, 5)):
        world = World(plain(), {"formula": f"s[{t}](2)", "definitions": texts}, word)
        assert str(world.call("defined s", 2, t)) == world.claim.tried_on(tuple(word), Memory()).expected


EXPRESSIONS = [*weights.FEATURES, *weights.IN_N, "1/(i - 2)", "3 // (n - i)", "i % (n - 2)", "isqrt(i - 2)", "-i + +n"]
EXPRESSIONS += [
    "(i - 2)**3",
    "i**n",
    "(-1)**(i - 2)",
    "clog2(i - 2)",
    "max(i, 2, n)",
    "i/2",
    "1/i",
    "1/(i - N - 1)",
    "-1 + i",
]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_a_position_embedding_has_its_value_if_the_model_has_a_run(text):
    for bos, word in product([None, "$"], ["a", "ab"]):
        model = plain(bos=bos, padding="1", position={"y": text})
        world = World(model, {"formula": "true"}, word)
        try:
            stream = reference.run(model, tuple(word)).stream
        except InputError:
            assert not world.holds("the model has a run")
            continue
        # The kernel has no rule for negative exponents.
        assert world.holds("the model has a run") == (text != "2**-i")
        for i, cell in enumerate(stream if text != "2**-i" else (), bos is None):
            assert world.call("model embedding channel y", i) == cell["y"]


@pytest.mark.parametrize("key", ["padding", "loops", "setup"])
def test_a_count_is_whole_and_not_negative(key):
    def world(count, word):
        return World(
            plain(**{key: [{"repeat": count, "body": []}] if key == "setup" else count}), {"formula": "1"}, word
        )

    assert [world("2 - n", "a" * n).holds("the model has a run") for n in (2, 3)] == [True, False]
    for count in ("n/2", "(n/2) // 1", "clog2(n/2)"):
        with pytest.raises(Undecided):
            world(count, "a")


def random_model(rng, **changes):
    data = to_json(random_tree(rng, ["0", "1", "2", "n % 2"], **changes))
    data["position"] = {name: text.replace("-i", "i") for name, text in data.get("position", {}).items()}
    return (
        data
        if len((model := read_weights(data)).sublayers) <= 4 >= model.depth(model.extent(1))
        else random_model(rng, **changes)
    )


def random_conditions(rng, model):
    def about(place, kind, **keys):
        rounds = rng.choice(["all", "each", "last"]) if place in model.repeats else "all"
        where = rng.choice(["true", "true", "i != t", "not Q_a(i)"])
        return {"kind": kind, "place": place, "rounds": rounds, "where": where} | keys

    def value(kind):
        forms = [{rng.choice(model.channels): 1} for _ in range(1 + (kind in ("hash", "symbol")))]
        return {"kind": kind, "forms": forms, "labels": ["x", "y"] * (kind == "symbol")}

    found = []
    for place in rng.sample(["embedding", "end", *model.nodes], 3):
        found.append(
            about(place, "IsTrue", formula=rng.choice(["flag(i - t)", "hash(i + 1) < symbol(i) + raw(i - 1)"]))
        )
        kind = rng.choice(["flag", "hash", "symbol", "raw"])
        meaning = "Q_a(i)" if kind == "flag" else rng.choice(["0", "letter(i)", f"{kind}(i)"])
        found.append(about(place, "Encodes", value=value(kind), meaning=meaning))
    for place, loop in model.repeats.items():
        found += [about(place, "Unchanged", channel=channel) for channel in written(loop)[:1]]
    for place, sublayer in model.sublayers.items():
        for k in range(len(sublayer.groups)):
            found.append(about(place, "ReadIsNonzero", group=k))
            found.append(about(place, "ReadHasLength", group=k, square=rng.choice([None, "1", "0"])))
        for k in range(len(getattr(sublayer, "heads", ()))):
            found += [about(place, "NewKey", head=k), about(place, "HasWinner", head=k, alone=rng.random() < 0.5)]
            found.append(about(place, "WinnersAre", head=k, formula=rng.choice(["j <= i", "j = i", "j > i", "true"])))
            found.append(about(place, "WinnerIs", head=k, position=rng.choice(["i", "i - 1", "N", "0"])))
    return {"conditions": found, "values": {kind: value(kind) for kind in ("flag", "hash", "symbol", "raw")}}


@pytest.mark.parametrize("seed", range(30))
def test_the_channels_and_the_goals_of_conditions_are_those_of_the_reference(seed, deep):
    rng = Random(seed)
    model = read_weights(random_model(rng))
    world = World(model, random_conditions(rng, model), word := word_for(rng, model, 2), reach=6)
    run, seen = world.goals.run, list(moments(model, word, reference.stages(model, word)))
    for moment in seen:
        at = dict(zip(map(round_of, loops_at(model, moment.point.place)), moment.point.rounds, strict=True))
        for (i, cell), name in product(zip(moment.extent.positions, moment.after, strict=True), model.channels):
            found = world.value(run.streams[moment.point.place][name](I), at | {I: i})
            assert sign(found - cell.get(name, 0)) == 0, (moment.point, name, i)
    for k, own in enumerate(world.claim.conditions):
        due = (moment for moment in seen if own.is_due(moment.point, moment.extent))
        breaches = {(*x.point.rounds, i) for x in due for i in own.positions(x) if not own.holds(x, i)}
        variables = [*map(round_of, loops_at(model, own.place)), I]
        span = range(-1, max(seen[0].extent.last, 2) + 2)
        assert world.failures(world.goals.formulas[f"condition {k}"], span, variables) == breaches, vars(own)


def test_the_goal_about_the_output_is_that_of_the_reference(deep):
    rng, seen = Random(0), set()
    for k in range(160):
        data = random_model(rng, setup=[], loop=[]) | {"readout_at": rng.choice(["last", "first", "each", "tail"])}
        data["readout"] = dict(
            zip(rng.choice([["0", "1"], ["1", "0"], ["-1", "01"]]), data["readout"].values(), strict=True)
        )
        model, proof = read_weights(data), {}
        p = "i" if model.outputs_list else "1"
        other = {"alphabet": data["alphabet"][::-1]} | rng.choice([{}, {"padding": "1"}, {"readout_at": "first"}])
        claim = [
            {"formula": rng.choice([f"Q_a({p})", f"letter({p}) - 1"])},
            {"formula": f"letter({p})", "labels": ["1", "0"]},
            {"equals": data | other | rng.choice([{}, {}, {"readout": {"2": {}}}, {"readout": {}}])},
            {"regex": formulas.pattern(rng, 2, "abc")},
        ][k % (3 if model.outputs_list else 4)]
        if "regex" in claim:
            proof["automaton"] = table(compile_regex(claim["regex"], model.alphabet))
        world = World(model, claim, word := word_for(rng, model, 2), reach=6, **proof)
        holds = world.claim.tried_on(word, Memory()).holds
        assert world.holds("the output") == holds, (data, claim, word)
        seen.add((tuple(claim), holds))
    assert len(seen) == 8


def test_an_automaton_stands_only_for_a_regex_of_its_language():
    rng, seen = Random(0), set()
    model, words = plain(alphabet=["a", "b", "ab"]), ["".join(x) for n in range(10) for x in product("ab", repeat=n)]
    for _ in range(150):
        ours, theirs = (formulas.pattern(rng, rng.choice([1, 2]), "ab") for _ in "ab")
        theirs = rng.choice([theirs, f"^({ours})$", f"({ours})+", f"{ours}|{theirs}", f"(?i:{ours.upper()}){{1,2}}"])
        alike = all(bool(re.fullmatch(ours, word)) == bool(re.fullmatch(theirs, word)) for word in words)
        try:
            accepted = bool(World(model, {"regex": theirs}, "a", automaton=table(compile_regex(ours, model.alphabet))))
        except Rejected:
            accepted = False
        assert accepted == alike, (ours, theirs)
        seen.add(alike)
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("claim", "readout_at", "holds"),
    [
        ({"formula": "N = n + 1"}, "last", False),
        ({"formula": "N = n + 1"}, "first", True),
        ({"formula": "i - 1", "labels": ["1", "1", "0"]}, "each", True),
        ({"formula": "i", "labels": ["1", "1", "0"]}, "each", False),
        ({"formula": "2", "labels": ["0", "0", "1"]}, "first", True),
        ({"equals": WEIGHTS}, "first", True),
        ({"equals": WEIGHTS}, "each", False),
        ({"equals": WEIGHTS | {"readout_at": "each", "readout": {"1": {}}}}, "first", False),
    ],
)
def test_the_output_is_read_where_and_how_the_weights_say(claim, readout_at, holds):
    """The label is 1 at the letters, and there is none at the padding."""
    world = World(plain(padding="1", readout_at=readout_at), claim, "ab")
    assert world.holds("the output") == holds == world.claim.tried_on(("a", "b"), Memory()).holds


def test_a_regex_says_nothing_of_a_list():
    proof = by_steps() | {"automaton": table(compile_regex(".*", "ab"))}
    with pytest.raises(Undecided, match="no rule"):
        recheck({"regex": ".*"}, proof, readout_at="each")
    with pytest.raises(Rejected, match="another language"):
        recheck({"regex": "a*"}, proof)


@pytest.mark.parametrize(
    ("kind", "held", "true", "false"),
    [
        ("flag", [1], "true", "false"),
        ("flag", [-1], "false", "true"),
        ("hash", ["3/5", "4/5"], "3/4", "3/2"),
        ("symbol", [0, 1], "1", "0"),
        ("raw", [2], "2", "1"),
    ],
)
def test_each_kind_of_value_has_its_encoding(kind, held, true, false):
    value = {"kind": kind, "forms": [{"x": x} for x in held], "labels": ["x", "y"] * (kind == "symbol")}
    conditions = [{"kind": "Encodes", "place": "end", "value": value, "meaning": x} for x in (true, false)]
    world = World(plain(), {"conditions": conditions}, "a")
    assert world.holds("condition 0") and not world.holds("condition 1")


def test_padding_without_a_token_is_zero():
    assert World(plain(padding="1", pad=None), {"formula": "true"}, "a").call("model embedding channel x", 2) == 0
