"""Lemma 7: the claims' own words and the weights against plain recursion, and the ways a proof could go unsound."""

import random
from dataclasses import replace

import pytest

import ahat
from ahat import Claim, Equals, InputError, Invariant, construction
from ahat.claims.claim import Instance, Statement
from ahat.claims.vocabulary import Vocabulary
from ahat.kernel import reference
from ahat.kernel.claims import meaning_of
from ahat.transformer.words import split
from ahat_models.circuit import circuit
from ahat_models.families import negations
from ahat_models.serialisation import ALPHABET, GATES, generate, instances, parse
from ahat_specs import circuit_spec
from ahat_specs.circuit_spec import PATHS, WITHIN, by_tokens
from ahat_specs.mutants import mutant
from circuits import all_words, cyclic, parses, recursive
from command import call
from small import decide, outcomes


def drawn(seed, count, most):
    rng = random.Random(seed)
    for _ in range(count):
        own = rng.choice((generate, cyclic))(rng, rng.randint(2, most))
        yield own.tokens(rng.choices((0, 1), k=own.inputs))


def expected(word, strict=False):
    bits, parsed = parse(word)
    return str(int(recursive(parsed, bits, strict)[-1][0] is True))


# The claims' own words


@pytest.mark.parametrize("size", range(8))
def test_well_formed_is_what_the_parser_accepts(size):
    instance = Instance(Statement(circuit_spec.output), size, size)
    rng, listed = random.Random(size), list(instances(size))
    near = [(*w[:k], token, *w[k + 1 :]) for w in listed for k in range(size) for token in ALPHABET]
    words = all_words(size) if size <= 4 else [*listed, *rng.sample(near, 300)]
    assert [word for word in words if instance.admits(word) != parses(word)] == []


def test_well_formed_on_damaged_circuits():
    statement, rng, seen = Statement(circuit_spec.output), random.Random(0), set()
    for word in drawn(0, 80, 6):
        at = rng.randrange(len(word))
        word = (*word[:at], *rng.choices(ALPHABET, k=rng.randrange(2)), *word[at + rng.randrange(2) :])
        assert Instance(statement, len(word), len(word)).admits(word) == parses(word), word
        seen.add(parses(word))
    assert seen == {False, True}


@pytest.mark.parametrize("strict", [False, True])
def test_the_claims_evaluator_is_plain_recursion(strict):
    model = circuit.variant(strict=strict).build()
    vocabulary = Vocabulary(model, WITHIN)
    value, within = (vocabulary.about_word(f"{name}[t](i)", name, "it") for name in ("value", "within"))
    for word in [*(w for size in range(8) for w in instances(size)), *drawn(strict, 25, 7)]:
        bits, parsed = parse(word)
        evaluator, places = meaning_of(model, word), [i for i, token in enumerate(word, 1) if token in GATES]
        for i, (truth, depth) in zip(places, recursive(parsed, bits, strict), strict=True):
            for t in range(len(places) + 1):
                settled = depth is not None and depth <= t
                assert evaluator.value(value, {"i": i, "t": t}) == (truth if settled else 2), word
                assert evaluator.value(within, {"i": i, "t": t}) == settled, word


def test_paths_find_the_gates_on_a_cycle():
    model, word = circuit.build(), split("1 X NOT &111 OR &1 &11 AND &11 NOT &11111", ALPHABET)
    on_cycle = Vocabulary(model, PATHS).about_word("path[3](i, i)", "test", "i")
    evaluator = meaning_of(model, word)
    assert [i for i in range(len(word) + 1) if evaluator.value(on_cycle, {"i": i})] == [3, 8, 18]


# The weights


@pytest.mark.parametrize("strict", [False, True])
def test_the_batch_engine(strict):
    words = [*(w for size in range(9) for w in instances(size)), *drawn(2, 12, 12)]
    assert ahat.run_all(circuit.variant(strict=strict), words) == [expected(word, strict) for word in words]


def test_the_reference():
    model, words = circuit.variant(rounds="5").build(), list(drawn(3, 12, 5))
    assert [reference.run(model, word).output for word in words] == list(map(expected, words))
    assert {parse(word)[1].evaluate(parse(word)[0]) for word in words} == {None, False, True}


@pytest.mark.parametrize(("rounds", "output"), [(11, "0"), (12, "1")])
def test_a_deep_circuit_needs_its_depth(rounds, output):
    model, word = circuit.variant(rounds=str(rounds)).build(), negations(12).tokens([1])
    assert reference.run(model, word).output == ahat.run(model, word) == output


def test_an_unknown_defect():
    with pytest.raises(InputError, match="no defect 'typo'; they are pointer_off_by_one"):
        circuit.variant(defects=("typo",)).build()


def test_the_command(capsys):
    assert call(capsys, "run", "circuit", "1 0 X X OR &1 &11")[1].split()[-1] == "1"
    status, printed = call(capsys, "check", "--claim", "circuit.no_not", "--jobs", 1)
    assert status == 0
    assert "counterexample: 0 X NOT & 1\n" in printed
    assert "note:" not in printed


# Terms are total


@construction(alphabet="ab", mask="mixed")
def stray_keys(m):
    """Fetches position 0 by a hinted key. The hint is right at each b; at an a the key is 0 too, and ties."""
    key = m.select(m.token == "a", 0, m.position).means("i")
    return m.fetch(m.is_start, query=0, key=key, mask="none")


def test_what_holds_somewhere_is_not_assumed_everywhere():
    assert outcomes(Claim(stray_keys, Equals("key", "i", where="not Q_a(i)")), [2]) == ["proved"]
    assert reference.run(stray_keys.build(), ("b", "a")).output != "1"
    (result,) = decide(Claim(stray_keys, "true", assume="Q_b(1)"), [2])
    assert result.counterexample.input == ["b", "a"]


def with_hint(model, name, means):
    values = {**model.hints.values, name: replace(model.hints.values[name], means=means)}
    return replace(model, hints=replace(model.hints, values=values))


def test_a_pointers_hint_must_hold_at_other_tokens_too():
    model = with_hint(circuit.variant(rounds="2").build(), "z", 'if Q["&"](i) then pointer(i) else 1')
    (result,) = decide(Claim(model, "value[2](last_gate) = 1", over=by_tokens), [5])
    assert result.verdict == "proved"
    assert "the hint for z was not proved, and was dropped" in result.notes


# No free ghost variables


def test_a_gate_that_negates_itself_is_not_skipped():
    """No truth values solve this circuit's equations, yet it is an instance, with the output 1."""
    word = split("1 X NOT &11 OR &1", ALPHABET)
    only = " and ".join(f'Q["{token}"]({i})' for i, token in enumerate(word, 1))
    for says, outcome in (("value[n](last_gate) = 1", "proved"), ("false", word)):
        assert outcomes(Claim(circuit, says, over=by_tokens, assume=only), [len(word)]) == [outcome]
    settles = Invariant("t = n -> v(i) != 2")
    assert outcomes(Claim(circuit, settles, over=by_tokens), [3]) == [("AND", "&", "1")]


def test_zero_rounds():
    model = circuit.variant(rounds="0")
    assert outcomes(Claim(model, "value[0](last_gate) = 1", over=by_tokens), [5]) == ["proved"]
    assert outcomes(Claim(model, "value[n](last_gate) = 1", over=by_tokens), [5]) == [("0", "X", "NOT", "&", "1")]
    late = circuit.variant(rounds="0", defects=("late_inputs",))
    assert outcomes(Claim(late, Equals("v", "value[t](i)"), over=by_tokens), [2]) == [("0", "X")]


def test_an_assumption_that_no_word_meets_proves_nothing():
    assert outcomes(Claim(circuit, "false", over=by_tokens), [0, 1]) == ["vacuous"] * 2


# Hypotheses and unreachable states


@pytest.mark.parametrize("means", ["i", None])
def test_a_fact_is_not_carried_from_under_its_assumption(means):
    """The claims share the weights, and so a derivation. Without an a, the hint is right and one key wins."""
    model = with_hint(stray_keys.build(), "key", means)
    for _ in range(2):
        (narrow,) = decide(Claim(model, "true", assume="forall i. Q_b(i)"), [3])
        assert (narrow.verdict, narrow.notes) == ("proved", [])
        assert outcomes(Claim(model, "true", assume="Q_b(1)"), [3]) == [tuple("baa")]


def marks(start, step):
    @construction(alphabet="ab")
    def spreading(m):
        m.define(f"seen[0](i) := {start}")
        m.define(f"seen[t+1](i) := {step}")
        seen = m.state(m.token == "a")
        seen.means("seen[t](i)")
        with m.loop("n"):
            seen.set(seen | m.at(m.select(m.is_start, 0, m.position - 1), seen))
        return seen

    return spreading


def test_a_step_that_fails_from_an_unreachable_state_refutes_nothing():
    """The hint's step forgets a mark that has neither an a nor a mark beside it. No run has such a mark."""
    model = marks("Q_a(i)", "Q_a(i) or i > 0 and seen[t](i - 1)")
    (result,) = decide(Claim(model, "exists i. Q_a(i)"), [5])
    assert (result.verdict, result.notes) == ("proved", [])
    assert outcomes(Claim(model, Equals("seen", "seen[t](i)")), [5]) == ["proved"]


@pytest.mark.parametrize("wrong_from", range(5))
def test_a_step_that_holds_in_early_rounds_is_not_assumed_of_later_ones(wrong_from):
    model = marks("Q_a(i)", f"seen[t](i) or t < {wrong_from} and i > 0 and seen[t](i - 1)")
    assert outcomes(Claim(model, "seen[n](n)"), [6]) == [tuple("a" * (5 - wrong_from) + "b" * (wrong_from + 1))]


def test_a_base_that_fails_is_not_saved_by_its_step():
    model = marks("Q_a(i) and i != 2", "seen[t](i) or i > 0 and seen[t](i - 1)")
    assert outcomes(Claim(model, "seen[n](n)"), [4]) == [tuple("babb")]


# Mutants


@pytest.mark.parametrize("seed", range(10))
def test_no_wrong_mutant_is_proved(seed):
    change, model = mutant(circuit.variant(rounds="2").build(), seed)
    assert model != circuit.variant(rounds="2").build()
    words = sorted(instances(5), key=lambda word: list(map(ALPHABET.index, word)))
    first = next((word for word in words if reference.run(model, word).output != expected(word)), "proved")
    assert outcomes(Claim(model, "value[2](last_gate) = 1", over=by_tokens), [5]) == [first], change
