"""Files as people save them, arguments as they type them, and the slips that they make."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import small
from command import COMMAND, call

MODEL = "my model.ahat.json"
WEIGHTS = small.path("majority").read_text()
MOST = "most i. Q_a(i)"
CHECK = ["check", MODEL, "--jobs", "1", "--formula", MOST]
ACUTE, DECOMPOSED = "\xe9", "e\u0301"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path(MODEL).write_text(WEIGHTS)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def process(*arguments, environment=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*COMMAND, *arguments], env=os.environ | dict(environment), timeout=120, **options)


def renamed(a, b):
    Path(MODEL).write_text(WEIGHTS.replace('"a"', f'"{a}"').replace('"b"', f'"{b}"'), encoding="utf-8")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WEIGHTS.encode("utf-16"), "save the file as UTF-8"),
        (WEIGHTS.encode("utf-16-le"), "save the file as UTF-8"),
        (WEIGHTS.replace(" ", "\xa0").encode(), "U+00A0 (no-break space)"),
        (WEIGHTS.replace('"format"', "“format”").encode(), "U+201C (left double quotation mark)"),
        (WEIGHTS.replace("-1", "−1").encode(), "U+2212 (minus sign)"),
        (WEIGHTS.replace("-1", '"−1"').encode(), "U+2212 (minus sign)"),
        (f"```json\n{WEIGHTS}```".encode(), "Markdown fence"),
        (WEIGHTS.replace('"a"', f'"{ACUTE}"', 1).replace('"a"', f'"{DECOMPOSED}"').encode(), r"is 'e\u0301' where"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pasted_weights_file_is_refused_with_the_cause(capsys, data, cause):
    Path(MODEL).write_bytes(data)
    status, text = call(capsys, "info", MODEL)
    assert status == 2 and cause in text


@pytest.mark.parametrize(("token", "typed"), [(ACUTE, DECOMPOSED), (DECOMPOSED, ACUTE), ("कि", "कि")])
def test_a_token_is_found_in_either_normal_form(capsys, token, typed):
    renamed(token, "猫")
    Path("in.txt").write_text(f"{typed}猫{typed} \n\xa0猫\t{typed}\n", encoding="utf-8-sig", newline="\r\n")
    assert call(capsys, "run", MODEL, "--inputs", "in.txt") == (0, "1\n0\n")
    assert call(capsys, *CHECK[:-1], f"most\xa0i. Q_{typed}(i)", "--n", "3")[0] == 0


@pytest.mark.parametrize(
    ("encoding", "status", "said"), [("utf-8-sig", 0, "proved"), ("utf-16", 2, "my_spec.py: is not UTF-8")]
)
def test_a_spec_from_windows(capsys, encoding, status, said):
    text = f"from ahat import *\nclaim = Claim(load({MODEL!r}), {MOST!r}, n=2)\n"
    Path("my_spec.py").write_text(text, encoding=encoding, newline="\r\n")
    done = call(capsys, "check", ".", "--jobs", "1")
    assert done[0] == status and said in done[1]


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("compile --regex a --alphabet ab", "as in a,b; if the tokens are ab, write ab,"),
        ("compile --regex a --alphabet 'a b c'", "as in a,b,c\n"),
        ("compile true --alphabet '{a, b}'", "as in a,b;"),
        ("""compile true --alphabet '"a","b"'""", "as in a,b;"),
        ("run majority a b", "in quotes if it has spaces: 'a b'"),
        ("run majority ab --jsno", "Did you mean '--json'"),
        ("explore majority ab --ouput x", "Did you mean '--output'"),
        ("info 'my model.json'", "did you mean 'my model.ahat.json'"),
        ("info zzz", "`ahat info` lists"),
        ("info cookbook", "cookbook:NAME, where NAME is one of: dyck,"),
        ("check majority --formula 'Q_a(n − 1)'", "write -"),
        ("check majority --formula 'true AND true'", "small letters"),
        ("check majority --formula 'n > 0.5'", "a fraction"),
        ("check majority --formula 'true\u200b'", "U+200B (zero width space)"),
        ("check majority --formula true --n all --n 3", "every length already"),
        ("check majority --formula true --html -", "needs a file's name"),
        ("export majority -o nowhere/", "a folder that exists"),
    ],
)
def test_a_slip_gets_its_mend(capsys, arguments, mend):
    status, text = call(capsys, *shlex.split(arguments))
    assert status == 2 and mend in text


@pytest.mark.parametrize(
    ("typed", "tokens"),
    [
        ("ab,", ["ab"]),
        (" a , b ", ["a", "b"]),
        ("(,)", ["(", ")"]),
        ("[a,b],", ["[a", "b]"]),
        (DECOMPOSED, [DECOMPOSED]),
    ],
)
def test_an_alphabet_that_is_meant(capsys, typed, tokens):
    assert call(capsys, "compile", "--regex", ".*", "--alphabet", typed, "-o", "out.json")[0] == 0
    assert json.loads(Path("out.json").read_bytes())["alphabet"] == tokens


@pytest.mark.parametrize(
    ("pattern", "stray"),
    [("a∗", "U+2217"), ("a* ", "' '"), ("c", "'c'"), (DECOMPOSED, "U+0301"), ("[a-z][^c](?i:A)", None)],
)
def test_a_regex_with_a_character_of_no_token_gets_a_warning(capsys, pattern, stray):
    for command in (["check", MODEL, "--n", "1", "--jobs", "1"], ["compile", "--alphabet", "a,b", "-o", "out.json"]):
        status, text = call(capsys, *command, "--regex", pattern)
        warnings = [line for line in text.splitlines() if line.startswith("warning")]
        assert status in (0, 1) and [stray in line for line in warnings] == ([True] if stray else [])


def test_repeated_lengths_add_up_and_huge_limits_are_none(capsys):
    status, text = call(capsys, *CHECK, "--n", "3", "--n", "5", "--memory", "1e300", "--timeout", "inf")
    assert status == 0 and "proved at n = 3, 5" in text


def test_each_listed_construction_is_a_model(capsys):
    from ahat.cli.targets import python_object
    from ahat.transformer.model import Model

    status, text = call(capsys, "info")
    assert status == 0 and {"parity", "cookbook:dyck"} <= set(text.split())
    assert all(isinstance(python_object(name), Model) for name in text.split())


@pytest.mark.parametrize(
    "arguments",
    [
        "export echo.py:echo -o echo.py",
        "check . --json echo_spec.py",
        "check --json echo_spec.py",
        f"check --json '{MODEL}'",
        "explore echo.py:echo ab -o echo.py",
        "compile true --alphabet a,b -o echo.py",
        f"causal '{MODEL}' -o './{MODEL}'",
    ],
)
def test_no_output_replaces_a_users_source(capsys, arguments):
    call(capsys, "new", ".")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = call(capsys, *shlex.split(arguments))
    assert status == 2 and "this would replace" in text
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_file_that_is_written_again_keeps_its_permissions(capsys):
    Path(MODEL).chmod(0o600)
    assert call(capsys, "export", "parity", "-o", MODEL)[0] == 0
    assert Path(MODEL).stat().st_mode & 0o777 == 0o600 and "parity" in Path(MODEL).read_text()


@pytest.mark.parametrize("locked", [".", "old.json"])
def test_a_read_only_place_is_refused_before_the_work(capsys, monkeypatch, locked):
    Path("old.json").touch()
    # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: not os.path.samefile(path, locked))
    status, text = call(capsys, *CHECK, "--json", "old.json")
    assert status == 2 and "read-only" in text and "proved" not in text


def test_a_name_that_is_not_utf8_can_be_written(capsys):
    assert call(capsys, "compile", "--regex", "a|\udcff", "--alphabet", "a", "-o", "out.json")[0] == 0
    assert call(capsys, "run", "out.json", "a") == (0, "1\n")


def test_a_name_that_the_system_refuses_is_no_bug(capsys):
    status, text = call(capsys, "check", "a" * 300)
    assert status == 2 and text.startswith("error: aaa")


def test_hidden_files_are_not_specs(capsys):
    call(capsys, "new", ".")
    Path("._echo_spec.py").write_bytes(b"\0\5\26\7")
    assert call(capsys, "check", ".", "--claim", "correct", "--n", "1", "--jobs", "1")[0] == 0


@pytest.mark.parametrize(("name", "status", "said"), [("queue", 0, b"tested"), ("copy", 2, b"copy.py; rename")])
def test_a_construction_with_the_name_of_a_standard_module(capsys, name, status, said):
    call(capsys, "new", "mine")
    Path("mine/echo.py").rename(f"mine/{name}.py")
    spec = Path("mine/echo_spec.py")
    spec.write_text(spec.read_text().replace("from echo", f"from {name}"))
    done = process("check", "mine", "--claim", "correct", "--test", "40", "--samples", "20", "--jobs", "1")
    assert done.returncode == status and said in done.stdout + done.stderr


def test_a_dash_is_the_standard_stream():
    assert process("run", MODEL, "--inputs", "-", input=b"\xef\xbb\xbfa\r\nb\r\n").stdout == b"1\n0\n"
    done = process(*CHECK, "--n", "2", "--test", "40", "--json", "-")
    assert json.loads(done.stdout)["claims"][0]["verdict"] == "tested" and b"n = 2: proved" in done.stderr
    assert os.listdir() == [MODEL]


def test_printed_weights_are_utf8_in_any_locale():
    renamed(ACUTE, "𝑎")
    done = process("export", MODEL, environment={"PYTHONIOENCODING": "cp1252"})
    assert json.loads(done.stdout.decode())["alphabet"] == [ACUTE, "𝑎"]


@pytest.mark.parametrize(("formula", "status"), [(MOST, 0), ("n > 0", 1)])
def test_a_closed_pipe_keeps_the_status(formula, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = process(*CHECK[:-1], formula, "--n", "2", stdout=pipe)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_a_full_disk_is_no_bug():
    with open("/dev/full", "wb") as full:
        done = process("run", MODEL, "a", stdout=full)
    assert done.returncode == 2 and done.stderr.startswith(b"error: standard output cannot be written")
