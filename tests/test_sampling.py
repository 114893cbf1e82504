"""Testing beyond the bound finds faults that show late or on rare words, and raises no false alarm."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st

import ahat
import formulas
import gadgets_by_hand as by_hand
from ahat import Claim, Family, Regex, Undecided, construction
from ahat.automata.regex import compile_regex
from ahat.check import testing
from ahat.check.screen import Screen
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.execute import binders
from ahat.execute.arrays import HOST
from ahat.execute.columns import objects
from ahat.execute.frame import Frame
from ahat.kernel.expression import Expression
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.sampling import members_of
from ahat_models.doubling import doubling
from ahat_models.parity import parity
from weights import words

MOST = "most i. Q_a(i)"
DEPTH = "count(i: i <= j and Q_a(i)) - count(i: i <= j and Q_b(i))"
DYCK = f"count(i: Q_a(i)) = count(i: Q_b(i)) and forall j. {DEPTH} >= 0"
PALINDROME = "forall i. Q_a(i) <-> Q_a(n + 1 - i)"


@construction(alphabet="abc")
def never(m):
    return m.count(m.token == "a") < 0


@construction(alphabet="ab", mask="none")
def blind_in_the_middle(m):
    opposite = m.at(m.length + 1 - m.position, m.token)
    return m.forall((m.token == opposite) | (2 * m.position == m.length) | (2 * m.position == m.length + 2))


def outcome(claim, size, samples=None, seed=0):
    return testing.test(Statement(claim), size, samples, seed)


FAULTS = {
    "a weight of -501/500": (Claim(by_hand.majority("-501/500"), MOST), 1001),
    "the same, against the right model": (Claim(by_hand.majority("-501/500"), by_hand.majority()), 1001),
    "the same, on palindromes": (Claim(by_hand.majority("-501/500"), MOST, assume=PALINDROME), 1001),
    "one count": (Claim(by_hand.majority(), f"({MOST}) and count(i: Q_a(i)) != 377"), 500),
    "a forgiven dip": (Claim(by_hand.dyck(forgiven=1), DYCK), 200),
    "a late dip": (Claim(by_hand.dyck(blind_after=180), DYCK), 200),
    "deep nesting": (Claim(by_hand.dyck(), f"{DYCK} and {DEPTH} < 90"), 200),
    "the middle of a palindrome": (Claim(blind_in_the_middle, PALINDROME), 300),
    "a rare language": (Claim(never, Regex("(abc)*cab(ba)*c")), 301),
    "three runs": (Claim(never, lambda w: "".join(w) == "a" * 50 + "b" * 50 + "c" * 50), 150),
    "an inner value": (Claim(parity, ahat.Holds("ones(i) != 290")), 300),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_late_or_rare_fault_is_found(name):
    claim, size = FAULTS[name]
    _, word = outcome(claim, size)
    instance = Instance(Statement(claim), size, size)
    assert word is not None and len(word) == size
    assert instance.admits(word) and judge(instance, word).violation


def test_a_failure_is_shrunk():
    _, word = outcome(*FAULTS["a weight of -501/500"])
    assert "".join(word) == "a" * 501 + "b" * 500


def test_members_of_a_rare_language_are_among_the_samples():
    samples, word = outcome(Claim(by_hand.dyck(), DYCK), 300, 200, seed=3)
    assert word is None and samples.total == 200 and samples.seed == 3
    assert min(samples.accepted, samples.rejected) >= 20
    assert outcome(Claim(by_hand.dyck(), DYCK), 300, 200, seed=3) == (samples, None)


PINNED = " and ".join(f"Q_{'ab'[p * p % 7 % 2]}({p})" for p in range(3, 120, 4))


@pytest.mark.parametrize("assumption", [DYCK, "count(i: Q_a(i)) = 37", "forall i. Q_b(i) -> not Q_b(i + 1)", PINNED])
def test_assumptions_that_uniform_words_miss(assumption):
    samples, word = outcome(Claim(by_hand.majority(), MOST, assume=assumption), 120, 60)
    assert word is None and samples.total >= 20


def test_no_admitted_sample_is_not_a_pass():
    with pytest.raises(Undecided, match="no sample met the assumption"):
        outcome(Claim(by_hand.majority(), MOST, assume="count(i: Q_a(i)) > n"), 50)


def test_shorter_lengths_need_not_have_a_run():
    model = replace(by_hand.majority(), padding=Expression("n - 100", ("n",), "padding"))
    samples, word = outcome(Claim(model, MOST), 100, 20)
    assert word is None and samples.total == 20


def test_a_family_draws_its_own_words():
    family = Family("runs", strategy=lambda size: st.integers(0, size).map(lambda k: "b" * k + "a" * (size - k)))
    _, word = outcome(Claim(by_hand.majority(), "false", over=family), 40)
    assert word == ("a",) * 40


@pytest.mark.parametrize("pattern", ["(abc)*cab(ba)*", "[ab]{20}ccc[abc]*", "(aaa)*|(bb)*c"])
def test_members_of_an_automaton_are_accepted(pattern):
    automaton = compile_regex(pattern, "abc")
    for n in (27, 99):
        members = members_of(automaton, np.random.default_rng(0), n)
        assert all(automaton.accepts(automaton.alphabet[k] for k in word) for word in members)


@pytest.mark.parametrize("grid", [1, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        DYCK,
        PALINDROME,
        "most i, j. Q_a(i) and (Q_b(j) or j < i)",
        "count(i: exists j. j > i and Q_a(j) and Q_b(j + i - 3))",
        "count(i: bit(count(j: j < i - 2 and Q_a(j)), 1) and forall j. exists k. k + j = i -> Q_b(k))",
        "count(i: count(j: i + 1 < j and j < n - i and Q_b(j)) = 1)",
    ],
)
def test_formulas_as_arrays(text, grid, monkeypatch):
    monkeypatch.setattr(binders, "GRID_CELLS", grid)
    assert_evaluates(formulas.Reading().term(text))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_searches_as_arrays(last, nested, monkeypatch):
    monkeypatch.setattr(binders, "GRID_CELLS", 400)
    i, j = build.var("i", 1), build.var("j")
    condition = build.equal(build.letter(j, 2), build.letter(i, 2) if nested else build.ONE)
    found = build.find("j", build.linear([(2, i)], -5), build.linear([(1, i)], 1), condition, last)
    assert_evaluates(build.sum_over("i", build.ONE, build.LENGTH, build.multiply(found, build.multiply(i, i))))


def assert_evaluates(term):
    for n in (0, 1, 2, 6):
        letters = np.array([*words(range(2), n)], dtype=int)
        frame = Frame(by_hand.majority().extent(n), HOST).with_words(letters)
        found = objects(HOST, frame.bind({}).column(term))
        assert np.resize(found, len(letters)).tolist() == [
            Evaluator(row, n).value(term, {}) for row in letters.tolist()
        ]


@pytest.mark.parametrize(
    "claim",
    [
        Claim(parity, ahat.Equals("ones", "count(j: j < i and Q_1(j))", where="i = 3")),
        Claim(parity, ahat.Holds("ones(i) < 3", where="Q_0(i)")),
        Claim(parity, ahat.OneWinner("doubled")),
        Claim(parity, ahat.DistinctKeys("doubled")),
        Claim(parity, ahat.Attends("doubled", "j + j = ones(i)", where="i > 0 and Q_1(i)")),
        Claim(doubling, ahat.Invariant("odd(i) -> t < 2")),
        Claim(doubling, ahat.Settled("1")),
        Claim(by_hand.predecessor(), "Q_b(i - 1) and not Q_a(i - 2)"),
        Claim(by_hand.no_rule(), MOST, assume="Q_a(2)"),
    ],
    ids=lambda claim: claim.statement,
)
def test_the_screen_agrees_with_the_reference(claim):
    instance = Instance(Statement(claim), 4, 4)
    verdicts = Screen().verdicts(instance, np.array([*words(range(2), 4)]))
    for k, word in enumerate(words(instance.model.alphabet, 4)):
        assert verdicts.admitted[k] == instance.admits(word)
        if verdicts.admitted[k]:
            judgement = judge(instance, word)
            assert (verdicts.applies[k], verdicts.wrong[k]) == (judgement.applies, bool(judgement.violation))
