"""A model for use elsewhere. PyTorch is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ahat.errors import InputError
from ahat.transformer import file
from ahat.transformer.model import Model, weights
from ahat.transformer.text import StrPath

if TYPE_CHECKING:
    import torch

    from ahat.floats.dense import DenseTransformer
    from ahat.floats.domain import Assumption

SAFETENSORS = ".safetensors"


def to_torch(
    model: Model,
    dtype: str | torch.dtype = "float64",
    temperature: float | None = None,
    device: str = "cpu",
    *,
    assume: Assumption = (),
    check: bool = True,
) -> DenseTransformer:
    """The weights as a dense `torch.nn.Module`, which refuses inputs that are too long for its float type.

    It raises if the module is wrong on a short input that meets `assume`. With `check=False`, or with a `temperature`
    that turns the hard heads into softmax, nothing is compared and there is no limit.
    """
    from ahat.execute.arrays import torch_device

    place = torch_device(device)
    from ahat.floats.dense import DenseTransformer, float_type
    from ahat.floats.domain import Domain
    from ahat.floats.limits import find_limits

    module = DenseTransformer(weights(model), temperature).to(place, float_type(dtype))
    if check and temperature is None:
        module.limits = find_limits(module, Domain(module.model, assume))
    elif assume:
        raise InputError("an assumption says where the module is compared with the exact model, and this one is not")
    return module


def save(model: Model, path: StrPath, *, assume: Assumption = (), check: bool = True) -> None:
    """Writes the weights file; or, to a name that ends in .safetensors, what `to_torch` gives in float64."""
    if str(path).endswith(SAFETENSORS):
        to_torch(model, assume=assume, check=check).save(path)
    else:
        file.save(weights(model), path)


def load_torch(path: StrPath, device: str = "cpu") -> DenseTransformer:
    """The module in a .safetensors file that ahat wrote, with its limit if the file has one."""
    from ahat.execute.arrays import require, torch_device

    place = torch_device(device)
    require("safetensors")
    import msgspec
    from safetensors import SafetensorError, safe_open

    from ahat.floats.dense import DenseTransformer, float_type

    try:
        with safe_open(path, "pt") as opened:
            metadata, names = opened.metadata() or {}, opened.keys()
            tensors = {name: opened.get_tensor(name) for name in names}
        if "ahat" not in metadata or "embedding" not in tensors:
            raise InputError(f"{path}: ahat did not write this file")
        temperature = msgspec.json.decode(metadata.get("temperature", "null"), type=float | None)
        module = DenseTransformer(file.loads(metadata["ahat"], str(path)), temperature)
        module.to(place, float_type(tensors["embedding"].dtype)).load_state_dict(tensors)
        module.limits = msgspec.json.decode(metadata.get("limits", "{}"), type=dict[str, int])
    except (OSError, SafetensorError, RuntimeError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    return module
