"""Runs spec files under pytest, one test for each claim."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ahat.check.specs import PATTERN


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SpecFile | None":
    # Other tools name their files in this way too. A file in UTF-16 is collected, to be refused.
    if file_path.match(PATTERN) and b"ahat" in file_path.read_bytes().replace(b"\0", b""):
        return SpecFile.from_parent(parent, path=file_path)
    return None


class SpecFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from ahat.check.specs import claims_in, import_file
        from ahat.errors import InputError

        try:
            claims = claims_in(import_file(self.path))
        except InputError as error:
            raise self.CollectError(str(error)) from None
        for claim in claims:
            yield ClaimTest.from_parent(self, name=claim.name, claim=claim)


class ClaimTest(pytest.Item):
    def __init__(self, *, claim: Any, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.claim = claim

    def runtest(self) -> None:
        """Anything but the expected verdict fails; an undecided claim is never green."""
        import click

        from ahat.check.runner import Settings, run
        from ahat.errors import InputError
        from ahat.report.terminal import render

        try:
            results = run([self.claim], Settings(), [[str(self.path), "--claim", self.claim.name]])
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if results.interrupted:
            raise KeyboardInterrupt
        if results.status:
            pytest.fail(click.unstyle(render(results)), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"claim {self.name}"
