"""What a sublayer reads on a grid."""

from collections.abc import Mapping

from flint import fmpq

from ahat.derive import piecewise
from ahat.derive.piecewise import Oracle, Value, flatten, lift
from ahat.kernel.exact import Real, Surd, reciprocal, sign, sqrt, total
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import Layer
from ahat.logic import build
from ahat.logic.terms import Op, Term

BOUNDS = (256, 16, 2)  # to try, for the entries that vary
FACTORS = Grid(8, floating=True)


def rounded(value: Value, grid: Grid) -> Value:
    return lift(lambda leaf: build.rounded(leaf, grid), value)


def merely_scaled(sublayer: Layer, group: Mapping[str, Value], grid: Grid, oracle: Oracle) -> dict[str, Value]:
    """Those entries of a normalised list that come out as a multiple of what was read, whatever the others are.

    Lemma: let c·x be on a fixed grid. If the norm's factor is within d of c, and d·|x| is less than half a step, x is
    normalised and rounded to c·x. The factor varies that little where constants make up nearly all of the length.
    """
    constants = {name: x.data for name, x in group.items() if isinstance(x, Term) and x.op is Op.CONST}
    least = total(x * x for x in constants.values())
    varying = [x for name, x in group.items() if name not in constants]
    if grid.floating or not varying or not sign(least):
        return {}

    def factor(square: Real) -> Real:
        return sqrt(sublayer.square_length * reciprocal(square))

    c = FACTORS.round(factor(least))
    assert not isinstance(c, Surd)

    def is_unchanged(size: Real, bound: int) -> bool:
        ends = (factor(square) - c for square in (least, least + len(varying) * bound**2))
        return all(sign(fmpq(1, 2 << grid.bits) - side * end * size) > 0 for end in ends for side in (1, -1))

    bound = next((bound for bound in BOUNDS if is_unchanged(bound, bound)), None)
    if bound is None or not all(oracle(_is_within(x, bound)) for x in varying):
        return {}
    # Every channel is on the grid, and so is a sum of their whole multiples.
    whole = [name for name in group if all((c * weight).q == 1 for weight in sublayer.read[name].values())]
    return {x: piecewise.scale(c, group[x]) for x in whole if x not in constants or is_unchanged(constants[x], bound)}


def _is_within(value: Value, bound: int) -> Term:
    def leaf(term: Term) -> Term:
        return build.all_of(build.at_most(build.scale(side, term), build.const(bound)) for side in (1, -1))

    return flatten(value, leaf)
