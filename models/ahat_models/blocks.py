"""Two steps of Lemma 3's proof in arXiv 2505.18948v1, each by itself, as printed."""

from ahat import Builder, Flag, construction


@construction(alphabet="a", mask="mixed", padding="2 * n**2")
def block_numbers(m: Builder, printed: bool = True) -> Flag:
    """Numbers n blocks of B = 2n blanks from 1. As printed, token t is in block ⌊t/B⌋."""
    _size = m.length * 2
    _index = m.position if printed else m.select(m.is_padding, m.count(m.is_padding) - 1, 0)
    block = _index // _size + int(not printed)
    return block == m.length


@construction(alphabet="a", padding="n")
def confined_head(m: Builder, weight: int = 100) -> Flag:
    """A head whose score and value are the lowest bit of the block's number, with a term that favours its own block."""
    block = m.count(m.is_padding)
    odd = block % 2 == 1
    seen = m.head(odd, query=[*(x * weight for x in block.coordinates), 1], key=[*block.coordinates, odd])
    return seen > 0
