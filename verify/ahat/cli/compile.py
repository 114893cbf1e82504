"""The command that compiles a sentence or a regular expression to weights."""

import click

from ahat.cli import arguments
from ahat.cli.output import STANDARD, destinations, remark, show, weights_option, write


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
    from ahat.report.text import plain
    from ahat.transformer.file import dumps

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
    write(output, dumps(model))
    (remark if output == STANDARD else show)(plain(summary))
