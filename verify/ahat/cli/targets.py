"""What the names on a command line stand for."""

import importlib
import os
import pkgutil
import re
from difflib import get_close_matches
from glob import escape, glob
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ahat.errors import InputError, located, suggest

if TYPE_CHECKING:
    from ahat.transformer.model import Model, Transformer


def bundled_models() -> list[str]:
    import ahat_models

    return [module.name for module in pkgutil.iter_modules(ahat_models.__path__)]


def bundled_specs() -> Path:
    import ahat_specs

    return Path(ahat_specs.__path__[0])


def _parts(target: str) -> tuple[str, str]:
    return (match[1], match[2]) if (match := re.fullmatch(r"(.+):([^/\\:]+)", target)) else (target, "")


def home_of(target: str | None) -> Path | None:
    """The user's Python file that a target names, if any."""
    return Path(source) if target and (source := _parts(target)[0]).endswith(".py") else None


def python_object(target: str) -> Any:
    """FILE.py:NAME in that file's host, or a bundled MODULE or MODULE:NAME."""
    source, name = _parts(target)
    if home := home_of(target):
        from ahat.check.hosts import own_script
        from ahat.check.loading import run_script

        script = own_script(home)
        assert script is not None
        module, _ = run_script(script)
    elif (bundled := source.replace("-", "_")) in bundled_models():
        module, name = importlib.import_module(f"ahat_models.{bundled}"), name.replace("-", "_") or bundled
    else:
        raise InputError(f"{target or repr(target)}: there is no such file or bundled construction; {_nearest(source)}")
    if not hasattr(module, name):
        built = _constructions(module)
        if ":" in target.removeprefix(source):
            raise InputError(f"{source} defines no {name!r}; {suggest(name, built or vars(module))}")
        choice = f", where NAME is one of: {', '.join(built)}" if len(built) > 1 else ""
        meant = built[0] if len(built) == 1 else "NAME"
        raise InputError(f"{source}: say which of its objects is meant, as in {source}:{meant}{choice}")
    return getattr(module, name)


def _constructions(module: ModuleType) -> list[str]:
    from ahat.transformer.model import Model

    found = vars(module).items()
    return [
        name for name, value in found if isinstance(value, Model) and not isinstance(value, type) and name[0] != "_"
    ]


def _nearest(source: str) -> str:
    folder = os.path.dirname(source)
    files = [name for pattern in ("*.json", "*.py") for name in glob(os.path.join(escape(folder), pattern))]
    close = get_close_matches(source, [*files, *bundled_models()], n=1)
    return f"did you mean {close[0]!r}?" if close else "`ahat info` lists the bundled constructions"


def catalogue() -> str:
    """The bundled constructions, a line for each module."""
    from textwrap import fill

    modules = {source: importlib.import_module(f"ahat_models.{source}") for source in bundled_models()}
    homes = {id(vars(module)[source]): source for source, module in modules.items() if source in vars(module)}
    lines = []
    for source, module in modules.items():
        if built := [name for name in _constructions(module) if homes.get(id(vars(module)[name]), source) == source]:
            names = [source if name == source else f"{source}:{name}" for name in sorted(built, key=source.__ne__)]
            lines.append(fill(" ".join(names), 100, subsequent_indent="  "))
    return "\n".join(lines)


def model_object(target: str) -> "Model":
    """A model that is known to build, and that knows its source lines and what it is a variant of."""
    if home := home_of(target):
        from ahat.check.hosts import at_home, own_script

        if not own_script(home):
            return at_home(home, _built, target)
    return _model(target)


def load_model(target: str) -> "Transformer":
    from ahat.transformer.model import weights

    return weights(model_object(target))


def _built(target: str) -> "Model":
    from ahat.check.evidence import Built

    return Built.of(_model(target))


def _model(target: str) -> "Model":
    from ahat.transformer.file import load
    from ahat.transformer.model import weights

    path = Path(target)
    if not home_of(target) and (path.suffix == ".json" or (os.path.exists(path) and not path.is_dir())):
        if not path.exists():
            raise InputError(f"{target}: there is no such file; {_nearest(target)}")
        return load(path)
    model: Model = python_object(target)
    with located(target):
        weights(model)
    return model
