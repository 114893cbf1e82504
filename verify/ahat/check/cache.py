"""Verdicts kept between runs. The key holds the weights, the claim and the checker itself, so none goes stale."""

import hashlib
import json
import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import platformdirs

from ahat.check.jobs import Done, Job, Options
from ahat.claims.claim import Claim
from ahat.claims.outputs import SameAs
from ahat.errors import InputError
from ahat.transformer.encode import encode
from ahat.transformer.text import write_text

LIBRARIES = ("ahat", "python-flint", "numpy", "python-sat", "oxidd", "z3-solver", "pysmt", "hypothesis", "lark")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def checker_digest() -> str:
    """The version alone would miss a checker that is being edited."""
    package = Path(__file__).parents[1]
    files = {file.relative_to(package).as_posix(): file for file in package.rglob("*.py")}
    return _digest(versions(), [(name, hashlib.sha256(files[name].read_bytes()).digest()) for name in sorted(files)])


def cache_folder() -> Path:
    return Path(os.environ.get("AHAT_CACHE") or platformdirs.user_cache_dir("ahat"))


class Cache:
    def __init__(self, claims: Sequence[Claim], options: Options) -> None:
        """The claims are frozen, and their weights valid."""
        models = {id(model): model for claim in claims for model in claim.models}
        digests = {key: _digest(json.dumps(encode(model))) for key, model in models.items()}

        def key(claim: Claim) -> str:
            says = None if isinstance(claim.says, SameAs) else claim.says
            texts = says, claim.assume, claim.definitions, claim.explained_by, claim.over.where, claim.over.definitions
            return _digest(checker_digest(), [digests[id(model)] for model in claim.models], texts, options)

        self.claims, self.folder = claims, cache_folder()
        self._keys = [None if claim.says_python or claim.over.members else key(claim) for claim in claims]

    def _file(self, job: Job) -> Path | None:
        """None where Python code has a say, since nothing shows whether that has changed."""
        family, key = self.claims[job.claim].over, self._keys[job.claim]
        # The key holds a family's lengths at one size only.
        drawn = {"test": family.strategy, "every": family.lengths}.get(job.mode) is not None
        if key is None or drawn or job.mode == "replay":
            return None
        return self.folder / f"{_digest(key, job[1:], family.lengths_at(job.size))}.json"

    def get(self, job: Job) -> Done | None:
        if file := self._file(job):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                seal, _, text = file.read_text(encoding="utf-8").partition("\n")
                # The seal covers the key too, so a damaged or misplaced entry costs only time.
                if seal == _digest(file.name, text):
                    return msgspec.json.decode(text, type=Done)
        return None

    def put(self, job: Job, done: Done) -> None:
        if done.result.verdict != "unknown" and (file := self._file(job)):
            with suppress(OSError, InputError, UnicodeError):
                text = msgspec.json.encode(done).decode()
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                write_text(file, f"{_digest(file.name, text)}\n{text}")
