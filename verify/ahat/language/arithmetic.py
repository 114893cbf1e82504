"""Arithmetic on indices: whole numbers from 0 to the last visible position."""

from flint import fmpq

from ahat.language.graph import Shape
from ahat.language.linear import Linear, Read, relu
from ahat.language.retrieval import Retrieval
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, as_flag, as_hash

# The hash of K·a has the second coordinate 1/√(K²a² + 1), and that root is within 1 of K·a. So two operands are off
# by at most 2/K, where rounding to a position allows 0.41.
K = 8


class Arithmetic(Retrieval):
    @gadget
    def divmod(self, a: Hash | int, b: Hash | int, *, among: Flag | None = None) -> tuple[Hash, Hash]:
        """Quotient and remainder, read from a table that has a row at each position, or at each that has `among`."""
        a, b = as_hash(self._graph, a), as_hash(self._graph, b)
        constant = b._constant
        if constant is not None and (constant < 1 or constant.q != 1):
            raise self._graph.error(f"a divisor is a whole number from 1 up, not {constant}; for a ratio, write a / b")
        if self.mask == "none":
            if among is not None:
                raise self._graph.error('a table on flagged positions needs a causal head; declare mask="mixed"')
            return self._row(a, self._table_by_rounding(b))
        if constant is not None and among is None:
            multiple = self.exists(query=self.position / constant, mask="causal")
            quotient = self.count(multiple)
            return self._row(a, (quotient, self.count(~multiple, key=quotient)))
        return self._divide_in_blocks(a, b, among)

    def _row(self, a: Hash, table: tuple[Hash, Hash]) -> tuple[Hash, Hash]:
        position = self.position
        return table if (a._scaled, a._scale) == (position._scaled, position._scale) else self.at(a, table)

    def _divide_in_blocks(self, a: Hash, b: Hash, among: Flag | None) -> tuple[Hash, Hash]:
        """Rows are cut into blocks of b. Only the first row of a block is marked, since a causal model can learn that
        a block was full one position too late: the last input token does not know that it is the last."""
        rows = as_flag(self._graph, True if among is None else among)
        index = self.position if among is None else self.count(rows)
        width = 1 + self.count((index > 1) & (index <= b), among=rows)
        opens = self.exists(query=self.ratio(index - 1, width) + 1, mask="causal")
        block = self.count(opens, among=rows)
        table = block, self.count(key=block, among=rows)
        block, offset = (
            self._row(a, table) if among is None else self.lookup(table, query=a, key=index, among=rows, default=0)
        )
        whole = (offset >= b) | (offset == 0)
        return self.select(whole, (block, self.constant(0)), (block - 1, offset))

    def _table_by_rounding(self, b: Hash) -> tuple[Hash, Hash]:
        position = self.position
        exact = self.ratio(position, b if b._constant is not None else 1 + self.total(position < b))
        nearest = self.at(exact, position)
        quotient = self.select(nearest > exact, nearest - 1, nearest)
        return quotient, self.subtract(position, self.fetch(position, key=quotient, among=nearest == exact))

    @gadget
    def add(self, a: Hash | int, b: Hash | int) -> Hash:
        """a + b, or the last visible position if that is smaller."""
        return self._round_sum(as_hash(self._graph, a), as_hash(self._graph, b), 1)

    @gadget
    def subtract(self, a: Hash | int, b: Hash | int) -> Hash:
        """a - b, or 0 if that is larger."""
        return self._round_sum(as_hash(self._graph, a), as_hash(self._graph, b), -1)

    @gadget
    def multiply(self, a: Hash | int, b: Hash | int) -> Hash:
        """a·b, or the last visible position if that is smaller."""
        graph = self._graph
        a, b = as_hash(graph, a), as_hash(graph, b)
        for x, y in ((a, b), (b, a)):
            if (constant := x._constant) is not None:
                return self._round(y * constant)
        first, second = Read.unit(*self._approximate_sum(a, b, -1)).entries
        (distance,) = graph.compute("norm", [Shape("vector", (relu(first) + relu(-first), relu(second)))])
        d = self._round(Hash(graph, *(channel.form for channel in distance)))
        # Each is ε²(x² + 1)/2 but for a term in ε⁴, and 2ab = a² + b² - (a - b)².
        sa, sb, sd, s0 = (
            graph.one - self._shrunk(second)[1] for second in (a._forms()[1], b._forms()[1], d._forms()[1], graph.one)
        )
        return self._round(Hash(graph, *graph.normalise(sa + sb - sd - s0, s0 * 2, kind="vector")))

    def _round(self, x: Hash) -> Hash:
        return self.fetch(self.position, query=x)

    def _round_sum(self, a: Hash, b: Hash, sign: int) -> Hash:
        if a._aligned(b):
            return self._round(a._plus(b, sign))
        return self._round(Hash(self._graph, *self._graph.normalise(*self._approximate_sum(a, b, sign), kind="vector")))

    def _approximate_sum(self, a: Hash, b: Hash, sign: int) -> tuple[Linear, Linear]:
        x, y = (self._shrunk((operand * K)._forms()[1])[0] for operand in (a, b))
        return x + y * sign, self._epsilon() * K

    def _shrunk(self, reciprocal: Linear) -> tuple[Linear, ...]:
        """From 1/x, the hash of εx: so close to (εx, 1 - ε²x²/2) that its coordinates can be added."""
        return self._graph.normalise(self._epsilon(), reciprocal, kind="vector")

    def _epsilon(self) -> Linear:
        """1/(8K·T(T + 1)), where T is the last visible position; 1/8K where T is 0."""
        tracer = self._graph.tracer
        with tracer.within(tracer.named_call("epsilon")):
            difference = self.average(self.position <= 1, among=~self.is_start) - self.average(self.position == 1)
        return difference._form * fmpq(1, 8 * K)
