import os
import signal
import time
from dataclasses import replace

import psutil
import pytest

import ahat
import small
from ahat import Claim, Family, Regex
from ahat.check import cache, jobs, runner
from ahat.cli.claims import bundled_claims
from ahat.transformer import file as weights_file
from ahat.transformer.file import from_json
from command import call, start

MOST = small.FORMULAS["majority"]
MAJORITY = Claim(small.model("majority"), MOST, n=range(4))


@pytest.fixture
def done(monkeypatch):
    """The lengths that were worked on, rather than taken from the cache."""
    lengths, run_jobs = [], runner.run_jobs

    def counted(work, waiting, *rest, **options):
        lengths.extend("trace" if job.mode == "trace" else job.size for job, _ in waiting)
        return run_jobs(work, waiting, *rest, **options)

    monkeypatch.setattr(runner, "run_jobs", counted)
    return lengths


def verify(*claims, **settings):
    return ahat.verify(*claims, jobs=1, **settings)


def test_an_unchanged_run_does_no_work_and_says_the_same(done):
    claims = MAJORITY, replace(MAJORITY, says="exists i. Q_a(i)", tested=9, n=2)
    first = verify(*claims)
    done.clear()
    assert verify(*claims) == first and done == []
    verify(replace(MAJORITY, n=range(5), name="renamed"))
    assert done == [4]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"model": from_json(small.biased_majority("-999999999999/1000000000000"), "majority")}, "refuted"),
        ({"says": f"not {MOST}"}, "refuted"),
        ({"says": Regex("a*")}, "refuted"),
        ({"assume": "false"}, "vacuous"),
        ({"over": Family("words", "n > 9")}, "vacuous"),
        ({"over": Family("words", lengths=lambda size: [size + 1])}, "proved"),
        ({"padding": 1}, "refuted"),
        ({"definitions": "unused := 1"}, "proved"),
    ],
)
def test_no_change_is_stale(done, change, verdict):
    verify(MAJORITY)
    done.clear()
    assert verify(replace(MAJORITY, **change)).claims[0].verdict == verdict
    assert done == [0, 1, 2, 3, *["trace"] * (verdict == "refuted")]


def test_the_other_model_and_python_functions_are_never_stale():
    same, biased = small.model("majority"), from_json(small.biased_majority("-1/2"), "majority")
    assert [verify(replace(MAJORITY, says=other)).status for other in (same, biased)] == [0, 1]
    share = [2]
    claim = replace(MAJORITY, says=lambda word: share[0] * word.count("a") > len(word))
    assert verify(claim).status == 0
    share[0] = 3
    assert verify(claim).status == 1


def test_other_versions_start_afresh(done, monkeypatch):
    verify(MAJORITY)
    monkeypatch.setattr(cache, "versions", lambda: {"ahat": "99"})
    monkeypatch.setattr(cache, "checker_digest", cache.checker_digest.__wrapped__)
    verify(MAJORITY)
    assert done == [0, 1, 2, 3] * 2


def test_damage_costs_only_time(done, cache_folder):
    claim = replace(MAJORITY, says="false", n=range(6))
    verdicts = [length.verdict for length in verify(claim).claims[0].lengths]
    files = sorted(cache_folder.iterdir(), key=lambda file: "refuted" not in file.read_text())
    texts = [file.read_bytes() for file in files]
    damaged = [texts[0].replace(b"refuted", b"proved"), texts[5], b"", texts[3][:-9], b"\xff\x00"]
    for file, text in zip(files[:5], damaged, strict=True):
        file.write_bytes(text)
    files[5].unlink()
    files[5].mkdir()
    done.clear()
    assert [length.verdict for length in verify(claim).claims[0].lengths] == verdicts and len(done) == 6
    verify(claim)
    assert len(done) == 7


def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("AHAT_CACHE", str(tmp_path / "file"))
    assert verify(MAJORITY).status == 0


def test_runs_that_write_at_once_agree_and_leave_a_whole_cache(done, cache_folder):
    runs = [start("check", small.path("majority"), "--formula", MOST, "--n", "0..20", "--jobs", 1) for _ in range(2)]
    assert len({own.communicate()[0] for own in runs}) == 1 and [own.returncode for own in runs] == [0, 0]
    assert verify(replace(MAJORITY, model=ahat.load(small.path("majority")), n=range(21))).status == 0
    assert done == [] and len(list(cache_folder.iterdir())) == 21


def test_a_killed_run_resumes(monkeypatch, cache_folder, tmp_path, capsys):
    (tmp_path / "slow_spec.py").write_text(
        f"import time\nfrom ahat import Claim, load\nmodel = load({str(small.path('majority'))!r})\n"
        f"quick = Claim(model, {MOST!r}, n=range(5))\nslow = Claim(model, lambda word: time.sleep(600), n=1)\n"
    )
    with start("check", tmp_path, "--jobs", 1) as first:
        while len(list(cache_folder.glob("*.json"))) < 5 and first.poll() is None:
            time.sleep(0.05)
        for process in (psutil.Process(first.pid), *psutil.Process(first.pid).children(recursive=True)):
            os.kill(process.pid, signal.SIGKILL)
    monkeypatch.setattr(jobs.Checker, "__call__", None)
    again = [call(capsys, "check", tmp_path, "--claim", "quick", "--n", n, "--jobs", 1)[0] for n in ("0..4", "0..5")]
    assert again == [0, 4]


def test_the_bundled_claims_share_the_cache_of_all_others(capsys, monkeypatch, done):
    arguments = "check", "--claim", "examples.doubling[one_round_less]", "--claim", "gadgets.counts", "--n", "0..5"
    first = call(capsys, *arguments, "--jobs", 1)
    monkeypatch.setattr(jobs.Checker, "__call__", None)
    assert first[0] == 0 and call(capsys, *arguments, "--jobs", 1) == first
    for other in (["--no-cache"], ["--n", "6"], ["--assume", "n > 1"], ["--padding", "1"]):
        assert call(capsys, *arguments, *other)[0] == 4
    claim = next(own for own, _ in bundled_claims(["gadgets"]) if own.name.startswith("gadgets.counts["))
    assert verify(replace(claim, name="mine", n=range(6))).status == 0 and done == []


def test_a_model_is_validated_once(monkeypatch):
    seen = []
    for module in (runner, weights_file):
        monkeypatch.setattr(module, "validate", seen.append)
    assert verify(MAJORITY, replace(MAJORITY, says="false"), replace(MAJORITY, says=MAJORITY.model)).status == 1
    assert seen == [MAJORITY.model]
