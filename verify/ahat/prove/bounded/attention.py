"""Selectors for all words of one length: each position's winners, under guards."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ahat.execute.levels import OrderedScores
from ahat.kernel.weights import visible
from ahat.logic.terms import Op, Term
from ahat.prove.bounded.graph import FALSE, TRUE, Guard
from ahat.prove.bounded.guarded import Cases
from ahat.prove.bounded.tables import Row

if TYPE_CHECKING:
    from ahat.prove.bounded.encoder import Encoder

Members = Sequence[tuple[int, Guard]]  # positions in order, each with the guard under which it wins
# Exclusive guards that cover every word, and the winners under each.
Alternatives = Sequence[tuple[Guard, Members]]


class Selector:
    def __init__(self, encoder: Encoder, term: Term) -> None:
        self.encoder, self.graph, self.term = encoder, encoder.graph, term
        self.positions = encoder.extent.positions
        self._alternatives: dict[Any, Alternatives] = {}

    def seen(self, i: int) -> range:
        return self.positions[visible(self.term.view, i - self.positions.start, len(self.positions))]

    def identity(self, i: int) -> Any:
        """Positions with the same identity have the same winners."""
        return i if self.term.free else None

    def alternatives(self, i: int) -> Alternatives:
        identity = self.identity(i)
        if identity not in self._alternatives:
            self._alternatives[identity] = self._find(i)
        return self._alternatives[identity]

    def _find(self, i: int) -> Alternatives:
        raise NotImplementedError

    def members(self, i: int) -> Members:
        alternatives = self.alternatives(i)
        if len(alternatives) == 1:
            return alternatives[0][1]
        guards: dict[int, list[Guard]] = {}
        for condition, members in alternatives:
            for j, guard in members:
                guards.setdefault(j, []).append(self.graph.both(condition, guard))
        return [(j, self.graph.any(guards[j])) for j in sorted(guards)]


class Match(Selector):
    """Equations between terms that do not depend on the word are solved by an index; the others become guards."""

    def __init__(self, encoder: Encoder, term: Term) -> None:
        super().__init__(encoder, term)
        pairs = list(zip(*term.halves, strict=True))
        self.static = [(q, k) for q, k in pairs if not q.dynamic and not k.dynamic]
        self.dynamic = [(q, k) for q, k in pairs if q.dynamic or k.dynamic]

    @cached_property
    def _index(self) -> dict[Row, list[int]]:
        index: dict[Row, list[int]] = {}
        for j in self.positions:
            index.setdefault(tuple([self.encoder.static(k, {"i": j}) for _, k in self.static]), []).append(j)
        return index

    def _candidates(self, i: int) -> tuple[Row, int, int]:
        query = tuple([self.encoder.static(q, {"i": i}) for q, _ in self.static])
        group, seen = self._index.get(query, []), self.seen(i)
        return query, bisect_left(group, seen.start), bisect_left(group, seen.stop)

    def identity(self, i: int) -> Any:
        return *self._candidates(i), i if any(q.free for q, _ in self.dynamic) else None

    def _find(self, i: int) -> Alternatives:
        query, start, stop = self._candidates(i)
        group = self._index.get(query, [])[start:stop]
        if not self.dynamic:
            return [(TRUE, [(j, TRUE) for j in group])]
        members = [(j, self._matches(i, j)) for j in group]
        return [(TRUE, [member for member in members if member[1] != FALSE])]

    def _matches(self, i: int, j: int) -> Guard:
        guards = []
        for q, k in self.dynamic:
            guards.append(self.encoder.equal(q, {"i": i}, k, {"i": j}))
            if guards[-1] == FALSE:
                break
        return self.graph.all(guards)


class Rank(Selector):
    """Scores are ordered exactly for each value of the query, so that no guard ever speaks of a square root."""

    def __init__(self, encoder: Encoder, term: Term) -> None:
        super().__init__(encoder, term)
        self._levels: dict[Row, np.ndarray] = {}
        self._holders = cache(self._find_holders)

    @cached_property
    def keys(self) -> tuple[list[Row], Mapping[int, Cases[int]]]:
        """Every value that a key can have, and at each position the cases of its index among them."""
        index: dict[Row, int] = {}
        rows = {j: self.encoder.together(self.term.halves[1], {"i": j}) for j in self.positions}
        codes = {j: {index.setdefault(row, len(index)): g for row, g in cases.items()} for j, cases in rows.items()}
        return list(index), codes

    @cached_property
    def _fixed_keys(self) -> np.ndarray | None:
        codes = self.keys[1].values()
        return np.array([next(iter(cases)) for cases in codes]) if all(len(cases) == 1 for cases in codes) else None

    @cached_property
    def _scores(self) -> OrderedScores:
        return OrderedScores([], self.keys[0], self.term.data)

    def levels_for(self, query: Row) -> np.ndarray:
        if query not in self._levels:
            self.encoder.tables.spend(1 + len(self.keys[0]) // 16)
            self._levels[query] = self._scores.for_query(query).levels(0)
        return self._levels[query]

    def _find(self, i: int) -> Alternatives:
        seen = self.seen(i)
        shortcut = self.encoder.selector(self.term.args[0]).members(i)
        if not seen or self.graph.any(guard for _, guard in shortcut) == TRUE:
            return [(TRUE, shortcut)]
        queries = self.encoder.together(self.term.halves[0], {"i": i})
        if self._fixed_keys is None:
            return [(TRUE, self._among_changing_keys(queries, seen))]
        keys = self._fixed_keys[seen.start - self.positions.start : seen.stop - self.positions.start]
        guards: dict[tuple[int, ...], list[Guard]] = {}
        for query, guard in queries.items():
            levels = self.levels_for(query)[keys]
            guards.setdefault(tuple((np.flatnonzero(levels == levels.max()) + seen.start).tolist()), []).append(guard)
        return [(self.graph.any(own), [(j, TRUE) for j in winners]) for winners, own in guards.items()]

    def _find_holders(self, seen: range) -> tuple[dict[int, list[tuple[int, Guard]]], dict[int, Guard]]:
        """For each key: the positions that can hold it, with their guards; and the guard that one of them does."""
        holders: dict[int, list[tuple[int, Guard]]] = {}
        for j in seen:
            for key, guard in self.keys[1][j].items():
                holders.setdefault(key, []).append((j, guard))
        return holders, {key: self.graph.any(guard for _, guard in own) for key, own in holders.items()}

    def _descending(self, query: Row, keys: np.ndarray) -> Iterator[list[int]]:
        """The keys in groups with equal scores. Often the first group is enough, and that is quick to find."""
        if is_new := query not in self._levels:
            scores = self._scores.for_query(query)
            low, high = scores.bounds(0, keys)
            yield scores.best(0, keys[high >= low.max()].tolist())
        self.encoder.tables.spend(len(keys) // 4)
        levels = self.levels_for(query)[keys]
        for level in np.unique(levels)[::-1][is_new:]:
            yield keys[levels == level].tolist()

    def _among_changing_keys(self, queries: Cases[Row], seen: range) -> Members:
        """A key is best if no visible key scores higher for the query."""
        graph, (holders, present) = self.graph, self._holders(seen)
        self.encoder.tables.spend(len(queries))
        keys, best = np.array(list(present)), dict[int, list[Guard]]()
        for query, guard in queries.items():
            unbeaten = TRUE
            for rank, group in enumerate(self._descending(query, keys)):
                for key in group:
                    best.setdefault(key, []).append(graph.both(guard, unbeaten))
                unbeaten = graph.all([unbeaten, *(-present[key] for key in group)])
                if unbeaten == FALSE or not (rank or self.encoder.solver.possible(graph.both(guard, unbeaten))):
                    break
        ways: dict[int, list[Guard]] = {j: [] for j in seen}
        for key, guards in best.items():
            wins = graph.any(guards)
            for j, holds in holders[key]:
                ways[j].append(graph.both(holds, wins))
        members = [(j, graph.any(own)) for j, own in ways.items()]
        return [member for member in members if member[1] != FALSE]


def selector_for(encoder: Encoder, term: Term) -> Selector:
    return Match(encoder, term) if term.op is Op.MATCH else Rank(encoder, term)
