"""The torch path keeps host and device apart, as a GPU demands and PyTorch on the CPU does not."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

import ahat
from ahat.execute import engine
from ahat.execute.arrays import TorchArrays
from ahat_models.doubling import doubling
from ahat_models.palindrome import palindrome
from ahat_models.parity import parity
from command import call
from test_engine import PATHS, assert_agrees, random_words, seeded
from weights import models


class Remote(torch.Tensor):
    """A tensor that reaches the host only through `cpu()`, and meets no array of the host's."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        if func is torch.Tensor.cpu:
            return args[0].as_subclass(torch.Tensor)
        assert func not in (torch.Tensor.numpy, torch.Tensor.__array__), "numpy was given a device's tensor"
        assert not any(type(x) in (np.ndarray, torch.Tensor) for x in tree_leaves((args, kwargs))), func
        return super().__torch_function__(func, types, args, kwargs)


class RemoteArrays(TorchArrays):
    def put(self, array):
        return super().put(array).as_subclass(Remote)

    def arange(self, size):
        return super().arange(size).as_subclass(Remote)

    def full(self, size, value, magnitude):
        return super().full(size, value, magnitude).as_subclass(Remote)


@pytest.fixture(autouse=True)
def remote(monkeypatch):
    monkeypatch.setattr(engine, "on_device", RemoteArrays)


def test_the_stand_in_refuses_a_mixture():
    remote = RemoteArrays("torch").arange(2)
    for mixture in (lambda: remote * np.arange(2), lambda: np.asarray(remote), lambda: torch.arange(2) + remote):
        with pytest.raises(AssertionError):
            mixture()


@pytest.mark.parametrize("path", PATHS)
def test_random_weights(path, monkeypatch):
    for change in PATHS[path]:
        monkeypatch.setattr(*change)

    @seeded(8)
    @given(models, st.integers(0, 99))
    def agrees(model, seed):
        assert_agrees(model, random_words(model, [0, 1, 4, 4, 4], seed), "torch")

    agrees()


@pytest.mark.parametrize("construction", [parity, palindrome, doubling])
def test_constructions(construction):
    model = construction.build()
    assert_agrees(model, random_words(model, [70, 70]), "torch")


@pytest.mark.parametrize("room", [0, 1, 5])
def test_a_batch_that_does_not_fit_is_halved(monkeypatch, room):
    """There is room for so many words."""
    words, finish, tried = random_words(parity.build(), [9] * 40), engine.Engine._finish, []
    wanted = ahat.Engine(parity, "torch").run(words)

    def crowded(self, letters):
        tried.append(len(letters))
        if len(letters) > room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return finish(self, letters)

    monkeypatch.setattr(engine.Engine, "_finish", crowded)
    if room:
        assert ahat.Engine(parity, "torch").run(words) == wanted
        assert tried[-(40 // room) - 1 :] == [2 * room] + [room] * (40 // room)
    else:
        with pytest.raises(torch.OutOfMemoryError):
            ahat.Engine(parity, "torch").run(words)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (RuntimeError("The NVIDIA driver on your system is too old"), 2),
        (RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore"), 2),
        (AssertionError("Torch not compiled with CUDA enabled"), 2),
        (RuntimeError("CUDA error: out of memory"), 3),
    ],
)
def test_a_gpu_that_is_counted_but_unusable_is_no_bug(monkeypatch, capsys, error, status):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=error))
    got, text = call(capsys, "run", "parity", "01", "--device", "cuda")
    assert got == status and ("cannot be used" in text) == (status == 2) and "Traceback" not in text


@pytest.mark.parametrize("temperature", [None, 0.1])
@pytest.mark.parametrize("construction", [palindrome, doubling])
def test_the_dense_module_makes_its_tensors_on_its_device(construction, temperature):
    module = ahat.to_torch(construction, temperature=temperature, check=False).to("meta")
    scores = module(module.put(np.zeros((3, 5), dtype=int)))
    assert (scores.device.type, scores.shape) == ("meta", (3, 1, 2))
