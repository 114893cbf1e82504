"""A statement as a certificate has it: the weights, and the claim with every name resolved."""

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from ahat.automata.automaton import Automaton
from ahat.claims.claim import Instance, Statement
from ahat.claims.outputs import Regex
from ahat.errors import Undecided
from ahat.kernel.certificate import FORMAT, Proof
from ahat.kernel.claims import Labelling
from ahat.kernel.formulas import Expr, Value
from ahat.kernel.reading import read_claim, read_weights
from ahat.prove.every.extent import SHORTEST
from ahat.transformer.encode import encode_value
from ahat.transformer.file import to_json
from ahat.transformer.model import Transformer, weights

if TYPE_CHECKING:
    from ahat.prove.every.prover import Found

Json = dict[str, Any]


def document(statement: Statement, proofs: Sequence[Json]) -> Json:
    model = to_json(weights(statement.claim.model))
    return {"format": FORMAT, "weights": model, "claim": claim_of(statement), "proofs": list(proofs)}


def certificate(statement: Statement, proofs: Sequence[str]) -> str:
    """The file, from the texts of some proofs. The claim comes first, where a reader can see it."""
    own = document(statement, [])
    lines = [f'"{key}": {json.dumps(own[key])}' for key in ("format", "claim", "weights")]
    return "{" + ",\n".join([*lines, '"proofs": [\n' + ",\n".join(proofs) + "\n]"]) + "}\n"


def text_of(proof: Proof) -> str:
    own = {key: x for key, x in vars(proof).items() if key == "longest" or x not in (None, {})}
    return json.dumps(own, separators=(",", ":"))


def _counted(proof: Proof, statement: Statement, model: Transformer) -> Proof:
    """With those counts of a model that differ from the ones in the certificate's weights."""
    own = weights(statement.claim.model)
    loops = {place: x.count.text for place, x in model.repeats.items() if own.repeats.get(place, x).count != x.count}
    proof = replace(proof, loops=loops, padding=None if model.padding == own.padding else model.padding.text)
    if proof.applied_to(own) != model:
        raise Undecided("the property inspects other weights than the claim's")
    return proof


def by_words(instance: Instance, words: list[list[str]] | None = None) -> Proof:
    """For all words of a length, or only some."""
    size = None if instance.size == instance.n else instance.size
    proof = Proof(shortest=instance.n, longest=instance.n, size=size, words=words)
    proof = _counted(proof, instance.statement, instance.model)
    if proof.is_too_large(instance.model):
        raise Undecided("the words are too many, or too long, for the kernel to run")
    return proof


def by_steps(statement: Statement, found: "Found") -> Proof:
    """For all words from `SHORTEST` on."""
    from ahat.prove.certify.prover import steps

    if not statement.is_uniform:
        raise Undecided("steps cannot speak of a claim that varies with the length")
    against, own = statement.against, json.loads(certificate(statement, []))
    automaton = table(against) if isinstance(against, Automaton) and "regex" in own["claim"] else None
    proof = _counted(Proof(shortest=SHORTEST, longest=None, automaton=automaton, steps=[]), statement, statement.model)
    claim = read_claim(proof.applied_to(read_weights(own["weights"])), own["claim"])
    return replace(proof, steps=steps(statement, claim, proof, found))


def claim_of(statement: Statement) -> Json:
    vocabulary, against, claimed = statement.vocabulary, statement.against, statement.claim.claimed
    said: Json
    if against is None:
        said = _conditions(statement)
    elif isinstance(against, Labelling):
        said = {"formula": vocabulary.texts[against.term]} | ({"labels": [*against.labels]} if against.labels else {})
    elif isinstance(against, Automaton):
        said = {"regex": claimed.pattern} if isinstance(claimed, Regex) else {"automaton": table(against)}
    elif isinstance(against, Transformer):
        said = {"equals": to_json(against)}
    else:
        raise Undecided("a Python function cannot be certified")
    assumed = [vocabulary.texts[formula] for formula in statement.assumptions]
    return {
        "name": statement.claim.title,
        **said,
        "assume": assumed,
        "definitions": vocabulary.definitions,
    }


def table(automaton: Automaton) -> Json:
    own = {"alphabet": [*automaton.alphabet], "transitions": [[*row] for row in automaton.transitions]}
    return own | {"accepting": sorted(automaton.accepting), "start": automaton.start}


def _conditions(statement: Statement) -> Json:
    vocabulary, values = statement.vocabulary, dict[str, Any]()

    def written(part: object) -> object:
        if not isinstance(part, Expr):
            return encode_value(part) if isinstance(part, Value) else part
        values.update((name, encode_value(own)) for name, own in vocabulary.values_in(vocabulary.texts[part]).items())
        return vocabulary.texts[part]

    conditions = [
        {"kind": type(own).__name__, **{field.name: written(getattr(own, field.name)) for field in fields(own)}}
        for own in statement.conditions
    ]
    return {"conditions": conditions, "values": values}
