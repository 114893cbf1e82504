"""Long words that are worth testing. Uniform words miss nearly every language, so members are grown from short ones."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, islice, product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ahat.logic.automaton import Automaton

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Letters = NDArray[Any]  # one word, as indices into the alphabet
# The kind of each row of [words, n]: accepted or rejected, say. Every kind that turns up is kept alive.
Classifier = Callable[[NDArray[Any]], Sequence[Hashable]]
ENUMERATED = 256
KEPT = 6  # words of each kind and length
MOST_KINDS = 8


class Sampler:
    def __init__(self, letters: int, classify: Classifier, seed: int = 0, effort: int = 32) -> None:
        """`effort` is the number of candidates that are classified at each length on the way."""
        self.letters, self.classify, self.effort = letters, classify, effort
        self.random = np.random.default_rng(seed)
        self.sources: list[Callable[[int], Letters]] = []
        self.kinds = cache(self._kinds)

    def _kinds(self, n: int) -> list[list[Letters]]:
        """Some words of a length, of each kind."""
        if n < 64 and self.letters**n <= ENUMERATED:
            candidates = [np.array(word, dtype=int) for word in product(range(self.letters), repeat=n)]
            self.random.shuffle(candidates)
        else:
            plain = [*(source(n) for source in self.sources for _ in range(KEPT)), *self._plain(n)]
            candidates = [*islice(self._composed(n), self.effort), *plain]
        kinds: dict[Hashable, list[Letters]] = {}
        for word, kind in zip(candidates, self.classify(np.array(candidates, dtype=int)), strict=True):
            kinds.setdefault(kind, []).append(word)
        # A rare kind is the one that uniform words would miss.
        return [words[:KEPT] for words in sorted(kinds.values(), key=len)[:MOST_KINDS]]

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

    def strategy(self, n: int) -> SearchStrategy[Letters]:
        """Members, near misses, boundary counts and long runs. Each is drawn as a short recipe, which shrinks."""
        from hypothesis import strategies as st

        known = st.one_of([_among(words) for words in [*self.kinds(n), self.edges(n)] if words])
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
        )


def _among(words: Sequence[Letters]) -> SearchStrategy[Letters]:
    from hypothesis import strategies as st

    # `sampled_from` would spell out every word in the strategy's own name.
    return st.integers(0, len(words) - 1).map(lambda k: words[k])


def _any(random: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[int(random.integers(len(options)))]


def _changed(word: Letters, place: int, letter: int) -> Letters:
    return np.where(np.arange(len(word)) == place, letter, word)


def _swapped(word: Letters, a: int, b: int) -> Letters:
    return _changed(_changed(word, a, word[b]), b, word[a])


def _moved(word: Letters, a: int, b: int) -> Letters:
    return np.insert(np.delete(word, a), b, word[a])


def with_count(random: np.random.Generator, letters: int, n: int, letter: int, count: int) -> Letters:
    others = (letter + 1 + random.integers(max(letters - 1, 1), size=n)) % letters
    return np.where(random.permutation(n) < count, letter, others)


def with_runs(random: np.random.Generator, letters: int, n: int, runs: int) -> Letters:
    ends = np.sort(random.integers(n + 1, size=runs - 1))
    return random.integers(letters, size=runs)[np.searchsorted(ends, np.arange(n), side="right")]


def member_of(automaton: Automaton, random: np.random.Generator, n: int) -> Letters:
    """A random accepted word of a length, if there is one."""
    moves = np.array(automaton.transitions)
    # alive[k]: the states from which some k more letters are accepted.
    alive = [np.isin(np.arange(len(moves)), list(automaton.accepting))]
    for _ in range(n):
        alive.append(alive[-1][moves].any(axis=1))
    word, state = [], automaton.start
    for left in reversed(range(n)):
        good = np.flatnonzero(alive[left][moves[state]])
        word.append(_any(random, good) if len(good) else 0)  # type: ignore[arg-type]
        state = moves[state, word[-1]]
    return np.array(word, dtype=int)


def distinct_words(words: Iterable[Letters]) -> NDArray[np.int32]:
    """As [words, n], in order of first appearance."""
    rows = np.array([*words], dtype=np.int32)
    return rows[[*{row.tobytes(): k for k, row in enumerate(rows)}.values()]]
