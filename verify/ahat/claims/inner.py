"""Properties of what happens inside a model. Each comes down to conditions: terms that hold at every position.

Their texts are formulas or terms in the position i and the round t, and `where` limits the positions.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields, replace

from ahat.claims import arguments
from ahat.claims.vocabulary import OTHER, Place, Probe, Vocabulary, encoding, form_term
from ahat.errors import InputError
from ahat.expressions.expression import Expression
from ahat.logic import build
from ahat.logic.build import LAST, ONE, POSITION, TRUE
from ahat.logic.terms import Term
from ahat.transformer.hints import Hint
from ahat.transformer.model import Attention, Extent, Step, Transformer


@dataclass(frozen=True)
class Condition:
    subject: str
    steps: Collection[Step | None]  # after each of which it holds
    where: Term
    holds: Term
    # The rest is for counterexamples.
    expected: str = ""
    value: Hint | None = None  # to be shown as what was got
    meaning: Term | None = None  # what it should have been
    shown: Term | None = None  # a number to be shown as what was got
    unchanged: bool = False  # the value should be as it was when the round began
    mentioned: tuple[str, ...] = ()  # values to be shown beside a false formula
    head: int | None = None
    intended: Term | None = None  # whether j should win

    @property
    def term(self) -> Term:
        return build.implies(self.where, self.holds)


def by_step(conditions: Iterable[Condition]) -> dict[Step | None, list[Condition]]:
    """The conditions that hold after each step, in their given order."""
    due: dict[Step | None, list[Condition]] = {}
    for condition in conditions:
        for step in condition.steps:
            due.setdefault(step, []).append(condition)
    return due


@dataclass(frozen=True)
class InnerProperty(ABC):
    def __post_init__(self) -> None:
        arguments.settle_text(self)

    @abstractmethod
    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]: ...

    def model_for(self, model: Transformer, n: int) -> Transformer:
        """The model whose run is inspected."""
        return model

    def __str__(self) -> str:
        """As it would be written: the first argument by position, and no defaults."""
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        shown = [f"{name}={getattr(self, name)!r}" if k else repr(getattr(self, name)) for k, name in enumerate(given)]
        return f"{type(self).__name__}({', '.join(shown)})"


def _after(vocabulary: Vocabulary, sublayer: str, extent: Extent) -> list[Step | None]:
    return vocabulary.steps_of(vocabulary.sublayer(sublayer), extent)


def _true(vocabulary: Vocabulary, formula: str, where: str, steps: Collection[Step | None]) -> Condition:
    names = tuple(name for name in dict.fromkeys(re.findall(r"(\w+)\s*\(", formula)) if name in vocabulary.values)
    holds = vocabulary.formula(formula, "formula")
    return Condition(formula, steps, vocabulary.formula(where, "where"), holds, "true", mentioned=names)


# Values


@dataclass(frozen=True)
class Equals(InnerProperty):
    """A named value or a channel equals a term: once it is computed, or `after` a sublayer."""

    value: str
    term: str
    where: str = "true"
    after: str | None = None

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        hint = vocabulary.value(self.value)
        meaning = vocabulary.meaning(hint, self.term, f"the term for {self.value}")
        held, wanted = [form_term(form) for form in hint.forms], encoding(hint, meaning)
        equations = list(map(build.equal, held, wanted))
        if hint.kind == "hash":
            # The same as equal second coordinates, and decided without comparing the two numbers again.
            square = build.add(*(build.multiply(x, x) for x in held))
            equations[1:] = build.positive(held[1]), build.equal(square, ONE)
        holds, where = build.all_of(equations), vocabulary.formula(self.where, "where")
        steps = _after(vocabulary, self.after, extent) if self.after else vocabulary.when_there(self.value, extent)
        timeless = not any(term.stateful or "t" in term.free for term in (meaning, where))
        if timeless and not self.after and not vocabulary.is_named(self.value):
            # The same claim as at the end, but a counterexample points at the sublayer that is to blame.
            steps = vocabulary.last_write(self.value, extent)
        yield Condition(self.value, steps, where, holds, value=hint, meaning=meaning)


@dataclass(frozen=True)
class Holds(InnerProperty):
    """A formula about the values is true: at the end, or `after` a sublayer."""

    formula: str
    where: str = "true"
    after: str | None = None

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        steps = _after(vocabulary, self.after, extent) if self.after else vocabulary.end(extent)
        yield _true(vocabulary, self.formula, self.where, steps)


# Heads


@dataclass(frozen=True)
class _OfHead(InnerProperty):
    head: str

    def condition(self, vocabulary: Vocabulary, extent: Extent, where: str, holds: Term, expected: str) -> Condition:
        place, number = vocabulary.head(self.head)
        steps = vocabulary.steps_of(place, extent)
        return Condition(f"head {self.head}", steps, vocabulary.formula(where, "where"), holds, expected, head=number)

    def wins(self, vocabulary: Vocabulary) -> Term:
        return Probe("wins", head=vocabulary.head(self.head)[1]).term

    def attends(self, vocabulary: Vocabulary, extent: Extent, where: str, intended: Term) -> Condition:
        wins = self.wins(vocabulary)
        wrong = _count_keys(vocabulary, build.choose(intended, build.negate(wins), wins))
        return replace(self.condition(vocabulary, extent, where, build.is_zero(wrong), ""), intended=intended)


def _count_keys(vocabulary: Vocabulary, condition: Term) -> Term:
    return build.sum_over("j", vocabulary.first, LAST, condition)


@dataclass(frozen=True)
class Attends(_OfHead):
    """At i, a head attends to exactly the positions j that meet the formula `to`."""

    to: str
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        yield self.attends(vocabulary, extent, self.where, vocabulary.formula(self.to, "to", pair=True))


@dataclass(frozen=True)
class OwnKeyWins(_OfHead):
    """The key at the position `own` wins alone. A proof also gives the smallest margin over the runner-up."""

    own: str = "i"
    where: str = "true"

    def position(self, vocabulary: Vocabulary) -> Term:
        term, is_formula = vocabulary.read(self.own, "own")
        if is_formula or not term.whole:
            raise InputError(f"own: {self.own!r} is not a position")
        return term

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        own = self.position(vocabulary)
        condition = self.attends(vocabulary, extent, self.where, build.equal(OTHER, own))
        yield replace(condition, holds=build.all_of((vocabulary.in_sequence(own), condition.holds)))


@dataclass(frozen=True)
class OneWinner(_OfHead):
    """A head has exactly one winner."""

    where: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        holds = build.equal(_count_keys(vocabulary, self.wins(vocabulary)), ONE)
        yield self.condition(vocabulary, extent, self.where, holds, "one winner")


@dataclass(frozen=True)
class SeesSomething(_OfHead):
    """A head has a winner: its mask never hides everything."""

    where: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        holds = build.positive(_count_keys(vocabulary, self.wins(vocabulary)))
        yield self.condition(vocabulary, extent, self.where, holds, "some winner")


@dataclass(frozen=True)
class DistinctKeys(_OfHead):
    """No two of the positions `among` have the same key in a head."""

    among: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        (block, k), number = vocabulary.head(self.head)
        sublayer = vocabulary.model.blocks[block][k]
        assert isinstance(sublayer, Attention)
        key = [Probe("key", head=number, index=d).term for d in range(len(sublayer.heads[number].key))]
        among = build.at(vocabulary.formula(self.among, "among"), OTHER)
        clash = build.all_of([build.less(OTHER, POSITION), among, *(build.equal(x, build.at(x, OTHER)) for x in key)])
        holds = build.is_zero(_count_keys(vocabulary, clash))
        condition = self.condition(vocabulary, extent, self.among, holds, "none")
        earlier = build.find("j", vocabulary.first, LAST, clash, last=False)
        yield replace(condition, head=None, shown=earlier, subject=f"an earlier position with this key of {self.head}")


# Loops


def _require_loop(model: Transformer) -> None:
    if not model.loop:
        raise InputError(f"{model.name} has no loop")


@dataclass(frozen=True)
class Invariant(InnerProperty):
    """A formula about the values is true before the first round and after each."""

    formula: str
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        _require_loop(vocabulary.model)
        yield _true(vocabulary, self.formula, self.where, vocabulary.round_ends(extent))


@dataclass(frozen=True)
class Settled(InnerProperty):
    """After so many rounds, by default the model's own number, one more changes no channel; so none ever does."""

    after: str | int | None = None

    def model_for(self, model: Transformer, n: int) -> Transformer:
        rounds = model.loops if self.after is None else Expression(str(self.after), ("n",), "after")
        return replace(model, loops=Expression(str(rounds.whole(n=n) + 1), ("n",), "loops"))

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        _require_loop(vocabulary.model)
        states = {
            c: name for name, hint in vocabulary.values.items() if hint.state for form in hint.forms for c in form
        }
        for channel in vocabulary.model.looped:
            holds = build.equal(Probe("channel", channel).term, Probe("start", channel).term)
            name, steps = states.get(channel, channel), vocabulary.round_ends(extent)[-1:]
            yield Condition(name, steps, TRUE, holds, value=vocabulary.value(name), unchanged=True)


@dataclass(frozen=True)
class ScratchIsZero(InnerProperty):
    """After each round, every channel that the loop writes is zero unless it belongs to a state or is in `keep`."""

    keep: Collection[str] = ()

    def __post_init__(self) -> None:
        arguments.settle_texts(self, "keep")

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        _require_loop(vocabulary.model)
        states = [*(hint for hint in vocabulary.values.values() if hint.state), *map(vocabulary.value, self.keep)]
        kept = {channel for hint in states for form in hint.forms for channel in form}
        for channel in vocabulary.model.looped:
            if channel not in kept:
                now = Probe("channel", channel).term
                yield Condition(channel, vocabulary.round_ends(extent)[1:], TRUE, build.is_zero(now), "0", shown=now)


# Reads


def _squares(vocabulary: Vocabulary, name: str) -> tuple[Place, list[Term]]:
    block, k = place = vocabulary.sublayer(name)
    if not (groups := vocabulary.model.blocks[block][k].groups):
        raise InputError(f"the sublayer {name!r} normalises nothing")
    return place, [Probe("square", index=g).term for g in range(len(groups))]


@dataclass(frozen=True)
class NonzeroRead(InnerProperty):
    """A sublayer never normalises the zero vector."""

    sublayer: str
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        place, squares = _squares(vocabulary, self.sublayer)
        steps, where = vocabulary.steps_of(place, extent), vocabulary.formula(self.where, "where")
        for square in squares:
            subject = f"the squared length that {self.sublayer} reads"
            yield Condition(subject, steps, where, build.positive(square), "more than 0", shown=square)


@dataclass(frozen=True)
class ConstantLength(InnerProperty):
    """What a sublayer normalises has one length at all positions of an input, and if given, this `square`."""

    sublayer: str
    square: str | int | None = None

    def conditions(self, vocabulary: Vocabulary, extent: Extent) -> Iterator[Condition]:
        place, squares = _squares(vocabulary, self.sublayer)
        for square in squares:
            wanted = build.at(square, vocabulary.first)
            if self.square is not None:
                wanted = vocabulary.scope.number(str(self.square), "square")
            subject, steps = f"the squared length that {self.sublayer} reads", vocabulary.steps_of(place, extent)
            yield Condition(subject, steps, TRUE, build.equal(square, wanted), meaning=wanted, shown=square)


# Hints


def hinted(vocabulary: Vocabulary, extent: Extent) -> tuple[list[Condition], list[str]]:
    """The conditions that the model's hints state, and notes on those that cannot be read."""
    conditions: list[Condition] = []
    notes = list(vocabulary.notes)
    for name, hint in vocabulary.model.hints.values.items():
        if hint.means is None:
            continue
        try:
            if not vocabulary.is_named(name):
                raise InputError("it names a channel or a sublayer that the model does not have")
            conditions += Equals(name, hint.means).conditions(vocabulary, extent)
        except InputError as error:
            notes.append(f"the hint for {name} was dropped: {error}")
    return conditions, notes
