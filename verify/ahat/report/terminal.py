"""Results for a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import shorten

import click

from ahat.check.results import OK, ClaimResult, Counterexample, LengthResult, Results
from ahat.claims.findings import Finding, HeadView
from ahat.report import phrases
from ahat.report.text import plain, span

COLOURS = {"proved": "green", "refuted": "red", "tested": "cyan", "vacuous": "yellow", "unknown": "yellow"}
LONGEST_INPUT = 2000
LONGEST_ASSUMPTION = 80


def render(results: Results) -> str:
    """One claim gets a line for each length. Several get a line for each run of lengths with one verdict."""
    versions = _aside(f"versions: {phrases.versions(results)}")
    if len(results.claims) == 1:
        (claim,) = results.claims
        facts = [_aside(f"  alphabet: {phrases.alphabet(claim)}; method: {phrases.method(claim)}"), f"  {versions}"]
        blocks = list(_claim(claim, facts))
    else:
        blocks = []
        for heading, claims in groupby(results.claims, _heading):
            group = list(claims)
            methods = phrases.method(replace(group[0], lengths=[length for own in group for length in own.lengths]))
            blocks += [_aside(f"{heading}; method: {methods}"), *(line for own in group for line in _claim(own, []))]
        expected = sum(claim.status == OK for claim in results.claims)
        blocks.append(f"\n{versions}\n{expected} of {len(results.claims)} claims came out as expected.")
    if results.interrupted:
        blocks.append("Interrupted: the lengths that were not finished are unknown.")
    return "\n".join(blocks)


def _aside(text: str) -> str:
    return click.style(plain(text), dim=True)


def _heading(claim: ClaimResult) -> str:
    """Claims in a row share what they range over. Long formulas are whole in the other reports."""
    assumed = [shorten(text, LONGEST_ASSUMPTION) for text in phrases.assumptions(claim, "assuming ")]
    return "; ".join([f"alphabet: {phrases.alphabet(claim)}", *assumed])


def _verdict(verdict: str, colour: str | None = None) -> str:
    return click.style(verdict, fg=colour or COLOURS[verdict], bold=True)


def _claim(claim: ClaimResult, facts: Sequence[str]) -> Iterator[str]:
    alone = bool(facts)
    surprise = (
        "" if claim.expect == "holds" else " as expected" if claim.status == OK else ", but expected to be refuted"
    )
    verdict = _verdict(claim.verdict, "green" if claim.status == OK and surprise else "red" if surprise else None)
    scope = f" {phrases.reach(claim)}" if claim.verdict == "proved" else ""
    cite = f" [{plain(claim.cite)}]" if claim.cite else ""
    title = f"{plain(claim.name)}{cite}: "
    summary = f"{title}{verdict}{scope}{surprise}" + (f" ({plain(claim.reason)})" if claim.reason else "")
    if not alone and claim.status == OK:
        found = claim.counterexample
        runs = "; ".join(map(_run, _runs(claim.lengths, True)))
        yield (
            f"{summary}, by {_quoted(found)}" if found else summary if phrases.for_every_length(claim) else title + runs
        )
    else:
        yield f"{plain(claim.name)}: {plain(claim.statement)}" if alone else summary
        yield from (f"  assuming {plain(text)}" for text in claim.assumptions if alone)
        yield from facts
        yield from (
            f"  {_line(run)}" for run in ([[x] for x in claim.lengths] if alone else _runs(claim.lengths, False))
        )
        if claim.counterexample:
            yield from (f"  {plain(line)}".rstrip() for line in ["", *counterexample(claim.counterexample), ""])
        if alone:
            yield summary
    # The hints of a model that is meant to be wrong fail as a matter of course.
    if not (claim.expect == "refuted" and claim.status == OK):
        yield from dict.fromkeys(f"  note: {plain(note)}" for length in claim.lengths for note in length.notes)


def _runs(lengths: Sequence[LengthResult], briefly: bool) -> list[list[LengthResult]]:
    shown = [x for x in lengths if not briefly or x.verdict != "vacuous"]
    return [list(run) for _, run in groupby(shown, lambda x: (x.verdict, x.reason, briefly or (x.loops, x.padding)))]


def _run(run: Sequence[LengthResult]) -> str:
    margins = [length.margin.value for length in run if length.margin]
    margin = f", smallest margin {min(margins):.3g}" if margins else ""
    return f"{_verdict(run[0].verdict)} at n = {span([length.n for length in run])}{margin}"


def _line(run: Sequence[LengthResult]) -> str:
    first, last = run[0], run[-1]
    counts = plain(phrases.counts(first))
    details = []
    if first.counterexample:
        details.append(
            f"by {_quoted(first.counterexample)}" + ("" if first.counterexample.minimal else " (not minimal)")
        )
    if first.reason:
        details.append(plain(first.reason))
    if last.margin:
        details.append(f"smallest margin {last.margin.value:.3g}")
    if first.verdict == "tested" and (samples := [length.samples for length in run if length.samples]):
        tally = {kind: sum(getattr(s, kind) for s in samples) for kind in ("total", "accepted", "rejected", "tied")}
        details.append("{total} samples: {accepted} accepted, {rejected} rejected, {tied} tied".format(**tally))
        details.append(f"seed {samples[0].seed}")
    elif first.method and "enumeration" in first.method and first.verdict == "proved":
        details.append("by enumeration")
    remarks = "".join(f" {text}" if not k and text.startswith("by ") else f", {text}" for k, text in enumerate(details))
    return f"n = {span([length.n for length in run])}{counts}: {_verdict(first.verdict)}{remarks}"


def _quoted(found: Counterexample) -> str:
    if len(found.text) > LONGEST_INPUT:
        return f"{plain(found.text[:60])}… ({len(found.input):,} tokens; --json has them all)"
    return plain(found.text) or "the empty word"


def counterexample(found: Counterexample) -> Iterator[str]:
    yield f"counterexample: {_quoted(found)}"
    if found.first_wrong != found.violation:
        yield from _finding("first wrong value: ", found.first_wrong)
        yield from _finding("and so ", found.violation)
    else:
        yield from _finding("first wrong value: " if found.violation.sublayer else "", found.violation)
    if found.replay and len(found.text) <= LONGEST_INPUT:
        yield f"replay: {found.replay}"


def _finding(lead: str, finding: Finding) -> Iterator[str]:
    if not finding.what:
        return
    where = "" if finding.sublayer is None else f" at position {finding.position} ({finding.token})"
    where += "" if finding.round is None else f" in round {finding.round}"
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
