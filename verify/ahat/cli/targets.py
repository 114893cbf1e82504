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

from ahat.errors import InputError, suggest

if TYPE_CHECKING:
    from ahat.transformer.model import Model, Transformer


def bundled_models() -> list[str]:
    import ahat_models

    return [module.name for module in pkgutil.iter_modules(ahat_models.__path__)]


def bundled_specs() -> Path:
    import ahat_specs

    return Path(ahat_specs.__path__[0])


def bundled_packages() -> list[Path]:
    import ahat_models

    return [Path(ahat_models.__path__[0]), bundled_specs()]


def python_object(target: str) -> Any:
    """FILE.py:NAME, or a bundled MODULE or MODULE:NAME."""
    source, name = match.groups() if (match := re.fullmatch(r"(.+):([^/\\:]+)", target)) else (target, "")
    if source.endswith(".py"):
        from ahat.check.specs import import_file

        module = import_file(Path(source))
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
    """A model that is known to build. A construction stays one, so that it knows its source and its parent."""
    from ahat.transformer.file import load

    path = Path(target)
    if path.suffix == ".json" or (os.path.exists(path) and path.suffix != ".py" and not path.is_dir()):
        if not path.exists():
            raise InputError(f"{target}: there is no such file; {_nearest(target)}")
        return load(path)
    from ahat.transformer.model import weights

    model: Model = python_object(target)
    try:
        weights(model)
    except InputError as error:
        raise InputError(f"{target}: {error}") from None
    return model


def load_model(target: str) -> "Transformer":
    from ahat.transformer.model import weights

    return weights(model_object(target))
