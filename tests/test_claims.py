"""Claims on weights whose faults are known: late, rare or tiny ones; hints; families; what a counterexample shows."""

from dataclasses import replace
from itertools import product

import pytest
from flint import fmpq
from hypothesis import strategies as st

import ahat
import small
from ahat import Automaton, Claim, Family, Formula, InputError, Regex
from ahat.check.specs import explained
from ahat.kernel import reference
from ahat.transformer.file import from_json
from ahat.transformer.hints import Hints
from ahat_models.doubling import doubling
from ahat_models.reverse import reverse
from small import FORMULAS, decide, outcomes

MAJORITY, COUNTED = small.model("majority"), small.model("counted-symbol")
ODD = Regex("0*1(0|10*1)*")


def method(claim, n):
    (result,) = decide(claim, [n])
    assert result.verdict == "proved"
    return result.method.split(", ")[0]


def finding(claim, n):
    return decide(claim, [n])[0].counterexample.first_wrong


@pytest.mark.parametrize("backend", ["auto", "sat", "bdd", "z3"])
@pytest.mark.parametrize("name", FORMULAS)
def test_correct_weights_are_proved(name, backend):
    assert outcomes(Claim(small.model(name), FORMULAS[name]), [0, 1, 2, 7, 12], backend) == ["proved"] * 5


@pytest.mark.parametrize("name", FORMULAS)
def test_long_inputs_need_no_tables(name):
    assert method(Claim(small.model(name), FORMULAS[name]), 100) == "terms"


def test_a_fault_that_shows_only_late():
    claim = Claim(from_json(small.biased_majority("-51/50"), "biased"), FORMULAS["majority"])
    assert outcomes(claim, [99, 100, 101]) == ["proved", "proved", tuple("a" * 51 + "b" * 50)]
    assert "the labels" not in finding(claim, 101).got


@pytest.mark.parametrize("backend", ["auto", "sat", "bdd", "z3"])
def test_a_fault_on_one_word(backend):
    word = "abbabaabbaababbabaababbaabbabaab"
    weights = small.data("majority") | {
        "position": {"wanted": f"{int(word.translate({97: 49, 98: 48})[::-1], 2) * 2} // 2**i % 2"}
    }
    units = {"p": {"a": 1, "w": -1}, "m": {"a": -1, "w": 1}}
    weights["setup"] += [
        {
            "read": {"a": {"A": 1}, "w": {"wanted": 1}},
            "norm": "none",
            "hidden": units,
            "write": {"off": {"p": 1, "m": 1}},
        },
        {"read": {"off": {"off": 1}}, "heads": [{"write": {"some": {"off": 1}}}]},
        {"read": {"x": {"some": 1}}, "hidden": {"p": {"x": 1}}, "write": {"yes": {"p": -1}}},
    ]
    weights["readout"]["1"]["unit"] = 2
    assert outcomes(Claim(from_json(weights, "trap"), FORMULAS["majority"]), [32], backend) == [tuple(word)]


@pytest.mark.parametrize(("nudge", "winner"), [("0", "Q_a(j) or Q_b(j)"), ("1e-30", "Q_a(j)"), ("-1e-30", "Q_b(j)")])
def test_a_tie_between_different_roots_and_its_neighbours(nudge, winner):
    """The hash of 2 is as near to that of 1 as to that of 7."""
    key = 1 + fmpq({"0": 0, "1e-30": 1, "-1e-30": -1}[nudge], 10**30)
    embedding = {"$": {"k": -5, "one": 1}, "a": {"k": str(key), "one": 1, "out": 0}, "b": {"k": 7, "one": 1}}
    head = {"query": [{"q": 1}, {"r": 1}], "key": [{"k": 1}, {"one": 1}], "write": {"out": {"k": 1}}, "mask": "none"}
    read = {"k": {"k": 1}, "one": {"one": 1}, "q": {"one": 2}, "r": {"one": 1}}
    model = small.raw(embedding=embedding, setup=[{"read": read, "norm": [["k", "one"], ["q", "r"]], "heads": [head]}])
    both = "(exists i. Q_a(i)) and exists i. Q_b(i)"
    for to in ("Q_a(j) or Q_b(j)", "Q_a(j)", "Q_b(j)"):
        wanted = "proved" if to == winner else tuple("a" * 19 + "b")
        assert outcomes(Claim(model, ahat.Attends("setup[0]", to), assume=both), [20]) == [wanted]


def test_counts_compared_under_one_norm_need_no_tables():
    tally = {"read": {x: {x: 1} for x in "abc"}, "heads": [{"write": {x.upper(): {x: 1} for x in "abc"}}]}
    hidden = {x + y: {x: 1, y: -1} for x, y in ("AB", "BA", "BC", "CB")}
    compare = {"read": {x: {x: 1} for x in "ABC"}, "hidden": hidden, "write": {"gap": dict.fromkeys(hidden, 1)}}
    test = {"read": {"x": {"gap": 1}}, "hidden": {"p": {"x": 1}}, "write": {"no": {"p": 2}}}
    embedding = {x: {x: 1, "one": 1} for x in "abc"}
    model = small.raw(
        alphabet=[*"abc"], embedding=embedding, setup=[tally, compare, test], readout={"0": {"no": 1}, "1": {"one": 1}}
    )
    assert method(Claim(model, "3 * count(i: Q_a(i)) = n and 3 * count(i: Q_b(i)) = n"), 30) == "terms"


def test_weights_that_fit_no_rule_are_decided():
    """The mean of the unit vectors (lead, 1) is a sum of unrelated roots."""
    tally = {"read": {"x": {"a": 1, "b": -1}}, "heads": [{"write": {"lead": {"x": 1}}}]}
    mean = {"read": {"x": {"lead": 1}, "y": {"one": 1}}, "heads": [{"write": {"out": {"x": 1}}}]}
    claim = Claim(small.raw(setup=[tally, mean]), "Q_a(1)", assume="Q_a(1) <-> Q_a(2)")
    results = decide(claim, [3, 7])
    assert {result.method.split(", ")[0] for result in results} <= {"tables", "enumeration"}
    assert list(map(small.outcome, results)) == ["proved", "proved"]
    first = next(word for word in product("ab", repeat=7) if reference.run(claim.model, word).output != "1")
    assert outcomes(replace(claim, assume="Q_a(1)"), [7]) == [first]


def test_an_assumption_that_rules_out_most_labels():
    letters = "abcdefghijkl"
    tally = {"read": {x: {x: 1} for x in letters}, "heads": [{"write": {x.upper(): {x: 1} for x in letters}}]}
    embedding, readout = {x: {x: 1} for x in letters}, {x: {x.upper(): 1} for x in letters}
    model = small.raw(alphabet=[*letters], embedding=embedding, setup=[tally], readout=readout)
    for x in "al":
        assert outcomes(Claim(model, Formula("0", labels=x), assume=f"most i. Q_{x}(i)"), [3]) == ["proved"]


def test_the_alphabets_order_sorts_counterexamples():
    says = "exists i. Q_a(i)"
    assert outcomes(Claim(MAJORITY, says), [4]) == [tuple("aabb")]
    assert outcomes(Claim(small.model("majority", alphabet=["b", "a"]), says), [4]) == [tuple("bbba")]


def test_null_meets_no_formula_and_equals_only_null():
    tied = small.model("majority", readout={"0": {}, "1": {"surplus": 1}})
    assert outcomes(Claim(tied, FORMULAS["majority"]), [1, 2]) == ["proved", ("a", "b")]
    assert finding(Claim(tied, FORMULAS["majority"]), 2).got == "null, since the labels 0 and 1 tie"
    assert outcomes(Claim(tied, MAJORITY), [2]) == [("a", "b")]
    assert outcomes(
        Claim(tied, small.model("majority", readout={"x": {}, "y": {}}), assume="not (Q_a(1) <-> Q_a(2))"), [2]
    ) == ["proved"]
    empty = small.raw(bos=None, embedding={"a": {"out": 1}})
    assert [outcomes(Claim(empty, says), [0]) for says in ("true", "false", Regex(""), empty)] == [[()]] * 3 + [
        ["proved"]
    ]


def test_automata_and_functions():
    odd = Automaton.from_table("10", False, lambda state, token: state ^ (token == "1"), [True])
    assert outcomes(Claim(doubling, odd), range(5)) == ["proved"] * 5
    claim = Claim(MAJORITY, lambda word: word.count("a") > word.count("b"))
    assert [(r.verdict, r.method) for r in decide(claim, [6, 40])] == [
        ("proved", "enumeration"),
        ("unknown", None),
    ]
    assert outcomes(Claim(reverse, lambda word: word[::-1]), [3]) == ["proved"]
    assert outcomes(Claim(reverse, lambda word: word), [3]) == [tuple("aab")]


def test_lists_name_their_first_wrong_entry():
    found = finding(Claim(reverse, Formula("letter(min(n + 1 - i, 2))", labels="ab")), 3)
    assert (found.what, found.expected, found.got) == ("output 1", "a", "b")


# Hints


def hinted(**hint):
    value = {"kind": "flag", "forms": [{"yes": 2, "unit": -1}], "after": "test"} | hint
    return small.model("majority", hints={"values": {"ahead": value}})


def test_a_true_hint_leaves_no_note():
    model = hinted(means="2 * count(j: j <= i and Q_a(j)) > i")
    assert [(r.verdict, r.notes) for r in decide(Claim(model, FORMULAS["majority"]), [9])] == [("proved", [])]


@pytest.mark.parametrize(
    "hint",
    [
        {"means": "true"},
        {"means": "i = n and Q_a(i) or i < n and 2 * count(j: j <= i and Q_a(j)) > i"},
        {"means": "Q_a(i"},
        {"means": "Q_c(i)"},
        {"means": "i"},
        {"means": "true", "after": "renamed"},
        {"means": "true", "forms": [{"gone": 1}]},
        {"means": "ahead(i + 1)"},
    ],
)
def test_a_bad_hint_is_reported_and_changes_no_verdict(hint):
    model = hinted(**hint)
    (result,) = decide(Claim(model, FORMULAS["majority"]), [5])
    assert result.verdict == "proved" and any("hint for ahead" in note for note in result.notes)
    assert outcomes(Claim(model, "true"), [5]) + outcomes(Claim(model, "Q_a(n)"), [5]) == [
        tuple("aabbb"),
        tuple("aaaab"),
    ]


STATES = [
    "o[0](i) := Q_1(i)",
    "b[0](i) := max(i - 1, 0)",
    "o[t+1](i) := {}",
    "b[t+1](i) := b[t](b[t](i))",
]


@pytest.mark.parametrize(
    ("step", "noted"),
    [
        ("not (o[t](i) <-> o[t](b[t](i)))", False),
        ("o[t](i) or o[t](b[t](i))", True),
        ("not (o[t](i) <-> o[t](b[t](i))) and t < 2", True),
    ],
)
def test_a_states_hint_is_proved_round_by_round(step, noted):
    model = doubling.build()
    values = dict(model.hints.values) | {"odd": replace(model.hints.values["odd"], means="o[t](i)")}
    model = replace(model, hints=Hints(values=values, definitions=tuple(text.format(step) for text in STATES)))
    (result,) = decide(Claim(model, ODD), [7])
    assert (result.verdict, bool(result.notes)) == ("proved", noted)
    assert (outcomes(Claim(model, "o[3](n)"), [7]) == ["proved"]) != noted
    assert (outcomes(Claim(model, ahat.Invariant("odd(i) <-> o[t](i)")), [7]) == ["proved"]) != noted


def test_an_exported_model_has_the_same_proof(tmp_path):
    ahat.save(doubling, tmp_path / "doubling.ahat.json")
    loaded = ahat.load(tmp_path / "doubling.ahat.json")
    for says in (ODD, ahat.Equals("back", "max(i - 1, 0)")):
        ours, theirs = (replace(decide(Claim(model, says), [9])[0], seconds=0) for model in (doubling, loaded))
        assert ours == theirs


# Families and sweeps


def test_a_family_by_formula_and_lengths():
    pairs = Family(
        "pairs", where="count(i: Q_a(i)) = size", lengths=lambda size: [2 * size, 2 * size - 1] if size else 0
    )
    assert outcomes(Claim(MAJORITY, "n % 2 = 1", over=pairs), range(4)) == ["proved"] * 4
    assert outcomes(Claim(MAJORITY, "true", over=pairs), [3]) == [tuple("aaabbb")]


def test_a_family_by_its_members():
    squares = Family("squares", members=lambda size: [half * 2 for half in product("ba", repeat=size)])
    assert outcomes(Claim(MAJORITY, FORMULAS["majority"], over=squares), [0, 3]) == ["proved"] * 2
    assert outcomes(Claim(MAJORITY, "Q_a(1)", over=squares), [3]) == [tuple("abbabb")]
    assert outcomes(Claim(MAJORITY, "true", over=squares, assume="n = 3"), [2]) == ["vacuous"]


def test_a_family_is_tested_on_its_strategy():
    runs = Family("runs", strategy=lambda size: st.integers(0, size).map(lambda k: "a" * k + "b" * (size - k)))
    claims = [Claim(MAJORITY, f"Q_a({k})", over=runs, n=(), tested=40) for k in (21, 20)]
    good, bad = ahat.verify(claims, jobs=1).claims
    assert good.verdict == "tested"
    assert (bad.counterexample.text, bad.counterexample.minimal) == ("a" * 20 + "b" * 20, False)


def test_loops_and_padding_are_swept_apart_from_the_length():
    (rounds,) = ahat.verify(Claim(doubling, ODD, n=4, loops=[1, "n"], padding=[0, 4]), jobs=1).claims
    assert [(x.loops, x.padding, x.verdict) for x in rounds.lengths] == [
        ("1", "0", "refuted"),
        ("1", "4", "refuted"),
        ("n", "0", "proved"),
        ("n", "4", "proved"),
    ]


def test_a_claim_about_no_position_is_vacuous():
    claim = Claim(MAJORITY, ahat.Equals("yes", 1, where="i = 3 and forall j. Q_a(j)"))
    assert outcomes(claim, [2, 3]) == ["vacuous", "proved"]
    assert outcomes(Claim(doubling, ahat.OneWinner("earlier")), [1, 2]) == ["vacuous", "proved"]


# What is shown


def test_the_smallest_margin():
    (result,) = decide(Claim(COUNTED, ahat.OwnKeyWins("fetch", own=small.PREFIX.format("a"))), [5])
    assert result.margin.value == pytest.approx((1 - 21 / (26 * 17) ** 0.5) / 3, rel=1e-9)


def test_a_head_shows_its_scores_and_winners():
    found = finding(Claim(COUNTED, ahat.Attends("fetch", to="j = i")), 3)
    assert (found.position, found.expected, found.got) == (3, "winners {3}", "winners {2}")
    assert [(key.position, key.wins, key.intended) for key in found.head.keys[2:]] == [
        (2, True, False),
        (3, False, True),
    ]
    assert found.head.gap == pytest.approx((1 - 7 / 50**0.5) / 3)


def test_values_are_shown_decoded_with_their_round_and_line():
    found = finding(Claim(doubling, ahat.Equals("back", "max(i - 1, 0)")), 3)
    assert (found.what, found.position, found.round, found.expected, found.got) == ("back", 2, 1, "1", "0")
    assert "doubling.py:" in found.source
    assert finding(Claim(doubling, ahat.Settled(0)), 3).expected == "1 as before"
    assert finding(Claim(doubling, ahat.Invariant("back(i) >= i - 1")), 3).got == "false, with back(2) = 0"


def test_a_channel_is_blamed_on_the_sublayer_that_last_wrote_it():
    found = finding(Claim(COUNTED, ahat.Equals("share", "1 / (i + 2)")), 2)
    assert (found.sublayer, found.expected, found.got) == ("tally", "1/2", "1")


def test_a_wrong_output_is_traced_to_a_related_claim():
    model = from_json(small.biased_majority(-2), "biased")
    output = Claim(model, FORMULAS["majority"])
    inner = Claim(model, ahat.Equals("surplus", "(2 * count(j: j <= i and Q_a(j)) - i) / (i + 1)"))
    assert finding(explained([output, inner])[0], 3).what == "surplus"
    assert finding(explained([output, replace(inner, expect="refuted")])[0], 3).what == "the output"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Claim("majority", "true"), "model takes a construction"),
        (lambda: Claim(MAJORITY, ahat.Holds), "a claim says"),
        (lambda: Claim(MAJORITY, "true", n=-1), "n takes whole numbers"),
        (lambda: Claim(MAJORITY, "true", n=range(10**12)), "limit is 100,000"),
        (lambda: Claim(MAJORITY, "true", over="words"), "over takes a Family"),
        (lambda: Claim(MAJORITY, "true", assume=len), "assume takes text"),
        (lambda: Claim(MAJORITY, "true", timeout="3"), "timeout takes a number"),
        (lambda: Claim(MAJORITY, "true", expect="fails"), "expect takes"),
        (lambda: Claim(MAJORITY, "true", padding=[]), "padding takes at least one"),
        (lambda: Claim(MAJORITY, "true", loops=2), "has no loop"),
        (lambda: Claim(MAJORITY, ahat.Equals("yes", 0.5)), "term takes text"),
        (lambda: Claim(MAJORITY, ahat.Equals("yess", 1)), "did you mean 'yes'"),
        (lambda: Claim(MAJORITY, ahat.OneWinner("test")), "has no head 'test'"),
        (lambda: Claim(MAJORITY, ahat.Settled()), "has no loop"),
        (lambda: Claim(MAJORITY, doubling), "alphabets differ"),
        (lambda: Claim(reverse, "letter(i)"), "--labels a,b"),
        (lambda: Claim(reverse, Regex("a")), "not a recogniser"),
        (lambda: Claim(MAJORITY, "true", over=Family("f", lengths=lambda size: [size / 2])), "lengths takes whole"),
        (lambda: Claim(MAJORITY, "true", over=Family("f", members=lambda size: [size])), "a word is a text"),
    ],
)
def test_mistakes_in_claims(make, message):
    with pytest.raises(InputError, match=message):
        ahat.verify(make(), jobs=1)
