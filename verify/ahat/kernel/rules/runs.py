"""A model's run on any one word, as definitions in the logic. They say what `reference` computes, step for step.

A function's name begins with the model's tag and a place. Its parameters are the rounds of the loops around that place,
outermost first, and then positions.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pysmt.typing import INT, REAL

from ahat.kernel import weights
from ahat.kernel.errors import Undecided
from ahat.kernel.expression import Expression
from ahat.kernel.rules.logic import M, Node, between, choose, equal, less, linear, real, shifted, variable
from ahat.kernel.rules.words import Stream, Words, form_at
from ahat.kernel.weights import END, MASKS, START, FeedForward, Head, Layer, Repeat, Weights, written

I, J, K = map(variable, "ijk")  # noqa: E741


def round_of(loop: str) -> Node:
    return variable(f"round of {loop}")


class Run:
    def __init__(self, words: Words, model: Weights, tag: str, forced: bool = False) -> None:
        """If it is `forced`, each blank is instead the label that the position before `chose`."""
        if model.round or model.generate or any(head.temperature or head.rotary for head in model.heads.values()):
            raise Undecided("the kernel has no rule for decoding, rounding, softmax or rotary positions")
        self.words, self.logic, self.model, self.tag, self.forced = words, words.logic, model, tag, forced
        self.first = M.Int(int(model.bos is None))
        last = linear([(1, words.n), (1, int(model.eos is not None)), (1, self.count(model.padding))])
        self.last = self.logic.define(f"{tag} N", [], last)
        self.count(model.loops)
        self._widths = {head.window: self.count(head.window, 1) for head in model.heads.values() if head.window}
        counts = {place: self.count(repeat.count) for place, repeat in model.repeats.items()}
        self.counts = {place: self.logic.define(self.name(place, "rounds"), [], x) for place, x in counts.items()}
        embedding = self._functions(START.place, "channel", ((name, self._embedded(name)) for name in model.channels))
        # After each place. That of a loop is after `round_of` that loop many rounds.
        self.streams: dict[str, Stream] = {START.place: embedding}
        self.streams[END.place] = self._through(model.tree, embedding)

    def count(self, expression: Expression, least: int = 0) -> Node:
        if (count := self.words.expression(expression.tree, {"n": self.words.n})).get_type() != INT:
            raise Undecided(f"the kernel has no rule for {expression.text!r} as a count; divide with //")
        self.words.needs.append(less(least - 1, count))
        return count

    def has(self, p: Node) -> Node:
        return between(self.first, p, self.last)

    def chose(self, p: Node, k: int) -> Node:
        return equal(self.logic.apply("defined decoding'label", p), k)

    def name(self, place: str, what: str) -> str:
        return f"{self.tag} {place} {what}"

    def rounds(self, place: str) -> list[Node]:
        return list(map(round_of, self.model.nodes[place].around)) if place in self.model.nodes else []

    def at(self, place: str, what: str, *positions: Node) -> Node:
        return self.logic.apply(self.name(place, what), *self.rounds(place), *positions)

    def _define(self, place: str, what: str, positions: Sequence[Node], body: Node) -> Callable[..., Node]:
        self.logic.define(self.name(place, what), [*self.rounds(place), *positions], body)
        return partial(self.at, place, what)

    def _functions(self, place: str, kind: str, bodies: Iterable[tuple[object, Node]]) -> Stream:
        return {str(name): self._define(place, f"{kind} {name}", [I], real(body)) for name, body in bodies}

    def _embedded(self, channel: str) -> Node:
        model, words = self.model, self.words

        def weight(token: str | None) -> object:
            return 0 if token is None else model.embedding.get(token, {}).get(channel, 0)

        blank = weight(model.pad)
        for k, label in enumerate(model.readout if self.forced else ()):
            blank = choose(self.chose(shifted(I, -1), k), weight(label), blank)
        value = choose(equal(I, shifted(words.n, 1)), blank if model.eos is None else weight(model.eos), blank)
        for token in model.alphabet:
            value = choose(words.is_token(token, I), weight(token), value)
        value = choose(equal(I, 0), weight(model.bos), value)
        if channel not in model.position:
            return value
        before = len(words.needs)
        feature = words.expression(model.position[channel].tree, {"i": I, "N": self.last, "n": words.n})
        words.needs[before:] = [M.Implies(self.has(I), need) for need in words.needs[before:]]
        return linear([(1, value), (1, feature)])

    def _through(self, nodes: Iterable[weights.Node], stream: Stream) -> Stream:
        for node in nodes:
            if isinstance(node.item, Repeat):
                stream = self._loop(node, stream)
            else:
                stream = self.streams[node.place] = {**stream, **self._sublayer(node.place, node.item, stream)}
        return stream

    def _loop(self, node: weights.Node, entry: Stream) -> Stream:
        """After t > 0 rounds a channel is what the body makes of the stream after t - 1, and otherwise the entry's."""
        place, t, changing = node.place, round_of(node.place), written(node.item)
        parameters = [*self.rounds(place), t, I]

        def after(rounds: Node) -> Stream:
            return {**entry, **{name: partial(self.at, place, f"channel {name}", rounds) for name in changing}}

        functions = {name: self.name(place, f"channel {name}") for name in changing}
        declared = {name: self.logic.declare(function, parameters, REAL) for name, function in functions.items()}
        end = self._through(node.body, after(shifted(t, -1)))
        for name, function in functions.items():
            value = choose(less(0, t), end[name](I), entry[name](I))
            self.logic.assume(function, parameters, equal(declared[name], value))
        self.streams[place] = after(t)
        return after(self.counts[place])

    def _sublayer(self, place: str, sublayer: Layer, stream: Stream) -> Stream:
        x = self._functions(place, "read", ((name, form_at(form, stream, I)) for name, form in sublayer.read.items()))
        z = dict(x)
        for group in sublayer.groups:
            unit = self.words.unit([x[name](I) for name in group], sublayer.square_length)
            z |= self._functions(place, "normalised", zip(group, unit, strict=True))
        if isinstance(sublayer, FeedForward):
            inputs = ((unit, form_at(form, z, I)) for unit, form in sublayer.hidden.items())
            units = self._functions(place, "unit", ((unit, choose(less(0, y), y, 0)) for unit, y in inputs))
            added = [{name: form_at(form, units, I) for name, form in sublayer.write.items()}]
        else:
            added = [self._head(place, f"heads[{k}]", head, z) for k, head in enumerate(sublayer.heads)]
        sums = {name: [stream[name](I), *(own[name] for own in added if name in own)] for name in written(sublayer)}
        return self._functions(place, "channel", ((name, M.Plus(own)) for name, own in sums.items()))

    def visible(self, head: Head) -> tuple[Node, Node]:
        """The first and last position that i sees."""
        first, last = MASKS[head.mask]
        lo, hi = self.first if first is None else shifted(I, first), self.last if last is None else shifted(I, last)
        if head.window is None:
            return lo, hi
        start, end = (linear([(1, I), (side, self._widths[head.window]), (-side, 1)]) for side in (-1, 1))
        return choose(less(lo, start), start, lo), choose(less(end, hi), end, hi)

    def _head(self, place: str, own: str, head: Head, z: Stream) -> dict[str, Node]:
        """The best positions are the visible ones that no other beats. The mean over no winner is 0."""
        logic, (lo, hi), xs = self.logic, self.visible(head), [*self.rounds(place), I]
        query, key = (
            self._functions(place, f"{own} {side}", enumerate(form_at(form, z, I) for form in forms)).values()
            for side, forms in (("query", head.query), ("key", head.key))
        )
        products = ((1, self.words.times(q(I), k(J))) for q, k in zip(query, key, strict=True))
        score = self._define(place, f"{own} score", [I, J], real(linear(products)))
        self._define(place, f"{own} beaten", [I, J, K], less(score(I, J), score(I, K)))
        beaten, _ = logic.search(self.name(place, f"{own} beaten"), [*xs, J], lo, hi)
        chosen = self._define(place, f"{own} best", [I, J], M.And(between(lo, J, hi), M.Not(beaten)))(I, J)
        if head.ties != "average":
            end = "first" if head.ties == "leftmost" else "last"
            chosen = M.And(chosen, equal(J, logic.search(self.name(place, f"{own} best"), xs, lo, hi, end)[1]))
        wins, means = self._define(place, f"{own} wins", [I, J], chosen), {}
        for name, form in head.write.items():
            self._define(place, f"{own} brings {name}", [I, J], choose(wins(I, J), form_at(form, z, J), real(0)))
            totals = (logic.total(self.name(place, f"{own} {what}"), xs, lo, hi) for what in (f"brings {name}", "wins"))
            means[name] = self._define(place, f"{own} mean {name}", [I], self.words.over(*totals))(I)
        return means
