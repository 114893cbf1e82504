"""The claims that a command line names or states."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from ahat.automata.automaton import Automaton
from ahat.check.hosts import Remote, at_home, own_script, script_at
from ahat.check.sources import Named
from ahat.check.specs import own_claims, spec_claims, spec_files
from ahat.claims import inner
from ahat.claims.claim import Claim, Property
from ahat.claims.families import Family
from ahat.claims.outputs import Formula, Function, Grammar, Regex, SameAs, label
from ahat.cli.targets import bundled_models, bundled_specs, home_of, load_model, model_object, python_object
from ahat.errors import InputError, authors_code, suggest
from ahat.kernel.weights import Word
from ahat.transformer.model import weights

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


def object_of(target: str, kind: type, noun: str) -> Any:
    if not isinstance(found := python_object(target), kind):
        raise InputError(f"{target} is not {noun}")
    return found


def _function(target: str) -> Callable[[Word], object]:
    """A claim lives in one host. If that is its family's, a function from another file is called in a second."""
    if (home := home_of(target)) is None or own_script(home):
        return object_of(target, Callable, "a function")  # type: ignore[arg-type, no-any-return]
    return Remote(script_at(home), _call, target, at_home(home, _function_name, target))


def _function_name(target: str) -> str:
    return getattr(_function(target), "__name__", "")


def _call(target: str, word: Word) -> object:
    function = _resolved(target)
    with authors_code():
        found = function(word)
        return list(map(label, found)) if isinstance(found, Iterable) and not isinstance(found, str) else label(found)


_resolved = cache(_function)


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
        case "grammar":
            return Grammar(text)
        case "equals":
            return SameAs(load_model(text))
        case "function":
            return Function(_function(text))
        case "automaton":
            return at_home(home_of(text), object_of, text, Automaton, "an Automaton")  # type: ignore[no-any-return]
        case "settled":
            return inner.Settled(None if text == "loops" else text)
        case "halts":
            return inner.Halts(None if text == "budget" else text)
        case "transcript":
            return inner.Transcript(text)
        case "scratch-zero":
            return inner.ScratchIsZero()
    return _WITH_NAME[option](text)  # type: ignore[no-any-return]


def stated(target: str, option: str, text: str, qualifiers: Mapping[str, str | None]) -> list[Named]:
    """One claim about a model. The qualifiers are --where, --after, --loop, --labels and --over."""
    # Other files come before this host's own, while a fork of it is still clean.
    if (home := home_of(target)) and own_script(home):
        says, model = _property(option, text), model_object(target)
    else:
        model, says = model_object(target), _property(option, text)
    claim_fields: dict[str, Any] = {}
    origin = [target, f"--{option}", *([] if option == "scratch-zero" else [text])]
    for qualifier, given in qualifiers.items():
        if given is None:
            continue
        origin += [f"--{qualifier}", given]
        field = "among" if (option, qualifier) == ("distinct-keys", "where") else qualifier
        if qualifier == "over":
            claim_fields["over"] = object_of(given, Family, "a Family")
        elif hasattr(says, field) and (option, field) != ("settled", "after"):
            change: dict[str, Any] = {field: given.split(",") if qualifier == "labels" else given}
            says = replace(says, **change)
        else:
            raise click.UsageError(f"--{qualifier} does not go with --{option}")
    return [(Claim(model, says, name=weights(model).name, **claim_fields), origin)]


def in_target(target: str) -> Iterator[tuple[Path | None, Callable[[], list[Named]]]]:
    """Each user's file that a target names, with what gives its claims in its host."""
    path = Path(target)
    if path.is_dir() or path.suffix == ".py":
        yield from ((file, partial(_of_spec, file)) for file in spec_files(path))
    else:
        yield home_of(target), partial(_of_model, target)


def _of_spec(file: Path) -> list[Named]:
    if not (claims := spec_claims(file)):
        raise InputError(f"{file} states no claim; assign one to a variable, as in correct = Claim(model, ...)")
    return [(claim, [str(file), "--claim", claim.name]) for claim in claims]


def _of_model(target: str) -> list[Named]:
    in_python = home_of(target) or target.partition(":")[0].replace("-", "_") in bundled_models()
    if in_python and (own := own_claims(target.rpartition(":")[2], python_object(target))):
        return [(claim, [target, "--claim", claim.name]) for claim in own]
    if not (in_python or Path(target).exists()):
        raise InputError(f"{target}: there is no such file or folder")
    mend = "say what to check with --formula, --regex or --equals"
    if target in bundled_models() and (bundled_specs() / f"{target}_spec.py").exists():
        mend += f", or check its bundled claims with: ahat check --claim {target}"
    raise click.UsageError(f"{target} is a model; {mend}")


def bundled_groups(patterns: Sequence[str]) -> list[Path]:
    """The spec of each group that the patterns may name. A wildcard may stand for a group's name and more."""
    files = spec_files(bundled_specs())
    groups = {f"{pattern.partition('.')[0]}_spec" for pattern in patterns}
    named = [file for file in files if file.stem in groups]
    return named if named and len(named) == len(groups) else files


def of_group(file: Path) -> list[Named]:
    claims = [replace(claim, name=f"{file.stem.removesuffix('_spec')}.{claim.name}") for claim in spec_claims(file)]
    return [(claim, ["--claim", claim.name]) for claim in claims]


def bundled_claims(patterns: Sequence[str] = ()) -> list[Named]:
    return [named for file in bundled_groups(patterns) for named in of_group(file)]


def require_matches(patterns: Sequence[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(selected(name, pattern) for name in names):
            raise InputError(f"no claim is named {pattern!r}; {suggest(pattern, names)}")


def selected(name: str, pattern: str) -> bool:
    return (
        name == pattern
        or name.startswith((f"{pattern}.", f"{pattern}["))
        or fnmatchcase(name, pattern.replace("[", "[[]"))
    )
