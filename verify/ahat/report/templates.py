"""Pages from the templates, styles and scripts in assets/. Each page holds all that it needs."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ahat.report.text import plain

ASSETS = Path(__file__).parent / "assets"


@cache
def environment() -> jinja2.Environment:
    own = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    own.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    own.filters["apply"] = lambda value, function: function(value)
    return own


def asset(*names: str) -> Markup:
    return Markup("\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names))


def render_page(template: str, styles: Sequence[str], scripts: Sequence[str], **values: Any) -> str:
    """The page's policy lets it run its own script and no other, and load nothing."""
    script = asset(*scripts)
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    return environment().get_template(template).render(style=asset(*styles), script=script, policy=policy, **values)
