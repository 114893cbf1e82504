"""Linear forms, and reads through which they pass unchanged."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import isqrt
from typing import NamedTuple

from flint import fmpq

from ahat import Attention, FeedForward, Form, Head, Layer, Mask, Ties, ballast


class Sum(dict[str, fmpq]):
    """A form that can be added and scaled."""

    @staticmethod
    def of(name: str) -> Sum:
        return Sum({name: fmpq(1)})

    def __add__(self, other: Form) -> Sum:
        return total([self, other])

    def __sub__(self, other: Form) -> Sum:
        return self + -Sum(other)

    def __neg__(self) -> Sum:
        return self * -1

    def __mul__(self, factor: int | fmpq) -> Sum:
        return Sum({name: weight * factor for name, weight in self.items() if weight * factor})


Vector = Sequence[Sum]
Score = list[tuple[Sum, Sum]]  # pairs of query and key


def total(forms: Iterable[Form]) -> Sum:
    sums: dict[str, fmpq] = {}
    for form in forms:
        for name, weight in form.items():
            sums[name] = sums.get(name, 0) + weight
    return Sum({name: weight for name, weight in sums.items() if weight})


def substitute(form: Form, meanings: Mapping[str, Sum]) -> Sum:
    return total(meanings[name] * weight for name, weight in form.items())


def rewritten(sublayer: Layer, entries: Mapping[str, Sum]) -> Layer:
    """With these forms in place of the entries of its read, wherever it uses them."""

    def each(forms: Mapping[str, Form]) -> dict[str, Form]:
        return {name: substitute(form, entries) for name, form in forms.items()}

    def attending(own: Head) -> Head:
        query, key = (tuple(substitute(form, entries) for form in forms) for forms in (own.query, own.key))
        return replace(own, query=query, key=key, write=each(own.write))

    if isinstance(sublayer, FeedForward):
        return replace(sublayer, hidden=each(sublayer.hidden))
    return replace(sublayer, heads=tuple(map(attending, sublayer.heads)))


def match(query: Vector, key: Vector, weight: int | fmpq = 1) -> Score:
    return [(q * weight, k) for q, k in zip(query, key, strict=True)]


def head(
    name: str | None, score: Score, write: Mapping[str, Form], ties: Ties = "average", mask: Mask = "causal"
) -> Head:
    pairs = [(query, key) for query, key in score if query and key]
    query, key = tuple(q for q, _ in pairs), tuple(k for _, k in pairs)
    return Head(name=name, query=query, key=key, write=write, mask=mask, ties=ties)


def carrying(write: Mapping[str, Sum]) -> tuple[dict[str, Form], dict[str, Form]]:
    """Hidden units and their output for a linear map: x = ReLU(x) - ReLU(-x)."""
    hidden: dict[str, Form] = {}
    for channel, form in write.items():
        hidden |= {f"{channel}+": form, f"{channel}-": -form}
    return hidden, {channel: Sum.of(f"{channel}+") - Sum.of(f"{channel}-") for channel in write}


def unused(name: str, taken: Collection[str | None]) -> str:
    return next(primed for k in count() if (primed := name + "'" * k) not in taken)


def has_one_norm(sublayer: Layer) -> bool:
    entries = {name for name, form in sublayer.read.items() if any(form.values())}
    return not entries or any(entries <= set(group) for group in sublayer.groups)


def roots(square: int) -> list[int]:
    """A few whole numbers whose squares add up to this."""
    return [isqrt(square), *roots(square - isqrt(square) ** 2)] if square else []


def rational_length(sublayer: Layer) -> fmpq | None:
    """The length to which it normalises, unless that is irrational."""
    return _root(sublayer.square_length)


def _root(square: fmpq) -> fmpq | None:
    product = square.p * square.q
    return fmpq(product.isqrt(), square.q) if product.is_square() else None


class Sized(NamedTuple):
    """A vector with the same length at every position."""

    entries: Vector
    length: fmpq


class Read:
    """Vectors and 0/1 flags, with constants that bring their length to a number that the sublayer undoes.

    `self[name]` is then √gain times the vector or flag of that name, at every position. A vector has length 1, unless
    it is `Sized`. If √gain is rational, the constants are a ballast, so that rounding leaves the entries alone.
    """

    ballasted = True

    def __init__(self, one: Sum, gain: fmpq | int = 1, **parts: Sized | Vector | Sum) -> None:
        self.forms: dict[str, Form] = {}
        gain, constants = fmpq(gain), list[int | fmpq]()
        sizes = {name: part.length if isinstance(part, Sized) else fmpq(1) for name, part in parts.items()}
        if self.ballasted and (scale := _root(gain)):
            large, length = ballast(1 + sum(size * size for size in sizes.values()))
            constants, self.square_length, sizes = [1, large], length * length, dict.fromkeys(parts, fmpq(1))
        else:
            # The read's own length supplies the root, so that all the model's norms have rational lengths.
            radicand = 1 if _root(gain) else int(gain.p * gain.q)
            square = next(radicand * k * k for k in count(1) if radicand * k * k > len(parts))
            scale, self.square_length = fmpq(isqrt(int(square * gain.p * gain.q)), gain.q), fmpq(1)
            constants += roots(square - len(parts))
        self.one = self._entries("one", [one * c for c in constants])[0] * (scale / constants[0])
        self._parts: dict[str, Vector] = {}
        for name, part in parts.items():
            if isinstance(part, Sum):
                self._parts[name] = [(self._entries(name, [part * 2 - one])[0] * scale + self.one) * fmpq(1, 2)]
            else:
                vector = [x * (1 / sizes[name]) for x in (part.entries if isinstance(part, Sized) else part)]
                self._parts[name] = [entry * (scale * sizes[name]) for entry in self._entries(name, vector)]

    def _entries(self, name: str, forms: Vector) -> Vector:
        names = [name if len(forms) == 1 else f"{name}.{k}" for k in range(len(forms))]
        self.forms |= zip(names, forms, strict=True)
        return [Sum.of(entry) for entry in names]

    def __getitem__(self, name: str) -> Vector:
        return self._parts[name]

    def flag(self, name: str) -> Sum:
        return self._parts[name][0]

    def attention(self, name: str, *heads: Head) -> Attention:
        return Attention(name=name, read=self.forms, square_length=self.square_length, heads=heads)

    def feed_forward(self, name: str, hidden: Mapping[str, Form], write: Mapping[str, Form]) -> FeedForward:
        return FeedForward(name=name, read=self.forms, square_length=self.square_length, hidden=hidden, write=write)
