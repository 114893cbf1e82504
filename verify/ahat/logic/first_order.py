"""Formulas of first-order logic with majority, bit and counts, as trees for compilers to walk."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ahat.errors import InputError, suggest
from ahat.kernel.formulas import Reader, Scope
from ahat.kernel.meaning import Meaning
from ahat.kernel.syntax import parse

_OUTSIDE = "a compiled formula has only connectives, quantifiers, Q, bit, comparisons, sums, multiples and count(i: F)"


@dataclass(frozen=True)
class Syntax:
    """A formula, or a number that is not a sum.

    | kind                        | parts      | other fields                     |
    | true, false, length         |            |                                  |
    | variable                    |            | `text` is its name               |
    | not, and, or, iff           | formulas   |                                  |
    | exists, forall, most, count | a formula  | `bound`; only `most` has several |
    | token                       | a sum      | `text` is the token              |
    | compare                     | a sum      | `text` compares it with 0        |
    | bit                         | two sums   |                                  |
    | sum                         | numbers    | a weight for each; `constant`    |
    """

    kind: str
    parts: tuple[Syntax, ...] = ()
    text: str = ""
    bound: tuple[str, ...] = ()
    weights: tuple[int, ...] = ()
    constant: int = 0
    source: str = field(default="", compare=False)  # of a binder: the text of its formula

    @cached_property
    def free(self) -> frozenset[str]:
        own = {self.text} if self.kind == "variable" else set()
        return frozenset(own.union(*(part.free for part in self.parts)).difference(self.bound))

    @cached_property
    def depth(self) -> int:
        """The height of the tree, to which a sum adds nothing."""
        return (self.kind != "sum") + max((part.depth for part in self.parts), default=0)

    @staticmethod
    def sum(*summands: tuple[int, Syntax], constant: int = 0) -> Syntax:
        """Sums are flat, and list each number once."""
        weights: dict[Syntax, int] = {}
        for factor, number in summands:
            constant += factor * number.constant
            for part, weight in (
                zip(number.parts, number.weights, strict=True) if number.kind == "sum" else [(number, 1)]
            ):
                weights[part] = weights.get(part, 0) + factor * weight
        weights = {part: weight for part, weight in weights.items() if weight}
        return Syntax("sum", tuple(weights), weights=tuple(weights.values()), constant=constant)


class FirstOrder:
    """A formula's text, read. Its free `variables` range over 1..n."""

    def __init__(
        self, text: str, alphabet: Iterable[str], variables: Sequence[str] = (), place: str = "formula"
    ) -> None:
        scope = Scope(tuple(alphabet))
        self._alphabet, self._reader = scope.alphabet, Reader(scope, text, place, variables)
        tree = parse(text, "whole", place).children[0]
        self._term = self._reader.read(tree, frozenset(), "formula")
        self.syntax = self._syntax(tree)
        assert not isinstance(tree, str)
        bound = [name for node in tree.find_data("names") for name in node.children]
        bound += [node.children[2] for node in tree.find_data("binder")]
        self.names = tuple(dict.fromkeys([*variables, *map(str, bound)]))  # of all its variables

    def holds(self, word: Sequence[str], /, **values: int) -> bool:
        for token in word:
            if token not in self._alphabet:
                raise InputError(f"{token!r} is not in the alphabet; {suggest(token, self._alphabet)}")
        return bool(Meaning([self._alphabet.index(token) for token in word], len(word)).value(self._term, values))

    def _syntax(self, node: Any) -> Syntax:
        """The reader has already checked the names and the types."""
        parts = node.children
        match node.data:
            case "not_" | "and_" | "or_" | "iff":
                return Syntax(node.data.rstrip("_"), tuple(map(self._syntax, parts)))
            case "implies":
                *premises, conclusion = map(self._syntax, parts)
                return Syntax("or", (*(Syntax("not", (premise,)) for premise in premises), conclusion))
            case "quantified":
                kind, names = parts[0].children[0].value, tuple(name.value for name in parts[1].children)
                formula, source = self._syntax(parts[2]), self._source(parts[2])
                for bound in [names] if kind == "most" else [(name,) for name in reversed(names)]:
                    formula = Syntax(kind, (formula,), bound=bound, source=source)
                    source = f"{kind} {bound[0]}. {source}"
                return formula
            case "compare":
                difference = Syntax.sum((1, self._syntax(parts[0])), (-1, self._syntax(parts[2])))
                return Syntax("compare", (difference,), parts[1].value)
            case "token_test":
                return Syntax("token", (self._sum(parts[1]),), self._alphabet[self._reader.token_index(parts[0])])
            case "call" if parts[0] == "bit":
                return Syntax("bit", tuple(map(self._sum, parts[2:])))
            case "binder" if parts[0] == "count" and parts[3] is None:
                return Syntax(
                    "count", (self._syntax(parts[5]),), bound=(parts[2].value,), source=self._source(parts[5])
                )
            case "name":
                kind = {"true": "true", "false": "false", "n": "length"}.get(parts[0].value)
                return Syntax(kind) if kind else Syntax("variable", text=parts[0].value)
            case "number":
                return Syntax.sum(constant=int(parts[0]))
            case "negative":
                return Syntax.sum((-1, self._syntax(parts[1])))
            case "sum":
                signs = [1, *(1 if symbol == "+" else -1 for symbol in parts[1::2])]
                return Syntax.sum(*zip(signs, map(self._syntax, parts[::2]), strict=True))
            case "product" if set(parts[1::2]) == {"*"}:
                product, *factors = sorted(map(self._sum, parts[::2]), key=lambda factor: not factor.parts)
                if not any(factor.parts for factor in factors):
                    for factor in factors:
                        product = Syntax.sum((factor.constant, product))
                    return product
        raise self._reader.error(node, _OUTSIDE)

    def _source(self, node: Any) -> str:
        return self._reader.text[node.meta.start_pos : node.meta.end_pos]

    def _sum(self, node: Any) -> Syntax:
        return Syntax.sum((1, self._syntax(node)))
