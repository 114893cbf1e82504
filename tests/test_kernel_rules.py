"""The kernel's rules: certificates made by hand, and its facts and goals against the literal semantics."""

import json

import pytest

from ahat import InputError
from ahat.kernel import certificate
from ahat.kernel.claims import Labelling
from ahat.kernel.rules.solvers import by_z3
from ahat.report.certificate import established

# These weights accept every word that is not empty.
WEIGHTS = {"format": "ahat/1", "alphabet": ["a", "b"], "bos": None, "embedding": {"a": {"x": 1}, "b": {"x": 1}}}
WEIGHTS |= {"readout": {"0": {}, "1": {"x": 1}}}
DOUBLE = {"read": {"r": {"x": 1}}, "norm": "none", "hidden": {"u": {"r": 1}}, "write": {"x": {"u": 1}}}
WORDS, HAS_A_RUN = {"shortest": 1, "longest": 2}, {"goal": "the model has a run", "by": []}


def by_steps(*steps):
    return {"shortest": 1, "longest": None, "steps": [*steps, HAS_A_RUN]}


def recheck(claim, proof, **weights):
    data = {"format": certificate.FORMAT, "weights": WEIGHTS | weights, "claim": claim, "proofs": [proof]}
    return established(*certificate.recheck(json.dumps(data), by_z3), "z3")


@pytest.mark.parametrize(
    ("name", "condition"),
    [("n", {"kind": "IsTrue", "formula": "n = 1"}), ("j", {"kind": "NewKey", "head": 0, "where": "j = 0"})],
)
def test_a_loop_cannot_take_the_name_of_a_variable(name, condition):
    """Both claims are false of aa."""
    loop = {"repeat": 1, "name": name, "body": [{"read": {}, "heads": [{"write": {}}]}]}
    proof = by_steps({"goal": "condition 0", "by": [["model setup[0] rounds"]]})
    with pytest.raises(InputError, match="name of a variable"):
        recheck({"conditions": [condition | {"place": "setup[0].body[0]"}]}, proof, setup=[loop])


HALF = [["real variable", "x"], ["real number", "1/2"], ["=", 0, 1], {"define": "f", "parameters": [0], "as": 2}]
ILL_SORTED = {
    "a search among reals": (
        [*HALF, ["number", 0], ["apply", "first f", 3], ["real", 4]],
        [["first f", 3, 1], ["f", 1], ["f", 5]],
    ),
    "a fraction for an integer": (HALF, [["letter", 1]]),
}


@pytest.mark.parametrize("way", ILL_SORTED)
def test_wrong_sorts_are_refused_however_often_they_are_tried(way):
    steps, by = ILL_SORTED[way]
    for _ in range(8):
        with pytest.raises(InputError, match="malformed"):
            recheck({"formula": "false"}, by_steps(*steps, {"goal": "the output", "by": by}))


def test_a_function_is_no_term():
    steps = ["apply", "letter"], ["variable", "i"], {"define": "f", "parameters": [1], "as": 0}
    with pytest.raises(InputError, match="malformed"):
        recheck({"formula": "false"}, by_steps(*steps, {"goal": "the output", "by": [["f", 1]]}))


def test_an_index_past_the_labels_names_no_output():
    with pytest.raises(InputError, match="label"):
        recheck({"formula": "5", "labels": ["x"]}, WORDS, readout={Labelling(None, ["x"]).name(5): {}})


def test_an_inner_loop_without_rounds_changes_nothing_by_words_or_by_steps():
    place, setup = "setup[0].body[1]", [{"repeat": 2, "body": [DOUBLE, {"repeat": 0, "body": [DOUBLE]}]}]
    claim = {"conditions": [{"kind": "Unchanged", "channel": "x", "rounds": "last", "place": place}]}
    terms = ["variable", "round of setup[0]"], ["variable", "i"], ["number", 0], ["number", -1]
    by = [[f"model {place} rounds"], *([f"model {place} channel x", 0, t, 1] for t in (2, 3))]
    for proof in (WORDS, by_steps(*terms, {"goal": "condition 0", "by": by})):
        assert "holds" in recheck(claim, proof, setup=setup)


def test_the_report_hides_nothing_behind_a_comment():
    text = recheck({"regex": "(?x)c#\n|.+"}, WORDS | {"padding": "(0 #\n* n)"})
    assert "the padding (0 * n)" in text and "JSON string" in text and '"(?x)c#\\n|.+"' in text


def test_the_report_says_what_counts_rounds():
    claim = {"conditions": [{"kind": "IsTrue", "place": "setup[0]", "formula": "size = t"}]}
    text = recheck(claim, WORDS, setup=[{"repeat": 2, "name": "size", "body": []}])
    assert 'rounds of setup[0]: 2, counted by "size"' in text and "t counts the rounds" in text
