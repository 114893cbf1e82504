"""What the language and the compilers build is right in float64, and on a grid of O(log n) bits."""

from fractions import Fraction
from random import Random

import pytest

import ahat
import rasp_programs
from ahat import Builder, Construction, InputError, construction, rasp
from ahat.kernel import reference
from ahat_models import gadgets, programs
from ahat_models.b_rasp import b_rasp
from ahat_models.causal import to_causal
from ahat_models.circuit import circuit
from ahat_models.game_tree import game_tree
from ahat_models.hops import hops
from ahat_models.merging import merge_loops
from ahat_models.nested import nested
from ahat_models.palindrome import palindrome
from ahat_models.parity import parity
from ahat_models.regular import S3, from_automaton
from ahat_models.sentences import compile_sentence
from ahat_specs.circuit_spec import random_instance
from ahat_specs.logic_spec import ORDER, SENTENCES
from floating import departures, program_departures, some_words

BITS = "5 * clog2(n) + 12"
GADGETS = {name: x for name, x in vars(gadgets).items() if isinstance(x, Construction)}
GADGETS |= {f"{name} unmasked": GADGETS[name].variant(mask="none") for name in ("quantifiers", "divide_by_constant")}


def outputs(model, words):
    return ahat.to_torch(model, check=False).run(words)


@pytest.mark.parametrize("name", GADGETS)
def test_each_gadget(name):
    model = GADGETS[name].build()
    assert not departures(model, some_words(model, 5, 2) + some_words(model, 100, 1))
    words = [word for n in (1, 2, 3, 16) for word in some_words(model, n, 4)]
    bits = f"{BITS} + 8" if name == "multiply" else BITS
    assert outputs(model.rounded(bits), words) == ahat.Engine(model).run(words)


@pytest.mark.parametrize("model", [parity, gadgets.lookup, gadgets.group_size])
def test_counts_and_lookups_reach_a_thousand_positions(model):
    module = ahat.to_torch(model)
    words = [(model.build().alphabet[0],) * 999 + some_words(model, 1, 1)[0], *some_words(model, 1000, 1)]
    assert module.run(words) == ahat.Engine(model).run(words)


@pytest.mark.parametrize("seed", range(6))
def test_random_constructions(seed):
    assert not program_departures(seed, 64)
    assert not program_departures(seed, 12, bits=36)


def test_random_rasp_programs():
    compiled = 0
    for seed in range(100, 115):
        try:
            model = rasp.compile(rasp_programs.program(Random(seed), 1), rasp_programs.VOCAB)
        except InputError:
            continue
        compiled += 1
        assert not departures(model, some_words(model, 24, 2, seed)), seed
    assert compiled >= 10


COMPILED = {
    "sentence": lambda: (compile_sentence(SENTENCES["pairs"], "ab"), 6),
    "sentence with sums": lambda: (compile_sentence(SENTENCES["sum"], "ab"), 5),
    "sentence with bits": lambda: (compile_sentence(SENTENCES["bit"], "ab"), 5),
    "causal sentence": lambda: (compile_sentence(ORDER, "ab", causal=True), 4),
    "regular": lambda: (from_automaton(S3), 40),
    "sort": lambda: (programs.sort, 20),
    "shuffle Dyck": lambda: (programs.shuffle_dyck, 8),
    "merged": lambda: (merge_loops(nested), 12),
    "stack": lambda: (hops, 2),
    "stack with a loop": lambda: (game_tree, 3),
}


@pytest.mark.parametrize("name", COMPILED)
def test_each_compiler(name):
    model, n = COMPILED[name]()
    words = some_words(model, n - 1, 2) + some_words(model, n, 2)
    exact = ahat.Engine(model).run(words)
    assert outputs(model, words) == exact
    assert outputs(ahat.weights(model).rounded(38), words) == exact


@pytest.mark.parametrize(
    ("encoder", "words"),
    [
        (palindrome, ["abba", "abab", "aabaa", "a"]),
        (gadgets.divide, ["aab", "aaaaaab", "abababa", "aaab"]),  # causal heads whose matches tie
        (b_rasp, ["(())", "(()(", "()()"]),  # strict and future masks
        (circuit, ["1 X NOT & 1", "0 X NOT & 1"]),  # as many blocks as rounds
    ],
)
def test_causal_models(encoder, words):
    decoder, exact = to_causal(encoder), ahat.Engine(encoder).run(words)
    assert outputs(decoder, words) == outputs(decoder.rounded(38), words) == exact


def test_the_circuit_evaluator():
    words = ["1 X NOT & 1", *(random_instance(gates, seed) for gates in (3, 12) for seed in range(3))]
    exact = ahat.Engine(circuit).run(words)
    assert exact[0] == "0"
    assert ahat.to_torch(circuit).run(words) == outputs(circuit.build().rounded(BITS), words) == exact


def test_the_variants_for_real_numbers_fail_in_floats():
    assert outputs(circuit.variant(defects=("exact_only",)), ["1 X NOT & 1"]) == ["1"]
    sentence = compile_sentence(ORDER, "ab", defects=["exact_only"])
    words = some_words(sentence, 3, 8)
    assert outputs(sentence, words) != ahat.Engine(sentence).run(words)


@pytest.mark.parametrize("grid", ["fixed", "float"])
def test_the_kernel_agrees_on_both_grids(grid):
    model = parity.build().rounded(30, grid)
    for word in some_words(model, 9, 4):
        assert reference.run(model, word).output == str(word.count("1") % 2)


def test_a_mean_equals_a_fraction_that_rounding_misses():
    m = Builder("ab", mask="mixed")
    model = m.build(m.average(m.token == "a", among=m.is_input) * 3 - m.average(m.is_input, among=m.is_input) == 0)
    words = ["a" * k + "b" * (2 * k + extra) for k in (1, 7, 49) for extra in (0, 1)]
    assert outputs(model, words) == outputs(model.rounded(BITS), words) == ["1", "0"] * 3


def test_a_key_that_many_positions_agreed_on():
    @construction(alphabet="ab", mask="mixed", readout_at="each")
    def model(m):
        size = m.fetch(m.total(key=m.token) / 7, key=m.token)
        return m.total(key=size) * 2 > m.total(key=size, among=m.token == "a") * 3

    assert not departures(model, [("a",) * k + ("b",) * (1000 - k) for k in (3, 41, 500, 977)])


def halving(m):
    x = m.state(3)
    with m.loop("n"):
        x.set(x / 2, when=x > Fraction(1, 2))
    return x == Fraction(3, 8)


def test_a_state_need_not_stay_whole():
    model = construction(alphabet="a")(halving)
    words = ["a" * n for n in range(6)]
    assert ahat.Engine(model).run(words) == outputs(model, words) == list("000111")


def test_a_builder_cannot_start_again_so_it_asks():
    with pytest.raises(InputError, match=r"test_robust.py:\d+: .*whole=False"):
        halving(Builder("a"))
