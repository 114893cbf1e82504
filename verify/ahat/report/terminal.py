"""Results for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import shorten

import click

from ahat.check.results import OK, ClaimResult, Counterexample, LengthResult, Results
from ahat.check.spans import span
from ahat.claims.findings import Finding, HeadView
from ahat.report import phrases
from ahat.report.text import plain

COLOURS = {"proved": "green", "refuted": "red", "tested": "cyan", "vacuous": "yellow", "unknown": "yellow"}
LONGEST_INPUT = 2000
LONGEST_ASSUMPTION = 80


def render(results: Results) -> str:
    """One claim gets a line for each length. Several get a line for each run of lengths with one verdict."""
    versions = _aside(f"versions: {phrases.versions(results)}")
    if len(results.claims) == 1:
        lines = list(_alone(results.claims[0], versions))
    else:
        lines = []
        for heading, claims in groupby(results.claims, _heading):
            group = list(claims)
            lines.append(_aside(f"{heading}; method: {phrases.method(*group)}"))
            lines += [line for claim in group for line in _among_others(claim)]
        expected = sum(claim.status == OK for claim in results.claims)
        lines.append(f"\n{versions}\n{expected} of {len(results.claims)} claims came out as expected.")
    if results.interrupted:
        lines.append("Interrupted: the lengths that were not finished are unknown.")
    return "\n".join(lines)


def _aside(text: str) -> str:
    return click.style(plain(text), dim=True)


def _heading(claim: ClaimResult) -> str:
    """Claims in a row share what they range over. Long formulas are whole in the other reports."""
    assumed = [shorten(text, LONGEST_ASSUMPTION) for text in phrases.assumptions(claim, "assuming ")]
    return "; ".join([f"alphabet: {phrases.alphabet(claim)}", *assumed])


def _verdict(verdict: str, colour: str | None = None) -> str:
    return click.style(verdict, fg=colour or COLOURS[verdict], bold=True)


def _title(claim: ClaimResult) -> str:
    return plain(claim.name + (f" [{claim.cite}]" if claim.cite else ""))


def _summary(claim: ClaimResult) -> str:
    colour = None if claim.expect == "holds" else "green" if claim.status == OK else "red"
    verdict = _verdict(claim.verdict, colour) + phrases.verdict(claim).removeprefix(claim.verdict)
    return f"{_title(claim)}: {verdict}" + (f" ({plain(claim.reason)})" if claim.reason else "")


def _alone(claim: ClaimResult, versions: str) -> Iterator[str]:
    yield f"{plain(claim.name)}: {plain(claim.statement)}"
    yield from (f"  assuming {plain(text)}" for text in claim.assumptions)
    yield _aside(f"  alphabet: {phrases.alphabet(claim)}; method: {phrases.method(claim)}")
    yield f"  {versions}"
    yield from _details(claim, [[length] for length in claim.lengths])
    yield _summary(claim)
    yield from _notes(claim)


def _among_others(claim: ClaimResult) -> Iterator[str]:
    """A claim that came out as expected takes one line."""
    if claim.status != OK:
        yield _summary(claim)
        runs = groupby(claim.lengths, lambda length: (_kind(length), length.loops, length.padding))
        yield from _details(claim, [list(run) for _, run in runs])
    elif claim.counterexample:
        yield f"{_summary(claim)}, by {_quoted(claim.counterexample)}"
    elif phrases.for_every_length(claim):
        yield _summary(claim)
    else:
        applied = [length for length in claim.lengths if length.verdict != "vacuous"]
        spans = [_run(list(run)) for _, run in groupby(applied, _kind)]
        yield f"{_title(claim)}: {'; '.join(spans)}"
    yield from _notes(claim)


def _kind(length: LengthResult) -> object:
    return length.verdict, length.reason, length.certified


def _details(claim: ClaimResult, runs: Sequence[Sequence[LengthResult]]) -> Iterator[str]:
    yield from (f"  {_line(run)}" for run in runs)
    if claim.counterexample:
        yield from (f"  {plain(line)}".rstrip() for line in ["", *counterexample(claim.counterexample), ""])


def _notes(claim: ClaimResult) -> Iterator[str]:
    yield from (f"  {plain(text)}" for text in (*phrases.costs(claim), *phrases.uncertified(claim)))
    if claim.certificate:
        yield f"  certificate: {plain(claim.certificate)}"
    # The hints of a model that is meant to be wrong fail as a matter of course.
    if not (claim.expect == "refuted" and claim.status == OK):
        yield from dict.fromkeys(f"  note: {plain(note)}" for length in claim.lengths for note in length.notes)


def _margin(run: Sequence[LengthResult]) -> list[str]:
    margins = [length.margin.value for length in run if length.margin]
    return [f"smallest margin {min(margins):.3g}"] if margins else []


def _run(run: Sequence[LengthResult]) -> str:
    said = f"{_verdict(run[0].verdict)} at n = {span(length.n for length in run)}{phrases.certified(run[0])}"
    return ", ".join([said, *_margin(run)])


def _line(run: Sequence[LengthResult]) -> str:
    first = run[0]
    counts = plain(phrases.counts(first))
    details = []
    if found := first.counterexample:
        details.append(f"by {_quoted(found)}" + ("" if found.minimal else " (not minimal)"))
    if first.method and "enumeration" in first.method and first.verdict == "proved":
        details.append("by enumeration")
    if first.reason:
        details.append(plain(first.reason))
    details += _margin(run)
    if first.verdict != "refuted" and (samples := [length.samples for length in run if length.samples]):
        tally = {kind: sum(getattr(s, kind) for s in samples) for kind in ("total", "accepted", "rejected", "tied")}
        details.append("{total} samples: {accepted} accepted, {rejected} rejected, {tied} tied".format(**tally))
        details.append(f"seed {samples[0].seed}")
    remarks = "".join(f" {text}" if not k and text.startswith("by ") else f", {text}" for k, text in enumerate(details))
    remarks += phrases.certified(first)
    return f"n = {span([length.n for length in run])}{counts}: {_verdict(first.verdict)}{remarks}"


def _quoted(found: Counterexample) -> str:
    if len(found.text) > LONGEST_INPUT:
        return f"{plain(found.text[:60])}… ({len(found.input):,} tokens; --json has them all)"
    return plain(found.text) or "the empty word"


def counterexample(found: Counterexample) -> Iterator[str]:
    yield f"counterexample: {_quoted(found)}"
    earlier = found.first_wrong != found.violation
    if earlier:
        yield from _finding("first wrong value: ", found.first_wrong)
    shown = [cause for cause in found.causes if cause.mend]
    for k, cause in enumerate(own for own in shown if own.kind != "claim"):
        yield f"{'or else' if k else 'cause'}: {phrases.cause(cause)}"
        yield f"  {phrases.mend(cause)}"
    alone = "first wrong value: " if found.violation.sublayer and not earlier else ""
    yield from _finding("and so " if shown else alone, found.violation)
    yield from (f"suspect: {phrases.cause(cause)}" for cause in found.causes if not cause.mend)
    yield from (f"note: {remark}" for remark in found.remarks)
    if found.replay and len(found.text) <= LONGEST_INPUT:
        yield f"replay: {found.replay}"


def _finding(lead: str, finding: Finding) -> Iterator[str]:
    if not finding.what:
        return
    where = "" if finding.sublayer is None else f" at position {finding.position} ({finding.token})"
    where += finding.when
    yield f"{lead}{finding.what}{where}: expected {finding.expected}, got {finding.got}"
    if finding.sublayer is not None:
        channels = f", channels {', '.join(finding.channels)}" if finding.channels not in ([], [finding.what]) else ""
        yield f"  after {finding.sublayer}{channels}" + (f", from {finding.source}" if finding.source else "")
    if finding.head is not None:
        yield from (f"  {line}" for line in _head(finding.head))


def _head(head: HeadView) -> Iterator[str]:
    mark = {True: "yes", False: "no", None: ""}
    rows = [("key", "token", "score", "wins", "intended" if any(k.intended is not None for k in head.keys) else "")]
    rows += [(str(k.position), str(k.token), f"{k.score:.12g}", mark[k.wins], mark[k.intended]) for k in head.keys]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows if head.keys)
    if head.omitted:
        yield f"and {head.omitted:,} more keys"
    if head.gap is not None:
        yield f"the best score leads the next by {head.gap:.3g}"
