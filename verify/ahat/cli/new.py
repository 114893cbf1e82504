"""The command that starts a project."""

import os
import shlex
from pathlib import Path

import click

from ahat.cli.output import show
from ahat.errors import InputError
from ahat.transformer.text import make_folder, read_text, write_text

TEMPLATE = Path(__file__).parent / "template"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def new(folder: Path) -> None:
    """Write a small construction with its claims."""
    files = {folder / source.stem: source for source in sorted(TEMPLATE.glob("*.txt"))}
    for target in files:
        if os.path.lexists(target):
            raise InputError(f"{target} exists, and is left as it is; choose another folder")
    make_folder(folder)
    for target, source in files.items():
        write_text(target, read_text(source))
    show(f"Wrote {' and '.join(map(str, files))}. Check them with: ahat check {shlex.quote(str(folder))}")
