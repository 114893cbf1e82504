"""Whether a claim's family has a word, as far as Python code decides that. `Instance.admits` asks the formulas."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from ahat.claims.claim import Statement
from ahat.claims.families import Input
from ahat.errors import InputError, authors_code
from ahat.kernel.weights import Word
from ahat.transformer.words import split


def word_of(given: Input, alphabet: tuple[str, ...]) -> Word:
    if not isinstance(given, Iterable):
        raise InputError(f"the family gives {given!r}; a word is a text, or a list of tokens")
    word = split(given, alphabet) if isinstance(given, str) else tuple(given)
    if unknown := set(word).difference(alphabet):
        raise InputError(f"the family gives the token {unknown.pop()!r}, which is not in the model's alphabet")
    return word


@lru_cache(maxsize=1)
def members(statement: Statement, size: int) -> Collection[Word]:
    """Of a family that lists them. A job and its replay see one list, even if the family draws it at random."""
    listed = statement.claim.over.members
    assert listed is not None
    with authors_code():
        given = list(listed(size))
    return dict.fromkeys(word_of(member, statement.model.alphabet) for member in given)


def is_member(statement: Statement, size: int, word: Word) -> bool:
    family = statement.claim.over
    if family.members is not None:
        return word in members(statement, size)
    if family.strategy and not family.lengths:
        return True  # its size may count something else, and only the strategy knows how long its words are
    return len(word) in family.lengths_at(size)
