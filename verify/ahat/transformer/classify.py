"""A model's size, and its place among the classes of padded and looped transformers (Definition 6 of the paper)."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from ahat.expressions.growth import CONSTANT, TOP, Growth, Order, depth_growth, growth, is_schedule
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Layer
from ahat.transformer.document import member
from ahat.transformer.model import Transformer

Family = Literal["AHAT", "uAHAT", "mAHAT"]


@dataclass(frozen=True, kw_only=True)
class Rate:
    """Padding or loops as a function of n."""

    expression: str
    order: str | None  # such as "Θ(n^2)" or "O(log n)"; None if no polynomial bound was found
    # "schedule": a polynomial, or never decreasing. "irregular": anything else, which could carry advice.
    shape: Literal["constant", "schedule", "irregular"]


@dataclass(frozen=True, kw_only=True)
class Loop:
    place: str
    name: str | None
    count: Rate
    sublayers: int  # in its body, apart from those of the loops inside it
    around: tuple[str, ...]  # the places of the loops that contain it, outermost first


@dataclass(frozen=True, kw_only=True)
class Departure:
    """One way in which a model differs from the definition."""

    reason: str
    places: tuple[str, ...]
    certain: bool = True  # False: a bound was not found, and may yet hold


@dataclass(frozen=True, kw_only=True)
class Classification:
    name: str
    alphabet: tuple[str, ...]
    width: int  # channels
    setup: int  # sublayers, with those in its repeats; so are `loop` and `final`
    loop: int
    final: int
    heads: int
    depth: int | None  # sublayers that run; None if that depends on n
    depth_order: str | None  # as in a `Rate`
    padding: Rate
    loops: Rate  # of the block `loop`
    steps: Rate | None  # the budget of a model that decodes
    repeats: tuple[Loop, ...]  # every loop, the block `loop` too unless it is empty
    family: Family | None  # None exactly if there are departures
    d: int | None  # depth is O(log^d n); None if no such bound was found
    k: int | None  # padding is O(n^k); likewise
    departures: tuple[Departure, ...]
    projections: tuple[str, ...]  # the sublayers whose read is not a diagonal mask
    advice: tuple[str, ...]  # the places of the expressions that could smuggle in advice, such as "padding"
    costs: tuple[str, ...] = ()  # what the hints say of the steps behind some departures

    @property
    def needs_merging(self) -> bool:
        """Whether it has more than the one loop of the paper's Definition 4."""
        return len(self.repeats) > 1


def classify(model: Transformer) -> Classification:
    padding, depth = growth(model.padding), depth_growth(node.item for node in model.tree)
    d, k = _log_degree(depth.upper), _degree(padding.upper)
    counts = {"loops" if place == "loop" else f"{place}.repeat": x.count for place, x in model.repeats.items()}
    departures = [*_sequence(model), *_sublayers(model)]
    if k is None:
        departures.append(_unbounded(["padding"], "polynomial", padding.lower == TOP))
    if d is None:
        fast = [place for place, count in counts.items() if growth(count).upper.power > 0]
        departures.append(_unbounded(fast, "polylogarithmic", depth.lower.power > 0))
    told = {member("position", channel): e for channel, e in _others(model).items() if _reads_n(e)}
    expressions = {"padding": model.padding, **counts, **told, **_settings(model)}
    blocks = Counter(place.partition("[")[0] for place in model.sublayers)
    return Classification(
        name=model.name,
        alphabet=model.alphabet,
        width=len(model.channels),
        setup=blocks["setup"],
        loop=blocks["loop"],
        final=blocks["final"],
        heads=len(model.heads),
        depth=_fixed_depth(model),
        depth_order=_order(depth),
        padding=_rate(model.padding),
        loops=_rate(model.loops),
        steps=_rate(model.generate.steps) if model.generate else None,
        repeats=tuple(_loop(model, place) for place in model.repeats),
        family=None if departures else _family(model),
        d=d,
        k=k,
        departures=tuple(departures),
        projections=tuple(place for place, sublayer in model.sublayers.items() if not _is_diagonal(sublayer)),
        advice=tuple(place for place, expression in expressions.items() if _rate(expression).shape == "irregular"),
        costs=model.hints.costs,
    )


def _settings(model: Transformer) -> dict[str, Expression]:
    """The other expressions in n, by their places."""
    found = {"round.bits": model.round.bits} if model.round else {}
    found |= {"generate.steps": model.generate.steps} if model.generate else {}
    for place, head in model.heads.items():
        own = {"window": head.window, "temperature": head.temperature}
        own |= {f"rotary[{k}]": angle for k, angle in enumerate(head.rotary)}
        found |= {f"{place}.{key}": e for key, e in own.items() if e and _reads_n(e)}
    return found


def _loop(model: Transformer, place: str) -> Loop:
    repeat, node = model.repeats[place], model.nodes[place]
    own = sum(inner.place in model.sublayers for inner in node.body)
    return Loop(place=place, name=repeat.name, count=_rate(repeat.count), sublayers=own, around=node.around)


def _fixed_depth(model: Transformer) -> int | None:
    counts = [[model.repeats[loop].count for loop in model.nodes[place].around] for place in model.sublayers]
    if any(count.constant is None for around in counts for count in around):
        return None
    return sum(math.prod(count.whole(n=0) for count in around) for around in counts)


def _family(model: Transformer) -> Family:
    """Causal heads with a position embedding are the extreme case of mixed masks."""
    masks = {head.mask for head in model.heads.values()}
    if masks <= {"causal"} and not _positional(model):
        return "AHAT"
    return "uAHAT" if masks <= {"none"} else "mAHAT"


def _positional(model: Transformer) -> dict[str, Expression]:
    """A constant could as well be part of every token's embedding."""
    return {channel: expression for channel, expression in model.position.items() if expression.constant is None}


def _others(model: Transformer) -> dict[str, Expression]:
    """The position embeddings other than i/N. If the input ends the sequence, n is N."""
    unpadded = model.eos is None and model.padding.constant == 0

    def is_ratio(e: Expression) -> bool:
        e = Expression(re.sub(r"\bn\b", "N", e.text), ("i", "N", "n"), e.place) if unpadded else e
        return _is_ratio(e.tree, e)

    return {channel: e for channel, e in _positional(model).items() if not is_ratio(e)}


def _reads_n(expression: Expression) -> bool:
    return any(isinstance(node, ast.Name) and node.id == "n" for node in ast.walk(expression.tree))


def _is_ratio(node: ast.expr, expression: Expression) -> bool:
    """Whether the node is a * i/N + b for constants a and b, by its shape."""

    def constant(node: ast.expr) -> bool:
        return node in expression.constants

    def multiple_of(name: str, node: ast.expr) -> bool:
        match node:
            case ast.UnaryOp(_, operand):
                return multiple_of(name, operand)
            case ast.BinOp(left, ast.Mult(), right):
                return multiple_of(name, right) if constant(left) else constant(right) and multiple_of(name, left)
        return isinstance(node, ast.Name) and node.id == name

    def linear(node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            return linear(node.left) and linear(node.right)
        return multiple_of("i", node) or multiple_of("N", node)

    match node:
        case ast.UnaryOp(_, operand):
            return _is_ratio(operand, expression)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_ratio(left, expression) and _is_ratio(right, expression)
        case ast.BinOp(left, ast.Mult(), right) if constant(left):
            return _is_ratio(right, expression)
        case ast.BinOp(left, ast.Mult() | ast.Div(), right) if constant(right):
            return _is_ratio(left, expression)
        case ast.BinOp(left, ast.Div(), right):
            return linear(left) and (multiple_of("N", right) or ast.unparse(right) in ("max(N, 1)", "max(1, N)"))
    return constant(node)


def _departure(reason: str, places: list[str]) -> Iterator[Departure]:
    if places:
        yield Departure(reason=reason, places=tuple(places))


def _sequence(model: Transformer) -> Iterator[Departure]:
    if model.bos is None:
        yield Departure(reason="there is no start token", places=("bos",))
    if model.eos is not None:
        yield Departure(reason="there is an end token", places=("eos",))
    if model.readout_at != "last":
        reason = f"the output is read at {model.readout_at!r}, not at the last position"
        yield Departure(reason=reason, places=("readout_at",))
    if model.generate:
        yield Departure(reason="it decodes: tokens are generated before the output", places=("generate",))
    if model.round:
        reason = f"numbers are rounded to {model.round.bits} bits on a {model.round.grid} grid, and are not exact"
        yield Departure(reason=reason, places=("round",))
    others = {member("position", channel): _reads_n(e) for channel, e in _others(model).items()}
    yield from _departure("a position embedding other than i/N", [place for place, n in others.items() if not n])
    yield from _departure("a position embedding that depends on n", [place for place, n in others.items() if n])


def _sublayers(model: Transformer) -> Iterator[Departure]:
    heads = model.heads.items()
    for mask in ("strict", "future", "strict-future"):
        yield from _departure(f"the mask is {mask!r}", [place for place, head in heads if head.mask == mask])
    for ties in ("leftmost", "rightmost"):
        places = [place for place, head in heads if head.ties == ties and not head.temperature]
        yield from _departure(f"ties go to the {ties} position", places)
    # Without a query all scores are equal, and softmax is their average.
    soft = [place for place, head in heads if head.temperature and head.query]
    yield from _departure("attention is softmax, not hard", soft)
    yield from _departure("a head sees only a window", [place for place, head in heads if head.window])
    yield from _departure("queries and keys have rotary positions", [place for place, head in heads if head.rotary])
    bare, grouped, lengths = [], [], {}
    for place, sublayer in model.sublayers.items():
        # An entry that is always zero is the same inside a norm and outside it.
        live = {name for name, form in sublayer.read.items() if any(form.values())}
        groups = [group for group in sublayer.groups if live.intersection(group)]
        if live.difference(*groups):
            bare.append(place)
        if len(groups) > 1:
            grouped.append(place)
        if groups:
            lengths[place] = sublayer.square_length
    yield from _departure("entries are read without a norm", bare)
    yield from _departure("there are several norms in one sublayer", grouped)
    # A rational factor goes into the weights, and one common root into the width under an RMS norm.
    if lengths:
        first = next(iter(lengths))
        products = {place: length * lengths[first] for place, length in lengths.items()}
        odd = [place for place, product in products.items() if not (product.p * product.q).is_square()]
        yield from _departure(f"the norm's length is not a rational multiple of that in {first}", odd)


def _unbounded(places: list[str], bound: str, certain: bool) -> Departure:
    reason = f"the growth exceeds every {bound} bound" if certain else f"no {bound} bound on the growth was found"
    return Departure(reason=reason, places=tuple(places), certain=certain)


def _is_diagonal(sublayer: Layer) -> bool:
    """Each entry scales one channel, and no two share one."""
    supports = [[channel for channel, weight in form.items() if weight != 0] for form in sublayer.read.values()]
    channels = [channel for support in supports for channel in support]
    return all(len(support) <= 1 for support in supports) and len(set(channels)) == len(channels)


def _degree(order: Order) -> int | None:
    if order == TOP:
        return None
    if order <= CONSTANT:
        return 0
    return math.floor(order.power) + 1 if order.logs > 0 else math.ceil(order.power)


def _log_degree(order: Order) -> int | None:
    return None if order.power > 0 else math.ceil(max(order, CONSTANT).logs)


def _rate(expression: Expression) -> Rate:
    return Rate(
        expression=expression.text,
        order=_order(growth(expression)),
        shape="constant" if expression.constant is not None else "schedule" if is_schedule(expression) else "irregular",
    )


def _order(bounds: Growth) -> str | None:
    def raised(base: str, exponent: Fraction | float) -> str:
        shown = str(exponent) if exponent == int(exponent) > 0 else f"({exponent})"
        return base if exponent == 1 else f"{base}^{shown}"

    if bounds.upper == TOP:
        return None
    if bounds.upper <= CONSTANT:
        return "O(1)"
    power, logs = bounds.upper
    factors = [raised("n", power)] * (power != 0) + [raised("log", logs) + " n"] * (logs != 0)
    return f"{'Θ' if bounds.lower == bounds.upper else 'O'}({' '.join(factors)})"
