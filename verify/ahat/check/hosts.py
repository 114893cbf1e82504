"""A host is a process that runs one user's file and no other, so two files never share a module.

Whatever needs the file's code is done in its host, or in the host's workers. Only plain data comes back.
"""

import _thread
import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import psutil

from ahat.check import workers
from ahat.check.loading import Script, has_run_script
from ahat.errors import InputError, Undecided

R = TypeVar("R")


class _Own(NamedTuple):
    script: Script
    pipe: Any


_own: _Own | None = None  # in a host


def script_at(path: Path) -> Script:
    """It starts where the command did, whatever this process's own file has changed since."""
    return Script(path) if _own is None else replace(_own.script, path=path)


def own_script(path: Path) -> Script | None:
    """If this process is that file's host."""
    return _own.script if _own is not None and _own.script.file == script_at(path).file else None


def tell(kind: str, news: object) -> None:
    """From a host to its parent. Once a host has told of "progress", Ctrl-C lets it give the answer that it has."""
    if _own is not None:
        _own.pipe.send((kind, news))


class Host:
    def __init__(self, script: Script, slots: Any = None, fresh: bool = False) -> None:
        """`slots` are shared by the workers of several hosts. With `fresh`, no module of this process is inherited."""
        context: Any = multiprocessing.get_context("spawn") if fresh or has_run_script() else workers._CONTEXT
        self.script = script
        self.news: dict[str, Any] = {}  # the latest of each kind
        self.pipe, theirs = context.Pipe()
        stop, self._stop = context.Pipe(duplex=False)
        settings = os.getpid(), workers._CONTEXT.get_start_method(), sys.getrecursionlimit()
        self._process = context.Process(target=_serve, args=(script, theirs, stop, slots, *settings))
        multiprocessing.current_process().daemon = False  # a worker too may have a host, which ends with it
        # A spawned process would first run this one's main script, and so import its modules.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self._process.start()
        finally:
            sys.modules["__main__"] = main
        theirs.close()
        stop.close()

    def close(self) -> None:
        if self._process.is_alive():
            _kill(psutil.Process(self._process.pid))
        self._process.join()
        self.pipe.close()
        self._stop.close()

    def ask(self, function: Callable[..., object], *arguments: object) -> None:
        self.news.clear()
        with suppress(OSError):  # a dead host is noticed where its answer is read
            self.pipe.send((function, arguments))

    def answered(self, seconds: float = 0) -> bool:
        """Takes in the news. The answer is that of the kind "answer"; an exception is raised here."""
        alive = self._process.is_alive()
        with suppress(EOFError, OSError):
            while "answer" not in self.news and self.pipe.poll(seconds):
                kind, news = self.pipe.recv()
                self.news[kind], seconds = news, 0
        if "error" in self.news:
            raise self.news["error"]
        if not alive and "answer" not in self.news:
            if self._process.exitcode == -9:
                raise Undecided(f"{self.script.path}: the system killed its process, perhaps for its memory")
            raise InputError(f"{self.script.path}: its process ended with status {self._process.exitcode}")
        return "answer" in self.news

    def interrupt(self) -> bool:
        """Passes Ctrl-C on. Whether an answer came all the same."""
        if "progress" in self.news:
            with suppress(OSError):
                self._stop.send(None)
            while self._process.is_alive() and "error" not in self.news and "answer" not in self.news:
                with suppress(InputError, Undecided):
                    self.answered(workers.POLL)
        return "answer" in self.news

    def call(self, function: Callable[..., R], *arguments: object) -> R:
        self.ask(function, *arguments)
        try:
            while not self.answered(workers.POLL):
                pass
        except KeyboardInterrupt:
            if not self.interrupt():
                raise
        return self.news["answer"]  # type: ignore[no-any-return]


def at_home(path: Path | None, function: Callable[..., R], *arguments: object) -> R:
    """Calls a function in a host of the file, which may be this process. None stands for no user's file."""
    if path is None or own_script(path):
        return function(*arguments)
    with closing(Host(script_at(path))) as host:
        return host.call(function, *arguments)


class Remote:
    """Stands for `function(argument, ...)` in a host of the file. Each process that calls it starts its own."""

    def __init__(self, script: Script, function: Callable[..., object], argument: object, name: str) -> None:
        self.parts, self.__name__ = (script, function, argument), name
        self._hosts: dict[int, Host] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote, (*self.parts, self.__name__)

    def __call__(self, *arguments: object) -> object:
        script, function, argument = self.parts
        if os.getpid() not in self._hosts:
            self._hosts[os.getpid()] = Host(script)
        return self._hosts[os.getpid()].call(function, argument, *arguments)


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for doomed in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                doomed.kill()


def _serve(script: Script, pipe: Any, stop: Any, slots: Any, parent: int, method: str, depth: int) -> None:
    global _own
    _own = _Own(script, pipe)
    workers._CONTEXT, workers.slots = multiprocessing.get_context(method), slots
    sys.setrecursionlimit(depth)
    sys.set_int_max_str_digits(0)
    gc.set_threshold(workers.COLLECT_AFTER)
    with suppress(OSError):
        sys.stdin = open(0, closefd=False)  # noqa: SIM115 - multiprocessing closes it, and a debugger needs it
    stopping: list[None] = []

    def on_signal(*_: object) -> None:
        """A terminal signals every process, but only the parent's word counts, so that one Ctrl-C is one."""
        if stopping:
            stopping.clear()
            raise KeyboardInterrupt

    def watch() -> None:
        with suppress(psutil.NoSuchProcess, EOFError, OSError):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                if stop.poll(4 * workers.POLL):
                    stopping.append(stop.recv())
                    _thread.interrupt_main()
        _kill(psutil.Process())

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    threading.Thread(target=watch, daemon=True).start()
    with suppress(KeyboardInterrupt, EOFError, OSError):
        while True:
            function, arguments = pipe.recv()
            try:
                news = "answer", function(*arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                # Once dask is imported these are pickled too, and a parser's exception cannot be.
                error.__cause__ = error.__context__ = None
                news = "error", error
            sys.stdout.flush()
            tell(*news)
