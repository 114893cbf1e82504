"""Terms on one growing sequence, a position at a time, with what heads have seen kept in indices.

It takes the side conditions of its terms on trust, so it only proposes tokens; `decoding.py` confirms them.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ahat.derive.walk import Program
from ahat.errors import InputError, Undecided
from ahat.kernel.exact import Real, approximate, sign, total
from ahat.kernel.exact.ranking import dot
from ahat.kernel.exact.rounding import rounded
from ahat.kernel.weights import Extent, View, offsets
from ahat.logic.pointwise import apply
from ahat.logic.terms import POINTWISE, Op, Term, subterms

Function = Callable[[int], Any]  # of the position
Row = tuple[Real, ...]
CLOSE = 1e-13  # the relative difference below which scores in floats do not decide


class Stepper:
    def __init__(self, program: Program, appended: Term, letters: Sequence[int], extent: Extent) -> None:
        self.program, self.extent = program, extent
        self.tokens = [int(appended.hi)] * (extent.last + 1)  # by position
        self.letters = [0, *letters]
        self.now = extent.last
        roots = [program.label, *(term for own in program.rounds for term in own.slots.values())]
        self.uses = Counter([*roots, *(arg for term in subterms(roots) for arg in term.args)])
        self.shared: dict[Term, Any] = {}  # the functions of the terms that are the same in all rounds
        self._appended = appended
        self._label: Function | None = None

    def _compiled(self) -> Function:
        scope = _Scope(self, {self._appended: self.tokens.__getitem__})
        for own in self.program.rounds:
            scope = _Scope(self, scope.slots | {slot: cache(scope.function(x)) for slot, x in own.slots.items()})
        return scope.row([self.program.label])

    def continued(self, chosen: Sequence[int], most: int, ends: Sequence[bool]) -> list[int]:
        """The tokens so far and some more, up to `most` in all. They extend those that it proposed before."""
        tokens, start = self.tokens, self.extent.last + 1
        tokens[start:] = chosen
        with suppress(InputError, Undecided, RecursionError, NotImplementedError, ArithmeticError):
            label = self._label = self._label or self._compiled()
            for self.now in range(len(tokens) - 1, start + most - 1):
                if ends[token := label(self.now)]:
                    break
                tokens.append(token)
        return tokens[start:]


class _Scope:
    """Turns terms into functions, in one round."""

    def __init__(self, stepper: Stepper, slots: dict[Term, Function]) -> None:
        self.stepper, self.slots = stepper, slots
        self._own: dict[Term, Any] = {}

    def function(self, term: Term) -> Any:
        """For a selector it is a `_Match` or a `_Rank`."""
        known = self._own if term.stateful else self.stepper.shared
        if term not in known:
            made = self._made(term)
            if term.op in (Op.TOTAL, Op.PICK) and term.args[0].op is Op.RANK:
                made = cache(made)
            elif self.stepper.uses[term] > 1 and term.args and term.op not in (Op.MATCH, Op.RANK):
                made = lru_cache(2)(made)
            known[term] = made
        return known[term]

    def row(self, terms: Sequence[Term]) -> Function:
        parts = list(map(self.function, terms))
        return parts[0] if len(parts) == 1 else lambda i: tuple([part(i) for part in parts])

    def _made(self, term: Term) -> Any:
        stepper, op = self.stepper, term.op
        if op is Op.CONST or (op is Op.SIZE and term.data == "n"):
            value = term.data if op is Op.CONST else stepper.extent.n
            return lambda _: value
        if op is Op.SIZE:
            return lambda _: stepper.now
        if op is Op.VAR:
            return int
        if op is Op.SLOT:
            return self.slots[term]
        if op in (Op.MATCH, Op.RANK):
            return _Match(self, term) if op is Op.MATCH else _Rank(self, term)
        args = list(map(self.function, term.args))
        if op in POINTWISE:
            return _pointwise(term, args)
        if op is Op.LETTER:
            return lambda i, at=args[0], letters=stepper.letters: letters[p] if 0 < (p := at(i)) < len(letters) else 0
        if op in (Op.AT, Op.FETCH) and term.data == ("i",):
            body, at, first = cache(args[0]), args[1], stepper.extent.first
            return lambda i: body(min(max(at(i), first), stepper.now))
        if op is Op.TOTAL and term.whole and not term.args[0].args and term.args[0].view in ("causal", "strict"):
            return _prefix_sum(args[1], stepper.extent.first, term.args[0].view == "causal")
        if op in (Op.TOTAL, Op.PICK):
            return args[0].total(args[1]) if op is Op.TOTAL else args[0].pick(term.data)
        if op is Op.SOFTMAX:
            return self._softmax(term, cache(args[0]))
        raise NotImplementedError

    def _softmax(self, term: Term, value: Function) -> Function:
        queries, keys = ([*map(self.function, side)] for side in term.halves)
        head = term.data
        alike = _Groups(self.stepper, head.view, lambda j: (tuple([key(j) for key in keys]), value(j)))

        def mean(i: int) -> Any:
            query, seen = [own(i) for own in queries], alike.seen(i)
            counts = ((len(_within(group, *seen)), *row) for row, group in alike.groups.items())
            return head.mean([(count, head.score(query, key), x) for count, key, x in counts if count])

        return cache(mean)


def _pointwise(term: Term, args: Sequence[Function]) -> Function:
    """`apply`, with the commonest cases spelt out, and with only the branches that are needed."""
    x, whole = args[0], term.args[0].whole
    match term.op:
        case Op.AND:

            def both(i: int) -> int:
                for arg in args:
                    if not arg(i):
                        return 0
                return 1

            return both
        case Op.SWITCH:
            shift = 1 - int(term.args[0].lo)
            return lambda i: args[x(i) + shift](i)
        case Op.NOT:
            return lambda i: 1 - x(i)
        case Op.POS if whole:
            return lambda i: 1 if x(i) > 0 else 0
        case Op.ZERO if whole:
            return lambda i: 0 if x(i) else 1
        case Op.RELU if whole:
            return lambda i: max(x(i), 0)
        case Op.ADD if term.whole:
            constant, parts = term.data[0], list(zip(term.data[1:], args, strict=True))

            def linear(i: int) -> Any:
                result = constant
                for c, arg in parts:
                    result += c * arg(i)
                return result

            return linear
    return lambda i: apply(term, [arg(i) for arg in args])


def _prefix_sum(value: Function, first: int, inclusive: bool) -> Function:
    """The commonest total, which needs no index."""
    sums = [0] * (first + 1)  # of the positions before each

    def added(i: int) -> int:
        while len(sums) <= i + inclusive:
            sums.append(sums[-1] + value(len(sums) - 1))
        return sums[i + inclusive]

    return added


def _within(group: Sequence[int], lo: int, hi: int) -> range:
    """The indices into a sorted list of those from lo to hi."""
    return range(bisect_left(group, lo), bisect_right(group, hi))


class _Groups:
    """The positions so far, by some key."""

    def __init__(self, stepper: Stepper, view: View, key: Function) -> None:
        self.stepper, self.key, (self._from, self._to) = stepper, key, offsets(view)
        self.groups: dict[Any, list[int]] = {}
        self.keys: list[Any] = []
        self._next = stepper.extent.first

    def seen(self, i: int) -> tuple[int, int]:
        """The ends of what i sees, all of which is then in the groups."""
        last = self.stepper.now if self._to is None else min(i + self._to, self.stepper.now)
        while (j := self._next) <= last:
            if (key := self.key(j)) in self.groups:
                self.groups[key].append(j)
            else:
                self.groups[key] = [j]
                self.keys.append(key)
            self._next += 1
        return 0 if self._from is None else i + self._from, last


class _Match:
    def __init__(self, scope: _Scope, term: Term) -> None:
        self.query, key = map(scope.row, term.halves)
        self.index = _Groups(scope.stepper, term.view, key)

    def winners(self, i: int) -> list[tuple[list[int], range]]:
        """Some groups, each with the indices into it of the positions that win."""
        seen, group = self.index.seen(i), self.index.groups.get(self.query(i))
        return [(group, own)] if group and (own := _within(group, *seen)) else []

    def total(self, value: Function) -> Function:
        prefix_sums: dict[int, list[Real]] = {}  # by the group's id

        def added(i: int) -> Real:
            result: Any = 0
            for group, own in self.winners(i):
                sums = prefix_sums.get(id(group)) or prefix_sums.setdefault(id(group), [0])
                while len(sums) <= own.stop:
                    x = value(group[len(sums) - 1])
                    sums.append(sums[-1] + x if type(x) is int else total((sums[-1], x)))
                result += sums[own.stop] - sums[own.start]
            return result if type(result) is int else total([result])

        return added

    def pick(self, last: bool) -> Function:
        choose, end, stepper = max if last else min, -1 if last else 0, self.index.stepper
        return lambda i: choose([group[own[end]] for group, own in self.winners(i)] or [stepper.now])


class _Rank(_Match):
    """Where its match finds nothing, a step takes time linear in the number of distinct keys."""

    def __init__(self, scope: _Scope, term: Term) -> None:
        self.match, self.grid = scope.function(term.args[0]), term.data
        queries, keys = ([*map(scope.function, side)] for side in term.halves)
        self.query = lambda i: [own(i) for own in queries]
        self.index = _Groups(scope.stepper, term.view, lambda j: tuple([own(j) for own in keys]))
        self._floats = np.zeros((0, len(keys)))  # a row for each key, and spare ones
        self._ends = np.zeros(0, dtype=np.int64)  # the first position of each
        self._filled = 0

    def _candidates(self, query: Sequence[Real], seen: tuple[int, int]) -> list[Row]:
        """The visible keys that floats cannot tell from the best."""
        keys, groups = self.index.keys, self.index.groups
        if len(keys) > len(self._floats):
            self._floats = np.resize(self._floats, (2 * len(keys), len(query)))
            self._ends = np.resize(self._ends, 2 * len(keys))
        for k in range(self._filled, len(keys)):
            self._floats[k], self._ends[k] = list(map(approximate, keys[k])), groups[keys[k]][0]
        self._filled, count = len(keys), np.searchsorted(self._ends[: len(keys)], seen[1], "right")
        rows = np.arange(count) if seen[0] <= 0 else np.array([k for k in range(count) if self._sees(k, seen)], int)
        with np.errstate(all="ignore"):
            own, floats = np.array(list(map(approximate, query))), self._floats[:count]
            floats = floats if seen[0] <= 0 else floats[rows]
            scores, error = floats @ own, CLOSE * (abs(floats) @ abs(own))
            error += self.grid.error(abs(scores)) if self.grid else 0
            beaten = scores + error < (scores - error).max(initial=-np.inf)
        return [keys[k] for k in rows[~beaten]]

    def _sees(self, k: int, seen: tuple[int, int]) -> bool:
        return bool(_within(self.index.groups[self.index.keys[k]], *seen))

    def winners(self, i: int) -> list[tuple[list[int], range]]:
        if found := self.match.winners(i):
            return found  # type: ignore[no-any-return]
        seen, query = self.index.seen(i), self.query(i)
        best = self._candidates(query, seen)
        if len(best) > 1:
            scores = [rounded(dot(query, key), self.grid) for key in best]
            top = scores[0]
            for score in scores:
                top = score if sign(score - top) > 0 else top
            best = [key for key, score in zip(best, scores, strict=True) if not sign(score - top)]
        return [(self.index.groups[key], _within(self.index.groups[key], *seen)) for key in best]
