"""Reads `ahat-results/1`. Only names, lengths, verdicts and inputs are required, and unknown keys are passed over."""

import json
from typing import Any

import msgspec

from ahat.check.results import FORMAT, Results
from ahat.errors import InputError
from ahat.transformer.text import StrPath, read_text

MAX_DIGITS = 100

_RESULTS: dict[str, Any] = {"versions": {}}
_CLAIM = {"expect": "holds", "statement": "", "model": "", "alphabet": [], "family": "", "assumptions": [], "cite": ""}
_FINDING = {"what": "", "expected": "", "got": ""}  # a finding about nothing is not shown
_HEAD = {"name": "", "keys": [], "omitted": 0, "gap": None}
_KEY = {"token": None, "exact": "", "intended": None}


def load_results(path: StrPath) -> Results:
    text = read_text(path)
    try:
        data = json.loads(text, parse_int=_whole)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON: {error}" if text else f"{path}: is empty") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(
            f'{path}: is not a results file, which has "format": "{FORMAT}"; `ahat check --json` writes one'
        )
    try:
        return from_json(data)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InputError(f"{path}: {error}") from None


def _whole(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a whole number is limited to {MAX_DIGITS} digits")
    return int(digits)


def from_json(data: dict[str, Any]) -> Results:
    _fill(data, _RESULTS)
    for claim in _children(data, "claims"):
        _fill(claim, _CLAIM)
        for found in (own for length in _children(claim, "lengths") for own in _children(length, "counterexample")):
            tokens = found.get("input")
            text = " ".join(map(str, tokens)) if isinstance(tokens, list) else ""
            _fill(found, {"minimal": True, "output": None, "expected": None, "violation": {}, "text": text})
            _fill(found, {"first_wrong": found["violation"]})
            for finding in (*_children(found, "violation"), *_children(found, "first_wrong")):
                _fill(finding, _FINDING)
                for head in _children(finding, "head"):
                    _fill(head, _HEAD)
                    for key in _children(head, "keys"):
                        _fill(key, _KEY)
    return msgspec.convert(data, Results)


def _fill(entry: dict[str, Any], defaults: dict[str, Any]) -> None:
    entry.update({key: value for key, value in defaults.items() if entry.get(key) is None})


def _children(entry: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The objects under a key. Anything else there is left for the schema to refuse."""
    found = entry.get(key)
    return [child for child in (found if isinstance(found, list) else [found]) if isinstance(child, dict)]
