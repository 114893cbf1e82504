"""Sublayers that the author spells out, and registers that they add to. Nothing here is repaired or cleared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args, overload

from flint import fmpq

from ahat.errors import InputError, suggest
from ahat.kernel.weights import Mask, Ties
from ahat.language import diagram, linear
from ahat.language.counting import Scalar, raw_step
from ahat.language.diagram import Label
from ahat.language.graph import Part, Pattern
from ahat.language.linear import (
    Cell,
    Channel,
    Constant,
    Hidden,
    Linear,
    Read,
    UnitVector,
    pass_through,
    rational,
)
from ahat.language.loops import Register, remember
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, Symbol, Value, as_form
from ahat.transformer.layer_norm import LayerNorm

if TYPE_CHECKING:
    from ahat.language.builder import Builder


@dataclass(frozen=True, eq=False)
class RawHead:
    """A head for `add_attention`. `write` maps registers to what is added to them."""

    write: Mapping[Raw, Scalar]
    query: Sequence[Scalar] = ()
    key: Sequence[Scalar] = ()
    mask: Mask | None = None
    ties: Ties = "average"
    name: str | None = None
    window: str | int | None = None
    temperature: str | Constant | None = None
    rotary: Sequence[str | Constant] = ()


class HeadSettings(TypedDict, total=False):
    """Each is a number or an expression in n."""

    window: str | int | None  # i sees only the j with |i - j| < window
    temperature: str | Constant | None  # of softmax
    rotary: Sequence[str | Constant]  # an angle for each pair of coordinates of the query and the key


@gadget
def read(
    m: Builder,
    *values: Scalar,
    norm: Literal["unit", "none"] | Sequence[Sequence[int]] = "unit",
    square_length: Constant = 1,
) -> tuple[Raw, ...]:
    """The entries of one sublayer's normalised read. A list of lists of indices normalises each list by itself."""
    graph = m._graph
    forms = tuple(as_form(graph, value) for value in values)
    if not all(form.in_stream for form in forms):
        raise graph.error("a read takes what is in the stream; write this out with m.feed_forward(...) first")
    if isinstance(norm, str):
        m._require_one_of("norm", norm, ("unit", "none"))
        norm = [range(len(forms))] if norm == "unit" else []
    listed = [k for group in norm for k in group]
    if len(set(listed)) < len(listed) or not set(listed) <= set(range(len(forms))):
        raise graph.error(f"the norm's lists must be disjoint, with indices from 0 to {len(forms) - 1}")
    if rational(square_length) <= 0:
        raise graph.error(f"square_length must be positive, not {square_length}")
    read = Read(forms, tuple(map(tuple, norm)), rational(square_length))
    return tuple(Raw(graph, entry) for entry in read.entries)


@gadget
def layer_norm(
    m: Builder,
    *values: Scalar,
    gain: Constant | Sequence[Constant] = 1,
    bias: Constant | Sequence[Constant] = 0,
    epsilon: Constant = 0,
    centred: bool = True,
    beside: Sequence[Scalar] = (),
) -> tuple[Raw, ...]:
    """One sublayer's read: gain·(x - μ)/√(σ² + ε) + bias for each value, and then those `beside` it, unchanged."""
    graph, width = m._graph, len(values)
    try:
        norm = LayerNorm.of(width, gain, bias, epsilon)
    except InputError as error:
        raise graph.error(str(error)) from None
    xs = [Raw(graph, as_form(graph, value)) for value in values]
    mean = sum(xs[1:], xs[0]) * fmpq(int(centred), width)
    normalised: list[Scalar] = [*(x - mean for x in xs), *norm.constants]
    z = m.read(*normalised, *beside, *[1] * any(norm.biases), norm=[range(len(normalised))], square_length=width)
    entries = (x * g + z[-1] * b for x, g, b in zip(z, norm.gains, norm.biases, strict=False))
    return (*entries, *z[len(normalised) :][: len(beside)])


@gadget
def relu(m: Builder, value: Scalar) -> Raw:
    """A hidden unit, for `feed_forward` to write."""
    form = as_form(m._graph, value)
    if any(isinstance(variable, Hidden) for variable in form.terms):
        raise m._graph.error("a sublayer has one hidden layer; write the inner m.relu out with m.feed_forward")
    return Raw(m._graph, linear.relu(form))


@overload
def feed_forward(m: Builder, value: Raw) -> Raw: ...
@overload
def feed_forward(m: Builder, value: tuple[Raw, ...]) -> tuple[Raw, ...]: ...
@gadget
def feed_forward(m: Builder, value: Raw | tuple[Raw, ...]) -> Any:
    """Writes linear combinations of hidden units to new channels."""
    return raw_step(m, "feed_forward", value, None)


@overload
def head(
    m: Builder,
    value: Scalar,
    *,
    query: Sequence[Scalar] = (),
    key: Sequence[Scalar] = (),
    mask: Mask | None = None,
    ties: Ties = "average",
    **settings: Unpack[HeadSettings],
) -> Raw: ...
@overload
def head(
    m: Builder,
    value: tuple[Scalar, ...],
    *,
    query: Sequence[Scalar] = (),
    key: Sequence[Scalar] = (),
    mask: Mask | None = None,
    ties: Ties = "average",
    **settings: Unpack[HeadSettings],
) -> tuple[Raw, ...]: ...
@gadget
def head(
    m: Builder,
    value: Scalar | tuple[Scalar, ...],
    *,
    query: Sequence[Scalar] = (),
    key: Sequence[Scalar] = (),
    mask: Mask | None = None,
    ties: Ties = "average",
    **settings: Unpack[HeadSettings],
) -> Any:
    """One head whose score is query·key, writing to new channels."""
    for option in settings.keys() - HeadSettings.__annotations__:
        raise m._graph.error(f"there is no option {option!r}; {suggest(option, HeadSettings.__annotations__)}")
    return raw_step(m, "head", value, _pattern(m, RawHead({}, query, key, mask, ties, **settings)))


def _pattern(m: Builder, head: RawHead) -> Pattern:
    graph = m._graph
    m._require_one_of("tie rule", head.ties, get_args(Ties))
    if isinstance(head.query, Value) or isinstance(head.key, Value) or len(head.query) != len(head.key):
        raise graph.error("query and key are equally long lists of scalars, as in query=[*x.coordinates, 1]")
    pairs = tuple((as_form(graph, q), as_form(graph, k)) for q, k in zip(head.query, head.key, strict=True))
    if isinstance(head.rotary, str) or not isinstance(head.rotary, Sequence) or 2 * len(head.rotary) > len(pairs):
        raise graph.error('rotary is a list with at most one angle for each pair of coordinates, as in rotary=["pi/2"]')
    temperature = None if head.temperature is None else m._real(head.temperature, "temperature")
    angles = tuple(m._real(angle, "rotary") for angle in head.rotary)
    return Pattern(pairs, m._mask(head.mask), head.ties, m._window(head.window), temperature, angles)


@gadget
def register(m: Builder, embedding: Mapping[str, Constant] | None = None, *, position: str | None = None) -> Raw:
    """A channel that sublayers add to in place. It starts as its token's weight plus the position embedding."""
    graph, channel = m._graph, Channel(Cell("register"))
    weights = {str(m.token._label(token)): rational(weight) for token, weight in (embedding or {}).items()}
    graph.embedding[channel.cell] = weights or {m.alphabet[0]: fmpq(0)}
    if position is not None:
        graph.features[channel.cell] = m._expression(position, "position", "i", "N", "n")
    value = Raw(graph, channel.form)
    remember(m, memory := Register(value, (channel,)))
    if graph.boundaries:
        memory.enter(graph.boundaries[-1])
    return value


@gadget
def add_feed_forward(m: Builder, write: Mapping[Raw, Scalar], *, name: str | None = None) -> None:
    """One feed-forward sublayer that adds combinations of hidden units to registers."""
    _add_in_place(m, "add", [(write, None, name)])


@gadget
def add_attention(m: Builder, *heads: RawHead) -> None:
    """One attention sublayer whose heads add to registers."""
    _add_in_place(m, "add", [(head.write, _pattern(m, head), head.name) for head in heads])


def _add_in_place(
    m: Builder, role: str, parts: Sequence[tuple[Mapping[Raw, Scalar], Pattern | None, str | None]]
) -> None:
    graph = m._graph
    targets = {id(register): register for write, _, _ in parts for register in write}
    if not targets or not all(isinstance(r, Raw) and key in m._memories for key, r in targets.items()):
        raise graph.error("only a register can be added to; make one with m.register()")
    old = {key: m._memories[key].channels[0] for key in targets}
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
        m._memories[key].hold((channel,))


@gadget
def clear(m: Builder, *registers: Raw) -> None:
    """Reads the registers alone and subtracts the result. That leaves zero if they held a unit vector or zero."""
    entries = m.read(*registers)
    write = {r: Raw(m._graph, -pass_through(z._form)) for r, z in zip(registers, entries, strict=True)}
    _add_in_place(m, "clear", [(write, None, None)])


@gadget
def overwrite(m: Builder, registers: Sequence[Raw], value: Flag | Hash | Symbol) -> None:
    """Clears the registers and copies a value there: a 0/1 flag, two coordinates, or one indicator a label."""
    if not isinstance(value, Flag | Hash | Symbol):
        raise m._graph.error("only a flag, a hash or a symbol can be copied through the norm")
    forms = value._forms()
    if isinstance(registers, Value) or len(forms) != len(registers):
        raise m._graph.error(f"this {value.kind} takes a list of {len(forms)} registers")
    m.clear(*registers)
    write = {r: Raw(m._graph, value._through_relu(form)) for r, form in zip(registers, forms, strict=True)}
    _add_in_place(m, "overwrite", [(write, None, None)])


def _assume_vector(m: Builder, values: Sequence[Raw], kind: Literal["flag", "symbol", "hash"]) -> list[Linear]:
    channels = []
    for value in values:
        if (c := as_form(m._graph, value).channel) is None:
            raise m._graph.error("this takes whole channels: a register, or what m.head or m.feed_forward wrote")
        channels.append(Channel(c.cell, c.step, c.phase, c.version))
    UnitVector(tuple(channels), kind)
    return [channel.form for channel in channels]


@gadget
def as_flag(m: Builder, value: Raw) -> Flag:
    """Takes it on trust that the channel is 0 or 1 everywhere."""
    return Flag(m._graph, diagram.truth(m._graph, *_assume_vector(m, [value], "flag")))


@gadget
def as_hash(m: Builder, first: Raw, second: Raw, *, whole: bool = False) -> Hash:
    """Takes it on trust that the channels are the coordinates of a hash everywhere, if `whole` of a whole number."""
    return Hash.of(m._graph, _assume_vector(m, [first, second], "hash"), 1 if whole else None)


@gadget
def as_symbol(m: Builder, indicators: Mapping[Label, Raw]) -> Symbol:
    """Takes it on trust that the channels are one-hot everywhere."""
    forms = _assume_vector(m, list(indicators.values()), "symbol")
    return Symbol(m._graph, diagram.one_hot(dict(zip(indicators, forms, strict=True))), indicators)
