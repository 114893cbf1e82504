"""The `m` of a construction: its settings, what its embedding provides, and the list of its gadgets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager
from itertools import count
from typing import Any, Literal, Self, get_args

from flint import fmpq

from ahat.errors import InputError, suggest
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Generation, GridKind, Mask, ReadoutAt, Rounding
from ahat.language import (
    arithmetic,
    assemble,
    counting,
    diagram,
    extrema,
    loops,
    ordering,
    retrieval,
    sublayers,
    sums,
    tables,
)
from ahat.language.graph import Graph
from ahat.language.linear import Cell, Channel, Linear, UnitVector
from ahat.language.loops import Memory
from ahat.language.tracing import Call, Tracer, gadget, here
from ahat.language.values import Flag, Hash, Raw, Symbol, Value
from ahat.transformer.document import as_expression
from ahat.transformer.validate import validate_alphabet, validate_count

Masking = Literal["causal", "mixed", "none"]


def tokens_of(alphabet: Iterable[str]) -> tuple[str, ...]:
    """A string stands for its characters, or for its words if it has spaces."""
    return tuple(alphabet.split() if isinstance(alphabet, str) and " " in alphabet else alphabet)


class Builder:
    """Collects steps. A compiler can make one directly, and finish with `build`."""

    # A gadget is a function whose first argument is the builder, so naming it here makes it a method.
    constant = tables.constant
    table = tables.table
    select = tables.select
    case = tables.case
    ratio = tables.ratio
    is_positive = tables.is_positive

    count = counting.count
    total = counting.total
    exists = counting.exists
    forall = counting.forall
    most = counting.most
    average = counting.average
    _count_in_order = ordering.count

    sum = sums.sum
    bounded = sums.bounded
    _unhash = sums.unhashed

    max = extrema.max
    min = extrema.min
    argmax = extrema.argmax
    argmin = extrema.argmin

    fetch = retrieval.fetch
    at = retrieval.at
    lookup = retrieval.lookup
    first = retrieval.first
    last = retrieval.last
    _at_end = ordering.at_end

    divmod = arithmetic.divmod
    add = arithmetic.add
    subtract = arithmetic.subtract
    multiply = arithmetic.multiply

    state = loops.state
    loop = loops.loop
    _set = loops.set_state

    read = sublayers.read
    layer_norm = sublayers.layer_norm
    relu = sublayers.relu
    feed_forward = sublayers.feed_forward
    head = sublayers.head
    register = sublayers.register
    add_feed_forward = sublayers.add_feed_forward
    add_attention = sublayers.add_attention
    clear = sublayers.clear
    overwrite = sublayers.overwrite
    as_flag = sublayers.as_flag
    as_hash = sublayers.as_hash
    as_symbol = sublayers.as_symbol

    build = assemble.build

    def __init__(
        self,
        alphabet: Iterable[str],
        *,
        mask: Masking = "causal",
        padding: str | int = 0,
        loops: str | int | None = None,
        bits: str | int | None = None,
        grid: GridKind = "fixed",
        readout_at: ReadoutAt = "last",
        bos: str | None = "$",
        eos: str | None = None,
        pad: str | None = "_",
        generates: Iterable[str] = (),
        steps: str | int | None = None,
        robust: bool = True,
        name: str = "model",
        name_variables: bool = True,
        _tracer: Tracer | None = None,
    ) -> None:
        graph = self._graph = Graph(self, _tracer or Tracer(own_frame=True, naming=name_variables))
        self.alphabet = tokens_of(alphabet)
        try:
            validate_alphabet(self.alphabet)
        except InputError as error:
            raise graph.error(str(error)) from None
        self._require_one_of("grid", grid, get_args(GridKind))
        if bits is None and grid != "fixed":
            raise graph.error("a grid needs a number of bits; declare bits=24, say")
        self._round = None if bits is None else Rounding(bits=self._expression(bits, "bits", "n"), grid=grid)
        self._require_one_of("mask", mask, get_args(Masking))
        self._require_one_of("readout_at", readout_at, get_args(ReadoutAt))
        self.mask, self.readout_at, self.robust, self.name = mask, readout_at, robust, name
        self.bos, self.eos, self.pad = bos, eos, pad
        self._scans = False  # some loop has a round for each position
        self.padding = padding
        self._loops = None if loops is None else self._expression(loops, "loops", "n")
        self.generates = tokens_of(generates)
        if (steps is None) == bool(self.generates):
            raise graph.error('decoding needs both its tokens and a budget; declare generates="x y", steps="n", say')
        self._steps = None if steps is None else self._expression(steps, "steps", "n")
        if clash := set(self.generates).intersection((bos, eos, pad)):
            raise graph.error(f"{min(clash)!r} is the start, end or padding token, and cannot be generated")
        self._definitions: list[str] = []
        self._preconditions: list[str] = []
        self._whole_states = True  # a hash that starts as a whole number is taken to stay one
        self._features: dict[Expression, Channel] = {}
        self._unhashed: dict[Hashable, Hash] = {}
        self._memories: dict[int, Memory] = {}  # by the id of the state or register

        tokens = dict.fromkeys(token for token in (*self.alphabet, bos, eos, pad, *self.generates) if token is not None)
        self._tokens = {t: Channel(Cell(name=f"token.{t}"), at_start=fmpq(int(t == bos))) for t in tokens}
        UnitVector(tuple(self._tokens.values()), "symbol")
        graph.embedding[graph.constant.cell] = dict.fromkeys(tokens, fmpq(1))
        graph.embedding |= {channel.cell: {token: fmpq(1)} for token, channel in self._tokens.items()}

    @classmethod
    def for_compiler(cls, alphabet: Iterable[str], source: str, **settings: Any) -> Self:
        """For an alphabet that someone else chose, at `source`: the start and padding tokens are made to differ."""
        tokens, tracer = tokens_of(alphabet), Tracer(own_frame=True, naming=settings.pop("name_variables", True))
        bos, pad = (next(t for k in count(1) if (t := mark * k) not in tokens) for mark in "$_")
        with tracer.within(Call(source)):
            return cls(tokens, bos=bos, pad=pad, _tracer=tracer, **settings)

    def on_behalf_of(self, source: str) -> AbstractContextManager[None]:
        """For a compiler: the steps in the `with` block belong to this FILE:LINE, and variables name nothing."""
        return self._graph.tracer.within(Call(source))

    def keep(self, value: Value, name: str) -> None:
        """Names a value that was made `on_behalf_of` a line, so that it is computed and claims can speak of it."""
        kept = self._graph.tracer.adopt(value)
        assert isinstance(kept, Value)
        kept.named(name)

    def _require_one_of(self, setting: str, value: object, known: Iterable[str]) -> None:
        if not isinstance(value, str) or value not in known:
            raise self._graph.error(f"there is no {setting} {value!r}; {suggest(str(value), known)}")

    def _expression(self, text: str | int, place: str, *variables: str) -> Expression:
        if not isinstance(text, str | int):
            raise self._graph.error(f'{place} is a whole number, or an expression in quotes such as "{variables[0]}"')
        try:
            expression = Expression(str(text), variables, place)
            if place not in ("position", "temperature", "rotary"):
                validate_count(expression, place)
            return expression
        except InputError as error:
            raise self._graph.error(str(error)) from None

    def _real(self, given: object, place: str) -> Expression:
        return self._expression(as_expression(given, place), place, "n")

    def _window(self, given: str | int | None) -> Expression | None:
        window = None if given is None else self._expression(given, "window", "n")
        if window and (width := window.constant) is not None and (width < 1 or width.q != 1):
            raise self._graph.error(f"a window is a whole number from 1 on, or an expression in n for one, not {given}")
        return window

    @property
    def padding(self) -> str | int:
        """The number of blanks, as an expression in n. A construction may assign to it."""
        return self._padding.text

    @padding.setter
    def padding(self, text: str | int) -> None:
        if self._scans:
            raise self._graph.error("a search above has a round for each position; assign the padding before it")
        self._padding = self._expression(text, "padding", "n")
        call = self._graph.tracer.call
        self._padding_source = None if self._padding.constant == 0 else call.source if call else here()

    def define(self, text: str) -> None:
        """Adds a named term, for meanings and claims to use."""
        if not isinstance(text, str):
            raise self._graph.error('a definition is a text, as in m.define("odd(i) := i % 2 = 1")')
        if text not in self._definitions:
            self._definitions.append(text)

    def precondition(self, formula: str) -> None:
        """Says which inputs the construction is meant for, so that its floats are tried on no others."""
        if not isinstance(formula, str):
            raise self._graph.error('a precondition is a formula, as in m.precondition("exists i. Q_a(i)")')
        self._preconditions.append(formula)

    def _mask(self, mask: Mask | None) -> Mask:
        """A head's mask: by default the widest that the model allows."""
        if mask is None:
            return "causal" if self.mask == "causal" else "none"
        self._require_one_of("mask", mask, get_args(Mask))
        if self.mask == "causal" and mask not in ("causal", "strict"):
            raise self._graph.error(
                'this looks ahead, and the model is causal; declare mask="mixed", or read the input from padding '
                "positions, which see all of it"
            )
        if self.mask == "none" and mask != "none":
            raise self._graph.error(
                "this needs a masked head, and the model has none; m.total(...) counts over all positions, and "
                'mask="mixed" allows both'
            )
        return mask

    def _generation(self, labels: Iterable[str]) -> Generation | None:
        """A label stops the decoding unless the model `generates` it."""
        if self._steps is None:
            return None
        return Generation(steps=self._steps, stop=tuple(label for label in labels if label not in self.generates))

    def _start(self) -> Linear:
        if self.bos is None:
            raise self._graph.error('this gadget needs a start token; declare bos="$"')
        return self._tokens[self.bos].form

    @property
    @gadget
    def token(self) -> Symbol:
        """Its labels are the alphabet, and then the start, end and padding tokens, and those that it generates."""
        return Symbol(self._graph, diagram.one_hot({t: c.form for t, c in self._tokens.items()}), self._tokens)

    @property
    @gadget
    def is_start(self) -> Flag:
        self._start()
        return self.token == self.bos

    @property
    @gadget
    def is_input(self) -> Flag:
        if not set(self.generates).isdisjoint(self.alphabet):
            self._require_own_tokens("m.is_input")
        return self.token.isin(self.alphabet)

    @property
    @gadget
    def is_padding(self) -> Flag:
        return self.token.isin(() if self.pad is None or self.pad in self.alphabet else [self.pad])

    @property
    @gadget
    def is_generated(self) -> Flag:
        self._require_own_tokens("m.is_generated")
        return self.token.isin(self.generates)

    def _require_own_tokens(self, what: str) -> None:
        for token in (own for own in self.generates if own in (*self.alphabet, self.bos, self.eos, self.pad)):
            raise self._graph.error(f"{what} goes by the token, and {token!r} is both given and generated; rename one")

    @property
    @gadget
    def position(self) -> Hash:
        """i, which is 0 at the start token."""
        return counting.position_of(self)

    @property
    @gadget
    def length(self) -> Hash:
        """n. In a causal model it is known only after the input, and is i before that."""
        return counting.length_of(self)

    @gadget
    def feature(self, text: str) -> Raw:
        """A position embedding: an expression in `i`, `N` and `n`."""
        expression = self._expression(text, "position", "i", "N", "n")
        if expression not in self._features:
            channel = self._features[expression] = Channel(Cell("position.feature"))
            self._graph.features[channel.cell] = expression
        return Raw(self._graph, self._features[expression].form)
