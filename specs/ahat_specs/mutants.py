"""Weights with one entry changed. The hints stay as they were, so they may now mislead."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from flint import fmpq

from ahat import Transformer

Path = tuple[Any, ...]
_WEIGHTS = ("embedding", "setup", "loop", "final", "readout")


def _entries(part: Any, path: Path) -> Iterator[tuple[Path, fmpq]]:
    if isinstance(part, fmpq):
        yield path, part
    elif isinstance(part, Mapping | tuple):
        for key, child in part.items() if isinstance(part, Mapping) else enumerate(part):
            yield from _entries(child, (*path, key))
    elif is_dataclass(part):
        for field in fields(part):
            if field.name != "square_length":
                yield from _entries(getattr(part, field.name), (*path, field.name))


def _with(part: Any, path: Path, entry: fmpq) -> Any:
    if not path:
        return entry
    key, rest = path[0], path[1:]
    if isinstance(part, Mapping):
        return {**part, key: _with(part[key], rest, entry)}
    if isinstance(part, tuple):
        return (*part[:key], _with(part[key], rest, entry), *part[key + 1 :])
    return replace(part, **{key: _with(getattr(part, key), rest, entry)})


def mutant(model: Transformer, seed: int) -> tuple[str, Transformer]:
    """What was changed, and the weights. A stored entry is zeroed, negated, doubled, halved or moved by 1."""
    rng = random.Random(seed)
    path, old = rng.choice([entry for name in _WEIGHTS for entry in _entries(getattr(model, name), (name,))])
    new = rng.choice([x for x in (0 * old, -old, 2 * old, old / 2, old + 1, old - 1) if x != old])
    return f"{'.'.join(map(str, path))}: {old} to {new}", _with(model, path, new)
