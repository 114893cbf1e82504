"""Formulas as the compiler evaluates them: without idle variables, and with `bit` brought down to counts.

The normal form has two atoms of its own, over sums x and y > 0. `divides` says that x/y is whole. `bit` has the parts
x, y and then formulas, of which at most one is true; the e-th, from 0, asks for the bit worth 2ᵉ in ⌈x/y⌉ - 1.
"""

from dataclasses import replace

from ahat import InputError, Syntax

LARGEST_BIT_OPERAND = 2**64  # as a constant or a multiple; each doubling costs three sublayers
_FALSE = Syntax("false")


def _compare(x: Syntax, test: str, constant: int) -> Syntax:
    return Syntax("compare", (Syntax.sum((1, x), constant=-constant),), test)


def _all(*formulas: Syntax) -> Syntax:
    return Syntax("and", formulas)


def _power_of_two(u: Syntax, low: int) -> Syntax:
    """2^(u - low), kept between 1 and n + 1: one more than how many positions have at most u - low binary digits."""
    # No formula can use these names.
    x, y, z = (Syntax("variable", text=name) for name in ("#x", "#y", "#z"))
    odd_divisor = Syntax("divides", (Syntax.sum((1, y)), Syntax.sum((2, z), constant=1)))
    is_power = Syntax("not", (Syntax("exists", (odd_divisor,), bound=(z.text,)),))
    digits = Syntax("count", (_all(_compare(Syntax.sum((1, y), (-1, x)), "<=", 0), is_power),), bound=(y.text,))
    short = _compare(Syntax.sum((1, u), (-1, digits)), ">=", low)
    return Syntax.sum((1, Syntax("count", (short,), bound=(x.text,))), constant=1)


def _bit(t: Syntax, u: Syntax) -> Syntax:
    if not t.parts:
        ones = [e + 1 for e in range(max(t.constant, 0).bit_length()) if t.constant >> e & 1]
        return Syntax("or", (_FALSE, *(_compare(u, "=", place) for place in ones)))
    largest = max(sum(weight for weight in t.weights if weight > 0), t.constant + 1, 1)
    if largest > LARGEST_BIT_OPERAND:
        raise InputError("formula: the constants in the first argument of bit are limited to 2**64")
    # As t < 2ᶜ(n + 1), what lies above its lowest c + 1 bits is a position, which a head can round to.
    c, x = (largest - 1).bit_length(), Syntax.sum((1, t), constant=1)
    if any(part.kind == "count" for part in u.parts) and len(t.free | u.free) < max(width(t), width(u), 2):
        # A variable is to spare. Trying each place with it keeps the divisor free of the word, which proofs like.
        place = Syntax("variable", text="#u")
        places = [Syntax.sum(constant=e + 1) for e in range(c)] + [Syntax.sum((1, place), constant=c)]
        *low, high = (_all(_compare(Syntax.sum((1, u), (-1, own)), "=", 0), _bit(t, own)) for own in places)
        return Syntax("or", (*low, Syntax("exists", (high,), bound=(place.text,))))
    if not u.parts and u.constant < 1:
        return _FALSE
    if not u.parts and u.constant <= LARGEST_BIT_OPERAND.bit_length():
        y, asked = Syntax.sum(constant=2 ** (u.constant - 1)), [Syntax("true"), *[_FALSE] * (c + 1 - u.constant)]
    else:
        y, asked = _power_of_two(u, c + 1), [_compare(u, "=" if e < c else ">=", e + 1) for e in range(c + 1)]
    return _all(_compare(t, ">=", 0), Syntax("bit", (x, y, *asked)))


def normal_form(node: Syntax) -> Syntax:
    """It has the same value on every word but the empty one."""
    parts = tuple(map(normal_form, node.parts))
    match node.kind:
        case "sum":
            return Syntax.sum(*zip(node.weights, parts, strict=True), constant=node.constant)
        case "bit":
            return _bit(*parts)
        case "exists" | "forall" | "most":
            bound = tuple(name for name in node.bound if name in parts[0].free)
            return replace(node, parts=parts, bound=bound) if bound else parts[0]
    return replace(node, parts=parts)


def is_long(atom: Syntax) -> bool:
    """Whether an atom adds or divides numbers. A hash can only be scaled, shifted and compared with one other."""
    if atom.kind not in ("compare", "token", "divides", "bit"):
        return False
    first, *others = atom.parts[:2]
    return len(first.parts) > (2 if atom.kind == "compare" else 1) or any(other.parts for other in others)


def width(node: Syntax) -> int:
    """How many variables are needed at once. In a sum, a variable is counted up to by another."""
    counts_up = is_long(node) and any(part.kind == "variable" for sum_ in node.parts[:2] for part in sum_.parts)
    return max(len(node.free) + len(node.bound), 1 + counts_up, *map(width, node.parts))
