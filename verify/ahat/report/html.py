"""Results as a page, with an explorer for each counterexample in a folder beside it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ahat.check.results import OK, UNEXPECTED, Results
from ahat.errors import InputError, Undecided
from ahat.report import phrases, plots
from ahat.report.matrix import matrix
from ahat.report.templates import render_page
from ahat.report.terminal import counterexample
from ahat.transformer.text import make_folder, write_text

SIGNS = {"proved": "✓", "refuted": "✗", "tested": "≈", "unknown": "?", "vacuous": "–", "certified": "✓✓"}


def view(results: Results, links: Mapping[int, str], problems: Mapping[int, str]) -> dict[str, Any]:
    """For the template. `links` and the `problems` that left one out are by the identity of a length's result."""
    columns, rows = matrix(results.claims)
    return {
        "results": results,
        "columns": columns,
        "rows": rows,
        "margins": plots.proved_margins(results),
        "studies": list(plots.studies(results)),
        "area": (plots.LEFT, plots.RIGHT, plots.TOP, plots.BOTTOM),
        "link": lambda length: links.get(id(length)),
        "problem": lambda length: problems.get(id(length)),
        "explain": lambda found: "\n".join(counterexample(found)),
        "tone": lambda status: {OK: "proved", UNEXPECTED: "refuted"}.get(status, "unknown"),
        "phrases": phrases,
        "signs": SIGNS,
    }


def write(results: Results, path: Path, progress: Callable[[int, int], None] | None = None) -> None:
    links, problems = _explorers(results, path.with_name(f"{path.stem}_explorers"), progress)
    write_text(path, render_page("report.html", ["base.css", "report.css"], [], **view(results, links, problems)))


def _explorers(
    results: Results, folder: Path, progress: Callable[[int, int], None] | None
) -> tuple[dict[int, str], dict[int, str]]:
    """An explorer that cannot be made costs the report only its link."""
    links: dict[int, str] = {}
    problems: dict[int, str] = {}
    total = sum(bool(length.counterexample) for claim in results.claims for length in claim.lengths)
    for number, claim in enumerate(results.claims, 1):
        if claim.counterexample is None:
            continue
        from ahat.report.explorer.case import stored_cases
        from ahat.report.explorer.page import page

        try:
            cases = stored_cases(claim)
        except InputError as error:
            problems |= dict.fromkeys(map(id, claim.lengths), str(error))
            continue
        stem = re.sub(r"[^A-Za-z0-9]+", "-", f"{number} {claim.name}")[:60].strip("-")
        for k, (length, case) in enumerate(cases, 1):
            try:
                text = page(case)
            except (InputError, Undecided) as error:
                problems[id(length)] = str(error)
                continue
            swept = length.loops is not None or length.padding is not None
            file = folder / f"{stem}-n{length.n}{f'-{k}' * swept}.html"
            make_folder(folder)
            write_text(file, text)
            links[id(length)] = f"{quote(folder.name, errors='surrogateescape')}/{file.name}"
            if progress:
                progress(len(links), total)
    return links, problems
