"""Claims about the labels that decoding chooses, on a batch of words. The kernel would run each step from the start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.claims.claim import Instance
from ahat.execute.engine import Engine
from ahat.kernel.conditions import OfLabel
from ahat.kernel.meaning import Meaning


def is_about_labels(instance: Instance) -> bool:
    conditions = instance.proposition.conditions
    return bool(conditions and instance.extent.positions) and all(isinstance(own, OfLabel) for own in conditions)


def wrong_labels(instance: Instance, engine: Engine, letters: NDArray[Any]) -> NDArray[np.bool_]:
    """For each word of a claim that `is_about_labels`, whether it breaks the claim."""
    model, extent, names = instance.model, instance.extent, [*instance.model.readout, None]
    conditions = [own for own in instance.proposition.conditions if isinstance(own, OfLabel)]

    def is_wrong(word: list[int], chosen: list[int]) -> bool:
        meaning, runs = Meaning(word, extent.last), list(enumerate(chosen, 1))
        return not all(
            own.allows(model, extent, t, own.said(meaning, t), names[k]) for own in conditions for t, k in runs
        )

    return np.array(list(map(is_wrong, letters.tolist(), engine.decoding.choices(letters))), dtype=bool)
