"""`--certify`, `ahat recheck`, and what the results and reports say of certificates."""

import copy
import json
import multiprocessing
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from random import Random

import pytest

import ahat
import pages
import small
from ahat import Claim, Family, InputError, Regex, Undecided
from ahat.check import certification, document, jobs, runner, stored, workers
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.kernel import certificate
from ahat.kernel.rules import solvers
from ahat.kernel.rules.logic import Rejected
from ahat.report.certificate import established
from ahat.transformer.file import from_json
from ahat_models.doubling import doubling
from command import call

STORED = Path(__file__).with_name("majority.certificate.json")
MODEL, MOST, ODD = small.model("majority"), small.FORMULAS["majority"], "0*1(0|10*1)*"
TRUE = Claim(MODEL, MOST, n=range(4), name="most")
CHECK = "check", small.path("majority"), "--formula", MOST
# Accepts where the last letter is a.
LAST = small.raw(
    readout={"0": {"b": 1, "out": 1}, "1": {"a": 1}}, embedding={"$": {"out": 1}, "a": {"a": 1}, "b": {"b": 1}}
)


@pytest.fixture
def certify(tmp_path):
    def results(*claims, **settings):
        return ahat.verify(*claims, certify=tmp_path / "out", **{"jobs": 1} | settings)

    return results


@pytest.fixture
def recheck(tmp_path, capsys):
    """Of data, a text, or the name of a file that `certify` wrote."""

    def outcome(given, *options):
        if isinstance(given, str) and given.endswith(".json"):
            return call(capsys, "recheck", tmp_path / "out" / given, *options)
        (tmp_path / "given").write_bytes((given if isinstance(given, str) else json.dumps(given)).encode())
        return call(capsys, "recheck", tmp_path / "given", *options)

    return outcome


def written(tmp_path):
    return sorted(file.name.removesuffix(".certificate.json") for file in (tmp_path / "out").iterdir())


def gap(*_):
    raise Undecided("the third step")


# What can be certified

ENDS_IN_A = ahat.Automaton.from_table("ab", 0, lambda state, token: int(token == "a"), [1])
PAIRS = Family("pairs", where="count(i: Q_a(i)) > size", lengths=lambda size: [2 * size, 2 * size + 1])
LISTED = Family("listed", members=lambda size: ["a" * size, "a" * size + "ab"])
HEAD = {"query": [{}, {}], "key": [{}, {}], "write": {}, "window": "n + 1", "rotary": ["pi/2"]}
NEAR = small.raw(setup=[{"read": {}, "heads": [HEAD]}], position={"out": "1"})
KINDS = {
    "formula": (TRUE, "length n = 0..3"),
    "defined": (Claim(MODEL, "A > B", definitions=[f"{x.upper()} := count(i: Q_{x}(i))" for x in "ab"]), "A := count"),
    "assumed": (Claim(MODEL, "true", assume="n > 1 and forall i. Q_a(i)"), "n > 1 and forall i. Q_a(i)"),
    "regex": (Claim(doubling, Regex(ODD)), ODD),
    "automaton": (Claim(LAST, ENDS_IN_A), 'from 0: "a" to 1, "b" to 0'),
    "equals": (Claim(MODEL, ahat.weights(MODEL)), "Other weights:"),
    "sweep": (Claim(doubling, Regex(ODD), loops=[2, "n"], padding=[0, 1]), "n rounds of loop and the padding 1 in"),
    "heads": (Claim(NEAR, "true"), "window of setup[0].heads[0]: n + 1\n  rotary angles of setup[0].heads[0]: pi/2\n"),
    "lengths": (Claim(MODEL, "true", over=PAIRS, n=[1, 2]), "length n = 4..5, where size is 2"),
    "members": (Claim(MODEL, "true", over=LISTED, n=2), 'only the words "a a a b", where size is 2'),
    "settled": (Claim(doubling, ahat.Settled(), n=4), "with 3 rounds of loop in place"),
    "scratch": (Claim(doubling, ahat.ScratchIsZero()), "after each round of loop"),
    "value": (Claim(doubling, ahat.Equals("odd", "Q_1(i)", where="t = 0")), "flag encoding of Q_1(i)"),
    "holds": (Claim(doubling, ahat.Holds("not odd(0)")), '"odd" is a flag'),
    "invariant": (Claim(doubling, ahat.Invariant("not odd(0)")), "before and after each round of loop"),
    "attends": (Claim(doubling, ahat.Attends("earlier", "j = max(i - 1, 0)", where="t = 1")), "the j with j = max("),
    "own key": (Claim(doubling, ahat.OwnKeyWins("earlier", "max(i - 1, 0)", "t = 1")), "i where t = 1: the one winner"),
    "keys": (Claim(doubling, ahat.DistinctKeys("earlier")), "has the same key"),
    "winner": (Claim(doubling, ahat.OneWinner("earlier")), "exactly one winner"),
    "sees": (Claim(doubling, ahat.SeesSomething("earlier")), "at least one winner"),
    "nonzero": (Claim(MODEL, ahat.NonzeroRead("setup[0]")), "is not zero"),
    "length": (Claim(MODEL, ahat.ConstantLength("setup[0]", 1)), "is 1 before the norm"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_claim_is_certified_and_said_in_words(kind, certify, recheck):
    claim, words = KINDS[kind]
    (result,) = certify(claim, n=range(4) if len(claim.n) > 4 else None).claims
    assert result.verdict == "proved" and result.certified and all(length.certified for length in result.lengths)
    status, text = recheck(result.certificate)
    assert status == 0 and words in text and "every length" not in text


@pytest.mark.parametrize("name", small.FORMULAS)
def test_long_lengths_are_certified_by_steps(name, certify, recheck):
    (result,) = certify(Claim(small.model(name), small.FORMULAS[name])).claims
    assert result.certified and [length.certified for length in result.lengths] == [True] * 33
    status, text = recheck(result.certificate)
    assert status == 0 and "all words of every length" in text


def test_one_long_length_says_nothing_of_the_short_ones(certify, recheck):
    assert "all words of length n >= 3\n" in recheck(certify(TRUE, n=32).claims[0].certificate)[1]


@pytest.mark.parametrize("padding", [None, ["0", "n - n"]])
def test_every_length_goes_to_the_kernel_unasked(padding):
    (result,) = ahat.verify(replace(TRUE, padding=padding), n="all", jobs=1).claims
    assert result.certified and all(length.certified for length in result.lengths) and result.certificate is None


@pytest.mark.parametrize("assume", ["n < 3", "n = 1 or count(i: Q_a(i)) > n", "forall i, j. i < j -> j = 2"])
def test_a_claim_that_applies_only_to_short_words_is_certified(assume, certify, recheck):
    (result,) = certify(Claim(MODEL, f"({MOST}) and n < 3", assume=assume), n="all").claims
    assert result.verdict == "proved" and result.certified
    status, text = recheck(result.certificate)
    assert status == 0 and "all words of every length" in text


def test_one_length_does_not_go_to_the_kernel_unasked():
    assert "certified" not in json.dumps(ahat.verify(TRUE, jobs=1).to_json())


def test_a_python_function_keeps_its_verdict(certify, tmp_path):
    results = certify(replace(TRUE, says=lambda word: 2 * word.count("a") > len(word)))
    (result,) = results.claims
    assert (results.status, result.verdict, result.certified, written(tmp_path)) == (0, "proved", False, [])
    assert "Python function" in result.uncertified


@dataclass(frozen=True)
class OfOtherWeights(ahat.Holds):
    def model_for(self, vocabulary, n):
        return replace(vocabulary.model, readout_at="first")


def test_a_property_of_other_weights_is_not_certified(certify):
    (result,) = certify(Claim(MODEL, OfOtherWeights("true"), n=1)).claims
    assert result.verdict == "unknown" and "other weights" in result.reason


def test_no_steps_are_written_for_a_claim_that_varies():
    for claim in (Claim(MODEL, OfOtherWeights("true")), replace(TRUE, over=Family("long", lengths=lambda n: n + 1))):
        with pytest.raises(Undecided, match="varies"):
            document.by_steps(Statement(claim.frozen()), None)


def test_a_definition_may_have_the_name_of_a_loop_that_the_claim_is_not_about(certify):
    tick = {"read": {"x": {"out": 1}}, "hidden": {"u": {"x": 1}}, "write": {"ticks": {"u": 1}}}
    model = small.raw(position={"out": "1"}, setup=[{"repeat": 2, "name": "k", "body": [tick]}])
    assert certify(Claim(model, ahat.Equals("ticks", "k"), definitions="k := 2", n=2)).claims[0].certified


def test_only_proved_claims_get_a_certificate(certify, tmp_path):
    changes = {"says": "n < 3 and " + MOST}, {"assume": "false"}, {"tested": 9}
    claims = certify([replace(TRUE, **own) for own in changes], samples=4).claims
    assert [claim.verdict for claim in claims] == ["refuted", "vacuous", "tested"] and written(tmp_path) == []
    assert not any(claim.certified for claim in claims) and claims[2].lengths[3].certified


# Where the kernel does not accept


def test_a_gap_costs_the_verdict_only_under_certify(certify, monkeypatch, tmp_path):
    monkeypatch.setattr(document, "by_steps", gap)
    (result,) = ahat.verify(TRUE, n="all", jobs=1).claims
    assert (result.verdict, result.certified, result.uncertified) == ("proved", False, "the third step")
    assert [length.certified for length in result.lengths] == [True] * 3 + [False] * 4
    for n in ("all", [2, 40]):
        (result,) = (results := certify(TRUE, n=n)).claims
        assert results.status == 3 and "the third step" in result.reason and result.lengths[0].certified
    assert written(tmp_path) == []


def test_an_interrupted_kernel_certifies_nothing(certify, monkeypatch, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(certification.Certification, "by_words", interrupt)
    results = certify(TRUE)
    assert (results.status, results.claims[0].reason, written(tmp_path)) == (3, "not certified: interrupted", [])


def test_the_words_are_run_where_steps_fail(certify, monkeypatch, recheck):
    monkeypatch.setattr(document, "by_steps", gap)
    monkeypatch.setattr(certification, "FEW_WORDS", 0)
    assert "length n = 0..3\n" in recheck(certify(TRUE).claims[0].certificate)[1]


def test_a_vacuous_length_that_is_out_of_reach_is_left_out(certify, monkeypatch, recheck):
    monkeypatch.setattr(document, "by_steps", gap)
    (result,) = certify(replace(TRUE, assume="n < 3"), n=[2, 40]).claims
    assert result.certified and not result.lengths[1].certified and "length n = 2\n" in recheck(result.certificate)[1]


@pytest.mark.parametrize("padding", [None, ["0", "n - n"]])
def test_a_limit_on_the_certificate_does_not_cost_the_verdict(padding, monkeypatch):
    """The clock of the workers jumps as soon as the steps are begun."""
    begun, now = multiprocessing.Event(), time.monotonic
    monkeypatch.setattr(document, "by_steps", lambda *_: begun.set() or time.sleep(600))
    outcome = workers._Worker.outcome

    def late(worker, memory):
        worker.started = now() - 1000 * begun.is_set() * (worker.job.mode != "words")
        return outcome(worker, memory)

    monkeypatch.setattr(workers._Worker, "outcome", late)
    (result,) = ahat.verify(replace(TRUE, padding=padding), n="all", jobs=1).claims
    assert (result.verdict, result.certified) == ("proved", False) and "timed out" in result.uncertified


@pytest.mark.parametrize(("n", "asked"), [("all", False), ("all", True), (32, True)])
def test_steps_that_the_kernel_rejects_are_an_internal_error(n, asked, monkeypatch, tmp_path):
    monkeypatch.setattr(document, "by_steps", lambda *_: certificate.Proof(shortest=3, longest=None, steps=[]))
    results = ahat.verify(TRUE, n=n, certify=tmp_path if asked else None, jobs=1)
    assert results.status == 4 and "the kernel rejects" in results.claims[0].reason and not list(tmp_path.iterdir())


def test_a_wrong_proof_of_one_length_is_an_internal_error(certify, monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "prove", lambda *_: jobs.Outcome())
    results = certify(replace(TRUE, says="true"), n=1)
    assert results.status == 4 and "false of 'b'" in results.claims[0].reason and written(tmp_path) == []


# The folder


def test_names_are_safe_and_distinct(certify, tmp_path):
    names = ["a[b].c", "../up", "/up", "x", "X", "x", "-rf", "nul", "é\n\x1b", "y" * 300, "y" * 301]
    claims = certify([replace(TRUE, name=name) for name in names], n=1).claims
    stems = written(tmp_path)
    assert len({stem.lower() for stem in stems}) == len(names) and {"a[b].c", "x", "X~2", "x~3"} <= {*stems}
    assert all(stem.isascii() and stem.isprintable() and stem[0] not in ".-" and stem != "nul" for stem in stems)
    for name, claim in zip(names, claims, strict=True):
        assert json.loads((tmp_path / "out" / claim.certificate).read_text())["claim"]["name"] == name


def test_no_stale_certificate_stays(certify, tmp_path):
    certify(TRUE, TRUE, replace(TRUE, name="other"), n=1)
    assert written(tmp_path) == ["most", "most~2", "other"]
    certify(replace(TRUE, says="true"), n=1)
    assert written(tmp_path) == ["other"]


def test_the_cache_has_the_proofs(certify, tmp_path, monkeypatch):
    ahat.verify(TRUE, n="all", jobs=1)
    certify(TRUE, n="all", cache=False)
    fresh = (file := tmp_path / "out" / "most.certificate.json").read_text()
    file.unlink()
    monkeypatch.setattr(runner, "run_jobs", None)
    assert certify(TRUE, n="all").status == 0 and json.loads(file.read_text())["claim"] == json.loads(fresh)["claim"]
    certificate.recheck(file.read_text(), solvers.by_z3)


def test_bundled_claims_are_written_again_from_the_cache(tmp_path, capsys):
    for folder in ("first", "out"):
        assert call(capsys, "check", "--claim", "examples.majority", "--n", 2, "--certify", tmp_path / folder)[0] == 0
    assert written(tmp_path) == ["examples.majority"]


SPEC = f"""
import os
from ahat import Claim, load
most = Claim(load({str(small.path("majority"))!r}), {MOST!r}, n=2)
os.chdir("/")
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_spec_files_share_the_folder(method, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "_CONTEXT", multiprocessing.get_context(method))
    for name in "ab":
        (tmp_path / f"{name}_spec.py").write_text(SPEC)
    assert call(capsys, "check", ".", "--certify", "out")[0] == 0 and len(written(tmp_path)) == 2
    assert call(capsys, "recheck", next((tmp_path / "out").iterdir()))[0] == 0


def test_a_cluster_sends_the_proofs_back(certify, recheck):
    script = [sys.executable, Path(__file__).with_name("local_cluster.py")]
    theirs = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=theirs) as servers:
        address = servers.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        (result,) = certify(TRUE, n=[1, 32], scheduler=address, jobs=None).claims
    assert "length n = 1 or n >= 3" in recheck(result.certificate)[1]


@pytest.mark.parametrize("options", [("--input", "a", "--certify", "out"), ("--certify", "file"), ("--certify", "")])
def test_a_folder_without_a_use_is_refused(options, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert call(capsys, *CHECK, *options)[0] == 2


# Reports


def test_every_report_shows_what_is_certified(tmp_path, capsys, certify):
    results = certify(TRUE, Claim(MODEL, lambda word: True, assume="n = 1 and Q_a(1)", n=1))
    (tmp_path / "results").write_text(json.dumps(results.to_json()))
    assert stored.load_results(tmp_path / "results") == results
    formats = ["html", "markdown", "junit", "latex"]
    _, text = call(capsys, "report", tmp_path / "results", *(f"--{name}={tmp_path / name}" for name in formats))
    audit = "".join(map(pages._claim, results.claims))
    for report in (text, audit, *((tmp_path / name).read_text() for name in formats)):
        assert "3, certified" in report and "1, not certified" in report and "Python function" in report


def test_results_from_before_certificates_claim_none(capsys):
    assert "certified" not in call(capsys, "report", Path(__file__).with_name("results-0.1.0.json"))[1]


# ahat recheck


def imported(*arguments):
    """The modules that a command and its workers import."""
    command = [sys.executable, "-X", "importtime", "-m", "ahat", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_recheck_imports_none_of_the_search():
    modules = imported("recheck", STORED)
    layers = {name.split(".")[1] for name in modules if name.startswith("ahat.")}
    assert "ahat.kernel.rules.goals" in modules
    assert not layers & {"logic", "derive", "execute", "prove", "claims", "automata", "language"}


def test_running_a_model_imports_no_parser_of_formulas():
    assert "lark" not in imported("run", "parity", "1")


def test_the_kernel_stays_small_enough_to_read():
    files = list(Path(solvers.__file__).parents[1].rglob("*.py"))
    assert "certificate.py" in {file.name for file in files}
    assert sum(bool(line.strip()) for file in files for line in file.read_text("utf-8").splitlines()) <= 3000


def test_one_length_imports_none_of_the_kernels_logic():
    assert "pysmt" not in imported(*CHECK, "--n", 2)


@pytest.fixture
def data():
    return json.loads(STORED.read_text())


@pytest.mark.parametrize("solver", ["z3", "cvc5"])
def test_a_stored_certificate_holds(solver, recheck, tmp_path):
    text = "\ufeff" + STORED.read_text().replace("\n", "\r\n")
    status, said = recheck(text, "--solver", solver, "--smtlib", tmp_path / "smt")
    scripts = [file.read_text() for file in (tmp_path / "smt").iterdir()]
    assert status == 0 and "every length" in said and MOST in said and f"{len(scripts)} obligations to {solver}" in said
    assert all(map(solvers.by_z3, scripts))


def test_the_digest_is_of_the_weights_alone(data):
    def digest():
        return established(data, [], "z3").partition("SHA-256: ")[2][:64]

    before = digest()
    data["weights"]["name"] = "another"
    assert digest() == before
    data["weights"]["readout"]["0"] = {}
    assert digest() != before


def test_text_stays_text(data, recheck):
    data["claim"] |= {"name": "\x1b[2J\nInputs:", "assume": ["true\nand\x85true"]}
    data["weights"]["name"] = "\u202e\x9b\ud800"
    status, text = recheck(data)
    assert status == 0 and text.replace("\n", "").isprintable() and text.count("\nInputs:") == 1 and "\nand" not in text


@pytest.mark.parametrize("said", [{"formula": "Q_{}(1)"}, {"regex": "{}*"}, {"formula": "true", "assume": ["Q_{}(1)"]}])
def test_look_alikes_are_told_apart(said, data):
    def text(token):
        data["claim"] = json.loads(json.dumps(said).replace("{}", json.dumps(token)[1:-1]))
        return established(data, [], "z3")

    data["weights"]["alphabet"] += ["\u0430", "\\u0430"]
    texts = [text(token) for token in ("a", "\u0430", "\\u0430")]
    assert len(set(texts)) == 3 and all(own.isascii() and 'alphabet: a b "\\u0430" \\u0430' in own for own in texts)


def test_a_solver_that_gives_up_is_exit_3(data, recheck, monkeypatch):
    monkeypatch.setattr(solvers, "STEPS", 1)
    status, text = recheck(data)
    assert status == 3 and "steps[" in text


def test_a_step_that_does_not_follow_is_exit_1(data, recheck):
    data["claim"]["formula"] = f"({MOST}) and n != 300"
    status, text = recheck(data)
    assert status == 1 and "steps[" in text and "holds" not in text


CODE = "__import__('pathlib').Path('ran').touch()"
WORDS = {"shortest": 0, "longest": 1}
MALFORMED = [
    *({key: x} for key in ("format", "weights", "claim", "proofs", "more") for x in (None, [], {}, "ahat/1")),
    *({"proofs": [WORDS | own]} for own in ({"longest": 40}, {"longest": 10**9}, {"longest": None}, {"shortest": 2})),
    *({"proofs": [WORDS | {"padding": x}]} for x in (CODE, "10**7", "9**9**9", "-1")),
    *({"proofs": [WORDS | {"words": x}]} for x in ([], [["c"]], [["a", "a"]], "ab")),
    *({"proofs": [{"shortest": 1, "longest": 1, "steps": [x]}]} for x in (["eval", 0], ["not", 0], ["number", CODE])),
    *({"claim": own} for own in ({"formula": CODE}, {"regex": "("}, {"formula": "true", "regex": "a"})),
    *({"claim": {"conditions": x}} for x in ([], [{"kind": "dataclass", "place": "end"}])),
    *({"weights": small.data("majority") | own} for own in ({"bos": "a"}, {"readout": {"1": {"nowhere": 1}}})),
]


@pytest.mark.parametrize("change", MALFORMED, ids=lambda change: str(change)[-50:])
def test_a_malformed_certificate_is_refused(change, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="malformed"):
        certificate.recheck(json.dumps(data | change), solvers.by_z3)
    assert not list(tmp_path.iterdir())


HUGE = {
    "deep": "[" * 10**5 + "]" * 10**5,
    "digits": "9" * 10**7,
    "twice": '{"a": 1, "a": 1}',
    "empty": "",
    "null": "\0",
}


@pytest.mark.parametrize("kind", [*HUGE, "long"])
def test_a_file_that_is_no_certificate_is_exit_2(kind, recheck, monkeypatch):
    if kind == "long":
        monkeypatch.setattr(certificate, "MAX_CHARACTERS", 100)
    status, text = recheck(HUGE.get(kind, STORED.read_text()))
    assert status == 2 and "malformed" in text


# Tampering. The judge is the reference, on a claim that is read from the edited file by the ordinary code.


def is_true(data):
    """On the short words that the proofs speak of."""
    said, model = data["claim"], from_json(data["weights"])
    says = Regex(said["regex"]) if "regex" in said else said["formula"]
    for proof in data["proofs"]:
        statement = Statement(Claim(model, says, assume=said["assume"]), None, proof.get("padding"))
        for n in range(proof["shortest"], min(6 if proof["longest"] is None else proof["longest"], 6) + 1):
            own = Instance(statement, n, n)
            if any(own.admits(word) and judge(own, word).violation for word in product(model.alphabet, repeat=n)):
                return False
    return True


def is_accepted(data):
    try:
        return bool(certificate.recheck(json.dumps(data), solvers.by_z3))
    except (Rejected, InputError, Undecided):
        return False


def numbers(tree):
    """Each whole number's container and key."""
    for key, x in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from [(tree, key)] if type(x) is int else numbers(x) if isinstance(x, dict | list) else ()


def change_a_number(rng, tree):
    holder, key = rng.choice(list(numbers(tree)))
    holder[key] += rng.choice([-2, -1, 1, 2])


def change_the_claim(rng, data):
    claim, proof = data["claim"], data["proofs"][-1]
    match rng.randrange(5):
        case 0 | 1:
            change_a_number(rng, {key: x for key, x in data["weights"].items() if key != "hints"})
        case 2 if "regex" in claim:
            claim["regex"] = rng.choice([".*", "[ab]*a|bbbb", "a*", "(a|b)*a", "b*a"])
            proof["automaton"] = document.table(ahat.compile_regex(claim["regex"], "ab"))
        case 2:
            claim["formula"] = rng.choice([f"({MOST}) and n != 5", f"({MOST}) or n = 4", "exists i. Q_a(i)", "true"])
        case 3:
            claim["assume"] = rng.choice([[], ["n > 1"], ["Q_a(1)"], ["n != 5"]])
        case 4:
            proof |= rng.choice([{"shortest": 1}, {"longest": 5}, {"padding": "1"}])
            change_a_number(rng, proof.get("automaton", [0]))


def change_a_step(rng, steps):
    facts = [step for step in steps if isinstance(step, dict) and "by" in step]
    step, (a, b) = rng.choice(facts), rng.sample(range(len(steps)), 2)
    match rng.randrange(5):
        case 0:
            change_a_number(rng, steps)
        case 1:
            steps.remove(step)
        case 2:
            steps[a], steps[b] = steps[b], steps[a]
        case 3:
            step["by"] = [[step.get("lemma", step.get("goal")), *step.get("parameters", ())]]
        case 4:
            steps[:] = [own for own in steps if own not in facts or "goal" in own]


@pytest.mark.parametrize(
    "claim", [replace(TRUE, says=f"({MOST}) and n != 4", assume="n != 4"), Claim(LAST, Regex("[ab]*a"))], ids=["F", "R"]
)
def test_a_changed_certificate_is_accepted_only_if_it_is_true(claim, certify, tmp_path):
    """Only the steps are kept, since the words would show most changes."""
    original = json.loads((tmp_path / "out" / certify(claim, n="all").claims[0].certificate).read_text())
    original["proofs"] = original["proofs"][-1:]
    rng, seen = Random(1), set()
    for k in range(40):
        change_the_claim(rng, data := copy.deepcopy(original))
        if k % 2:
            change_a_step(rng, data["proofs"][0]["steps"])
        seen.add(verdicts := (is_accepted(data), is_true(data)))
        assert verdicts != (True, False), data
    assert {(True, True), (False, False)} <= seen


@pytest.mark.parametrize("way", ["itself", "later", "dropped", "recursive", "redefined"])
def test_nothing_proves_itself(way, data):
    """The terms are: 0 false, 1 not false."""
    goals = [{"goal": name, "by": [["bad"]]} for name in ("the model has a run", "the output")]
    lemma = {"lemma": "bad", "parameters": [], "states": 0}
    middle = {
        "itself": [lemma | {"by": [["bad"]]}],
        "later": [lemma | {"by": [["the output"]]}],
        "dropped": [],
        "recursive": [["apply", "bad"], ["not", 2], {"define": "bad", "parameters": [], "as": 3}],
        "redefined": [{"define": "bad", "parameters": [], "as": k} for k in (0, 1)],
    }[way]
    data["proofs"] = [{"shortest": 3, "longest": None, "steps": [["or"], ["not", 0], *middle, *goals]}]
    with pytest.raises(Rejected):
        certificate.recheck(json.dumps(data), solvers.by_z3)
