"""Verdicts for every length: true claims are proved, and false ones never are, however late they first fail."""

import random
from dataclasses import dataclass, replace

import pytest

import every
import formulas
import small
from ahat import Claim, Equals, Family, Holds, InputError, Invariant, Regex, construction, verify
from ahat.check.every_length import SHORT
from ahat.kernel import reference
from ahat.transformer.file import from_json
from ahat_models import gadgets
from ahat_models.circuit import circuit
from ahat_models.sentences import compile_sentence
from ahat_specs import causal_spec, circuit_spec, gadgets_spec
from command import call
from every import A, B

YES = {"position": {"out": "1"}}
PROVED = [
    *small.FORMULAS,
    *("three letters", "parity", "parity, regex", "nearest key", "nearest key, regex", "nearest of three"),
    *("(ab)*", "modulo 3, regex", "padding", "list", "weights against language"),
    *("a^n b^n", "(ab)*, formula", "last, regex", "a^n b^n, by halves", "a^n b^n c^n", "unmasked"),
    *("parity, by bit", "pairs", "suffixes", "three in order", "third from the end", "assumed"),
]


def result(claim, **settings):
    return verify(claim, jobs=1, **settings).claims[0]


def refuted_at(claim, sizes):
    return [own.n for own in small.decide(claim, sizes) if own.verdict == "refuted"]


def never_proved(claim, hurried=True):
    """Also where no sample word spares the solver a false goal."""
    return every.attempt(claim, filtered=False, hurried=hurried) not in ("proved", "vacuous")


def add(source, target):
    return {"read": {"x": source}, "norm": "none", "hidden": {"u": {"x": 1}}, "write": {target: {"u": 1}}}


@pytest.mark.parametrize("name", PROVED)
def test_true_claims_are_proved(name):
    claim = every.true_claims()[name]
    assert every.attempt(claim) == "proved"
    assert small.outcomes(claim, [0, 5]) == ["proved"] * 2


# Mutants


def check_mutants(claim, rng, number, sizes):
    """The mutants get the effort that proves the original, so that a wrong proof could show."""
    hurried = not never_proved(claim)
    mutants = [replace(claim, model=every.mutant(rng, claim.model)) for _ in range(number)]
    false = [mutant for mutant in mutants if refuted_at(mutant, sizes)]
    assert false and all(never_proved(mutant, hurried) for mutant in false[:2])


@pytest.mark.parametrize("name", [*small.FORMULAS, "parity", "nearest key, regex", "list"])
def test_refuted_mutants_are_never_proved(name):
    check_mutants(every.true_claims()[name].frozen(), random.Random(name), 5, [3, 4])


@pytest.mark.parametrize(
    "claim",
    [gadgets_spec.counts["mixture"], gadgets_spec.fetch["token"], gadgets_spec.group_size["size"]],
    ids=lambda claim: claim.says.value,
)
def test_refuted_mutants_of_gadgets_are_never_proved(claim):
    check_mutants(claim.frozen(), random.Random(1), 3, [3])


def test_refuted_mutants_of_the_circuit_evaluator_are_never_proved():
    """Of the sublayers that number the gates: a proof of the whole takes too long for a test."""
    model, rng = circuit.build(), random.Random(0)
    end = [sublayer.name for sublayer in model.setup].index(model.hints.values["g"].after) + 1
    model = replace(model, setup=model.setup[:end], loop=(), final=(), readout={"0": {}, "1": {}})
    model = replace(model, hints=replace(model.hints, values={"g": model.hints.values["g"]}))
    check_mutants(replace(circuit_spec.output, model=model, says=Equals("g", "number(i)")), rng, 6, [5])


@pytest.mark.parametrize("causal", [False, True])
def test_a_sentence_of_two_variables_is_proved_and_its_refuted_mutants_are_not(causal):
    text = "most i, j. Q_a(i) <-> Q_b(j) and i < j"
    claim = Claim(compile_sentence(text, "ab", causal=causal), text).frozen()
    assert every.attempt(claim) == "proved"
    assert never_proved(replace(claim, says=f"({text}) and count(i: Q_a(i)) != 1200"))
    if not causal:  # few changes to its robust weights are false, and those take minutes to fail
        claim = Claim(compile_sentence(text, "ab", defects=["exact_only"]), text).frozen()
    check_mutants(claim, random.Random(0), 2, [3])


def test_the_live_block_is_proved_for_any_number_of_blocks():
    claim = causal_spec.selection["live"].frozen()
    assert every.attempt(claim) == "proved"
    assert never_proved(replace(claim, says=Invariant("live(i) <-> cell(i) and block(i) = min(t + 1, 1100)")))


def test_random_formulas_that_have_a_counterexample_are_never_proved():
    rng, model, false = random.Random(0), small.raw(**YES), 0
    for _ in range(20):
        parts = [formulas.Generator(rng, "ab").formula(2) for _ in range(2)]
        words = [tuple(rng.choices("ab", k=rng.randint(3, 8))) for _ in range(20)]
        if not all(any(part.value(word, {}) for part in parts) for word in words):
            false += 1
            assert never_proved(Claim(model, " or ".join(f"({part.text})" for part in parts)))
    assert false > 4


@construction(alphabet="ab")
def saturating(m):
    a = m.count(m.token == "a")
    return (a > m.count(m.token == "b")) & (a < 1200)


@construction(alphabet="ab")
def weak_bonus(m):
    """An a should win by its bonus, but too far from position 1000 its hash costs it more than that."""
    query, key = m.constant(1000).coordinates, m.position.coordinates
    return m.head(m.token == "a", query=[*query, 0.000_000_005], key=[*key, m.token == "a"]) > 0


LATE = {
    "a weight": lambda: (
        Claim(from_json(small.biased_majority("-1001/1000"), "biased"), "most i. Q_a(i)"),
        "a" * 1001 + "b" * 1000,
        "0",
    ),
    "a threshold": lambda: (Claim(saturating, "most i. Q_a(i)"), "a" * 1200, "0"),
    "a position": lambda: (Claim(small.raw(position={"out": "1500 - i"}), "true"), "a" * 1500, None),
    "the padding": lambda: (
        Claim(small.raw(position={"out": "1"}, padding="n // 1100"), "N = n"),
        "a" * 1100,
        "1",
    ),
    "the rounds": lambda: (
        Claim(
            small.raw(**YES, loop=[add({"one": 1}, "out") | {"write": {"out": {"u": -1}}}], loops="n // 1050"), "true"
        ),
        "a" * 1050,
        None,
    ),
    "a modulus": lambda: (Claim(small.model("majority"), f"{A} % 1009 > {B}"), "a" * 1009, "1"),
    "a finite bonus": lambda: (
        Claim(weak_bonus, "Q_a(n)", assume=["n >= 1001", "forall i. Q_a(i) <-> i = n"]),
        "b" * 1199 + "a",
        "0",
    ),
}


@pytest.mark.parametrize("kind", LATE)
def test_what_first_fails_beyond_length_1000_is_never_proved(kind):
    claim, word, wrong = LATE[kind]()
    assert reference.run(claim.frozen().model, tuple(word)).output == wrong
    assert not refuted_at(claim, [3, 20])
    assert never_proved(claim)


def test_the_solvers_model_leads_to_a_late_counterexample():
    found = result(replace(LATE["a position"]()[0], n="all"))
    assert found.verdict == "refuted"
    assert min(length.n for length in found.lengths if length.verdict == "refuted") == 1500


# Loops


def counter(loops, means=None):
    @construction(alphabet="ab")
    def spreading(m):
        seen = m.state(m.token == "a")
        if means:
            seen.means(means)
        with m.loop(loops):
            seen.set(seen | m.at(m.position - 1, seen))
        return seen

    return spreading


SPREAD = ["s[0](i) := Q_a(i)", "s[t+1](i) := s[t](i) or s[t](max(i - 1, 0))"]


def hinted(loops, means="s[t](i)", steps=SPREAD):
    model = counter(loops, means).build()
    return replace(model, hints=replace(model.hints, definitions=tuple(steps)))


def test_a_loop_is_unrolled_or_proved_by_induction():
    assert every.attempt(Claim(counter("0"), "Q_a(n)")) == "proved"
    assert every.attempt(Claim(counter("1"), "Q_a(n) or Q_a(n - 1)")) == "proved"
    assert every.attempt(Claim(hinted("n"), "s[n](n)")) == "proved"
    assert every.attempt(Claim(hinted("clog2(n)"), Invariant("Q_a(i) -> seen(i)"))) == "proved"


@pytest.mark.parametrize(
    "claim",
    [
        lambda: Claim(counter("2"), "Q_a(n) or Q_a(n - 1)"),
        lambda: Claim(counter("n"), "Q_a(n)"),
        lambda: Claim(counter("n", "Q_a(i)"), "Q_a(n)"),
        lambda: Claim(hinted("n", steps=["s[0](i) := false", SPREAD[1]]), "s[n](n)"),
        lambda: Claim(hinted("n", steps=[SPREAD[0], "s[t+1](i) := s[t](i) or t < 2 and s[t](i - 1)"]), "s[n](n)"),
        lambda: Claim(hinted("n - n // 2"), "s[n](n)"),
        lambda: Claim(hinted("n"), Invariant("seen(i) or i = 0 or t > 0")),
        lambda: Claim(hinted("n"), Invariant("t < 4")),
        lambda: Claim(hinted("n"), Invariant("false")),
        lambda: Claim(hinted("n"), Holds("seen(i) -> Q_a(i)")),
        lambda: Claim(hinted("0"), Holds("t > 0")),
        lambda: Claim(small.raw(loop=[add({"a": 1}, "x"), add({"one": 1}, "out")], loops="1"), Equals("x", "0")),
        lambda: Claim(small.raw(loop=[add({"a": 1}, "x"), add({"one": 1}, "out")], loops="n"), Equals("x", "0")),
    ],
)
def test_false_hints_and_false_claims_about_loops_are_never_proved(claim):
    assert refuted_at(claim(), [6])
    assert never_proved(claim())


def test_what_a_loop_changes_without_a_hint_may_hold_anything():
    model = small.raw(setup=[add({"a": 1}, "y")], loop=[add({"one": 1}, "x"), add({"x": 1}, "out")], loops="n")
    assert every.attempt(Claim(model, Invariant("x(i) >= 0 and (y(i) = 1 <-> Q_a(i))"))) == "proved"
    for false in ("x(i) < 1100", "x(i) <= 1", "out(i) <= 1000 * x(i)"):
        assert "nothing is known of the channel" in every.attempt(Claim(model, Invariant(false)), hurried=True)


def test_a_state_may_speak_of_the_last_position():
    steps = ["s[0](i) := Q_a(i) and i <= N", SPREAD[1]]
    assert every.attempt(Claim(hinted("n", steps=steps), "s[n](n)")) == "proved"


# The sequence


@pytest.mark.parametrize("bos", ["$", None])
@pytest.mark.parametrize(("at", "position"), [("first", None), ("last", "N"), ("each", "i"), ("tail", "i + n + 1")])
def test_the_output_is_read_where_the_model_says(at, position, bos):
    frame = {"bos": bos, "eos": "#", "padding": "n", "readout_at": at, "readout": {"0": {"half": 1}, "1": {"odd": 1}}}
    model = small.raw(embedding={}, position={"odd": "i % 2", "half": "1/2"}, **frame)
    position = position or str(int(bos is None))
    assert every.attempt(Claim(model, f"({position}) % 2 = 1")) == "proved"
    assert small.outcomes(Claim(model, f"({position}) % 2 = 1"), [3, 4]) == ["proved"] * 2
    assert never_proved(Claim(model, f"({position}) % 2 = 0"))


def test_two_models_each_have_their_own_sequence():
    def odd(**frame):
        return small.raw(position={"out": "2 * (N % 2) - 1"}, **frame)

    assert every.attempt(Claim(odd(padding="3"), odd(eos="#"))) == "proved"
    for other in (odd(padding="1"), odd(eos="#"), odd(padding="n // 50"), odd(padding="clog2(n)")):
        assert never_proved(Claim(odd(), other)) and never_proved(Claim(other, odd()))


@pytest.mark.parametrize(
    "keys",
    [
        {"padding": "40 - n"},
        {"padding": "n // (n - 40) * 0"},
        {"padding": "max(n - 40, 0) / 2"},
        {"loop": [add({"one": 0}, "out")], "loops": "isqrt(40 - n)"},
        {"position": {"out": "1", "unread": "1 / (N - 40)"}},
    ],
    ids=str,
)
def test_a_model_with_no_run_at_some_length_is_not_proved(keys):
    assert "is not shown to have a value for every n" in every.attempt(Claim(small.raw(**YES | keys), "true"))


# Verdicts


def test_short_lengths_count():
    found = result(Claim(small.raw(**YES), "n != 2", n="all"))
    assert [length.n for length in found.lengths if length.verdict == "refuted"] == [2]
    assert found.verdict == "refuted"


@pytest.mark.parametrize(
    ("assume", "verdict"), [("n < 0", "vacuous"), ("n = 1", "proved"), (f"{A} > {B} + 50", "proved")]
)
def test_a_proof_needs_an_input_that_meets_the_assumption(assume, verdict):
    assert result(Claim(small.model("majority"), "n > 0", assume=f"{assume} and {A} > {B}", n="all")).verdict == verdict


def test_every_setting_of_a_sweep_is_proved():
    claim = Claim(small.raw(**YES), "N <= n + 1", n="all")
    assert result(replace(claim, padding=[0, 1])).verdict == "proved"
    assert result(replace(claim, padding=[0, "n // 20"])).verdict == "refuted"


def test_unknown_says_what_is_stuck_and_how_far_the_claim_is_proved():
    found = result(
        Claim(small.raw(position={"p": "isqrt(i)"}, setup=[add({"p": 1, "one": 1}, "out")]), "true", n="all")
    )
    assert found.verdict == "unknown"
    assert "stuck at the output" in found.reason and found.reason.endswith("proved up to n = 32")
    assert "setup[0]" in found.reason or "the embedding" in found.reason


def test_the_search_ends_soon_after_the_first_counterexample():
    found = result(Claim(small.raw(**YES), "n < 11", n="all"))
    assert [length.verdict for length in found.lengths] == ["proved"] * 11 + ["refuted"] * 2


def test_the_search_stays_within_the_limits_of_the_model():
    assert result(Claim(small.raw(**YES, padding="100000 * max(n - 32, 0)"), "n != 900", n="all")).verdict == "unknown"


def test_a_length_with_no_run_is_named():
    with pytest.raises(InputError, match=r"^m: padding.*at n = 13"):
        result(Claim(small.raw(**YES, padding="0 // (n - 13)"), "true", n="all"))


def test_a_family_with_its_own_lengths_meets_no_cached_proof():
    def claim(**lengths):
        family = Family("late", f"size >= 10 -> {A} = size", **lengths)
        return Claim(small.model("majority"), "(most i. Q_a(i)) or n > 18", over=family, n="all")

    assert result(claim()).verdict == "proved"
    assert result(claim(lengths=lambda size: 2 * size)).verdict == "refuted"


def test_python_code_is_never_proved_for_every_length():
    @dataclass(frozen=True)
    class Short(Holds):
        def model_for(self, vocabulary, n):
            return vocabulary.model if n < 50 else small.raw()

    for says in (Short("out(i) > 0"), lambda word: True):
        assert "Python code" in every.attempt(Claim(small.raw(**YES), says))


def test_thorough_adds_every_length():
    claim = Claim(every.shallow, Regex("(ab)*"), n=2, thorough=(9, "all"))
    assert not result(claim).every_length
    found = result(claim, thorough=True)
    assert (found.verdict, found.every_length) == ("proved", True)
    assert [length.n for length in found.lengths] == [*SHORT, 9]


def test_a_contract_of_a_gadget_is_proved():
    assert every.attempt(Claim(gadgets.position, Equals("index", "i"))) == "proved"


def test_reports_tell_every_length_from_up_to_n(capsys, tmp_path):
    files = {kind: tmp_path / kind for kind in ("html", "markdown", "latex")}
    options = [part for kind, file in files.items() for part in (f"--{kind}", file)]
    for sizes, reach, other in (("all", "for every length", "up to n"), ("0..6", "up to n = 6", "for every length")):
        arguments = [small.path("majority"), "--formula", "most i. Q_a(i)", "--n", sizes, "--jobs", 1]
        status, printed = call(capsys, "check", *arguments, *options)
        assert status == 0 and f"proved {reach}" in printed and other not in printed
        for text in (file.read_text() for file in files.values()):
            assert ("proved for every length" in text) == (sizes == "all")
