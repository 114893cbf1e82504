"""Decoding in the batch engine.

Lemma: in a model that does not look ahead, a position's stream is the same whatever follows it. So one run on some
proposed tokens gives the label of every step, and the proposal is right as far as it agrees with those labels.
`Stepper` proposes, position by position, and no output rests on it. Its blocks grow, so the runs that confirm them take
linear time together.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.derive.layout import appended
from ahat.derive.stream import Derivation
from ahat.derive.walk import Program, Stage, Unrolling
from ahat.errors import InputError
from ahat.execute.arrays import Arrays
from ahat.execute.attention import Progress
from ahat.execute.frame import Frame
from ahat.execute.stepper import Stepper
from ahat.kernel.weights import Extent
from ahat.transformer.model import Transformer

FIRST_BLOCK, GROWTH = 8, 16  # a block has at most GROWTH times as many tokens as were confirmed before it
SHORT = (
    16  # positions for each word of a batch, up to which arrays take a step sooner than a stepper for each word does
)
LONGEST_SHORT = 256

Choices = list[int]  # the index of each run's label; a tie is the number of labels. All but the last are appended.


def lengthened(extent: Extent, steps: int) -> Extent:
    """With room for some generated tokens, whichever they are."""
    return replace(extent, last=extent.last + steps)


class Decoding:
    """The sequences are not empty. Words are [words, n] letters, and tokens are [words, steps] indices of labels."""

    def __init__(self, model: Transformer, derivation: Derivation, arrays: Arrays, progress: Progress | None) -> None:
        """The derivation may be that of the same weights with another budget, or other numbers of rounds."""
        self.model, self.derivation, self.arrays, self.progress = model, derivation, arrays, progress
        self.ends = np.array([self.model.answer(label) is not None for label in self.model.readout] + [True])
        self._extent: Callable[[int], Extent] = lru_cache(4)(self.model.extent)
        self._latest: tuple[bytes, Choices] | None = None  # of a single word

    def frame(self, letters: NDArray[Any], tokens: NDArray[Any]) -> Frame:
        extent = lengthened(self._extent(letters.shape[1]), tokens.shape[1])
        self.model.check_positions(extent)
        values = np.full((len(letters), size := len(extent.positions)), len(self.model.readout), dtype=np.int32)
        values[:, size - tokens.shape[1] :] = tokens
        return Frame(extent, self.arrays, self.progress).with_words(letters).with_slot(appended(self.model), values)

    def run(self, letters: NDArray[Any], tokens: NDArray[Any]) -> tuple[NDArray[Any], Program]:
        """One run's labels from the prompt's last position on, and the terms that gave them."""
        walk = Unrolling(self.derivation, self.frame(letters, tokens))
        deque(walk.stages(), maxlen=0)
        program, frame = walk.program(), walk.frame
        labels = np.broadcast_to(self.arrays.host(frame.column(program.label).array), (len(letters), frame.size))
        return labels[:, -1 - tokens.shape[1] :], program

    def last_run(self, letters: NDArray[Any]) -> Stage[Frame]:
        """Its end, for one word."""
        frame = self.frame(letters, np.array(self.choices(letters))[:, :-1])
        return deque(Unrolling(self.derivation, frame, skips=True).stages(), maxlen=1)[0]

    def answers(self, letters: NDArray[Any]) -> NDArray[Any]:
        last = np.array([own[-1] for own in self.choices(letters)])
        return np.where(self.ends[last], last, len(self.model.readout))

    def choices(self, letters: NDArray[Any]) -> list[Choices]:
        if len(letters) != 1:
            return self._choices(letters)
        key = letters.astype(np.int32).tobytes()
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._choices(letters)[0]
        return [self._latest[1]]

    def _choices(self, letters: NDArray[Any]) -> list[Choices]:
        extent, causal = self._extent(letters.shape[1]), not self.model.looks_ahead
        found: list[Choices] = [[]] * len(letters)
        rows, tokens = np.arange(len(letters)), np.zeros((len(letters), 0), dtype=np.int32)
        while len(rows):
            labels, program = self.run(letters[rows], tokens)
            tokens = np.column_stack([tokens, labels[:, -1]])
            going = ~self.ends[tokens[:, -1]] & (tokens.shape[1] <= extent.budget)
            short = extent.last + tokens.shape[1] <= min(SHORT * (going.sum() - 1), LONGEST_SHORT)
            alone = going & (causal and not short)
            for k in np.flatnonzero(alone | ~going):
                own = tokens[k].tolist()
                found[rows[k]] = self._incrementally(letters[rows[k]][None], own, program) if alone[k] else own
            rows, tokens = rows[going & ~alone], tokens[going & ~alone]
        return found

    def _incrementally(self, letters: NDArray[Any], chosen: Choices, program: Program) -> Choices:
        """The rest of one word's choices. A proposal goes wrong where a side condition of its terms stops holding."""
        extent, ends, stepper, block = self._extent(letters.shape[1]), self.ends.tolist(), None, FIRST_BLOCK
        while not ends[chosen[-1]] and len(chosen) <= extent.budget:
            stepper = stepper or Stepper(program, appended(self.model), letters[0].tolist(), extent)
            tokens = stepper.continued(chosen, min(len(chosen) + block, extent.budget), ends)
            while len(tokens) > len(chosen) and not self._has_positions(extent, tokens):
                tokens, stepper = tokens[: (len(chosen) + len(tokens)) // 2], None
            (labels,), program = self.run(letters, np.array([tokens]))
            wrong = np.flatnonzero(labels[:-1] != tokens)
            # A new stepper must index the whole sequence, so one that proposes well is kept whatever the terms now are.
            failed = len(wrong) or (stepper and len(tokens) == len(chosen) and stepper.program != program)
            chosen = labels[: wrong[0] + 1 if len(wrong) else None].tolist()
            stepper, block = (None, FIRST_BLOCK) if failed else (stepper, GROWTH * len(chosen))
        return chosen

    def _has_positions(self, extent: Extent, tokens: Sequence[int]) -> bool:
        """A position without an embedding is an error only if decoding really gets there."""
        try:
            self.model.check_positions(lengthened(extent, len(tokens)))
        except InputError:
            return False
        return True
