"""Any one word, in the logic: its length and letters, arithmetic, and the meaning of formulas."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from pysmt.typing import BOOL, INT, REAL

from ahat.kernel.errors import Undecided
from ahat.kernel.expression import IRRATIONAL
from ahat.kernel.formulas import BINDERS, QUANTIFIERS, Definition, Expr
from ahat.kernel.meaning import SIGNS
from ahat.kernel.rules import logic as terms
from ahat.kernel.rules.logic import Logic, M, Node, between, choose, equal, less, linear, real, shifted, variable
from ahat.kernel.weights import Value

Stream = Mapping[str, Callable[[Node], Node]]  # each channel's value at a position
Assignment = Mapping[str, Node]


class Words:
    def __init__(self, logic: Logic, alphabet: Sequence[str]) -> None:
        """The facts here are all that is known of the built-in functions.

        A product of reals is a function too, so that a solver meets a polynomial only where a lemma cites `times`.
        """
        self.logic, self.alphabet = logic, alphabet
        self.needs: list[Node] = []  # for the expressions read so far to have a value
        self.last: Node = None  # N
        self._named: dict[Any, str] = {}
        a, b, x, y = variable("a"), variable("b"), variable("x", REAL), variable("y", REAL)
        self.n = logic.declare("n", [], INT)
        letter = logic.declare("letter", [a], INT)
        is_index = between(0, letter, len(alphabet) - 1)
        logic.assume("letter", [a], M.Ite(between(1, a, self.n), is_index, equal(letter, -1)))
        logic.define("times", [x, y], M.Times(x, y))
        r = logic.declare("inverse", [x], REAL)
        logic.assume("inverse", [x], M.Ite(equal(x, 0), equal(r, 0), equal(M.Times(x, r), 1)))
        r = logic.declare("inverse root", [x], REAL)
        logic.assume("inverse root", [x], M.Implies(less(0, x), M.And(less(0, r), equal(M.Times(M.Times(r, r), x), 1))))
        q, r = logic.declare("//", [a, b], INT), logic.declare("%", [a, b], INT)
        is_remainder = M.Or(between(0, r, shifted(b, -1)), between(shifted(b, 1), r, 0))
        divided = M.And(equal(a, M.Plus(M.Times(b, q), r)), is_remainder)
        logic.assume("//", [a, b], M.Ite(equal(b, 0), M.And(equal(q, 0), equal(r, 0)), divided))
        lower = logic.declare("bit", [a, b], BOOL), logic.apply("bit", logic.apply("//", a, 2), shifted(b, -1))
        odd = M.Ite(equal(b, 1), equal(logic.apply("%", a, 2), 1), lower[1])
        logic.assume("bit", [a, b], M.Iff(lower[0], M.And(less(-1, a), less(0, b), odd)))
        for name, xs in (("clog2", [a]), ("isqrt", [a]), ("**", [a, b])):
            logic.assume(name, xs, M.LE(M.Int(0), logic.declare(name, xs, INT)))

    def times(self, a: Any, b: Any) -> Node:
        a, b = terms.alike(a, b)
        is_plain = a.get_type() == INT or a.is_constant() or b.is_constant()
        return M.Times(a, b) if is_plain else self.logic.apply("times", a, b)

    def over(self, a: Any, b: Any) -> Node:
        """a/b, and 0 where b is 0."""
        b = real(b)
        is_known = b.is_constant() and b.constant_value()
        return self.times(a, 1 / b.constant_value() if is_known else self.logic.apply("inverse", b))

    def unit(self, xs: Sequence[Node], square_length: Any = 1) -> list[Node]:
        """The vector at a squared length. Zero stays zero, whatever the scale is there."""
        scale = self.logic.apply("inverse root", self.over(self.square(xs), square_length))
        return [self.times(x, scale) for x in xs]

    def square(self, xs: Sequence[Node]) -> Node:
        return linear((1, self.times(real(x), x)) for x in xs)

    def is_token(self, token: str, p: Node) -> Node:
        return equal(self.logic.apply("letter", p), self.alphabet.index(token))

    def expression(self, node: ast.expr, at: Assignment) -> Node:
        """Of a model's padding, rounds or position embedding. It is right wherever all the `needs` hold."""
        match node:
            case ast.Name(op) | ast.Call(ast.Name(op)) if op in IRRATIONAL:
                raise Undecided(f"the kernel has no rule for {op}")
            case ast.Constant(value):
                return terms.number(value)
            case ast.Name(name):
                return at[name]
            case ast.UnaryOp(symbol, operand):
                return linear([(-1 if isinstance(symbol, ast.USub) else 1, self.expression(operand, at))])
            case ast.Call(ast.Name(op), operands):
                args = [self.expression(operand, at) for operand in operands]
            case ast.BinOp(left, symbol, right):
                op, args = _SYMBOLS[type(symbol)], [self.expression(left, at), self.expression(right, at)]
        if op in ("/", "//", "%"):
            self.needs.append(M.Not(equal(args[1], 0)))
        if op == "**" and args[1].is_int_constant() and 0 <= args[1].constant_value() <= 16:
            return reduce(self.times, [args[0]] * args[1].constant_value(), M.Int(1))
        if op in ("//", "%", "**", "clog2", "isqrt") and any(x.get_type() != INT for x in args):
            raise Undecided(f"the kernel has no rule for {op} of a fraction")
        if op == "**" and args[0].simplify() is M.Int(-1):
            return choose(equal(self.logic.apply("%", args[1], 2), 0), 1, -1)
        if op in ("**", "clog2", "isqrt"):
            self.needs += [less(-1, x) for x in args if op != "clog2"]
            return self.logic.apply(op, *args)
        return reduce(lambda a, b: self._binary(op, a, b), args)

    def _binary(self, op: str, a: Node, b: Node) -> Node:
        match op:
            case "+" | "-":
                return linear([(1, a), (1 if op == "+" else -1, b)])
            case "*" | "/":
                return self.times(a, b) if op == "*" else self.over(a, b)
            case "min" | "max":
                return choose(less(a, b), *((a, b) if op == "min" else (b, a)))
        return self.logic.apply(op, a, b)

    def term(self, e: Expr, at: Assignment, stream: Stream) -> Node:
        """Of a formula or a term. `at` gives the variables that the text does not bind."""
        op = e.op
        if op in QUANTIFIERS or op in BINDERS:
            return self._binder(e, at, stream)
        args = [self.term(arg, at, stream) for arg in e.args]
        match op:
            case "number" | "truth":
                return M.Int(e.data) if op == "number" else M.Bool(bool(e.data))
            case "variable" | "n" | "N":
                return at[e.data] if op == "variable" else self.n if op == "n" else self.last
            case "letter":
                return self.logic.apply("letter", *args)
            case "token":
                return self.is_token(self.alphabet[e.data[1]], *args)
            case "compare":
                return M.Or({-1: less(*args), 0: equal(*args), 1: less(*args[::-1])}[sign] for sign in SIGNS[e.data])
            case "add":
                return linear(zip(e.data, args, strict=True))
            case "not" | "and" | "or":
                return M.Not(*args) if op == "not" else M.And(args) if op == "and" else M.Or(args)
            case "implies" | "iff":
                return M.Implies(M.And(args[:-1]), args[-1]) if op == "implies" else reduce(M.Iff, args)
            case "if":
                return M.Ite(*args) if e.sort == "formula" else choose(*args)
            case "call":
                return self.logic.apply(self.definition(e.data), *args)
            case "value":
                held, inside = self._decoded(e.data[0], stream, args[0]), between(e.data[1], args[0], self.last)
                return M.And(inside, held) if e.sort == "formula" else choose(inside, held, 0)
        return self._binary(op, *args)

    def _decoded(self, value: Value, stream: Stream, p: Node) -> Node:
        held = [form_at(form, stream, p) for form in value.forms]
        if value.kind == "flag":
            return less(0, held[0])
        if value.kind == "hash":
            return self.over(*held)
        return linear(enumerate(held)) if value.kind == "symbol" else held[0]

    def abstracted(self, body: Node, k: Node) -> tuple[str, list[Node]]:
        """A function of k, with the other variables on which it depends."""
        xs = [x for x in terms.variables_of(body) if x is not k]
        if (body, k) not in self._named:
            self._named[body, k] = f"body {len(self._named)}"
            self.logic.define(self._named[body, k], [*xs, k], body)
        return self._named[body, k], xs

    def _binder(self, e: Expr, at: Assignment, stream: Stream) -> Node:
        """Nothing in `at` has a bound variable in it but that variable itself, so none is captured."""
        logic, op, bound = self.logic, e.op, {name: variable(f"bound {name}") for name in e.data}
        lo, hi = [self.term(end, at, stream) for end in e.args[:-1]] or (M.Int(1), self.n)
        body = self.term(e.args[-1], {**at, **bound}, stream)
        for k in reversed(bound.values()):
            name, xs = self.abstracted(M.Not(body) if op == "forall" else body, k)
            if op in ("first", "last"):
                return choose(*logic.search(name, xs, lo, hi, op), 0)
            body = logic.search(name, xs, lo, hi)[0] if op in ("exists", "forall") else logic.total(name, xs, lo, hi)
            body = M.Not(body) if op == "forall" else body
        return less(reduce(self.times, [self.n] * len(bound)), linear([(2, body)])) if op == "most" else body

    def definition(self, own: Definition) -> str:
        """Its function. The reader has seen to it that a state's recursion is well founded."""
        if (name := f"defined {own.name}") not in self.logic.functions:
            at = {x: variable(f"parameter {x}") for x in (*own.parameters, *"t" * own.timed)}
            sort = {"formula": BOOL, "whole": INT, "real": REAL}[own.body.sort]
            applied = self.logic.declare(name, list(at.values()), sort)
            body = self.term(own.body, at, {})
            if own.step is not None:
                body = M.Ite(less(0, at["t"]), self.term(own.step, {**at, "t": shifted(at["t"], -1)}, {}), body)
            self.logic.assume(name, list(at.values()), M.Iff(applied, body) if sort == BOOL else equal(applied, body))
        return name


def form_at(form: Mapping[str, Any], stream: Stream, p: Node) -> Node:
    return real(linear((weight, stream[name](p)) for name, weight in form.items()))


_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
