"""The encoder's channels inside the decoder's stream."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flint import fmpq

from ahat import FeedForward, Form, Layer, Transformer
from ahat_models.causal.layout import Values
from ahat_models.causal.simulation import SCRATCH
from ahat_models.forms import Read, Sum, substitute, total, unused


class Channels:
    """They keep their names, unless those are taken. A read of one also gets its form in `added`."""

    def __init__(self, encoder: Transformer, taken: Sequence[str], added: Mapping[str, Sum]) -> None:
        self.names: dict[str, str] = {}
        for channel in encoder.channels:
            clashes = channel in taken or channel.startswith(SCRATCH)
            in_use = {*taken, *encoder.channels, *self.names.values()} if clashes else ()
            self.names[channel] = unused(f"encoder.{channel}" if clashes else channel, in_use)
        self.forms = {channel: Sum.of(name) + added.get(channel, {}) for channel, name in self.names.items()}

    def reading(self, forms: Mapping[str, Form]) -> dict[str, Form]:
        return {name: substitute(form, self.forms) for name, form in forms.items()}

    def writing(self, write: Mapping[str, Form]) -> dict[str, Form]:
        return {self.names[channel]: form for channel, form in write.items()}

    def sublayer(self, sublayer: Layer, name: str) -> Layer:
        read = self.reading(sublayer.read)
        if isinstance(sublayer, FeedForward):
            return replace(sublayer, name=name, read=read, write=self.writing(sublayer.write))
        heads = [replace(h, name=f"{name}.head{k}", write=self.writing(h.write)) for k, h in enumerate(sublayer.heads)]
        return replace(sublayer, name=name, read=read, heads=tuple(heads))

    def embed(self, layout: Values, embedding: Mapping[str, Form], **flags: Sum) -> Layer:
        """Writes the embedding for each label of the symbol `copy`, and each flag to a channel of its own."""
        read = Read(layout.one, 1, copy=layout["copy"], **flags)
        labels = layout.model.hints.values["copy"].labels
        hidden = {f"copy.{label}": x for label, x in zip(labels, read["copy"], strict=True)}
        write = {c: total({f"copy.{x}": embedding.get(x, {}).get(c, fmpq(0))} for x in labels) for c in self.names}
        hidden |= {name: read.flag(name) for name in flags}
        return read.feed_forward("embed", hidden, self.writing(write) | {name: Sum.of(name) for name in flags})
