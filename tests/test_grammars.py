"""Recursions and grammars in claims, against plain Python."""

import json
from itertools import product
from random import Random

import pytest

from ahat import Claim, Grammar, InputError, construction, run, verify, weights
from ahat.claims.claim import Instance, Statement
from ahat.claims.vocabulary import Vocabulary
from ahat.kernel.claims import meaning_of
from ahat_models.majority import majority
from command import call

MODEL = weights(majority)


def words(longest, alphabet="ab"):
    return [word for n in range(longest + 1) for word in product(alphabet, repeat=n)]


def language(rules, longest):
    """Each nonterminal's words up to a length, as the least fixed point of the rules as they stand."""
    found = {name: set() for name in rules}
    while True:
        before = sum(map(len, found.values()))
        for name, sides in rules.items():
            for side in sides:
                made = {""}
                for symbol in side:
                    made = {u + v for u in made for v in found.get(symbol, [symbol]) if len(u + v) <= longest}
                found[name] |= made
        if sum(map(len, found.values())) == before:
            return found


def text_of(rules):
    return "; ".join(f"{name} -> {' | '.join(sides)}" for name, sides in rules.items())


def random_rules(seed):
    random = Random(seed)
    return {
        name: ["".join(random.choices("STNaabb", k=random.choice([0, 1, 1, 2, 2, 3, 4]))) for _ in range(3)]
        for name in "STN"
    }


def value(definitions, text, word):
    vocabulary = Vocabulary(MODEL, definitions)
    return meaning_of(MODEL, tuple(word)).value(vocabulary.about_word(text, "term"), {})


@pytest.mark.parametrize("seed", range(25))
def test_a_grammar_means_its_language_and_a_counterexample_is_the_first(seed):
    rules = random_rules(seed)
    known, claim = language(rules, 5)["S"], Claim(majority, Grammar(text_of(rules)), n=5)
    statement = Statement(claim)
    for word in words(5):
        assert Instance(statement, len(word), len(word)).expected(word) == str(int("".join(word) in known))
    if seed < 4:
        wrong = [w for w in product("ab", repeat=5) if (w.count("a") > 2) != ("".join(w) in known)]
        (length,) = verify([claim], jobs=1, cache=False).to_json()["claims"][0]["lengths"]
        assert tuple(length["counterexample"]["input"]) == wrong[0]


def test_each_nonterminal_of_a_definition_speaks_of_spans():
    rules = {"S": ["aSb", "T"], "T": ["", "bT", "S"]}
    known, word = language(rules, 6), "aabbba"
    for name, i, j in product(rules, range(1, 7), range(7)):
        assert value([text_of(rules)], f"{name}({i}, {j})", word) == (word[i - 1 : j] in known[name])


@construction(alphabet="([)]")
def dyck2(m, typed=True):
    depth = m.count(m.token.isin("([")) - m.count(m.token.isin(")]"))
    opener = m.at(m.last(m.position, key=depth, order="<=", mask="strict", default=0) + 1, m.token)
    clash = m.table(lambda left, right: typed and left + right in ("(]", "[)"), opener, m.token)
    return (depth == 0) & (m.min(depth, default=0) >= 0) & ~m.exists(clash)


def test_dyck_2_is_proved_and_its_mutant_refuted():
    grammar = Grammar("S -> (S) | [S]\n  | SS\nS ::= ")
    claims = [Claim(dyck2, grammar, n=12, name="right"), Claim(dyck2.variant(typed=False), grammar, n=4, name="wrong")]
    right, wrong = verify(claims, jobs=1, cache=False).to_json()["claims"]
    assert right["verdict"] == "proved"
    assert wrong["lengths"][0]["counterexample"]["input"] == list("(()]")
    assert run(dyck2.variant(typed=False), "(()]") == "1"


def test_a_certificate_holds_the_states(capsys, tmp_path):
    status, _ = call(capsys, "check", "dyck", "--grammar", "S -> '('S')'S |", "--n", "0..4", "--certify", tmp_path)
    (file,) = tmp_path.iterdir()
    assert status == 0
    assert any("[t+1]" in text for text in json.loads(file.read_text())["claim"]["definitions"])
    assert call(capsys, "recheck", file)[0] == 0


def test_a_step_reads_any_earlier_value():
    fibonacci = ["f(0) := 1", "f(i+1) := f(i) + f(i - 1)"]
    assert [value(fibonacci, f"f({k})", "") for k in range(-1, 6)] == [1, 1, 2, 3, 5, 8, 13]
    pascal = ["c(0, t) := if t = 0 then 1 else 0", "c(1 + row, t) := c(row, t) + c(row, t - 1)"]
    assert [value(pascal, f"c(4, {k})", "") for k in range(6)] == [1, 4, 6, 4, 1, 0]


def test_recursions_use_each_other_and_keep_their_variables_apart():
    definitions = [
        "even(0) := true",
        "top(0) := 0",
        "below(i) := top(top(i) - 1)",
        "even(i+1) := not (even(i) <-> top(i) > 0)",
        "top(i+1) := if Q_a(i + 1) then i + 1 else below(i)",
        "s(0) := count(t: Q_a(t))",
        "s(t+1) := sum(i in 0..t: s(i)) + count(t in 1..t: Q_b(t))",
    ]
    for word in words(5):
        stack, even, s = [], True, [word.count("a")]
        for i, token in enumerate(word):
            even ^= bool(stack)
            stack = [*stack, i + 1] if token == "a" else stack[:-1]
            s.append(sum(s) + word[:i].count("b"))
        got = [value(definitions, text, word) for text in ("top(n)", "even(n)", "s(n)")]
        assert got == [stack[-1] if stack else 0, even, s[-1]]


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        (["s(0) := 0"], r"s\(0\) is defined, but s\(i\+1\) is not"),
        (["s(i+1) := 0"], r"define s\(0\) first"),
        (["s(0) := 0", "s(0) := 1"], "already has a meaning"),
        (["s(0, k) := 0", "s(i+1, j) := 1"], "the same further parameters"),
        (["s(1) := 0"], "on the first parameter"),
        (["s(0) := 0", "s(i+1) := s(i + 1)"], "s ends at i"),
        (["s(0) := 0", "r(0) := s(3)"], "only a step can use it"),
        (["s(0) := 0", "s(i+1) := s(i) > 0"], "a number is needed"),
        (["S -> a T"], "'T' is no token and has no rule"),
        (["S -> 'c'"], "not in the alphabet"),
        (["S -> a; b"], "expected a name and ->"),
        (["a -> a b"], "both a token and a nonterminal"),
    ],
)
def test_mistakes_are_named(definitions, message):
    with pytest.raises(InputError, match=message):
        Vocabulary(MODEL, definitions)
