"""A regular expression as a nondeterministic automaton over characters, and its subset construction.

Python's own parser reads the pattern, and its own matcher says what each character class and anchor accepts, so
neither is restated here. Only the way in which they combine is.

What the rest of the text must satisfy is a set of threads, of which one must reach DONE. A thread is a node, together
with the lookarounds that it has passed and that are still open; each of those is again a set of threads, which must
succeed or must fail. The end of the text is read as one more character, EDGE, and that decides them all.
"""

import re
from functools import cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, Literal, NamedTuple

from ahat.errors import InputError
from ahat.kernel.regex import matcher

MAX_NODES = 100_000
MAX_STEPS = 1_500_000
MAX_DEPTH = 1000

DONE = 0
EDGE = ""

Kind = Literal["fork", "read", "anchor", "ahead", "behind"]
Obligations = frozenset[tuple[bool, "Threads"]]
Threads = frozenset[tuple[int, Obligations]]

_NONE: Obligations = frozenset()


class Unsupported(Exception):
    """Its argument is the parser's name for a construct."""


class Node(NamedTuple):
    kind: Kind
    test: Any  # a matcher; for a lookaround, whether it is positive, and its body, which leads to DONE
    following: list[int]


class State(NamedTuple):
    threads: Threads
    previous: str  # a character, as far as an anchor can tell it from others
    # For each lookbehind, the attempts that began at earlier positions and are still under way.
    attempts: tuple[Threads, ...]


_DEAD = State(frozenset(), EDGE, ())


class Nfa:
    def __init__(self, pattern: str) -> None:
        self.nodes = [Node("fork", None, [])]  # DONE
        self.literals: dict[re.Pattern[str], str] = {}  # each by its matcher
        self._matchers: dict[tuple[str, int], re.Pattern[str]] = {}
        # The bodies of lookarounds. Inner ones come before those that contain them.
        self._bodies: dict[tuple[Kind, int, int], int] = {}
        self._steps = self._depth = 0
        tree = _parser.parse(pattern)
        start = self._sequence(tree, tree.state.flags, self._add("read", re.compile(EDGE), DONE))
        self._anchored = any(node.kind == "anchor" for node in self.nodes)
        self._lookbehinds = [body for (kind, *_), body in self._bodies.items() if kind == "behind"]
        self._successor = cache(self._after)
        self.initial = State(_begin(start), EDGE, (frozenset(),) * len(self._lookbehinds))

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise InputError(f"building its automaton exceeds the limit of {MAX_STEPS:,} steps; use smaller counts")

    # Thompson's construction, backwards: each method is given the node that follows, and returns the one to enter.

    def _add(self, kind: Kind, test: object, *following: int) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"written out, it exceeds the limit of {MAX_NODES:,} symbols; use smaller counts")
        self.nodes.append(Node(kind, test, list(following)))
        return len(self.nodes) - 1

    def _sequence(self, items: Any, flags: int, following: int) -> int:
        self._spend(1)
        for item in reversed(items.data):
            following = self._item(item, flags, following)
        return following

    def _item(self, item: Any, flags: int, following: int) -> int:
        operator, argument = item[0].name, item[1]
        match operator:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN" | "AT" | "FAILURE":
                if (key := (repr(item), flags)) not in self._matchers:
                    # Python's compiler visits each character of a range, up to U+FFFF.
                    ranges = [ends for kind, ends in argument if kind.name == "RANGE"] if operator == "IN" else []
                    self._spend(sum(min(high, 0xFFFF) - min(low, 0xFFFF) for low, high in ranges) // 8)
                    self._matchers[key] = matcher(item, flags)
                if operator == "LITERAL":
                    self.literals[self._matchers[key]] = chr(argument)
                return self._add("anchor" if operator == "AT" else "read", self._matchers[key], following)
            case "BRANCH":
                return self._add("fork", None, *(self._sequence(branch, flags, following) for branch in argument[1]))
            case "SUBPATTERN":
                _, added, removed, body = argument
                self._depth += 1
                if self._depth > MAX_DEPTH:
                    raise InputError(f"groups are nested deeper than the limit of {MAX_DEPTH:,}; flatten them")
                entry = self._sequence(body, _compiler._combine_flags(flags, added, removed), following)
                self._depth -= 1
                return entry
            case "MAX_REPEAT" | "MIN_REPEAT":  # greedy or lazy: that only orders the matches
                (least, most, body), entry = argument, following
                if most == _parser.MAXREPEAT:
                    entry, most = self._add("fork", None, following), least
                    self.nodes[entry].following.append(self._sequence(body, flags, entry))
                for _ in range(most - least):
                    entry = self._add("fork", None, following, self._sequence(body, flags, entry))
                for _ in range(least):
                    entry = self._sequence(body, flags, entry)
                return entry
            case "ASSERT" | "ASSERT_NOT":
                side: Kind = "ahead" if argument[0] > 0 else "behind"
                if (own := (side, id(argument[1]), flags)) not in self._bodies:
                    # Through a fork, so that a match arrives at DONE only with the character after it.
                    self._bodies[own] = self._sequence(argument[1], flags, self._add("fork", None, DONE))
                return self._add(side, (operator == "ASSERT", self._bodies[own]), following)
        raise Unsupported(operator)

    # The subset construction

    def read(self, state: State, text: str) -> State:
        for character in text:
            state = self._successor(state, character)
        return state

    def accepts(self, state: State) -> bool:
        return (DONE, _NONE) in self._successor(state, EDGE).threads

    def _after(self, state: State, character: str) -> State:
        ending_here: dict[int, Threads] = {}  # for each lookbehind, the attempts that end just before the character
        known: dict[Threads, Threads] = {}

        def advance(threads: Threads) -> Threads:
            """What is left to satisfy after the character. All obligations in `stack` already speak of that rest."""
            if threads in known:
                return known[threads]
            stack: list[tuple[int, Obligations | None]] = []
            for number, earlier in threads:
                kept: Obligations | None = _NONE
                for positive, condition in earlier:
                    kept = _oblige(kept, positive, advance(condition))
                stack.append((number, kept))
            seen, result = set(), set()
            while stack:
                number, obligations = stack.pop()
                if obligations is None or (number, obligations) in seen:
                    continue
                seen.add((number, obligations))
                self._spend(1 + len(obligations))
                kind, test, following = self.nodes[number]
                if number == DONE:
                    result.add((DONE, obligations))
                elif kind == "read":
                    if test.fullmatch(character):
                        result.add((following[0], obligations))
                elif kind in ("ahead", "behind"):
                    positive, body = test
                    condition = advance(_begin(body)) if kind == "ahead" else ending_here[body]
                    stack.append((following[0], _oblige(obligations, positive, condition)))
                elif kind == "fork" or test.match(state.previous + character, len(state.previous)):
                    stack += [(choice, obligations) for choice in following]
            return known.setdefault(threads, frozenset(result))

        if state == _DEAD:
            return _DEAD
        attempts = []
        for body, earlier in zip(self._lookbehinds, state.attempts, strict=True):
            advanced = advance(earlier | _begin(body))
            ending_here[body] = frozenset(thread for thread in advanced if thread[0] == DONE)
            attempts.append(advanced - ending_here[body])
        threads = advance(state.threads)
        return State(threads, _neighbour(character) if self._anchored else EDGE, tuple(attempts)) if threads else _DEAD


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
    """All that an anchor can tell apart: an ASCII word character, any other one, and the rest."""
    return "a" if re.match(r"(?a)\w", character) else "é" if re.match(r"\w", character) else "-"
