"""A transformer: weights with a name and the author's hints."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self, runtime_checkable

from ahat.display import Displayed
from ahat.errors import InputError, authors_code
from ahat.expressions.intervals import doubtful
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Attention, Extent, GridKind, Item, Repeat, Rounding, Weights
from ahat.transformer.document import as_expression
from ahat.transformer.hints import Hints


@dataclass(frozen=True, kw_only=True)
class Transformer(Weights, Displayed):
    name: str = "model"
    hints: Hints = field(default_factory=Hints)

    def rounded(self, bits: str | int, grid: GridKind = "fixed") -> Self:
        """The same weights on a grid. `bits` is an expression in n."""
        return replace(self, round=Rounding(bits=Expression(str(bits), ("n",), "bits"), grid=grid))

    def softened(self, temperature: object) -> Self:
        """The same weights with softmax in every head. `temperature` is a number or an expression in n."""
        own = Expression(as_expression(temperature, "temperature"), ("n",), "temperature")

        def changed(item: Item) -> Item:
            if isinstance(item, Attention):
                return replace(item, heads=tuple(replace(head, temperature=own) for head in item.heads))
            return replace(item, body=tuple(map(changed, item.body))) if isinstance(item, Repeat) else item

        setup, loop, final = (tuple(map(changed, block)) for block in (self.setup, self.loop, self.final))
        return replace(self, setup=setup, loop=loop, final=final)

    def refuse_decoding(self, what: str) -> None:
        if self.generate:
            raise InputError(f"generate: {self.name} decodes, and {what} takes only a model that runs once")

    def check_positions(self, extent: Extent) -> None:
        """Raises if a position embedding has no value somewhere, even at a position that nothing reads."""
        for expression in self.position.values():
            for i in doubtful(expression, "i", extent.positions, N=extent.last, n=extent.n):
                expression.value(i=i, N=extent.last, n=extent.n)


@runtime_checkable
class Buildable(Protocol):
    def build(self) -> Transformer: ...


Model = Transformer | Buildable


def weights(model: Model) -> Transformer:
    if not isinstance(model, Transformer | Buildable):
        raise InputError(f"a model is a construction or what ahat.load returns, not {type(model).__name__}")
    with authors_code():
        return model if isinstance(model, Transformer) else model.build()
