"""The options that put rounding or softmax on any model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import together

if TYPE_CHECKING:
    from ahat.transformer.model import Model, Transformer

numerics_options = together(
    click.option("--bits", metavar="COUNT", help="Round the model to so many bits: 12, or '5*clog2(n) + 12'."),
    click.option(
        "--grid",
        type=click.Choice(["fixed", "float"]),
        help="Whether --bits are after the point, or significant.  [default: fixed]",
    ),
    click.option("--temperature", metavar="T", help="Use softmax in every head, at this temperature: 0.1, or 1/n**2."),
)


def numerics_given(options: Mapping[str, Any]) -> list[str]:
    """As they would be typed."""
    if options["grid"] is not None and options["bits"] is None:
        raise click.UsageError("--grid goes with --bits")
    names = [name for name in ("bits", "grid", "temperature") if options[name] is not None]
    return [part for name in names for part in (f"--{name}", options[name])]


def with_numerics(model: "Transformer", options: Mapping[str, Any]) -> "Transformer":
    from ahat.transformer.validate import validate

    if not numerics_given(options):
        return model
    if options["bits"] is not None:
        model = model.rounded(options["bits"], options["grid"] or "fixed")
    if options["temperature"] is not None:
        model = model.softened(options["temperature"])
    validate(model)
    return model


def built_with_numerics(model: "Model", options: Mapping[str, Any]) -> "Model":
    """The same for a construction, which keeps its source lines. It becomes a variant of the exact one."""
    from ahat.check.evidence import Built

    if not numerics_given(options):
        return model
    exact = Built.of(model)
    return Built(with_numerics(exact.model, options), exact.sources, exact)
