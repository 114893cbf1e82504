"""Spec files: Python files whose variables hold claims."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from ahat.check import workers
from ahat.check.hosts import Host, own_script
from ahat.check.loading import Script, run_file, run_script
from ahat.claims.claim import Claim, SelfClaiming
from ahat.claims.families import WORDS
from ahat.claims.inner import InnerProperty, Settled
from ahat.claims.made import recording
from ahat.errors import InputError

MOST_KIN = 64  # of a model's inner claims, that are tried on each of its counterexamples
MOST_DRAWN = 100  # items of a generator, in search of a claim


def spec_files(target: Path) -> list[Path]:
    if not target.is_dir():
        return [target]
    found = sorted(target.rglob("*_spec.py"))
    visible = [path for path in found if not any(_foreign(part) for part in path.relative_to(target).parts)]
    if not visible:
        raise InputError(f"{target}: this folder has no spec file; their names end in _spec.py")
    return visible


def _foreign(name: str) -> bool:
    """Editors and macOS leave hidden files beside a spec."""
    return name.startswith(".") or name in ("site-packages", "node_modules")


def spec_claims(path: Path) -> list[Claim]:
    """Runs a bundled spec, or this host's own. It is refused if it makes a claim that would not be checked."""
    script = own_script(path)
    module, record = run_file(path) if script is None else run_script(script)
    if lost := record.lost(claim for _, claim in _held(module, Claim)):
        raise InputError(
            f"{', '.join(lost[:8])}: a claim made here would not be checked; keep it in a variable at the top of "
            f"{path.name}, alone or in a list, tuple or dict, and do not assign that variable again"
        )
    if script is not None and any(_held(module, Iterator)):
        # To look into a generator is to use it up, so that is done in another run of the file.
        with closing(Host(script)) as host:
            if name := host.call(_generator_of_claims, script):
                raise InputError(f"{path}: the claims in {name} would not be checked; make a list of them")
    return claims_in(module)


def _generator_of_claims(script: Script) -> str | None:
    module = _run_again(script)
    for name, items in _held(module, Iterator):
        with recording(vars(module)) as record, suppress(Exception):
            if not isinstance(items, io.IOBase) and any(_found(name, list(islice(items, MOST_DRAWN)), Claim, set())):
                return name
        if record.made:
            return name
    return None


def _run_again(script: Script) -> ModuleType:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return run_script(script)[0]


def prepare_workers(home: Path | None, claims: Iterable[Claim]) -> None:
    """A spawned worker runs the host's file too, since that may have changed the modules that its functions use."""
    if home is not None and (script := own_script(home)) and any(claim.runs_python for claim in claims):
        workers.prepare = partial(_run_again, script)


def _found(name: str, value: Any, kind: type, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, kind):
        yield name, value
    elif isinstance(value, list | tuple | dict) and id(value) not in seen:
        seen.add(id(value))
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(entry, (kind, list, tuple, dict)):
                yield from _found(f"{name}[{key}]", entry, kind, seen)


def _held(module: ModuleType, kind: type) -> list[tuple[str, Any]]:
    """What a module's variables hold, alone or in lists, tuples and dicts, each with its name."""
    seen: set[int] = set()
    variables = [(name, value) for name, value in vars(module).items() if name != "__builtins__"]
    return [pair for name, value in variables for pair in _found(name, value, kind, seen)]


def own_claims(name: str, model: object, stated: Sequence[Claim] = ()) -> list[Claim]:
    """Those that a model makes about itself, less those that are already stated."""
    if isinstance(model, type | Claim) or not isinstance(model, SelfClaiming):
        return []
    said = [claim.says for claim in stated if claim.model is model]
    return [replace(claim, name=f"{name}[{key}]") for key, claim in model.claims().items() if claim.says not in said]


def claims_in(module: ModuleType) -> list[Claim]:
    """The claims that a module's variables hold. Each is named, and knows its kin."""
    unique: dict[int, Claim] = {}
    for name, claim in _held(module, Claim):
        unique.setdefault(id(claim), replace(claim, name=claim.name or name))
    claims = list(unique.values())
    for variable, value in list(vars(module).items()):
        claims += own_claims(variable, value, claims)
    for name, uses in Counter(claim.name for claim in claims).items():
        if uses > 1:
            raise InputError(f"{module.__file__}: {uses} claims are named {name!r}; give each a name of its own")
    return explained(claims)


def explained(claims: Sequence[Claim]) -> list[Claim]:
    """Each claim, explained by those inner claims that speak of its model on all its inputs."""
    inner: dict[int, list[Any]] = defaultdict(list)
    for claim in claims:
        if isinstance(claim.says, InnerProperty) and not isinstance(claim.says, Settled):
            inner[id(claim.model)].append(claim)

    def kin(claim: Claim) -> list[InnerProperty]:
        return [
            other.says
            for other in inner[id(claim.model)][:MOST_KIN]
            if other is not claim and other.over in (WORDS, claim.over) and other.expect in (claim.expect, "holds")
            if (other.loops, other.padding) in ((claim.loops, claim.padding), ((None,), (None,)))
            if {*other.assume} <= {*claim.assume} and {*other.definitions} <= {*claim.definitions}
        ]

    return [replace(claim, explained_by=(*claim.explained_by, *kin(claim))) for claim in claims]
