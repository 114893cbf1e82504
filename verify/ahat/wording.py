"""The friendly form of what the kernel only names: where a text is faulty, its likely mend, and how a number looks.

This is loaded with the package, so it imports the kernel's other modules only when it has something to say.
"""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from ahat.errors import brief, spelt_out, suggest
from ahat.kernel.errors import WORDINGS

if TYPE_CHECKING:
    from lark import Token, UnexpectedInput

    from ahat.kernel.exact import Real
    from ahat.kernel.expression import Expression
    from ahat.kernel.formulas import Scope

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


def install() -> None:
    WORDINGS.update(
        {
            "a formula is faulty": _pointed_at,
            "this is not a formula": _not_a_formula,
            "a name is unknown": _unknown_name,
            "a token is not in the alphabet": lambda x, known: f"{x!r} is not in the alphabet; {suggest(x, known)}",
            "this cannot bind a variable": lambda x, known: f"{x!r} cannot bind a variable; {suggest(x, known)}",
            "this is not an expression": _not_an_expression,
            "an expression cannot have this": _not_allowed,
            "an irrational number": _show,
        }
    )


def _pointed_at(place: str, text: str, offset: int, problem: str) -> str:
    line_start = text.rfind("\n", 0, offset) + 1
    line = f"line {text.count(chr(10), 0, offset) + 1}, " if "\n" in text.strip() else ""
    start = max(line_start, offset - 60)
    excerpt = text[start : offset + 40].splitlines()[0] if text[start:].strip() else ""
    pointer = f"\n  {excerpt}\n  {' ' * (offset - start)}^" if excerpt.strip() else ""
    return f"{place}, {line}column {offset - line_start + 1}: {problem}{pointer}"


def _not_a_formula(place: str, text: str, error: UnexpectedInput) -> str:
    from lark import UnexpectedToken

    if isinstance(error, UnexpectedToken):
        ended = error.token.type == "$END"
        offset = len(text.rstrip()) if ended else error.token.start_pos or 0
        found = "the text ends too soon" if ended else f"unexpected {error.token.value[:40]!r}"
        problem = f"{found}; {_mend(text, offset) or _expectation(error.token, error.accepts or error.expected)}"
    else:
        offset = error.pos_in_stream or 0
        problem = _mend(text, offset) or f"unexpected {spelt_out(text[offset])}"
    return _pointed_at(place, text, offset, problem)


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


def _unknown_name(name: str, bare: bool, variables: list[str], scope: Scope) -> str:
    from ahat.kernel.formulas import ARITY, BINDERS, CONSTANTS

    if name in ARITY:
        return f"{name} takes {ARITY[name]} argument(s)"
    if name in scope.values:
        return f"write this as {name}(p)"
    if name in BINDERS:
        return f"{name} binds a variable, as in {name}(i: Q_a(i))"
    if bare and len(name) <= 2:
        return f"the variable {name!r} is not bound; begin with 'exists {name}.' or the like"
    known = [*variables, *scope.definitions, *scope.values, *CONSTANTS, *ARITY]
    return f"unknown name {name!r}; {suggest(name, [*known, *(f'Q_{token}' for token in scope.alphabet)])}"


def _grammar(expression: Expression) -> str:
    from ahat.kernel.expression import FUNCTIONS

    return f"use whole numbers, {', '.join(expression.variables)}, + - * / // % **, brackets, {', '.join(FUNCTIONS)}"


def _not_an_expression(expression: Expression, error: SyntaxError | ValueError) -> str:
    if not isinstance(error, SyntaxError):
        return f"this is not plain text; {_grammar(expression)}"
    column = f" at column {error.offset}" if error.offset else ""
    return f"{error.msg}{column}; {_grammar(expression)}"


def _not_allowed(expression: Expression, node: ast.expr) -> str:
    from ahat.kernel.expression import FUNCTIONS

    match node:
        case ast.Name(name):
            return f"unknown variable {name!r}; the variables here are {' and '.join(expression.variables)}"
        case ast.Call(ast.Name(name)) if name not in FUNCTIONS:
            return f"unknown function {name!r}; {suggest(name, FUNCTIONS)}"
        case ast.Call(ast.Name(name), keywords=[]):
            return f"{name} takes {'two or more arguments' if name in ('min', 'max') else 'one argument'}"
        case ast.Constant(float()):
            return "decimals are not allowed; write a fraction such as 1/2"
        case ast.BinOp(op=ast.BitXor()):
            return "^ is not allowed; write ** for a power"
    return f"{brief(ast.get_source_segment(expression.text.strip(), node))!r} is not allowed; {_grammar(expression)}"


def _show(x: Real, depth: int = 3) -> str:
    """The exact form, cut short where nesting would make it unreadable."""
    from flint import fmpq

    from ahat.kernel.exact import Surd

    if not depth or not isinstance(x, Surd):
        return str(x) if depth else "…"
    parts = []
    for (radicand, powers), c in sorted(x.terms.items(), key=lambda term: term[0][0])[:8]:
        shown = [f"√{radicand}"] if radicand > 1 else []
        for atom, halves in powers:
            base = "π" if atom.function == "pi" else f"{atom.function}({_show(atom.value, depth - 1)})"
            shown.append(base if halves == 2 else f"{base}^({fmpq(halves, 2)})")
        if abs(c.p) != 1 or not shown:
            shown.insert(0, str(abs(c.p)))
        parts.append(("- " if c < 0 else "+ ") + "·".join(shown) + (f"/{c.q}" if c.q != 1 else ""))
    text = " ".join(parts) + (" + …" if len(x.terms) > 8 else "")
    return text[2:] if text[0] == "+" else "-" + text[2:]
