"""A statement as a certificate has it: the weights, and the claim with every name resolved."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ahat.automata.automaton import Automaton
from ahat.claims.claim import Statement
from ahat.claims.outputs import Regex
from ahat.kernel.certificate import FORMAT
from ahat.kernel.claims import Labelling
from ahat.kernel.formulas import Expr, Value
from ahat.prove.certify.book import Gap
from ahat.transformer.encode import encode_value
from ahat.transformer.file import to_json
from ahat.transformer.model import Transformer, weights

Json = dict[str, Any]


def document(statement: Statement, proofs: Sequence[Json]) -> Json:
    model = to_json(weights(statement.claim.model))
    return {"format": FORMAT, "weights": model, "claim": claim_of(statement), "proofs": list(proofs)}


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
        raise Gap("a Python function cannot be certified")
    assumed = [vocabulary.texts[formula] for formula in statement.assumptions]
    return {"name": statement.claim.name, **said, "assume": assumed, "definitions": vocabulary.definitions}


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
