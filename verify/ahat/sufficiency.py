"""A whole precision study: bits and temperatures that the prover shows to suffice, beside where floats fail.

Samples only choose what to try. More bits need not be better, so each figure is a proof of its own, about that number
and that length alone.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import NamedTuple, get_args

import numpy as np

from ahat.check import runner
from ahat.check.results import LengthResult
from ahat.check.screen import Screen
from ahat.claims.arguments import sizes
from ahat.claims.claim import Claim, Instance, Sizes, Statement, with_counts
from ahat.claims.families import Family
from ahat.claims.outputs import SameAs
from ahat.errors import InputError, Mismatch, Undecided, suggest
from ahat.execute.attention import Progress
from ahat.execute.engine import Engine
from ahat.floats import study
from ahat.floats.domain import Assumption, Domain, parts_of
from ahat.floats.results import Figure, Precision, Proofs, Refutation, Sufficient
from ahat.floats.search import Clock, Inputs, ladder, text_of
from ahat.kernel.weights import GridKind
from ahat.sampling import Letters
from ahat.transformer.model import Model, weights

LONGEST_PROVED = 64  # by default
SECONDS = 30.0  # for the proofs, without a timeout
MOST_BITS = 256
SAMPLES = 32
EXTRA_BITS = (0, 8)  # that softmax may get beyond those of hard attention


def precision(
    model: Model | Claim,
    n: int = study.LONGEST,
    timeout: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    *,
    assume: Assumption = (),
    prove: Sizes | None = None,
    grid: GridKind = "fixed",
) -> Precision:
    """For the lengths in `prove`, bits and a temperature that are proved to suffice. And on samples of up to n tokens,
    each head's smallest score gap and the first failure in each float type.

    To suffice is to give the model's own outputs, or for a claim to meet it.
    """
    study.check_limits(n, timeout)
    if grid not in get_args(GridKind):
        raise InputError(f"there is no grid {grid!r}; {suggest(str(grid), get_args(GridKind))}")
    claim, start = _claim_of(model, assume), monotonic()
    Statement(claim)  # finds the mistakes in its texts
    own = with_counts(weights(claim.model), *claim.sweep[0])
    own.refuse_decoding("a precision study")
    domain, seconds = Domain(own, claim), SECONDS if timeout is None else timeout / 2
    lengths = ladder(min(n, LONGEST_PROVED), 0) if prove is None else sorted(set(sizes(prove, "prove")))
    inputs, clock = Inputs(Engine(own, races=False), seed, domain, grown=False), Clock(seconds, progress)
    found = _search([_Length(claim, size, grid, inputs, clock) for size in lengths], clock)
    said = claim.statement if isinstance(model, Claim) else None
    proofs = Proofs(grid, said, claim.over.name, claim.assumptions, found) if lengths else None
    left = None if timeout is None else max(timeout - (monotonic() - start), seconds)
    sampled = study.sampled(domain, n, left, seed, progress)
    records = [sampled.searched, *(kind.searched for kind in sampled.floats)]
    stops = [record.stopped for record in records if record.stopped]
    if stops and not any(record.lengths for record in records) and all(x.rounded.verdict == "unknown" for x in found):
        raise Undecided(f"no length was finished: {stops[0]}")
    return replace(sampled, proofs=proofs)


def _claim_of(given: Model | Claim, assume: Assumption) -> Claim:
    family, formulas, definitions = parts_of(assume)
    if not isinstance(given, Claim):
        model = weights(given)
        formulas = [*formulas, *model.hints.preconditions]
        return Claim(model, SameAs(model), over=family, assume=formulas, definitions=definitions)
    if isinstance(assume, Claim | Family):
        raise InputError("a claim has its own family; beside one, assume takes only formulas")
    return replace(given.frozen(), assume=[*given.assume, *formulas], expect="holds", explained_by=())


class _Setting(NamedTuple):
    bits: int
    coldness: int | None = None  # the temperature is 2 to the minus this; None leaves the heads as they are

    @property
    def temperature(self) -> str | None:
        return None if self.coldness is None else f"1/2**{self.coldness}" if self.coldness else "1"


def _search(lengths: Sequence["_Length"], clock: Clock) -> list[Sufficient]:
    """First a figure for as many lengths as possible, the shortest first. Time that is left raises temperatures."""
    found: list[Sufficient] = []
    guess = 8
    for length in lengths:
        # Should a proof not finish, some time is left.
        clock.share(3 / 4)
        rounded, softened = length.bits(guess), None
        for extra in EXTRA_BITS if rounded.bits and length.model.heads else ():
            clock.share(1 / 2)
            if (softened := length.temperature((rounded.bits or 0) + extra, warmer=False)).verdict != "refuted":
                break
        found.append(Sufficient(length.size, rounded, softened))
        guess = rounded.bits or guess
    for k, length in enumerate(lengths):
        if (cold := found[k].softened) and cold.bits and length.grid == "fixed":
            clock.share(1 / 2)
            if (warm := length.temperature(cold.bits, warmer=True)).verdict == "proved":
                found[k] = replace(found[k], softened=warm)
    return found


class _Length:
    """The search at one size of the claim."""

    def __init__(self, claim: Claim, size: int, grid: GridKind, inputs: Inputs, clock: Clock) -> None:
        self.claim, self.size, self.grid, self.inputs, self.clock = claim, size, grid, inputs, clock
        self.model, self.screen = weights(claim.model), Screen()
        self.words: list[Letters] = []  # samples, and the prover's counterexamples
        self.failed: dict[_Setting, str | None] = {}  # the input that refutes each setting, of those that were tried

    def bits(self, guess: int) -> Figure:
        return self._figure(_Setting, 1, guess, MOST_BITS)

    def temperature(self, bits: int, warmer: bool) -> Figure:
        """The coldest is the easiest to prove: keys whose scores differ by a step of the grid weigh next to nothing."""
        coldest = bits + (2 * bits + 64).bit_length()
        if self.grid == "float":  # no weight rounds to zero there, and the tiniest cannot be computed with
            return self._figure(partial(_Setting, bits), 0, bits // 2, coldest + bits)
        return self._figure(partial(_Setting, bits), 0 if warmer else coldest, coldest, coldest)

    def _figure(self, setting: Callable[[int], _Setting], least: int, guess: int, most: int) -> Figure:
        """A small number for which the setting is proved. After a refutation the search goes on above it."""
        try:
            self._sample()
            for step in _doubling(1, 2 * most):
                number = self._candidate(setting, least, max(guess, least), most)
                result = self._prove(own := setting(number))
                if result.counterexample is None:
                    proved = own if result.verdict == "proved" else None
                    return self._concluded(result, setting, proved)
                self.words.append(np.array(self.model.letters(result.counterexample.input), dtype=np.int32))
                self.failed[own] = result.counterexample.text
                if number == most:
                    break
                least = guess = min(number + step, most)
        except Undecided as error:
            return Figure("unknown", reason=str(error))
        except InputError as error:
            return Figure("unknown", reason=f"there is no run: {error}")
        return self._concluded(result, setting, None)

    def _concluded(self, result: LengthResult, setting: Callable[[int], _Setting], proved: _Setting | None) -> Figure:
        """With the largest lesser setting of this kind that some input refuted."""
        alike = [own for own in self.failed if own in (setting(own.bits), setting(own.coldness or 0))]
        failing = [(own, text) for own in alike if (text := self.failed[own]) is not None]
        refuted = [
            Refutation(own.bits, own.temperature, text) for own, text in sorted(failing) if not proved or own < proved
        ]
        bits, temperature = (proved.bits, proved.temperature) if proved else (None, None)
        return Figure(result.verdict, bits, temperature, refuted[-1] if refuted else None, result.reason)

    def _sample(self) -> None:
        self.clock.spend(0)
        with self.clock.metering():
            lengths = self.claim.over.lengths_at(self.size)
            self.words = self.words or [word for n in lengths[-2:] for word in self.inputs.at(n, most=SAMPLES)]

    def _candidate(self, setting: Callable[[int], _Setting], least: int, guess: int, most: int) -> int:
        """Up from the guess to a number that passes the samples, and then down by bisection."""
        for number in _doubling(guess, most) if least < most else ():
            if self._passes(setting(number)):
                return least + bisect_left(range(least, number), True, key=lambda k: self._passes(setting(k)))
            least = number + 1
        return most

    def _variant(self, setting: _Setting) -> Claim:
        model = self.model.rounded(setting.bits, self.grid)
        return replace(self.claim, model=model.softened(setting.temperature) if setting.temperature else model)

    def _passes(self, setting: _Setting) -> bool:
        self.clock.spend(0)
        statement = Statement(self._variant(setting), *self.claim.sweep[0])
        self.failed[setting] = None
        with self.clock.metering():
            for n in sorted({len(word) for word in self.words}):
                words = np.array([word for word in self.words if len(word) == n], dtype=np.int32)
                wrong = self.screen.verdicts(Instance(statement, self.size, n), words).wrong
                if wrong.any():
                    self.failed[setting] = text_of(self.model, words[wrong][0])
                    return False
        return True

    def _prove(self, setting: _Setting) -> LengthResult:
        """The weakest result, if the claim sweeps its loops or its padding."""
        self.clock.spend(0)
        settings = runner.Settings(n=[self.size], timeout=max(round(self.clock.left, 1), 0.1), jobs=1, trace=False)
        results = runner.run([self._variant(setting)], settings)
        if results.interrupted:
            raise KeyboardInterrupt
        (outcome,) = results.claims
        for own in outcome.lengths:
            if own.internal_error:
                raise Mismatch(own.reason)
        return next(own for own in outcome.lengths if own.verdict == outcome.verdict)


def _doubling(first: int, last: int) -> Iterator[int]:
    yield from takewhile(lambda x: x < last, (max(first, 1) << k for k in range(last.bit_length() + 1)))
    yield last
