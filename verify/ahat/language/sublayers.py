"""Sublayers that the author spells out, and registers that they add to. Nothing here is repaired or cleared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args, overload

from flint import fmpq

from ahat.kernel.weights import Mask, Ties
from ahat.language import diagram
from ahat.language.counting import Counting, Scalar
from ahat.language.diagram import Label
from ahat.language.graph import Part, Pattern
from ahat.language.linear import (
    Block,
    Cell,
    Channel,
    Constant,
    Hidden,
    Linear,
    Read,
    carry,
    rational,
    relu,
)
from ahat.language.loops import Loops
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, Symbol, Value, as_form


@dataclass(frozen=True, eq=False)
class RawHead:
    """A head for `add_attention`. `write` maps registers to what is added to them."""

    write: Mapping[Raw, Scalar]
    query: Sequence[Scalar] = ()
    key: Sequence[Scalar] = ()
    mask: Mask | None = None
    ties: Ties = "average"
    name: str | None = None


class Sublayers(Counting, Loops):
    @gadget
    def read(
        self,
        *values: Scalar,
        norm: Literal["unit", "none"] | Sequence[Sequence[int]] = "unit",
        square_length: Constant = 1,
    ) -> tuple[Raw, ...]:
        """The entries of one sublayer's normalised read. A list of lists of indices normalises each list by itself."""
        graph = self._graph
        forms = tuple(as_form(graph, value) for value in values)
        if not all(form.in_stream for form in forms):
            raise graph.error("a read takes what is in the stream; write this out with m.feed_forward(...) first")
        if isinstance(norm, str):
            self._require_one_of("norm", norm, ("unit", "none"))
            norm = [range(len(forms))] if norm == "unit" else []
        listed = [k for group in norm for k in group]
        if len(set(listed)) < len(listed) or not set(listed) <= set(range(len(forms))):
            raise graph.error(f"the norm's lists must be disjoint, with indices from 0 to {len(forms) - 1}")
        if rational(square_length) <= 0:
            raise graph.error(f"square_length must be positive, not {square_length}")
        read = Read(forms, tuple(map(tuple, norm)), rational(square_length))
        return tuple(Raw(graph, entry) for entry in read.entries)

    @gadget
    def relu(self, value: Scalar) -> Raw:
        """A hidden unit, for `feed_forward` to write."""
        form = as_form(self._graph, value)
        if any(isinstance(variable, Hidden) for variable in form.terms):
            raise self._graph.error("a sublayer has one hidden layer; write the inner m.relu out with m.feed_forward")
        return Raw(self._graph, relu(form))

    @overload
    def feed_forward(self, value: Raw) -> Raw: ...
    @overload
    def feed_forward(self, value: tuple[Raw, ...]) -> tuple[Raw, ...]: ...
    @gadget
    def feed_forward(self, value: Raw | tuple[Raw, ...]) -> Any:
        """Writes linear combinations of hidden units to new channels."""
        return self._raw_step("feed_forward", value, None)

    @overload
    def head(
        self,
        value: Scalar,
        *,
        query: Sequence[Scalar] = (),
        key: Sequence[Scalar] = (),
        mask: Mask | None = None,
        ties: Ties = "average",
    ) -> Raw: ...
    @overload
    def head(
        self,
        value: tuple[Scalar, ...],
        *,
        query: Sequence[Scalar] = (),
        key: Sequence[Scalar] = (),
        mask: Mask | None = None,
        ties: Ties = "average",
    ) -> tuple[Raw, ...]: ...
    @gadget
    def head(
        self,
        value: Scalar | tuple[Scalar, ...],
        *,
        query: Sequence[Scalar] = (),
        key: Sequence[Scalar] = (),
        mask: Mask | None = None,
        ties: Ties = "average",
    ) -> Any:
        """One head whose score is query·key, writing to new channels."""
        return self._raw_step("head", value, self._pattern(RawHead({}, query, key, mask, ties)))

    def _pattern(self, head: RawHead) -> Pattern:
        graph = self._graph
        self._require_one_of("tie rule", head.ties, get_args(Ties))
        if isinstance(head.query, Value) or isinstance(head.key, Value) or len(head.query) != len(head.key):
            raise graph.error("query and key are equally long lists of scalars, as in query=[*x.coordinates, 1]")
        pairs = tuple((as_form(graph, q), as_form(graph, k)) for q, k in zip(head.query, head.key, strict=True))
        return Pattern(pairs, self._mask(head.mask), head.ties)

    @gadget
    def register(self, embedding: Mapping[str, Constant] | None = None, *, position: str | None = None) -> Raw:
        """A channel that sublayers add to in place. It starts as its token's weight plus the position embedding."""
        graph, channel = self._graph, Channel(Cell("register"))
        weights = {str(self.token._label(token)): rational(weight) for token, weight in (embedding or {}).items()}
        graph.embedding[channel.cell] = weights or {self.alphabet[0]: fmpq(0)}
        if position is not None:
            graph.features[channel.cell] = self._expression(position, "position", "i", "N")
        return self._remember(Raw(graph, channel.form), (channel,))

    @gadget
    def add_feed_forward(self, write: Mapping[Raw, Scalar], *, name: str | None = None) -> None:
        """One feed-forward sublayer that adds combinations of hidden units to registers."""
        self._add_in_place("add", [(write, None, name)])

    @gadget
    def add_attention(self, *heads: RawHead) -> None:
        """One attention sublayer whose heads add to registers."""
        self._add_in_place("add", [(head.write, self._pattern(head), head.name) for head in heads])

    def _add_in_place(
        self, role: str, parts: Sequence[tuple[Mapping[Raw, Scalar], Pattern | None, str | None]]
    ) -> None:
        graph = self._graph
        targets = {id(register): register for write, _, _ in parts for register in write}
        if not targets or not all(isinstance(r, Raw) and key in self._memories for key, r in targets.items()):
            raise graph.error("only a register can be added to; make one with m.register()")
        old = {key: self._memories[key].channels[0] for key in targets}
        new = {key: Channel(channel.cell, version=channel.version + 1) for key, channel in old.items()}
        step = graph.add(
            role,
            [
                Part({new[id(register)]: as_form(graph, x) for register, x in write.items()}, pattern, name)
                for write, pattern, name in parts
            ],
            lasting=True,
        )
        step.call.steps.append(step)
        for key, channel in new.items():
            cell, before = channel.cell, old[key].step
            step.follows += [other for other in (*cell.readers, before) if other is not None and other is not step]
            cell.readers, cell.version = [], channel.version
            self._memories[key].channels = (channel,)
            targets[key]._hold([channel.form])

    @gadget
    def clear(self, *registers: Raw) -> None:
        """Reads the registers alone and subtracts the result. That leaves zero if they held a unit vector or zero."""
        entries = self.read(*registers)
        write = {r: Raw(self._graph, -carry(z._form)) for r, z in zip(registers, entries, strict=True)}
        self._add_in_place("clear", [(write, None, None)])

    @gadget
    def overwrite(self, registers: Sequence[Raw], value: Flag | Hash | Symbol) -> None:
        """Clears the registers and copies a value there: a 0/1 flag, two coordinates, or one indicator a label."""
        if not isinstance(value, Flag | Hash | Symbol):
            raise self._graph.error("only a flag, a hash or a symbol can be copied through the norm")
        forms = value._forms()
        if isinstance(registers, Value) or len(forms) != len(registers):
            raise self._graph.error(f"this {value.kind} takes a list of {len(forms)} registers")
        self.clear(*registers)
        write = {r: Raw(self._graph, value._through_relu(form)) for r, form in zip(registers, forms, strict=True)}
        self._add_in_place("overwrite", [(write, None, None)])

    def _assume_block(self, values: Sequence[Raw], flag: bool = False) -> list[Linear]:
        channels = []
        for value in values:
            if (c := as_form(self._graph, value).channel) is None:
                raise self._graph.error("this takes whole channels: a register, or what m.head or m.feed_forward wrote")
            channels.append(Channel(c.cell, c.step, c.phase, c.version))
        Block(tuple(channels), flag)
        return [channel.form for channel in channels]

    @gadget
    def as_flag(self, value: Raw) -> Flag:
        """Takes it on trust that the channel is 0 or 1 everywhere."""
        return Flag(self._graph, diagram.truth(self._graph, *self._assume_block([value], flag=True)))

    @gadget
    def as_hash(self, first: Raw, second: Raw) -> Hash:
        """Takes it on trust that the channels are the coordinates of a hash everywhere."""
        return Hash(self._graph, *self._assume_block([first, second]))

    @gadget
    def as_symbol(self, indicators: Mapping[Label, Raw]) -> Symbol:
        """Takes it on trust that the channels are one-hot everywhere."""
        forms = self._assume_block(list(indicators.values()))
        return Symbol(self._graph, diagram.one_hot(dict(zip(indicators, forms, strict=True))), indicators)
