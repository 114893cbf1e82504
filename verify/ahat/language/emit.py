"""Turns scheduled steps into weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import isqrt

from flint import fmpq

from ahat.kernel import weights
from ahat.kernel.weights import Attention, FeedForward, Form, Head, Item, Kind, Layer, Norm, Repeat
from ahat.language.graph import Graph, Intent, Pattern, Step
from ahat.language.linear import ZERO, Channel, Entry, Hidden, Linear, Read, UnitVector, Variable, channels_of
from ahat.language.naming import Names, Namespace
from ahat.language.rounding import ballast, power_of_two
from ahat.language.schedule import Bundle, Round
from ahat.language.tracing import Call
from ahat.language.values import Flag, Symbol, Value
from ahat.transformer.hints import Comparison, Hint, Search
from ahat.transformer.layer_norm import as_squares as _as_squares

_OPERATORS = {"__floordiv__": "//", "__mod__": "%", "__divmod__": "divmod", "__add__": "+", "__sub__": "-"}


class Reading:
    """A sublayer's read, and how to write forms over it."""

    def __init__(self) -> None:
        self.forms: dict[str, Form] = {}
        self.norm: Norm = "unit"
        self.square_length = fmpq(1)
        self.meaning: dict[Variable, Form] = {}

    def express(self, form: Linear) -> Form:
        result: dict[str, fmpq] = {}
        for variable, weight in form.terms.items():
            for name, factor in self.meaning[variable].items():
                result[name] = result.get(name, fmpq(0)) + weight * factor
        return {name: weight for name, weight in result.items() if weight}


class Emitter:
    def __init__(self, graph: Graph, names: Names) -> None:
        self.graph, self.names = graph, names
        self._sublayers, self._heads = Namespace(), Namespace()
        self._after: dict[Step, tuple[int, str]] = {}
        self._intents: dict[tuple[Call, Intent], list[str]] = {}  # with the names of their heads

    def items(self, items: Iterable[Bundle | Round]) -> tuple[Item, ...]:
        return tuple(self._repeat(item) if isinstance(item, Round) else self._sublayer(item) for item in items)

    def _repeat(self, item: Round) -> Repeat:
        loop = item.loop
        count = replace(loop.count, place=f"{loop.call.source}: {loop.name}") if loop.name else loop.count
        return Repeat(count=count, body=self.items(item.body), name=loop.name, source=loop.call.source)

    def form(self, form: Linear) -> Form:
        """Over channel names, the newest channel first."""
        result: dict[str, fmpq] = {}
        for channel in sorted(form.channels, key=lambda channel: -channel.serial):
            name = self.names.cells[channel.cell]
            result[name] = result.get(name, fmpq(0)) + form.terms[channel]
        return result

    def _spelled_out(self, read: Read) -> Reading:
        reading = Reading()
        names = [f"z{k}" for k in range(len(read.forms))]
        reading.forms = {name: self.form(form) for name, form in zip(names, read.forms, strict=True)}
        reading.meaning = {Entry(read, k): {name: fmpq(1)} for k, name in enumerate(names)}
        reading.square_length = read.square_length
        if read.groups != Read.unit(*read.forms).groups:
            reading.norm = tuple(tuple(names[k] for k in group) for group in read.groups) or "none"
        return reading

    def _assembled(self, channels: Iterable[Channel]) -> Reading:
        """Reads whole vectors, and constants that bring the length to a rational number, so that it can be undone."""
        graph, reading, space = self.graph, Reading(), Namespace(["one"])
        channels = list(channels)
        vectors: list[UnitVector] = list(dict.fromkeys(channel.vector for channel in channels if channel.vector))
        needs_constant = graph.constant in channels or any(vector.flag for vector in vectors) or not vectors
        length = isqrt(len(vectors) + needs_constant - 1) + 1
        constants: Sequence[int | fmpq]
        if not graph.builder.robust:
            constants = _as_squares(length**2 - len(vectors))
        elif all(vector.exact for vector in vectors):
            # Division by a power of two is not rounded.
            length = power_of_two(length)
            constants = _as_squares(rest := length**2 - len(vectors))
            if constants and constants[0] != power_of_two(constants[0]):
                constants = [1, *_as_squares(rest - 1)]
        else:
            large, whole_length = ballast(len(vectors) + 1)
            length, constants, reading.square_length = 1, [1, large], whole_length**2
        if constants:
            reading.meaning[graph.constant] = {"one": fmpq(length) / constants[0]}
        for vector in vectors:
            for channel in vector.channels:
                name = space.claim(self.names.cells[channel.cell])
                if vector.flag:
                    reading.forms[name] = self.form(channel.form * 2 - graph.one)
                    reading.meaning[channel] = {name: fmpq(length, 2), "one": fmpq(length, 2) / constants[0]}
                else:
                    reading.forms[name] = self.form(channel.form)
                    reading.meaning[channel] = {name: fmpq(length)}
            if vector.spare:
                reading.forms[space.claim(name.rpartition(".")[0] + ".spare")] = self.form(vector.spare)
        for k, constant in enumerate(constants):
            name = space.claim("one" if reading.square_length == 1 else "ballast") if k else "one"
            reading.forms[name] = self.form(graph.one * constant)
        return reading

    def _sublayer(self, bundle: Bundle) -> Layer:
        outputs = set(bundle.outputs)
        read = bundle.steps[0].read
        if read is None:
            reading = self._assembled(channel for step in bundle.steps for channel in step.inputs(outputs))
        else:
            reading = self._spelled_out(read)
        # The scale of some counts is one more output of a head that they have anyway.
        steps = sorted(bundle.steps, key=lambda step: step.role == "scale")
        undoing = bundle.undoes is not None
        prefix, sign, written = ("undo.", -1, bundle.undoes or ()) if undoing else ("", 1, outputs)
        parts: list[tuple[str, Pattern | None, dict[str, Linear]]] = []
        calls: list[Call] = []
        for step in steps:
            for part in step.parts:
                writes = {self.names.cells[c.cell]: form * sign for c, form in part.writes.items() if c in written}
                host = next((w for _, pattern, w in parts if step.role == "scale" and pattern == part.pattern), None)
                if host is not None:
                    host.update(writes)
                elif writes:
                    parts.append((prefix + (part.name or self.names.steps[step]), part.pattern, writes))
                    calls.append(step.call)
        name, source = self._sublayers.claim(parts[0][0]), self.names.sources[steps[0]]
        if not undoing:
            self._after |= dict.fromkeys(steps, (len(self._after), name))
        norm, square_length = reading.norm, reading.square_length
        if steps[0].attends:
            heads = tuple(self._head(label, pattern, w, reading) for label, pattern, w in parts if pattern is not None)
            for call, (_, pattern, _), head in zip(calls, parts, heads, strict=True):
                if call.gadget and pattern and pattern.intent and head.name and not undoing:
                    self._intents.setdefault((call, pattern.intent), []).append(head.name)
            return Attention(
                read=reading.forms, norm=norm, square_length=square_length, name=name, source=source, heads=heads
            )
        hidden, write = _hidden_layer({c: form for _, _, writes in parts for c, form in writes.items()}, reading)
        return FeedForward(
            read=reading.forms,
            norm=norm,
            square_length=square_length,
            name=name,
            source=source,
            hidden=hidden,
            write=write,
        )

    def _head(self, name: str, pattern: Pattern, writes: Mapping[str, Linear], reading: Reading) -> Head:
        return Head(
            write={channel: reading.express(form) for channel, form in writes.items()},
            query=tuple(reading.express(query) for query, _ in pattern.pairs),
            key=tuple(reading.express(key) for _, key in pattern.pairs),
            mask=pattern.mask,
            ties=pattern.ties,
            window=pattern.window,
            temperature=pattern.temperature,
            rotary=pattern.rotary,
            name=self._heads.claim(name),
        )

    def hints(self) -> dict[str, Hint]:
        """One for each named value, and one for each other hash, so that it too can be shown as a number."""
        hints = {name: self._hint(value) for name, value in self.names.values.items()}
        space = Namespace(hints)
        described = [hint.forms for hint in hints.values()]
        for step, (_, after) in self._after.items():
            for channels in step.hashes:
                if all(channel.cell in self.names.cells for channel in channels):
                    forms = tuple(self.form(channel.form) for channel in channels)
                    if forms not in described:
                        name = space.claim(self.names.steps[step] + ("" if "." in self.names.steps[step] else ".hash"))
                        hints[name] = Hint(kind="hash", forms=forms, after=after, source=self.names.sources[step])
        return hints

    def _kept(self, forms: Iterable[Linear]) -> bool:
        return all(channel.cell in self.names.cells for channel in channels_of(forms))

    def _value(self, forms: Iterable[Linear], kind: Kind = "hash", labels: tuple[str, ...] = ()) -> weights.Value:
        return weights.Value(kind=kind, forms=tuple(map(self.form, forms)), labels=labels)

    def searches(self) -> Iterator[Search]:
        for (call, intent), heads in self._intents.items():
            numbers = [form for pair in intent.hashes for number in pair for form in number]
            if self._kept([*numbers, intent.among or ZERO, *(form for pair in intent.tests for form in pair)]):
                yield Search(
                    heads=tuple(heads),
                    gadget=_OPERATORS.get(call.gadget or "", f"m.{call.gadget}"),
                    source=call.source,
                    query=tuple(self._value(query) for query, _ in intent.hashes),
                    key=tuple(self._value(key) for _, key in intent.hashes),
                    asks=tuple(self.form(asked) for asked, _ in intent.tests),
                    offers=tuple(self.form(offered) for _, offered in intent.tests),
                    among=None if intent.among is None else self.form(intent.among),
                    takes=intent.takes,
                    start=intent.start,
                    needs=intent.needs,
                    agreed=tuple(
                        self._value(forms, kind, own) for kind, forms, own in intent.agreed if self._kept(forms)
                    ),
                )

    def comparisons(self) -> Iterator[Comparison]:
        for own in dict.fromkeys(self.graph.comparisons):
            greater, less = (self.names.cells.get(x.cell) if x else None for x in (own.greater, own.less))
            if (greater or less) and self._kept([*own.left, *own.right]):
                left, right = self._value(own.left), self._value(own.right)
                yield Comparison(left=left, right=right, greater=greater, less=less, tie=own.tie, source=own.source)

    def _hint(self, value: Value) -> Hint:
        forms = value._forms()
        channels = channels_of(forms)
        phase = max((channel.phase for channel in channels), default=0)
        writers = [self._after[channel.step] for channel in channels if channel.step and channel.phase == phase]
        loop = self.graph.boundaries[phase - 1] if phase and not writers else None
        assert value._call is not None
        return Hint(
            kind=value.kind,
            forms=tuple(self.form(form * 2 - self.graph.one if isinstance(value, Flag) else form) for form in forms),
            labels=tuple(map(str, value.labels)) if isinstance(value, Symbol) else (),
            after=max(writers)[1] if writers else None,
            state=loop is not None,
            loop=loop.name if loop else None,
            means=value._means,
            source=value._call.source,
        )


def _hidden_layer(writes: Mapping[str, Linear], reading: Reading) -> tuple[dict[str, Form], dict[str, Form]]:
    """Units are named after the first channel that they feed."""
    units: dict[Variable, str] = {}
    hidden: dict[str, Form] = {}
    for channel, form in writes.items():
        for k, unit in enumerate(form.terms):
            if isinstance(unit, Hidden) and unit not in units:
                units[unit] = f"{channel}:{k}"
                hidden[units[unit]] = reading.express(unit.form)
    return hidden, {channel: {units[u]: weight for u, weight in form.terms.items()} for channel, form in writes.items()}
