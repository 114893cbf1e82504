"""Whether a claim's family has a word, as far as Python code decides that. `Instance.admits` asks the formulas."""

from collections.abc import Collection
from functools import lru_cache

from ahat.check.batch import Batch
from ahat.claims.claim import Statement
from ahat.errors import authors_code
from ahat.kernel.weights import Word


@lru_cache(maxsize=1)
def members(statement: Statement, size: int) -> Collection[Word]:
    """Of a family that lists them. A job and its replay see one list, even if the family draws it at random."""
    listed = statement.claim.over.members
    assert listed is not None
    with authors_code():
        given = list(listed(size))
    return dict.fromkeys(map(Batch(statement, size).word, given))


def is_member(statement: Statement, size: int, word: Word) -> bool:
    family = statement.claim.over
    if family.members is not None:
        return word in members(statement, size)
    if family.strategy and not family.lengths:
        return True  # its size may count something else, and only the strategy knows how long its words are
    with authors_code():
        return len(word) in family.lengths_at(size)
