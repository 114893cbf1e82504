"""The audit pages. The words come from the specs' ledgers, and every verdict from the results."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module

from ahat import Results
from ahat.check.results import ClaimResult, Counterexample
from ahat.cli.claims import selected
from ahat.report import phrases
from ahat.report.markdown import code, text
from ahat.report.text import counted
from ahat.transformer.words import show_word
from ahat_specs.ledger import Defect, Entry

PAPER_GROUPS = ("hash", "causal", "logic", "reductions", "circuit", "evaluation", "rounding")
FIELD_GROUPS = ("regular", "published", "decoding", "programs")
PAPER_ORDER = (
    "The remark on precision",
    *(f"Definition {k}" for k in range(1, 9)),
    *("Lemma 1", "Proposition 1", "Lemma 2", "Theorem 1", "Definition 9", "Definition 10", "Lemma 3", "Theorem 2"),
    *("Lemma 4", "Theorem 3", "Appendix B, the serialisation", "Definition 11", "Lemma 5", "Lemma 6", "Lemma 7"),
    *("Corollary 7.1", "Proposition 2", "Corollary 3.1", "Corollary 3.2"),
)
LONGEST_INPUT = 70

PAPER = """# Exact Expressive Power of Transformers with Padding, machine-checked

This page takes each statement of Merrill and Sabharwal's paper in order. It speaks of arXiv 2505.18948v1 only; a later
version exists and was not read. Each construction is built as real weights, as printed and as repaired.

Nothing here refutes the paper's equalities between classes, which no finite check can decide. A defect is a step that
fails on a concrete input when it alone is put back as printed into the repaired construction.
"""
FIELD = """# Other published constructions, machine-checked

Constructions from neighbouring papers, and RASP programs, built as real weights. Each heading names the source and
version that the entry speaks of, and a remark says where the source was known only at second hand.
"""
KEY = """A *typo* has an obvious local fix, a *gap* leaves something unsaid, an *error* is a false step, and a
*convention* is a choice that the text does not state. `n` is the input's length, or the size of a claim's own family
of inputs. Each claim is shown as far as it was checked for this page; `--thorough` may go further.
[What a verdict rests on](../docs/trust.md) says what is trusted. `python reports/generate.py` writes this page."""


def ledger(groups: Sequence[str]) -> list[Entry]:
    return [entry for group in groups for entry in import_module(f"ahat_specs.{group}_spec").LEDGER]


def render(results: Results) -> dict[str, str]:
    paper = sorted(ledger(PAPER_GROUPS), key=lambda entry: PAPER_ORDER.index(entry.statement))
    pages = {"padding.md": (PAPER, paper), "field.md": (FIELD, ledger(FIELD_GROUPS))}
    return {name: "\n".join(_page(*parts, results)) + "\n" for name, parts in pages.items()}


def _claims(patterns: Sequence[str], results: Results) -> list[ClaimResult]:
    found = [[claim for claim in results.claims if selected(claim.name, pattern)] for pattern in patterns]
    if missing := [pattern for pattern, own in zip(patterns, found, strict=True) if not own]:
        raise LookupError(f"a ledger names {missing}, which no spec has")
    return list({claim.name: claim for own in found for claim in own}.values())


def _shown(defect: Defect, results: Results) -> tuple[ClaimResult, Counterexample]:
    for claim in _claims([defect.shown_by], results):
        if claim.counterexample:
            return claim, claim.counterexample
    raise LookupError(f"{defect.shown_by} is not refuted, so {defect.title!r} cannot be called a defect")


def _as_printed(entry: Entry) -> str:
    kinds = Counter(defect.kind for defect in entry.defects)
    found = [counted(kinds[kind], kind) for kind in ("error", "gap", "typo", "convention") if kinds[kind]]
    return ", ".join(found) or ("no defect found" if entry.proved_by else "nothing for a finite check to decide")


def _reach(claims: Sequence[ClaimResult]) -> str:
    reaches = ["proved for every length" if phrases.for_every_length(c) else c.verdict for c in claims]
    certified = sum(bool(claim.certified) for claim in claims)
    words = {"proved": "proved up to a bound", "tested": "tested beyond its bound", "refuted": "refuted"}
    counts = ", ".join(f"{count} {words.get(reach, reach)}" for reach, count in sorted(Counter(reaches).items()))
    return counts + (f"; {certified} certified" if certified else "")


def _page(introduction: str, entries: Sequence[Entry], results: Results) -> Iterator[str]:
    yield from (
        introduction,
        KEY,
        "",
        "| Statement | As printed | Claims about the repaired construction |",
        "|---|---|---|",
    )
    for entry in entries:
        yield f"| {text(entry.statement)} | {_as_printed(entry)} | {_reach(_claims(entry.proved_by, results))} |"
    for entry in entries:
        yield from ("", f"## {entry.statement}", "", entry.says, "", f"**As printed:** {_as_printed(entry)}.")
        if entry.defects:
            yield from (
                "",
                "| Defect | As printed | Smallest counterexample found | Repair | Command |",
                "|---|---|---|---|---|",
            )
            yield from (_defect(defect, results) for defect in entry.defects)
        if entry.proved_by:
            yield from ("", "| Claim | How far | Method |", "|---|---|---|")
            yield from map(_claim, _claims(entry.proved_by, results))
            groups = [part for pattern in entry.proved_by for part in ("--claim", pattern)]
            yield from ("", "```sh", shlex.join(["ahat", "check", "--thorough", *groups]), "```")
        yield from ("", entry.remark) if entry.remark else ()
    if any(claim.certified for claim in results.claims):
        yield from ("", f"*Certified* means that {phrases.CERTIFIED}; see [Certificates](../docs/certificates.md).")
    yield from ("", f"Checked with {phrases.versions(results)}.")


def _cell(markdown: str) -> str:
    return " ".join(markdown.split()).replace("|", "\\|")


def _defect(defect: Defect, results: Results) -> str:
    claim, found = _shown(defect, results)
    word = show_word(found.input, claim.alphabet)
    shown = "the empty word" if not word else code(word) if len(word) <= LONGEST_INPUT else f"{len(found.input)} tokens"
    length = next(own for own in claim.lengths if own.counterexample is found)
    counts = "".join(f" with {key} {code(value)}" for key in ("loops", "padding") if (value := getattr(length, key)))
    wrong = found.first_wrong
    where = f" at position {wrong.position}" if wrong.sublayer else ""
    what = text(wrong.what)
    if wrong.sublayer:
        what = code(wrong.what) if len(wrong.what) <= 40 else "the claim"
    evidence = f"{shown}{counts}: {what}{where} should be {text(wrong.expected)}, and is {text(wrong.got)}"
    command = code(shlex.join(["ahat", "check", "--claim", claim.name]))
    cells = f"**{_cell(defect.title)}** ({defect.kind})", _cell(defect.printed), evidence, _cell(defect.repair), command
    return f"| {' | '.join(cells)} |"


def _claim(claim: ClaimResult) -> str:
    far = "proved for every length" if phrases.for_every_length(claim) else phrases.lengths(claim)
    far = "; ".join([far + phrases.certified(claim), *phrases.uncertified(claim)])
    limits = [own for own in phrases.assumptions(claim) if own.startswith(("inputs:", "loops:", "padding:"))]
    return f"| {code(claim.name)} | {text('; '.join([far, *limits]))} | {text(phrases.method(claim))} |"
