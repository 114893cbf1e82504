"""For the commands that are about a single claim."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.check.sources import Source
    from ahat.claims.claim import Claim


def one_source(sources: list["Source"], patterns: Sequence[str]) -> "Source":
    """The one that has the claim."""
    from ahat.check.hosts import at_home

    if len(sources) == 1:
        return sources[0]
    names, chosen = zip(*(at_home(source.home, _names, source) for source in sources), strict=True)
    _require_one(patterns, [name for own in names for name in own], [name for own in chosen for name in own])
    return next(source for source, own in zip(sources, chosen, strict=True) if own)


def _names(source: "Source") -> tuple[list[str], list[str]]:
    names, named = source.load()
    return names, [claim.name for claim, _ in named]


def _require_one(patterns: Sequence[str], names: list[str], chosen: list[str]) -> None:
    from ahat.cli.claims import require_matches

    require_matches(patterns, names)
    if len(chosen) > 1:
        some = ", ".join(chosen[:8]) + ", ..." * (len(chosen) > 8)
        raise InputError(f"this takes one claim; choose it with --claim from: {some}")


def one_claim(source: "Source", patterns: Sequence[str]) -> "Claim":
    """In the source's host."""
    from ahat.check.specs import prepare_workers

    names, named = source.load()
    _require_one(patterns, names, [claim.name for claim, _ in named])
    ((claim, _),) = named
    prepare_workers(source.home, [claim])
    return claim
