"""Score margins against the limits of floats, laid out for the template that draws them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log2, log10

import msgspec

from ahat.check.results import Results
from ahat.floats.results import FloatType, Precision
from ahat.report import phrases
from ahat.report.precision import PROOF_TITLES, goal, proof_rows

SIGNIFICAND = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}
LEFT, RIGHT, TOP, BOTTOM = 52, 470, 12, 236  # of the area that the curves are in
MOST_CURVES = 8
Points = Sequence[tuple[int, float]]  # lengths, each with the common logarithm of a margin


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    limits: list[tuple[float, str]]
    curves: dict[str, list[tuple[float, float, str]]]  # each point with its hover text


def _power(exponent: float) -> str:
    return f"{10 ** (exponent % 1):.3g}e{floor(exponent)}"


def plot(title: str, caption: str, curves: Mapping[str, Points]) -> Plot:
    """Both axes are logarithmic. The curves that fall lowest are kept."""
    kept = sorted(curves, key=lambda name: min(y for _, y in curves[name]))[:MOST_CURVES]
    points = [point for name in kept for point in curves[name]]
    caption += f" Of {len(curves)} curves, the lowest {len(kept)} are drawn." * (len(kept) < len(curves))
    first, last = floor(log2(min(n for n, _ in points))), ceil(log2(max(n for n, _ in points)))
    last += first == last
    spacings = {name: (1 - bits) * log10(2) for name, bits in SIGNIFICAND.items()}
    least = min(y for _, y in points)
    low = floor(min(least, max((y for y in spacings.values() if y < least - 1), default=least)) - 0.2)
    high = ceil(max(0, *(y for _, y in points)) + 0.01)

    def x_of(n: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (log2(n) - first) / (last - first), 1)

    def y_of(y: float) -> float:
        return round(BOTTOM + (TOP - BOTTOM) * (y - low) / (high - low), 1)

    return Plot(
        title,
        caption,
        [(x_of(2**k), f"{2**k}") for k in range(first, last + 1, (last - first) // 9 + 1)],
        [(y_of(k), f"1e{k}" if k else "1") for k in range(low, high + 1) if not k % ((high - low) // 8 + 1)],
        [(y_of(y), name) for name, y in spacings.items() if y >= low],
        {name: [(x_of(n), y_of(y), f"n = {n}: {_power(y)}") for n, y in sorted(curves[name])] for name in kept},
    )


_LIMITS = " A dashed line is the spacing of a float type just above 1."


def proved_margins(results: Results) -> Plot | None:
    """A claim that sweeps its rounds or padding has a curve for each count."""
    curves: dict[str, list[tuple[int, float]]] = {}
    for claim in results.claims:
        for length in claim.lengths:
            if length.verdict == "proved" and length.margin and length.n > 0 and 0 < length.margin.value < 1e308:
                curves.setdefault(claim.name + phrases.counts(length), []).append(
                    (length.n, log10(length.margin.value))
                )
    caption = "The smallest lead of the intended key over the runner-up, over every input of each length."
    return plot("Proved margins", caption + _LIMITS, curves) if curves else None


@dataclass(frozen=True)
class Limit:
    """Where a float type first failed. The bar runs over the lengths at which no failure was found."""

    dtype: str
    share: float  # of the logarithmic axis
    failed: bool
    text: str


@dataclass(frozen=True)
class Study:
    model: str
    gaps: Plot | None
    limits: list[Limit]
    notes: list[str]
    goal: str = ""  # of the proofs
    proved: Sequence[Sequence[str]] = ()  # a table, with its titles


def studies(results: Results) -> Iterator[Study]:
    for stored in results.precision:
        try:
            own = msgspec.convert(stored, Precision)
        except msgspec.ValidationError as error:
            yield Study(str(stored.get("model", "a model")), None, [], [f"This study cannot be read: {error}."])
            continue
        curves = {
            head.name or head.head: points
            for head in own.heads
            if (points := [(gap.n, float(gap.gap.log10())) for gap in head.gaps if gap.n > 0 and gap.gap > 0])
        }
        caption = f"The smallest gap found between a head's best score and its next, on samples with seed {own.seed}."
        longest = max([2, *(n for kind in own.floats for n in (*kind.searched.lengths, *_failures(kind)))])
        gaps = plot(f"Score gaps in {own.model}", caption + _LIMITS, curves) if curves else None
        notes = [*(f"Assuming {text}." for text in own.assumptions), *own.notes]
        study = Study(own.model, gaps, [_limit(kind, longest) for kind in own.floats], notes)
        proofs = own.proofs
        yield replace(study, goal=goal(proofs), proved=[PROOF_TITLES, *proof_rows(proofs)]) if proofs else study


def _failures(kind: FloatType) -> list[int]:
    return [failure.n for failure in (kind.output, *kind.heads) if failure]


def _limit(kind: FloatType, longest: int) -> Limit:
    parts = [f"a head attends wrongly at n = {min(head.n for head in kind.heads):,}"] if kind.heads else []
    parts += [f"wrong output at n = {kind.output.n:,}"] if kind.output else []
    reach = min(_failures(kind), default=max(kind.searched.lengths, default=0))
    text = "; ".join(parts) or (f"no failure found up to n = {reach:,}" if reach else "not searched")
    return Limit(kind.dtype, log2(max(reach, 1)) / log2(longest), bool(parts), text)
