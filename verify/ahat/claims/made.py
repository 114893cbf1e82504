"""The claims that a file makes while it runs, so that none is lost without a word."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import basename
from types import FrameType
from typing import Any


@dataclasses.dataclass
class Record:
    namespace: dict[str, Any]  # of the file
    # Each claim, its author's line, and its group: itself, or the call of a model's `claims()` that made it.
    made: list[tuple[object, str, object]] = dataclasses.field(default_factory=list)
    templates: list[object] = dataclasses.field(default_factory=list)  # what `dataclasses.replace` has copied

    def lost(self, held: Iterable[object]) -> list[str]:
        """The lines whose claims are neither held nor copied. Of a model's own claims, an author may choose some."""
        used = set(map(id, (*held, *self.templates)))
        kept = {id(group) for claim, _, group in self.made if id(claim) in used}
        return list(dict.fromkeys(line for _, line, group in self.made if id(group) not in kept))


_records: list[Record] = []


@contextmanager
def recording(namespace: dict[str, Any]) -> Iterator[Record]:
    _records.append(Record(namespace))
    try:
        yield _records[-1]
    finally:
        _records.pop()


def line() -> str | None:
    """For `Claim.__post_init__` to call: the FILE:LINE that makes the claim, unless it is the checker's own."""
    frame = sys._getframe(3)
    own = frame.f_globals.get("__name__", "").partition(".")[0] in ("ahat", "dataclasses")
    return None if own else f"{basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def note(claim: object) -> None:
    """For `Claim.__post_init__` to call, once the claim is known to be well formed."""
    if not _records:
        return
    record, frames = _records[-1], list(_callers())
    while frames[0].f_locals.get("self") is claim:
        del frames[0]
    while frames[0].f_globals.get("__name__") in ("dataclasses", "copy"):
        record.templates += [own for own in frames.pop(0).f_locals.values() if type(own) is type(claim)]
    if frames[-1].f_code.co_name == "<module>" and frames[-1].f_globals is not record.namespace:
        return  # an imported module's claims are its own
    authors = [frame for frame in frames if not frame.f_globals.get("__name__", "").startswith("ahat.")]
    call = next((frame for frame in frames if frame.f_code.co_qualname.endswith(".claims")), None)
    if call is not None and not hasattr(call.f_locals.get("self"), "build"):
        call = None
    if authors and (call or authors[0] is frames[0]):
        line = next((frame for frame in authors if frame.f_globals is record.namespace), authors[0])
        record.made.append((claim, f"{line.f_code.co_filename}:{line.f_lineno}", call or claim))


def _callers() -> Iterator[FrameType]:
    """From the caller of `note` outwards, as far as the top level of a file."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        yield frame
        frame = None if frame.f_code.co_name == "<module>" and frame.f_code.co_filename[0] != "<" else frame.f_back
