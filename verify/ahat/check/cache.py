"""Verdicts kept between runs. The key holds the weights, the claim and the checker itself, so none goes stale."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from ahat.check.jobs import Done, Job, Options
from ahat.claims.claim import Claim
from ahat.claims.outputs import Function, SameAs
from ahat.errors import InputError
from ahat.transformer.file import to_json
from ahat.transformer.model import weights
from ahat.transformer.text import write_text

T = TypeVar("T")
LIBRARIES = ("ahat", "python-flint", "numpy", "python-sat", "oxidd", "z3-solver", "pysmt", "hypothesis", "lark")


@cache
def versions() -> dict[str, str]:
    import platform

    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def code_digest(package: Path) -> str:
    files = {file.relative_to(package).as_posix(): file for file in package.rglob("*.py")}
    return _digest([(name, hashlib.sha256(files[name].read_bytes()).digest()) for name in sorted(files)])


@cache
def checker_digest() -> str:
    """The version alone would miss a checker that is being edited."""
    return _digest(versions(), code_digest(Path(__file__).parents[1]))


class Cache:
    def __init__(self, claims: list[Claim], options: Options) -> None:
        self.claims, self.options = claims, options
        texts = {id(claim.model): claim.model for claim in claims}
        self._weights = {key: _digest(to_json(weights(model))) for key, model in texts.items()}
        self._claim_key = cache(self._key_of_claim)

    def _key_of_claim(self, index: int) -> str:
        claim = self.claims[index]
        says = to_json(weights(claim.says.model)) if isinstance(claim.says, SameAs) else claim.says
        family = claim.over.where, claim.over.definitions
        texts = says, claim.assume, claim.definitions, claim.explained_by
        return _digest(self._weights[id(claim.model)], texts, family, self.options)

    def _key(self, job: Job) -> object:
        """None where Python code has a say, since nothing shows whether that has changed."""
        claim = self.claims[job.claim]
        # The key holds a family's lengths at one size only.
        drawn = {"test": claim.over.strategy, "every": claim.over.lengths}.get(job.mode) is not None
        own = any(not type(said).__module__.startswith("ahat.") for said in (claim.says, *claim.explained_by))
        if own or isinstance(claim.says, Function) or claim.over.members or drawn or job.mode == "replay":
            return None
        return self._claim_key(job.claim), job[1:], claim.over.lengths_at(job.size)

    def get(self, job: Job) -> Done | None:
        return recall(self._key(job), Done)

    def put(self, job: Job, done: Done) -> None:
        if done.result.verdict != "unknown":
            keep(self._key(job), done)


def cache_folder() -> Path:
    return Path(os.environ.get("AHAT_CACHE") or platformdirs.user_cache_dir("ahat"))


def _path(key: object) -> Path:
    return cache_folder() / f"{_digest(checker_digest(), key)}.json"


def recall(key: object, kind: type[T]) -> T | None:
    """A key holds all that its entry depends on, besides the checker. Under the key None nothing is kept."""
    if key is None:
        return None
    try:
        seal, _, text = (path := _path(key)).read_text(encoding="utf-8").partition("\n")
        # The seal covers the key too, so a damaged or misplaced entry costs only time.
        return msgspec.json.decode(text, type=kind) if seal == _digest(path.name, text) else None
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def keep(key: object, entry: object) -> None:
    if key is not None:
        with suppress(OSError, InputError, UnicodeError):
            path, text = _path(key), msgspec.json.encode(entry).decode()
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_text(path, f"{_digest(path.name, text)}\n{text}")
