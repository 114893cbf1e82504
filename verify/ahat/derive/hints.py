"""Hints as cut points: what an author says takes the place of what was derived, once the two are proved equal."""

from typing import Any

from ahat.claims.inner import Condition, by_step, hinted
from ahat.claims.vocabulary import Vocabulary, encoding
from ahat.derive.piecewise import Value, combine
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, Stream
from ahat.derive.walk import Stage
from ahat.logic import build
from ahat.logic.terms import Term
from ahat.transformer.model import Extent, Step, written


class Rewriter:
    """A `walk`'s rewriting. The frames' `holds` takes a title too."""

    def __init__(self, derivation: Derivation, vocabulary: Vocabulary, extent: Extent, loops: Term) -> None:
        self.derivation, self.loops = derivation, loops
        hints, self.notes = hinted(vocabulary, extent)
        self.dropped: list[Condition] = []
        self._hints = by_step(hints)
        self._derived: dict[str, Value] = {}  # of this round's scratch channels that now hold their hints

    def round_at(self, step: Step | None) -> Term:
        """In the loop t is the clock, so that all rounds have the same terms."""
        return {"setup": build.ZERO, "loop": build.CLOCK, "final": self.loops}["setup" if step is None else step.block]

    def at_round(self, term: Term, step: Step | None) -> Term:
        return build.bind(term, {"t": self.round_at(step)})

    def states(self, round_end: Step) -> list[Condition]:
        return [hint for hint in self._hints.get(round_end, ()) if hint.value and hint.value.state]

    def __call__(self, stage: Stage[Any]) -> Stream:
        step, stream = stage.step, dict(stage.after)
        for hint in self._hints.get(step, ()):
            if any(hint is dropped for dropped in self.dropped):
                continue
            inspection = Inspection(self.derivation, stage._replace(after=dict(stream)))
            if stage.frame.holds(self.at_round(inspection.term(hint.holds), step), f"the hint for {hint.subject}"):
                changes = self.meant(hint, inspection, self.round_at(step))
                if step is not None and step.block == "loop" and not (hint.value and hint.value.state):
                    self._derived = {channel: stream[channel] for channel in changes} | self._derived
                stream |= changes
            else:
                self.notes.append(f"the hint for {hint.subject} was not proved, and was dropped")
                self.dropped.append(hint)
        return stream | self._restored(step) if self._derived and step else stream

    def meant(self, hint: Condition, inspection: Inspection, round_: Term) -> dict[str, Value]:
        """The first channel of each of a value's forms, as the hint has it."""
        assert hint.value is not None and hint.meaning is not None
        meaning, changes = build.bind(inspection.term(hint.meaning), {"t": round_}), {}
        for form, term in zip(hint.value.forms, encoding(hint.value, meaning), strict=True):
            if terms := [(channel, weight) for channel, weight in form.items() if weight]:
                (own, weight), *others = terms
                rest = [(-w / weight, inspection.after[channel]) for channel, w in others]
                changes[own] = combine([(1 / weight, inspection.value(term)), *rest])
        return changes

    def _restored(self, step: Step) -> dict[str, Value]:
        """A sublayer that is run again negated cancels the derived terms, so those come back before it adds to them."""
        model = self.derivation.model
        if step.number + 1 == len(model.loop):
            self._derived = {}
            return {}
        following = model.loop[step.number + 1]
        read = {channel for form in following.read.values() for channel in form}
        popped = {channel: self._derived.pop(channel) for channel in written(following) if channel in self._derived}
        return {channel: value for channel, value in popped.items() if channel not in read}
