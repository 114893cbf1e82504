"""Verdicts kept between runs. The key holds the weights, the claim and the checker itself, so none goes stale."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import platformdirs

from ahat.check.jobs import Job, Options
from ahat.check.results import LengthResult
from ahat.claims.claim import Claim
from ahat.claims.outputs import Function, SameAs
from ahat.errors import InputError
from ahat.transformer.file import dumps
from ahat.transformer.model import weights
from ahat.transformer.text import write_text

LIBRARIES = ("ahat", "python-flint", "numpy", "python-sat", "oxidd", "z3-solver", "hypothesis", "lark")


@cache
def versions() -> dict[str, str]:
    import platform

    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def checker_digest() -> str:
    """The version alone would miss a checker that is being edited."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(versions(), [hashlib.sha256(file.read_bytes()).digest() for file in files])


class Cache:
    def __init__(self, claims: list[Claim], options: Options) -> None:
        self.folder = Path(os.environ.get("AHAT_CACHE") or platformdirs.user_cache_dir("ahat"))
        self.claims, self.options = claims, options
        texts = {id(claim.model): claim.model for claim in claims}
        self._weights = {key: _digest(dumps(weights(model))) for key, model in texts.items()}
        self._claim_key = cache(self._key_of_claim)

    def _key_of_claim(self, index: int) -> str:
        claim = self.claims[index]
        says = dumps(weights(claim.says.model)) if isinstance(claim.says, SameAs) else claim.says
        family = claim.over.where, claim.over.definitions
        texts = says, claim.assume, claim.definitions, claim.explained_by
        return _digest(checker_digest(), self._weights[id(claim.model)], texts, family, self.options)

    def _path(self, job: Job) -> Path | None:
        """None where Python code has a say, since nothing shows whether that has changed."""
        claim = self.claims[job.claim]
        drawn = job.mode == "test" and claim.over.strategy is not None
        own = any(not type(said).__module__.startswith("ahat.") for said in (claim.says, *claim.explained_by))
        if own or isinstance(claim.says, Function) or claim.over.members or drawn or job.mode == "replay":
            return None
        return self.folder / f"{_digest(self._claim_key(job.claim), job[1:], claim.over.lengths_at(job.size))}.json"

    def get(self, job: Job) -> LengthResult | None:
        if (path := self._path(job)) is None:
            return None
        try:
            seal, _, text = path.read_text(encoding="utf-8").partition("\n")
        except (OSError, ValueError):
            return None
        # The seal covers the key too, so a damaged or misplaced entry costs only time.
        return msgspec.json.decode(text, type=LengthResult) if seal == _digest(path.name, text) else None

    def put(self, job: Job, result: LengthResult) -> None:
        if result.verdict != "unknown" and (path := self._path(job)):
            text = msgspec.json.encode(result).decode()
            with suppress(OSError, InputError):
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                write_text(path, f"{_digest(path.name, text)}\n{text}")
