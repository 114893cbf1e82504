"""The command that makes a model causal."""

import click

from ahat.cli.output import destinations, weights_option, write
from ahat.cli.targets import load_model
from ahat.errors import InputError


@click.command(short_help="Write a causal model with the same output.")
@click.argument("model")
@weights_option
def causal(model: str, output: str) -> None:
    """Write a model with the same output, causal heads only and no position embedding."""
    from ahat.transformer.file import dumps
    from ahat_models.causal import to_causal

    destinations({"output": output}, [model], weights=True)
    encoder = load_model(model)
    try:
        decoder = to_causal(encoder)
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    write(output, dumps(decoder))
