"""Gaps are exact, and the known float faults show at their lengths."""

import json
import math
import sys
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import count

import msgspec
import pytest

import ahat
import gadgets_by_hand as by_hand
from ahat.cli.main import status_of
from ahat.floats import search, study
from ahat.floats.results import Precision
from ahat.kernel import reference
from ahat.kernel.exact import approximate
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Attention
from ahat.report.precision import describe
from ahat_models.doubling import doubling
from regrouped import regrouped, repeat, three_loops
from weights import model_from, words

AMPLE = 3600.0
sampled = partial(ahat.precision, prove=())


@pytest.fixture
def only(monkeypatch):
    return lambda *types: monkeypatch.setattr(study, "SHARES", dict.fromkeys(types, 1))


def floats(model, n):
    (found,) = sampled(model, n, AMPLE).floats
    if found.output:
        failure = found.output
        assert (
            ahat.to_torch(model, found.dtype, check=False).run([failure.input]) == [failure.got] != [failure.expected]
        )
        assert ahat.run(model, failure.input) == failure.expected
    return found


def test_the_gap_of_hash_lookup(only):
    only()
    uniform, lookup = sampled(by_hand.hash_lookup(), 8192, AMPLE).heads
    assert not uniform.scored and not uniform.gaps
    assert [gap.n for gap in lookup.gaps] == [2**k for k in range(14)]
    for gap in lookup.gaps:
        exact = 2 * math.sin(math.atan(1 / (gap.n * (gap.n - 1) + 1)) / 2) ** 2
        assert float(gap.gap) == pytest.approx(exact, rel=1e-5)
        assert gap.bits == math.ceil(-math.log2(exact))


def test_the_temperature_is_low_enough(only):
    only()
    model = by_hand.hash_lookup()
    gap = sampled(model, 16, AMPLE).heads[1].gaps[-1]
    inputs = ["a" * 14 + "ba", "a" * 15 + "b", "ab" * 8]
    assert ahat.to_torch(model, temperature=float(gap.temperature)).run(inputs) == ahat.run_all(model, inputs)
    assert ahat.to_torch(model, temperature=float(gap.temperature) * 1000).run(inputs) != ahat.run_all(model, inputs)


def test_a_gap_below_every_float(only):
    only()
    gap = sampled(by_hand.predecessor("-2**(-100*i)"), 16, AMPLE).heads[0].gaps[-1]
    assert Decimal("1e-430") < gap.gap < Decimal("1e-420") and gap.bits == 1402


def smallest_gaps(model, n):
    smallest = {}
    for word in words(model.alphabet, n):
        before = None
        for step, after in reference.stages(model, word):
            if step and before and isinstance(sublayer := model.sublayers[step.place], Attention):
                for k, head in enumerate(sublayer.heads):
                    read, place = reference.Applied(sublayer, None).read(before), step.place
                    pattern = reference.Pattern(head, *read, model.extent(n))
                    for i in range(len(before)):
                        best = pattern.best(i).tolist()
                        for j in set(range(len(before))[reference.visible(head.mask, i, len(before))]) - set(best):
                            gap = approximate(pattern.score(i, best[0]) - pattern.score(i, j))
                            smallest[f"{place}.heads[{k}]"] = min(gap, smallest.get(f"{place}.heads[{k}]", gap))
            before = after
    return smallest


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_gaps_of_random_weights(seed, tree, only):
    only()
    model = regrouped(model_from(seed), seed) if tree else model_from(seed)
    heads = sampled(model, 2, AMPLE).heads
    found = {head.head: float(gap.gap) for head in heads for gap in head.gaps if gap.n == 2}
    assert found == pytest.approx(smallest_gaps(model, 2), rel=1e-5)


def test_hash_lookup_fails_near_45_in_float32(only):
    only("float32")
    found = floats(by_hand.hash_lookup(), 8192)
    assert 40 <= found.heads[0].n <= found.output.n <= 56
    assert (found.output.head, found.output.cause) == ("setup[3].heads[0]", "winners")


def test_parabola_keys_fail_at_4097_in_float32(only):
    only("float32")
    found = floats(by_hand.parabola_lookup(), 8192)
    assert (found.output.n, found.heads[0].n, found.heads[0].expected) == (4097, 4097, "position 4097")


def test_a_head_may_fail_while_the_output_does_not(only):
    only("float16")
    found = floats(by_hand.hash_lookup({"0": {"is_a": 1}, "1": {"is_b": 1}}), 20)
    assert found.output is None and found.heads[0].n == 6
    assert found.searched.lengths == list(range(21)) and found.searched.stopped is None


def test_a_failure_in_a_loop_names_its_round(only):
    only("float16")
    assert any(head.round and head.name == "earlier" for head in floats(doubling, 20).heads)


def test_gaps_and_failures_name_their_loops(only):
    only("bfloat16")
    model = three_loops()
    study = sampled(model, 8, AMPLE)
    (found,), text = study.floats, describe(study)
    inner, last = (next(own for own in study.heads if own.head.startswith(place)) for place in ("setup[5]", "final"))
    assert (inner.gaps[-1].rounds, last.gaps[-1].rounds) == ({"outer": 1, "inner": 1}, {"last": 1})
    failure = next(own for own in found.heads if own.head == inner.head)
    assert list(failure.rounds) == ["outer", "inner"] and failure.round == failure.rounds["inner"]
    when = "in round {outer} of outer, round {inner} of inner".format(**failure.rounds)
    assert f"at position {failure.position} {when} it takes" in text and "  in round 1 of last\n" in text


def test_a_wrong_output_names_the_round_in_which_it_first_shows(only):
    only("float64")
    model = by_hand.rounded_mean()
    model = replace(model, setup=(repeat(1, model.setup[0]), repeat(1, repeat(1, *model.setup[1:]), name="outer")))
    study = sampled(model, 30, AMPLE)
    when = "in round 1 of outer, round 1 of setup[1].body[0]"
    assert f"it first shows in setup[1].body[0].body[0], {when}" in describe(study)


def test_a_study_stored_without_rounds_opens():
    gap = {"n": 1, "gap": 0.5, "exact": None, "bits": 1, "temperature": 0.1, "input": "a", "position": 1, "round": 2}
    head, searched = {"head": "loop[0].heads[0]", "name": None}, {"lengths": [1], "inputs": 1, "stopped": None}
    failure = head | {"n": 1, "input": "a", "expected": "0", "got": "1"}
    floats = {"dtype": "float16", "output": failure | {"cause": "winners", "sublayer": "loop[0]"}, "searched": searched}
    stored = {"model": "m", "seed": 0, "heads": [head | {"scored": True, "gaps": [gap]}], "searched": searched}
    stored |= {"floats": [floats | {"heads": [failure | {"position": 1, "round": 2}]}], "notes": []}
    assert "at position 1 in round 2 it takes" in describe(msgspec.convert(stored, Precision))


def test_a_tie_that_floats_break(only):
    only("float64")
    (head,) = floats(by_hand.broken_tie(), 20).heads
    assert head.n == 2 and head.expected == "2 positions around 1.5"


def test_a_count_recovered_in_floats(only):
    only("float64")
    failure = floats(by_hand.recovered_count(), 30).output
    assert failure.n == 22 and failure.input.count("a") == 15


def test_rounding_without_a_wrong_head(only):
    only("float64")
    failure = floats(by_hand.rounded_mean(), 30).output
    assert (failure.head, failure.cause, failure.sublayer) == ("setup[0].heads[0]", "rounding", "setup[1]")


def test_the_search_says_where_it_stopped(only, monkeypatch):
    only("float64")
    padded = replace(by_hand.majority(), padding=Expression("(n - 1) * 10**5", ("n",), "padding"))
    found = sampled(padded, 10, AMPLE)
    assert found.floats[0].searched.lengths == [1] and "positions" in found.floats[0].searched.stopped
    assert "negative" in found.notes[0]
    ticks = count()
    monkeypatch.setattr(search, "monotonic", lambda: next(ticks))
    assert "the time ran out" in sampled(by_hand.parabola_lookup(), timeout=400).searched.stopped


def test_without_a_timeout_the_load_does_not_matter(only, monkeypatch):
    only("float32")
    monkeypatch.setattr(search, "SECONDS", 0.4)
    idle = sampled(by_hand.parabola_lookup())
    monkeypatch.setattr(search, "monotonic", count().__next__)
    assert sampled(by_hand.parabola_lookup()) == idle
    assert idle.floats[0].searched.lengths and "the work allowed ran out" in idle.floats[0].searched.stopped


def test_the_command(tmp_path, capsys):
    ahat.save(by_hand.parabola_lookup(), path := tmp_path / "lookup.ahat.json")
    assert status_of(["precision", str(path), "--n", "20", "--timeout", "3600", "--prove", "none"]) == 0
    text = capsys.readouterr().out
    assert "not proved" in text and "bfloat16: first failure found at n = 18" in text
    assert "float32: no failure found" in text


def test_gaps_without_torch(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert status_of(["precision", "parity", "--n", "8", "--timeout", "3600", "--prove", "none", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["floats"] == [] and "pip install" in found["notes"][0]
    assert 0 < found["heads"][-1]["gaps"][-1]["gap"] < 1e-3


def test_a_model_with_a_grid_and_softmax_is_studied(only):
    only("float16")
    model = by_hand.hash_lookup().rounded("4 * clog2(n) + 12").softened("1 / (n + 1)**6")
    found = sampled(model, 12, AMPLE)
    assert found.heads[1].gaps and found.floats[0].heads == [] and found.floats[0].output.n <= 12
