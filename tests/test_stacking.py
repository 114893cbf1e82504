"""A stack's output on w is its recogniser's on f(w)."""

from dataclasses import replace
from itertools import product

import pytest

import ahat
from ahat import Expression, InputError, Repeat
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.transformer.classify import classify
from ahat_models.causal.encoders import random_encoder
from ahat_models.connectivity import connectivity
from ahat_models.game_tree import to_circuit
from ahat_models.hops import to_graph
from ahat_models.majority import majority
from ahat_models.reductions import NOTHING, Reduction, Section
from ahat_models.reverse import reverse
from ahat_models.sentences import compile_sentence
from ahat_models.stacking import Stack
from ahat_specs.connectivity_spec import random_graph

# It has a constant section, quantifiers, several slots, and a length that depends on the word.
MIXED = Reduction(
    "ab",
    Section("", {"a": "most i. Q_b(i)", "b": "n = 0"}),
    Section("x", {"b": "exists y. x < y and Q_a(y)"}, {"a": "Q_a(x)"}),
    Section("x, y", {"b": "x < y and Q_b(x + y)"}),
)


def words(alphabet, longest):
    return [word for n in range(longest + 1) for word in product(alphabet, repeat=n)]


def test_reductions_by_their_definition():
    assert "".join(to_graph("211")) == "001001000abbb"
    assert " ".join(to_circuit("011")) == "1 1 AND & 1 1 & 1 1 1 X X OR & 1"
    assert ["".join(MIXED(word)) for word in ("", "a", "bab")] == ["b", "a", "abab"]


@pytest.mark.parametrize("reduction", [MIXED, to_graph, to_circuit], ids=lambda reduction: reduction.name)
def test_the_transformer_spells_the_reduction(reduction):
    model = reduction.build()
    hint, engine = model.hints.values["letter"], ahat.Engine(model)
    assert classify(model).family == "AHAT"
    for word in words(reduction.alphabet, 3)[1:]:
        cells, forms = engine.stream(word), dict(zip(hint.labels, hint.forms, strict=True))
        held = [x for cell in cells for x, form in forms.items() if reference.apply(form, cell)]
        assert tuple(x for x in held if x != NOTHING) == reduction(word)


def test_a_causal_recogniser_gives_a_causal_stack():
    stack = Stack(majority, MIXED)
    assert classify(stack.build()).family == "AHAT"
    assert ahat.run_all(stack, words("ab", 5)) == ahat.run_all(majority, [MIXED(word) for word in words("ab", 5)])


@pytest.mark.parametrize("seed", range(6))
def test_arbitrary_weights_are_simulated_exactly(seed):
    recogniser = random_encoder(seed, layers=1, loops=seed % 3, padding=seed % 2, mixed=True)
    erase = Reduction("ab", Section("x", {"a": "Q_a(x) and Q_b(x + 1)", "b": "Q_b(x)"}))
    stack = Stack(recogniser, erase).build()
    for word in ("b", "ab", "bab"):
        own = reference.run(recogniser, erase(word))
        last = reference.run(stack, tuple(word)).stream[-1]
        for channel, value in own.stream[-1].items():
            assert sign(reference.apply(stack.hints.values[f"recogniser_{channel}"].forms[0], last) - value) == 0


def test_a_recogniser_with_several_loops():
    flat = random_encoder(1, layers=1, mixed=True)
    attend, feed = flat.setup
    two, few = (Expression(text, ("n",), "repeat") for text in ("2", "min(n, 2)"))
    nest = Repeat(count=two, body=(Repeat(count=few, body=(attend,), name="inner"), feed))
    recogniser = replace(flat, setup=(nest,), loop=(attend,), loops=few)
    stack = Stack(recogniser, Reduction("ab", Section("x", {"a": "Q_b(x)", "b": "Q_a(x)"})))
    model = stack.build()
    assert [repeat.name for repeat in model.repeats.values()][:2] == ["setup0", "inner"]
    for word in ("b", "ab"):
        last = reference.run(model, tuple(word)).stream[-1]
        for channel, value in reference.run(recogniser, stack.reduction(word)).stream[-1].items():
            assert sign(reference.apply(model.hints.values[f"recogniser_{channel}"].forms[0], last) - value) == 0
    assert stack.extra_changes_nothing(1).sweep == [("setup[0]=2; setup[0].body[0]=1; loop=1", "0")]


def test_extra_padding_that_changes_the_answer_is_refuted():
    erase = Reduction("ab", Section("x", {"a": "Q_a(x)"}))
    m = ahat.Builder("a", padding="n")
    claim = Stack(m.build(m.count(m.is_padding) == m.length), erase).extra_changes_nothing(3)
    assert claim.n == (0, 1, 2, 3)
    assert ahat.verify(claim, jobs=1).status == 1


def test_connectivity_against_a_search():
    def connected(word, m):
        found, s, t = {word.count("a") - 1}, word.count("a"), word.count("b")
        for _ in range(m):
            found |= {v for u in found for v in range(m) if word[u * m + v] == "1"}
        assert 1 <= s <= m
        return str(int(t - 1 in found))

    graphs = [random_graph(9, seed) for seed in range(12)]
    expected = [connected(word, 9) for word in graphs]
    assert set(expected) == {"0", "1"}
    assert ahat.run_all(connectivity, graphs) == expected
    path = "0100" + "0010" + "0001" + "0000" + "abbbb"
    assert [ahat.run(model, path) for model in (connectivity, connectivity.variant(rounds="1"))] == ["1", "0"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Stack(reverse, MIXED).build(), 'needs the labels "1" and "0"'),
        (lambda: Stack(compile_sentence("exists i. Q_a(i)", "ab"), MIXED).build(), "no position embedding"),
        (lambda: Stack(replace(majority.build(), readout_at="first"), MIXED).build(), "at the last position"),
        (lambda: Stack(majority, to_graph).build(), "the token '1', which to_graph writes"),
        (lambda: Stack(majority, MIXED, defects=["typo"]), "there is no defect 'typo'"),
        (lambda: Reduction("ab", Section("x", {"a": "Q_a(y)"})), "section 1, 'a', column 5"),
        (lambda: Reduction("ab"), "takes an alphabet and sections"),
        (lambda: Section("x, x", {"a": "true"}), "must differ"),
        (lambda: Section("x"), "has slots"),
        (lambda: MIXED("abc"), "'c' is not in the alphabet"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
