"""From claims to results."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, Literal

import psutil

from ahat.check import every_length
from ahat.check.cache import Cache, versions
from ahat.check.evidence import with_evidence
from ahat.check.jobs import Checker, Done, Job, Options
from ahat.check.results import ClaimResult, LengthResult, Results, overall
from ahat.check.workers import Stopped, run_jobs
from ahat.claims.arguments import limit_sweep
from ahat.claims.claim import Claim, Sizes
from ahat.claims.outputs import SameAs
from ahat.errors import InputError, Undecided, authors_code
from ahat.prove.solver import BackendName
from ahat.transformer.model import weights
from ahat.transformer.text import StrPath, make_folder, write_text
from ahat.transformer.words import read_input

DEFAULT_TIMEOUT = 300.0
SEARCH_SHARE = 0.2  # of the time limit, once more, to test where a proof gave up


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to check. `n` and `tested` replace the claims' own sizes, and `input` tries that one word instead."""

    n: Sizes | Literal["all"] | None = None
    tested: Sizes | None = None
    thorough: bool = False
    input: str | None = None
    timeout: float | None = None  # seconds for each length
    memory: float | None = None  # gigabytes for each worker
    jobs: int | None = None
    backend: BackendName = "auto"
    samples: int | None = None
    seed: int = 0
    cache: bool = True
    smtlib: StrPath | None = None
    scheduler: str | None = None  # the address of a dask.distributed cluster, in place of local workers


# Hears how many of how many jobs are done, several times a second.
Progress = Callable[[int, int], None]


def run(
    claims: Sequence[Claim], settings: Settings, origins: Sequence[Sequence[str]] = (), progress: Progress | None = None
) -> Results:
    """`origins` are, for each claim, the arguments of `ahat check` that name it. Ctrl-C keeps what is finished."""
    given, claims = claims, [_sized(claim, settings).frozen() for claim in claims]
    checker = Checker(claims, Options(settings.backend, settings.samples, settings.seed, settings.smtlib is not None))
    jobs = [job for index in range(len(claims)) for job in _jobs(checker, index, settings)]
    finished: dict[Job, LengthResult] = {}
    interrupted, show = False, progress or (lambda *_: None)
    try:
        _finish(checker, [job for job in jobs if job.mode != "every"], settings, finished, show)
        # A proof for every length can take a minute to fail, so none is tried for a claim that is already refuted.
        refuted = _refuted(finished)
        if unbounded := [job for job in jobs if job.mode == "every" and job.claim not in refuted]:
            _finish(checker, [*finished, *unbounded], settings, finished, show)
        for stage, seconds in every_length.SEARCH:
            if further := [job for proof in unbounded for job in _further(checker, proof, finished, stage)]:
                jobs += further
                _finish(checker, [*finished, *further], settings, finished, show, most_seconds=seconds)
        _search_undecided(checker, settings, finished)
    except (KeyboardInterrupt, Undecided):  # the latter: a cluster was lost
        interrupted = True
    lengths: list[list[LengthResult]] = [[] for _ in claims]
    proofs: list[list[LengthResult]] = [[] for _ in claims]
    for job in jobs:
        result = finished.get(job) or _unknown(job, "interrupted")
        if job.mode == "every":
            proofs[job.claim].append(result)
            continue
        if (proof := finished.get(job._replace(size=0, mode="every"))) and every_length.contradicts(proof, result):
            result = replace(
                result, internal_error=True, reason="internal error: this contradicts the proof for every length"
            )
        lengths[job.claim].append(_with_replay(result, job, origins[job.claim]) if origins else result)
    outcomes = [_claim_result(*parts) for parts in zip(claims, lengths, proofs, strict=True)]
    return Results(list(map(with_evidence, outcomes, given)), versions(), interrupted)


def _sized(claim: Claim, settings: Settings) -> Claim:
    if settings.n is not None or settings.tested is not None:
        changes: dict[str, Any] = {} if settings.n is None else {"n": settings.n, "every_length": False}
        return replace(claim, tested=() if settings.tested is None else settings.tested, **changes)
    if not settings.thorough:
        return claim
    return replace(
        claim,
        n=claim.sizes("n") + claim.sizes("thorough"),
        tested=claim.sizes("tested") + claim.sizes("thorough_tested"),
        every_length=claim.every_length or claim.thorough_every_length,
    )


def _further(checker: Checker, proof: Job, finished: dict[Job, LengthResult], stage: range | None) -> list[Job]:
    lengths = [result for job, result in finished.items() if job._replace(size=0, mode="every") == proof != job]
    jobs = [proof._replace(size=size, mode="prove") for size in every_length.further(finished[proof], lengths, stage)]
    return [job for job in jobs if job not in finished and _has_a_run(checker, job)]


def _has_a_run(checker: Checker, job: Job) -> bool:
    """Nobody asked for this length, so it is no mistake if it is past a limit."""
    try:
        _check_lengths(checker, job)
    except InputError:
        return False
    return True


def _check_lengths(checker: Checker, job: Job) -> None:
    claim = checker.claims[job.claim]
    models = [checker.statement(job).model, *([weights(claim.says.model)] if isinstance(claim.says, SameAs) else [])]
    with authors_code():
        lengths = [len(job.word)] if job.mode == "replay" else claim.over.lengths_at(job.size)
    for model, n in ((model, n) for model in models for n in lengths):
        model.check_positions(model.extent(n))


def _jobs(checker: Checker, index: int, settings: Settings) -> Iterator[Job]:
    """Mistakes in a claim, and lengths beyond the limits, are refused here, before any work."""
    claim = checker.claims[index]
    limit_sweep(len(claim.sweep) * max(len(claim.sizes("n")), len(claim.sizes("tested"))))
    for loops, padding in claim.sweep:
        proved = sorted({*claim.sizes("n"), *(every_length.SHORT if claim.every_length else ())})
        jobs = [Job(index, 0, "every", loops, padding)] if claim.every_length else []
        jobs += [Job(index, size, "prove", loops, padding) for size in proved]
        jobs += [Job(index, size, "test", loops, padding) for size in sorted({*claim.sizes("tested")} - {*proved})]
        try:
            if settings.input is not None:
                word = read_input(settings.input, weights(claim.model).alphabet)
                size = claim.sizes("n")[0] if settings.n is not None and claim.sizes("n") else len(word)
                jobs = [Job(index, size, "replay", loops, padding, word)]
            checker.statement(Job(index, 0, "prove", loops, padding))
            for job in jobs:
                _check_lengths(checker, job)
        except InputError as error:
            raise InputError(f"{claim.name or weights(claim.model).name}: {error}") from None
        yield from jobs


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _finish(
    checker: Checker,
    jobs: list[Job],
    settings: Settings,
    finished: dict[Job, LengthResult],
    progress: Progress,
    time_share: float = 1,
    most_seconds: float = inf,
) -> None:
    cache = Cache(list(checker.claims), checker.options) if settings.cache and settings.smtlib is None else None
    if cache is not None:
        finished.update((job, result) for job in jobs if job not in finished and (result := cache.get(job)))
    limits = [settings.timeout or claim.timeout or DEFAULT_TIMEOUT for claim in checker.claims]
    waiting = [
        (job, min(limits[job.claim] * time_share, most_seconds)) for job in dict.fromkeys(jobs) if job not in finished
    ]
    workers = max(min(settings.jobs or _cores(), len(waiting)), 1)
    memory = int(settings.memory * 2**30 if settings.memory else psutil.virtual_memory().total * 0.8 / workers)
    if settings.scheduler is None:
        running = run_jobs(checker, waiting, workers, memory, kind=checker.kind)
    else:
        from ahat.check.cluster import run_on_cluster

        running = run_on_cluster(settings.scheduler, checker, waiting, settings.memory)
    with closing(running) as outcomes:  # type: ignore[type-var]
        for outcome in outcomes:
            if outcome is not None:
                job, done = outcome
                finished[job] = _result(job, done, checker.claims[job.claim])
                if cache is not None:
                    cache.put(job, finished[job])
                if settings.smtlib is not None and isinstance(done, Done):
                    _export(Path(settings.smtlib), checker.claims[job.claim], job, done.obligations)
            progress(len(finished), len(jobs))


def _refuted(finished: dict[Job, LengthResult]) -> set[int]:
    return {job.claim for job, result in finished.items() if result.verdict == "refuted"}


def _search_undecided(checker: Checker, settings: Settings, finished: dict[Job, LengthResult]) -> None:
    """Where a proof gave up, samples may still refute the claim. If they do not, it stays unknown."""
    refuted = _refuted(finished)
    undecided = [
        job._replace(mode="test")
        for job, result in finished.items()
        if job.mode == "prove"
        and result.verdict == "unknown"
        and not result.internal_error
        and job.claim not in refuted
    ]
    tested: dict[Job, LengthResult] = {}
    if undecided:
        _finish(checker, undecided, settings, tested, lambda *_: None, SEARCH_SHARE)
    finished.update((job._replace(mode="prove"), own) for job, own in tested.items() if own.verdict == "refuted")


def _result(job: Job, done: Done | Stopped, claim: Claim) -> LengthResult:
    if isinstance(done, Done):
        return done.result
    if done.kind == "input":
        at = "" if job.mode == "every" else f", n = {job.size}"
        raise InputError(f"{claim.name or weights(claim.model).name}{at}: {done.reason}")
    bug = done.kind == "bug"
    return replace(_unknown(job, f"internal error: {done.reason}" if bug else done.reason), internal_error=bug)


def _unknown(job: Job, reason: str) -> LengthResult:
    return LengthResult(job.size, "unknown", reason=reason, loops=job.loops, padding=job.padding)


def _export(folder: Path, claim: Claim, job: Job, scripts: Iterable[str]) -> None:
    make_folder(folder)
    sweep = "" if len(claim.sweep) == 1 else f"-sweep{claim.sweep.index((job.loops, job.padding))}"
    name = re.sub(r"\W+", "-", claim.name or weights(claim.model).name)[:60].strip("-")
    for k, script in enumerate(scripts):
        write_text(folder / f"{job.claim}-{name}-n{job.size}{sweep}-{k}.smt2", script)


def _with_replay(result: LengthResult, job: Job, origin: Sequence[str]) -> LengthResult:
    if (found := result.counterexample) is None:
        return result
    options = {
        "--loops": job.loops,
        "--padding": job.padding,
        "--n": job.size if job.size != len(found.input) else None,
    }
    given = [str(part) for option, value in options.items() if value is not None for part in (option, value)]
    return replace(
        result,
        counterexample=replace(found, replay=shlex.join(["ahat", "check", *origin, *given, "--input", found.text])),
    )


def _claim_result(claim: Claim, lengths: list[LengthResult], proofs: list[LengthResult]) -> ClaimResult:
    model, verdict, reason = weights(claim.model), overall(lengths), None
    if proofs:
        verdict, reason = every_length.conclude(proofs, lengths)
        notes = [note for proof in proofs for note in proof.notes]
        lengths = sorted(lengths, key=lambda own: (claim.sweep.index((own.loops, own.padding)), own.n))
        failed = lengths[0].internal_error or any(proof.internal_error for proof in proofs)
        lengths[0] = replace(lengths[0], notes=[*lengths[0].notes, *notes], internal_error=failed)
    return ClaimResult(
        name=claim.name or model.name,
        verdict=verdict,
        lengths=lengths,
        expect=claim.expect,
        statement=claim.statement,
        model=model.name,
        alphabet=list(model.alphabet),
        family=claim.over.name,
        assumptions=claim.assumptions,
        cite=claim.cite,
        every_length=bool(proofs),
        method=proofs[0].method if proofs and verdict == "proved" else None,
        reason=reason if lengths else "no length was given",
    )
