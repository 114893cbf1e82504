"""Whether a text matches a regular expression, as `re.fullmatch` says, but without its exponential backtracking.

Python's own parser reads the pattern, and its own matcher says what each character class and anchor accepts.
"""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from ahat.kernel.errors import InputError, Undecided

# A sequence of matchers of one character, choices (a frozenset of threads), repeats (least, most, thread) and looks.
Thread = tuple[Any, ...]


@dataclass(frozen=True)
class Look:
    """An anchor or a lookaround: whether a thread matches from so many characters back must be as `wanted`."""

    thread: Thread
    back: int = 0
    wanted: bool = True


def matcher(item: Any, flags: int) -> re.Pattern[str]:
    """For one item of a parsed pattern."""
    state = _parser.State()
    state.flags = flags
    compiled: re.Pattern[str] = _compiler.compile(_parser.SubPattern(state, [item]))
    return compiled


def _thread(items: Any, flags: int) -> Thread:
    found: list[Any] = []
    for item in items:
        match (kind := item[0].name), item[1]:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN", _:
                found.append(matcher(item, flags))
            case "AT" | "FAILURE", _:
                found.append(Look((matcher(item, flags),)))
            case "ASSERT" | "ASSERT_NOT", (direction, body):  # a lookbehind has a fixed width
                found.append(Look(_thread(body, flags), body.getwidth()[0] if direction < 0 else 0, kind == "ASSERT"))
            case "SUBPATTERN", (_, added, removed, body):
                found += _thread(body, _compiler._combine_flags(flags, added, removed))
            case "BRANCH", (_, branches):
                found.append(frozenset(_thread(branch, flags) for branch in branches))
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, body):
                found.append((least, inf if most == _parser.MAXREPEAT else most, _thread(body, flags)))
            case _:
                raise InputError(f"a regex with {kind} is not regular")
    return tuple(found)


@lru_cache(maxsize=16)
def _parsed(pattern: str) -> Thread:
    """A leading ^ and a final $ say nothing in a full match."""
    with warnings.catch_warnings(action="ignore"):
        tree = _parser.parse(pattern)
    idle = (0, "AT_BEGINNING"), (len(tree.data) - 1, "AT_END")
    return _thread([x for k, x in enumerate(tree.data) if (k, str(x[1])) not in idle], tree.state.flags)


def matches(pattern: str, text: str) -> bool:
    return len(text) in _ends(_parsed(pattern), text, {0})


def _ends(thread: Thread, text: str, places: set[int]) -> set[int]:
    """The places in a text at which a match can end, if it begins at one of these."""
    for part in thread:
        match part if places else None:
            case re.Pattern():
                places = {found.end() for p in places if (found := part.match(text, p))}
            case frozenset():
                places = set().union(*(_ends(branch, text, places) for branch in part))
            case Look(body, back, wanted):
                places = {p for p in places if bool(p >= back and _ends(body, text, {p - back})) == wanted}
            case least, most, body:
                for _ in range(least):
                    places = _ends(body, text, places)
                new, places, count = places, set(places), least
                while new and count < most:
                    new, count = _ends(body, text, new) - places, count + 1
                    places |= new
    return places


def _unfolded(threads: Iterable[Thread]) -> frozenset[Thread]:
    """The same language, as threads that are empty or begin with a matcher."""
    seen, pending = set(), list(threads)
    while pending:
        if (thread := pending.pop()) not in seen:
            seen.add(thread)
            match thread:
                case frozenset(branches), *_:
                    pending += [branch + thread[1:] for branch in branches]
                case (least, most, body), *_:
                    again = (*body, (max(least - 1, 0), most - 1, body), *thread[1:])
                    pending += [thread[1:]] * (least == 0) + [again] * (most > 0)
                case Look(), *_:
                    raise Undecided("the kernel has no rule for a regex's anchors and lookarounds")
    return frozenset(thread for thread in seen if not thread or isinstance(thread[0], re.Pattern))


def is_automaton_of(pattern: str, automaton: Any) -> bool:
    """Rule of regexes: no word leads to an accepting state unless it leads to a finished thread, and the reverse."""
    seen, pending = set(), [(automaton.start, _unfolded([_parsed(pattern)]))]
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
