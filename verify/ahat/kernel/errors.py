"""The two ways in which the kernel stops without an answer."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that a user wrote is wrong. The message names the place and the likely mend."""


class Undecided(Exception):
    """A budget ran out. The verdict is `unknown`, and the message is its reason."""


def brief(value: object, most: int = 60) -> str:
    """For quoting in a message."""
    text = str(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a few of them."""
    from unicodedata import normalize

    names = list(known)
    if alike := [own for own in names if own != name and normalize("NFC", own) == normalize("NFC", name)]:
        return f"it looks like {alike[0]!r}, but is {name!a} where that is {alike[0]!a}; spell them alike"
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "there are none"
    return "expected one of " + ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
