"""A claim about every length: the proof from some length on, the short lengths, and a search where the proof fails."""

from collections.abc import Sequence
from itertools import takewhile
from math import inf
from typing import TYPE_CHECKING

from ahat.check.costs import Profile
from ahat.check.results import LengthResult, Verdict
from ahat.check.spans import reach
from ahat.claims.claim import Instance, Statement
from ahat.prove.bounded.prover import examples
from ahat.prove.every.extent import SHORTEST

if TYPE_CHECKING:
    from ahat.prove.every.prover import Found

SHORT = range(7)  # proved one by one first; the proof for every length starts among them
# Where the proof fails: the lengths of each stage, with the most seconds for one. None is the solver's guess.
SEARCH = [*((range(start, start + 2), 30.0) for start in range(7, 33, 2)), (None, inf)]
FURTHEST = 20_000  # that a solver's guess at a length is followed
SAMPLED = (3, 4, 5, 8, 13)
METHOD = "Z3 for every length"


def attempt(statement: Statement) -> tuple[LengthResult, "Found | None"]:
    """The search for a proof from `SHORTEST` on. The result's n is a length that is worth a look, or 0."""
    from ahat.prove.every.prover import prove_every
    from ahat.prove.every.run import Stuck

    plain = not (statement.claim.over.lengths or statement.claim.over.members)
    samples = [word for n in SAMPLED if plain for word in examples(Instance(statement, n, n), 4)]
    try:
        found = prove_every(statement, samples)
    except Stuck as stuck:
        cost = Profile(statement.claim, every_length=True).of_failure(stuck)
        return LengthResult(stuck.suspect, "unknown", reason=stuck.reason, cost=cost), None
    if found.unmet is not None:
        note = f"no input from n = {SHORTEST} on meets the assumptions"
        return LengthResult(0, "vacuous", METHOD, notes=[note]), found
    return LengthResult(found.met_at, "proved", METHOD, notes=found.notes), found


def further(proof: LengthResult, lengths: Sequence[LengthResult], stage: range | None) -> Sequence[int]:
    """The lengths to try next: for a counterexample, or for a word to which the claim applies."""
    verdicts = {length.verdict for length in lengths}
    if "refuted" in verdicts or proof.verdict == "vacuous" or (proof.verdict == "proved" and "proved" in verdicts):
        return ()
    if stage is None:
        return range(proof.n, proof.n + 3) if proof.n <= FURTHEST else ()
    return () if any(length.verdict == "unknown" and length.n < stage.start for length in lengths) else stage


def conclude(proofs: Sequence[LengthResult], lengths: Sequence[LengthResult]) -> tuple[Verdict, str | None]:
    """The verdict on every length, and the reason if that is unknown."""
    verdicts = {length.verdict for length in lengths}
    if "refuted" in verdicts:
        return "refuted", None
    held = {n: all(x.verdict in ("proved", "vacuous") for x in lengths if x.n == n) for n in {x.n for x in lengths}}
    reached = len(list(takewhile(held.get, range(len(held))))) - 1
    stuck = next((proof.reason for proof in proofs if proof.verdict == "unknown"), None)
    if stuck is None and reached >= SHORT[-1]:
        if "proved" in verdicts:
            return "proved", None
        if all(proof.verdict == "vacuous" for proof in proofs):
            return "vacuous", None
        stuck = "nothing can break the claim, but no input was found to which it applies"
    proved = [length.n for length in lengths if length.verdict == "proved" and length.n <= reached]
    return "unknown", (stuck or "a short length is undecided") + (f"; proved {reach(proved)}" if proved else "")


def contradicts(proof: LengthResult, length: LengthResult) -> bool:
    impossible = {"proved": ("refuted",), "vacuous": ("refuted", "proved")}.get(proof.verdict, ())
    return length.n >= SHORTEST and length.verdict in impossible
