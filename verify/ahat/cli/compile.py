"""The command that compiles a sentence to weights."""

import click


@click.command("compile")
@click.argument("formula", metavar="F")
@click.option("--alphabet", required=True, metavar="a,b", help="The input tokens, with commas between them.")
@click.option("--causal", is_flag=True, help="Use only causal heads, and no position embedding.")
@click.option("-o", "--output", metavar="FILE", help="The weights file to write. By default it is printed.")
def compile_(formula: str, alphabet: str, causal: bool, output: str | None) -> None:
    """Compile the sentence F to a padded transformer."""
    from ahat.report.text import plain
    from ahat.transformer.file import dumps, save
    from ahat_models.sentences import compile_sentence

    compiled = compile_sentence(formula, [token.strip() for token in alphabet.split(",")], causal=causal)
    if output is None:
        click.echo(dumps(compiled.model), nl=False)
    else:
        save(compiled.model, output)
    click.echo(plain(str(compiled)), err=output is None)
