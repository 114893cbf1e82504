"""A slice of benchmarks/differential.py."""

import pytest

from ahat.prove.bounded.solver import Solver
from campaign import Disagreement, Trial


@pytest.mark.parametrize("seed", range(56, 80))
def test_every_engine_agrees_with_the_reference(seed):
    tally = Trial(seed, every_share=0.1).run()
    assert tally["batch engine", "words"] and not tally["models", "left at a limit"]


@pytest.mark.parametrize("kind", ["repeating", "clockwork"])
@pytest.mark.parametrize("seed", range(6))
def test_on_trees_of_repeats(seed, kind):
    tally = Trial(seed, 0.1, kind).run()
    assert tally["batch engine", "words"] and not tally["models", "left at a limit"]


@pytest.mark.parametrize("seed", range(12))
def test_with_rounding_softmax_windows_and_rotary_positions(seed):
    assert Trial(seed, 0.1, "numeric").run()["batch engine", "words"]


@pytest.mark.parametrize("seed", range(3))
def test_no_false_formula_is_proved_for_every_length(seed):
    assert any(row == "every length" for row, _ in Trial(seed, 1, "logic").run())


def test_a_prover_that_believes_everything_is_caught(monkeypatch):
    monkeypatch.setattr(Solver, "witness", lambda *_: None)
    monkeypatch.setattr("ahat.prove.bounded.prover._Proof._cross_check", lambda _: None)
    with pytest.raises(Disagreement, match="gives proved, not"):
        Trial(57).run()
