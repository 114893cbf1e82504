"""What `ahat precision` prints."""

from collections.abc import Iterator
from itertools import groupby

from ahat.claims.families import WORDS
from ahat.floats.results import Figure, FloatType, HeadGaps, Precision, Proofs, Refutation, Searched
from ahat.floats.wording import show_failure, show_head
from ahat.report.text import counted, one_line
from ahat.transformer.rounds import show_rounds

LONGEST_TEXT = 72
MOST_HEADS = 6
PROOF_TITLES = ("n", "heads", "proved", "fails")


def describe(study: Precision) -> str:
    lines = [*_proofs(study.model, study.proofs)] if study.proofs else []
    lines += [f"{study.model}: found on sampled inputs (seed {study.seed}), not proved"]
    lines += [f"  assuming {one_line(text)}" for text in study.assumptions]
    for head in study.heads:
        lines += _gaps(head) if head.scored else []
    if uniform := [show_head(head.head, head.name) for head in study.heads if not head.scored]:
        lines += ["", f"no query, so no gap: {', '.join(uniform)}"]
    if any(head.scored for head in study.heads):
        lines += ["", f"gaps {_searched(study.searched)}"]
    for own in study.floats:
        lines += _float_type(own)
    return "\n".join(lines + [f"\nnote: {note}" for note in study.notes])


def goal(proofs: Proofs) -> str:
    """What the figures are proved to do."""
    does = "gives the same outputs" if proofs.claim is None else f"meets the claim {one_line(proofs.claim)}"
    inputs = "every input" if proofs.family == WORDS.name else f"every input in {proofs.family}"
    return (
        f"on a {proofs.grid} grid, the model {does} on {inputs} of that length"
        + " that meets the assumptions" * bool(proofs.assumptions)
    )


def _setting(own: Figure | Refutation) -> str:
    return counted(own.bits or 0, "bit") + f" at temperature {own.temperature}" * bool(own.temperature)


def proof_rows(proofs: Proofs) -> list[tuple[str, str, str, str]]:
    """The length, hard or softmax, what is proved, and what is known to fail."""

    def row(n: int, attention: str, own: Figure) -> tuple[str, str, str, str]:
        verdicts = {"proved": _setting(own), "refuted": "none found", "unknown": f"unknown: {own.reason}"}
        fails = f"{_setting(own.fails)} on {_input(own.fails.input)}" if own.fails else ""
        return str(n), attention, verdicts.get(own.verdict, own.verdict), fails

    figures = (
        (x.n, name, own) for x in proofs.lengths for name, own in (("unchanged", x.rounded), ("softmax", x.softened))
    )
    return [row(n, name, own) for n, name, own in figures if own]


def _proofs(model: str, proofs: Proofs) -> Iterator[str]:
    yield f"{model}: proved to suffice; {goal(proofs)}"
    yield from (f"  assuming {one_line(text)}" for text in proofs.assumptions)
    yield ""
    rows = [PROOF_TITLES, *proof_rows(proofs)]
    width = min(max(len(row[2]) for row in rows), LONGEST_TEXT)
    yield from (f"  {n:>6}  {heads:<9}  {proved:<{width}}  {fails}".rstrip() for n, heads, proved, fails in rows)
    yield ""


def _gaps(head: HeadGaps) -> Iterator[str]:
    yield f"\n{show_head(head.head, head.name)}"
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
        yield f"  n = {head.n}: {show_head(head.head, head.name)} attends wrongly on {_input(head.input)}"
        yield f"    at position {head.position}{when} it takes {head.got}, not {head.expected}"
    if more := own.heads[MOST_HEADS:]:
        yield f"  {len(more)} more heads attend wrongly, from n = {more[0].n} on; --json lists them"
    if own.output:
        wrong, fault = show_failure(own.output, _input)
        yield from (f"  n = {own.output.n}: {wrong}", f"    {fault}")
    elif own.heads:
        yield "  no wrong output was found"
    yield f"  {_searched(own.searched)}"


def _input(text: str) -> str:
    """A long input with its runs counted, and cut short if need be."""
    if len(text) > LONGEST_TEXT:
        pieces = [f"{piece} " for piece in text.split()] if " " in text else text
        runs = [(piece, len(list(run))) for piece, run in groupby(pieces)]
        text = one_line("".join(f" {piece.strip()}×{count} " if count > 8 else piece * count for piece, count in runs))
    if len(text) > LONGEST_TEXT:
        return f"'{text[:40]}…{text[-12:]}' (--json has all of it)"
    return f"'{text}'"
