"""The sampled part of a precision study: the exact gaps, and then each float type in its share of the time."""

from math import inf

from ahat.errors import InputError
from ahat.execute.arrays import MissingPackage, require
from ahat.execute.attention import Progress
from ahat.execute.engine import Engine
from ahat.execute.ranking import BLOCK_CELLS
from ahat.floats.domain import Domain
from ahat.floats.gaps import study_gaps
from ahat.floats.results import FloatType, Precision
from ahat.floats.search import Clock, Inputs

LONGEST = 8192
# Of the time that is left when its turn comes. The narrow types mostly fail at once.
SHARES = {"float16": 1 / 6, "bfloat16": 1 / 5, "float32": 2 / 5, "float64": 1}


def check_limits(n: int, timeout: float | None) -> None:
    if not (isinstance(n, int) and n > 0 and (timeout is None or 0 < timeout < inf)):
        raise InputError(f"n and the timeout are positive numbers, not {n!r} and {timeout!r}")


def sampled(domain: Domain, n: int, timeout: float | None, seed: int, progress: Progress | None) -> Precision:
    """Each head's smallest score gap, and the first failure found in each float type, on samples of up to n tokens."""
    notes, types = [], SHARES
    try:
        require("torch")
    except MissingPackage as error:
        notes, types = [f"no float type was run: {error}"], {}
    clock = Clock(timeout, progress)
    engine = Engine(domain.model, progress=lambda *_: clock.spend(BLOCK_CELLS), races=False)
    inputs = Inputs(engine, seed, domain)
    clock.share(1 / 4 if types else 1)
    heads, searched = study_gaps(engine, inputs, clock, n, notes)
    floats: list[FloatType] = []
    for dtype, share in types.items():
        from ahat.floats.failures import FloatStudy

        clock.share(share)
        floats.append(FloatStudy(engine, inputs, clock, dtype).run(n, notes))
    return Precision(engine.model.name, seed, heads, searched, floats, notes, assumptions=domain.texts)
