"""Regular expressions in Python's syntax, as minimal automata."""

import re
import warnings
from collections.abc import Sequence
from re import _parser

from ahat.automata.automaton import Automaton
from ahat.automata.nfa import Nfa, Unsupported
from ahat.errors import InputError, brief, located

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
    with located(f"regex {brief(pattern)!r}"):
        if "\n" in "".join(alphabet):
            # Before a final newline `$` depends on more than its two neighbours.
            raise InputError("a token has a line break; tokens have no white space")
        try:
            nfa = _read(pattern)
            return Automaton.from_table(alphabet, nfa.initial, nfa.read, nfa.accepts).minimal()
        except RecursionError:
            raise InputError("groups are nested too deeply; flatten them") from None


def strays(pattern: str, alphabet: Sequence[str]) -> list[str]:
    """The literal characters of a pattern that match nothing in any token; none if the pattern is refused."""
    try:
        return sorted(
            {own for matcher, own in _read(pattern).literals.items() if not any(map(matcher.search, alphabet))}
        )
    except (InputError, RecursionError):
        return []


def _read(pattern: str) -> Nfa:
    with warnings.catch_warnings(action="ignore"):
        try:
            nfa = Nfa(pattern)
            re.compile(pattern)  # the parser alone lets some errors through
        except re.error as error:
            column = "" if error.pos is None else f"column {error.pos + 1}: "
            raise InputError(f"{column}{error.msg}; the syntax is Python's, where \\ makes a symbol literal") from None
        except Unsupported as error:
            operator, comments = str(error), r"|#[^\n]*" * bool(_parser.parse(pattern).state.flags & re.VERBOSE)
            found = (m for m in re.finditer(_CONSTRUCTS + comments, pattern, re.DOTALL) if m.lastgroup == operator)
            column = next((f"column {match.start() + 1}: " for match in found), "")
            raise InputError(column + _REFUSALS.get(operator, f"{operator} is not supported")) from None
        except (ValueError, OverflowError) as error:
            raise InputError(str(error)) from None
    return nfa
