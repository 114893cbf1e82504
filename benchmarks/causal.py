"""The reach of `ahat causal`, in CPU seconds."""

from itertools import count

from ahat import Claim, Engine
from ahat.kernel import reference
from ahat_models.causal import to_causal
from ahat_models.causal.encoders import alarm, random_encoder, with_loops
from ahat_models.causal.printed import as_printed
from harness import Row, main, proof, random_words, timed

# The settings of `random_encoder`, and the length to prove.
REACH = {
    "2 unmasked layers": ({}, 8),
    "3 unmasked layers": ({"layers": 3}, 8),
    "2 mixed layers": ({"mixed": True}, 8),
    "2 unmasked layers with i/N": ({"position": True}, 8),
    "2 mixed layers, n blanks": ({"mixed": True, "padding": "n"}, 8),
    "1 mixed layer, then 1 looped log n times": ({"mixed": True, "loops": "clog2(n)"}, 8),
    "1 unmasked layer, looped 16 times": ({"layers": 1, "loops": 16}, 2),
    "1 mixed layer, looped 16 times": ({"layers": 1, "loops": 16, "mixed": True}, 2),
}
SECONDS, BASELINE_WORDS = 60, 2


def by_reference(encoder, decoder, n):
    """The time to run both models on every word, scaled up from a few."""
    words = random_words(encoder.alphabet, n, BASELINE_WORDS)
    _, seconds = timed(lambda: [reference.run(model, tuple(word)) for word in words for model in (encoder, decoder)])
    return seconds / len(words) * len(encoder.alphabet) ** n


def reach(options):
    """Random encoders against their causal forms."""
    for name, (settings, n) in REACH.items():
        for seed in range(options.seeds):
            decoder = to_causal(encoder := random_encoder(seed, **settings))
            yield proof(f"{name}, n = {n}, seed {seed}", [Claim(decoder, encoder)], n, SECONDS)
            yield Row("  the reference on every word, estimated", f"{by_reference(encoder, decoder, n):.0f} s")


def first_failure(constant):
    for loops in count(1):
        encoder = with_loops(alarm.build(), loops)
        if Engine(as_printed(encoder, constant=constant)).run(["a", "b"]) != Engine(encoder).run(["a", "b"]):
            return loops
    raise AssertionError


def constant(_):
    """The printed construction, with a fixed constant C."""
    for k in range(1, 6):
        yield Row(f"C = {10**k:,}", f"first fails at {first_failure(10**k)} loops")


if __name__ == "__main__":
    main(__doc__, (reach, constant), seeds={"type": int, "default": 3})
