"""From the JSON of a certificate to weights and a claim. A wrong shape or an unknown key raises one of `MALFORMED`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from fractions import Fraction
from functools import reduce
from typing import Any, get_args

from flint import fmpq

from ahat.kernel import conditions
from ahat.kernel import weights as parts
from ahat.kernel.claims import Automaton, Labelling, Matching, Proposition
from ahat.kernel.expression import Expression
from ahat.kernel.formulas import LAST, Definition, Scope
from ahat.kernel.moments import counters
from ahat.kernel.weights import Kind, Value

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def rational(x: object) -> fmpq:
    """Decimals reach this as their text, so they are exact."""
    require(re.fullmatch(r"[-+]?[0-9./]{1,20000}([eE][-+]?[0-9]{1,4})?", str(x)), f"{x!r:.40} is not a number")
    return fmpq(*Fraction(str(x)).as_integer_ratio())


def texts(items: Any) -> tuple[str, ...]:
    require(isinstance(items, list) and all(type(x) is str for x in items), "expected a list of strings")
    return tuple(items)


def _form(form: Any) -> parts.Form:
    return {name: rational(x) for name, x in form.items()}


def _in_n(x: Any) -> Expression:
    return Expression(str(x), ("n",), "weights")


def _one_of(x: Any, choices: Any) -> Any:
    require(x in get_args(choices), f"unknown value {x!r}")
    return x


def _record(kind: Any, data: Any) -> Any:
    """Each key has one reading wherever it stands. The class refuses those that it does not have."""
    return kind(**{key: _READERS[key](x) for key, x in data.items()})


def _require_known(forms: Iterable[Iterable[str]], known: Iterable[str | None]) -> None:
    unknown = {name for form in forms for name in form}.difference(known)
    require(not unknown, f"nothing is called {min(unknown, default='')!r} where that name is used")


def _item(data: Any) -> parts.Item:
    if "repeat" in data:
        return _record(lambda repeat, body, name=None: parts.Repeat(count=repeat, body=body, name=name), data)  # type: ignore[no-any-return]
    sublayer: parts.Layer = _record(parts.Attention if "heads" in data else parts.FeedForward, data)
    require(sublayer.square_length > 0, "square_length must be positive")
    heads, grouped = getattr(sublayer, "heads", ()), [name for group in sublayer.groups for name in group]
    require(all(len(head.query) == len(head.key) for head in heads), "a query and its key differ in length")
    require(all(2 * len(head.rotary) <= len(head.key) for head in heads), "a rotary angle lacks a pair")
    require(len(set(grouped)) == len(grouped), "the lists of a norm overlap")
    _require_known([grouped, *(form for x in heads for form in (*x.query, *x.key, *x.write.values()))], sublayer.read)
    if isinstance(sublayer, parts.FeedForward):
        _require_known(sublayer.hidden.values(), sublayer.read)
        _require_known(sublayer.write.values(), sublayer.hidden)
    return sublayer


_READERS: Mapping[str, Any] = {
    **dict.fromkeys(("name", "bos", "eos", "pad"), lambda x: x if x is None else texts([x])[0]),
    **dict.fromkeys(("embedding", "readout", "read", "hidden", "write"), lambda x: {k: _form(x[k]) for k in x.keys()}),  # noqa: SIM118
    **dict.fromkeys(("query", "key", "forms"), lambda x: tuple(map(_form, x))),
    **dict.fromkeys(("padding", "loops", "repeat", "bits", "temperature", "window", "steps"), _in_n),
    **dict.fromkeys(("setup", "loop", "final", "body"), lambda x: tuple(map(_item, x))),
    **dict.fromkeys(("alphabet", "labels", "stop"), texts),
    "position": lambda x: {k: Expression(str(text), ("i", "N", "n"), "position") for k, text in x.items()},
    "norm": lambda x: x if x in ("unit", "none") else tuple(map(texts, x)),
    "square_length": rational,
    "rotary": lambda x: tuple(map(_in_n, texts(x))),
    "round": lambda x: _record(parts.Rounding, x),
    "generate": lambda x: _record(parts.Generation, x),
    "grid": lambda x: _one_of(x, parts.GridKind),
    "heads": lambda x: tuple(_record(parts.Head, head) for head in x),
    "mask": lambda x: _one_of(x, parts.Mask),
    "ties": lambda x: _one_of(x, parts.Ties),
    "readout_at": lambda x: _one_of(x, parts.ReadoutAt),
    "kind": lambda x: _one_of(x, Kind),
}


def read_weights(data: Any) -> parts.Weights:
    require(data["format"] == "ahat/1", "the weights are not in the format ahat/1")
    given = {key: x for key, x in data.items() if key not in ("format", "name", "hints")}
    model: parts.Weights = _record(parts.Weights, given)
    tokens, ends = model.alphabet, [x for x in (model.bos, model.eos) if x is not None]
    require(tokens and list(tokens) == " ".join(tokens).split(), "a token is empty, or has a space")
    require(len({*tokens, *ends}) == len(tokens) + len(ends), "two tokens are the same")
    for place, repeat in model.repeats.items():
        taken = {*"nijt", "true", "false", *(model.repeats[loop].name or "" for loop in model.nodes[place].around)}
        require(not repeat.name or repeat.name not in taken, "a loop has the name of a variable")
    _require_known([model.embedding], [*tokens, *ends, model.pad, *(model.readout if model.generate else ())])
    require(not model.generate or model.readout_at == "last", "decoding reads the last position")
    reads = [model.readout, *(sublayer.read for sublayer in model.sublayers.values())]
    _require_known((form for forms in reads for form in forms.values()), model.channels)
    return model


def read_automaton(data: Any, model: parts.Weights) -> Automaton:
    own = Automaton(**{**data, "alphabet": texts(data["alphabet"]), "accepting": frozenset(data["accepting"])})
    states = [own.start, *own.accepting, *(x for row in own.transitions for x in row)]
    complete = sorted(own.alphabet) == sorted(model.alphabet) and {*map(len, own.transitions)} == {len(own.alphabet)}
    known = all(type(x) is int and 0 <= x < len(own.transitions) for x in states)
    require(complete and known, "the automaton is not complete")
    return own


def read_claim(model: parts.Weights, data: Any, more: Any = None) -> Proposition:
    """It has one of formula, regex, automaton, equals and conditions. Its texts cannot use a proof's `more`."""
    (kind,) = data.keys() - {"name", "assume", "definitions", "values", "labels"}
    scope = Scope(model.alphabet, {"N": Definition("N", (), LAST)}, first=int(model.bos is None))
    for text in texts(data.get("definitions", [])):
        scope = scope.define(text, "claim.definitions")
    apart = reduce(lambda own, text: own.define(text, "definitions"), texts(more or []), Scope(model.alphabet))
    require(apart.definitions.keys().isdisjoint(scope.definitions), "a proof defines a name of the claim")
    defined = [own for own in {**scope.definitions, **apart.definitions}.values() if isinstance(own, Definition)]
    require(not any(own.unfinished() for own in defined), "a state has no step")
    assumptions = [scope.read(text, "claim.assume", ["size"], "formula") for text in texts(data.get("assume", []))]
    if kind == "conditions":
        require(data[kind], "the claim has no condition")
        scope = replace(scope, values={name: _value(own, model) for name, own in data.get("values", {}).items()})
        return Proposition(model, assumptions, None, [_condition(model, scope, **own) for own in data[kind]], defined)
    against: Any
    if kind == "formula":
        term = scope.read(data[kind], "claim.formula", "i" * model.outputs_list)
        require(term.sort != "real", "a label is given by a whole number")
        require(not any(x.startswith("a label with the index") for x in model.readout), "a label stands for none")
        against = Labelling(term, texts(data.get("labels", [])))
    elif kind == "equals":
        against = read_weights(data[kind])
        require(set(against.alphabet) == set(model.alphabet), "the two models have different tokens")
    else:
        against = Matching(texts([data["regex"]])[0]) if kind != "automaton" else read_automaton(data[kind], model)
    return Proposition(model, assumptions, against, (), defined)


def _value(data: Any, model: parts.Weights) -> Value:
    value: Value = _record(Value, data)
    require(len(value.forms) == {"hash": 2, "symbol": len(value.labels)}.get(value.kind, 1), "a value lacks a form")
    _require_known(value.forms, model.channels)
    return value


def _condition(model: parts.Weights, scope: Scope, kind: str, place: str, **data: Any) -> conditions.Condition:
    own, of_loop = getattr(conditions, kind), place in model.repeats
    require(issubclass(own, conditions.Condition) and kind != "OfHead", f"unknown condition {kind!r}")
    require(data.get("rounds", "all") in (("all", "each", "last") if of_loop else ("all",)), "unknown rounds")
    needed = {field.name for field in fields(own)}
    require(place in model.sublayers or not needed & {"head", "group"}, f"{place!r} is not a sublayer")
    require("channel" not in needed or (of_loop and data["channel"] in model.channels), "unknown loop or channel")
    require(all(type(data[key]) is int and data[key] >= 0 for key in needed & {"head", "group"}), "expected an index")
    variables = ["i", *counters(model, place)]
    if "value" in data:
        data["value"] = _value(data["value"], model)
    flag = "value" in data and data["value"].kind == "flag"
    sorts: Any = {"where": "formula", "formula": "formula", "position": "whole"}
    sorts["meaning"] = "formula" if flag else "real"
    for key in data.keys() & sorts.keys():
        pair = own is conditions.WinnersAre and key == "formula"
        data[key] = scope.read(data[key], f"claim.conditions: {key}", variables + ["j"] * pair, sorts[key])
    if "term" in data:
        require(model.generate and place == "end", "only decoding has a label for each run")
        data["term"] = replace(scope, values={}).read(data["term"], "claim.conditions: term", "t", "whole")
    data |= {"labels": texts(data["labels"])} if "labels" in data else {}
    if data.get("square") is not None:
        data["square"] = replace(scope, values={}).read(data["square"], "claim.conditions: square", (), "real")
    return own(**{"subject": kind, **data}, place=place)  # type: ignore[no-any-return]
