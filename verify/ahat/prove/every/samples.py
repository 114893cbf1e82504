"""Goals on a few words. One that fails there is false, so the solver is spared it; nothing is proved here."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from ahat.logic.evaluate import Assignment, Evaluator
from ahat.logic.terms import Term
from ahat.prove.every.extent import OpenExtent
from ahat.prove.every.rules import ROUND

FEWEST, MOST_PAIRS = 4, 2000  # words, and pairs of positions in all of them


def _slot(letters: Sequence[int], slot: Term, assignment: Assignment) -> int:
    """It may hold anything."""
    return int(slot.data[0] + assignment["i"] + sum(letters)) % 3 - 1


class Sample(Evaluator):
    def __init__(self, letters: Sequence[int], extents: Sequence[OpenExtent], round_: int = 1) -> None:
        known = [extent.at(len(letters)) for extent in extents]
        super().__init__(letters, known[0][extents[0].last.data], given=partial(_slot, letters))
        self.last = max(own[extent.last.data] for own, extent in zip(known, extents, strict=True))
        self.sizes |= {name: size for own in known for name, size in own.items()} | {ROUND.data: round_}

    def breaks(self, goal: Term) -> bool:
        try:
            return not all(self.value(goal, {"i": i}) for i in range(0, self.last + 1, self.last // 40 + 1))
        except KeyError:  # a logarithm or the like that stands for any number
            return False


class Samples:
    def __init__(self, words: Sequence[Sequence[int]], extents: Sequence[OpenExtent]) -> None:
        first = [Sample(letters, extents) for letters in sorted(words, key=len)]
        costs = accumulate(sample.last**2 for sample in first)
        self.first = first[: max(FEWEST, sum(cost <= MOST_PAIRS for cost in costs))]
        self.second = [Sample(sample.letters, extents, 2) for sample in self.first]

    def refute(self, goal: Term) -> bool:
        return any(sample.breaks(goal) for sample in self.first + (self.second if goal.stateful else []))
