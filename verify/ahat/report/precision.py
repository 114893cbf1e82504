"""What `ahat precision` prints."""

from collections.abc import Iterator
from itertools import groupby

from ahat.floats.results import FloatType, HeadGaps, OutputFailure, Precision, Searched
from ahat.report.text import one_line
from ahat.transformer.readable import show_output
from ahat.transformer.rounds import show_rounds

LONGEST_TEXT = 72
MOST_HEADS = 6


def describe(study: Precision) -> str:
    lines = [f"{study.model}: found on sampled inputs (seed {study.seed}), not proved"]
    for head in study.heads:
        lines += _gaps(head) if head.scored else []
    if uniform := [_head(head.head, head.name) for head in study.heads if not head.scored]:
        lines += ["", f"no query, so no gap: {', '.join(uniform)}"]
    if any(head.scored for head in study.heads):
        lines += ["", f"gaps {_searched(study.searched)}"]
    for own in study.floats:
        lines += _float_type(own)
    return "\n".join(lines + [f"\nnote: {note}" for note in study.notes])


def _head(place: str, name: str | None) -> str:
    return place if name is None else f"{place} ({name})"


def _gaps(head: HeadGaps) -> Iterator[str]:
    yield f"\n{_head(head.head, head.name)}"
    if not head.gaps:
        yield "  no query was found with two different scores"
        return
    yield f"  {'n':>6}  {'smallest gap':>12}  {'bits':>5}  {'temperature':>11}"
    for own in head.gaps:
        when = show_rounds(own.round, own.rounds, "  in ")
        yield f"  {own.n:>6}  {own.gap:>12.2e}  {own.bits:>5}  {own.temperature:>11.1e}{when}"


def _searched(searched: Searched) -> str:
    lengths = searched.lengths
    text = f"searched: {searched.inputs:,} inputs of {len(lengths)} lengths"
    text += f" up to {lengths[-1]}" if lengths else ""
    return text + (f"; {searched.stopped}" if searched.stopped else "")


def _float_type(own: FloatType) -> Iterator[str]:
    lengths = [failure.n for failure in (own.output, *own.heads) if failure]
    yield f"\n{own.dtype}: " + (f"first failure found at n = {min(lengths)}" if lengths else "no failure found")
    for head in own.heads[:MOST_HEADS]:
        when = show_rounds(head.round, head.rounds, " in ")
        yield f"  n = {head.n}: {_head(head.head, head.name)} attends wrongly on {_input(head.input)}"
        yield f"    at position {head.position}{when} it takes {head.got}, not {head.expected}"
    if more := own.heads[MOST_HEADS:]:
        yield f"  {len(more)} more heads attend wrongly, from n = {more[0].n} on; --json lists them"
    if own.output:
        yield from _output(own.output)
    elif own.heads:
        yield "  no wrong output was found"
    yield f"  {_searched(own.searched)}"


def _output(failure: OutputFailure) -> Iterator[str]:
    got, expected, what = failure.got, failure.expected, "the output"
    if isinstance(got, list) and isinstance(expected, list):
        k = next(k for k in range(len(got)) if got[k] != expected[k])
        got, expected, what = got[k], expected[k], f"output {k + 1}"
    yield f"  n = {failure.n}: {what} is {show_output(got)}, not {show_output(expected)}, on {_input(failure.input)}"
    cause = "rounding"
    if failure.head is not None:
        head = _head(failure.head, failure.name)
        cause = f"the winners of {head}" if failure.cause == "winners" else f"rounding in or after the mean of {head}"
    when = show_rounds(failure.round, failure.rounds, ", in ")
    yield f"    at fault: {cause}" + (f"; it first shows in {failure.sublayer}{when}" if failure.sublayer else "")


def _input(text: str) -> str:
    """A long input with its runs counted, and cut short if need be."""
    if len(text) > LONGEST_TEXT:
        pieces = [f"{piece} " for piece in text.split()] if " " in text else text
        runs = [(piece, len(list(run))) for piece, run in groupby(pieces)]
        text = one_line("".join(f" {piece.strip()}×{count} " if count > 8 else piece * count for piece, count in runs))
    if len(text) > LONGEST_TEXT:
        return f"'{text[:40]}…{text[-12:]}' (--json has all of it)"
    return f"'{text}'"
