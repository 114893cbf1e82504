"""The Thue-Morse bit of a count, in depth log² n: the smallest example of a loop inside a loop."""

from ahat import Builder, Flag, construction


@construction(alphabet="01")
def nested(m: Builder, digits: str = "clog2(n + 1)") -> Flag:
    """Whether the number of 1s, written in binary, has an odd number of ones.

    Each outer round finds the lowest digit of the number of marks, by doubling, and then drops every other mark.
    """
    marked, odd_digits = m.state(m.token == "1"), m.state(False)
    with m.loop(digits, name="halving"):
        odd = m.state(marked)
        back = m.state(m.at(m.position - 1, m.position))
        with m.loop("clog2(n)", name="scan"):
            earlier, further = m.at(back, (odd, back))
            odd.set(odd ^ earlier)
            back.set(further)
        odd_digits.set(odd_digits ^ odd)
        marked.set(marked & ~odd)
    return odd_digits
