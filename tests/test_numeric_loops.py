"""A slice of benchmarks/route.py."""

import pytest

import ahat
from ahat import Claim, construction
from ahat.claims.claim import Instance, Statement
from ahat.kernel import reference
from ahat.prove.bounded.prover import prove
from numeric_loops import drawn, off_the_route


@pytest.mark.parametrize("seed", [*range(8), 10, 35, 64, 81, 94, 158])
def test_numeric_states_stay_whole_numbers(seed):
    model, word = drawn(seed).build(), tuple("abaab")
    assert off_the_route(model, 12) is None
    assert ahat.run(model, word) == reference.run(model, word).output


def test_a_sum_of_roots_is_off_the_route():
    @construction(alphabet="ab")
    def roots(m):
        (x, _), (y, _) = m.position.coordinates, m.count(m.token == "a").coordinates
        return m.ratio(x + y, 1) > 1

    assert off_the_route(roots.build(), 5)


@construction(alphabet="abc", readout_at="each")
def latest(m, first=False, shift=0):
    """With a `shift`, a member is not in its own group."""
    level = m.count(m.token == "a") - m.count(m.token == "b")
    search = m.first if first else m.last
    return search(m.position, query=level + shift, key=level, among=m.token != "c", default=0) > 2


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("end", ["first", "last"])
def test_a_member_by_its_rank(end, shift):
    level = "d(i) := count(j: j <= i and Q_a(j)) - count(j: j <= i and Q_b(j))"
    says = f"{end}(j: j <= i and not Q_c(j) and d(j) = d(i) + {shift}) > 2"
    claim = Claim(latest.variant(first=end == "first", shift=shift), says, definitions=level, assume="not Q_c(1)")
    assert prove(Instance(Statement(claim), 7, 7)).counterexample is None


@construction(alphabet="abc", mask="mixed", readout_at="each")
def commoner(m):
    size = m.total(key=m.token)
    return size > m.at(m.position - 1, size)


@pytest.mark.parametrize(("test", "wrong"), [(">", None), (">=", "a" * 16)])
def test_counts_of_like_letters_are_compared_for_each_pair_of_letters(test, wrong):
    claim = Claim(commoner, f"c(i) {test} c(i - 1)", definitions="c(i) := count(j: letter(j) = letter(i))")
    assert prove(Instance(Statement(claim), 16, 16)).counterexample == (wrong and tuple(wrong))
