"""The explorer as one HTML file."""

from ahat.check.workers import with_deep_stack
from ahat.report.explorer.case import Case
from ahat.report.explorer.payload import payload
from ahat.report.templates import render_page

SCRIPTS = ("dom", "numbers", "run", "grid", "timeline", "attention", "inspector", "server", "main")


def page(case: Case, served: bool = False) -> str:
    """A `served` page has the controls that need a server."""
    data = with_deep_stack(lambda: payload(case))
    scripts = [f"explorer/{name}.js" for name in SCRIPTS]
    return render_page("explorer.html", ["base.css", "explorer.css"], scripts, data=data, served=served)
