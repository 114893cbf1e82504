"""Small weights, and ways to put claims to them without workers."""

import json
from pathlib import Path

from ahat.check.jobs import Checker, Job, Options
from ahat.transformer.file import from_json

FOLDER = Path(__file__).parent.parent / "benchmarks" / "weights"
PREFIX = "count(j: j <= i and Q_{}(j))"
FORMULAS = {
    "majority": "most i. Q_a(i)",
    "dyck": f"count(i: Q_a(i)) = count(i: Q_b(i)) and forall i. {PREFIX.format('a')} >= {PREFIX.format('b')}",
    "counted-symbol": "Q_b(count(i: Q_a(i)))",
}


def path(name):
    return FOLDER / f"{name}.ahat.json"


def data(name):
    return json.loads(path(name).read_text())


def model(name, **changes):
    return from_json(data(name) | changes, name)


def biased_majority(weight):
    """Counts each b with another weight than -1."""
    weights = data("majority")
    weights["setup"][0]["heads"][0]["write"]["surplus"]["B"] = weight
    return weights


def raw(**keys):
    """Weights over a and b, with the channels one, a and b, that accept where the channel out is positive."""
    embedding = {"$": {"one": 1, "out": 0}, "_": {"one": 1}, "a": {"one": 1, "a": 1}, "b": {"one": 1, "b": 1}}
    readout = {"0": {}, "1": {"out": 1}}
    return from_json(
        {"format": "ahat/1", "alphabet": ["a", "b"], "embedding": embedding, "readout": readout} | keys, "m"
    )


def decide(claim, sizes, backend="auto"):
    """The result at each size."""
    checker = Checker([claim.frozen()], Options(backend))
    return [checker(Job(0, size, "prove")).result for size in sizes]


def outcome(result):
    """The counterexample, which must be marked as the first, or else the verdict."""
    if result.counterexample is None:
        return result.verdict
    assert result.verdict == "refuted" and result.counterexample.minimal
    return tuple(result.counterexample.input)


def outcomes(claim, sizes, backend="auto"):
    return [outcome(result) for result in decide(claim, sizes, backend)]
