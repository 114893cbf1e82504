"""Recipes from "The Transformer Cookbook" (Yang et al., 2025). They use no norm, and most have no start token.

The final comparisons stand for the Cookbook's tests outside the transformer.
"""

from collections.abc import Sequence
from fractions import Fraction

from ahat import Builder, Flag, Raw, Ties, construction
from ahat_models.b_rasp import all_paired


@construction(alphabet=lambda pairs: "".join(pairs), bos=None)
def dyck(m: Builder, pairs: Sequence[str] = ("()",), layers: int = 2) -> Flag:
    """Dyck-1, and with several pairs shuffle-Dyck. One layer sees only the last position's balance."""
    _accepted = m.constant(True)
    for pair in pairs:
        (_step,) = m.read((m.token == pair[0]).raw - (m.token == pair[1]).raw, norm="none")
        balance = m.head(_step)
        error = m.feed_forward(m.relu(-m.read(balance, norm="none")[0]))
        errors = m.head(m.read(error, norm="none")[0]) if layers == 2 else error
        _accepted &= (balance == 0) & (errors == 0)
    return _accepted


@construction(alphabet="()", mask="mixed", bos=None)
def shallow_dyck(m: Builder, sign: int = 1) -> Flag:
    """Depth 2, as in B-RASP. The nearest unpaired bracket is found by the score ±j/n + sign·(unpaired - 1)."""

    def nearest(among: Flag, wanted: Flag, direction: int) -> Flag:
        _one, _j, _among, _hit = m.read(1, m.feature("i / N"), among, among & wanted, norm="none")
        _score = direction * _j + sign * (_among - _one)
        return m.head(_hit, query=[_one], key=[_score], mask="strict" if direction > 0 else "strict-future") > 0

    return all_paired(m, nearest)


@construction(alphabet="ABCD", bos=None, readout_at="each")
def induction(m: Builder, ties: Ties = "rightmost") -> dict[str, Raw]:
    """The token that followed this token most recently, or this token if it is new."""
    _tokens = [m.token == token for token in m.alphabet]
    _previous = m.head(m.read(*_tokens, norm="none"), mask="strict", ties="rightmost")
    _entries = m.read(*_tokens, *_previous, norm="none")
    _own, _before = _entries[: len(_tokens)], _entries[len(_tokens) :]
    follower = m.head(_own, query=_own, key=_before, ties=ties)
    return dict(zip(m.alphabet, follower, strict=True))


@construction(alphabet="ab", bos=None, readout_at="each")
def lookup(m: Builder) -> Flag:
    """Position i fetches its own index with the query (i, 1) and the keys (2j, -j²). Accepts where it gets it."""
    _one, _i, _square = m.read(1, m.feature("i"), m.feature("i * i"), norm="none")
    fetched = m.head(_i, query=[_i, _one], key=[2 * _i, -_square])
    return fetched == m.feature("i")


@construction(alphabet="ab", bos=None, readout_at="each")
def first_position(m: Builder) -> Flag:
    mean = m.head(-m.read(m.feature("(-1) ** i"), norm="none")[0])
    return mean > Fraction(1, 3)


@construction(alphabet="ab", bos=None, readout_at="each")
def predecessor(m: Builder) -> Flag:
    """Whether the previous token is `a`, without a strict mask. Position 1 gets its own token."""
    _one, _sign, _a = m.read(1, m.feature("(-1) ** i"), m.token == "a", norm="none")
    at_even, at_odd = (m.head(_a, query=[_one], key=[_side * _sign], ties="rightmost") for _side in (1, -1))
    return if_then_else(m, m.feature("i % 2"), at_even, at_odd) > 0


@construction(alphabet="abc", bos=None, readout_at="each")
def rightmost(m: Builder, bonus: str = "i / N", gamma: Fraction = Fraction(1, 2)) -> Flag:
    """Whether the latest token other than `c` is `a`, with averaged ties."""
    _one, _bonus, _eligible, _a = m.read(1, m.feature(bonus), m.token != "c", m.token == "a", norm="none")
    latest = m.head(_a, query=[_one], key=[_eligible + gamma * _bonus])
    return latest > 0


def if_then_else(m: Builder, test: Raw | Flag, then: Raw | Flag, otherwise: Raw | Flag) -> Raw:
    """Right for branches in [0, 1]."""
    _one, _p, _x, _y = m.read(1, test, then, otherwise, norm="none")
    return m.feed_forward(m.relu(_x + _p - _one) + m.relu(_y - _p))


@construction(alphabet=[f"{k:03b}" for k in range(8)], bos=None, readout_at="each")
def conditional(m: Builder, swapped: bool = False, size: int = 1) -> Flag:
    """A token's three bits are the test and the two branches, which are 0 or `size`."""
    _p, _x, _y = (m.token.isin([token for token in m.alphabet if token[k] == "1"]).raw for k in range(3))
    chosen = if_then_else(m, _p, size * (_y if swapped else _x), size * (_x if swapped else _y))
    return chosen > 0
