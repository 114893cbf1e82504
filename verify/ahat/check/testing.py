"""Testing beyond the bound: samples drawn from the claim and its family, and a failure shrunk."""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b
from itertools import islice
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from ahat.automata.automaton import Automaton
from ahat.check.membership import members, word_of
from ahat.check.results import Samples
from ahat.check.screen import Screen
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.errors import InputError, Mismatch, Undecided, authors_code
from ahat.kernel.weights import Word
from ahat.prove.bounded.prover import letter_domains, spell
from ahat.sampling import Letters, Sampler, batches, members_of

FEWEST_SAMPLES, MOST_SAMPLES = 10, 1000
WORK = 1 << 24  # for the samples of one size, in the screen's units; looking for rare words may take twice that
MOST_DRAWN = 200  # one at a time, by hypothesis
SHRINKING = 2  # further words that shrinking may try, for each one drawn
FINEST = 4096  # stretches into which a failing word is cut
CROSS_CHECKED = 20_000  # positions times steps up to which the reference, too, decides a sample


class _Failure(Exception):
    pass


def test(statement: Statement, size: int, wanted: int | None, seed: int) -> tuple[Samples, Word | None]:
    """What the samples' outputs were, and a failing word if one was found."""
    trial = _Trial(statement, size, seed)
    family = statement.claim.over
    with authors_code():
        if family.strategy is not None:
            given = family.strategy(size).map(trial.letters)
            if family.lengths is not None:
                given = given.filter(lambda word: len(word) in trial.lengths)
        elif family.members is not None:
            given = st.one_of([st.just(trial.letters(member)) for member in members(statement, size)])
        else:
            given = None
    if given is None:
        trial.sample(wanted)
    else:
        trial.draw(given, wanted or MOST_DRAWN, thrifty=not wanted)
    samples = Samples(**trial.outputs, seed=seed)
    if not trial.failures:
        if not samples.total or not trial.applied:
            what = "`where`" if samples.total else "the assumption" + " at the family's lengths" * bool(family.lengths)
            raise Undecided(f"no sample met {what}; give the family a strategy that draws its words")
        trial.cross_check()
        return samples, None
    smallest = min(trial.failures, key=lambda word: (len(word), word.tolist()))
    if family.members is None:
        smallest = _simplify(smallest, trial.limited(SHRINKING * min(trial.affordable(), MOST_DRAWN)))
    return samples, spell(statement.model, smallest.tolist())


class _Trial:
    """The samples of one size, and what became of them."""

    def __init__(self, statement: Statement, size: int, seed: int) -> None:
        self.statement, self.model, self.seed = statement, statement.model, seed
        self.instance, self.screen = cache(partial(Instance, statement, size)), Screen()
        self.lengths = statement.claim.over.lengths_at(size)
        self.outputs: Counter[str] = Counter()
        self.failures: list[Letters] = []
        self.applied = False
        self._counted: set[bytes] = set()
        self._example: Letters | None = None
        self._work = self._words = self._admitted = 0  # on words of the size itself

    def letters(self, given: Any) -> Letters:
        return np.array(self.model.letters(word_of(given, self.model.alphabet)), dtype=np.int32)

    def classify(self, words: NDArray[Any], count: int = 0) -> list[Hashable]:
        """Notes the failures, and counts new admitted words as samples until there are `count` in all."""
        before = self.screen.work
        claimed = count or words.shape[1] in self.lengths
        try:
            verdicts = self.screen.verdicts(self.instance(words.shape[1]), words)
        except InputError:
            if claimed:
                raise
            # Shorter words are only parts of samples, and neither model nor claim need have a value on them.
            return [None] * len(words)
        if claimed:
            self._admitted += int(verdicts.admitted.sum())
            self.failures += list(words[verdicts.wrong][:4])
            self._work, self._words = self._work + self.screen.work - before, self._words + len(words)
        names = [*({"1": "accepted", "0": "rejected"}.get(label, "other") for label in self.model.readout), "tied"]
        for k in np.flatnonzero(verdicts.admitted).tolist():
            if len(self._counted) < count and (key := blake2b(words[k].astype(np.int32)).digest()) not in self._counted:
                self._counted.add(key)
                label = verdicts.labels[k, 0] if verdicts.labels.size else -1
                self.outputs["other" if self.model.outputs_list else names[label]] += 1
                self.applied |= bool(verdicts.applies[k])
                self._example = words[k]
        return verdicts.kinds(not self.model.outputs_list)

    def affordable(self) -> int:
        """How many words the work allows, judging by those so far. One that is not admitted costs next to nothing."""
        return max(WORK * (self._admitted or self._words) // (self._work + 1), FEWEST_SAMPLES)

    def sample(self, wanted: int | None) -> None:
        """Looks for words of each kind; then draws around them, first by hypothesis and then in bulk."""
        model, lengths = self.model, self.lengths
        if not lengths:
            return
        self.classify(np.random.default_rng(self.seed).integers(len(model.alphabet), size=(1, lengths[-1])))
        sampler = Sampler(len(model.alphabet), self.classify, self.seed, min(max(self.affordable() // 16, 4), 32))
        if isinstance(automaton := self.statement.against, Automaton):
            order = np.array([model.alphabet.index(token) for token in automaton.alphabet])
            sampler.sources.append(lambda n: order[members_of(automaton, sampler.random, n)])
        for n in lengths:
            if not self._explore(sampler, n) and not self.failures:
                sampler.restrict(letter_domains(self.instance(n)))
                self._explore(sampler, n)
            if self.failures:
                self.classify(self.failures[0][None], 1)
                return
        wanted = wanted or min(self.affordable(), MOST_SAMPLES)
        self.draw(st.one_of([sampler.strategy(n) for n in lengths]), min(wanted // 4 + 1, MOST_DRAWN // 2))
        for k, n in enumerate(lengths, 1):
            goal = wanted * k // len(lengths)
            # Many variations are not admitted, or not new.
            for words in batches(islice(sampler.variations(n), 10 * wanted // len(lengths) + 1)):
                if self.failures or len(self._counted) >= goal:
                    break
                self.classify(words, goal)

    def _explore(self, sampler: Sampler, n: int) -> bool:
        """Whether an admitted word turns up."""
        sampler.kinds(n)
        for words in batches(islice(sampler.survey(n), 2 * self.affordable() // len(self.lengths))):
            if self.failures:
                break
            sampler.learn(words)
        return any(kind is not None for kind in sampler.known[n])

    def limited(self, tries: int) -> Callable[[Letters], bool]:
        """Whether a word fails. After some new words it says no to all others."""
        known: dict[bytes, bool] = {}

        def fails(word: Letters) -> bool:
            if (key := word.astype(np.int32).tobytes()) not in known and len(known) < tries:
                known[key] = bool(self.screen.verdicts(self.instance(len(word)), word[None]).wrong[0])
                self.failures += [word] * known[key]
            return known.get(key, False)

        return fails

    def draw(self, strategy: st.SearchStrategy[Letters], count: int, thrifty: bool = False) -> None:
        """If `thrifty`, it stops trying words when the work is spent."""
        shrinks = self.limited(SHRINKING * count)

        @hypothesis.seed(self.seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=count,
            database=None,
            deadline=None,
            derandomize=False,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(strategy)
        def holds(word: Letters) -> None:
            if not (self.failures or (thrifty and len(self._counted) >= self.affordable())):
                self.classify(word[None], count)
            if self.failures and shrinks(word):
                raise _Failure

        with authors_code(), suppress(hypothesis.errors.Unsatisfiable, _Failure):
            holds()

    def cross_check(self) -> None:
        """The screen shares terms with the engine, so the reference decides one of its words again."""
        assert self._example is not None
        word = spell(self.model, self._example.tolist())
        instance = self.instance(len(word))
        small = len(instance.extent.positions) * instance.model.depth(instance.extent) <= CROSS_CHECKED
        # Nested quantifiers can cost the reference far more than the model does.
        small &= self._work <= 10 * CROSS_CHECKED * self._words
        if small and (not instance.admits(word) or judge(instance, word).violation):
            raise Mismatch(f"the reference contradicts the batch engine on {' '.join(word)!r}")


def _simplify(word: Letters, fails: Callable[[Letters], bool]) -> Letters:
    """Sorts ever shorter stretches, or fills them with the first token, as long as the word still fails."""
    width = len(word)
    while width > len(word) // FINEST:
        for start in range(0, len(word), width):
            stretch = word[start : start + width]
            for simpler in (np.zeros_like(stretch), np.sort(stretch)):
                if (simpler != stretch).any() and fails(changed := np.r_[word[:start], simpler, word[start + width :]]):
                    word = changed
                    break
        width //= 2
    return word
