"""The claims that a command line names or states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click

from ahat.automata.automaton import Automaton
from ahat.check.specs import claims_in, import_file, own_claims, spec_files
from ahat.claims import inner
from ahat.claims.claim import Claim, Property
from ahat.claims.families import Family
from ahat.claims.outputs import Formula, Function, Regex, SameAs
from ahat.cli.targets import bundled_models, bundled_specs, load_model, model_object, python_object
from ahat.errors import InputError, suggest
from ahat.transformer.model import weights

Named = tuple[Claim, list[str]]  # with the arguments that name it

_WITH_TERM = {"value": inner.Equals, "attends": inner.Attends, "own-key": inner.OwnKeyWins}
_WITH_NAME = {
    "holds": inner.Holds,
    "invariant": inner.Invariant,
    "one-winner": inner.OneWinner,
    "sees-something": inner.SeesSomething,
    "distinct-keys": inner.DistinctKeys,
    "nonzero-read": inner.NonzeroRead,
    "constant-length": inner.ConstantLength,
}


def _object(target: str, kind: type, noun: str) -> Any:
    if not isinstance(found := python_object(target), kind):
        raise InputError(f"{target} is not {noun}")
    return found


def _property(option: str, text: str) -> Property:
    if option in _WITH_TERM:
        name, equals, term = text.partition("=")
        if not equals and option != "own-key":
            raise InputError(f"--{option} takes a name, = and a term, as in 'x = i'; it was given {text!r}")
        return _WITH_TERM[option](name.strip(), term if equals else "i")  # type: ignore[no-any-return]
    match option:
        case "formula":
            return Formula(text)
        case "regex":
            return Regex(text)
        case "equals":
            return SameAs(load_model(text))
        case "function":
            return Function(_object(text, Callable, "a function"))  # type: ignore[arg-type]
        case "automaton":
            return _object(text, Automaton, "an Automaton")  # type: ignore[no-any-return]
        case "settled":
            return inner.Settled(None if text == "loops" else text)
        case "scratch-zero":
            return inner.ScratchIsZero()
    return _WITH_NAME[option](text)  # type: ignore[no-any-return]


def stated(target: str, option: str, text: str, qualifiers: Mapping[str, str | None]) -> Named:
    """One claim about a model. The qualifiers are --where, --after, --labels and --over."""
    model, says = model_object(target), _property(option, text)
    claim_fields: dict[str, Any] = {}
    origin = [target, f"--{option}", *([] if option == "scratch-zero" else [text])]
    for qualifier, given in qualifiers.items():
        if given is None:
            continue
        origin += [f"--{qualifier}", given]
        field = "among" if (option, qualifier) == ("distinct-keys", "where") else qualifier
        if qualifier == "over":
            claim_fields["over"] = _object(given, Family, "a Family")
        elif hasattr(says, field) and option != "settled":
            change: dict[str, Any] = {field: given.split(",") if qualifier == "labels" else given}
            says = replace(says, **change)
        else:
            raise click.UsageError(f"--{qualifier} does not go with --{option}")
    return Claim(model, says, name=weights(model).name, **claim_fields), origin


def from_specs(targets: Sequence[str], patterns: Sequence[str]) -> list[Named]:
    """The claims of spec files and folders; with no target, the bundled ones."""
    named: list[Named] = []
    for target in targets:
        path = Path(target)
        if not path.is_dir() and path.suffix != ".py":
            in_python = ".py:" in target or target.partition(":")[0].replace("-", "_") in bundled_models()
            if in_python and (own := own_claims(target.rpartition(":")[2], python_object(target))):
                named += [(claim, [target, "--claim", claim.name]) for claim in own]
                continue
            if path.exists() or in_python:
                mend = "say what to check with --formula, --regex or --equals"
                if target in bundled_models() and (bundled_specs() / f"{target}_spec.py").exists():
                    mend += f", or check its bundled claims with: ahat check --claim {target}"
                raise click.UsageError(f"{target} is a model; {mend}")
            raise InputError(f"{target}: there is no such file or folder")
        for file in spec_files(path):
            if not (claims := claims_in(import_file(file))):
                raise InputError(f"{file} states no claim; assign one to a variable, as in correct = Claim(model, ...)")
            named += [(claim, [str(file), "--claim", claim.name]) for claim in claims]
    if not targets:
        for file in spec_files(bundled_specs()):
            group = file.stem.removesuffix("_spec")
            if not patterns or any(fnmatchcase(group, p.partition(".")[0]) or "." not in p for p in patterns):
                claims = [replace(claim, name=f"{group}.{claim.name}") for claim in claims_in(import_file(file))]
                named += [(claim, ["--claim", claim.name]) for claim in claims]
    for pattern in patterns:
        if not any(selected(claim.name, pattern) for claim, _ in named):
            raise InputError(f"no claim is named {pattern!r}; {suggest(pattern, (claim.name for claim, _ in named))}")
    return [pair for pair in named if not patterns or any(selected(pair[0].name, pattern) for pattern in patterns)]


def selected(name: str, pattern: str) -> bool:
    return (
        name == pattern
        or name.startswith((f"{pattern}.", f"{pattern}["))
        or fnmatchcase(name, pattern.replace("[", "[[]"))
    )
