"""One model, run on all words of a length at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from ahat.claims.inner import Condition, hinted
from ahat.claims.vocabulary import Vocabulary, encoding, round_of
from ahat.derive.piecewise import combine
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, Stream
from ahat.derive.walk import Stage, walk
from ahat.logic import build
from ahat.logic.terms import Term
from ahat.prove.encoder import Encoder
from ahat.prove.guarded import Cases, merge
from ahat.prove.tables import Tables
from ahat.transformer.model import Extent, Step

Labels = list[Cases[str | None]]  # at each position that is read out


class SymbolicRun:
    def __init__(
        self,
        derivation: Derivation,
        vocabulary: Vocabulary,
        extent: Extent,
        tables: Tables,
        letters: Sequence[Cases[int]],
    ) -> None:
        self.derivation, self.extent, self.graph = derivation, extent, tables.graph
        self.encoder = Encoder(tables, letters, extent)
        hints, self.notes = hinted(vocabulary, extent)
        self._hints: dict[Step | None, list[Condition]] = {}
        for hint in hints:
            # Scratch inside a loop keeps its derived terms, which is what lets its clearing cancel.
            for step in hint.steps:
                if step is None or step.block != "loop" or (hint.value and hint.value.state):
                    self._hints.setdefault(step, []).append(hint)

    def at_round(self, term: Term, step: Step | None) -> Term:
        return build.bind(term, {"t": build.const(round_of(step, self.extent))})

    def _use_hints(self, stage: Stage[Encoder]) -> Stream:
        """Puts what a hint says in place of what was derived, once the two are proved equal."""
        step, stream, encoder = stage.step, stage.after, stage.frame
        for hint in self._hints.get(step, ()):
            assert hint.value is not None and hint.meaning is not None
            inspection = Inspection(self.derivation, stage._replace(after=stream))
            if not encoder.holds(self.at_round(inspection.term(hint.holds), step), f"the hint for {hint.subject}"):
                self.notes.append(f"the hint for {hint.subject} was not proved, and was dropped")
                self._hints = {key: [h for h in own if h is not hint] for key, own in self._hints.items()}
                continue
            stream = dict(stream)
            meaning = self.at_round(inspection.term(hint.meaning), step)
            for form, term in zip(hint.value.forms, encoding(hint.value, meaning), strict=True):
                if terms := [(channel, weight) for channel, weight in form.items() if weight]:
                    (own, weight), *others = terms
                    rest = [(-w / weight, stream[channel]) for channel, w in others]
                    stream[own] = combine([(1 / weight, inspection.value(term)), *rest])
        return stream

    def stages(self) -> Iterator[tuple[Inspection, Encoder]]:
        for stage in walk(self.derivation, self.extent.loops, self.encoder, self._use_hints):
            yield Inspection(self.derivation, stage), stage.frame

    def labels(self) -> Labels:
        model = self.derivation.model
        if not (positions := model.read_positions(self.extent)):
            return []
        ((inspection, encoder),) = deque(self.stages(), maxlen=1)
        names, label = [*model.readout, None], self.derivation.label(inspection.after)
        return [
            merge(self.graph, [(names[k], g) for k, g in encoder.cases(label, {"i": i}).items()]) for i in positions
        ]
