"""RASP programs (Weiss, Goldberg and Yahav, 2021), with the names and argument order of Tracr."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from enum import Enum
from fractions import Fraction
from os.path import dirname
from typing import Any, NoReturn, Self

from ahat.errors import InputError
from ahat.language.tracing import here
from ahat.rasp.scalars import Refusal, exact

Predicate = Callable[[Any, Any], Any]  # of a key and a query


def author() -> str:
    return here(dirname(__file__))


class RASPExpr:
    def __init__(self, name: str, *children: RASPExpr) -> None:
        self.name, self.children, self.source = name, children, author()

    def named(self, name: str) -> Self:
        """A copy with this name, which claims and channels take."""
        other = copy(self)
        other.name = str(name)
        return other

    def __call__(self, xs: Sequence[Any]) -> list[Any]:
        from ahat.rasp.evaluation import evaluate

        return evaluate(self, xs)

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"{author()}: Python cannot branch on a whole sequence; write & | ~ for `and` `or` `not`, "
            "and rasp.where(test, a, b) for `if`"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Whatever goes wrong in the author's functions is reported at this node's line."""
        try:
            yield
        except Refusal as refusal:
            raise InputError(f"{self.source}: {self.name}: {refusal}") from None

    def _require(self, kind: Any, what: str, *given: object) -> None:
        for value in given:
            # A program is callable too, but it is no function of values.
            if not isinstance(value, kind) or (kind is Callable and isinstance(value, RASPExpr)):
                raise InputError(f"{author()}: {type(self).__name__} takes {what}, and was given {value!r}")


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """An author's function, on exact numbers."""
    try:
        return function(*arguments)
    except (Refusal, InputError):
        raise
    except Exception as error:
        shown = ", ".join(map(repr, arguments))
        raise Refusal(f"the function fails on {shown} with {type(error).__name__}: {error}") from None


def _elementwise(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[SOp, Any], SOp]:
    def method(self: SOp, other: Any) -> SOp:
        operand = other if isinstance(other, SOp) else Full(other)
        return Elementwise(function, *((operand, self) if reflected else (self, operand)))

    return method


def _both(x: Any, y: Any) -> Any:
    return x and y


def _either(x: Any, y: Any) -> Any:
    return x or y


class SOp(RASPExpr):
    """A sequence operation: a value at each input position. None is undefined, and so is any function of it."""

    numerical = False

    __add__, __radd__ = _elementwise(operator.add), _elementwise(operator.add, True)
    __sub__, __rsub__ = _elementwise(operator.sub), _elementwise(operator.sub, True)
    __mul__, __rmul__ = _elementwise(operator.mul), _elementwise(operator.mul, True)
    __truediv__, __rtruediv__ = _elementwise(operator.truediv), _elementwise(operator.truediv, True)
    __floordiv__, __mod__ = _elementwise(operator.floordiv), _elementwise(operator.mod)
    __and__, __rand__ = _elementwise(_both), _elementwise(_both, True)
    __or__, __ror__ = _elementwise(_either), _elementwise(_either, True)
    __lt__, __le__ = _elementwise(operator.lt), _elementwise(operator.le)
    __gt__, __ge__ = _elementwise(operator.gt), _elementwise(operator.ge)
    __eq__, __ne__ = _elementwise(operator.eq), _elementwise(operator.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __invert__(self) -> SOp:
        return Map(operator.not_, self)

    def __neg__(self) -> SOp:
        return Map(operator.neg, self)


class Tokens(SOp):
    pass


class Indices(SOp):
    pass


class Length(SOp):
    pass


tokens, indices, length = Tokens("tokens"), Indices("indices"), Length("length")


class Elementwise(SOp):
    """A function of any number of sequences, position by position."""

    def __init__(self, f: Callable[..., Any], *operands: SOp) -> None:
        self._require(Callable, "a function first", f)
        self._require(SOp, "sequences such as rasp.tokens after the function", *operands)
        super().__init__("map", *operands)
        self.f, self.operands = f, operands

    def of(self, *values: Any) -> Any:
        return None if any(value is None for value in values) else exact(call(self.f, *values))


class Map(Elementwise):
    def __init__(self, f: Callable[[Any], Any], inner: SOp) -> None:
        super().__init__(f, inner)


class SequenceMap(Elementwise):
    def __init__(self, f: Callable[[Any, Any], Any], fst: SOp, snd: SOp) -> None:
        super().__init__(f, fst, snd)


class LinearSequenceMap(SequenceMap):
    def __init__(self, fst: SOp, snd: SOp, fst_fac: float, snd_fac: float) -> None:
        super().__init__(lambda x, y: x * exact(fst_fac) + y * exact(snd_fac), fst, snd)


class Full(Elementwise):
    def __init__(self, fill: Any) -> None:
        super().__init__(lambda: fill)


class Comparison(Enum):
    """Each compares the key with the query, in that order."""

    EQ = "eq"
    LT = "lt"
    LEQ = "le"
    GT = "gt"
    GEQ = "ge"
    NEQ = "ne"
    TRUE = True
    FALSE = False

    def __call__(self, key: Any, query: Any) -> Any:
        return self.value if isinstance(self.value, bool) else getattr(operator, self.value)(key, query)


Side = Callable[[SOp], Any]  # the values at one position


class Selector(RASPExpr):
    """For each query position, a set of key positions."""

    def holds(self, key: Side, query: Side) -> bool:
        raise NotImplementedError

    def __and__(self, other: Selector) -> Selector:
        return SelectorAnd(self, other)

    def __or__(self, other: Selector) -> Selector:
        return SelectorOr(self, other)

    def __invert__(self) -> Selector:
        return SelectorNot(self)


class Select(Selector):
    """An undefined key or query selects nothing."""

    def __init__(self, keys: SOp, queries: SOp, predicate: Predicate) -> None:
        self._require(SOp, "two sequences, the keys and the queries", keys, queries)
        self._require(Callable, "a predicate such as rasp.Comparison.EQ last", predicate)
        super().__init__("select", keys, queries)
        self.keys, self.queries, self.predicate = keys, queries, predicate

    def holds(self, key: Side, query: Side) -> bool:
        q, k = query(self.queries), key(self.keys)
        with self.blamed():
            return k is not None and q is not None and bool(call(self.predicate, k, q))


class Connective(Selector):
    def __init__(self, join: Callable[[Iterator[bool]], bool], *parts: Selector) -> None:
        self._require(Selector, "selectors", *parts)
        super().__init__("select", *parts)
        self.join, self.parts = join, parts

    def holds(self, key: Side, query: Side) -> bool:
        return self.join(part.holds(key, query) for part in self.parts)


class SelectorAnd(Connective):
    def __init__(self, fst: Selector, snd: Selector) -> None:
        super().__init__(all, fst, snd)


class SelectorOr(Connective):
    def __init__(self, fst: Selector, snd: Selector) -> None:
        super().__init__(any, fst, snd)


class SelectorNot(Connective):
    def __init__(self, inner: Selector) -> None:
        super().__init__(lambda held: not any(held), inner)


class SelectorWidth(SOp):
    def __init__(self, selector: Selector) -> None:
        self._require(Selector, "a selector", selector)
        super().__init__("selector_width", selector)
        self.selector = selector


class Aggregate(SOp):
    """The mean of the selected values if this or `sop` is `numerical`; else the value on which they all agree."""

    def __init__(self, selector: Selector, sop: SOp, default: Any = None) -> None:
        self._require(Selector, "a selector first", selector)
        self._require(SOp, "a sequence second", sop)
        self._require(str | int | float | tuple | Fraction | None, "a constant default", default)
        super().__init__("aggregate", selector, sop)
        self.selector, self.sop = selector, sop
        with self.blamed():
            self.default = exact(default)

    @property
    def averages(self) -> bool:
        return self.numerical or self.sop.numerical


def _encoded(sop: SOp, numerical: bool) -> SOp:
    if not isinstance(sop, SOp):
        raise InputError(f"{author()}: only a sequence has an encoding, and {sop!r} is none")
    other = copy(sop)
    other.numerical = numerical
    return other


def numerical(sop: SOp) -> SOp:
    """Says that the values are quantities, which an aggregate may average."""
    return _encoded(sop, True)


def categorical(sop: SOp) -> SOp:
    """Says that the values are categories, as they are by default."""
    return _encoded(sop, False)


def in_order(root: RASPExpr) -> list[SOp]:
    """Every sequence of a program, each after those that it uses."""
    done: dict[int, RASPExpr] = {}
    pending = [root]
    while pending:
        if waiting := [child for child in pending[-1].children if id(child) not in done]:
            pending += reversed(waiting)
        else:
            node = pending.pop()
            done.setdefault(id(node), node)
    return [node for node in done.values() if isinstance(node, SOp)]
