"""Sums over a selector's keys, by inclusion and exclusion of the sets that one head can attend to.

Such a set has the positions up to a bound, at which a flag holds and some numbers equal the query's. Everything here
runs inside an exploration, which answers the questions about the query's position.
"""

import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from math import floor
from typing import Any, NamedTuple

from ahat.language import Hash, Where
from ahat.logic.trees import Split, Tree, fold, leaves, relabel
from ahat.rasp.cases import explore
from ahat.rasp.quotients import LENGTH, ONE, POSITION, ZERO, Asked, Form, Order, Quotient, on_side
from ahat.rasp.scalars import Refusal
from ahat.rasp.stream import Stream

MOST_OFFSET = 8  # from the query's position, of a bound beside an equation
Equation = tuple[Quotient, Quotient]  # a key and a query


class Span(NamedTuple):
    equations: frozenset[Equation] = frozenset()
    bound: Form | None = None

    @property
    def ordered(self) -> list[Equation]:
        """In an order that is the same in every run, so that the weights are."""
        return sorted(self.equations, key=repr)

    @property
    def position(self) -> Form | None:
        """The only position that can be in it."""
        return next((query.top for key, query in self.ordered if _is_position(key, query)), None)

    def meet(self, other: "Span") -> "Span":
        bounds = [bound for bound in (self.bound, other.bound) if bound is not None]
        bound = bounds[0 if _at_most(bounds[0], bounds[-1]) else -1] if bounds else None
        return Span(self.equations | other.equations, bound)


# A function of the key's position, as multiples of the indicators of spans.
Expansion = frozenset[tuple[Span, Fraction]]


def _weight_of(span: Span, expansion: Expansion) -> Fraction:
    return dict(expansion).get(span, Fraction(0))


def _at_most(x: Form, y: Form) -> bool:
    return Quotient(x).compare(operator.le, Quotient(y))


def is_input(position: Form) -> bool:
    return _at_most(ONE, position) and _at_most(position, LENGTH)


def _is_position(key: Quotient, query: Quotient) -> bool:
    return key == Quotient(POSITION) and query.bottom == ONE and query.top.whole_weights


def _sides(question: Order) -> tuple[Quotient, Quotient, int]:
    """A key, a query, and 1 or -1: the answer is that times the sign of key - query."""
    x, y = question.x, question.y
    if y == ZERO:
        own = Form.of((count, weight) for count, weight in x.top.terms if count.at_key)
        return on_side(Quotient(own), at_key=False), Quotient(own - x.top), 1
    for key, query, direction in ((x, y, 1), (y, x, -1)):
        if key.sides == {True} and query.sides == {False}:
            return on_side(key, at_key=False), query, direction
    raise Refusal("a head compares a number of the key's with a number of the query's; this quotient mixes the two")


def _combine(*parts: tuple[Span, int, Expansion]) -> Expansion:
    weights: dict[Span, Fraction] = {}
    for factor, sign, expansion in parts:
        for span, weight in sorted(expansion, key=repr):
            met = factor.meet(span)
            weights[met] = weights.get(met, Fraction(0)) + sign * weight
    return frozenset((span, weight) for span, weight in weights.items() if weight)


def _expand(tree: Tree[Fraction]) -> Expansion:
    if not isinstance(tree, Split):
        return frozenset([(Span(), tree)] if tree else [])
    key, query, direction = _sides(tree.question)
    by_sign = {s * direction: _expand(b) for s, b in zip(tree.question.answers, tree.branches, strict=True)}
    equal = by_sign[0]
    below, above = (by_sign.get(sign, by_sign.get(-sign, equal)) for sign in (-1, 1))
    positional = _is_position(key, query)
    between = positional and query.top.constant.denominator != 1  # no position equals the query
    if below == above:
        same = Span(frozenset([(key, query)]))
        return above if between else _combine((Span(), 1, above), (same, 1, equal), (same, -1, above))
    if not positional:
        raise Refusal(
            "this orders keys and queries that both grow with the input; a head matches such numbers by equality, "
            "or compares the key's index with a whole number"
        )
    bound = Form(query.top.terms, Fraction(floor(query.top.constant)))
    up_to, before = Span(bound=bound), Span(bound=bound if between else bound - 1)
    return _combine((Span(), 1, above), (up_to, 1, equal), (up_to, -1, above), (before, 1, below), (before, -1, equal))


def _about_key(question: Asked) -> bool:
    return question.sides == {True}


def _about_both(question: Asked) -> bool:
    return len(question.sides) == 2


def _about_place(question: Asked) -> bool:
    """Also the key's position against a constant or the length, which can single out one key."""
    if _about_key(question) and isinstance(question, Order) and question.y == ZERO:
        return _is_position(*_sides(question)[:2])
    return _about_both(question)


def _as_own(tree: Tree[Any]) -> Tree[Any]:
    return fold(tree, lambda leaf: leaf, lambda question, branches: Split(on_side(question, at_key=False), branches))


class Keys:
    """The keys of one query, each with a weight."""

    def __init__(self, stream: Stream, weight: Callable[[], Fraction], by_place: bool = False) -> None:
        self.stream, relates = stream, _about_place if by_place else _about_both
        self._by_key: Tree[Expansion] = _as_own(explore(lambda: _expand(explore(weight, relates)), _about_key))
        self.spans = sorted({span for expansion in leaves(self._by_key) for span, _ in expansion}, key=repr)

    def _parts(self) -> Iterator[tuple[Fraction, Tree[bool], Span]]:
        for span in self.spans:
            weights: Tree[Fraction] = relabel(partial(_weight_of, span), self._by_key)
            yield from ((weight, relabel(weight.__eq__, weights), span) for weight in leaves(weights) if weight)

    def total(self) -> Form:
        return sum((self._count(flag, span) * weight for weight, flag, span in self._parts()), Form())

    def only_position(self) -> Form | None:
        """Where the keys are, if there can be just one."""
        positions = {span.position for span in self.spans}
        return positions.pop() if len(positions) == 1 else None

    def first(self) -> Form:
        """The position of the first key, and 0 if there is none."""
        (weight, flag, span), *others = self._parts()
        if others or weight != 1 or span.bound not in (None, POSITION, POSITION - 1):
            raise Refusal(
                "a number that grows with the input is fetched by equalities, tests of the key and `key <= query` "
                "on indices; simplify the selector, or compare the number before fetching it"
            )
        m = self.stream.m
        where = self._where(span)
        first = self.stream.new_count(
            ("first", flag, span.equations, span.bound is None),
            lambda: m.first(m.position, default=0, **where | Where(among=self.stream.flag(flag))),
            prefix=span.bound is not None,
        )
        return first if span.bound is None or _at_most(first, span.bound) else Form()

    def _where(self, span: Span) -> Where:
        if span.bound is None:
            self.stream.look_ahead()
        keys, queries = (tuple(self.stream.hash(pair[side]) for pair in span.ordered) for side in (0, 1))
        return Where(key=keys, query=queries, mask="none" if span.bound is None else "causal")

    def _count(self, flag: Tree[bool], span: Span) -> Form:
        stream, bound = self.stream, span.bound
        if (position := span.position) is not None:
            return ONE * (
                is_input(position)
                and (bound is None or _at_most(position, bound))
                and all(stream.number_at(key, position).compare(operator.eq, query) for key, query in span.ordered)
                and stream.read(flag, position)
            )
        if flag is True and not span.equations:
            if bound is None or not _at_most(bound, LENGTH):
                return LENGTH
            return bound if _at_most(Form(), bound) else Form()
        if bound is None or bound == POSITION:
            return self._head(flag, span)
        prefix, offset = self._head(flag, span._replace(bound=POSITION)), bound - POSITION
        if not span.equations and offset != ONE * -1:
            return stream.count_at(prefix.terms[0][0], bound)
        if offset.terms or abs(offset.constant) > MOST_OFFSET:
            raise Refusal(
                f"beside an equality of numbers, a bound on the key's index is within {MOST_OFFSET} of the query's"
            )
        for k in range(min(int(offset.constant), 0) + 1, max(int(offset.constant), 0) + 1):
            single = Span(span.equations | {(Quotient(POSITION), Quotient(POSITION + k))})
            prefix += self._count(flag, single) * (1 if k > 0 else -1)
        return prefix

    def _head(self, flag: Tree[bool], span: Span) -> Form:
        def count() -> Hash:
            return self.stream.m.count(self.stream.flag(flag), **self._where(span))

        scale = "none" if span.bound is None else "causal", tuple(span.ordered)
        return self.stream.new_count((flag, span), count, scale, prefix=span.bound is not None)
