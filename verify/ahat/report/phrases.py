"""What every report says about a claim, as plain text. Each format only escapes and arranges these."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ahat.check.results import INTERNAL_ERROR, OK, UNDECIDED, UNEXPECTED, ClaimResult, LengthResult, Results, Verdict
from ahat.check.spans import reach, span
from ahat.claims.findings import Cause
from ahat.report.text import counted

ORDER: tuple[Verdict, ...] = ("refuted", "unknown", "proved", "tested", "vacuous")
MEANINGS = {
    "proved": "holds for every input of each length listed, in exact arithmetic",
    "refuted": "has a counterexample, replayed in the reference interpreter",
    "tested": "held on samples only",
    "unknown": "undecided",
    "vacuous": "no input meets the assumptions",
}
CERTIFIED = "the kernel has checked the proof, from the weights and the claim as written"
NOT_RECORDED = "not recorded"


def for_every_length(claim: ClaimResult) -> bool:
    return claim.every_length and claim.verdict == "proved"


def _reach(claim: ClaimResult) -> str:
    """Of a proof."""
    if claim.every_length:
        return "for every length"
    return reach(length.n for length in claim.lengths if length.verdict == "proved")


def surprise(claim: ClaimResult) -> str:
    """What follows the verdict of a claim that is expected to be refuted."""
    if claim.expect == "holds":
        return ""
    return " as expected" if claim.status == OK else ", but expected to be refuted"


def certified(result: ClaimResult | LengthResult) -> str:
    """What follows `proved`, if the kernel was to be asked."""
    return {True: ", certified", False: ", not certified", None: ""}[result.certified] * (result.verdict == "proved")


def uncertified(claim: ClaimResult) -> list[str]:
    """Why, unless the verdict's own reason says so."""
    return [f"not certified: {claim.uncertified}"] if claim.uncertified and claim.verdict != "unknown" else []


def verdict(claim: ClaimResult) -> str:
    """With how far it reaches, and how it compares with what was expected."""
    far = f" {_reach(claim)}" if claim.verdict == "proved" else ""
    return claim.verdict + far + certified(claim) + surprise(claim)


def lengths(claim: ClaimResult) -> str:
    """Only a proof for every length speaks of any that is not listed."""
    if for_every_length(claim):
        return "every n"
    parts = [
        f"{own} at n = {span(sizes)}"
        for own in ORDER
        if (sizes := [length.n for length in claim.lengths if length.verdict == own])
    ]
    if claim.every_length and claim.verdict != "refuted":
        parts.append(f"{claim.verdict} for every length")
    if not claim.certified and (accepted := _certified_sizes(claim)):
        parts.append(f"certified at n = {span(accepted)}")
    return "; ".join(parts) or "none"


def _certified_sizes(claim: ClaimResult) -> set[int]:
    """With every count of a sweep."""
    proved = {length.n for length in claim.lengths if length.verdict == "proved"}
    return proved - {length.n for length in claim.lengths if not length.certified}


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def assumptions(claim: ClaimResult, lead: str = "") -> list[str]:
    """The formulas that limit the inputs, and the counts that replaced the model's own."""
    own = [lead + " ".join(text.split()) for text in claim.assumptions]
    for key in ("loops", "padding"):
        if counts := _distinct(getattr(length, key) for length in claim.lengths):
            own.append(f"{key}: {span(map(int, counts)) if all(map(str.isdecimal, counts)) else ', '.join(counts)}")
    return ([f"inputs: {claim.family}"] if claim.family not in ("", "words") else []) + own


def method(*claims: ClaimResult) -> str:
    checked = [length for claim in claims for length in claim.lengths]
    methods = [*(claim.method for claim in claims), *(length.method for length in checked)]
    parts = _distinct(part for own in methods for part in (own or "").split(", "))
    if samples := [length.samples for length in checked if length.samples]:
        parts = [part for part in parts if part != "sampling"]
        parts.append(f"{sum(own.total for own in samples):,} samples with seed {samples[0].seed}")
    return ", ".join(parts) or ("none" if all(claim.verdict == "unknown" for claim in claims) else NOT_RECORDED)


def alphabet(claim: ClaimResult) -> str:
    return " ".join(claim.alphabet) or NOT_RECORDED


def cause(found: Cause) -> str:
    return found.text + f", from {found.source}" * bool(found.source)


def mend(found: Cause) -> str:
    text = f"{found.mend} mends this {'output' if found.kind == 'precondition' else 'word'}"
    if not found.tried:
        return text
    others = counted(found.tried, "other word")
    if found.wider:
        return f"{text}; {found.wider} is also right on {others}"
    return text + (f"; of {others}, {found.unmended} stay wrong" if found.unmended else f", and is right on {others}")


def costs(claim: ClaimResult) -> list[str]:
    """Where the proof for every length gave out, or else the first undecided length; and what to try."""
    found = [("", claim.cost), *((f"at n = {length.n} ", length.cost) for length in claim.lengths)]
    for lead, cost in found if claim.verdict == "unknown" else ():
        if cost:
            where = (
                cost.what + f", from {cost.source}" * bool(cost.source) + f" ({cost.activity})" * bool(cost.activity)
            )
            return [f"{lead}the cost arose in {where}", f"try: {cost.advice}"]
    return []


def reasons(claim: ClaimResult) -> list[str]:
    """Why something is undecided, and the checker's notes."""
    stopped = [
        f"n = {span(length.n for length in run)}: {reason}"
        for reason, run in groupby(claim.lengths, lambda length: length.reason)
        if reason
    ]
    notes = (note for length in claim.lengths for note in length.notes)
    return _distinct([claim.reason, *stopped, *costs(claim), *uncertified(claim), *notes])


def versions(results: Results) -> str:
    return ", ".join(f"{name} {number}" for name, number in results.versions.items()) or NOT_RECORDED


def summary(results: Results) -> str:
    statuses = [claim.status for claim in results.claims]
    if not statuses:
        return "No claim was checked."
    expected = statuses.count(OK)
    others = {UNEXPECTED: "did not", UNDECIDED: "stayed undecided or vacuous", INTERNAL_ERROR: "met an internal error"}
    text = f"{expected} of {counted(len(statuses), 'claim')} came out as expected"
    text += "".join(f"; {statuses.count(status)} {what}" for status, what in others.items() if status in statuses)
    return text + (". The run was interrupted." if results.interrupted else ".")


def legend(claims: Sequence[ClaimResult]) -> list[tuple[str, str]]:
    """The verdicts that occur, each with its meaning."""
    used = {claim.verdict for claim in claims} | {length.verdict for claim in claims for length in claim.lengths}
    asked = any(length.certified is not None for claim in claims for length in claim.lengths)
    return [(own, meaning) for own, meaning in MEANINGS.items() if own in used] + [("certified", CERTIFIED)] * asked


def counts(length: LengthResult) -> str:
    return "".join(f", {key} {text}" for key in ("loops", "padding") if (text := getattr(length, key)))
