"""Whether a text matches a regular expression, as `re.fullmatch` says, but without its exponential backtracking.

Python's own parser reads the pattern, and its own matcher says what each character class and anchor accepts.
"""

import re
import warnings
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from ahat.kernel.errors import InputError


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
