"""Claims by lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ahat.check.results import ClaimResult, LengthResult, Verdict, overall
from ahat.check.spans import span
from ahat.report import phrases

MOST_COLUMNS = 48  # beyond that, neighbouring lengths at which no claim's verdict changes share a column


@dataclass(frozen=True)
class Cell:
    verdict: Verdict
    lengths: list[LengthResult]

    @property
    def certified(self) -> bool:
        return self.verdict == "proved" and all(length.certified for length in self.lengths)

    @property
    def description(self) -> str:
        runs = groupby(self.lengths, lambda x: (x.verdict + phrases.certified(x), x.reason, phrases.counts(x)))
        return "\n".join(
            f"n = {span(length.n for length in run)}{counts}: {verdict}" + (f" ({reason})" if reason else "")
            for (verdict, reason, counts), run in runs
        )


def matrix(claims: Sequence[ClaimResult]) -> tuple[list[str], list[list[Cell | None]]]:
    """The columns' titles, and a row for each claim. A length that was not checked has no cell."""
    by_size: list[dict[int, list[LengthResult]]] = [{} for _ in claims]
    for claim, own in zip(claims, by_size, strict=True):
        for length in claim.lengths:
            own.setdefault(length.n, []).append(length)
    sizes = sorted({n for own in by_size for n in own})

    def kind(pair: tuple[int, int]) -> object:
        k, n = pair
        return n if len(sizes) <= MOST_COLUMNS else (n - k, [n in own and overall(own[n]) for own in by_size])

    columns = [[n for _, n in run] for _, run in groupby(enumerate(sizes), kind)]

    def cell(own: dict[int, list[LengthResult]], column: list[int]) -> Cell | None:
        lengths = [length for n in column for length in own.get(n, ())]
        return Cell(overall(lengths), lengths) if lengths else None

    return list(map(span, columns)), [[cell(own, column) for column in columns] for own in by_size]
