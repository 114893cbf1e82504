"""Definitions by recursion on a position, written as the states that the kernel knows.

For a recursion s, round t of the state s'upto holds s(0), ..., s(t), and s(t) again beyond those. So a step may read
any earlier value, and the kernel's own rules for states see to it that the recursion is well founded.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lark import Token

from ahat.errors import InputError
from ahat.kernel.formulas import Definition, Reader, Scope
from ahat.kernel.syntax import parse

UPTO = "'upto"
_AT, _OWN_T = "position'", "t'own"  # the state's first parameter; an author's variable t, since t is the round
_NAME = r"[^\W\d][\w']*"
_HEAD = re.compile(rf"[\s\ufeff]*({_NAME})\s*\(([^():]*)\)\s*:=(.*)", re.DOTALL)
_SUCCESSOR = re.compile(rf"({_NAME})\s*\+\s*1|1\s*\+\s*({_NAME})")


def as_states(scope: Scope, text: str, place: str) -> list[str]:
    """The kernel's definitions for one of the author's."""
    if not (head := _HEAD.fullmatch(text)):
        return [text]
    name, body = head[1], head[3].strip()
    first, *others = parameters = [part.strip() for part in head[2].split(",")]
    if all(re.fullmatch(_NAME, own) for own in parameters):
        return [text, *_for_steps(scope, name, parameters, body, place)]
    successor = _SUCCESSOR.fullmatch(first)
    if not (first == "0" or successor) or not all(re.fullmatch(_NAME, own) for own in others):
        if not re.search(r"\b\d", head[2]):
            return [text]
        raise InputError(f"{place}: a recursion is on the first parameter; define {name}(0, ...) and {name}(i+1, ...)")
    state, own = name + UPTO, _listed([_AT, *others])
    known = scope.definitions.get(state)
    if not successor:
        if isinstance(scope.definitions.get(name), Definition):
            raise InputError(f"{place}: {name!r} already has a meaning; choose another name")
        start = _Body(scope, body, place, others).rewritten(None)
        return [f"{state}[0]({own}) := {start}", f"{name}({own}) := {state}[{_AT}]({own})"]
    position = successor[1] or successor[2]
    if not isinstance(known, Definition) or known.step or ", ".join(known.parameters) != own or position in others:
        raise InputError(f"{place}: define {name}(0) first, with the same further parameters, and {name}(i+1) once")
    step = _Body(scope, body, place, [position, *others], known).rewritten(position)
    return [f"{state}[t+1]({own}) := if {_AT} <= t then {state}[t]({own}) else ({step})"]


def unfinished(state: Definition) -> str:
    name = state.name.removesuffix(UPTO)
    start, step = ("[0]", "[t+1]") if name == state.name else ("(0)", "(i+1)")
    return f"{name}{start} is defined, but {name}{step} is not"


def _listed(parameters: Sequence[str]) -> str:
    return ", ".join(_OWN_T if own == "t" else own for own in parameters)


def _is_open(scope: Scope, name: str) -> bool:
    """Whether the name stands for a recursion, or uses one, that still lacks a step."""
    upto = scope.definitions.get(name + UPTO)
    return isinstance(upto, Definition) and upto.unfinished() is not None


def _for_steps(scope: Scope, name: str, parameters: Sequence[str], body: str, place: str) -> list[str]:
    """An ordinary definition that uses an open recursion gets a second form, for the steps to use."""
    if not any(_is_open(scope, called) for called in re.findall(rf"({_NAME})\s*\(", body)):
        return []
    return [f"{name}{UPTO}[t]({_listed(parameters)}) := {_Body(scope, body, place, parameters).rewritten('')}"]


class _Body:
    """The right side of a definition. It is read as it stands first, so that errors point at the author's words."""

    def __init__(
        self, scope: Scope, text: str, place: str, parameters: Sequence[str], state: Definition | None = None
    ) -> None:
        self.scope, self.text, self.parameters = scope, text, frozenset(parameters)
        self.reader, self.tree = Reader(scope, text, place, ()), parse(text, "whole", place).children[0]
        self.reader.read(self.tree, self.parameters, state.body.sort if state else None)

    def rewritten(self, position: str | None) -> str:
        """With the variable `position` as t, and open recursions read in round t. A start, with None, reads none."""
        text = self.text
        edits = self._edits(self.tree, self.parameters, position)
        for token, new in sorted(edits, key=lambda edit: edit[0].start_pos or 0, reverse=True):
            text = text[: token.start_pos] + new + text[token.end_pos :]
        return text

    def _edits(self, node: Any, bound: frozenset[str], position: str | None) -> Iterator[tuple[Token, str]]:
        if node is None or isinstance(node, Token):
            return
        parts = node.children
        if node.data in ("quantified", "binder"):
            names = parts[1].children if node.data == "quantified" else [parts[2]]
            yield from ((name, _OWN_T) for name in names if name == "t")
            yield from self._edits(parts[-1], bound.union(names), "" if position in names else position)
            parts = parts[:-1]
        elif node.data == "name" and parts[1] is None and parts[0] in bound and parts[0] in (position, "t"):
            yield parts[0], "t" if parts[0] == position else _OWN_T
        elif node.data == "call" and _is_open(self.scope, name := parts[0]):
            if position is None:
                raise self.reader.error(name, f"the recursion behind {name} lacks a step, so only a step can use it")
            if position and self._is_ahead(parts[2], position):
                raise self.reader.error(name, f"while its recursion is being defined, {name} ends at {position}")
            yield name, f"{name}{UPTO}[t]"
        for part in parts:
            yield from self._edits(part, bound, position)

    def _is_ahead(self, argument: Any, position: str) -> bool:
        written = "".join(self.text[argument.meta.start_pos : argument.meta.end_pos].split())
        return bool(re.fullmatch(rf"{position}\+[1-9]\d*|[1-9]\d*\+{position}", written))
