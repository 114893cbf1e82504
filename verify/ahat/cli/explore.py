"""The command that opens the explorer."""

import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import TAKES_INPUT, one_input, sizes
from ahat.cli.check import claim_options, named_claims, states_claim
from ahat.cli.output import destinations, show, write
from ahat.cli.targets import model_object
from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.check.runner import Settings
    from ahat.report.explorer.case import Case


@click.command(context_settings=TAKES_INPUT)
@click.argument("target", metavar="[MODEL]", required=False)
@click.argument("words", metavar="[INPUT]", nargs=-1)
@click.option("-o", "--output", metavar="FILE.html", help="Write one file that works offline, and serve nothing.")
@click.option("--beside", metavar="MODEL", help="The model to compare with.  [default: what MODEL is a variant of]")
@click.option(
    "--port",
    metavar="PORT",
    type=click.IntRange(0, 65535),
    default=0,
    help="On 127.0.0.1.  [default: any that is free]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--input", "text", metavar="INPUT", help="The same as INPUT.")
@click.option("--n", metavar="LENGTHS", help="Where to look for counterexamples.  [default: the claim's lengths]")
@click.option("--loops", metavar="COUNT", multiple=True, help="Rounds in place of the model's: an expression in n.")
@click.option("--padding", metavar="COUNT", multiple=True, help="Blanks in place of the model's, likewise.")
@claim_options
def explore(target: str | None, words: tuple[str, ...], text: str | None, output: str | None, **options: Any) -> None:
    """Step through a run in a browser.

    With a claim, stated as for `ahat check` or chosen from a spec with --claim, the explorer opens on the first wrong
    value. If there is no INPUT, it takes the shortest counterexample.
    """
    from ahat.check.runner import Settings
    from ahat.report.explorer import page, server

    word = one_input(words)
    if word is not None and text is not None:
        raise click.UsageError("give either INPUT or --input")
    destinations({"output": output}, filter(None, (target, options["beside"], *options["equals"])))
    settings = Settings(jobs=1, timeout=server.SECONDS)
    case = _case(target, text if word is None else word, settings, options)
    if output is not None:
        write(output, page.page(case))
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server.Explorer(case, settings, options["port"]) as explorer, suppress(KeyboardInterrupt):
        show(f"Serving {explorer.url}\nPress Ctrl-C to stop.")
        if not options["no_browser"] and sys.stdout.isatty():
            click.launch(explorer.url)
        explorer.serve_forever()


def _case(target: str | None, text: str | None, settings: "Settings", options: dict[str, Any]) -> "Case":
    from ahat.report.explorer import search
    from ahat.report.explorer.case import Case, Subject

    beside = options["beside"] and model_object(options["beside"])
    if options["patterns"] or states_claim(options) or (target or "").endswith("_spec.py"):
        claims = [claim for claim, _ in named_claims(() if target is None else (target,), options)]
        if len(claims) > 1:
            names = ", ".join(claim.name for claim in claims[:8]) + ", ..." * (len(claims) > 8)
            raise InputError(f"the explorer shows one claim; choose it with --claim from: {names}")
        claim = claims[0] if options["n"] is None else replace(claims[0], n=sizes(options["n"], "--n"), tested=())
        subject = Subject.of(claim, beside)
        if text is not None:
            return Case(subject, subject.word(text), *claim.sweep[0])
        if (found := search.counterexample(subject, settings)) is None:
            raise InputError(f"{claim.name} has no counterexample at {search.searched(subject)}; give an INPUT")
        return found
    if target is None or text is None:
        raise click.UsageError("give a MODEL and an INPUT, or a claim; the empty word is ''")
    if unused := [name for name in ("assume", "define", "where", "after", "labels", "over", "n") if options[name]]:
        raise click.UsageError(f"--{unused[0]} goes with a claim")
    subject = Subject.of(model_object(target), beside)
    loops, padding = (next(reversed(options[name]), None) for name in ("loops", "padding"))
    return Case(subject, subject.word(text), loops, padding)
