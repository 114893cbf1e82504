"""Up to which length a module's float type suffices. Importing this imports PyTorch.

The bits that a model needs are measured at a few lengths and extrapolated. Then the module's outputs are compared
with the exact ones, on short inputs and on as long ones as a little work allows. Nothing here is a proof.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, pairwise
from math import inf, log2
from typing import NamedTuple

import numpy as np
import torch

from ahat.errors import InputError, Undecided
from ahat.execute.engine import Engine
from ahat.floats.dense import FLOAT_TYPES, DenseTransformer, float_type, threads
from ahat.floats.domain import Domain
from ahat.floats.failures import FloatStudy
from ahat.floats.margins import PROBE_BITS, bits_needed
from ahat.floats.results import OutputFailure
from ahat.floats.search import CELLS_PER_SECOND, FEW_INPUTS, STEP, VALUE, Clock, Inputs, text_of
from ahat.floats.wording import show_failure
from ahat.kernel.weights import MAX_POSITIONS
from ahat.sampling import Letters, distinct_words
from ahat.transformer.model import Transformer

SECONDS = 1.5  # of counted work, for each of the short inputs, the margins and the long inputs
OVERTIME = 6  # times that, for the margins of a large model at its first lengths
SHORT = 16  # every length up to here is compared, whatever the margins say
NEAR = 32  # and up to here if they allow it
MEASURED = 256  # the longest input whose margins are measured
LONGEST_COMPARED = 1024
SPARE_BITS = 2  # for inputs that are worse than the samples
MARGIN_INPUTS, SHORT_INPUTS, LONG_INPUTS = 8, 64, 12


class Need(NamedTuple):
    """The bits that one decision needs at one length."""

    size: int  # the input's tokens plus the sequence's positions; margins may shrink with either
    bits: float


@torch.inference_mode()
@threads(1)
def find_limits(module: DenseTransformer, domain: Domain) -> dict[str, int]:
    """The most tokens for each float type. Raises if the module, in its own type, is wrong on a short input."""
    search, own = _Search(module, domain), module.dtype_name
    found = search.compare(range(SHORT + 1), SHORT_INPUTS)
    limits = search.estimates()
    limit = limits[own]
    search.clock = Clock(None, counted=SECONDS)
    if found is None and SHORT in search.compared:
        found = search.compare(range(SHORT + 1, min(limit, NEAR) + 1), LONG_INPUTS)
    # The gadgets' margins say where they end. Of other weights nothing is known, and an early failure bodes ill.
    built = all(sublayer.source for sublayer in module.model.sublayers.values())
    if found and not (built and 0 < limit < found[0].n):
        raise search.refusal(*found, limits)
    for n in sorted({min(NEAR << k, limit) for k in range(1, (LONGEST_COMPARED // NEAR).bit_length())}):
        with suppress(InputError, Undecided):
            if n > NEAR and search.affords(n) and search.failure(n, LONG_INPUTS):
                limit = max((length for length in search.passed if length < n), default=0)
                break
    # A narrower type does not get further, and margins need not vouch for lengths at which every word was tried.
    limits = {name: min(x, limit) if _bits(name) < _bits(own) else x for name, x in limits.items()}
    return limits | {own: max(limit, next(n for n in count() if n not in search.exhausted) - 1)}


def _bits(dtype: str) -> int:
    return 1 - round(log2(torch.finfo(float_type(dtype)).eps))


class _Search:
    def __init__(self, module: DenseTransformer, domain: Domain) -> None:
        self.module, self.model, self.clock = module, module.model, Clock(None, counted=SECONDS)
        self.engine = Engine(self.model, races=False)
        self.inputs = Inputs(self.engine, 0, domain, grown=False)
        self.compared: set[int] = set()
        self.passed: set[int] = set()  # those of them that had inputs
        self.exhausted: set[int] = set()  # those at which every word was tried

    def affords(self, n: int) -> bool:
        work = self.inputs.work(n) * min(self.inputs.count(n), MARGIN_INPUTS)
        return work + 4 * _overhead(self.model, n) < self.clock.left * CELLS_PER_SECOND / 4

    def compare(self, lengths: Sequence[int], most: int) -> tuple[OutputFailure, Letters] | None:
        """The first wrong output, as far as the work allows."""
        for n in lengths:
            try:
                # However dear the model, it is tried on a few inputs.
                if len(self.passed) > 2 and not self.affords(n):
                    break
                if found := self.failure(n, most):
                    return found
            except InputError:
                pass  # the model has no run at this length
            except Undecided:
                break
            self.compared.add(n)
        return None

    def failure(self, n: int, most: int) -> tuple[OutputFailure, Letters] | None:
        """Where the exact model has no output, the module may have any."""
        model, words = self.model, self.inputs.at(n, most=most)
        if len(words):
            self.clock.count(VALUE * len(words) * self.inputs.work(n) + 2 * _overhead(model, n))
            with self.clock.metering():
                exact = self.engine.labels(words)
            got = self.module.labels(words)
            meant = exact < len(model.readout)
            for row in np.flatnonzero((meant & (exact != got)).any(axis=1))[:1]:
                expected, found = self.engine.outputs(np.array([exact[row], np.where(meant, got, exact)[row]], int))
                return OutputFailure(n, text_of(model, words[row]), expected, found, None, None, "rounding"), words[row]
            self.passed.add(n)
        if n <= SHORT and len(model.alphabet) ** n <= min(most, self.inputs.count(n)):
            self.exhausted.add(n)
        return None

    def refusal(self, failure: OutputFailure, word: Letters, limits: dict[str, int]) -> InputError:
        dtype = self.module.dtype_name
        clock = Clock(None, counted=SECONDS)
        with suppress(Undecided), clock.metering():
            if not self.model.generate:
                failure = FloatStudy(self.engine, self.inputs, clock, dtype).blamed(failure, word)
        wrong, fault = show_failure(failure, repr)
        wider = f"  it needs a wider type; float64 should do up to {limits['float64']:,} tokens\n"
        return InputError(
            f"{self.model.name} is wrong in {dtype}: {wrong}\n  {fault}\n"
            f"{wider if limits[dtype] < max(failure.n, 1) <= limits['float64'] else ''}"
            "  if it is not meant for this input, say what it is meant for: assume=F, or --assume F\n"
            "  to get it anyway: check=False, or --no-check"
        )

    def estimates(self) -> dict[str, int]:
        """For each float type, from the margins at the lengths 1, 2, 4 and so on."""
        model, probed = self.model, DenseTransformer(self.model)
        needs: dict[str, list[Need]] = {}
        measured: list[int] = []
        self.clock = Clock(None, counted=SECONDS * OVERTIME)
        for n in (1 << k for k in range(MEASURED.bit_length())):
            try:
                if any(_outgrows_the_probe(own, _size(model, n)) for own in needs.values()):
                    break
                self.clock.deadline = SECONDS
                if not (cheap := self.affords(n)) and len(measured) > 2:
                    break
                self.clock.deadline, most = SECONDS * OVERTIME, MARGIN_INPUTS if cheap else FEW_INPUTS
                # The few words that are found in a narrow domain seldom have its largest counts, so others stand in.
                words = distinct_words([*self.inputs.at(n, most=most), *self.inputs.any_at(n, (), most)])
                found, size = bits_needed(probed, words, self.clock), _size(model, n)
            except InputError:
                continue
            except Undecided:
                break
            measured.append(n)
            for place in needs.keys() | found.keys():
                earlier = needs.setdefault(place, [])
                bits, before = found.get(place, 0), max((need.bits for need in earlier), default=0)
                # No margin shrinks in one step from wide to all but a tie. That is a zero with noise on it.
                is_noise = len(earlier) > 2 and before < PROBE_BITS / 4 and bits > PROBE_BITS - 4
                earlier.append(Need(size, before if is_noise else max(bits, before)))
        if len(measured) < 3:
            return dict.fromkeys(FLOAT_TYPES, max(self.passed, default=0))

        def too_long(n: int, bits: int) -> bool:
            with suppress(InputError):
                size = _size(model, max(n, measured[0]))
                return any(_extrapolated(own, size) > bits - SPARE_BITS for own in needs.values())
            return n > measured[-1]

        lengths = range(1, MAX_POSITIONS)
        limits = {name: bisect_left(lengths, True, key=lambda n: too_long(n, _bits(name))) for name in FLOAT_TYPES}
        largest = max((float(matrix.abs().max()) for matrix in probed.parameters() if matrix.numel()), default=0)
        return {name: n if largest <= torch.finfo(float_type(name)).max else 0 for name, n in limits.items()}


def _size(model: Transformer, n: int) -> int:
    extent = model.extent(n)
    return n + len(extent.positions) + extent.budget


def _overhead(model: Transformer, n: int) -> int:
    """The work of calling each sublayer, in each run."""
    extent = model.extent(n)
    return STEP * model.depth(extent) * (extent.budget + 1)


def _outgrows_the_probe(needs: Sequence[Need], size: int) -> bool:
    """Whether the margin will be too small to tell from a tie. One jump says only that a new kind of margin came up."""
    rising = len(needs) > 2 and all(b.bits - a.bits > 1 for a, b in pairwise(needs[-3:]))
    return rising and _extrapolated(needs, size) > PROBE_BITS - 2


def _extrapolated(needs: Sequence[Need], size: int) -> float:
    """Bits grow with the logarithm of the size as they last did. If that growth has quickened, with the size itself."""
    sizes, bits = zip(*needs, strict=True)
    if size <= sizes[-1] or sizes[0] >= sizes[-1]:
        return float(np.interp(log2(size), np.log2(sizes), bits))
    start = max(len(needs) - 3, 0)
    if len(needs) > 2 and bits[-1] - bits[-2] > max(1.6 * (bits[-2] - bits[-3]), 8) and sizes[-1] > sizes[-2]:
        return float(bits[-1] + (bits[-1] - bits[-2]) * (size - sizes[-1]) / (sizes[-1] - sizes[-2]))
    octaves = log2(sizes[-1] / sizes[start])
    return float(bits[-1] + (bits[-1] - bits[start]) * log2(size / sizes[-1]) / octaves) if octaves > 0 else inf
