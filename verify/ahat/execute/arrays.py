"""The few array operations in which numpy and torch differ. Everything else is written with their shared operators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.errors import InputError

Array = Any  # of whole numbers or truth values, on a device
LIMIT = 1 << 62


def _type_name(magnitude: int | float) -> str:
    return (
        "int8"
        if magnitude < 1 << 7
        else "int16"
        if magnitude < 1 << 15
        else "int32"
        if magnitude < 1 << 31
        else "int64"
    )


class Arrays:
    """On the host, with numpy."""

    library: Any = np
    cells_per_batch = 1 << 18  # small enough for a batch's columns to stay in the processor's caches

    def put(self, array: NDArray[Any]) -> Array:
        return array

    def host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def _cast(self, array: Array, name: str) -> Array:
        return array.astype(name, copy=False)

    def whole(self, array: Array, magnitude: int | float = LIMIT) -> Array:
        """The array in a type that holds every number up to a magnitude."""
        return self._cast(array, _type_name(magnitude))

    def truth(self, array: Array) -> Array:
        return self._cast(array, "bool")

    def arange(self, size: int) -> Array:
        return np.arange(size)

    def running_sum(self, array: Array) -> Array:
        """Along each row, in the array's own type."""
        return self.library.cumsum(array, 1, dtype=array.dtype)

    def running_max(self, array: Array) -> Array:
        return np.maximum.accumulate(array, axis=1)

    def sort(self, array: Array) -> Array:
        return np.sort(array, axis=1)

    def take(self, flat: Array, indices: Array) -> Array:
        return flat.take(indices)

    def unique(self, array: Array) -> tuple[Array, Array]:
        """The distinct values in order, and each entry's index among them."""
        values, inverse = self.library.unique(array.reshape(-1), return_inverse=True)
        return values, inverse.reshape(array.shape)

    def gather(self, array: Array, indices: Array) -> Array:
        """array[b, indices[b, i]], where either may have one row for all b."""
        rows, size = array.shape
        if rows == 1:
            return self.take(array.reshape(-1), indices)
        if indices.shape[0] == 1:
            return array[:, self.whole(indices[0])]
        return self.take(array.reshape(-1), self.whole(indices) + self.arange(rows)[:, None] * size)


class TorchArrays(Arrays):
    def __init__(self, device: str) -> None:
        self.library = torch = import_torch()
        try:
            self.device = torch.device(device)
        except RuntimeError:
            raise InputError(f"unknown device {device!r}; use cpu, torch, cuda or cuda:0") from None
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            mend = "it needs an NVIDIA GPU with its driver, and a CUDA build of PyTorch (pytorch.org/get-started)"
            raise InputError(f"the device {device!r} is not available: {mend}")
        if self.device.type not in ("cpu", "cuda"):
            raise InputError(f"the device {device!r} is not supported; use cpu, torch, cuda or cuda:0")
        if self.device.type == "cuda":
            self.cells_per_batch = 1 << 25

    def put(self, array: NDArray[Any]) -> Array:
        return self.library.from_numpy(np.array(array)).to(self.device)

    def host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def _cast(self, array: Array, name: str) -> Array:
        return array.to(getattr(self.library, name))

    def arange(self, size: int) -> Array:
        return self.library.arange(size, device=self.device)

    def running_max(self, array: Array) -> Array:
        return array.cummax(1).values

    def sort(self, array: Array) -> Array:
        return array.sort(1).values

    def take(self, flat: Array, indices: Array) -> Array:
        return flat[self.whole(indices)]


HOST = Arrays()


def import_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise InputError(
            "this needs PyTorch: run pip install '.[torch]' in ahat's folder, or pip install torch"
        ) from None
    return torch


def on_device(device: str) -> Arrays:
    """`cpu` is numpy, `torch` is PyTorch on the CPU, and `cuda` or `cuda:K` is PyTorch on a GPU."""
    return HOST if device == "cpu" else TorchArrays("cpu" if device == "torch" else device)
