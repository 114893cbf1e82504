"""A whole precision study: the exact gaps, and then each float type in its share of the time."""

from math import inf

from ahat.errors import InputError, Undecided
from ahat.execute.arrays import MissingPackage, require
from ahat.execute.attention import Progress
from ahat.execute.engine import Engine
from ahat.execute.ranking import BLOCK_CELLS
from ahat.floats.domain import Domain
from ahat.floats.gaps import study_gaps
from ahat.floats.results import FloatType, Precision
from ahat.floats.search import Clock, Inputs
from ahat.transformer.model import Model

LONGEST = 8192
# Of the time that is left when its turn comes. The narrow types mostly fail at once.
SHARES = {"float16": 1 / 6, "bfloat16": 1 / 5, "float32": 2 / 5, "float64": 1}


def precision(
    model: Model, n: int = LONGEST, timeout: float | None = None, seed: int = 0, progress: Progress | None = None
) -> Precision:
    """Each head's smallest score gap, and the first failure found in each float type, on samples of up to n tokens."""
    if not (isinstance(n, int) and n > 0 and (timeout is None or 0 < timeout < inf)):
        raise InputError(f"n and the timeout are positive numbers, not {n!r} and {timeout!r}")
    notes, types = [], SHARES
    try:
        require("torch")
    except MissingPackage as error:
        notes, types = [f"no float type was run: {error}"], {}
    clock = Clock(timeout, progress)
    engine = Engine(model, progress=lambda *_: clock.spend(BLOCK_CELLS))
    inputs = Inputs(engine, seed, Domain(engine.model, ()))
    clock.share(1 / 4 if types else 1)
    heads, searched = study_gaps(engine, inputs, clock, n, notes)
    floats: list[FloatType] = []
    for dtype, share in types.items():
        from ahat.floats.failures import FloatStudy

        clock.share(share)
        floats.append(FloatStudy(engine, inputs, clock, dtype).run(n, notes))
    records = [searched, *(own.searched for own in floats)]
    if not any(record.lengths for record in records) and (stops := [own.stopped for own in records if own.stopped]):
        raise Undecided(f"no length was finished: {stops[0]}")
    return Precision(engine.model.name, seed, heads, searched, floats, notes)
