"""Single steps from Merrill and Sabharwal, "A Little Depth Goes a Long Way" (2025), each as printed and as repaired."""

from ahat import Builder, Flag, construction


@construction(alphabet="a")
def offset(m: Builder, k: int = 2, printed: bool = False) -> Flag:
    """Lemma 7: the hash of i - k, from the shares of the first position and of those beyond the first k."""
    shifted = m.ratio(m.average(m.position >= k if printed else m.position > k), m.average(m.is_start))
    return shifted > 0


@construction(alphabet="+-", readout_at="each")
def sign_to_bit(m: Builder, printed: bool = False) -> Flag:
    _one, _sign = m.read(1, 2 * (m.token == "+").raw - 1, norm="none")
    bit = m.feed_forward((m.relu(_one) + m.relu(_sign)) / 2 if printed else m.relu(_sign))
    return bit > 0


@construction(alphabet="a", loops="n")
def toggle(m: Builder, printed: bool = False) -> Flag:
    """A bit that each round is to flip."""
    phase = m.register()
    with m.loop():
        _one, _phase = m.read(1, phase, norm="none")
        m.add_feed_forward({phase: m.relu(_one) - (1 if printed else 2) * m.relu(_phase)})
    return phase > 0
