"""Balanced brackets."""

from ahat import Builder, Flag, construction


@construction(alphabet="()")
def dyck(m: Builder) -> Flag:
    """The depth is never negative, and ends at zero."""
    depth = m.count(m.token == "(") - m.count(m.token == ")")
    never_negative = m.forall(depth >= 0)
    return never_negative & (depth == 0)
