"""Lookup by the keys (2j, -j²) under softmax, and two ways to round its result."""

from fractions import Fraction

from ahat import Builder, Raw, construction

# The query is a mean, so the right key leads the k-th one beside it by k²/(i + 1) only.
WARM = "1 / (3 * (n + 1))"  # the others weigh less than 1/8 together
BITS = "2 * clog2(n + 1) + 3"  # rounding the query costs less than a quarter of that lead
COLD = f"1 / (({BITS} + 3) * (n + 1))"  # the others weigh less than half a step of the grid


def _fetch(m: Builder, temperature: str) -> Raw:
    share, unit = m.head(m.read(m.token == "a", m.is_start, norm="none"))
    _share, _unit, _j, _square, _b = m.read(
        share, unit, m.feature("i"), m.feature("i * i"), m.token == "b", norm="none"
    )
    return m.head(_b, query=[_share, _unit], key=[2 * _j, -_square], temperature=temperature)


@construction(alphabet="ab", readout_at="each")
def softmax_lookup(m: Builder, temperature: str = WARM) -> dict[str, Raw | Fraction]:
    """With k a's so far: is token k a b? Two ReLUs round whatever is within 1/4 of 0 or 1."""
    nearly = _fetch(m, temperature)
    _nearly, _one = m.read(nearly, 1, norm="none")
    bit = m.feed_forward(m.relu(2 * _nearly - _one / 2) - m.relu(2 * _nearly - _one * 3 / 2))
    return {"1": bit, "0": Fraction(1, 2)}


@construction(alphabet="ab", readout_at="each", bits=BITS)
def on_a_grid(m: Builder, temperature: str = COLD) -> dict[str, Raw | Fraction]:
    """The same, where the grid does the rounding."""
    bit = _fetch(m, temperature)
    return {"1": bit, "0": Fraction(1, 2)}
