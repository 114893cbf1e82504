import os
import time

import psutil

from ahat.check.workers import Stopped, run_jobs
from ahat.prove.bounded.bdd import Bdd
from ahat.prove.bounded.graph import Graph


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


def diagrams():
    graph = Graph()
    bdd, guard = Bdd(graph), graph.is_(graph.new_input(3), 0b100)
    assert bdd.satisfiable([guard], 0)
    return bdd, guard


def test_no_diagram_keeps_its_threads_across_a_fork():
    """A child of a process with such threads crashes or hangs now and then, once it has diagrams of its own."""
    process = psutil.Process()
    before = {thread.id for thread in process.threads()}
    parents = [diagrams() for _ in range(5)]
    theirs = {thread.id for thread in process.threads()} - before
    assert theirs and outcomes(lambda _: diagrams()[0].witness(), ["job"]) == {"job": [2]}
    assert any(time.sleep(0.01) or theirs.isdisjoint(thread.id for thread in process.threads()) for _ in range(3000))
    assert all(bdd.satisfiable([guard], 0) and bdd.witness() == [2] for bdd, guard in parents)
