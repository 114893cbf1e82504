"""A wide feed-forward sublayer on finite values, as arrays with an axis for each scrutinee.

Its outputs become functions of one new scrutinee, which numbers the combinations that they take. So a product table
stays as large as what it multiplies, however many channels spell that out.
"""

from collections.abc import Mapping, Sequence
from math import gcd, lcm, prod
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ahat.derive.piecewise import Value, cases, leaves, scrutinees
from ahat.kernel.exact import Surd
from ahat.kernel.weights import FeedForward, Form
from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.logic.trees import Split

FEWEST_UNITS = 64
MOST_SCRUTINEES, MOST_CELLS, MOST_ROWS = 8, 1 << 20, 2048


class Table(NamedTuple):
    """What a sublayer adds to each channel. For those that are `summed`, what the channel then holds."""

    values: dict[str, Value]
    summed: set[str]


class Scaled(NamedTuple):
    """whole/scale, where no entry of `whole` is larger in size than `bound`."""

    whole: NDArray[Any]
    scale: int
    bound: int


def _whole_type(bound: int) -> Any:
    """Python's own integers where no machine type is wide enough."""
    return np.min_scalar_type(-bound - 1)


def _spread(value: Value, axes: Sequence[Term]) -> Scaled:
    numbers = [fmpq(leaf.data) for leaf in leaves(value)]
    scale = lcm(*(int(x.q) for x in numbers))
    bound = max(abs(int(x * scale)) for x in numbers)
    own = scrutinees(value)
    done: dict[tuple[Value, int], Any] = {}

    def visit(node: Value, depth: int) -> Any:
        if (node, depth) not in done:
            if depth == len(axes):
                assert isinstance(node, Term)
                done[node, depth] = int(node.data * scale)
            elif isinstance(node, Split) and node.question is axes[depth]:
                done[node, depth] = [visit(branch, depth + 1) for branch in node.branches]
            else:
                done[node, depth] = [visit(node, depth + 1)] * (_size(axes[depth]) if axes[depth] in own else 1)
        return done[node, depth]

    return Scaled(np.array(visit(value, 0), dtype=_whole_type(bound)), scale, bound)


def _size(scrutinee: Term) -> int:
    return int(scrutinee.hi - scrutinee.lo) + 1


def _apply(form: Form, values: Mapping[str, Scaled], axes: int) -> Scaled:
    weights = {name: (int(x.p), int(x.q) * values[name].scale) for name, x in form.items() if values[name].bound}
    scale = lcm(*(bottom // gcd(top, bottom) for top, bottom in weights.values()))
    factors = {name: top * scale // bottom for name, (top, bottom) in weights.items()}
    bound = sum(abs(factor) * values[name].bound for name, factor in factors.items())
    kind = _whole_type(bound)
    # Summands on the same axes are added first, while they are small.
    by_shape: dict[tuple[int, ...], NDArray[Any]] = {}
    for name, factor in factors.items():
        if factor:
            summand = values[name].whole.astype(kind) * factor
            by_shape[summand.shape] = by_shape[summand.shape] + summand if summand.shape in by_shape else summand
    return Scaled(sum(sorted(by_shape.values(), key=np.size), np.zeros((1,) * axes, dtype=kind)), scale, bound)


class _Units(dict[str, Scaled]):
    """The hidden units of one output, which are dropped before the next."""

    def __init__(self, forms: Mapping[str, Form], z: Mapping[str, Scaled], axes: int) -> None:
        super().__init__()
        self.forms, self.z, self.axes = forms, z, axes

    def __missing__(self, unit: str) -> Scaled:
        before = _apply(self.forms[unit], self.z, self.axes)
        self[unit] = before._replace(whole=np.maximum(before.whole, 0))
        return self[unit]


def wide_table(sublayer: FeedForward, z: Mapping[str, Value], before: Mapping[str, Value]) -> Table | None:
    """None if this rule does not apply.

    The new scrutinee hides how an output relates to what was read. So where a channel held a function of the same axes
    `before`, as one that is being cleared does, the table has the sum.
    """
    if len(sublayer.hidden) < FEWEST_UNITS or not sublayer.write:
        return None
    if not all(map(_is_rational, z.values())):
        return None
    axes = sorted(set().union(*map(scrutinees, z.values())), key=lambda scrutinee: scrutinee.serial)
    shape = tuple(map(_size, axes))
    if not 1 < len(axes) <= MOST_SCRUTINEES or prod(shape) > MOST_CELLS:
        return None
    read = {name: _spread(value, axes) for name, value in z.items()}
    held = {name: before[name] for name in sublayer.write if name in before}
    summed = {name for name, x in held.items() if set() < scrutinees(x) <= {*axes} and _is_rational(x)}

    def output(channel: str) -> Scaled:
        added = _apply(sublayer.write[channel], _Units(sublayer.hidden, read, len(axes)), len(axes))
        if channel not in summed:
            return added
        return _apply({"old": fmpq(1), "new": fmpq(1)}, {"old": _spread(held[channel], axes), "new": added}, len(axes))

    outputs = list(map(output, sublayer.write))
    table = np.stack([np.broadcast_to(own.whole, shape).ravel() for own in outputs], axis=1)
    if table.dtype == object:
        return None
    # Rows are numbered as they first occur, so a sublayer that is run again negated has the same scrutinee.
    first: dict[bytes, int] = {}
    starts = [first.setdefault(row.tobytes(), k) for k, row in enumerate(table)]
    if len(first) > MOST_ROWS:
        return None
    codes = {start: build.const(code) for code, start in enumerate(first.values())}
    level = [codes[start] for start in starts]
    for scrutinee, size in zip(reversed(axes), reversed(shape), strict=True):
        level = [build.switch(scrutinee, level[k : k + size]) for k in range(0, len(level), size)]
    columns = table[list(codes)].T.tolist()
    values = {
        channel: cases(level[0], [build.const(fmpq(x, own.scale)) for x in column].__getitem__)
        for channel, own, column in zip(sublayer.write, outputs, columns, strict=True)
    }
    return Table(values, summed)


def _is_rational(value: Value) -> bool:
    return all(x.op is Op.CONST and not isinstance(x.data, Surd) for x in leaves(value))
