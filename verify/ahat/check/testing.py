"""Testing beyond the bound: samples drawn from the claim and its family, and a failure shrunk."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import hypothesis
import numpy as np
from hypothesis import strategies as st

from ahat.check.batch import Batch
from ahat.check.results import Samples
from ahat.claims.claim import Statement
from ahat.errors import Undecided, authors_code
from ahat.logic.automaton import Automaton
from ahat.logic.sampling import Sampler, member_of
from ahat.prove.bounded import spell
from ahat.transformer.model import Word

MOST_SAMPLES, FEWEST_SAMPLES = 200, 10
SAMPLED_TOKENS = 400_000  # by default long words get fewer samples; and inner claims, which the reference decides
SHRINKING = 2  # further words that shrinking may try, for each sample


class _Failure(Exception):
    pass


def test(statement: Statement, size: int, wanted: int | None, seed: int) -> tuple[Samples, Word | None]:
    batch, family = Batch(statement, size), statement.claim.over
    with authors_code():
        lengths = family.lengths_at(size)
    if wanted is None:
        cost = max(lengths, default=0) * (1 if statement.against else 50) + 1
        wanted = min(max(SAMPLED_TOKENS // cost, FEWEST_SAMPLES), MOST_SAMPLES)
    failed: dict[Word, bool] = {}
    outputs: Counter[str] = Counter()
    spare = [wanted * SHRINKING]

    def fails(word: Word) -> bool:
        shrinking = any(failed.values())
        if word not in failed and spare[0] > 0:
            spare[0] -= shrinking
            failed[word] = False
            if batch.admitted([word]):
                (output,) = batch.outputs([word])
                failed[word] = any(True for _ in batch.violations([word], [output]))
                kind = (
                    "other"
                    if isinstance(output, list)
                    else {"1": "accepted", "0": "rejected", None: "tied"}.get(output, "other")
                )
                outputs[kind] += not shrinking
        return failed.get(word, False)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=wanted,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(_strategy(statement, batch, size, lengths, wanted, seed))
    def holds(word: Word) -> None:
        if fails(word):
            raise _Failure

    with suppress(hypothesis.errors.Unsatisfiable), authors_code(), suppress(_Failure):
        holds()
    samples = Samples(**outputs, seed=seed)
    if not any(failed.values()):
        if not samples.total or not batch.applied:
            raise Undecided("no sample met the assumption; give the family a strategy that draws its words")
        return samples, None
    alphabet = statement.model.alphabet
    smallest = min((word for word in failed if failed[word]), key=lambda w: (len(w), [*map(alphabet.index, w)]))
    if family.members is None:
        spare[0] = wanted * SHRINKING
        smallest = _simplify(smallest, alphabet[0], fails)
    return samples, smallest


def _strategy(
    statement: Statement, batch: Batch, size: int, lengths: list[int], wanted: int, seed: int
) -> st.SearchStrategy[Word]:
    family, model = statement.claim.over, statement.model
    with authors_code():
        if family.strategy is not None:
            return family.strategy(size).map(batch.word)
        if family.members is not None:
            return st.one_of([st.just(batch.word(member)) for member in family.members(size)])
    sampler = Sampler(len(model.alphabet), batch.kinds, seed, effort=max(wanted // 6, 8))
    if isinstance(automaton := statement.against, Automaton):
        order = [model.alphabet.index(token) for token in automaton.alphabet]
        sampler.sources.append(lambda n: np.take(order, member_of(automaton, sampler.random, n)))
    return st.one_of([sampler.strategy(n) for n in lengths]).map(partial(spell, model))


def _simplify(word: Word, first: str, fails: Callable[[Word], bool]) -> Word:
    """Puts the alphabet's first token into ever shorter stretches, as long as the word still fails."""
    width = len(word)
    while width:
        for start in range(0, len(word), width):
            simpler = (*word[:start], *[first] * len(word[start : start + width]), *word[start + width :])
            word = simpler if fails(simpler) else word
        width //= 2
    return word
