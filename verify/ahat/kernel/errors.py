"""The two ways in which the kernel stops without an answer."""

from collections.abc import Callable

WORDINGS: dict[str, Callable[..., str]] = {}


class InputError(ValueError):
    """Something that a user wrote is wrong. The message names the place and the likely mend."""


class Undecided(Exception):
    """A budget ran out. The verdict is `unknown`, and the message is its reason."""


def brief(value: object, most: int = 60) -> str:
    """For quoting in a message."""
    text = str(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def worded(gist: str, *facts: object) -> str:
    """A text for people, which `ahat.wording` makes friendlier than its gist. No verdict depends on it."""
    return WORDINGS[gist](*facts) if gist in WORDINGS else gist
