"""Arithmetic on indices: integers from 0 to the last visible position."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flint import fmpq

from ahat.language.graph import Shape
from ahat.language.linear import Linear, Read, relu
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, as_flag, as_hash

if TYPE_CHECKING:
    from ahat.language.builder import Builder

# The hash of K·a has the second coordinate 1/√(K²a² + 1), and that root is within 1 of K·a. So two operands are off
# by at most 2/K, where rounding to a position allows 0.41.
K = 8


@gadget
def divmod(m: Builder, a: Hash | int, b: Hash | int, *, among: Flag | None = None) -> tuple[Hash, Hash]:
    """Quotient and remainder, read from a table that has a row at each position, or at each that has `among`."""
    a, b = as_hash(m._graph, a), as_hash(m._graph, b)
    constant = b._constant
    if constant is not None and (constant < 1 or constant.q != 1):
        raise m._graph.error(f"a divisor is a whole number from 1 up, not {constant}; for a ratio, write a / b")
    if m.mask == "none":
        if among is not None:
            raise m._graph.error('a table on flagged positions needs a causal head; declare mask="mixed"')
        return _row(m, a, _table_by_rounding(m, b))
    if constant is not None and among is None:
        multiple = m.exists(query=m.position / constant, mask="causal")
        quotient = m.count(multiple)
        return _row(m, a, (quotient, m.count(~multiple, key=quotient)))
    return _divide_in_blocks(m, a, b, among)


def _row(m: Builder, a: Hash, table: tuple[Hash, Hash]) -> tuple[Hash, Hash]:
    position = m.position
    return table if (a._scaled, a._scale) == (position._scaled, position._scale) else m.at(a, table)


def _divide_in_blocks(m: Builder, a: Hash, b: Hash, among: Flag | None) -> tuple[Hash, Hash]:
    """Rows are cut into blocks of b. Only the first row of a block is marked, since a causal model can learn that
    a block was full one position too late: the last input token does not know that it is the last."""
    rows = as_flag(m._graph, True if among is None else among)
    index = m.position if among is None else m.count(rows)
    width = 1 + m.count((index > 1) & (index <= b), among=rows)
    opens = m.exists(query=m.ratio(index - 1, width) + 1, mask="causal")
    block = m.count(opens, among=rows)
    table = block, m.count(key=block, among=rows)
    block, offset = _row(m, a, table) if among is None else m.lookup(table, query=a, key=index, among=rows, default=0)
    divisible = (offset >= b) | (offset == 0)
    return m.select(divisible, (block, m.constant(0)), (block - 1, offset))


def _table_by_rounding(m: Builder, b: Hash) -> tuple[Hash, Hash]:
    position = m.position
    exact = m.ratio(position, b if b._constant is not None else 1 + m.total(position < b))
    nearest = m.at(exact, position)
    quotient = m.select(nearest > exact, nearest - 1, nearest)
    return quotient, m.subtract(position, m.fetch(position, key=quotient, among=nearest == exact))


@gadget
def add(m: Builder, a: Hash | int, b: Hash | int) -> Hash:
    """a + b, or the last visible position if that is smaller."""
    return _round_sum(m, as_hash(m._graph, a), as_hash(m._graph, b), 1)


@gadget
def subtract(m: Builder, a: Hash | int, b: Hash | int) -> Hash:
    """a - b, or 0 if that is larger."""
    return _round_sum(m, as_hash(m._graph, a), as_hash(m._graph, b), -1)


@gadget
def multiply(m: Builder, a: Hash | int, b: Hash | int) -> Hash:
    """a·b, or the last visible position if that is smaller."""
    graph = m._graph
    a, b = as_hash(graph, a), as_hash(graph, b)
    for x, y in ((a, b), (b, a)):
        if (constant := x._constant) is not None:
            return _round(m, y * constant)
    first, second = Read.unit(*_approximate_sum(m, a, b, -1)).entries
    (distance,) = graph.compute("norm", [Shape("vector", (relu(first) + relu(-first), relu(second)))])
    d = _round(m, Hash.of(graph, [channel.form for channel in distance]))
    # Each is ε²(x² + 1)/2 but for a term in ε⁴, and 2ab = a² + b² - (a - b)².
    sa, sb, sd, s0 = (
        graph.one - _shrunk(m, second)[1] for second in (a._forms()[1], b._forms()[1], d._forms()[1], graph.one)
    )
    return _round(m, Hash(graph, *graph.normalise(sa + sb - sd - s0, s0 * 2, kind="vector")))


def _round(m: Builder, x: Hash) -> Hash:
    return m.fetch(m.position, query=x)


def _round_sum(m: Builder, a: Hash, b: Hash, sign: int) -> Hash:
    if a._aligned(b):
        return _round(m, a._plus(b, sign))
    return _round(m, Hash(m._graph, *m._graph.normalise(*_approximate_sum(m, a, b, sign), kind="vector")))


def _approximate_sum(m: Builder, a: Hash, b: Hash, sign: int) -> tuple[Linear, Linear]:
    x, y = (_shrunk(m, (operand * K)._forms()[1])[0] for operand in (a, b))
    return x + y * sign, _epsilon(m) * K


def _shrunk(m: Builder, reciprocal: Linear) -> tuple[Linear, ...]:
    """From 1/x, the hash of εx: so close to (εx, 1 - ε²x²/2) that its coordinates can be added."""
    return m._graph.normalise(_epsilon(m), reciprocal, kind="vector")


def _epsilon(m: Builder) -> Linear:
    """1/(8K·T(T + 1)), where T is the last visible position; 1/8K where T is 0."""
    tracer = m._graph.tracer
    with tracer.within(tracer.named_call("epsilon")):
        difference = m.average(m.position <= 1, among=~m.is_start) - m.average(m.position == 1)
    return difference._form * fmpq(1, 8 * K)
