"""Ways in which a false claim was, or might be, proved. Each fails on too few words for a sample to notice."""

from dataclasses import replace
from math import inf

import pytest

import every
import small
import weights
from ahat import Attends, Claim, Family, Holds, Invariant, OwnKeyWins, construction
from ahat.check.jobs import Checker, Job, Options
from ahat.claims.claim import Instance, Statement, with_counts
from ahat.errors import Mismatch
from ahat.kernel.expression import Expression
from ahat.prove.bounded.graph import TRUE
from ahat.prove.bounded.prover import _Proof, judge_all, prove
from ahat.prove.bounded.sat import Sat
from ahat.prove.bounded.solver import Solver
from ahat.prove.bounded.symbolic import SymbolicRun


def test_two_models_with_different_padding_share_no_values():
    """Both compare the number of a's with a quarter of N + 1, in the same term."""

    def quarter(padding):
        mean = {"read": {"a": {"a": 1}}, "norm": "none", "heads": [{"write": {"share": {"a": 1}}, "mask": "none"}]}
        return small.raw(padding=padding, setup=[mean], readout={"0": {"one": "1/4"}, "1": {"share": 1}})

    assert small.outcomes(Claim(quarter("n"), quarter("n + 2")), [15]) == [tuple("a" * 8 + "b" * 7)]


def test_a_decoder_runs_its_own_rounds_and_steps_on_a_shared_derivation():
    """A round makes it say 1 on the word without an a. That is the output, or else a token that it appends."""
    mean = {"read": {"a": {"a": 1}}, "norm": "none", "heads": [{"write": {"share": {"a": 1}}}]}
    read = {"x": {"one": 1, "share": -100}}
    test = {"read": read, "norm": "none", "hidden": {"none": {"x": 1}}, "write": {"out": {"none": 2}}}
    parts = {"setup": [mean], "loop": [test], "readout": {"0": {"one": 1}, "1": {"out": 1}}}

    model = small.raw(**parts, generate={"steps": 0, "stop": ["0", "1"]})
    checker = Checker([Claim(model, lambda _: False, loops=[0, 1])], Options())
    assert [small.outcome(checker(Job(0, 5, "prove", loops)).result) for loops in "01"] == ["proved", tuple("bbbbb")]

    embedding = {"$": {"one": 1}, "a": {"one": 1, "a": 1}, "b": {"one": 1}, "1": {"one": 1, "a": 1}}
    model = small.raw(**parts, loops=1, embedding=embedding, generate={"steps": 1, "stop": ["0"]})
    hasty = replace(model, generate=replace(model.generate, steps=Expression("0", ("n",), "steps")))
    listed = Family("listed", members=lambda n: list(weights.words("ab", n)))
    assert small.outcome(*small.decide(Claim(model, hasty, over=listed), [5])) == tuple("bbbbb")


@pytest.fixture
def unaided(monkeypatch):
    """On short words the samples and the cross-check would find what the prover misses."""
    monkeypatch.setattr(Solver, "_sampled", lambda *_: 0)
    monkeypatch.setattr(_Proof, "_cross_check", lambda _: None)


def first_wrong(claim, n):
    outcome = judge_all(Instance(Statement(claim.frozen()), n, n), weights.words("ab", n))
    return outcome.counterexample or ("vacuous" if outcome.vacuous else "proved")


@construction(alphabet="ab", loops="n")
def shifting(m, step="x[t](max(i - 1, 0))", both=True):
    """Each round moves the a's, and the b's, one place to the right."""
    for state, token in ("xa", "yb"):
        m.define(f"{state}[0](i) := Q_{token}(i)")
    m.define(f"x[t+1](i) := {step}")
    m.define("y[t+1](i) := y[t](max(i - 1, 0))")
    a, b = m.state(m.token == "a").means("x[t](i)"), m.state(m.token == "b")
    if both:
        b.means("y[t](i)")
    with m.loop():
        a.set(m.at(m.position - 1, a))
        b.set(m.at(m.position - 1, b))
    return a


@pytest.mark.parametrize(
    "invariant",
    [
        "not (a(i) and b(i))",
        "a(i) <-> Q_a(i - t)",
        "t < 3 or not a(i)",
        "b(i) -> Q_b(i) or Q_b(i - 1) or Q_b(i - 2)",
        "not a(i) or i < 4 or t < 2 and Q_a(i - t)",
        "t < 1 or not (a(i) and b(i - 1) and t = 2)",
        "t < 3 or (a(i) <-> b(i))",
        "t < 2 or i < 4 or i <= t + 1 or (a(i) <-> a(i - 1))",
        "a(i) -> i < 4 or t < 2 or Q_a(3)",
    ],
)
@pytest.mark.parametrize("hints", [{}, {"both": False}, {"step": "x[t](max(i - 1, 0)) and not (t = 2 and Q_b(4))"}])
def test_induction_over_rounds(unaided, hints, invariant):
    claim = Claim(shifting.variant(**hints), Invariant(invariant))
    assert small.outcomes(claim, [4], "sat" if hints else "bdd") == [first_wrong(claim, 4)]


def test_a_state_with_more_values_in_later_rounds(unaided):
    @construction(alphabet="ab", loops="4")
    def counting(m):
        m.define("c[0](i) := 0")
        m.define("c[t+1](i) := c[t](i) + (if Q_a(i) and c[t](i) < 3 then 1 else 0)")
        counter = m.state(0).means("c[t](i)")
        with m.loop():
            counter.set(counter + 1, when=m.token == "a")
        return counter > 3

    assert small.outcomes(Claim(counting, "false"), [2], "sat") == [("a", "a")]


@pytest.mark.parametrize("position", range(8))
def test_a_hint_that_is_false_at_one_position_of_one_word(unaided, position):
    @construction(alphabet="ab")
    def hinted(m):
        is_a = (m.token == "a").means(meaning)
        return m.exists(is_a)

    meaning = f"Q_a(i) or (i = {position} and forall k. Q_b(k))"
    assert small.outcomes(Claim(hinted, "true"), [7], "sat") == [("b",) * 7]


def test_the_reference_checks_every_proof(monkeypatch):
    monkeypatch.setattr(Solver, "witness", lambda *_: None)
    for says in ("true", Holds("a(i) = 0")):
        with pytest.raises(Mismatch, match="contradicts a proof"):
            small.decide(Claim(small.raw(), says), [3])


def test_an_encoding_that_is_wrong_for_both_models_is_noticed(monkeypatch):
    monkeypatch.setattr(SymbolicRun, "labels", lambda _: [{"0": TRUE}])
    with pytest.raises(Mismatch, match="the encoding gives 0, not 1"):
        small.decide(Claim(small.raw(position={"out": "1"}), small.raw(position={"out": "2"})), [3])


@pytest.mark.parametrize(
    ("claimed", "chosen", "used"), [("sat", "auto", "CaDiCaL"), ("bdd", "auto", "BDD"), ("bdd", "z3", "Z3")]
)
def test_the_run_outranks_the_claims_back_end(claimed, chosen, used):
    claim = Claim(small.model("majority"), "exists k. 2 * k > n and count(i: Q_a(i)) = k", backend=claimed)
    (result,) = small.decide(claim, [6], chosen)
    assert (result.verdict, result.method.split(", ")[1:]) == ("proved", [used])


@pytest.mark.parametrize(
    "says",
    [
        "count(i: Q_a(i)) / (count(i: Q_b(i)) - 9) < 0 or Q_a(1)",
        "count(i: Q_a(i)) / (count(i: Q_b(i)) + 1) * (n + count(i: Q_b(i))) != 4",
        "sum(i: 1 / (1 + count(j: j <= i and Q_a(j)))) != 17/6",
        "sum(i: letter(i) * letter(i + 1) * i) != 4",
    ],
)
def test_arithmetic_in_claims(unaided, says):
    claim = Claim(small.raw(position={"out": "1"}), says)
    assert small.outcomes(claim, [4], "sat") == [first_wrong(claim, 4)]


def test_enumeration_runs_every_word_that_meets_the_assumption(unaided):
    """Each letter adds one of three weights to the sum."""
    model = replace(small.raw(position={"out": "1"}), alphabet=("a", "b", "c"))
    instance = Instance(Statement(Claim(model, "true", assume="sum(i: letter(i)) = 5")), 4, 4)
    assert not _Proof(instance, [range(3)] * 4, "sat", inf, enumerating=True).run(False).counterexample


@pytest.mark.parametrize("says", [Holds("not a(i)"), Invariant("not a(i)", where="t = 3"), Invariant("true", "t = 1")])
def test_claims_about_one_round(unaided, says):
    claim = Claim(with_counts(shifting.build(), "3", None), says)
    assert small.outcomes(claim, [4], "sat") == ["proved" if says.formula == "true" else tuple("aaaa")]


@pytest.mark.parametrize("step", ["flag[t - 1](i)", "flag[t - 1](i) and not (t = 3 and i = 3)"])
def test_a_count_in_each_round(unaided, step):
    @construction(alphabet="ab", loops="4", readout_at="each")
    def spreading(m):
        m.define("x[0](i) := Q_a(i)")
        m.define("flag[t](i) := count(j: j <= i and x[t](j)) % 3 = 1")
        m.define("x[t+1](i) := flag[t](i)")
        state = m.state(m.token == "a")
        with m.loop():
            count = m.count(state)
            state.set(((count == 1) | (count == 4)).means(step))
        return state

    assert small.outcomes(Claim(spreading, "x[4](i)"), [4], "sat") == ["proved"]
    claim = Claim(spreading, "x[2](i)")
    assert small.outcomes(claim, [4], "sat") == [first_wrong(claim, 4)] != ["proved"]


@pytest.mark.parametrize(
    "says",
    [
        Attends("setup[1]", "j <= i and count(k in 0..i: m(k) > m(j)) = 0"),
        Attends("setup[1]", "j = i"),
        Holds("m(i) * m(i) * b(i) < 1/4"),
        Holds("m(i) * m(i) * b(i) != 1/25"),
    ],
    ids=str,
)
def test_probes(unaided, says):
    mean = {"read": {"a": {"a": 1}}, "norm": "none", "heads": [{"write": {"m": {"a": 1}}}]}
    head = {"query": [{"one": 1}], "key": [{"m": 1}], "write": {"out": {"m": 1}}}
    model = small.raw(setup=[mean, {"read": {"one": {"one": 1}, "m": {"m": 1}}, "norm": "none", "heads": [head]}])
    claim = Claim(model, says)
    assert small.outcomes(claim, [4], "sat") == [first_wrong(claim, 4)]


def test_an_empty_sequence():
    keys = {"bos": None, "embedding": {"a": {"out": 1}}}
    assert small.outcomes(Claim(small.raw(**keys), Holds("false")), [0]) == ["vacuous"]
    assert small.outcomes(Claim(small.raw(**keys, readout_at="each"), "Q_a(i)"), [0]) == ["proved"]


def test_a_counterexample_that_could_not_be_lowered_is_not_called_the_first(monkeypatch):
    monkeypatch.setattr(Solver, "_witness", lambda *_: (None, False))
    monkeypatch.setattr(Sat, "require", lambda *_: False)
    (result,) = small.decide(Claim(small.raw(position={"out": "1"}), "Q_a(1)"), [3])
    assert result.verdict == "refuted" and not result.counterexample.minimal


def test_exported_obligations_hold_the_side_conditions():
    claim = Claim(shifting, Invariant("not (a(i) and b(i))")).frozen()
    titles = [script.splitlines()[0] for script in prove(Instance(Statement(claim), 4, 4), export=True).obligations]
    assert any("from any state" in title or "a round earlier" in title for title in titles)


def one_head(key, query, **keys):
    read = {name: {name: 1} for name in ("one", "a", "j", "p")}
    head = {"query": query, "key": key, "write": {"out": {"one": 1}}}
    position = {"j": "i", "p": "(3 * i) % 5"}
    return small.raw(setup=[{"read": read, "norm": "none", "heads": [head]}], position=position, **keys)


@pytest.mark.parametrize(
    ("key", "to"),
    [
        ({"one": 1, "a": -1}, "j <= i and not Q_a(j)"),
        ({"one": 1, "a": -1}, "not Q_a(j)"),
        ({"p": 1}, "j <= i and count(k in 0..i: p(k) > p(j)) = 0"),
        ({"p": 1}, "j = min(i, 1)"),
    ],
)
def test_where_a_head_attends(unaided, key, to):
    claim = Claim(one_head([key], [{"one": 1}]), Attends("setup[0]", to))
    assert small.outcomes(claim, [4], "sat") == [first_wrong(claim, 4)]


@pytest.mark.parametrize(
    ("key", "own", "where", "assume", "margin"),
    [
        ({"j": 4, "a": 1}, "i", "i = 2", "true", "3"),
        ({"j": 4, "a": 1}, "i", "i = 2", "Q_a(1) <-> Q_a(2)", "4"),
        ({"p": 1}, "1", "i = 2", "true", "2"),
        ({"j": -1}, "1", "i = count(k: Q_a(k))", "true", "1"),
    ],
)
def test_the_margin_is_over_visible_keys_that_can_occur(key, own, where, assume, margin):
    model = one_head([key], [{"one": 1}], bos=None, embedding={"a": {"one": 1, "a": 1}, "b": {"one": 1}})
    (result,) = small.decide(Claim(model, OwnKeyWins("setup[0]", own, where), assume=assume), [4])
    assert (result.verdict, result.margin.exact) == ("proved", margin)


@pytest.mark.parametrize(
    "assume",
    [
        "Q_b(1) or Q_b(2)",
        "(Q_b(1) or Q_b(2)) and (Q_b(3) or Q_b(4))",
        "count(i: Q_b(i)) > 1 and not (Q_a(1) and Q_a(2))",
    ],
)
def test_an_assumption_fixes_only_the_letters_that_it_must(unaided, assume):
    claim = Claim(small.raw(position={"out": "1"}), "Q_b(1) <-> Q_b(2)", assume=assume)
    assert small.outcomes(claim, [4], "sat") == [first_wrong(claim, 4)] != ["proved"]


@pytest.mark.parametrize(("position", "assume"), [(0, "forall i. Q_a(i)"), (2, "count(i in 5..n: Q_b(i)) = 0")])
def test_an_assumption_about_later_positions_does_not_excuse_earlier_ones(position, assume):
    claim = Claim(small.raw(), Holds(f"i != {position} or n < 50"), assume=assume)
    assert every.attempt(claim, hurried=True).startswith("stuck")
