"""What a run is asked to do, and the sizes that this gives each claim. A setting takes effect or is refused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, get_args

from ahat.claims.arguments import refuse, set_field, several, sizes
from ahat.claims.claim import Claim, DefaultSizes, Sizes
from ahat.claims.outputs import Function
from ahat.errors import InputError
from ahat.prove.bounded.solver import BackendName
from ahat.transformer.text import StrPath


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to check. `n` and `tested` replace the claims' own sizes, and `input` tries that one word instead."""

    n: Sizes | Literal["all"] | None = None
    tested: Sizes | None = None
    thorough: bool = False
    input: str | None = None
    timeout: float | None = None  # seconds for each length, and for all that "all" takes
    memory: float | None = None  # gigabytes for each worker
    jobs: int | None = None
    backend: BackendName = "auto"
    samples: int | None = None
    seed: int = 0
    cache: bool = True
    trace: bool = True  # whether to look for the causes of counterexamples
    smtlib: StrPath | None = None
    certify: StrPath | None = None  # the folder for certificates
    scheduler: str | None = None  # the address of a dask.distributed cluster, in place of local workers

    def __post_init__(self) -> None:
        # An iterator would be used up by the first claim.
        if self.n is not None:
            set_field(self, "n", several(self.n) if isinstance(self.n, str | list | tuple) else sizes(self.n, "n"))
        if self.tested is not None:
            set_field(self, "tested", sizes(self.tested, "tested"))
        for field, kind in (("timeout", Real), ("memory", Real), ("jobs", Integral), ("samples", Integral)):
            given: Any = getattr(self, field)
            if given is not None and not (isinstance(given, kind) and float(given) > 0):
                raise refuse(self, field, "a number above 0" if kind is Real else "a whole number above 0")
        if self.backend not in get_args(BackendName):
            raise refuse(self, "backend", " or ".join(map(repr, get_args(BackendName))))
        if self.certify is not None and not (isinstance(self.certify, str | PathLike) and self.certify):
            raise refuse(self, "certify", "the name of a folder")
        if self.scheduler is not None and self.jobs is not None:
            raise InputError("--jobs counts local workers, so it does not go with --scheduler")
        unused = {
            "--n all": "all" in several(self.n),
            "--test": self.tested is not None,
            "--thorough": self.thorough,
            "--samples": self.samples is not None,
            "--certify": self.certify is not None,
        }
        if self.input is not None and (options := [*filter(unused.get, unused), *self.for_solvers]):
            raise InputError(f"--input tries one word in the reference interpreter; leave out {', '.join(options)}")

    @property
    def for_solvers(self) -> list[str]:
        """The given options that only a proof by a Boolean solver can follow."""
        return ["--backend"] * (self.backend != "auto") + ["--smtlib"] * (self.smtlib is not None)

    def sized(self, claim: Claim) -> Claim:
        """The claim with all its sizes in `n`, `tested` and `every_length`."""
        if self.n is not None:
            claim = replace(claim, n=self.n, tested=(), every_length=False)
        if self.tested is not None:
            claim = replace(claim, tested=self.tested)
        if not self.thorough:
            return claim
        return replace(
            claim,
            n=claim.sizes("n") + claim.sizes("thorough"),
            tested=claim.sizes("tested") + claim.sizes("thorough_tested"),
            every_length=claim.every_length or claim.thorough_every_length,
        )

    def unasked(self, claim: Claim) -> set[int]:
        """The sizes that a claim, before it is `sized`, has only by default."""
        if self.n is not None or not isinstance(claim.n, DefaultSizes):
            return set()
        return {*claim.n} - {*(claim.sizes("thorough") if self.thorough else ())}

    def require_use(self, claims: Sequence[Claim]) -> None:
        """Of `sized` claims. Where only some of them have no use for an option, their results say so."""
        proofs = [claim for claim in claims if claim.sizes("n") or claim.every_length]
        if self.for_solvers and all(isinstance(claim.says, Function) or claim.over.members for claim in proofs):
            raise InputError(
                f"no solver has a part in this check, so leave out {' and '.join(self.for_solvers)}: "
                "samples, a Python function and a family's members are run word by word"
            )
