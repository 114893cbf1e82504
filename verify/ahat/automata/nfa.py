"""Nondeterministic automata over characters, with anchors and lookarounds, and their subset construction.

What the rest of the text must satisfy is a set of threads, of which one must reach DONE. A thread is a node, together
with the lookarounds that it has passed and that are still open; each of those is again a set of threads, which must
succeed or must fail. The end of the text is read as one more character, EDGE, and that decides them all.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ahat.errors import InputError

MAX_NODES = 100_000
MAX_STEPS = 1_500_000

DONE = 0
EDGE = ""
# All that an anchor can tell apart: an end of the text, an ASCII word character, any other one, and the rest.
NEIGHBOURS = (EDGE, "a", "é", "-")


@dataclass(frozen=True)
class Read:
    characters: frozenset[str]
    following: int


@dataclass(frozen=True)
class Fork:
    choices: list[int]


@dataclass(frozen=True)
class Anchor:
    gaps: frozenset[tuple[str, str]]  # the pairs of NEIGHBOURS between which it holds
    following: int


@dataclass(frozen=True)
class Lookahead:
    body: int  # leads to DONE
    positive: bool
    following: int


@dataclass(frozen=True)
class Lookbehind:
    # It leads to DONE through a Fork, so that a match arrives there only with the character after it.
    body: int
    positive: bool
    following: int


Node = Read | Fork | Anchor | Lookahead | Lookbehind
Obligations = frozenset[tuple[bool, "Threads"]]
Threads = frozenset[tuple[int, Obligations]]

_NONE: Obligations = frozenset()


class State(NamedTuple):
    threads: Threads
    previous: str  # one of NEIGHBOURS
    # For each lookbehind, the attempts that began at earlier positions and are still under way.
    attempts: tuple[Threads, ...]


_DEAD = State(frozenset(), EDGE, ())


class Nfa:
    def __init__(self) -> None:
        self.nodes: list[Node] = [Fork([])]  # DONE is never looked up
        self.start = DONE
        self.anchored = False
        # Inner lookbehinds come before those that contain them, since a body is added before its node.
        self.lookbehinds: dict[int, None] = {}
        self._steps = 0
        self._successors: dict[tuple[State, str], State] = {}

    def add(self, node: Node) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"written out, it exceeds the limit of {MAX_NODES:,} symbols; use smaller counts")
        self.anchored |= isinstance(node, Anchor)
        if isinstance(node, Lookbehind):
            self.lookbehinds[node.body] = None
        self.nodes.append(node)
        return len(self.nodes) - 1

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise InputError(f"building its automaton exceeds the limit of {MAX_STEPS:,} steps; use smaller counts")

    @property
    def initial(self) -> State:
        return State(_begin(self.start), EDGE, tuple(frozenset() for _ in self.lookbehinds))

    def read(self, state: State, text: str) -> State:
        for character in text:
            if (state, character) not in self._successors:
                self._successors[state, character] = self._successor(state, character)
            state = self._successors[state, character]
        return state

    def accepts(self, state: State) -> bool:
        return (DONE, _NONE) in self._successor(state, EDGE).threads

    def _successor(self, state: State, character: str) -> State:
        if state == _DEAD:
            return _DEAD
        neighbour = _neighbour(character) if self.anchored else EDGE
        step = _Step(self, character, (state.previous, neighbour))
        attempts = []
        for body, earlier in zip(self.lookbehinds, state.attempts, strict=True):
            advanced = step.advance(earlier | _begin(body))
            step.ending_here[body] = frozenset(thread for thread in advanced if thread[0] == DONE)
            attempts.append(advanced - step.ending_here[body])
        threads = step.advance(state.threads)
        return State(threads, neighbour, tuple(attempts)) if threads else _DEAD


class _Step:
    """The reading of one character."""

    def __init__(self, nfa: Nfa, character: str, gap: tuple[str, str]) -> None:
        self.nfa, self.character, self.gap = nfa, character, gap
        # For each lookbehind, the attempts that end just before the character.
        self.ending_here: dict[int, Threads] = {}
        self.advanced: dict[Threads, Threads] = {}

    def advance(self, threads: Threads) -> Threads:
        """What is left to satisfy after the character. All obligations in `stack` already speak of that rest."""
        if threads in self.advanced:
            return self.advanced[threads]
        stack: list[tuple[int, Obligations | None]] = []
        for number, earlier in threads:
            kept: Obligations | None = _NONE
            for positive, condition in earlier:
                kept = _oblige(kept, positive, self.advance(condition))
            stack.append((number, kept))
        seen, result = set(), set()
        while stack:
            number, obligations = stack.pop()
            if obligations is None or (number, obligations) in seen:
                continue
            seen.add((number, obligations))
            self.nfa.spend(1 + len(obligations))
            if number == DONE:
                result.add((DONE, obligations))
                continue
            node = self.nfa.nodes[number]
            if isinstance(node, Read):
                if self.character in node.characters:
                    result.add((node.following, obligations))
            elif isinstance(node, Fork):
                stack += [(choice, obligations) for choice in node.choices]
            elif isinstance(node, Anchor):
                if self.gap in node.gaps:
                    stack.append((node.following, obligations))
            else:
                ahead = isinstance(node, Lookahead)
                condition = self.advance(_begin(node.body)) if ahead else self.ending_here[node.body]
                stack.append((node.following, _oblige(obligations, node.positive, condition)))
        self.advanced[threads] = frozenset(result)
        return self.advanced[threads]


def _begin(node: int) -> Threads:
    return frozenset([(node, _NONE)])


def _oblige(obligations: Obligations | None, positive: bool, condition: Threads) -> Obligations | None:
    """Adds a lookaround unless it is decided. None: one has failed."""
    if obligations is None:
        return None
    if not condition or (DONE, _NONE) in condition:
        return obligations if bool(condition) == positive else None
    return obligations | {(positive, condition)}


@cache
def _neighbour(character: str) -> str:
    if character == EDGE:
        return EDGE
    return "a" if re.match(r"(?a)\w", character) else "é" if re.match(r"\w", character) else "-"
