"""The files that results are written to, by `ahat check` and by `ahat report`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.progress import progress
from ahat.errors import InputError, Undecided

if TYPE_CHECKING:
    from ahat.check.results import Results
    from ahat.transformer.model import Model

FORMATS = {
    "junit": "Write JUnit XML, in which an undecided claim is an error.",
    "markdown": "Write Markdown, for a GitHub job summary.",
    "latex": "Write a LaTeX table.",
    "html": "Write an HTML report, with a folder of explorers beside it.",
}


def report_options(command: Any) -> Any:
    for name, text in FORMATS.items():
        command = click.option(f"--{name}", metavar="FILE", help=text)(command)
    return command


def destinations(files: Mapping[str, str | None], inputs: Iterable[str]) -> dict[str, str]:
    """The files by their options, refused before any work if they cannot be written or would replace another."""
    taken = {Path(name).resolve(): "what is being read" for name in inputs}
    for option, name in files.items():
        if name is None:
            continue
        if (path := Path(name)).is_dir() or not path.absolute().parent.is_dir():
            raise InputError(f"{name}: cannot be written; give a file in a folder that exists")
        if path.resolve() in taken and not path.is_char_device():
            raise InputError(f"{name}: this would replace {taken[path.resolve()]}; give --{option} another file")
        taken[path.resolve()] = f"the file of --{option}"
    return {option: name for option, name in files.items() if name is not None}


def with_precision(results: "Results", models: Iterable["Model"], seconds: float, seed: int) -> "Results":
    """Adds a study of each model. One that does not finish, or is interrupted, is left out."""
    import msgspec

    from ahat.floats.study import precision
    from ahat.report.text import plain
    from ahat.transformer.model import weights

    studies = []
    distinct = list({id(model): model for model in map(weights, models)}.values())
    with progress("models in floats") as show, suppress(KeyboardInterrupt):
        for done, model in enumerate(distinct):
            show(done, len(distinct))
            try:
                studies.append(msgspec.to_builtins(precision(model, timeout=seconds, seed=seed)))
            except Undecided as error:
                click.echo(plain(f"{model.name} has no precision study: {error}"), err=True)
    return replace(results, precision=studies)


def write_reports(results: "Results", files: Mapping[str, str]) -> None:
    from ahat.transformer.text import write_text

    for option, name in files.items():
        if option == "json":
            write_text(name, json.dumps(results.to_json(), indent=1) + "\n")
        elif option == "html":
            from ahat.report import html

            with progress("explorers") as show:
                html.write(results, Path(name), show)
        else:
            write_text(name, import_module(f"ahat.report.{option}").render(results))


@click.command()
@click.argument("file", metavar="RESULTS.json")
@report_options
def report(file: str, **options: str | None) -> int:
    """Print, and write as reports, what `ahat check --json` stored.

    The exit status is the one that the check had.
    """
    from ahat.check.stored import load_results
    from ahat.report.terminal import render

    files = destinations({option: options[option] for option in FORMATS}, [file])
    results = load_results(file)
    write_reports(results, files)
    click.echo(render(results))
    return results.status
