"""The weights as an ordinary dense PyTorch module, in floats. Importing this imports PyTorch."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from math import inf, sqrt
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import linear

from ahat.errors import InputError, suggest
from ahat.execute.arrays import require
from ahat.execute.runner import Runner, read_slice
from ahat.kernel.exact import Real, approximate, whole_if_possible
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.exact.transcendental import cos, sin
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Attention, Extent, FeedForward, Form, Head, Item, Layer, Repeat, Step, offsets, visible
from ahat.transformer.file import dumps
from ahat.transformer.model import Transformer
from ahat.transformer.text import StrPath

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
BLOCK_CELLS = 1 << 19  # of a score matrix at one time, so that it stays in the processor's caches
FEWEST_ROWS = 32
FINEST_GRID = 1000  # bits; a finer grid holds all but the tiniest floats
BATCH_CELLS = 1 << 14  # positions in one forward pass of `run`


class Block(NamedTuple):
    """Part of a head's attention matrix before division by the row sums, as [words or 1, rows, columns]."""

    rows: slice
    columns: slice
    weights: Tensor


# Sees each block of each head of a sublayer, with the head's number.
Watcher = Callable[[int, Block], None]


def _matrix(forms: Iterable[Form], names: Sequence[str]) -> nn.Parameter:
    forms, column = list(forms), {name: k for k, name in enumerate(names)}
    matrix = np.zeros((len(forms), len(names)))
    for row, form in zip(matrix, forms, strict=True):
        row[[column[name] for name in form]] = [approximate(weight) for weight in form.values()]
    return nn.Parameter(torch.from_numpy(matrix), requires_grad=False)


@lru_cache(maxsize=32)
def _feature(feature: Expression, extent: Extent) -> NDArray[np.float64]:
    """A position embedding is computed exactly, and then rounded."""
    values = (feature.value(i=i, N=extent.last, n=extent.n) for i in extent.positions)
    return np.array([approximate(whole_if_possible(x)) for x in values])


def _widened(x: Tensor) -> Tensor:
    """Sums of half floats are accumulated in float32, as attention kernels do, and rounded once."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


@lru_cache(maxsize=32)
def _turns(angles: tuple[Real, ...], positions: range) -> NDArray[np.float64]:
    """Cosines and sines as [2, positions, angles], likewise."""
    return np.array([[[approximate(f(i * angle)) for angle in angles] for i in positions] for f in (cos, sin)])


def on_grid(x: Tensor, grid: Grid | None) -> Tensor:
    """`torch.round` takes ties to even, as the grid does."""
    if grid is None or grid.bits > FINEST_GRID:
        return x
    wide = x.double()
    size = torch.frexp(wide).exponent.clamp(-1000, 1000).double().exp2() if grid.floating else 1.0
    steps = wide / size * 2.0**grid.bits
    return (steps.round() / 2.0**grid.bits * size).where(steps.isfinite(), wide).to(x.dtype)


def _masked(scores: Tensor, shift: int, first: int | None, last: int | None) -> Tensor:
    """Row r stands at column r + shift, and sees the offsets first to last. Only the two ends of a block are hidden."""
    rows, columns = scores.shape[1:]

    def hide(start: int, stop: int, hidden: Callable[[Tensor], Tensor]) -> None:
        if start < stop:
            everything = torch.ones(rows, stop - start, dtype=torch.bool, device=scores.device)
            scores[..., start:stop].masked_fill_(hidden(everything), -inf)

    if first is not None:
        hide(0, min(shift + first + rows - 1, columns), lambda x: x.tril(shift + first - 1))
    if last is not None:
        hide(shift + last + 1, columns, lambda x: x.triu())
    return scores


def _dots(query: Tensor, key: Tensor) -> Tensor:
    """query @ key.mT, summed in the order of the coordinates. BLAS takes another order at the edges of a matrix, and
    so gives equal keys different scores."""
    scores = query[..., :2] @ key[..., :2].mT
    for q, k in zip(query.unbind(-1)[2:], key.mT.contiguous().unbind(-2)[2:], strict=True):
        scores.addcmul_(q.unsqueeze(-1), k.unsqueeze(-2))
    return scores


class DenseHead(nn.Module):
    def __init__(self, head: Head, names: Sequence[str], channels: Sequence[str], temperature: float | None) -> None:
        """The `temperature` is for a head that has none of its own."""
        super().__init__()
        self.head, self.temperature = head, temperature
        self.query, self.key = _matrix(head.query, names), _matrix(head.key, names)
        self.value = _matrix(head.write.values(), names)
        identity = torch.tensor([[own == channel for own in head.write] for channel in channels], dtype=torch.float64)
        self.output = nn.Parameter(identity.reshape(len(channels), len(head.write)), requires_grad=False)

    def sides(self, z: Tensor, extent: Extent) -> tuple[Tensor, Tensor]:
        """The queries and the keys. Without a query they are the same for every word."""
        query, key = (self._turned(linear(z if len(side) else z[:1], side), extent) for side in (self.query, self.key))
        return _widened(query), _widened(key)

    def _turned(self, side: Tensor, extent: Extent) -> Tensor:
        if not (angles := self.head.angles(extent.n)) or not extent.positions:
            return side
        (c, s), end = side.new_tensor(_turns(angles, extent.positions)), 2 * len(angles)
        x, y = side[..., 0:end:2], side[..., 1:end:2]
        return torch.cat([torch.stack([x * c - y * s, x * s + y * c], -1).flatten(-2), side[..., end:]], -1)

    def scores(self, z: Tensor, extent: Extent) -> Iterator[tuple[slice, slice, Tensor]]:
        """Rows, columns and their scores, which are -inf where masked. They cover the rows that see anything."""
        (query, key), size, view = self.sides(z, extent), z.shape[1], self.head.view(extent.n)
        first, last = offsets(view)
        if first is not None and last is not None and first > last:
            return
        seeing = range(max(-(last or 0), 0), size - max(first or 0, 0))
        step = max(BLOCK_CELLS // max(len(query) * size, 1), FEWEST_ROWS)
        for begin in seeing[::step]:
            rows = slice(begin, min(begin + step, seeing.stop))
            columns = slice(visible(view, begin, size).start, visible(view, rows.stop - 1, size).stop)
            scores = _widened(on_grid(_dots(query[:, rows], key[:, columns]).to(z.dtype), extent.grid))
            yield rows, columns, _masked(scores, rows.start - columns.start, first, last)

    def weights(self, scores: Tensor, n: int) -> Tensor:
        """This may overwrite the scores."""
        plain = scores.detach()
        best = plain.amax(-1, keepdim=True)
        if (sharpness := self.head.sharpness(n)) is not None:
            limits = torch.finfo(scores.dtype)
            return ((scores - best) * min(max(approximate(sharpness), limits.tiny), limits.max)).exp()
        # Where every score has overflowed to -inf, masked positions would tie with the others.
        winners = (plain if self.temperature is None else plain.clone()).eq_(best.nan_to_num(inf, inf, inf))
        chosen = winners
        if self.head.ties != "average":
            left = self.head.ties == "leftmost"
            end = (winners if left else winners.flip(-1)).max(-1, keepdim=True).indices
            chosen = torch.zeros_like(winners).scatter_(-1, end if left else winners.shape[-1] - 1 - end, 1)
        if self.temperature is None:
            return chosen
        # Tied positions that the rule passes over are left out, so that low temperatures give the hard head.
        return ((scores - best) / self.temperature).masked_fill(winners != chosen, -inf).softmax(-1)

    def forward(self, z: Tensor, extent: Extent, watch: Callable[[Block], None] | None = None) -> Tensor:
        blocks = (
            Block(rows, columns, self.weights(scores, extent.n)) for rows, columns, scores in self.scores(z, extent)
        )
        return self.gather(z, blocks, watch)

    def gather(self, z: Tensor, blocks: Iterable[Block], watch: Callable[[Block], None] | None = None) -> Tensor:
        values = _widened(linear(z, self.value))
        means = torch.zeros_like(values)
        for block in blocks:
            if watch:
                watch(block)
            weights = block.weights.squeeze(0)
            means[:, block.rows] = weights @ values[:, block.columns] / weights.sum(-1, keepdim=True)
        return linear(means.to(z.dtype), self.output)


class DenseSublayer(nn.Module):
    def __init__(self, sublayer: Layer, channels: Sequence[str]) -> None:
        super().__init__()
        # Each group's entries lie side by side, before those that pass unchanged.
        self.names = list(dict.fromkeys([*(name for group in sublayer.groups for name in group), *sublayer.read]))
        self.sizes = [len(group) for group in sublayer.groups]
        self.gain = sqrt(approximate(sublayer.square_length))
        self.read = _matrix((sublayer.read[name] for name in self.names), channels)

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        """Each normalised group of a read, and last what passes unchanged."""
        return torch.split(x, [*self.sizes, len(self.names) - sum(self.sizes)], -1)

    def normalised(self, x: Tensor) -> Tensor:
        *groups, rest = self.split(x)
        lengths = [torch.linalg.vector_norm(x, dim=-1, keepdim=True) for x in groups]
        units = [x / length.masked_fill(length == 0, 1) for x, length in zip(groups, lengths, strict=True)]
        parts = units if self.gain == 1 else [unit * self.gain for unit in units]
        return parts[0] if self.sizes == [len(self.names)] else torch.cat([*parts, rest], -1)

    def delta(self, z: Tensor, extent: Extent, watch: Watcher | None = None) -> Tensor:
        """What the sublayer adds to the stream."""
        raise NotImplementedError

    def forward(self, stream: Tensor, extent: Extent, watch: Watcher | None = None) -> Tensor:
        z = on_grid(self.normalised(linear(stream, self.read)), extent.grid)
        return on_grid(on_grid(self.delta(z, extent, watch), extent.grid).add_(stream), extent.grid)


class DenseFeedForward(DenseSublayer):
    def __init__(self, sublayer: FeedForward, channels: Sequence[str]) -> None:
        super().__init__(sublayer, channels)
        self.hidden = _matrix(sublayer.hidden.values(), self.names)
        self.write = _matrix((sublayer.write.get(channel, {}) for channel in channels), list(sublayer.hidden))

    def delta(self, z: Tensor, extent: Extent, watch: Watcher | None = None) -> Tensor:
        return linear(linear(z, self.hidden).relu_(), self.write)


class DenseAttention(DenseSublayer):
    def __init__(self, sublayer: Attention, channels: Sequence[str], temperature: float | None) -> None:
        super().__init__(sublayer, channels)
        self.heads = nn.ModuleList(DenseHead(head, self.names, channels, temperature) for head in sublayer.heads)

    def delta(self, z: Tensor, extent: Extent, watch: Watcher | None = None) -> Tensor:
        outputs = [head(z, extent, watch and partial(watch, number)) for number, head in enumerate(self.heads)]
        return reduce(torch.add, outputs) if outputs else z.new_zeros((*z.shape[:2], self.read.shape[1]))


class DenseTransformer(nn.Module, Runner):
    """Takes [words, n] indices into the alphabet, and gives [words, positions read out, labels] scores."""

    def __init__(self, model: Transformer, temperature: float | None = None) -> None:
        super().__init__()
        if temperature is not None and not 0 < temperature < inf:
            raise InputError(f"the temperature is a positive number, or None for hard attention, not {temperature!r}")
        self.model, self.channels, self.temperature = model, model.channels, temperature
        self.tokens = [*model.alphabet, model.bos, model.eos, model.pad]
        self.tokens += [label for label in model.readout if model.generate and label not in self.tokens]
        embedded = ({} if token is None else model.embedding.get(token, {}) for token in self.tokens)
        self.embedding = _matrix(embedded, self.channels)
        for name, block in (("setup", model.setup), ("loop", model.loop), ("final", model.final)):
            self.add_module(name, nn.ModuleList(map(self._module, block)))
        self.readout = _matrix(model.readout.values(), self.channels)
        self.limits: dict[str, int] = {}  # by float type, since `to` can change that

    @property
    def dtype_name(self) -> str:
        return str(self.embedding.dtype).removeprefix("torch.")

    @property
    def longest(self) -> int | None:
        """The most input tokens for which the float type suffices. Longer inputs are refused, unless this is None."""
        return self.limits.get(self.dtype_name)

    @longest.setter
    def longest(self, n: int | None) -> None:
        if not (n is None or (isinstance(n, int) and n >= 0)):
            raise InputError(f"longest is a number of tokens, or None for no limit, not {n!r}")
        self.limits = {} if n is None else dict.fromkeys(FLOAT_TYPES, n)

    def _module(self, item: Item) -> nn.Module:
        """Modules are named as places are: `setup[2].body[0]` is `setup.2.body.0`."""
        if isinstance(item, Repeat):
            return nn.ModuleDict({"body": nn.ModuleList(map(self._module, item.body))})
        if isinstance(item, FeedForward):
            return DenseFeedForward(item, self.channels)
        return DenseAttention(item, self.channels, self.temperature)

    def embed(self, letters: Tensor, extent: Extent) -> Tensor:
        return self.embedded(self.sequence(letters, extent), extent)

    def sequence(self, letters: Tensor, extent: Extent) -> Tensor:
        """As indices into `tokens`."""
        model = self.model
        counts = model.bos is not None, model.eos is not None, extent.padding
        bos, eos, pad = (
            letters.new_full((len(letters), int(count)), len(model.alphabet) + k) for k, count in enumerate(counts)
        )
        generated = letters.new_tensor(list(map(self.tokens.index, extent.generated))).expand(len(letters), -1)
        return torch.cat([bos, letters, eos, pad, generated], 1)

    def embedded(self, tokens: Tensor, extent: Extent) -> Tensor:
        stream = nn.functional.embedding(tokens, self.embedding)
        for channel, feature in self.model.position.items():
            stream[..., self.channels.index(channel)] += stream.new_tensor(_feature(feature, extent))
        return on_grid(stream, extent.grid)

    def sublayer(self, step: Step) -> DenseSublayer:
        return cast(DenseSublayer, self.get_submodule(step.place.replace("[", ".").replace("]", "")))

    def extent(self, n: int) -> Extent:
        if self.longest is not None and n > self.longest:
            raise InputError(
                f"the input has {n:,} tokens, and {self.dtype_name} suffices for {self.model.name} only up to "
                f"{self.longest:,}; ahat.run is exact at any length, and module.longest = None lifts the limit"
            )
        return self.model.extent(n)

    def stream(self, letters: Tensor) -> Tensor:
        """The final stream, as [words, positions, channels]."""
        self.model.refuse_decoding("a forward pass, unlike module.generate and module.run,")
        extent = self.extent(letters.shape[1])
        stream = self.embed(letters, extent)
        for step in self.model.steps(extent):
            stream = self.sublayer(step)(stream, extent)
        return stream

    def read_out(self, stream: Tensor, n: int) -> Tensor:
        return linear(stream[:, read_slice(self.model, self.model.extent(n))], self.readout)

    def forward(self, letters: Tensor) -> Tensor:
        return self.read_out(self.stream(letters), letters.shape[1])

    @torch.inference_mode()
    def generate(self, letters: Tensor) -> Tensor:
        """For a model that decodes, the index of each run's label as [words, runs].

        A tie is the number of labels, and -1 fills a row after its last run.
        """
        from ahat.floats.decoding import choices

        if not self.model.generate:
            raise InputError(f"{self.model.name} does not decode; its weights have no 'generate'")
        return choices(self, letters)

    def _labels(self, letters: Tensor) -> NDArray[Any]:
        if not self.model.generate:
            return best_label(self(letters))
        chosen, count = np.asarray(self.generate(letters).cpu()), len(self.model.readout)
        answers = [count if self.model.answer(label) is None else k for k, label in enumerate(self.model.readout)]
        last = np.take_along_axis(chosen, (chosen >= 0).sum(1, keepdims=True) - 1, 1)
        return np.asarray(np.take([*answers, count], last))

    def put(self, letters: NDArray[Any]) -> Tensor:
        return torch.tensor(letters.astype(np.int64), device=self.embedding.device)

    @torch.inference_mode()
    def labels(self, letters: NDArray[Any], done: Callable[[int], None] | None = None) -> NDArray[Any]:
        step = max(BATCH_CELLS // max(len(self.model.extent(letters.shape[1]).positions), 1), 1)
        parts = []
        for begin in range(0, max(len(letters), 1), step):
            parts.append(self._labels(self.put(letters[begin : begin + step])))
            if done:
                done(len(parts[-1]))
        return np.concatenate(parts)

    def save(self, path: StrPath) -> None:
        """Writes the matrices as safetensors. The metadata names their rows and columns, and has the exact weights."""
        require("safetensors")
        from safetensors.torch import save

        names = {"channels": self.channels, "tokens": self.tokens, "labels": list(self.model.readout)}
        own = {"longest": self.longest, "limits": self.limits, "temperature": self.temperature}
        metadata = {key: json.dumps(value) for key, value in (names | own).items()}
        data = save(self.state_dict(), metadata | {"format": "pt", "ahat": dumps(self.model)})
        try:
            Path(path).write_bytes(data)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def best_label(scores: Tensor) -> NDArray[Any]:
    """The index of the strictly largest score, and otherwise the number of labels."""
    best = scores.max(-1, keepdim=True)
    alone = (scores == best.values).sum(-1) == 1
    return np.asarray(best.indices[..., 0].where(alone, scores.shape[-1]).cpu())


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def float_type(dtype: "str | torch.dtype") -> torch.dtype:
    if (name := str(dtype).removeprefix("torch.")) not in FLOAT_TYPES:
        raise InputError(f"unknown float type {name!r}; {suggest(name, FLOAT_TYPES)}")
    return getattr(torch, name)  # type: ignore[no-any-return]
