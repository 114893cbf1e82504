"""`ahat check --n all` beside the proof of a single length. Each is the whole command, with its start-up."""

from pathlib import Path

from harness import Row, check, main

WEIGHTS = Path(__file__).resolve().parent / "weights"
DEPTH = "count(j: j <= i and Q_a(j)) - count(j: j <= i and Q_b(j))"
DYCK = f"count(i: Q_a(i)) = count(i: Q_b(i)) and forall i. {DEPTH} >= 0"


def compared(what, arguments, n, seconds=None):
    for sizes, target in (("all", seconds), (n, None)):
        measured, claims = check(*arguments, "--n", sizes, "--jobs", 1, seconds=300)
        verdicts = {claim["verdict"] for claim in claims}
        met = verdicts == {"proved"} and (target is None or measured.within(target))
        title = what if sizes == "all" else f"  at n = {n} alone"
        yield Row(title, f"{'/'.join(verdicts)} in {measured}", f"{target} s" if target else "proved", met)


def unhinted(_):
    """From the weights alone."""
    formulas = {"majority": "most i. Q_a(i)", "dyck": DYCK, "counted-symbol": "Q_b(count(i: Q_a(i)))"}
    for name, formula in formulas.items():
        yield from compared(name, [WEIGHTS / f"{name}.ahat.json", "--formula", formula], 256, 5)
    yield from compared("parity, formula", ["parity", "--formula", "bit(count(i: Q_1(i)), 1)"], 64, 5)
    yield from compared("parity, regex", ["parity", "--regex", "0*1(0|10*1)*"], 64, 5)
    yield from compared("remainder by a count", ["--claim", "gadgets.divide[remainder]"], 32)


def lemmas(_):
    """With hints."""
    yield from compared("Lemma 7", ["--claim", "circuit.output"], 12, 120)
    yield from compared("Lemma 2, two variables", ["--claim", "logic.unmasked[reuse]"], 16)
    yield from compared("Lemma 2, two variables, causal", ["--claim", "logic.causal[reuse]"], 8)
    yield from compared("Lemma 1, the live block is attended to", ["--claim", "causal.selection[attends]"], 4)


if __name__ == "__main__":
    main(__doc__, [unhinted, lemmas])
