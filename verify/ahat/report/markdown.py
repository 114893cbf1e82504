"""Results as GitHub's Markdown, for a job summary."""

import re
from collections.abc import Iterator

from ahat.check.results import OK, UNEXPECTED, ClaimResult, Results
from ahat.report import phrases
from ahat.report.terminal import counterexample
from ahat.report.text import one_line, plain

LARGEST = 1_000_000  # bytes; GitHub drops a job summary of more than 1 MiB


def text(words: str) -> str:
    """Every mark that Markdown or GitHub could act on is escaped."""
    return re.sub(r"[\\`*_\[\]<>&|~$#@!]", r"\\\g<0>", one_line(words))


def code(words: str) -> str:
    """For a table's cell. A code span cannot hold a backslash before a bar there, so that is escaped text instead."""
    words = one_line(words)
    if not words or "\\|" in words:
        return text(words)
    fence = _fence(words, 1)
    padding = " " * ("`" in words)
    return fence + padding + words.replace("|", "\\|") + padding + fence


def _fence(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])


def render(results: Results) -> str:
    """The claims that need attention come first, so that they are there even if the rest has to be cut."""
    claims = sorted(results.claims, key=lambda claim: claim.status == OK)
    head = ["## Verification report", "", phrases.summary(results), ""]
    head += ["| | Claim | Verdict | Lengths | Alphabet | Assumptions | Method |", "|---" * 7 + "|"] * bool(claims)
    legend = " ".join(f"**{verdict}**: {meaning}." for verdict, meaning in phrases.legend(claims))
    foot = ["", legend, "", f"Versions: {text(phrases.versions(results))}", ""]
    body, room = [], LARGEST - len("\n".join(head + foot).encode())
    for block in (*map(_row, claims), *(block for claim in claims for block in _details(claim))):
        if (room := room - len(block.encode()) - 1) < 0:
            body.append("\nThe rest is left out, to stay within the size of a job summary.")
            break
        body.append(block)
    return "\n".join(head + body + foot)


def _row(claim: ClaimResult) -> str:
    name = f"**{text(claim.name)}**" + (f" ({text(claim.cite)})" if claim.cite else "")
    cells = [
        {OK: "✅", UNEXPECTED: "❌"}.get(claim.status, "⚠️"),
        name + (f"<br>{code(claim.statement)}" if claim.statement else ""),
        phrases.verdict(claim),
        phrases.lengths(claim),
        code(phrases.alphabet(claim)),
        "<br>".join(map(code, phrases.assumptions(claim))) or "none",
        text(phrases.method(claim)),
    ]
    return f"| {' | '.join(cells)} |"


def _details(claim: ClaimResult) -> Iterator[str]:
    lines = [*(counterexample(claim.counterexample) if claim.counterexample else ()), *phrases.reasons(claim)]
    if lines:
        words = plain("\n".join(lines))
        fence = _fence(words, 3)
        yield f"\n### {text(claim.name)}: {phrases.verdict(claim)}\n\n{fence}text\n{words}\n{fence}"
