"""Properties of what happens inside a model. Each comes down to the kernel's conditions.

Their texts are formulas or terms in the position i and the round t, and `where` limits the positions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ahat.claims import arguments
from ahat.claims.vocabulary import Vocabulary, channel_hint
from ahat.errors import InputError, authors_code, suggest
from ahat.kernel import conditions as kinds
from ahat.kernel.conditions import Condition, Encodes, IsTrue
from ahat.kernel.expression import Expression
from ahat.kernel.formulas import ZERO, Sort
from ahat.kernel.meaning import Meaning
from ahat.kernel.moments import counters
from ahat.kernel.weights import END, MAX_STEPS, Extent, Weights, Word, written
from ahat.transformer.hints import Hint
from ahat.transformer.model import Transformer


@dataclass(frozen=True)
class InnerProperty(ABC):
    def __post_init__(self) -> None:
        arguments.check_text(self)

    @abstractmethod
    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]: ...

    def model_for(self, vocabulary: Vocabulary, n: int) -> Transformer:
        """The model whose run is inspected."""
        return vocabulary.model

    def remarks(self, model: Transformer) -> list[str]:
        """What a report must add, for the property to be read as it is checked."""
        return []

    def __str__(self) -> str:
        """As it would be written: the first argument by position, and no defaults."""
        shown = [
            f"{field.name}={given!r}" if k else repr(given)
            for k, field in enumerate(fields(self))
            if (given := getattr(self, field.name)) != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def _at(vocabulary: Vocabulary, subject: str, place: str, where: str) -> dict[str, Any]:
    """The fields that every condition has."""
    return {"subject": subject, "place": place, "where": vocabulary.about_run(where, "where", place)}


# Values


def _encodes(vocabulary: Vocabulary, name: str, value: Hint, text: str, place: str, hint: bool = False) -> Encodes:
    sort: Sort = "formula" if value.kind == "flag" else "real"
    meaning = vocabulary.about_run(text, f"the term for {name}", place, sort, hint=hint)
    return Encodes(subject=name, place=place, value=value, meaning=meaning)


@dataclass(frozen=True)
class Equals(InnerProperty):
    """A named value or a channel equals a term: once it is computed, or `after` a sublayer."""

    value: str
    term: str
    where: str = "true"
    after: str | None = None

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Encodes]:
        value = vocabulary.value(self.value)
        place = vocabulary.place_of(self.value) if self.after is None else vocabulary.sublayer(self.after)
        own = _encodes(vocabulary, self.value, value, self.term, place)
        own = replace(own, where=vocabulary.about_run(self.where, "where", place))
        if place == END.place and not any(text.reads_run or "t" in text.free for text in (own.meaning, own.where)):
            # The same claim as at the end, but a counterexample points at what is to blame.
            place, model = vocabulary.last_write(self.value), vocabulary.model
            if not (counters(model, place).keys() - {"t"}) & vocabulary.scope.definitions.keys():
                own = replace(own, place=place, rounds="last" if place in model.repeats else "all")
        yield own


@dataclass(frozen=True)
class Holds(InnerProperty):
    """A formula about the values is true: at the end, or `after` a sublayer."""

    formula: str
    where: str = "true"
    after: str | None = None

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        place = END.place if self.after is None else vocabulary.sublayer(self.after)
        formula = vocabulary.about_run(self.formula, "formula", place)
        yield IsTrue(**_at(vocabulary, self.formula, place, self.where), formula=formula)


class Hinted(NamedTuple):
    conditions: list[Encodes]  # that a model's hints state
    notes: list[str]  # on those that cannot be read


def hinted(vocabulary: Vocabulary) -> Hinted:
    conditions, notes = [], list(vocabulary.notes)
    for name, hint in vocabulary.model.hints.values.items():
        try:
            # On a grid no channel holds an exact hash.
            if hint.means is not None and not (vocabulary.model.round and hint.kind == "hash"):
                conditions.append(_encodes(vocabulary, name, hint, hint.means, vocabulary.place_of(name), hint=True))
        except InputError as error:
            notes.append(f"the hint for {name} was dropped: {error}")
    return Hinted(conditions, notes)


# Heads


@dataclass(frozen=True)
class _OfHead(InnerProperty):
    head: str

    def _fields(self, vocabulary: Vocabulary, where: str) -> dict[str, Any]:
        place, number = vocabulary.head(self.head)
        return _at(vocabulary, f"head {self.head}", place, where) | {"head": number}

    def _anchored(self, model: Transformer) -> bool:
        """Whether the head goes by the name that a gadget gave it, and always attends to the start token as well."""
        own = (search for search in model.hints.searches if search.start == "beside" and self.head in search.heads)
        return model.bos is not None and any(own)


@dataclass(frozen=True)
class _OfWinners(_OfHead):
    """An author thinks of a group's members, and not of the start token that a gadget puts beside them."""

    def remarks(self, model: Transformer) -> list[str]:
        return ["the start token wins too, and is not counted"] * self._anchored(model)


@dataclass(frozen=True)
class Attends(_OfWinners):
    """At i, a head attends to exactly the positions j that meet the formula `to`."""

    to: str
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        own = self._fields(vocabulary, self.where)
        formula = vocabulary.about_run(self.to, "to", own["place"], pair=True)
        if self._anchored(vocabulary.model):
            formula = vocabulary.about_run(f"j = 0 or ({self.to})", "to", own["place"], pair=True)
        yield kinds.WinnersAre(**own, formula=formula)


@dataclass(frozen=True)
class OwnKeyWins(_OfWinners):
    """The key at the position `own` wins alone. A proof also gives the smallest margin over the runner-up."""

    own: str = "i"
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        own = self._fields(vocabulary, self.where)
        position = vocabulary.about_run(self.own, "own", own["place"], "whole")
        if not self._anchored(vocabulary.model):
            yield kinds.WinnerIs(**own, position=position)
            return
        # In a term that binds a j of its own, that one hides this.
        text = f"(j = 0 or j = ({self.own})) and 0 <= ({self.own}) and ({self.own}) <= N"
        yield kinds.WinnersAre(**own, formula=vocabulary.about_run(text, "own", own["place"], pair=True))


@dataclass(frozen=True)
class OneWinner(_OfWinners):
    """A head has exactly one winner."""

    where: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        yield kinds.HasWinner(
            **self._fields(vocabulary, self.where), alone=True, anchored=self._anchored(vocabulary.model)
        )


@dataclass(frozen=True)
class SeesSomething(_OfHead):
    """A head has a winner: its mask never hides everything."""

    where: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        yield kinds.HasWinner(**self._fields(vocabulary, self.where), alone=False)


@dataclass(frozen=True)
class DistinctKeys(_OfHead):
    """No two of the positions `among` have the same key in a head."""

    among: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        own = kinds.NewKey(**self._fields(vocabulary, self.among))
        yield replace(own, subject=f"an earlier position with this key of {self.head}")


# Loops. Each property's `loop` is the name or place of one, and is needed if the model has several.


@dataclass(frozen=True)
class Invariant(InnerProperty):
    """A formula about the values is true before the first round and after each."""

    formula: str
    where: str = "true"
    loop: str | None = None

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        place = vocabulary.loop(self.loop)
        formula = vocabulary.about_run(self.formula, "formula", place)
        yield IsTrue(**_at(vocabulary, self.formula, place, self.where), formula=formula)


@dataclass(frozen=True)
class Settled(InnerProperty):
    """After so many rounds, by default the model's own number, one more changes no channel; so none ever does."""

    after: str | int | None = None
    loop: str | None = None

    def model_for(self, vocabulary: Vocabulary, n: int) -> Transformer:
        model, place = vocabulary.model, vocabulary.loop(self.loop)
        rounds = model.repeats[place].count if self.after is None else Expression(str(self.after), ("n",), "after")
        return model.with_rounds(place, Expression(str(rounds.whole(n=n) + 1), ("n",), "loops"))

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        place = vocabulary.loop(self.loop)
        states = {
            channel: name
            for name, hint in vocabulary.named.items()
            if hint.state and vocabulary.place_of(name) == place
            for form in hint.forms
            for channel in form
        }
        for channel in written(vocabulary.model.repeats[place]):
            yield kinds.Unchanged(subject=states.get(channel, channel), place=place, rounds="last", channel=channel)


@dataclass(frozen=True)
class ScratchIsZero(InnerProperty):
    """After each round, every channel that the loop writes is zero unless it belongs to a state or is in `keep`.

    The states are the loop's own, and those of the loops around it.
    """

    keep: Collection[str] = ()
    loop: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.check_texts(self, "keep")

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        place = vocabulary.loop(self.loop)
        loops = (*vocabulary.model.nodes[place].around, place)
        states = [hint for name, hint in vocabulary.named.items() if hint.state and vocabulary.place_of(name) in loops]
        kept = {
            channel for hint in (*states, *map(vocabulary.value, self.keep)) for form in hint.forms for channel in form
        }
        for channel in written(vocabulary.model.repeats[place]):
            if channel not in kept:
                yield Encodes(subject=channel, place=place, rounds="each", value=channel_hint(channel), meaning=ZERO)


# Decoding. Every other property holds in each of its runs.


def _of_label(vocabulary: Vocabulary, subject: str, text: str) -> dict[str, Any]:
    if not vocabulary.model.generate:
        raise InputError(f"{vocabulary.model.name} does not decode; its weights have no 'generate'")
    return {"subject": subject, "place": END.place, "term": vocabulary.about_word(text, subject, "t", "whole")}


@dataclass(frozen=True)
class Halts(InnerProperty):
    """Decoding ends in a label that stops, after at most so many generated tokens: by default, its budget."""

    within: str | int | None = None

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        yield kinds.Stops(**_of_label(vocabulary, "halting", str(MAX_STEPS if self.within is None else self.within)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Simulated(kinds.OfLabel):
    labels_of: Callable[[tuple[int, ...]], Sequence[str]]  # of all runs, by the word's letters

    def said(self, meaning: Meaning, t: int) -> Sequence[str]:
        return self.labels_of(tuple(meaning.letters))

    def allows(self, model: Weights, extent: Extent, t: int, said: Any, chosen: str | None) -> bool:
        is_last = model.answer(chosen) is not None or t > extent.budget
        return t <= len(said) and said[t - 1] == chosen and is_last == (t == len(said))


@dataclass(frozen=True)
class Transcript(InnerProperty):
    """Run t of the decoding, from t = 1 on, gives the label whose index among `labels` is a term in t.

    By default they are the readout's. A Python function of the word lists the labels of all runs instead.
    """

    term: str | Callable[[Word], Iterable[str]]
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not callable(self.term):
            arguments.set_field(self, "term", arguments.text(self, "term", self.term))
        if self.labels is not None:
            arguments.check_texts(self, "labels")

    def __str__(self) -> str:
        return f"Transcript({getattr(self.term, '__name__', '')})" if callable(self.term) else super().__str__()

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        model, given = vocabulary.model, self.term
        own = _of_label(vocabulary, "the transcript", "0" if callable(given) else given)
        for label in (label for label in self.labels or () if label not in model.readout):
            raise InputError(f"labels: {model.name} has no label {label!r}; {suggest(label, model.readout)}")
        if not callable(given):
            yield kinds.Chooses(**own, labels=tuple(self.labels or model.readout))
            return

        def labels_of(letters: tuple[int, ...]) -> list[str]:
            with authors_code():
                labels = given(tuple([model.alphabet[k] for k in letters]))
                return list(map(str, islice(labels, model.extent(len(letters)).budget + 2)))

        yield Simulated(**own, labels_of=lru_cache(1)(labels_of))


def calls_python(claimed: object) -> bool:
    return isinstance(claimed, Transcript) and callable(claimed.term)


# Reads


def _reads(vocabulary: Vocabulary, name: str, where: str) -> Iterator[dict[str, Any]]:
    """The fields of a condition on each list that a sublayer normalises."""
    place = vocabulary.sublayer(name)
    if not (groups := vocabulary.model.sublayers[place].groups):
        raise InputError(f"the sublayer {name!r} normalises nothing")
    own = _at(vocabulary, f"the squared length that {name} reads", place, where)
    return (own | {"group": group} for group in range(len(groups)))


@dataclass(frozen=True)
class NonzeroRead(InnerProperty):
    """A sublayer never normalises the zero vector."""

    sublayer: str
    where: str = "true"

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        return (kinds.ReadIsNonzero(**own) for own in _reads(vocabulary, self.sublayer, self.where))


@dataclass(frozen=True)
class ConstantLength(InnerProperty):
    """What a sublayer normalises has one length at all positions of an input, and if given, this `square`."""

    sublayer: str
    square: str | int | None = None

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        square = None if self.square is None else vocabulary.about_word(str(self.square), "square", sort="real")
        return (kinds.ReadHasLength(**own, square=square) for own in _reads(vocabulary, self.sublayer, "true"))
