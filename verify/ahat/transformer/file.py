"""The weights file, `NAME.ahat.json`."""

from pathlib import PurePath
from typing import Any

from ahat.errors import located
from ahat.transformer.decode import decode
from ahat.transformer.document import parse, render
from ahat.transformer.encode import encode
from ahat.transformer.model import Transformer
from ahat.transformer.text import StrPath, read_text, write_text
from ahat.transformer.validate import validate


def load(path: StrPath) -> Transformer:
    return loads(read_text(path), str(path))


def loads(text: str, name: str = "model") -> Transformer:
    """`name` is the file's: errors begin with it, and a model without a name is called after it."""
    with located(name):
        data = parse(text.removeprefix("\ufeff"))
    return from_json(data, name)


def from_json(data: object, name: str = "model") -> Transformer:
    with located(name):
        model = decode(data, PurePath(name).name.removesuffix(".json").removesuffix(".ahat"))
        validate(model)
    return model


def to_json(model: Transformer) -> dict[str, Any]:
    validate(model)
    return encode(model)


def dumps(model: Transformer) -> str:
    return render(to_json(model)) + "\n"


def save(model: Transformer, path: StrPath) -> None:
    write_text(path, dumps(model))
