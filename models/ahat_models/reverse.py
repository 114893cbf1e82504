"""The reversed word, written on the padding."""

from ahat import Builder, Symbol, construction


@construction(alphabet=lambda alphabet: alphabet, padding="n", readout_at="tail")
def reverse(m: Builder, alphabet: str = "ab") -> Symbol:
    """The k-th blank copies token n + 1 - k."""
    source = m.length + 1 - m.count(m.is_padding)
    return m.at(source, m.token)
