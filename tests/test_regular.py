"""Regular languages in logarithmic depth, against Python's own matcher."""

import json
import re
from itertools import product
from random import Random

import pytest

import ahat
from ahat import Automaton, Claim, InputError, Regex, compile_regex
from ahat.cli.main import status_of
from ahat.kernel import reference
from ahat_models import regular
from formulas import pattern


def agrees(model, text, longest):
    words = [word for n in range(longest + 1) for word in product(model.alphabet, repeat=n)]
    return ahat.run_all(model, words) == [str(int(bool(re.fullmatch(text, "".join(word))))) for word in words]


@pytest.mark.parametrize("seed", range(16))
def test_random_patterns(seed):
    letters = "abc"[: 2 + seed % 2]
    text = pattern(Random(seed), 3, letters)
    # Half of them are made to go state by state.
    model = regular.from_automaton(compile_regex(text, letters), spelling="states" if seed % 4 < 2 else "smaller")
    assert agrees(model, text, 9 if len(letters) == 2 else 5)
    found = ahat.classify(model)
    assert (found.family, found.d, found.k, found.advice) == ("AHAT", 1, 0, ())


@pytest.mark.parametrize("text", ["", "(?!)", ".*", "a", r"\$_*", "(?=.*a).{3}"])
def test_edge_patterns(text):
    assert agrees(regular.from_regex(text, ["a", "$", "_"]), text, 4)


def test_tokens_of_several_characters():
    assert agrees(regular.from_regex("(ab)*c", ["ab", "a", "b", "c"]), "(ab)*c", 4)


@pytest.mark.parametrize(("automaton", "order"), [(regular.S3, 6), (regular.A5, 60)])
def test_word_problems(automaton, order):
    assert len(automaton.minimal().transitions) == order
    random = Random(0)
    words = [random.choices("ab", k=n) for n in (0, 1, 15, 16, 17, 33) for _ in range(150)]
    expected = [str(int(automaton.accepts(word))) for word in words]
    assert expected[300:].count("1") > 3
    assert ahat.run_all(regular.from_automaton(automaton), words) == expected


def test_a_monoid_too_large_for_a_table():
    """The letters generate all 3,125 maps on five states."""
    maps = {"a": (1, 2, 3, 4, 0), "b": (1, 0, 2, 3, 4), "c": (0, 0, 2, 3, 4)}
    automaton = Automaton.from_table("abc", 0, lambda state, token: maps[token][state], [3])
    model, random = regular.from_automaton(automaton), Random(1)
    words = [random.choices("abc", [4, 2, 1], k=n) for n in (0, 3, 7, 16) for _ in range(20)]
    assert ahat.run_all(model, words) == [str(int(automaton.accepts(word))) for word in words]
    assert reference.run(model, ("a",) * 3).output == "1"
    assert ahat.verify(Claim(model, automaton, n=(0, 4)), jobs=1).status == 0


def test_another_language_is_refuted():
    (result,) = ahat.verify(Claim(regular.from_regex("(ab)*", "ab"), Regex("(ab)+|b?"), n=range(4)), jobs=1).claims
    assert result.counterexample.input == ["b"]


def test_the_limit():
    with pytest.raises(InputError, match="512 states"):
        regular.from_regex("(a|b)*a(a|b){8}", "ab")


def test_the_command(tmp_path, capfd):
    file, results = str(tmp_path / "r.ahat.json"), tmp_path / "results.json"
    assert status_of(["compile", "--regex", "(ab)*", "--alphabet", "a,b", "-o", file]) == 0
    assert status_of(["check", file, "--regex", "(ab)*", "--n", "0..5", "--jobs", "1", "--json", str(results)]) == 0
    assert [own["verdict"] for own in json.loads(results.read_text())["claims"][0]["lengths"]] == ["proved"] * 6
    assert status_of(["info", file]) == 0
    assert "AHAT^1_0" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--regex", "(", "--alphabet", "a"], "column 1"),
        (["--regex", r"(a)\1", "--alphabet", "a"], "not regular"),
        (["--regex", "a", "--alphabet", "a,,b"], r"alphabet[1]"),
        (["--regex", "a", "--alphabet", "a,a"], "twice"),
        (["true", "--regex", "a", "--alphabet", "a"], "either"),
        (["--alphabet", "a"], "either"),
    ],
)
def test_bad_input(arguments, message, capfd):
    assert status_of(["compile", *arguments]) == 2
    assert message in capfd.readouterr().err
