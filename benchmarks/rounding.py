"""Proofs about rounded models and softmax heads, beside the same proofs in real numbers."""

from dataclasses import replace
from pathlib import Path

import ahat
from ahat import Claim, Equals, Holds
from ahat_specs import circuit_spec, gadgets_spec, published_spec
from harness import Row, check, main, proof

BITS = "5*clog2(n) + 12"
MORE_BITS = {"multiply": "6*clog2(n) + 20"}
COUNTED = Path(__file__).parent / "weights" / "counted-symbol.ahat.json"


def counted(_):
    """Through the command, at n = 64."""
    for bits, wanted in ((None, "proved"), (BITS, "proved"), (12, "refuted")):
        options = ("--bits", bits) if bits else ()
        measured, (claim,) = check(COUNTED, "--formula", "Q_b(count(i: Q_a(i)))", "--n", 64, *options)
        met = claim["verdict"] == wanted and measured.within(30)
        yield Row(f"{bits} bits" if bits else "exact", f"{claim['verdict']} in {measured}", "30 s" * bool(bits), met)


def on_a_grid(claim, bits):
    """A gadget's contract. A hash must be within a quarter of its number, and a flag or symbol exact."""
    model, says = ahat.weights(claim.model), claim.says
    if (value := model.hints.values[says.value]).kind == "hash":
        # The value's own name may be a word of the syntax.
        model = replace(model, hints=replace(model.hints, values={**model.hints.values, "held": value}))
        says = Holds(f"4*held(i) - 1 < 4*({says.term}) and 4*({says.term}) < 4*held(i) + 1", where=says.where)
    return replace(claim, model=model.rounded(bits), says=says)


def gadgets(options):
    """Each value of each gadget's contract, at n = 32."""
    for name, claims in vars(gadgets_spec).items():
        if isinstance(claims, dict) and name[0] != "_" and name in (options.only or [name]):
            for key, claim in claims.items():
                if isinstance(claim, Claim) and isinstance(claim.says, Equals):
                    yield proof(f"{name}[{key}]", [on_a_grid(claim, MORE_BITS.get(name, BITS))], 32, 30)


def softmax(_):
    """At n = 64."""
    yield proof("PARITY, hard", [next(iter(published_spec.parity.values()))], 64)
    yield proof("PARITY, with its softmax", [published_spec.parity["softmax"]], 64, 30)
    for name, claim in published_spec.soft_lookup.items():
        yield proof(f"lookup by softmax: {name}", [claim], 64, 30)


def circuit(_):
    """Lemma 7 at 12 tokens."""
    claim = circuit_spec.output
    yield proof("exact", [claim], 12)
    yield proof(f"{BITS} bits", [replace(claim, model=ahat.weights(claim.model).rounded(BITS))], 12, 300)


if __name__ == "__main__":
    main(__doc__, (counted, gadgets, softmax, circuit), only={"nargs": "*", "metavar": "GADGET"})
