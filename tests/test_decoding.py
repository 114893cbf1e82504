"""Decoding: the reference against the format's words, and every engine against the reference."""

import json
import random
from dataclasses import replace
from itertools import product

import pytest

import ahat
import weights
from ahat import Claim, Halts, Holds, InputError, Transcript
from ahat.check.jobs import Checker, Job, Options
from ahat.cli.main import status_of
from ahat.execute import decoding
from ahat.kernel import reference
from ahat.kernel.certificate import recheck
from ahat.kernel.exact import sign
from ahat.kernel.reading import read_weights
from ahat.kernel.rules.logic import Rejected
from ahat.kernel.rules.solvers import by_z3
from ahat.transformer.file import from_json, to_json
from ahat_models.causal import to_causal
from ahat_models.decoders import automaton_decoder, turing_decoder
from ahat_models.machines import ADD_ONE, PALINDROMES, Machine
from ahat_models.merging import merge_loops
from campaign import Trial
from command import call

PARITY = "decoders:automaton_decoder"
ODD = "0*1(0|10*1)*"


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
    for refusing in (to_causal, merge_loops, ahat.precision):
        with pytest.raises(InputError, match="generate: model decodes"):
            refusing(ticker(setup=[{"repeat": 2, "body": []}]))


@pytest.mark.parametrize("seed", range(16))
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


@pytest.mark.parametrize("rules", ["", "a 0 -> b 1", "a 0 -> b 1 X", "a 0 -> b 1 L\na 0 -> b 0 L"])
def test_a_faulty_machine_is_refused(rules):
    with pytest.raises(InputError, match=r"^broken: "):
        Machine.of("broken", "01", rules, "b", "n")


def test_run_prints_the_generated_tokens(capsys):
    printed = json.loads(call(capsys, "run", PARITY, "110", "--json")[1])
    assert (printed["output"], printed["generated"], len(printed["stream"])) == ("0", ["q1", "q0", "q0"], 8)
    assert "generated: q1 q0 q0\n\noutput: 0" in call(capsys, "run", PARITY, "110", "--trace")[1]


def checked(claim, n, mode="prove"):
    return Checker([claim], Options(samples=8))(Job(0, n, mode)).result


def test_weights_that_share_their_terms_keep_their_own_budgets():
    model = automaton_decoder.build()
    short = replace(model, generate=replace(model.generate, steps=ahat.Expression("2", ("n",), "steps")))
    for says, mode in product([lambda word: word.count("1") % 2, ahat.Regex(ODD)], ["prove", "test"]):
        assert checked(Claim(model, says), 3, mode).counterexample is None
        assert "within its budget of 2 steps" in checked(Claim(short, says), 3, mode).counterexample.violation.got


@pytest.mark.parametrize("mode", ["prove", "test"])
@pytest.mark.parametrize(
    ("says", "expected", "got"),
    [
        (Halts("n - 1"), "a stop within 2 steps", "in run 3"),
        (Transcript("if t <= n then count(j in 1..t: Q_1(j)) % 2 else 1"), "q1 in run 4", ""),
        (Transcript(lambda word: ["q1" if word[0] == "1" else "q0"]), "a transcript of length 1", "more than 1"),
        (Transcript(lambda _: ["1"]), "1 in run 1", "q"),
        (Holds("N != n + 2"), "true", "false"),  # of the second run alone
    ],
)
def test_false_claims_about_the_steps(says, expected, got, mode):
    wrong = checked(Claim(automaton_decoder, says), 3, mode).counterexample.violation
    assert wrong.expected == expected and got in wrong.got


def test_only_a_decoder_has_steps():
    with pytest.raises(InputError, match="does not decode"):
        ahat.verify(Claim(replace(ticker(), generate=None, embedding={}), Halts(), n=1), jobs=1)


@pytest.mark.parametrize(
    ("option", "text", "changed"),
    [("--halts", "n + 0", "n - 1"), ("--transcript", "(if t > n then 2 else 0) + count(j in 1..t: Q_1(j)) % 2", "0")],
)
def test_the_kernel_runs_the_words(option, text, changed, tmp_path, capsys):
    assert call(capsys, "check", PARITY, option, text, "--n", "3", "--jobs", 1, "--certify", tmp_path)[0] == 0
    (path,) = tmp_path.iterdir()
    status, printed = call(capsys, "recheck", path)
    assert status == 0 and "decoding: at most n tokens" in printed
    original = path.read_text()
    for old, new in ((text, changed), ('"steps": "n"', '"steps": "n - 1"'))[: 1 + (option == "--halts")]:
        path.write_text(original.replace(old, new))
        assert call(capsys, "recheck", path)[0] == 1


def test_the_explorer_shows_the_run_that_breaks_a_claim():
    from ahat.report.explorer.case import Case, Subject

    run = Case(Subject.of(Claim(automaton_decoder, Halts(1))), tuple("101")).run()
    assert run.trace.tokens == ["$", "1", "0", "1", "#", "q1"] and run.marks.violation.finding.position == 5
    assert Case(Subject.of(automaton_decoder), tuple("101")).run().trace.output == "0"


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("model", [automaton_decoder, turing_decoder], ids=lambda model: model.name)
def test_pytorch_with_and_without_its_cache(model, ahead):
    torch = pytest.importorskip("torch")
    model = model.build()
    model = replace(model, position={"unread": ahat.Expression("N", ("N",), "position")}) if ahead else model
    module, engine, words = ahat.to_torch(model, check=False), ahat.Engine(model), list(product("01", repeat=3))
    rows = module.generate(torch.tensor(list(map(model.letters, words)))).tolist()
    assert module.run(words) == engine.run(words)
    for word, row in zip(words, rows, strict=True):
        assert [[*model.readout][k] for k in row if k >= 0][:-1] == list(engine.generated(word))


@pytest.mark.parametrize(("kind", "seed"), [*product(["decoding"], (2, 3, 4, 5)), ("decoder", 0)])
def test_every_engine_agrees_with_the_reference(kind, seed):
    assert Trial(seed, 0.1, kind).run()["batch engine", "words"]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every")
    assert status_of(["check", PARITY, "--regex", ODD, "--n", "all", "--jobs", "1", "--certify", str(folder)]) == 0
    data = json.loads(next(folder.iterdir()).read_text())
    return json.dumps(data | {"proofs": [own for own in data["proofs"] if "steps" in own]})


def test_parity_is_certified_for_every_length(certificate):
    assert [(own.shortest, own.longest) for own in recheck(certificate, by_z3)[1]] == [(3, None)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"steps": "n"', '"steps": "min(n, 1000)"'),
        ('"stop": ["0", "1"]', '"stop": ["0"]'),
        ('"stop": ["0", "1"]', '"stop": ["0", "1", "q1"]'),
        ('"generated": "n + 0"', '"generated": "n + 1"'),
        ('"generated": "n + 0", ', ""),
        ("state[0] := 0", "state[0] := 1"),
        ('"padding": "0"', '"padding": "1"'),
        ('"position": {}', '"position": {"unread": "N"}'),
        ('"mask": "causal"', '"mask": "none"'),
        ('"definitions": []', '"definitions": ["decoding\'label(i) := 0"]'),
    ],
)
def test_the_rule_of_decoding_is_not_fooled(certificate, old, new):
    assert old in certificate
    with pytest.raises((Rejected, ahat.Undecided, InputError)):
        recheck(certificate.replace(old, new), by_z3)


@pytest.mark.parametrize(
    ("budget", "says"), [("min(n, 1000)", ahat.Regex(ODD)), ("n", "count(i: Q_1(i)) % 2 = 1 and N != 1000")]
)
def test_a_fault_beyond_the_samples_is_not_proved(budget, says):
    assert checked(Claim(automaton_decoder.variant(budget=budget), says), 0, "every").verdict == "unknown"
