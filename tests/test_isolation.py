"""A claim is checked against the code that its author sees, and every claim that a spec makes is checked or refused."""

import json
import multiprocessing
import os
import py_compile
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import small
from ahat.check import workers
from command import call, processes_left, start

HEAD = f"import importlib, os, sys, time\nfrom ahat import *\nmodel = load({str(small.path('majority'))!r})\n"
MOST = small.FORMULAS["majority"]
RIGHT, WRONG = (f"def f(word):\n    return 2 * word.count('a') {sign} len(word)\n" for sign in (">", ">="))

# Each way for a spec to get at `f`, and the file that `f` is in.
WAYS = {
    "plain": ("from helper import f", "helper.py"),
    "by_module": ("import helper\nf = lambda word: helper.f(word)", "helper.py"),
    "no_init": ("from lib.deep import helper\nf = helper.f", "lib/deep/helper.py"),
    "inside": ("def f(word):\n    from lib import helper\n    return helper.f(word)", "lib/helper.py"),
    "by_text": ("f = lambda word: importlib.import_module('hel' + 'per').f(word)", "helper.py"),
    "on_path": (
        "sys.path.append(os.path.dirname(__file__) + '/x-1')\nf = lambda word: __import__('helper').f(word)",
        "x-1/helper.py",
    ),
}

pytestmark = pytest.mark.usefixtures("command_folder")


@pytest.fixture(params=["fork", "spawn"])
def start_method(request, monkeypatch):
    monkeypatch.setattr(workers, "_CONTEXT", multiprocessing.get_context(request.param))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")


def pair(way):
    """Two folders whose files have the same names."""
    spec, file = WAYS[way]
    for name, function in (("right", RIGHT), ("wrong", WRONG)):
        write(
            {
                f"{way}/{name}/{file}": function,
                f"{way}/{name}/x_spec.py": f"{HEAD}{spec}\n{name} = Claim(model, f, n=2)",
            }
        )


def verdicts(capsys, *arguments):
    status, text = call(capsys, "check", *arguments, "--json", "results.json")
    assert status in (0, 1), text
    return [(claim["name"], claim["verdict"]) for claim in json.loads(Path("results.json").read_text())["claims"]]


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


BOTH = [("right", "proved"), ("wrong", "refuted")]


def test_folders_do_not_share_modules(capsys):
    for way in WAYS:
        pair(way)
    assert verdicts(capsys, ".", "--jobs", 2) == BOTH * len(WAYS)


def test_nor_do_spawned_workers(capsys, monkeypatch):
    monkeypatch.setattr(workers, "_CONTEXT", multiprocessing.get_context("spawn"))
    pair("by_module")
    pair("on_path")
    assert verdicts(capsys, "by_module/wrong", "on_path/right") == BOTH[::-1]


def test_a_spec_may_change_its_neighbour_for_itself_alone(capsys, start_method):
    body = "f = lambda word: importlib.import_module('helper').f(word)\n"
    write(
        {
            "helper.py": "SHARE = 2\nf = lambda word: SHARE * word.count('a') > len(word)",
            "a_spec.py": f"{HEAD}{body}import helper\nhelper.SHARE = 3\nwrong = Claim(model, f, n=2)",
            "b_spec.py": f"{HEAD}{body}right = Claim(model, f, n=2)",
        }
    )
    assert verdicts(capsys, ".") == BOTH[::-1]


LAZY = """from ahat import construction
@construction(alphabet="ab")
def m(m):
    from lib.letter import LETTER
    return m.token == LETTER"""


def test_two_models_that_are_built_late(capsys):
    for name in "ab":
        write({f"{name}/top.py": LAZY, f"{name}/lib/letter.py": f"LETTER = {name!r}"})
    assert verdicts(capsys, "a/top.py:m", "--equals", "b/top.py:m", "--n", 1) == [("m", "refuted")]
    assert verdicts(capsys, "b/top.py:m", "--equals", "b/top.py:m", "--n", 1) == [("m", "proved")]
    assert [call(capsys, "run", f"{name}/top.py:m", "a")[1] for name in "ab"] == ["1\n", "0\n"]
    status, text = call(
        capsys, "explore", "a/top.py:m", "--equals", "b/top.py:m", "--beside", "b/top.py:m", "-o", "x.html"
    )
    assert status == 0, text


@pytest.mark.parametrize(
    ("start_method", "letter"), [("fork", "a"), ("fork", "b"), ("spawn", "b")], indirect=["start_method"]
)
def test_a_model_a_function_and_a_family_from_three_folders(capsys, start_method, letter):
    get = "def get():\n    from lib.letter import LETTER\n    return LETTER\n"
    write({f"{name}/lib/letter.py": f"LETTER = {own!r}" for name, own in (("m", "a"), ("f", letter), ("o", "ab"))})
    write(
        {
            "m/top.py": LAZY,
            "f/top.py": f"{get}f = lambda word: word[-1] == get()",
            "o/top.py": f"{HEAD}{get}over = Family('twice', members=lambda size: [get() * size])",
        }
    )
    found = verdicts(capsys, "m/top.py:m", "--function", "f/top.py:f", "--over", "o/top.py:over", "--n", 1)
    assert found == [("m", "proved" if letter == "a" else "refuted")]
    (claim,) = json.loads(Path("results.json").read_text())["claims"]
    assert letter == "a" or "return m.token == LETTER" in claim["evidence"]["sources"].values()


def test_an_automaton_from_another_folder(capsys):
    table = "a = Automaton.from_table('ab', '', lambda state, token: token, {LETTER})"
    write({"m/top.py": LAZY, "m/lib/letter.py": "LETTER = 'a'", "b/lib/letter.py": "LETTER = 'b'"})
    for name, verdict in (("m", "proved"), ("b", "refuted")):
        write({f"{name}/table.py": f"{HEAD}from lib.letter import LETTER\n{table}"})
        assert verdicts(capsys, "m/top.py:m", "--automaton", f"{name}/table.py:a", "--n", 1) == [("m", verdict)]


def test_the_explorer_finds_a_claim_among_folders(capsys):
    pair("inside")
    assert call(capsys, "explore", ".", "--claim", "wrong", "-o", "x.html")[0] == 0
    status, text = call(capsys, "explore", ".", "--claim", "right", "-o", "x.html")
    assert status == 2 and "no counterexample" in text


@pytest.mark.parametrize("way", ["plain", "by_text"])
def test_old_bytecode_is_not_run(capsys, way):
    pair(way)
    helper = Path(way, "wrong", "helper.py")
    helper.write_text(RIGHT.replace(">", "> "))
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = helper.stat()
    helper.write_text(WRONG)
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert verdicts(capsys, way) == BOTH


def test_the_working_folder_hides_no_package():
    pair("no_init")
    write({"lib/__init__.py": "", "lib/deep/helper.py": RIGHT})
    with start("check", "no_init/wrong") as check:
        assert "wrong: refuted" in check.communicate()[0]


MEET = """def f(word):
    open(NAME, "w").close()
    while not os.path.exists(OTHER):
        time.sleep(0.01)
    return False
c = Claim(model, f, n=0, timeout=TIMEOUT)"""


@pytest.mark.parametrize(("jobs", "timeout", "status"), [(2, 100, 0), (1, 0.5, 3)])
def test_files_run_side_by_side_within_one_limit_on_workers(capsys, jobs, timeout, status):
    for name, other in ("ab", "ba"):
        write({f"{name}_spec.py": f"{HEAD}NAME, OTHER, TIMEOUT = {name!r}, {other!r}, {timeout}\n{MEET}"})
    assert call(capsys, "check", ".", "--jobs", jobs)[0] == status
    assert not processes_left()


@pytest.mark.parametrize(
    ("last", "pattern", "message"),
    [
        ("c = Claim(model, 'Q_a(')", "c", "c: formula"),
        ("c = Claim(model, 'true')", "cc", "did you mean 'c'"),
        ("os._exit(0)", "c", "ended"),
    ],
)
def test_a_mistake_in_the_last_file_comes_before_any_work(capsys, last, pattern, message):
    write({"a_spec.py": f"{HEAD}c = Claim(model, lambda word: open('began', 'w'), n=0)", "b_spec.py": HEAD + last})
    status, text = call(capsys, "check", ".", "--claim", "c", "--claim", pattern)
    assert status == 2 and message in text and not Path("began").exists()


def test_an_interrupt_leaves_each_file_s_claims_unknown():
    for name in "ab":
        write({f"{name}_spec.py": f"{HEAD}{name} = Claim(model, lambda w: (open('busy', 'w'), time.sleep(999)), n=0)"})
    with start("check", ".", "--jobs", 1, "--json", "results.json", "--junit", "x.xml", "--html", "x.html") as check:
        while not Path("busy").exists() and check.poll() is None:
            time.sleep(0.02)
        children = psutil.Process(check.pid).children(recursive=True)
        check.terminate()
        check.communicate()
    found = [(claim["name"], claim["verdict"]) for claim in json.loads(Path("results.json").read_text())["claims"]]
    assert (check.returncode, found) == (3, [("a", "unknown"), ("b", "unknown")])
    assert not any(child.is_running() for child in children)


def test_claims_of_one_name_keep_their_own_obligations(capsys):
    write({f"{name}/x_spec.py": f"{HEAD}c = Claim(model, 'Q_{name}(1)', n=3)" for name in "ab"})
    assert call(capsys, "check", ".", "--smtlib", "out")[0] == 1
    assert len({file.parent for file in Path("out").rglob("*.smt2")}) == 2


FALSE = "Claim(model, 'false', n=1)"
PROGRAM = "from ahat_models import programs\n"


@pytest.mark.parametrize(
    "text",
    [
        FALSE,
        f"c = {FALSE}\nc = 1",
        f"for text in ('false', {MOST!r}):\n    c = Claim(model, text, n=1)",
        f"class Group:\n    c = {FALSE}",
        f"class Group:\n    def claims(self):\n        return [{FALSE}, Claim(model, 'true')]\nc = Group().claims()[1]",
        f"c = ({FALSE} for _ in 'a')",
        f"c = {{'key': map(lambda _: {FALSE}, 'a')}}",
        f"def made():\n    yield 1\n    yield 'name', {FALSE}\nc = made()",
        "import helper\nc = {helper.make(model)}",
        "import dataclasses\ndataclasses.replace(ok, says='false')",
        f"{PROGRAM}programs.length.claims(n=1)",
    ],
)
def test_a_claim_that_would_be_lost_is_refused(capsys, text):
    write({"x_spec.py": f"{HEAD}ok = Claim(model, {MOST!r}, n=1)\n{text}"})
    write({"helper.py": f"import ahat\nmake = lambda model: ahat.{FALSE}\nahat.Claim.__hash__ = object.__hash__"})
    status, printed = call(capsys, "check", "x_spec.py")
    assert status == 2 and "x_spec.py:" in printed and "would not be checked" in printed


@pytest.mark.parametrize(
    "text",
    [
        f"from dataclasses import replace\nc = replace({FALSE}, says={MOST!r})",
        f"from dataclasses import replace\nc = {FALSE}\nc = replace(c, expect='refuted')",
        f"{PROGRAM}c = programs.length.claims(n=1)['output']",
        "from other_spec import good as c",
        f"c = Claim(model, {MOST!r}, n=1)\nassert verify({FALSE}, jobs=1).status == 1",
        "words = iter('a')\nonce = Family('once', members=lambda _: words)\nc = Claim(model, 'true', over=once, n=1)",
        "import itertools\nup = itertools.count()\nc = Claim(model, lambda word: next(up) > 99, n=0)",
    ],
)
def test_templates_and_the_claims_of_other_files_are_not_lost(capsys, text):
    write({"x_spec.py": HEAD + text, "other_spec.py": f"{HEAD}good, bad = Claim(model, {MOST!r}, n=1), {FALSE}"})
    status, printed = call(capsys, "check", "x_spec.py", "--jobs", 1)
    assert status == 0, printed


def test_a_claim_s_kin_do_not_grow_with_the_file():
    from ahat import Claim, Holds
    from ahat.check.specs import MOST_KIN, explained

    model = small.model("majority")
    claims = explained([Claim(model, Holds(f"i != {k}")) for k in range(3 * MOST_KIN)])
    assert max(len(claim.explained_by) for claim in claims) == MOST_KIN


@pytest.mark.parametrize("options", [("no_init/wrong/x_spec.py", "no_init/right/x_spec.py"), ("-n", "1")])
def test_pytest_s_own_modules_are_not_a_spec_s(options):
    pair("no_init")
    write({"lib/__init__.py": "", "lib/deep/helper.py": RIGHT, "conftest.py": "from lib.deep import helper"})
    text = run_pytest(*options)
    assert "1 failed, 1 passed" in text and "FAILED no_init/wrong/x_spec.py::wrong" in text


def test_pytest_finds_specs_that_do_not_name_ahat_and_leaves_other_tools_theirs():
    write(
        {
            "common.py": "from deeper import *",
            "deeper.py": HEAD,
            "star_spec.py": f"from common import *\nwrong, skipped = {FALSE}, {FALSE}",
            "lost_spec.py": f"from common import *\n{FALSE}",
            "tool_spec.py": "open('ran', 'w')\nwith description('a thing'): pass",
            "insurer_spec.py": "from policies import Claim\nClaim()",
            "conftest.py": "def pytest_itemcollected(item):\n    if item.name == 'skipped': item.add_marker('skip')",
        }
    )
    text = run_pytest("-rsfE", "--continue-on-collection-errors")
    assert "1 failed, 1 skipped, 1 error" in text and "ERROR lost_spec.py" in text and not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check majority --formula true --precision 1", "--html and --json"),
        ("check majority --formula true --json a.json --json b.json", "--json takes one value"),
        ("check majority --formula true --input a --input=b", "--input takes one value"),
        ("check majority --formula true --jobs 1 --jobs 2", "--jobs takes one value"),
        ("compile --regex a --regex b --alphabet a,b", "--regex takes one value"),
        ("explore majority a -o a.html --output b.html", "--output takes one value"),
        ("explore majority a -o a.html --port 0", "serves nothing"),
        ("explore majority a -o a.html --no-browser", "serves nothing"),
        ("explore doubling 0 -o a.html --loops 1 --loops 2", "one count"),
        ("explore doubling 0 -o a.html --formula true --loops 1..2", "one count"),
        ("explore majority a -o a.html --formula true --n 3", "none is sought"),
    ],
)
def test_no_option_is_ignored(capsys, arguments, message):
    status, text = call(capsys, *arguments.split())
    assert status == 2 and message in text and not os.listdir()


def test_a_regex_is_no_pattern_for_files_on_windows(capsys, monkeypatch):
    from types import SimpleNamespace

    import click.core

    from ahat.cli.main import status_of

    write({"apple": ""})
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["ahat", "check", "majority", "--regex", "a*", "--n", "1"])
    assert status_of() == 0 and "matches a*" in capsys.readouterr().out


@pytest.mark.parametrize(
    "text", ["from bisect import bisect as f", "def f(w):\n    import colorsys\n    return colorsys"]
)
def test_python_s_own_module_never_stands_in_for_a_neighbour(capsys, text):
    write({"bisect.py": "bisect = len", "colorsys.py": "", "x_spec.py": f"{HEAD}{text}\nc = Claim(model, f, n=1)"})
    status, printed = call(capsys, "check", "x_spec.py")
    assert status == 2 and ".py; rename" in printed


def test_an_option_is_refused_only_if_no_file_has_a_use_for_it(capsys):
    pair("plain")
    status, text = call(capsys, "check", ".", "--backend", "sat")
    assert status == 2 and "leave out --backend" in text
    write({"z_spec.py": f"{HEAD}c = Claim(model, {MOST!r}, n=2)"})
    assert verdicts(capsys, ".", "--backend", "sat") == [*BOTH, ("c", "proved")]
