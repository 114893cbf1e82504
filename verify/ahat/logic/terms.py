"""One term type for formulas, hints and what channels hold. Build terms with `build`, never directly.

A term is a total function of the word and of its free variables. Truth is 1 and falsehood is 0. Equal terms are the
same object.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import reduce
from itertools import count
from math import inf
from operator import attrgetter, or_
from typing import Any
from weakref import ref

from ahat.kernel.exact import sign
from ahat.kernel.weights import View

Bound = int | float  # a float only if infinite
Interval = tuple[Bound, Bound]


class Op(Enum):
    # Leaves.
    CONST = auto()  # data: the number
    VAR = auto()  # data: (name, least value)
    SIZE = auto()  # data: "n" or "N"
    SLOT = auto()  # what a loop carries into a round, at position i; data: (index, whole, lo, hi, loop)
    CLOCK = auto()  # the number of the round that is running; data: the place of its loop
    PROBE = auto()  # a part of a model's run that a claim speaks of; data: a `Probe`

    # Functions of their arguments' values; `pointwise.apply` defines them.
    ADD = auto()
    MUL = auto()
    DIV = auto()
    MOD = auto()
    QUOT = auto()
    UNIT = auto()
    RELU = auto()
    SIGN = auto()
    POS = auto()
    ZERO = auto()
    NOT = auto()
    AND = auto()
    SWITCH = auto()  # (scrutinee, *branches): a branch for each value within the scrutinee's bounds
    BIT = auto()
    ROUND = auto()
    FEATURE = auto()

    LETTER = auto()  # (p): the index of the letter at p, and 0 outside 1..n; data: the alphabet's size
    AT = auto()  # (body, *values): the body with the variables in data set to the values
    FETCH = auto()  # the same for the variable i alone, set to a position that is known to be in the sequence
    SUM = auto()  # (lo, hi, body), over the variable in data
    FIND = auto()  # (lo, hi, condition): its first or last solution, or 0; data: (variable, last)
    STATE = auto()  # (*parameters, round); data: a `Recurrence`

    # Selectors give each position i a set of visible positions j, its winners. A match's data is the view.
    MATCH = auto()  # (*queries, *keys): those with query(i) = key(j) throughout
    RANK = auto()  # (match, *query, *key): match's winners if there are any, else those with the best dot product
    # A rank sees what its match does. Its data is the grid to which the products are rounded, if any.
    TOTAL = auto()  # (selector, value): the sum of value(j) over the winners
    PICK = auto()  # (selector): the first or last winner, or position N if there is none; data: last
    SOFTMAX = auto()  # (value, *query, *key): the weighted mean of value(j); data: a `Softmax`

    __hash__ = object.__hash__


POINTWISE = frozenset(op for op in Op if Op.ADD.value <= op.value <= Op.FEATURE.value)
TESTS = frozenset((Op.POS, Op.ZERO, Op.NOT, Op.AND, Op.BIT))


class Recurrence:
    """A value for each round: `start` in round 0, and `step` of round t in round t + 1.

    Both are terms in the `parameters`. They are set after construction, since steps refer to states.
    """

    start: Term
    step: Term

    def __init__(self, name: str, parameters: tuple[str, ...], boolean: bool) -> None:
        self.name, self.parameters, self.boolean = name, parameters, boolean


class Term:
    __slots__ = (
        "__weakref__",
        "args",
        "attends",
        "data",
        "dynamic",
        "free",
        "hi",
        "lo",
        "op",
        "ops",
        "origin",
        "serial",
        "stateful",
        "whole",
    )

    op: Op
    args: tuple[Term, ...]
    data: Any
    serial: int  # larger than that of every subterm
    free: tuple[str, ...]  # sorted
    whole: bool  # always an integer
    lo: Bound
    hi: Bound
    dynamic: bool  # may depend on the word, and not only on its length
    stateful: bool  # has a slot, the clock, a state or a probe in it
    attends: bool  # has a selector in it
    ops: int  # a bit for each operator in it
    origin: object  # what it was first `made_for`; only messages use this

    def mentions(self, *ops: Op) -> bool:
        """Whether one of these operators occurs in it. A state's start and step are not part of it."""
        return any(self.ops & _BIT[op] for op in ops)

    @property
    def boolean(self) -> bool:
        return self.whole and self.lo >= 0 and self.hi <= 1

    @property
    def outcomes(self) -> range:
        """The values that a whole term's finite bounds allow."""
        return range(int(self.lo), int(self.hi) + 1)

    @property
    def halves(self) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        """The query side and the key side of a selector or a softmax."""
        sides = self.args if self.op is Op.MATCH else self.args[1:]
        return sides[: len(sides) // 2], sides[len(sides) // 2 :]

    @property
    def view(self) -> View:
        """What a selector or a softmax sees."""
        view: View = self.data if self.op is Op.MATCH else self.args[0].data if self.op is Op.RANK else self.data.view
        return view

    def __repr__(self) -> str:
        return self.show(4)

    def show(self, depth: int) -> str:
        if self.op in (Op.CONST, Op.SIZE):
            return str(self.data)
        if self.op is Op.VAR:
            return str(self.data[0])
        parts = [arg.show(depth - 1) for arg in self.args] if depth else ["…"]
        return f"{self.op.name.lower()}{'' if self.data is None else [self.data]}({', '.join(parts)})"


_known: dict[tuple[Op, Any, tuple[Term, ...]], Term] = {}
_serials = count()
_origins: list[object] = [None]
_BIT = {op: 1 << op.value for op in Op}
_STATEFUL = sum(_BIT[op] for op in (Op.SLOT, Op.CLOCK, Op.STATE, Op.PROBE))
_DYNAMIC = _STATEFUL | _BIT[Op.LETTER]
_ATTENDS = sum(_BIT[op] for op in (Op.MATCH, Op.RANK, Op.TOTAL, Op.PICK, Op.SOFTMAX))


def intern(op: Op, args: tuple[Term, ...] = (), data: Any = None) -> Term:
    term = _known.get((op, data, args))
    if term is None:
        term = Term()
        term.op, term.args, term.data, term.serial = op, args, data, next(_serials)
        term.origin = _origins[-1]
        term.free = tuple(sorted(_free(term)))
        term.whole = _whole(term)
        term.lo, term.hi = interval(term, [(arg.lo, arg.hi) for arg in args], inf)
        term.ops = ops = reduce(or_, [arg.ops for arg in args], _BIT[op])
        term.stateful, term.dynamic, term.attends = bool(ops & _STATEFUL), bool(ops & _DYNAMIC), bool(ops & _ATTENDS)
        _known[op, data, args] = term  # only now, since its bounds may be undecided
    return term


@contextmanager
def made_for(origin: object) -> Iterator[None]:
    """New terms belong to this sublayer, head or definition."""
    _origins.append(origin)
    try:
        yield
    finally:
        _origins.pop()


def forget_unused() -> None:
    """Drops the terms that nothing else holds. The order of terms is that of their making, so it starts afresh."""
    held = [ref(term) for term in _known.values()]
    _known.clear()
    gc.collect()
    _known.update(((term.op, term.data, term.args), term) for own in held if (term := own()) is not None)


def subterms(roots: Iterable[Term], below: Callable[[Term], Iterable[Term]] = attrgetter("args")) -> Iterator[Term]:
    """Each term once, after those `below` it, from left to right. Terms nest too deep for recursion."""
    seen: set[Term] = set()
    path: list[tuple[Term | None, Iterator[Term]]] = [(None, iter(roots))]
    while path:
        for term in path[-1][1]:
            if term not in seen:
                seen.add(term)
                path.append((term, iter(below(term))))
                break
        else:
            if finished := path.pop()[0]:
                yield finished


def _free(term: Term) -> set[str]:
    def of(terms: Sequence[Term]) -> set[str]:
        return {name for arg in terms for name in arg.free}

    args = term.args
    match term.op:
        case Op.VAR:
            return {term.data[0]}
        case Op.SLOT:
            return {"i"}
        case Op.PROBE:
            return set(term.data.variables)
        case Op.AT | Op.FETCH:
            return of(args[:1]) - set(term.data) | of(args[1:])
        case Op.SUM:
            return of(args[2:]) - {term.data} | of(args[:2])
        case Op.FIND:
            return of(args[2:]) - {term.data[0]} | of(args[:2])
        case Op.MATCH | Op.RANK:
            return (set() if term.view == "none" else {"i"}) | of(args[: len(args) - len(term.halves[1])])
        case Op.SOFTMAX:
            return (set() if term.view == "none" else {"i"}) | of(term.halves[0])
        case Op.TOTAL:
            return of(args[:1]) | of(args[1:]) - {"i"}
    return of(args)


def _whole(term: Term) -> bool:
    args = term.args
    match term.op:
        case Op.CONST:
            return isinstance(term.data, int)
        case Op.SLOT:
            return bool(term.data[1])
        case Op.PROBE:
            return bool(term.data.boolean)
        case Op.ADD:
            return all(isinstance(c, int) for c in term.data) and all(arg.whole for arg in args)
        case Op.MUL | Op.RELU:
            return all(arg.whole for arg in args)
        case Op.SWITCH:
            return all(arg.whole for arg in args[1:])
        case Op.AT | Op.FETCH:
            return args[0].whole
        case Op.SUM | Op.TOTAL:
            return args[-1].whole
    return term.op not in (Op.QUOT, Op.UNIT, Op.ROUND, Op.FEATURE, Op.SOFTMAX)


def interval(term: Term, args: Sequence[Interval], size: Bound) -> Interval:
    """Whole bounds on a term, from those of its arguments, in a sequence of at most `size` positions."""
    return _widen(*_interval(term, args, size))


_HUGE = 1 << 256


def _widen(lo: Bound, hi: Bound) -> Interval:
    """Python cannot add an infinity to an integer that no float holds."""
    return -inf if lo < -_HUGE else min(lo, _HUGE), inf if hi > _HUGE else max(hi, -_HUGE)


def _times(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return _widen(min(corners), max(corners))


def _around(x: Any) -> Interval:
    if isinstance(x, int) and abs(x) < _HUGE:
        return x, x
    from_sign: dict[int, Interval] = {1: (0, inf), 0: (0, 0), -1: (-inf, 0)}
    return from_sign[sign(x)]


def _interval(term: Term, args: Sequence[Interval], size: Bound) -> Interval:
    if term.op in TESTS:
        return 0, 1
    match term.op:
        case Op.CONST:
            return _around(term.data)
        case Op.VAR:
            return term.data[1], size
        case Op.SIZE | Op.PICK:
            return 0, size
        case Op.CLOCK:
            return 1, inf
        case Op.SLOT:
            return term.data[2], term.data[3]
        case Op.PROBE | Op.STATE if term.data.boolean:
            return 0, 1
        case Op.ADD:
            parts = [_times(_around(c), arg) for c, arg in zip(term.data, [(1, 1), *args], strict=True)]
            return sum(lo for lo, _ in parts), sum(hi for _, hi in parts)
        case Op.MUL:
            product = args[0]
            for arg in args[1:]:
                product = _times(product, arg)
            return product
        case Op.DIV if args[1][0] >= 0:
            return min(args[0][0], 0), max(args[0][1], 0)
        case Op.DIV:
            return _times(args[0], (-1, 1))
        case Op.MOD:
            return min(args[1][0] + 1, 0), max(args[1][1] - 1, 0)
        case Op.QUOT:
            return 0 if args[0][0] >= 0 else -inf, 0 if args[0][1] <= 0 else inf
        case Op.ROUND if term.data.floating:
            return 0 if args[0][0] >= 0 else -inf, 0 if args[0][1] <= 0 else inf
        case Op.ROUND:
            return args[0]
        case Op.SOFTMAX:
            return min(args[0][0], 0), max(args[0][1], 0)
        case Op.UNIT | Op.SIGN:
            lo, hi = args[term.data[0] if term.op is Op.UNIT else 0]
            return 0 if lo >= 0 else -1, 0 if hi <= 0 else 1
        case Op.RELU:
            return max(args[0][0], 0), max(args[0][1], 0)
        case Op.SWITCH:
            return min(lo for lo, _ in args[1:]), max(hi for _, hi in args[1:])
        case Op.LETTER:
            return 0, term.data - 1
        case Op.AT | Op.FETCH:
            return args[0]
        case Op.SUM | Op.TOTAL:
            return _times(args[-1], (0, size))
        case Op.FIND:
            return min(args[0][0], 0), max(args[1][1], 0)
    return -inf, inf
