"""A statement and its proofs as a certificate has them. The kernel reads that text, as `ahat recheck` does."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ahat.automata.automaton import Automaton
from ahat.check.membership import members
from ahat.check.results import LengthResult
from ahat.claims.claim import Instance, Statement
from ahat.claims.outputs import Regex
from ahat.errors import InputError, Undecided
from ahat.kernel.certificate import FORMAT, Proof, recheck
from ahat.kernel.claims import Labelling
from ahat.kernel.formulas import Expr
from ahat.kernel.reading import read_claim, read_weights
from ahat.kernel.rules.logic import Rejected
from ahat.kernel.rules.solvers import by_z3
from ahat.kernel.weights import Value
from ahat.prove.every.extent import SHORTEST
from ahat.transformer.encode import encode_value
from ahat.transformer.file import to_json
from ahat.transformer.model import Transformer, weights

if TYPE_CHECKING:
    from ahat.prove.every.prover import Found

Json = dict[str, Any]


def certificate(statement: Statement, proofs: Sequence[str]) -> str:
    """The file, from the texts of some proofs. The claim comes first, where a reader can see it."""
    own = {"format": FORMAT, "claim": claim_of(statement), "weights": to_json(weights(statement.claim.model))}
    lines = [f'"{key}": {json.dumps(x)}' for key, x in own.items()]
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


def by_words(statement: Statement, size: int) -> list[Proof]:
    """For each length of a size: all its words, or those that the family lists."""
    if statement.claim.over.members is None:
        return list(map(_by_words, statement.instances(size)))
    listed = groupby(sorted(members(statement, size), key=len), len)
    return [_by_words(Instance(statement, size, n), list(map(list, words))) for n, words in listed]


def _by_words(instance: Instance, words: list[list[str]] | None = None) -> Proof:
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
    if found.guess:
        proof = replace(proof, generated=found.guess.steps, definitions=found.guess.definitions)
    claim = read_claim(proof.applied_to(read_weights(own["weights"])), own["claim"], proof.definitions)
    return replace(proof, steps=steps(statement, claim, proof, found))


def certify(
    result: LengthResult, statement: Statement, write: Callable[[], list[Proof]]
) -> tuple[LengthResult, list[str]]:
    """The result with the kernel's answer, and the proofs if it accepts them."""
    result = replace(result, certified=False)
    try:
        texts = list(map(text_of, write()))
        try:
            if texts:
                recheck(certificate(statement, texts), by_z3)
        except (Rejected, InputError) as error:
            reason = f"internal error: the kernel rejects the proof: {error}"
            return replace(result, verdict="unknown", reason=reason, internal_error=True), []
    except Undecided as gap:
        return replace(result, uncertified=str(gap)), []
    return replace(result, certified=True), texts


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
