"""The costs in the table of gadgets are true."""

import re
from pathlib import Path

from ahat.errors import InputError
from ahat.language import Builder

DOCS = Path(__file__).parent.parent / "docs"


def cost(expression, mask):
    """With operands that are in the embedding, and so cost nothing themselves."""
    m = Builder("ab", mask=mask, padding="n")
    names = {name: m.as_hash(m.register(), m.register(), whole=True) for name in "ab"}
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
