"""The dense module computes what the reference does, up to rounding."""

import json
import random
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import ahat
import gadgets_by_hand as by_hand
from ahat.floats import dense
from ahat.kernel import reference
from ahat.kernel.exact import approximate
from ahat.kernel.expression import Expression
from ahat.transformer.file import from_json, loads, to_json
from ahat_models.doubling import doubling
from ahat_models.reverse import reverse
from regrouped import regrouped, three_loops
from weights import MASKS, unstructured, words


def streams(model, word, **options):
    """The exact stream and the module's."""
    module = ahat.to_torch(model, check=False, **options)
    letters = torch.tensor([[model.alphabet.index(token) for token in word]] * 2, dtype=torch.long)
    exact = [[approximate(cell.get(name, 0)) for name in module.channels] for cell in reference.run(model, word).stream]
    return np.ravel(exact), module.stream(letters)[1].double().numpy().ravel()


def one_head(mask, ties, **fields):
    """Whole scores, which no float type rounds, with many ties."""
    head = {"query": [{"x": 1}], "key": [{"x": 1}], "write": {"got": {"j": 1}}, "mask": mask, "ties": ties}
    weights = {
        "format": "ahat/1",
        "alphabet": ["a", "b", "c"],
        "embedding": {"a": {"x": 1}, "b": {"x": -1}, "_": {"x": 2}},
        "position": {"j": "i"},
        "setup": [{"read": {"x": {"x": 1}, "j": {"j": 1}}, "norm": "none", "heads": [head]}],
        "readout": {"0": {"j": 1}, "1": {"got": 1}},
    }
    return from_json(weights | fields)


@pytest.mark.parametrize("temperature", [None, 1e-3])
@pytest.mark.parametrize("ties", ["average", "leftmost", "rightmost"])
@pytest.mark.parametrize("mask", sorted(set(MASKS)))
def test_masks_and_ties(mask, ties, temperature, monkeypatch):
    monkeypatch.setattr(dense, "BLOCK_CELLS", 1)
    monkeypatch.setattr(dense, "FEWEST_ROWS", 4)
    for fields in ({}, {"bos": None}, {"eos": "#", "padding": "n // 4"}):
        for word in ("", "b", "abcabbacbaacb"):
            exact, floats = streams(one_head(mask, ties, **fields), tuple(word), temperature=temperature)
            assert floats == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("window", [1, 2, 5, "n // 2 + 1", 100])
@pytest.mark.parametrize("mask", sorted(set(MASKS)))
def test_windows_softmax_and_rotary_positions(mask, window, monkeypatch):
    monkeypatch.setattr(dense, "BLOCK_CELLS", 1)
    monkeypatch.setattr(dense, "FEWEST_ROWS", 4)
    plain = to_json(one_head(mask, "rightmost", bos=None))
    turned = {"query": [{"x": 1}, {"j": 1}, {"x": 1}], "key": [{"x": 1}, {"x": 2}, {"j": 1}], "rotary": ["pi/n"]}
    for settings in ({}, {"temperature": "n / 3"}, turned | {"temperature": 2}):
        data = deepcopy(plain)
        data["setup"][0]["heads"][0] |= settings | {"window": window}
        for word in ("b", "abcabbacbaacb"):
            exact, floats = streams(from_json(data), tuple(word))
            assert floats == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("grid", ["fixed", "float"])
@pytest.mark.parametrize("bits", [2, 7, "3 * clog2(n)", 2000])
def test_rounding(bits, grid):
    model = replace(by_hand.hash_lookup(), position={"is_b": Expression("sin(i) / 9", ("i",), "position")})
    for own in (model, model.softened("1 / n")):
        exact, floats = streams(own.rounded(bits, grid), tuple("abaabab"))
        assert floats == (pytest.approx(exact) if bits == 2000 else pytest.approx(exact, rel=0, abs=0))


def generic(data, rng):
    """Other weights of the same shape, with which no sum is zero and no score ties by accident."""
    if isinstance(data, dict):
        return {key: value if key in KEPT else generic(value, rng) for key, value in data.items()}
    return [generic(x, rng) for x in data] if isinstance(data, list) else f"{rng.randint(-9999, 9999)}/4001"


KEPT = {"format", "alphabet", "bos", "eos", "padding", "loops", "readout_at", "norm", "square_length", "mask", "ties"}


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_random_weights(seed, tree):
    rng = random.Random(seed)
    data = generic(unstructured(rng) | {"position": {}}, rng)
    # Every channel differs from position to position.
    channels = data["embedding"][data["alphabet"][0]]
    data["position"] = {channel: f"{k + 2}/(i + {k + 1}) - i*N/({k + 7} + n)" for k, channel in enumerate(channels)}
    for sublayer in (*data["setup"], *data.get("loop", ()), *data["final"]):
        for head in sublayer.get("heads", ()):
            head["ties"] = "average"
    model = regrouped(from_json(data), seed) if tree else from_json(data)
    exact, floats = streams(model, tuple(rng.choices(model.alphabet, k=3)))
    assert floats == pytest.approx(exact, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, "float32", "float64"])
@pytest.mark.parametrize("readout_at", ["first", "last", "each", "tail"])
def test_outputs(dtype, readout_at):
    model = one_head("none", "leftmost", readout_at=readout_at, bos=None, padding="n % 2")
    module, inputs = ahat.to_torch(model, dtype), [word for n in range(4) for word in words("abc", n)]
    assert isinstance(module, torch.nn.Module)
    assert {parameter.dtype for parameter in module.parameters()} == {dense.float_type(dtype)}
    assert module.run(inputs) == [reference.run(model, word).output for word in inputs]


def test_bundled_models_in_float64():
    assert ahat.to_torch(reverse).run(["aabab"]) == [list("babaa")]
    assert ahat.to_torch(doubling).run(["0110101", "11111"]) == ["0", "1"]


def test_softmax_at_a_temperature():
    _, floats = streams(one_head("none", "average", bos=None), ("a", "b"), temperature=2.0)
    weights = np.exp([0.5, -0.5])
    assert floats[2] == pytest.approx(weights @ [1, 2] / weights.sum())


def test_softmax_has_gradients():
    module = ahat.to_torch(by_hand.hash_lookup(), temperature=0.5).requires_grad_()
    module(torch.tensor([[0, 1, 0]])).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters() if parameter.grad is not None)
    assert module.setup[3].heads[0].query.grad.any()


def test_safetensors(tmp_path):
    model, path = doubling.build(), tmp_path / "doubling.safetensors"
    ahat.save(model, path)
    blank = ahat.to_torch(
        replace(model, embedding={token: dict.fromkeys(form, 0) for token, form in model.embedding.items()}),
        check=False,
    )
    blank.load_state_dict(load_file(path))
    assert blank.run(["010", "011"]) == ["1", "0"]
    with safe_open(path, "pt") as file:
        assert json.loads(file.metadata()["channels"]) == model.channels
        assert loads(file.metadata()["ahat"]).readout == model.readout


def test_tensors_are_named_after_their_places(tmp_path):
    ahat.save(doubling, tmp_path / "one.safetensors", check=False)
    assert {"setup.0.read", "loop.0.heads.0.query", "loop.1.hidden"} < load_file(tmp_path / "one.safetensors").keys()
    ahat.save(three_loops(), tmp_path / "three.safetensors", check=False)
    tensors, module = load_file(tmp_path / "three.safetensors"), ahat.to_torch(three_loops(), check=False)
    assert {"setup.0.read", "setup.5.body.0.body.0.heads.0.query", "final.0.body.1.hidden"} < tensors.keys()
    module.load_state_dict(tensors)
    # Five rounds in all reach back 32 tokens.
    assert module.run(["1" + "0" * 31, "1" + "0" * 32]) == ["1", "0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"dtype": torch.int32}, "float type"), ({"temperature": 0}, "positive"), ({"device": "gpu"}, "unknown device")],
)
def test_bad_options(options, message):
    with pytest.raises(ahat.InputError, match=message):
        ahat.to_torch(reverse, **options)
