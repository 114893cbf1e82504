"""How many bits each decision of a run needs: a head's winners, the direction of a read, a unit's sign, the output.

The model runs twice in float64, once as it is and once rounded to fewer bits. A decision with the margin m, which
that rounding moves by d, would turn at PROBE_BITS + log₂(d / m) bits. So errors that earlier sublayers have magnified
count too. The second run takes its decisions from the first, so that a tie which floats break does not spread.
Importing this imports PyTorch.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import log2
from typing import Any, cast

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from ahat.execute.engine import Engine
from ahat.execute.runner import read_slice
from ahat.floats.dense import (
    Block,
    DenseAttention,
    DenseFeedForward,
    DenseHead,
    DenseSublayer,
    DenseTransformer,
    on_grid,
)
from ahat.floats.search import VALUE, Clock
from ahat.kernel.exact import approximate, reciprocal
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import Extent

PROBE_BITS = 48
SPACING = 2.0**-PROBE_BITS
TIED = 1 / 4  # a margin that rounding moves by this share of itself is taken to be no margin but a tie
READOUT = "readout"


def bits_needed(module: DenseTransformer, words: NDArray[Any], clock: Clock) -> dict[str, float]:
    """By the place of the head or the sublayer, the most over all rounds, positions and words."""
    letters, extent = module.put(words), module.model.extent(words.shape[1])
    if not (module.model.generate and len(words)):
        return _Probe(module, extent, clock).run(letters)
    # Of a model that decodes, the last run with the longest transcript has the most decisions.
    engine, alphabet = Engine(module.model, races=False), module.model.alphabet
    transcripts = [engine.generated(tuple([alphabet[k] for k in word])) for word in words.tolist()]
    k = max(range(len(words)), key=lambda k: len(transcripts[k]))
    extent = replace(extent, last=extent.last + len(transcripts[k]), generated=transcripts[k])
    return _Probe(module, extent, clock).run(letters[k : k + 1])


class _Probe:
    """In each pair of tensors the first is of the plain run, and the second of the rounded one."""

    def __init__(self, module: DenseTransformer, extent: Extent, clock: Clock) -> None:
        self.module, self.clock, self.bits = module, clock, dict[str, float]()
        # A grid of the model's own would hide so small a change, or turn it into a whole step.
        self.plain = replace(extent, grid=None)
        self.rounded = replace(self.plain, grid=Grid(PROBE_BITS, floating=True))
        self.round = partial(on_grid, grid=self.rounded.grid)

    def run(self, letters: Tensor) -> dict[str, float]:
        module, extent = self.module, self.plain
        stream = module.embed(letters, self.plain)
        # A whole number such as i² has no error here, but will have one at greater lengths.
        moved = self.round(stream * (1 + SPACING * stream.sin() * (stream.abs() > 2)))
        for step in module.model.steps(extent):
            sublayer = module.sublayer(step)
            z, moved_z = self._read(step.place, sublayer, stream, moved)
            if isinstance(sublayer, DenseAttention):
                delta = torch.zeros((2, *stream.shape), dtype=stream.dtype)
                for k, head in enumerate(sublayer.heads):
                    delta += self._attend(f"{step.place}.heads[{k}]", cast(DenseHead, head), z, moved_z)
            else:
                delta = self._feed_forward(step.place, cast(DenseFeedForward, sublayer), z, moved_z)
            stream, moved = stream + delta[0], self.round(moved + self.round(delta[1]))
            self.clock.spend(4 * VALUE * stream.numel())
        read = slice(-1 - len(extent.generated), None) if extent.generated else read_slice(module.model, extent)
        scores, moved_scores = (linear(own[:, read], module.readout) for own in (stream, moved))
        size = linear(stream[:, read].abs(), module.readout.abs())
        self._rank(READOUT, scores, moved_scores, size)
        return self.bits

    def _note(self, place: str, margin: Tensor, error: Tensor) -> Tensor:
        """Gives where there is a margin, and no tie."""
        share = error / margin
        clear = share < TIED
        if share.numel() and (most := float(share.where(clear, 0).max())):
            self._need(place, PROBE_BITS + log2(most))
        return clear

    def _need(self, place: str, bits: float) -> None:
        self.bits[place] = max(self.bits.get(place, 0), bits)

    def _rank(self, place: str, scores: Tensor, moved: Tensor, size: Tensor, least: float = 0) -> None:
        """`size` is the sum of the sizes of each score's terms."""
        best, winner = scores.max(-1, keepdim=True)
        lead, moved_lead = best - scores, moved.gather(-1, winner) - moved
        self._note(
            place,
            lead.clamp(least),
            (moved_lead - lead).abs_().add_(size.maximum(size.gather(-1, winner)), alpha=SPACING),
        )

    def _read(self, place: str, sublayer: DenseSublayer, stream: Tensor, moved: Tensor) -> tuple[Tensor, Tensor]:
        x, moved_x = linear(stream, sublayer.read), linear(moved, sublayer.read)
        errors = (moved_x - x).abs() + SPACING * linear(stream.abs(), sublayer.read.abs())
        *groups, rest = zip(*map(sublayer.split, (x, moved_x, errors)), strict=True)
        parts = [
            other.where(self._note(place, own.norm(dim=-1, keepdim=True), error.norm(dim=-1, keepdim=True)), own)
            for own, other, error in groups
        ]
        return sublayer.normalised(x), self.round(sublayer.normalised(torch.cat([*parts, rest[1]], -1)))

    def _attend(self, place: str, head: DenseHead, z: Tensor, moved_z: Tensor) -> Tensor:
        query, key = (side.abs() for side in head.sides(z, self.plain))
        n, sharpness = self.plain.n, head.head.sharpness(self.plain.n)
        # Under softmax a score matters to within the temperature, however small its lead.
        least = 0.0 if sharpness is None else approximate(reciprocal(sharpness))

        def blocks() -> Iterator[Block]:
            pairs = zip(head.scores(z, self.plain), head.scores(moved_z, self.rounded), strict=True)
            for (rows, columns, scores), (_, _, moved) in pairs:
                self.clock.spend(scores.numel() * (8 if len(head.query) else 1))
                if len(head.query):
                    self._rank(place, scores, moved, query[:, rows] @ key[:, columns].mT, least)
                weights = head.weights(scores, n)
                # A sum must feel each of its terms.
                self._need(f"the mean of {place}", log2(float(weights.sum(-1).max().nan_to_num(1).clamp(1))))
                if len(head.query):
                    weights = torch.cat([weights, weights if sharpness is None else head.weights(moved, n)])
                yield Block(rows, columns, weights)

        return head.gather(torch.cat([z, moved_z]), blocks()).unflatten(0, (2, -1))  # type: ignore[no-untyped-call, no-any-return]

    def _feed_forward(self, place: str, sublayer: DenseFeedForward, z: Tensor, moved_z: Tensor) -> Tensor:
        """A unit that is off hides its error from all that follows, until that turns it on."""
        units, moved = linear(z, sublayer.hidden), linear(moved_z, sublayer.hidden)
        size = linear(z.abs(), sublayer.hidden.abs())
        # A ReLU has no jump. An input that is nearer to zero than counting explains is taken for a zero with noise.
        margin = units.abs().where(units.abs() * 4 * z.shape[1] ** 2 > size, 0)
        self._note(f"the units of {place}", margin, (moved - units).abs() + SPACING * size)
        return linear(torch.stack([units, moved]).relu_(), sublayer.write)
