"""Scores that rank keys by their flags, and among equal flags by a number."""

from typing import Any

from ahat.derive.piecewise import Value, leaves, lift, to_term
from ahat.derive.signs import is_hash, other_hash
from ahat.kernel.exact import Real
from ahat.logic import build
from ahat.logic.build import ONE
from ahat.logic.terms import Op, Term


def first_coordinate(value: Value) -> tuple[Real, Term] | None:
    """(c, x) if the value is c times the first coordinate of the hash of a whole x."""
    sums = [build.parts(leaf) for leaf in leaves(value)]
    if (model := next((atoms for _, atoms in sums if atoms), None)) is None:
        return None
    atom, c = next(iter(model.items()))

    def number(leaf: Term) -> Term | None:
        if leaf.op is Op.CONST:
            ratio = other_hash(-leaf.data, {atom: c})
        else:
            own = next(iter(build.parts(leaf)[1]))
            ratio = own.args if is_hash(own) and own.data[0] == 0 and leaf is build.scale(c, own) else None
        return ratio[0] if ratio and ratio[1] is ONE else None

    numbers: Any = lift(number, value) if is_hash(atom) and atom.data[0] == 0 else None
    return None if None in leaves(numbers) else (c, to_term(numbers))
