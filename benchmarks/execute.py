"""The exact engine's speed."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ahat
from ahat.cli.targets import load_model
from ahat.floats.dense import threads
from ahat.transformer.file import from_json
from harness import Row, main

MODELS = ("parity", "dyck", "reverse", "doubling")
LONG = (*MODELS, "palindrome", str(Path(__file__).resolve().parent / "weights" / "flip-flop.ahat.json"))
OVER_DENSE = {16: 2, 256: 20, 4096: 100}
# Strings a second on one core of a like machine, good to about 2x. They are quoted, not measured here.
PEERS: dict[str, tuple[str, dict[int, float]]] = {
    "parity": ("Tracr (Lindner et al.)", {16: 203_000, 64: 13_400, 256: 325, 1024: 14}),
    "dyck": ("RASP-L (Zhou et al.)", {16: 14_500, 64: 1_360, 256: 91, 1024: 5.8}),
    "reverse": ("ALTA (Shaw et al.)", {16: 26_700, 64: 4_910, 256: 162, 1024: 11}),
}
API_TOKENS, COMMAND_TOKENS = 1 << 22, 1 << 25

# A process inherits its parent's peak memory, so a small one starts the command and reports on it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
seconds = time.perf_counter() - start if sys.argv[1] == "perf_counter" else used.ru_utime + used.ru_stime
print(seconds, used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
"""
THROUGH_API = """
import sys, time, tracemalloc, ahat
from ahat.cli.targets import load_model
clock, model, word, device = getattr(time, sys.argv[1]), load_model(sys.argv[2]), open(sys.argv[3]).read(), sys.argv[4]
ahat.run(model, word[:99], device)
start = clock()
ahat.Engine(model, device).run([word])
seconds = clock() - start
tracemalloc.start()
ahat.Engine(model, device).run([word])
print(seconds, tracemalloc.get_traced_memory()[1] / 1e9)
"""


class Setup(NamedTuple):
    device: str
    clock: Callable[[], float]
    cores: int  # that the dense baseline may use

    @staticmethod
    def of(options: Namespace) -> "Setup":
        timing = (time.process_time, 1) if options.cpu_time else (time.perf_counter, os.cpu_count() or 1)
        return Setup(options.device, *timing)


def random_inputs(model: ahat.Transformer, count: int, n: int) -> list[str]:
    alphabet = np.frombuffer("".join(model.alphabet).encode(), np.uint8)
    letters = np.random.default_rng(n).integers(len(alphabet), size=(count, n), dtype=np.uint8)
    return [row.tobytes().decode() for row in alphabet[letters]]


def best_time(setup: Setup, work: Callable[[], object]) -> float:
    def once() -> float:
        start = setup.clock()
        work()
        return setup.clock() - start

    return min(once() for _ in range(2))


def api_rate(model: ahat.Transformer, n: int, setup: Setup) -> float:
    """From strings to outputs with a new engine, so that deriving the terms counts."""
    inputs = random_inputs(model, API_TOKENS // n, n)
    return len(inputs) / best_time(setup, lambda: ahat.Engine(model, setup.device).run(inputs))


def dense_rate(model: ahat.Transformer, n: int, setup: Setup) -> float:
    inputs = random_inputs(model, max((1 << 16) // n // (1 + n // 2048), 2), n)
    work = partial(ahat.to_torch(model, "float64", device=setup.device, check=False).run, inputs)
    return len(inputs) / min(best_time(setup, threads(count)(work)) for count in {1, setup.cores})


def python(setup: Setup, script: str, *arguments: str) -> tuple[float, float]:
    """The seconds and gigabytes that a script prints."""
    call = [sys.executable, "-c", script, setup.clock.__name__, *arguments]
    printed = subprocess.run(call, stdout=subprocess.PIPE, check=True).stdout
    seconds, gigabytes = map(float, printed.split())
    return seconds, gigabytes


def command(model: str, inputs: list[str], setup: Setup) -> tuple[float, float]:
    """`ahat run --inputs --json`, from the start of the process to its end."""
    Path("inputs.txt").write_text("\n".join(inputs))
    arguments = "run", model, "--inputs", "inputs.txt", "--json", "--device", setup.device
    return python(setup, LAUNCHER, sys.executable, "-m", "ahat", *arguments)


def dense(options: Namespace) -> Iterator[Row]:
    """Strings a second, against the same weights in batched dense PyTorch float64 on its best number of cores."""
    setup = Setup.of(options)
    for name in MODELS:
        model = load_model(name)
        for n, target in OVER_DENSE.items():
            baseline, inputs = dense_rate(model, n, setup), random_inputs(model, COMMAND_TOKENS // max(n, 64), n)
            rates = {"API": api_rate(model, n, setup), "command": len(inputs) / command(name, inputs, setup)[0]}
            for route, rate in rates.items():
                figure = f"{rate:,.0f} against {baseline:,.1f}: {rate / baseline:,.1f}x"
                yield Row(f"{name}, n = {n}, {route}", figure, f"{target}x", rate >= target * baseline)


def peers(options: Namespace) -> Iterator[Row]:
    """Through the API, against the quoted rate of the fastest other tool."""
    setup = Setup.of(options)
    for name, (peer, quoted) in PEERS.items():
        for n, baseline in quoted.items():
            rate, target = api_rate(load_model(name), n, setup), 100 if n == 1024 else 2
            figure = f"{rate:,.0f} against {baseline:,}: {rate / baseline:,.1f}x"
            yield Row(f"{name}, n = {n}, {peer}", figure, f"{target}x", rate >= target * baseline)


def long(options: Namespace) -> Iterator[Row]:
    """One long input. The API's figures leave out the start of Python, and count only the memory of the run."""
    setup = Setup.of(options)
    for target in LONG:
        model = load_model(target)
        small, large = (
            {
                "command": command(target, random_inputs(model, 1, n), setup),
                "API": python(setup, THROUGH_API, target, "inputs.txt", setup.device),
            }
            for n in (100_000, 1_000_000)
        )
        for route, (seconds, gigabytes) in large.items():
            figure, met = f"{seconds:.2f} s, {gigabytes:.2f} GB", seconds <= 30 and gigabytes <= 4
            yield Row(f"{model.name}, 1,000,000 tokens, {route}", figure, "30 s, 4 GB", met)
            growth = seconds / small[route][0], gigabytes / small[route][1]
            yield Row("  from 100,000", "time {:.1f}x, memory {:.1f}x".format(*growth), "15x", max(growth) <= 15)


def unruly(options: Namespace) -> Iterator[Row]:
    """Weights that fit no rule: queries and keys are unrelated running means. Time is quadratic; memory is not."""
    setup = Setup.of(options)
    same = {name: {name: 1} for name in ("x", "y", "b")}
    head = {"query": [{"x": 1}, {"y": "1/7"}], "key": [{"y": 1, "b": "1/3"}, {"x": -2}], "write": {"got": {"b": 1}}}
    weights = {
        "format": "ahat/1",
        "alphabet": ["a", "b"],
        "embedding": {"$": {"u": 0, "v": 3}, "a": {"u": 1, "v": 1}, "b": {"u": -1, "b": 1}},
        "setup": [
            {
                "read": {"u": {"u": 1}, "v": {"v": 1}},
                "norm": "none",
                "heads": [{"write": {"x": {"u": 1}, "y": {"v": 1}}}],
            },
            {"read": same, "norm": "none", "heads": [head]},
        ],
        "readout": {"0": {"y": 1}, "1": {"got": 1}},
    }
    Path("unruly.ahat.json").write_text(json.dumps(weights))
    for n in (10_000, 40_000):
        seconds, gigabytes = command("unruly.ahat.json", random_inputs(from_json(weights), 1, n), setup)
        yield Row(f"n = {n:,}, command", f"{seconds:.1f} s, {gigabytes:.2f} GB", "1 GB", gigabytes <= 1)


if __name__ == "__main__":
    on_one_core = {"action": "store_true", "help": "count processor time on one core, for a busy machine"}
    main(__doc__, (dense, peers, long, unruly), device={"default": "cpu"}, cpu_time=on_one_core)
