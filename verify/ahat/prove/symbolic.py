"""One model, run on all words of a length at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from ahat.claims.vocabulary import Vocabulary
from ahat.derive.hints import Rewriter
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation
from ahat.derive.walk import walk
from ahat.logic import build
from ahat.prove.encoder import Encoder
from ahat.prove.guarded import Cases, merge
from ahat.prove.tables import Tables
from ahat.transformer.model import Extent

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
        self.hints = Rewriter(derivation, vocabulary, extent, build.const(extent.loops))

    def stages(self) -> Iterator[tuple[Inspection, Encoder]]:
        for stage in walk(self.derivation, self.extent.loops, self.encoder, self.hints):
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
