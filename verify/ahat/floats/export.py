"""A model for use elsewhere. PyTorch is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ahat.transformer import file
from ahat.transformer.model import Model, weights
from ahat.transformer.text import StrPath

if TYPE_CHECKING:
    import torch

    from ahat.floats.dense import DenseTransformer

SAFETENSORS = ".safetensors"


def to_torch(
    model: Model, dtype: str | torch.dtype = "float64", temperature: float | None = None, device: str = "cpu"
) -> DenseTransformer:
    """The weights as a dense `torch.nn.Module`, with hard attention or with softmax at a temperature."""
    from ahat.execute.arrays import torch_device

    place = torch_device(device)
    from ahat.floats.dense import DenseTransformer, float_type

    return DenseTransformer(weights(model), temperature).to(place, float_type(dtype))


def save(model: Model, path: StrPath) -> None:
    """Writes the weights file; or, to a name that ends in .safetensors, the dense matrices in float64."""
    if str(path).endswith(SAFETENSORS):
        to_torch(model).save(path)
    else:
        file.save(weights(model), path)
