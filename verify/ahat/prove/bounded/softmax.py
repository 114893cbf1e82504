"""A softmax head for all words of one length: exactly where a few counts fix it, and else near the hard head."""

from __future__ import annotations

from collections import Counter
from functools import cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from flint import arb, ctx

from ahat.kernel.exact import Real, by_value, total
from ahat.kernel.exact.order import ball
from ahat.logic import build
from ahat.logic.softmax import Softmax
from ahat.logic.terms import Term
from ahat.prove.bounded.attention import Rank
from ahat.prove.bounded.graph import TRUE
from ahat.prove.bounded.guarded import Cases, merge
from ahat.prove.bounded.tables import Row
from ahat.prove.bounded.unknowns import BITS, somewhere_in

if TYPE_CHECKING:
    from ahat.prove.bounded.encoder import Encoder


Scored = tuple[Real, Real]  # a position's score and value


class SoftmaxMean:
    def __init__(self, encoder: Encoder, term: Term) -> None:
        self.encoder, self.graph = encoder, encoder.graph
        self.head: Softmax = term.data
        self.value, (self.query, self.key) = term.args[0], term.halves
        self.hard = build.rank(self.head.view, self.query, self.key, grid=self.head.grid)
        selector = encoder.selector(self.hard)
        assert isinstance(selector, Rank)
        self.selector, self.score = selector, cache(self.head.score)
        self.pairs = cache(lambda j: encoder.together([*self.key, self.value], {"i": j}))
        self.exactly, self.leak = cache(self._exactly), cache(self._leak)

    def cases(self, i: int) -> Cases[Real]:
        if not (seen := self.selector.seen(i)):
            return {0: TRUE}
        queries = self.encoder.together(self.query, {"i": i})
        if any(_combinations(self._scored(query, seen)) > self.encoder.tables.most_counts for query in queries):
            leak = max(self.leak(query, seen).upper() for query in queries)
            if leak < 1:
                return self._nearly(i, seen, leak)
        both = self.graph.both
        means = [
            (x, both(asked, own)) for query, asked in queries.items() for x, own in self.exactly(query, seen).items()
        ]
        return merge(self.graph, means)

    def _scored(self, query: Row, seen: range) -> list[Cases[Scored]]:
        return [
            merge(self.graph, [((self.score(query, row[:-1]), row[-1]), g) for row, g in self.pairs(j).items()])
            for j in seen
        ]

    def _exactly(self, query: Row, seen: range) -> Cases[Real]:
        """How often each score and value occurs is one digit of a long number, so one sum counts them all."""
        scored, base = self._scored(query, seen), len(seen) + 1
        digits = {pair: base**k for k, pair in enumerate(dict.fromkeys(pair for own in scored for pair in own))}
        usual = [digits[next(iter(own))] for own in scored]
        changes = [
            {digits[pair] - first: g for pair, g in own.items()} for own, first in zip(scored, usual, strict=True)
        ]

        def mean(counts: int) -> Real:
            return self.head.mean((counts // digit % base, *pair) for pair, digit in digits.items())

        # A sum whose digits have overflowed has a guard that no word meets.
        sums = self.encoder.tables.add_up(changes)
        return merge(self.graph, [(mean(sum(usual) + int(x)), g) for x, g in sums.items()])  # type: ignore[arg-type]

    def _leak(self, query: Row, seen: range) -> arb:
        """At least the weight of all the positions that lose, where a winner weighs 1.

        Each key is counted at every position that can hold it. The best score is at least each position's worst.
        """
        keys, codes = self.selector.keys
        levels = self.selector.levels_for(query)
        holders = Counter(int(level) for j in seen for level in np.unique(levels[list(codes[j])]))
        least_best = max(levels[list(codes[j])].min() for j in seen)
        scores = {int(level): key for level, key in zip(levels, keys, strict=True)}
        with ctx.workprec(BITS):
            sharpness, below, most, previous = ball(self.head.sharpness, BITS), arb(0), arb(0), None
            for level in sorted(holders):
                score = ball(self.score(query, scores[level]), BITS)
                below *= 1 if previous is None else ((previous - score) * sharpness).exp()
                most = most.max(below) if level >= least_best else most
                below, previous = below + holders[level], score
        return most if most.is_finite() else arb(1)

    def _nearly(self, i: int, seen: range, leak: arb) -> Cases[Real]:
        """Lemma: the mean is h + λ(y - h), where h is the winners' mean, y the losers', and λ the losers' share."""
        self.encoder.tables.approximated = True
        values = sorted({row[-1] for j in seen for row in self.pairs(j)}, key=by_value)
        hard = build.quotient(build.total_over(self.hard, self.value), build.total_over(self.hard, build.ONE))

        def near(h: Real) -> Real:
            with ctx.workprec(BITS):
                low, high = (ball(y - h, BITS) * leak / (1 + leak) for y in (values[0], values[-1]))
                return total((h, somewhere_in(low.union(high).union(0)))) if values[1:] else h

        return {near(h): guard for h, guard in self.encoder.cases(hard, {"i": i}).items()}


def _combinations(scored: list[Cases[Scored]]) -> int:
    changes = Counter((next(iter(own)), pair) for own in scored for pair in list(own)[1:])
    return min(prod(count + 1 for count in changes.values()), prod(map(len, scored)))
