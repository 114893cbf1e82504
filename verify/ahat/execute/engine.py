"""The exact batch engine: the reference's answers, from derived terms evaluated as arrays."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from copy import deepcopy
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.derive.piecewise import to_term
from ahat.derive.stream import Derivation
from ahat.derive.walk import Stage, Unrolling
from ahat.errors import lacks_memory
from ahat.execute.arrays import on_device
from ahat.execute.attention import Progress
from ahat.execute.columns import objects
from ahat.execute.decoding import Decoding
from ahat.execute.deferred import floats
from ahat.execute.frame import Frame
from ahat.execute.runner import Runner, read_slice
from ahat.kernel import reference
from ahat.kernel.reference import Cell
from ahat.kernel.weights import Extent, Word
from ahat.race import Plain, race
from ahat.transformer.model import Model, Transformer, weights

KEPT_CELLS = 1 << 21  # positions, over all lengths, whose input-independent columns are kept


class Engine(Runner):
    """Runs one model. It keeps what does not depend on the input, so further inputs of a length cost less."""

    def __init__(
        self,
        model: Model,
        device: str = "cpu",
        progress: Progress | None = None,
        derivation: Derivation | None = None,
        *,
        races: bool = True,
    ) -> None:
        """If it `races`, the reference takes over from terms that are slow or undecided. That would defeat a budget."""
        self.races = races
        self.model, self.arrays, self.progress = weights(model), on_device(device), progress
        self.derivation = derivation or Derivation(self.model)
        self.decoding = Decoding(self.model, self.derivation, self.arrays, progress)
        self._frames: dict[int, Frame] = {}
        self._cells_per_batch = self.arrays.cells_per_batch

    def _frame(self, n: int) -> Frame:
        if n not in self._frames:
            extent = self.model.extent(n)
            self.model.check_positions(extent)
            if sum(frame.size for frame in self._frames.values()) > KEPT_CELLS:
                self._frames.clear()
            self._frames[n] = Frame(extent, self.arrays, self.progress)
        return self._frames[n]

    def walk(self, letters: NDArray[Any], skips: bool = False) -> Unrolling[Frame]:
        """On one batch of words, in a sequence that is not empty. Of a model that decodes, it is the first run."""
        if self.model.generate:
            return Unrolling(self.derivation, self.decoding.frame(letters, letters[:, :0]), skips)
        return Unrolling(self.derivation, self._frame(letters.shape[1]).with_words(letters), skips)

    def _finish(self, letters: NDArray[Any]) -> Stage[Frame]:
        return deque(self.walk(letters, skips=True).stages(), maxlen=1)[0]

    def labels(self, letters: NDArray[Any], done: Callable[[int], None] | None = None) -> NDArray[Any]:
        frame = self._frame(letters.shape[1])
        read = read_slice(self.model, frame.extent)
        result = np.empty((len(letters), read.stop - read.start), dtype=np.min_scalar_type(len(self.model.readout)))
        begin = 0
        while begin < len(letters) and result.size:
            batch = letters[begin : begin + max(1, self._cells_per_batch // frame.size)]
            try:
                result[begin : begin + len(batch)] = self._batch_labels(batch, read)
            except (MemoryError, RuntimeError) as error:
                if len(batch) == 1 or not lacks_memory(error):
                    raise
                # What a cell takes depends on the model and on the words.
                self._cells_per_batch = len(batch) // 2 * frame.size
                continue
            begin += len(batch)
            if done:
                done(len(batch))
        return result

    def _batch_labels(self, letters: NDArray[Any], read: slice) -> NDArray[Any]:
        """Some weights have terms that cost more than the reference does."""
        if self.model.generate:
            return self.decoding.answers(letters)[:, None]
        if not self.races:
            return self._by_terms(letters, read)
        guess = reference_seconds(self.model, self._frame(letters.shape[1]).extent)
        plain = Plain(self._by_reference(letters), len(letters), guess)
        return race(partial(self._by_terms, letters, read), plain, finishes=True)

    def _by_reference(self, letters: NDArray[Any]) -> Generator[None, None, NDArray[Any]]:
        model, memory, rows = self.model, reference.Memory(), []
        names, extent = [*model.readout, None], model.extent(letters.shape[1])
        for row in letters.tolist():
            ((_, stream),) = deque(reference.stages(model, tuple(model.alphabet[k] for k in row), memory), 1)
            rows.append([names.index(reference.label(model, cell)) for cell in stream[read_slice(model, extent)]])
            yield
        return np.array(rows)

    def _by_terms(self, letters: NDArray[Any], read: slice) -> NDArray[Any]:
        """The batch's columns are freed when this ends, in either way."""
        end = self._finish(letters)
        labels = end.frame.column(self.derivation.at(end.frame.extent).label(end.after)).array
        return self.arrays.host(labels[:, read] if labels.shape[1] > 1 else labels)

    def _last_stage(self, word: Word) -> Stage[Frame] | None:
        letters = np.array([self.model.letters(word)], dtype=np.int32)
        if not self._frame(len(word)).size:
            return None
        return self.decoding.last_run(letters) if self.model.generate else self._finish(letters)

    def generated(self, word: Word) -> Word:
        """The tokens that decoding appends."""
        if not (self.model.generate and self._frame(len(word)).size):
            return ()
        (chosen,), names = self.decoding.choices(np.array([self.model.letters(word)], np.int32)), [*self.model.readout]
        return tuple([names[k] for k in chosen[:-1]])

    def stream(self, word: Word) -> list[Cell]:
        """The final stream on one word, exactly."""
        if (end := self._last_stage(word)) is None:
            return []
        columns = [objects(self.arrays, end.frame.column(to_term(value)))[0] for value in end.after.values()]
        rows = zip(*(np.broadcast_to(column, end.frame.size) for column in columns), strict=True)
        return [dict(zip(end.after, row, strict=True)) for row in rows] or [{}] * end.frame.size

    def float_stream(self, word: Word) -> NDArray[np.float64]:
        """The final stream as [positions, channels], for display."""
        end, channels = self._last_stage(word), self.model.channels
        return np.zeros((0, len(channels))) if end is None else rounded(end, channels)


def reference_seconds(model: Transformer, extent: Extent) -> float:
    """A guess, for one word. There is none for a model that generates."""
    if model.generate:
        return inf
    size = len(extent.positions)
    return size * (model.depth(extent) + 1) * (1e-5 + size * 1e-8)


def rounded(stage: Stage[Frame], channels: Sequence[str]) -> NDArray[np.float64]:
    """The stream of a stage's first word as [positions, channels], rounded as `floats` does."""
    frame = stage.frame
    result = np.empty((len(channels), frame.size))
    for row, channel in zip(result, channels, strict=True):
        row[:] = floats(frame.arrays, frame.deferred(to_term(stage.after[channel])))[0]
    return result.T


_recent: deque[tuple[str, Engine]] = deque(maxlen=4)


def shared_engine(model: Model, device: str) -> Engine:
    """An engine that earlier calls may have prepared. It has its own copy, since weights can be changed in place."""
    wanted = weights(model)
    for own_device, engine in list(_recent):
        if own_device == device and engine.model == wanted:
            return engine
    _recent.append((device, engine := Engine(deepcopy(wanted), device)))
    return engine
