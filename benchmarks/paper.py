"""The reach of the sentence compiler and of connectivity, in CPU seconds."""

from functools import partial

import ahat
from ahat_models.sentences import compile_sentence
from ahat_specs.random_sentences import sentence
from harness import Row, every_word, main, proof, random_words, timed

PROOFS = ((False, 2, 32), (False, 3, 16), (True, 2, 12), (True, 3, 6))  # causal, variables, n


def needing(variables, seeds, causal=False):
    """For each seed, the first random sentence from there on that needs exactly so many variables."""
    for seed in seeds:
        for own in range(100 * seed, 100 * seed + 100):
            compiled = compile_sentence(text := sentence(own, variables), "ab", causal=causal)
            if compiled.variables == variables:
                yield own, text, compiled
                break


def proofs(options):
    for causal, variables, n in PROOFS:
        for seed, text, compiled in needing(variables, options.seeds, causal):
            kind, depth = "causal" if causal else "unmasked", len(compiled.model.setup)
            what = f"{kind}, k = {variables}, n = {n}, seed {seed}, {depth} sublayers"
            yield proof(what, [ahat.Claim(compiled, text)], n, 60)
            yield every_word(ahat.Engine(compiled), n)


def runs(options):
    """Three variables at n = 48. The outputs must be the sentence's."""
    words = random_words("ab", 48, 6)
    for seed, text, compiled in needing(3, options.seeds):
        engine, formula = ahat.Engine(compiled), ahat.FirstOrder(text, "ab")
        outputs, times = zip(*(timed(partial(engine.run, [word])) for word in words), strict=True)
        right = list(outputs) == [[str(int(formula.holds(word)))] for word in words]
        for what, seconds, target in (("the first input", times[0], 60), ("any further one", max(times[1:]), 0.1)):
            yield Row(f"seed {seed}: {what}", f"{seconds:.3f} s", f"{target} s", right and seconds <= target)


def connectivity(_):
    from ahat_specs.connectivity_spec import large, output

    yield proof("every graph on 8 vertices", [output], 8, 300)
    engine = ahat.Engine(output.model)
    graphs = [[*bits, "a", *"b" * 8] for bits in random_words("01", 64, 64)]
    engine.run(graphs[:1])
    seconds = timed(partial(engine.run, graphs))[1] / len(graphs) * 2**64 * 8**2
    yield Row("  running every graph, estimated", f"{seconds:.2g} s")
    yield proof("samples on 40 vertices", [large], 40, 300, "test")


if __name__ == "__main__":
    main(__doc__, (proofs, runs, connectivity), seeds={"nargs": "+", "type": int, "default": [0, 1, 2]})
