"""One model, run on all words of a length at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from ahat.derive.induction import Induction
from ahat.derive.shared import shared_derivation
from ahat.derive.walk import Unrolling
from ahat.kernel.conditions import Encodes
from ahat.kernel.weights import Node
from ahat.logic import build
from ahat.logic.conditions import inner_term
from ahat.logic.terms import Op
from ahat.prove.bounded.encoder import Encoder
from ahat.prove.bounded.guarded import Cases, merge
from ahat.transformer.model import Transformer

Labels = list[Cases[str | None]]  # at each position that is read out


class SymbolicRun(Induction[Encoder], Unrolling[Encoder]):
    def __init__(self, model: Transformer, encoder: Encoder, hints: Sequence[Encodes]) -> None:
        super().__init__(shared_derivation(model), encoder)
        self.use(hints)

    def each_round(self, loop: Node) -> Iterator[int]:
        place = loop.place
        for t in super().each_round(loop):
            # A hint that is still in use was proved at the boundary before this round.
            if t > 1 and (states := self.hints_at(place)):
                previous = build.subtract(self.begun[place], build.ONE)
                self.stream = self.starts[place] = self.as_hinted(states, self.stream, previous)
                if any(inner_term(hint.meaning).mentions(Op.STATE) for hint in states):
                    self.frame.generalise(t - 1)
            yield t

    def labels(self) -> Labels:
        if not (positions := self.model.read_positions(self.frame.extent)):
            return []
        deque(self.stages(), maxlen=0)
        names, label, encoder = [*self.model.readout, None], self.derivation.label(self.stream), self.frame
        return [
            merge(encoder.graph, [(names[k], g) for k, g in encoder.cases(label, {"i": i}).items()]) for i in positions
        ]
