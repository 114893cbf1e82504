"""What a claim can say about the inside of a run. A condition holds at each position i that meets its `where`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ahat.kernel.exact import Real, normalise, sign
from ahat.kernel.formulas import TRUE, Expr
from ahat.kernel.meaning import Meaning
from ahat.kernel.moments import Moment
from ahat.kernel.reference import apply, label
from ahat.kernel.weights import Extent, Point, Value, Weights


@dataclass(frozen=True, kw_only=True, eq=False)
class Condition(ABC):
    subject: str  # for messages
    place: str  # of a sublayer, after which it holds; of a loop; or of the start or end of the run
    # For a loop: it holds before the first round and after each, after each alone, or once the loop has ended.
    rounds: Literal["all", "each", "last"] = "all"
    where: Expr = TRUE

    def is_due(self, point: Point, extent: Extent) -> bool:
        if point.place != self.place or self.rounds == "all":
            return point.place == self.place
        return point.rounds[-1] > 0 if self.rounds == "each" else point.rounds[-1] == extent.rounds[self.place]

    def positions(self, moment: Moment) -> Iterator[int]:
        return (i for i in moment.extent.positions if moment.value(self.where, i))

    @abstractmethod
    def holds(self, moment: Moment, i: int) -> bool: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class IsTrue(Condition):
    formula: Expr

    def holds(self, moment: Moment, i: int) -> bool:
        return bool(moment.value(self.formula, i))


def encoded(value: Value, x: Real) -> list[Real]:
    """What a value's forms hold where it means x."""
    if value.kind == "symbol":
        return [int(not sign(x - k)) for k in range(len(value.labels))]
    return normalise([x, 1]) if value.kind == "hash" else [2 * x - 1 if value.kind == "flag" else x]


@dataclass(frozen=True, kw_only=True, eq=False)
class Encodes(Condition):
    """A value's forms hold exactly the encoding of a term."""

    value: Value
    meaning: Expr

    def holds(self, moment: Moment, i: int) -> bool:
        wanted, cell = encoded(self.value, moment.value(self.meaning, i)), moment.after[i - moment.extent.first]
        return not any(sign(apply(form, cell) - y) for form, y in zip(self.value.forms, wanted, strict=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class Unchanged(Condition):
    """A channel holds what it did when the round began."""

    channel: str

    def holds(self, moment: Moment, i: int) -> bool:
        now, then = (own[i - moment.extent.first].get(self.channel, 0) for own in (moment.after, moment.round_start))
        return not sign(now - then)


@dataclass(frozen=True, kw_only=True, eq=False)
class OfLabel(Condition):
    """Of the label that run t of a decoding reads out, from t = 1 on. In its term, N is that of the first run."""

    term: Expr  # in t

    def said(self, meaning: Meaning, t: int) -> Any:
        return meaning.value(self.term, {"t": t})

    @abstractmethod
    def allows(self, model: Weights, extent: Extent, t: int, said: Any, chosen: str | None) -> bool: ...

    def holds(self, moment: Moment, i: int) -> bool:
        model, extent, t = moment.model, moment.extent, len(moment.extent.generated) + 1
        meaning = Meaning(moment.of_word.letters, extent.last + 1 - t)
        return i < extent.last or self.allows(model, extent, t, self.said(meaning, t), label(model, moment.after[-1]))


@dataclass(frozen=True, kw_only=True, eq=False)
class Chooses(OfLabel):
    labels: tuple[str, ...]  # the term is an index into these

    def allows(self, model: Weights, extent: Extent, t: int, said: Any, chosen: str | None) -> bool:
        return bool(0 <= said < len(self.labels) and self.labels[said] == chosen)


class Stops(OfLabel):
    def allows(self, model: Weights, extent: Extent, t: int, said: Any, chosen: str | None) -> bool:
        """There is no tie, and the tokens that have been or would now be appended exceed neither term nor budget."""
        return chosen is not None and bool(t - (model.answer(chosen) is not None) <= min(said, extent.budget))


@dataclass(frozen=True, kw_only=True, eq=False)
class OfHead(Condition):
    head: int

    def intended(self, moment: Moment, i: int) -> set[int] | None:
        """The winners at i, if the condition says which they are."""
        return None

    def holds(self, moment: Moment, i: int) -> bool:
        return moment.winners(self.head, i) == self.intended(moment, i)


@dataclass(frozen=True, kw_only=True, eq=False)
class WinnersAre(OfHead):
    formula: Expr  # in j

    def intended(self, moment: Moment, i: int) -> set[int]:
        return {j for j in moment.extent.positions if moment.value(self.formula, i, j)}


@dataclass(frozen=True, kw_only=True, eq=False)
class WinnerIs(OfHead):
    position: Expr

    def intended(self, moment: Moment, i: int) -> set[int]:
        return {moment.value(self.position, i)}


@dataclass(frozen=True, kw_only=True, eq=False)
class HasWinner(OfHead):
    alone: bool
    anchored: bool = False  # instead: the first position wins, and at most one other does

    def holds(self, moment: Moment, i: int) -> bool:
        count = len(winners := moment.winners(self.head, i))
        if self.anchored:
            return moment.extent.first in winners and count <= 2
        return count == 1 if self.alone else count > 0


@dataclass(frozen=True, kw_only=True, eq=False)
class NewKey(Condition):
    """No earlier position that meets `where` has the same key in a head."""

    head: int

    def earlier(self, moment: Moment, i: int) -> int | None:
        pattern, first = moment.pattern(self.head), moment.extent.first
        alike = (j + first for j in pattern.same_key(i - first))
        return next((j for j in alike if j < i and moment.value(self.where, j)), None)

    def holds(self, moment: Moment, i: int) -> bool:
        return self.earlier(moment, i) is None


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadIsNonzero(Condition):
    group: int

    def holds(self, moment: Moment, i: int) -> bool:
        return sign(moment.square(self.group, i)) > 0


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadHasLength(Condition):
    group: int
    square: Expr | None  # without it, the one at the first position

    def wanted(self, moment: Moment) -> Real:
        first = moment.extent.first
        return moment.square(self.group, first) if self.square is None else moment.value(self.square, first)

    def holds(self, moment: Moment, i: int) -> bool:
        return not sign(moment.square(self.group, i) - self.wanted(moment))
