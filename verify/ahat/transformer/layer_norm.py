"""Layer norm with gain, bias and ε, as a read under the unit norm.

On d entries, (x - μ)/√(σ² + ε) is √d times the unit vector of x - μ beside constants whose squares add up to dε.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import isqrt
from typing import NamedTuple, TypeVar

from flint import fmpq

from ahat.errors import InputError
from ahat.kernel.weights import FeedForward, Form, Layer
from ahat.transformer.document import Node

Weight = int | float | Fraction | fmpq
L = TypeVar("L", bound=Layer)


class LayerNorm(NamedTuple):
    """For each entry a gain and a bias; and the constants that stand for ε in the normalised list."""

    gains: list[fmpq]
    biases: list[fmpq]
    constants: list[fmpq]

    @staticmethod
    def of(
        width: int, gain: Weight | Sequence[Weight], bias: Weight | Sequence[Weight], epsilon: Weight
    ) -> "LayerNorm":
        def each(given: Weight | Sequence[Weight], name: str) -> list[fmpq]:
            weights = given if isinstance(given, Sequence) and not isinstance(given, str) else [given] * width
            if len(weights) != width:
                raise InputError(f"{name}: give one number, or one for each of the {width} entries")
            return [Node(str(weight), name).rational() for weight in weights]

        if not width:
            raise InputError("a layer norm needs at least one entry")
        if (added := Node(str(epsilon), "epsilon").rational() * width) < 0:
            raise InputError(f"epsilon is 0 or more, not {epsilon}")
        roots = as_squares(int(added.p * added.q))
        return LayerNorm(each(gain, "gain"), each(bias, "bias"), [fmpq(root, added.q) for root in roots])


def as_squares(number: int) -> list[int]:
    """A few integers whose squares add up to this one, the largest first."""
    roots = []
    while number:
        roots.append(isqrt(number))
        number -= roots[-1] ** 2
    return roots


def layer_norm(
    sublayer: L,
    one: str,
    *,
    gain: Weight | Sequence[Weight] = 1,
    bias: Weight | Sequence[Weight] = 0,
    epsilon: Weight = 0,
    centred: bool = True,
) -> L:
    """The sublayer with a layer norm over its whole read, in place of its own norm. Without `centred` it is RMS norm.

    `one` names a channel that holds 1 at every position.
    """
    names = list(sublayer.read)
    norm = LayerNorm.of(len(names), gain, bias, epsilon)
    fresh = (name for k in count() if (name := f"norm.{k}") not in names)
    mean = _combined(dict.fromkeys(names, fmpq(int(centred), len(names))), sublayer.read)
    read = {
        name: _combined({"x": fmpq(1), "mean": fmpq(-1)}, {"x": x, "mean": mean}) for name, x in sublayer.read.items()
    }
    read |= {next(fresh): {one: constant} for constant in norm.constants}
    group, constant = tuple(read), next(fresh)
    if any(norm.biases):
        read[constant] = {one: fmpq(1)}
    entries = {name: {name: g, constant: b} for name, g, b in zip(names, norm.gains, norm.biases, strict=True)}

    def each(forms: Mapping[str, Form]) -> dict[str, Form]:
        return {name: _combined(form, entries) for name, form in forms.items()}

    changed: Layer = sublayer
    if isinstance(changed, FeedForward):
        changed = replace(changed, hidden=each(changed.hidden))
    else:
        sides = [[tuple(_combined(x, entries) for x in side) for side in (own.query, own.key)] for own in changed.heads]
        pairs = zip(changed.heads, sides, strict=True)
        changed = replace(changed, heads=tuple(replace(h, query=q, key=k, write=each(h.write)) for h, (q, k) in pairs))
    return replace(changed, read=read, norm=(group,), square_length=fmpq(len(names)))  # type: ignore[return-value]


def _combined(weights: Form, forms: Mapping[str, Form]) -> dict[str, fmpq]:
    sums: dict[str, fmpq] = {}
    for name, weight in weights.items():
        if name not in forms:
            raise InputError(f"the sublayer uses {name!r}, which is not in its read")
        for inner, factor in forms[name].items():
            sums[inner] = sums.get(inner, fmpq(0)) + weight * factor
    return {name: weight for name, weight in sums.items() if weight}
