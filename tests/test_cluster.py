import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import small
from ahat.check import cluster
from command import call, start

# The function lives in a neighbour that no worker can import. It stops at one word until it is let go.
HELPER = """
import os, time
from pathlib import Path

HERE = Path(__file__).parent

def most(word):
    if word == ("a", "b", "a") and not (HERE / "go").exists():
        (HERE / "draft").write_text(str(os.getpid()))
        (HERE / "draft").rename(HERE / "waiting")
        while not (HERE / "go").exists():
            time.sleep(0.05)
    return 2 * word.count("a") > len(word)
"""
SPEC = f"""
import time
from ahat import Claim, load
import cluster_helper
from cluster_helper import most

cluster_helper.SHARE = 2

def late(word):
    from cluster_helper import SHARE
    from lib.letters import counted
    import ahat_models.palindrome
    return SHARE * counted(word) > len(word)

model = load({str(small.path("majority"))!r})
by_function = Claim(model, most, n=(2, 3, 4))
imported_late = Claim(model, late, n=2)
by_formula = Claim(model, "most i. Q_a(i)", n=2, tested=9)
wrong = Claim(model, "exists i. Q_a(i)", n=3)
nothing = Claim(model, "true", assume="false", n=1)
endless = Claim(model, lambda word: time.sleep(600), n=1, timeout=0.5)
"""


def outcomes(path):
    claims = json.loads(path.read_text())["claims"]
    return [own | {"lengths": [length | {"seconds": 0} for length in own["lengths"]]} for own in claims]


def test_a_cluster_gives_the_same_verdicts_though_a_worker_is_killed(tmp_path, capsys, monkeypatch):
    (tmp_path / "cluster_helper.py").write_text(HELPER)
    (tmp_path / "sweep_spec.py").write_text(SPEC)
    # The workers have another package of this name.
    for folder, letter in ((tmp_path, "a"), (tmp_path / "elsewhere", "b")):
        (folder / "lib").mkdir(parents=True)
        (folder / "lib" / "letters.py").write_text(f"counted = lambda word: word.count({letter!r})")
    theirs = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "elsewhere"), *sys.path])}
    script = [sys.executable, Path(__file__).with_name("local_cluster.py")]
    arguments = "check", tmp_path, "--no-cache", "--samples", 10, "--json"
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=theirs) as servers:
        address = servers.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        with start(*arguments, tmp_path / "there.json", "--scheduler", address) as check:
            try:
                while not (tmp_path / "waiting").exists():
                    assert check.poll() is None
                    time.sleep(0.05)
                # The job's parent is the server that forked it, and that one's parent is the worker.
                job = psutil.Process(int((tmp_path / "waiting").read_text()))
                worker = job.parent().parent()
                assert worker.ppid() == servers.pid
                worker.kill()
                # The job ends with its worker.
                with suppress(psutil.NoSuchProcess):
                    while job.status() != psutil.STATUS_ZOMBIE:
                        time.sleep(0.05)
            finally:
                (tmp_path / "go").touch()
            check.communicate()
        monkeypatch.setattr(cluster, "checker_digest", lambda: "another version")
        status, text = call(capsys, "check", "majority", "--formula", "true", "--n", 1, "--scheduler", address)
        assert status == 2 and "a worker has other versions" in text
        monkeypatch.setattr(cluster, "IDLE", -1)
        monkeypatch.setattr(cluster, "_has_workers", lambda client: False)
        monkeypatch.setattr(cluster, "_task", lambda *_: time.sleep(3))
        status, text = call(capsys, "check", "majority", "--formula", "true", "--n", 1, "--scheduler", address)
        assert status == 3 and "the cluster had no worker" in text
        for name in ("go", "waiting"):
            (tmp_path / name).unlink()
        with start(*arguments, tmp_path / "lost.json", "--scheduler", address, stderr=subprocess.STDOUT) as lost:
            while not (tmp_path / "waiting").exists() and lost.poll() is None:
                time.sleep(0.05)
            for process in (psutil.Process(servers.pid), *psutil.Process(servers.pid).children()):
                process.kill()
            text = lost.communicate()[0]
        assert "the scheduler was lost" in text and "Traceback" not in text
        (tmp_path / "go").touch()
    with start(*arguments, tmp_path / "here.json", "--jobs", 1) as local:
        local.communicate()
    assert check.returncode == local.returncode == 1
    assert outcomes(tmp_path / "there.json") == outcomes(tmp_path / "here.json")
    verdicts = [own["verdict"] for own in outcomes(tmp_path / "there.json")]
    assert verdicts == ["proved", "proved", "tested", "refuted", "vacuous", "unknown"]


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}"])
def test_an_address_without_a_scheduler_is_refused(address, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        where = address.format(reserved.getsockname()[1])
        status, text = call(capsys, "check", "majority", "--formula", "true", "--n", 1, "--scheduler", where)
    assert status == 2 and "no scheduler answers" in text
