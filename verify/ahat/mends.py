"""Says how to mend a syntax error in a formula."""

from collections.abc import Iterator
from contextlib import contextmanager

from lark import Token, UnexpectedCharacters, UnexpectedToken

from ahat.errors import InputError, spelt_out
from ahat.kernel.syntax import error_at

_MENDS = {
    "==": "write = for equality",
    "=>": "write -> for implication",
    "<=>": "write <-> for equivalence",
    "<>": "write != for inequality",
    "**": "there are no powers; multiply instead",
    **dict.fromkeys(("&", "∧"), "write 'and'"),
    **dict.fromkeys(("|", "∨"), "write 'or'"),
    **dict.fromkeys(("!", "~", "¬"), "write 'not'"),
    "∃": "write exists",
    "∀": "write forall",
    "≤": "write <=",
    "≥": "write >=",
    "≠": "write !=",
    **dict.fromkeys("→⇒⟹", "write ->"),
    **dict.fromkeys("↔⇔⟺", "write <->"),
    **dict.fromkeys("−–—", "this dash is not the plain one; write -"),
    **dict.fromkeys("·×∗", "write *"),
    **dict.fromkeys("\"'“”‘’", 'name a token as Q_a(i) or Q["&"](i), with straight quotes'),
}


@contextmanager
def mended(text: str, place: str) -> Iterator[None]:
    """Adds the likely mend to a syntax error in a text that is read inside."""
    try:
        yield
    except InputError as refusal:
        error = refusal.__cause__
        if isinstance(error, UnexpectedCharacters):
            offset = error.pos_in_stream or 0
            problem = _mend(text, offset) or f"unexpected {spelt_out(text[offset])}"
        elif isinstance(error, UnexpectedToken):
            ended = error.token.type == "$END"
            offset = len(text.rstrip()) if ended else error.token.start_pos or 0
            found = "the text ends too soon" if ended else f"unexpected {error.token.value[:40]!r}"
            problem = f"{found}; {_mend(text, offset) or _expectation(error.token, error.accepts or error.expected)}"
        else:
            raise
        raise error_at(place, text, offset, problem) from None


def _mend(text: str, offset: int) -> str | None:
    for symbol, mend in _MENDS.items():
        if any(text.startswith(symbol, offset - back) for back in range(min(len(symbol), offset + 1))):
            return mend
    return None


def _expectation(found: Token, expected: set[str]) -> str:
    if found.type == "COMPARISON" and "AND" in expected:
        return "comparisons do not chain, so join two with 'and'"
    if found.lower() in ("and", "or") and "AND" in expected:
        return f"write '{found.lower()}' in small letters"
    if found.type == "DOT" and "AND" in expected:
        return "there are no decimals, so write a fraction such as 1/2"
    for terminal, mend in (
        ("NUMBER", "expected a formula or a term"),
        ("DOT", "expected '.' after a quantifier's variable, as in 'exists i. Q_a(i)'"),
        ("THEN", "expected 'then'"),
        ("ELSE", "expected 'else'"),
        ("RPAR", "expected ')' or an operator"),
        ("RSQB", "expected ']'"),
        ("NAME", "expected a name"),
        ("AND", "expected an operator such as 'and', or the end"),
        ("LPAR", "expected '('"),
    ):
        if terminal in expected:
            return mend
    return "see docs/formulas.md for the syntax"
