"""A vector made of flags and hashes, taken apart into a finite class and one number for each hash."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ahat.derive.piecewise import Piecewise, Value, component, leaves, lift, to_term, together
from ahat.derive.signs import constant_hash, is_hash
from ahat.kernel.exact import Real, reciprocal, sign
from ahat.logic import build
from ahat.logic.terms import Term

# How a hash enters a vector: for each entry, the weights of the hash's two coordinates.
Placement = tuple[tuple[Real, Real], ...]
Ratio = tuple[Term, Term]


class Class(NamedTuple):
    """In this class the vector is `offset` plus the hashes with these placements."""

    offset: tuple[Real, ...]
    present: frozenset[Placement]


@dataclass(frozen=True)
class Hashes:
    classes: Piecewise[Class]
    # The number that each hash encodes. Its denominator is positive in the classes where the hash is present.
    numbers: dict[Placement, Ratio]


def take_apart(vector: Sequence[Value]) -> Hashes | None:
    """None if the vector holds anything but constants and hashes."""
    rows = together(vector)
    found: dict[tuple[Term, ...], dict[Placement, Ratio]] = {}
    for row in leaves(rows):
        atoms = [build.parts(entry)[1] for entry in row]
        if not all(is_hash(atom) for own in atoms for atom in own):
            return None
        ratios = dict.fromkeys((atom.args[0], atom.args[1]) for own in atoms for atom in own)
        found[row] = {_placement(ratio, atoms): ratio for ratio in ratios}
        if len(found[row]) < len(ratios):
            return None
    placements = list(dict.fromkeys(placement for own in found.values() for placement in own))
    classes = {}
    for row, own in found.items():
        offset = tuple(build.parts(entry)[0] for entry in row)
        for placement in placements:
            if placement not in own and (constant := _constant_in(offset, placement)):
                own[placement], offset = constant
        classes[row] = Class(offset, frozenset(own))

    def number(placement: Placement) -> Ratio:
        # Where the hash is absent any number will do, and one of its own keeps the term simple.
        usual = next(own[placement] for own in found.values() if placement in own)
        chosen = lift(lambda row: found[row].get(placement, usual), rows)
        return to_term(component(chosen, 0)), to_term(component(chosen, 1))

    return Hashes(lift(classes.__getitem__, rows), {placement: number(placement) for placement in placements})


def _placement(ratio: Ratio, atoms: Sequence[dict[Term, Real]]) -> Placement:
    x, y = build.unit(ratio, True)
    return tuple((own.get(x, 0), own.get(y, 0)) for own in atoms)


def _constant_in(offset: tuple[Real, ...], placement: Placement) -> tuple[Ratio, tuple[Real, ...]] | None:
    """The hash of a constant that an offset holds at a placement, and what is left of the offset."""
    coordinates = []
    for k in (0, 1):
        alone = [(x, weights[k]) for x, weights in zip(offset, placement, strict=True) if weights[1 - k] == 0]
        x, weight = next(((x, weight) for x, weight in alone if weight != 0), (0, 0))
        if not sign(weight):
            return None
        coordinates.append(x * reciprocal(weight))
    u, v = coordinates
    if (ratio := constant_hash(u, v)) is None:
        return None
    return ratio, tuple(x - a * u - b * v for x, (a, b) in zip(offset, placement, strict=True))
