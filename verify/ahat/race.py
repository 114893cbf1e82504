"""Two ways to one result, side by side: a clever one that may take for ever, and a plain one of known length.

The clever way calls `tick` in its inner loops, and the plain one takes its steps there.
Only the cost depends on the clock.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import process_time
from typing import Any, Generic, NamedTuple, TypeVar

from ahat.errors import Undecided

R = TypeVar("R")
HEAD_START = 1.0  # seconds
TICKS = 200  # between two looks at the clock
LEAST_SHARE = 1 / 16  # of the clever way's time, which the plain one gets while it is far from its end


class _Finished(BaseException):
    """No handler of the clever way's errors may catch it."""


class Plain(NamedTuple, Generic[R]):
    steps: Generator[None, None, R]  # they never tick
    length: int
    guess: float  # the seconds of the first


class _Rival:
    def __init__(self, plain: Plain[Any]) -> None:
        self.steps, self.left, self.each = plain
        self.ticks, self.start, self.taken, self.seconds = 0, process_time(), 0, 0.0

    def catch_up(self) -> None:
        clever = process_time() - self.start - self.seconds - HEAD_START
        while self.left >= 0 and self.seconds + self.each < clever * self._share(clever):
            before = process_time()
            try:
                next(self.steps)
            except StopIteration as end:
                raise _Finished(end.value) from None
            except Undecided:
                self.left = 0
            self.left, self.taken, self.seconds = self.left - 1, self.taken + 1, self.seconds + process_time() - before
            self.each = self.seconds / self.taken

    def _share(self, clever: float) -> float:
        return 4 if self.each * self.left <= 4 * clever else LEAST_SHARE


_rival: ContextVar[_Rival | None] = ContextVar("rival", default=None)


def tick() -> None:
    if (rival := _rival.get()) is not None:
        rival.ticks += 1
        if not rival.ticks % TICKS:
            rival.catch_up()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """No race ends in here. It is for work that outlasts a race, and must not be left half done."""
    token = _rival.set(None)
    try:
        yield
    finally:
        _rival.reset(token)


def race(clever: Callable[[], R], plain: Plain[R], finishes: bool) -> R:
    """If the plain way `finishes`, it also does so where the clever way is undecided."""
    if _rival.get() is not None:
        return clever()
    token = _rival.set(rival := _Rival(plain))
    try:
        return clever()
    except _Finished as finished:
        return finished.args[0]  # type: ignore[no-any-return]
    except Undecided:
        if not finishes or rival.left < 0:
            raise
        return finish(plain.steps)
    finally:
        _rival.reset(token)


def finish(steps: Generator[None, None, R]) -> R:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
