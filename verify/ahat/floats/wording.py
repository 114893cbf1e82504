"""A failure of floats in words, for a report or an error."""

from collections.abc import Callable

from ahat.floats.results import OutputFailure
from ahat.transformer.readable import show_output
from ahat.transformer.rounds import show_rounds


def show_head(place: str, name: str | None) -> str:
    return place if name is None else f"{place} ({name})"


def show_failure(failure: OutputFailure, show: Callable[[str], str]) -> tuple[str, str]:
    """What is wrong, and what is at fault. `show` quotes the input."""
    got, expected, what = failure.got, failure.expected, "the output"
    if isinstance(got, list) and isinstance(expected, list):
        k = next(k for k in range(len(got)) if got[k] != expected[k])
        got, expected, what = got[k], expected[k], f"output {k + 1}"
    wrong = f"{what} is {show_output(got)}, not {show_output(expected)}, on {show(failure.input)}"
    cause = "rounding"
    if failure.head is not None:
        head = show_head(failure.head, failure.name)
        cause = f"the winners of {head}" if failure.cause == "winners" else f"rounding in or after the mean of {head}"
    when = show_rounds(failure.round, failure.rounds, ", in ")
    return wrong, f"at fault: {cause}" + (f"; it first shows in {failure.sublayer}{when}" if failure.sublayer else "")
