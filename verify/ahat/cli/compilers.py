"""The commands that make weights: from a sentence, a regular expression or another model."""

from typing import TYPE_CHECKING

import click

from ahat.cli import arguments
from ahat.cli.output import STANDARD, destinations, remark, show, weights_option, write
from ahat.cli.targets import load_model
from ahat.errors import located
from ahat.report.text import plain

if TYPE_CHECKING:
    from ahat.transformer.model import Transformer


@click.command("compile", short_help="Compile a sentence or a regular expression to weights.")
@click.argument("formula", metavar="[F]", required=False)
@click.option("--regex", metavar="R", help="In place of F: a regular expression in Python's syntax.")
@click.option("--alphabet", required=True, metavar="a,b", help="The input tokens, with commas between them.")
@click.option("--causal", is_flag=True, help="Use only causal heads, and no position embedding.")
@weights_option
def compile_(formula: str | None, regex: str | None, alphabet: str, causal: bool, output: str) -> None:
    """Compile the sentence F to a padded transformer, or --regex R to a causal one of logarithmic depth.

    \b
      ahat compile 'most i. Q_a(i)' --alphabet a,b -o most.ahat.json
      ahat compile --regex '(a|b)*abb' --alphabet a,b -o abb.ahat.json
    """
    destinations({"output": output}, [], weights=True)
    tokens = arguments.alphabet(alphabet)
    if regex is not None and formula is None:
        from ahat_models.regular import from_regex

        model = from_regex(regex, tokens)
        arguments.warn_of_strays(regex, tokens)
        summary = f"{len(model.channels)} channels, no padding, and {len(model.loop)} sublayers that run clog2(n) times"
    elif formula is not None and regex is None:
        from ahat_models.sentences import compile_sentence

        compiled = compile_sentence(formula, tokens, causal=causal)
        model, summary = compiled.model, str(compiled)
    else:
        raise click.UsageError("give either a sentence F or --regex R")
    _write(output, model, summary)


@click.command(short_help="Write a causal model with the same output.")
@click.argument("model")
@weights_option
def causal(model: str, output: str) -> None:
    """Write a model with the same output, causal heads only and no position embedding."""
    from ahat_models.causal import to_causal

    destinations({"output": output}, [model], weights=True)
    encoder = load_model(model)
    with located(model):
        decoder = to_causal(encoder)
    _write(output, decoder)


@click.command(short_help="Write a model with one loop and the same output.")
@click.argument("model")
@weights_option
def merge(model: str, output: str) -> None:
    """Write a model with one loop, the same output and the same order of depth, and say what that adds."""
    from ahat_models.merging import merge_loops

    destinations({"output": output}, [model], weights=True)
    original = load_model(model)
    with located(model):
        merged = merge_loops(original)
    _write(output, merged.model, str(merged))


def _write(output: str, model: "Transformer", summary: str = "") -> None:
    from ahat.transformer.file import dumps

    write(output, dumps(model))
    if summary:
        (remark if output == STANDARD else show)(plain(summary))
