"""What the benchmarks share: clocks, a way to measure the command, and a report that fails when a target is missed."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from ahat.cli.main import raise_limits

SAMPLE = 64  # words, from which the time for all is estimated


class Row(NamedTuple):
    """A row without a target is a baseline, or a figure for the record."""

    what: str
    figure: str
    target: str = ""
    met: bool = True


def cpu_seconds():
    """Of this process and the children that have ended."""
    return time.process_time() + sum(os.times()[2:4])


def timed(work):
    """The result, and the CPU seconds."""
    start = cpu_seconds()
    return work(), cpu_seconds() - start


def random_words(alphabet, n, count):
    random = Random(n)
    return [random.choices(alphabet, k=n) for _ in range(count)]


def every_word(engine, n, sample=SAMPLE):
    """The baseline of a proof: what the batch engine would take to run all words."""
    alphabet = engine.model.alphabet
    engine.run(random_words(alphabet, n, 1))
    words = random_words(alphabet, n, sample)
    seconds = timed(lambda: engine.run(words))[1] / sample * len(alphabet) ** n
    return Row("  running every word, estimated", f"{seconds:.2g} s")


def proof(what, claims, n, seconds=None, mode="prove"):
    """Some claims in this process, so without the start of the command."""
    from ahat.check.jobs import Checker, Job, Options

    checker = Checker([claim.frozen() for claim in claims], Options())
    jobs = [Job(k, n, mode, *counts) for k, claim in enumerate(claims) for counts in claim.sweep]
    verdicts, taken = timed(lambda: {checker(job).result.verdict for job in jobs})
    wanted = "proved" if mode == "prove" else "tested"
    met = verdicts == {wanted} and (seconds is None or taken <= seconds)
    return Row(what, f"{'/'.join(sorted(verdicts))} in {taken:.2f} s", f"{seconds} s" if seconds else wanted, met)


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def within(self, seconds):
        """The command never waits, so on an idle machine it would take no longer than its CPU time."""
        return min(self.seconds, self.cpu_seconds) <= seconds

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.gigabytes:.2f} GB"


def measure(*arguments, launcher=()):
    """A run of `ahat`. The memory is the peak of the command and its workers together."""
    start, cpu, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen([*launcher, sys.executable, "-m", "ahat", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children())))
        time.sleep(max(0.01, min((time.perf_counter() - start) / 100, 0.5)))
    if process.returncode not in (0, 1, 3):
        sys.exit(f"ahat {arguments[0]} exited with {process.returncode}")
    return Measured(time.perf_counter() - start, sum(os.times()[2:4]) - cpu, peak / 2**30)


def check(*arguments, seconds=120, launcher=()):
    """`ahat check` without the cache, and the claims of its results."""
    arguments += "--no-cache", "--timeout", seconds, "--json", "results.json"
    return measure("check", *arguments, launcher=launcher), json.loads(Path("results.json").read_text())["claims"]


def main(description, parts, **options):
    """Runs the chosen parts in an empty folder, and exits with 1 if a target is missed.

    A part takes the parsed options and yields rows. Each keyword here holds the arguments of one option.
    """
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(named)}; by default all")
    for name, arguments in options.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **arguments)
    given, missed = parser.parse_args(), False
    if unknown := set(given.parts) - set(named):
        parser.error(f"there is no part {unknown.pop()!r}")
    raise_limits()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in given.parts or named:
            print(f"\n{name}: {named[name].__doc__}" if named[name].__doc__ else f"\n{name}")
            for row in named[name](given):
                target = f"target {row.target}: {'met' if row.met else 'MISSED'}" if row.target else ""
                print(f"  {row.what:58} {row.figure:48} {target}".rstrip(), flush=True)
                missed |= not row.met
    sys.exit(int(missed))
