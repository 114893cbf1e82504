"""The same jobs on a dask.distributed cluster.

Dask cannot stop a task that is inside a solver, so each task runs its job in a child process that can be killed.
"""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pickle import PicklingError
from typing import Any

import cloudpickle
import psutil

from ahat.check.cache import checker_digest
from ahat.check.jobs import Checker, Done, Job
from ahat.check.shipping import Imports, pack
from ahat.check.workers import Stopped, run_jobs
from ahat.errors import InputError, Undecided

CONNECT = 10  # seconds to reach the scheduler
IDLE = 120  # seconds to wait while the cluster has no worker
POLL = 0.2
LOST = "the scheduler was lost"


def run_on_cluster(
    address: str, checker: Checker, jobs: Sequence[tuple[Job, float]], gigabytes: float | None
) -> Generator[tuple[Job, Done | Stopped] | None, None, None]:
    """As `run_jobs`. The scheduler gives a dead worker's jobs to another. Losing all of it ends in `Undecided`."""
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs dask.distributed; install ahat's extra `cluster`: pip install '.[cluster]'")
    import distributed
    from distributed.client import ClosedClientError

    # The client logs a traceback when it loses the scheduler, which the results say in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client: Any = distributed.Client(address, timeout=CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"--scheduler {address}: no scheduler answers there ({error}); it looks like tcp://HOST:8786"
        ) from None
    with client, _as_lost(ClosedClientError, OSError):
        packed = {index: _packed(checker, index) for index in {job.claim for job, _ in jobs}}
        # As tasks of their own, claims travel once, and are sent again if the worker that held one is lost.
        claims = {index: client.submit(_held, data, pure=False) for index, data in packed.items()}
        coded = {index for index in packed if checker.claims[index].runs_python}
        imports = client.submit(_held, Imports(), pure=False) if coded else None
        waiting = {}
        for job, seconds in jobs:
            parts = claims[job.claim], imports if job.claim in coded else None
            waiting[client.submit(_task, *parts, job, seconds, gigabytes, checker_digest(), pure=False)] = job
        finished = distributed.as_completed(waiting, loop=client.loop)  # type: ignore[no-untyped-call]
        manned = time.monotonic()
        while waiting:
            for future in finished.next_batch(block=False):  # type: ignore[no-untyped-call]
                yield waiting.pop(future), _outcome(future)
                manned = time.monotonic()
            time.sleep(POLL)
            if _has_workers(client):
                manned = time.monotonic()
            elif client.status != "running" or time.monotonic() - manned > IDLE:
                reason = f"the cluster had no worker for {IDLE} s" if client.status == "running" else LOST
                yield from ((job, Stopped("limit", reason)) for job in waiting.values())
                raise Undecided(reason)
            yield None


@contextmanager
def _as_lost(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds:
        raise Undecided(LOST) from None


def _has_workers(client: Any) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except OSError:
        return False


def _outcome(future: Any) -> Done | Stopped:
    try:
        return future.result()  # type: ignore[no-any-return]
    except (Exception, BaseExceptionGroup) as error:
        return Stopped("limit", f"the cluster lost this job: {type(error).__name__}: {error}")


def _packed(checker: Checker, index: int) -> bytes:
    """One claim's checker."""
    try:
        return pack(Checker([checker.claims[index]], checker.options))
    except (TypeError, PicklingError) as error:
        raise InputError(
            f"{checker.claims[index].name}: its Python code cannot be sent to a cluster: {error}"
        ) from None


def _held(data: object) -> object:
    return data


def _end_with_worker() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _in_child(data: bytes, imports: Imports | None, job: Job) -> Done:
    """The claim is unpacked only here, where what goes wrong with it is caught."""
    threading.Thread(target=_end_with_worker, daemon=True).start()
    if imports is not None:
        imports.install()
    try:
        checker: Checker = cloudpickle.loads(data)
    except ImportError as error:
        raise InputError(f"a worker lacks a package that the claim uses: {error}") from None
    return checker(job._replace(claim=0))


def _task(
    data: bytes, imports: Imports | None, job: Job, seconds: float, gigabytes: float | None, digest: str
) -> Done | Stopped:
    from distributed import get_worker

    if digest != checker_digest():
        return Stopped(
            "input", "a worker has other versions of ahat, Python or their libraries; install the same there"
        )
    worker = get_worker()
    share = (worker.memory_manager.memory_limit or psutil.virtual_memory().total) * 0.8 / worker.state.nthreads
    # Dask's workers are daemons, which may have no children. These end with their parent all the same.
    multiprocessing.current_process().daemon = False
    # A fork of the worker would hold its sockets open, and the scheduler would not see it die.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", __name__])
    memory = int(gigabytes * 2**30 if gigabytes else share)
    with closing(run_jobs(partial(_in_child, data, imports), [(job, seconds)], 1, memory, context)) as outcomes:
        for outcome in outcomes:
            if outcome is not None:
                return outcome[1]
            if (task := worker.state.tasks.get(worker.get_current_task())) is None or task.state == "cancelled":
                break
    return Stopped("limit", "interrupted")
