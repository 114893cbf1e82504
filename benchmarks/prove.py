"""The prover's reach, through the command and without the cache. Exits 1 if a target is missed.

python benchmarks/prove.py [reach] [late] [start] [gadgets] [exported] [--baseline-seconds 30]
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
PREFIX = "count(j: j <= i and Q_{}(j))"
DYCK = f"count(i: Q_a(i)) = count(i: Q_b(i)) and forall i. {PREFIX.format('a')} >= {PREFIX.format('b')}"
REACH = {
    "majority": ("most i. Q_a(i)", 1024),
    "dyck": (DYCK, 256),
    "counted-symbol": ("Q_b(count(i: Q_a(i)))", 128),
}
SECONDS, GIGABYTES, START_SECONDS = 30, 2, 0.5
EXPORTED = {
    "palindrome": ("--formula", "forall i. Q_a(i) <-> Q_a(n + 1 - i)", "--n", "128"),
    "doubling": ("--regex", "0*1(0|10*1)*", "--n", "64"),
}


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.gigabytes:.2f} GB"


def cpu_of_children():
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def measure(*arguments):
    """The memory is the peak of the command and its workers together."""
    start, cpu, peak = time.perf_counter(), cpu_of_children(), 0
    process = psutil.Popen([sys.executable, "-m", "ahat", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children())))
        time.sleep(max(0.01, min((time.perf_counter() - start) / 100, 0.5)))
    if process.returncode not in (0, 1, 3):
        sys.exit(f"ahat {arguments[0]} exited with {process.returncode}")
    return Measured(time.perf_counter() - start, cpu_of_children() - cpu, peak / 2**30)


def check(*arguments, seconds=4 * SECONDS):
    measured = measure("check", *arguments, "--no-cache", "--timeout", seconds, "--json", "results.json")
    return measured, json.loads(Path("results.json").read_text())["claims"]


def weights(name):
    return HERE / "weights" / f"{name}.ahat.json"


def baseline(method, name, seconds):
    """The last of the lengths 1, 2, ... that is finished within some CPU time."""
    with psutil.Popen([sys.executable, HERE / "baselines.py", method, name], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            if sum(process.cpu_times()[:2]) > seconds:
                process.kill()
            time.sleep(0.05)
        return f"n = {done[-1].decode()}" if (done := process.stdout.read().split()) else "nothing"


def reach(options):
    for name, (formula, n) in REACH.items():
        measured, (claim,) = check(weights(name), "--formula", formula, "--n", n)
        met = claim["verdict"] == "proved" and measured.seconds <= SECONDS and measured.gigabytes <= GIGABYTES
        yield f"{name}, n = {n}", f"{claim['verdict']} in {measured}", met
        measured, (claim,) = check(weights(name), "--formula", formula, "--n", "0..64")
        yield "  n = 0..64", f"{claim['verdict']} in {measured}", claim["verdict"] == "proved"
        for method, title in (("enumerate", "running every input"), ("z3", "the weights in Z3's reals")):
            seconds = options.baseline_seconds
            yield f"  {title}", f"reaches {baseline(method, name, seconds)} in {seconds:g} s of CPU", True


def late(_):
    data = json.loads(weights("majority").read_text())
    data["setup"][0]["heads"][0]["write"]["surplus"]["B"] = "-501/500"
    Path("biased.ahat.json").write_text(json.dumps(data))
    for n, wanted in ((1000, None), (1001, ["a"] * 501 + ["b"] * 500)):
        measured, (claim,) = check("biased.ahat.json", "--formula", REACH["majority"][0], "--n", n)
        found = claim["lengths"][0].get("counterexample", {}).get("input")
        met = found == wanted and claim["verdict"] != "unknown" and measured.seconds <= SECONDS
        yield f"majority with b at -501/500, n = {n}", f"{claim['verdict']} in {measured}", met


def start(_):
    for title, arguments in (("ahat --help", ["--help"]), ("ahat run", ["run", weights("dyck"), "aabbab", "--json"])):
        best = min((measure(*arguments) for _ in range(5)), key=lambda measured: measured.seconds)
        yield f"{title}, best of 5", str(best), best.seconds <= START_SECONDS


def gadgets(_):
    """One run for all, in which each length has a worker to itself and reports its own time."""
    _, claims = check("--claim", "gadgets", "--thorough")
    for claim in claims:
        longest = max(claim["lengths"], key=lambda length: length["n"])
        met = longest["verdict"] == "proved" and longest["seconds"] <= SECONDS
        yield f"{claim['name']}, n = {longest['n']}", f"{longest['verdict']} in {longest['seconds']:.1f} s", met


def exported(_):
    for name, arguments in EXPORTED.items():
        measure("export", name, "-o", "exported.ahat.json")
        (original, _), (loaded, (claim,)) = check(name, *arguments), check("exported.ahat.json", *arguments)
        met = claim["verdict"] == "proved" and loaded.cpu_seconds <= 1.25 * original.cpu_seconds
        yield f"{name}, n = {arguments[-1]}", f"original {original}; exported {loaded}", met


def report(parts, options):
    """Runs the chosen parts in an empty folder. The status is 1 if a target is missed."""
    print(f"{platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}")
    missed = False
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in options.parts or parts:
            for title, figure, met in parts[name](options):
                print(f"{title:60} {figure}{'' if met else '  MISSED'}", flush=True)
                missed |= not met
    return int(missed)


def main():
    parts = {part.__name__: part for part in (reach, late, start, gadgets, exported)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--baseline-seconds", type=float, default=SECONDS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    return report(parts, options)


if __name__ == "__main__":
    sys.exit(main())
