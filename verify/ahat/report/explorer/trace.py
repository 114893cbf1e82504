"""Every value, norm and winner of one run, exactly, as columns over the positions."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from flint import fmpq

from ahat.claims.vocabulary import Vocabulary, channel_hint
from ahat.derive.piecewise import Value, to_term
from ahat.derive.probes import Inspection
from ahat.derive.stream import Derivation, apply
from ahat.derive.walk import Stage, Unrolling
from ahat.derive.winners import Selection
from ahat.errors import InputError
from ahat.execute.arrays import HOST
from ahat.execute.columns import Column, coded
from ahat.execute.engine import Engine
from ahat.execute.frame import Frame
from ahat.kernel import reference
from ahat.kernel.exact import Real
from ahat.kernel.weights import START, Attention, Extent, Head, Kind, Output, Step, Word, written
from ahat.logic import build
from ahat.logic.probes import Probe, form_term
from ahat.logic.terms import Term
from ahat.report.explorer.ties import BestKeys, Codes, best_keys, distinct_rows
from ahat.transformer.hints import Hint
from ahat.transformer.model import Transformer
from ahat.transformer.readable import show_number, show_rounded_hash, show_value

MOST_POSITIONS = 200_000
MOST_STEPS = 20_000
MOST_CELLS = 20_000_000  # positions times steps

H = TypeVar("H", bound=Hashable)


class Pool(Generic[H]):
    """Things that are stored once, and named by their index."""

    def __init__(self, *items: H) -> None:
        self.items: list[H] = []
        self._codes: dict[H, int] = {}
        self.codes(items)

    def code(self, item: H) -> int:
        code = self._codes.setdefault(item, len(self.items))
        if code == len(self.items):
            self.items.append(item)
        return code

    def codes(self, items: Iterable[H]) -> Codes:
        return np.array([self.code(item) for item in items], dtype=np.int64)


class Detail(IntEnum):
    """The page's scripts know these by their numbers."""

    VARIABLE = 0  # of the author's
    GADGET = 1  # a value inside one
    CHANNEL = 2


@dataclass(frozen=True)
class Row:
    """A line of the table. The cells of a raw one are codes of numbers, and those of the others codes of texts."""

    name: str
    kind: Kind | Literal["output"]
    hint: Hint
    channels: tuple[str, ...]  # without the constant ones
    detail: Detail


@dataclass(frozen=True)
class HeadTrace:
    query: list[Codes]
    key: list[Codes]
    best: BestKeys


@dataclass(frozen=True)
class StepTrace:
    """What a step wrote. A row's cells are None once it has been cleared."""

    step: Step | None
    channels: dict[str, Codes]
    rows: dict[int, Codes | None]
    squares: list[Codes] = field(default_factory=list)  # of the lengths of the read's normalised groups
    heads: list[HeadTrace] = field(default_factory=list)


def check_size(model: Transformer, extent: Extent) -> None:
    # A round has to be walked even if the loops inside it have none, and it takes no step.
    rounds = (model.runs(loop, extent) * extent.rounds[loop] for loop in model.repeats)
    size, steps = len(extent.positions), max([model.depth(extent), *rounds])
    if size > MOST_POSITIONS or steps > MOST_STEPS or size * steps > MOST_CELLS:
        raise InputError(
            f"this run has {size:,} positions and {steps:,} steps; a trace takes up to {MOST_POSITIONS:,} positions, "
            f"{MOST_STEPS:,} steps and {MOST_CELLS:,} positions times steps, so give a shorter input or fewer rounds"
        )


def constant_channels(model: Transformer) -> set[str]:
    tokens = [token for token in (*model.alphabet, model.bos, model.eos, model.pad) if token is not None]
    changing = {*model.position, *(channel for layer in model.sublayers.values() for channel in written(layer))}
    return {
        channel
        for channel in set(model.channels) - changing
        if len({model.embedding.get(token, {}).get(channel, fmpq(0)) for token in tokens}) == 1
    }


def _rows(vocabulary: Vocabulary) -> list[Row]:
    model, rows = vocabulary.model, []
    constant = constant_channels(model)

    def used(forms: Iterable[Mapping[str, fmpq]]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(channel for form in forms for channel in form if channel not in constant))

    order = [*model.channels, *vocabulary.named]
    for name, hint in sorted(vocabulary.named.items(), key=lambda pair: order.index(pair[0])):
        detail = Detail.VARIABLE if name.isidentifier() else Detail.GADGET
        rows.append(Row(name, hint.kind, hint, used(hint.forms), detail))
    covered = {channel for row in rows for channel in row.channels}
    for channel in model.channels:
        if channel not in covered:
            rows.append(Row(channel, "raw", channel_hint(channel), (channel,), Detail.CHANNEL))
    readout = Hint(kind="symbol", forms=tuple(model.readout.values()), labels=tuple(model.readout))
    return [*rows, Row("readout", "output", readout, used(readout.forms), Detail.VARIABLE)]


class Trace:
    """A run in the batch engine, with every stage kept."""

    def __init__(
        self, model: Transformer, word: Word, derivation: Derivation | None = None, steps: int | None = None
    ) -> None:
        """Of a model that decodes it is the last run, or the one after at most so many `steps`."""
        self.model, self.word, self.extent = model, word, model.extent(len(word))
        letters, engine = np.array([model.letters(word)], dtype=np.int32), Engine(model, derivation=derivation)
        self.generated = engine.generated(word)
        shown = self.generated[:steps]
        self.extent = replace(self.extent, last=self.extent.last + len(shown), generated=shown)
        check_size(model, self.extent)
        model.check_positions(self.extent)
        self.size = len(self.extent.positions)
        self.tokens = reference.sequence(model, word, self.extent)
        self.numbers: Pool[Real] = Pool(0)
        self.texts: Pool[str] = Pool("")
        self._vocabulary = Vocabulary(model)
        self.rows = _rows(self._vocabulary)
        self.steps: list[StepTrace] = []
        self.output: Output = [] if model.outputs_list else None
        self._derivation = engine.derivation.at(self.extent)
        self._known: dict[int, tuple[Column, Codes]] = {}
        self._number_text = cache(lambda code: self.texts.code(show_number(self.numbers.items[code])))
        self._stream: dict[str, Codes] = {}
        self._present: set[int] = set()
        if self.size:
            tokens = np.array([[*map(list(model.readout).index, shown)]], dtype=np.int32)
            frame = (
                engine.decoding.frame(letters, tokens)
                if model.generate
                else Frame(self.extent, HOST).with_words(letters)
            )
            for stage in Unrolling(self._derivation, frame).stages():
                if stage.step or stage.point is START:
                    self.steps.append(self._record(stage))
                elif stage.point.rounds[-1:] == (0,):
                    self.steps[-1].rows.update(self._rows_after(stage, Inspection(self._derivation, stage), set()))
            self.steps[-1].rows[len(self.rows) - 1] = self._read_out(stage)

    def text(self, row: Row, code: int) -> str:
        return show_number(self.numbers.items[code]) if row.kind == "raw" else self.texts.items[code]

    def _integers(self, frame: Frame, term: Term) -> Codes:
        return self._spread(frame.column(term).array)

    def _spread(self, array: Any) -> Codes:
        return np.array(np.broadcast_to(array, (1, self.size))[0], dtype=np.int64)

    def _column(self, frame: Frame, value: Value) -> Codes:
        column = frame.column(to_term(value))
        if id(column) not in self._known:
            own = coded(HOST, column)
            occurring, which = np.unique(self._spread(own.array), return_inverse=True)
            self._known[id(column)] = column, self.numbers.codes(own.table[k] for k in occurring.tolist())[which]
        return self._known[id(column)][1]

    def _record(self, stage: Stage[Frame]) -> StepTrace:
        step, frame, seen = stage.step, stage.frame, Inspection(self._derivation, stage)
        sublayer = None if step is None else self.model.sublayers[step.place]
        names = self.model.channels if sublayer is None else written(sublayer)
        channels = {name: self._column(frame, stage.after[name]) for name in names}
        self._stream |= channels
        record = StepTrace(step, channels, dict(self._rows_after(stage, seen, set(names))))
        if sublayer is not None:
            for group in range(len(sublayer.groups)):
                record.squares.append(self._column(frame, seen.value(Probe("square", index=group).term)))
        if isinstance(sublayer, Attention):
            record.heads.extend(self._head(frame, seen, k, head) for k, head in enumerate(sublayer.heads))
        return record

    def _head(self, frame: Frame, seen: Inspection, number: int, head: Head) -> HeadTrace:
        sides = seen.side("query", number), seen.side("key", number)
        query, key = ([self._column(frame, x) for x in side] for side in sides)
        view, grid = head.view(self.extent.n), self.extent.grid
        selection = Selection(self._derivation.layout, view, frame.holds, grid)
        winners = selection.winners(*sides, "average")
        if winners.position is None:
            parts = [
                (selection.count(part), selection.pick(part), selection.pick(part, True)) for part in winners.parts
            ]
        else:
            parts = [(selection.layout.sees(view), winners.position, winners.position)]
        counts, firsts, lasts = (
            np.array([self._integers(frame, x) for x in terms]) for terms in zip(*parts, strict=True)
        )
        first = np.where(counts > 0, firsts - self.extent.first, self.size).min(axis=0)
        last = np.where(counts > 0, lasts - self.extent.first, 0).max(axis=0)
        number_of, nested = self.numbers.items.__getitem__, head.window is None
        return HeadTrace(query, key, best_keys(counts.sum(axis=0), first, last, query, key, number_of, grid, nested))

    def _rows_after(
        self, stage: Stage[Frame], seen: Inspection, touched: set[str]
    ) -> Iterable[tuple[int, Codes | None]]:
        """A named value is shown from the step that completes it until one clears its channels.

        A state is complete just before its loop's first round, and counts as cleared only outside that loop.
        """
        step = stage.step
        places = (stage.point.place, *(self.model.nodes[step.place].around if step else ()))
        for k, row in enumerate(self.rows[:-1]):
            hint, wrote = row.hint, not touched.isdisjoint(row.channels)
            filled = wrote and any(self._stream[channel].any() for channel in row.channels)
            if row.detail is Detail.CHANNEL:
                arrives = wrote and (step is not None or filled)
            else:
                arrives = self._vocabulary.place_of(row.name) in (places if wrote else places[:1])
            if arrives or (k in self._present and (filled or (wrote and hint.after is None and not hint.state))):
                self._present.add(k)
                yield k, self._cells(stage, seen, hint)
            elif k in self._present and wrote:
                self._present.remove(k)
                yield k, None

    def _cells(self, stage: Stage[Frame], seen: Inspection, hint: Hint) -> Codes:
        frame = stage.frame
        if hint.kind == "raw":
            return self._column(frame, apply(hint.forms[0], stage.after))
        cells, rest = np.zeros(self.size, dtype=np.int64), np.ones(self.size, dtype=bool)
        if hint.kind == "hash" and not self.extent.grid:
            # On the terms, a proper hash is its number without any arithmetic on roots.
            x, y = map(form_term, hint.forms)
            square = build.add(build.multiply(x, x), build.multiply(y, y))
            proper = seen.term(build.all_of([build.positive(y), build.equal(square, build.ONE)]))
            rest = self._integers(frame, proper) == 0
            cells = np.array(list(map(self._number_text, self._column(frame, seen.value(build.divide(x, y))).tolist())))
        if rest.any():
            names = list(dict.fromkeys(channel for form in hint.forms for channel in form))
            held, which = distinct_rows([self._stream[name][rest] for name in names], int(rest.sum()))
            texts = (self._show(hint, dict(zip(names, codes, strict=True))) for codes in held)
            cells[rest] = self.texts.codes(texts)[which]
        return cells

    def _show(self, hint: Hint, codes: Mapping[str, int]) -> str:
        if hint.kind != "flag" and not any(codes.values()):
            return ""
        cell = {name: self.numbers.items[code] for name, code in codes.items()}
        if hint.kind == "hash" and self.extent.grid and (text := show_rounded_hash(hint, cell, self.extent.grid)):
            return text
        return show_value(hint, cell)

    def _read_out(self, stage: Stage[Frame]) -> Codes:
        names = [*self.model.readout, None]
        read = np.array(self.model.read_positions(self.extent), dtype=np.int64) - self.extent.first
        labels = [names[k] for k in self._integers(stage.frame, self._derivation.label(stage.after))[read].tolist()]
        self.output = self.model.answer(labels if self.model.outputs_list else labels[0])
        if steps := len(self.extent.generated):  # each generated token was the label of the position before
            read, labels = np.arange(self.size - steps - 1, self.size), [*self.extent.generated, *labels]
        cells = np.zeros(self.size, dtype=np.int64)
        cells[read] = self.texts.codes("null" if label is None else label for label in labels)
        return cells
