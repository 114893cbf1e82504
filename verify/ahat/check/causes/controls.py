"""Other words of a claim, on which a suspected cause is put to the test."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product, zip_longest
from random import Random

from ahat.check.membership import members
from ahat.claims.claim import Instance, Statement
from ahat.errors import InputError, Undecided
from ahat.kernel.weights import Word
from ahat.prove.bounded.prover import examples

POOL = 256  # short words of a length whose expected output is worked out
LETTERS = 4000  # in all the words of a pool


def cells(instance: Instance) -> int:
    """What a run of the reference costs."""
    return (len(instance.extent.positions) + 1) * (instance.model.depth(instance.extent) + 1)


def controls(statement: Statement, size: int, word: Word, most_cells: int) -> Iterator[tuple[int, Word]]:
    """Sizes with words. Lengths take turns, and so do the outputs that the claim expects, however rare one is."""
    family, n, random = statement.claim.over, len(word), Random(0)
    if family.members or family.lengths or family.strategy:
        sizes = [size]  # the family may have no other
    else:
        sizes = list(dict.fromkeys([n, n + 1, n + 2, n + 3, max(n - 1, 0), max(n - 2, 0), 4, 5, 6, 7, 8]))
    kinds: dict[object, list[tuple[int, Word]]] = {}
    for own in sizes:
        with suppress(InputError, Undecided):
            lengths = sorted({len(x) for x in members(statement, own)}) if family.members else family.lengths_at(own)
            for instance in (Instance(statement, own, length) for length in lengths[:4]):
                for other in _pool(instance, word, random) if cells(instance) <= most_cells else ():
                    if other != word and instance.admits(other):
                        expected = None if instance.against is None else instance.expected(other)
                        kind = instance.n, None if isinstance(expected, list) else expected
                        kinds.setdefault(kind, []).append((own, other))
    return (pair for row in zip_longest(*kinds.values()) for pair in row if pair)


def _pool(instance: Instance, word: Word, random: Random) -> list[Word]:
    alphabet, n, most = instance.model.alphabet, instance.n, min(POOL, LETTERS // (instance.n + 1) + 2)
    if instance.claim.over.members:
        return list(islice((own for own in members(instance.statement, instance.size) if len(own) == n), most))
    if len(alphabet) ** n <= most:
        return random.sample(words := list(product(alphabet, repeat=n)), len(words))
    words = examples(instance, 8) if instance.statement.assumptions else []
    for k in range(most):
        drawn = random.choices(alphabet, k=n)
        if k % 2:
            # Near the counterexample, which may be of a rare kind.
            near = list(word * (n // max(len(word), 1) + 1))[:n] or drawn
            p, q = random.randrange(n), random.randrange(n)
            near[p], near[q] = (near[q], near[p]) if k % 4 == 1 else (drawn[p], drawn[q])
            drawn = near
        words.append(tuple(drawn))
    return list(dict.fromkeys(words))
