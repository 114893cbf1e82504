"""What the prover needs from a Boolean solver."""

from collections.abc import Sequence
from typing import Protocol

from ahat.prove.bounded.graph import Guard

Assignment = list[int]  # a value for each input


class Backend(Protocol):
    name: str
    finds_first: bool  # its witness is always the lexicographically first

    def satisfiable(self, guards: Sequence[Guard], effort: int) -> bool | None:
        """Whether the guards can hold together. None if `effort` is not enough; each step up is about fourfold."""

    def witness(self) -> Assignment:
        """For the last question, which was satisfiable."""
