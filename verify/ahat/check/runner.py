"""From claims to results."""

import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import inf
from pathlib import Path

from ahat.check import certificates, every_length, machine
from ahat.check.cache import Cache, versions
from ahat.check.certification import Certification
from ahat.check.evidence import with_evidence
from ahat.check.jobs import TOO_MANY_CALLS, Checker, Done, Job, Options
from ahat.check.results import ClaimResult, Cost, Counterexample, LengthResult, Results, overall
from ahat.check.settings import Settings as Settings
from ahat.check.workers import CUT_OFF, Stopped, run_jobs
from ahat.claims.arguments import limit_sweep
from ahat.claims.claim import Claim
from ahat.claims.inner import InnerProperty
from ahat.errors import InputError, Undecided, located
from ahat.transformer.model import weights
from ahat.transformer.readable import show_numerics
from ahat.transformer.text import make_folder, write_text
from ahat.transformer.validate import validate
from ahat.transformer.words import read_input

DEFAULT_TIMEOUT = 300.0
SEARCH_SHARE = 0.2  # of the time limit, once more, to test where a proof gave up
TRACE_SECONDS = 30.0
UNFINISHED = "the certificate was not finished"
STAGE_SHARE = 0.8  # of the time that a claim has left for every length, so that later stages get some

# Hears how many of how many jobs are done, several times a second.
Progress = Callable[[int, int], None]


def run(
    claims: Sequence[Claim], settings: Settings, origins: Sequence[Sequence[str]] = (), progress: Progress | None = None
) -> Results:
    """`origins` are, for each claim, the arguments of `ahat check` that name it. Ctrl-C keeps what is finished."""
    certificates.prepare(settings.certify)
    work = Work(claims, settings)
    settings.require_use(work.claims)
    return certificates.write(settings.certify, *work.check(origins, progress or (lambda *_: None)))


def _sized(claim: Claim, settings: Settings) -> Claim:
    """With `input`, `n` are the sizes at which to look for that word."""
    if settings.input is None or settings.n is not None:
        return settings.sized(claim)
    own = [size for field in ("n", "tested", "thorough", "thorough_tested") for size in claim.sizes(field)]
    if claim.over.members and own:
        return replace(claim, n=own)  # at another size, the members may be too many to list
    with located(claim.title):
        length = len(read_input(settings.input, weights(claim.model).alphabet))
    # A strategy is for testing only, so it adds no word of another length to a size that is just proved.
    drawn = [*claim.sizes("tested"), *claim.sizes("thorough_tested")] if claim.over.strategy else []
    return replace(claim, n=[*(own if claim.over.lengths else drawn), length])


def _proof_of(job: Job) -> Job:
    return job._replace(size=0, mode="every")


class Work:
    """The jobs of one run, in their stages and under their clocks. Making it finds the mistakes in the claims."""

    def __init__(self, given: Sequence[Claim], settings: Settings) -> None:
        self.given, self.settings = given, settings
        self.claims = claims = [_sized(claim, settings).frozen() for claim in given]
        # The engines rely on these rules, and weights that were built in Python have met no reader yet.
        for model, title in {id(own): (own, claim.title) for claim in claims[::-1] for own in claim.models}.values():
            with located(title):
                validate(model)
        options = Options(settings.backend, settings.samples, settings.seed, settings.smtlib is not None)
        self.checker = Checker(claims, options)
        self.jobs = dict.fromkeys(job for index in range(len(claims)) for job in _jobs(self.checker, index, settings))
        self.finished: dict[Job, LengthResult] = {}
        self.cache = Cache(claims, options) if settings.cache and settings.smtlib is None else None
        self.limits = [settings.timeout or claim.timeout or DEFAULT_TIMEOUT for claim in claims]
        # A size that is asked for has the claim's time limit to itself. The jobs that "all" brings share one.
        self.left = list(self.limits)
        self.asked = [{*claim.sizes("n"), *claim.sizes("tested")} for claim in claims]
        self.proofs: dict[Job, Sequence[str]] = {}
        self.costs: dict[Job, Cost] = {}  # of the jobs that were stopped

    def check(self, origins: Sequence[Sequence[str]], progress: Progress) -> tuple[Results, list[str | None]]:
        """The results, and the text of each claim's certificate."""
        self.progress, interrupted = progress, False
        try:
            self._search()
            self._trace()
            self._stage([job for own in self._certifications for job in own.by_steps()])
            self._stage([job for own in self._certifications for job in own.by_words()])
        except (KeyboardInterrupt, Undecided):  # the latter: a cluster was lost
            interrupted = True
        outcomes, texts = [], []
        for k, (kernel, given) in enumerate(zip(self._certifications, self.given, strict=True)):
            results = kernel.lengths()
            if origins:
                results = {job: _with_replay(result, given, origins[k]) for job, result in results.items()}
            outcome = kernel.concluded(_claim_result(kernel.claim, results, self.settings.unasked(given)))
            outcomes.append(with_evidence(outcome, given))
            texts.append(kernel.certificate(self.proofs) if outcome.certified and kernel.required else None)
        return Results(outcomes, versions(), interrupted), texts

    @cached_property
    def _certifications(self) -> list[Certification]:
        """One for each claim, once the search has ended."""
        searched: list[dict[Job, LengthResult]] = [{} for _ in self.claims]
        for job in self.jobs:
            searched[job.claim][job] = self.finished.get(job) or _unknown(job, "interrupted")
        return [
            Certification(self.checker, k, own, self.finished, self.settings.certify is not None, self.limits[k])
            for k, own in enumerate(searched)
        ]

    def _search(self) -> None:
        self._stage([job for job in self.jobs if job.mode != "every"])
        # A proof for every length can take a minute to fail, so none is tried for a claim that is already refuted.
        refuted = self._refuted()
        proofs = [job for job in self.jobs if job.mode == "every" and job.claim not in refuted]
        self._stage(proofs)
        for sizes, seconds in every_length.SEARCH if proofs else ():
            self._stage([job for job in self._further(proofs, sizes) if _has_a_run(self.checker, job)], seconds)
        self._sample_undecided()

    def _trace(self) -> None:
        """Looks for the causes of each surprising refutation, on its shortest word. No verdict depends on it."""
        shortest: dict[int, tuple[Job, Counterexample]] = {}
        for job in self.jobs if self.settings.trace else ():
            found = self.finished[job].counterexample if job in self.finished else None
            wanted = self.claims[job.claim].expect == "holds" or job.mode == "replay"
            if found and wanted and (job.claim not in shortest or len(found.input) < len(shortest[job.claim][1].input)):
                shortest[job.claim] = job, found
        traces = {
            job._replace(mode="trace", size=self.finished[job].n, word=tuple(found.input)): (job, found)
            for job, found in shortest.values()
        }
        try:
            self._stage(list(traces), TRACE_SECONDS)
        finally:
            for trace, (job, found) in traces.items():
                del self.jobs[trace]
                if result := self.finished.pop(trace, None):
                    traced = result.counterexample or replace(found, remarks=[f"not traced: {result.reason}"])
                    self.finished[job] = replace(
                        self.finished[job], counterexample=replace(traced, minimal=found.minimal)
                    )

    def _refuted(self) -> set[int]:
        return {job.claim for job, result in self.finished.items() if result.verdict == "refuted"}

    def _further(self, proofs: Sequence[Job], stage: range | None) -> Iterator[Job]:
        lengths: dict[Job, list[LengthResult]] = defaultdict(list)
        for job, result in self.finished.items():
            # Past a function's limit a length costs nothing, and samples may refute it.
            if (job.mode == "prove" or result.verdict == "refuted") and result.reason != TOO_MANY_CALLS:
                lengths[_proof_of(job)].append(result)
        for proof in proofs:
            for n in every_length.further(self.finished[proof], lengths[proof], stage):
                yield proof._replace(size=n, mode="prove")

    def _sample_undecided(self) -> None:
        """Where a proof gave up, samples may still refute the claim. If they do not, it stays unknown."""
        refuted = self._refuted()
        tests = [
            job._replace(mode="test")
            for job, result in self.finished.items()
            if job.mode == "prove" and result.verdict == "unknown"
            if not result.internal_error and job.claim not in refuted
        ]
        tests = [job for job in tests if job not in self.jobs]
        try:
            self._stage(tests, share=SEARCH_SHARE)
        finally:
            for job in tests:
                del self.jobs[job]
                if (result := self.finished.get(job)) and (result.counterexample or result.internal_error):
                    self.finished[job._replace(mode="prove")] = result

    def _stage(self, jobs: Sequence[Job], most_seconds: float = inf, share: float = 1) -> None:
        """A job gets at most `most_seconds`, and `share` of its claim's time limit.

        Nobody hears when a job starts, so a claim can be held to a deadline only while it has the workers to itself.
        Several claims therefore run side by side first, each job with a fixed part of the time that it shares. Those
        for which that was too little run again, one claim at a time.
        """
        self.jobs |= dict.fromkeys(jobs)
        seconds: dict[Job, float] = {}
        sharing: dict[int, list[Job]] = {}
        for job in jobs:
            done = self.cache.get(job) if job not in self.finished and self.cache is not None else None
            # Under --certify a gap means `unknown`, which is always tried again.
            if done and not (done.result.uncertified and self.settings.certify):
                self.finished[job], self.proofs[job] = done.result, done.proofs
            if job not in self.finished:
                seconds[job] = min(self.limits[job.claim] * share, most_seconds)
                unasked = job.mode in ("every", "steps") or job.size not in self.asked[job.claim]
                if unasked and job.mode not in ("replay", "trace") and self.claims[job.claim].every_length:
                    sharing.setdefault(job.claim, []).append(job)
        end = {index: self.left[index] * (1 - STAGE_SHARE) for index in sharing}  # what the stage must leave
        together = dict(seconds)
        for index, own in sharing.items():
            part = max(self.left[index], 0) * STAGE_SHARE / (2 * len(own) if own[1:] else 1)
            for job in own:
                together[job] = min(seconds[job], part)
                if own[1:] and len(sharing) == 1:
                    del together[job]
        stopped = self._run(together)
        for index, own in sharing.items():
            self.left[index] -= sum(self.finished[job].seconds for job in own if job in together)
            again = [job for job in own if job not in together or (job in stopped and together[job] < seconds[job])]
            late = {job: self._out_of_time(job) for job in again}
            for job in again:
                self.finished.pop(job, None)
            if own[1:] and again:
                start, allowed = time.monotonic(), self.left[index] - end[index]
                self._run({job: seconds[job] for job in again}, allowed)
                self.left[index] -= time.monotonic() - start
            self.finished |= {job: self._with_cost(job, own) for job, own in late.items() if job not in self.finished}

    def _run(self, seconds: Mapping[Job, float], in_all: float = inf) -> set[Job]:
        """Returns the jobs that ran out of their own time. Those still at work after `in_all` get no result."""
        if not seconds:
            return set()
        settings, start, waiting = self.settings, time.monotonic(), list(seconds.items())
        workers = max(min(settings.jobs or machine.workers(), len(waiting)), 1)
        memory = int(settings.memory * 2**30) if settings.memory else machine.memory() // workers
        if settings.scheduler is None:
            checker = self.checker
            running = run_jobs(checker, waiting, workers, memory, kind=checker.kind, alone=checker.alone, in_all=in_all)
        else:
            from ahat.check.cluster import run_on_cluster

            running = run_on_cluster(settings.scheduler, self.checker, waiting, settings.memory)
        late = set()
        with closing(running) as outcomes:
            for outcome in outcomes:
                if outcome is not None:
                    job, done = outcome
                    if isinstance(done, Stopped) and done.seen:
                        self.costs[job] = done.seen
                    if isinstance(done, Stopped) and done.reason == CUT_OFF.reason:
                        continue
                    self._keep(job, done, min(seconds[job], time.monotonic() - start))
                    timed_out = isinstance(done, Stopped) and done.reason.startswith("timed out")
                    if timed_out and (job.mode, self.finished[job].verdict) != ("every", "proved"):
                        late.add(job)
                self.progress(len(self.finished), len(self.jobs))
                if time.monotonic() - start > in_all:
                    break
        return late

    def _out_of_time(self, job: Job) -> LengthResult:
        late = Stopped("limit", f"timed out within the {self.limits[job.claim]:g} s for every length")
        unknown = _result(job, late, self.claims[job.claim])
        return replace(unknown, seconds=self.finished.get(job, unknown).seconds)

    def _with_cost(self, job: Job, result: LengthResult) -> LengthResult:
        """For a job that was stopped."""
        if result.verdict != "unknown" or result.internal_error:
            return result
        return replace(result, cost=self.costs.get(job) or self.checker.profile(job).so_far())

    def _keep(self, job: Job, done: Done | Stopped, most_seconds: float) -> None:
        claim, settings = self.claims[job.claim], self.settings
        result = _result(job, done, claim)
        if isinstance(done, Stopped):
            done = Done(result := replace(self._with_cost(job, result), seconds=round(most_seconds, 3)))
        elif self.cache is not None:
            self.cache.put(job, done)
        if settings.smtlib is not None and done.obligations:
            _export(Path(settings.smtlib), claim, job, done.obligations)
        elif settings.smtlib is not None and job.mode not in ("test", "trace") and result.verdict != "unknown":
            note = f"--smtlib has no obligation for what was decided by {result.method or 'an empty family'}"
            result = replace(result, notes=[*result.notes, note])
        self.finished[job], self.proofs[job] = result, done.proofs


def _has_a_run(checker: Checker, job: Job) -> bool:
    """Nobody asked for this length, so it is no mistake if it is past a limit."""
    try:
        _check_lengths(checker, job)
    except InputError:
        return False
    return True


def _check_lengths(checker: Checker, job: Job) -> None:
    claim = checker.claims[job.claim]
    lengths = [len(job.word)] if job.mode == "replay" else claim.over.lengths_at(job.size)
    for model, n in product([checker.statement(job).model, *claim.models[1:]], lengths):
        model.check_positions(model.extent(n))


def _jobs(checker: Checker, index: int, settings: Settings) -> Iterator[Job]:
    """Mistakes in a claim, and lengths beyond the limits, are refused here, before any work."""
    claim = checker.claims[index]
    limit_sweep(len(claim.sweep) * max(len(claim.sizes("n")), len(claim.sizes("tested"))))
    for loops, padding in claim.sweep:
        proved = sorted({*claim.sizes("n"), *(every_length.SHORT if claim.every_length else ())})
        jobs = [Job(index, 0, "every", loops, padding)] if claim.every_length else []
        jobs += [Job(index, size, "prove", loops, padding) for size in proved]
        jobs += [Job(index, size, "test", loops, padding) for size in sorted(claim.sizes("tested"))]
        with located(claim.title):
            if settings.input is not None:
                word = read_input(settings.input, weights(claim.model).alphabet)
                jobs = [Job(index, len(word), "replay", loops, padding, word)]
            checker.statement(Job(index, 0, "prove", loops, padding))
            for job in jobs:
                _check_lengths(checker, job)
        yield from jobs


def _result(job: Job, done: Done | Stopped, claim: Claim) -> LengthResult:
    if isinstance(done, Done):
        return done.result
    last = "internal error: " * (done.kind == "bug") + done.reason.splitlines()[-1]
    if job.mode == "trace":
        return done.so_far if done.so_far and done.kind != "bug" else _unknown(job, last)
    if done.so_far is not None or (job.mode in ("words", "steps") and done.kind == "limit"):
        # What stops the writing of a certificate says nothing against the search's verdict.
        why = f"{UNFINISHED}: {last}"
        return replace(done.so_far or _unknown(job, done.reason), certified=False, uncertified=why)
    if done.kind == "input":
        at = "" if job.mode == "every" else f", n = {job.size}"
        raise InputError(f"{claim.title}{at}: {done.reason}")
    bug = done.kind == "bug"
    return replace(_unknown(job, f"internal error: {done.reason}" if bug else done.reason), internal_error=bug)


def _unknown(job: Job, reason: str) -> LengthResult:
    return LengthResult(job.size, "unknown", reason=reason, loops=job.loops, padding=job.padding)


def _export(folder: Path, claim: Claim, job: Job, scripts: Iterable[str]) -> None:
    make_folder(folder)
    sweep = "" if len(claim.sweep) == 1 else f"-sweep{claim.sweep.index((job.loops, job.padding))}"
    name = re.sub(r"\W+", "-", claim.title)[:60].strip("-")
    for k, script in enumerate(scripts):
        write_text(folder / f"{job.claim}-{name}-n{job.size}{sweep}-{k}.smt2", script)


def _with_replay(result: LengthResult, claim: Claim, origin: Sequence[str]) -> LengthResult:
    if (found := result.counterexample) is None:
        return result
    options = {
        "--loops": result.loops,
        "--padding": result.padding,
        "--n": result.n if claim.over.members or result.n != len(found.input) else None,
    }
    given = [str(part) for option, value in options.items() if value is not None for part in (option, value)]
    return replace(
        result,
        counterexample=replace(found, replay=shlex.join(["ahat", "check", *origin, *given, "--input", found.text])),
    )


def _contradicted(result: LengthResult, proof: str) -> LengthResult:
    return replace(result, internal_error=True, reason=f"internal error: this contradicts the proof {proof}")


def _strayed(claim: Claim, result: LengthResult) -> bool:
    """Without `lengths`, a proof is about the words as long as the size, but a strategy may draw others."""
    found, family = result.counterexample, claim.over
    return found is not None and not (family.lengths or family.members) and len(found.input) != result.n


def _lengths(claim: Claim, results: Mapping[Job, LengthResult], unasked: Collection[int]) -> Iterator[LengthResult]:
    """One result for each size and sweep. The default sizes end where a Python function has too many words."""
    if not any(job.mode == "prove" and own.verdict in ("proved", "refuted") for job, own in results.items()):
        unasked = ()
    kept = {job: own for job, own in results.items() if not (own.reason == TOO_MANY_CALLS and job.size in unasked)}
    for job, result in kept.items():
        if job.mode == "every" or (job.mode == "test" and job._replace(mode="prove") in kept):
            continue
        if job.mode == "prove" and (test := kept.get(job._replace(mode="test"))):
            if result.verdict in ("proved", "vacuous") and test.counterexample and not _strayed(claim, test):
                result = _contradicted(test, "for this length")
            elif result.verdict != "refuted" and (test.counterexample or test.internal_error):
                result = replace(test, internal_error=test.internal_error or result.internal_error)
            else:
                result = replace(result, samples=test.samples, seconds=result.seconds + test.seconds)
        proof = None if _strayed(claim, result) else kept.get(_proof_of(job))
        yield _contradicted(result, "for every length") if proof and every_length.contradicts(proof, result) else result


def _claim_result(claim: Claim, results: Mapping[Job, LengthResult], unasked: Collection[int]) -> ClaimResult:
    lengths = list(_lengths(claim, results, unasked))
    proofs = [result for job, result in results.items() if job.mode == "every"]
    model, verdict, reason = weights(claim.model), overall(lengths), None
    if proofs:
        verdict, reason = every_length.conclude(proofs, lengths)
        notes = [note for proof in proofs for note in proof.notes]
        lengths = sorted(lengths, key=lambda own: (claim.sweep.index((own.loops, own.padding)), own.n))
        failed = lengths[0].internal_error or any(proof.internal_error for proof in proofs)
        lengths[0] = replace(lengths[0], notes=[*lengths[0].notes, *notes], internal_error=failed)
    remarks = claim.says.remarks(model) if isinstance(claim.says, InnerProperty) else []
    return ClaimResult(
        name=claim.title,
        verdict=verdict,
        lengths=lengths,
        expect=claim.expect,
        statement="; ".join([claim.statement, *remarks, *show_numerics(model)]),
        model=model.name,
        alphabet=list(model.alphabet),
        family=claim.over.name,
        assumptions=claim.assumptions,
        cite=claim.cite,
        every_length=bool(proofs),
        method=proofs[0].method if proofs and verdict == "proved" else None,
        reason=reason if lengths else "no length was given",
        cost=next((proof.cost for proof in proofs if proof.cost and verdict == "unknown"), None),
    )
