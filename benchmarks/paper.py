"""The reach of the compilers and of connectivity, in CPU seconds, with each target. Exits 1 if one is missed.

python benchmarks/paper.py [proofs] [runs] [connectivity] [--seeds 0 1 2]

Beside a proof stands what running every word would take, from the engine's speed on a sample in the same process.
"""

import argparse
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from typing import Any, Literal

import ahat
from ahat.check.jobs import Checker, Job, Options
from ahat_models.sentences import compile_sentence
from ahat_specs.random_sentences import sentence

PROOFS = ((False, 2, 32), (False, 3, 16), (True, 2, 12), (True, 3, 6))  # causal, variables, n
Row = tuple[str, float, float, bool]  # what was measured, seconds, the target, and whether the result was right


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def checked(claim: ahat.Claim, size: int, mode: Literal["prove", "test"] = "prove") -> tuple[float, str]:
    seconds, done = timed(lambda: Checker([claim.frozen()], Options())(Job(0, size, mode, None, None)))
    return seconds, done.result.verdict


def words(n: int, count: int) -> list[list[str]]:
    random = Random(n)
    return [random.choices("ab", k=n) for _ in range(count)]


def needing(variables: int, seeds: Sequence[int], causal: bool = False) -> Iterator[tuple[int, str, Any]]:
    """For each seed, the first random sentence from there on that needs exactly so many variables."""
    for seed in seeds:
        for own in range(100 * seed, 100 * seed + 100):
            compiled = compile_sentence(text := sentence(own, variables), "ab", causal=causal)
            if compiled.variables == variables:
                yield own, text, compiled
                break


def proofs(seeds: Sequence[int]) -> Iterator[Row]:
    for causal, variables, n in PROOFS:
        for seed, text, compiled in needing(variables, seeds, causal):
            seconds, verdict = checked(ahat.Claim(compiled, text), n)
            engine = ahat.Engine(compiled)
            engine.run(words(n, 1))
            every_word = timed(partial(engine.run, words(n, 64)))[0] / 64 * 2**n
            kind, depth = "causal" if causal else "unmasked", len(compiled.model.setup)
            what = f"{kind}, k = {variables}, n = {n}, seed {seed}, {depth} sublayers (every word: {every_word:.2g} s)"
            yield what, seconds, 60, verdict == "proved"


def runs(seeds: Sequence[int]) -> Iterator[Row]:
    for seed, text, compiled in needing(3, seeds):
        engine, formula = ahat.Engine(compiled), ahat.FirstOrder(text, "ab")
        times, outputs = zip(*(timed(partial(engine.run, [word])) for word in words(48, 6)), strict=True)
        right = list(outputs) == [[str(int(formula.holds(word)))] for word in words(48, 6)]
        yield f"k = 3, n = 48, seed {seed}: the first input", times[0], 60, right
        yield f"k = 3, n = 48, seed {seed}: the slowest further input", max(times[1:]), 0.1, right


def connectivity(seeds: Sequence[int]) -> Iterator[Row]:
    from ahat_specs.connectivity_spec import large, output

    seconds, verdict = checked(output, 8)
    yield "connectivity, every graph on 8 vertices", seconds, 300, verdict == "proved"
    seconds, verdict = checked(large, 40, "test")
    yield "connectivity, samples on 40 vertices", seconds, 300, verdict == "tested"


def main() -> int:
    parts = {part.__name__: part for part in (proofs, runs, connectivity)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options, missed = parser.parse_args(), False
    sys.setrecursionlimit(20_000)
    print(platform.platform())
    for part in options.parts or parts:
        for what, seconds, target, right in parts[part](options.seeds):
            status = "WRONG" if not right else "ok" if seconds <= target else "MISSED"
            missed |= status != "ok"
            print(f"{what:<80} {seconds:8.3f} s of {target:<4} {status}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
