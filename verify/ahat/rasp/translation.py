"""A program as definitions for claims. They follow the meaning of RASP, and know nothing of heads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import Any

from ahat.logic.trees import Tree, fold, leaves, relabel, split
from ahat.rasp.cases import UNDEFINED, Constant, ask, explore
from ahat.rasp.evaluation import MIXTURE, NOTHING
from ahat.rasp.program import Aggregate, Elementwise, Indices, Length, Selector, SelectorWidth, Side, SOp
from ahat.rasp.scalars import exact, fraction
from ahat.rasp.unknowns import Quantity, Test, given, leaf, same

_SYMBOLS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "=",
    operator.ne: "!=",
}


@dataclass(frozen=True)
class Holds:
    formula: str
    answers = (0, 1)


@dataclass(frozen=True)
class Code:
    """A term that is one of 0..size-1."""

    term: str
    size: int

    @property
    def answers(self) -> Sequence[int]:
        return range(self.size)


@dataclass(frozen=True)
class Text(Quantity):
    term: str

    def like(self, constant: Fraction) -> Text:
        return Text(f"({constant})")

    def plus(self, other: Text) -> Text:
        return Text(f"({self.term} + {other.term})")

    def times(self, other: Text) -> Text:
        return Text(f"({self.term} * {other.term})")

    def inverse(self) -> Text:
        return Text(f"(1 / {self.term})")

    def compare(self, test: Test, other: Text) -> bool:
        return bool(ask(Holds(f"{self.term} {_SYMBOLS[test]} {other.term}")))

    def divmod(self, divisor: int) -> tuple[Text, int]:
        return Text(f"({self.term} // {divisor})"), ask(Code(f"({self.term} % {divisor})", divisor))


def show(tree: Tree[str]) -> str:
    return fold(tree, str, _by_answer)


def _by_answer(question: Holds | Code, branches: Sequence[str]) -> str:
    if isinstance(question, Holds):
        return f"(if {question.formula} then {branches[1]} else {branches[0]})"

    def search(runs: Sequence[tuple[int, str]]) -> str:
        if not (half := len(runs) // 2):
            return runs[0][1]
        return f"(if {question.term} < {runs[half][0]} then {search(runs[:half])} else {search(runs[half:])})"

    return search([next(run) for _, run in groupby(enumerate(branches), key=lambda pair: pair[1])])


def truth(tree: Tree[bool]) -> str:
    return show(relabel(lambda holds: "true" if holds else "false", tree))


@dataclass(frozen=True)
class Defined:
    """`kind(i)` is an index into `kinds`. None among those stands for the unbounded number `number(i)`."""

    kind: str
    kinds: tuple[Constant | None, ...]
    number: str

    def at(self, position: str) -> Any:
        found = self.kinds[ask(Code(f"{self.kind}({position})", len(self.kinds)))]
        return given(Text(f"{self.number}({position})") if found is None else found)


def quantity(value: Constant | Text) -> str:
    """0 for what is no number."""
    if isinstance(value, Text):
        return value.term
    return f"({fraction(value.value)})" if isinstance(value.value, int | Fraction) else "0"


class Translation:
    def __init__(self, vocab: Sequence[Any]) -> None:
        self.definitions: list[str] = []
        self.defined: dict[int, Defined] = {}
        self.faults: dict[tuple[int, str], str] = {}  # formulas in i, for each aggregate
        self._tokens = split(Code("letter(i)", len(vocab)), [Constant.of(exact(token)) for token in vocab])

    def _define(self, stem: str, body: str, parameters: str = "i") -> str:
        name = f"{stem}_{len(self.definitions)}"
        self.definitions.append(f"{name}({parameters}) := {body}")
        return name

    def add(self, sop: SOp, name: str) -> None:
        """The sequences that it uses have been added."""
        tree = self._translate(sop, name)
        kinds = list(dict.fromkeys(found if isinstance(found, Constant) else None for found in leaves(tree)))
        codes = relabel(lambda found: str(kinds.index(found if isinstance(found, Constant) else None)), tree)
        number = self._define(name, show(relabel(quantity, tree))) if None in kinds else ""
        self.defined[id(sop)] = Defined(self._define(f"{name}_kind", show(codes)), tuple(kinds), number)

    def at(self, position: str) -> Side:
        return lambda sop: self.defined[id(sop)].at(position)

    def _selected(self, selector: Selector) -> str:
        """A formula in i and j."""
        body = truth(explore(lambda: selector.holds(self.at("j"), self.at("i"))))
        return f"{self._define('selects', body, 'i, j')}(i, j)"

    def _translate(self, sop: SOp, name: str) -> Tree[Constant | Text]:
        match sop:
            case Indices():
                return Text("(i - 1)")
            case Length():
                return Text("n")
            case Elementwise():
                return explore(lambda: leaf(sop.of(*map(self.at("i"), sop.operands))))
            case SelectorWidth():
                return Text(f"count(j: {self._selected(sop.selector)})")
            case Aggregate():
                return self._aggregate(sop, name)
        return self._tokens

    def _aggregate(self, sop: Aggregate, name: str) -> Tree[Constant | Text]:
        selected = self._selected(sop.selector)

        def some(test: Callable[[Any], bool]) -> str:
            return f"(exists j. {selected} and {truth(explore(lambda: test(self.at('j')(sop.sop))))})"

        nothing = self.faults[id(sop), NOTHING] = f"not {some(lambda _: True)}"
        value: Tree[Constant | Text]
        if sop.averages:
            summand = show(explore(lambda: quantity(leaf(self.at("j")(sop.sop)))))
            value = Text(f"(sum(j: if {selected} then {summand} else 0) / count(j: {selected}))")
            undefined = some(lambda x: x is None) if UNDEFINED in self.defined[id(sop.sop)].kinds else None
        else:
            first = self.at(self._define(f"{name}_source", f"first(j: {selected})") + "(i)")
            value = explore(lambda: leaf(first(sop.sop)))
            undefined = self.faults[id(sop), MIXTURE] = some(lambda x: not same(x, first(sop.sop)))
        if undefined is not None:
            value = split(Holds(undefined), [value, UNDEFINED])
        return split(Holds(nothing), [value, Constant.of(sop.default)])
