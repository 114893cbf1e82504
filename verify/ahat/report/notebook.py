"""What models, traces and results show in Jupyter."""

from collections.abc import Sequence
from functools import cached_property
from html import escape

import click

from ahat.check.results import Results
from ahat.check.workers import with_deep_stack
from ahat.claims.claim import Claim
from ahat.kernel.weights import Attention, Item, Output, Repeat, written
from ahat.report import html
from ahat.report.explorer.case import Case, Subject
from ahat.report.explorer.page import page
from ahat.report.explorer.table import table
from ahat.report.info import describe
from ahat.report.templates import asset, environment
from ahat.report.text import counted
from ahat.transformer.classify import classify
from ahat.transformer.model import Model, weights
from ahat.transformer.text import StrPath, write_text


def _fragment(template: str, **values: object) -> str:
    return environment().get_template(template).render(style=asset("base.css", "report.css"), **values)


def _kind(item: Item) -> str:
    if isinstance(item, Repeat):
        return f"loop of {item.count} rounds"
    return f"attention, {counted(len(item.heads), 'head')}" if isinstance(item, Attention) else "feed-forward"


def display(shown: Results | Model) -> str:
    if isinstance(shown, Results):
        return _fragment("notebook-results.html", **html.view(shown, {}, {}))
    model = weights(shown)
    rows = [(place, node.item, _kind(node.item), written(node.item)) for place, node in model.nodes.items()]
    return _fragment("notebook-model.html", model=model, description=describe(classify(model)), rows=rows)


class Trace:
    """A run on one input. A notebook shows it as the explorer, and `print` as a table."""

    def __init__(self, subject: Claim | Model, word: str | Sequence[str], beside: Model | None = None) -> None:
        own = Subject.of(subject, beside)
        self._case = Case(own, own.word(word), *own.claim.sweep[0])
        self._run = with_deep_stack(self._case.run)

    @property
    def output(self) -> Output:
        return self._run.trace.output

    @cached_property
    def _page(self) -> str:
        return page(self._case)

    def save(self, path: StrPath) -> None:
        """Writes the explorer as one HTML file."""
        write_text(path, self._page)

    def __repr__(self) -> str:
        return click.unstyle(table(self._run.trace))

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 760px; border: 0"
        return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self._page)}"></iframe></div>'
