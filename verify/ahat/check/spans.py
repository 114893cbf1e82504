"""Sets of lengths, in words."""

from collections.abc import Iterable
from itertools import groupby

LONGEST_SPAN = 24  # characters, in a summary


def span(sizes: Iterable[int]) -> str:
    """0, 1, 2, 5 as 0..2, 5."""
    runs = [
        [size for _, size in run] for _, run in groupby(enumerate(sorted(set(sizes))), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def reach(proved: Iterable[int]) -> str:
    """What follows "proved" in a summary. "Up to" says that no length is missing."""
    if not (sizes := sorted(set(proved))):
        return "at no length that is listed"
    if len(sizes) > 1 and sizes[-1] == len(sizes) - 1:
        return f"up to n = {sizes[-1]}"
    if len(span(sizes)) <= LONGEST_SPAN:
        return f"at n = {span(sizes)}"
    return f"at {len(sizes)} lengths from n = {sizes[0]} to {sizes[-1]}"
