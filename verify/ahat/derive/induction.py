"""Hints as cut points, and the induction over a loop's rounds that both provers use.

A hint takes the place of derived terms only once it is proved equal to them, so it changes no value.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ahat.derive.piecewise import Value, combine
from ahat.derive.probes import Inspection
from ahat.derive.stream import Stream
from ahat.derive.walk import O, Stage, Walk
from ahat.errors import Undecided
from ahat.kernel.conditions import Condition, Encodes
from ahat.kernel.weights import Boundary, Point, Step, written
from ahat.logic import build
from ahat.logic.conditions import demand, inner_term
from ahat.logic.probes import encoding
from ahat.logic.terms import Term


class Induction(Walk[O]):
    """A walk that uses hints. Its frame's `holds` takes a title too.

    A round may assume that the loop's hinted states are as their hints say after the round before, and that the claim's
    invariants held then. A prover for one length has shown that by then. One for every length shows it afterwards,
    for any round at all.
    """

    def use(self, hints: Sequence[Encodes]) -> None:
        self.hints = list(hints)  # those that have not failed
        self.notes: list[str] = []
        self._derived: dict[str, Value] = {}  # of this round's scratch channels that now hold their hints

    def visit(self, point: Point) -> Stage[O]:
        self.stream = {**self.stream, **self._restored(point)}
        return self.with_hints(super().visit(point))

    def with_hints(self, stage: Stage[O]) -> Stage[O]:
        point = stage.point
        for hint in self.hints_at(point.place):
            if (changes := self._proved(hint, stage)) is None:
                self.notes.append(f"the hint for {hint.subject} was not proved, and was dropped")
                self.hints.remove(hint)
                continue
            if isinstance(point, Step) and point.rounds:
                self._derived = {channel: self.stream[channel] for channel in changes} | self._derived
            self.stream = {**self.stream, **changes}
            stage = stage._replace(after=self.stream)
        return stage

    def hints_at(self, place: str) -> list[Encodes]:
        return [hint for hint in self.hints if hint.place == place]

    def _proved(self, hint: Encodes, stage: Stage[Any]) -> Stream | None:
        """A hint that is too costly to decide is dropped like a false one."""
        try:
            seen = Inspection(self.derivation, stage)
            proved = stage.frame.holds(seen.now(demand(hint, self.model)), f"the hint for {hint.subject}")
            return meant(hint, seen) if proved else None
        except (Undecided, RecursionError):
            return None

    def _restored(self, point: Point) -> Stream:
        """A sublayer that is run again negated cancels the derived terms, so those come back before it adds to them."""
        if not isinstance(point, Step):
            self._derived = {}
            return {}
        sublayer = self.model.sublayers[point.place]
        read = {channel for form in sublayer.read.values() for channel in form}
        popped = {channel: self._derived.pop(channel) for channel in written(sublayer) if channel in self._derived}
        return {channel: value for channel, value in popped.items() if channel not in read}

    def after_round(self, loop: str, stream: Stream, t: Term) -> Inspection:
        """A stream, as a claim sees it at a loop's boundary after t rounds."""
        return self.in_round(self.stage(Boundary(loop), stream, stream), t)

    def in_round(self, stage: Stage[Any], t: Term) -> Inspection:
        """The same, with the rounds of the other loops as they are at a stage of that boundary."""
        loop = stage.point.place
        own = {name: t for name in ("t", self.model.repeats[loop].name or loop) if name in stage.rounds}
        return Inspection(self.derivation, stage._replace(rounds={**stage.rounds, **own}))

    def as_hinted(self, states: Iterable[Encodes], stream: Stream, t: Term) -> Stream:
        """The stream with a loop's states as their hints have them after t rounds."""
        changes: dict[str, Value] = {}
        for hint in states:
            changes |= meant(hint, self.after_round(hint.place, stream, t))
        return {**stream, **changes}

    def hypothesis(self, condition: Condition, term: Term, point: Point) -> Term:
        """What may be assumed for an invariant at the end of a round: that its term held when the round began."""
        if condition.rounds != "all" or isinstance(point, Step) or point.rounds[-1:] in ((), (0,)):
            return build.TRUE
        loop = condition.place
        return self.after_round(loop, self.starts[loop], build.subtract(self.begun[loop], build.ONE)).now(term)


def meant(hint: Encodes, seen: Inspection) -> Stream:
    """One channel of each of a value's forms, as the hint has it: the first, but rather one that its loop writes."""
    changes, loop = {}, seen.derivation.model.repeats.get(hint.place)
    moving = written(loop) if loop else ()
    for form, term in zip(hint.value.forms, encoding(hint.value, seen.now(inner_term(hint.meaning))), strict=True):
        if terms := [(channel, weight) for channel, weight in form.items() if weight]:
            (own, weight), *others = sorted(terms, key=lambda pair: pair[0] not in moving)
            rest = [(-w / weight, seen.after[channel]) for channel, w in others]
            changes[own] = combine([(1 / weight, seen.value(term)), *rest])
    return changes
