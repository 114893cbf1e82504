"""The dense module in one float type, run in lock step with the exact engine. Importing this imports PyTorch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ahat.derive.walk import Stage
from ahat.errors import Undecided
from ahat.execute.engine import Engine, rounded
from ahat.execute.frame import Frame
from ahat.execute.runner import read_slice
from ahat.floats.dense import Block, DenseTransformer, best_label, float_type, threads
from ahat.floats.results import FloatType, HeadFailure, OutputFailure
from ahat.floats.search import MOST_INPUTS, VALUE, Clock, Inputs, PlacedHead, Search, heads_of, ladder, text_of
from ahat.kernel.weights import Head, Step, written
from ahat.logic import build
from ahat.sampling import Letters
from ahat.transformer.rounds import rounds_of

EVERY_LENGTH = 64  # is tried up to here
NEARBY = 8
DEPARTURE = 1 / 16  # of a channel's largest exact value, or of 1 if that is zero
OUTPUT = "output"

# A set of winners is known by its size and the sum of its indices, as [words, positions, 2].
Signature = NDArray[np.float64]


class FloatStudy:
    def __init__(self, engine: Engine, inputs: Inputs, clock: Clock, dtype: str) -> None:
        self.engine, self.model, self.inputs, self.clock, self.dtype = engine, engine.model, inputs, clock, dtype
        self.dense = DenseTransformer(self.model).to(float_type(dtype))
        self.targets = [OUTPUT, *(place for place, head in self.model.heads.items() if _chooses(head))]
        self.words: dict[str, Letters] = {}  # the shortest that fails each target
        self.heads: dict[str, HeadFailure] = {}
        self.output: OutputFailure | None = None

    @torch.inference_mode()
    @threads(1)  # the blocks are small, and threads that wait for each other crawl on a busy machine
    def run(self, longest: int, notes: list[str]) -> FloatType:
        clock, end, search = self.clock, self.clock.deadline, Search(self._attempt, notes)
        short = range(min(EVERY_LENGTH, longest) + 1)
        clock.share(0.3, end)
        search.over(takewhile(self._open, short))
        clock.share(0.75, end)
        stopped = search.over(takewhile(self._open, (n for n in ladder(longest, 1) if n not in short)))
        clock.share(0.9, end)
        stopped = search.over(takewhile(self._open, short)) or stopped
        search.over(self._bisection(search))
        search.over(self._after_a_head(longest))
        clock.share(1, end)
        with suppress(Undecided):
            self.output = self.output and self.blamed(self.output, self.words[OUTPUT])
        heads = sorted(self.heads.values(), key=lambda own: (own.n, self.targets.index(own.head)))
        return FloatType(self.dtype, self.output, heads, search.record(stopped))

    def _improves(self, target: str, n: int) -> bool:
        return target not in self.words or n < len(self.words[target])

    def _open(self, n: int) -> bool:
        return any(self._improves(target, n) for target in self.targets)

    def _bisection(self, search: Search) -> Iterator[int]:
        """Lengths between each failure and the longest shorter length that passed."""
        for target in sorted(self.words, key=lambda target: (target != OUTPUT, len(self.words[target]))):
            while True:
                failed = len(self.words[target])
                passed = max((n for n in search.tried if n < failed), default=-1)
                if failed - passed < 2:
                    break
                yield (passed + failed) // 2

    def _after_a_head(self, longest: int) -> Iterator[int]:
        """Just beyond a head's first failure, the output may fail too."""
        for first in sorted({failure.n for failure in self.heads.values()}):
            lengths = range(first + 1, min(first + NEARBY, longest) + 1)
            yield from takewhile(lambda n: self._improves(OUTPUT, n), lengths)

    def _likely(self, n: int) -> Iterator[Letters]:
        """The nearest longer failure squeezed, and cut at either end; or a shorter one, changed near its end."""
        known = sorted(self.words.values(), key=len)
        for word in [word for word in known if n < len(word) <= 2 * n][:1]:
            yield from (word[np.arange(n) * len(word) // n], word[:n], word[len(word) - n :])
        for word in [word for word in known if EVERY_LENGTH < len(word) < n <= len(word) + NEARBY][:1]:
            for back in range(1, 4):
                yield (np.pad(word, (0, n - len(word)), "edge") + (np.arange(n) == n - back)) % self.inputs.letters

    def _attempt(self, n: int) -> int:
        words = self.inputs.at(n, self._likely(n), MOST_INPUTS if n <= EVERY_LENGTH else MOST_INPUTS // 4)
        if not (self.model.extent(n).positions and len(words)):
            return len(words)
        # A batch may round differently, so only a word that fails by itself is recorded.
        failing = {target: row for target, row, _ in self._failures(words)} if len(words) > 1 else {OUTPUT: 0}
        for row in sorted(set(failing.values())):
            for target, _, failure in self._failures(words[row][None]):
                self.words[target] = words[row]
                if isinstance(failure, HeadFailure):
                    self.heads[target] = failure
                else:
                    self.output = failure
        return len(words)

    def _lock_step(self, words: NDArray[Any]) -> Iterator[tuple[Stage[Frame], torch.Tensor, dict[int, Signature]]]:
        """Each stage, with the stream in floats and the winners of each head that chooses some."""
        extent = self.model.extent(words.shape[1])
        stream = self.dense.embed(self.dense.put(words), extent)
        weights = torch.arange(stream.shape[1], dtype=torch.float64)[:, None] ** torch.arange(2)
        signatures: dict[int, Signature] = {}

        def watch(number: int, block: Block) -> None:
            self.clock.spend(block.weights.numel())
            if number in signatures:
                signatures[number][:, block.rows] = (block.weights.double() @ weights[block.columns]).numpy()

        for stage in self.engine.walk(words).steps():
            scored = (own.number for own in heads_of(self.model, stage.step) if _chooses(own.head))
            signatures = {number: np.zeros((*stream.shape[:2], 2)) for number in scored}
            if stage.step is not None:
                stream = self.dense.sublayer(stage.step)(stream, extent, watch)
            self.clock.spend(VALUE * stream.numel())
            yield stage, stream, signatures

    def _wrong_heads(
        self, stage: Stage[Frame], signatures: dict[int, Signature]
    ) -> Iterator[tuple[PlacedHead, NDArray[np.intp], Signature]]:
        """With the words and indices at which each is wrong, and its exact winners."""
        for own in heads_of(self.model, stage.step):
            if own.number in signatures:
                exact = np.zeros_like(signatures[own.number])
                exact[..., 0], exact[..., 1] = self._exact_winners(stage, own.number)
                if len(cells := np.argwhere((exact != signatures[own.number]).any(axis=-1))):
                    yield own, cells, exact

    def _exact_winners(self, stage: Stage[Frame], number: int) -> list[NDArray[Any]]:
        derivation = self.engine.derivation.at(stage.frame.extent)
        selection, winners = derivation.winners(stage.point.place, number, stage.before, stage.frame.holds)
        layout = selection.layout
        if winners.position is None:
            index = build.subtract(build.POSITION, layout.first)
            terms = [build.add(*(layout.total(part, x) for part in winners.parts)) for x in (build.ONE, index)]
        else:
            sees = layout.sees(selection.view)
            terms = [sees, build.multiply(sees, build.subtract(winners.position, layout.first))]
        return [stage.frame.column(term).array for term in terms]

    def _failures(self, words: NDArray[Any]) -> Iterator[tuple[str, int, HeadFailure | OutputFailure]]:
        """For each target that has no failure as short, one of the words that fails it."""
        model, n = self.model, words.shape[1]
        extent, reported = model.extent(n), set()
        first_wrong: dict[int, PlacedHead] = {}
        for stage, stream, signatures in self._lock_step(words):  # noqa: B007
            for own, cells, exact in self._wrong_heads(stage, signatures):
                first_wrong = dict.fromkeys(np.unique(cells[:, 0]).tolist(), own) | first_wrong
                if own.place not in reported and self._improves(own.place, n):
                    reported.add(own.place)
                    row, i = cells[0].tolist()
                    meant, taken = (_show(winners[row, i], extent.first) for winners in (exact, signatures[own.number]))
                    innermost, rounds = rounds_of(model, stage.step)
                    where = own.place, own.name, i + extent.first, innermost
                    yield own.place, row, HeadFailure(n, text_of(model, words[row]), *where, meant, taken, rounds)
        got = best_label(self.dense.read_out(stream, n))
        labels = stage.frame.column(self.engine.derivation.label(stage.after)).array
        expected = np.broadcast_to(labels, stream.shape[:2])[:, read_slice(model, extent)]
        if self._improves(OUTPUT, n) and len(rows := np.flatnonzero((got != expected).any(axis=1))):
            row = int(rows[0])
            wanted, found = self.engine.outputs(np.array([expected[row], got[row]], dtype=int))
            failure = OutputFailure(n, text_of(model, words[row]), wanted, found, None, None, "rounding")
            yield OUTPUT, row, _blaming(failure, first_wrong.get(row), None)

    def blamed(self, failure: OutputFailure, word: Letters) -> OutputFailure:
        """Follows the failing word until its stream departs from the exact one."""
        model, wrong = self.model, None
        steps: list[Step] = []
        place, departed = "the readout", [channel for form in model.readout.values() for channel in form]
        innermost, rounds = None, None
        for stage, stream, signatures in self._lock_step(word[None]):
            wrong = wrong or next((own for own, _, _ in self._wrong_heads(stage, signatures)), None)
            step = stage.step
            steps += [step] if step else []
            channels = written(model.sublayers[step.place]) if step else model.channels
            exact = rounded(stage, channels).clip(-1e300, 1e300)
            floats = stream[0][:, [self.dense.channels.index(channel) for channel in channels]].double().numpy()
            scale = np.abs(exact).max(axis=0)
            near = (np.abs(floats - exact) <= DEPARTURE * np.where(scale > 0, scale, 1)).all(axis=0)
            if not near.all():
                place = step.place if step else "the embedding"
                innermost, rounds = rounds_of(model, step)
                departed = [channel for channel, own in zip(channels, near, strict=True) if not own]
                break
        blamed = _blaming(failure, wrong, self._source(steps, set(departed)))
        return replace(blamed, sublayer=place, round=innermost, rounds=rounds)

    def _source(self, steps: list[Step], channels: set[str]) -> PlacedHead | None:
        """The last head whose output reaches the channels."""
        for step in reversed(steps):
            for own in heads_of(self.model, step):
                if channels.intersection(own.head.write):
                    return own
            if channels.intersection(written(sublayer := self.model.sublayers[step.place])):
                channels = channels.union(*sublayer.read.values())
        return None


def _chooses(head: Head) -> bool:
    return bool(head.query) and head.temperature is None


def _blaming(failure: OutputFailure, wrong: PlacedHead | None, source: PlacedHead | None) -> OutputFailure:
    head = wrong or source
    place, name = (head.place, head.name) if head else (None, None)
    return replace(failure, head=place, name=name, cause="winners" if wrong else "rounding")


def _show(signature: Signature, first: int) -> str:
    count, middle = int(signature[0]), signature[1] / max(signature[0], 1) + first
    if count > 1:
        return f"{count} positions around {middle:g}"
    return f"position {int(middle)}" if count else "no position"
