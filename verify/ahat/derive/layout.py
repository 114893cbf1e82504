"""Where the special tokens stand, what a mask shows, and what the embedding holds."""

import ast
from collections.abc import Sequence

from ahat.derive import piecewise
from ahat.derive.piecewise import Value
from ahat.derive.ratios import NotARatio, Ratios
from ahat.kernel.exact import whole_if_possible
from ahat.kernel.expression import Expression
from ahat.kernel.weights import View, offsets
from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, POSITION, ZERO
from ahat.logic.pointwise import apply
from ahat.logic.probes import in_sequence
from ahat.logic.terms import POINTWISE, Op, Term
from ahat.transformer.model import Transformer


def is_strict(view: View) -> bool:
    """Whether a position does not see itself, and so may see nothing."""
    first, last = offsets(view)
    return (first or 0) > 0 or (last or 0) < 0


def appended(model: Transformer) -> Term:
    """What decoding has put at position i: a label's index, or the number of labels for a blank. An engine gives it."""
    return build.slot("generate", 0, True, 0, len(model.readout))


class Layout:
    """The sequence is a row of regions: start, input, end and padding, as far as the model has them.

    Generated tokens share the last region with the padding.
    """

    def __init__(self, model: Transformer) -> None:
        self.model = model
        self.appended = appended(model)  # a prover for every length puts its guess here
        self.first = ZERO if model.bos is not None else ONE
        end = build.add(LENGTH, build.const(int(model.eos is not None)))
        padded = model.padding.constant != 0 or model.generate is not None
        self.last = build.LAST if padded else end
        # Each region's special token (the input has none), and its last position.
        regions = [(model.bos, ZERO, model.bos is not None), (None, LENGTH, True)]
        regions += [(model.eos, end, model.eos is not None), (model.pad, self.last, padded)]
        self.tokens = [token for token, _, present in regions if present]
        self.ends = [last for _, last, present in regions if present]
        self.input_region = int(model.bos is not None)
        self.region = build.add(*(build.less(last, POSITION) for last in self.ends[:-1]))
        if len(self.ends) > 2:  # the sum has the right values, but rules would take it apart
            self.region = build.pointwise(Op.SWITCH, [self.region, *map(build.const, range(len(self.ends)))])

    def visible(self, view: View) -> tuple[Term, Term]:
        """The first and last position that i sees."""
        first, last = (None if offset is None else build.add(POSITION, build.const(offset)) for offset in offsets(view))
        if first and last:
            return build.maximum(first, self.first), build.minimum(last, self.last)
        return first or self.first, last or self.last

    def sees(self, view: View) -> Term:
        """Whether i sees any position."""
        return build.at_most(*self.visible(view)) if is_strict(view) else build.TRUE

    def has(self, position: Term) -> Term:
        return in_sequence(position, self.first)

    def clamp(self, position: Term, view: View = "none") -> Term:
        """The nearest visible position. It is in the sequence even where nothing is visible."""
        lo, hi = self.visible(view)
        nearest = build.minimum(build.maximum(position, lo), hi)
        return self.clamp(nearest) if is_strict(view) else nearest

    def total(self, selector: Term, value: Term) -> Term:
        """The sum over a selector's winners, in closed form if it only counts regions."""
        term = build.total_over(selector, value)
        if (weights := self.by_region(term)) is None:
            return term
        return build.linear((w, self._count(region, selector.data)) for region, w in enumerate(weights))

    def by_region(self, total: Term) -> list[int] | None:
        """What a total adds for a visible position of each region, if that is all that matters."""
        if total.op is not Op.TOTAL or total.args[0].args:
            return None
        weights = [self._in_region(total.args[1], region) for region in range(len(self.ends))]
        return None if None in weights else [w or 0 for w in weights]

    def _in_region(self, term: Term, region: int) -> int | None:
        """The value throughout a region, if it is whole and plainly depends on the region alone."""
        if term is self.region:
            return region
        if term.op is Op.CONST and term.whole:
            return int(term.data)
        if term.op not in POINTWISE or term.dynamic or not term.whole:
            return None
        values = []
        for arg in term.args:
            values.append(self._in_region(arg, region))
            if values[-1] is None:
                return None
        return apply(term, values)  # type: ignore[return-value]

    def _count(self, region: int, view: View) -> Term:
        """How many positions of a region i sees."""

        def up_to(position: Term) -> Term:
            ends = [build.subtract(self.first, ONE), *self.ends]
            reached = [ends[0], *(build.minimum(position, end) for end in ends[1:-1]), position]
            return build.subtract(reached[region + 1], reached[region])

        lo, hi = self.visible(view)
        sizes = [
            build.subtract(b, a) for a, b in zip([build.subtract(self.first, ONE), *self.ends], self.ends, strict=False)
        ]
        before = ZERO if lo is self.first else up_to(build.subtract(lo, ONE))
        return build.subtract(sizes[region] if hi is self.last else up_to(hi), before)

    def embedding(self) -> dict[str, Value]:
        model = self.model
        tokens = piecewise.lift(
            lambda region, letter: letter if region == self.input_region else self.tokens[region],
            piecewise.cases(self.region, int),
            piecewise.cases(build.letter(POSITION, len(model.alphabet)), lambda k: (*model.alphabet, None)[k]),
        )
        if model.generate:
            tokens = piecewise.lift(
                lambda region, given, own: own if region == len(self.ends) - 1 else given,
                piecewise.cases(self.region, int),
                tokens,
                piecewise.cases(self.appended, self._appended_token),
            )

        def channel(name: str) -> Value:
            feature = self.feature(model.position[name]) if name in model.position else ZERO
            return piecewise.lift(
                lambda token: build.linear(
                    [(1, feature)], whole_if_possible(model.embedding.get(token, {}).get(name, 0))
                ),
                tokens,
            )

        return {name: channel(name) for name in model.channels}

    def _appended_token(self, index: int) -> str | None:
        """An index that cannot occur stands for a token that can, which spares the rules its case."""
        model = self.model
        going = [label for label in model.readout if model.answer(label) is None]
        token = [*model.readout, None][index]
        if token is None and model.padding.constant != 0:
            return model.pad
        return token if token in going else next(iter(going), None)

    def turned(self, vector: Sequence[Value], angles: Sequence[Expression]) -> list[Value]:
        """A query or a key under rotary positions."""
        result = list(vector)
        for k, angle in enumerate(angles):
            texts = (f"{function}(i*({ast.unparse(angle.tree)}))" for function in ("cos", "sin"))
            turn = [self.feature(Expression(text, ("i", "n"), angle.place)) for text in texts]
            (xc, xs), (yc, ys) = (
                [piecewise.lift(build.multiply, x, t) for t in turn] for x in vector[2 * k : 2 * k + 2]
            )
            result[2 * k : 2 * k + 2] = piecewise.combine([(1, xc), (-1, ys)]), piecewise.combine([(1, xs), (1, yc)])
        return result

    def feature(self, expression: Expression) -> Term:
        try:
            return build.quotient(*Ratios({"i": POSITION, "N": self.last, "n": LENGTH}).of(expression.tree))
        except NotARatio:
            varies = any(isinstance(node, ast.Name) and node.id == "i" for node in ast.walk(expression.tree))
            return build.pointwise(Op.FEATURE, (POSITION if varies else ZERO, self.last, LENGTH), expression)
