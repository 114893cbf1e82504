"""Follows the search through a model, and keeps for each channel the lemma that says what it holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ahat.derive.induction import meant
from ahat.derive.norm import sign_of
from ahat.derive.piecewise import Value, combine, to_term
from ahat.derive.stream import Stream
from ahat.derive.walk import Stage
from ahat.kernel.conditions import Condition
from ahat.kernel.rules.logic import M, Node, between, equal, shifted
from ahat.kernel.rules.runs import I, Run, round_of
from ahat.kernel.weights import START, Step, written
from ahat.logic import build
from ahat.logic.build import ONE
from ahat.prove.certify.book import Instance, Reasons, at, substituted
from ahat.prove.certify.inner import Inner
from ahat.prove.certify.reals import HERE, Reals
from ahat.prove.certify.setting import Channel, Channels, Known, Setting
from ahat.prove.certify.sublayers import Sublayer, embedded
from ahat.prove.certify.sums import onset, witness
from ahat.prove.certify.translation import clock_variable
from ahat.prove.every import events

_ROUND = build.var("@round", 0)


@dataclass
class _Loop:
    """One that the walk is inside."""

    place: str
    outside: Setting
    before: Channels
    entry: Stage[Any]  # the boundary before the first round, with its hints
    rounds: int = 0  # that have been unrolled
    base: list[Instance] = field(default_factory=list)  # what holds before the first round
    held: dict[Condition, list[Instance]] = field(default_factory=dict)  # why each invariant did when this round began
    induction: "_Induction | None" = None


class Walk:
    def __init__(self, reals: Reals, run: Run, conditions: Mapping[Condition, tuple[Condition, Node]]) -> None:
        """`conditions` gives the kernel's reading of each of the search's, and its formula."""
        self.reals, self.run, self.conditions = reals, run, conditions
        self.setting = Setting(reals, run, M.TRUE())
        self.channels: Channels = {}
        self.shown: dict[Condition, list[Instance]] = defaultdict(list)  # why each holds
        self._stream: Stream = {}  # the values that the channels hold now
        self._loops: list[_Loop] = []
        self._sublayer: Sublayer | None = None  # the latest
        for event in reals.run.events:
            match event:
                case events.Visited(stage, proved):
                    self.setting = replace(self.setting, proved=proved)
                    self._visit(stage)
                case events.Hinted():
                    self._hint(event)
                case events.Checked():
                    self._check(event)
                case events.Unrolled(_, t):
                    self._unroll(self._loops[-1], t)
                case events.Supposed():
                    self._suppose(self._loops[-1], event)
                case events.Left():
                    self._leave(self._loops.pop(), event)

    def known(self, name: str, value: Value) -> Known:
        return self.channels[name].known[value]

    def _set(self, known: Mapping[str, Known], place: str, rounds: Mapping[Node, Node] = {}) -> None:
        """Some channels are from now on the kernel's after a place."""
        self.channels = {
            **self.channels,
            **{name: Channel(self._node(place, name, rounds), {own.value: own}) for name, own in known.items()},
        }

    def _node(self, place: str, name: str, rounds: Mapping[Node, Node] = {}) -> Node:
        return substituted(self.run.streams[place][name](I), rounds)

    def _visit(self, stage: Stage[Any]) -> None:
        place = stage.point.place
        if stage.point is START:
            self._set({name: embedded(self.setting, name) for name in stage.after}, place)
        elif isinstance(stage.point, Step):
            before = {name: self.known(name, value) for name, value in stage.before.items()}
            self._sublayer = Sublayer(self.setting, place, before)
            self._set(self._sublayer.after(stage.after), place)
        elif place in self.run.model.repeats:
            if stage.point.rounds[-1] == 0:
                self._loops.append(loop := _Loop(place, self.setting, self.channels, stage))
                self._enter(loop, equal(round_of(place), 0))
            self._boundary(place, stage.after)
        self._stream = stage.after

    def _inner(self, stage: Stage[Any]) -> Inner:
        return Inner(self.setting, stage, self.channels, self._sublayer)

    def _hint(self, event: events.Hinted) -> None:
        inner, changed = self._inner(event.stage), dict(self.channels)
        for name, value in event.changes.items():
            node, known = changed[name].node, changed[name].known
            if value not in known:
                own = self.setting.known(
                    f"the hint for {event.hint.subject}", node, value, partial(inner.hinted, event.hint, value)
                )
                changed[name] = Channel(node, {**known, value: own})
        self.channels, self._stream = changed, {**self._stream, **event.changes}
        if event.stage.point.rounds[-1:] == (0,):
            self._loops[-1].entry = event.stage._replace(after=self._stream)

    def _check(self, event: events.Checked) -> None:
        ours, inner, setting = event.condition, self._inner(event.stage), self.setting
        own, formula = self.conditions[ours]
        if own.rounds == "last":
            formula = substituted(formula, {round_of(own.place): self.run.counts[own.place]})
        held = None if event.hypothesis is build.TRUE else (event.hypothesis, self._loops[-1].held[ours])
        fact = setting.fact(own.subject, inner.condition(ours), held)
        reasons = [setting.claim(own.subject, formula, lambda: [fact, *inner.agrees(ours, own)])()]
        if self._loops and (loop := self._loops[-1]).place == own.place and own.rounds == "all":
            if loop.induction:
                loop.induction.step += reasons
            else:
                loop.held[ours] = at([fact], {round_of(loop.place): M.Int(loop.rounds)})
                loop.base += reasons
        for loop in reversed(self._loops):
            if loop.induction:
                t = round_of(loop.place)
                reasons = [*at(reasons, loop.induction.clock), loop.induction.always({t: shifted(t, -1)})]
        self.shown[ours] += reasons

    # Loops

    def _enter(self, loop: _Loop, *guard: Node) -> None:
        self.setting = replace(self.setting, guard=M.And(loop.outside.guard, *guard))

    def _boundary(self, place: str, stream: Stream) -> None:
        """After a round, a channel is what the body made of it. Before the first, it is what it was."""

        def known(name: str) -> Known:
            node, own = self._node(place, name), self.known(name, stream[name])
            return self.setting.known(
                f"{name} in {place}", node, own.value, lambda: [self.reals.book.meaning(node), *own.reasons]
            )

        self._set({name: known(name) for name in written(self.run.model.repeats[place])}, place)

    def _carry(self, loop: _Loop, stream: Stream, t: Node, why: Callable[[str], Reasons]) -> None:
        """The channels are the kernel's after t rounds, and hold a stream. `why` has the reasons where that is news."""
        place, rounds, known = loop.place, {round_of(loop.place): t}, {}
        for name, value in stream.items():
            node = self._node(place, name, rounds)
            if node is not loop.before[name].node or value not in loop.before[name].known:
                known[name] = self.setting.known(f"{name} in {place}", node, value, partial(why, name))
        self.channels = loop.before
        self._set(known, place, rounds)

    def _carried(self, loop: _Loop, t: Node) -> None:
        """From the last unrolled round."""
        count = self.reals.book.meaning(self.run.counts[loop.place])
        known, done = (
            {x: self.known(x, value) for x, value in self._stream.items()},
            {round_of(loop.place): M.Int(loop.rounds)},
        )
        self._carry(loop, self._stream, t, lambda name: [*at(known[name].reasons, done), count])

    def _unroll(self, loop: _Loop, t: int) -> None:
        self._enter(loop, equal(round_of(loop.place), t))
        self._carried(loop, shifted(round_of(loop.place), -1))
        loop.rounds = t

    def _suppose(self, loop: _Loop, event: events.Supposed) -> None:
        """Any round begins. Its number is the kernel's variable for the round, and the search's clock."""
        place, t, reals = loop.place, round_of(loop.place), self.reals
        clock, seen = clock_variable(reals.run.extent.clocks[place]), reals.run.in_round(loop.entry, _ROUND)
        stream = {name: loop.entry.after[name] for name in written(self.run.model.repeats[place])}
        stream |= {name: value for hint in event.states for name, value in meant(hint, seen).items()}
        formulas: dict[str | Condition, Node] = {
            name: reals.holds(self._node(place, name), value, {**HERE, _ROUND.data[0]: t})
            for name, value in stream.items()
            if name not in event.slots
        }
        loop.base += [
            x for name, value in loop.entry.after.items() if name in formulas for x in self.known(name, value).reasons
        ]
        formulas |= {ours: self.conditions[ours][1] for ours in loop.held}
        loop.induction = own = _Induction(loop, formulas, clock)
        self._fill(place, event.stream, event.slots, shifted(clock, -1))

        def begin(done: Node) -> None:
            """The same round, where `done` is the number of the one before."""
            guard = between(1, clock, self.run.counts[place]), equal(shifted(clock, -1), done)
            self._enter(loop, *guard, substituted(own.good, {t: done}))
            self._carry(loop, event.stream, done, lambda name: [own.holds[name]({t: done})] if name in formulas else [])

        # The kernel's formulas speak of the stream after t rounds, so for what held before, t is the round before.
        begin(t)
        stage = reals.run.in_round(
            loop.entry._replace(after=event.stream), build.subtract(build.clock(place), ONE)
        ).stage
        loop.held = {ours: at([self._held(ours, stage, own.holds[ours]())], {t: shifted(t, -1)}) for ours in loop.held}
        begin(shifted(t, -1))
        self._stream = event.stream

    def _held(self, ours: Condition, stage: Stage[Any], reason: Instance) -> Instance:
        """From the kernel's formula for an invariant to the search's term."""
        inner, (own, _) = self._inner(stage), self.conditions[ours]
        claim = self.reals.truth(inner.condition(ours))
        return self.setting.claim(f"{own.subject} before a round", claim, lambda: [reason, *inner.agrees(ours, own)])()

    def _fill(self, place: str, stream: Stream, names: Iterable[str], t: Node) -> None:
        """A slot stands for a channel, after t rounds, of which nothing is known."""
        for name in names:
            self.reals.translation.slots[to_term(stream[name])] = self._node(place, name, {round_of(place): t})

    def _leave(self, loop: _Loop, event: events.Left) -> None:
        place, own, inside = loop.place, loop.induction, self.setting
        count, self.setting = self.run.counts[place], replace(loop.outside, proved=inside.proved)
        if own is None:
            self._carried(loop, count)
            return
        names = [name for name in event.stream if name in own.holds]
        reals, known = self.reals, {name: self.known(name, self._stream[name]) for name in names}

        def step(name: str) -> Iterator[Instance]:
            yield from known[name].reasons
            if name in event.goals:
                difference = combine([(1, known[name].value), (-1, event.wanted[name])])
                yield inside.fact(f"a round leaves {name} as it was", build.is_zero(sign_of(difference)))
                yield from (*reals.signs(difference), *at(loop.base, {round_of(place): M.Int(0)}))

        own.step += [inside.claim(f"{x} after a round of {place}", own.formulas[x], partial(step, x))() for x in names]
        ended = {round_of(place): count}
        self._fill(place, event.stream, [x for x in written(self.run.model.repeats[place]) if x not in names], count)
        self._carry(loop, event.stream, count, lambda x: [own.always(ended), own.holds[x](ended)] if x in names else [])
        self._stream = event.stream


class _Induction:
    """Over a loop's rounds. It is `good` after t of them if no position breaks a channel's formula or an invariant."""

    def __init__(self, loop: _Loop, formulas: Mapping[str | Condition, Node], clock: Node) -> None:
        setting, book, t = loop.outside, loop.outside.reals.book, round_of(loop.place)
        self.formulas, self.clock = formulas, {clock: t}
        self.step: list[Instance] = []  # why the formulas hold after any round, if it was good before
        name, xs = book.define(M.And(setting.run.has(I), M.Not(M.And(self.formulas.values()))), t, I)
        broken = book.logic.apply(name, *xs, t, I)
        values, somewhere = witness(book, broken, [I])
        self.good = M.Not(substituted(broken, values))
        self.holds = {
            name: setting.claim(
                f"a round of {loop.place}", M.Implies(self.good, formula), lambda: [somewhere(), book.meaning(broken)]
            )
            for name, formula in self.formulas.items()
        }

        def proof() -> Iterator[Instance]:
            w, reasons = onset(book, lambda k: M.Not(substituted(self.good, {t: k})), M.Int(0), t)
            yield from reasons
            for k, why in ((M.Int(0), loop.base), (w, at(self.step, self.clock))):
                yield from at([*why, book.meaning(broken)], {t: k, I: substituted(values[I], {t: k})})

        within = M.And(setting.guard, between(0, t, setting.run.counts[loop.place]))
        self.always = book.promise(f"the induction over {loop.place}", M.Implies(within, self.good), proof)
