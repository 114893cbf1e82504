"""The ways in which work stops without an answer."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that a user wrote is wrong. The message names the place and the likely mend."""


class Undecided(Exception):
    """A budget ran out. The verdict is `unknown`, and the message is its reason."""


class Mismatch(Exception):
    """Two parts of the checker disagree, so one of them has a bug."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a few of them."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "there are none"
    return "expected one of " + ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
