"""The loop, and the states that last from one round to the next."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, overload

from ahat.language.diagram import Label
from ahat.language.linear import Block, Channel, Constant, Phase, channels_of
from ahat.language.tables import Tables
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, Symbol, Value, as_flag, as_value

S = TypeVar("S", bound=Value)


@dataclass
class Memory:
    """A state or a register: a value whose channels stay while their contents change."""

    value: Value
    channels: tuple[Channel, ...]
    pending: Value | None = None  # what `set` has asked for so far

    def advance(self, phase: Phase) -> None:
        """Makes the value stand for what its cells hold next, so that what was formed from it earlier is told apart."""
        is_register = isinstance(self.value, Raw)
        if is_register:
            self.channels[0].cell.version += 1
        self.channels = tuple(Channel(c.cell, phase=phase, version=c.cell.version) for c in self.channels)
        if not is_register:
            Block(self.channels, isinstance(self.value, Flag))
        self.value._hold([channel.form for channel in self.channels])


@dataclass
class Loop:
    builder: Loops

    def __enter__(self) -> None:
        self.builder._change_phase(Phase.LOOP)

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if error is None:
            self.builder._change_phase(Phase.FINAL)


class Loops(Tables):
    @cached_property
    def _memories(self) -> dict[int, Memory]:
        return {}

    def _remember(self, value: S, channels: tuple[Channel, ...]) -> S:
        memory = self._memories[id(value)] = Memory(value, channels)
        value._unclaimed = True
        if self._graph.phase != Phase.SETUP:
            memory.advance(self._graph.phase)
        return value

    @overload
    def state(self, initial: S, *, labels: Iterable[Label] | None = None) -> S: ...  # type: ignore[overload-overlap]
    @overload
    def state(self, initial: bool) -> Flag: ...  # type: ignore[overload-overlap]
    @overload
    def state(self, initial: Constant) -> Hash: ...
    @overload
    def state(self, initial: Label, *, labels: Iterable[Label]) -> Symbol: ...
    @gadget
    def state(self, initial: object, *, labels: Iterable[Label] | None = None) -> Value:
        """A flag, hash or symbol that the loop can `set`. For a symbol, `labels` lists all that it can become."""
        graph = self._graph
        if graph.phase == Phase.FINAL:
            raise graph.error("the loop is over; make the state before it")
        if labels is not None:
            start = initial if isinstance(initial, Value) else Symbol(graph, initial, [initial])
            initial = self.table(lambda label: label, self._finite(start), labels=labels)
        value = as_value(graph, initial)
        if isinstance(value, Raw):
            raise graph.error(
                "a raw scalar cannot be a state, since no sublayer can clear it; keep a hash, or write m.register()"
            )
        channels = value._copied("initial", fresh=True)
        if channels[0].phase != Phase.SETUP:
            raise graph.error("a state's first value cannot come from inside the loop; give it one with .set(...)")
        assert channels[0].step is not None
        channels[0].step.lasting = True
        # Until the loop begins the state stands for its first value, which no round can change.
        return self._remember(value._fresh(), channels)

    def _set(self, state: Value, value: object, when: Flag | bool) -> None:
        graph, memory = self._graph, self._memories.get(id(state))
        if memory is None or isinstance(state, Raw):
            raise graph.error("only a state can be set; make one with m.state(first_value) before the loop")
        if graph.phase != Phase.LOOP:
            raise graph.error("a state is set inside `with m.loop(...)`; elsewhere write m.select(flag, new, old)")
        new = as_value(graph, value, like=state)
        if new.kind != state.kind:
            raise graph.error(f"the state is a {state.kind} and cannot be set to a {new.kind}")
        if isinstance(new, Symbol) and isinstance(state, Symbol):
            if stray := [label for label, form in new._indicators().items() if form and label not in state.labels]:
                raise graph.error(f"the state has no label {stray[0]!r}; list it in m.state(..., labels=[...])")
            new = Symbol(graph, new._settled(), state.labels)
        old = state if memory.pending is None else memory.pending
        result = memory.pending = self._choose_one(as_flag(graph, when), {True: new, False: old})
        graph.updates |= zip(memory.channels, result._forms(), strict=True)

    @gadget
    def loop(self, rounds: str | int | None = None) -> Loop:
        """`with m.loop("clog2(n)"):` repeats what depends on a state. Everything else runs once, before the loop."""
        graph = self._graph
        if graph.loop is not None:
            raise graph.error(
                f"a model has one loop, and this one has it at {graph.loop.source}; join the two, with a state that "
                "says whose turn it is"
            )
        if rounds is not None:
            self._loops = self._expression(rounds, "loops", "n")
        if self._loops is None:
            raise graph.error('say how many rounds there are, as in m.loop("clog2(n)")')
        graph.loop = graph.tracer.call
        return Loop(self)

    def _change_phase(self, phase: Phase) -> None:
        self._compute_named()
        self._graph.phase = phase
        for memory in self._memories.values():
            memory.advance(phase)

    def _compute_named(self) -> list[Value]:
        """Puts every value that has a name or a meaning into the stream."""
        tracer = self._graph.tracer
        tracer.collect_names()
        named = [value for value in tracer.values if value._name or value._means]
        for value in named:
            with tracer.within(value._call):
                channels = channels_of(value._forms())
                latest = max((channel.phase for channel in channels), default=Phase.SETUP)
                # A hint needs a sublayer after which it holds, and a mere function of the states has none.
                stepless = latest != Phase.SETUP and not any(c.step and c.phase == latest for c in channels)
                if stepless and id(value) not in self._memories and not isinstance(value, Raw):
                    value._hold([channel.form for channel in value._copied("copy")])
        return named
