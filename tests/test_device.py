"""The torch path keeps host and device apart, as a GPU demands and PyTorch on the CPU does not."""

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


@pytest.mark.parametrize("temperature", [None, 0.1])
@pytest.mark.parametrize("construction", [palindrome, doubling])
def test_the_dense_module_makes_its_tensors_on_its_device(construction, temperature):
    module = ahat.to_torch(construction, temperature=temperature).to("meta")
    scores = module(module.put(np.zeros((3, 5), dtype=int)))
    assert (scores.device.type, scores.shape) == ("meta", (3, 1, 2))
