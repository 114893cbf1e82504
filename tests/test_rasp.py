"""The RASP front end: the evaluator against known outputs, and the weights and the terms against the evaluator."""

import math
import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction as F
from itertools import product
from random import Random

import pytest

import ahat
import rasp_programs
from ahat import InputError, rasp
from ahat.check.jobs import Checker, Job, Options
from ahat.cli.main import status_of
from ahat.rasp import Aggregate, Comparison, Map, Select, SelectorWidth, SequenceMap, indices, length, tokens
from ahat_models import programs

SAME = Select(tokens, tokens, Comparison.EQ)


def verdict(claim, n):
    return Checker([claim.frozen()], Options())(Job(0, n, "prove")).result.verdict


def equals_program(compiled, n):
    claims = compiled.claims()
    return all(verdict(claims[name], n) == "proved" for name in ("output", "value") if name in claims)


@pytest.mark.parametrize(
    ("name", "word", "expected"),
    [
        ("length", "abb", [3, 3, 3]),
        ("hist", "abac", [2, 1, 2, 1]),
        ("reverse", "abcc", list("ccba")),
        ("sort", [2, 4, 1, 2], [1, 2, 2, 4]),
        ("frac_prevs", "bcaab", [0, 0, F(1, 3), F(1, 2), F(2, 5)]),
        ("pair_balance", "a()a(a))", [0, F(1, 2), 0, 0, F(1, 5), F(1, 6), 0, F(-1, 8)]),
        ("shuffle_dyck", "({)}", [True] * 4),
        ("shuffle_dyck", "(){)}", [False] * 5),
    ],
)
def test_the_library(name, word, expected):
    compiled = getattr(programs, name)
    assert compiled.program(word) == compiled.apply(word) == expected
    assert compiled.program([]) == compiled.apply([]) == []


def test_weights_serve_every_length():
    word = Random(0).choices([1, 2, 3, 4], k=500)
    assert programs.sort.apply(word) == sorted(word)


def test_a_recogniser():
    assert [programs.anbncn.apply(w) for w in ("", "aabbcc", "abcabc", "aabbc")] == [True, True, False, False]
    found = ahat.classify(programs.anbncn.build())
    assert (found.family, found.d, found.k) == ("AHAT", 0, 0)


def test_keys_come_before_queries():
    assert Select(indices, tokens, Comparison.LT)([0, 2]) == [[False, False], [True, True]]


def shifted(k, sop):
    return Aggregate(Select(indices, indices, lambda key, query: query == key + k), sop)


FEATURES = {
    "exact arithmetic": Map(lambda x: x / 3 + 0.1, tokens) * 30 + indices,
    "branches": SequenceMap(lambda x, i: "far" if abs(i - 2) > x else min(i, 1), tokens, indices),
    "division": (2 * indices + tokens) // 3 % 2,
    "a quotient": rasp.count(tokens == 1) / (indices + 1),
    "a guarded quotient": SequenceMap(
        lambda a, b: a / b if b else -1, rasp.count(tokens == 1), rasp.count(tokens == 2)
    ),
    "two fractions": programs.make_frac_prevs(tokens == 1)
    < rasp.numerical(Aggregate(programs.EVERYWHERE, tokens == 2)),
    "tuples": Map(lambda pair: pair[0] == pair[1], SequenceMap(lambda x, y: (x, y), tokens, shifted(1, tokens))),
    "undefined values": shifted(-1, shifted(2, tokens)) + 1,
    "a window": SelectorWidth(SAME & Select(indices, indices, lambda key, query: query - 2 <= key <= query + 1)),
    "equal counts": SelectorWidth(Select(programs.make_hist(), rasp.count(tokens == 0), Comparison.EQ)),
    "two equations": SelectorWidth(Select(programs.make_hist(), indices, lambda key, query: key in (query, query + 1))),
    "whole numbers": Map(lambda i: "early" if i <= 2 else "late" if i >= 3 else "never", indices),
    "an inverse": Aggregate(Select(length - 1 - indices, indices, Comparison.EQ), indices),
    "a fetched count": Aggregate(SAME, programs.make_hist()),
    "keys with a fraction of the index": SelectorWidth(Select(*[tokens + indices / 8] * 2, Comparison.LT)),
    "counting": rasp.where(rasp.count(tokens == 1, offset=1) > 0, rasp.maximum(rasp.count(True), 2), 0),
    "a linear map": rasp.LinearSequenceMap(tokens, length, 0.5, -2),
}


@pytest.mark.parametrize("name", FEATURES)
def test_features(name):
    program = FEATURES[name]
    compiled = rasp.compile(program, {0, 1, 2})
    for word in [*product(range(3), repeat=2), (2, 1, 0, 1, 1, 2, 0)]:
        assert compiled.apply(word) == program(word)
    assert equals_program(compiled, 4)


def test_exact_arithmetic():
    assert FEATURES["exact arithmetic"]([1, 2]) == [13, 24]


def test_random_programs():
    compiled = 0
    for seed in range(100, 150):
        random = Random(seed)
        program = rasp_programs.program(random, 1)
        try:
            model = rasp.compile(program, rasp_programs.VOCAB)
        except InputError as error:
            assert "grow" in str(error)
            continue
        compiled += 1
        word = random.choices(rasp_programs.VOCAB, k=6)
        assert model.apply(word) == program(word), seed
        assert equals_program(model, 3), seed
    assert compiled >= 40


@pytest.mark.parametrize(
    ("name", "claim", "other"),
    [
        ("reverse", "output", tokens),
        ("hist", "value", SelectorWidth(SAME & programs.SO_FAR)),
        ("frac_prevs", "value", programs.make_frac_prevs(tokens != "b")),
    ],
)
def test_other_weights_are_refuted(name, claim, other):
    compiled = getattr(programs, name)
    assert verdict(replace(compiled.claims()[claim], model=rasp.compile(other, compiled.vocab)), 3) == "refuted"


REFUSED = [
    (lambda: indices * length, "product of two counts"),
    (lambda: Map(math.sqrt, indices), "function of floats"),
    (lambda: Map(lambda i: "abc"[i], indices), "as an index"),
    (lambda: Map(lambda i: {0: 1}.get(i), indices), "a dict"),
    (lambda: Map(lambda i: 2**i, indices), "a power"),
    (lambda: indices % length, "whole constant"),
    (lambda: indices / 2 % 2, "may be a fraction"),
    (lambda: 1 / indices, "may be zero"),
    (lambda: 1 / tokens, "fails on 1, 0 with ZeroDivisionError"),
    (lambda: Map(lambda x: [x], tokens), "use a tuple"),
    (lambda: Map(lambda i: isinstance(i, int), indices), "not on their types"),
    (lambda: Map(lambda i: next(k for k in range(999) if k == i), indices), "tests in a row"),
    (lambda: rasp.numerical(Aggregate(SAME, indices)), "mean of numbers that grow"),
    (lambda: rasp.numerical(Aggregate(SAME, Map(str, tokens))), "cannot be averaged"),
    (lambda: SelectorWidth(Select(*[rasp.count(tokens == 1)] * 2, Comparison.LT)), "orders keys and queries"),
    (lambda: Map(lambda x: "1" if x else 1, tokens), "print as 1"),
    (lambda: tokens == 1 and tokens == 2, "cannot branch"),
    (lambda: Select(tokens, Comparison.EQ, tokens), "two sequences"),
    (lambda: Map(tokens, abs), "a function first"),
    (lambda: Aggregate(tokens, SAME), "a selector first"),
    (lambda: SAME, "sequence operation first"),
]


@pytest.mark.parametrize(("make", "message"), REFUSED)
def test_refusals_name_the_line(make, message):
    with pytest.raises(InputError, match=message) as caught:
        rasp.compile(make(), {0, 1})
    line = "" if message == "sequence operation first" else f"{make.__code__.co_firstlineno}:"
    assert str(caught.value).startswith(f"test_rasp.py:{line}")


@pytest.mark.parametrize(
    "program",
    [length, shifted(-1, tokens), SelectorWidth(SAME), SelectorWidth(Select(indices, indices, Comparison.GT))],
)
def test_causal_refuses_to_look_ahead(program):
    with pytest.raises(InputError, match="looks ahead"):
        rasp.compile(program, "ab", causal=True)


def test_causal_looks_back():
    program = shifted(2, SelectorWidth(SAME & Select(indices, indices, Comparison.LT)))
    compiled = rasp.compile(program, "ab", causal=True)
    assert {head.mask for head in compiled.build().heads.values()} == {"causal"}
    assert compiled.apply("aabab") == [None, None, 0, 1, 0]


def test_a_default_answers_the_check_for_nothing():
    assert list(rasp.compile(Aggregate(SAME, tokens, default="?"), "ab").claims()) == [
        "output",
        "aggregate_averages_categories",
    ]


def test_a_file_with_a_program_is_checked_by_default(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    file = tmp_path / "first.py"
    file.write_text(
        "from ahat.rasp import *\n"
        "latest = Aggregate(Select(indices, indices, Comparison.LEQ), tokens)\n"
        "model = compile(latest, 'ab')\n"
    )
    for target in (str(file), f"{file}:model"):
        assert status_of(["check", target, "--n", "0..3", "--jobs", "1"]) == 1
        shown = capfd.readouterr().out
        assert all(part in shown for part in ("averages_categories]: refuted", "counterexample: ab", "first.py:2"))


def test_weights_are_the_same_in_every_run():
    command = [sys.executable, "-m", "ahat", "export", "programs:sort"]
    texts = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(texts) == 1
