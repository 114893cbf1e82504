"""What a results file keeps about a refuted claim, so that its counterexamples can be explored anywhere."""

import json
import linecache
import sys
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from textwrap import dedent
from typing import Any

import msgspec

from ahat.check.results import ClaimResult, Evidence
from ahat.claims import inner
from ahat.claims.claim import Claim
from ahat.claims.inner import InnerProperty
from ahat.errors import InputError
from ahat.language.constructions import Construction
from ahat.language.tracing import place
from ahat.transformer.encode import encode
from ahat.transformer.model import Model, Transformer, weights

LONGEST_STATEMENT = 12  # lines


@dataclass(frozen=True)
class Built:
    """A model from another process: its weights, and what evidence needs of the code that stayed there."""

    model: Transformer
    sources: dict[str, str]
    parent: "Built | None" = None

    @staticmethod
    def of(model: Model) -> "Built":
        parent = Built.of(model.parent) if parent_of(model) else None  # type: ignore[union-attr]
        return Built(weights(model), source_lines(model), parent)

    def build(self) -> Transformer:
        return self.model


def with_evidence(result: ClaimResult, claim: Claim) -> ClaimResult:
    if result.counterexample is None:
        return result
    parent = parent_of(claim.model)
    evidence = Evidence(
        weights=_text(weights(claim.model)),
        parent=None if parent is None else _text(parent),
        sources=source_lines(claim.model),
        definitions=[*claim.over.definitions, *claim.definitions],
        says=_described(claim.says),
        explained_by=[found for related in claim.explained_by if (found := _described(related))],
    )
    return replace(result, evidence=evidence)


def _text(model: Transformer) -> str:
    return json.dumps(encode(model), separators=(",", ":"))


def parent_of(model: Model) -> Transformer | None:
    """The construction that a model is a variant of, if that has weights of its own."""
    try:
        return weights(model.parent) if isinstance(model, Construction | Built) and model.parent else None
    except InputError:
        return None


def source_lines(model: Model) -> dict[str, str]:
    """Only from code that has just been run. A weights file may be older than its source, or name any file at all."""
    if isinstance(model, Transformer):
        return {}
    if isinstance(model, Built):
        return model.sources
    built = weights(model)
    modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    files = [(module, file) for module in modules if isinstance(file := module.get("__file__"), str)]
    if isinstance(model, Construction):
        files.append((model.function.__globals__, model.function.__code__.co_filename))
    paths = {place(module, file, 0).removesuffix(":0"): file for module, file in files}
    places = [own.source for own in (*built.sublayers.values(), *built.hints.values.values()) if own.source]
    lines = {}
    for source in places:
        name, _, number = source.rpartition(":")
        if name in paths and (line := _statement(paths[name], int(number))):
            lines[source] = line
    return lines


def _statement(file: str, number: int) -> str:
    """A line, with those that follow while a bracket is open."""
    linecache.checkcache(file)
    lines = linecache.getlines(file)[number - 1 :][:LONGEST_STATEMENT]
    count = 1
    with suppress(tokenize.TokenError, SyntaxError):
        tokens = tokenize.generate_tokens(iter(lines).__next__)
        count = next((token.start[0] for token in tokens if token.type == tokenize.NEWLINE), 1)
    return dedent("".join(lines[:count])).strip()


def _described(claimed: object) -> dict[str, Any] | None:
    """None for all but the checker's own inner properties, which are plain data."""
    if (
        not isinstance(claimed, InnerProperty)
        or type(claimed).__module__ != inner.__name__
        or inner.calls_python(claimed)
    ):
        return None
    own = {field.name: getattr(claimed, field.name) for field in fields(claimed)}
    return {"kind": type(claimed).__name__, **json.loads(json.dumps(own, default=list))}


def restored(described: Mapping[str, Any]) -> InnerProperty:
    kind = getattr(inner, str(described.get("kind")), None)
    if not isinstance(kind, type) or not issubclass(kind, InnerProperty):
        raise InputError(f"this version knows no property {described.get('kind')!r}")
    try:
        return msgspec.convert(described, kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"{kind.__name__}: {error}") from None
