"""From an encoder to the causal decoder: lay out the blocks, embed the copies, and simulate each sublayer."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ahat import Attention, Expression, FeedForward, Form, Hint, Hints, Layer, Model, Transformer, weights
from ahat_models.causal import simulation
from ahat_models.causal.channels import Channels
from ahat_models.causal.forms import Sum, substitute
from ahat_models.causal.layout import Layout, unused
from ahat_models.causal.positions import Features, Residue
from ahat_models.causal.relay import EXTRAS, MOVES, Relay, needs_relay
from ahat_models.causal.simulation import LIVE


def to_causal(model: Model) -> Transformer:
    """A model with causal heads only, no position embedding, and the same output on every input.

    Raises an `InputError` with the reason if the padding or a position embedding is one that it cannot reproduce.
    """
    encoder = weights(model)
    if not encoder.position and all(head.mask == "causal" for head in encoder.heads.values()):
        return encoder
    return _Decoder(encoder).build()


def _moves(sublayers: Sequence[Layer]) -> int:
    """How many blocks they spend."""
    masks = [{head.mask for head in sublayer.heads} for sublayer in sublayers if isinstance(sublayer, Attention)]
    return sum(MOVES[mask] for own in masks for mask in own)


class _Decoder:
    def __init__(self, encoder: Transformer) -> None:
        self.encoder, self.features = encoder, Features.of(encoder)
        self.fixed_moves, self.moves_in_round = _moves(encoder.setup + encoder.final), _moves(encoder.loop)
        self.blocks = None if self.moves_in_round else self.fixed_moves + 1
        extras = {name for head in encoder.heads.values() for name in EXTRAS.get(head.mask, [])}
        if self.blocks is None and any(map(simulation.has_causal_scores, encoder.sublayers.values())):
            extras.add("own")
        self.layout = Layout(encoder, self.features, extras)
        self.channels = Channels(encoder, [*self.layout.model.channels, LIVE], self._position_embedding())

    def _position_embedding(self) -> dict[str, Sum]:
        """No sublayer can copy a raw number, so each read adds these to its channels."""
        layout, known = self.layout, self.features.known
        meanings = {name: layout.flag(name) if isinstance(x, Residue) else layout[name][0] for name, x in known.items()}
        meanings["1"] = layout.flag("cell")
        return {channel: substitute(value, meanings) for channel, value in self.features.channels.items()}

    def _simulate(self, block: str, sublayers: Sequence[Layer]) -> Iterator[Layer]:
        for k, original in enumerate(sublayers):
            sublayer = self.channels.sublayer(original, name := f"{block}{k}")
            if isinstance(sublayer, FeedForward):
                yield from simulation.feed_forward(self.layout, sublayer, name)
            elif needs_relay(sublayer):
                yield from Relay(self.layout, sublayer, name).sublayers()
            else:
                yield from simulation.attention(self.layout, sublayer, name, self.blocks)

    def _readout(self) -> dict[str, Form]:
        readout = self.channels.reading(self.encoder.readout)
        if len(readout) == 1 and "1" not in self.layout.width:
            # An empty sequence has no output. Its last block is a separator, where a lone label needs a rival to tie.
            return {**dict.fromkeys(readout, self.layout.flag("cell")), unused("none", readout): {}}
        return readout

    def _hints(self, setup: Sequence[Layer], final: Sequence[Layer]) -> Hints:
        last = (final or setup)[-1].name
        flag = (Sum.of(LIVE) * 2 - self.layout.one,)
        live = (
            Hint(kind="flag", forms=flag, state=True)
            if self.blocks is None
            else Hint(kind="flag", forms=flag, after=last)
        )
        unread = self.encoder.position.keys() - self.features.channels.keys()
        kept = {f"encoder.{channel}": form for channel, form in self.channels.forms.items() if channel not in unread}
        stream = {name: Hint(kind="raw", forms=(form,), after=last) for name, form in kept.items()}
        return Hints(values={**self.layout.model.hints.values, LIVE: live, **stream})

    def build(self) -> Transformer:
        encoder, laid_out = self.encoder, self.layout.model
        embed = self.channels.embed(self.layout, self.layout.embedding, live=self.layout.flag("in_first_block"))
        setup = (*laid_out.setup, embed, *self._simulate("setup", encoder.setup))
        final = tuple(self._simulate("final", encoder.final))
        moves = str(self.fixed_moves)
        if self.moves_in_round:
            moves += f" + {self.moves_in_round}*({ast.unparse(encoder.loops.tree)})"
        return replace(
            laid_out,
            name=f"causal({encoder.name})",
            padding=Expression(self.layout.padding(moves), ("n",), "the causal model's padding"),
            loops=encoder.loops,
            setup=setup,
            loop=tuple(self._simulate("loop", encoder.loop)),
            final=final,
            readout=self._readout(),
            readout_at="tail" if encoder.outputs_list else "last",
            hints=self._hints(setup, final),
        )
