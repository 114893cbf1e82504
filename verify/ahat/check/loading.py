"""Runs a user's Python file in this process, much as `python FILE.py` would.

Python has one table of modules and one search path, so a process runs one user's file at most. `hosts` makes the
processes.
"""

import builtins
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ahat.claims.made import Record, recording
from ahat.errors import InputError, authors_code

STANDARD_LIBRARY = os.path.dirname(os.__file__)
PACKAGES = ("ahat", "ahat_models", "ahat_specs")


def is_installed(module: str, file: str) -> bool:
    """Whether code is Python's, ahat's or a library's, rather than a user's own."""
    path = Path(file)
    library = path.is_relative_to(STANDARD_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return library or module.partition(".")[0] in PACKAGES


def fresh_path() -> list[str]:
    """The search path of a new Python: without what `python -m`, pytest or a script has put in front."""
    given = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return given + sys.path[sys.path.index(STANDARD_LIBRARY) if STANDARD_LIBRARY in sys.path else 0 :]


@dataclass(frozen=True)
class Script:
    """A user's file, with the working folder and the search path that it starts from."""

    path: Path
    folder: str = field(default_factory=os.getcwd)
    search: tuple[str, ...] = field(default_factory=lambda: tuple(fresh_path()))

    @property
    def file(self) -> Path:
        return Path(self.folder, self.path).resolve()


def run_file(path: Path) -> tuple[ModuleType, Record]:
    """The file as a module, and the claims that it made on the way."""
    import cloudpickle

    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with authors_code():
        source = path.read_bytes()
    if b"\0" in source:
        raise InputError(f"{path}: is not UTF-8; save the file as UTF-8")
    module = ModuleType(f"__{path.stem}__")
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    # A worker that is not forked cannot import it under this name.
    cloudpickle.register_pickle_by_value(module)
    with recording(vars(module)) as record, authors_code():
        exec(compile(source, str(path), "exec"), vars(module))
    return module, record


@cache
def run_script(script: Script) -> tuple[ModuleType, Record]:
    """As `run_file`, once, and for a file that may import its neighbours. It changes this process for good."""
    assert not has_run_script()
    os.chdir(script.folder)
    sys.path[:] = [str(script.file.parent), *script.search]
    SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]
    with _namesakes_in(script.file.parent):
        return run_file(script.path)


def has_run_script() -> bool:
    return SourceFileLoader.get_code is _get_code


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    """Bytecode is dated to the second, so a quick edit to a user's module could be checked in its old form."""
    if is_installed(name, loader.path):
        return super(SourceFileLoader, loader).get_code(name)
    return loader.source_to_code(loader.get_data(loader.path), loader.path)


@contextmanager
def _namesakes_in(folder: Path) -> Iterator[None]:
    """A construction may well be in queue.py, or in copy.py, which ahat has imported already.

    Afterwards such a name is Python's own again. An author who would get that in place of the neighbour is told so.
    """
    taken = {*sys.stdlib_module_names, *sys.modules} - {*PACKAGES, "__main__"}
    files = {file.stem: file for file in folder.glob("*.py") if file.stem in taken}
    files |= {file.parent.name: file for file in folder.glob("*/__init__.py") if file.parent.name in taken}
    usual = builtins.__import__

    def is_neighbour(name: str) -> bool:
        return getattr(sys.modules.get(name), "__file__", None) == str(files[name])

    def checked(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
        module, top = usual(name, globals, locals, fromlist, level), name.partition(".")[0]
        file = (globals or {}).get("__file__") if top in files and not level else None
        if file and not is_installed(globals["__name__"], file) and not is_neighbour(top):
            raise InputError(f"Python has a module of the same name as {files[top].relative_to(folder)}; rename that")
        return module

    if files:
        builtins.__import__ = checked
    try:
        yield
    finally:
        for name in filter(is_neighbour, files):
            del sys.modules[name]
        if files:
            sys.path[:] = [*(entry for entry in sys.path if entry != str(folder)), str(folder)]
