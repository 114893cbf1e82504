"""The command that says what precision a model needs."""

from typing import Any

import click

from ahat.cli.progress import progress
from ahat.cli.targets import load_model


@click.command()
@click.argument("model")
@click.option("--n", type=click.IntRange(1), help="The longest input to try.  [default: 8192]")
@click.option("--timeout", type=float, metavar="SECONDS", help="For the whole search.  [default: 40]")
@click.option("--seed", type=click.IntRange(0), help="For the samples.  [default: 0]")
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
    with progress("seconds allowed") as show:
        found = study.precision(load_model(model), progress=show, **given)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(found)))
    else:
        click.echo(plain(describe(found)))
