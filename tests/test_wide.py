"""Wide feed-forward sublayers on finite values, which are derived as arrays, against the reference."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

import ahat
from ahat import Claim, Engine, ScratchIsZero, construction
from ahat.derive import stream, wide
from ahat.kernel import reference


@construction(alphabet="abc", readout_at="each")
def mixing(m, seed=0, size=9):
    random = Random(seed)
    before = m.state(m.at(m.position - 1, m.token))
    ahead = m.count(m.token == "a") > m.count(m.token == "b")
    flags = [m.constant(True), ahead, *(m.token == letter for letter in "abc")]

    def mixture(entries):
        weights = [Fraction(random.randint(-size, size), random.randint(1, 3)) for _ in entries]
        return sum((weight * entry for weight, entry in zip(weights, entries, strict=True)), entries[0])

    with m.loop(2):
        entries = m.read(*flags, *(before == letter for letter in "abc"), norm="none")
        units = [m.relu(mixture(entries)) for _ in range(wide.FEWEST_UNITS + 6)]
        x, y = m.feed_forward((mixture(units), mixture(units)))
        before.set(m.token, when=x > y)
    return before


@pytest.mark.parametrize(
    ("seed", "size", "applies"), [(0, 5, True), (1, 9, True), (2, 10**6, True), (3, 10**12, False)]
)
def test_against_the_reference(seed, size, applies, monkeypatch):
    tables = []
    monkeypatch.setattr(stream, "wide_table", lambda *given: tables.append(wide.wide_table(*given)) or tables[-1])
    model = mixing.variant(seed=seed, size=size).build()
    engine = Engine(model)
    words = list(product("abc", repeat=3))
    assert engine.run(words) == [reference.run(model, word).output for word in words]
    assert any(tables) == applies
    assert ahat.verify(Claim(model, ScratchIsZero(), n=3), jobs=1).status == 0


@pytest.mark.parametrize("size", [1, 127, 128, 2**15, 2**31])
def test_values_at_the_edges_of_the_integer_types(size):
    @construction(alphabet="ab")
    def edges(m):
        one, own, previous = m.read(1, m.token == "a", m.at(m.position - 1, m.token == "b"), norm="none")
        units = [m.relu(size * (own - previous) - one * k) for k in range(wide.FEWEST_UNITS)]
        total = m.feed_forward(size * sum(units[1:], units[0]) / 7)
        return total > 0

    word = tuple("aabba")
    got, expected = Engine(edges).stream(word), reference.run(edges.build(), word).stream
    assert [cell["total"] for cell in got] == [cell["total"] for cell in expected]
