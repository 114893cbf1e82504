"""Directed graph connectivity in logarithmic depth, on which Theorem 2 of arXiv 2505.18948v1 rests.

The method, squaring the adjacency matrix on cubic padding, is from Merrill and Sabharwal's "A Little Depth Goes a Long
Way" (arXiv 2503.03961). Here the padding comes last, as Definition 5 has it.
"""

from ahat import Builder, Flag, construction

# The input's length is between m² + 2 and m² + 2m. Vertices count from 0 here, and from 1 in the input.
DEFINITIONS = (
    "vertices := last(k: k * k <= n)",
    "edge(u, v) := Q_1(u * vertices + v + 1)",
    "in_matrix(i) := 1 <= i and i <= vertices * vertices",
    "entry(i) := if i > n then i - n - 1 else if in_matrix(i) then i - 1 else 0",
)


@construction(alphabet="01ab", mask="mixed", padding="isqrt(n)**3")
def connectivity(m: Builder, rounds: str = "clog2(isqrt(n))") -> Flag:
    """Accepts m² adjacency bits, row by row, then s times `a` and t times `b`, if a path leads from s to t."""
    for text in DEFINITIONS:
        m.define(text)
    _bits = m.total(m.token.isin("01"))
    cell = (~m.is_start & (m.position <= _bits)).means("in_matrix(i)")

    # m³ blanks over m² bits is m. Counting up to it keeps it at least 1 on any input.
    _quotient = m.ratio(m.total(m.is_padding), _bits)
    side = 1 + m.total((m.position > 1) & (m.position <= _quotient))
    side.means("max(vertices, 1)")

    # Cell (u, v) of the matrix, and blank (via, u, v), find their coordinates by division.
    index = m.select(m.is_padding, m.count(m.is_padding) - 1, m.select(cell, m.position - 1, 0)).means("entry(i)")
    _rest, v = m.divmod(index, side)
    via, u = m.divmod(_rest, side)
    via.means("entry(i) // (vertices * vertices)")
    u.means("entry(i) // vertices % vertices")
    v.means("entry(i) % vertices")

    # After t rounds, `reach` at cell (u, v) says whether there is a path of at most 2ᵗ edges.
    reach = m.state(cell & ((m.token == "1") | (u == v)))
    with m.loop(rounds):
        there = m.fetch(reach, query=(u, via), key=(u, v), among=cell)
        onward = m.fetch(reach, query=(via, v), key=(u, v), among=cell)
        reach.set(cell & m.exists(there & onward, key=(u, v), among=m.is_padding))

    _ends = m.total(m.token == "a") - 1, m.total(m.token == "b") - 1
    return m.lookup(reach, query=_ends, key=(u, v), among=cell)
