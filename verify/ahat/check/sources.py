"""Checks the claims of several files side by side, each in its host, as one run with one limit on workers."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain, repeat
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from ahat.check import cache, certificates, machine, runner, workers
from ahat.check.hosts import Host, script_at, tell
from ahat.check.results import ClaimResult, Results
from ahat.check.runner import Progress, Settings
from ahat.check.specs import prepare_workers
from ahat.claims.claim import Claim
from ahat.errors import InputError
from ahat.kernel import syntax

SPARE_HOSTS = 16  # that wait for a worker, having read their claims

Named = tuple[Claim, list[str]]  # with the arguments that name it


class Source(NamedTuple):
    """Where some claims come from."""

    home: Path | None  # the user's file whose code they need
    load: Callable[[], tuple[list[str], list[Named]]]  # the names of all its claims, and the claims to check


class Checked(NamedTuple):
    results: Results
    certificates: list[str | None]  # the text of each claim's


def run(sources: Sequence[Source], settings: Settings, progress: Progress, vet: Callable[[list[str]], None]) -> Results:
    """`vet` sees the names of all claims as soon as they are known. Ctrl-C keeps what is finished."""
    certificates.prepare(settings.certify)
    if len(sources) == 1 and sources[0].home is None:
        parts = [_check(sources[0], settings, True, progress, vet)]
    else:
        parts = _in_hosts(sources, settings, progress, vet)
    claims = [claim for part in parts for claim in part.results.claims]
    results = Results(claims, cache.versions(), any(part.results.interrupted for part in parts))
    texts = [text for part in parts for text in part.certificates]
    return certificates.write(settings.certify, results, texts)


def _in_hosts(
    sources: Sequence[Source], settings: Settings, progress: Progress, vet: Callable[[list[str]], None]
) -> list[Checked]:
    jobs, alone, vetted = settings.jobs or machine.workers(), len(sources) == 1, False
    slots = None if alone or settings.scheduler else workers._CONTEXT.Semaphore(0)
    unreleased = jobs if slots else 0
    # Once, for all forks: the checker's digest, and the tables of the parser.
    cache.checker_digest()
    syntax.parse("true", "whole", "")
    live: list[Host] = []
    news: list[dict[str, Any]] = []  # of each host that has started
    try:
        while live or len(news) < len(sources):
            reading = sum("ready" not in host.news for host in live)
            if len(news) < len(sources) and reading < jobs and len(live) < jobs + SPARE_HOSTS:
                source = sources[len(news)]
                live.append(Host(script_at(source.home or Path()), slots))
                live[-1].ask(_check, source, _share(settings, sources, len(news), jobs), alone)
                news.append(live[-1].news)
                continue
            # Mistakes are refused before any work, so no host begins while a file is still being read.
            while slots and unreleased and not reading:
                slots.release()
                unreleased -= 1
            wait([host.pipe for host in live], workers.POLL)
            for host in [host for host in live if host.answered()]:
                live.remove(host)
                host.close()
            if not vetted and (vetted := sum("ready" in own for own in news) == len(sources)):
                vet([name for own in news for name in own["names"]])
                if all("unused" in own for own in news):
                    raise news[0]["unused"]
            counts = [own.get("progress", (0, 0)) for own in news]
            progress(sum(done for done, _ in counts), sum(total for _, total in counts))
    except KeyboardInterrupt:
        if not any("ready" in own for own in news):
            raise
        with suppress(KeyboardInterrupt):  # a second Ctrl-C does not wait for their answers
            for host in live:
                host.interrupt()
    finally:
        for host in live:
            host.close()
    return [
        own.get("answer") or _unchecked(own.get("ready", [str(source.home)]))
        for source, own in zip(sources, chain(news, repeat({})), strict=False)
    ]


def _share(settings: Settings, sources: Sequence[Source], index: int, jobs: int) -> Settings:
    """One source's settings. Its code may change the working folder, and others may have claims of the same names."""
    if settings.smtlib is not None:
        own = f"{index}-{(sources[index].home or Path('bundled')).stem}" if len(sources) > 1 else ""
        settings = replace(settings, smtlib=Path(settings.smtlib, own).absolute())
    if len(sources) > 1 and settings.memory is None and settings.scheduler is None:
        settings = replace(settings, memory=machine.memory() / jobs / 2**30)
    return settings


def _unchecked(names: list[str]) -> Checked:
    claims = [ClaimResult(name, "unknown", [], reason="interrupted") for name in names]
    return Checked(Results(claims, interrupted=True), [None] * len(claims))


def _check(
    source: Source,
    settings: Settings,
    alone: bool,
    progress: Progress = lambda *counts: tell("progress", counts),
    vet: Callable[[list[str]], None] = lambda names: tell("names", names),
) -> Checked:
    names, named = source.load()
    vet(names)
    work = runner.Work([claim for claim, _ in named], settings)
    prepare_workers(source.home, work.claims)
    try:
        settings.require_use(work.claims)
    except InputError as error:
        if alone:
            raise
        tell("unused", error)  # an option is refused only if no source has a use for it
    tell("ready", [claim.name for claim in work.claims])
    with workers.slots or nullcontext():
        progress(0, 0)
        results, texts = work.check([origin for _, origin in named], progress)
    return Checked(results, texts)
