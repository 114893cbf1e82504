"""The grammar of formulas, terms and definitions, and its error messages."""

from functools import cache, lru_cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from ahat.errors import InputError, spelt_out

MAX_LENGTH = 100_000
MAX_DEPTH = 120

# Formulas and terms share one set of rules, since a bracket may open either. `formula.py` tells them apart.
# A quantifier reaches as far right as it can because the parser prefers shifting to reducing.
GRAMMAR = r"""
whole: iff
definition: NAME ["[" iff "]"] ["(" names ")"] ":=" iff

?iff: implies ("<->" implies)*
?implies: or_ ("->" or_)*
?or_: and_ ("or" and_)*
?and_: unary ("and" unary)*
?unary: compare
    | "not" unary -> not_
    | quantifier names "." iff -> quantified
    | "if" iff "then" iff "else" iff -> if_
?compare: sum (COMPARISON sum)?
?sum: product ((PLUS | MINUS) product)*
?product: signed (TIMES signed)*
?signed: atom | MINUS signed -> negative
?atom: NUMBER -> number
    | "(" iff ")"
    | TOKEN_TEST "(" iff ")" -> token_test
    | NAME ["[" iff "]"] -> name
    | NAME ["[" iff "]"] "(" iff ("," iff)* ")" -> call
    | NAME ["[" iff "]"] "(" NAME ["in" sum ".." sum] ":" iff ")" -> binder
!quantifier: "exists" | "forall" | "most"
names: NAME ("," NAME)*

TOKEN_TEST.2: /Q_\S[^\s(]*/ | /Q\s*\[\s*("([^"\\]|\\.)*"|'[^']*')\s*\]/
NAME: /[^\W\d][\w']*/
NUMBER: /[0-9]+/
COMPARISON: /<=|>=|!=|=|<(?!->)|>/
PLUS: "+"
MINUS: /-(?!>)/
TIMES: "*" | "//" | "/" | "%"
%ignore /[\s\ufeff]+/
"""

Node = Tree[Token]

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


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", start=["whole", "definition"], propagate_positions=True)


def error_at(place: str, text: str, offset: int, problem: str) -> InputError:
    line_start = text.rfind("\n", 0, offset) + 1
    line = f"line {text.count(chr(10), 0, offset) + 1}, " if "\n" in text.strip() else ""
    start = max(line_start, offset - 60)
    excerpt = text[start : offset + 40].splitlines()[0] if text[start:].strip() else ""
    pointer = f"\n  {excerpt}\n  {' ' * (offset - start)}^" if excerpt.strip() else ""
    return InputError(f"{place}, {line}column {offset - line_start + 1}: {problem}{pointer}")


@lru_cache(maxsize=4096)  # the claims about a model all read its definitions
def parse(text: str, start: str, place: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{place}: the limit is {MAX_LENGTH:,} characters")
    try:
        tree = _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        offset = error.pos_in_stream or 0
        raise error_at(place, text, offset, _mend(text, offset) or f"unexpected {spelt_out(text[offset])}") from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        offset = len(text.rstrip()) if ended else error.token.start_pos or 0
        found = "the text ends too soon" if ended else f"unexpected {error.token.value[:40]!r}"
        mend = _mend(text, offset) or _expectation(error.token, error.accepts or error.expected)
        raise error_at(place, text, offset, f"{found}; {mend}") from None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise InputError(f"{place}: the nesting is deeper than the limit of {MAX_DEPTH}")
    return tree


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
