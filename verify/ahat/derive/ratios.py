"""A model's expressions as ratios of whole terms."""

import ast
from collections.abc import Mapping

from ahat.logic import build
from ahat.logic.build import ONE
from ahat.logic.terms import Op, Term

LARGEST_POWER = 4


class NotARatio(Exception):
    pass


class Ratios:
    def __init__(self, variables: Mapping[str, Term]) -> None:
        self.variables = variables
        self.needs: list[Term] = []  # for the expressions read so far to have a value

    def of(self, node: ast.expr) -> tuple[Term, Term]:
        """Whole terms a and b > 0 with node = a/b, wherever the node has a value."""
        times = build.multiply
        match node:
            case ast.Constant(int(number)):
                return build.const(number), ONE
            case ast.Name(name) if name in self.variables:
                return self.variables[name], ONE
            case ast.UnaryOp(symbol, operand):
                a, b = self.of(operand)
                return build.scale(-1 if isinstance(symbol, ast.USub) else 1, a), b
            case ast.Call(ast.Name("min" | "max" as name), [first, *others]):
                a, b = self.of(first)
                for c, d in map(self.of, others):
                    a, b = (build.minimum if name == "min" else build.maximum)(times(a, d), times(c, b)), times(b, d)
                return a, b
            case ast.BinOp(left, symbol, right):
                (a, b), (c, d) = self.of(left), self.of(right)
                if isinstance(symbol, ast.Div | ast.FloorDiv | ast.Mod):
                    self.needs.append(build.negate(build.is_zero(c)))
                match symbol:
                    case ast.Add() | ast.Sub():
                        join = build.add if isinstance(symbol, ast.Add) else build.subtract
                        return (join(a, c), b) if b is d else (join(times(a, d), times(c, b)), times(b, d))
                    case ast.Mult():
                        return times(a, c), times(b, d)
                    case ast.Div():
                        flip = ONE if c.lo >= 0 else build.sign_of(c)
                        return times(times(a, d), flip), times(times(b, c), flip)
                    case ast.FloorDiv():
                        return build.floor_divide(times(a, d), times(b, c)), ONE
                    case ast.Mod():
                        return build.modulo(times(a, d), times(b, c)), times(b, d)
                    case ast.Pow() if d is ONE and b is ONE and a is build.const(-1):
                        return build.linear([(-2, build.modulo(c, build.const(2)))], 1), ONE
                    case ast.Pow() if d is ONE and c.op is Op.CONST and 0 <= c.data <= LARGEST_POWER:
                        top = bottom = ONE
                        for _ in range(c.data):
                            top, bottom = times(top, a), times(bottom, b)
                        return top, bottom
        return self.other(node)

    def other(self, node: ast.expr) -> tuple[Term, Term]:
        raise NotARatio
