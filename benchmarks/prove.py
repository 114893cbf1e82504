"""The prover's reach, through the command and without the cache."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from ahat.cli.claims import bundled_claims
from harness import Row, check, main, measure, proof

HERE = Path(__file__).resolve().parent
A, B, C, D = (f"count(j: j <= i and Q_{letter}(j))" for letter in "abcd")
BALANCED = "count(i: Q_a(i)) = count(i: Q_b(i))"
DYCK = f"{BALANCED} and forall i. {A} >= {B}"
REACH = {
    "majority": ("most i. Q_a(i)", 1024),
    "dyck": (DYCK, 256),
    "counted-symbol": ("Q_b(count(i: Q_a(i)))", 128),
}
# The weights, the formula, the length and the verdict.
VARIANTS = {
    "majority, with >= for >": ("majority", "count(i: Q_a(i)) >= count(i: Q_b(i))", 1024, "refuted"),
    "majority, with the count named": ("majority", "exists k. count(i: Q_a(i)) = k and 2 * k > n", 1024, "proved"),
    "dyck, by the depth": ("dyck", f"{BALANCED} and forall i. {A} - {B} >= 0", 256, "proved"),
    "dyck, one level too lax": ("dyck", f"{BALANCED} and forall i. {A} + 1 >= {B}", 256, "refuted"),
    "counted-symbol, off by one": ("counted-symbol", "Q_b(count(i: Q_a(i)) + 1)", 128, "refuted"),
    "shuffle-dyck": (
        "shuffle-dyck",
        f"{BALANCED} and count(i: Q_c(i)) = count(i: Q_d(i)) and forall i. {A} >= {B} and {C} >= {D}",
        256,
        "proved",
    ),
    "suffix-dyck": ("suffix-dyck", DYCK, 128, "proved"),
    "flip-flop": ("flip-flop", "Q_1(last(j: j <= i and not Q_r(j)))", 128, "proved"),
}
SECONDS, GIGABYTES, START_SECONDS = 30, 2, 0.5
EXPORTED = {
    "palindrome": ("--formula", "forall i. Q_a(i) <-> Q_a(n + 1 - i)", "--n", "128"),
    "doubling": ("--regex", "0*1(0|10*1)*", "--n", "64"),
}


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


def decided(title, file, formula, n, verdict="proved", word=None):
    measured, (claim,) = check(file, "--formula", formula, "--n", n)
    right = claim["verdict"] == verdict and (not word or claim["lengths"][0]["counterexample"]["input"] == word)
    met = right and measured.within(SECONDS) and measured.gigabytes <= GIGABYTES
    return Row(f"{title}, n = {n}", f"{claim['verdict']} in {measured}", f"{verdict}, {SECONDS} s, {GIGABYTES} GB", met)


def reach(options):
    """Weights without hints, beside what one would do without a prover."""
    for name, (formula, n) in REACH.items():
        yield from (decided(name, weights(name), formula, sizes) for sizes in (n, "0..64"))
        for method, title in (("enumerate", "running every input"), ("z3", "the weights in Z3's reals")):
            seconds = options.baseline_seconds
            yield Row(f"  {title}", f"reaches {baseline(method, name, seconds)} in {seconds:g} s of CPU")


def variants(_):
    """Other wordings, mistakes and weights."""
    for title, (name, *claim) in VARIANTS.items():
        yield decided(title, weights(name), *claim)


def late(_):
    """Majority with b's weight at -501/500."""
    data, file = json.loads(weights("majority").read_text()), Path("biased.ahat.json")
    data["setup"][0]["heads"][0]["write"]["surplus"]["B"] = "-501/500"
    file.write_text(json.dumps(data))
    yield decided("biased", file, REACH["majority"][0], 1000)
    yield decided("biased", file, REACH["majority"][0], 1001, "refuted", ["a"] * 501 + ["b"] * 500)


def tenfold(_):
    """Ten times the length, under ulimit -v. `measure` ends the benchmark at a crash."""
    capped = "sh", "-c", f'ulimit -v {GIGABYTES << 20}; exec "$@"', "sh"
    for name, (formula, n) in REACH.items():
        measured, (claim,) = check(weights(name), "--formula", formula, "--n", 10 * n, launcher=capped)
        met = claim["verdict"] in ("proved", "unknown")
        yield Row(f"{name}, n = {10 * n}", f"{claim['verdict']} in {measured}", "proved or unknown", met)


def start(_):
    """The best of five runs."""
    small = "check", weights("majority"), "--formula", REACH["majority"][0], "--n", 8, "--no-cache"
    for arguments, seconds in (
        (["--help"], START_SECONDS),
        (["run", weights("dyck"), "aabbab", "--json"], START_SECONDS),
        (small, 2),
    ):
        best = min((measure(*arguments) for _ in range(5)), key=lambda measured: measured.seconds)
        yield Row(f"ahat {arguments[0]}", str(best), f"{seconds} s", best.within(seconds))


def bundled(_):
    """`ahat check` with no target."""
    os.environ["AHAT_CACHE"] = str(Path("cache").resolve())
    for title, seconds in (("with an empty cache", 45), ("again", 2)):
        measured = measure("check", "--json", "results.json")
        claims = json.loads(Path("results.json").read_text())["claims"]
        met = measured.within(seconds) and all(claim["verdict"] != "unknown" for claim in claims)
        yield Row(f"{len(claims)} claims, {title}", str(measured), f"{seconds} s", met)


def gadgets(_):
    """Each claim at its largest size, in CPU seconds and without start-up."""
    for claim, _ in bundled_claims(["gadgets.*"]):
        n = max(claim.sizes("n") + claim.sizes("thorough"))
        yield proof(f"{claim.name}, n = {n}", [claim], n, SECONDS)


def exported(_):
    """A construction's exported weights, beside the construction."""
    for name, arguments in EXPORTED.items():
        measure("export", name, "-o", "exported.ahat.json")
        (original, _), (loaded, (claim,)) = check(name, *arguments), check("exported.ahat.json", *arguments)
        met = claim["verdict"] == "proved" and loaded.cpu_seconds <= 1.25 * original.cpu_seconds
        yield Row(f"{name}, n = {arguments[-1]}", str(original))
        yield Row("  exported", str(loaded), "1.25 times the CPU", met)


if __name__ == "__main__":
    parts = reach, variants, late, tenfold, start, bundled, gadgets, exported
    main(__doc__, parts, baseline_seconds={"type": float, "default": SECONDS})
