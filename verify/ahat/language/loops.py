"""Loops, and the states that last from one round to the next.

Each loop that sets a state has cells of its own for it, which start as a copy. So a cell never changes once its loop
has ended, what was formed from it stays true, and an outer loop can undo the steps around an inner one.
"""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar, overload

from ahat.errors import InputError
from ahat.kernel.expression import Expression
from ahat.language.bounds import Bounds, joined
from ahat.language.diagram import Label
from ahat.language.graph import SCRATCH_AFTER_LOOP, Graph, Loop, Shape
from ahat.language.linear import ZERO, Cell, Channel, Constant, UnitVector, channels_of, relu
from ahat.language.naming import Namespace
from ahat.language.tables import as_finite, choose
from ahat.language.tracing import Call, gadget
from ahat.language.values import Flag, Hash, Raw, Symbol, Value, as_flag, as_value
from ahat.transformer.validate import NO_LOOP_NAMES

if TYPE_CHECKING:
    from ahat.language.builder import Builder

S = TypeVar("S", bound=Value)
Channels = tuple[Channel, ...]


class StateIsNotWhole(InputError):
    """Comparisons that are already built have taken it for a whole number."""


@dataclass(eq=False)
class Memory:
    """A state or a register: one Python object that stands for new channels whenever its contents may have changed."""

    value: Value
    channels: Channels

    def hold(self, channels: Channels) -> None:
        self.channels = channels
        self.value._hold([channel.form for channel in channels])

    def enter(self, loop: Loop) -> None:
        raise NotImplementedError

    def leave(self, loop: Loop) -> None:
        raise NotImplementedError


class Register(Memory):
    def enter(self, loop: Loop) -> None:
        cell = self.channels[0].cell
        cell.version += 1
        self.hold((Channel(cell, phase=self.value._graph.phase, version=cell.version),))

    leave = enter


@dataclass
class Binding:
    """A state within one loop that has not ended."""

    loop: Loop
    channels: Channels
    before: Channels | None  # what the state held before the loop; None if these cells were made with the state
    pending: Value | None = None  # what `set` has asked for so far


class State(Memory):
    def __init__(self, first: Value) -> None:
        # Until a loop begins the state stands for its first value, which no round can change.
        super().__init__(first._fresh(), first._copied("initial", fresh=True))
        self.first, self.copied_first = copy(first), self.channels
        self.made_in = first._graph.loop
        self.bindings: list[Binding] = []  # outermost first
        self.results: list[Value] = []  # as each loop with cells for it has left it
        self.over = False  # it was made afresh in the rounds of a loop that has ended

    def enter(self, loop: Loop) -> None:
        """Whether the loop sets the state is not known yet, so it gets cells that `leave` may merge again."""
        if self.over:
            return
        before = None if self.channels is self.copied_first else self.channels
        if before is None:
            _start_with(loop, self.channels)
        self._move_to([c.cell if before is None else Cell(c.cell.suffix) for c in self.channels], loop.start)
        self.bindings.append(Binding(loop, self.channels, before))

    def leave(self, loop: Loop) -> None:
        if not self.bindings:
            self.over = True
            return
        binding = self.bindings.pop()
        channels, before = binding.channels, binding.before
        if before is not None and channels[0] not in loop.updates:
            for own, other in zip(channels, before, strict=True):
                own.phase, own.cell.alias_of, own.cell.needs = other.phase, other.cell, [other]
            self.hold(before)
            return
        if before is not None:
            self._copy_into(binding, before)
        self._move_to([channel.cell for channel in channels], loop.stop)
        self.results.append(copy(self.value))
        if self.bindings:
            outer = self.bindings[-1]
            outer.loop.updates |= zip(outer.channels, self.value._forms(), strict=True)

    def _move_to(self, cells: Sequence[Cell], phase: int) -> None:
        channels = tuple(Channel(cell, phase=phase) for cell in cells)
        UnitVector(channels, self.value._vector_kind)
        self.hold(channels)

    def _copy_into(self, binding: Binding, before: Channels) -> None:
        """Makes the step that fills a loop's cells, now that the loop is known to set them."""
        source = self.value._holding(before)
        if self.bindings and self.bindings[-1].loop is self.made_in:
            # It belongs to the inner loop after all, so the outer one's cells are only a copy of the first value.
            source, step = self.first, self.copied_first[0].step
            assert step is not None
            step.lasting = False
            for channel, written in zip(self.bindings.pop().channels, self.copied_first, strict=True):
                channel.cell.needs = [written]
        with source._graph.tracer.within(self.value._call):
            copied = source._copied("initial", fresh=True)
        for written, channel in zip(copied, binding.channels, strict=True):
            written.cell = channel.cell
        _start_with(binding.loop, copied)


def _start_with(loop: Loop, channels: Channels, lasting: bool = True) -> None:
    """Gives these cells to a loop. Their step runs again in each round of the loop around it."""
    step = channels[0].step
    assert step is not None
    step.lasting, step.earliest = lasting, loop.outer.start if loop.outer else 0
    step.place(step.inputs())
    loop.states += channels


def remember(m: Builder, memory: Memory) -> None:
    m._memories[id(memory.value)] = memory
    memory.value._unclaimed = True


@overload
def state(m: Builder, initial: S, *, labels: Iterable[Label] | None = None, whole: bool = True) -> S: ...  # type: ignore[overload-overlap]
@overload
def state(m: Builder, initial: bool) -> Flag: ...  # type: ignore[overload-overlap]
@overload
def state(m: Builder, initial: Constant, *, whole: bool = True) -> Hash: ...
@overload
def state(m: Builder, initial: Label, *, labels: Iterable[Label]) -> Symbol: ...
@gadget
def state(m: Builder, initial: object, *, labels: Iterable[Label] | None = None, whole: bool = True) -> Value:
    """A flag, hash or symbol that a loop can `set`. For a symbol, `labels` lists all that it can become.

    A hash that starts as a whole number must stay one, unless `whole` is false.
    """
    graph = m._graph
    if labels is not None:
        start = initial if isinstance(initial, Value) else Symbol(graph, initial, [initial])
        initial = m.table(lambda label: label, as_finite(m, start), labels=labels)
    value = as_value(graph, initial)
    if isinstance(value, Raw):
        raise graph.error(
            "a raw scalar cannot be a state, since no sublayer can clear it; keep a hash, or write m.register()"
        )
    value = value._renormalised() if isinstance(value, Hash) else value
    if isinstance(value, Hash) and not (whole and m.robust and m._whole_states and value._denominator == 1):
        value = copy(value)
        value._grain = None
    if isinstance(value, Hash):
        value = value._bounded(joined([value._range, Bounds.by_default(1)]) if value._grain else None)
    memory = State(value)
    # If its first value is there before the loop that it is made in, that loop can set it too.
    if graph.loop is not None and memory.channels[0].phase < graph.loop.start:
        memory.enter(graph.loop)
    remember(m, memory)
    return memory.value


def set_state(m: Builder, state: Value, value: object, when: Flag | bool) -> None:
    graph, memory = m._graph, m._memories.get(id(state))
    if not isinstance(memory, State):
        raise graph.error("only a state can be set; make one with m.state(first_value) before the loop")
    if graph.loop is None:
        raise graph.error("a state is set inside `with m.loop(...)`; elsewhere write m.select(flag, new, old)")
    if memory.over:
        raise graph.error("this state was made inside a loop that has ended; make it before that loop")
    if not memory.bindings:
        raise graph.error(
            "this state starts afresh in each round, so only a loop further in can set it; to keep it from round to "
            "round, make it before this loop, whose values cannot be its first"
        )
    *outer, binding = memory.bindings
    if any(other.pending is not None for other in outer):
        raise graph.error(
            "an outer loop has already set this state for the end of its round, which would overwrite this; move that "
            ".set(...) after the inner loop"
        )
    new = as_value(graph, value, like=state)
    if new.kind != state.kind:
        raise graph.error(f"the state is a {state.kind} and cannot be set to a {new.kind}")
    if isinstance(new, Hash) and isinstance(state, Hash) and state._denominator and new._denominator != 1:
        problem = "the state began as a whole number, and this may be none; write m.state(first, whole=False)"
        raise StateIsNotWhole(str(graph.error(problem)))
    if isinstance(new, Symbol) and isinstance(state, Symbol):
        if stray := [label for label, form in new._indicators().items() if form and label not in state.labels]:
            raise graph.error(f"the state has no label {stray[0]!r}; list it in m.state(..., labels=[...])")
        new = Symbol(graph, new._materialised(), state.labels)
    new = new._renormalised() if isinstance(new, Hash) else new
    old = state if binding.pending is None else binding.pending
    result = choose(m, as_flag(graph, when), {True: new, False: old})
    forms = result._forms()
    if any(channel.phase in graph.ended for channel in channels_of(forms)):
        raise graph.error(SCRATCH_AFTER_LOOP)
    # The result can be another state, which an inner loop would change.
    binding.pending = copy(result)
    graph.loop.updates |= zip(binding.channels, forms, strict=True)


@dataclass
class Rounds:
    """What `m.loop` returns. Its `with` block gets the number of the round, from 1."""

    m: Builder
    count: Expression
    name: str | None
    source: str

    def __enter__(self) -> Hash:
        compute_named(self.m)
        graph = self.m._graph
        loop = graph.loop = Loop(self.count, self.name, Call(self.source), graph.loop, graph.phase + 1)
        graph.boundaries.append(loop)
        for memory in self.m._memories.values():
            memory.enter(loop)
        with graph.tracer.within(loop.call):
            return _counter(graph, loop)

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if error is not None:
            return
        compute_named(self.m)
        graph, loop = self.m._graph, self.m._graph.loop
        assert loop is not None
        graph.boundaries.append(loop)
        graph.loop, loop.stop = loop.outer, graph.phase
        with graph.tracer.within(loop.call):
            for memory in self.m._memories.values():
                memory.leave(loop)
        graph.ended.update(range(loop.start, loop.stop))
        # What depends only on states that this loop did not set moves out of it.
        if len(graph.boundaries) > 2:
            for step in graph.steps:
                if loop.start <= step.phase < loop.stop:
                    step.place(step.inputs())


@gadget
def loop(m: Builder, rounds: str | int | None = None, *, name: str | None = None) -> Rounds:
    """`with m.loop("clog2(n)") as t:` repeats what depends on its states, or on the round t. The rest runs once."""
    graph = m._graph
    count = m._loops if rounds is None else m._expression(rounds, "loops", "n")
    if count is None:
        raise graph.error('say how many rounds there are, as in m.loop("clog2(n)")')
    if name is not None and (not isinstance(name, str) or not name.isidentifier() or name in NO_LOOP_NAMES):
        raise graph.error(f"claims use a loop's name for its round, and cannot use {name!r}; take a word like 'outer'")
    assert graph.tracer.call is not None
    return Rounds(m, count, name, graph.tracer.call.source)


def _counter(graph: Graph, loop: Loop) -> Hash:
    """One more than a state that counts the finished rounds. Only what uses it keeps that state from being dropped."""
    (zero,) = graph.compute("initial", [Shape("hash", (ZERO, relu(graph.one)))], fresh=True)
    _start_with(loop, zero, lasting=False)
    finished, scale = channels = tuple(Channel(channel.cell, phase=loop.start) for channel in zero)
    UnitVector(channels, "hash")
    number = Hash(graph, finished.form + scale.form, scale.form, scale.form)
    loop.counter = dict(zip(channels, number._forms(), strict=True))
    finished.cell.needs = [*zero, *channels_of(loop.counter.values())]
    # The call has no frames, so the variable after `as` does not name the number, which would keep it.
    number._call = loop.call
    graph.tracer.values.append(number)
    return number


def name_loops(loops: Sequence[Loop]) -> None:
    space = Namespace()
    for k, loop in sorted(enumerate(loops, 1), key=lambda pair: pair[1].given_name is None):
        if loop.given_name or len(loops) > 1:
            loop.name = space.claim(loop.given_name or f"loop{k}")


def compute_named(m: Builder) -> list[Value]:
    """Puts every value that has a name or a meaning into the stream."""
    tracer = m._graph.tracer
    tracer.collect_names()
    named = [value for value in tracer.values if value._name or value._means]
    for value in named:
        with tracer.within(value._call):
            channels = channels_of(value._forms())
            latest = max((channel.phase for channel in channels), default=0)
            # A hint needs a sublayer after which it holds, and a mere function of the states has none.
            stepless = latest and not any(c.step and c.phase == latest for c in channels)
            if stepless and id(value) not in m._memories and not isinstance(value, Raw):
                value._hold([channel.form for channel in value._copied("copy")])
    return named


def implied_values(m: Builder, live: Container[Cell]) -> Iterator[Value]:
    """States that need a hint, though no variable holds them: counters, and a named state in all but its last loop."""
    for memory in m._memories.values():
        if isinstance(memory, State) and memory.value._name:
            for value in memory.results[:-1]:
                value._name, value._depth, value._means = memory.value._name, sys.maxsize, None
                yield value
    for loop in m._graph.loops:
        finished, scale = loop.counter
        if finished.cell in live:
            value = Hash(m._graph, finished.form, scale.form).means("t")
            value._name, value._call = f"{loop.name or 'loop'}.round", loop.call
            yield value
