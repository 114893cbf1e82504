"""A hint never changes a verdict, and a name means one thing."""

import random
import sys
from dataclasses import replace
from functools import partial

import pytest

import ahat
import clockwork
import every
import small
from ahat import Claim, Equals, Formula, Hints, Holds, InputError, Invariant, OneWinner
from ahat.kernel.moments import counters
from ahat.prove.bounded.prover import _Proof
from ahat.prove.bounded.solver import Solver
from clockwork import ALWAYS, NONE, Lie


@pytest.fixture
def unaided(monkeypatch):
    """The samples and the cross-check may find what the prover misses."""
    monkeypatch.setattr(Solver, "_sampled", lambda *_: 0)
    monkeypatch.setattr(_Proof, "_cross_check", lambda _: None)


def hinted_claims(seed, n):
    """A model without hints and with them; and claims that are true, or false on one word as a late hint is."""
    rng = random.Random(seed)
    own, rare = clockwork.Clockwork(rng), clockwork.rare(n)[1]
    model, extent = own.model, own.model.extent(n)
    inside = [place for place in own.places if place in model.repeats or model.nodes[place].around]

    def late(place):
        """In the last round of some loops around a place, and of the innermost."""
        loops = [(name, loop) for name, loop in counters(model, place).items() if name == "t" or rng.random() < 0.7]
        return Lie(rare, " and ".join(f"{name} = {extent.rounds.get(loop, 0)}" for name, loop in loops))

    channel, place = rng.choice([own.output, *own.channels]), rng.choice(inside)
    lie = late(place)
    hints = [own.hint(channel, place, lie), *own.true_states() * (rng.random() < 0.5)]
    for at in rng.choices(own.places, k=rng.randrange(4)):
        hints.append(own.hint(rng.choice(own.channels), at, rng.choice([NONE, NONE, ALWAYS, late(at)])))
    rng.shuffle(hints)
    hinted = replace(model, hints=Hints(values={f"v{k}": hint for k, hint in enumerate(hints)}))
    true = [own.of_output(), own.of_inside(channel, place)]
    false = [own.of_output(Lie(rare)), own.of_inside(channel, place, lie)]
    # A claim about a round that never comes has nothing to be false of.
    return model, hinted, true, false[: 1 + bool(model.runs(place, extent))]


@pytest.mark.parametrize("seed", range(24))
def test_hints_at_one_length(unaided, seed):
    n = [4, 7, 13][seed % 3]
    model, hinted, true, false = hinted_claims(seed, n)
    for says in (*true, *false):
        (plain,) = small.outcomes(Claim(model, says), [n])
        assert plain in ([clockwork.rare(n)[0]] if says in false else ["proved", "vacuous"])
        assert small.outcomes(Claim(hinted, says), [n]) == [plain], says


@pytest.mark.parametrize("seed", range(100, 105))
def test_hints_in_the_proof_for_every_length(seed):
    """A true hint may find a proof where there was none, but it loses none."""
    model, hinted, true, false = hinted_claims(seed, 40)
    for says in false:
        assert every.attempt(Claim(hinted, says), filtered=False, hurried=True) not in ("proved", "vacuous"), says
    for says in true:
        if every.attempt(Claim(hinted, says), hurried=True) != "proved":
            assert every.attempt(Claim(model, says), hurried=True) != "proved", says


@pytest.mark.parametrize("seed", range(200, 202))
def test_hints_under_n_all(unaided, seed):
    n = [2, 7][seed % 2]
    model, hinted, _, false = hinted_claims(seed, n)
    with every.hurry():
        results = ahat.verify([Claim(own, says, n="all") for says in false for own in (model, hinted)], jobs=1)
    assert [tuple(own.counterexample.input) for own in results.claims] == [clockwork.rare(n)[0]] * 2 * len(false)


def test_true_hints_are_proved_and_false_ones_are_noted():
    for rng in map(random.Random, range(12)):
        own = clockwork.Clockwork(rng)
        place = rng.choice([place for place in own.places if not own.model.nodes[place].around])
        hints = {"wrong": own.hint(rng.choice(own.channels), place, ALWAYS)}
        hints |= {f"v{k}": own.hint(rng.choice(own.channels), at, NONE) for k, at in enumerate(own.places)}
        (result,) = small.decide(Claim(replace(own.model, hints=Hints(values=hints)), own.of_output()), [5])
        assert result.verdict == "proved"
        assert {note.split()[3] for note in result.notes} == {"wrong"}


# A hint about a channel that its loop does not write

TICK = {"name": "tick", "read": {"x": {"one": 1}}, "hidden": {"x": {"x": 1}}, "write": {"ticks": {"x": 1}}}
LOOPS = {
    "the block": {"loop": [TICK], "loops": 2},
    "the second of two": {"setup": [{"repeat": 3, "body": [TICK | {"name": None}]}, {"repeat": 2, "body": [TICK]}]},
    "an inner one": {"loop": [{"repeat": 2, "body": [TICK]}], "loops": 2},
}


def last_is_a(word, **keys):
    means = f"if Q_a(i) or t = 2 and {word} then 1 else 0"
    hints = {"values": {"v": {"kind": "raw", "forms": [{"a": 1}], "after": "tick", "means": means}}}
    return small.raw(readout={"0": {"one": "1/2"}, "1": {"a": 1}}, hints=hints, **keys)


@pytest.mark.parametrize("loops", LOOPS)
def test_a_hint_that_is_false_in_a_late_round_on_one_long_word(loops):
    word, rare = clockwork.rare(41)
    assert small.outcomes(Claim(last_is_a(rare, **LOOPS[loops]), f"Q_a(n) or {rare}"), [41]) == [word]


@pytest.mark.parametrize("loops", LOOPS)
def test_a_hint_that_is_false_on_one_word_too_short_for_the_proof_of_every_length(loops):
    rare = "n = 2 and Q_h(1) and Q_d(2)"
    embedding = {token: {"one": 1, "a": int(token == "a")} for token in "$abcdefghi"}
    model = last_is_a(rare, alphabet=[*"abcdefghi"], embedding=embedding, **LOOPS[loops])
    (result,) = ahat.verify(Claim(model, f"Q_a(n) or {rare}", n="all"), jobs=1).claims
    assert result.counterexample.input == ["h", "d"]


@pytest.mark.parametrize("form", [{"one": -1, "a": 2}, {"a": 2, "one": -1}], ids=str)
def test_a_true_hint_whichever_channel_its_form_names_first(form):
    copy = {"one": {"one": 1}, "a": {"a": 1}}
    flip = {"read": copy, "norm": "none", "hidden": copy, "write": {"a": {"one": 1, "a": -2}}}
    hints = {"values": {"v": {"kind": "flag", "forms": [form], "state": True, "means": "Q_a(i) <-> t % 2 = 0"}}}
    model = small.raw(loop=[flip], loops=4, readout={"0": {"one": "1/2"}, "1": {"a": 1}}, hints=hints)
    assert [(own.verdict, own.notes) for own in small.decide(Claim(model, "Q_a(n)"), range(5))] == [("proved", [])] * 5
    assert every.attempt(Claim(model, "Q_a(n)", loops="2 * n")) == "proved"


def test_a_hint_that_is_too_deep_to_decide_is_dropped(request):
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)
    definitions = ["s[0](i) := Q_a(i)", "s[t+1](i) := s[t](i)"]
    value = {"kind": "flag", "forms": [{"a": 2, "one": -1}], "means": "s[1000000](i)"}
    model = small.raw(
        readout={"0": {"one": "1/2"}, "1": {"a": 1}}, hints={"definitions": definitions, "values": {"v": value}}
    )
    assert [small.outcomes(Claim(model, says), [2]) for says in ("Q_a(n)", "Q_a(1)")] == [["proved"], [("a", "b")]]


# Names


def refused(claim, message):
    with pytest.raises(InputError, match=message):
        small.decide(claim, [2])


def defining(*definitions, **values):
    return small.raw(hints={"definitions": list(definitions), "values": values})


@pytest.mark.parametrize("others", [[], ["f(i) := Q_c(i)"], ["f(i) :="], ["s[0](i) := true"], ["a(i) := Q_c(i)"]])
def test_a_claims_definition_outlives_the_faults_of_the_models(others):
    claim = Claim(defining(*others), Equals("a", "a(i)"), definitions=["a(i) := if Q_b(i) then 1 else 0"])
    assert small.outcomes(claim, [2]) == [("a", "a")]
    assert every.attempt(claim, filtered=False, hurried=True) != "proved"


@pytest.mark.parametrize(
    ("definitions", "says", "message"),
    [
        (["a(i) := 7"], Equals("a", "a(i)"), "both a definition and a value"),
        (["a(i) := 7", "f(i) := Q_c(i)"], Equals("a", "a(i)"), "both a definition and a value"),
        (["a(i) := Q_c(i)"], Equals("a", "a(i)"), "both a definition and a value"),
        (["f(i) := Q_c(i)"], "f(1)", "definition of f cannot be used.*'c' is not in the alphabet"),
        (["f(i) := Q_c(i)", "g := f(1)"], "g", "definition of g cannot be used"),
        (["f := true", "g := f", "f := false"], "g", "definition of g cannot be used"),
        (["s[0](i) := true"], "s[0](1)", r"s\[t\+1\] is not"),
        (["N := 7"], "N = 7", "definition of N cannot be used"),
        (["N = 7"], "N = 7", "definition of N cannot be used"),
        (["t := 7"], Holds("t = 0"), "both a variable and a definition"),
        (["min(x, y) := x"], "min(2, 1) = 1", "both a definition and part of the syntax"),
    ],
)
def test_a_definition_of_the_model_never_falls_back_to_another_meaning(definitions, says, message):
    refused(Claim(defining(*definitions), says), message)


def test_a_faulty_definition_harms_only_its_own_uses():
    model = defining("f(i) := Q_c(i)", "never := false")
    (result,) = small.decide(Claim(model, Holds("not never")), [2])
    assert result.verdict == "proved" and "definition of f cannot be used" in result.notes[0]
    refused(Claim(model, "never", definitions=["never := true"]), "already has a meaning")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"kind": "raw", "forms": [{"b": 1}]}, "both a value and another channel"),
        ({"kind": "raw", "forms": [{"a": 2}]}, "both a value and another channel"),
        ({"kind": "flag", "forms": [{"b": 2, "one": -1}]}, "both a value and another channel"),
        ({"kind": "raw", "forms": [{"gone": 1}]}, "has no channel 'gone'"),
        ({"kind": "raw", "forms": [{"a": 1}], "after": "gone"}, "has no sublayer 'gone'"),
        ({"kind": "raw", "forms": [{"a": 1}], "state": True}, "has no loop"),
    ],
)
def test_a_value_does_not_hide_a_channel(value, message):
    for says in (Equals("a", "true" if value["kind"] == "flag" else "0"), Holds("a(i) = a(i)")):
        refused(Claim(defining(a=value), says), message)


def two_heads(head_names=(), names=("mean", "latest")):
    """Only the second has one winner."""
    heads = [{"write": {"out": {"a": 1}}, "ties": ties} for ties in ("average", "rightmost")]
    setup = [{"name": name, "read": {"a": {"a": 1}}, "heads": [head]} for name, head in zip(names, heads, strict=True)]
    return small.raw(setup=setup, hints={"head_names": {f"setup[{k}].heads[0]": x for k, x in enumerate(head_names)}})


@pytest.mark.parametrize("name", ["own", "mean", "mean.heads[0]", "setup[0]", "setup[0].heads[0]"])
def test_a_heads_name_hides_no_other(name):
    assert small.outcomes(Claim(two_heads(["own", "other"]), OneWinner(name)), [2]) == [("a", "a")]
    refused(Claim(two_heads(["own", name]), OneWinner(name)), r"could be setup\[0\].heads\[0\] or setup\[1\]")


@pytest.mark.parametrize("name", ["mean", "setup[0]"])
def test_a_sublayers_name_hides_no_other(name):
    for says in (OneWinner(name), Holds("true", after=name), ahat.NonzeroRead(name)):
        refused(Claim(two_heads(names=["mean", name]), says), r"could be setup\[0\].* or setup\[1\]")


def two_loops(first, second, **keys):
    return small.raw(setup=[{"repeat": 2, "body": [TICK], "name": name} for name in (first, second)], **keys)


@pytest.mark.parametrize("name", ["last", "min"])
def test_a_loop_may_have_the_name_of_a_function(name):
    says = Invariant(f"ticks(i) = {name} and min(last(k: k = 1), 5) = 1", loop=name)
    assert small.outcomes(Claim(two_loops(name, "late"), says), [1]) == ["proved"]


@pytest.mark.parametrize("name", ["early", "setup[0]"])
def test_a_loops_name_hides_no_other(name):
    assert small.outcomes(Claim(two_loops("early", "late"), Invariant("ticks(i) = t", loop=name)), [1]) == ["proved"]
    model, message = two_loops("early", name), r"could be setup\[0\] or setup\[1\]"
    refused(Claim(model, Invariant("true", loop=name)), message)
    refused(Claim(model, ahat.Settled(loop=name)), message)
    with pytest.raises(InputError, match=message):
        ahat.verify(Claim(model, "true", loops={name: 1}), jobs=1)


def test_a_loops_counter_is_hidden_only_by_a_variable_that_the_text_binds():
    model = two_loops("r", "s", hints={"definitions": ["r := 0"]})
    refused(Claim(model, Invariant("r = 0", loop="r")), "both a variable and a definition")
    refused(Claim(model, Invariant("s = 0", loop="r")), "'s' is not bound")
    refused(Claim(model, Invariant("true")), "several loops; say which is meant: r, s")
    assert small.outcomes(Claim(model, Invariant("ticks(i) = 2 + s and forall s. s > 0", loop="s")), [2]) == ["proved"]


@pytest.mark.parametrize("index", [-2, -1, 2, 3])
def test_an_index_outside_the_labels_names_none_of_them(index):
    """It does not count from the end, and does not stand for the label with its own digits."""
    for label in {"x", "y", str(index)}:
        model = small.raw(readout={"x": {}, "y": {}, str(index): {}} | {label: {"one": 1}})
        claim = Claim(model, Formula(str(index), labels=["x", "y"]))
        assert small.outcomes(claim, [1]) == [("a",)]
        assert every.attempt(claim, filtered=False, hurried=True) != "proved"
