"""Where the commands' output goes: standard output, or files that must not replace a user's own."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from ahat.errors import InputError
from ahat.report.text import plain
from ahat.transformer.text import encoded, write_text

STANDARD = "-"  # in place of a file's name


def show(text: str | bytes, end_line: bool = True) -> None:
    """A reader that has left, as `head` does, changes neither the exit status nor the files that are written."""
    try:
        click.echo(text, nl=end_line)
    except OSError as error:
        # What is still buffered would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output cannot be written: {error.strerror}") from None


def remark(text: str) -> None:
    """On standard error."""
    click.echo(plain(text), err=True)


def write(name: str, text: str) -> None:
    """A file's text is UTF-8 on standard output too, whatever the locale."""
    if name == STANDARD:
        show(encoded(text), end_line=False)
    else:
        write_text(name, text)


def destinations(files: Mapping[str, str | None], inputs: Iterable[str], weights: bool = False) -> dict[str, str]:
    """The files by their options, refused before any work if they cannot be written or would replace another.

    `weights` says that they are weights files, which alone may replace one.
    """
    chosen = {option: name for option, name in files.items() if name is not None}
    taken = {os.path.realpath(name): "what is being read" for name in inputs if name != STANDARD}
    kept = {".py": "a Python file"} | ({} if weights else {".ahat.json": "a weights file"})
    for option, name in chosen.items():
        place = name if name == STANDARD else os.path.realpath(name)
        if name == STANDARD and option == "html":
            raise InputError("--html needs a file's name, since its explorers go in a folder beside it")
        if name != STANDARD and os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)):
            continue  # a device or a pipe
        if name != STANDARD:
            _require_writable(name, place)
        own = (what for suffix, what in kept.items() if place.endswith(suffix) and os.path.exists(place))
        if lost := taken.get(place) or next(own, None):
            raise InputError(f"{name}: this would replace {lost}; give --{option} another file")
        taken[place] = f"the file of --{option}"
    return chosen


def _require_writable(name: str, place: str) -> None:
    folder = Path(place).parent
    if os.path.isdir(place) or name.endswith(os.sep) or not os.path.isdir(folder):
        raise InputError(f"{name or repr(name)}: cannot be written; give a file in a folder that exists")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{name}: cannot be written, since the folder {folder} is read-only")
    if os.path.exists(place) and not os.access(place, os.W_OK):
        raise InputError(f"{name}: cannot be written, since it is read-only")


weights_option = click.option(
    "-o", "--output", metavar="FILE", default=STANDARD, help="The weights file to write. By default it is printed."
)
