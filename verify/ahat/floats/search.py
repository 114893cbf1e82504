"""Which lengths and inputs are tried, and for how long."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice, product
from time import monotonic, process_time
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.errors import InputError, Undecided
from ahat.execute.engine import Engine
from ahat.floats.domain import Domain
from ahat.floats.results import Searched
from ahat.kernel.exact import surd
from ahat.kernel.weights import Attention, Head, Step
from ahat.sampling import Letters, Sampler, distinct_words
from ahat.transformer.model import Transformer
from ahat.transformer.words import join

MOST_POSITIONS = 1 << 16
WORK = 1 << 24  # for one length, in cells of score matrices
HEAVY = 1 << 30  # work up to which there are still a few inputs
FEW_INPUTS, MOST_INPUTS = 3, 160
# Work is in cells of score matrices. A step costs some whatever its size, and a channel's value several.
SECONDS, CELLS_PER_SECOND, STEP, VALUE = 40.0, 300_000_000, 100_000, 4
METERED = 64  # calls on exact numbers that cost as much as a step
SLOWEST = 3  # times the counted seconds that the processor may take


class Clock:
    """Long work calls `spend` as it goes. Without a timeout work is counted, so that a seed fixes the result."""

    def __init__(
        self, timeout: float | None, progress: Callable[[int, int], None] | None = None, counted: float | None = None
    ) -> None:
        """`counted` is the work allowed without a timeout, in seconds."""
        self.timed, self.progress, self.work = timeout is not None, progress, 0
        self.end = self.deadline = timeout or counted or SECONDS
        self._started = monotonic() if self.timed else process_time()

    def _now(self) -> float:
        if self.timed:
            return monotonic() - self._started
        # The cost of an exact number has no bound and is not counted, so the processor's time is a last resort.
        return max(self.work / CELLS_PER_SECOND, (process_time() - self._started) / SLOWEST - self.end / 40)

    def share(self, fraction: float, end: float | None = None) -> float:
        """Sets the deadline to a fraction of the time that is left."""
        now = self._now()
        self.deadline = now + fraction * ((end or self.end) - now)
        return self.deadline

    @property
    def left(self) -> float:
        return self.deadline - self._now()

    def count(self, cells: int) -> None:
        """For work that is not to be broken off."""
        self.work += cells + STEP

    def spend(self, cells: int) -> None:
        self.count(cells)
        now = self._now()
        if self.progress:
            self.progress(int(now), int(self.end))
        if now > self.deadline:
            raise Undecided("the time ran out" if self.timed else "the work allowed ran out")

    @contextmanager
    def metering(self) -> Iterator[None]:
        """Counts calls on exact numbers as work. One sublayer of trained weights can make any number of them."""
        calls = cycle(range(1 - METERED, 1))

        def trace(frame: FrameType, *_: object) -> None:
            if frame.f_code.co_filename == surd.__file__ and not next(calls):
                self.spend(0)

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(before)


@dataclass(frozen=True)
class PlacedHead:
    number: int
    place: str
    name: str | None
    head: Head


def heads_of(model: Transformer, step: Step | None) -> list[PlacedHead]:
    if step is None or not isinstance(sublayer := model.sublayers[step.place], Attention):
        return []
    return [
        PlacedHead(k, f"{step.place}.heads[{k}]", head.name or sublayer.name, head)
        for k, head in enumerate(sublayer.heads)
    ]


def text_of(model: Transformer, word: Letters) -> str:
    return join([model.alphabet[k] for k in word.tolist()], model.alphabet)


class Inputs:
    def __init__(self, engine: Engine, seed: int, domain: Domain, grown: bool = True) -> None:
        """`grown` words are made to give each output, which costs many runs at shorter lengths."""
        self.grown = grown
        self.model, self.seed, self.letters, self.domain = engine.model, seed, len(engine.model.alphabet), domain
        self.sampler = Sampler(
            self.letters, lambda words: [row[-1:].tobytes() for row in engine.labels(words)], seed, 8
        )
        self._known: dict[tuple[int, int], list[Letters]] = {}

    def work(self, n: int) -> int:
        """For one input."""
        model, extent = self.model, self.model.extent(n)
        size = len(extent.positions)
        if size > MOST_POSITIONS:
            raise Undecided(f"the sequence has more than {MOST_POSITIONS:,} positions")
        # The inputs of a batch share the matrix of a head that has no query.
        heads = sum(
            model.runs(place.rpartition(".heads")[0], extent) * (1 if head.query else 1 / 8)
            for place, head in model.heads.items()
        )
        return int(size * (size * heads + model.depth(extent) * len(model.channels))) + 1

    def count(self, n: int) -> int:
        """Fewer inputs where each costs more."""
        work = self.work(n)
        return max(min(WORK // work, MOST_INPUTS), min(HEAVY // work, FEW_INPUTS), 1)

    def at(self, n: int, first: Iterable[Letters] = (), most: int = MOST_INPUTS) -> NDArray[Any]:
        """Words of the domain, as [words, n]. The `first` come before the usual ones."""
        count = min(self.count(n), most)
        return self.domain.some(self.any_at(n, first, count), count)

    def any_at(self, n: int, first: Iterable[Letters], count: int) -> NDArray[Any]:
        if n < 64 and self.letters**n <= count:
            return np.array([*product(range(self.letters), repeat=n)], dtype=np.int32)
        if (n, count) not in self._known:
            self._known[n, count] = [*islice(self._usual(n, count), count)]
        return distinct_words(islice(chain(first, self._known[n, count]), count))

    def _usual(self, n: int, count: int) -> Iterator[Letters]:
        random, here, letters = np.random.default_rng([self.seed, n]), np.arange(n), self.letters
        # A long run has the largest counts, and its odd last token shows a lookup that is off by one.
        ends = [np.where(here < n - 1, k, k + 1) % letters for k in range(min(letters, 4))]
        yield from (*ends[:2], random.integers(letters, size=n), *ends[2:], here % letters)
        yield from (np.full(n, k) for k in range(min(letters, 4)))
        if count > 12 and self.grown:
            # It grows words from shorter ones, at whose lengths the model need not have a run.
            with suppress(InputError):
                yield from chain.from_iterable(zip(*self.sampler.kinds(n), strict=False))
        for share in random.permutation(n + 1).tolist():
            low, high = random.permutation(max(letters, 2))[:2] % letters
            yield from (np.where(here < share, low, high), np.where(here < share, high, low))
            yield np.where(random.permutation(n) < share, low, random.integers(letters, size=n))


class Search:
    """Tries lengths, and keeps the record of that. `attempt` gives the number of inputs that it tried."""

    def __init__(self, attempt: Callable[[int], int], notes: list[str]) -> None:
        self.attempt, self.notes = attempt, notes
        self.tried: dict[int, int] = {}

    def over(self, lengths: Iterable[int]) -> str | None:
        """Why it stopped early, if it did."""
        for n in lengths:
            try:
                if n not in self.tried:
                    self.tried[n] = self.attempt(n)
            except Undecided as error:
                return f"at n = {n} {error}"
            except InputError as error:
                self.tried[n] = 0
                if not any(note.startswith("lengths without") for note in self.notes):
                    self.notes.append(f"lengths without a run were passed over: {error}")
        return None

    def record(self, stopped: str | None) -> Searched:
        return Searched(sorted(n for n, count in self.tried.items() if count), sum(self.tried.values()), stopped)


def ladder(longest: int, offset: int) -> list[int]:
    """The powers of two plus an offset, and `longest` itself."""
    return [*(n for k in range(longest.bit_length()) if (n := 2**k + offset) < longest - 1), longest]
