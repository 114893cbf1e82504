"""A trace for a terminal: after each step, the values that it changed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from shutil import get_terminal_size

import click
import numpy as np
from rich.cells import cell_len, set_cell_size

from ahat.check.workers import with_deep_stack
from ahat.kernel.exact import approximate
from ahat.report.explorer.ties import Codes
from ahat.report.explorer.trace import Detail, Row, StepTrace, Trace
from ahat.report.text import plain
from ahat.transformer.model import Transformer
from ahat.transformer.readable import show_output
from ahat.transformer.rounds import rounds_of, show_rounds
from ahat.transformer.words import read_input

FIRST, LAST = 48, 8  # the positions that are shown of a longer sequence
WIDEST_CELL = 16
Line = tuple[str, list[str], list[bool]]  # a name, the cells, and which of them changed


def traced(model: Transformer, text: str) -> str:
    return table(with_deep_stack(lambda: Trace(model, read_input(text, model.alphabet))))


def table(trace: Trace) -> str:
    """Positions that do not fit the terminal continue in further tables."""
    indices = [i for i in range(trace.size) if i < FIRST or i >= trace.size - LAST]
    still = [False] * len(indices)
    head: list[Line] = [
        ("position", [str(i + trace.extent.first) for i in indices], still),
        ("token", [plain(trace.tokens[i] or "") for i in indices], still),
    ]
    sections = list(_sections(trace, indices))
    lines = [*head, *(line for _, own in sections for line in own)]
    names = max(cell_len(name) for name, _, _ in lines)
    widths = [max(cell_len(cells[k]) for _, cells, _ in lines) for k in range(len(indices))]

    def show(line: Line, columns: Sequence[int]) -> str:
        name, cells, changed = line
        padded = [(" " * (widths[k] - cell_len(cells[k])) + cells[k], changed[k]) for k in columns]
        return "  ".join([set_cell_size(name, names), *(click.style(x, bold=True) if new else x for x, new in padded)])

    blocks = []
    for columns in _pages(indices, widths, get_terminal_size((120, 24)).columns - names):
        rows = [show(line, columns) for line in head]
        for title, own in sections:
            rows += [click.style(title, fg="cyan"), *(show(line, columns) for line in own)]
        blocks.append("\n".join(row.rstrip() for row in rows))
    if trace.size > len(indices):
        blocks.append(f"{trace.size - len(indices):,} positions are left out; `ahat explore` shows them all.")
    if trace.model.generate:
        blocks.append(f"generated: {plain(' '.join(trace.generated[:FIRST]))}" + " …" * (len(trace.generated) > FIRST))
    return "\n\n".join([*blocks, f"output: {plain(show_output(trace.output))}"])


def _pages(indices: Sequence[int], widths: Sequence[int], room: int) -> Iterator[list[int]]:
    for _, run in groupby(range(len(indices)), lambda k: indices[k] - k):
        columns: list[int] = []
        for k in run:
            if columns and sum(widths[own] + 2 for own in (*columns, k)) > room:
                yield columns
                columns = []
            columns.append(k)
        yield columns


def _sections(trace: Trace, indices: Sequence[int]) -> Iterator[tuple[str, list[Line]]]:
    """The author's variables, or all channels of a model that names none."""
    detail = min((row.detail for row in trace.rows[:-1]), default=Detail.CHANNEL)
    current: dict[int, Codes] = {}
    for record in trace.steps:
        lines = []
        for k, cells in record.rows.items():
            row, before = trace.rows[k], current.pop(k, None)
            if cells is None or row.detail > detail:
                continue
            current[k] = cells
            changed = np.zeros(trace.size, dtype=bool) if before is None else before != cells
            if before is None or changed.any():
                texts = [_cell(trace, row, int(cells[i])) for i in indices]
                lines.append((f"  {plain(row.name)}", texts, changed[indices].tolist()))
        if lines:
            yield _title(trace, record), lines


def _cell(trace: Trace, row: Row, code: int) -> str:
    text = plain(trace.text(row, code)) or "·"
    if row.kind == "raw" and (len(text) > 9 or "≈" in text):
        return f"≈{approximate(trace.numbers.items[code]):.4g}"
    return text if cell_len(text) <= WIDEST_CELL else set_cell_size(text, WIDEST_CELL - 1) + "…"


def _title(trace: Trace, record: StepTrace) -> str:
    if (step := record.step) is None:
        return "embedding"
    layer = trace.model.sublayers[step.place]
    title = f"{show_rounds(*rounds_of(trace.model, step))}, {step.place}" if step.rounds else step.place
    return plain(title + (f" {layer.name}" if layer.name else "") + (f" ({layer.source})" if layer.source else ""))
