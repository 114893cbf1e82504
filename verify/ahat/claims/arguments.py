"""Arguments of the wrong type are refused where a claim is made, so that the error points at the author's line."""

from collections.abc import Iterable
from dataclasses import fields
from itertools import islice
from typing import Any

from ahat.errors import InputError

MOST_SIZES = 100_000


def set_field(owner: object, field: str, value: object) -> None:
    """Sets a field of a frozen dataclass while it is being made."""
    object.__setattr__(owner, field, value)


def refuse(owner: object, field: str, wanted: str) -> InputError:
    return InputError(f"{type(owner).__name__}: {field} takes {wanted}, not {getattr(owner, field)!r:.80}")


def text(owner: object, field: str, given: object) -> str:
    """A whole number or a truth value stands for its own text."""
    if not isinstance(given, str | int):
        raise refuse(owner, field, "text in quotes")
    return str(given).lower() if isinstance(given, bool) else str(given)


def check_text(owner: Any) -> None:
    """Checks each field that is declared as one text. Postponed annotations would hide those declarations."""
    for field in fields(owner):
        given = getattr(owner, field.name)
        if field.type is str or (field.type in (str | None, str | int | None) and given is not None):
            set_field(owner, field.name, text(owner, field.name, given))


def several(given: object) -> tuple[Any, ...]:
    """One thing, or some."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def check_texts(owner: object, field: str) -> None:
    set_field(owner, field, tuple(text(owner, field, entry) for entry in several(getattr(owner, field))))


def limit_sweep(count: int) -> None:
    if count > MOST_SIZES:
        raise InputError(f"lengths times loops times paddings: the limit is {MOST_SIZES:,}")


def sizes(given: object, place: str) -> tuple[int, ...]:
    """One size or some, without repeats."""
    found = several(islice(given, MOST_SIZES + 1) if isinstance(given, Iterable) else given)
    if not all(hasattr(size, "__index__") and size >= 0 for size in found):
        raise InputError(f"{place} takes whole numbers from 0 on, such as 12 or range(33), not {given!r:.80}")
    if len(found) > MOST_SIZES:
        raise InputError(f"{place}: the limit is {MOST_SIZES:,} lengths")
    return tuple(dict.fromkeys(map(int, found)))
