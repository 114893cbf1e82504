"""Counterexamples for the explorer, shortest first."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from ahat.check.jobs import TOO_MANY_CALLS
from ahat.check.runner import Settings, run
from ahat.check.spans import span
from ahat.errors import Undecided
from ahat.kernel.weights import Word
from ahat.report.explorer.case import Case, Subject


def counterexample(
    subject: Subject, settings: Settings, but: Sequence[Word] = (), loops: str | None = None
) -> Case | None:
    """The first that is none of `but`. None if there is no other at the claim's sizes, which are tried in turn."""
    claim, alphabet = subject.claim, subject.model.alphabet
    others = [_differs_from(word, alphabet) for word in but]
    claim = replace(claim, assume=(*claim.assume, *others), loops=claim.loops if loops is None else loops)
    proved = (replace(claim, n=size, tested=()) for size in sorted(claim.sizes("n")))
    tested = (replace(claim, n=(), tested=size) for size in sorted(claim.sizes("tested")))
    for at_one_size in chain(proved, tested):
        results = run([at_one_size], replace(settings, trace=False))
        if results.interrupted:
            raise KeyboardInterrupt
        (result,) = results.claims
        for length in result.lengths:
            if length.counterexample:
                return Case(subject, tuple(length.counterexample.input), length.loops, length.padding)
        for length in result.lengths:
            if length.verdict == "unknown" and length.reason != TOO_MANY_CALLS:
                raise Undecided(f"the search for a counterexample stopped at n = {length.n}: {length.reason}")
    return None


def _differs_from(word: Word, alphabet: Sequence[str]) -> str:
    letters = (f"letter({i}) != {alphabet.index(token)}" for i, token in enumerate(word, 1))
    return " or ".join([f"n != {len(word)}", *letters])


def searched(subject: Subject) -> str:
    return f"n = {span([*subject.claim.sizes('n'), *subject.claim.sizes('tested')])}"
