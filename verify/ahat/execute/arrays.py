"""The few array operations in which numpy and torch differ. Everything else is written with their shared operators."""

import re
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.errors import InputError, lacks_memory

Array = Any  # numpy's or torch's
LIMIT = 1 << 62
BYTES_PER_CELL = 1 << 15  # of a GPU's free memory, for one position of one word; a first guess


class MissingPackage(InputError):
    pass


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

    def real(self, array: Array) -> Array:
        return self._cast(array, "float64")

    def arange(self, size: int) -> Array:
        return np.arange(size)

    def full(self, size: int, value: int, magnitude: int) -> Array:
        return np.full(size, value, _type_name(magnitude))

    def wide(self, array: Array, size: int) -> Array:
        """With a column for each position."""
        return array if array.shape[1] == size else self.library.broadcast_to(array, (array.shape[0], size))

    def running_sum(self, array: Array) -> Array:
        """Along each row, in the array's own type."""
        return self.library.cumsum(array, 1, dtype=array.dtype)

    def running_max(self, array: Array) -> Array:
        return np.maximum.accumulate(array, axis=1)

    def sort(self, array: Array) -> Array:
        return np.sort(array, axis=1)

    def take(self, flat: Array, indices: Array) -> Array:
        return flat.take(indices)

    def unique(self, array: Array, below: int = LIMIT) -> tuple[Array, Array]:
        """The distinct values in order, and each entry's index among them. `below` says that they are in its range."""
        if below <= 4 * array.shape[0] * array.shape[-1]:
            present = self.library.bincount(array.reshape(-1), minlength=below) > 0
            return self.library.where(present)[0], self.take(present.cumsum(0) - 1, array)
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
        self.library, self.device = require("torch"), torch_device(device)
        if self.device.type == "cuda":
            # All of a batch's columns are held at once.
            self.cells_per_batch = min(self.library.cuda.mem_get_info(self.device)[0] // BYTES_PER_CELL, 1 << 25)

    def put(self, array: NDArray[Any]) -> Array:
        return self.library.from_numpy(np.array(array)).to(self.device)

    def host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def _cast(self, array: Array, name: str) -> Array:
        return array.to(getattr(self.library, name))

    def arange(self, size: int) -> Array:
        return self.library.arange(size, device=self.device)

    def full(self, size: int, value: int, magnitude: int) -> Array:
        return self.library.full((size,), value, dtype=getattr(self.library, _type_name(magnitude)), device=self.device)

    def running_max(self, array: Array) -> Array:
        return array.cummax(1).values

    def sort(self, array: Array) -> Array:
        return array.sort(1).values

    def take(self, flat: Array, indices: Array) -> Array:
        return flat[self.whole(indices)]


HOST = Arrays()


def require(package: str) -> Any:
    """A package of the extra `torch`."""
    try:
        return import_module(package)
    except ImportError:
        raise MissingPackage(
            f"this needs {package}: run pip install '.[torch]' in ahat's folder, or pip install {package}"
        ) from None


def torch_device(name: str) -> Any:
    if not (known := re.fullmatch(r"cpu|torch|cuda(?::(\d{1,2}))?", str(name))):
        raise InputError(f"unknown device {name!r}; use cpu, torch, cuda or cuda:0")
    torch = require("torch")
    if not known[0].startswith("cuda"):
        return torch.device("cpu")
    mend = "it needs an NVIDIA GPU with its driver, and a CUDA build of PyTorch (pytorch.org/get-started)"
    if (index := int(known[1] or 0)) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} is not available: {mend}")
    device = torch.device("cuda", index)
    try:
        # PyTorch also counts a GPU whose driver is too old, or for which it has no kernels.
        (torch.ones(1, device=device) + 1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        if lacks_memory(error):
            raise
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"the device {name!r} cannot be used ({reason}): {mend} that suits it") from None
    return device


def on_device(device: str) -> Arrays:
    """`cpu` is numpy, `torch` is PyTorch on the CPU, and `cuda` or `cuda:K` is PyTorch on a GPU."""
    return HOST if device == "cpu" else TorchArrays(device)
