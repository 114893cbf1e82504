"""Verdicts and first counterexamples on random weights and claims, against trying every word in the kernel."""

import random
from contextlib import nullcontext
from dataclasses import replace
from math import inf
from unittest.mock import patch

import numpy as np
import pytest

import formulas
import small
import weights
from ahat import Claim
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.kernel import reference
from ahat.prove.bounded.prover import _Proof
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.solver import Solver
from claims import bundled_claims, inner_claims, mutant, with_hints


def lengths(model):
    return range(4 if len(model.alphabet) < 3 else 3)


def by_trial(model, holds, sizes):
    """`holds` says of a word whether the claim holds, or None if the claim does not speak of it."""
    for n in sizes:
        verdicts = {word: holds(word) for word in weights.words(model.alphabet, n)}
        wrong = [word for word, verdict in verdicts.items() if verdict is False]
        yield wrong[0] if wrong else "proved" if any(verdicts.values()) else "vacuous"


def judged(claim):
    statement = Statement(claim)

    def holds(word):
        judgement = judge(Instance(statement, len(word), len(word)), word)
        return not judgement.violation if judgement.applies else None

    return holds


def agrees(rng, claim, holds, sizes=None):
    """Under a random assumption, now and then, and on a random back end."""
    model, assumption = claim.model, None
    if rng.random() < 0.4:
        assumption = formulas.Generator(rng, model.alphabet).formula(2)
        claim = replace(claim, assume=assumption.text)
    sizes = sizes or lengths(model)
    wanted = by_trial(model, lambda w: holds(w) if not assumption or assumption.value(w, {}) else None, sizes)
    # On short words the solver's samples find every counterexample, which would hide a wrong proof.
    with patch.object(Solver, "_sampled", lambda *_: 0) if rng.random() < 0.7 else nullcontext():
        got = small.outcomes(claim, sizes, rng.choice(["auto", "auto", "auto", "sat", "bdd", "z3"]))
    assert got == list(wanted), (claim.says, claim.assume)


@pytest.mark.parametrize("route", ["tables", "enumeration"])
@pytest.mark.parametrize("seed", range(40))
def test_the_encoding_gives_the_references_output_on_every_word(route, seed):
    model = weights.model_from(seed)
    statement, size = Statement(Claim(model, model)), len(model.alphabet)
    for n in lengths(model):
        instance, words = Instance(statement, n, n), list(weights.words(model.alphabet, n))
        proof = _Proof(instance, [range(size)] * n, "auto", inf, enumerating=route == "enumeration")
        labels = proof._labels(model, statement.hints)
        letters = np.array(list(weights.words(range(size), n)), dtype=int).reshape(len(words), n)
        simulation = Simulation(proof.graph, len(words), letters.T.__getitem__)
        for k, word in enumerate(words):
            held = [label for cases in labels for label, guard in cases.items() if simulation.bits(guard) >> k & 1]
            assert (held if model.outputs_list else held[0]) == reference.run(model, word).output
            assert model.outputs_list or len(held) == 1


@pytest.mark.parametrize("seed", range(150))
def test_formulas_against_correct_models(seed):
    """Most random claims are false early. One that differs from a true claim in a random place is so only rarely."""
    rng = random.Random(seed)
    name = rng.choice(list(small.FORMULAS))
    model, generator = small.model(name), formulas.Generator(rng, ("a", "b"))
    f, g = generator.formula(4), generator.formula(3)
    claim = Claim(model, f"({small.FORMULAS[name]}) <-> ({f.text}) or ({g.text})")
    agrees(rng, claim, lambda word: bool(f.value(word, {}) or g.value(word, {})), (0, 1, 3, 5))


@pytest.mark.parametrize("seed", [*range(60), 5204])  # the last has sums with more values than there are words
def test_formulas_against_random_models(seed):
    rng, model = random.Random(seed), weights.model_from(seed)
    f = formulas.Generator(rng, model.alphabet).formula(3, ("i",) * model.outputs_list)

    def holds(word):
        wanted = [str(int(f.value(word, {"i": i + 1}))) for i in range(len(word) if model.outputs_list else 1)]
        return reference.run(model, word).output == (wanted if model.outputs_list else wanted[0])

    agrees(rng, Claim(model, f"i > 0 and ({f.text})" if model.outputs_list else f.text), holds)


@pytest.mark.parametrize("seed", range(60))
def test_linear_facts_about_counts(seed):
    """Counts of overlapping sets, of which some inequalities hold position by position and others nearly do."""
    rng, generator = random.Random(seed), formulas.Generator(random.Random(seed), ("a", "b"))
    bodies = [generator.formula(rng.randint(0, 2), ("i",)) for _ in range(2)]
    tests = {"({}) and ({})": all, "({}) or ({})": any, "({0})": lambda x: x[0], "not ({1})": lambda x: not x[1]}
    sides = [{test: rng.randint(-2, 2) for test in rng.sample(list(tests), rng.randint(1, 3))} for _ in range(3)]
    bounds, texts = [rng.randint(-2, 3) for _ in sides], [body.text for body in bodies]
    facts = [
        " + ".join(f"{c} * count(i: {test.format(*texts)})" for test, c in side.items()) + f" >= {bound}"
        for side, bound in zip(sides, bounds, strict=True)
    ]

    def holds(word):
        rows = [[body.value(word, {"i": i + 1}) for body in bodies] for i in range(len(word))]
        totals = [sum(c * tests[test](row) for row in rows for test, c in side.items()) for side in sides]
        return any(total >= bound for total, bound in zip(totals, bounds, strict=True))

    agrees(rng, Claim(small.raw(position={"out": "1"}), " or ".join(facts)), holds, (2, 6))


@pytest.mark.parametrize("seed", range(30))
def test_hints_never_change_a_verdict(seed):
    rng, model = random.Random(seed), weights.model_from(seed)
    other = mutant(rng, model)
    claim = Claim(with_hints(rng, model), other)
    agrees(rng, claim, lambda word: reference.run(model, word).output == reference.run(other, word).output)


@pytest.mark.parametrize("seed", range(50))
def test_equals_against_mutants(seed):
    rng, model = random.Random(seed), weights.model_from(seed)
    other = mutant(rng, model)
    agrees(
        rng, Claim(model, other), lambda word: reference.run(model, word).output == reference.run(other, word).output
    )


@pytest.mark.parametrize("seed", range(30))
def test_bundled_claims_on_mutants(seed):
    """Real constructions, whose hints and preconditions the mutation may or may not have broken."""
    rng = random.Random(seed)
    claim = rng.choice(bundled_claims())
    claim = replace(claim, model=replace(mutant(rng, claim.model), alphabet=claim.model.alphabet), explained_by=())
    agrees(rng, claim, judged(claim), lengths(claim.model)[-1:])


@pytest.mark.parametrize("seed", range(40))
def test_inner_claims(seed):
    rng, model = random.Random(seed), weights.model_from(seed)
    for claim in (Claim(model, claimed) for claimed in inner_claims(rng, model)):
        agrees(rng, claim, judged(claim))
