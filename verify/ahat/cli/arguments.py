"""Reads what is typed on the command line: lengths, limits, an alphabet and an input."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import reduce
from typing import Any, TypeVar

import click

from ahat.cli.output import remark
from ahat.errors import InputError, spelt_out

Command = TypeVar("Command")
LARGEST = 1e9  # of seconds or gigabytes
_ENCLOSING = ("[]", "{}", "()", '""', "''", "“”", "‘’")

# An INPUT may begin with a dash.
TAKES_INPUT = {"ignore_unknown_options": True}


def sizes(text: str, option: str) -> list[int]:
    """12, 0..32 with both ends, or several of these with commas."""
    from ahat.claims.arguments import MOST_SIZES

    found: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,12})\s*(?:\.\.\s*([0-9]{1,12})\s*)?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"{option}: {part!r} is not a length such as 12, or a rising range such as 0..32")
        own = range(int(match[1]), int(match[2] or match[1]) + 1)
        if len(found) + len(own) > MOST_SIZES:
            raise InputError(f"{option}: the limit is {MOST_SIZES:,} lengths")
        found += own
    return found


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def positive(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise click.BadParameter("it takes a number above 0")
    return None if value is None else min(value, LARGEST)


def one_input(words: Sequence[str]) -> str | None:
    """The INPUT, if any, among the arguments that no option took."""
    if len(words) <= 1:
        return next(iter(words), None)
    known = [name for parameter in click.get_current_context().command.params for name in parameter.opts]
    for word in words:
        if re.match(r"--\w", word):
            raise click.NoSuchOption(word, possibilities=get_close_matches(word, known, n=1))
    raise click.UsageError(f"give one INPUT, in quotes if it has spaces: {' '.join(words)!r}")


def alphabet(text: str) -> list[str]:
    """Tokens with commas between them. A comma at the end says that they are meant just as they are written."""
    from ahat.transformer.validate import validate_alphabet

    tokens = [token.strip() for token in text.strip().removesuffix(",").split(",")]
    if not text.rstrip().endswith(",") and (meant := _likelier(tokens)):
        written = ",".join(tokens)
        literal = "" if written.split() != [written] else f"; if the tokens are {' '.join(tokens)}, write {written},"
        raise InputError(f"--alphabet takes tokens with commas between them, as in {','.join(meant)}{literal}")
    validate_alphabet(tokens)
    return tokens


def _likelier(tokens: list[str]) -> list[str] | None:
    """The tokens, if they were written as a string of letters, with spaces, or as a set."""
    first, last = tokens[0], tokens[-1]
    if len(first) > 1 and len(last) > 1 and first[0] + last[-1] in _ENCLOSING and len(",".join(tokens)) > 2:
        return [token.strip("".join(_ENCLOSING)) for token in tokens]
    if len(tokens) == 1 and len(letters := unicodedata.normalize("NFC", first)) > 1:
        return first.split() if len(first.split()) > 1 else list(letters)
    return None


def warn_of_strays(pattern: str, tokens: Sequence[str]) -> None:
    """A regex with a character that no token has is valid, but seldom what was meant."""
    from ahat.automata.regex import strays

    if found := strays(pattern, tokens):
        remark(f"warning: no token has {', '.join(map(spelt_out, found[:8]))}, so that part of the regex never matches")
