"""A user's Python, for a machine that has only what is installed, or other files of the same names."""

import os
import sys
from contextlib import suppress
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from pickle import PicklingError
from types import ModuleType
from typing import Any, NoReturn

import cloudpickle

from ahat.check.loading import fresh_path, is_installed


def _own_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in list(sys.modules.items())
        if name == getattr(module, "__name__", None) and not name.startswith("__")
        if isinstance(file := vars(module).get("__file__"), str) and file.endswith(".py")
        if not is_installed(name, file)
    }


def pack(thing: object) -> bytes:
    """A pickle that holds what it uses of the user's modules, and not just their names."""
    own = _own_modules().values()
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(thing))
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class Imports:
    """What an import inside a function would find here: a module as it is now, or else its source."""

    def __init__(self) -> None:
        self.search = [os.path.abspath(entry) for entry in sys.path if not is_installed("", os.path.abspath(entry))]
        self.sources: dict[str, bytes] = {}
        for entry in self.search:
            for folder, folders, files in os.walk(entry):
                folders[:] = [name for name in folders if name.isidentifier() and not is_installed(name, folder)]
                for name in (name for name in files if name.endswith(".py")):
                    with suppress(OSError):
                        self.sources[os.path.join(folder, name)] = Path(folder, name).read_bytes()
        self.folders = {str(folder) for file in self.sources for folder in Path(file).parents}
        self.modules: dict[str, bytes] = {}
        for name, module in _own_modules().items():
            with suppress(TypeError, PicklingError):
                self.modules[name] = pack(module)

    def install(self) -> None:
        """In a process that does one job. From now on the sender's folders hide any of this machine's."""
        sys.path[:] = [*self.search, *fresh_path()]
        sys.path_hooks.insert(0, lambda folder: _Finder(self, os.path.abspath(folder)))
        sys.path_importer_cache.clear()


class _Finder:
    def __init__(self, imports: Imports, folder: str) -> None:
        if not any(Path(folder).is_relative_to(entry) for entry in imports.search) or is_installed("", folder):
            raise ImportError
        self.imports, self.folder = imports, folder

    def find_spec(self, name: str, _: object = None) -> ModuleSpec | None:
        if is_installed(name, self.folder):  # an editable ahat may lie among the user's folders
            return FileFinder(self.folder, (SourceFileLoader, [".py"])).find_spec(name)
        stem = os.path.join(self.folder, name.rpartition(".")[2])
        for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
            if file in self.imports.sources:
                return spec_from_file_location(name, file, loader=_Loader(name, file, self.imports))
        if stem not in self.imports.folders:
            return None
        package = ModuleSpec(name, None)  # without __init__.py
        package.submodule_search_locations = [stem]
        return package


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, imports: Imports) -> None:
        super().__init__(name, file)
        self.imports = imports

    def path_stats(self, path: str) -> NoReturn:
        raise OSError  # so no bytecode is looked for

    def get_data(self, path: str) -> bytes:
        return self.imports.sources[path]

    def exec_module(self, module: Any) -> None:
        if self.name in self.imports.modules:
            vars(module).update(vars(cloudpickle.loads(self.imports.modules[self.name])))
        else:
            super().exec_module(module)
