"""The semantics of the weights, on one input, in exact numbers. It referees every other engine."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import sub
from typing import TypeVar

import numpy as np

from ahat.kernel.exact import Real, inverse, normalise, sign, sqrt, total
from ahat.kernel.exact.ranking import Scores
from ahat.kernel.weights import (
    Attention,
    Extent,
    FeedForward,
    Form,
    Head,
    Layer,
    Output,
    Step,
    Weights,
    Word,
    visible,
)

Cell = Mapping[str, Real]  # a vector at one position; a missing name is 0
H = TypeVar("H", bound=Hashable)


def apply(form: Form, cell: Cell) -> Real:
    terms = [weight * x for name, weight in form.items() if (x := cell.get(name))]
    return total(terms) if terms else 0


def project(forms: Mapping[str, Form], cell: Cell) -> Cell:
    return {name: apply(form, cell) for name, form in forms.items()}


def add(cell: Cell, delta: Cell) -> Cell:
    return {**cell, **delta, **{name: total((cell[name], x)) for name, x in delta.items() if name in cell}}


def sequence(model: Weights, word: Word, extent: Extent) -> list[str | None]:
    ends = [[] if token is None else [token] for token in (model.bos, model.eos)]
    return [*ends[0], *word, *ends[1], *[model.pad] * extent.padding]


def embed(model: Weights, word: Word, extent: Extent) -> list[Cell]:
    return [
        add(
            {} if token is None else model.embedding.get(token, {}),
            {channel: feature.value(i=i, N=extent.last, n=extent.n) for channel, feature in model.position.items()},
        )
        for i, token in zip(extent.positions, sequence(model, word, extent), strict=True)
    ]


def norm(sublayer: Layer, x: Cell) -> Cell:
    z = dict(x)
    length = sqrt(sublayer.square_length)
    for group in sublayer.groups:
        z.update(zip(group, (length * entry for entry in normalise([x[name] for name in group])), strict=True))
    return z


def channels_read(sublayer: Layer) -> list[str]:
    return list(dict.fromkeys(channel for form in sublayer.read.values() for channel in form))


def read(sublayer: Layer, stream: Sequence[Cell]) -> tuple[list[Cell], list[int]]:
    """The distinct vectors z that a sublayer reads, and which of them stands at each position."""
    channels = channels_read(sublayer)
    rows, which = distinct(tuple([cell.get(channel, 0) for channel in channels]) for cell in stream)
    return [norm(sublayer, project(sublayer.read, dict(zip(channels, row, strict=True)))) for row in rows], which


def feed_forward(sublayer: FeedForward, z: Cell) -> Cell:
    active = {unit: x for unit, x in project(sublayer.hidden, z).items() if sign(x) > 0}
    return project(sublayer.write, active)


class Pattern:
    """Where a head attends, and what it brings back. Positions are indices into the sequence."""

    def __init__(self, head: Head, zs: Sequence[Cell], which: Sequence[int]) -> None:
        def spread(vector_of: Callable[[Cell], Iterable[Real]]) -> tuple[list[tuple[Real, ...]], np.ndarray]:
            vectors, index = distinct(tuple(vector_of(z)) for z in zs)
            return vectors, np.array(index)[which]

        self.head = head
        queries, self.query_at = spread(lambda z: (apply(form, z) for form in head.query))
        keys, self.key_at = spread(lambda z: (apply(form, z) for form in head.key))
        self.values, self.value_at = spread(lambda z: project(head.write, z).values())
        self.scores = Scores(queries, keys)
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
        seen = visible(self.head.mask, i, len(self.key_at))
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

    def outputs(self) -> Iterator[Cell]:
        @cache
        def mean(values: tuple[int, ...], counts: tuple[int, ...]) -> Cell:
            share = inverse(sum(counts)) if counts else 0
            return {
                channel: share * total(count * self.values[v][c] for v, count in zip(values, counts, strict=True))
                for c, channel in enumerate(self.head.write)
            }

        # Without a mask, equal queries have equal winners.
        outputs: dict[int, Cell] = {}
        for i, asked in enumerate(self.query_at.tolist() if self.head.mask == "none" else range(len(self.key_at))):
            if asked not in outputs:
                counts = np.bincount(self.value_at[self.winners(i)])
                values = np.flatnonzero(counts)
                outputs[asked] = mean(tuple(values.tolist()), tuple(counts[values].tolist()))
            yield outputs[asked]


def attend(sublayer: Attention, zs: Sequence[Cell], which: Sequence[int]) -> list[Cell]:
    heads = [Pattern(head, zs, which).outputs() for head in sublayer.heads if which]
    return [reduce(add, deltas) for deltas in zip(*heads, strict=True)] or [{}] * len(which)


def output(sublayer: Layer, stream: Sequence[Cell]) -> list[Cell]:
    """What a sublayer adds at each position."""
    zs, which = read(sublayer, stream)
    if isinstance(sublayer, Attention):
        return attend(sublayer, zs, which)
    deltas = [feed_forward(sublayer, z) for z in zs]
    return [deltas[k] for k in which]


def label(model: Weights, cell: Cell) -> str | None:
    scores = project(model.readout, cell)
    for name, score in scores.items():
        if all(sign(score - other) > 0 for rival, other in scores.items() if rival != name):
            return name
    return None


def read_out(model: Weights, extent: Extent, stream: Sequence[Cell]) -> Output:
    labels = [label(model, stream[i - extent.first]) for i in model.read_positions(extent)]
    if model.outputs_list:
        return labels
    return labels[0] if labels else None


def stages(
    model: Weights, word: Word, output: Callable[[Layer, Sequence[Cell]], list[Cell]] = output
) -> Iterator[tuple[Step | None, list[Cell]]]:
    """The embedding, and then the stream after each step."""
    extent = model.extent(len(word))
    stream = embed(model, word, extent)
    yield None, stream
    for step in model.steps(extent):
        deltas = output(model.sublayers[step.place], stream)
        stream = [add(cell, delta) for cell, delta in zip(stream, deltas, strict=True)]
        yield step, stream


@dataclass(frozen=True)
class Run:
    output: Output
    stream: list[Cell]


def run(model: Weights, word: Word) -> Run:
    stream: list[Cell] = []
    for _, stream in stages(model, word):  # noqa: B007
        pass
    return Run(read_out(model, model.extent(len(word)), stream), stream)


def distinct(items: Iterable[H]) -> tuple[list[H], list[int]]:
    """The distinct items, and the index among them of each item."""
    index: dict[H, int] = {}
    which = [index.setdefault(item, len(index)) for item in items]
    return list(index), which
