"""Sums with weights of very different sizes, such as a numeral's value, taken digit by digit.

One threshold on such a sum would list all its partial sums.
"""

from math import log

from ahat.prove.bounded.graph import Guard
from ahat.prove.bounded.guarded import Choice, Sum

BASES = (2, 3, 5, 7, 10)
LEAST_SPREAD = 1 << 12  # of the weights
LEAST_SIZES = 4  # that the weights have, in bits
FEW = 64  # values of one part, of a small divisor's remainder, or of a large one's quotient


def is_numeral(x: Sum) -> bool:
    sizes = {abs(weight).bit_length() for weight in x.parts.values()}
    if len(sizes) < LEAST_SIZES or 1 << max(sizes) - min(sizes) < LEAST_SPREAD:
        return False
    return all(part.cases[-1][0] < FEW for part in x.parts if isinstance(part, Choice))


def _is_large(x: Sum) -> bool:
    return any(abs(weight) > FEW for weight in x.parts.values())


def is_positive(x: Sum) -> Guard:
    x = Sum.of(x.graph, [(1, x)], -1)
    while _is_large(x):
        x = _divided(x, _base(x))[0]
    return x.at_least(0)


def is_zero(x: Sum) -> Guard:
    digits = []
    while _is_large(x):
        x, low = _divided(x, base := _base(x))
        digits.append(x.graph.any([low.between(k * base, k * base) for k in _quotients(low, base)]))
    return x.graph.all([*digits, x.between(0, 0)])


def divide(x: Sum, divisor: int) -> tuple[Sum, Sum] | None:
    """The quotient and the remainder, for a positive divisor, if one of them has few values."""
    graph = x.graph
    if divisor <= FEW:
        quotient = _divided(x, divisor)[0]
    elif (quotients := _quotients(x, divisor)).stop - quotients.start <= FEW:
        steps = (is_positive(Sum.of(graph, [(1, x)], 1 - k * divisor)) for k in quotients[1:])
        quotient = Sum.of(graph, [(1, Sum.of_guard(graph, step)) for step in steps], quotients[0])
    else:
        return None
    return quotient, Sum.of(graph, [(1, x), (-divisor, quotient)])


def _quotients(x: Sum, base: int) -> range:
    return range(x.ends[0] // base, x.ends[1] // base + 1)


def _split(x: Sum, base: int) -> tuple[Sum, Sum]:
    """(high, low) with x = base·high + low. Weights are divided towards 0, so that small ones leave `high` for good."""
    highs = {part: abs(weight) // base * (1 if weight > 0 else -1) for part, weight in x.parts.items()}
    high = Sum(x.graph, x.constant // base, {part: weight for part, weight in highs.items() if weight})
    return high, Sum.of(x.graph, [(1, x), (-base, high)])


def _base(x: Sum) -> int:
    """The one that takes the fewest carries for what it removes."""
    return min(BASES, key=lambda base: len(_quotients(_split(x, base)[1], base)) / log(base))


def _divided(x: Sum, base: int) -> tuple[Sum, Sum]:
    """x // base, and a small sum with x's remainder. Lemma: if x = base·high + low, x // base = high + low // base."""
    graph, (high, low) = x.graph, _split(x, base)
    least, *others = _quotients(low, base)
    carries = [(1, Sum.of_guard(graph, low.at_least(k * base))) for k in others]
    return Sum.of(graph, [(1, high), *carries], least), low
