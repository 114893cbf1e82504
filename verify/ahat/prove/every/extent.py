"""A model's padding and loops when n is not known."""

import ast

from ahat.derive.ratios import NotARatio, Ratios
from ahat.errors import Undecided
from ahat.expressions.expression import Expression
from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, POSITION
from ahat.logic.terms import Op, Term, intern
from ahat.transformer.model import Transformer

SHORTEST = 3  # shorter words are full of special cases, and are left to the prover for one length


def size(name: str) -> Term:
    """A whole number from 0 on, about which only the hypotheses say more."""
    return intern(Op.SIZE, (), name)


class _Loosely(Ratios):
    """Logarithms, roots and powers are any number from 0 on. What is proved for all of those is proved for them."""

    def other(self, node: ast.expr) -> tuple[Term, Term]:
        match node:
            case ast.Call(ast.Name("clog2"), [argument]):
                self.of(argument)
            case ast.Call(ast.Name("isqrt"), [argument]):
                self.count(argument)
            case ast.BinOp(base, ast.Pow(), exponent):
                self.count(base)
                self.count(exponent)
            case _:
                raise NotARatio
        return size(f"{ast.unparse(node)} at {[term.serial for term in self.variables.values()]}"), ONE

    def count(self, node: ast.expr) -> Term:
        a, b = self.of(node)
        self.needs += [build.at_most(build.ZERO, a), build.is_zero(build.modulo(a, b))]
        return build.floor_divide(a, b)


class OpenExtent:
    """`last` and `rounds` are N and the number of rounds, as far as the `hypotheses` fix them."""

    def __init__(self, model: Transformer, tag: str) -> None:
        self.model = model
        self.last, self.rounds = size(f"N{tag}"), size(f"rounds{tag}")
        # Each with what it is about. If one is false for some n, the model has no run at that length.
        self.needs: list[tuple[Expression, Term]] = []
        padding, loops = (self._read(expression, {"n": LENGTH}) for expression in (model.padding, model.loops))
        for expression in model.position.values():
            self._read(expression, {"i": POSITION, "N": self.last})
        last = build.add(LENGTH, build.const(int(model.eos is not None)), padding)
        self.sizes = {self.last: last, self.rounds: loops}
        self.hypotheses = [build.equal(*pair) for pair in self.sizes.items()]

    def at(self, n: int) -> dict[str, int]:
        extent = self.model.extent(n)
        return {self.last.data: extent.last, self.rounds.data: extent.loops}

    def _read(self, expression: Expression, variables: dict[str, Term]) -> Term:
        ratios = _Loosely(variables)
        try:
            term = ratios.of(expression.tree)[0] if "i" in variables else ratios.count(expression.tree)
        except NotARatio:
            raise Undecided(f"{expression.place}: {expression.text!r} is beyond the rules") from None
        self.needs.append((expression, build.all_of(ratios.needs)))
        return term
