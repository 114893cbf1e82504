"""What an author says that channels mean. Nothing here is trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from flint import fmpq

Kind = Literal["flag", "hash", "symbol", "raw"]


@dataclass(frozen=True, kw_only=True)
class Hint:
    """A named value, as forms over channels.

    A flag is one form that is +1 or -1; a hash of a is two, (a, 1)/√(a² + 1); a symbol is one 0/1 form for each of its
    `labels`; a raw scalar is one form.
    """

    kind: Kind
    forms: tuple[Mapping[str, fmpq], ...]
    labels: tuple[str, ...] = ()
    # The name of the sublayer after which the value is there. None: from the embedding on.
    after: str | None = None
    # A loop's state: it is there before the first round and after each, and `after` is None.
    state: bool = False
    # A term in the position `i`, and in a loop the round `t`. For a symbol it gives the label's index.
    means: str | None = None
    source: str | None = None  # the author's FILE:LINE


@dataclass(frozen=True, kw_only=True)
class Hints:
    values: Mapping[str, Hint] = field(default_factory=dict)
    # Named terms that every `means`, and every claim about the model, may use.
    definitions: tuple[str, ...] = ()
