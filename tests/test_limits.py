"""A module is refused if it is wrong on short inputs, and otherwise refuses inputs too long for its float type."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

import ahat
import gadgets_by_hand as by_hand
from ahat.floats.domain import Domain
from ahat.floats.search import Inputs
from ahat.transformer.file import dumps, loads
from ahat_models import gadgets
from ahat_models.circuit import circuit
from ahat_models.parity import parity
from ahat_models.softmax_lookup import softmax_lookup
from ahat_specs import circuit_spec
from command import call

ONE_LETTER = "(forall i. Q_a(i)) or forall i. Q_b(i)"


@pytest.mark.parametrize(
    ("make", "dtype", "least", "first_failure"),
    [
        (by_hand.hash_lookup, "float32", 25, 45),
        (by_hand.hash_lookup, "float64", 1000, 6509),
        (by_hand.parabola_lookup, "float32", 500, 4097),
        (by_hand.parabola_lookup, "float16", 8, 46),
    ],
)
def test_the_limit_lies_below_the_known_failure(make, dtype, least, first_failure):
    assert least <= ahat.to_torch(make(), dtype).longest < first_failure


def test_a_gap_that_shrinks_exponentially():
    model = by_hand.predecessor("-2**(-i)")
    module = ahat.to_torch(model)
    assert 16 <= module.longest <= 53
    word = ("aab" * 20)[: module.longest]
    assert module.run([word]) == [ahat.run(model, word)]


def test_a_tiny_gap_that_does_not_shrink():
    assert ahat.to_torch(by_hand.predecessor("i / 10**10")).longest > 1000


def test_scores_under_softmax_count_although_a_relu_hides_their_errors():
    module = ahat.to_torch(softmax_lookup, "float32")
    assert 200 <= module.longest <= 4096
    word = "a" * (module.longest - 2) + "ba"
    assert module.run([word]) == [["0"] * (module.longest - 1) + ["1"]]


def test_a_longer_input_is_refused_unless_asked():
    module = ahat.to_torch(by_hand.hash_lookup(), "float32")
    longest = module.longest
    assert module.run(["a" * longest]) == ["0"]
    for attempt in (lambda: module.run(["a" * (longest + 1)]), lambda: module(torch.zeros(1, 99, dtype=torch.long))):
        with pytest.raises(ahat.InputError, match=f"float32 suffices for hash-lookup only up to {longest};"):
            attempt()
    assert module.half().longest < 6
    module.float().longest = None
    assert module.run(["a" * 99]) == ["0"]


@pytest.mark.parametrize(
    ("make", "dtype", "message"),
    [
        (by_hand.broken_tie, "float64", r"on 'ab'\n.*the winners of setup\[0\].heads\[0\]"),
        (by_hand.rounded_mean, "float64", r"the mean of setup\[0\].heads\[0\]"),
        (by_hand.recovered_count, "float64", r"the winners of setup\[1\].heads\[0\]"),
        (by_hand.hash_lookup, "float16", r"the winners of setup\[3\].heads\[0\].*float64 should do"),
    ],
)
def test_weights_that_are_wrong_on_short_inputs_are_not_handed_over(make, dtype, message):
    with pytest.raises(ahat.InputError, match=f"(?s){message}.*check=False"):
        ahat.to_torch(make(), dtype)
    assert ahat.to_torch(make(), dtype, check=False).longest is None


def test_a_construction_in_too_narrow_a_type_gets_a_short_limit():
    module = ahat.to_torch(parity, "float32")
    assert 4 <= module.longest < 16 and module.run(["0111"]) == ["1"]
    assert module.half().longest == 0  # its weights overflow
    with pytest.raises(ahat.InputError, match="it needs a wider type"):
        ahat.to_torch(parity, "float16")


@pytest.mark.parametrize(("gadget", "least"), [(gadgets.counts, 1000), (gadgets.lookup, 1000), (gadgets.multiply, 100)])
def test_gadgets_reach_far_in_float64(gadget, least):
    module = ahat.to_torch(gadget)
    words = ["ab" + "a" * (least - 2), "b" * (least - 1) + "a"]
    assert module.longest >= least and module.run(words) == ahat.run_all(gadget, words)


def test_excluded_inputs_do_not_count():
    model = by_hand.broken_tie()
    family = ahat.Family("runs", members=lambda size: ["a" * size, "b" * size])
    for assume in (["n > 0", ONE_LETTER], family, ahat.Claim(model, "true", assume=ONE_LETTER)):
        assert ahat.to_torch(model, assume=assume).run(["aaa", "bb"]) == ["1", "0"]
    declared = replace(model, hints=ahat.Hints(preconditions=(ONE_LETTER,)))
    assert ahat.to_torch(loads(dumps(declared))).longest > 1000
    with pytest.raises(ahat.InputError, match="is wrong"):
        ahat.to_torch(model, assume="n = 9")


def test_inputs_without_an_exact_output_do_not_count():
    model = by_hand.rounded_mean()
    model = replace(model, readout={"0": {}, "1": model.readout["1"]})
    assert ahat.run(model, "aa") is None and ahat.to_torch(model).run(["aa"]) == ["1"]


def test_a_construction_states_its_precondition():
    @ahat.construction(alphabet="ab")
    def first_is_a(m):
        m.precondition("n > 0")
        return m.at(1, m.token == "a")

    assert first_is_a.build().hints.preconditions == ("n > 0",)


def test_rare_words_of_a_domain_are_found():
    model = circuit.build()
    inputs = Inputs(ahat.Engine(model), 0, Domain(model, circuit_spec.by_tokens), grown=False)
    found = {n: inputs.at(n, most=16) for n in range(13)}
    assert all(len(found[n]) for n in range(4, 13))
    for word in found[12]:
        assert circuit_spec.its_value(tuple(model.alphabet[k] for k in word)) in (True, False)


def test_the_command(tmp_path, capsys):
    source, target = tmp_path / "tie.ahat.json", tmp_path / "tie.safetensors"
    ahat.save(by_hand.broken_tie(), source)
    status, text = call(capsys, "export", source, "-o", target)
    assert status == 2 and "'ab'" in text and "--no-check" in text and not target.exists()
    assert call(capsys, "export", source, "-o", tmp_path / "copy.ahat.json")[0] == 0
    assert call(capsys, "export", source, "--no-check")[0] == 2
    assert call(capsys, "export", source, "-o", target, "--no-check")[0] == 0
    assert ahat.load_torch(target).longest is None
    status, text = call(capsys, "export", source, "-o", target, "--assume", ONE_LETTER)
    assert status == 0 and f"{ahat.load_torch(target).longest:,} tokens" in text


def test_the_limit_travels_in_the_file(tmp_path):
    module, path = ahat.to_torch(by_hand.hash_lookup(), "float32"), tmp_path / "lookup.safetensors"
    module.save(path)
    again = ahat.load_torch(path)
    assert (again.longest, again.dtype_name, again.run(["ba"])) == (module.longest, "float32", ["1"])
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    assert json.loads(metadata["longest"]) == module.longest
    # The metadata of 0.1.0.
    save_file(module.state_dict(), path, {key: metadata[key] for key in ("channels", "tokens", "labels", "ahat")})
    assert ahat.load_torch(path).run(["a" * 99]) == ["0"]
    save_file(module.state_dict(), path)
    for bad in (path, tmp_path / "missing.safetensors", __file__):
        with pytest.raises(ahat.InputError, match=str(bad)):
            ahat.load_torch(bad)


def test_a_count_that_is_exactly_zero_does_not_lower_the_limit():
    @ahat.construction(alphabet="xfg")
    def terms(m):
        need = m.count(m.token == "g") - m.count(m.token == "x") + 1
        closed = m.count(need <= 0)
        return (need == 0) & (closed == 1)

    assert ahat.to_torch(terms).longest >= 1000
