"""The batch engine gives the reference's answers, whichever of its paths it takes."""

import random
from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ahat
import gadgets_by_hand as by_hand
from ahat.execute import operators, ranking
from ahat.execute.engine import Engine
from ahat.kernel import reference
from ahat.kernel.exact import approximate, sign
from ahat.kernel.expression import Expression
from ahat_models.doubling import doubling
from ahat_models.palindrome import palindrome
from ahat_models.parity import parity
from ahat_models.reverse import reverse
from weights import models, words

DEVICES = ["cpu", "torch"]
# Thresholds that send short words down the paths that long ones take.
PATHS = {
    "default": [],
    "deferred": [(operators, "CHEAP_ROWS", 0), (ranking, "FEW_VECTORS", 0), (ranking, "BLOCK_CELLS", 1)],
    "few keys": [(operators, "CHEAP_ROWS", 0), (ranking, "FEW_VECTORS", 8)],
    "frequent": [(ranking, "FREQUENT", 1), (ranking, "FEW_VECTORS", 3), (ranking, "FEW_KEYS", 0)],
    "unkept": [(ranking, "KEPT_CELLS", 0), (operators, "FEW_VALUES", 0), (ranking, "FEW_KEYS", 0)],
}


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def random_words(model, lengths, seed=0):
    rng = random.Random(seed)
    return [tuple(rng.choices(model.alphabet, k=n)) for n in lengths]


def assert_agrees(model, inputs, device):
    engine, runs = Engine(model, device), [reference.run(model, word) for word in inputs]
    assert engine.run(inputs) == [run.output for run in runs]
    exact = [[cell.get(channel, 0) for channel in model.channels] for cell in runs[-1].stream]
    found = [[cell[channel] for channel in model.channels] for cell in engine.stream(inputs[-1])]
    assert all(sign(x - y) == 0 for rows in zip(exact, found, strict=True) for x, y in zip(*rows, strict=True))
    shown = Engine(model, device).float_stream(inputs[-1]).ravel().tolist()
    assert shown == pytest.approx([approximate(x) for row in exact for x in row], rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", PATHS)
def test_random_weights(path, device, monkeypatch):
    for change in PATHS[path]:
        monkeypatch.setattr(*change)

    @seeded(10)
    @given(models, st.integers(0, 99))
    def agrees(model, seed):
        short = [word for n in range(3) for word in words(model.alphabet, n)]
        assert_agrees(model, short + random_words(model, [5, 5, 5], seed), device)

    agrees()


PUBLISHED = {
    "chiang-cholak": by_hand.chiang_cholak_parity,
    "dyck": by_hand.dyck,
    "induction": by_hand.induction,
    "parabola": by_hand.parabola_lookup,
    "parabola with ties": lambda: by_hand.parabola_lookup("i/2 - 1"),
    "predecessor": by_hand.predecessor,
    "predecessor by 1/i": lambda: by_hand.predecessor("-1/(i+1)"),
    "predecessor below floats": lambda: by_hand.predecessor("-2**(-9*i)"),
    "hash lookup": by_hand.hash_lookup,
    "recovered count": by_hand.recovered_count,
    "no rule": by_hand.no_rule,
    "palindrome": palindrome.build,
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_constructions_past_the_range_of_int8(name, device):
    model = PUBLISHED[name]()
    assert_agrees(model, random_words(model, [0, 1, 30, 30, 130]), device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("feature", ["2**(i+55)", "(i+1)*(i+2)*2**58", "(-3)**(40*i)", "2**(-300*i)", "2**62-i"])
def test_numbers_beyond_int64_and_float64(feature, device):
    expression = Expression(feature, ("i", "N"), "position")
    for model in (by_hand.no_rule(), by_hand.dyck()):
        model = replace(model, position={"is_a": expression})
        assert_agrees(model, random_words(model, [12, 12, 12, 12, 12]), device)


@pytest.mark.parametrize("device", DEVICES)
def test_long_inputs(device):
    bits = "".join(random.Random(0).choices("01", k=70_000))
    inputs = [bits, "1" + bits, "1" * 40_000]
    for model in (parity, doubling):
        assert ahat.run_all(model, inputs, device) == [str(word.count("1") % 2) for word in inputs]
    letters = bits.translate(str.maketrans("01", "ab"))
    assert ahat.run(reverse, letters, device) == list(letters[::-1])
    assert ahat.run(by_hand.predecessor(), letters, device) == list("0" + bits[:-1])
    assert ahat.run_all(by_hand.dyck(), ["aabb" * 9000, "abba" * 9000], device) == ["1", "0"]


def test_the_published_examples():
    assert "".join(ahat.run(by_hand.induction(), "ACABDACDCA")) == "ACCBDBAADC"
    assert ahat.run(by_hand.recovered_count(), "a" * 15 + "b" * 7) == "1"


def test_batches_may_be_cut_anywhere():
    model = by_hand.no_rule()
    letters = np.random.default_rng(0).integers(2, size=(40, 50))
    engine = Engine(model)
    assert engine.labels(letters).tolist() == [engine.labels(row[None])[0].tolist() for row in letters]


def test_a_dense_head_reports_progress():
    heard = []
    Engine(by_hand.no_rule(), progress=lambda done, total: heard.append(done / total)).run(["abb" * 400])
    assert len(heard) > 2 and heard == sorted(heard) and heard[-1] == 1


def test_weights_changed_in_place_are_noticed():
    model = by_hand.majority()
    assert ahat.run(model, "aab") == "1"
    model.setup[0].read["lead"]["is_b"] = fmpq(-3)
    assert ahat.run(model, "aab") == "0"
