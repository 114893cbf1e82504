"""Decoding in dense PyTorch, with a key-value cache. Importing this imports PyTorch."""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import linear

from ahat.floats.dense import DenseAttention, DenseHead, DenseTransformer, best_label, on_grid
from ahat.kernel.weights import Extent, Step, visible


class _Cache:
    """One head's keys and values in one round, as [words, positions, entries]."""

    def __init__(self) -> None:
        self.size, self._rows = 0, list[Tensor]()

    def extended(self, *new: Tensor) -> list[Tensor]:
        size = self.size + new[0].shape[1]
        if not self._rows or size > self._rows[0].shape[1]:
            old, self._rows = self._rows, [own.new_empty((len(own), 2 * size, own.shape[2])) for own in new]
            for rows, kept in zip(self._rows, old, strict=False):
                rows[:, : self.size] = kept[:, : self.size]
        for rows, own in zip(self._rows, new, strict=True):
            rows[:, self.size : size] = own
        self.size = size
        return self._rows


def _attend(head: DenseHead, z: Tensor, extent: Extent, cache: _Cache) -> Tensor:
    """On the whole prompt, or on one further position."""
    (query, key), is_prompt = head.sides(z, extent), not cache.size
    keys, values = cache.extended(key, linear(z, head.value).to(key.dtype))
    if is_prompt:
        return cast(Tensor, head(z, extent))
    seen = visible(head.head.view(extent.n), cache.size - 1, cache.size)
    if seen.start >= seen.stop:
        return z.new_zeros((len(z), 1, len(head.output)))
    weights = head.weights(on_grid((query @ keys[:, seen].mT).to(z.dtype), extent.grid).to(key.dtype), extent.n)
    return linear((weights @ values[:, seen] / weights.sum(-1, keepdim=True)).to(z.dtype), head.output)


def _run(module: DenseTransformer, stream: Tensor, extent: Extent, caches: dict[tuple[Step, int], _Cache]) -> Tensor:
    """The last position's scores. The extent's positions are those that the caches do not have yet."""
    for step in module.model.steps(extent):
        sublayer = module.sublayer(step)
        if not isinstance(sublayer, DenseAttention):
            stream = sublayer(stream, extent)
            continue
        z, delta = on_grid(sublayer.normalised(linear(stream, sublayer.read)), extent.grid), torch.zeros_like(stream)
        for k, head in enumerate(sublayer.heads):
            delta += _attend(cast(DenseHead, head), z, extent, caches.setdefault((step, k), _Cache()))
        stream = on_grid(on_grid(delta, extent.grid) + stream, extent.grid)
    return linear(stream[:, -1], module.readout)


def choices(module: DenseTransformer, letters: Tensor) -> Tensor:
    """See `DenseTransformer.generate`."""
    model, prompt, count = module.model, module.extent(letters.shape[1]), len(module.model.readout)
    if not prompt.positions:
        return letters.new_full((len(letters), 1), count)
    ends = letters.new_tensor([model.answer(label) is not None for label in model.readout] + [True]).bool()
    rows = letters.new_tensor([module.tokens.index(label) for label in model.readout] + [0])
    tokens, extent, caches = module.sequence(letters, prompt), prompt, dict[tuple[Step, int], _Cache]()
    ended, chosen, causal = torch.zeros_like(tokens[:, 0]).bool(), list[Tensor](), not model.looks_ahead
    while True:
        label = letters.new_tensor(best_label(_run(module, module.embedded(tokens, extent), extent, caches)))
        chosen.append(label.masked_fill(ended, -1))
        if (ended := ended | ends[label]).all() or len(chosen) > prompt.budget:
            return torch.stack(chosen, 1)
        extent = replace(extent, last=extent.last + 1)
        if causal:
            tokens, extent = rows[label, None], replace(extent, first=extent.last)
        else:
            tokens, caches = torch.cat([tokens, rows[label, None]], 1), {}
