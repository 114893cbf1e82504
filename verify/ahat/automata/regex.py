"""Regular expressions in Python's syntax, as minimal automata.

Python's own parser reads the pattern, and its own matcher says what each character class and anchor accepts, so
neither is restated here. Only the way in which they combine is.
"""

import re
import warnings
from collections.abc import Sequence
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from ahat.automata.automaton import Automaton
from ahat.automata.nfa import DONE, EDGE, NEIGHBOURS, Anchor, Fork, Lookahead, Lookbehind, Nfa, Read
from ahat.errors import InputError, brief

MAX_DEPTH = 1000

# The parse tree has no columns, so a refused construct is looked for again in the text.
_CONSTRUCTS = (
    r"\\[0-7]{3}|(?P<GROUPREF>\\[1-9]|\(\?P=)|\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?#[^)]*\)"
    r"|(?P<GROUPREF_EXISTS>\(\?\()|(?P<ATOMIC_GROUP>\(\?>)|(?P<POSSESSIVE_REPEAT>(?:[*+?]|\{[\d,]+\})\+)"
)
_REFUSALS = {
    "GROUPREF": "a backreference is not regular; write out the alternatives",
    "GROUPREF_EXISTS": "a conditional is not supported; write out the alternatives",
    "ATOMIC_GROUP": "an atomic group is not supported; write (?:...)",
    "POSSESSIVE_REPEAT": "a possessive repeat is not supported; remove the last +",
}


def compile_regex(pattern: str, alphabet: Sequence[str]) -> Automaton:
    """Accepts a word exactly if `re.fullmatch(pattern, "".join(word))` does."""
    shown = repr(brief(pattern))
    try:
        with warnings.catch_warnings(action="ignore"):
            nfa = _Translation(pattern, alphabet).nfa
            re.compile(pattern)  # the parser alone lets some errors through
        return Automaton.from_table(alphabet, nfa.initial, nfa.read, nfa.accepts).minimal()
    except re.error as error:
        column = "" if error.pos is None else f"column {error.pos + 1}: "
        raise InputError(
            f"regex {shown}: {column}{error.msg}; the syntax is Python's, where \\ makes a symbol literal"
        ) from None
    except RecursionError:
        raise InputError(f"regex {shown}: groups are nested too deeply; flatten them") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"regex {shown}: {error}") from None


def strays(pattern: str, alphabet: Sequence[str]) -> list[str]:
    """The literal characters of a pattern that match nothing in any token; none if the pattern is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return sorted(_Translation(pattern, alphabet).strays)
    except (re.error, RecursionError, ValueError, OverflowError):
        return []


class _Translation:
    """Thompson's construction, backwards: each method is given the node that follows, and returns the one to enter."""

    def __init__(self, pattern: str, alphabet: Sequence[str]) -> None:
        self.pattern = pattern
        self.characters = set("".join(alphabet))
        if "\n" in self.characters:
            # Before a final newline `$` depends on more than its two neighbours.
            raise InputError("a token has a line break; tokens have no white space")
        self.tree = _parser.parse(pattern)
        self.nfa = Nfa()
        self.classes: dict[tuple[str, int], frozenset[str]] = {}
        self.depth = 0
        self.strays: set[str] = set()
        self.lookarounds: dict[tuple[int, int], int] = {}
        end = self.nfa.add(Read(frozenset([EDGE]), DONE))
        self.nfa.start = self.sequence(self.tree, self.tree.state.flags, end)

    def sequence(self, items: Any, flags: int, following: int) -> int:
        self.nfa.spend(1)
        for item in reversed(items.data):
            following = self.item(item, flags, following)
        return following

    def item(self, item: Any, flags: int, following: int) -> int:
        operator, argument = item
        match operator.name:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                key = (repr(item), flags)
                if key not in self.classes:
                    # Python's compiler visits each character of a range, up to U+FFFF.
                    ranges = [ends for kind, ends in argument if kind.name == "RANGE"] if operator.name == "IN" else []
                    self.nfa.spend(sum(min(high, 0xFFFF) - min(low, 0xFFFF) for low, high in ranges) // 8)
                    self.classes[key] = frozenset(filter(_matcher(item, flags).fullmatch, self.characters))
                if operator.name == "LITERAL" and not self.classes[key]:
                    self.strays.add(chr(argument))
                return self.nfa.add(Read(self.classes[key], following))
            case "AT":
                matcher = _matcher(item, flags)
                gaps = {(a, b) for a in NEIGHBOURS for b in NEIGHBOURS if matcher.match(a + b, len(a))}
                return self.nfa.add(Anchor(frozenset(gaps), following))
            case "BRANCH":
                return self.nfa.add(Fork([self.sequence(branch, flags, following) for branch in argument[1]]))
            case "FAILURE":
                return self.nfa.add(Fork([]))
            case "SUBPATTERN":
                _, added, removed, body = argument
                self.depth += 1
                if self.depth > MAX_DEPTH:
                    raise InputError(f"groups are nested deeper than the limit of {MAX_DEPTH:,}; flatten them")
                entry = self.sequence(body, _compiler._combine_flags(flags, added, removed), following)
                self.depth -= 1
                return entry
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = argument
                return self.repeat(body, least, most, flags, following)
            case "ASSERT" | "ASSERT_NOT":
                direction, body = argument
                if (id(body), flags) not in self.lookarounds:
                    self.lookarounds[id(body), flags] = self.sequence(body, flags, self.nfa.add(Fork([DONE])))
                kind = Lookahead if direction > 0 else Lookbehind
                return self.nfa.add(kind(self.lookarounds[id(body), flags], operator.name == "ASSERT", following))
        raise self.refusal(operator.name)

    def repeat(self, body: Any, least: int, most: int, flags: int, following: int) -> int:
        """Greedy or lazy: that only orders the matches."""
        entry = following
        if most == _parser.MAXREPEAT:
            fork = Fork([following])
            entry = self.nfa.add(fork)
            fork.choices.append(self.sequence(body, flags, entry))
        else:
            for _ in range(most - least):
                entry = self.nfa.add(Fork([following, self.sequence(body, flags, entry)]))
        for _ in range(least):
            entry = self.sequence(body, flags, entry)
        return entry

    def refusal(self, operator: str) -> InputError:
        comments = r"|#[^\n]*" if self.tree.state.flags & re.VERBOSE else ""
        found = (m for m in re.finditer(_CONSTRUCTS + comments, self.pattern, re.DOTALL) if m.lastgroup == operator)
        column = next((f"column {match.start() + 1}: " for match in found), "")
        return InputError(column + _REFUSALS.get(operator, f"{operator} is not supported"))


def _matcher(item: Any, flags: int) -> re.Pattern[str]:
    state = _parser.State()
    state.flags = flags
    matcher: re.Pattern[str] = _compiler.compile(_parser.SubPattern(state, [item]))
    return matcher
