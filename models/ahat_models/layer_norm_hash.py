"""Definition 3 of Merrill and Sabharwal (arXiv 2505.18948v1): the layer-norm hash, in its four coordinates."""

from ahat import Builder, Flag, construction


@construction(alphabet="a")
def layer_norm_hash(m: Builder, square_length: int = 1) -> Flag:
    """Each position hashes its own number, and looks itself up. As printed, the hash has squared length 2."""
    _z, _one = m.average((~m.is_start, m.is_start))  # z/(z + 1) and 1/(z + 1)
    _entries = m.read(_z, _one, -_z, -_one, square_length=square_length)
    a, b, c, d = m.feed_forward(tuple(m.relu(x) - m.relu(-x) for x in _entries))
    _hash = m.read(a, b, c, d, square_length=square_length)
    own = m.head(_hash[1], query=_hash, key=_hash, mask="causal")
    return own > 0
