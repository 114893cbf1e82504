"""The files and commands in the manual give the output that it shows."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import pytest

from ahat.cli.main import status_of

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("tutorial", "formulas", "claims", "circuits", "compilers", "every-length")),
    ],
)
def test_examples(page, tmp_path, monkeypatch, capfd):
    blocks = re.findall(r"^```(python|console)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for language, text in blocks:
        if language == "python":
            name, continued = re.match(r"# (\w+\.py)(, continued)?", text).groups()
            with Path(name).open("a" if continued else "w") as file:
                file.write(text)
            sys.modules.pop(Path(name).stem, None)
            continue
        for command, shown in re.findall(r"^\$ ahat (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE):
            status, output = status_of(shlex.split(command)), capfd.readouterr().out
            assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), f"{command}\n{output}"
            assert status == int(bool(re.search("refuted by|counterexample:", output)))


@pytest.mark.parametrize("page", sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
