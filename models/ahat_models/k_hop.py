"""k-hop induction, from Sanford, Hsu and Telgarsky, "Transformers, Parallel Computation, and Logarithmic Depth"."""

from fractions import Fraction
from itertools import product

from ahat import Builder, Flag, Symbol, construction


@construction(alphabet=lambda alphabet: alphabet, bos="⊥", readout_at="each")
def k_hop(m: Builder, k: int = 2, alphabet: str = "abcde") -> Symbol:
    """A hop goes to the successor of the latest earlier copy of the token, or to the start. Hops are squared."""
    previous = m.at(m.position - 1, m.token)
    hop = m.last(m.position, query=m.token, key=previous, default=0)
    _reached, _stride = m.position, hop
    for bit in range(k.bit_length()):
        if k >> bit & 1:
            _reached = m.at(_reached, _stride)
        _stride = m.at(_stride, _stride)
    return m.at(_reached, m.token)


@construction(alphabet=lambda symbols: [f"{k}{q}" for k in range(symbols) for q in range(symbols)], readout_at="each")
def last_occurrence(m: Builder, length: int = 4, symbols: int = 4, spacing: int = 1) -> Flag:
    """The paper's head for the latest key that equals the query, for one length. A token is a key and a query.

    Symbol s at position j is the point spacing·length·s + j on a circle, and the start token scores as a key at the
    distance length - 1/2. The paper's score is the cosine of the distance. Minus the distance ranks keys alike, and is
    rational.
    """
    step = spacing * length
    circle, points = step * symbols, list(product(range(symbols), range(1, length + 1)))

    def placed(side: int, symbol: int, position: int) -> Flag:
        return m.token.isin([token for token in m.alphabet if int(token[side]) == symbol]) & (m.position == position)

    def distance(query: tuple[int, int], key: tuple[int, int]) -> int:
        along = (step * (query[0] - key[0]) + query[1] - key[1]) % circle
        return min(along, circle - along)

    _keys = [placed(0, *point).raw for point in points]
    _dummy = m.is_start.raw * (Fraction(1, 2) - length)
    _scores = [sum((-distance(q, k) * _key for k, _key in zip(points, _keys, strict=True)), _dummy) for q in points]
    found = m.head(~m.is_start, query=[placed(1, *point) for point in points], key=_scores)
    return found > 0
