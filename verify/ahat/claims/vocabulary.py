"""The names that a claim about a model may use, and the probes by which its terms look into a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from flint import fmpq

from ahat.errors import InputError, suggest
from ahat.logic import build
from ahat.logic.build import ONE, POSITION, ZERO
from ahat.logic.formula import RESERVED, ROUND, Definition, Scope, Typed
from ahat.logic.terms import Op, Term, intern
from ahat.transformer.hints import Hint
from ahat.transformer.model import Attention, Block, Extent, Step, Transformer, written

OTHER = build.var("j", 0)  # the position that i may attend to
Place = tuple[Block, int]  # of a sublayer


@dataclass(frozen=True)
class Probe:
    """Something in the run at position i, during one step.

    channel: the channel `name` after the step. start: the same when the round began. square: the squared length of
    the read's normalised group `index`. key: coordinate `index` of a head's key. wins: whether j is a head's winner.
    """

    kind: Literal["channel", "start", "square", "key", "wins"]
    name: str = ""
    head: int = 0
    index: int = 0

    @property
    def boolean(self) -> bool:
        return self.kind == "wins"

    @property
    def variables(self) -> tuple[str, ...]:
        return ("i", "j") if self.boolean else ("i",)

    @property
    def term(self) -> Term:
        return intern(Op.PROBE, (), self)


def channel_hint(channel: str) -> Hint:
    return Hint(kind="raw", forms=({channel: fmpq(1)},))


def form_term(form: Mapping[str, fmpq]) -> Term:
    return build.linear((weight, Probe("channel", channel).term) for channel, weight in form.items())


def encoding(hint: Hint, meaning: Term) -> list[Term]:
    """What a value's forms hold when it has a meaning."""
    match hint.kind:
        case "flag":
            return [build.linear([(2, meaning)], -1)]
        case "hash":
            return list(build.unit((meaning, ONE), meaning.whole))
        case "symbol":
            size = len(hint.labels)
            code = build.const(size)
            for k in range(size):
                code = build.choose(build.equal(meaning, build.const(k)), build.const(k), code)
            return [build.switch(code, [build.const(int(x == k)) for x in code.outcomes]) for k in range(size)]
    return [meaning]


class Vocabulary:
    def __init__(self, model: Transformer, definitions: Sequence[str] = ()) -> None:
        self.model = model
        self.notes: list[str] = []
        scope = Scope(model.alphabet, {"N": Definition((), Typed(build.LAST, False))})
        try:
            scope = scope.define(model.hints.definitions, "hints.definitions")
        except InputError as error:
            self.notes.append(f"the model's definitions were dropped: {error}")
        # Terms about the word alone.
        self.scope = scope.define(definitions, "definitions")
        self.first = ZERO if model.bos is not None else ONE

    @cached_property
    def values(self) -> dict[str, Hint]:
        """The named values, and under its own name each channel that no value hides."""
        channels = self.model.channels
        named = {
            name: hint
            for name, hint in self.model.hints.values.items()
            if all(channel in channels for form in hint.forms for channel in form)
            and (hint.after is None or hint.after in self.sublayers)
        }
        return {channel: channel_hint(channel) for channel in channels} | named

    @cached_property
    def sublayers(self) -> dict[str, Place]:
        """Each sublayer under its place, such as setup[2], and under its name."""
        places = [(block, k) for block, sublayers in self.model.blocks.items() for k in range(len(sublayers))]
        named = {name: (block, k) for block, k in reversed(places) if (name := self.model.blocks[block][k].name)}
        return named | {f"{block}[{k}]": (block, k) for block, k in places}

    @cached_property
    def heads(self) -> dict[str, tuple[Place, int]]:
        heads: dict[str, tuple[Place, int]] = {}
        for name, (block, k) in self.sublayers.items():
            if isinstance(sublayer := self.model.blocks[block][k], Attention):
                heads |= {head.name: ((block, k), h) for h, head in enumerate(sublayer.heads) if head.name}
                heads |= {f"{name}.heads[{h}]": ((block, k), h) for h in range(len(sublayer.heads))}
                if len(sublayer.heads) == 1:
                    heads.setdefault(name, ((block, k), 0))
        return heads

    def value(self, name: str) -> Hint:
        return self.values[self._known("value or channel", name, self.values)]

    def is_named(self, name: str) -> bool:
        """Whether the name stands for a value of the hints, rather than for a plain channel or for nothing."""
        return name in self.values and self.values[name] is self.model.hints.values.get(name)

    def sublayer(self, name: str) -> Place:
        return self.sublayers[self._known("sublayer", name, self.sublayers)]

    def head(self, name: str) -> tuple[Place, int]:
        return self.heads[self._known("head", name, self.heads)]

    def _known(self, kind: str, name: str, names: Iterable[str]) -> str:
        if name not in names:
            raise InputError(f"{self.model.name} has no {kind} {name!r}; {suggest(name, names)}")
        return name

    def in_sequence(self, position: Term) -> Term:
        return build.all_of((build.at_most(self.first, position), build.at_most(position, build.LAST)))

    @cached_property
    def _with_values(self) -> Scope:
        """The scope in which `name(p)` is what a value holds at p: false or 0 outside the sequence."""
        p = build.var("p")
        inside = build.minimum(build.maximum(p, self.first), build.LAST)

        def definition(hint: Hint) -> Definition:
            forms = [build.at(form_term(form), inside) for form in hint.forms]
            decoded = {
                "flag": lambda: build.positive(forms[0]),
                "hash": lambda: build.divide(forms[0], forms[1]),
                "symbol": lambda: build.linear(enumerate(forms)),
                "raw": lambda: forms[0],
            }[hint.kind]()
            return Definition(("p",), Typed(build.choose(self.in_sequence(p), decoded, ZERO), hint.kind == "flag"))

        usable = {name: hint for name, hint in self.values.items() if name.isidentifier() and name not in RESERVED}
        return replace(
            self.scope, names={name: definition(hint) for name, hint in usable.items()} | dict(self.scope.names)
        )

    def read(self, text: str, place: str, pair: bool = False) -> Typed:
        """A formula or term in the position i and the round t, and for a pair also in j."""
        return self._with_values.read(text, place, _variables(pair))

    def formula(self, text: str, place: str, pair: bool = False) -> Term:
        return self._with_values.formula(text, place, _variables(pair))

    def meaning(self, hint: Hint, text: str, place: str) -> Term:
        read = self._with_values.formula if hint.kind == "flag" else self._with_values.number
        return read(text, place, _variables(False))

    # When things happen. The step None is the embedding.

    def steps_of(self, place: Place, extent: Extent) -> list[Step | None]:
        block, k = place
        return [Step(block, k, t) for t in (range(1, extent.loops + 1) if block == "loop" else [0])]

    def round_ends(self, extent: Extent) -> list[Step | None]:
        """The step before the first round, and the last of each round."""
        model = self.model
        before = Step("setup", len(model.setup) - 1) if model.setup else None
        return [before, *(self.steps_of(("loop", len(model.loop) - 1), extent) if model.loop else ())]

    def end(self, extent: Extent) -> list[Step | None]:
        return [Step("final", len(self.model.final) - 1)] if self.model.final else self.round_ends(extent)[-1:]

    def last_write(self, channel: str, extent: Extent) -> list[Step | None]:
        """The step after which a channel changes no more."""
        for block, sublayers in reversed(self.model.blocks.items()):
            for k in reversed(range(len(sublayers))):
                if channel in written(sublayers[k]) and (block != "loop" or extent.loops):
                    return [Step(block, k, extent.loops if block == "loop" else 0)]
        return [None]

    def when_there(self, name: str, extent: Extent) -> list[Step | None]:
        """The steps after which a value is as its author means it. For a plain channel that is the end."""
        hint = self.value(name)
        if not self.is_named(name):
            return self.end(extent)
        if hint.state:
            return self.round_ends(extent)
        return [None] if hint.after is None else self.steps_of(self.sublayer(hint.after), extent)


def _variables(pair: bool) -> dict[str, Term]:
    return {"i": POSITION, "t": ROUND} | ({"j": OTHER} if pair else {})


def round_of(step: Step | None, extent: Extent) -> int:
    """The value of t: how many rounds have begun."""
    return 0 if step is None else extent.loops if step.block == "final" else step.round
