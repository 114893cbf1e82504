"""From texts to outputs, for anything that labels batches of words of one length."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.errors import InputError
from ahat.execute.attention import Progress
from ahat.kernel.weights import Extent, Output
from ahat.transformer.model import Transformer
from ahat.transformer.words import encode

Spelling = Callable[[str | None], str | None]


def read_slice(model: Transformer, extent: Extent) -> slice:
    """The indices into the sequence at which the output is read."""
    read = model.read_positions(extent)
    return slice(read.start - extent.first, read.start - extent.first + len(read))


class Runner(ABC):
    model: Transformer

    @abstractmethod
    def labels(self, letters: NDArray[Any], done: Callable[[int], None] | None = None) -> NDArray[Any]:
        """For [words, n] indices into the alphabet, the label's index at each position that is read out.

        A tie is the number of labels. `done` hears how many more words are finished.
        """

    def run(self, inputs: Sequence[str | Sequence[str]]) -> list[Output]:
        """The output for each input, which is text as on the command line or a sequence of tokens."""
        if isinstance(inputs, str):
            raise InputError("the inputs are a list; for one input write [text]")
        lines = [entry if isinstance(entry, str) else " ".join(entry) for entry in inputs]
        return self.run_encoded(encode(lines, self.model.alphabet))

    def run_encoded(
        self,
        batches: Sequence[tuple[NDArray[Any], NDArray[Any]]],
        progress: Progress | None = None,
        spell: Spelling = lambda label: label,
    ) -> list[Output]:
        """The outputs for what `words.encode` gives. `progress` hears how many are done; `spell` renames the labels."""
        outputs, finished = np.empty(sum(len(rows) for rows, _ in batches), dtype=object), 0

        def done(count: int) -> None:
            nonlocal finished
            finished += count
            if progress:
                progress(finished, len(outputs))

        for rows, letters in batches:
            outputs[rows] = self.outputs(self.labels(letters, done), spell)
        return outputs.tolist()

    def outputs(self, labels: NDArray[Any], spell: Spelling = lambda label: label) -> NDArray[np.object_]:
        """An `Output` for each row of labels."""
        names = np.array([spell(label) for label in (*self.model.readout, None)], dtype=object)
        if self.model.outputs_list:
            return np.fromiter(names[labels].tolist(), dtype=object, count=len(labels))
        return names.take(labels[:, 0] if labels.shape[1] else np.full(len(labels), -1))
