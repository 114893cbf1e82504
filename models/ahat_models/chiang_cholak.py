"""PARITY, from Chiang and Cholak, "Overcoming a Theoretical Limitation of Self-Attention" (2022)."""

from ahat import Builder, Flag, construction


@construction(alphabet="01", mask="none", bos="CLS", readout_at="first")
def chiang_cholak(m: Builder, temperature: int | None = None) -> Flag:
    """With no norm, and hard attention unless it has a temperature. The first layer marks position k, where k is the
    number of ones, and the second asks whether the mark is on an odd position."""
    _one, _cls = m.read(m.token == "1", m.is_start, norm="none")
    ones, unit = m.head((_one, _cls), temperature=temperature)
    _k, _i, _unit = m.read(ones, m.feature("i / (N + 1)"), unit, norm="none")
    mark = m.feed_forward(m.relu(_k - _i - _unit) - 2 * m.relu(_k - _i) + m.relu(_k - _i + _unit))
    _cls, _even, _mark = m.read(m.is_start, m.feature("(-1) ** i"), mark, norm="none")
    _at_odd, _at_even = (m.head(_mark, query=[_cls], key=[_key], temperature=temperature) for _key in (-_even, _even))
    score = _at_odd - _at_even
    return m.is_positive(score)


with_softmax = chiang_cholak.variant(temperature=1)
