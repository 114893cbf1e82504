"""What loops and their rounds are called in reports."""

from collections.abc import Mapping

from ahat.kernel.moments import loops_at
from ahat.kernel.weights import Point, Weights

Rounds = dict[str, int]  # by the loop's name, outermost first


def loop_name(model: Weights, place: str) -> str:
    """The loop's place, unless it has a name that no other loop has."""
    name = model.repeats[place].name
    return name if name and sum(own.name == name for own in model.repeats.values()) == 1 else place


def rounds_of(model: Weights, point: Point | None) -> tuple[int | None, Rounds | None]:
    """The round of the innermost loop, once one has begun; and if the model has several loops, that of each around."""
    if point is None or not point.rounds:
        return None, None
    names = (loop_name(model, loop) for loop in loops_at(model, point.place))
    return point.rounds[-1] or None, dict(zip(names, point.rounds, strict=True)) if len(model.repeats) > 1 else None


def show_rounds(innermost: int | None, rounds: Mapping[str, int] | None, lead: str = "") -> str:
    """Such as "round 2", or "round 2 of outer, round 3 of inner", after the `lead`. Outside the loops it is empty."""
    if rounds:
        return lead + ", ".join(f"round {t} of {loop}" for loop, t in rounds.items())
    return "" if innermost is None else f"{lead}round {innermost}"
