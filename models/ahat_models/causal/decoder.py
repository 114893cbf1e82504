"""From an encoder to the causal decoder: lay out the blocks, embed the copies, and simulate each sublayer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ahat import Attention, Expression, FeedForward, Form, Hint, Hints, InputError, Model, Repeat, Transformer, weights
from ahat_models.causal import simulation
from ahat_models.causal.channels import Channels
from ahat_models.causal.layout import Layout
from ahat_models.causal.positions import Features, Residue
from ahat_models.causal.relay import EXTRAS, MOVES, Relay, needs_relay
from ahat_models.causal.simulation import LIVE
from ahat_models.forms import Sum, substitute, unused
from ahat_models.trees import Item, cost, numerics, short_name, top

_OBSTACLES = {
    "rounding": "the simulation would round other numbers than the model does",
    "softmax": "no score takes all weight off the other blocks",
    "a window": "only a head with the mask 'causal', beside no strict or future head and under one norm, can keep one",
    "rotary positions": "the copy of a position stands at another position",
}


def to_causal(model: Model) -> Transformer:
    """A model with causal heads only, no position embedding, and the same output on every input.

    Raises an `InputError` with the reason if the padding or a position embedding is one that it cannot reproduce, and
    for rounding, softmax, rotary positions and most windows.
    """
    encoder = weights(model)
    if encoder.position or any(head.mask != "causal" for head in encoder.heads.values()):
        encoder.refuse_decoding("`ahat causal`")
    if not encoder.position and all(head.mask == "causal" for head in encoder.heads.values()):
        return encoder
    for place, kind in numerics(encoder).items():
        if not (kind == "a window" and _keeps_its_window(encoder, place.removesuffix(".window"))):
            raise InputError(f"{place}: a model with {kind} cannot be made causal, since {_OBSTACLES[kind]}")
    return _Decoder(encoder).build()


def _keeps_its_window(encoder: Transformer, place: str) -> bool:
    """A causal head stays in its block, whose cells are as far apart as the positions that they copy."""
    sublayer = encoder.sublayers[place.rpartition(".heads")[0]]
    return encoder.heads[place].mask == "causal" and isinstance(sublayer, Attention) and not needs_relay(sublayer)


def _moves(item: Item) -> int:
    """How many blocks a sublayer spends."""
    return sum(MOVES[mask] for mask in {head.mask for head in item.heads}) if isinstance(item, Attention) else 0


class _Decoder:
    def __init__(self, encoder: Transformer) -> None:
        self.encoder, self.features = encoder, Features.of(encoder)
        self.moves = cost(top(encoder), _moves)
        self.blocks = int(self.moves) + 1 if self.moves.isdigit() else None
        extras = {name for head in encoder.heads.values() for name in EXTRAS.get(head.mask, [])}
        if any(head.mask == "causal" for head in encoder.heads.values()):
            extras.add("own_block")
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

    def _loop_name(self, place: str) -> str | None:
        """Places shift in the decoder, so a repeat without a name is called after its place in the encoder."""
        repeats = self.encoder.repeats
        if place == "loop":
            return None
        return repeats[place].name or unused(short_name(place), [repeat.name for repeat in repeats.values()])

    def _block(self, name: str) -> tuple[Item, ...]:
        return tuple(self._simulate(f"{name}[{k}]" for k in range(len(getattr(self.encoder, name)))))

    def _simulate(self, places: Iterable[str]) -> Iterator[Item]:
        for place in places:
            node = self.encoder.nodes[place]
            if isinstance(node.item, Repeat):
                body = tuple(self._simulate(inner.place for inner in node.body))
                yield replace(node.item, name=self._loop_name(place), body=body)
                continue
            sublayer = self.channels.sublayer(node.item, name := short_name(place))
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

    def _hints(self, setup: Sequence[Item], final: Sequence[Item]) -> Hints:
        last = (final or setup)[-1]
        at_end = Hint(kind="raw", forms=(), after=last.name)
        if isinstance(last, Repeat):
            at_end = Hint(kind="raw", forms=(), state=True, loop=last.name)
        live = replace(at_end, kind="flag", forms=(Sum.of(LIVE) * 2 - self.layout.one,))
        if moving := [node.place for node in self.encoder.tree if not cost([node.item], _moves).isdigit()]:
            live = replace(live, after=None, state=True, loop=self._loop_name(moving[-1]))
        unread = self.encoder.position.keys() - self.features.channels.keys()
        kept = {f"encoder.{channel}": form for channel, form in self.channels.forms.items() if channel not in unread}
        stream = {name: replace(at_end, forms=(form,)) for name, form in kept.items()}
        values, own = {**self.layout.model.hints.values, LIVE: live, **stream}, self.encoder.hints
        return replace(own, values=values, searches=(), comparisons=()) if own.preconditions else Hints(values=values)

    def build(self) -> Transformer:
        encoder, laid_out = self.encoder, self.layout.model
        embed = self.channels.embed(self.layout, self.layout.embedding, live=self.layout.flag("in_first_block"))
        setup, final = (*laid_out.setup, embed, *self._block("setup")), self._block("final")
        return replace(
            laid_out,
            name=f"causal({encoder.name})",
            padding=Expression(self.layout.padding(self.moves), ("n",), "the causal model's padding"),
            loops=encoder.loops,
            setup=setup,
            loop=self._block("loop"),
            final=final,
            readout=self._readout(),
            readout_at="tail" if encoder.outputs_list else "last",
            hints=self._hints(setup, final),
        )
