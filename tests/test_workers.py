import os

from ahat.check.workers import Stopped, run_jobs


def outcomes(work, jobs):
    return dict(done for done in run_jobs(work, [(job, 60) for job in jobs], 1, 2**32) if done)


def test_a_job_whose_worker_crashes_once_is_done_by_another(tmp_path):
    def work(job):
        if not (tmp_path / job).exists():
            (tmp_path / job).touch()
            os._exit(139)
        return job.upper()

    assert outcomes(work, ["a", "b"]) == {"a": "A", "b": "B"}


def test_a_job_that_crashes_twice_is_a_bug(tmp_path):
    def work(job):
        with (tmp_path / "attempts").open("a") as file:
            file.write(job)
        os._exit(139)

    assert outcomes(work, ["a"]) == {"a": Stopped("bug", "the worker crashed")}
    assert (tmp_path / "attempts").read_text() == "aa"
