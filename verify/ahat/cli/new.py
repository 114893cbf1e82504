"""The command that starts a project."""

import shlex
from pathlib import Path

import click

from ahat.errors import InputError

TEMPLATE = Path(__file__).parent / "template"


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def new(folder: Path) -> None:
    """Write a small construction with its claims."""
    files = {folder / source.stem: source for source in sorted(TEMPLATE.glob("*.txt"))}
    for target in files:
        if target.exists():
            raise InputError(f"{target} exists, and is left as it is; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for target, source in files.items():
            target.write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    click.echo(f"Wrote {' and '.join(map(str, files))}. Check them with: ahat check {shlex.quote(str(folder))}")
