"""The command that says what precision a model needs."""

from typing import Any

import click

from ahat.cli.arguments import positive
from ahat.cli.output import show
from ahat.cli.progress import progress
from ahat.cli.targets import load_model


@click.command(short_help="Find score gaps, and where floats fail.")
@click.argument("model")
@click.option("--n", metavar="LENGTH", type=click.IntRange(1), help="The longest input to try.  [default: 8192]")
@click.option(
    "--timeout",
    type=float,
    callback=positive,
    metavar="SECONDS",
    help="For the whole search.  [default: a fixed amount of work, about 40 s]",
)
@click.option("--seed", metavar="K", type=click.IntRange(0), help="For the samples.  [default: 0]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every input in full.")
def precision(model: str, as_json: bool, **settings: float | None) -> None:
    """Give each head's smallest score gap, and where each float type first fails.

    Both are found on sampled inputs, not proved.
    """
    import msgspec

    from ahat.floats import study
    from ahat.report.precision import describe
    from ahat.report.text import plain

    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    with progress("seconds allowed") as advance:
        found = study.precision(load_model(model), progress=advance, **given)
    if as_json:
        show(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(found)))
    else:
        show(plain(describe(found)))
