"""The commands that run, export and describe a model."""

import json
import sys
from typing import TYPE_CHECKING, Any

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
@click.option("--trace", is_flag=True, help="For one INPUT, print a table of the values after each sublayer.")
def run(model: str, text: str | None, inputs: str | None, as_json: bool, device: str, trace: bool) -> None:
    """Run a model exactly, on one input or on a file of them."""
    if (text is None) == (inputs is None):
        raise click.UsageError("give either one INPUT or --inputs FILE; the empty word is ''")
    if trace and (text is None or as_json):
        raise click.UsageError("--trace prints a table for one INPUT; it goes with neither --inputs nor --json")
    transformer = load_model(model)
    if trace:
        from ahat.report.explorer.table import traced

        click.echo(traced(transformer, text or ""))
    elif inputs is not None:
        _run_many(transformer, inputs, as_json, device)
    elif text is not None:
        _run_one(transformer, text, as_json, device)


def _show(output: "Output") -> str:
    from ahat.report.text import plain

    return " ".join(map(_show, output)) if isinstance(output, list) else "null" if output is None else plain(output)


def _run_one(model: "Transformer", text: str, as_json: bool, device: str) -> None:
    import msgspec
    import numpy as np

    from ahat import reference
    from ahat.exact import approximate
    from ahat.transformer.words import read_input

    word = read_input(text, model.alphabet)
    extent, channels = model.extent(len(word)), model.channels
    if device == "cpu" and len(extent.positions) * model.depth(extent) <= REFERENCE_CELLS:
        done = reference.run(model, word)
        output = done.output
        stream = np.array([[approximate(cell.get(channel, 0)) for channel in channels] for cell in done.stream])
    else:
        from ahat.execute.engine import Engine

        with progress("queries") as show:
            engine = Engine(model, device, show)
            (output,), stream = engine.run([word]), engine.float_stream(word) if as_json else np.zeros(0)
    if not as_json:
        click.echo(_show(output))
        return
    # JSON has no infinity.
    rows = np.nan_to_num(stream).tolist()
    cells = [{channel: x for channel, x in zip(channels, row, strict=True) if x} for row in rows]
    click.echo(msgspec.json.format(msgspec.json.encode({"output": output, "stream": cells}), indent=0))


def _run_many(model: "Transformer", path: str, as_json: bool, device: str) -> None:
    from ahat.execute.engine import Engine
    from ahat.transformer.words import encode, read_lines

    lines = read_lines(path)
    try:
        batches = encode(lines, model.alphabet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    with progress("inputs") as show, progress("queries") as show_queries:
        engine = Engine(model, device, show_queries)
        outputs: list[Any] = engine.run_encoded(batches, show, json.dumps if as_json else _show)
    before, between, after = ('{"output": ', ", ", "}\n") if as_json else ("", " ", "\n")
    if model.outputs_list:
        outputs = list(map(between.join, outputs))
        before, after = (before + "[", "]" + after) if as_json else (before, after)
    if outputs:
        sys.stdout.write(before + (after + before).join(outputs) + after)


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="The file to write. By default the weights file is printed.")
@click.option("--dtype", metavar="TYPE", help="For safetensors: float16, bfloat16, float32 or float64 (the default).")
def export(model: str, output: str | None, dtype: str | None) -> None:
    """Write a model's weights file; or, to FILE.safetensors, its dense matrices."""
    from ahat.execute.export import SAFETENSORS, save, to_torch
    from ahat.transformer.file import dumps

    if dtype is not None:
        if output is None or not output.endswith(SAFETENSORS):
            raise click.UsageError("--dtype is for -o FILE.safetensors; a weights file is exact")
        to_torch(load_model(model), dtype).save(output)
    elif output is None:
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
