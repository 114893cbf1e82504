"""The reach of `ahat causal`, in CPU seconds and without the cache. Exits 1 if a claim is not proved.

python benchmarks/causal.py [reach] [constant] [--seeds 3]
"""

import argparse
import os
import random
import sys
from itertools import count

from ahat import Claim, Engine, reference, verify
from ahat_models.causal import to_causal
from ahat_models.causal.encoders import alarm, random_encoder, with_loops
from ahat_models.causal.printed import as_printed

# The settings of `random_encoder`, and the length to prove.
REACH = {
    "2 unmasked layers": ({}, 8),
    "2 mixed layers": ({"mixed": True}, 8),
    "2 unmasked layers with i/N": ({"position": True}, 8),
    "2 mixed layers, n blanks": ({"mixed": True, "padding": "n"}, 8),
    "1 mixed layer, then 1 looped log n times": ({"mixed": True, "loops": "clog2(n)"}, 8),
    "1 unmasked layer, looped 16 times": ({"layers": 1, "loops": 16}, 2),
    "1 mixed layer, looped 16 times": ({"layers": 1, "loops": 16, "mixed": True}, 2),
}
BASELINE_WORDS = 2


def cpu_seconds():
    return sum(os.times()[:4])


def by_reference(encoder, decoder, n):
    """The time to run both models on every word, scaled up from a few."""
    rng, start = random.Random(0), cpu_seconds()
    for _ in range(BASELINE_WORDS):
        word = tuple(rng.choices(encoder.alphabet, k=n))
        assert reference.run(encoder, word).output == reference.run(decoder, word).output
    return (cpu_seconds() - start) / BASELINE_WORDS * len(encoder.alphabet) ** n


def reach(seeds):
    print(f"{'random encoder':42} {'n':>2} {'verdict':8} {'slowest proof':>14} {'reference, estimated':>21}")
    proved = True
    for name, (settings, n) in REACH.items():
        verdicts, times, baselines = set(), [], []
        for seed in range(seeds):
            encoder, start = random_encoder(seed, **settings), cpu_seconds()
            decoder = to_causal(encoder)
            verdicts.add(verify(Claim(decoder, encoder, n=n), jobs=1, cache=False).claims[0].verdict)
            times.append(cpu_seconds() - start)
            baselines.append(by_reference(encoder, decoder, n))
        print(f"{name:42} {n:2} {'/'.join(verdicts):8} {max(times):12.1f} s {max(baselines):19.1f} s", flush=True)
        proved &= verdicts == {"proved"}
    return proved


def first_failure(constant):
    for loops in count(1):
        encoder = with_loops(alarm.build(), loops)
        if Engine(as_printed(encoder, constant=constant)).run(["a", "b"]) != Engine(encoder).run(["a", "b"]):
            return loops
    raise AssertionError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["reach", "constant"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if "constant" in options.parts:
        for constant in (10**k for k in range(1, 6)):
            print(f"C = {constant:,} first fails at {first_failure(constant)} loops", flush=True)
    return 0 if "reach" not in options.parts or reach(options.seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
