"""Words that read the same in both directions."""

from ahat import Builder, Flag, construction


@construction(alphabet=lambda alphabet: alphabet, mask="none")
def palindrome(m: Builder, alphabet: str = "ab") -> Flag:
    """Every token equals the one at its mirror position."""
    mirror = m.length + 1 - m.position
    opposite = m.at(mirror, m.token)
    return m.forall(m.token == opposite)
