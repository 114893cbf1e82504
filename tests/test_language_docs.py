"""The examples and the costs in the language's manual are true."""

import doctest
import re
from pathlib import Path

import pytest

from ahat.errors import InputError
from ahat.language import Builder

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", ["language.md", "gadgets.md", "rasp.md", "regular.md"])
def test_examples(page):
    names = {}
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(compile(text, page, "exec"), names)
        else:
            example = doctest.DocTestParser().get_doctest(text, names, page, page, 0)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed


def cost(expression, mask):
    """With operands that are in the embedding, and so cost nothing themselves."""
    m = Builder("ab", mask=mask, padding="n")
    names = {name: m.as_hash(m.register(), m.register()) for name in "ab"}
    names |= {name: m.as_flag(m.register({"a": 1})) for name in "fg"}
    names |= {"m": m, "s": m.token, "x": m.register(), "y": m.register()}
    try:
        exec(f"result = {expression}", names)
    except InputError:
        return "no"
    return str(len(m.build(True).setup))


def test_costs():
    text = (DOCS / "gadgets.md").read_text()
    rows = re.findall(r"^\| `([^`]+)` \|.*\| (\d+|no) \| (\d+|no) \| (\d+|no) \|$", text, re.MULTILINE)
    assert len(rows) > 20
    assert rows == [(e, *(cost(e, mask) for mask in ("causal", "mixed", "none"))) for e, *_ in rows]
