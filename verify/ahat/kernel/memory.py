"""The reference's sublayers, remembered: the claims about one model run it on the same words again and again."""

from collections.abc import Sequence

from ahat.kernel import reference
from ahat.kernel.exact import Real
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.reference import Cell
from ahat.kernel.weights import Attention, Extent, Layer

MOST_REMEMBERED = 1 << 21  # cells that sublayers added, and numbers that they read: about 0.4 GB

Row = tuple[Real, ...]  # the channels that a sublayer reads, at one position


class _Applied:
    """One sublayer on one grid, as a function of the stream. It works nothing out twice."""

    def __init__(self, sublayer: Layer, grid: Grid | None) -> None:
        self.sublayer, self.grid, self.size = sublayer, grid, 0
        self._channels = reference.channels_read(sublayer)
        self._numbers: dict[Row, int] = {}
        self._results: list[Cell] = []  # for each row: what a head reads, or what a feed-forward sublayer adds
        self._attended: dict[tuple[int, int, tuple[int, ...]], list[Cell]] = {}
        # Comparing rows is quicker than hashing them.
        self._latest: tuple[list[Row], tuple[int, ...]] = [], ()

    def _number(self, row: Row) -> int:
        if (number := self._numbers.get(row)) is None:
            sublayer, cell = self.sublayer, dict(zip(self._channels, row, strict=True))
            z = reference.norm(sublayer, cell, self.grid)
            self._results.append(
                z if isinstance(sublayer, Attention) else reference.feed_forward(sublayer, z, self.grid)
            )
            number = self._numbers[row] = len(self._results) - 1
            self.size += len(row)
        return number

    def output(self, stream: Sequence[Cell], extent: Extent) -> list[Cell]:
        rows = [tuple([cell.get(channel, 0) for channel in self._channels]) for cell in stream]
        if rows != self._latest[0]:
            self._latest = rows, tuple(map(self._number, rows))
        numbers = self._latest[1]
        if not isinstance(self.sublayer, Attention):
            return [self._results[k] for k in numbers]
        if (key := (extent.n, extent.first, numbers)) not in self._attended:
            distinct, which = reference.distinct(numbers)
            self._attended[key] = reference.attend(self.sublayer, [self._results[k] for k in distinct], which, extent)
            self.size += len(numbers)
        return self._attended[key]


class Memory:
    """Runs may share it while no weights are changed in place."""

    def __init__(self) -> None:
        self._applied: dict[tuple[int, Grid | None], _Applied] = {}  # each holds its sublayer, so no id is used again
        self._size = 0

    def output(self, sublayer: Layer, stream: Sequence[Cell], extent: Extent) -> list[Cell]:
        """The same as `reference.output`."""
        if self._size > MOST_REMEMBERED:
            self._applied, self._size = {}, 0
        key = id(sublayer), extent.grid
        applied = self._applied.get(key) or self._applied.setdefault(key, _Applied(sublayer, extent.grid))
        before, deltas = applied.size, applied.output(stream, extent)
        self._size += applied.size - before
        return deltas
