"""The exact arithmetic in which a model states its position embedding, padding and loops."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from flint import fmpq

from ahat.kernel.errors import InputError, brief, suggest

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_BITS = 2**17  # of any numerator or denominator, also on the way to the result

# Whole numbers stay `int` where they can, since that is several times faster.
Number = int | fmpq
Evaluator = Callable[[Mapping[str, int]], Number]


class _Undefined(ArithmeticError):
    """An operation has no value. The message says why."""


class _TooLarge(_Undefined):
    def __init__(self) -> None:
        super().__init__(f"a number exceeds the limit of {MAX_BITS} bits")


@dataclass(frozen=True)
class Expression:
    """Python's syntax over the rationals.

    `tree` holds only whole constants, the variables, unary + and -, the binary + - * / // % **, and calls of `min` and
    `max` (two or more arguments), `isqrt` and `clog2`.
    """

    text: str
    variables: tuple[str, ...] = field(compare=False)
    place: str = field(compare=False)
    tree: ast.expr = field(init=False, compare=False, repr=False)
    # The values of those nodes of the tree that have one and name no variable.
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

    def value(self, **variables: int) -> fmpq:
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
        if result.q != 1:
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
        except SyntaxError as error:
            column = f" at column {error.offset}" if error.offset else ""
            raise self.error(f"{error.msg}{column}; {self._grammar()}") from None
        except ValueError:
            raise self.error(f"this is not plain text; {self._grammar()}") from None
        except (RecursionError, MemoryError):
            raise self.error(_TOO_DEEP) from None

    def _grammar(self) -> str:
        return f"use whole numbers, {', '.join(self.variables)}, + - * / // % **, brackets, {', '.join(_FUNCTIONS)}"

    def _translate(self, node: ast.expr, depth: int) -> Evaluator:
        if depth > MAX_DEPTH:
            raise self.error(_TOO_DEEP)
        operation: Callable[..., Number]
        match node:
            case ast.Constant(int(number)) if not isinstance(number, bool):
                return self._fold(node, number)
            case ast.Name(name) if name in self.variables:
                return lambda variables: operator.index(variables[name])
            case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
                operation, operands = _SIGNS[type(sign)], [operand]
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                operation, operands = _OPERATORS[type(symbol)], [left, right]
            case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
                operation = _FUNCTIONS[name]
                if name in ("min", "max") and len(operands) < 2:
                    raise self.error(f"{name} takes two or more arguments")
                if name not in ("min", "max") and len(operands) != 1:
                    raise self.error(f"{name} takes one argument")
            case _:
                raise self.error(self._refusal(node))
        evaluate = _apply(operation, [self._translate(operand, depth + 1) for operand in operands])
        if not all(operand in self.constants for operand in operands):
            return evaluate
        try:
            return self._fold(node, evaluate({}))
        except _TooLarge as error:
            raise self.error(str(error)) from None
        except ArithmeticError:
            # It is raised again on evaluation, where the message can name n.
            return evaluate

    def _fold(self, node: ast.expr, number: Number) -> Evaluator:
        self.constants[node] = fmpq(number)
        return lambda _: number

    def _refusal(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"unknown variable {name!r}; the variables here are {' and '.join(self.variables)}"
            case ast.Call(ast.Name(name)) if name not in _FUNCTIONS:
                return f"unknown function {name!r}; {suggest(name, _FUNCTIONS)}"
            case ast.Constant(float()):
                return "decimals are not allowed; write a fraction such as 1/2"
            case ast.BinOp(op=ast.BitXor()):
                return "^ is not allowed; write ** for a power"
        return f"{brief(ast.get_source_segment(self.text.strip(), node))!r} is not allowed; {self._grammar()}"


_TOO_DEEP = f"operations are nested deeper than the limit of {MAX_DEPTH}"


def _bits(x: Number) -> int:
    return x.bit_length() if isinstance(x, int) else int(x.height_bits())


def _apply(operation: Callable[..., Number], operands: list[Evaluator]) -> Evaluator:
    if len(operands) == 1:
        (only,) = operands
        return lambda variables: operation(only(variables))
    if len(operands) > 2:
        return lambda variables: operation(*[operand(variables) for operand in operands])
    left, right = operands

    def binary(variables: Mapping[str, int]) -> Number:
        result = operation(left(variables), right(variables))
        if _bits(result) > MAX_BITS:
            raise _TooLarge
        return result

    return binary


def _whole(x: Number, role: str) -> int:
    if isinstance(x, int):
        return x
    if x.q != 1:
        raise _Undefined(f"{role} must be whole, not {brief(x)}; round it with //")
    return int(x.p)


def _divide(x: Number, y: Number) -> fmpq:
    return fmpq(x, y) if isinstance(x, int) and isinstance(y, int) else fmpq(x) / y


def _floor_divide(x: Number, y: Number) -> int:
    return x // y if isinstance(x, int) and isinstance(y, int) else int(_divide(x, y).floor())


def _modulo(x: Number, y: Number) -> Number:
    return x % y if isinstance(x, int) and isinstance(y, int) else x - y * _floor_divide(x, y)


def _power(base: Number, exponent: Number) -> Number:
    k = _whole(exponent, "an exponent")
    if _bits(base) <= 1 and abs(k) > 2:
        # Powers of -1, 0 and 1 depend only on the exponent's sign and parity.
        k = (2 - k % 2) * (1 if k > 0 else -1)
    if (_bits(base) - 1) * abs(k) > MAX_BITS:
        raise _TooLarge
    # FLINT is much faster than `int` at large powers.
    result: Number = base**k if 0 <= k <= 64 else fmpq(base) ** abs(k)
    return result if k >= 0 else _divide(1, result)


def _isqrt(x: Number) -> int:
    if x < 0:
        raise _Undefined(f"isqrt of the negative number {brief(fmpq(x))}")
    return math.isqrt(_whole(x, "the argument of isqrt"))


def _clog2(x: Number) -> int:
    return 0 if x <= 1 else (-_floor_divide(-x, 1) - 1).bit_length()


_SIGNS: dict[type[ast.unaryop], Callable[..., Number]] = {ast.UAdd: operator.pos, ast.USub: operator.neg}
_OPERATORS: dict[type[ast.operator], Callable[..., Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.FloorDiv: _floor_divide,
    ast.Mod: _modulo,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Number]] = {"min": min, "max": max, "isqrt": _isqrt, "clog2": _clog2}
