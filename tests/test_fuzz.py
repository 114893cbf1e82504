"""No input makes a parser crash, and what is past a limit is refused. benchmarks/fuzz.py runs many more seeds."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import fuzz
import small
from ahat import InputError
from ahat.transformer import text
from ahat_models.serialisation import parse
from command import COMMAND, call

pytestmark = pytest.mark.usefixtures("command_folder")


@pytest.mark.parametrize("kind", fuzz.COMMANDS)
def test_damaged_input_is_used_or_refused(capsys, kind):
    refused = Counter()
    for seed in range(30):
        status, printed = call(capsys, *fuzz.command(kind, seed))
        assert status in range(4) and "Traceback" not in printed and "\x1b" not in printed, (seed, printed[-2000:])
        refused[status == 2] += 1
    assert refused[True] and refused[False]


def test_a_damaged_circuit_reads_back_or_is_refused():
    read = 0
    for seed in range(1000):
        damaged = fuzz.circuit_text(random.Random(seed))
        try:
            bits, circuit = parse(damaged)
        except InputError:
            continue
        assert "".join(circuit.tokens(bits)) == "".join(damaged.split())
        read += 1
    assert read > 30


SQUARES = ["--define=d0 := n + 2", *(f"--define=d{k + 1} := d{k} * d{k}" for k in range(40))]
WIDE_CLASSES = "".join(f"[\\x00-\\u{0xFFFF - k:04x}]" for k in range(3000))


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["--formula", "d40 > 0", *SQUARES], "100 factors"),
        (["--formula", f"most {','.join(f'v{k}' for k in range(10_000))}. true"], "100 variables"),
        (["--formula", "true", "--padding", "n**n**n", "--n", "9"], "131072 bits"),
        (["--formula", "true", "--padding", "0..99999", "--loops", "0..99999"], "limit is 100,000"),
        (["--formula", "true", "--padding", "0..999", "--n", "0..999"], "limit is 100,000"),
        (["--regex", "(" * 1001 + ")" * 1001], "nested"),
        (["--regex", WIDE_CLASSES], "1,500,000 steps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_claim_past_a_limit_is_refused(capsys, arguments, limit):
    status, printed = call(capsys, "check", "doubling", *arguments)
    assert status == 2 and limit in printed


def test_a_file_past_the_limit_is_refused(capsys, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 2**20)
    Path("in.txt").write_bytes(b"a\n" * 2**20)
    status, printed = call(capsys, "run", "majority", "--inputs", "in.txt")
    assert status == 2 and "limit of 1 MiB" in printed


@pytest.mark.parametrize(
    ("entry", "cause"), [("9" * 5000, "100 digits"), (r'"\ud800"', "surrogate")], ids=["long", "half"]
)
def test_stored_results_that_python_cannot_hold_are_refused(capsys, entry, cause):
    claims = f'[{{"name": "x", "lengths": [], "verdict": "proved", "expect": {entry}}}]'
    Path("r.json").write_text(f'{{"format": "ahat-results/1", "claims": {claims}}}')
    status, printed = call(capsys, "report", "r.json")
    assert status == 2 and cause in printed


def test_numbers_beyond_floats_and_pythons_printing_are_shown(capsys):
    hints = {"values": {"h": {"kind": "hash", "forms": [{"A": 1}, {"unit": 1}]}}}
    changes = {"position": {"A": "(i + 2)**30000"}, "hints": hints}
    Path("m.json").write_text(json.dumps(small.data("majority") | changes))
    status, printed = call(capsys, "run", "m.json", "ab", "--trace")
    assert status == 0 and "output: 1" in printed


def test_a_claim_about_a_number_of_many_digits_is_refuted():
    squares = ["--define=s[0] := 3", "--define=s[t+1] := s[t] * s[t]"]
    done = subprocess.run(
        [*COMMAND, "check", small.path("majority"), "--value", "surplus = s[14]", *squares, "--n", "1"],
        capture_output=True,
    )
    assert done.returncode == 1, done.stderr
