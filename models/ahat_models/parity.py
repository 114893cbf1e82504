"""Words with an odd number of ones."""

from ahat import Builder, Flag, construction


@construction(alphabet="01")
def parity(m: Builder) -> Flag:
    """A count of at most i is even exactly if it is 0, or 2j for some j from 1 to i."""
    ones = m.count(m.token == "1")
    doubled = m.exists(query=ones, key=2 * m.position)
    return ~doubled & (ones > 0)
