"""Checks the claims of several files side by side, each in its host, as one run with one limit on workers."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple

from ahat.check import cache, machine, runner, workers
from ahat.check.hosts import Host, script_at, tell
from ahat.check.results import ClaimResult, Results
from ahat.check.runner import Progress, Settings
from ahat.check.specs import prepare_workers
from ahat.claims.claim import Claim, Statement
from ahat.errors import InputError
from ahat.transformer.model import Transformer, weights

SPARE_HOSTS = 16  # that wait for a worker, having read their claims

Named = tuple[Claim, list[str]]  # with the arguments that name it


class Source(NamedTuple):
    """Where some claims come from."""

    home: Path | None  # the user's file whose code they need
    load: Callable[[], tuple[list[str], list[Named]]]  # the names of all its claims, and the claims to check
    key: object = None  # all that decides what `load` gives. No key can hold all that a user's Python may depend on


class Checked(NamedTuple):
    results: Results
    models: list[Transformer]  # if they were asked for


def run(
    sources: Sequence[Source], settings: Settings, progress: Progress, vet: Callable[[list[str]], None], models: bool
) -> Checked:
    """`vet` sees the names of all claims as soon as they are known."""
    if len(sources) == 1 and sources[0].home is None:
        return _check(sources[0], settings, models, progress, vet)
    jobs = settings.jobs or machine.workers()
    slots = workers._CONTEXT.Semaphore(0) if len(sources) > 1 and settings.scheduler is None else None
    hosts: list[Host] = []
    with ExitStack() as stack:
        live: list[Host] = []
        opened = vetted = False
        try:
            while live or len(hosts) < len(sources):
                reading = sum("ready" not in host.news for host in live)
                if len(hosts) < len(sources) and reading < jobs and len(live) < jobs + SPARE_HOSTS:
                    source, own = sources[len(hosts)], _share(settings, sources, len(hosts), jobs)
                    hosts.append(stack.enter_context(Host(script_at(source.home or Path()), slots)))
                    hosts[-1].ask(_check, source, own, models)
                    live.append(hosts[-1])
                    continue
                # Mistakes are refused before any work, so no host starts while a file is still being read.
                if slots and not opened and not reading:
                    opened = True
                    for _ in range(jobs):
                        slots.release()
                wait([host.pipe for host in live], workers.POLL)
                for host in [host for host in live if host.answered()]:
                    live.remove(host)
                    host.close()
                if not vetted and (vetted := sum("names" in host.news for host in hosts) == len(sources)):
                    vet([name for host in hosts for name in host.news["names"]])
                counts = [host.news.get("progress", (0, 0)) for host in hosts]
                progress(sum(done for done, _ in counts), sum(total for _, total in counts))
        except KeyboardInterrupt:
            for host in live:
                host.interrupt()
            if not any("ready" in host.news for host in hosts):
                raise
    news = [host.news for host in hosts] + [{}] * (len(sources) - len(hosts))
    parts = [
        own.get("answer") or _unchecked(own.get("ready", [str(s.home)])) for own, s in zip(news, sources, strict=True)
    ]
    claims = [claim for part in parts for claim in part.results.claims]
    results = Results(claims, cache.versions(), any(part.results.interrupted for part in parts))
    return Checked(results, [model for part in parts for model in part.models])


def _share(settings: Settings, sources: Sequence[Source], index: int, jobs: int) -> Settings:
    """One source's settings. Its code may change the working folder, and others may have claims of the same names."""
    if settings.smtlib is not None:
        own = f"{index}-{(sources[index].home or Path('bundled')).stem}" if len(sources) > 1 else ""
        settings = replace(settings, smtlib=Path(settings.smtlib, own).absolute())
    if len(sources) > 1 and settings.memory is None and settings.scheduler is None:
        settings = replace(settings, memory=machine.memory() / jobs / 2**30)
    return settings


def _find_mistakes(claims: Sequence[Claim]) -> None:
    for claim in claims:
        try:
            Statement(claim, *claim.sweep[0])
        except InputError as error:
            raise InputError(f"{claim.name}: {error}") from None


def _unchecked(names: list[str]) -> Checked:
    claims = [ClaimResult(name, "unknown", [], "holds", "", "", [], "", [], "", reason="interrupted") for name in names]
    return Checked(Results(claims, {}, interrupted=True), [])


def _check(
    source: Source,
    settings: Settings,
    models: bool,
    progress: Progress = lambda *counts: tell("progress", counts),
    vet: Callable[[list[str]], None] = lambda names: tell("names", names),
) -> Checked:
    key = None
    if source.key is not None and settings.cache and settings.smtlib is None and not models:
        key = source.key, replace(settings, jobs=None, timeout=None, memory=None, scheduler=None)
    if results := cache.recall(key, Results):
        return Checked(results, [])
    names, named = source.load()
    vet(names)
    claims = [claim for claim, _ in named]
    prepare_workers(source.home, claims)
    if workers.slots:
        _find_mistakes(claims)
    tell("ready", [claim.name for claim in claims])
    with workers.slots or nullcontext():
        progress(0, 0)
        results = runner.run(claims, settings, [origin for _, origin in named], progress)
    verdicts = [verdict for claim in results.claims for verdict in (claim.verdict, *(n.verdict for n in claim.lengths))]
    if not results.interrupted and "unknown" not in verdicts:
        cache.keep(key, results)
    return Checked(results, [weights(claim.model) for claim in claims] if models else [])
