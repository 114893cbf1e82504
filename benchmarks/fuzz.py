"""Damaged inputs through the command, each in a process with limits. Exits 1 on a crash or a run past a limit.

python benchmarks/fuzz.py [KIND...] [--first SEED] [--cases COUNT]

tests/fuzz.py makes the inputs. The files of each case that fails are kept in a folder that is named.
"""

import argparse
import gc
import os
import resource
import shlex
import shutil
import signal
import sys
import tempfile
from collections import Counter
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import fuzz
from ahat.cli.main import raise_limits, status_of

MEMORY = 2**30  # resident
ADDRESSES = 3 * 2**30  # the cap; libraries reserve more than they use
MODULES = ["check.runner", "execute.engine", "report.html", "report.explorer.page", "report.explorer.table"]


def attempt(arguments, seconds):
    """The exit status, or what went wrong."""
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESSES, ADDRESSES))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 5))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open("printed.txt", "w", errors="replace") as file, redirect_stdout(file), redirect_stderr(file):
            status = status_of(arguments)
        os._exit(status)
    _, ended, usage = os.wait4(child, 0)
    status = os.waitstatus_to_exitcode(ended)
    if usage.ru_maxrss * 1024 > MEMORY or b"unknown: out of memory" in Path("printed.txt").read_bytes():
        return "past the memory limit"
    if status == -signal.SIGXCPU:
        return "past the time limit"
    return status if 0 <= status <= 3 else "crashed"


def warm():
    """What is imported and built here need not be in every case."""
    for name in MODULES:
        __import__(f"ahat.{name}")
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        status_of(["compile", "true", "--alphabet", "a,b"])
        status_of(["check", "doubling", "--regex", "1", "--input", "1", "--no-cache"])
    gc.freeze()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(fuzz.COMMANDS))
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--cases", type=int, default=500, help="of each kind")
    parser.add_argument("--seconds", type=int, default=10, help="of CPU time for a case")
    options = parser.parse_args()
    raise_limits()
    warm()
    failed = False
    for kind in options.kinds:
        tally = Counter()
        for seed in range(options.first, options.first + options.cases):
            with chdir(folder := tempfile.mkdtemp(prefix=f"fuzz-{kind}-{seed}-")):
                arguments = fuzz.command(kind, seed)
                outcome = attempt(arguments, options.seconds)
            tally[outcome if isinstance(outcome, str) else f"exit {outcome}"] += 1
            if isinstance(outcome, str):
                failed = True
                print(f"{folder}: {outcome}: ahat {shlex.join(arguments)!r:.200}", flush=True)
            else:
                shutil.rmtree(folder)
        print(f"{kind}: " + ", ".join(f"{outcome}: {count}" for outcome, count in sorted(tally.items())), flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
