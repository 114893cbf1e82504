"""Keeps the calls that separation makes, so that a certificate can prove the result of each from those inside it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
R = TypeVar("R")


@dataclass(eq=False, slots=True)
class Call:
    name: str  # of the function, without a leading underscore
    arguments: tuple[Any, ...]  # without a method's object
    result: Any = None
    inner: list["Call"] = field(default_factory=list)

    def all(self, *names: str) -> list["Call"]:
        return [own for own in self.inner if own.name in names]

    def found(self, name: str) -> "Call | None":
        """An inner call that gave something."""
        return next((own for own in self.all(name) if own.result), None)


_running: list[Call] = []


def run(function: Callable[..., Any], *arguments: Any) -> Call:
    _running.append(call := Call(function.__name__.lstrip("_"), arguments))
    try:
        call.result = function(*arguments)
    finally:
        _running.pop()
    return call


def used(call: Call) -> Any:
    """Its result. The call that is running now rests on it."""
    if _running:
        _running[-1].inner.append(call)
    return call.result


def traced(function: Function) -> Function:
    """For functions and methods."""

    @wraps(function)
    def tracing(*arguments: Any) -> Any:
        call = run(function, *arguments)
        call.arguments = arguments["." in function.__qualname__ :]
        return used(call)

    return cast(Function, tracing)


def remembered(function: Callable[..., R]) -> Callable[..., R]:
    """Traced, and called once for the same arguments."""
    known: dict[tuple[Hashable, ...], Call] = {}

    def remembering(*arguments: Hashable) -> R:
        if arguments not in known:
            known[arguments] = run(function, *arguments)
        return used(known[arguments])  # type: ignore[no-any-return]

    return remembering
