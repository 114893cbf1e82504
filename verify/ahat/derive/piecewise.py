"""Values by cases: ordered, shared decision diagrams whose tests are terms with few values.

A channel's `Value` has a linear term at each leaf. Two values that are the same function of the same scrutinees and
atoms are the same object, so a sublayer that undoes another cancels it without a solver.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

from ahat.kernel.exact import Real, inverse, sign
from ahat.logic import build, trees
from ahat.logic.terms import Op, Term
from ahat.logic.trees import Split, nodes
from ahat.logic.trees import TooManyCases as TooManyCases
from ahat.logic.trees import leaves as leaves

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)
MAX_CASES = 20_000

# Whether a condition on the position i is true at every position, for every word in hand. "No" is always safe.
Oracle = Callable[[Term], bool]


class _Shared(Split[Any]):
    """Only `_split` makes one, so equal ones are the same object. Earlier terms are asked first."""

    __eq__, __hash__ = object.__eq__, object.__hash__


Piecewise: TypeAlias = Split[T] | T
Value: TypeAlias = Split[Term] | Term
_known: dict[tuple[Term, tuple[Any, ...]], Split[Any]] = {}


def forget() -> None:
    """Values from before this are no longer the same objects as equal ones from after it."""
    _known.clear()


def _split(scrutinee: Term, branches: tuple[Piecewise[T], ...]) -> Piecewise[T]:
    if branches.count(branches[0]) == len(branches):
        return branches[0]
    if (scrutinee, branches) not in _known:
        _known[scrutinee, branches] = _Shared(scrutinee, branches)
    return _known[scrutinee, branches]


def cases(scrutinee: Term, leaf: Callable[[int], T]) -> Piecewise[T]:
    """`leaf` of the scrutinee's value."""
    if scrutinee.op is Op.NOT:
        return cases(scrutinee.args[0], lambda x: leaf(1 - x))
    if scrutinee.op is Op.ADD and len(scrutinee.args) == 1:
        return cases(scrutinee.args[0], lambda x: leaf(scrutinee.data[0] + scrutinee.data[1] * x))
    return _split(scrutinee, tuple(leaf(x) for x in scrutinee.outcomes))


def lift(function: Callable[..., U], *operands: Any) -> Piecewise[U]:
    """`function` of the operands' leaves."""
    return trees.apply(function, operands, attrgetter("question.serial"), _split, MAX_CASES)  # type: ignore[no-any-return]


def together(operands: Iterable[Piecewise[T]]) -> Piecewise[tuple[T, ...]]:
    return lift(lambda *row: row, *operands)


def component(rows: Piecewise[tuple[T, ...]], k: int) -> Piecewise[T]:
    return lift(lambda row: row[k], rows)


def scrutinees(root: Piecewise[T]) -> set[Term]:
    return {node.question for node in nodes(root) if isinstance(node, Split)}


def is_large(root: Piecewise[T]) -> bool:
    return len(nodes(root)) > 100 and len(scrutinees(root)) > 10


def flatten(root: Piecewise[T], leaf: Callable[[T], Term]) -> Term:
    """One term for the whole diagram."""
    return trees.fold(root, leaf, build.switch)


def to_term(value: Value) -> Term:
    return flatten(value, lambda term: term)


def finite(value: Value) -> bool:
    return all(leaf.op is Op.CONST for leaf in leaves(value))


def varies(value: Value) -> bool:
    """Whether it may differ between positions."""
    return any(term.free for term in (*scrutinees(value), *leaves(value)))


def scale(c: Real, value: Value) -> Value:
    return value if c == 1 else lift(lambda leaf: build.scale(c, leaf), value)


def primitive(value: Value) -> tuple[Real, Value]:
    """(c, p) with value = c·p, where p is the same for all nonzero multiples, and whole if one of them is."""
    numbers = [x for constant, atoms in map(build.parts, leaves(value)) for x in (*atoms.values(), constant) if x != 0]
    c = build.content(numbers) * (-1 if numbers and sign(numbers[0]) < 0 else 1)
    return c, scale(inverse(c), value)


def combine(summands: Iterable[tuple[Real, Value]]) -> Value:
    """A linear combination. One with too many cases becomes a single term."""
    present = [(c, value) for c, value in summands if c != 0 and value is not build.ZERO]
    try:
        return _combine(present)
    except TooManyCases:
        scaled = [(c, *primitive(value)) for c, value in present]
        return build.linear((c * d, to_term(value)) for c, d, value in scaled)


_add = lru_cache(1 << 16)(build.add)


def _combine(summands: Sequence[tuple[Real, Value]]) -> Value:
    if sum(isinstance(value, Split) for _, value in summands) > 2:
        half = len(summands) // 2
        return lift(_add, _combine(summands[:half]), _combine(summands[half:]))
    weights = [c for c, _ in summands]
    if weights == [1]:
        return summands[0][1]
    return lift(lambda *row: build.linear(zip(weights, row, strict=True)), *(value for _, value in summands))


def only_where(condition: Term, value: Value) -> Value:
    """The value where the condition holds, and zero elsewhere."""
    return lift(lambda holds, leaf: leaf if holds else build.ZERO, cases(condition, bool), value)


def given(scrutinee: Term, known: int, value: Value) -> Value:
    """The value where a scrutinee is known."""

    def visit(node: Value) -> Value:
        if not isinstance(node, Split) or node.question.serial > scrutinee.serial:
            return node
        if node.question is scrutinee:
            return node.branches[known - int(scrutinee.lo)]
        return _split(node.question, tuple(map(visit, node.branches)))

    return visit(value)
