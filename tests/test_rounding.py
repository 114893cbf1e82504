"""Grids, transcendental numbers, softmax, windows and rotary positions, as the kernel defines them."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

import ahat
from ahat.errors import InputError, Undecided
from ahat.execute.softmax import exp_bound
from ahat.kernel import reference
from ahat.kernel.exact import approximate, inverse, sign, sqrt, total
from ahat.kernel.exact.rounding import Grid, floor
from ahat.kernel.exact.transcendental import PI, cos, exp, log, sin
from ahat.kernel.expression import Expression
from ahat.kernel.reading import read_weights
from ahat.kernel.reference import Memory
from ahat.logic import build
from ahat.transformer.file import from_json, to_json

TINY = fmpq(1, 10**200)


def value(text, **variables):
    return Expression(text, ("i",), "test").value(**variables)


def test_grids_agree_with_pythons_rounding():
    rng = random.Random(0)
    for _ in range(500):
        x = Fraction(rng.randint(-(2**60), 2**60), rng.choice([1, 3, 2**7, 2**61, 10**30, 2**54]))
        own, bits = fmpq(x.numerator, x.denominator), rng.choice([0, 6, 53, 60])
        assert Grid(bits).round(own) == fmpq(round(x * 2**bits), 2**bits)
        assert Grid(53, floating=True).round(own) == fmpq(*float(x).as_integer_ratio())
    for k in range(1, 200):
        assert Grid(53, floating=True).round(sqrt(k)) == fmpq(*math.sqrt(k).as_integer_ratio())


def test_a_tie_in_disguise_goes_to_the_even_number():
    one = sqrt(3 + 2 * sqrt(2)) - sqrt(2)
    assert [Grid(0).round(one * fmpq(k, 2)) for k in (-3, -1, 1, 3, 5)] == [-2, 0, 0, 2, 2]
    assert [Grid(0).round(one * fmpq(1, 2) + shift) for shift in (-TINY, TINY)] == [0, 1]
    assert [Grid(2, floating=True).round(one * k) for k in (0, 4, 5, 7, -7)] == [0, 4, 4, 8, -8]
    assert [floor(one + shift) for shift in (-TINY, 0, TINY)] == [0, 1, 1]


def test_a_weight_too_small_for_any_ball_still_breaks_a_tie():
    weight = exp(-(10**9))
    for loser, wanted in ((1, 1), (0, 0)):
        assert Grid(0).round((fmpq(1, 2) + weight * loser) * inverse(1 + weight)) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "sin(i)**2 + cos(i)**2 - 1",
        "cos(i + 1) - cos(i)*cos(1) + sin(i)*sin(1)",
        "sin(2*pi*i/7) - sin(2*pi*(i + 7)/7)",
        "1 + 2*cos(2*pi/5) + 2*cos(4*pi/5)",
        "sin(pi*i)",
        "+pi - pi",
        "cos(pi*i) - (-1)**i",
        "2*sin(pi/3) - sqrt(3)",
        "exp(i)*exp(1/2) - exp(i + 1/2)",
        "log(12*i) - log(i) - log(3) - 2*log(2)",
        "log(2**i)/log(2) // 1 - i",
        "max(pi, 3) % 1 - pi + 3",
    ],
)
def test_identities(text):
    for i in (1, 2, 9):
        assert [sign(value(text, i=i) + shift) for shift in (-TINY, 0, TINY)] == [-1, 0, 1]


def test_functions_agree_with_floats():
    for k in range(-30, 30):
        for x in (fmpq(k, 7), PI * fmpq(k, 12), PI * fmpq(k, 5) - 1):
            for own, theirs in ((sin, math.sin), (cos, math.cos), (exp, math.exp)):
                assert approximate(own(x)) == pytest.approx(theirs(approximate(x)), rel=1e-12, abs=1e-12)
        assert approximate(log(fmpq(k + 31, 18))) == pytest.approx(math.log((k + 31) / 18))


def test_an_identity_that_is_not_known_is_undecided():
    with pytest.raises(Undecided):
        sign(exp(log(3)) - 3)
    assert sign(total(cos(PI * fmpq(k, 7)) for k in (1, 2, 3)) - fmpq(1, 2)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("log(i)", "at i = 0: log of 0"), ("sqrt(i - pi)", "sqrt of the negative number -π"), ("1/sin(pi*i)", "by zero")],
)
def test_functions_outside_their_domain(text, message):
    with pytest.raises(InputError, match=message):
        value(text, i=0)


def one_head(head=(), norm="none", **top):
    """It writes the mean of v to `out`. The key is (k, 0), and the query (1, 0)."""
    head = {"query": [{"one": 1}, {}], "key": [{"k": 1}, {}], "write": {"out": {"v": 1}}, **dict(head)}
    read = {name: {name: 1} for name in ("one", "k", "v")}
    return {
        "format": "ahat/1",
        "alphabet": ["a", "b"],
        "bos": None,
        "embedding": {"a": {"one": 1, "k": 1, "v": 1}, "b": {"one": 1, "k": "9/10"}},
        "setup": [{"read": read, "norm": norm, "heads": [head]}],
        "readout": {"1": {"out": 1}, "0": {"one": "1/2"}},
        **top,
    }


def outs(data, word):
    """In the reference, which reads the weights by itself, and in the batch engine."""
    model = from_json(data, "model")
    assert from_json(to_json(model), "model") == model
    wanted = [cell.get("out", 0) for cell in reference.run(read_weights(to_json(model)), tuple(word)).stream]
    got = [cell["out"] for cell in ahat.Engine(model).stream(tuple(word))]
    assert not any(sign(x - y) for x, y in zip(got, wanted, strict=True))
    return wanted


def test_each_stage_is_rounded():
    assert outs(one_head(), "abb") == [1, 1, 1]
    # The keys become equal, and then the mean 1/3 becomes 1/4.
    assert outs(one_head(round={"bits": 2}), "abb") == [1, fmpq(1, 2), fmpq(1, 4)]
    assert outs(one_head(round={"bits": 2, "grid": "float"}), "abb") == [1, fmpq(1, 2), fmpq(3, 8)]
    # Only the scores become equal.
    faint = {"query": [{"one": "1/100"}, {}]}
    assert outs(one_head(faint, round={"bits": 4}), "ab") == [1, fmpq(1, 2)]
    assert outs(one_head(norm="unit", round={"bits": 3}), "a") == [fmpq(5, 8)]
    # Two heads' thirds are added before they are rounded.
    twice = one_head(round={"bits": 2})
    twice["setup"][0]["heads"] *= 2
    assert outs(twice, "abb")[-1] == fmpq(3, 4)
    # On a float grid, the sum with the stream is rounded again.
    shifted = one_head(round={"bits": 2, "grid": "float"}, position={"out": "4"})
    assert outs(shifted, "a") == [4]


def test_a_constant_of_unknown_sign_is_undecided_each_time():
    for _ in range(2):
        with pytest.raises(Undecided):
            build.const(exp(log(3)) - 3)


def test_a_temperature_beyond_the_limits_is_named():
    with pytest.raises(InputError, match="temperature: the exponent"):
        from_json(one_head(), "model").softened("1e-99999")


def test_softmax():
    first, second = outs(one_head({"temperature": "1/(5*n)", "ties": "rightmost"}), "ab")
    assert first == 1 and approximate(second) == pytest.approx(1 / (1 + math.exp(-1)))
    assert outs(one_head({"temperature": 1, "mask": "strict"}), "aa") == [0, 1]
    assert outs(one_head({"temperature": "1/1000"}, round={"bits": 40}), "bab") == [0, 1, 1]


@pytest.mark.parametrize(
    ("mask", "wanted"),
    [("causal", "11001"), ("strict", "01000"), ("future", "10011"), ("strict-future", "00010"), ("none", "11011")],
)
def test_windows(mask, wanted):
    assert outs(one_head({"window": "n - 3", "mask": mask}), "abbba") == list(map(int, wanted))


def test_rotary_positions():
    """With a quarter turn for each step, the positions a multiple of four back score best."""
    data = one_head({"rotary": ["pi/2"], "key": [{"one": 1}, {}]})
    assert outs(data, "abbbbb") == [1, 0, 0, 0, fmpq(1, 2), 0]
    # Both neighbours tie, for an angle that is no fraction of a turn.
    data = one_head({"rotary": [1], "key": [{"one": -1}, {}], "window": 2, "mask": "none"})
    assert outs(data, "abb") == [0, fmpq(1, 2), 0]


def test_memory_keeps_lengths_and_grids_apart():
    exact, memory = from_json(one_head({"temperature": "1/n"}, padding="3 - n"), "model"), Memory()
    exact.embedding["_"] = exact.embedding["b"]
    for model in (exact, exact.rounded("n + 8"), exact.rounded(9, "float")):
        for word in (("a",), ("a", "b")):
            assert list(reference.stages(model, word, memory)) == list(reference.stages(model, word))


@pytest.mark.parametrize(
    ("head", "top", "message"),
    [
        ({"temperature": "n - 2"}, {}, r"heads\[0\].temperature: in 'n - 2' at n = 2: a temperature is positive"),
        ({"window": 0}, {}, r"heads\[0\].window: .* at least 1"),
        ({"window": "sqrt(n)"}, {}, "a count cannot use"),
        ({"rotary": [1, 1]}, {}, "each angle turns a pair"),
        ({}, {"round": {"bits": 0, "grid": "float"}}, "round.bits: .* from 1 to"),
        ({}, {"round": {"bits": "10**9"}}, "round.bits: .* to 16,384"),
        ({}, {"round": {"bits": "n/4"}}, "not a whole number"),
        ({}, {"round": {"bits": 3, "grid": "floating"}}, "did you mean 'float'"),
        ({}, {"round": 3}, "round: expected an object"),
    ],
)
def test_bad_settings(head, top, message):
    with pytest.raises(InputError, match=message):
        reference.run(from_json(one_head(head, **top), "model"), ("a", "b"))


def test_the_bounds_on_exp_hold():
    xs = np.concatenate([-np.random.default_rng(0).exponential(30, 300), [0, 1, 1e-300, -207.9, -208, -211, -1e300]])
    for x, low, high in zip(xs, exp_bound(xs, -1), exp_bound(xs, 1), strict=True):
        exact = exp(fmpq(*float(x).as_integer_ratio()))
        assert [sign(exact - fmpq(*float(end).as_integer_ratio())) for end in (low, high)] == [1, -1]
        assert high - low < 1e-11 * high + 1e-90


@pytest.mark.parametrize("mask", ["causal", "strict", "none"])
@pytest.mark.parametrize("top", [{}, {"round": {"bits": 12}}, {"round": {"bits": 12, "grid": "float"}}])
def test_a_softmax_over_many_keys_is_enclosed(mask, top):
    features = {"k": "sin(i)", "v": "1/i - 1/3"}
    model = from_json(one_head({"temperature": "1/n", "mask": mask}, position=features, **top), "model")
    word = tuple("abbabaababbb")
    wanted = [approximate(cell.get("out", 0)) for cell in reference.run(model, word).stream]
    assert ahat.Engine(model).float_stream(word)[:, model.channels.index("out")] == pytest.approx(wanted, abs=1e-12)
    assert ahat.Engine(model).run([word, word[::-1]]) == [reference.run(model, w).output for w in (word, word[::-1])]
