"""The residual stream as terms, one sublayer at a time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from math import inf
from typing import Any, TypeVar

from ahat.derive import piecewise
from ahat.derive.attention import gather, soften
from ahat.derive.layout import Layout
from ahat.derive.norm import normalise, sign_of
from ahat.derive.piecewise import Oracle, TooManyCases, Value, combine, lift
from ahat.derive.rounding import merely_scaled, rounded
from ahat.derive.transport import transport
from ahat.derive.wide import MOST_ROWS, wide_table
from ahat.derive.winners import Selection, Winners
from ahat.errors import Undecided
from ahat.kernel.exact import sign, sqrt, whole_if_possible
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import Attention, Extent, FeedForward, Form, Head, Layer, written
from ahat.logic import build
from ahat.logic.terms import Op, Term, made_for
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

    def __init__(self, model: Transformer, extent: Extent | None = None, certifiable: bool = False) -> None:
        """The grid, windows and temperatures are those of the `extent`. Without one there are only constant windows.

        If it is to be `certifiable`, it keeps to the rules for which steps can be written.
        """
        self.model, self.layout, self._extent = model, Layout(model), extent
        self.certifiable = certifiable
        self._siblings: dict[Hashable, Derivation] = {}
        self._derived: dict[Hashable, list[tuple[dict[Term, bool], Any]]] = {}
        self._touched = {
            place: [*dict.fromkeys(name for form in sublayer.read.values() for name in form), *written(sublayer)]
            for place, sublayer in model.sublayers.items()
        }

    def at(self, extent: Extent) -> "Derivation":
        """The derivation that is right at a length. Lengths share one where they can."""
        key = extent.grid, self.model.head_settings(extent.n)
        if key != (None, ()) and key not in self._siblings:
            self._siblings[key] = Derivation(self.model, extent)
        return self._siblings.get(key, self)

    @cached_property
    def _setting(self) -> tuple[int, Grid | None]:
        if self._extent is not None:
            return self._extent.n, self._extent.grid
        heads = self.model.heads.values()
        growing = any(own.window and own.window.constant is None for own in heads)
        if self.model.round or growing or any(own.temperature or own.rotary for own in heads):
            raise Undecided(
                "rounding, softmax, rotary positions and a window that grows are proved one length at a time"
            )
        return 0, None

    def _rounded(self, values: Stream) -> Stream:
        grid = self._setting[1]
        return {name: rounded(value, grid) for name, value in values.items()} if grid else values

    @cached_property
    def embedding(self) -> Stream:
        return self._rounded(self.layout.embedding())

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
        """The vector z that a sublayer reads. On a grid it may lack entries that nothing uses."""
        sublayer = self.model.sublayers[place]
        key = "read", self._key(place, stream)
        return self._remember(key, partial(_read, sublayer, stream, self._setting[1]), oracle)

    def winners(self, place: str, number: int, stream: Stream, oracle: Oracle) -> tuple[Selection, Winners]:
        sublayer = self.model.sublayers[place]
        assert isinstance(sublayer, Attention)
        return self.select(sublayer.heads[number], self.read(place, stream, oracle), oracle)

    def select(self, head: Head, z: Stream, oracle: Oracle) -> tuple[Selection, Winners]:
        selection = self._selection(head, oracle)
        return selection, selection.winners(*self.sides(head, z), head.ties)

    def _selection(self, head: Head, oracle: Oracle) -> Selection:
        n, grid = self._setting
        return Selection(self.layout, head.view(n), oracle, grid, self.certifiable)

    def sides(self, head: Head, z: Stream) -> tuple[list[Value], list[Value]]:
        """A head's query and key."""
        query, key = (
            self.layout.turned([apply(form, z) for form in own], head.rotary) for own in (head.query, head.key)
        )
        return query, key

    def advance(self, place: str, stream: Stream, oracle: Oracle) -> Stream:
        """The stream after a sublayer."""
        sublayer = self.model.sublayers[place]

        def rule(ask: Oracle) -> Stream:
            z = self.read(place, stream, ask)
            deltas: list[Stream]
            before, channels, grid = stream, written(sublayer), self._setting[1]
            if isinstance(sublayer, FeedForward) and (table := wide_table(sublayer, z, {} if grid else stream)):
                deltas, before = [table.values], {x: value for x, value in stream.items() if x not in table.summed}
            elif isinstance(sublayer, FeedForward):
                units = {unit: lift(build.relu, apply(form, z)) for unit, form in sublayer.hidden.items()}
                deltas = [{channel: apply(form, units) for channel, form in sublayer.write.items()}]
                if not self.model.nodes[place].around:
                    deltas = [_condensed(deltas[0])]
            else:
                deltas = [made_for(head)(self._attend)(head, z, ask) for head in sublayer.heads]
            after = _added(channels, [before, self._rounded(_added(channels, deltas))] if grid else [before, *deltas])
            # A sum of multiples of 2^-bits is one too.
            return self._rounded(after) if grid and grid.floating else after

        with made_for(sublayer):
            return {**stream, **self._remember(self._key(place, stream), rule, oracle)}

    def _attend(self, head: Head, z: Stream, oracle: Oracle) -> Stream:
        values = [apply(form, z) for form in head.write.values()]
        selection, sides = self._selection(head, oracle), self.sides(head, z)
        sharpness = head.sharpness(self._setting[0])
        if sharpness is not None and (deciding := selection.deciding(*sides))[0]:
            return dict(zip(head.write, (soften(selection, sharpness, *deciding, x) for x in values), strict=True))
        winners = selection.winners(*sides, head.ties if sharpness is None else "average")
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


def _added(channels: Sequence[str], parts: Sequence[Stream]) -> Stream:
    return {channel: combine((1, part[channel]) for part in parts if channel in part) for channel in channels}


def _condensed(values: Stream) -> Stream:
    """Large tables start afresh from one test, or a long formula would have exponentially many cases."""
    tables = {channel: value for channel, value in values.items() if piecewise.finite(value)}
    if not any(map(piecewise.is_large, tables.values())):
        return values
    return {**values, **dict(zip(tables, transport(list(tables.values()), lambda term: term), strict=True))}


def _read(sublayer: Layer, stream: Stream, grid: Grid | None, oracle: Oracle) -> Stream:
    z = {name: apply(form, stream) for name, form in sublayer.read.items()}
    length, exact, used = sqrt(sublayer.square_length), dict[str, Value](), _used(sublayer)
    for group in sublayer.groups:
        exact |= merely_scaled(sublayer, {name: z[name] for name in group}, grid, oracle) if grid else {}
        if grid and used.intersection(group) <= exact.keys():
            z = {name: value for name, value in z.items() if name not in group}
        else:
            unit = normalise([z[name] for name in group], oracle)
            z.update((name, piecewise.scale(length, entry)) for name, entry in zip(group, unit, strict=True))
    return {name: rounded(value, grid) for name, value in z.items()} | exact if grid else z


def _used(sublayer: Layer) -> set[str]:
    """The entries of z that anything reads."""
    if isinstance(sublayer, FeedForward):
        return {name for form in sublayer.hidden.values() for name in form}
    assert isinstance(sublayer, Attention)
    return {name for own in sublayer.heads for form in (*own.query, *own.key, *own.write.values()) for name in form}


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
