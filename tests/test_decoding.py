"""Decoding: the reference against the format's words, and every engine against the reference."""

import random
from itertools import product

import pytest

import ahat
import weights
from ahat import InputError
from ahat.execute import decoding
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.kernel.reading import read_weights
from ahat.transformer.file import from_json, to_json
from ahat_models.causal import to_causal
from ahat_models.decoders import automaton_decoder, turing_decoder
from ahat_models.machines import ADD_ONE, PALINDROMES


def ticker(**changes):
    """It writes x while N is below 4, and then stops."""
    data = {
        "format": "ahat/1",
        "alphabet": ["a"],
        "embedding": {"x": {"seen": 1}},
        "position": {"late": "N", "limit": "7/2"},
        "readout": {"x": {"limit": 1}, "end": {"late": 1}},
        "generate": {"steps": "3", "stop": ["end"]},
    }
    return from_json(data | changes)


@pytest.mark.parametrize(
    ("changes", "word", "output", "steps"),
    [
        ({}, "aa", "end", 2),
        ({}, "a", "end", 3),
        ({}, "", None, 3),
        ({}, "aaaaa", "end", 0),
        ({"padding": "1", "eos": "#"}, "a", "end", 1),
        ({"position": {"late": "N", "limit": "3"}}, "a", None, 2),
        ({"position": {"late": "n", "limit": "7/2"}}, "aaa", None, 3),
        (
            {"position": {"late": "i + 0/(i - 5)", "limit": "7/2"}, "generate": {"steps": 9, "stop": ["end"]}},
            "",
            "end",
            4,
        ),
        ({"bos": None}, "", None, 0),
        ({"generate": {"steps": 0, "stop": ["end"]}}, "a", None, 0),
    ],
)
def test_when_it_ends(changes, word, output, steps):
    model, word = ticker(**changes), tuple(word)
    engine = ahat.Engine(model)
    for own in (model, read_weights(to_json(model))):
        assert reference.run(own, word)[::2] == (output, ("x",) * steps)
    assert (engine.run([word]), engine.generated(word)) == ([output], ("x",) * steps)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"readout_at": "each"}, "generate: decoding needs"),
        ({"generate": {"steps": 1, "stop": ["ned"]}}, r"generate.stop\[0\]: the readout has no label"),
        ({"generate": {"steps": 1}}, "stop"),
        ({"generate": {"steps": "i", "stop": []}}, "generate.steps"),
        ({"embedding": {"y": {"seen": 1}}}, "nor a label"),
        ({"generate": {"steps": "n - 2", "stop": []}}, "generate.steps"),
        ({"generate": {"steps": "10**12", "stop": []}}, "limit of 4,194,304 steps"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        ahat.run(ticker(**changes), "a")


def test_transformations_refuse_it():
    with pytest.raises(InputError, match="generate: model decodes"):
        to_causal(ticker())


@pytest.mark.parametrize("seed", range(40))
def test_the_engine_on_random_weights(seed):
    rng = random.Random(seed)
    model = from_json(weights.decoding(rng))
    engine, words = ahat.Engine(model), list(product(model.alphabet, repeat=rng.randint(0, 2)))
    runs = [reference.run(model, word) for word in words]
    assert engine.run(words) == [own.output for own in runs]
    assert engine.generated(words[-1]) == runs[-1].generated
    for got, wanted in zip(engine.stream(words[-1]), runs[-1].stream, strict=True):
        assert not any(sign(x - wanted.get(channel, 0)) for channel, x in got.items())


@pytest.mark.parametrize(
    ("model", "n"),
    [(automaton_decoder, 3000), (turing_decoder, 400), (turing_decoder.variant(machine=PALINDROMES), 30)],
)
def test_a_causal_model_is_not_run_again_for_each_token(model, n, monkeypatch):
    engine, runs, run = ahat.Engine(model), [], decoding.Decoding.run
    monkeypatch.setattr(decoding.Decoding, "run", lambda *given: runs.append(0) or run(*given))
    half = random.Random(0).choices(engine.model.alphabet, k=n // 2)
    assert len(engine.generated((*half, *half[::-1]))) > 400
    assert len(runs) < 12


@pytest.mark.parametrize("machine", [ADD_ONE, PALINDROMES], ids=lambda machine: machine.name)
def test_a_decoder_follows_its_machine(machine):
    engine = ahat.Engine(turing_decoder.variant(machine=machine))
    for word in (word for n in (0, 1, 3) for word in product(machine.alphabet, repeat=n)):
        assert [*engine.generated(word), *engine.run([word])] == list(machine.run(word))


def test_the_machines_do_what_their_names_say():
    for word in (word for n in range(8) for word in product("01", repeat=n)):
        tape, letters = {}, ["ab"[int(x)] for x in word]
        assert list(ADD_ONE.run(word, tape)) == ADD_ONE.transcript(word)
        assert int("".join(tape[c] for c in sorted(tape)).strip("_"), 2) == int("".join(("0", *word)), 2) + 1
        assert PALINDROMES.transcript(letters)[-1] == str(int(word == word[::-1]))
