"""Formulas and terms: their meaning, which also checks every simplification, their syntax and their errors."""

import operator
import random
from fractions import Fraction
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import formulas
import weights
from ahat.errors import InputError
from ahat.kernel.meaning import Meaning
from ahat.logic.evaluate import Evaluator


def value(text, word="", definitions=(), alphabet=("a", "b")):
    """In the kernel. The simplified term must agree, and know its own bounds."""
    reading, letters = formulas.Reading(alphabet, definitions), [alphabet.index(token) for token in word]
    x, term = Meaning(letters, len(word)).value(reading.written(text), {}), reading.term(text)
    assert Evaluator(letters, len(word)).value(term, {}) == x, (text, word)
    x = Fraction(int(x.numerator), int(x.denominator))
    assert term.lo <= x <= term.hi
    assert not term.whole or x == int(x)
    return x


@settings(max_examples=600)
@given(st.integers(0, 2**32))
def test_random_texts(seed):
    rng = random.Random(seed)
    alphabet = rng.choice([("a",), ("a", "b"), ("a", "b"), ("c", "a", "b")])
    generator = formulas.Generator(rng, alphabet)
    text = generator.formula(4) if seed % 2 else generator.term(4, whole=rng.random() < 0.7)
    for word in (tuple(rng.choices(alphabet, k=n)) for n in (0, 1, 2, 3, 3, 4, 5)):
        assert value(text.text, word, alphabet=alphabet) == text.value(word, {}), (text.text, word)


def literal(text, word, definitions=()):
    meaning = Meaning(["ab".index(token) for token in word], len(word))
    return meaning.value(formulas.Reading(definitions=definitions).written(text), {})


def a_long_word(rng):
    return tuple(rng.choices("ab", [rng.random(), 0.5], k=rng.randint(50, 70)))


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_the_kernel_on_long_words(seed):
    """It takes all the members of a range at once: by connectives, by solving comparisons, and from memory."""
    rng = random.Random(seed)
    generator, word = formulas.Generator(rng, ("a", "b")), a_long_word(rng)
    body, (lo, hi) = generator.formula(rng.randrange(2), "ij"), (generator.term(0, ("i",)) for _ in "ab")
    (a, b, c), symbol = (rng.randint(-3, 3) for _ in "abc"), rng.choice(list(formulas.COMPARISONS))
    kind, link = rng.choice(["count", "first", "last"]), rng.choice(list(formulas.CONNECTIVES))
    text = f"{kind}(j in {lo.text} - 9..{hi.text} + 9: {a} * j + {c} {symbol} (i - j) * {b} + i {link} ({body.text}))"
    meaning, written = Meaning(["ab".index(x) for x in word], len(word)), formulas.Reading().written(text, "i")
    compare, join = getattr(operator, formulas.COMPARISONS[symbol]), formulas.CONNECTIVES[link][1]
    for i in rng.choices(range(-2, len(word) + 3), k=3):
        span = range(lo.value(word, {"i": i}) - 9, hi.value(word, {"i": i}) + 10)
        found = [j for j in span if join(compare(a * j + c, (i - j) * b + i), body.value(word, {"i": i, "j": j}))]
        wanted = {"count": [len(found)], "first": found[:1], "last": found[-1:]}[kind] or [0]
        assert [meaning.value(written, {"i": i})] == wanted, (text, i)
    whole = generator.formula(2)
    assert literal(whole.text, word) == whole.value(word, {}), whole.text


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_random_definitions_and_states(seed):
    rng = random.Random(seed)
    generator, word = formulas.Generator(rng, ("a", "b")), a_long_word(rng)[: rng.choice([0, 4, 50])]
    f, start, g = generator.formula(1, "ij"), generator.formula(1, "i"), generator.formula(0, "it")
    definitions = [
        f"f(j, i) := {f.text}",
        f"s[0](i) := {start.text}",
        f"s[t+1](i) := ({g.text}) <-> count(j: j < i and (s[t](j) -> f(i % 4, j % 5))) % 2 = 0",
        "tally[t] := sum(j in -1..n: if s[t](j) then j else 0)",
    ]

    @cache
    def s(t, i):
        if t <= 0:
            return start.value(word, {"i": i})
        members = [not s(t - 1, j) or related(i % 4, j % 5) for j in range(1, min(i, len(word) + 1))]
        return g.value(word, {"i": i, "t": t - 1}) == (sum(members) % 2 == 0)

    related = cache(lambda j, i: f.value(word, {"i": i, "j": j}))
    wanted = sum((t + 2) * j for t in range(-1, 3) for j in range(-1, len(word) + 1) if s(t, j))
    text = "sum(t in -1..2: (t + 2) * tally[t])"
    assert (literal if word[4:] else value)(text, word, definitions) == wanted, definitions


@pytest.mark.parametrize(
    ("text", "word", "wanted"),
    [
        ("false -> false -> false", "", 1),
        ("false -> true <-> false", "", 0),
        ("true or true -> false", "", 0),
        ("true or true and false", "", 1),
        ("not false and false", "", 0),
        ("not 1 = 2", "", 1),
        ("exists i. false or true", "", 0),
        ("true and forall i. true and false", "", 1),
        ("not exists i. Q_a(i) or Q_b(i)", "b", 0),
        ("exists i. Q_a(i) and exists i. Q_b(i)", "ab", 1),
        ("5 - 2 - 1", "", 2),
        ("1 + 2 * 3 - -7 // 2", "", 11),
        ("0<-1", "", 0),
        ("most i. Q_a(i)", "ab", 0),
        ("most i. true", "", 0),
        ("most i, j. i <= j", "aaa", 1),
        ("most i, j. i < j", "aaa", 0),
        ("Q_a(0) or Q_a(n + 1) or Q_a(0 - 1)", "aa", 0),
        ("bit(6, 2) and bit(6, 3) and not bit(6, 1)", "", 1),
        ("bit(0 - 1, 1) or bit(1, 0) or bit(1, 1000000000000)", "", 0),
        ("1 / 0 + 1 // 0 + 1 % 0", "", 0),
        ("10 * first(i: Q_b(i)) + last(i: Q_b(i)) + first(i: false)", "abba", 23),
        ("\ufeffexists i.\r\n Q_a(i)", "a", 1),
    ],
)
def test_precedence_and_edges(text, word, wanted):
    assert value(text, word) == wanted


@pytest.mark.parametrize(
    ("token", "test"),
    [("&", 'Q["&"]'), ("(", "Q_("), ('"', r'Q["\""]'), ("OR", "Q_OR"), ("\\", "Q['\\']"), ("é", "Q_e\u0301")],
)
def test_odd_tokens(token, test):
    assert value(f"count(i: {test}(i))", [token, "x", token], alphabet=("x", token)) == 2


def test_definitions_do_not_capture_variables():
    definitions = ["before(i, j) := count(k: k < i and k >= j and Q_a(k))", "swapped(j, i) := before(j, i + 1)"]
    assert value("sum(k: swapped(k, 1))", "aaaa", definitions) == 3


def test_states_follow_their_rounds():
    definitions = [
        "odd[0](i) := Q_a(i)",
        "back[0](i) := max(i - 1, 0)",
        "odd[t+1](i) := not (odd[t](i) <-> odd[t](back[t](i)))",
        "back[t+1](i) := back[t](back[t](i))",
    ]
    for word in weights.words("ab", 5):
        assert [value(f"odd[{t}](n)", word, definitions) for t in range(4)] == [
            word[-(2**t) :].count("a") % 2 for t in range(4)
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column 1: the text ends too soon"),
        ("exists i Q_a(i)", "column 10: .*expected '.'"),
        ("exists i. (Q_a(i)", r"column 18: .*expected '\)'"),
        ("Q_a(i)", "column 5: the variable 'i' is not bound"),
        ("exists i. Q_c(i)", "column 11: 'c' is not in the alphabet"),
        ("n == 1", "write = for equality"),
        ("true && true", "write 'and'"),
        ("1 < n < 3", "comparisons do not chain"),
        ("n + 1", "a number where a formula is needed"),
        ("true + 1 = 2", "a formula where a number is needed"),
        ("exists n. true", "already has a meaning"),
        ("Q_a(n / 2)", "divide with //"),
        ("cont(i: true) = 1", "did you mean 'count'"),
        ("count(i in 1..count(j: Q_a(j)): true) = 1", "a range cannot depend on the word"),
        ("true and\n  nope(1)", "line 2, column 3: unknown name"),
        ("not " * 200 + "true", "limit of 120"),
        ("9" * 1001 + " = n", "limited to 1000 digits"),
        (" * ".join(["9" * 1000] * 5) + " = n", "limited to 1000 digits"),
        ("true and " * 20_000 + "true", "limit is 100,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_place_and_the_mend(text, message):
    with pytest.raises(InputError, match=message):
        formulas.Reading().written(text, sort="formula")


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        (["f(i) := f(i - 1)"], "unknown name 'f'"),
        (["f := 1", "f := 2"], "already has a meaning"),
        (["x[0](i) := true"], r"x\[t\+1\] is not"),
        (["x[t+1](i) := true"], r"define x\[0\] first"),
        (["x[0](i) := true", "x[t+1](i) := not x[t+1](i)"], "only as x"),
        (["x[0](i) := true", "y(t) := x[t](1)", "x[t+1](i) := not y(t + 1)"], "only as x"),
        (["x[0](i) := true", "x[t+1](i) := exists t. x[t](i)"], "only as x"),
        (["x[0](i) := true", "y[0](i) := x[5](i)"], "only as x"),
    ],
)
def test_definitions_are_well_founded(definitions, message):
    with pytest.raises(InputError, match=message):
        formulas.Reading(definitions=definitions)
