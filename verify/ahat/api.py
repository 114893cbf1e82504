"""The functions that Python programs call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ahat.errors import InputError
from ahat.kernel.weights import Output
from ahat.transformer.model import Model

if TYPE_CHECKING:
    from ahat.check.results import Results
    from ahat.claims.claim import Claim


def verify(*claims: Claim | Iterable[Claim], **settings: Any) -> Results:
    """Checks claims, as `ahat check` does. The keywords are the fields of `Settings`."""
    from ahat.check import runner
    from ahat.claims.claim import Claim

    flat = [claim for entry in claims for claim in (entry if isinstance(entry, Iterable) else [entry])]
    if not all(isinstance(claim, Claim) for claim in flat):
        raise InputError('verify takes claims, as in verify(Claim(model, "most i. Q_a(i)"))')
    return runner.run(flat, runner.Settings(**settings))


def run(model: Model, word: str | Sequence[str], device: str = "cpu") -> Output:
    """The exact output for one input: text as on the command line, or tokens."""
    return run_all(model, [word], device)[0]


def run_all(model: Model, inputs: Sequence[str | Sequence[str]], device: str = "cpu") -> list[Output]:
    """The exact output for each input. What was prepared for the last few models is kept between calls."""
    from ahat.execute.engine import shared_engine

    return shared_engine(model, device).run(inputs)
