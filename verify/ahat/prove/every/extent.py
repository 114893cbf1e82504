"""A model's padding and loops when n is not known."""

import ast

from ahat.derive.ratios import NotARatio, Ratios
from ahat.errors import Undecided
from ahat.kernel.expression import Expression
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

    opaque: dict[Term, ast.expr]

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
        own = size(f"{ast.unparse(node)} at {[term.serial for term in self.variables.values()]}")
        self.opaque[own] = node
        return own, ONE

    def count(self, node: ast.expr) -> Term:
        a, b = self.of(node)
        self.needs += [build.at_most(build.ZERO, a), build.is_zero(build.modulo(a, b))]
        return build.floor_divide(a, b)


class OpenExtent:
    """`last` and `rounds` are N and each loop's number of rounds, as far as the `hypotheses` fix them."""

    def __init__(self, model: Transformer, tag: str) -> None:
        self.model = model
        self.last, self.rounds = size(f"N{tag}"), {place: size(f"rounds{tag} of {place}") for place in model.repeats}
        # Any one round of each loop. Only loops inside each other run at once, so those alone need different ones.
        self.clocks = {place: size("t" + "'" * len(model.nodes[place].around)) for place in model.repeats}
        self.opaque: dict[Term, ast.expr] = {}  # the sizes that stand for a logarithm, root or power
        # Each with what it is about. If one is false for some n, the model has no run at that length.
        self.needs: list[tuple[Expression, Term]] = []
        padding = self._read(model.padding, {"n": LENGTH})
        counts = {place: repeat.count for place, repeat in model.repeats.items()}
        loops = {place: self._read(count, {"n": LENGTH}) for place, count in ({"loop": model.loops} | counts).items()}
        for expression in model.position.values():
            self._read(expression, {"i": POSITION, "N": self.last, "n": LENGTH})
        last = build.add(LENGTH, build.const(int(model.eos is not None)), padding)
        self.sizes = {self.last: last} | {own: loops[place] for place, own in self.rounds.items()}
        self.hypotheses = [build.equal(*pair) for pair in self.sizes.items()]
        self.hypotheses += map(build.positive, self.clocks.values())

    def require_at_most(self, count: Expression, bound: Expression) -> None:
        """From `SHORTEST` on."""
        within = build.at_most(*(self._read(own, {"n": LENGTH}) for own in (count, bound)))
        self.needs.append((bound, build.implies(build.at_most(build.const(SHORTEST), LENGTH), within)))

    def at(self, n: int) -> dict[str, int]:
        """In the first round of each loop."""
        extent = self.model.extent(n)
        rounds = {own.data: extent.rounds[place] for place, own in self.rounds.items()}
        return {self.last.data: extent.last} | rounds | {clock.data: 1 for clock in self.clocks.values()}

    def _read(self, expression: Expression, variables: dict[str, Term]) -> Term:
        ratios = _Loosely(variables)
        ratios.opaque = self.opaque
        try:
            term = ratios.of(expression.tree)[0] if "i" in variables else ratios.count(expression.tree)
        except NotARatio:
            raise Undecided(f"{expression.place}: {expression.text!r} is beyond the rules") from None
        self.needs.append((expression, build.all_of(ratios.needs)))
        return term
