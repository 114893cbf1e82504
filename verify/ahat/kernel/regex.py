"""Whether a text matches a regular expression, as `re.fullmatch` says, but without its exponential backtracking.

Python's own parser reads the pattern, and its own matcher says what each character class and anchor accepts.
"""

import re
import warnings
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from ahat.kernel.errors import InputError, Undecided


def matcher(item: Any, flags: int) -> re.Pattern[str]:
    """For one item of a parsed pattern."""
    state = _parser.State()
    state.flags = flags
    compiled: re.Pattern[str] = _compiler.compile(_parser.SubPattern(state, [item]))
    return compiled


@lru_cache(maxsize=16)
def _parsed(pattern: str) -> tuple[Any, dict[tuple[int, int], re.Pattern[str]]]:
    """The parse tree, and room for the matchers of its items."""
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(pattern), {}


def matches(pattern: str, text: str) -> bool:
    tree, matchers = _parsed(pattern)

    def ends(items: Any, flags: int, reached: set[int]) -> set[int]:
        """The places in the text at which a match of some items can end, if it begins at one of these."""
        for item in items.data:
            reached = reached and step(item, flags, reached)
        return reached

    def step(item: Any, flags: int, starts: set[int]) -> set[int]:
        kind, argument = item[0].name, item[1]
        match kind:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN" | "AT" | "FAILURE":
                if (id(item), flags) not in matchers:
                    matchers[id(item), flags] = matcher(item, flags)
                return {found.end() for p in starts if (found := matchers[id(item), flags].match(text, p))}
            case "BRANCH":
                return set().union(*(ends(branch, flags, starts) for branch in argument[1]))
            case "SUBPATTERN":
                return ends(argument[3], _compiler._combine_flags(flags, *argument[1:3]), starts)
            case "ASSERT" | "ASSERT_NOT":
                direction, body = argument
                back = body.getwidth()[0] if direction < 0 else 0  # a lookbehind has a fixed width
                return {p for p in starts if bool(p >= back and ends(body, flags, {p - back})) == (kind == "ASSERT")}
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = argument
                for _ in range(least):
                    starts = ends(body, flags, starts)
                reached, count = set(starts), least
                while starts and (count < most or most == _parser.MAXREPEAT):
                    starts, count = ends(body, flags, starts) - reached, count + 1
                    reached |= starts
                return reached
        raise InputError(f"regex {pattern!r}: {kind} is not regular")

    return len(text) in ends(tree, tree.state.flags, {0})


def _threads(items: Any, flags: int) -> tuple[Any, ...]:
    """A pattern as a sequence of matchers of one character, choices (a frozenset) and repeats (least, most, body)."""
    found: list[Any] = []
    for item in items:
        kind, argument = item[0].name, item[1]
        if kind == "SUBPATTERN":
            found += _threads(argument[3], _compiler._combine_flags(flags, *argument[1:3]))
        elif kind == "BRANCH":
            found.append(frozenset(_threads(branch, flags) for branch in argument[1]))
        elif kind in ("MAX_REPEAT", "MIN_REPEAT"):
            found.append(
                (argument[0], inf if argument[1] == _parser.MAXREPEAT else argument[1], _threads(argument[2], flags))
            )
        elif kind in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            found.append(matcher(item, flags))
        else:
            raise Undecided("the kernel has no rule for a regex's anchors and lookarounds")
    return tuple(found)


def _unfolded(threads: Iterable[tuple[Any, ...]]) -> frozenset[tuple[Any, ...]]:
    """The same language, as threads that are empty or begin with a matcher."""
    seen, pending = set(), list(threads)
    while pending:
        if (thread := pending.pop()) not in seen:
            seen.add(thread)
            if thread and isinstance(thread[0], frozenset):
                pending += [branch + thread[1:] for branch in thread[0]]
            elif thread and isinstance(thread[0], tuple):
                (least, most, body), rest = thread[0], thread[1:]
                pending += [rest] * (least == 0) + [(*body, (max(least - 1, 0), most - 1, body), *rest)] * (most > 0)
    return frozenset(thread for thread in seen if not thread or isinstance(thread[0], re.Pattern))


def is_automaton_of(pattern: str, automaton: Any) -> bool:
    """Rule of regexes: no word leads to an accepting state unless it leads to a finished thread, and the reverse."""
    tree = _parsed(pattern)[0]
    items = [
        x
        for k, x in enumerate(tree.data)
        if (k, str(x[1])) not in ((0, "AT_BEGINNING"), (len(tree.data) - 1, "AT_END"))
    ]
    seen, pending = set(), [(automaton.start, _unfolded([_threads(items, tree.state.flags)]))]
    while pending:
        if (pair := pending.pop()) not in seen:
            seen.add(pair)
            if (pair[0] in automaton.accepting) != (() in pair[1]):
                return False
            for token, target in zip(automaton.alphabet, automaton.transitions[pair[0]], strict=True):
                threads = pair[1]
                for character in token:
                    threads = _unfolded(own[1:] for own in threads if own and own[0].fullmatch(character))
                pending.append((target, threads))
    return True
