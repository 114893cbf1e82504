"""A statement, tried on many words through the batch engine."""

from collections.abc import Iterable, Sequence
from functools import cache

from ahat.claims.claim import Instance, Statement
from ahat.claims.families import Input
from ahat.claims.judge import judge
from ahat.derive.shared import shared_derivation
from ahat.errors import InputError
from ahat.execute.engine import Engine
from ahat.kernel.weights import Output, Word
from ahat.transformer.model import Transformer
from ahat.transformer.words import split


class Batch:
    def __init__(self, statement: Statement, size: int) -> None:
        self.model, self.against = statement.model, statement.against
        self.instance = cache(lambda n: Instance(statement, size, n))
        self._engine = Engine(self.model, derivation=shared_derivation(self.model))
        self._other = Engine(self.against) if isinstance(self.against, Transformer) else None
        self.applied = self.against is not None

    def word(self, given: Input) -> Word:
        if not isinstance(given, Iterable):
            raise InputError(f"the family gives {given!r}; a word is a text, or a list of tokens")
        word = split(given, self.model.alphabet) if isinstance(given, str) else tuple(given)
        if unknown := set(word).difference(self.model.alphabet):
            raise InputError(f"the family gives the token {unknown.pop()!r}, which is not in the model's alphabet")
        return word

    def admitted(self, words: Iterable[Word]) -> list[Word]:
        return [word for word in words if self.instance(len(word)).admits(word)]

    def outputs(self, words: Sequence[Word]) -> list[Output]:
        return self._engine.run(words)

    def expected(self, words: Sequence[Word]) -> list[Output]:
        assert self.against is not None
        if self._other is not None:
            return self._other.run(words)
        return [self.instance(len(word)).expected(word) for word in words]

    def violations(self, words: Sequence[Word], outputs: Sequence[Output]) -> Iterable[Word]:
        if self.against is not None:
            yield from (w for w, got, wanted in zip(words, outputs, self.expected(words), strict=True) if got != wanted)
            return
        for word in words:
            judgement = judge(self.instance(len(word)), word)
            self.applied |= judgement.applies
            if judgement.violation:
                yield word
