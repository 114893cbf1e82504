"""The tie-breaker that reads a work tape, from Merrill and Sabharwal, "The Expressive Power of Transformers with Chain
of Thought" (2024)."""

from fractions import Fraction

from ahat import Builder, Flag, Raw, construction


def _penalty(m: Builder) -> Raw:
    """1/1000 - i/10¹⁰ up to position 4, and then a third difference of 1/i, over 100. Each 1/(i - k) is a mean."""
    _shares = [m.average(m.position == k + 1, among=m.position > k) for k in range(4)]
    _difference = (_shares[3] - 3 * _shares[2] + 3 * _shares[1] - _shares[0]) / 100
    _early = [(m.position == i).raw * (Fraction(1, 1000) - Fraction(i, 10**10)) for i in range(5)]
    _late, _is_early, _first = m.read(_difference, m.position <= 4, sum(_early[1:], _early[0]), norm="none")
    return m.feed_forward(m.relu(_late - _is_early) + m.relu(_first))


@construction(alphabet="LSR", readout_at="each")
def chain_of_thought(m: Builder, origin: int = 0) -> Flag:
    """A tape head starts at `origin`, and goes left, stays or goes right. `visit` attends to its last visit to the
    present cell, and the output is whether there was one."""
    cell = m.count(m.token == "R") - m.count(m.token == "L") + origin
    penalty = _penalty(m)
    _x, _y = cell.fraction
    _z = m.read(_x, _y, -_x, -_y, penalty, 1, -penalty, -1, 1, norm=[range(4), range(4, 8)])
    visit = m.head(_z[0], query=[*_z[:4], _z[8]], key=[*_z[:4], -_z[4]], mask="strict")
    # A head never misses, so the key that it fetched is compared with the query.
    return visit == m.feed_forward(m.relu(_z[0]) - m.relu(-_z[0]))


@construction(alphabet="a")
def neighbours(m: Builder) -> Flag:
    """The coordinates of the position's hash, for a claim about the gap between neighbours."""
    x, y = m.position.coordinates
    return x > y
