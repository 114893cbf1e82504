"""Random models and claims through every engine, against the reference. Exits 1 on any disagreement.

python benchmarks/differential.py [--first SEED] [--models COUNT] [--every SHARE] [--kind KIND]

Each seed gives one model and ten claims. tests/campaign.py makes them.
"""

import argparse
import gc
import multiprocessing
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from campaign import MODELS, Trial, bundled_claims

SEEDS_PER_PROCESS = 50  # terms are never freed


class OutOfTime(BaseException):
    pass


def _stop(*_):
    raise OutOfTime


def attempt(seeds, options):
    sys.setrecursionlimit(20_000)
    gc.set_threshold(100_000)
    signal.signal(signal.SIGPROF, _stop)
    tally, start = Counter(), time.process_time()
    for seed in seeds:
        trial = Trial(seed, options.every, options.kind)
        try:
            signal.setitimer(signal.ITIMER_PROF, options.timeout, 0.5)
            try:
                trial.run()
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except OutOfTime:
            tally["models", "left at the time limit"] += 1
        except Exception:
            tally["all", "disagreements"] += 1
            print(f"seed {seed}", traceback.format_exc(limit=-4)[-3000:], flush=True)
        tally += trial.tally
    tally["all", "CPU seconds"] += round(time.process_time() - start)
    return tally


def report(tally):
    cases = sum(count for (row, _), count in tally.items() if row == "reference")
    print(f"\n{cases} cases, {tally['all', 'disagreements']} disagreements")
    for row in sorted({row for row, _ in tally}):
        print(f"{row:22}", ", ".join(f"{name} {count}" for (own, name), count in sorted(tally.items()) if own == row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--models", type=int, default=2100)
    parser.add_argument("--every", type=float, default=0.1, help="of the false claims that speak of all lengths")
    parser.add_argument("--kind", choices=MODELS, help="only such models")
    parser.add_argument("--timeout", type=float, default=3, help="CPU seconds for each model")
    options = parser.parse_args()
    seeds, tally = range(options.first, options.first + options.models), Counter()
    bundled_claims()
    gc.freeze()
    try:
        for start in range(0, len(seeds), SEEDS_PER_PROCESS):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                tally += pool.submit(partial(attempt, seeds[start : start + SEEDS_PER_PROCESS], options)).result()
            print(f"up to seed {seeds[: start + SEEDS_PER_PROCESS][-1]}: {tally['all', 'CPU seconds']} s", flush=True)
    finally:
        report(tally)
    return int(tally["all", "disagreements"] > 0)


if __name__ == "__main__":
    sys.exit(main())
