"""The position embeddings that a causal model can reproduce: sums of shares a/b and of tests of i or n modulo c."""

import ast
from dataclasses import dataclass, field

from flint import fmpq

from ahat import Expression, InputError, Transformer
from ahat_models.arithmetic import ONE
from ahat_models.forms import Sum, total

LARGEST_MODULUS = 16
MODULI = range(1, LARGEST_MODULUS + 1)


@dataclass(frozen=True)
class Share:
    """(part)/max(whole, 1), where the part is 1, i, n or N and the whole is i, n or N, plus `shift`."""

    part: str
    whole: str
    shift: int


@dataclass(frozen=True)
class Residue:
    """1 where the variable, which is i or n, leaves this remainder, and else 0."""

    variable: str
    modulus: int
    remainder: int


@dataclass
class Features:
    """The position embedding of each channel that is read, as a sum over "1" and the names in `known`."""

    channels: dict[str, Sum] = field(default_factory=dict)
    known: dict[str, Share | Residue] = field(default_factory=dict)
    beyond: fmpq | None = None  # N - n, if that is constant

    @staticmethod
    def of(model: Transformer) -> "Features":
        blanks = model.padding.constant
        features = Features(beyond=None if blanks is None else blanks + int(model.eos is not None))
        forms = [*model.readout.values(), *(form for own in model.sublayers.values() for form in own.read.values())]
        read = {channel for form in forms for channel, weight in form.items() if weight}
        for channel, expression in model.position.items():
            if channel not in read:
                continue
            value = features._value(expression.tree, expression)
            if value is None or not value.keys() <= {"1", *features.known}:
                raise InputError(
                    f"position.{channel}: a causal model without position embedding cannot reproduce "
                    f"{expression.text!r}; it can add up multiples of 1, of shares such as i/N, n/N and 1/(i+1), "
                    f"of (-1)**i and (-1)**n, and of i % c and n % c for c up to {LARGEST_MODULUS}"
                )
            features.channels[channel] = value
        used = {name for value in features.channels.values() for name in value}
        features.known = {name: feature for name, feature in features.known.items() if name in used}
        return features

    @property
    def needs_table(self) -> bool:
        return any(isinstance(feature, Share) for feature in self.known.values())

    def _residue(self, variable: str, modulus: int, remainder: int) -> Sum:
        self.known[name := f"{variable}_mod_{modulus}_is_{remainder}"] = Residue(variable, modulus, remainder)
        return Sum.of(name)

    def _divided(self, x: Sum, y: Sum, floored: bool) -> Sum | None:
        """x/y. With `floored`, x/max(y, 1)."""
        if len(y.keys() - {"1"}) != 1 or not (wholes := y.keys() & {"i", "n", "N"}):
            return None
        (whole,) = wholes
        shift = y.get("1", 0) / y[whole]
        # A part is at most the whole. With padding or an end token, i and N exceed n.
        is_largest = whole == "N" or (whole == "n" and self.beyond is not None and self.beyond <= shift)
        parts = {"1", "i", "n", "N"} if is_largest else {"1", whole}
        if shift not in (0, 1) or (floored and y[whole] != 1) or not x.keys() <= parts:
            return None
        names = {part: f"share_{part}_over_{whole}{'_plus_1' * int(shift)}" for part in x}
        self.known |= {name: Share(part, whole, int(shift)) for part, name in names.items()}
        return total({names[part]: c / y[whole]} for part, c in x.items())

    def _value(self, node: ast.expr, expression: Expression) -> Sum | None:
        """A sum that may also have the names "i", "n" and "N"."""
        constants = expression.constants
        if node in constants:
            return ONE * constants[node]
        match node:
            case ast.Name(name):
                return Sum.of(name)
            case ast.UnaryOp(sign, operand) if (x := self._value(operand, expression)) is not None:
                return -x if isinstance(sign, ast.USub) else x
            case ast.BinOp(left, ast.Pow(), ast.Name("i" | "n" as name)) if constants.get(left) == -1:
                return ONE - self._residue(name, 2, 1) * 2
            case ast.BinOp(ast.Name("i" | "n" as name), ast.Mod(), right) if constants.get(right) in MODULI:
                modulus = int(constants[right])
                return total(self._residue(name, modulus, r) * r for r in range(1, modulus))
            case ast.BinOp(left, ast.Div(), ast.Call(ast.Name("max"), [a, b])) if 1 in [*map(constants.get, (a, b))]:
                x, y = (self._value(side, expression) for side in (left, a if constants.get(b) == 1 else b))
                return None if x is None or y is None else self._divided(x, y, floored=True)
            case ast.BinOp(left, operator, right):
                x, y = (self._value(side, expression) for side in (left, right))
                if x is not None and y is not None:
                    return self._combined(operator, x, y, constants.get(left), constants.get(right))
        return None

    def _combined(self, operator: ast.operator, x: Sum, y: Sum, left: fmpq | None, right: fmpq | None) -> Sum | None:
        """`left` and `right` are the values of the operands that are constant."""
        match operator:
            case ast.Add():
                return x + y
            case ast.Sub():
                return x - y
            case ast.Mult():
                return y * left if left is not None else x * right if right is not None else None
            case ast.Div():
                return x * (1 / right) if right else self._divided(x, y, floored=False)
        return None
