"""Runs spec files under pytest, one test for each claim. Each file runs in a host, away from pytest's modules."""

import re
import sys
from collections.abc import Generator, Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.claims.claim import Claim

_IMPORT = re.compile(r"\bfrom\s+(\w+)|\bimport\s+([\w., \t]+)")
_ANY_MODULE = re.compile(r"\bClaim\b|\bsys\.path\b|\b(importlib|runpy|exec|__import__|addsitedir)\b")


def _text(file: Path) -> str:
    """A file in UTF-16 is read too, so that it is collected and refused."""
    return file.read_bytes().replace(b"\0", b"").decode(errors="replace")


@cache
def _imported(file: Path, folder: Path) -> set[Path] | None:
    """The files that one may import, for a spec in this folder. None if it names ahat."""
    if re.search(r"(?<![A-Za-z])ahat(?![A-Za-z])", text := _text(file)):
        return None
    names = {name for match in _IMPORT.findall(text) for name in re.findall(r"(?<![.\w])\w+", " ".join(match))}
    installed = "site-packages" in file.parts
    return set() if installed else {own for name in names - sys.stdlib_module_names for own in _files(name, folder)}


@cache
def _files(name: str, folder: Path) -> list[Path]:
    if (found := PathFinder.find_spec(name, [str(folder), *sys.path])) is None:
        return []
    packages = [Path(own) for own in found.submodule_search_locations or () if "site-packages" not in own]
    files = [Path(found.origin or ""), *(file for package in packages for file in package.rglob("*.py"))]
    return [file for file in files if file.suffix == ".py" and file.is_file()]


def _mentions_ahat(spec: Path) -> bool:
    """In itself, in a module that it imports, or in what the user's own modules import in turn."""
    seen, waiting = {spec}, [spec]
    while waiting:
        if (files := _imported(waiting.pop(), spec.parent)) is None:
            return True
        waiting += files - seen
        seen |= files
    return False


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    """Other tools name their files in this way too. One that has no way to make a claim is not even run."""
    collectors = yield
    if not file_path.match("*_spec.py"):
        return collectors
    text, ours = _text(file_path), _mentions_ahat(file_path)
    if ours and not re.search(r"^(async def|def|class) [tT]est", text, re.MULTILINE):
        # Pytest would import a file that its command line names, among the modules of all the others.
        collectors = [own for own in collectors if not isinstance(own, pytest.Module)]
    if ours or _ANY_MODULE.search(text):
        ours = ours or ("Claim(" in text and "import *" in text)
        collectors = [*collectors, SpecFile.from_parent(parent, path=file_path, ours=ours)]
    return collectors


class SpecFile(pytest.File):
    def __init__(self, *, ours: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.ours = ours  # or else it may be another tool's

    def setup(self) -> None:
        from ahat.check.hosts import Host
        from ahat.check.loading import Script

        self.host: Host = Host(Script(self.path), fresh=True)

    def teardown(self) -> None:
        self.host.close()

    def collect(self) -> Iterator[pytest.Item]:
        self.setup()
        try:
            kind, found = self.host.call(_names, self.path, self.ours)
        except InputError as error:
            kind, found = "error" if self.ours else "foreign", str(error)
        finally:
            self.teardown()
        if kind == "error":
            raise self.CollectError(found)
        if kind == "skip":
            pytest.skip(found, allow_module_level=True)
        for name in found if kind == "claims" else ():
            yield ClaimTest.from_parent(self, name=name)


class ClaimTest(pytest.Item):
    def runtest(self) -> None:
        """Anything but the expected verdict fails; an undecided claim is never green."""
        import click

        from ahat.report.terminal import render

        assert isinstance(self.parent, SpecFile)
        try:
            results = self.parent.host.call(_check, self.path, self.name)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if results.interrupted:
            raise KeyboardInterrupt
        if results.status:
            pytest.fail(click.unstyle(render(results)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"


# The rest runs in the host.


@cache
def _claims(path: Path) -> dict[str, "Claim"]:
    from ahat.check.specs import prepare_workers, spec_claims

    claims = spec_claims(path)
    prepare_workers(path, claims)
    return {claim.name: claim for claim in claims}


def _names(path: Path, ours: bool) -> tuple[str, Any]:
    import ahat

    try:
        return "claims", list(_claims(path))
    except pytest.skip.Exception as skipped:
        return "skip", str(skipped)
    except InputError as error:
        # A public name of ahat is imported when it is first used.
        return "error" if ours or "Claim" in vars(ahat) else "foreign", str(error)


def _check(path: Path, name: str) -> Any:
    from ahat.check.hosts import tell
    from ahat.check.runner import Settings, run

    if (claim := _claims(path).get(name)) is None:
        raise InputError(f"{path} made a claim named {name!r} when it was collected, but not when it was run again")
    return run([claim], Settings(), [[str(path), "--claim", name]], lambda *counts: tell("progress", counts))
