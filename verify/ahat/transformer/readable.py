"""Values as their author thinks of them: a hash as its number, a flag as true or false."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import atan, atan2, hypot, isfinite

from flint import fmpz

from ahat.kernel.exact import Real, Surd, approximate, sign, total
from ahat.kernel.exact.rounding import Grid
from ahat.kernel.weights import Output, Value, Weights


def show_number(x: Real, meaning_of: Value | None = None) -> str:
    """Exact if that is short. With a value, the number is that value's meaning."""
    if meaning_of is not None and meaning_of.kind == "flag":
        return "true" if x else "false"
    if meaning_of is not None and meaning_of.kind == "symbol" and x in range(len(meaning_of.labels)):
        return meaning_of.labels[int(str(x))]
    exact = str(fmpz(x) if isinstance(x, int) else x)  # Python refuses to print a long integer
    if not isinstance(x, Surd) and len(exact) <= 24:
        return exact
    return f"{exact} ≈ {approximate(x):.6g}" if len(exact) <= 24 else f"≈ {approximate(x):.12g}"


def show_output(output: Output) -> str:
    if isinstance(output, list):
        return f"[{' '.join(map(show_output, output))}]"
    return "null" if output is None else output


def show_value(value: Value, cell: Mapping[str, Real]) -> str:
    """What a value's channels hold. If that is no flag, hash or one-hot at all, it says so."""
    xs = [total(weight * cell.get(channel, 0) for channel, weight in form.items()) for form in value.forms]
    raw = ", ".join(map(show_number, xs))
    match value.kind:
        case "flag":
            return show_number(int(sign(xs[0]) > 0), value) if not sign(xs[0] * xs[0] - 1) else f"{raw} (not ±1)"
        case "symbol":
            present = [k for k, x in enumerate(xs) if sign(x)]
            return (
                value.labels[present[0]]
                if len(present) == 1 and not sign(xs[present[0]] - 1)
                else f"({raw}), not one-hot"
            )
        case "hash":
            return _show_hash(*xs) or f"({raw}), not a hash"
    return raw


def show_rounded_hash(value: Value, cell: Mapping[str, Real], grid: Grid) -> str | None:
    """The simplest number whose hash is about what the channels hold, if there is one."""
    x, y = (approximate(total(w * cell.get(channel, 0) for channel, w in form.items())) for form in value.forms)
    if not (y > 0 and isfinite(x / y)):
        return None
    # The errors of the mean behind a hash grow with its number, and turn it rather than change its length.
    slack = min(max(4 * grid.error(1.0), 1e-15) * (1 + abs(x / y)), 1 / 4)
    if abs(hypot(x, y) - 1) > slack:
        return None
    simple = (Fraction(x / y).limit_denominator(most) for most in (1, 10, 100))
    near = next((own for own in simple if abs(atan(own) - atan2(x, y)) <= slack), None)
    return f"≈{x / y:.6g}" if near is None else f"{'≈' * bool(x or y != 1)}{near}"


def _show_hash(x: Real, y: Real) -> str | None:
    if sign(y) <= 0 or not approximate(y):
        return None
    ratio = approximate(x) / approximate(y)
    if not isfinite(ratio):
        return None
    near = Fraction(ratio).limit_denominator(10**6)
    number = str(near) if not sign(x * near.denominator - y * near.numerator) else f"≈ {ratio:.12g}"
    square = x * x + y * y
    return number if not sign(square - 1) else f"{number} at squared length {show_number(square)}, not 1"


def show_numerics(model: Weights, show: Callable[[str], str] = str) -> list[str]:
    """How a model departs from exact numbers and hard attention. `show` gives an expression's text."""
    found = []
    if model.round:
        kind = "bits after the point" if model.round.grid == "fixed" else "significant bits"
        found.append(f"rounded to {show(model.round.bits.text)} {kind}")
    temperatures = dict.fromkeys(show(head.temperature.text) for head in model.heads.values() if head.temperature)
    return found + [f"softmax at the temperature {' or '.join(temperatures)}"] * bool(temperatures)
