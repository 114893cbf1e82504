"""The files and commands in the manual give the output that it shows."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import pytest

from ahat.cli.main import status_of

ROOT = Path(__file__).parent.parent


PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```(python|pycon|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capfd):
    """Python that begins with a file's name is written to that file. Any other is run, in one namespace a page."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    names = {}
    for language, text in examples(page):
        if language == "python" and (header := re.match(r"# (\w+\.py)(, continued)?", text)):
            with Path(header[1]).open("a" if header[2] else "w") as file:
                file.write(text)
            sys.modules.pop(Path(header[1]).stem, None)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, page.name, 0)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed
        for command, shown in re.findall(r"^\$ ahat (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE):
            status, output = status_of(shlex.split(command)), capfd.readouterr().out
            assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), f"{command}\n{output}"
            assert status == int(bool(re.search("refuted by|counterexample:", output)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
