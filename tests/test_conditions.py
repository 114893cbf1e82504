"""What the kernel takes each inner property to mean, against cases worked by hand."""

import pytest

import ahat
import small
from ahat import Claim, Equals, Holds, Invariant, ScratchIsZero, Settled
from ahat.claims.claim import Instance, Statement
from ahat.kernel.reference import Memory


def breach(model, says, word):
    """The place, rounds and position at which a claim first fails on a word; or else its verdict there."""
    instance = Instance(Statement(Claim(model, says)), len(word), len(word))
    trial = instance.proposition.tried_on(tuple(word), Memory())
    assert trial.holds == (trial.breach is None)
    if trial.breach is None:
        return "proved" if trial.applies else "vacuous"
    return *trial.breach.moment.point, trial.breach.position


def adding(name, **writes):
    copy = {channel: {channel: 1} for form in writes.values() for channel in form}
    return {"name": name, "read": copy, "norm": "none", "hidden": copy, "write": writes}


# On $abab the head looks back for an a. Its read is (1, a, j), whose last two entries are not normalised.
HEAD = {"query": [{"one": 1}], "key": [{"a": 1}], "write": {"out": {"j": 1}}, "mask": "strict"}
HASH = {"read": {"x": {"a": 3}, "y": {"a": 3, "one": 1}, "b": {"b": 2}}, "norm": [["x", "y"], ["b"]]}
FLAT = small.raw(
    position={"j": "i"},
    setup=[
        {"name": "look", "read": {x: {x: 1} for x in ("one", "a", "j")}, "norm": [["one"]], "heads": [HEAD]},
        HASH | {"name": "hash", "hidden": {x: {x: 1} for x in "xy"}, "write": {x: {x: 1} for x in "xy"}},
        adding("late", out={"b": 10}),
    ],
    hints={
        "values": {
            "flag": {"kind": "flag", "forms": [{"a": 2, "one": -1}]},
            "weak": {"kind": "flag", "forms": [{"a": 2, "one": "-1/2"}]},
            "token": {"kind": "symbol", "forms": [{"b": 1}, {"a": 1}], "labels": ["b", "a"]},
            "ratio": {"kind": "hash", "forms": [{"x": 1}, {"y": 1}], "after": "hash"},
            "long": {"kind": "hash", "forms": [{"x": 2}, {"y": 2}], "after": "hash"},
            "mean": {"kind": "raw", "forms": [{"out": 1}], "after": "look"},
        }
    },
)
MEAN = "if i < 2 then 0 else if i < 4 then 1 else 2"


@pytest.mark.parametrize(
    ("says", "wanted"),
    [
        (Equals("flag", "Q_a(i)"), "proved"),
        (Equals("flag", "Q_a(i) or i = 4"), ("embedding", (), 4)),
        (Equals("weak", "Q_a(i)"), ("embedding", (), 0)),
        (Holds("weak(i) <-> Q_a(i)"), "proved"),
        (Equals("token", "1 - letter(i)"), "proved"),
        (Equals("token", "i % 2"), ("embedding", (), 0)),
        (Holds("token(i) = i % 2"), "proved"),
        (Equals("ratio", "if Q_a(i) then 3 / 4 else 0"), "proved"),
        (Equals("ratio", "0"), ("setup[1]", (), 1)),
        (Equals("long", "if Q_a(i) then 3 / 4 else 0"), ("setup[1]", (), 0)),
        (Holds("long(i) = ratio(i) and ratio(1) = 3 / 4"), "proved"),
        (Equals("mean", MEAN), "proved"),
        (Equals("mean", MEAN, after="late"), ("setup[2]", (), 2)),
        (Equals("out", MEAN), ("setup[2]", (), 2)),
        (Equals("out", MEAN, after="hash"), "proved"),
        (Equals("out", MEAN, where="not Q_b(i)"), "proved"),
        (Equals("out", MEAN, where="i > N"), "vacuous"),
        (Holds("one(-1) = 0 and one(0) = 1 and one(N) = 1 and one(N + 1) = 0 and not flag(5) and t = 0"), "proved"),
        (Holds("out(i) < 12"), ("end", (), 4)),
        (Holds("out(i) < 12", after="look"), "proved"),
        (ahat.Attends("look", "j < i and (Q_a(j) or i = 1)"), "proved"),
        (ahat.Attends("look", "j < i and Q_a(j)"), ("setup[0]", (), 1)),
        (ahat.Attends("look", "j = 1", where="i > 1"), ("setup[0]", (), 4)),
        (ahat.OwnKeyWins("look", "i // 2", where="0 < i and i < 4"), "proved"),
        (ahat.OwnKeyWins("look", "1", where="i > 1"), ("setup[0]", (), 4)),
        (ahat.OwnKeyWins("look", "-1"), ("setup[0]", (), 0)),
        (ahat.OneWinner("look"), ("setup[0]", (), 0)),
        (ahat.OneWinner("look", where="i > 0"), ("setup[0]", (), 4)),
        (ahat.SeesSomething("look"), ("setup[0]", (), 0)),
        (ahat.SeesSomething("look", where="i > 0"), "proved"),
        (ahat.DistinctKeys("look"), ("setup[0]", (), 2)),
        (ahat.DistinctKeys("look", among="i > 0"), ("setup[0]", (), 3)),
        (ahat.DistinctKeys("look", among="i > 2"), "proved"),
        (ahat.NonzeroRead("look"), "proved"),
        (ahat.NonzeroRead("hash", where="i > 0"), ("setup[1]", (), 1)),
        (ahat.NonzeroRead("hash", where="Q_b(i)"), "proved"),
        (ahat.ConstantLength("look"), "proved"),
        (ahat.ConstantLength("look", "n / 4"), "proved"),
        (ahat.ConstantLength("look", 2), ("setup[0]", (), 0)),
        (ahat.ConstantLength("hash"), ("setup[1]", (), 1)),
    ],
    ids=str,
)
def test_values_heads_and_reads(says, wanted):
    assert breach(FLAT, says, "abab") == wanted
    assert small.outcomes(Claim(FLAT, says, assume="forall i. Q_a(i) <-> i % 2 = 1"), [4]) == [
        tuple("abab") if isinstance(wanted, tuple) else wanted
    ]


# On aaa: x rises by 1 in each of 2 × 3 inner rounds and by 10 in each outer one; y by 1 in each of 4 later rounds.
INNER = {"name": "inner", "repeat": "n", "body": [adding("unit", x={"one": 1})]}
LOOPS = small.raw(
    setup=[
        adding("first"),
        {"name": "outer", "repeat": 2, "body": [INNER, adding("ten", x={"one": 10})]},
        adding("between"),
        {"name": "never", "repeat": "n - 3", "body": [adding("skipped", y={"one": 1})]},
    ],
    loop=[{"repeat": 1, "body": [adding("deep", y={"one": 1})]}, adding("fill", z={"one": 1, "z": -1})],
    loops="n + 1",
    final=[{"name": "fills", "repeat": 1, "body": [adding("full", out={"one": 1, "out": -1})]}],
)


@pytest.mark.parametrize(
    ("says", "wanted"),
    [
        (Invariant("x(i) = 13 * t and outer = t", loop="outer"), "proved"),
        (Invariant("x(i) > 0", loop="outer"), ("setup[1]", (0,), 0)),
        (Invariant("x(i) < 26", loop="outer"), ("setup[1]", (2,), 0)),
        (Invariant("x(i) = 13 * (outer - 1) + inner and inner = t", loop="inner"), "proved"),
        (Invariant("x(i) = t", loop="setup[1].body[0]"), ("setup[1].body[0]", (2, 0), 0)),
        (Invariant("x(i) != 15", where="i = t", loop="inner"), ("setup[1].body[0]", (2, 2), 2)),
        (Invariant("y(i) = t", loop="loop"), "proved"),
        (Invariant("y(i) = loop - 1 + t", loop="loop[0]"), "proved"),
        (Invariant("t = 0", loop="never"), "proved"),
        (Invariant("false", loop="never"), ("setup[3]", (0,), 0)),
        (Holds("false", after="skipped"), "vacuous"),
        (Equals("x", "13 * (outer - 1) + t", after="unit"), "proved"),
        (Equals("x", "t", after="unit"), ("setup[1].body[0].body[0]", (2, 1), 0)),
        (Equals("x", "13 * t", after="ten"), "proved"),
        (Equals("y", "loop", after="deep"), "proved"),
        (Equals("y", "t", after="fill"), "proved"),
        # Outside all loops, t is the number of rounds of the last one before.
        (Holds("t = 0", after="first"), "proved"),
        (Holds("t = 2", after="between"), "proved"),
        (Holds("t = 1"), "proved"),
        (Equals("x", "26 * t"), "proved"),
        (Equals("x", "26"), "proved"),
        (Equals("x", "13"), ("setup[1]", (2,), 0)),
        (Settled(loop="fills"), "proved"),
        (Settled(0, loop="fills"), ("final[0]", (1,), 0)),
        (Settled(loop="inner"), ("setup[1].body[0]", (1, 4), 0)),
        (Settled("n", loop="loop"), ("loop", (4,), 0)),
        (ScratchIsZero(loop="never"), "vacuous"),
        (ScratchIsZero(["y"], loop="loop"), ("loop", (1,), 0)),
        (ScratchIsZero(["y", "z"], loop="loop"), "vacuous"),
        (ScratchIsZero(loop="inner"), ("setup[1].body[0]", (1, 1), 0)),
    ],
    ids=str,
)
def test_loops_their_boundaries_and_their_counters(says, wanted):
    assert breach(LOOPS, says, "aaa") == wanted
    assert small.outcomes(Claim(LOOPS, says), [3]) == [tuple("aaa") if isinstance(wanted, tuple) else wanted]


def test_scratch_is_looked_at_after_each_round_and_not_before_the_first():
    model = small.raw(loop=[adding("clear", a={"a": -1})], loops=2)
    assert breach(model, ScratchIsZero(), "a") == "proved"
    assert breach(model, Invariant("a(i) = 0"), "a") == ("loop", (0,), 1)


def test_a_counterexample_names_each_loop_and_its_round():
    (result,) = small.decide(Claim(LOOPS, Equals("x", "t", after="unit")), [3])
    found = result.counterexample.violation
    assert (found.sublayer, found.round, found.rounds, found.got) == ("unit", 1, {"outer": 2, "inner": 1}, "14")
