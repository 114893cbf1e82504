"""Parity in logarithmic depth: the smallest example of a loop."""

from ahat import Builder, Flag, construction


@construction(alphabet="01")
def doubling(m: Builder, rounds: str = "clog2(n)") -> Flag:
    """After round t, `odd` is the parity of the 2^t tokens that end here, and `back` is the position before them."""
    odd = m.state(m.token == "1")
    back = m.state(m.at(m.position - 1, m.position))
    with m.loop(rounds):
        earlier, further = m.at(back, (odd, back))
        odd.set(odd ^ earlier)
        back.set(further)
    return odd
