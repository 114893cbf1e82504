"""From a program to the steps of a construction. Each sequence becomes a tree with a constant or a quotient at each
leaf."""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from ahat.language import Builder
from ahat.logic.trees import Tree, leaves, relabel, split
from ahat.rasp.cases import UNDEFINED, Constant, ask, explore, walk
from ahat.rasp.evaluation import MIXTURE, NOTHING, summand
from ahat.rasp.heads import Keys, is_input
from ahat.rasp.program import Aggregate, Elementwise, Indices, Length, Selector, SelectorWidth, Side, SOp
from ahat.rasp.quotients import LENGTH, POSITION, ZERO, Form, Quotient, on_side
from ahat.rasp.scalars import Refusal, exact, fraction
from ahat.rasp.stream import Stream
from ahat.rasp.unknowns import given, leaf, same

CATEGORIES_PER_SUBLAYER = 8  # a tree over more would have too many paths
Leaf = Constant | Quotient
# What an aggregate finds: a value, or one of two faults.
Found = Leaf | str


def _number(x: Quotient) -> Leaf:
    return x if x.constant is None else Constant.of(exact(x.constant))


class Lowering:
    def __init__(self, m: Builder, vocab: Sequence[Any]) -> None:
        self.stream = Stream(m)
        index = {token: k for k, token in enumerate(m.alphabet)}
        # The start token is never a key, and its values are never used.
        letter = m.table(lambda token: index.get(token, 0), m.token, labels=range(len(vocab)))
        self._tokens = split(self.stream.new_question(letter), [Constant.of(exact(token)) for token in vocab])
        self.trees: dict[int, Tree[Leaf]] = {}
        self.found: dict[int, Tree[Found]] = {}

    def add(self, sop: SOp) -> None:
        """The sequences that it uses have been added."""
        self.trees[id(sop)] = self.stream.shallow(self._lower(sop))

    def _lower(self, sop: SOp) -> Tree[Leaf]:
        match sop:
            case Indices():
                return Quotient(POSITION - 1)
            case Length():
                self.stream.look_ahead()
                return Quotient(LENGTH)
            case Elementwise():
                return explore(lambda: leaf(sop.of(*map(self._at(POSITION), sop.operands))))
            case SelectorWidth():
                return explore(lambda: _number(Quotient(self._keys(sop.selector).total())))
            case Aggregate():
                found = self.found[id(sop)] = self.stream.shallow(self._aggregate(sop))
                mended: dict[Found, Leaf] = {NOTHING: Constant.of(sop.default), MIXTURE: UNDEFINED}
                return relabel(lambda x: mended[x] if isinstance(x, str) else x, found)
        return self._tokens

    def _at(self, position: Form) -> Side:
        return lambda sop: given(self.stream.read(self.trees[id(sop)], position))

    def _key(self, sop: SOp) -> Any:
        found = walk(self.trees[id(sop)], lambda question: ask(on_side(question, at_key=True)))
        return given(on_side(found, at_key=True) if isinstance(found, Quotient) else found)

    def _keys(self, selector: Selector, weight: Callable[[], Any] = lambda: 1, by_place: bool = False) -> Keys:
        query = self._at(POSITION)
        return Keys(
            self.stream, lambda: fraction(weight()) if selector.holds(self._key, query) else Fraction(0), by_place
        )

    def _some(self, selector: Selector, test: Callable[[], bool]) -> bool:
        return Quotient(self._keys(selector, test).total()).compare(operator.gt, ZERO)

    def _aggregate(self, sop: Aggregate) -> Tree[Found]:
        values: list[Leaf] = leaves(self.trees[id(sop.sop)])
        if sop.averages:
            for value in values:
                if isinstance(value, Constant) and value != UNDEFINED:
                    summand(value.value)

        def single() -> bool:
            keys = self._keys(sop.selector, by_place=True)
            return not keys.spans or keys.only_position() is not None

        if explore(single) is True:
            return explore(lambda: self._single(sop))
        if all(isinstance(value, Constant) for value in values):
            return self._mean(sop) if sop.averages else self._category(sop, values)
        if sop.averages:
            raise Refusal(
                "the mean of numbers that grow with the input is refused; average finitely many values, or leave "
                "out rasp.numerical to fetch the number"
            )
        return explore(lambda: self._agreed_number(sop))

    def _single(self, sop: Aggregate) -> Found:
        keys = self._keys(sop.selector, by_place=True)
        if (position := keys.only_position()) is None or keys.total() == Form():
            return NOTHING
        value = self._at(position)(sop.sop)
        found: Leaf = leaf(exact(int(value)) if sop.averages and isinstance(value, bool) else value)
        return found

    def _mean(self, sop: Aggregate) -> Tree[Found]:
        def total(weight: Callable[[Any], Any]) -> Tree[Form]:
            return explore(lambda: self._keys(sop.selector, lambda: weight(self._key(sop.sop))).total())

        counts, undefined, sums = total(lambda _: 1), total(lambda x: x is None), total(lambda x: x or 0)

        def mean() -> Found:
            if not Quotient(walk(counts)).compare(operator.gt, ZERO):
                return NOTHING
            if Quotient(walk(undefined)).compare(operator.gt, ZERO):
                return UNDEFINED
            return _number(Quotient.of(walk(sums), walk(counts)))

        return explore(mean)

    def _category(self, sop: Aggregate, values: Sequence[Leaf]) -> Tree[Found]:
        def presence(value: Leaf) -> Tree[bool]:
            return explore(lambda: self._some(sop.selector, lambda: leaf(self._key(sop.sop)) == value))

        def with_one_more(found: Tree[Found], value: Leaf) -> Tree[Found]:
            present = self.stream.shallow(presence(value))
            return explore(lambda: (value if walk(found) == NOTHING else MIXTURE) if walk(present) else walk(found))

        found: Tree[Found] = NOTHING
        for k, value in enumerate(values):
            found = with_one_more(found if k % CATEGORIES_PER_SUBLAYER else self.stream.shallow(found), value)
        return found

    def _agreed_number(self, sop: Aggregate) -> Found:
        keys = self._keys(sop.selector)
        if not keys.spans or not is_input(first := keys.first()):
            return NOTHING
        value = self._at(first)(sop.sop)
        return MIXTURE if self._some(sop.selector, lambda: not same(self._key(sop.sop), value)) else leaf(value)
