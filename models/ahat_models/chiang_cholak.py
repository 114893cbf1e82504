"""PARITY, from Chiang and Cholak, "Overcoming a Theoretical Limitation of Self-Attention" (2022)."""

from ahat import Builder, Flag, construction


@construction(alphabet="01", mask="none", bos="CLS", readout_at="first")
def chiang_cholak(m: Builder) -> Flag:
    """With hard attention and no norm. The first layer marks position k, where k is the number of ones, and the second
    asks whether the mark is on an odd position."""
    _one, _cls = m.read(m.token == "1", m.is_start, norm="none")
    ones, unit = m.head((_one, _cls))
    _k, _i, _unit = m.read(ones, m.feature("i / (N + 1)"), unit, norm="none")
    mark = m.feed_forward(m.relu(_k - _i - _unit) - 2 * m.relu(_k - _i) + m.relu(_k - _i + _unit))
    _cls, _even, _mark = m.read(m.is_start, m.feature("(-1) ** i"), mark, norm="none")
    score = m.head(_mark, query=[_cls], key=[-_even]) - m.head(_mark, query=[_cls], key=[_even])
    return score > 0
