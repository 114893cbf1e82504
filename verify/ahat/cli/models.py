"""The commands that run, export and describe a model."""

import json
import sys
from typing import TYPE_CHECKING

import click

from ahat.cli.progress import progress
from ahat.cli.targets import load_model
from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.transformer.model import Output, Transformer

REFERENCE_CELLS = 5000  # positions times steps up to which the reference is quicker than deriving terms


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("model")
@click.argument("text", metavar="[INPUT]", required=False)
@click.option("--inputs", metavar="FILE", help="One input a line; a blank line is the empty word.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: for one INPUT, with the final stream.")
@click.option("--device", default="cpu", show_default=True, help="cpu (numpy), torch (PyTorch on the CPU) or cuda.")
def run(model: str, text: str | None, inputs: str | None, as_json: bool, device: str) -> None:
    """Run a model exactly, on one input or on a file of them."""
    if (text is None) == (inputs is None):
        raise click.UsageError("give either one INPUT or --inputs FILE; the empty word is ''")
    transformer = load_model(model)
    if inputs is not None:
        _run_many(transformer, inputs, as_json, device)
    elif text is not None:
        _run_one(transformer, text, as_json, device)


def _show(output: "Output") -> str:
    from ahat.report.text import plain

    return " ".join(map(_show, output)) if isinstance(output, list) else "null" if output is None else plain(output)


def _run_one(model: "Transformer", text: str, as_json: bool, device: str) -> None:
    from ahat import reference
    from ahat.exact import approximate
    from ahat.transformer.words import split

    try:
        word = split(text, model.alphabet)
    except InputError as error:
        raise InputError(f"the input, {error}") from None
    extent = model.extent(len(word))
    if device == "cpu" and len(extent.positions) * model.depth(extent) <= REFERENCE_CELLS:
        done = reference.run(model, word)
        output, stream = done.output, done.stream
    else:
        from ahat.execute.engine import Engine

        with progress("queries") as show:
            engine = Engine(model, device, show)
            (output,), stream = engine.run([word]), engine.stream(word) if as_json else []
    if not as_json:
        click.echo(_show(output))
        return
    largest = sys.float_info.max  # JSON has no infinity
    floats = [
        {channel: min(max(approximate(x), -largest), largest) for channel, x in cell.items() if x != 0}
        for cell in stream
    ]
    click.echo(json.dumps({"output": output, "stream": floats}))


def _run_many(model: "Transformer", path: str, as_json: bool, device: str) -> None:
    from ahat.execute.engine import Engine
    from ahat.transformer.words import encode, read_lines

    lines = read_lines(path)
    try:
        batches = encode(lines, model.alphabet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    with progress("inputs") as show, progress("queries") as show_queries:
        outputs = Engine(model, device, show_queries).run_encoded(batches, show)
    write = (lambda output: json.dumps({"output": output})) if as_json else _show
    known = {} if model.outputs_list else {label: write(label) for label in (*model.readout, None)}
    sys.stdout.write("".join([f"{write(x) if isinstance(x, list) else known[x]}\n" for x in outputs]))


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="The weights file to write. By default it is printed.")
def export(model: str, output: str | None) -> None:
    """Write a model's weights file."""
    from ahat.transformer.file import dumps, save

    if output is None:
        click.echo(dumps(load_model(model)), nl=False)
    else:
        save(load_model(model), output)


@click.command()
@click.argument("model")
def info(model: str) -> None:
    """Give a model's size, and which of the paper's classes it is in."""
    from ahat.report.info import describe
    from ahat.report.text import plain
    from ahat.transformer.classify import classify

    click.echo(plain(describe(classify(load_model(model)))))
