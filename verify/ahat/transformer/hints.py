"""What an author says that channels mean. Nothing here is trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ahat.kernel.weights import Value


@dataclass(frozen=True, kw_only=True)
class Hint(Value):
    """A named value."""

    # The name of the sublayer after which the value is there. None: from the embedding on.
    after: str | None = None
    # A loop's state: it is there before the first round and after each, and `after` is None.
    state: bool = False
    loop: str | None = None  # the name or place of a state's loop, if that is not the block `loop` or the only one
    # A term in the position `i`, and in a loop the round `t`. For a symbol it gives the label's index.
    means: str | None = None
    source: str | None = None  # the author's FILE:LINE


@dataclass(frozen=True, kw_only=True)
class Hints:
    values: Mapping[str, Hint] = field(default_factory=dict)
    # Named terms that every `means`, and every claim about the model, may use.
    definitions: tuple[str, ...] = ()
    # Formulas that the inputs are meant to meet. Floats are tried only on such inputs. No claim assumes them.
    preconditions: tuple[str, ...] = ()
