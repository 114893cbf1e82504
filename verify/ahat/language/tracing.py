"""Ties values to the author's program: the line that made each, and the variable that holds it."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from itertools import islice
from os.path import basename, dirname
from types import FrameType
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.language.graph import Graph, Step
    from ahat.language.values import Value

F = TypeVar("F", bound=Callable[..., Any])
_HERE = dirname(__file__)
_LARGEST_NAMED_COLLECTION = 64


def author_frames(*folders: str) -> Iterator[FrameType]:
    """The frames outside the language and these folders, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if dirname(frame.f_code.co_filename) not in (_HERE, *folders):
            yield frame
        frame = frame.f_back


def place(module: dict[str, Any], file: str, line: int) -> str:
    """FILE:LINE, relative to the top of the package, so that weights are the same wherever they are built."""
    folders = (module.get("__package__") or "").split(".")
    return "/".join([*filter(None, folders), basename(file)]) + f":{line}"


def here(*folders: str) -> str:
    """The author's line."""
    frame = next(author_frames(*folders))
    return place(frame.f_globals, frame.f_code.co_filename, frame.f_lineno)


def builtin_called(*names: str) -> str | None:
    """Which of these the author's code is calling. A builtin has no frame, so this looks at where the call begins."""
    frame = next(author_frames())
    instructions = list(dis.get_instructions(frame.f_code))
    call = next(own for own in reversed(instructions) if own.offset <= frame.f_lasti)
    if "CALL" not in call.opname or (at := call.positions) is None:
        return None
    loads = (own for own in instructions if own.opname in ("LOAD_GLOBAL", "LOAD_NAME") and own.argval in names)
    return next((own.argval for own in loads if own.positions and own.positions[::2] == at[::2]), None)


@dataclass(eq=False)
class Call:
    """One use of a gadget or operator by the author."""

    source: str
    frames: tuple[FrameType, ...] = ()  # outermost first; only their variables can name the results
    name: str | None = None  # for what the language itself names, such as `position`
    steps: list[Step] = field(default_factory=list)
    gadget: str | None = None  # the name of the method that the author called


class Traced:
    """Something that a variable can name."""

    _graph: Graph
    _call: Call | None = None
    _name: str | None = None
    _depth: int = sys.maxsize  # of the frame that named it; an explicit name has depth -1
    _unclaimed = False  # a new state or register, which must reach the author as the very same object

    def _fresh(self) -> Self:
        raise NotImplementedError


class Tracer:
    def __init__(self, own_frame: bool, naming: bool = True) -> None:
        """With `own_frame`, the caller's variables name values too; otherwise only those of the functions it calls."""
        self._naming = naming
        self._outside = set(islice(author_frames(), 1 if own_frame else 0, None))
        self._frames: tuple[FrameType, ...] = ()
        self.call: Call | None = None
        self.values: list[Value] = []
        self.standard: dict[str, Call] = {}

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.call.source if self.call else here()}: {problem}")

    @contextmanager
    def within(self, call: Call | None) -> Iterator[None]:
        before, self.call = self.call, call or self.call
        try:
            yield
        finally:
            self.call = before

    def named_call(self, name: str) -> Call:
        assert self.call is not None
        return self.standard.setdefault(name, Call(self.call.source, name=name))

    def begin(self, gadget: str | None = None) -> Call:
        self.collect_names()
        return Call(here(), self._frames, gadget=gadget)

    def collect_names(self) -> None:
        """Looks at the author's variables. This happens before every call, so a variable may be assigned again."""
        if not self._naming:
            return
        frames: list[FrameType] = []
        for frame in author_frames():
            if frames and frame in self._outside:
                break
            frames.insert(0, frame)
        # A function that has returned since the last look still has its variables.
        for frame in dict.fromkeys((*self._frames, *frames)):
            for name, held in list(frame.f_locals.items()):
                if name.isidentifier() and not name.startswith("_"):
                    self._offer(frame, name, held)
                    for index, item in _items(held):
                        self._offer(frame, f"{name}_{index}", item)
        self._frames = tuple(frames)

    def _offer(self, frame: FrameType, name: str, held: object) -> None:
        """A variable names a value if its function led to the call that made it, and no outer one has named it."""
        if isinstance(held, Traced) and held._graph.tracer is self and held._call and frame in held._call.frames:
            depth = held._call.frames.index(frame)
            if depth < held._depth and name.isidentifier():
                held._name, held._depth = name, depth

    def adopt(self, result: object) -> object:
        """The result as the author gets it: made of new objects, so that each can have a name of its own."""
        if isinstance(result, tuple):
            return tuple(map(self.adopt, result))
        if isinstance(result, Traced):
            result = result if result._unclaimed else result._fresh()
            result._call, result._unclaimed = self.call, False
            self.values.append(cast("Value", result))
        return result


def _items(held: object) -> list[tuple[object, object]]:
    if isinstance(held, list | tuple | dict) and len(held) <= _LARGEST_NAMED_COLLECTION:
        items = held.items() if isinstance(held, dict) else enumerate(held)
        return [(index, item) for index, item in items if isinstance(index, str | int) and isinstance(item, Traced)]
    return []


def gadget(method: F) -> F:
    """Marks a method as something that authors call. Calls from within another such method are part of that one."""

    @wraps(method)
    def traced(self: Any, *args: Any, **options: Any) -> Any:
        tracer: Tracer = self._graph.tracer
        if tracer.call is not None:
            return method(self, *args, **options)
        with tracer.within(tracer.begin(method.__name__)):
            for argument in (*args, *options.values()):
                for item in (argument, *(item for _, item in _items(argument))):
                    if isinstance(item, Traced) and item._graph is not self._graph:
                        raise tracer.error(
                            "this value belongs to another construction; call that construction on this builder, "
                            "as in other(m)"
                        )
            return tracer.adopt(method(self, *args, **options))

    return cast(F, traced)
