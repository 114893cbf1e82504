import random
import re
from itertools import product

import pytest

from ahat.automata.automaton import Automaton
from ahat.automata.regex import compile_regex
from ahat.errors import InputError
from ahat.kernel.regex import matches

ATOMS = ["a", "b", "a", "b", "ab", "", "A", "é", "-", ".", "[ab]", "[^a]", "^", "$", *(f"\\{c}" for c in "wWdbBAZ")]
ALPHABETS = [("a", "b"), ("a", "b", "-"), ("é", "A", "ab"), ("1", "a-", "b")]


def random_pattern(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    x, y = random_pattern(rng, depth - 1), random_pattern(rng, rng.randrange(depth))
    repeat = rng.choice(["*", "+", "?", "{2}", "{1,2}", "{2,}", "{0}", "{,2}"]) + rng.choice(["", "?"])
    lookaround = f"(?{rng.choice(['=', '!', '<=', '<!'])}{x}){rng.choice(['', '.', '.*'])}"
    return rng.choice([x + y, y + x, f"(?:{x}|{y})", f"({x}){repeat}", lookaround, f"(?{rng.choice('iams')}:{x})"])


def assert_agrees(pattern, alphabet, longest=4):
    automaton = compile_regex(pattern, alphabet)
    for n in range(longest + 1):
        for word in product(alphabet, repeat=n):
            wanted = bool(re.fullmatch(pattern, text := "".join(word)))
            assert (automaton.accepts(word), matches(pattern, text)) == (wanted, wanted), (pattern, word)


def test_random_patterns():
    rng = random.Random(0)
    for _ in range(800):
        pattern = rng.choice(["", ".*"]) + random_pattern(rng, rng.randint(1, 4))
        try:
            re.compile(pattern)
        except re.error:
            continue
        assert_agrees(pattern, rng.choice(ALPHABETS))


@pytest.mark.parametrize(
    ("pattern", "alphabet"),
    [
        (r"(?i)k[r-t]ß", ("K", "\u212a", "ſ", "ẞ", "SS")),
        (r"(?ia)k(?u:s)(?-i:k)", ("k", "K", "\u212a", "ſ")),
        (r"\d+(?a:\d)\S", ("٣", "1", "²")),
        (r"(?a:é\b.)|é\B.", ("é", "a", "-")),
        ("(?x) a b  # a comment\n | (?P<name> \\# )+ |", ("a", "b", "#")),
        (r"[]a-]\x61\N{WHITE SQUARE}{|a{,}", ("a", "]", "□{", "-")),
        (r"(OR|&1)*1", ("OR", "&", "1", "&1")),
        (r".*(?<=(?<!b)a(?=b.*a$))b.*", ("a", "b")),
        (r"(?:(?!aa).)*(?!)|(?=.*a)(?=.*b).{3}", ("a", "b")),
    ],
)
def test_corners_of_the_syntax(pattern, alphabet):
    assert_agrees(pattern, alphabet)


def test_the_kernel_does_not_backtrack():
    assert not matches("(a*)*(a|aa)+b", "a" * 200)
    assert matches("(a?){60}a{60}", "a" * 61) and not matches("(a?){60}a{60}", "a" * 121)


def test_automata_are_minimal_and_canonical():
    assert compile_regex("(a*b*)*", "ab") == compile_regex(".*", "ab") == Automaton(("a", "b"), ((0, 0),), {0}, 0)
    assert compile_regex("a(ba)*", "ab") == compile_regex("(ab)*a", "ab")
    assert len(compile_regex(".*a.{5}", "ab").transitions) == 64
    assert len(compile_regex("a{1000}", "ab").transitions) == 1002


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(a)[\1]\1", "column 8: a backreference"),
        (r"(?P<x>a)(?P=x)", "column 9: a backreference"),
        (r"(a)?(?(1)a|b)", "column 5: a conditional"),
        (r"\++a*+", "column 5: a possessive"),
        (r"b(?>a)", "column 2: an atomic"),
        (r"a(b", "column 2: missing"),
        (r"(?<=a*)b", "fixed-width"),
        (r".*a.{30}", "20,000 states"),
        (r"(a{1000}){1000}", "100,000 symbols"),
        (r"a{99999999999}", "too large"),
        ("(" * 5000 + ")" * 5000, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(pattern, message):
    with pytest.raises(InputError, match=f"^regex .*{message}"):
        compile_regex(pattern, "ab")


def test_from_table():
    table = {"even": {"a": "odd", "b": "even"}, "odd": {"a": "even", "b": "odd"}}
    by_function = Automaton.from_table("ab", 0, lambda k, token: (k + (token == "a")) % 4, lambda k: k % 2 == 0)
    assert Automaton.from_table("ab", "even", table, ["even"]) == by_function.minimal()
    assert by_function.minimal() == compile_regex("b*(ab*ab*)*", "ab")


@pytest.mark.parametrize(
    ("transitions", "accepting", "message"),
    [
        ({0: {"a": 0}}, [0], "state 0 has no transition on 'b'"),
        ({0: {"a": 0, "b": 0, "c": 0}}, [0], "'c', which is not in the alphabet"),
        ({0: {"a": 0, "b": 1}}, [0], "no state 1"),
        ({0: {"a": 0, "b": 0}}, [2], "no state 2"),
        (lambda k, _: k + 1, [0], "limit of 20,000 states"),
        (lambda k, _: [k], [0], "not hashable"),
    ],
)
def test_bad_tables(transitions, accepting, message):
    with pytest.raises(InputError, match=message):
        Automaton.from_table("ab", 0, transitions, accepting)
