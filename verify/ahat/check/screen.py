"""A statement on a batch of words of one length, as arrays wherever it has that form. Only testing relies on it."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ahat.check.transcripts import is_about_labels, wrong_labels
from ahat.claims.claim import Instance
from ahat.claims.judge import judge
from ahat.derive.probes import Inspection
from ahat.derive.shared import shared_derivation
from ahat.execute.arrays import HOST
from ahat.execute.binders import Unsupported
from ahat.execute.columns import coded
from ahat.execute.engine import Engine
from ahat.execute.frame import Frame
from ahat.execute.ranking import BLOCK_CELLS
from ahat.kernel.claims import Labelling
from ahat.kernel.moments import rounds_at
from ahat.kernel.weights import Output, Word
from ahat.logic import build
from ahat.logic.conditions import demand, inner_term
from ahat.logic.formula import term_of
from ahat.prove.bounded.prover import assumption_of, spell
from ahat.transformer.model import Transformer

# Work is counted, not timed, so that a seed always gives the same samples. The unit is one position in one sublayer.
PYTHON_WORK, DECODING_WORK, EVALUATOR_WORK, REFERENCE_WORK = 8, 50, 400, 2000

Truths = NDArray[np.bool_]


class Verdicts(NamedTuple):
    """For each word. A label is an index into the readout, and a tie is the number of labels."""

    admitted: Truths
    labels: NDArray[Any]
    applies: Truths  # some position meets an inner claim's `where`
    wrong: Truths

    def kinds(self, one_output: bool) -> list[Hashable]:
        """What tells words apart for sampling."""
        label = self.labels[:, 0] if one_output and self.labels.size else np.zeros_like(self.wrong)
        rows = zip(*(array.tolist() for array in (self.admitted, label, self.applies, self.wrong)), strict=True)
        return [row if row[0] else None for row in rows]


class Screen:
    def __init__(self) -> None:
        self.work = 0
        self._engines: dict[int, Engine] = {}

    def _spend(self, cells: int) -> None:
        self.work += cells

    def _ranked(self, done: int, total: int) -> None:
        """Dense heads report once for each block of scores, all but the last of which are full."""
        self.work += BLOCK_CELLS if done < total else 0

    def _engine(self, model: Transformer) -> Engine:
        if id(model) not in self._engines:
            self._engines[id(model)] = Engine(model, progress=self._ranked, derivation=shared_derivation(model))
        return self._engines[id(model)]

    def _labels(self, model: Transformer, letters: NDArray[Any]) -> NDArray[Any]:
        extent = model.extent(letters.shape[1])
        cells = len(extent.positions) + 1 + DECODING_WORK * extent.budget
        self.work += len(letters) * cells * (model.depth(extent) + 1)
        return self._engine(model).labels(letters)

    def _words(self, instance: Instance, letters: NDArray[Any], work: int) -> list[Word]:
        self.work += work * len(letters) * (len(instance.extent.positions) + 1)
        return [spell(instance.model, row) for row in letters.tolist()]

    def verdicts(self, instance: Instance, letters: NDArray[Any]) -> Verdicts:
        step = max(HOST.cells_per_batch // (len(instance.extent.positions) + 1), 1)
        parts = [self._verdicts(instance, letters[begin : begin + step]) for begin in range(0, len(letters), step)]
        return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))

    def _verdicts(self, instance: Instance, letters: NDArray[Any]) -> Verdicts:
        count = len(letters)
        self.work += letters.size
        try:
            admitted = np.resize(self._scope(instance, letters).whole(assumption_of(instance)).array != 0, count)
        except Unsupported:
            admitted = np.array([instance.admits(word) for word in self._words(instance, letters, EVALUATOR_WORK)])
        reads = len(instance.model.read_positions(instance.extent))
        result = Verdicts(admitted, np.zeros((count, reads), dtype=np.int32), admitted.copy(), np.zeros(count, bool))
        if len(letters := letters[admitted]):
            result.labels[admitted] = labels = self._labels(instance.model, letters)
            if instance.against is None:
                result.applies[admitted], result.wrong[admitted] = self._inner(instance, letters)
            else:
                result.wrong[admitted] = self._differs(instance, letters, labels)
        return result

    def _scope(self, instance: Instance, letters: NDArray[Any]) -> Frame:
        return Frame(instance.extent, HOST).with_words(letters).bind({}, self._spend)

    def _differs(self, instance: Instance, letters: NDArray[Any], labels: NDArray[Any]) -> Truths:
        model, against = instance.model, instance.against
        assert against is not None
        if isinstance(against, Labelling) and labels.size:
            try:
                scope, term = self._scope(instance, letters), term_of(against.term, {"i": build.var("i", 1)})
                expected = coded(HOST, (scope.over("i", 1, instance.n) if model.outputs_list else scope).column(term))
                index = {label: k for k, label in enumerate(model.readout)}
                wanted = np.array([index.get(against.name(x), -1) for x in expected.table])[expected.array]
                return np.asarray((labels != wanted).any(axis=1))
            except Unsupported:
                pass
        outputs: Iterable[Output]
        if isinstance(against, Transformer):
            order = np.array([against.alphabet.index(token) for token in model.alphabet])
            outputs = self._engine(against).outputs(self._labels(against, order[letters]))
        else:
            words = self._words(instance, letters, EVALUATOR_WORK if isinstance(against, Labelling) else PYTHON_WORK)
            outputs = list(map(instance.expected, words))
        return np.array([x != y for x, y in zip(self._engine(model).outputs(labels), outputs, strict=True)])

    def _inner(self, instance: Instance, letters: NDArray[Any]) -> tuple[Truths, Truths]:
        if is_about_labels(instance):
            self.work += EVALUATOR_WORK * len(letters) * (instance.extent.budget + 1)
            return np.ones(len(letters), bool), wrong_labels(instance, self._engine(instance.model), letters)
        try:
            return self._inspect(instance, letters)
        except Unsupported:
            work = REFERENCE_WORK * (instance.model.depth(instance.extent) + 1) * (instance.extent.budget + 1)
            judgements = [judge(instance, word) for word in self._words(instance, letters, work)]
            return np.array([own.applies for own in judgements]), np.array([bool(own.violation) for own in judgements])

    def _inspect(self, instance: Instance, letters: NDArray[Any]) -> tuple[Truths, Truths]:
        if instance.model.generate:
            raise Unsupported
        engine, extent = self._engine(instance.model), instance.extent
        applies, wrong = np.zeros((2, len(letters)), dtype=bool)
        for stage in engine.walk(letters).stages() if extent.positions else ():
            inspection = Inspection(engine.derivation.at(stage.frame.extent), stage)
            for condition in (own for own in instance.proposition.conditions if own.is_due(stage.point, extent)):
                clock = {name: build.const(t) for name, t in rounds_at(instance.model, stage.point, extent).items()}
                scope = stage.frame.bind({}, self._spend).over("i", extent.first, extent.last)
                where, holds = (
                    scope.whole(build.bind(inspection.term(term), clock)).array != 0
                    for term in (inner_term(condition.where), demand(condition, instance.model))
                )
                applies |= where.any(axis=1)
                wrong |= (where & ~holds).any(axis=1)
        return applies, wrong
