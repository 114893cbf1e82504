"""What a construction computes with: one value at every position."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import Any, ClassVar, Literal, NoReturn, Self, cast

from flint import fmpq

from ahat.errors import InputError, suggest
from ahat.kernel.weights import Kind
from ahat.language import diagram, rounding
from ahat.language.bounds import Bounds
from ahat.language.diagram import Label, Tree
from ahat.language.graph import Compared, Graph, Shape
from ahat.language.linear import ZERO, Channel, Constant, Linear, channels_of, pass_through, rational, relu
from ahat.language.tracing import Traced, builtin_called, gadget
from ahat.transformer.hints import Order

Comparison = Callable[[Any, Any], bool]
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


class Value(Traced):
    kind: ClassVar[Kind]
    _vector_kind: ClassVar[Literal["flag", "symbol", "hash"]]
    _means: str | None = None

    def _forms(self) -> tuple[Linear, ...]:
        """The value in the stream, computed now if it has not been: a flag as 0/1, a hash as a unit vector."""
        raise NotImplementedError

    def _shape(self, forms: Sequence[Linear]) -> Shape:
        """Channels that hold such a value."""
        raise NotImplementedError

    def _hold(self, forms: Sequence[Linear]) -> None:
        raise NotImplementedError

    def _through_relu(self, form: Linear) -> Linear:
        return pass_through(form)

    def _fresh(self) -> Self:
        other = copy(self)
        other._name, other._depth, other._means, other._unclaimed = None, Traced._depth, None, False
        return other

    def _holding(self, channels: Sequence[Channel]) -> Self:
        other = self._fresh()
        other._call = None
        other._hold([channel.form for channel in channels])
        return other

    def _copied(self, role: str, fresh: bool = False) -> tuple[Channel, ...]:
        shape = self._shape([self._through_relu(form) for form in self._forms()])
        return self._graph.compute(role, [shape], fresh=fresh)[0]

    def _error(self, problem: str) -> InputError:
        return self._graph.error(problem)

    def named(self, name: str) -> Self:
        """Gives the value this name, whichever variable holds it."""
        if not isinstance(name, str) or not name.isidentifier():
            raise self._error(f"claims refer to values by name, so a name must be an identifier, and {name!r} is not")
        self._name, self._depth = name, -1
        return self

    def means(self, term: str) -> Self:
        """Says what the value is, as a term in the position `i` and the round `t`. The checker proves it."""
        if not isinstance(term, str):
            raise self._error('a meaning is the text of a term, as in x.means("i + 1")')
        self._means = term
        return self

    @gadget
    def set(self, value: object, when: Flag | bool = True) -> None:
        """Gives a state its value for the innermost loop's next round. Of several calls that apply, the last wins."""
        self._graph.builder._set(self, value, when)

    def __bool__(self) -> NoReturn:
        if self.kind == "flag" and (function := builtin_called("max", "min", "sorted")):
            raise self._error(
                f"Python's {function} cannot order values, which differ from position to position; the larger of two "
                "is m.max(a, b), and the smaller is m.min(a, b)"
            )
        raise self._error(
            f"a {self.kind} has a value at every position, so Python cannot branch on it; write m.select(flag, a, b) "
            "for `if`, & | ~ for `and` `or` `not`, (a < b) & (b < c) for a < b < c, and x.isin(...) for `in`"
        )

    def __index__(self) -> NoReturn:
        raise self._error(
            f"a {self.kind} is not a Python number: the weights are the same for all inputs; to repeat something "
            "write `with m.loop(...)`, and to index write m.at(position, value) or m.table(function, value)"
        )

    def __getitem__(self, index: object) -> NoReturn:
        raise self._error(f"to read a {self.kind} at another position, write m.at(position, value)")

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{self.kind} {self._name}>" if self._name else f"<{self.kind}>"


class Finite(Value):
    """One of finitely many labels."""

    labels: tuple[Label, ...]
    _tree: Tree
    _last_materialised: tuple[Tree, object, Tree] | None = None  # a tree, the call that materialised it, and the result

    def _materialised(self) -> Tree:
        known = self._last_materialised
        if known is None or known[0] is not self._tree or known[1] is not self._call:
            with self._graph.tracer.within(self._call):
                materialised = diagram.materialise(self._graph, self._tree, isinstance(self, Flag))
            known = self._last_materialised = self._tree, self._call, materialised
        return known[2]

    def _operand(self) -> Tree:
        """A named value is used as it stands in the stream, so that an error in it shows in what follows."""
        large = any(islice(diagram.paths(self._tree), diagram.LARGEST_FUSED, None))
        return self._materialised() if self._name or large else self._tree

    def _indicators(self) -> dict[Label, Linear]:
        forms = diagram.indicators(self._graph, self._materialised())
        return {label: forms.get(label, ZERO) for label in self.labels}

    def _without_start(self) -> dict[Label, Linear]:
        start = self._graph.builder._start()
        return diagram.without_start(self._graph, self._operand(), start, isinstance(self, Flag))

    def _through_relu(self, form: Linear) -> Linear:
        return relu(form)

    def _test(self, test: Callable[..., bool], *others: Finite) -> Flag:
        return Flag(self._graph, diagram.apply(test, *(value._operand() for value in (self, *others))))


class Flag(Finite):
    kind = _vector_kind = "flag"
    labels = (False, True)

    def __init__(self, graph: Graph, tree: Tree) -> None:
        self._graph, self._tree = graph, tree

    def _forms(self) -> tuple[Linear]:
        return (self._indicators()[True],)

    def _shape(self, forms: Sequence[Linear]) -> Shape:
        return Shape("flag", tuple(forms))

    def _hold(self, forms: Sequence[Linear]) -> None:
        self._tree = diagram.truth(self._graph, forms[0])

    @property
    @gadget
    def raw(self) -> Raw:
        """1 where the flag holds and 0 elsewhere."""
        return Raw(self._graph, self._forms()[0])

    @gadget
    def __invert__(self) -> Flag:
        return self._test(operator.not_)

    @gadget
    def __and__(self, other: Flag | bool) -> Flag:
        return self._test(operator.and_, as_flag(self._graph, other))

    @gadget
    def __or__(self, other: Flag | bool) -> Flag:
        return self._test(operator.or_, as_flag(self._graph, other))

    @gadget
    def __xor__(self, other: Flag | bool) -> Flag:
        return self._test(operator.xor, as_flag(self._graph, other))

    @gadget
    def implies(self, other: Flag | bool) -> Flag:
        return ~self | other

    @gadget
    def __eq__(self, other: object) -> Flag:  # type: ignore[override]
        return self._test(operator.eq, as_flag(self._graph, other))

    def __add__(self, other: object) -> NoReturn:
        raise self._error("a flag is not a number; write m.count(flag), m.select(flag, 1, 0) or flag.raw")

    __rand__, __ror__, __rxor__, __ne__ = __and__, __or__, __xor__, __xor__  # type: ignore[assignment]
    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
    __hash__ = Value.__hash__


class Symbol(Finite):
    """Stored one-hot."""

    kind = _vector_kind = "symbol"

    def __init__(self, graph: Graph, tree: Tree, labels: Iterable[Label]) -> None:
        self._graph, self._tree, self.labels = graph, tree, tuple(dict.fromkeys(labels))
        if len(set(map(str, self.labels))) < len(self.labels):
            raise self._error(f"two of the labels {list(self.labels)} print alike; use strings throughout")

    def _forms(self) -> tuple[Linear, ...]:
        return tuple(self._indicators().values())

    def _shape(self, forms: Sequence[Linear]) -> Shape:
        return Shape("symbol", tuple(forms), tuple(map(str, self.labels)))

    def _hold(self, forms: Sequence[Linear]) -> None:
        self._tree = diagram.one_hot(dict(zip(self.labels, forms, strict=True)))

    def _label(self, label: object) -> Label:
        if isinstance(label, Value) or label not in self.labels:
            hint = suggest(str(label), map(str, self.labels))
            if str(label) in map(str, self.labels):
                hint = f"its labels are {list(self.labels)}"
            raise self._error(f"this symbol is never {label!r}; {hint}")
        return label

    @gadget
    def isin(self, labels: Iterable[Label]) -> Flag:
        chosen = {self._label(label) for label in labels}
        return self._test(lambda label: label in chosen)

    @gadget
    def __eq__(self, other: object) -> Flag:  # type: ignore[override]
        return self._test(operator.eq, other) if isinstance(other, Symbol) else self.isin([other])

    @gadget
    def __ne__(self, other: object) -> Flag:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: object) -> NoReturn:
        raise self._error("symbols have no order; write m.table(lambda a, b: a < b, x, y)")

    def __and__(self, other: object = None) -> NoReturn:
        raise self._error(_NOT_A_FLAG.format("a symbol"))

    __le__ = __gt__ = __ge__ = __lt__
    __rand__ = __or__ = __ror__ = __invert__ = __and__
    __hash__ = Value.__hash__


class Number(Value):
    """What hashes and raw scalars have in common: constant multiples, and comparison by a sign."""

    def _times(self, factor: fmpq) -> Self:
        raise NotImplementedError

    def _plus(self, other: object, factor: int) -> Self:
        raise NotImplementedError

    def _difference(self, other: object) -> Linear:
        """A form with the sign of self - other."""
        raise NotImplementedError

    def _factor(self, factor: object) -> fmpq:
        if not isinstance(factor, Constant):
            raise self._error(_NOT_LINEAR)
        return rational(factor)

    def _compare(self, test: Comparison, other: object) -> Flag:
        return self._signed(test, other)

    def _signed(self, test: Comparison, other: object, survives_rounding: bool = False) -> Flag:
        form = self._difference(other)
        if not form.in_stream:
            raise self._error("this is still inside a sublayer; write it out with m.feed_forward(...) or m.head(...)")
        sign = diagram.sign(self._graph, form, survives_rounding=survives_rounding)
        self._note(sign, other, "equal")
        return Flag(self._graph, diagram.apply(lambda s: test(s, 0), sign))

    def _note(self, sign: Tree, other: object, tie: Order) -> None:
        """Records a comparison of hashes, so that a wrong output can be traced to it."""
        call = self._graph.tracer.call
        if isinstance(self, Hash) and isinstance(sign, diagram.Node) and call and call.gadget in _COMPARISONS:
            forms, right = diagram.indicators(self._graph, sign), as_hash(self._graph, other)
            numbers = (self._scaled, self._scale), (right._scaled, right._scale)
            self._graph.comparisons.append(Compared(*numbers, forms[1].channel, forms[-1].channel, tie, call.source))

    @gadget
    def __add__(self, other: Self | Constant) -> Self:
        return self._plus(other, 1)

    @gadget
    def __sub__(self, other: Self | Constant) -> Self:
        return self._plus(other, -1)

    @gadget
    def __rsub__(self, other: Constant) -> Self:
        return (-self)._plus(other, 1)

    @gadget
    def __neg__(self) -> Self:
        return self._times(fmpq(-1))

    @gadget
    def __mul__(self, factor: Constant) -> Self:
        return self._times(self._factor(factor))

    @gadget
    def __truediv__(self, divisor: Constant) -> Self:
        if not self._factor(divisor):
            raise self._error("division by zero")
        return self._times(1 / self._factor(divisor))

    @gadget
    def __eq__(self, other: object) -> Flag:  # type: ignore[override]
        return self._compare(operator.eq, other)

    @gadget
    def __ne__(self, other: object) -> Flag:  # type: ignore[override]
        return self._compare(operator.ne, other)

    @gadget
    def __lt__(self, other: Self | Constant) -> Flag:
        return self._compare(operator.lt, other)

    @gadget
    def __le__(self, other: Self | Constant) -> Flag:
        return self._compare(operator.le, other)

    @gadget
    def __gt__(self, other: Self | Constant) -> Flag:
        return self._compare(operator.gt, other)

    @gadget
    def __ge__(self, other: Self | Constant) -> Flag:
        return self._compare(operator.ge, other)

    def __and__(self, other: object = None) -> NoReturn:
        raise self._error(_NOT_A_FLAG.format(f"a {self.kind}"))

    def __pow__(self, other: object) -> NoReturn:
        raise self._error(_NOT_LINEAR)

    __radd__, __rmul__, __rtruediv__ = __add__, __mul__, __pow__
    __rand__ = __or__ = __ror__ = __invert__ = __and__
    __hash__ = Value.__hash__


class Hash(Number):
    """A rational number a, held as any positive multiple of (a, 1).

    The second form is the scale. Counts over the same positions share theirs, so they add and compare exactly; a
    number is normalised to (a, 1)/√(a² + 1) only when it has to pass through another sublayer's norm.

    The grain, where it is known, is a positive form of which both are whole multiples. It gives comparisons a margin.
    """

    kind = _vector_kind = "hash"
    _bounds: Bounds | None = None

    def __init__(self, graph: Graph, scaled: Linear, scale: Linear, grain: Linear | None = None) -> None:
        self._graph, self._scaled, self._scale, self._grain = graph, scaled, scale, grain

    @staticmethod
    def of(graph: Graph, forms: Sequence[Linear], denominator: int | None = None) -> Hash:
        """From its two forms. The number is whole once it is multiplied by the `denominator`, if that is known."""
        scaled, scale = forms
        return Hash(graph, scaled, scale, scale * fmpq(1, denominator) if denominator else None)

    @property
    def _denominator(self) -> int | None:
        if (constant := self._constant) is not None:
            return int(constant.q)
        grains = self._grain and self._scale.multiple_of(self._grain)
        return int(grains.p) if grains else None

    @property
    def _range(self) -> Bounds | None:
        """What is known of its values, or else assumed. None if they may be any ratios."""
        if (constant := self._constant) is not None:
            return Bounds.constant(constant)
        return self._bounds or (Bounds.by_default(denominator) if (denominator := self._denominator) else None)

    def _bounded(self, bounds: Bounds | None) -> Self:
        other = copy(self)
        other._bounds = bounds
        return other

    @property
    def _constant(self) -> fmpq | None:
        return self._scaled.multiple_of(self._scale)

    def _forms(self) -> tuple[Linear, ...]:
        first, second = self._scaled.channel, self._scale.channel
        if first and first.vector and first.vector.channels == (first, second):
            return self._scaled, self._scale
        with self._graph.tracer.within(self._call):
            return self._graph.normalise(self._scaled, self._scale)

    def _shape(self, forms: Sequence[Linear]) -> Shape:
        return Shape("hash", tuple(forms))

    def _hold(self, forms: Sequence[Linear]) -> None:
        denominator = self._grain and self._denominator
        self._scaled, self._scale = forms
        self._grain = self._scale * fmpq(1, denominator) if denominator else None

    @property
    def _averaged(self) -> bool:
        vector = (self._scaled.channel or self._graph.constant).vector
        return vector is not None and vector.averaged and vector.channels == (self._scaled.channel, self._scale.channel)

    def _mark_averaged(self) -> None:
        vector = self._scale.channels[0].vector
        assert vector is not None
        vector.averaged = self._graph.builder.robust

    def _renormalised(self) -> Hash:
        """With a length that is 1 but for a few rounding errors."""
        if not self._averaged:
            return self
        return Hash.of(self._graph, self._graph.normalise(*self._forms()), self._denominator)

    def _aligned(self, other: Hash) -> tuple[Linear, Linear, Linear] | None:
        """Both numbers on one scale, and that scale, where it costs nothing."""
        if self._scale == other._scale:
            return self._scaled, other._scaled, self._scale
        if (c := other._constant) is not None:
            return self._scaled, self._scale * c, self._scale
        if (c := self._constant) is not None:
            return other._scale * c, other._scaled, other._scale
        return None

    def _common_grain(self, other: Hash) -> Linear | None:
        """Of the forms that `_aligned` gives."""
        for x, y in ((self, other), (other, self)):
            if (c := y._constant) is not None:
                return x._grain and x._grain * fmpq(1, c.q)
        ratio = self._grain and other._grain and self._grain.multiple_of(other._grain)
        return other._grain * fmpq(1, ratio.q) if ratio and other._grain else None

    def _times(self, factor: fmpq) -> Self:
        return type(self)(
            self._graph, self._scaled * factor, self._scale, self._grain and self._grain * (fmpq(1) / factor.q)
        )._bounded(self._range and self._range.scaled(factor))

    def _plus(self, other: object, factor: int) -> Self:
        other = as_hash(self._graph, other)
        if (aligned := self._aligned(other)) is None:
            unhashed = self._graph.builder._unhash
            return cast(Self, unhashed(self)._plus(unhashed(other), factor))
        a, b, scale = aligned
        bounds = self._range and other._range and self._range.added(other._range.scaled(fmpq(factor)))
        return type(self)(self._graph, a + b * factor, scale, self._common_grain(other))._bounded(bounds)

    def _difference(self, other: object) -> Linear:
        other = as_hash(self._graph, other)
        if aligned := self._aligned(other):
            return aligned[0] - aligned[1]
        return self._forms()[0] - other._forms()[0]

    def _compare(self, test: Comparison, other: object) -> Flag:
        """Where the numbers are equal or a grain apart, a > b is tested as a - ½ > b, and a < b as a + ½ < b."""
        other = as_hash(self._graph, other)
        beyond = self._graph.builder.robust and self._margins(other)
        if not beyond:
            return self._signed(test, other)

        def side(direction: int) -> Tree:
            if test(direction, 0) == test(0, 0):
                return False
            sign = diagram.sign(self._graph, beyond(direction), survives_rounding=True)
            self._note(sign, other, "less" if direction > 0 else "greater")
            return diagram.apply(lambda s: s == direction, sign)

        return Flag(self._graph, diagram.apply(lambda above, below: test(1 if above else -below, 0), side(1), side(-1)))

    def _margins(self, other: Hash) -> Callable[[int], Linear] | None:
        """For 1 or -1, a form with the sign of self - other less that many half grains. None if that gains nothing."""
        if self._aligned(other):
            difference, grain = self._difference(other), self._common_grain(other)
            if grain is None or rounding.is_exact(difference):
                return None
            return lambda direction: difference - grain * fmpq(direction, 2)
        # One number moves, and is hashed for that. One from outside a loop is then hashed only once.
        for moved, fixed in sorted([(self, other), (other, self)], key=lambda pair: pair[0]._phase):
            if moved._grain and (denominator := fixed._denominator):
                half = moved._grain * fmpq(1, 2 * denominator)
                if moved is self:
                    return lambda way: Hash(self._graph, self._scaled - half * way, self._scale)._difference(other)
                return lambda way: self._difference(Hash(self._graph, other._scaled + half * way, other._scale))
        return None

    @property
    def _phase(self) -> int:
        return max((channel.phase for channel in channels_of([self._scaled, self._scale])), default=0)

    @property
    @gadget
    def coordinates(self) -> tuple[Raw, Raw]:
        """(a, 1)/√(a² + 1)."""
        first, second = self._forms()
        return Raw(self._graph, first), Raw(self._graph, second)

    @property
    @gadget
    def fraction(self) -> tuple[Raw, Raw]:
        """a and 1 on the number's own scale, as they stand in the stream. `m.ratio` puts them together again."""
        return Raw(self._graph, self._scaled), Raw(self._graph, self._scale)

    @gadget
    def __floordiv__(self, divisor: Hash | int) -> Hash:
        return self._graph.builder.divmod(self, divisor)[0]

    @gadget
    def __mod__(self, divisor: Hash | int) -> Hash:
        return self._graph.builder.divmod(self, divisor)[1]

    @gadget
    def __divmod__(self, divisor: Hash | int) -> tuple[Hash, Hash]:
        return self._graph.builder.divmod(self, divisor)


class Raw(Number):
    """A real number as it stands in the stream, or inside a sublayer that the author spells out."""

    kind = "raw"

    def __init__(self, graph: Graph, form: Linear) -> None:
        self._graph, self._form = graph, form

    def _forms(self) -> tuple[Linear]:
        return (self._form,)

    def _shape(self, forms: Sequence[Linear]) -> Shape:
        return Shape("raw", tuple(forms))

    def _hold(self, forms: Sequence[Linear]) -> None:
        (self._form,) = forms

    def _times(self, factor: fmpq) -> Self:
        return type(self)(self._graph, self._form * factor)

    def _plus(self, other: object, factor: int) -> Self:
        return type(self)(self._graph, self._form + as_form(self._graph, other) * factor)

    def _difference(self, other: object) -> Linear:
        return self._form - as_form(self._graph, other)


_NOT_LINEAR = (
    "a number is multiplied and divided only by a constant; write m.multiply(a, b) for a product of indices, "
    "m.ratio(a, b) for a quotient, and m.select(flag, a, 0) to multiply by a flag"
)
_NOT_A_FLAG = "expected a flag, not {}; compare it, and put each comparison in brackets, as in (x == 1) & (y > 0)"


def _describe(value: object) -> str:
    return f"a {value.kind}" if isinstance(value, Value) else repr(value)


def as_flag(graph: Graph, value: object) -> Flag:
    if isinstance(value, bool):
        return Flag(graph, value)
    if not isinstance(value, Flag):
        raise graph.error(_NOT_A_FLAG.format(_describe(value)))
    return value


def as_hash(graph: Graph, value: object) -> Hash:
    if isinstance(value, Constant) and not isinstance(value, bool):
        return Hash.of(graph, (graph.one * rational(value), graph.one), int(rational(value).q))._bounded(
            Bounds.constant(rational(value))
        )
    if not isinstance(value, Hash):
        mend = "m.ratio(x, y) hashes a raw scalar" if isinstance(value, Raw) else "m.case(x, {label: number}) gives one"
        raise graph.error(f"expected a hash or a number, not {_describe(value)}; {mend}")
    return value


def as_form(graph: Graph, value: object) -> Linear:
    if isinstance(value, Constant):
        return graph.one * rational(value)
    if not isinstance(value, Raw | Flag):
        mend = "take a hash's .coordinates, or compare a symbol with a label"
        raise graph.error(f"expected a raw scalar, a flag or a number, not {_describe(value)}; {mend}")
    return value._forms()[0]


def as_value(graph: Graph, value: object, like: Value | None = None) -> Value:
    """A Python constant as a value: of the same kind as `like`, or else a flag, a hash or a symbol by its type."""
    if isinstance(value, Value):
        return value
    if isinstance(value, bool) and not isinstance(like, Symbol):
        return Flag(graph, value)
    if isinstance(value, Constant) and not isinstance(like, Symbol):
        return as_hash(graph, value)
    if isinstance(value, list | set | Mapping):
        raise graph.error(f"expected a value or a constant, not a {type(value).__name__}; several values go in a tuple")
    return Symbol(graph, value, [value])
