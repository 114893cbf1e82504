"""What the names on a command line stand for."""

import importlib
import pkgutil
import re
from pathlib import Path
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
        if not name:
            raise InputError(f"{source}: say which of its objects is meant, as in {source}:NAME")
    elif (bundled := source.replace("-", "_")) in bundled_models():
        module, name = importlib.import_module(f"ahat_models.{bundled}"), name.replace("-", "_") or bundled
    else:
        raise InputError(
            f"{target}: there is no such file or bundled construction; {suggest(source, bundled_models())}"
        )
    if not hasattr(module, name):
        built = [key for key, value in vars(module).items() if hasattr(value, "build") and not isinstance(value, type)]
        raise InputError(f"{source} defines no {name!r}; {suggest(name, built or vars(module))}")
    return getattr(module, name)


def model_object(target: str) -> "Model":
    """A model that is known to build. A construction stays one, so that it knows its source and its parent."""
    from ahat.transformer.file import load

    path = Path(target)
    if path.suffix == ".json" or (path.exists() and path.suffix != ".py" and not path.is_dir()):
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
