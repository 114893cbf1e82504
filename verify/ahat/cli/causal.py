"""The command that makes a model causal."""

import click

from ahat.cli.targets import load_model
from ahat.errors import InputError


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="The weights file to write. By default it is printed.")
def causal(model: str, output: str | None) -> None:
    """Write a model with the same output, causal heads only and no position embedding."""
    from ahat.transformer.file import dumps, save
    from ahat_models.causal import to_causal

    encoder = load_model(model)
    try:
        decoder = to_causal(encoder)
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    if output is None:
        click.echo(dumps(decoder), nl=False)
    else:
        save(decoder, output)
