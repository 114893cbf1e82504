"""The command that says what precision a model needs."""

from typing import TYPE_CHECKING, Any

import click

from ahat.cli.arguments import positive, sizes
from ahat.cli.check import claim_options, claim_sources, states_claim
from ahat.cli.one_claim import one_claim, one_source
from ahat.cli.output import show
from ahat.cli.progress import progress
from ahat.cli.targets import home_of, load_model

if TYPE_CHECKING:
    from ahat.check.sources import Source
    from ahat.floats.results import Precision


@click.command(short_help="Prove what precision suffices, and find where floats fail.")
@click.argument("target", metavar="[MODEL]", required=False)
@click.option("--n", metavar="LENGTH", type=click.IntRange(1), help="The longest input to try.  [default: 8192]")
@click.option(
    "--prove",
    metavar="LENGTHS",
    help="At which to prove that some bits and a temperature suffice, or none.  [default: 1, 2, 4, ..., 64]",
)
@click.option(
    "--grid",
    type=click.Choice(["fixed", "float"]),
    help="Whether those bits are after the point, or significant.  [default: fixed]",
)
@click.option(
    "--timeout",
    type=float,
    callback=positive,
    metavar="SECONDS",
    help="For the whole study.  [default: 30 s of proofs, and a fixed amount of sampling, about 40 s]",
)
@click.option("--seed", metavar="K", type=click.IntRange(0), help="For the samples.  [default: 0]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every input in full.")
@claim_options
def precision(target: str | None, as_json: bool, **options: Any) -> None:
    """Give bits and a temperature that are proved to suffice at each length. Then, from samples, give each head's
    smallest score gap and where each float type first fails.

    To suffice is to give MODEL's own outputs. With a claim, stated as for `ahat check` or chosen from a spec with
    --claim, it is to meet that claim. Only inputs that meet the assumptions count.
    """
    import msgspec

    from ahat.check.hosts import at_home
    from ahat.report.precision import describe
    from ahat.report.text import plain

    settings = {name: x for name in ("n", "timeout", "seed", "grid", "prove") if (x := options[name]) is not None}
    if "prove" in settings:
        settings["prove"] = [] if settings["prove"] == "none" else sizes(settings["prove"], "--prove")
    if settings.get("prove") == [] and "grid" in settings:
        raise click.UsageError("--grid is for the proofs, so it does not go with --prove none")
    if options["patterns"] or states_claim(options) or (target or "").endswith("_spec.py"):
        unchanged = dict.fromkeys(("loops", "padding", "bits", "grid", "temperature"))
        source = one_source(
            claim_sources(() if target is None else (target,), options | unchanged), options["patterns"]
        )
        found = at_home(source.home, _of_claim, source, options["patterns"], settings)
    elif target is None:
        raise click.UsageError("give a MODEL, or a claim")
    elif unused := [name for name in ("where", "after", "loop", "labels") if options[name]]:
        raise click.UsageError(f"--{unused[0]} goes with a claim")
    elif options["over"][1:]:
        raise click.UsageError("--over goes once")
    else:
        found = at_home(home_of(next(iter(options["over"]), None)), _of_model, target, options, settings)
    if as_json:
        show(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(found)))
    else:
        show(plain(describe(found)))


def _of_claim(source: "Source", patterns: tuple[str, ...], settings: dict[str, Any]) -> "Precision":
    return _study(one_claim(source, patterns), settings)


def _of_model(target: str, options: dict[str, Any], settings: dict[str, Any]) -> "Precision":
    from ahat.claims.claim import Claim
    from ahat.claims.families import WORDS, Family
    from ahat.cli.claims import object_of

    model = load_model(target)
    family = object_of(options["over"][0], Family, "a Family") if options["over"] else WORDS
    inputs = Claim(model, model, over=family, assume=options["assume"], definitions=options["define"])
    return _study(model, settings | {"assume": inputs})


def _study(subject: Any, settings: dict[str, Any]) -> "Precision":
    from ahat import sufficiency

    with progress("seconds allowed") as advance:
        return sufficiency.precision(subject, progress=advance, **settings)
