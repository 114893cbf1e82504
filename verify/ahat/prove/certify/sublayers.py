"""From the weights to the derived terms: the embedding, the norm, and a sublayer's sum."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ahat.derive import piecewise
from ahat.derive.norm import along_axes, normalise, square_length, squares_to_scale
from ahat.derive.piecewise import Value, leaves
from ahat.derive.ratios import Ratios
from ahat.derive.stream import Stream
from ahat.kernel.exact import Real, reciprocal, sign, sqrt
from ahat.kernel.exact.surd import root
from ahat.kernel.expression import Expression
from ahat.kernel.rules.logic import M, Node, equal, real
from ahat.kernel.rules.runs import I
from ahat.kernel.weights import START, FeedForward, written
from ahat.logic import build
from ahat.logic.terms import Op, Term, subterms
from ahat.prove.certify.book import Instance
from ahat.prove.certify.means import Means
from ahat.prove.certify.setting import Known, Replay, Setting, combined


def embedded(setting: Setting, channel: str) -> Known:
    def proof() -> Iterator[Instance]:
        yield setting.meaning(START.place, f"channel {channel}", I)
        if guess := setting.reals.run.guess:
            yield from setting.reals.certified.written.agrees(guess.appended, {"i": (I, build.POSITION)})
        if expression := setting.run.model.position.get(channel):
            yield from (*needs(setting), *_feature(setting, expression))

    node, value = setting.run.at(START.place, f"channel {channel}", I), setting.reals.run.derivation.embedding[channel]
    return setting.known(f"the embedding of {channel}", node, value, proof)


def _feature(setting: Setting, expression: Expression) -> Iterator[Instance]:
    """A position embedding is derive's quotient, if its whole parts are derive's."""
    reals, words, layout = setting.reals, setting.run.words, setting.reals.run.derivation.layout
    feature, ratios = layout.feature(expression), Ratios({"i": build.POSITION, "N": layout.last, "n": build.LENGTH})
    yield from reals.bounds([feature])
    if feature.whole or feature.op is Op.FEATURE:
        return
    known, at = len(words.needs), {name: reals.node(term) for name, term in ratios.variables.items()}
    own = words.expression(expression.tree, at)
    given = [*words.needs[known:], reals.proper(feature)]
    for part in ast.walk(expression.tree):
        if isinstance(part, ast.Call | ast.BinOp) and (ratio := ratios.of(part))[1] is build.ONE:
            given.append(equal(words.expression(part, at), reals.node(ratio[0])))
    # Derive makes a denominator positive by multiplying with its sign.
    given += (M.Or(equal(reals.node(x), side) for side in (1, -1)) for x in subterms([feature]) if x.op is Op.SIGN)
    yield reals.geometry.fact(equal(own, reals.node(feature)), *given)


def needs(setting: Setting) -> Iterator[Instance]:
    """The model's expressions have values."""
    for expression, need in setting.reals.run.extent.needs:
        if need is not build.TRUE:
            yield setting.fact(f"{expression.text!r} has a value", need)
            yield from setting.reals.whole_bounds([need])


class Sublayer:
    """One run of a sublayer, from what is known of the stream `before` it."""

    def __init__(self, setting: Setting, place: str, before: Mapping[str, Known]) -> None:
        self.setting, self.place, self.before, self.reals = setting, place, before, setting.reals
        self.layer = layer = setting.run.model.sublayers[place]
        self.read = {
            name: combined(form, before, setting.meaning(place, f"read {name}", I)) for name, form in layer.read.items()
        }
        self.z = dict(self.read)
        for group in layer.groups:
            self.z |= self._normalised(group)
        heads = () if isinstance(layer, FeedForward) else layer.heads
        self.heads = [Means(setting, place, k, head, self.z) for k, head in enumerate(heads)]

    def after(self, stream: Stream) -> dict[str, Known]:
        """Of the channels that it writes."""
        setting, place = self.setting, self.place
        return {
            name: setting.known(
                f"what {place} writes to {name}",
                setting.run.at(place, f"channel {name}", I),
                stream[name],
                partial(self._sum, name),
            )
            for name in written(self.layer)
        }

    def _sum(self, channel: str) -> Iterator[Instance]:
        yield from (self.setting.meaning(self.place, f"channel {channel}", I), *self.before[channel].reasons)
        yield from (head.mean(channel) for head in self.heads if channel in head.head.write)
        if not isinstance(self.layer, FeedForward):
            return
        for unit in self.layer.write[channel]:
            own = combined(self.layer.hidden[unit], self.z, self.setting.meaning(self.place, f"unit {unit}", I))
            yield from (*own.reasons, *self.reals.rectified(own.value))

    # The norm

    def _normalised(self, group: Sequence[str]) -> dict[str, Known]:
        setting, place, oracle = self.setting, self.place, Replay(self.setting, self.place)
        entries, length = [self.read[name].value for name in group], sqrt(self.layer.square_length)
        z = [piecewise.scale(length, entry) for entry in normalise(entries, oracle.holds)]
        nodes = [setting.run.at(place, f"normalised {name}", I) for name in group]

        def proof() -> Iterator[Instance]:
            yield from (*map(self.reals.book.meaning, nodes), *(x for name in group for x in self.read[name].reasons))
            yield from self._norm([setting.run.at(place, f"read {name}", I) for name in group], entries, oracle)
            yield from oracle.facts()

        lemma = setting.claim(f"the norm of {place}", M.And(map(self.reals.holds, nodes, z)), proof)
        return {name: setting.because(value, lemma) for name, value in zip(group, z, strict=True)}

    def _norm(self, xs: Sequence[Node], entries: Sequence[Value], oracle: Replay) -> Iterator[Instance]:
        reals, geometry, square = self.reals, self.reals.geometry, self.layer.square_length
        multiples, lengths = along_axes(entries, oracle.holds)
        if piecewise.finite(squares := square_length(entries)):
            yield from self._scaling(xs, entries, squares_to_scale(squares, len(lengths), oracle.holds))
            return
        axes = [piecewise.scale(length, axis) for axis, length in lengths.items()]
        spread = tuple(
            (c * reciprocal(lengths[axis]), [*lengths].index(axis)) if axis in lengths else (0, 0)
            for c, axis in multiples
        )
        for c, m in spread:
            yield from reals.products(build.const(c), axes[m])
        if len(axes) == 1:
            results = tuple(sqrt(square) * c for c, _ in spread)
            yield geometry.sign(
                reals.value(axes[0]), *xs, spread=tuple(c for c, _ in spread), results=results, square=square
            )
            yield from reals.signs(axes[0])
            return
        for row in leaves(piecewise.together(axes)):
            yield from self._direction(xs, row, spread)

    def _scaling(self, xs: Sequence[Node], entries: Sequence[Value], squares: Value) -> Iterator[Instance]:
        """The squared length takes few values, and each gives a constant factor."""
        reals, geometry, square = self.reals, self.reals.geometry, self.layer.square_length
        yield from reals.squares(entries)
        for leaf in leaves(squares):
            if sign(leaf.data):
                factor = build.const(root(leaf.data * (1 / square), -1))
                yield geometry.fact(
                    equal(geometry.inverse_root(geometry.constant(leaf.data * (1 / square))), reals.node(factor))
                )
                yield from (x for entry in entries for x in reals.products(entry, factor))
            else:
                yield "times", real(0), self.setting.run.words.unit(xs, square)[0].arg(1)

    def _direction(
        self, xs: Sequence[Node], row: Sequence[Term], spread: tuple[tuple[Real, int], ...]
    ) -> Iterator[Instance]:
        """In one case of the read, it is a positive multiple of a simpler vector."""
        reals, geometry, square = self.reals, self.reals.geometry, self.layer.square_length
        factor, axes, reasons = reals.along(row)
        nodes = reals.nodes(axes)
        yield from (*reasons, geometry.norm(factor, *xs, *nodes, spread=spread, square=square), geometry.signs(*nodes))
        if all(x.op is Op.CONST for x in axes):
            yield reals.constant_unit(axes)
        elif len(axes) == 2:
            yield geometry.swapped(*nodes)
        for c, m in spread:
            for x in (build.unit(axes)[m], build.ZERO):
                yield from reals.products(build.const(sqrt(square) * c), x)
        yield from (reason for x in axes for reason in reals.signs(x))
