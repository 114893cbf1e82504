"""What a certificate establishes, in words. All of it comes from the data that the kernel has checked."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any

from ahat.kernel.certificate import Proof
from ahat.kernel.reading import read_weights
from ahat.kernel.weights import Weights
from ahat.report.text import counted
from ahat.transformer.readable import show_numerics

Json = Mapping[str, Any]

_READOUT = {
    "last": "the last position",
    "first": "the first position",
    "each": "each of the n input positions",
    "tail": "each of the n last positions",
}
_ROUNDS = {"all": "before and after each round", "each": "after each round", "last": "after the last round"}
_KINDS = {
    "flag": "a flag, which is true where this is positive",
    "hash": "a hash, which is the first of these over the second",
    "symbol": "a symbol, which is the sum of these, each times its index from 0",
    "raw": "a number",
}


def established(data: Json, proofs: Sequence[Proof], solver: str) -> str:
    """Each of the author's texts stays on one line, so that none can pass for a line of this report."""
    claim = data["claim"]
    steps = [step for proof in proofs for step in proof.steps or () if isinstance(step, dict) and "by" in step]
    how = [f"{counted(len(steps), 'obligation')} to {solver}"] * bool(steps)
    how += ["by running words"] * any(proof.steps is None for proof in proofs)
    sections = {
        "Weights": _weights(data["weights"]),
        "Other weights": _weights(claim["equals"]) if "equals" in claim else (),
        "Inputs": _inputs(proofs),
        "Assumptions, which an input must meet": list(map(_shown, claim.get("assume", ()))) or ["(none at all)"],
        "On each such input": _said(claim, read_weights(data["weights"])),
        "Definitions": map(_shown, claim.get("definitions", ())),
        "Values": (f"{_quoted(name)} is {_value(own)}" for name, own in _values(claim).items()),
    }
    lines = [f"The certificate {_quoted(claim.get('name', ''))} holds ({'; '.join(how)})."]
    for title, own in sections.items():
        if indented := [f"  {line}" for line in own]:
            lines += ["", f"{title}:", *indented]
    return "\n".join(lines)


def _values(claim: Json) -> Json:
    return claim.get("values", {}) if "conditions" in claim else {}


def _quoted(text: object) -> str:
    """In ASCII, so that no character can pass for another that looks like it."""
    return json.dumps(text)


def _shown(text: str) -> str:
    """A formula or a token on one line. It is quoted only if it needs an escape, or would seem to be quoted."""
    line = re.sub(r"\s+", " ", text, flags=re.ASCII).strip(" ")
    return line if line.isascii() and line.isprintable() and not line.startswith('"') else _quoted(line)


def _count(text: str) -> str:
    """On one line, a comment would seem to hide what follows it."""
    return _shown(re.sub("#[^\r\n]*", "", text))


def digest(weights: Json) -> str:
    """The name and the hints have no bearing on what the weights compute."""
    own = {key: x for key, x in weights.items() if key not in ("name", "hints")}
    return hashlib.sha256(json.dumps(own, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _weights(data: Json) -> Iterator[str]:
    model = read_weights(data)
    sizes = {"sublayer": model.sublayers, "head": model.heads, "channel": model.channels}
    yield f"{_quoted(data.get('name', ''))}, with {', '.join(counted(len(x), noun) for noun, x in sizes.items())}"
    yield f"SHA-256: {digest(data)}"
    yield f"alphabet: {' '.join(map(_shown, model.alphabet))}"
    yield f"padding: {_count(model.padding.text)}"
    for place, loop in model.repeats.items():
        yield f"rounds of {place}: {_count(loop.count.text)}" + f", counted by {_quoted(loop.name)}" * bool(loop.name)
    yield from show_numerics(model, _count)
    for place, head in model.heads.items():
        if head.window:
            yield f"window of {place}: {_count(head.window.text)}"
        if head.rotary:
            yield f"rotary angles of {place}: {'; '.join(_count(angle.text) for angle in head.rotary)}"
    yield f"output: one of {', '.join(map(_quoted, model.readout))}, at {_READOUT[model.readout_at]}"
    if own := model.generate:
        yield f"decoding: at most {_count(own.steps.text)} tokens, until one of {_quoted(own.stop)}"


def _inputs(proofs: Sequence[Proof]) -> Iterator[str]:
    spans: dict[str, list[tuple[int, float]]] = {}
    for proof in proofs:
        changes = [f"{_count(count)} rounds of {place}" for place, count in proof.loops.items()]
        changes += [] if proof.padding is None else [f"the padding {_count(proof.padding)}"]
        setting = f", with {' and '.join(changes)} in place of the model's own" if changes else ""
        setting += "" if proof.size is None else f", where size is {proof.size}"
        if proof.words is None:
            spans.setdefault(setting, []).append((proof.shortest, inf if proof.longest is None else proof.longest))
        else:
            yield f"only the words {', '.join(_quoted(' '.join(word)) for word in proof.words)}{setting}"
    yield from (f"all words of {_lengths(own)}{setting}" for setting, own in spans.items())


def _lengths(spans: Sequence[tuple[int, float]]) -> str:
    joined: list[tuple[int, float]] = []
    for lo, hi in sorted(spans):
        if joined and lo <= joined[-1][1] + 1:
            lo, hi = joined[-1][0], max(hi, joined.pop()[1])
        joined.append((lo, hi))
    parts = [f"n >= {lo}" if hi == inf else f"n = {lo}" + f"..{hi}" * (hi > lo) for lo, hi in joined]
    return "every length" if joined == [(0, inf)] else f"length {' or '.join(parts)}"


def _said(claim: Json, model: Weights) -> Iterator[str]:
    if "conditions" in claim:
        yield from (_condition(own, model) for own in claim["conditions"])
        if model.generate:
            yield "(in each run of the decoding)"
        if model.repeats:
            yield "(t counts the rounds of the innermost loop, or outside all loops, of the last one before)"
    elif "equals" in claim:
        yield "the output is that of the other weights"
    elif "formula" in claim:
        output, labels = "the i-th output" if model.outputs_list else "the output", claim.get("labels")
        named = f"the label among {_quoted(labels)} whose index from 0" if labels else "the label whose name"
        yield f"{output} is {named} is the value of this, with 1 for true and 0 for false:"
        yield f"  {_shown(claim['formula'])}"
    elif "regex" in claim:
        bare = (regex := claim["regex"]).isascii() and regex.isprintable() and regex == regex.strip()
        spelt = "" if bare else " given as a JSON string,"
        yield f'the output is "1" if the joined input matches this regex,{spelt} and "0" if not:'
        yield f"  {regex if bare else _quoted(regex)}"
    else:
        own = claim["automaton"]
        yield f'the output is "1" if these moves lead from {own["start"]} to one of {own["accepting"]}, and "0" if not:'
        for state, row in enumerate(own["transitions"]):
            moves = (f"{_quoted(token)} to {target}" for token, target in zip(own["alphabet"], row, strict=True))
            yield f"  from {state}: {', '.join(moves)}"


def _form(form: Json) -> str:
    return " + ".join(f"{weight} * {_quoted(channel)}" for channel, weight in form.items()) or "0"


def _forms(value: Json) -> str:
    return "; ".join(map(_form, value["forms"]))


def _value(value: Json) -> str:
    return f"{_KINDS[value['kind']]}: {_forms(value)}"


def _condition(own: Json, model: Weights) -> str:
    place, text = own["place"], {key: _shown(x) for key, x in own.items() if isinstance(x, str)}
    if place in ("embedding", "end"):
        when = "after the embedding" if place == "embedding" else "at the end"
    else:
        when = f"{_ROUNDS[own.get('rounds', 'all')]} of {place}" if place in model.repeats else f"after {place}"
    where = "" if text.get("where", "true") == "true" else f" where {text['where']}"
    head, read = f"head {own.get('head')}", f"normalised list {own.get('group')} of the read"
    match own["kind"]:
        case "IsTrue":
            said = text["formula"]
        case "Encodes":
            said = f"[{_forms(own['value'])}] is exactly the {own['value']['kind']} encoding of {text['meaning']}"
        case "Unchanged":
            said = f"the channel {_quoted(own['channel'])} is as it was when that round began"
        case "WinnersAre":
            said = f"the winners of {head} are exactly the j with {text['formula']}"
        case "WinnerIs":
            said = f"the one winner of {head} is {text['position']}"
        case "HasWinner" if own.get("anchored"):
            said = f"the first position wins in {head}, and at most one other does"
        case "HasWinner":
            said = f"{head} has {'exactly' if own['alone'] else 'at least'} one winner"
        case "Chooses":
            said = f"if i = N, run t gives the label among {_quoted(own['labels'])} with the index {text['term']}"
        case "Stops":
            said = f"if i = N, run t has no tie, and stops unless t is within the budget and at most {text['term']}"
        case "NewKey":
            said = f"no earlier such position has the same key in {head}"
        case "ReadIsNonzero":
            said = f"{read} is not zero before the norm"
        case _:
            said = f"the squared length of {read} is {text.get('square', 'that at the first position')} before the norm"
    return f"{when}, at each position i{where}: {said}"
