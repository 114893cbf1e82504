"""A claim's terms, with each probe replaced by what was derived for it."""

from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

from ahat.derive import piecewise
from ahat.derive.attention import attends
from ahat.derive.norm import square_length
from ahat.derive.piecewise import Value, combine, flatten, lift, to_term
from ahat.derive.signs import signed, without_scale
from ahat.derive.stream import Derivation, apply
from ahat.derive.transport import transport
from ahat.derive.walk import Stage
from ahat.kernel.weights import Attention
from ahat.logic import build
from ahat.logic.probes import OTHER, Probe
from ahat.logic.terms import Op, Term

_TESTS: dict[Op, Callable[[Term], Term]] = {Op.POS: build.positive, Op.ZERO: build.is_zero, Op.SIGN: build.sign_of}


def _probes(term: Term) -> bool:
    return term.mentions(Op.PROBE)


def _hash_of(number: Term) -> tuple[Term, ...]:
    """As the hash of two whole terms if it is a fraction, so that it is compared without roots."""
    top, bottom = without_scale([number, build.ONE])
    return build.unit((top, bottom), top.whole and bottom.whole)


class Inspection:
    """One stage of a derivation, as probes see it."""

    def __init__(self, derivation: Derivation, stage: Stage[Any]) -> None:
        self.derivation, self.place, self.oracle = derivation, stage.point.place, stage.frame.holds
        self.stage, self.rounds = stage, stage.rounds
        self.round_start, self.before, self.after = stage.round_start, stage.before, stage.after
        self.value, self.term = cache(self._value), cache(self._term)

    def now(self, term: Term) -> Term:
        """The same as `term`, in the rounds of this stage."""
        return build.bind(self.term(term), self.rounds)

    def _probe(self, probe: Probe) -> Value:
        if probe.kind in ("channel", "start"):
            return (self.after if probe.kind == "channel" else self.round_start)[probe.name]
        sublayer = self.derivation.model.sublayers[self.place]
        if probe.kind == "square":
            return square_length([apply(sublayer.read[name], self.before) for name in sublayer.groups[probe.index]])
        if probe.kind == "key":
            return self.side("key", probe.head)[probe.index]
        return attends(*self.derivation.winners(self.place, probe.head, self.before, self.oracle), OTHER)

    def side(self, side: str, head: int) -> list[Value]:
        """A head's query or key."""
        sublayer = self.derivation.model.sublayers[self.place]
        assert isinstance(sublayer, Attention)
        z = self.derivation.read(self.place, self.before, self.oracle)
        return self.derivation.sides(sublayer.heads[head], z)[side == "key"]

    def _value(self, term: Term) -> Value:
        """A number by cases, so that the derivation's rules apply to it."""
        match term.op:
            case Op.PROBE:
                return self._probe(term.data)
            case Op.ADD:
                return combine(zip(term.data, [build.ONE, *map(self.value, term.args)], strict=True))
            case Op.SWITCH if not term.whole or not _probes(term.args[0]):
                scrutinee, first = self.term(term.args[0]), int(term.args[0].lo)
                if scrutinee.op is Op.CONST:
                    return self.value(term.args[1 + scrutinee.data - first])
                return lift(
                    lambda k, *row: row[k - first], piecewise.cases(scrutinee, int), *map(self.value, term.args[1:])
                )
            case Op.AT | Op.FETCH if not term.whole:
                values = dict(zip(term.data, map(self.term, term.args[1:]), strict=True))
                return transport([self.value(term.args[0])], lambda body: build.bind(body, values, term.op))[0]
            case Op.UNIT if term.args[1:] == (build.ONE,) and not term.args[0].whole:
                return lift(lambda number: _hash_of(number)[term.data[0]], self.value(term.args[0]))
            case Op.QUOT if _probes(term):
                return lift(lambda *pair: build.divide(*without_scale(pair)), *map(self.value, term.args))
            case Op.MUL if len(term.args) == 2 and term.args[0] is term.args[1] and _probes(term):
                return square_length([self.value(term.args[0])])
            case Op.MUL if _probes(term):
                return reduce(partial(lift, build.multiply), map(self.value, term.args))
            case Op.RELU if _probes(term):
                return lift(build.relu, self.value(term.args[0]))
        own = self._rebuild(term)
        return piecewise.cases(own, build.const) if own.boolean else own

    def _term(self, term: Term) -> Term:
        return self._rebuild(term) if term.whole and term.op is not Op.PROBE else to_term(self.value(term))

    def _rebuild(self, term: Term) -> Term:
        if term.op in _TESTS and (_probes(term) or not term.args[0].whole):
            return _TESTS[term.op](flatten(self.value(term.args[0]), signed))
        return build.rebuild(term, [self.term(arg) for arg in term.args]) if _probes(term) else term
