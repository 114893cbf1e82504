"""Python functions as decision trees. A function is run again for each answer to each question that it asks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, Protocol

from ahat.logic.trees import Split, Tree, split
from ahat.rasp.scalars import Refusal

MOST_RUNS = 100_000
MOST_QUESTIONS = 48  # in one run


class Question(Protocol):
    @property
    def answers(self) -> Sequence[int]: ...


@dataclass(frozen=True)
class Constant:
    """A leaf with a known value. Its type keeps True apart from 1."""

    kind: type
    value: Hashable

    @staticmethod
    def of(value: Any) -> Constant:
        try:
            hash(value)
        except TypeError:
            raise Refusal(f"a {type(value).__name__} cannot be a value; use a tuple") from None
        return Constant(type(value), value)


UNDEFINED = Constant.of(None)


class _Unanswered(BaseException):
    """Not an Exception, so that an author's `except` lets it pass."""


class Impossible(BaseException):
    """No input gives the answers of this run."""


class _Asker(NamedTuple):
    owns: Callable[[Any], bool]
    answers: dict[Any, int]
    runs: Iterator[int]  # shared by explorations that are nested


_askers: ContextVar[tuple[_Asker, ...]] = ContextVar("askers", default=())


def ask(question: Question) -> int:
    """The answer in the present run of the innermost exploration that owns the question."""
    if len(question.answers) == 1:
        return question.answers[0]
    answers: dict[Any, int] = next(asker.answers for asker in reversed(_askers.get()) if asker.owns(question))
    if question not in answers:
        raise _Unanswered(answers, question)
    return answers[question]


def answered() -> Iterator[tuple[Any, int]]:
    """Each question of the present run so far, with its answer."""
    return (item for asker in _askers.get() for item in asker.answers.items())


def explore(function: Callable[[], Any], owns: Callable[[Any], bool] = lambda _: True) -> Tree[Any]:
    """The tree of the function's results. Questions that this exploration does not own go to an enclosing one."""
    answers: dict[Any, int] = {}
    outer = _askers.get()
    runs = outer[0].runs if outer else count(1)

    def visit() -> Any:
        if next(runs) > MOST_RUNS or len(answers) > MOST_QUESTIONS:
            raise Refusal(
                f"this has more than {MOST_RUNS:,} cases, or {MOST_QUESTIONS} tests in a row; split it into smaller "
                "steps, and do not loop over a number that grows with the input"
            )
        try:
            return function()
        except _Unanswered as unanswered:
            asker, question = unanswered.args
            if asker is not answers:
                raise
        branches = {}
        for answer in question.answers:
            answers[question] = answer
            with suppress(Impossible):
                branches[answer] = visit()
        del answers[question]
        if not branches:
            raise Impossible
        return split(question, [branches[min(branches, key=lambda other: abs(other - k))] for k in question.answers])

    token = _askers.set((*outer, _Asker(owns, answers, runs)))
    try:
        return visit()
    finally:
        _askers.reset(token)


def walk(tree: Tree[Any], answer: Callable[[Any], int] = ask) -> Any:
    while isinstance(tree, Split):
        tree = tree.branches[tree.question.answers.index(answer(tree.question))]
    return tree
