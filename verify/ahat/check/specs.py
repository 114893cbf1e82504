"""Spec files: Python files whose variables hold claims."""

import importlib
import importlib.util
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ahat.errors import InputError, authors_code

PATTERN = "*_spec.py"
MOST_KIN = 64  # of a model's inner claims, that are tried on each of its counterexamples


def import_file(path: Path) -> ModuleType:
    """Runs a user's file, which may import its neighbours as a script can."""
    import cloudpickle

    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with authors_code():
        source = path.read_bytes()
    if b"\0" in source:
        raise InputError(f"{path}: is not UTF-8; save the file as UTF-8")
    folder = str(path.resolve().parent)
    _forget_neighbours(folder)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    module = ModuleType(f"{path.stem}_{abs(hash(path.resolve()))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Where workers are not forked, they could not import it under this name.
    cloudpickle.register_pickle_by_value(module)
    # Bytecode is dated to the second, so a quick edit to a neighbour could be checked in its old form.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with _namesakes_in(folder), authors_code():
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = usual
    return module


@contextmanager
def _namesakes_in(folder: str) -> Iterator[None]:
    """A construction may well be in copy.py or queue.py. Afterwards those names are Python's own modules again."""
    files = sorted(file for file in Path(folder).glob("*.py") if file.stem in sys.stdlib_module_names)
    try:
        yield
    except InputError as error:
        if not (meant := [file.name for file in files if f"'{file.stem}'" in str(error)]):
            raise
        raise InputError(f"{error}\nPython has a module of the same name as {meant[0]}; rename that file") from None
    finally:
        for file in files:
            if getattr(sys.modules.get(file.stem), "__file__", None) == str(file):
                del sys.modules[file.stem]
        if files:
            sys.path[:] = [*(entry for entry in sys.path if entry != folder), folder]


_folders: list[str] = []


def _forget_neighbours(folder: str) -> None:
    """Two folders may each have a model.py, and one must never be checked in the other's place."""
    if _folders and _folders[-1] != folder:
        previous = Path(_folders[-1])
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            file = Path(getattr(module, "__file__", None) or "")
            if file == previous / f"{top}.py" or (previous / top in file.parents and not top.startswith("ahat")):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if entry != _folders[-1]]
        importlib.invalidate_caches()
    _folders.append(folder)


def spec_files(target: Path) -> list[Path]:
    if not target.is_dir():
        return [target]
    found = sorted(target.rglob(PATTERN))
    visible = [path for path in found if not any(_foreign(part) for part in path.relative_to(target).parts)]
    if not visible:
        raise InputError(f"{target}: this folder has no spec file; their names end in _spec.py")
    return visible


def _foreign(name: str) -> bool:
    """Editors and macOS leave hidden files beside a spec."""
    return name.startswith(".") or name in ("site-packages", "node_modules")


def _found(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    from ahat.claims.claim import Claim

    if isinstance(value, Claim):
        yield name, value
    elif isinstance(value, list | tuple | dict) and id(value) not in seen:
        seen.add(id(value))
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(entry, Claim | list | tuple | dict):
                yield from _found(f"{name}[{key}]", entry, seen)


def own_claims(name: str, model: Any, stated: Sequence[Any] = ()) -> list[Any]:
    """Those that a model makes about itself, less those that are already stated."""
    from ahat.claims.claim import SelfClaiming

    if isinstance(model, type) or not isinstance(model, SelfClaiming):
        return []
    said = [claim.says for claim in stated if claim.model is model]
    return [replace(claim, name=f"{name}[{key}]") for key, claim in model.claims().items() if claim.says not in said]


def claims_in(module: ModuleType) -> list[Any]:
    """The claims that a module's variables hold, alone or in lists and dicts. Each is named, and knows its kin."""
    unique: dict[int, Any] = {}
    for variable, value in list(vars(module).items()):
        for name, claim in _found(variable, value, set()):
            unique.setdefault(id(claim), replace(claim, name=claim.name or name))
    claims = list(unique.values())
    for variable, value in vars(module).items():
        claims += own_claims(variable, value, claims)
    for name, uses in Counter(claim.name for claim in claims).items():
        if uses > 1:
            raise InputError(f"{module.__file__}: {uses} claims are named {name!r}; give each a name of its own")
    return explained(claims)


def explained(claims: Sequence[Any]) -> list[Any]:
    """Each claim, explained by those inner claims that speak of its model on all its inputs."""
    from ahat.claims.families import WORDS
    from ahat.claims.inner import InnerProperty, Settled

    inner = defaultdict(list)
    for claim in claims:
        if isinstance(claim.says, InnerProperty) and not isinstance(claim.says, Settled):
            inner[id(claim.model)].append(claim)

    def kin(claim: Any) -> list[InnerProperty]:
        return [
            other.says
            for other in inner[id(claim.model)][:MOST_KIN]
            if other is not claim and other.over in (WORDS, claim.over) and other.expect in (claim.expect, "holds")
            if (other.loops, other.padding) in ((claim.loops, claim.padding), ((None,), (None,)))
            if {*other.assume} <= {*claim.assume} and {*other.definitions} <= {*claim.definitions}
        ]

    return [replace(claim, explained_by=(*claim.explained_by, *kin(claim))) for claim in claims]
