"""The semantics of the weights, on one input, in exact numbers. It referees every other engine."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, reduce
from operator import sub
from typing import NamedTuple, TypeVar

import numpy as np

from ahat.kernel.exact import Real, inverse, normalise, sign, sqrt, total
from ahat.kernel.exact.ranking import Scores
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.exact.transcendental import cos, exp, sin
from ahat.kernel.weights import Attention, Extent, FeedForward, Form, Head, Layer, Output, Step, Weights, Word, visible

MOST_REMEMBERED = 1 << 21  # cells that sublayers added, and numbers that they read: about 0.4 GB

Row = tuple[Real, ...]  # the channels that a sublayer reads, at one position
Cell = Mapping[str, Real]  # a vector at one position; a missing name is 0
Stage = tuple[Step | None, list[Cell]]
H = TypeVar("H", bound=Hashable)


def apply(form: Form, cell: Cell) -> Real:
    terms = [weight * x for name, weight in form.items() if (x := cell.get(name))]
    return total(terms) if terms else 0


def project(forms: Mapping[str, Form], cell: Cell) -> Cell:
    return {name: apply(form, cell) for name, form in forms.items()}


def add(cell: Cell, delta: Cell) -> Cell:
    return {**cell, **delta, **{name: total((cell[name], x)) for name, x in delta.items() if name in cell}}


def on_grid(cell: Cell, grid: Grid | None) -> Cell:
    return {name: grid.round(x) for name, x in cell.items()} if grid else cell


def updated(cell: Cell, delta: Cell, grid: Grid | None) -> Cell:
    new = add(cell, delta)
    return {**new, **on_grid({name: new[name] for name in delta}, grid)} if grid else new


def sequence(model: Weights, word: Word, extent: Extent) -> list[str | None]:
    ends = [[] if token is None else [token] for token in (model.bos, model.eos)]
    return [*ends[0], *word, *ends[1], *[model.pad] * extent.padding, *extent.generated]


def embed(model: Weights, word: Word, extent: Extent) -> list[Cell]:
    def cell(i: int, token: str | None) -> Cell:
        features = {name: feature.value(i=i, N=extent.last, n=extent.n) for name, feature in model.position.items()}
        return on_grid(add({} if token is None else model.embedding.get(token, {}), features), extent.grid)

    return list(map(cell, extent.positions, sequence(model, word, extent)))


def norm(sublayer: Layer, cell: Cell, grid: Grid | None) -> Cell:
    """The vector z that a sublayer reads at one position."""
    x = project(sublayer.read, cell)
    z, length = dict(x), sqrt(sublayer.square_length)
    for group in sublayer.groups:
        z.update(zip(group, (length * entry for entry in normalise([x[name] for name in group])), strict=True))
    return on_grid(z, grid)


def feed_forward(sublayer: FeedForward, z: Cell, grid: Grid | None) -> Cell:
    active = {unit: x for unit, x in project(sublayer.hidden, z).items() if sign(x) > 0}
    return on_grid(project(sublayer.write, active), grid)


def turned(vector: tuple[Real, ...], angles: Sequence[Real], i: int) -> tuple[Real, ...]:
    result = list(vector)
    for k, angle in enumerate(angles):
        (x, y), c, s = vector[2 * k : 2 * k + 2], cos(i * angle), sin(i * angle)
        result[2 * k : 2 * k + 2] = x * c - y * s, x * s + y * c
    return tuple(result)


class Pattern:
    """Where a head attends, and what it brings back. Positions are indices into the sequence."""

    def __init__(self, head: Head, zs: Sequence[Cell], which: Sequence[int], extent: Extent) -> None:
        def spread(forms: Iterable[Form], angles: Sequence[Real] = ()) -> tuple[list[tuple[Real, ...]], np.ndarray]:
            vectors, index = distinct(tuple([apply(form, z) for form in forms]) for z in zs)
            at = np.array(index)[which]
            if angles:
                vectors, index = distinct(turned(vectors[k], angles, i) for i, k in enumerate(at, extent.first))
            return vectors, np.array(index) if angles else at

        self.head, self.view, self.sharpness = head, head.view(extent.n), head.sharpness(extent.n)
        queries, self.query_at = spread(head.query, head.angles(extent.n))
        keys, self.key_at = spread(head.key, head.angles(extent.n))
        self.values, self.value_at = spread(head.write.values())
        self.scores = Scores(queries, keys, extent.grid)
        self._bounds = lru_cache(16)(self.scores.bounds)

    def score(self, i: int, j: int) -> Real:
        return self.scores.exact(self.query_at[i], self.key_at[j])

    def same_key(self, i: int) -> Iterator[int]:
        """The positions whose key equals that of i in value, whatever its form."""
        own, keys = int(self.key_at[i]), self.scores.keys
        alike = [k for k in self.scores.near_key(own) if not any(map(sign, map(sub, keys[k], keys[own])))]
        return iter(np.flatnonzero(np.isin(self.key_at, alike)).tolist())

    def best(self, i: int) -> np.ndarray:
        """The visible positions with the best score."""
        seen = visible(self.view, i, len(self.key_at))
        keys = self.key_at[seen]
        if not len(keys) or not self.head.query:
            return np.arange(seen.start, seen.stop)
        low, high = self._bounds(int(self.query_at[i]))
        close = np.flatnonzero(high[keys] >= low[keys].max())
        if len(rivals := set(keys[close].tolist())) == 1:
            return np.asarray(close + seen.start)
        best = np.zeros(len(low), dtype=bool)
        best[self.scores.best(self.query_at[i], sorted(rivals))] = True
        return np.asarray(close[best[keys[close]]] + seen.start)

    def winners(self, i: int) -> np.ndarray:
        best = self.best(i)
        return {"average": best, "leftmost": best[:1], "rightmost": best[-1:]}[self.head.ties]

    def weights(self, i: int) -> tuple[tuple[int, Real], ...]:
        """Indices of values, each with a weight in the mean that position i gets."""
        if self.sharpness is None or not len(best := self.best(i)):
            counts = np.bincount(self.value_at[self.winners(i)])
            values = np.flatnonzero(counts)
            return tuple(zip(values.tolist(), counts[values].tolist(), strict=True))
        seen, top = visible(self.view, i, len(self.key_at)), self.score(i, best[0])
        pairs = Counter(zip(self.value_at[seen].tolist(), self.key_at[seen].tolist(), strict=True))
        leads = {key: self.scores.exact(self.query_at[i], key) - top for _, key in pairs}
        return tuple((value, count * exp(leads[key] * self.sharpness)) for (value, key), count in pairs.items())

    def outputs(self) -> Iterator[Cell]:
        @cache
        def mean(weights: tuple[tuple[int, Real], ...]) -> Cell:
            share = inverse(total(weight for _, weight in weights)) if weights else 0
            return {
                channel: share * total(weight * self.values[v][c] for v, weight in weights)
                for c, channel in enumerate(self.head.write)
            }

        # Without a mask, equal queries have equal winners.
        outputs: dict[int, Cell] = {}
        for i, asked in enumerate(self.query_at.tolist() if self.view == "none" else range(len(self.key_at))):
            if asked not in outputs:
                outputs[asked] = mean(self.weights(i))
            yield outputs[asked]


def attend(sublayer: Attention, zs: Sequence[Cell], which: Sequence[int], extent: Extent) -> list[Cell]:
    heads = [Pattern(head, zs, which, extent).outputs() for head in sublayer.heads if which]
    return [on_grid(reduce(add, deltas), extent.grid) for deltas in zip(*heads, strict=True)] or [{}] * len(which)


class Applied:
    """One sublayer on one grid, as a function of the stream. It works nothing out twice."""

    def __init__(self, sublayer: Layer, grid: Grid | None) -> None:
        self.sublayer, self.grid, self.size = sublayer, grid, 0
        self._channels = list(dict.fromkeys(channel for form in sublayer.read.values() for channel in form))
        self._numbers: dict[Row, int] = {}
        self._results: dict[int, Cell] = {}  # by a row's number: what heads read, or what a feed-forward sublayer adds
        self._attended: dict[tuple[int, int, tuple[int, ...]], list[Cell]] = {}
        self._latest: tuple[list[Row], tuple[int, ...]] = [], ()  # comparing rows is quicker than hashing them

    def _number(self, row: Row) -> int:
        if (number := self._numbers.setdefault(row, len(self._numbers))) not in self._results:
            own, z = self.sublayer, norm(self.sublayer, dict(zip(self._channels, row, strict=True)), self.grid)
            self._results[number] = z if isinstance(own, Attention) else feed_forward(own, z, self.grid)
            self.size += len(row)
        return number

    def _numbered(self, stream: Sequence[Cell]) -> tuple[int, ...]:
        rows = [tuple([cell.get(channel, 0) for channel in self._channels]) for cell in stream]
        if rows != self._latest[0]:
            self._latest = rows, tuple(map(self._number, rows))
        return self._latest[1]

    def read(self, stream: Sequence[Cell]) -> tuple[list[Cell], list[int]]:
        """The distinct vectors z that the heads read, and which of them stands at each position."""
        present, which = distinct(self._numbered(stream))
        return [self._results[k] for k in present], which

    def output(self, stream: Sequence[Cell], extent: Extent) -> list[Cell]:
        """What the sublayer adds at each position."""
        numbers = self._numbered(stream)
        if not isinstance(self.sublayer, Attention):
            return [self._results[k] for k in numbers]
        if (key := (extent.n, extent.first, numbers)) not in self._attended:
            self._attended[key] = attend(self.sublayer, *self.read(stream), extent)
            self.size += len(numbers)
        return self._attended[key]


class Memory:
    """The claims about one model run it on the same words again and again. No weights may change in place meanwhile."""

    def __init__(self) -> None:
        self._applied: dict[tuple[int, Grid | None], Applied] = {}  # each holds its sublayer, so no id is used again
        self._size = 0

    def output(self, sublayer: Layer, stream: Sequence[Cell], extent: Extent) -> list[Cell]:
        if self._size > MOST_REMEMBERED:
            self._applied, self._size = {}, 0
        key = id(sublayer), extent.grid
        applied = self._applied.get(key) or self._applied.setdefault(key, Applied(sublayer, extent.grid))
        before, deltas = applied.size, applied.output(stream, extent)
        self._size += applied.size - before
        return deltas


def label(model: Weights, cell: Cell) -> str | None:
    scores = project(model.readout, cell)
    for name, score in scores.items():
        if all(sign(score - other) > 0 for rival, other in scores.items() if rival != name):
            return name
    return None


def read_out(model: Weights, extent: Extent, stream: Sequence[Cell]) -> Output:
    labels = [label(model, stream[i - extent.first]) for i in model.read_positions(extent)]
    return labels if model.outputs_list else next(iter(labels), None)


def stages(model: Weights, word: Word, memory: Memory | None = None, extent: Extent | None = None) -> Iterator[Stage]:
    """The embedding, and then the stream after each step, of the first run or of the one with this `extent`."""
    extent = extent or model.extent(len(word))
    stream = embed(model, word, extent)
    yield None, stream
    for step in model.steps(extent):
        deltas = (memory or Memory()).output(model.sublayers[step.place], stream, extent)
        stream = [updated(cell, delta, extent.grid) for cell, delta in zip(stream, deltas, strict=True)]
        yield step, stream


class Run(NamedTuple):
    output: Output
    stream: list[Cell]
    generated: Word


def run(model: Weights, word: Word) -> Run:
    extent, memory = model.extent(len(word)), Memory() if model.generate else None
    while True:
        _, stream = deque(stages(model, word, memory, extent), maxlen=1).pop()
        if not (following := model.following(extent, label := read_out(model, extent, stream))):
            return Run(model.answer(label), stream, extent.generated)
        extent = following


def distinct(items: Iterable[H]) -> tuple[list[H], list[int]]:
    """The distinct items, and the index among them of each item."""
    index: dict[H, int] = {}
    which = [index.setdefault(item, len(index)) for item in items]
    return list(index), which
