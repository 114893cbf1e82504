"""Compiled sentences accept their languages, within the paper's classes."""

import json
from itertools import product

import pytest

import ahat
from ahat.kernel import reference
from ahat.transformer.classify import classify
from ahat_models.sentences import compile_sentence
from ahat_specs.random_sentences import sentence
from command import call

MASKS = pytest.mark.parametrize("causal", [False, True], ids=["unmasked", "causal"])


def agree(text, causal, lengths, alphabet="ab"):
    compiled, formula = compile_sentence(text, alphabet, causal=causal), ahat.FirstOrder(text, alphabet)
    words = [word for n in lengths for word in product(alphabet, repeat=n)]
    assert ahat.run_all(compiled, words) == [str(int(formula.holds(word))) for word in words]
    return compiled


@MASKS
@pytest.mark.parametrize(("variables", "seed"), [*product((1, 2), range(1, 6)), *product((3,), range(1, 4)), (4, 0)])
def test_random_sentences(variables, seed, causal):
    found = classify(agree(sentence(seed, variables), causal, range(8 - variables)).model)
    assert (found.family, found.d) == ("AHAT" if causal else "uAHAT", 0)


@MASKS
@pytest.mark.parametrize(
    "text",
    [
        "true",
        "Q_a(0) or Q_a(n + 1) or Q_a(0 - 3) or Q_b(100)",
        "exists i. Q_a(3 * i - n) and -i < 2 - n",
        "most i, j. i + j + count(k: Q_a(k) and k < i) > n + count(k: Q_b(k) and k > j)",
        "exists i. exists j. 4 < i + j and i + j < 6 and Q_a(i) and Q_b(j)",
        "exists i. Q_a(i) and bit(37, i)",
        "exists i. Q_a(i) and bit(i + i + n - 5, i)",
        "forall i. Q_a(i) -> bit(i + 300, i + 3) <-> bit(i + 11, 2)",
        "bit(count(i: Q_a(i)) + n, count(i: Q_b(i)))",
        "bit(n, 0) or bit(n, 100) or bit(0 - n, 1)",
        "exists i. Q_a(i) and bit(i + 1000000, i + 4)",
    ],
)
def test_edges_of_the_arithmetic(text, causal):
    agree(text, causal, range(6))


@MASKS
def test_bit_has_every_place(causal):
    agree("exists i. Q_a(i) and bit(n + n + 3, i) and forall j. Q_a(j) -> j = i", causal, range(10))


@pytest.mark.parametrize(
    ("text", "padding", "causal_padding"),
    [
        ("Q_a(1) and Q_b(n)", "n", "n"),
        ("(exists i. Q_a(i)) and exists j. Q_b(j + 1)", "n", "n"),
        ("count(i: Q_a(i)) > count(j: Q_b(j))", "n", "n"),
        ("exists i. forall j. most k. i < j or Q_a(k)", "n**3", "n**3"),
        ("exists i. exists j. i < j and exists k. j < k and Q_a(k)", "n**2", "2 * n**2"),
        ("most i, j. Q_a(i + j)", "n**2", "2 * n**2"),
    ],
)
def test_padding(text, padding, causal_padding):
    assert [compile_sentence(text, "ab", causal=c).model.padding.text for c in (False, True)] == [
        padding,
        causal_padding,
    ]


@MASKS
def test_the_command_writes_a_file_that_is_proved(causal, tmp_path, capsys):
    text, path = 'most i, j. Q["$"](i) -> i < j and Q__(j)', tmp_path / "compiled.ahat.json"
    status, printed = call(capsys, "compile", text, "--alphabet", "$,_", *["--causal"] * causal, "-o", path)
    assert status == 0 and "padding: n**2" in printed
    model = ahat.load(path)
    assert {head.mask for head in model.heads.values()} == {"causal" if causal else "none"}
    assert bool(model.position) != causal
    assert [reference.run(model, tuple(word)).output for word in ("", "__", "$_", "_$")] == ["0", "1", "1", "0"]
    results = tmp_path / "results.json"
    assert call(capsys, "check", path, "--formula", text, "--n", "0..4", "--jobs", 1, "--json", results)[0] == 0
    assert json.loads(results.read_text())["claims"][0]["verdict"] == "proved"
    assert (
        call(capsys, "check", path, "--formula", text.replace("i < j", "i <= j + 1"), "--n", "0..4", "--jobs", 1)[0]
        == 1
    )


@pytest.mark.parametrize(
    ("text", "alphabet", "message"),
    [
        ("Q_a(i)", "a,b", "the variable 'i' is not bound"),
        ("exists i. Q_c(i)", "a,b", "'c' is not in the alphabet"),
        ("exists i. i * i = n", "a,b", "column 11: a compiled formula has only"),
        ("n % 2 = 0", "a,b", "a compiled formula has only"),
        ("count(i: Q_a(i))", "a,b", "a number where a formula is needed"),
        (f"bit(n + {2**64}, 1)", "a,b", "limited to 2**64"),
        ("true", "a,a", "alphabet"),
        ("true", "a,,b", "alphabet"),
    ],
)
def test_refusals(text, alphabet, message, tmp_path, capsys):
    status, printed = call(capsys, "compile", text, "--alphabet", alphabet, "-o", tmp_path / "unwritten.json")
    assert status == 2 and message in printed and ".py" not in printed
    assert not list(tmp_path.iterdir())
