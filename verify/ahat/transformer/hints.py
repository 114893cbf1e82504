"""What an author says that channels mean. Nothing here is trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ahat.kernel.weights import Form, Ties, Value

Start = Literal["beside", "instead"]
Need = Literal["member", "nearest", "range"]
Order = Literal["less", "equal", "greater"]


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
class Search:
    """The group of positions that a gadget's heads are meant to attend to, and what the gadget needs of it.

    The group of i is the visible j at which `among` is 1, each `key` is the number that its `query` is at i, and the
    dot product of `asks` at i and `offers` at j is zero. All are read from the stream before the head's sublayer.
    """

    heads: tuple[str, ...]  # their names
    gadget: str = "the head"  # what messages call it
    source: str | None = None
    query: tuple[Value, ...] = ()
    key: tuple[Value, ...] = ()
    asks: tuple[Form, ...] = ()
    offers: tuple[Form, ...] = ()
    among: Form | None = None
    takes: Ties = "average"  # all members, or one
    # The start token is no member. It wins beside the members, or only instead of them.
    start: Start | None = None
    # A member; one unless the author wants the nearest key; or just a query between the least and the greatest key.
    needs: Need | None = None
    agreed: tuple[Value, ...] = ()  # on which the members must agree


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Channels that are 1 where one number is greater or less than another. Equal ones count as the sign `tie`."""

    left: Value
    right: Value
    greater: str | None = None
    less: str | None = None
    tie: Order = "equal"
    source: str | None = None


@dataclass(frozen=True, kw_only=True)
class Hints:
    values: Mapping[str, Hint] = field(default_factory=dict)
    # Named terms that every `means`, and every claim about the model, may use.
    definitions: tuple[str, ...] = ()
    # Formulas that the inputs are meant to meet. Floats are tried only on such inputs. No claim assumes them.
    preconditions: tuple[str, ...] = ()
    # What a wrong output is traced by. One whose head or channel is missing is passed over.
    searches: tuple[Search, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    costs: tuple[str, ...] = ()  # for `ahat info`: the author's lines that take the model out of a class, and how
    padding_source: str | None = None  # the FILE:LINE that sets the number of blanks
