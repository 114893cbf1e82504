"""The exact batch engine: the reference's answers, from derived terms evaluated as arrays."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.derive.piecewise import to_term
from ahat.derive.stream import Derivation
from ahat.derive.walk import Stage, walk
from ahat.errors import InputError
from ahat.execute.arrays import on_device
from ahat.execute.attention import Progress
from ahat.execute.columns import objects
from ahat.execute.frame import Frame
from ahat.reference import Cell
from ahat.transformer.model import Model, Output, Word, weights
from ahat.transformer.words import encode

KEPT_CELLS = 1 << 21  # positions, over all lengths, whose input-independent columns are kept


class Engine:
    """Runs one model. It keeps what does not depend on the input, so further inputs of a length cost less."""

    def __init__(self, model: Model, device: str = "cpu", progress: Progress | None = None) -> None:
        self.model, self.arrays, self.progress = weights(model), on_device(device), progress
        self.derivation = Derivation(self.model)
        self._frames: dict[int, Frame] = {}

    def _frame(self, n: int) -> Frame:
        if n not in self._frames:
            extent = self.model.extent(n)
            self.model.check_positions(extent)
            if sum(frame.size for frame in self._frames.values()) > KEPT_CELLS:
                self._frames.clear()
            self._frames[n] = Frame(extent, self.arrays, self.progress)
        return self._frames[n]

    def _finish(self, frame: Frame, letters: NDArray[Any]) -> Stage[Frame]:
        return deque(walk(self.derivation, frame.extent.loops, frame.with_words(letters)), maxlen=1)[0]

    def labels(self, letters: NDArray[Any], done: Callable[[int], None] | None = None) -> NDArray[Any]:
        """For [words, n] indices into the alphabet, the label's index at each position that is read out.

        A tie is the number of labels. `done` hears how many more words are finished.
        """
        frame = self._frame(letters.shape[1])
        read, first = self.model.read_positions(frame.extent), frame.extent.first
        result = np.empty((len(letters), len(read)), dtype=np.min_scalar_type(len(self.model.readout)))
        step = max(1, self.arrays.cells_per_batch // max(frame.size, 1))
        for begin in range(0, len(letters) if read else 0, step):
            end = self._finish(frame, letters[begin : begin + step])
            labels = end.frame.column(self.derivation.label(end.after)).array
            if labels.shape[1] > 1:
                labels = labels[:, read.start - first : read.stop - first]
            result[begin : begin + step] = self.arrays.host(labels)
            if done:
                done(len(result[begin : begin + step]))
        return result

    def run(self, inputs: Sequence[str | Sequence[str]]) -> list[Output]:
        """The output for each input, which is text as on the command line or a sequence of tokens."""
        if isinstance(inputs, str):
            raise InputError("the inputs are a list; for one input write [text]")
        lines = [entry if isinstance(entry, str) else " ".join(entry) for entry in inputs]
        return self.run_encoded(encode(lines, self.model.alphabet))

    def run_encoded(
        self, batches: Sequence[tuple[NDArray[Any], NDArray[Any]]], progress: Progress | None = None
    ) -> list[Output]:
        """The outputs for what `words.encode` gives. `progress` hears how many are done."""
        names = np.array([*self.model.readout, None], dtype=object)
        outputs, finished = np.full(sum(len(rows) for rows, _ in batches), None, dtype=object), 0

        def done(count: int) -> None:
            nonlocal finished
            finished += count
            if progress:
                progress(finished, len(outputs))

        for rows, letters in batches:
            labels = names[self.labels(letters, done)]
            if self.model.outputs_list:
                outputs[rows] = np.fromiter(labels.tolist(), dtype=object, count=len(rows))
            elif labels.shape[1]:
                outputs[rows] = labels[:, 0]
        return outputs.tolist()  # type: ignore[no-any-return]

    def stream(self, word: Word) -> list[Cell]:
        """The final stream on one word, exactly."""
        letters = [self.model.alphabet.index(token) for token in word]
        frame = self._frame(len(letters))
        if not frame.size:
            return []
        end = self._finish(frame, np.array([letters], dtype=np.int32))
        stream, last = end.after, end.frame
        columns = [objects(self.arrays, last.column(to_term(value)))[0] for value in stream.values()]
        rows = zip(*(np.broadcast_to(column, frame.size) for column in columns), strict=True)
        return [dict(zip(stream, row, strict=True)) for row in rows] or [{}] * frame.size
