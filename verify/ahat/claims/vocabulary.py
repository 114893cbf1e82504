"""The names that a claim about a model may use. Each has one meaning, or using it is an error."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from flint import fmpq

from ahat.claims import grammars, recursion
from ahat.errors import InputError, suggest
from ahat.kernel.formulas import LAST, TRUE, ZERO, Definition, Expr, Scope, Sort
from ahat.kernel.moments import counters
from ahat.kernel.weights import END, START, Attention, written
from ahat.transformer.hints import Hint
from ahat.transformer.model import Transformer

T = TypeVar("T")


def channel_hint(channel: str) -> Hint:
    return Hint(kind="raw", forms=({channel: fmpq(1)},))


def _defined_names(text: str) -> list[str]:
    return grammars.nonterminals(text) or [re.split(r"[\[(:=]", text, maxsplit=1)[0].replace("\ufeff", "").strip()]


def _define(scope: Scope, text: str, place: str, texts: list[str]) -> Scope:
    """Adds to `texts` what the kernel reads for it: recursions and grammars become states."""
    for part in grammars.as_recursions(text, scope.alphabet, place) if grammars.is_grammar(text) else [text]:
        for own in recursion.as_states(scope, part, place):
            scope = scope.define(own, place)
            texts.append(own)
    return scope


def _unfinished(scope: Scope) -> dict[str, str]:
    states = {name: own.unfinished() for name, own in scope.definitions.items() if isinstance(own, Definition)}
    return {name.removesuffix(recursion.UPTO): recursion.unfinished(own) for name, own in states.items() if own}


class Vocabulary:
    def __init__(self, model: Transformer, definitions: Sequence[str] = ()) -> None:
        """The claim's own `definitions` hide the model's values; the model's definitions do not."""
        self.model, self.notes = model, list[str]()
        self.definitions: list[str] = []  # the texts of all that are in the scope, as the kernel reads them
        self.scope, given = self._models_definitions()  # terms about the word alone
        for k, text in enumerate(definitions):
            if text not in given:
                self.define(text, f"definitions[{k}]")
        for problem in _unfinished(self.scope).values():
            raise InputError(f"definitions: {problem}")
        self._own = {name for text in definitions for name in _defined_names(text)}
        self.texts: dict[Expr, str] = {TRUE: "true", ZERO: "0"}  # of what has been read

    def define(self, text: str, place: str) -> None:
        self.scope = _define(self.scope, text, place, self.definitions)

    def _models_definitions(self) -> tuple[Scope, list[str]]:
        """With their texts. A name with a faulty definition is an error wherever it is used, and nowhere else."""
        model, faulty = self.model, dict[str, str]()
        while True:
            reasons = {name: f"the model's definition of {name} cannot be used: {why}" for name, why in faulty.items()}
            scope = Scope(model.alphabet, {"N": Definition("N", (), LAST), **reasons}, first=int(model.bos is None))
            given = enumerate(model.hints.definitions)
            texts = {k: text for k, text in given if faulty.keys().isdisjoint(_defined_names(text))}
            self.definitions.clear()
            found: dict[str, str] = {}
            for k, text in texts.items():
                try:
                    scope = _define(scope, text, f"hints.definitions[{k}]", self.definitions)
                except InputError as error:
                    found = dict.fromkeys(_defined_names(text), str(error)) | found
            # Others may have used a name before its fault showed, so all are read again.
            if not (found := found or _unfinished(scope)):
                self.notes += reasons.values()
                return scope, list(texts.values())
            faulty |= found

    # Places

    def _one(self, kind: str, name: str, meanings: Iterable[tuple[str | None, T]]) -> T:
        named = [(own, meant) for own, meant in meanings if own]
        found = list(dict.fromkeys(meant for own, meant in named if own == name))
        if not found:
            raise InputError(f"{self.model.name} has no {kind} {name!r}; {suggest(name, dict(named))}")
        if len(found) > 1:
            mend = "rename one" if name in found else "give its place"
            raise InputError(f"the {kind} {name!r} could be {found[0]} or {found[1]}; {mend}")
        return found[0]

    def sublayer(self, name: str) -> str:
        """The place of the sublayer with this name or place."""
        sublayers = self.model.sublayers.items()
        return self._one("sublayer", name, ((own, place) for place, x in sublayers for own in (x.name, place)))

    def head(self, name: str) -> tuple[str, int]:
        """The place of its sublayer, and its number there."""
        meanings: list[tuple[str | None, str]] = []
        for place, sublayer in self.model.sublayers.items():
            heads = sublayer.heads if isinstance(sublayer, Attention) else ()
            around = [own for own in (sublayer.name, place) if own]
            for k, head in enumerate(heads):
                names = [head.name, *(f"{own}.heads[{k}]" for own in around), *(around if len(heads) == 1 else ())]
                meanings += [(own, f"{place}.heads[{k}]") for own in names]
        place, _, number = self._one("head", name, meanings).rpartition(".heads[")
        return place, int(number[:-1])

    def loop(self, name: str | None) -> str:
        """The place of the loop with this name or place, or of the only loop."""
        repeats = self.model.repeats
        if not repeats:
            raise InputError(f"{self.model.name} has no loop")
        if name is None and len(repeats) > 1:
            names = ", ".join(repeat.name or place for place, repeat in repeats.items())
            raise InputError(f"{self.model.name} has several loops; say which is meant: {names}")
        meanings = ((own, place) for place, repeat in repeats.items() for own in (repeat.name, place))
        return next(iter(repeats)) if name is None else self._one("loop", name, meanings)

    # Values

    @cached_property
    def _placed(self) -> tuple[dict[str, str], dict[str, str]]:
        """For the values that the hints name: the place at which each is there, or else why it has none."""
        channels, places, faults = set(self.model.channels), {}, {}
        for name, hint in self.model.hints.values.items():
            try:
                for channel in (own for form in hint.forms for own in form if own not in channels):
                    raise InputError(f"{self.model.name} has no channel {channel!r}")
                if hint.state:
                    places[name] = self.loop(hint.loop or ("loop" if self.model.loop else None))
                else:
                    places[name] = START.place if hint.after is None else self.sublayer(hint.after)
            except InputError as error:
                faults[name] = f"the value {name} cannot be used: {error}"
        return places, faults

    @cached_property
    def named(self) -> dict[str, Hint]:
        """The values of the hints that fit the weights."""
        return {name: self.model.hints.values[name] for name in self._placed[0]}

    @cached_property
    def _values(self) -> dict[str, Hint | str]:
        """A value may share its name x with a channel only if it is kept in that channel, or in some called x.…"""
        values: dict[str, Hint | str] = {channel: channel_hint(channel) for channel in self.model.channels}
        for name, hint in self.named.items():
            kept_there = any(f"{channel}.".startswith(f"{name}.") for form in hint.forms for channel in form)
            if hint.kind == "raw" and name in values:
                kept_there = hint.forms == channel_hint(name).forms
            clash = f"{name!r} is both a value and another channel; rename the value"
            values[name] = clash if name in values and not kept_there else hint
        return values | self._placed[1]

    def value(self, name: str) -> Hint:
        if name not in self._values:
            raise InputError(f"{self.model.name} has no value or channel {name!r}; {suggest(name, self._values)}")
        if isinstance(found := self._values[name], str):
            raise InputError(found)
        return found

    def place_of(self, name: str) -> str:
        """Where a value is as its author means it. For a plain channel that is the end."""
        if name in self._placed[1]:
            raise InputError(self._placed[1][name])
        return self._placed[0].get(name, END.place)

    def last_write(self, channel: str) -> str:
        """The sublayer or loop, outside all loops, after which a channel changes no more."""
        return next((node.place for node in reversed(self.model.tree) if channel in written(node.item)), START.place)

    # Texts

    def about_word(self, text: str, label: str, variables: Sequence[str] = (), sort: Sort | None = None) -> Expr:
        return self._read(self.scope, text, label, variables, sort)

    def _read(self, scope: Scope, text: str, label: str, variables: Sequence[str], sort: Sort | None) -> Expr:
        self.texts[read := scope.read(text, label, variables, sort)] = text
        return read

    def values_in(self, text: str) -> dict[str, Hint]:
        """Those that a text of the claim's may read."""
        called = (name for name in re.findall(r"([^\W\d][\w']*)[\s\ufeff]*\(", text) if name not in self._own)
        return {name: own for name in called if isinstance(own := self._values.get(name), Hint)}

    def about_run(
        self, text: str, label: str, place: str, sort: Sort = "formula", pair: bool = False, hint: bool = False
    ) -> Expr:
        """A text in the position i, for a `pair` also in j, and in the rounds at a place. It may read the values.

        In a `hint`, every definition hides a value of its name. No verdict depends on how a hint is read.
        """
        hidden = self.scope.definitions.keys() if hint else self._own
        scope = replace(self.scope, values={name: own for name, own in self._values.items() if name not in hidden})
        return self._read(scope, text, label, ("i", *"j" * pair, *counters(self.model, place)), sort)
