"""A transformer: weights with a name and the author's hints."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from ahat.display import Displayed
from ahat.errors import InputError, authors_code
from ahat.expressions.intervals import doubtful
from ahat.kernel.weights import Extent, Weights
from ahat.transformer.hints import Hints


@dataclass(frozen=True, kw_only=True)
class Transformer(Weights, Displayed):
    name: str = "model"
    hints: Hints = field(default_factory=Hints)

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
