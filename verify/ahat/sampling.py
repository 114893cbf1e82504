"""Long words that are worth testing. Uniform words miss nearly every language, so members are grown from short ones."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, combinations, cycle, islice, product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ahat.automata.automaton import Automaton

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Letters = NDArray[Any]  # one word, as indices into the alphabet
# The kind of each row of [words, n]: accepted or rejected, say. Every kind that turns up is kept alive.
# Words of the kind None are only parts for others.
Classifier = Callable[[NDArray[Any]], Sequence[Hashable]]
ENUMERATED = 256
KEPT = 6  # words of each kind and length
MOST_KINDS = 8
BATCH_TOKENS = 1 << 18


class Sampler:
    def __init__(self, letters: int, classify: Classifier, seed: int = 0, effort: int = 32) -> None:
        """`effort` is the number of candidates that are classified at each length on the way."""
        self.letters, self.classify, self.effort = letters, classify, effort
        self.random = np.random.default_rng(seed)
        self.sources: list[Callable[[int], NDArray[Any]]] = []  # each gives some words of a length
        self.known: dict[int, dict[Hashable, list[Letters]]] = {}
        self._allowed: dict[int, NDArray[Any]] = {}  # for each position and letter, the letter to use

    def kinds(self, n: int) -> list[list[Letters]]:
        """Some words of a length, of each kind."""
        if n not in self.known:
            if n < 64 and self.letters**n <= ENUMERATED:
                candidates = [np.array(word, dtype=int) for word in product(range(self.letters), repeat=n)]
                self.random.shuffle(candidates)
            else:
                plain = [*(word for source in self.sources for word in source(n)), *self._plain(n)]
                candidates = [self._fit(word) for word in (*islice(self._composed(n), self.effort), *plain)]
            self.learn(distinct_words(candidates))
        # A rare kind is the one that uniform words would miss.
        return [words[:KEPT] for words in sorted(self.known[n].values(), key=len)[:MOST_KINDS]]

    def _sought(self, n: int) -> list[list[Letters]]:
        kinds, unwanted = self.kinds(n), self.known[n].get(None, [None])[0]
        return [words for words in kinds if words[0] is not unwanted] or kinds

    def learn(self, words: NDArray[Any]) -> None:
        for word, kind in zip(words, self.classify(words), strict=True):
            if len(alike := self.known.setdefault(len(word), {}).setdefault(kind, [])) < 4 * KEPT:
                alike.append(word.copy())

    def restrict(self, domains: Sequence[Sequence[int]]) -> None:
        """From now on, a word of this length has only these letters at each position."""
        rows = [[k if k in domain else domain[k % len(domain)] for k in range(self.letters)] for domain in domains]
        self._allowed[len(rows)] = np.array(rows, dtype=int).reshape(len(rows), self.letters)
        self.known.pop(len(rows), None)

    def _fit(self, word: Letters) -> Letters:
        n = len(word)
        return self._allowed[n][np.arange(n), word] if n in self._allowed else word

    def _plain(self, n: int) -> Iterator[Letters]:
        yield from (np.full(n, k) for k in range(min(self.letters, 4)))
        yield np.arange(n) * self.letters // n
        yield np.arange(n) % self.letters
        yield from (self.random.integers(self.letters, size=n) for _ in range(2))
        yield from (with_runs(self.random, self.letters, n, runs) for runs in (2, 3))

    def _composed(self, n: int) -> Iterator[Letters]:
        """Two shorter words side by side or one inside the other; or one doubled, mirrored or stretched."""
        random = self.random
        cuts = [cut for cut in ((1, n // 2) if n % 2 else (n // 2, n // 2 - 1)) if 0 < cut < n]
        for turn in range(self.effort if cuts else 0):
            for cut in cuts:
                outer, inner = (self.kinds(size) for size in (n - cut, cut))
                u, v = (
                    _any(random, kinds[turn % len(kinds)] if turn % 4 != 3 else _any(random, kinds))
                    for kinds in (outer, inner)
                )
                yield np.insert(u, _any(random, [len(u), len(u) // 2, random.integers(len(u) + 1)]), v)
                if 2 * cut == n and turn < len(outer):
                    yield from (np.tile(u, 2), np.concatenate([u, u[::-1]]), np.repeat(u, 2))

    def edges(self, n: int) -> list[Letters]:
        """Words of different kinds that differ in one place, found by bisection. They lie on a count's threshold."""
        found = []
        for a, b in islice(combinations(self.kinds(n), 2), 3):
            for order in (np.arange(n), self.random.permutation(n)):
                near, far = _any(self.random, a), _any(self.random, b)
                (kind,) = self.classify(near[None])
                while len(differences := order[(near != far)[order]]) > 1:
                    between, half = near.copy(), differences[: len(differences) // 2]
                    between[half] = far[half]
                    near, far = (between, far) if self.classify(between[None])[0] == kind else (near, between)
                found += [near, far]
        return found

    def survey(self, n: int) -> Iterator[Letters]:
        """In turn: every count of each letter, scattered or in one run; and a rare word changed at every place."""
        random, letters, rare = self.random, self.letters, self._sought(n)[0]
        yield from self.edges(n)
        # The counts and places at which thresholds usually lie come first.
        usual = [x + d for x in (n // 2, 0, n, n // letters) for d in (0, 1, -1) if 0 <= x + d <= n]
        for count in dict.fromkeys([*usual, *random.permutation(n + 1).tolist()]) if n else ():
            for letter in range(letters if letters > 2 else 1):
                word = with_count(random, letters, n, letter, count)
                yield self._fit(word[np.argsort(word != letter, kind="stable")] if random.random() < 0.25 else word)
            word, place = _any(random, rare), count % n
            yield self._fit(_changed(word, place, (word[place] + random.integers(1, max(letters, 2))) % letters))

    def variations(self, n: int) -> Iterator[Letters]:
        """Words of each kind in turn, changed in a few places; and long runs."""
        random, letters, kinds = self.random, self.letters, self._sought(n)
        yield from chain.from_iterable(kinds)
        for words in cycle(kinds) if n else ():
            word = _any(random, words)
            for _ in range(random.integers(1, 3)):
                # Often near an end or the middle, and near each other.
                a = (_any(random, [0, n // 2, random.integers(n)]) + self._offset(n)) % n
                b = (a + self._offset(n)) % n
                edit = _any(random, [_swapped, _moved, _changed, _mirrored])
                word = edit(word, a, random.integers(letters) if edit in (_changed, _mirrored) else b)
            yield self._fit(word)
            if random.random() < 0.2:
                yield self._fit(with_runs(random, letters, n, int(random.integers(1, 9))))

    def _offset(self, n: int) -> int:
        """Of any order of magnitude up to n, either way."""
        return int(n ** self.random.random() ** 2) * (1 if self.random.random() < 0.5 else -1)

    def strategy(self, n: int) -> SearchStrategy[Letters]:
        """Members, near misses, boundary counts and long runs. Each is drawn as a short recipe, which shrinks."""
        from hypothesis import strategies as st

        known = st.one_of([_among(words) for words in self._sought(n)])
        if not n:
            return known
        place, letter = st.integers(0, n - 1), st.integers(0, self.letters - 1)
        random = st.integers(0, 2**32).map(np.random.default_rng)
        count = st.sampled_from([n // 2, n // self.letters, 0, n]).flatmap(
            lambda c: st.integers(max(c - 1, 0), min(c + 1, n))
        )
        return st.one_of(
            known,
            st.builds(_changed, known, place, letter),
            st.builds(_swapped, known, place, place),
            st.builds(_moved, known, place, place),
            st.builds(with_count, random, st.just(self.letters), st.just(n), letter, count),
            st.builds(with_runs, random, st.just(self.letters), st.just(n), st.integers(1, 8)),
        ).map(self._fit)


def _among(words: Sequence[Letters]) -> SearchStrategy[Letters]:
    from hypothesis import strategies as st

    # `sampled_from` would spell out every word in the strategy's own name.
    return st.integers(0, len(words) - 1).map(lambda k: words[k])


def _any(random: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[int(random.integers(len(options)))]


def _changed(word: Letters, place: int, letter: int) -> Letters:
    return np.where(np.arange(len(word)) == place, letter, word)


def _mirrored(word: Letters, place: int, letter: int) -> Letters:
    return _changed(_changed(word, place, letter), len(word) - 1 - place, letter)


def _swapped(word: Letters, a: int, b: int) -> Letters:
    return _changed(_changed(word, a, word[b]), b, word[a])


def _moved(word: Letters, a: int, b: int) -> Letters:
    return np.insert(np.delete(word, a), b, word[a])


def with_count(random: np.random.Generator, letters: int, n: int, letter: int, count: int) -> Letters:
    others = (letter + 1 + random.integers(max(letters - 1, 1), size=n)) % letters
    others[random.choice(n, count, replace=False)] = letter
    return others


def with_runs(random: np.random.Generator, letters: int, n: int, runs: int) -> Letters:
    ends = np.sort(random.integers(n + 1, size=runs - 1))
    return random.integers(letters, size=runs)[np.searchsorted(ends, np.arange(n), side="right")]


def members_of(automaton: Automaton, random: np.random.Generator, n: int) -> NDArray[Any]:
    """Some random accepted words of a length, if there are any."""
    moves = np.array(automaton.transitions)
    # alive[k]: the states from which some k more letters are accepted. It soon repeats itself.
    alive, seen = [np.isin(np.arange(len(moves)), list(automaton.accepting))], {}
    while len(alive) <= n and (key := alive[-1].tobytes()) not in seen:
        seen[key] = len(alive) - 1
        alive.append(alive[-1][moves].any(axis=1))
    repeats = seen.get(alive[-1].tobytes(), len(alive))
    # Each word has its own taste in letters, so that some stay long in one part of the automaton.
    taste = random.random((KEPT, moves.shape[1])) ** 3
    words, states = np.zeros((n, KEPT), dtype=np.int32), np.full(KEPT, automaton.start)
    for place, left in enumerate(reversed(range(n))):
        k = left if left < len(alive) else repeats + (left - repeats) % (len(alive) - 1 - repeats)
        words[place] = (alive[k][moves[states]] * (taste + 0.01) / random.exponential(size=taste.shape)).argmax(axis=1)
        states = moves[states, words[place]]
    return words.T


def batches(words: Iterator[Letters]) -> Iterator[NDArray[np.int32]]:
    """Words of one length, some at a time."""
    for first in words:
        yield distinct_words([first, *islice(words, min(BATCH_TOKENS // (len(first) + 1), 255))])


def distinct_words(words: Iterable[Letters]) -> NDArray[np.int32]:
    """As [words, n], in order of first appearance."""
    rows = np.array([*words], dtype=np.int32)
    return rows[[*{row.tobytes(): k for k, row in enumerate(rows)}.values()]]
