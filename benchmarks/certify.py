"""What certificates cost, and how many of the bundled proofs get one."""

import os
from dataclasses import replace
from pathlib import Path

from ahat import verify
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
    """`--n all` for the bundled claims that have it, within three times what the checkout `--against` takes."""
    ours, theirs = [], []
    for claim in chosen(options):
        if claim.every_length or claim.thorough_every_length:
            arguments = "--claim", claim.name, "--n", "all", "--jobs", 1
            measured, (result,) = check(*arguments, "--certify", "certificates", seconds=600)
            ours.append(measured.cpu_seconds)
            figure = f"{'certified' if result.get('certified') else result.get('reason')} in {ours[-1]:.2f} s of CPU"
            if options.against:
                path = os.pathsep.join(str(options.against / own) for own in ("verify", "models", "specs"))
                theirs.append(check(*arguments, seconds=600, launcher=["env", f"PYTHONPATH={path}"])[0].cpu_seconds)
                figure += f", or {ours[-1] / theirs[-1]:.1f} times"
            met = bool(result.get("certified")) and (not theirs or ours[-1] <= 3 * theirs[-1])
            yield Row(claim.name, figure, f"{3 * theirs[-1]:.3g} s" if theirs else "certified", met)
            if result.get("certified"):
                yield rechecked(result, 60 if claim.name == LEMMA_7 else 10)
    yield Row(f"all {len(ours)}", f"{sum(ours):.0f} s of CPU" + f", against {sum(theirs):.0f}" * bool(theirs))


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
    against = {"type": lambda x: Path(x).resolve(), "metavar": "FOLDER", "help": "a checkout of 0.1.0, for `every`"}
    main(__doc__, [samples, lemma_7, every, share], claim=claim, against=against, timeout=timeout)
