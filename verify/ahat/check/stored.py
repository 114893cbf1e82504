"""Reads `ahat-results/1`. Only names, lengths, verdicts and inputs are required, and unknown keys are passed over."""

import json
from typing import Any

import msgspec

from ahat.check.results import FORMAT, Results
from ahat.errors import InputError
from ahat.transformer.text import StrPath, read_text

MAX_DIGITS = 100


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
    except (msgspec.ValidationError, UnicodeEncodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _whole(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a whole number is limited to {MAX_DIGITS} digits")
    return int(digits)


def from_json(data: dict[str, Any]) -> Results:
    return msgspec.convert(_without_nulls(data), Results)


def _without_nulls(data: Any) -> Any:
    """A null stands for a field's default. Studies and properties have schemas of their own."""
    if not isinstance(data, dict):
        return list(map(_without_nulls, data)) if isinstance(data, list) else data
    given = ((key, x) for key, x in data.items() if x is not None)
    return {key: x if key in ("precision", "evidence") else _without_nulls(x) for key, x in given}
