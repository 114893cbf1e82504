"""The command that opens the explorer."""

import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import TAKES_INPUT, one_input, sizes
from ahat.cli.check import claim_options, claim_sources, states_claim
from ahat.cli.numerics import built_with_numerics, numerics_options
from ahat.cli.one_claim import one_claim, one_source
from ahat.cli.output import destinations, show, write
from ahat.cli.targets import home_of, model_object
from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.check.runner import Settings
    from ahat.check.sources import Source
    from ahat.report.explorer.case import Case
    from ahat.transformer.model import Model

_ONE_COUNT = "an INPUT is run with one count for --loops, and one for --padding"


@click.command(context_settings=TAKES_INPUT)
@click.argument("target", metavar="[MODEL]", required=False)
@click.argument("words", metavar="[INPUT]", nargs=-1)
@click.option("-o", "--output", metavar="FILE.html", help="Write one file that works offline, and serve nothing.")
@click.option("--beside", metavar="MODEL", help="The model to compare with.  [default: what MODEL is a variant of]")
@click.option(
    "--port",
    metavar="PORT",
    type=click.IntRange(0, 65535),
    help="On 127.0.0.1.  [default: any that is free]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--input", "text", metavar="INPUT", help="The same as INPUT.")
@click.option("--n", metavar="LENGTHS", help="Where to look for counterexamples.  [default: the claim's lengths]")
@click.option(
    "--loops", metavar="COUNT", multiple=True, help="Rounds in place of the model's: n//2, or 'LOOP=2; LOOP=n'."
)
@click.option("--padding", metavar="COUNT", multiple=True, help="Blanks in place of the model's, likewise.")
@numerics_options
@claim_options
def explore(target: str | None, words: tuple[str, ...], text: str | None, output: str | None, **options: Any) -> None:
    """Step through a run in a browser.

    With a claim, stated as for `ahat check` or chosen from a spec with --claim, the explorer opens on the first wrong
    value. If there is no INPUT, it takes the shortest counterexample.
    """
    from ahat.check.hosts import at_home

    word = one_input(words)
    if word is not None and text is not None:
        raise click.UsageError("give either INPUT or --input")
    if output is not None and (options["port"] is not None or options["no_browser"]):
        raise click.UsageError("-o serves nothing, so it goes with neither --port nor --no-browser")
    destinations({"output": output}, filter(None, (target, options["beside"], *options["equals"])))
    text, source = text if word is None else word, None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options["patterns"] or states_claim(options) or (target or "").endswith("_spec.py"):
        source = one_source(claim_sources(() if target is None else (target,), options), options["patterns"])
    elif target is None or text is None:
        raise click.UsageError("give a MODEL and an INPUT, or a claim; the empty word is ''")
    elif unused := [
        name for name in ("assume", "define", "where", "after", "loop", "labels", "over", "n") if options[name]
    ]:
        raise click.UsageError(f"--{unused[0]} goes with a claim")
    html = at_home(source.home if source else home_of(target), _explore, source, target, text, output is None, options)
    if output is not None:
        write(output, html)


def _explore(source: "Source | None", model: str, text: str | None, serve: bool, options: dict[str, Any]) -> str:
    """Serves the page until Ctrl-C, or gives its text."""
    from ahat.check.hosts import tell
    from ahat.check.runner import Settings
    from ahat.report.explorer import page, server
    from ahat.report.explorer.case import Case, Subject

    settings = Settings(jobs=1, timeout=server.SECONDS)
    beside = None if options["beside"] is None else model_object(options["beside"])
    if source is not None:
        case = _case(source, beside, text, settings, serve, options)
    elif len(options["loops"]) > 1 or len(options["padding"]) > 1:
        raise click.UsageError(_ONE_COUNT)
    else:
        subject = Subject.of(built_with_numerics(model_object(model), options), beside)
        case = Case(
            subject, subject.word(text or ""), *(next(iter(options[key]), None) for key in ("loops", "padding"))
        )
    if not serve:
        return page.page(case)
    with server.Explorer(case, settings, options["port"] or 0) as explorer, suppress(KeyboardInterrupt):
        tell("progress", None)
        show(f"Serving {explorer.url}\nPress Ctrl-C to stop.")
        if not options["no_browser"] and sys.stdout.isatty():
            click.launch(explorer.url)
        explorer.serve_forever()
    return ""


def _case(
    source: "Source",
    beside: "Model | None",
    text: str | None,
    settings: "Settings",
    serve: bool,
    options: dict[str, Any],
) -> "Case":
    from ahat.report.explorer import search
    from ahat.report.explorer.case import Case, Subject

    claim = one_claim(source, options["patterns"])
    if options["n"] is not None:
        if text is not None and not (serve or claim.over.lengths or claim.over.members):
            raise click.UsageError("--n says where to look for a counterexample; with an INPUT and -o none is sought")
        claim = replace(claim, n=sizes(options["n"], "--n"), tested=())
    subject = Subject.of(claim, beside)
    if text is not None:
        if any(options[key] and len(getattr(claim, key)) > 1 for key in ("loops", "padding")):
            raise click.UsageError(_ONE_COUNT)
        return Case(subject, subject.word(text), *claim.sweep[0])
    if (found := search.counterexample(subject, settings)) is None:
        raise InputError(f"{claim.name} has no counterexample at {search.searched(subject)}; give an INPUT")
    return found
