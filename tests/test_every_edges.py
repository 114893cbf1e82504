"""The trusted rules for every length, each where one of its conditions just fails."""

from dataclasses import replace

import pytest

import every
import formulas
import small
import weights
from ahat import Claim, Family, Holds, Invariant, construction
from ahat.derive.layout import Layout
from ahat.kernel.exact import sign
from ahat.logic import build
from ahat.logic.evaluate import Evaluator
from ahat.prove.every import rules
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.facts import Facts
from ahat.prove.every.plain import Plain, total
from ahat.prove.every.run import Run

MODEL = small.raw(padding="n")
COPY = {"read": {"a": {"a": 1}}, "norm": "none", "hidden": {"a": {"a": 1}}, "write": {"out": {"a": 1}}}
WORDS = list(weights.words((0, 1), 4))


def read(text, *definitions):
    return formulas.Reading(MODEL.alphabet, definitions).term(text, i=build.POSITION)


def never_proved(claim):
    return every.attempt(claim, filtered=False, hurried=True) not in ("proved", "vacuous")


def plain():
    return Plain(Layout(MODEL), OpenExtent(MODEL, "1"))


def values(term, **sizes):
    found = []
    for word in WORDS:
        (evaluator := Evaluator(word)).sizes.update(sizes)
        found += [evaluator.value(term, dict.fromkeys(term.free, i)) for i in range(6)]
    return found


def test_a_prefix_count_keeps_the_fixed_end_of_its_range():
    count = read("count(j: j <= i and Q_a(j - 1))")
    prefix, start, end = rules.as_prefixes(rules.Range(count.data, *count.args))
    assert values(prefix.between(start, end)) == values(count)
    other = read("count(j: Q_a(i + j))")
    assert rules.as_prefixes(rules.Range(other.data, *other.args)) is None


@pytest.mark.parametrize(
    "text",
    [
        "Q_a(1) -> (forall j. Q_a(j)) and Q_a(2)",
        "not (if Q_a(1) then Q_a(2) else not (Q_a(3) and Q_a(4)))",
    ],
)
def test_clauses_keep_their_guards(text):
    assumption = read(text)
    for clause in rules.clauses(assumption):
        assert all(values(build.implies(assumption, clause)))


def test_a_bound_name_is_free_in_the_bindings_own_values():
    assert rules.least_values(build.bind(read("Q_a(i)"), {"i": build.scale(2, build.var("i", 3))})) == {"i": 3}
    assert rules.least_values(read("count(i in 1..i: Q_a(i))")) == {"i": 0}


def test_a_state_that_copies_another_is_not_bounded_by_its_own_constants():
    state = read("x[2]", "x[0] := 0", "y[0] := 5", "y[t+1] := y[t]", "x[t+1] := y[t]")
    assert all(all(values(lemma.term)) for lemma in rules.state_bounds(state.args[0].data))


@pytest.mark.parametrize(("below", "axis"), [(1, 0), (2, 0), (1, 1)])
@pytest.mark.parametrize("join", [build.multiply, build.add])
def test_only_first_coordinates_of_whole_numbers_make_a_cos(join, below, axis):
    a, b = build.unit((read("count(j: Q_a(j))"), build.const(below)), True), build.unit((read("i"), build.ONE), True)
    term = join(a[axis], b[0])
    assert not any(sign(x - y) for x, y in zip(values(plain().term(term)), values(term), strict=True))


def test_a_sum_of_few_values_keeps_its_condition():
    j = build.var("j", 1)
    where, value = (build.bind(read(text), {"i": j}) for text in ("Q_a(i)", "letter(i + 1)"))
    wanted = read("sum(j: if Q_a(j) then letter(j + 1) else 0)")
    assert values(total("j", build.ONE, build.LENGTH, where, value)) == values(wanted)


def test_each_model_has_its_own_last_position():
    assert set(values(plain().term(build.LAST), N=1, N1=8)) == {8}


def test_what_terms_cannot_say_is_not_proved():
    accepting = small.raw(position={"out": "1"})
    assert every.attempt(Claim(accepting, "true"), hurried=True) == "proved"
    longer = Family("longer", lengths=lambda size: size + 1)
    for claim in (Claim(accepting, "true", over=longer), Claim(accepting, replace(accepting, readout_at="each"))):
        assert never_proved(claim)


@construction(alphabet="ab", loops="n")
def moving(m, start="Q_a(i)", step="x[t](max(i - 1, 0))", hinted=True):
    m.define(f"x[0](i) := {start}")
    m.define(f"x[t+1](i) := {step}")
    a = m.state(m.token == "a")
    if hinted:
        a.means("x[t](i)")
    with m.loop():
        a.set(m.at(m.position - 1, a))
    return a


@pytest.mark.parametrize(
    ("changes", "says", "proved"),
    [
        ({}, Holds("a(i) <-> x[n](i)"), True),
        ({"start": "Q_b(i)"}, Holds("a(i) <-> x[n](i)"), False),
        ({"step": "x[t](i)"}, Holds("a(i) <-> x[n](i)"), False),
        ({"step": "x[t](i)"}, "x[n](n)", False),
        ({"hinted": False}, "Q_a(n)", False),
        ({"hinted": False}, Holds("a(i) <-> Q_a(i)"), False),
        ({}, Holds("a(i)"), False),
        ({}, Invariant("t > 0 or not a(i)"), False),
        ({}, Invariant("t < 9 or i = 0 or not a(i)"), False),
    ],
    ids=str,
)
def test_each_obligation_of_a_loop_is_asked(changes, says, proved):
    assert never_proved(Claim(moving.variant(**changes), says)) != proved


@pytest.mark.parametrize("block", ["setup", "loop", "final"])
def test_a_claim_after_any_sublayer_is_asked(block):
    model = small.raw(**{block: [COPY]}, loops=str(int(block == "loop")))
    for text, proved in (("out(i) = a(i)", True), ("out(i) = 0", False)):
        for says in (Holds(text), Holds(text, after=f"{block}[0]")):
            assert never_proved(Claim(model, says)) != proved


def test_a_claim_about_the_embedding_is_asked():
    assert never_proved(Claim(small.raw(), Holds("a(i) = 0")))


def test_a_model_needs_a_run_at_every_length():
    assert never_proved(Claim(small.raw(position={"out": "1"}, padding="20 - n"), "true"))


def test_a_count_is_not_the_line_through_two_lengths():
    """Up to n = 4 every position is early."""
    sign = {"read": {"x": {"early": 1}}, "hidden": {"x": {"x": 1}}, "write": {"flag": {"x": 1}}}
    mean = {"read": {"x": {"flag": 1}}, "norm": "none", "heads": [{"write": {"out": {"x": 1}}, "mask": "none"}]}
    assert never_proved(Claim(small.raw(position={"early": "5 - i"}, setup=[sign, mean]), Holds("out(i) = 1")))


def test_a_side_condition_that_failed_is_not_assumed():
    """The head would have a match everywhere if every word had an a."""
    head = {"query": [{"one": 1}], "key": [{"a": 1}], "write": {"out": {"a": 1}}, "mask": "none"}
    model = small.raw(setup=[{"read": {"one": {"one": 1}, "a": {"a": 1}}, "norm": "none", "heads": [head]}])
    assert never_proved(Claim(model, Holds("out(i) = 1"))) and never_proved(Claim(model, "true"))
    (run := Run(model, (), "0")).start(facts := Facts(refuted=lambda _: True))
    assert not run.holds(read("exists k. Q_a(k)")) and not facts.known


def test_only_an_invariant_is_assumed_before_a_round():
    assert never_proved(Claim(small.raw(loop=[COPY], loops="n"), Holds("a(i) = 0", after="loop[0]")))
