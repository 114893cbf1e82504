"""`ahat check`, `ahat new` and the pytest plugin, as users and other programs meet them."""

import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import z3

import small
from ahat.check import jobs, workers
from ahat.cli.main import status_of
from ahat.errors import Undecided
from ahat.prove.bounded.guarded import Sum
from command import processes_left

MAJORITY = ["majority.ahat.json", "--formula", "most i. Q_a(i)"]
HEAD = "import os, time\nfrom ahat import *\nmodel = load('majority.ahat.json')\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in small.FORMULAS:
        Path(small.path(name).name).write_bytes(small.path(name).read_bytes())
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def check(capfd):
    def run(*arguments):
        Path("results.json").unlink(missing_ok=True)
        status = status_of(
            ["check", *(() if "--jobs" in arguments else ("--jobs", "1")), *arguments, "--json", "results.json"]
        )
        results = json.loads(Path("results.json").read_text()) if status != 2 else {"claims": [{}]}
        lengths = results["claims"][0].get("lengths", [])
        text, verdicts = "".join(capfd.readouterr()), [length["verdict"] for length in lengths]
        return SimpleNamespace(status=status, text=text, results=results, lengths=lengths, verdicts=verdicts)

    return run


def spec(text, name="my_spec.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(HEAD + text + "\n")
    return name


def test_the_results_format(check):
    done = check("majority.ahat.json", "--formula", "exists i. Q_a(i)", "--n", "1..2")
    (claim,) = done.results["claims"]
    assert (done.status, done.results["format"]) == (1, "ahat-results/1")
    assert (claim["name"], claim["verdict"]) == ("majority", "refuted")
    assert [(x["n"], x["verdict"]) for x in done.lengths] == [(1, "proved"), (2, "refuted")]
    assert "counterexample" not in done.lengths[0]
    assert done.lengths[1]["counterexample"].items() >= {"input": ["a", "b"], "minimal": True, "output": "0"}.items()
    assert "n = 1: proved\n" in done.text and "n = 2: refuted by ab\n" in done.text


def test_the_default_lengths_on_two_workers(check):
    done = check(*MAJORITY, "--jobs", "2")
    assert (done.status, [x["n"] for x in done.lengths], done.verdicts) == (0, [*range(33)], ["proved"] * 33)


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ("good", 0),
        ("good, caught", 0),
        ("good, bad", 1),
        ("missed", 1),
        ("good, empty", 3),
        ("empty, bad", 1),
        ("nothing", 3),
        ("partly_empty", 0),
        ("sampled", 0),
    ],
)
def test_exit_statuses(check, claims, status):
    text = """
F = "most i. Q_a(i)"
good, bad = Claim(model, F, n=2), Claim(model, "true", n=2)
caught, missed = Claim(model, "true", n=2, expect="refuted"), Claim(model, F, n=2, expect="refuted")
empty, partly_empty = Claim(model, F, n=2, assume="false"), Claim(model, F, n=[1, 2], assume="n = 1")
nothing, sampled = Claim(model, F, n=()), Claim(model, F, n=(), tested=50)
"""
    assert check(spec(text), *(f"--claim={name}" for name in claims.split(", "))).status == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("majority.ahat.json", "say what to check"),
        ("missing.ahat.json --formula true", "missing.ahat.json"),
        ("majorty --formula true", "did you mean 'majority'"),
        ("majority --formula true --regex a", "state one claim"),
        ("majority --formula 'exists i Q_a(i)'", "column 10"),
        ("majority --regex '(a'", "regex"),
        ("majority --formula true --assume 'Q_a(i)'", "assume, column 5"),
        ("majority --formula true --n 3..1", "rising range"),
        ("majority --formula true --n 0..999999999", "limit is 100,000"),
        ("majority --formula true --n 999999999", "limit of"),
        ("majority --formula true --padding 2**60", "limit of"),
        ("majority --formula true --padding 9**9**9", "limit"),
        ("majority --formula true --padding n/2", "n = 1"),
        ("majority --formula true --timeout nan", "above 0"),
        ("majority --formula true --input abc", "the input, column 3"),
        ("majority --formula true --where true", "does not go with"),
        ("majority --value output", "takes a name, = and a term"),
        (".", "no spec file"),
        ("--claim examples.majorit", "did you mean 'examples.majority'"),
    ],
)
def test_bad_usage(check, arguments, message):
    done = check(*shlex.split(arguments))
    assert done.status == 2 and message in done.text and "Traceback" not in done.text


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("def f():\n    return 1 / 0\nf()", 5, "ZeroDivisionError"),
        ("x = (", 4, "SyntaxError"),
        ("raise SystemExit(0)", 4, "SystemExit"),
        ("c = Claim(model, 'true', over=3)", 4, "over takes a Family"),
        ("c = Claim(model, lambda word: word[5], n=2)", 4, "IndexError"),
        ("@construction(alphabet='ab')\ndef f(m):\n    if m.token == 'a': pass\nc = Claim(f, 'true')", 6, "select"),
    ],
)
def test_an_authors_exception_shows_only_their_frames(check, text, line, message):
    done = check(spec(text))
    frames = [frame for frame in done.text.splitlines() if frame.lstrip().startswith("File ")]
    assert done.status == 2 and message in done.text
    assert f"line {line}" in frames[-1] and all("my_spec.py" in frame for frame in frames)


def test_claims_are_found_in_containers_and_each_folder_has_its_own_neighbours(check):
    for name, formula in (("one", "most i. Q_a(i)"), ("two", "true")):
        spec("from texts import F\nall_ = {'x': {'y': [Claim(model, F, n=2)]}}", f"{name}/a_spec.py")
        Path(name, "texts.py").write_text(f"F = {formula!r}")
    verdicts = [(claim["name"], claim["verdict"]) for claim in check(".").results["claims"]]
    assert verdicts == [("all_[x][y][0]", "proved"), ("all_[x][y][0]", "refuted")]
    assert check(spec("x = 1")).status == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "majority.ahat.json --regex 'a*' --n 0",
        "majority.ahat.json --equals dyck.ahat.json --assume 'Q_b(1)' --n 3",
        "majority.ahat.json --formula f --define 'f := Q_a(2)' --padding 0..1 --n 2",
        "odd.ahat.json --formula true --n 3",
        "doubling --regex '0*1(0|10*1)*' --loops 1 --n 3",
        "doubling --value 'back = i' --where 'i > 1' --n 3",
        "doubling --attends 'earlier = j = i' --n 3",
        "doubling --own-key earlier --n 3",
        "doubling --invariant 'not odd(i)' --n 3",
        "doubling --settled 1 --n 4",
        "counted-symbol.ahat.json --holds 'yes(i) > 0' --define 'yes(i) := 0' --after tally --n 1",
        "counted-symbol.ahat.json --distinct-keys tally --where 'i > 0' --n 2",
        "counted-symbol.ahat.json --one-winner tally --n 2",
        "counted-symbol.ahat.json --constant-length place --n 2",
        "dyck.ahat.json --nonzero-read side --where 'i > 0' --n 2",
        "reverse --formula 'letter(i)' --labels a,b --n 2",
        "majority.ahat.json --function my_spec.py:never --over my_spec.py:double --n 2",
        "my_spec.py",
    ],
)
def test_replay_commands_give_the_same_counterexample(check, arguments):
    spec(
        "double = Family('double', where='Q_b(size)', lengths=lambda size: 2 * size)\nnever = lambda word: False\n"
        "claims = {\"it's *\": Claim(model, 'true', over=double, n=2)}"
    )
    odd = {
        "alphabet": ["-", "--", "'$x"],
        "embedding": {"-": {"A": 1, "B": 0, "S": 0}, "--": {"B": 1}, "$": {"unit": 1}},
    }
    Path("odd.ahat.json").write_text(json.dumps(small.data("majority") | odd))
    found = next(x["counterexample"] for x in check(*shlex.split(arguments)).lengths if x["verdict"] == "refuted")
    again = check(*shlex.split(found["replay"])[2:])
    assert again.status == 1
    assert again.lengths[0]["counterexample"] == found | {"minimal": False}


def test_a_time_limit_stops_one_length_only(check):
    done = check(spec("c = Claim(model, lambda w: time.sleep(999 * (len(w) == 1)) or 0, n=[0, 1], timeout=3)"))
    assert (done.status, done.verdicts) == (3, ["proved", "unknown"])
    assert done.lengths[1]["reason"] == "timed out after 3 s"
    assert not processes_left()


@pytest.mark.parametrize(("formula", "status", "verdict"), [("true", 1, "refuted"), (MAJORITY[2], 3, "unknown")])
def test_where_a_proof_gives_up_samples_can_only_refute(check, monkeypatch, formula, status, verdict):
    def give_up(*_):
        raise Undecided("too hard")

    monkeypatch.setattr(jobs, "prove", give_up)
    done = check("majority.ahat.json", "--formula", formula, "--n", "9")
    assert (done.status, done.verdicts) == (status, [verdict])
    assert verdict == "unknown" or not done.lengths[0]["counterexample"]["minimal"]


def test_scores_beyond_floats_give_valid_json_twice(check):
    weights = small.data("counted-symbol") | {"position": {"place_y": "10**5000"}}
    weights["setup"][3]["norm"] = "none"
    Path("huge.ahat.json").write_text(json.dumps(weights))
    for _ in ("proved", "cached"):
        assert check("huge.ahat.json", "--attends", "fetch = false", "--n", "1").status == 1
        assert "Infinity" not in Path("results.json").read_text()


def test_a_memory_limit(check):
    greedy = spec("c = Claim(model, lambda w: (b'x' * 2**29, time.sleep(999)) if w else 0, n=[0, 1])")
    done = check(greedy, "--memory", str(psutil.Process().memory_info().rss / 2**30 + 0.25))
    assert (done.status, done.verdicts) == (3, ["proved", "unknown"])
    assert "GB of memory" in done.lengths[1]["reason"]


def test_workers_that_are_not_forked(check, monkeypatch):
    """As on macOS and Windows."""
    monkeypatch.setattr(workers, "_CONTEXT", multiprocessing.get_context("spawn"))
    done = check(spec("def ahead(w):\n    return 2 * w.count('a') > len(w)\nc = Claim(model, ahead, n=3)"))
    assert (done.status, done.verdicts) == (0, ["proved"])


def test_a_crash_is_an_internal_error(check):
    done = check(spec("c = Claim(model, lambda w: os._exit(7) if not w else w == ('a',), n=[0, 1])"))
    assert (done.status, done.verdicts) == (4, ["unknown", "proved"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_a_limit_on_the_address_space_gives_unknown():
    """Python is refused memory at n = 1, and n = 2 dies as a native solver would."""
    spec("c = Claim(model, lambda w: [0, bytes(2**32 * (len(w) == 1)), len(w) == 2 and os.abort()][0], n=[0, 1, 2])")
    limited = ["sh", "-c", 'ulimit -v 600000; ulimit -c 0; exec "$@"', "sh", sys.executable, "-m", "ahat"]
    done = subprocess.run([*limited, "check", "my_spec.py", "--jobs", "1", "--json", "results.json"], check=False)
    first, *others = json.loads(Path("results.json").read_text())["claims"][0]["lengths"]
    assert (done.returncode, first["verdict"]) == (3, "proved")
    assert ["out of memory" in length["reason"] for length in others] == [True, True]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_is_finished(number):
    spec("c = Claim(model, lambda w: (open('busy', 'w'), time.sleep(999)) if w else 0, n=[0, 1, 2])")
    command = [sys.executable, "-m", "ahat", "check", "my_spec.py", "--jobs", "1", "--json", "results.json"]
    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        while not Path("busy").exists() and run.poll() is None:
            time.sleep(0.02)
        children = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    results = json.loads(Path("results.json").read_text())
    assert run.returncode == 3 and results["interrupted"] and not any(child.is_running() for child in children)
    assert [x["verdict"] for x in results["claims"][0]["lengths"]] == ["proved", "unknown", "unknown"]


def test_a_bug_that_model_and_claim_share_is_caught(check, monkeypatch):
    """With every threshold reversed, the two sides still agree with each other."""
    at_least = Sum.at_least
    monkeypatch.setattr(
        Sum, "at_least", lambda self, k: -at_least(self, k) if len(self.parts) > 5 else at_least(self, k)
    )
    done = check(*MAJORITY, "--n", "9")
    assert (done.status, done.verdicts) == (4, ["unknown"])
    assert "the encoding gives" in done.lengths[0]["reason"]


def test_a_counterexample_that_does_not_replay_is_not_shown(check, monkeypatch):
    monkeypatch.setattr(jobs, "prove", lambda *_: jobs.Outcome(counterexample=("a",)))
    done = check(*MAJORITY, "--n", "1")
    assert (done.status, done.verdicts) == (4, ["unknown"])


def test_the_cache_is_used_and_is_never_stale(check, monkeypatch, cache_folder):
    arguments = [*MAJORITY, "--n", "3"]
    assert check(*arguments).status == 0
    monkeypatch.setattr(jobs, "prove", None)
    assert check(*arguments).status == 0
    for change in (["--no-cache"], ["--assume", "Q_a(1)"], ["--padding", "1"], ["--define", "f := 1"], ["--n", "4"]):
        assert check(*arguments, *change).status == 4
    assert check("majority.ahat.json", "--formula", "true", "--n", "3").status == 4
    Path("majority.ahat.json").write_text(json.dumps(small.biased_majority(-2)))
    assert check(*arguments).status == 4
    Path("majority.ahat.json").write_text(json.dumps(small.data("majority")))
    assert check(*arguments).status == 0
    (entry,) = cache_folder.iterdir()
    entry.write_text(entry.read_text().replace("proved", "tested"))
    assert check(*arguments).status == 4


def test_python_code_is_never_cached(check):
    for count, status in (("a", 0), ("b", 1)):
        assert check(spec(f"c = Claim(model, lambda w: 2 * w.count('{count}') > len(w), n=3)")).status == status


@pytest.mark.parametrize(
    ("arguments", "holds"),
    [
        (["counted-symbol.ahat.json", "--formula", small.FORMULAS["counted-symbol"]], True),
        (["majority.ahat.json", "--regex", "a*(ba*){0,2}", "--assume", "n = 5"], True),
        (["doubling", "--scratch-zero"], True),
        (["majority.ahat.json", "--formula", "Q_a(3)"], False),
    ],
)
def test_exported_obligations_get_the_same_answer_from_z3(check, arguments, holds):
    assert check(*arguments, "--n", "5", "--smtlib", "out").status == int(not holds)
    scripts = [path.read_text() for path in Path("out").glob("*.smt2")]
    answers = {z3.Z3_eval_smtlib2_string((context := z3.Context()).ref(), text).strip() for text in scripts}
    assert answers - {"unsat"} == (set() if holds else {"sat"}) and scripts and context


def test_a_new_project_passes_and_its_mistakes_fail_under_pytest(check):
    assert status_of(["new", "a project"]) == 0
    assert status_of(["new", "a project"]) == 2
    assert check("a project").status == 0
    with Path("a project/echo_spec.py").open("a") as file:
        file.write("wrong = Claim(echo, 'true', n=0)\nempty = Claim(echo, 'true', n=1, assume='false')\n")
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "a project"]
    text = subprocess.run(command, capture_output=True, text=True).stdout
    assert "2 failed, 4 passed" in text and "counterexample: the empty word" in text
