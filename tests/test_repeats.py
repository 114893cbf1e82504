"""Trees of repeats: in every engine, in files, and in sweeps. test_campaign.py puts harder claims to them."""

import json
import random
from dataclasses import replace

import pytest

import ahat
import clockwork
import every
import small
import weights
from ahat import Claim, Equals, Hints, InputError
from ahat.check.jobs import Checker, Job, Options
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.kernel.moments import counters
from ahat.kernel.weights import END
from ahat.transformer.file import dumps, from_json, loads, to_json
from claims import with_hints
from clockwork import Clockwork, Lie


@pytest.mark.parametrize("seed", range(40))
def test_the_batch_engine_and_the_file(seed):
    rng = random.Random(seed)
    model = with_hints(rng, from_json(weights.repeating(rng)))
    assert loads(dumps(model)) == model and json.loads(dumps(model)) == to_json(model)
    engine = ahat.Engine(model)
    for n in (0, 1, 4):
        words = [tuple(rng.choices(model.alphabet, k=n)) for _ in range(3)]
        runs = [reference.run(model, word) for word in words]
        assert engine.run(words) == [run.output for run in runs]
        for got, wanted in zip(engine.stream(words[0]), runs[0].stream, strict=True):
            assert not any(sign(x - wanted.get(channel, 0)) for channel, x in got.items())


def claims_about(own, n):
    """At a place inside a loop: a true claim, and one that is false on one word in one round."""
    rng, model, extent = own.rng, own.model, own.model.extent(n)
    reached = [place for place in own.places if model.runs(place, extent)]
    place = rng.choice([place for place in reached if model.nodes[place].around] or reached)
    named = {loop: name for name, loop in counters(model, place).items() if loop in model.nodes[place].around}
    rounds = [f"{name} = {rng.randint(1, extent.rounds[loop])}" for loop, name in named.items()]
    channel, lie = rng.choice(own.channels), Lie(clockwork.rare(n)[1], " and ".join(rounds) or "true")
    return own.of_inside(channel, place), own.of_inside(channel, place, lie)


@pytest.mark.parametrize("seed", range(24))
def test_closed_forms_in_each_back_end_and_in_sampling(seed):
    own, n = Clockwork(random.Random(seed)), 3 + seed % 3
    backend, word = ["auto", "sat", "bdd", "z3"][seed % 4], clockwork.rare(n)[0]
    for says, wanted in zip(claims_about(own, n), ["proved", word], strict=True):
        assert small.outcomes(Claim(own.model, says), [n], backend) == [wanted], says
        claim = Claim(own.model, says, assume=clockwork.rare(n)[1])
        tested = Checker([claim], Options(samples=1))(Job(0, n, "test")).result
        assert tested.verdict == ("tested" if wanted == "proved" else "refuted"), says


def adding(name, channel):
    return {"name": name, "read": {"x": {"one": 1}}, "hidden": {"x": {"x": 1}}, "write": {channel: {"x": 1}}}


def counting(outer="n", inner="n % 5", later="n"):
    """x counts the inner rounds, and y the later ones."""
    nest = {"name": "outer", "repeat": outer, "body": [{"name": "inner", "repeat": inner, "body": [adding("dx", "x")]}]}
    return small.raw(setup=[nest], final=[{"name": "later", "repeat": later, "body": [adding("dy", "y")]}])


def with_states(model, **means):
    own = {loop: {"kind": "raw", "forms": [{"xy"[loop == "later"]: 1}], "means": x} for loop, x in means.items()}
    values = {f"{loop}_state": hint | {"state": True, "loop": loop} for loop, hint in own.items()}
    return from_json(to_json(model) | {"hints": {"values": values}})


@pytest.mark.parametrize(
    ("says", "proved"),
    [
        (Equals("x", "3 * n"), True),
        (Equals("y", "n"), True),
        (Equals("x", "3 * (outer - 1) + t", after="dx"), True),
        (ahat.Invariant("x(i) = 3 * n and y(i) = later", loop="later"), True),
        (Equals("x", "3 * t", after="dy"), False),
        (Equals("x", "3 * y(i)", after="dy"), False),
        (Equals("x", "4 * t - 3", after="dx"), False),
        (ahat.Holds("outer < 40", after="dx"), False),
        (ahat.Invariant("x(i) = t", loop="inner"), False),
        (ahat.Invariant("x(i) < 40 or t > 0", loop="inner"), False),
    ],
    ids=str,
)
@pytest.mark.parametrize("inner", [{}, {"inner": "3 * (outer - 1) + t"}], ids=["unrolled", "by induction"])
def test_induction_over_loops_in_sequence_and_inside_each_other(inner, says, proved):
    claim = Claim(with_states(counting(inner=3), outer="3 * t", later="t", **inner), says)
    assert (every.attempt(claim, filtered=False, hurried=True) == "proved") == proved
    assert (small.outcomes(claim, [40]) == ["proved"]) == proved


@pytest.mark.parametrize("seed", range(3))
def test_closed_forms_for_every_length(seed):
    own = Clockwork(random.Random(seed))
    model = replace(own.model, hints=Hints(values={f"v{k}": hint for k, hint in enumerate(own.true_states())}))
    for says in (claims_about(own, 40)[1], own.of_inside(own.output, END.place, Lie(clockwork.rare(40)[1]))):
        assert every.attempt(Claim(model, says), filtered=False, hurried=True) not in ("proved", "vacuous"), says


def test_the_length_in_a_position_embedding_for_every_length():
    model = small.raw(padding="n", position={"out": "n - i"})
    assert every.attempt(Claim(model, ahat.Holds("out(i) + i = n"))) == "proved"
    assert every.attempt(Claim(model, ahat.Holds("out(i) + i = N")), filtered=False, hurried=True) != "proved"


def test_loops_are_swept_by_name_or_place():
    sweep = {"outer": [1, "n"], "setup[0].body[0]": [0, "n"], "later": 2}
    (result,) = ahat.verify(Claim(counting(), ahat.Holds("x(i) = n * n and y(i) = 2"), n=3, loops=sweep), jobs=1).claims
    assert [(own.loops, own.verdict) for own in result.lengths] == [
        ("outer=1; setup[0].body[0]=0; later=2", "refuted"),
        ("outer=1; setup[0].body[0]=n; later=2", "refuted"),
        ("outer=n; setup[0].body[0]=0; later=2", "refuted"),
        ("outer=n; setup[0].body[0]=n; later=2", "proved"),
    ]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (2, "several loops; say which is meant: outer, inner, later"),
        ({"outr": 2}, "no loop 'outr'; did you mean 'outer'"),
        ({"outer": 2, "setup[0]": 3}, "two counts"),
        ({"outer": []}, "loops takes at least one"),
        ({}, "loops takes at least one"),
        ({"outer": None}, "loops takes"),
        ({"outer": 1.5}, "loops takes"),
        ({"outer": "i"}, "unknown variable"),
        ({"inner": "n - 4"}, "at n = 3"),
    ],
    ids=str,
)
def test_mistakes_in_sweeps(sweep, message):
    with pytest.raises(InputError, match=message):
        ahat.verify(Claim(counting(), ahat.Holds("true"), n=3, loops=sweep), jobs=1)


def nested(depth):
    return {"repeat": 1, "body": [nested(depth - 1)] if depth > 1 else []}


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"repeat": 2}, ": the key 'body' is missing"),
        ({"body": []}, ": the key 'repeat' is missing"),
        ({"repeat": 2, "body": {}}, ".body: expected a list"),
        ({"repeat": 2, "body": [], "read": {}}, ": unknown key 'read'"),
        ({"repeat": True, "body": []}, ".repeat: expected an expression in n"),
        ({"repeat": "N", "body": []}, ".repeat: in 'N': unknown variable"),
        ({"repeat": 2, "body": [{"read": {"x": {"z": 1}}, "heads": []}]}, ".body[0].read.x: the channel 'z' is read"),
        ({"repeat": 2, "body": [], "name": "t"}, ".name: 't' already has a meaning"),
        ({"repeat": 2, "body": [], "name": "outer"}, ".name: 'outer' already has a meaning"),
        (nested(10), ".body[0]" * 9 + ": loops are nested deeper than the limit"),
        # These show at n = 3.
        ({"repeat": "n - 4", "body": []}, ".repeat: in 'n - 4' at n = 3"),
        ({"repeat": "n / 2", "body": []}, ".repeat: in 'n / 2' at n = 3"),
        ({"repeat": "2**22", "body": []}, ".repeat: in '2**22' at n = 3: this exceeds the limit"),
    ],
)
def test_errors_name_the_place(item, message):
    with pytest.raises(InputError) as caught:
        small.raw(final=[{"name": "outer", "repeat": 2, "body": [item]}]).extent(3)
    assert f"final[0].body[0]{message}" in str(caught.value)
