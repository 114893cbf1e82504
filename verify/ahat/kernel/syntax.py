"""The grammar of formulas, terms and definitions."""

from functools import cache, lru_cache

from lark import Lark, Token, Tree, UnexpectedInput

from ahat.kernel.errors import InputError, worded

MAX_LENGTH = 100_000
MAX_DEPTH = 120

# Formulas and terms share one set of rules, since a bracket may open either. `formulas.py` tells them apart.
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


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", start=["whole", "definition"], propagate_positions=True)


@lru_cache(maxsize=4096)  # the claims about a model all read its definitions
def parse(text: str, start: str, place: str) -> Tree[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{place}: the limit is {MAX_LENGTH:,} characters")
    try:
        tree = _parser().parse(text, start=start)
    except UnexpectedInput as error:
        raise InputError(worded("this is not a formula", place, text, error)) from None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise InputError(f"{place}: the nesting is deeper than the limit of {MAX_DEPTH}")
    return tree
