"""Which of a claim's proofs go to the kernel, and what its answers make of the claim's results.

A job of the mode "words" has the kernel run the words of one size. One of the mode "steps" gives it a proof for all
lengths from `SHORTEST` on, as one of the mode "every" does unless it is part of a sweep.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ahat.check.jobs import Checker, Job
from ahat.check.results import ClaimResult, LengthResult
from ahat.claims.outputs import Function
from ahat.kernel import conditions
from ahat.prove.every.extent import SHORTEST
from ahat.transformer.model import Transformer

# Estimates, in seconds. They depend on no clock, so a claim gets the same certificate on every machine.
CELL = 1e-5  # for one sublayer at one position of one word
FEW_WORDS = 5.0  # up to which running the words is preferred to a search for steps
IN_PASSING = 0.5  # for a length on which no certificate depends

HELD = ("proved", "vacuous")
Results = Mapping[Job, LengthResult]


class Certification:
    def __init__(
        self, checker: Checker, index: int, searched: Results, finished: Results, required: bool, limit: float
    ) -> None:
        """`finished` is the run's own, and grows. If it is `required`, a proof counts only once it is certified."""
        self.checker, self.claim, self._searched = checker, checker.claims[index], searched
        self.finished, self.required, self.limit = finished, required, limit
        self._sweep = [Job(index, 0, "steps", *counts) for counts in self.claim.sweep]
        self._left_out: set[Job] = set()  # by `by_words`

    @cached_property
    def _held(self) -> list[Job]:
        """The lengths at which the prover found that the claim holds, if the kernel is to hear of them."""
        if not (self.required or (self.claim.every_length and not self._failed)):
            return []
        held = [job for job, result in self._searched.items() if job.mode == "prove" and result.verdict in HELD]
        return held if any(self.finished[job].verdict == "proved" for job in held) else []

    @cached_property
    def _failed(self) -> bool:
        """The claim is not proved, whatever the kernel says."""
        every = [self.finished.get(job._replace(mode="every")) for job in self._sweep if self.claim.every_length]
        refuted = any(result.verdict == "refuted" for result in self._searched.values())
        return refuted or not all(result and result.verdict in HELD for result in every)

    @cached_property
    def _python(self) -> str | None:
        """Why the kernel cannot even state the claim."""
        if isinstance(self.claim.says, Function):
            return "a Python function cannot be certified"
        own = (type(x).__module__ != conditions.__name__ for x in self.checker.statement(self._sweep[0]).conditions)
        return "a condition in Python cannot be certified" if any(own) else None

    @property
    def _models(self) -> list[Transformer]:
        statement = self.checker.statement(self._sweep[0])
        return [own for own in (statement.model, statement.against) if isinstance(own, Transformer)]

    def _seconds(self, job: Job) -> float:
        """To run the words of one size. Most of them miss an assumption, and are only looked at."""
        statement, seconds = self.checker.statement(job), 0.0
        for own in () if self.claim.over.members else statement.instances(job.size):
            sublayers = 1 + own.model.depth(own.extent) * (own.extent.budget + 1) / (64 if statement.assumptions else 1)
            seconds += min(len(own.model.alphabet) ** min(own.n, 64), 2**64) * len(own.extent.positions) * sublayers
        return seconds * CELL

    def _steps(self, job: Job) -> Job:
        """The job whose steps would cover a length."""
        steps, every = job._replace(size=0, mode="steps"), job._replace(size=0, mode="every")
        return every if every in self.finished and self.finished[every].certified is not None else steps

    def _is_covered(self, job: Job) -> bool:
        return job.size >= SHORTEST and self._is_certified(self._steps(job))

    def _is_certified(self, job: Job) -> bool:
        return job in self.finished and bool(self.finished[job].certified)

    def by_steps(self) -> list[Job]:
        """The first jobs for the kernel, once the search has ended."""
        if not self._held or self._failed or self._python or self.claim.over.lengths or self.claim.over.members:
            return []
        if self.claim.every_length:
            return [job for job in self._sweep if self._steps(job) == job]
        seconds = dict.fromkeys(self._sweep, 0.0)
        for job in self._held:
            seconds[self._steps(job)] += self._seconds(job) * (job.size >= SHORTEST)
        return [job for job in seconds if seconds[job] > FEW_WORDS]

    def by_words(self) -> list[Job]:
        """The jobs for the lengths that are left. Where one is out of reach, not much is spent on the others."""
        if not self._held or self._python:
            return []
        left = [job for job in self._held if not self._is_covered(job)]
        seconds = {job: self._seconds(job) for job in left if self.required or job.size < SHORTEST}
        needed = set(filter(self._is_needed, seconds))
        stuck = self.claim.every_length and not all(self._is_certified(self._steps(job)) for job in self._sweep)
        if self._failed or stuck or any(seconds[job] > self.limit for job in needed):
            needed = set()
        self._left_out = {job for job in seconds if job not in needed and seconds[job] > IN_PASSING}
        return [job._replace(mode="words") for job in seconds if job not in self._left_out]

    def _is_needed(self, job: Job) -> bool:
        """A claim says nothing of its vacuous lengths, unless it speaks of every length."""
        return self.claim.every_length or self.finished[job].verdict == "proved"

    def _answer(self, job: Job) -> LengthResult:
        """The kernel's, on a length or on all from `SHORTEST` on."""
        steps = self.finished.get(self._steps(job)) if job.size >= SHORTEST or job.mode != "prove" else None
        words = self.finished.get(job._replace(mode="words")) if job.mode == "prove" else None
        for answer in (steps, words):
            if answer and (answer.certified or answer.internal_error):
                return answer
        whys = [answer.uncertified or answer.reason for answer in (steps, words) if answer]
        if job in self._left_out:
            whys.append("the kernel has not run the words, which are too many for the time")
        why = self._python or ("the claim as a whole is not proved" if self._failed else "; ".join(map(str, whys)))
        return LengthResult(job.size, "unknown", uncertified=why or "interrupted")

    def _marked(self, job: Job, result: LengthResult) -> LengthResult:
        answer = self._answer(job)
        if words := self.finished.get(job._replace(mode="words")):
            result = replace(result, seconds=round(result.seconds + words.seconds, 3))
        if answer.internal_error:
            return replace(result, verdict="unknown", certified=False, reason=answer.reason, internal_error=True)
        result = replace(result, certified=bool(answer.certified), uncertified=answer.uncertified)
        if answer.certified or result.verdict == "vacuous" or not self.required or self._python or self._failed:
            return result
        return replace(result, verdict="unknown", reason=f"not certified: {answer.uncertified}")

    def lengths(self) -> Results:
        """The search's results, with the kernel's answers in them."""
        return {**self._searched, **{job: self._marked(job, self._searched[job]) for job in self._held}}

    def concluded(self, result: ClaimResult) -> ClaimResult:
        """Of the claim's result from `lengths`."""
        if not self._held or self._failed:
            return result
        needed = [*(self._sweep if self.claim.every_length else ()), *filter(self._is_needed, self._held)]
        if missing := next((answer for answer in map(self._answer, needed) if not answer.certified), None):
            result = replace(result, certified=False, uncertified=missing.uncertified)
            # The search's rules for windows and for decoding are not trusted for every length.
            untrusted = any(own.generate or any(x.window for x in own.heads.values()) for own in self._models)
            if (
                missing.internal_error
                or (untrusted and self.claim.every_length)
                or (self.required and not self._python)
            ):
                reason = missing.reason or f"not certified: {missing.uncertified}"
                return replace(result, verdict="unknown", method=None, reason=reason)
        elif result.verdict == "tested":
            return replace(result, certified=False, uncertified="it has lengths that are only tested; give --n")
        return replace(result, certified=True) if result.verdict == "proved" and not missing else result

    def certificate(self, proofs: Mapping[Job, Sequence[str]]) -> str:
        """Of a certified claim, from the proofs that the kernel has accepted."""
        from ahat.check.document import certificate

        jobs = [self._steps(job) if self._is_covered(job) else job._replace(mode="words") for job in self._held]
        order = {counts: k for k, counts in enumerate(self.claim.sweep)}
        jobs = sorted(set(jobs), key=lambda job: (order[job.loops, job.padding], job.mode != "words", job.size))
        texts = [text for job in jobs if self._is_certified(job) for text in proofs[job]]
        return certificate(self.checker.statement(self._sweep[0]), texts)
