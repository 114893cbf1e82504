"""The command that checks claims."""

import gc
import os
import re
import signal
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import positive, sizes, together, warn_of_strays
from ahat.cli.numerics import built_with_numerics, numerics_given, numerics_options
from ahat.cli.output import destinations
from ahat.cli.progress import progress
from ahat.cli.reports import FORMATS, publish, report_options, with_precision
from ahat.cli.targets import home_of

if TYPE_CHECKING:
    from ahat.check.sources import Named, Source

# Each states one claim about MODEL.
_CLAIMS = {
    "formula": ("F", "The output is 1 exactly where the formula is true."),
    "regex": ("R", "The output is 1 exactly where the whole joined input matches."),
    "grammar": ("RULES", "The output is 1 exactly on the words of a context-free grammar."),
    "equals": ("MODEL", "The output is another model's."),
    "automaton": ("FILE.py:NAME", "The output is 1 exactly where an Automaton accepts."),
    "function": ("FILE.py:NAME", "The output is a Python function of the tokens."),
    "value": ("NAME=TERM", "A value or channel equals a term in the position i."),
    "holds": ("F", "A formula about the values is true at each position i."),
    "attends": ("HEAD=F", "At i, a head attends to exactly the j that meet a formula."),
    "own-key": ("HEAD[=TERM]", "The key at that position, or at i, wins alone; gives the margin."),
    "distinct-keys": ("HEAD", "No two positions have the same key."),
    "one-winner": ("HEAD", "A head has exactly one winner."),
    "sees-something": ("HEAD", "A head never sees nothing."),
    "invariant": ("F", "A formula about the values is true before and after each round."),
    "settled": ("ROUNDS", "After so many rounds, or after 'loops', more change nothing."),
    "halts": ("STEPS", "Decoding stops after at most so many generated tokens, or within its 'budget'."),
    "transcript": ("TERM", "Run t of the decoding gives the label with this index."),
    "nonzero-read": ("SUBLAYER", "A sublayer never normalises zero."),
    "constant-length": ("SUBLAYER", "What a sublayer normalises has one length at all positions."),
}
_QUALIFIERS = {
    "where": ("F", "Limits an inner claim to the positions i that meet a formula."),
    "after": ("SUBLAYER", "When --value or --holds is meant."),
    "loop": ("LOOP", "Which of several loops --invariant, --settled or --scratch-zero is about."),
    "labels": ("A,B,...", "With --formula or --transcript: the term is an index into these labels."),
    "over": ("FILE.py:NAME", "The Family of inputs. By default, all words."),
}

# The options that state a claim, or choose claims from specs.
claim_options = together(
    *(click.option(f"--{name}", metavar=kind, help=text, multiple=True) for name, (kind, text) in _CLAIMS.items()),
    click.option(
        "--scratch-zero", is_flag=True, help="After each round, all that the loop writes but its state is zero."
    ),
    *(click.option(f"--{name}", metavar=kind, help=text, multiple=True) for name, (kind, text) in _QUALIFIERS.items()),
    click.option("--assume", metavar="F", multiple=True, help="Only the inputs that meet a formula."),
    click.option("--define", metavar="'NAME(i) := ...'", multiple=True, help="A named term for the claim's texts."),
    click.option(
        "--claim", "patterns", metavar="NAME", multiple=True, help="Only these claims of the specs; * is a wildcard."
    ),
)


def _sweep(texts: tuple[str, ...], option: str) -> list[int | str] | dict[str, list[int | str]]:
    """Each text is an expression or some numbers. For one of several loops, its name and = come first."""
    found: dict[str, list[int | str]] = {}
    for text in texts:
        name, _, counts = text.partition("=") if text.count("=") == 1 and option == "--loops" else ("", "", text)
        found.setdefault(name.strip(), []).extend(
            sizes(counts, option) if re.fullmatch(r"[0-9,. ]+", counts) else [counts]
        )
    if "" in found and len(found) > 1:
        raise click.UsageError("--loops: if one count has a loop's name, as in outer=3, give each its name")
    return found.get("", found)


@click.command(short_help="Prove or refute claims, for every input of each length.")
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@claim_options
@click.option(
    "--n", metavar="LENGTHS", multiple=True, help="The lengths to prove: 12, 0..32 (the default for one claim) or all."
)
@click.option("--test", metavar="LENGTHS", multiple=True, help="Further lengths, to test on samples.")
@click.option(
    "--loops", metavar="COUNTS", multiple=True, help="Rounds in place of the model's: 1..8, n//2, or LOOP=1..8."
)
@click.option("--padding", metavar="COUNTS", multiple=True, help="Blanks in place of the model's, likewise.")
@numerics_options
@click.option("--input", "text", metavar="INPUT", help="Try this one input, in the reference interpreter.")
@click.option("--thorough", is_flag=True, help="Also prove the lengths that the specs list as thorough.")
@click.option("--timeout", metavar="SECONDS", type=float, callback=positive, help="For each length.  [default: 300]")
@click.option(
    "--memory", metavar="GB", type=float, callback=positive, help="For each worker.  [default: a share of 80%]"
)
@click.option("--jobs", metavar="K", type=click.IntRange(1), help="Workers.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on a dask.distributed cluster.")
@click.option("--backend", type=click.Choice(["auto", "sat", "bdd", "z3"]), default="auto", help="The Boolean solver.")
@click.option("--samples", metavar="K", type=click.IntRange(1), help="For each tested length.  [default: up to 1000]")
@click.option("--seed", metavar="K", type=click.IntRange(0, 2**64 - 1), default=0, help="For testing.")
@click.option("--no-cache", is_flag=True, help="Neither use nor keep earlier verdicts.")
@click.option("--smtlib", metavar="FOLDER", help="Write every obligation as SMT-LIB.")
@click.option("--certify", metavar="FOLDER", help="Have the kernel check each proof, and write the certificates.")
@click.option("--json", "json_file", metavar="FILE", help="Write the results as ahat-results/1.")
@report_options
@click.option(
    "--precision",
    metavar="SECONDS",
    type=float,
    callback=positive,
    help="Study each model in floats, for --html or --json.",
)
def check(targets: tuple[str, ...], json_file: str | None, **options: Any) -> int:
    """Prove or refute claims, for every input of each length.

    TARGET is a spec file or a folder of *_spec.py files; with none, the bundled specs are checked. Or TARGET is a
    MODEL, and one option such as --formula states the claim.

    \b
      ahat check majority --formula 'most i. Q_a(i)' --n 0..64
      ahat check mine.py:parity --regex '0*1(0|10*1)*' --n all
    """
    from ahat.check import sources
    from ahat.check.runner import Settings
    from ahat.check.workers import COLLECT_AFTER
    from ahat.cli.claims import require_matches

    gc.set_threshold(COLLECT_AFTER)
    files = destinations(
        {"json": json_file} | {name: options[name] for name in FORMATS}, (*targets, *options["equals"])
    )
    if options["precision"] and not files.keys() & {"html", "json"}:
        raise click.UsageError("only --html and --json hold what --precision finds; give one of them")
    lengths, tested = [text for text in options["n"] if text.strip() != "all"], options["test"]
    every = len(lengths) < len(options["n"])
    if every and lengths:
        raise click.UsageError("--n all has every length already")
    settings = Settings(
        n="all" if every else sizes(",".join(lengths), "--n") if lengths else None,
        tested=sizes(",".join(tested), "--test") if tested else None,
        input=options["text"],
        cache=not options["no_cache"],
        scheduler=options["scheduler"],
        certify=options["certify"],
        **{
            key: options[key]
            for key in ("thorough", "timeout", "memory", "jobs", "backend", "samples", "seed", "smtlib")
        },
    )
    found, vet = claim_sources(targets, options), partial(require_matches, options["patterns"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress("lengths") as show:
        results = sources.run(found, settings, show, vet)
    try:
        if options["precision"] and not results.interrupted:
            results = with_precision(results, found, options["precision"], options["seed"])
    finally:
        publish(results, files)
    return results.status


def states_claim(options: dict[str, Any]) -> bool:
    return any(options[name.replace("-", "_")] for name in (*_CLAIMS, "scratch-zero"))


def claim_sources(targets: tuple[str, ...], options: dict[str, Any]) -> list["Source"]:
    """Where the claims of a command line come from. No user's file is run yet."""
    from ahat.check.cache import cache_folder
    from ahat.check.sources import Source
    from ahat.cli.claims import bundled_groups, in_target, of_group, stated

    # Testing would leave a folder behind in the working one.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    said = [(name, text) for name in _CLAIMS for text in options[name.replace("-", "_")]]
    said += [("scratch-zero", "")] if options["scratch_zero"] else []
    if len(said) > 1 or (said and len(targets) != 1) or (said and options["patterns"]):
        raise click.UsageError("state one claim about one MODEL; a spec file holds several")
    for name in _QUALIFIERS:
        if len(options[name]) > bool(said):
            raise click.UsageError(f"--{name} goes once with a claim about a MODEL")
    qualifiers = {name: next(iter(options[name]), None) for name in _QUALIFIERS}
    found: list[tuple[Path | None, Callable[[], list[Named]]]]
    if said:
        # Weights and automata can leave their hosts, and a function can be called from another. A family must stay.
        homes = [*filter(None, map(home_of, (*options["over"], *options["function"])))]
        if len({home.resolve() for home in homes}) > 1 and options.get("scheduler"):
            raise click.UsageError("for --scheduler, --function and --over must be in one file")
        found = [(next(iter(homes), home_of(targets[0])), partial(stated, targets[0], *said[0], qualifiers))]
    elif targets:
        found = [pair for target in targets for pair in in_target(target)]
    else:
        found = [(file, partial(of_group, file)) for file in bundled_groups(options["patterns"])]
    return [Source(home, partial(_as_asked, load, options, bool(targets))) for home, load in found]


def _as_asked(
    load: Callable[[], list["Named"]], options: dict[str, Any], warn: bool
) -> tuple[list[str], list["Named"]]:
    """The names of all the claims, and those that --claim chooses, with what the other options add to them."""
    from ahat.claims.outputs import Regex
    from ahat.cli.claims import selected
    from ahat.transformer.model import weights

    patterns, named, chosen = options["patterns"], load(), []
    counts: dict[str, Any] = {key: _sweep(options[key], f"--{key}") for key in ("loops", "padding") if options[key]}
    extra = [part for key in ("define", "assume") for text in options[key] for part in (f"--{key}", text)]
    extra += numerics_given(options)
    for claim, origin in named:
        if patterns and not any(selected(claim.name, pattern) for pattern in patterns):
            continue
        if warn and isinstance(claim.says, Regex):
            warn_of_strays(claim.says.pattern, weights(claim.model).alphabet)
        assume, definitions = (*claim.assume, *options["assume"]), (*claim.definitions, *options["define"])
        model = built_with_numerics(claim.model, options)
        chosen.append((replace(claim, model=model, assume=assume, definitions=definitions, **counts), origin + extra))
    return [claim.name for claim, _ in named], chosen
