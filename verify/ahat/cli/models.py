"""The commands that run, export and describe a model."""

import json
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import TAKES_INPUT, one_input
from ahat.cli.numerics import numerics_given, numerics_options, with_numerics
from ahat.cli.output import STANDARD, destinations, remark, show, weights_option, write
from ahat.cli.progress import progress
from ahat.cli.targets import catalogue, load_model
from ahat.errors import InputError

if TYPE_CHECKING:
    from ahat.kernel.weights import Output
    from ahat.transformer.model import Transformer

REFERENCE_CELLS = 5000  # positions times steps up to which the reference is quicker than deriving terms


@click.command(context_settings=TAKES_INPUT)
@click.argument("model")
@click.argument("words", metavar="[INPUT]", nargs=-1)
@click.option("--inputs", metavar="FILE", help="One input a line; a blank line is the empty word. - is standard input.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: for one INPUT, with the final stream.")
@click.option("--device", default="cpu", show_default=True, help="cpu (numpy), torch (PyTorch on the CPU) or cuda.")
@click.option("--trace", is_flag=True, help="For one INPUT, print a table of the values after each sublayer.")
@numerics_options
def run(
    model: str, words: tuple[str, ...], inputs: str | None, as_json: bool, device: str, trace: bool, **numerics: Any
) -> None:
    """Run a model exactly, on one input or on a file of them.

    Spaces separate an INPUT's tokens; without them the longest is taken. Put -- before one that looks like an option.
    """
    text = one_input(words)
    if (text is None) == (inputs is None):
        raise click.UsageError("give either one INPUT or --inputs FILE; the empty word is ''")
    if trace and (text is None or as_json):
        raise click.UsageError("--trace prints a table for one INPUT; it goes with neither --inputs nor --json")
    transformer = with_numerics(load_model(model), numerics)
    if trace:
        from ahat.report.explorer.table import traced

        show(traced(transformer, text or ""))
    elif inputs is not None:
        _run_many(transformer, inputs, as_json, device)
    elif text is not None:
        _run_one(transformer, text, as_json, device)


def _as_text(output: "Output") -> str:
    from ahat.report.text import plain

    return " ".join(map(_as_text, output)) if isinstance(output, list) else "null" if output is None else plain(output)


def _run_one(model: "Transformer", text: str, as_json: bool, device: str) -> None:
    import msgspec
    import numpy as np

    from ahat.kernel import reference
    from ahat.kernel.exact import approximate
    from ahat.transformer.words import read_input

    word = read_input(text, model.alphabet)
    extent, channels = model.extent(len(word)), model.channels
    generated: tuple[str, ...] = ()
    if device == "cpu" and not model.generate and len(extent.positions) * model.depth(extent) <= REFERENCE_CELLS:
        done = reference.run(model, word)
        output = done.output
        stream = np.array([[approximate(cell.get(channel, 0)) for channel in channels] for cell in done.stream])
    else:
        from ahat.execute.engine import Engine

        with progress("queries") as advance:
            engine = Engine(model, device, advance)
            (output,), stream = engine.run([word]), engine.float_stream(word) if as_json else np.zeros(0)
            generated = engine.generated(word)
    if not as_json:
        show(_as_text(output))
        return
    # JSON has no infinity.
    rows = np.nan_to_num(stream).tolist()
    cells = [{channel: x for channel, x in zip(channels, row, strict=True) if x} for row in rows]
    result = {"output": output, **({"generated": generated} if model.generate else {}), "stream": cells}
    show(msgspec.json.format(msgspec.json.encode(result), indent=0))


def _run_many(model: "Transformer", path: str, as_json: bool, device: str) -> None:
    from ahat.execute.engine import Engine
    from ahat.report.text import counted
    from ahat.transformer.words import encode, read_lines

    lines = read_lines(path)
    try:
        batches = encode(lines, model.alphabet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if blank := sum(1 for _ in takewhile(lambda line: not line.strip(), reversed(lines))):
        outputs_are = "output is" if blank == 1 else f"{blank:,} outputs are"
        remark(f"warning: {path} ends in {counted(blank, 'blank line')}, so the last {outputs_are} for the empty word")
    with progress("inputs") as advance, progress("queries") as show_queries:
        engine = Engine(model, device, show_queries)
        outputs: list[Any] = engine.run_encoded(batches, advance, json.dumps if as_json else _as_text)
    before, between, after = ('{"output": ', ", ", "}\n") if as_json else ("", " ", "\n")
    if model.outputs_list:
        outputs = list(map(between.join, outputs))
        before, after = (before + "[", "]" + after) if as_json else (before, after)
    if outputs:
        write(STANDARD, before + (after + before).join(outputs) + after)


@click.command(short_help="Write a model's weights file, or its dense matrices.")
@click.argument("model")
@weights_option
@click.option("--dtype", metavar="TYPE", help="For safetensors: float16, bfloat16, float32 or float64 (the default).")
@click.option("--assume", metavar="F", multiple=True, help="For safetensors: compare only on inputs that meet this.")
@click.option("--no-check", is_flag=True, help="For safetensors: write them even if they are wrong, with no limit.")
@numerics_options
def export(
    model: str, output: str, dtype: str | None, assume: tuple[str, ...], no_check: bool, **numerics: Any
) -> None:
    """Write a model's weights file; or, to FILE.safetensors, its dense matrices.

    The matrices are refused if they are wrong on a short input. Their file says up to which length they suffice.
    """
    from ahat.floats.export import SAFETENSORS, to_torch
    from ahat.transformer.file import dumps

    destinations({"output": output}, [], weights=True)
    if output.endswith(SAFETENSORS):
        module = to_torch(
            with_numerics(load_model(model), numerics), dtype or "float64", assume=assume, check=not no_check
        )
        module.save(output)
        if module.longest is not None:
            remark(f"{module.dtype_name} suffices for up to {module.longest:,} tokens; this is measured, not proved")
    elif given := [name for name, x in (("--dtype", dtype), ("--assume", assume), ("--no-check", no_check)) if x]:
        raise click.UsageError(f"{given[0]} is for -o FILE.safetensors; a weights file is exact")
    else:
        write(output, dumps(with_numerics(load_model(model), numerics)))


@click.command(short_help="Give a model's size and class, or list the bundled ones.")
@click.argument("model", required=False)
@numerics_options
def info(model: str | None, **numerics: Any) -> None:
    """Give a model's size, and its class: AHAT, uAHAT or mAHAT. With no MODEL, list the bundled constructions."""
    from ahat.report.info import describe
    from ahat.report.text import plain
    from ahat.transformer.classify import classify

    if model is None and (given := numerics_given(numerics)):
        raise click.UsageError(f"{given[0]} goes with a MODEL")
    show(catalogue() if model is None else plain(describe(classify(with_numerics(load_model(model), numerics)))))
