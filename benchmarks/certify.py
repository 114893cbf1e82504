"""What certificates cost, and how many of the bundled proofs get one."""

from dataclasses import replace
from pathlib import Path

from ahat import verify
from ahat.check import every_length
from ahat.check.workers import with_deep_stack
from ahat.claims.claim import Statement
from ahat.cli.claims import bundled_claims, selected
from every_length import DYCK, WEIGHTS
from harness import Row, check, main, measure, timed

SAMPLES = {"majority": "most i. Q_a(i)", "dyck": DYCK, "counted-symbol": "Q_b(count(i: Q_a(i)))"}
LEMMA_7 = "circuit.output"


def chosen(options):
    claims = [claim for claim, _ in bundled_claims() if claim.expect == "holds"]
    return [claim for claim in claims if any(selected(claim.name, name) for name in options.claim or ["*"])]


def rechecked(result, seconds):
    file = Path("certificates", result["certificate"])
    measured = measure("recheck", file)
    what = f"  recheck alone, of {file.stat().st_size / 1e6:.2f} MB"
    return Row(what, str(measured), f"{seconds} s", measured.within(seconds))


def certified(what, arguments, seconds, to_recheck):
    measured, (result,) = check(*arguments, "--certify", "certificates", "--jobs", 1, seconds=600)
    figure = f"{'certified' if result.get('certified') else result.get('reason')} in {measured}"
    yield Row(what, figure, f"{seconds:.3g} s", bool(result.get("certified")) and measured.within(seconds))
    if result.get("certified"):
        yield rechecked(result, to_recheck)


def samples(_):
    """At n = 32, and at the default lengths."""
    for name, formula in SAMPLES.items():
        for n in ("32", "0..32"):
            arguments = WEIGHTS / f"{name}.ahat.json", "--formula", formula, "--n", n
            yield from certified(f"{name} at n = {n}", arguments, 60, 10)


def lemma_7(_):
    """At 12 tokens."""
    yield from certified("Lemma 7 at n = 12", ["--claim", LEMMA_7, "--n", 12], 300, 60)


def every(options):
    """`--n all` for the bundled claims that have it, within three times what it takes without the kernel."""
    for claim in chosen(options):
        if claim.every_length or claim.thorough_every_length:
            short = check("--claim", claim.name, "--n", "0..6", "--jobs", 1)[0].cpu_seconds
            statements = [Statement(claim.frozen(), *counts) for counts in claim.sweep]
            search = sum(timed(lambda x=x: with_deep_stack(lambda: every_length.attempt(x)))[1] for x in statements)
            arguments, to_recheck = ["--claim", claim.name, "--n", "all"], 60 if claim.name == LEMMA_7 else 10
            yield from certified(claim.name, arguments, 3 * (short + search), to_recheck)
            yield Row("  the short lengths and the search, without the kernel", f"{short + search:.2f} s of CPU")


def share(options):
    """Of the bundled proofs for one length, at their default sizes. A Python function's count as not certified."""
    claims = [replace(claim, every_length=False, tested=()) for claim in chosen(options) if claim.sizes("n")]
    results, seconds = timed(lambda: verify(claims, certify="certificates", cache=False, timeout=options.timeout))
    lengths = [length for own in results.claims for length in own.lengths if length.verdict != "vacuous"]
    for what, proofs in (("lengths", lengths), ("claims", results.claims)):
        count = sum(bool(own.certified) for own in proofs)
        yield Row(what, f"{count} of {len(proofs)}, or {count / len(proofs):.1%}", "90%", count >= 0.9 * len(proofs))
    yield Row("in all", f"{seconds:.0f} s of CPU")
    for own in results.claims:
        if not own.certified:
            yield Row(f"  {own.name}", str(own.uncertified or own.reason))


if __name__ == "__main__":
    claim = {"action": "append", "metavar": "NAME", "help": "only these bundled claims; * is a wildcard"}
    timeout = {"type": float, "default": 300, "metavar": "SECONDS", "help": "for each length of `share`"}
    main(__doc__, [samples, lemma_7, every, share], claim=claim, timeout=timeout)
