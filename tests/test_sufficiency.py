"""The bits and temperatures that a precision study proves, against every word."""

import json

import pytest

import ahat
import gadgets_by_hand as by_hand
from ahat import sufficiency
from ahat.floats import study
from ahat.report.precision import describe
from command import call
from weights import words

AMPLE = 3600.0
ONE_LETTER = "(forall i. Q_a(i)) or forall i. Q_b(i)"


@pytest.fixture(autouse=True)
def only_float64(monkeypatch):
    monkeypatch.setattr(study, "SHARES", {"float64": 1})


def changed(model, setting, grid="fixed"):
    model = model.rounded(setting.bits, grid)
    return model.softened(setting.temperature) if setting.temperature else model


@pytest.mark.parametrize(("grid", "samples"), [("fixed", 32), ("float", 32), ("fixed", 1)])
def test_what_is_proved_holds_on_every_word(grid, samples, monkeypatch):
    monkeypatch.setattr(sufficiency, "SAMPLES", samples)
    model = by_hand.hash_lookup()
    (own,) = ahat.precision(model, 1, AMPLE, prove=5, grid=grid).proofs.lengths
    inputs = list(words("ab", 5))
    assert own.rounded.bits < 20 and own.rounded.fails.bits < own.rounded.bits
    for figure in (own.rounded, own.softened):
        assert figure.verdict == "proved"
        assert ahat.run_all(changed(model, figure, grid), inputs) == ahat.run_all(model, inputs)
        assert ahat.run(changed(model, figure.fails, grid), figure.fails.input) != ahat.run(model, figure.fails.input)


def test_no_temperature_gives_a_tie_rule():
    found = ahat.precision(by_hand.induction("AB"), 1, AMPLE, prove=3)
    (own,) = found.proofs.lengths
    assert (own.rounded.verdict, own.softened.verdict, own.softened.temperature) == ("proved", "refuted", None)
    assert "none found" in describe(found)


def test_assumptions_hold_for_the_proofs_and_the_samples():
    model = by_hand.broken_tie()
    anywhere, assumed = (ahat.precision(model, 4, AMPLE, prove=4, assume=own) for own in ((), ONE_LETTER))
    assert anywhere.floats[0].output.input == "ab" and assumed.floats[0].output is None
    assert assumed.assumptions == assumed.proofs.assumptions == [ONE_LETTER] and ONE_LETTER in describe(assumed)
    lookup = by_hand.hash_lookup()
    bits = [
        ahat.precision(lookup, 1, AMPLE, prove=6, assume=x).proofs.lengths[0].rounded for x in ((), ONE_LETTER, "false")
    ]
    assert bits[0].bits > bits[1].bits and (bits[2].verdict, bits[2].bits) == ("vacuous", None)


def test_a_claim_is_what_must_be_met():
    true, false = (ahat.Claim(by_hand.majority(), f"{x} i. Q_a(i)", assume="n > 1") for x in ("most", "exists"))
    proved, refuted = (ahat.precision(claim, 1, AMPLE, prove=3).proofs for claim in (true, false))
    assert proved.lengths[0].rounded.verdict == "proved" and "most i" in proved.claim
    own = refuted.lengths[0]
    assert (own.rounded.verdict, own.rounded.bits, own.softened) == ("refuted", None, None)


def test_what_the_time_does_not_allow_is_unknown(monkeypatch):
    monkeypatch.setattr(sufficiency, "SECONDS", 1e-9)
    (own,) = ahat.precision(by_hand.hash_lookup(), 1, prove=8).proofs.lengths
    assert (own.rounded.verdict, own.rounded.bits, own.rounded.reason) == ("unknown", None, "the time ran out")


def test_a_claim_by_name(tmp_path, capsys):
    ahat.save(by_hand.broken_tie(), tmp_path / "tie.ahat.json")
    (spec := tmp_path / "tie_spec.py").write_text(
        f"import ahat\nmodel = ahat.load({str(tmp_path / 'tie.ahat.json')!r})\n"
        "runs = ahat.Family('runs', members=lambda size: ['a' * size, 'b' * size])\n"
        "on_runs = ahat.Claim(model, 'Q_a(1)', over=runs)\nother = ahat.Claim(model, 'true')\n"
    )
    options = "--n", 4, "--prove", 3, "--timeout", AMPLE, "--json"
    for arguments in ((spec, "--claim", "on_runs"), (tmp_path / "tie.ahat.json", "--over", f"{spec}:runs")):
        status, text = call(capsys, "precision", *arguments, *options)
        found = json.loads(text[text.index("{") :].rpartition("}")[0] + "}")
        assert status == 0 and found["floats"][-1]["output"] is None and found["proofs"]["family"] == "runs"
        assert found["proofs"]["lengths"][0]["rounded"]["verdict"] == "proved"
    for arguments in ((spec,), (), ("majority", "--where", "true"), ("majority", "--assume", "Q_c(1)")):
        assert call(capsys, "precision", *arguments, *options)[0] == 2
