"""Decision trees, with questions of any kind. Whatever is not a `Split` is a leaf.

The derivation asks for the value of a term, the language for the label of a channel, and RASP whatever a Python
function tests. Subtrees may be shared, and are then visited once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Generic, TypeAlias, TypeVar

from ahat.errors import Undecided

T = TypeVar("T")
U = TypeVar("U")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Split(Generic[T_co]):
    question: Any
    branches: tuple[Tree[T_co], ...]  # one for each answer

    @cached_property
    def _hash(self) -> int:
        return hash((self.question, self.branches))

    def __hash__(self) -> int:
        return self._hash


Tree: TypeAlias = Split[T] | T


class TooManyCases(Undecided):
    """The rule that was being tried gives way to a more general one."""

    def __init__(self) -> None:
        super().__init__("a value has too many cases")


def split(question: Any, branches: Sequence[Tree[T]]) -> Tree[T]:
    """A question is not asked if its answer makes no difference."""
    return branches[0] if branches.count(branches[0]) == len(branches) else Split(question, tuple(branches))


def apply(
    function: Callable[..., Any],
    trees: tuple[Any, ...],
    order: Callable[[Split[Any]], Any],
    join: Callable[[Any, Any], Any] = split,
    most: float = inf,
) -> Any:
    """`function` of the leaves of trees that all ask in one `order`. Several trees may meet in `most` ways."""
    return _apply(function, trees, order, join, most, {})


def _apply(function: Any, here: tuple[Any, ...], order: Any, join: Any, most: float, done: dict[Any, Any]) -> Any:
    """Not a closure: one that calls itself would keep its table until the next garbage collection."""
    top = None
    for tree in here:
        if isinstance(tree, Split) and (top is None or order(tree) < order(top)):
            top = tree
    if top is None:
        return function(*here)
    if len(done) > most and len(here) > 1:
        raise TooManyCases
    question, size, branches = top.question, len(top.branches), []
    columns = [x.branches if isinstance(x, Split) and x.question == question else (x,) * size for x in here]
    for row in zip(*columns):  # noqa: B905
        if (branch := done.get(row, done)) is done:
            branch = done[row] = _apply(function, row, order, join, most, done)
        branches.append(branch)
    return join(question, tuple(branches))


def fold(tree: Tree[T], leaf: Callable[[T], U], join: Callable[[Any, Any], U]) -> U:
    """`leaf` of each leaf, and `join` of each question and the results below it."""
    done: dict[Tree[T], U] = {}

    def visit(node: Tree[T]) -> U:
        if node not in done:
            done[node] = (
                join(node.question, tuple(map(visit, node.branches))) if isinstance(node, Split) else leaf(node)
            )
        return done[node]

    return visit(tree)


def relabel(function: Callable[[Any], Any], tree: Tree[Any]) -> Tree[Any]:
    return fold(tree, function, split)


def nodes(root: Tree[T]) -> list[Tree[T]]:
    """Each once, depth first: the order depends on the shape alone."""
    seen: dict[Tree[T], None] = {}
    pending = [root]
    while pending:
        if (node := pending.pop()) not in seen:
            seen[node] = None
            if isinstance(node, Split):
                pending += node.branches[::-1]
    return list(seen)


def leaves(root: Tree[T]) -> list[T]:
    return [node for node in nodes(root) if not isinstance(node, Split)]


def paths(tree: Tree[Any], condition: Callable[[Any, list[int]], T]) -> Iterator[tuple[Any, tuple[T, ...]]]:
    """Each leaf with the conditions that lead to it. One says that a question has one of some numbered answers."""
    if not isinstance(tree, Split):
        yield tree, ()
        return
    answers: dict[Tree[Any], list[int]] = {}
    for k, branch in enumerate(tree.branches):
        answers.setdefault(branch, []).append(k)
    for branch, own in answers.items():
        first = condition(tree.question, own)
        yield from ((leaf, (first, *rest)) for leaf, rest in paths(branch, condition))


def is_shallow(tree: Tree[T]) -> bool:
    """Whether it asks at most one question."""
    return not isinstance(tree, Split) or not any(isinstance(branch, Split) for branch in tree.branches)
