"""The jobs that put proofs to the kernel. It reads each from the text of a certificate, as `ahat recheck` does."""

from collections.abc import Callable
from dataclasses import replace

from ahat.check import document
from ahat.check.membership import members
from ahat.check.results import LengthResult
from ahat.claims.claim import Instance, Statement
from ahat.errors import InputError, Undecided
from ahat.kernel.certificate import Proof, recheck
from ahat.kernel.rules.logic import Rejected
from ahat.kernel.rules.solvers import by_z3


def by_words(statement: Statement, size: int) -> list[Proof]:
    if statement.claim.over.members is not None:
        words = [list(word) for word in members(statement, size)]
        listed = {n: [word for word in words if len(word) == n] for n in sorted(set(map(len, words)))}
        return [document.by_words(Instance(statement, size, n), own) for n, own in listed.items()]
    return list(map(document.by_words, statement.instances(size)))


def certify(
    result: LengthResult, statement: Statement, write: Callable[[], list[Proof]]
) -> tuple[LengthResult, list[str]]:
    """The result with the kernel's answer, and the proofs if it accepts them."""
    result = replace(result, certified=False)
    try:
        texts = list(map(document.text_of, write()))
        try:
            if texts:
                recheck(document.certificate(statement, texts), by_z3)
        except (Rejected, InputError) as error:
            reason = f"internal error: the kernel rejects the proof: {error}"
            return replace(result, verdict="unknown", reason=reason, internal_error=True), []
    except Undecided as gap:
        return replace(result, uncertified=str(gap)), []
    return replace(result, certified=True), texts
