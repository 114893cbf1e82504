"""The files that results are written to, by `ahat check` and by `ahat report`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import together
from ahat.cli.output import STANDARD, destinations, remark, show, write
from ahat.cli.progress import progress
from ahat.errors import InputError, Undecided

if TYPE_CHECKING:
    from ahat.check.results import Results
    from ahat.check.sources import Source

FORMATS = {
    "junit": "Write JUnit XML, in which an undecided claim is an error.",
    "markdown": "Write Markdown, for a GitHub job summary.",
    "latex": "Write a LaTeX table.",
    "html": "Write an HTML report, with a folder of explorers beside it.",
}
report_options = together(*(click.option(f"--{name}", metavar="FILE", help=text) for name, text in FORMATS.items()))


def with_precision(results: "Results", sources: Sequence["Source"], seconds: float, seed: int) -> "Results":
    """Adds a study of each model on each claim's inputs. One that does not finish, or is interrupted, is left out."""
    from ahat.check.hosts import at_home

    studies: list[dict[str, Any]] = []
    with suppress(KeyboardInterrupt):
        for source in sources:
            studies += at_home(source.home, _studies, source, seconds, seed)
    return replace(results, precision=studies)


def _studies(source: "Source", seconds: float, seed: int) -> list[dict[str, Any]]:
    import msgspec

    from ahat import sufficiency
    from ahat.check.specs import prepare_workers
    from ahat.transformer.model import weights

    claims, studies = [claim for claim, _ in source.load()[1]], []
    prepare_workers(source.home, claims)
    subjects = [(weights(claim.model), claim.over, claim.assume) for claim in claims]
    distinct = [claim for k, claim in enumerate(claims) if subjects[k] not in subjects[:k]]
    with progress("precision studies") as advance:
        for done, claim in enumerate(distinct):
            advance(done, len(distinct))
            try:
                found = sufficiency.precision(claim.model, timeout=seconds, seed=seed, assume=claim)
                studies.append(msgspec.to_builtins(found))
            except (Undecided, InputError) as error:
                remark(f"{claim.title} has no precision study: {error}")
    return studies


def publish(results: "Results", files: Mapping[str, str]) -> None:
    """Writes the files, and prints the results even if one fails. A printed file has standard output to itself."""
    from ahat.report.terminal import render

    try:
        for option, name in files.items():
            if option == "json":
                write(name, json.dumps(results.to_json(), indent=1) + "\n")
            elif option == "html":
                from ahat.report import html

                with progress("explorers") as advance:
                    html.write(results, Path(name), advance)
            else:
                from ahat.report import junit, latex, markdown

                render_as = {"junit": junit.render, "latex": latex.render, "markdown": markdown.render}[option]
                write(name, render_as(results))
    finally:
        if STANDARD in files.values():
            click.echo(render(results), err=True)
        else:
            show(render(results))


@click.command(short_help="Print stored results, or write them as reports.")
@click.argument("file", metavar="RESULTS.json")
@report_options
def report(file: str, **options: str | None) -> int:
    """Print, and write as reports, what `ahat check --json` stored.

    The exit status is the one that the check had.
    """
    from ahat.check.stored import load_results

    files = destinations({option: options[option] for option in FORMATS}, [file])
    results = load_results(file)
    publish(results, files)
    return results.status
