"""`ahat check --n all` beside the proof of a single length, in CPU seconds. Exits 1 if a claim is not proved.

python benchmarks/every_length.py [NAME]...
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

WEIGHTS = Path(__file__).parent / "weights"
DEPTH = "count(j: j <= i and Q_a(j)) - count(j: j <= i and Q_b(j))"
DYCK = f"count(i: Q_a(i)) = count(i: Q_b(i)) and forall i. {DEPTH} >= 0"
# The arguments of `ahat check`, and the single length.
CLAIMS = {
    "majority": ([WEIGHTS / "majority.ahat.json", "--formula", "most i. Q_a(i)"], 256),
    "dyck": ([WEIGHTS / "dyck.ahat.json", "--formula", DYCK], 256),
    "counted-symbol": ([WEIGHTS / "counted-symbol.ahat.json", "--formula", "Q_b(count(i: Q_a(i)))"], 256),
    "parity": (["parity", "--formula", "count(i: Q_1(i)) % 2 = 1"], 64),
    "parity-regex": (["parity", "--regex", "0*1(0|10*1)*"], 64),
    "division": (["--claim", "gadgets.divide[remainder]"], 32),
    "lemma-7": (["--claim", "circuit.output"], 12),
    "lemma-2": (["--claim", "logic.unmasked[reuse]"], 16),
    "lemma-2-causal": (["--claim", "logic.causal[reuse]"], 8),
    "lemma-1": (["--claim", "causal.selection[attends]"], 4),
}


def timed(arguments, sizes):
    """The whole command, with its start-up. The status is 0 only for a proof."""
    command = [sys.executable, "-m", "ahat", "check", *arguments, "--n", str(sizes), "--jobs", "1", "--no-cache"]
    start = sum(os.times()[2:4])
    status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    return sum(os.times()[2:4]) - start, status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CLAIMS), help=", ".join(CLAIMS))
    names, proved = parser.parse_args().names, True
    if unknown := set(names) - set(CLAIMS):
        parser.error(f"there is no claim {unknown.pop()!r}; they are {', '.join(CLAIMS)}")
    for name in names:
        arguments, n = CLAIMS[name]
        cells = []
        for sizes in ("all", n):
            seconds, status = timed(arguments, sizes)
            cells.append(f"n = {sizes:>3}: {seconds:5.1f} s" + (f", exit status {status}" if status else ""))
            proved &= status == 0
        print(f"{name:16}", *cells, sep="   ", flush=True)
    return int(not proved)


if __name__ == "__main__":
    sys.exit(main())
