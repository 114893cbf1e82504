"""Where a job's time goes, in its author's terms: a value of the model or a part of the claim, with its line.

The engines are lazy, so their place in the run says little. This samples the job's stack instead, and looks for the
innermost term, which knows the sublayer or definition that it was made for. Nothing here has a say in a verdict.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from traceback import walk_stack, walk_tb
from types import FrameType

from ahat.check.results import Cost
from ahat.claims.claim import Claim
from ahat.claims.outputs import Function
from ahat.kernel.formulas import Definition
from ahat.kernel.weights import Head, Step, Sublayer
from ahat.logic.terms import Term
from ahat.transformer.model import weights

DEEPEST = 200  # frames that a sample looks at
Owner = tuple[str, str | None, bool]  # what it is called, its line, and whether it is part of the model

SOLVING, TABLES, RUNNING, EVERY = (
    "Boolean solving",
    "tables of exact values",
    "running words",
    "a proof for every length",
)
DERIVING, ENCODING, REFERENCE = "deriving its terms", "encoding its cases", "the reference interpreter"
# By how a module's name begins. The innermost frame that has one decides.
_ACTIVITIES = {
    **{f"ahat.prove.bounded.{name}": SOLVING for name in ("sat", "bdd", "solver", "smtlib", "minimising")},
    "ahat.prove.bounded.tables": TABLES,
    "ahat.prove.bounded.encoder": ENCODING,
    "ahat.derive": DERIVING,
    "ahat.execute.engine": RUNNING,
    "ahat.execute.frame": RUNNING,
    "ahat.check.testing": RUNNING,
    "ahat.kernel.claims": REFERENCE,
}
_SHORTER = "prove shorter lengths and --test this one"
_HINT = "say what the value is with .means(...)"


class Profile:
    """Of one job."""

    def __init__(self, claim: Claim, every_length: bool) -> None:
        self.claim, self.every_length = claim, every_length
        self._weights: dict[tuple[Owner | None, str], float] = defaultdict(float)
        self._latest = 0.0

    def sample(self, frame: FrameType, seconds: float) -> Cost:
        """The job is in this frame after so many seconds. Later samples count for more: that is where it is stuck."""
        self._weights[self._locate(own for own, _ in walk_stack(frame))] += seconds**2 - self._latest**2
        self._latest = seconds
        return self.so_far()

    def so_far(self) -> Cost:
        owners: dict[Owner | None, float] = defaultdict(float)
        for (owner, _), weight in list(self._weights.items()):
            owners[owner] += weight
        if not owners:
            return self._cost(None, "")
        top = max(owners, key=owners.__getitem__)
        activity = max((key for key in list(self._weights) if key[0] == top), key=self._weights.__getitem__)[1]
        # The solver sees only guards, so its time goes to whatever took longest to encode.
        if top is None and activity == SOLVING:
            top = max(filter(None, owners), key=owners.__getitem__, default=None)
        return self._cost(top, activity)

    def of_failure(self, error: Exception) -> Cost:
        """Of an engine that gave up."""
        if self.every_length:
            return self._cost(self._named_in(str(error)), "")
        owner, activity = self._locate(reversed([frame for frame, _ in walk_tb(error.__traceback__)]))
        return self._cost(owner, activity) if owner else self.so_far()

    def _locate(self, frames: Iterable[FrameType]) -> tuple[Owner | None, str]:
        """The frames come innermost first."""
        owner, activity = None, ""
        for frame in islice(frames, DEEPEST):
            if (module := frame.f_globals.get("__name__", "")).startswith("ahat."):
                activity = activity or next((x for start, x in _ACTIVITIES.items() if module.startswith(start)), "")
                owner = owner or next(self._owners(list(frame.f_locals.values())), None)
                if owner and activity:
                    break
        return owner, activity

    def _owners(self, variables: Iterable[object]) -> Iterator[Owner]:
        for held in variables:
            origin = getattr(held, "origin", None) if isinstance(held, Term) else held
            if isinstance(origin, Step):
                origin = weights(self.claim.model).sublayers.get(origin.place)
            if isinstance(origin, Definition):
                yield f"the definition of {origin.name}", self.claim.source, False
            elif isinstance(origin, Function):
                yield self._claim()
            elif isinstance(origin, Sublayer | Head):
                yield from islice(self._part(origin), 1)

    def _part(self, part: Sublayer | Head) -> Iterator[Owner]:
        """The language names a step after the value that needs it."""
        for model in self.claim.models:
            for place, own in (*model.sublayers.items(), *model.heads.items()):
                if own is part:
                    name = (part.name or place).removeprefix("undo.")
                    value = model.hints.values.get(stem := name.partition(".")[0])
                    source = model.sublayers[place.partition(".heads")[0]].source
                    if value and (isinstance(part, Head) or not source):
                        source = value.source
                    yield f"the value {stem}" if value else name, source, True

    def _named_in(self, reason: str) -> Owner | None:
        """The prover for every length ends its reason with the earliest thing that it could not do."""
        model = weights(self.claim.model)
        places = re.findall(r"the channel (\S+),|the hint for (\S+)|(\w+\[\d+\](?:\.body\[\d+\])*)", reason)
        for channel, hint, place in places[::-1]:
            if place in model.sublayers:
                return next(self._part(model.sublayers[place]))
            for name, value in model.hints.values.items():
                if name == hint or any(channel in form for form in value.forms):
                    return f"the value {name}", value.source, True
        return None

    def _claim(self) -> Owner:
        return (
            "the claim's function" if isinstance(self.claim.says, Function) else "the claim",
            self.claim.source,
            False,
        )

    def _cost(self, owner: Owner | None, activity: str) -> Cost:
        what, source, in_model = owner or self._claim()
        activity = EVERY if self.every_length else activity
        return Cost(what, source, activity, self._advice(in_model, activity))

    def _advice(self, in_model: bool, activity: str) -> str:
        if activity == EVERY:
            mend = _HINT if in_model else "word the claim as the model computes it, give values a .means(...)"
            return f"{mend}, or ask for some lengths, as in --n 0..64"
        if activity == SOLVING:
            return f"choose --backend sat or bdd, {_HINT if in_model else 'give values a .means(...)'}, or {_SHORTER}"
        if isinstance(self.claim.says, Function) and not in_model:
            return f"state it as a formula or an automaton, or {_SHORTER}"
        if activity in (RUNNING, REFERENCE, ""):
            return "ask for shorter lengths, or give more --timeout and --memory"
        if not in_model:
            return f"word it with fewer nested quantifiers and smaller numbers, or {_SHORTER}"
        if activity == TABLES:
            return f"see that its gadget's precondition holds at every position, {_HINT}, or {_SHORTER}"
        return f"{_HINT}, compute it in smaller steps, or {_SHORTER}"
