"""The command that compiles a sentence or a regular expression to weights."""

import click


@click.command("compile")
@click.argument("formula", metavar="[F]", required=False)
@click.option("--regex", metavar="R", help="In place of F: a regular expression in Python's syntax.")
@click.option("--alphabet", required=True, metavar="a,b", help="The input tokens, with commas between them.")
@click.option("--causal", is_flag=True, help="Use only causal heads, and no position embedding.")
@click.option("-o", "--output", metavar="FILE", help="The weights file to write. By default it is printed.")
def compile_(formula: str | None, regex: str | None, alphabet: str, causal: bool, output: str | None) -> None:
    """Compile the sentence F to a padded transformer, or --regex R to a causal one of logarithmic depth."""
    from ahat.report.text import plain
    from ahat.transformer.file import dumps, save
    from ahat.transformer.validate import validate_alphabet

    tokens = [token.strip() for token in alphabet.split(",")]
    validate_alphabet(tuple(tokens))
    if regex is not None and formula is None:
        from ahat_models.regular import from_regex

        model = from_regex(regex, tokens)
        summary = f"{len(model.channels)} channels, no padding, and {len(model.loop)} sublayers that run clog2(n) times"
    elif formula is not None and regex is None:
        from ahat_models.sentences import compile_sentence

        compiled = compile_sentence(formula, tokens, causal=causal)
        model, summary = compiled.model, str(compiled)
    else:
        raise click.UsageError("give either a sentence F or --regex R")
    if output is None:
        click.echo(dumps(model), nl=False)
    else:
        save(model, output)
    click.echo(plain(summary), err=output is None)
