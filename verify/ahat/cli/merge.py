"""The command that merges a model's loops."""

import click

from ahat.cli.output import STANDARD, destinations, remark, show, weights_option, write
from ahat.cli.targets import load_model
from ahat.errors import InputError


@click.command(short_help="Write a model with one loop and the same output.")
@click.argument("model")
@weights_option
def merge(model: str, output: str) -> None:
    """Write a model with one loop, the same output and the same order of depth, and say what that adds."""
    from ahat.report.text import plain
    from ahat.transformer.file import dumps
    from ahat_models.merging import merge_loops

    destinations({"output": output}, [model], weights=True)
    original = load_model(model)
    try:
        merged = merge_loops(original)
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    write(output, dumps(merged.model))
    (remark if output == STANDARD else show)(plain(str(merged)))
