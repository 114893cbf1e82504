"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET = 0.5  # seconds before a bar appears
LOG_INTERVAL = 5.0


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes how many of how many are done."""
    terminal, start = sys.stderr.isatty(), time.monotonic()
    due, bar = start + (QUIET if terminal else LOG_INTERVAL), None

    def show(done: int, total: int) -> None:
        nonlocal due, bar
        if (now := time.monotonic()) < due:
            return
        due = now + (0.1 if terminal else LOG_INTERVAL)
        if terminal:
            bar = bar or stack.enter_context(_bar(what))
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
        else:
            print(f"{done:,} of {total:,} {what} after {now - start:.0f} s", file=sys.stderr, flush=True)

    with ExitStack() as stack:
        yield show


def _bar(what: str) -> Any:
    from rich import progress as columns
    from rich.console import Console

    parts = columns.BarColumn(), columns.MofNCompleteColumn(), what, columns.TimeElapsedColumn()
    bar = columns.Progress(
        *parts, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    )
    bar.add_task(what)
    return bar
