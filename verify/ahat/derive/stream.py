"""The residual stream as terms, one sublayer at a time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf
from typing import Any, TypeVar

from ahat.derive import piecewise
from ahat.derive.attention import gather
from ahat.derive.grid import MOST_ROWS, on_a_grid
from ahat.derive.layout import Layout
from ahat.derive.norm import normalise, sign_of
from ahat.derive.piecewise import Oracle, TooManyCases, Value, combine, lift
from ahat.derive.transport import transport
from ahat.derive.winners import Selection, Winners
from ahat.kernel.exact import sign, sqrt, whole_if_possible
from ahat.kernel.weights import Attention, FeedForward, Form, Head, Layer, written
from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.transformer.model import Transformer

Stream = Mapping[str, Value]
R = TypeVar("R")


def apply(form: Form, values: Stream) -> Value:
    return combine((whole_if_possible(weight), values[name]) for name, weight in form.items())


class Derivation:
    """A model's terms.

    Some rules have side conditions, such as "this head has one winner". They ask an oracle, which is the engine that
    will use the terms, so the terms are right for the words that the engine has in hand: a batch, or all of one length.
    """

    def __init__(self, model: Transformer) -> None:
        self.model, self.layout = model, Layout(model)
        self.embedding: Stream = self.layout.embedding()
        self._derived: dict[Hashable, list[tuple[dict[Term, bool], Any]]] = {}
        self._touched = {
            place: [*dict.fromkeys(name for form in sublayer.read.values() for name in form), *written(sublayer)]
            for place, sublayer in model.sublayers.items()
        }

    def _remember(self, key: Hashable, rule: Callable[[Oracle], R], oracle: Oracle) -> R:
        """A rule's result, which is derived again only if the oracle answers differently."""
        for answers, result in self._derived.setdefault(key, []):
            if all(oracle(fact) == answer for fact, answer in answers.items()):
                return result  # type: ignore[no-any-return]
        answers = {}

        def ask(fact: Term) -> bool:
            if fact.op is Op.CONST:
                return fact is build.TRUE
            if fact not in answers:
                answers[fact] = oracle(fact)
            return answers[fact]

        result = rule(ask)
        self._derived[key].append((answers, result))
        return result

    def _key(self, place: str, stream: Stream) -> Hashable:
        return place, *(stream[name] for name in self._touched[place])

    def read(self, place: str, stream: Stream, oracle: Oracle) -> Stream:
        """The vector z that a sublayer reads."""
        sublayer = self.model.sublayers[place]
        return self._remember(("read", self._key(place, stream)), lambda ask: _read(sublayer, stream, ask), oracle)

    def winners(self, place: str, number: int, stream: Stream, oracle: Oracle) -> tuple[Selection, Winners]:
        sublayer = self.model.sublayers[place]
        assert isinstance(sublayer, Attention)
        return self.select(sublayer.heads[number], self.read(place, stream, oracle), oracle)

    def select(self, head: Head, z: Stream, oracle: Oracle) -> tuple[Selection, Winners]:
        selection = Selection(self.layout, head.mask, oracle)
        query, key = ([apply(form, z) for form in forms] for forms in (head.query, head.key))
        return selection, selection.winners(query, key, head.ties)

    def advance(self, place: str, stream: Stream, oracle: Oracle) -> Stream:
        """The stream after a sublayer."""
        sublayer = self.model.sublayers[place]

        def rule(ask: Oracle) -> Stream:
            z = self.read(place, stream, ask)
            deltas: list[Stream]
            if isinstance(sublayer, FeedForward) and (table := on_a_grid(sublayer, z)):
                deltas = [table]
            elif isinstance(sublayer, FeedForward):
                units = {unit: lift(build.relu, apply(form, z)) for unit, form in sublayer.hidden.items()}
                deltas = [{channel: apply(form, units) for channel, form in sublayer.write.items()}]
                if not self.model.nodes[place].around:
                    deltas = [_condensed(deltas[0])]
            else:
                deltas = [self._attend(head, z, ask) for head in sublayer.heads]
            return {
                channel: combine((1, part[channel]) for part in (stream, *deltas) if channel in part)
                for channel in written(sublayer)
            }

        return {**stream, **self._remember(self._key(place, stream), rule, oracle)}

    def _attend(self, head: Head, z: Stream, oracle: Oracle) -> Stream:
        values = [apply(form, z) for form in head.write.values()]
        selection, winners = self.select(head, z, oracle)
        try:
            means = gather(selection, winners, values)
        except TooManyCases:
            means = gather(selection, winners, [piecewise.to_term(value) for value in values])
        return dict(zip(head.write, means, strict=True))

    def carry(self, loop: str, entry: Stream, stream: Stream) -> tuple[Stream, dict[Term, Term]]:
        """The stream after a round, with what differs from the loop's `entry` behind slots; and each slot's term.

        The slots hide how the values came about, so that a later round's terms are those of an earlier one.
        The entry has no clock or slot of this loop or of one inside it. So no term that is left in the open changes its
        value with the round, whichever channels a sublayer or a hint has touched.
        """
        changed = {channel: value for channel, value in stream.items() if value is not entry[channel]}

        def rule(_: Oracle) -> tuple[Stream, dict[Term, Term]]:
            slots: dict[Term, Term] = {}

            def move(term: Term) -> Term:
                if term.op is not Op.CONST and term not in slots:
                    few = term.whole and term.hi - term.lo < MOST_ROWS
                    lo, hi = (term.lo, term.hi) if few else (min(term.lo, 1) if term.lo >= 0 else -inf, inf)
                    slots[term] = build.slot(loop, len(slots), term.whole, lo, hi)
                return slots.get(term, term)

            carried = transport(list(changed.values()), move)
            return dict(zip(changed, carried, strict=True)), {slot: term for term, slot in slots.items()}

        carried, slots = self._remember(("carry", loop, *changed.items()), rule, lambda _: False)
        return {**stream, **carried}, slots

    def label(self, stream: Stream) -> Term:
        """The index of the output's label at position i, or the number of labels if there is a tie."""
        forms = self.model.readout.values()
        key = "label", *(stream[name] for form in forms for name in form)
        return self._remember(key, lambda _: _label([apply(form, stream) for form in forms]), lambda _: False)


def _condensed(values: Stream) -> Stream:
    """Large tables start afresh from one test, or a long formula would have exponentially many cases."""
    tables = {channel: value for channel, value in values.items() if piecewise.finite(value)}
    if not any(map(piecewise.is_large, tables.values())):
        return values
    return {**values, **dict(zip(tables, transport(list(tables.values()), lambda term: term), strict=True))}


def _read(sublayer: Layer, stream: Stream, oracle: Oracle) -> Stream:
    z = {name: apply(form, stream) for name, form in sublayer.read.items()}
    length = sqrt(sublayer.square_length)
    for group in sublayer.groups:
        unit = normalise([z[name] for name in group], oracle)
        z.update((name, piecewise.scale(length, entry)) for name, entry in zip(group, unit, strict=True))
    return z


def _label(scores: Sequence[Value]) -> Term:
    def constant_label(*row: Term) -> Term:
        best = 0
        for k in range(len(row)):
            best = k if sign(row[k].data - row[best].data) > 0 else best
        tied = sum(not sign(x.data - row[best].data) for x in row) != 1
        return build.const(len(row) if tied else best)

    try:
        if all(map(piecewise.finite, scores)):
            return piecewise.to_term(lift(constant_label, *scores))
    except TooManyCases:
        pass
    label = build.const(len(scores))
    for k, score in enumerate(scores):
        leads = [sign_of(combine([(1, score), (-1, other)])) for m, other in enumerate(scores) if m != k]
        label = build.choose(build.all_of(map(build.positive, leads)), build.const(k), label)
    return label
