"""Small pieces of text that every report needs."""

from collections.abc import Iterable
from itertools import groupby


def plain(text: str) -> str:
    """A user's text with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def span(sizes: Iterable[int]) -> str:
    """0, 1, 2, 5 as 0..2, 5."""
    runs = [
        [size for _, size in run] for _, run in groupby(enumerate(sorted(set(sizes))), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
