"""The terms by which a claim looks into a run. An engine puts what it has derived in their place."""

from dataclasses import dataclass
from typing import Literal

from ahat.kernel.weights import Form, Value
from ahat.logic import build
from ahat.logic.terms import Op, Term, intern

OTHER = build.var("j", 0)  # the position that i may attend to


@dataclass(frozen=True)
class Probe:
    """Something in the run at position i, at one point.

    channel: the channel `name`. start: the same when the round began. square: the squared length of the read's
    normalised group `index`. key: coordinate `index` of a head's key. wins: whether j is a head's winner.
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


def form_term(form: Form) -> Term:
    return build.linear((weight, Probe("channel", channel).term) for channel, weight in form.items())


def in_sequence(position: Term, first: Term) -> Term:
    return build.all_of((build.at_most(first, position), build.at_most(position, build.LAST)))


def decoding(value: Value, position: Term, first: Term) -> Term:
    """What a value holds at a position: false or 0 outside the sequence."""
    p = build.var("p")
    forms = [build.at(form_term(form), build.minimum(build.maximum(p, first), build.LAST)) for form in value.forms]
    decoded = {
        "flag": lambda: build.positive(forms[0]),
        "hash": lambda: build.divide(forms[0], forms[1]),
        "symbol": lambda: build.linear(enumerate(forms)),
        "raw": lambda: forms[0],
    }[value.kind]()
    return build.bind(build.choose(in_sequence(p, first), decoded, build.ZERO), {"p": position})


def encoding(value: Value, meaning: Term) -> list[Term]:
    """What a value's forms hold when it has a meaning."""
    match value.kind:
        case "flag":
            return [build.linear([(2, meaning)], -1)]
        case "hash":
            return list(build.unit((meaning, build.ONE), meaning.whole))
        case "symbol":
            size = len(value.labels)
            code = build.const(size)
            for k in range(size):
                code = build.choose(build.equal(meaning, build.const(k)), build.const(k), code)
            return [build.switch(code, [build.const(int(x == k)) for x in code.outcomes]) for k in range(size)]
    return [meaning]
