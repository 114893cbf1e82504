"""Jobs in processes that can be killed. A native solver ignores every gentler way to stop it."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from math import inf
from multiprocessing.connection import Connection, wait
from pickle import PicklingError
from types import FrameType
from typing import Any, Generic, Literal, TypeVar

import psutil

from ahat.errors import InputError, Mismatch, lacks_memory

J = TypeVar("J")
R = TypeVar("R")
POLL = 0.05  # seconds between looks at the clocks and the memory
GLANCE = 0.01  # seconds between looks at a job's stack, at first; later an eighth of its time, up to POLL * 4
COLLECT_AFTER = 100_000  # new objects; terms and guards are many and live long, so frequent collections find nothing
MEGABYTE = 1 << 20
STACK = 512 * MEGABYTE  # terms nest as deep as sublayers times rounds
# A fork starts with everything imported, and does not run the user's script again.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
# A host sets these two.
slots: Any = None  # a semaphore that hosts share; each holds a slot for its first worker, and takes one for each other
prepare: Callable[[], object] | None = None  # what a spawned worker does before it unpickles its work


@dataclass(frozen=True)
class Stopped:
    kind: Literal["limit", "input", "bug"]
    reason: str
    so_far: Any = None  # what the job had given to `secure`
    seen: Any = None  # what its observer had last made of it


@dataclass(frozen=True)
class _News:
    """From a job that is still at work."""

    field: Literal["so_far", "seen"]  # of `Stopped`
    value: Any


@dataclass
class _Watch:
    observer: Callable[[FrameType, float], object]
    started: float
    seen: object = None


_parent: Any = None  # in a worker, its pipe
_sending = threading.Lock()
_watch: _Watch | None = None  # of the job in hand


def secure(result: object) -> None:
    """From a job: a result that is worth having, should the job be stopped before it has a better one."""
    if _parent is not None:
        with _sending:
            _parent.send(_News("so_far", result))


def observe(observer: Callable[[FrameType, float], object]) -> None:
    """From a job: `observer` now and then gets the job's innermost frame and its seconds, in another thread.

    A job that is killed has no last word, so whatever the observer returns is sent ahead.
    """
    global _watch
    if _parent is not None:
        _watch = _Watch(observer, time.monotonic())


def _glance(thread: threading.Thread) -> float:
    """Returns the seconds until the next."""
    with _sending:
        if _watch is None:
            return POLL
        seconds = time.monotonic() - _watch.started
        # The job goes on meanwhile, and may have half made what its frames hold. That must not end it.
        with suppress(Exception):
            frame = sys._current_frames()[thread.ident or 0]
            if seconds >= GLANCE and (seen := _watch.observer(frame, seconds)) != _watch.seen:
                _watch.seen = seen
                _parent.send(_News("seen", seen))
    return min(max(seconds / 8, GLANCE), POLL * 4)


CUT_OFF = Stopped("limit", "the time for all jobs ran out")
_CRASHED = Stopped("bug", "the worker crashed")


def _address_space() -> int | None:
    """The bytes that `ulimit -v` or `ulimit -d` leaves to a process. Reserved memory counts, even if it is unused."""
    if sys.platform == "win32":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def with_deep_stack(function: Callable[[], R], meanwhile: Callable[[threading.Thread], float] | None = None) -> R:
    """`meanwhile` is called in the waiting thread, and says how long to wait before it is called again."""
    outcome: list[Any] = []

    def target() -> None:
        try:
            outcome.append(function())
        except BaseException as error:
            outcome.extend((None, error))

    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1_000_000))
    size = STACK if sys.platform != "win32" else STACK >> 2
    if space := _address_space():
        size = min(size, space // 16 // MEGABYTE * MEGABYTE)
    usual = threading.stack_size(size)
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    threading.stack_size(usual)
    while thread.is_alive():
        thread.join(meanwhile(thread) if meanwhile else None)
    if len(outcome) > 1:
        raise outcome[1]
    return outcome[0]  # type: ignore[no-any-return]


def _attempt(work: Callable[[Any], Any], job: Any) -> Any:
    try:
        return work(job)
    except InputError as error:
        return Stopped("input", str(error))
    except Mismatch as error:
        return Stopped("bug", str(error))
    except Exception as error:
        if lacks_memory(error) or isinstance(error, RecursionError):
            return Stopped("limit", "out of memory")
        return Stopped("bug", traceback.format_exc())


class _Prepared:
    """Calls `prepare` as it is unpickled, which it never is in a fork."""

    def __reduce__(self) -> tuple[Any, ...]:
        return prepare or tuple, ()


def _serve(_: _Prepared, work: Callable[[Any], Any], pipe: Any, parents_end: Any) -> None:
    global _parent
    _parent = pipe
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.set_threshold(COLLECT_AFTER)
    gc.freeze()
    sys.set_int_max_str_digits(0)  # a counterexample prints exact numbers of any size

    def loop() -> None:
        global _watch
        with open(os.devnull, "w") as nowhere, suppress(EOFError, OSError):
            while True:
                job, seconds = pipe.recv()
                # Should the parent be killed, this watchdog ends the worker even in the middle of a native call.
                faulthandler.dump_traceback_later(min(seconds + 10, 1e9), file=nowhere, exit=True)
                result = _attempt(work, job)
                faulthandler.cancel_dump_traceback_later()
                sys.stdout.flush()
                with _sending:
                    _watch = None
                    pipe.send(result)

    with_deep_stack(loop, _glance)


def _death(status: int | None) -> Stopped:
    if status == -9:
        return Stopped("limit", "the system killed the worker, perhaps for its memory")
    # A native solver aborts when it is refused memory.
    if space := _address_space():
        return Stopped("limit", f"the worker died, most likely out of memory: ulimit allows {space / 2**30:.3g} GB")
    return _CRASHED


class _Worker(Generic[J]):
    job: J
    started: float
    seconds: float
    news: dict[str, Any]

    def __init__(self, work: Callable[[J], Any], context: Any) -> None:
        self.pipe: Connection
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(_Prepared(), work, theirs, self.pipe), daemon=True)
        try:
            self.process.start()
        except (TypeError, PicklingError) as error:
            raise InputError(f"a claim's Python code cannot be sent to a worker: {error}") from None
        theirs.close()
        self.inherited = self.memory()

    def memory(self) -> int:
        try:
            return int(psutil.Process(self.process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def give(self, job: J, seconds: float) -> None:
        self.job, self.started, self.seconds, self.news = job, time.monotonic(), seconds, {}
        with suppress(OSError):  # a dead worker is noticed where its answer is read
            self.pipe.send((job, seconds))

    def outcome(self, memory: int) -> Any:
        """None while it is still at work."""
        while self.pipe.poll():
            try:
                if not isinstance(news := self.pipe.recv(), _News):
                    return news
                self.news[news.field] = news.value
            except (EOFError, OSError):
                self.process.join()
                return _death(self.process.exitcode)
        if time.monotonic() - self.started > self.seconds:
            return Stopped("limit", f"timed out after {self.seconds:g} s")
        return Stopped("limit", f"used more than {memory / 2**30:.3g} GB of memory") if self.memory() > memory else None

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_jobs(
    work: Callable[[J], R],
    jobs: Iterable[tuple[J, float]],
    workers: int,
    memory: int,
    context: Any = None,
    kind: Callable[[J], Hashable] = lambda _: None,
    alone: Callable[[J], bool] = lambda _: False,
    in_all: float = inf,
) -> Generator[tuple[J, R | Stopped] | None, None, None]:
    """Each job with its result, as they finish, and None now and then while none does.

    A job is stopped after its number of seconds, or when its worker holds more than `memory` bytes. Jobs of one `kind`
    share work, so a worker keeps to its kind, then takes one that no other has, and only then helps another. A job
    that runs `alone` is the last of its worker. After `in_all` seconds those at work are stopped, and no other starts.
    """
    waiting: dict[Hashable, deque[tuple[J, float]]] = {}
    for job, seconds in jobs:
        waiting.setdefault(kind(job), deque()).append((job, seconds))
    busy: list[_Worker[J]] = []
    idle: list[_Worker[J]] = []
    crashed: list[J] = []
    held, deadline = 0, time.monotonic() + in_all  # slots
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                if slots and not idle and len(busy) > held:
                    if not slots.acquire(False):
                        break
                    held += 1
                taken = {kind(worker.job) for worker in busy}
                choices = chain([kind(idle[-1].job)] if idle else [], (k for k in waiting if k not in taken), waiting)
                chosen = next(k for k in choices if k in waiting)
                busy.append(idle.pop() if idle else _Worker(work, context or _CONTEXT))
                busy[-1].give(*waiting[chosen].popleft())
                if not waiting[chosen]:
                    del waiting[chosen]
            while held and held >= len(busy):
                if idle:
                    idle.pop().kill()
                held -= 1
                slots.release()
            if not wait([worker.pipe for worker in busy], POLL):
                yield None
            for worker in list(busy):
                if (outcome := worker.outcome(memory)) is not None:
                    busy.remove(worker)
                    # What one job leaves behind must not count against the next.
                    grown = worker.memory() - worker.inherited > memory // 8
                    if isinstance(outcome, Stopped) or grown or alone(worker.job):
                        worker.kill()
                    else:
                        idle.append(worker)
                    # A native library's own threads can crash by chance, so only a second crash is the job's.
                    if outcome is _CRASHED and not any(job is worker.job for job in crashed):
                        crashed.append(worker.job)
                        waiting.setdefault(kind(worker.job), deque()).appendleft((worker.job, worker.seconds))
                    elif isinstance(outcome, Stopped):
                        yield worker.job, replace(outcome, **worker.news)
                    else:
                        yield worker.job, outcome
            if time.monotonic() > deadline:
                yield from ((worker.job, replace(CUT_OFF, **worker.news)) for worker in busy)
                return
    finally:
        for worker in (*busy, *idle):
            worker.kill()
        for _ in range(held):
            slots.release()
