"""What `ahat info` prints."""

from collections.abc import Sequence

from ahat.report.text import counted
from ahat.transformer.classify import Classification, Loop, Rate

_SHOWN = 8
_MERGE = "the paper's Definition 4 has one loop: `ahat merge` joins these, and says what that adds"


def describe(c: Classification) -> str:
    rows = {
        "alphabet": [" ".join(c.alphabet)],
        "width": [counted(c.width, "channel")],
        "depth": [_depth(c)],
        "padding": [_rate(c.padding)],
        "loops": _loops(c),
        "steps": [f"at most {_rate(c.steps)}; each runs the whole depth"] if c.steps else [],
        "class": _class(c) + [_MERGE] * c.needs_merging,
        "costs": list(c.costs),
        "reads": [f"projections in {_places(c.projections)}" if c.projections else "diagonal masks"],
        "advice": _advice(c),
    }
    lines = [f"  {'' if k else label:<10}{line}" for label, row in rows.items() for k, line in enumerate(row)]
    return "\n".join([c.name, *lines])


def _places(places: Sequence[str]) -> str:
    return ", ".join(places[:_SHOWN]) + (f" and {len(places) - _SHOWN} more" if len(places) > _SHOWN else "")


def _has_repeats(c: Classification) -> bool:
    """Apart from the block `loop`."""
    return any(loop.place != "loop" for loop in c.repeats)


def _loops(c: Classification) -> list[str]:
    def line(loop: Loop) -> str:
        name = f"{loop.name} ({loop.place})" if loop.name else loop.place
        return f"{'  ' * len(loop.around)}{name}: {_rate(loop.count)}; {counted(loop.sublayers, 'sublayer')}"

    if _has_repeats(c):
        return list(map(line, c.repeats))
    return [_rate(c.loops) + ("" if c.loop or c.loops.expression == "0" else "; the loop is empty")]


def _depth(c: Classification) -> str:
    if c.depth is not None:
        total = counted(c.depth, "sublayer")
    elif _has_repeats(c):
        total = f"{c.depth_order} sublayers" if c.depth_order else "no polynomial bound was found"
    else:
        total = f"{c.setup + c.final} + {c.loop} × loops sublayers"
    return f"{total} (setup {c.setup}, loop {c.loop}, final {c.final}; {counted(c.heads, 'head')})"


def _rate(rate: Rate) -> str:
    if rate.shape == "constant":
        return rate.expression
    bound = f"which is {rate.order}" if rate.order else "for which no polynomial bound was found"
    return f"{rate.expression}, {bound}"


def _class(c: Classification) -> list[str]:
    if c.family is not None:
        return [f"{c.family}^{c.d}_{c.k} (d = {c.d}, k = {c.k})"]
    verdict = "outside" if any(departure.certain for departure in c.departures) else "not shown to be in"
    return [
        f"{verdict} AHAT, uAHAT and mAHAT:",
        *(f"- {departure.reason} ({_places(departure.places)})" for departure in c.departures),
    ]


def _advice(c: Classification) -> list[str]:
    if c.advice:
        return [
            f"{_places(c.advice)} could smuggle in advice: neither a polynomial nor seen never to decrease,",
            "so the model may be told facts about n that it does not compute",
        ]
    if c.steps and c.steps.shape != "constant":
        return ["none seen: the steps, padding and loops are explicit polynomials in n, or never decrease"]
    if c.padding.shape == "constant" and c.depth is not None:
        return ["none: padding and depth do not depend on n"]
    return ["none seen: padding and loops are explicit polynomials in n, or never decrease"]
