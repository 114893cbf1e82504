"""`ahat run` and `ahat export`."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from ahat.cli import models, progress
from ahat.cli.main import status_of


@pytest.fixture
def ahat(capsys):
    def call(*arguments):
        status = status_of([*map(str, arguments)])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def inputs(tmp_path):
    def write(data):
        (tmp_path / "inputs.txt").write_bytes(data)
        return tmp_path / "inputs.txt"

    return write


@pytest.mark.parametrize("device", ["cpu", "torch"])
@pytest.mark.parametrize("data", [b"1\n\n0 1 1\n111", b"\xef\xbb\xbf1\r\n\r\n011\r\n111\r\n"])
def test_one_output_a_line(ahat, inputs, data, device):
    assert ahat("run", "parity", "--inputs", inputs(data), "--device", device) == (0, "1\n0\n0\n1\n", "")


def test_lists_as_json(ahat, inputs):
    _, out, _ = ahat("run", "reverse", "--inputs", inputs(b"aab\n\nb\n"), "--json")
    assert [json.loads(line) for line in out.splitlines()] == [{"output": list(x)} for x in ("baa", "", "b")]


def test_an_empty_file_has_no_outputs(ahat, inputs):
    assert ahat("run", "parity", "--inputs", inputs(b""), "--json") == (0, "", "")


@pytest.mark.parametrize(
    ("data", "place"),
    [
        (b"01\n\n0 1x1\n", "line 3, column 4"),
        (b"\xef\xbb\xbf0x\r\n", "line 1, column 2"),
        (b"01\r\n2\r\n", "line 2, column 1"),
        (b"01\n0\xff\n", "line 2 is not UTF-8"),
    ],
)
def test_a_bad_line_is_named(ahat, inputs, data, place):
    status, out, err = ahat("run", "parity", "--inputs", inputs(data))
    assert (status, out) == (2, "") and f"inputs.txt: {place}" in err


@pytest.mark.parametrize("model", ["parity", "doubling"])
def test_the_engine_and_the_reference_print_the_same_stream(ahat, model, monkeypatch):
    def shown(cells):
        monkeypatch.setattr(models, "REFERENCE_CELLS", cells)
        return json.loads(ahat("run", model, "0110101" * 9, "--json")[1])

    by_reference, by_engine = shown(10**9), shown(0)
    assert by_engine["output"] == by_reference["output"] == "0"
    assert by_engine["stream"] == [pytest.approx(cell, rel=1e-11) for cell in by_reference["stream"]]


def test_progress_goes_to_standard_error(ahat, inputs, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0)
    _, out, err = ahat("run", "parity", "--inputs", inputs(b"1\n11\n"))
    assert out == "1\n0\n" and "2 of 2 inputs" in err


@pytest.mark.parametrize(
    "arguments", [["run", "parity", "1", "--device", "torch"], ["export", "parity", "-o", "x.safetensors"]]
)
def test_missing_torch_is_one_line(ahat, arguments, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    status, _, err = ahat(*arguments)
    assert status == 2 and err.count("\n") == 1 and "pip install" in err


def test_missing_cuda_is_one_line(ahat, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    status, _, err = ahat("run", "parity", "1", "--device", "cuda")
    assert status == 2 and err.count("\n") == 1 and "CUDA build of PyTorch" in err


def test_running_does_not_import_torch():
    script = "import sys, ahat, ahat_models.parity as p; ahat.run(p.parity, '1'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_export_to_safetensors(ahat, tmp_path):
    assert ahat("export", "dyck", "-o", path := tmp_path / "dyck.safetensors", "--dtype", "bfloat16")[0] == 0
    assert load_file(path)["embedding"].dtype == torch.bfloat16
    assert ahat("export", "dyck", "-o", tmp_path / "dyck.json", "--dtype", "float32")[0] == 2
    assert ahat("export", "dyck", "-o", tmp_path / "missing" / "dyck.safetensors")[0] == 2
