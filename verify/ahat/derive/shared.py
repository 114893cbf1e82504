"""One derivation for all the jobs about the same weights, whatever their length, engine or number of rounds."""

from dataclasses import dataclass, field
from functools import lru_cache

from ahat.derive.stream import Derivation
from ahat.transformer.model import Transformer


@dataclass(frozen=True)
class _Weights:
    key: tuple[object, ...]
    model: Transformer = field(compare=False)  # keeps the identities in the key from being reused


@lru_cache(maxsize=8)
def _derived(weights: _Weights) -> Derivation:
    return Derivation(weights.model)


def shared_derivation(model: Transformer) -> Derivation:
    """For weights that are not changed in place. Each rule asks its side conditions anew.

    No rule reads `loops` or the steps of decoding, so the derivation's `model` may have others: never take its extent.
    """
    parts = model.embedding, model.position, model.padding, model.setup, model.loop, model.final, model.readout
    key = *map(id, parts), model.alphabet, model.bos, model.eos, model.pad, model.readout_at, model.round
    return _derived(_Weights((*key, model.generate and model.generate.stop), model))
