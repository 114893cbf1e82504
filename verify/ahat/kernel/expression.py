"""The exact arithmetic in which a model states its position embedding, padding, loops and the like."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from flint import fmpq

from ahat.kernel.errors import InputError, Undecided, brief, worded
from ahat.kernel.exact import Real, Surd, by_value, reciprocal, sign, sqrt, transcendental
from ahat.kernel.exact.rounding import floor

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_IRRATIONAL_POWER = 16
MAX_BITS = 2**17  # of any numerator or denominator, also on the way to the result
_TOO_DEEP = f"operations are nested deeper than the limit of {MAX_DEPTH}"

Evaluator = Callable[[Mapping[str, int]], Real]


class _Undefined(ArithmeticError):
    """An operation has no value. The message says why."""


class _TooLarge(_Undefined):
    def __init__(self) -> None:
        super().__init__(f"a number exceeds the limit of {MAX_BITS} bits")


@dataclass(frozen=True)
class Expression:
    """Python's syntax over the real numbers.

    `tree` holds only whole constants, the variables, `pi`, unary + and -, the binary + - * / // % **, and calls of
    `min` and `max` (two or more arguments) and of the other `FUNCTIONS` (one).
    """

    text: str
    variables: tuple[str, ...] = field(compare=False)
    place: str = field(compare=False)
    tree: ast.expr = field(init=False, compare=False, repr=False)
    # The values of those nodes of the tree that have a rational one and name no variable.
    constants: dict[ast.expr, fmpq] = field(default_factory=dict, init=False, compare=False, repr=False)
    _evaluate: Evaluator = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tree", self._parse())
        object.__setattr__(self, "_evaluate", self._translate(self.tree, 1))

    def __reduce__(self) -> tuple[type["Expression"], tuple[str, tuple[str, ...], str]]:
        return Expression, (self.text, self.variables, self.place)

    def __str__(self) -> str:
        return self.text

    @property
    def constant(self) -> fmpq | None:
        return self.constants.get(self.tree)

    def value(self, **variables: int) -> fmpq | Surd:
        """The exact value. Variables that the expression does not use only show in error messages."""
        try:
            result = self._evaluate(variables)
        except ZeroDivisionError:
            raise self.error("division by zero", variables) from None
        except _Undefined as error:
            raise self.error(str(error), variables) from None
        return fmpq(result) if isinstance(result, int) else result

    def whole(self, **variables: int) -> int:
        result = self.value(**variables)
        if isinstance(result, Surd) or result.q != 1:
            raise self.error(f"{brief(result)} is not a whole number; round it with //", variables)
        if result < 0:
            raise self.error(f"{brief(result)} is negative; write max(0, ...)", variables)
        return int(result.p)

    def error(self, problem: str, variables: Mapping[str, int] | None = None) -> InputError:
        at = " at " + ", ".join(f"{name} = {value}" for name, value in variables.items()) if variables else ""
        return InputError(f"{self.place}: in {brief(self.text)!r}{at}: {problem}")

    def _parse(self) -> ast.expr:
        if len(self.text) > MAX_LENGTH:
            raise self.error(f"an expression is limited to {MAX_LENGTH} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text.strip(), mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise self.error(worded("this is not an expression", self, error)) from None
        except (RecursionError, MemoryError):
            raise self.error(_TOO_DEEP) from None

    def _translate(self, node: ast.expr, depth: int) -> Evaluator:
        if depth > MAX_DEPTH:
            raise self.error(_TOO_DEEP)
        operation: Callable[..., Real]
        match node:
            case ast.Constant(int(number)) if not isinstance(number, bool):
                return self._fold(node, number)
            case ast.Name(name) if name in self.variables:
                return lambda variables: operator.index(variables[name])
            case ast.Name("pi"):
                return lambda _: transcendental.PI
            case ast.UnaryOp(prefix, operand) if type(prefix) in _SIGNS:
                operation, operands = _SIGNS[type(prefix)], [operand]
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                operation, operands = _OPERATORS[type(symbol)], [left, right]
            case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as operands, []):
                operation = FUNCTIONS[name]
            case ast.Call(ast.Name(name), [_] as operands, []) if name in FUNCTIONS.keys() - {"min", "max"}:
                operation = FUNCTIONS[name]
            case _:
                raise self.error(worded("an expression cannot have this", self, node))
        evaluate = _apply(operation, [self._translate(operand, depth + 1) for operand in operands])
        if not all(operand in self.constants for operand in operands):
            return evaluate
        try:
            return self._fold(node, evaluate({}))
        except _TooLarge as error:
            raise self.error(str(error)) from None
        except (ArithmeticError, Undecided):
            # It is raised again on evaluation, where the message can name n.
            return evaluate

    def _fold(self, node: ast.expr, number: Real) -> Evaluator:
        if not isinstance(number, Surd):
            self.constants[node] = fmpq(number)
        return lambda _: number


def _bits(x: Real) -> int:
    if isinstance(x, Surd):
        return len(x.terms) + max(_bits(c) + radicand.bit_length() for (radicand, _), c in x.terms.items())
    return x.bit_length() if isinstance(x, int) else int(x.height_bits())


def _apply(operation: Callable[..., Real], operands: list[Evaluator]) -> Evaluator:
    if len(operands) == 1:
        return lambda variables: operation(operands[0](variables))
    if len(operands) > 2:
        return lambda variables: operation(*[operand(variables) for operand in operands])
    left, right = operands

    def binary(variables: Mapping[str, int]) -> Real:
        result = operation(left(variables), right(variables))
        if _bits(result) > MAX_BITS:
            raise _TooLarge
        return result

    return binary


def _whole(x: Real, role: str) -> int:
    if isinstance(x, int):
        return x
    if sign(x - (whole := floor(x))):
        raise _Undefined(f"{role} must be whole, not {brief(x)}; round it with //")
    return whole


def _divide(x: Real, y: Real) -> Real:
    return fmpq(x, y) if isinstance(x, int) and isinstance(y, int) else x * reciprocal(y)


def _floor_divide(x: Real, y: Real) -> int:
    return x // y if isinstance(x, int) and isinstance(y, int) else floor(_divide(x, y))


def _modulo(x: Real, y: Real) -> Real:
    return x % y if isinstance(x, int) and isinstance(y, int) else x - y * _floor_divide(x, y)


def _power(base: Real, exponent: Real) -> Real:
    k = _whole(exponent, "an exponent")
    if isinstance(base, Surd):
        if abs(k) > MAX_IRRATIONAL_POWER:
            raise _Undefined(f"an irrational number's exponent is limited to {MAX_IRRATIONAL_POWER}; use exp and log")
        return math.prod([base if k > 0 else reciprocal(base)] * abs(k))
    if _bits(base) <= 1 and abs(k) > 2:
        # Powers of -1, 0 and 1 depend only on the exponent's sign and parity.
        k = (2 - k % 2) * (1 if k > 0 else -1)
    if (_bits(base) - 1) * abs(k) > MAX_BITS:
        raise _TooLarge
    # FLINT is much faster than `int` at large powers.
    result: Real = base**k if 0 <= k <= 64 else fmpq(base) ** abs(k)
    return result if k >= 0 else _divide(1, result)


def _checked(function: Callable[[Real], Real], name: str, least_sign: int) -> Callable[[Real], Real]:
    def checked(x: Real) -> Real:
        if (side := sign(x)) < least_sign:
            raise _Undefined(f"{name} of the negative number {brief(x * fmpq(1))}" if side else f"{name} of 0")
        return function(x)

    return checked


_SIGNS: dict[type[ast.unaryop], Callable[..., Real]] = {ast.UAdd: lambda x: x, ast.USub: operator.neg}
_OPERATORS: dict[type[ast.operator], Callable[..., Real]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.FloorDiv: _floor_divide,
    ast.Mod: _modulo,
    ast.Pow: _power,
}
FUNCTIONS: dict[str, Callable[..., Real]] = {
    "min": lambda *xs: min(xs, key=by_value),
    "max": lambda *xs: max(xs, key=by_value),
    "isqrt": _checked(lambda x: math.isqrt(_whole(x, "the argument of isqrt")), "isqrt", 0),
    "clog2": lambda x: max(-floor(-x) - 1, 0).bit_length(),
    "sqrt": _checked(sqrt, "sqrt", 0),
    "log": _checked(transcendental.log, "log", 1),
    "exp": transcendental.exp,
    "sin": transcendental.sin,
    "cos": transcendental.cos,
}
IRRATIONAL = ("pi", "sqrt", "log", "exp", "sin", "cos")
