"""Whether what the language and the compilers build keeps its exact outputs in float64 and on a grid."""

import sys
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import ahat
import rasp_programs
from ahat import rasp
from ahat.errors import Undecided
from ahat_models import gadgets
from ahat_models.sentences import compile_sentence
from ahat_specs.random_sentences import sentence
from floating import Lawful, departures, some_words
from harness import Row, main

MOST_BITS = 44  # a finer grid would show the errors of the float64 that simulates it


def wrong_outputs(model, words, bits=None):
    model = ahat.weights(model)
    module = ahat.to_torch(model.rounded(bits) if bits else model, check=False)
    return module.run(words) != ahat.run_all(model, words)


def compared(what, make, count, n, wrong):
    """In float64 at length n, and on a grid of 38 bits at a quarter of that."""
    for size, bits in ((n, None), (max(n // 4, 3), 38)):
        failed, done = [], 0
        for seed in range(count):
            try:
                model = make(seed)
                failed += [seed] * bool(wrong(model, some_words(model, size, 3, seed), bits))
                done += 1
            except (ahat.InputError, Undecided):  # the compiler refuses it, or the exact run gives up
                continue
        figure = f"{len(failed)} of {done} wrong" + f": seeds {failed}" * bool(failed)
        yield Row(f"{what}, n = {size}, {f'{bits} bits' if bits else 'float64'}", figure, "0", not failed)


def constructions(options):
    """Random ones, compared in every channel at every position."""
    yield from compared("constructions", lambda seed: Lawful(Random(seed)).model, options.count, 64, departures)


def programs(options):
    """Random RASP programs, likewise."""

    def make(seed):
        return rasp.compile(rasp_programs.program(Random(seed), 1), rasp_programs.VOCAB)

    yield from compared("programs", make, options.count, 64, departures)


def sentences(options):
    """Random ones of two variables, by their outputs."""
    for causal in (False, True):

        def make(seed, causal=causal):
            return compile_sentence(sentence(seed, 2), "ab", causal=causal)

        yield from compared("causal" if causal else "unmasked", make, options.count // 10, 6, wrong_outputs)


def least_bits(model, words):
    return 1 + next((b for b in range(MOST_BITS, 0, -1) if wrong_outputs(model, words, b)), 0)


def bits(_):
    """The least bits from which on each gadget's construction was right on 16 sampled words, at n = 2, 8 and 32."""
    for name, gadget in vars(gadgets).items():
        if isinstance(gadget, ahat.Construction):
            yield Row(name, ", ".join(str(least_bits(gadget, some_words(gadget, n, 16))) for n in (2, 8, 32)))


if __name__ == "__main__":
    count = {"type": int, "default": 200, "help": "of constructions and of programs; a tenth as many sentences"}
    main(__doc__, [constructions, programs, sentences, bits], count=count)
