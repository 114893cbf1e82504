"""The inputs on which floats are compared with the exact model, and how to find some where they are rare."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ahat.claims.claim import Claim
from ahat.claims.families import WORDS, Family
from ahat.claims.vocabulary import Vocabulary
from ahat.errors import InputError, authors_code
from ahat.execute.arrays import HOST
from ahat.execute.binders import Unsupported
from ahat.execute.frame import Frame
from ahat.kernel.claims import Proposition
from ahat.logic import build
from ahat.logic.formula import assumption_term
from ahat.sampling import Letters, distinct_words
from ahat.transformer.model import Transformer
from ahat.transformer.words import split

# Formulas, a family, or a claim that stands for its family and its assumptions.
Assumption = str | Sequence[str] | Family | Claim
CANDIDATE_CELLS = 1 << 17  # pairs of positions, over all words that are grown for one length
GROWN_FROM = 4  # shorter lengths
MOST_MEMBERS, MOST_SIZES = 4096, 64


class Domain:
    """The words that meet the model's preconditions and the caller's assumption."""

    def __init__(self, model: Transformer, assume: Assumption) -> None:
        family, formulas, definitions = parts_of(assume)
        vocabulary = Vocabulary(model, [*dict.fromkeys([*family.definitions, *definitions])])
        labelled = [(f"the family {family.name!r}", family.where), *(("assume", text) for text in formulas)]
        labelled += [(f"hints.preconditions[{k}]", text) for k, text in enumerate(model.hints.preconditions)]
        labelled = [(label, text) for label, text in labelled if text != "true"]
        self.model, self.family, self.texts = model, family, [*dict.fromkeys(text for _, text in labelled)]
        self._formulas = [vocabulary.about_word(text, label, ["size"], "formula") for label, text in labelled]
        self._known: dict[int, NDArray[Any]] = {}  # words of the domain, by their length
        self._members: dict[int, list[Letters]] = {}  # likewise, of a family that lists them
        self._listed = 0  # sizes

    @property
    def is_everything(self) -> bool:
        return not (self._formulas or self.family.members or self.family.lengths)

    def some(self, candidates: NDArray[Any], count: int) -> NDArray[Any]:
        """Up to `count` words of the candidates' length: those of them that are in the domain, and then others."""
        if self.is_everything:
            return candidates
        n = candidates.shape[1]
        found = [] if self.family.members else list(candidates[self._admits(candidates)])
        if len(found) < count and (more := list(self._others(n))):
            others = np.random.default_rng(n).permutation(distinct_words(more))
            found += list(others if self.family.members else others[self._admits(others)])
        if not found:
            return candidates[:0]
        self._known[n] = distinct_words([*found, *self._known.get(n, ())])
        return self._known[n][:count]

    def _admits(self, words: NDArray[Any], size: int | None = None) -> NDArray[np.bool_]:
        model, n = self.model, words.shape[1]
        if size is None and self.family.lengths:
            with authors_code():
                sizes = [own for own in range(n + 1) if n in self.family.lengths_at(own)]
            return np.any([np.zeros(len(words), bool), *(self._admits(words, own) for own in sizes)], axis=0)  # type: ignore[no-any-return]
        size = n if size is None else size
        try:
            frame = Frame(model.extent(n), HOST).with_words(words).bind({})
            return np.resize(frame.whole(assumption_term(self._formulas, build.const(size))).array != 0, len(words))
        except Unsupported:
            admits = Proposition(model, self._formulas, None).admits
            return np.array([admits(tuple(model.alphabet[k] for k in word), size) for word in words.tolist()])

    def _others(self, n: int) -> Iterator[Letters]:
        """A family's members. Otherwise random words, and shorter words of the domain with a stretch put in."""
        if self.family.members:
            yield from self._members_at(n)
            return
        random, letters = np.random.default_rng([1, n]), len(self.model.alphabet)
        shorter = sorted(length for length in self._known if length < n)[-GROWN_FROM:]
        tries = max(CANDIDATE_CELLS // (n + 1) ** 2 // (2 * len(shorter) + 1), 1)
        yield from random.integers(letters, size=(tries, n))
        for length in shorter:
            for word in random.choice(self._known[length], tries):
                place, stretch = random.integers(length + 1), random.integers(letters, size=n - length)
                yield np.insert(word, place, stretch)
                if length:
                    copied = word[random.integers(place) : place] if place else word
                    yield np.insert(word, place, np.resize(copied, n - length))

    def _members_at(self, n: int) -> list[Letters]:
        """Sizes are listed in turn, until one has only longer words."""
        assert self.family.members
        while self._listed < MOST_SIZES and not any(length > n for length in self._members):
            size, self._listed = self._listed, self._listed + 1
            with authors_code():
                given = list(islice(self.family.members(size), MOST_MEMBERS))
            for member in given:
                tokens = split(member if isinstance(member, str) else " ".join(member), self.model.alphabet)
                if self._admits((word := np.array(self.model.letters(tokens), dtype=np.int32))[None], size)[0]:
                    self._members.setdefault(len(word), []).append(word)
        return self._members.get(n, [])


def parts_of(assume: Assumption) -> tuple[Family, Sequence[str], Sequence[str]]:
    """The family, further formulas, and the definitions that those may use."""
    if isinstance(assume, Claim | Family):
        family = assume.over if isinstance(assume, Claim) else assume
        if family.strategy and not (family.members or family.lengths or family.where != "true"):
            raise InputError(f"the family {family.name!r} can only draw words; assume a formula that describes them")
        return (family, assume.assume, assume.definitions) if isinstance(assume, Claim) else (family, (), ())
    formulas = [assume] if isinstance(assume, str) else assume
    if not (isinstance(formulas, Sequence) and all(isinstance(text, str) for text in formulas)):
        raise InputError(f"assume takes a formula, a list of formulas, a Family or a Claim, not {assume!r}")
    return WORDS, formulas, ()
