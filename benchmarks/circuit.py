"""The reach of the proof of Lemma 7, through the command and without the cache."""

import random
from collections import Counter

import ahat
from ahat.kernel import reference
from ahat.kernel.reference import Memory
from ahat_models.circuit import circuit
from ahat_models.serialisation import instances, parse
from ahat_specs import circuit_spec
from ahat_specs.mutants import mutant
from harness import Row, check, main, timed

REACH = {"0..16": 30, "33": 600}  # seconds
LISTED = 16
MUTANT_SIZES, MUTANT_ROUNDS, MUTANT_SECONDS = (5, 7), 2, 120


def reach(_):
    for sizes, target in REACH.items():
        measured, (claim,) = check("--claim", "circuit.output", "--n", sizes, seconds=600)
        met = claim["verdict"] == "proved" and measured.within(target) and measured.gigabytes <= 8
        yield Row(f"circuit.output, n = {sizes}", f"{claim['verdict']} in {measured}", f"{target} s, 8 GB", met)
    words = list(instances(LISTED))
    sample, engine = random.Random(0).sample(words, 2000), ahat.Engine(circuit)
    engine.run(sample[:1])
    seconds = timed(lambda: engine.run(sample))[1] * len(words) / len(sample)
    yield Row(f"  running the {len(words):,} instances of {LISTED} tokens, estimated", f"{seconds:.0f} s of CPU")


def inner(_):
    for name, claim in vars(circuit_spec).items():
        if isinstance(claim, ahat.Claim) and claim.thorough and name != "output":
            n = max(claim.thorough)
            measured, (result,) = check("--claim", f"circuit.{name}", "--n", n, seconds=claim.timeout or 300)
            verdict = result["verdict"]
            yield Row(f"circuit.{name}, n = {n}", f"{verdict} in {measured}", "proved", verdict == "proved")


def large(_):
    measured, (claim,) = check("--claim", "circuit.large", "--test", 200, seconds=circuit_spec.large.timeout or 300)
    verdict, samples = claim["verdict"], claim["lengths"][0].get("samples")
    yield Row("circuit.large, 200 gates", f"{verdict} in {measured}; {samples}", "tested", verdict == "tested")


def fate(model):
    """Each size is tried until one is not proved. The reference runs every instance of a size that is."""
    claim = ahat.Claim(model, f"value[{MUTANT_ROUNDS}](last_gate) = 1", over=circuit_spec.by_tokens)
    memory = Memory()
    for n in MUTANT_SIZES:
        (result,) = ahat.verify(claim, n=n, timeout=MUTANT_SECONDS, jobs=1, cache=False).claims
        if result.verdict != "proved":
            return "internal error" if result.lengths[0].internal_error else result.verdict
        for word in instances(n):
            (bits, parsed), (*_, (_, stream)) = parse(word), reference.stages(model, word, memory)
            expected = parsed.evaluate(bits) is True and parsed.depth <= MUTANT_ROUNDS
            if reference.read_out(model, model.extent(n), stream) != str(int(expected)):
                return "proved, but wrong"
    return "proved, and right"


def mutants(options):
    original, fates = circuit.variant(rounds=str(MUTANT_ROUNDS)).build(), Counter()
    for seed in range(options.mutants):
        change, model = mutant(original, seed)
        fates[own := fate(model)] += 1
        yield Row(f"{seed}: {change}", own, "no wrong verdict", own in ("refuted", "unknown", "proved, and right"))
    yield Row(f"{options.mutants} mutants", "; ".join(f"{count} {own}" for own, count in fates.most_common()))


if __name__ == "__main__":
    main(__doc__, (reach, inner, large, mutants), mutants={"type": int, "default": 45})
