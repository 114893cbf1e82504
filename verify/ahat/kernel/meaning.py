"""The value of a formula or a term on one word. Truth is 1 and falsehood is 0."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import product
from typing import Any

from flint import fmpq

from ahat.kernel.exact import Real, reciprocal, sign, total
from ahat.kernel.formulas import BINDERS, QUANTIFIERS, Definition, Expr
from ahat.kernel.reference import Cell, apply
from ahat.kernel.weights import Value

MOST_REMEMBERED = 1 << 21  # values
SIGNS = {"=": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}  # of left - right

Assignment = Mapping[str, int]


def divide(x: Real, y: Real) -> Real:
    return x * reciprocal(y) if sign(y) else 0


def decode(value: Value, cell: Cell) -> Real:
    held = [apply(form, cell) for form in value.forms]
    match value.kind:
        case "flag":
            return int(sign(held[0]) > 0)
        case "hash":
            return divide(*held)
        case "symbol":
            return total(k * x for k, x in enumerate(held))
    return held[0]


class Meaning:
    """`letters` are indices into the alphabet, and `last` is N."""

    def __init__(self, letters: Sequence[int], last: int) -> None:
        self.letters, self.last = letters, last
        self.stream: Sequence[Cell] = ()
        self._of_word: dict[Any, Any] = {}
        self._of_run: dict[Any, Any] = {}

    def reading(self, stream: Sequence[Cell]) -> Meaning:
        """The same word, with the model's values read from a stream."""
        other = copy(self)
        other.stream, other._of_run = stream, {}
        return other

    def _known(self, e: Expr) -> dict[Any, Any]:
        known = self._of_run if e.reads_run else self._of_word
        if len(known) > MOST_REMEMBERED:
            known.clear()
        return known

    def value(self, e: Expr, at: Assignment) -> Any:
        """A `Real`; for a formula or a whole term, an `int`."""
        op, args, value = e.op, e.args, self.value
        match op:
            case "variable":
                return at[e.data]
            case "number" | "truth":
                return e.data
            case "n" | "N":
                return len(self.letters) if op == "n" else self.last
            case "letter" | "token":
                p = value(args[0], at)
                letter = self.letters[p - 1] if 1 <= p <= len(self.letters) else -1
                return letter if op == "letter" else int(letter == e.data[1])
            case "compare":
                return int(sign(value(args[0], at) - value(args[1], at)) in SIGNS[e.data])
            case "add":
                return total([c * value(arg, at) for c, arg in zip(e.data, args, strict=True)])
            case "not":
                return 1 - value(args[0], at)
            case "and":
                return int(all(value(arg, at) for arg in args))
            case "or":
                return int(any(value(arg, at) for arg in args))
            case "implies":
                return value(args[-1], at) if all(value(arg, at) for arg in args[:-1]) else 1
            case "iff":
                return 1 - sum(1 - value(arg, at) for arg in args) % 2
            case "if":
                return value(args[1] if value(args[0], at) else args[2], at)
            case "call":
                return self._call(e.data, tuple([value(arg, at) for arg in args]))
            case "value":
                p, (named, first) = value(args[0], at), e.data
                return decode(named, self.stream[p - first]) if first <= p <= self.last else 0
        if op not in QUANTIFIERS and op not in BINDERS:
            return _binary(op, value(args[0], at), value(args[1], at))
        known, key = self._known(e), (e, *[at[name] for name in e.free])
        if (result := known.get(key)) is None:
            result = known[key] = self._quantified(e, at) if op in QUANTIFIERS else self._bound(e, at)
        return result

    def _call(self, definition: Definition, values: tuple[int, ...]) -> Any:
        """A state's rounds below 0 are round 0."""
        known = self._known(definition.body)
        if (result := known.get((definition, values))) is None:
            body, at = definition.body, dict(zip((*definition.parameters, "t"), values, strict=False))
            if definition.is_state and at["t"] > 0:
                assert definition.step is not None
                body, at["t"] = definition.step, at["t"] - 1
            result = known[definition, values] = self.value(body, at)
        return result

    def _quantified(self, e: Expr, at: Assignment) -> int:
        (*outer, name), n = e.data, len(self.letters)
        rows = ({**at, **dict(zip(outer, row, strict=True))} for row in product(range(1, n + 1), repeat=len(outer)))
        counts = (self._members(e.args[0], name, row, range(1, n + 1), (1 << n) - 1).bit_count() for row in rows)
        if e.op == "most":
            return int(2 * sum(counts) > n ** len(e.data))
        return int(any(counts) if e.op == "exists" else all(count == n for count in counts))

    def _bound(self, e: Expr, at: Assignment) -> Real:
        (name,), (lo, hi, body) = e.data, e.args
        span = range(self.value(lo, at), self.value(hi, at) + 1)
        if e.op == "sum":
            others = [at[other] for other in body.free if other != name]
            sums = self._known(e).setdefault((e, "sums from", span.start, *others), [0])
            while len(sums) <= len(span):
                sums.append(total((sums[-1], self.value(body, {**at, name: span[len(sums) - 1]}))))
            return sums[len(span)]  # type: ignore[no-any-return]
        members = self._members(body, name, at, span, (1 << len(span)) - 1)
        if e.op == "count" or not members:
            return members.bit_count()
        return span[(members if e.op == "last" else members & -members).bit_length() - 1]

    def _members(self, e: Expr, name: str, at: Assignment, span: range, among: int) -> int:
        """Those values of a variable, `among` some of a span, that make a formula true. Bit k stands for span[k].

        Taking them all at once keeps a nested count linear in the length rather than quadratic.
        """
        if not among or name not in e.free:
            return among if among and self.value(e, at) else 0
        if e.op == "not":
            return among & ~self._members(e.args[0], name, at, span, among)
        if e.op in ("and", "or", "implies"):
            # Those that have not yet met a deciding part: a false conjunct or premise, a true disjunct or conclusion.
            undecided = among
            for k, arg in enumerate(e.args, 1):
                true = self._members(arg, name, at, span, undecided)
                undecided = undecided & ~true if e.op == "or" or (e.op == "implies" and k == len(e.args)) else true
            return undecided if e.op == "and" else among & ~undecided
        if e.op == "compare" and all(_is_affine(arg, name) for arg in e.args):
            rows = {**at, name: span.start}, {**at, name: span.start + 1}
            x, y = (self.value(e.args[0], row) - self.value(e.args[1], row) for row in rows)
            if x != y:
                return among & _solutions(x, y - x, SIGNS[e.data], len(span))
        # What has no other variable is worked out once for each value.
        tried, true = self._known(e).get((e, "members from", span.start), (0, 0)) if len(e.free) == 1 else (0, 0)
        if new := among & ~tried:
            digits = bytearray(b"0" * new.bit_length())
            for k in (one.start() for one in re.finditer("1", bin(new)[:1:-1])):
                digits[~k] += self.value(e, {**at, name: span[k]})
            true |= int(digits, 2)
            if len(e.free) == 1:
                self._known(e)[e, "members from", span.start] = tried | new, true
        return among & true


def _binary(op: str, x: Any, y: Any) -> Real:
    match op:
        case "*":
            return x * y  # type: ignore[no-any-return]
        case "/":
            return divide(x, y)
        case "//" | "%":
            return divmod(x, y)[op == "%"] if y else 0
        case "bit":
            return x >> (y - 1) & 1 if x >= 0 and 1 <= y <= x.bit_length() else 0
    return x if (sign(x - y) < 0) == (op == "min") else y  # type: ignore[no-any-return]


def _is_affine(e: Expr, name: str) -> bool:
    """Whether a term is, by its form, a whole multiple of a variable plus a whole number."""
    moving = [arg for arg in e.args if name in arg.free]
    linear = e.op == "add" or (e.op == "*" and len(moving) == 1)
    return e.sort == "whole" and (not moving or (linear and all(_is_affine(arg, name) for arg in moving)))


def _solutions(start: int, slope: int, signs: Sequence[int], size: int) -> int:
    """The k in 0..size-1, as bits, for which start + slope·k has one of some signs. The slope is not 0."""
    root, rising = fmpq(-start, slope), 1 if slope > 0 else -1
    below, up_to = ((1 << min(max(int(count), 0), size)) - 1 for count in (root.ceil(), root.floor() + 1))
    by_sign = {-rising: below, 0: up_to & ~below, rising: (1 << size) - 1 & ~up_to}
    return sum(by_sign[own] for own in signs)
