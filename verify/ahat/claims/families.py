"""The inputs that a claim ranges over."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ahat.claims import arguments
from ahat.errors import InputError, authors_code

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Input = str | Sequence[str]  # text as on the command line, or tokens


@dataclass(frozen=True)
class Family:
    """For each size, a set of words: those that have one of its `lengths` and meet the formula `where`.

    In `where`, `size` is the size. A family that no formula describes lists its `members` instead, and is enumerated.
    `strategy` draws words of one size for testing.
    """

    name: str
    where: str = "true"
    lengths: Callable[[int], int | Iterable[int]] | None = None  # by default the size itself
    definitions: Sequence[str] = ()
    members: Callable[[int], Iterable[Input]] | None = None
    strategy: "Callable[[int], SearchStrategy[Input]] | None" = None

    def __post_init__(self) -> None:
        arguments.check_text(self)
        arguments.check_texts(self, "definitions")
        for field in ("lengths", "members", "strategy"):
            if not (getattr(self, field) is None or callable(getattr(self, field))):
                raise arguments.refuse(self, field, "a function of the size")
        if self.members and self.lengths:
            raise InputError(f"the family {self.name!r} has both members and lengths; give one of them")

    def lengths_at(self, size: int) -> list[int]:
        if self.lengths is None:
            return [size]
        with authors_code():
            return sorted(arguments.sizes(self.lengths(size), f"the family {self.name!r}: lengths"))


WORDS = Family("words")
