"""What keeps a construction right when its numbers are rounded, in floats or on a fixed grid.

Nothing here changes a result in real numbers. The comparisons of whole numbers, half a step apart, are in `values.py`.
"""

from math import isqrt, lcm

from flint import fmpq

from ahat.language.graph import Graph, Shape
from ahat.language.linear import ZERO, Linear, Read, pass_through, relu

Pairs = list[tuple[Linear, Linear]]

# A float that is added to this times its own size loses its last 8 bits, and with them its rounding errors.
PEDESTAL = 2**8
# A fixed grid does the same to a number that is divided by these. A mean is off by one step of the grid at most. The
# hash of a count of m positions is off by up to m steps, and only its length, which is what a match scores, by one.
MEAN_SLACK, SCORE_SLACK, HASH_SLACK = 4, 8, 2**12


def power_of_two(least: int | fmpq) -> int:
    return 1 << int(fmpq(least).ceil() - 1).bit_length()


def ballast(square: int | fmpq) -> tuple[fmpq, fmpq]:
    """A constant to read beside entries with this squared length, and the length of the whole read.

    Both are one power of two as floats, since the entries' squares vanish beside the constant's. On a grid, the errors
    in their length are too small to show in the norm. So a norm that restores this length gives each entry back
    unchanged, whatever is read beside it.
    """
    large = fmpq(2**28 * power_of_two(isqrt(int(fmpq(square).floor())) + 1))
    return large - square / (4 * large), large + square / (4 * large)


def levelled(graph: Graph, pairs: Pairs, hashes: int) -> Pairs:
    """Scores in the same order. Those of all perfect matches of hashes round to one number, so that they still tie.

    The pedestal must be added to the finished sum. So it comes last, at a place that is left over when a dot product
    takes four or eight terms at a time.
    """
    if not (graph.builder.robust and hashes):
        return pairs
    size = power_of_two(hashes)
    shrunk = [(query * fmpq(1, SCORE_SLACK * size), key) for query, key in pairs]
    return [*shrunk, *[(ZERO, ZERO)] * (-len(shrunk) % 4), (graph.one * fmpq(PEDESTAL, SCORE_SLACK), graph.one)]


def is_exact(form: Linear) -> bool:
    """Whether the form is zero after rounding exactly where it is zero before, provided that its weights are whole."""
    if len(form.terms) == 1 and form.channels[0].vector is None:
        return True
    return all(channel.exact for channel in form.channels)


def whole_weights(form: Linear) -> Linear:
    return form * lcm(*(int(weight.q) for weight in form.terms.values()))


def denoised(graph: Graph, form: Linear) -> Linear:
    """A form with the same sign, which is zero after rounding wherever this one is within rounding errors of zero.

    One sublayer writes a pedestal twice, once with a small multiple of the form on top.
    """
    hashed = any(channel.vector and not channel.exact for channel in form.channels)
    size = power_of_two(sum(map(abs, form.terms.values()), fmpq(0)))
    small, large = Read.unit(form, graph.one * size).entries
    pedestal = relu(large) * PEDESTAL
    forms = (x * fmpq(1, HASH_SLACK if hashed else MEAN_SLACK) for x in (pedestal, pedestal + pass_through(small)))
    low, high = graph.compute("denoise", [Shape("raw", tuple(forms), ("pedestal", "raised"))])[0]
    return high.form - low.form
