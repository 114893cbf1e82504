"""From weights to terms: what the search proves for every length gets a certificate that the kernel accepts."""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import pytest

import every
import small
import test_derive_rules as rules
from ahat import Attends, Claim, ConstantLength, Equals, Holds, Invariant, NonzeroRead, construction
from ahat.check.document import by_steps, certificate, text_of
from ahat.check.workers import with_deep_stack
from ahat.claims.claim import Instance, Statement
from ahat.derive import attention, norm, stream, winners
from ahat.kernel.certificate import recheck
from ahat.kernel.rules.solvers import by_cvc5, by_z3
from ahat.logic import build
from ahat.logic.terms import Term
from ahat.logic.trees import TooManyCases
from ahat.prove.afresh import start_afresh
from ahat.prove.bounded.prover import examples
from ahat.prove.certify import means
from ahat.prove.certify.book import Gap
from ahat.prove.every.prover import prove_every
from ahat_specs import causal_spec, circuit_spec, hash_spec, logic_spec, published_spec
from test_every_length import counter, hinted

SO_FAR = "count(j: j <= i and Q_a(j))"


def assert_certified(claim, solver=by_z3, sampled=True):
    statement = Statement(claim.frozen(), *claim.sweep[0])
    samples = [word for n in (3, 4, 5, 8, 13) if sampled for word in examples(Instance(statement, n, n), 4)]

    def written():
        return certificate(statement, [text_of(by_steps(statement, prove_every(statement, samples)))])

    _, (proof,) = recheck(with_deep_stack(written), solver)
    assert (proof.shortest, proof.longest) == (3, None)


@pytest.mark.parametrize(
    "name", ["majority", "dyck", "counted-symbol", "parity", "nearest key", "last", "list", "weights against language"]
)
def test_outputs(name):
    assert_certified(every.true_claims()[name])


@pytest.mark.parametrize("true", ["sum(i: 1 / i) >= 0", f"forall i. -{SO_FAR} / i <= 0"])
def test_a_real_quotient_inside_a_binder(true):
    assert_certified(Claim(small.model("majority"), f"(most i. Q_a(i)) and {true}"))


@pytest.mark.parametrize("key", ["kx", "-1*kx"])
def test_a_lone_key_that_is_the_hash_of_a_difference(key):
    own = rules.model(rules.unit(kx="A -1*B", ky="U"), rules.head("a -1*b", key, out="j"))
    assert_certified(Claim(own, own))


@pytest.mark.parametrize(
    ("head", "formula"),
    [
        (rules.head(out="2*a -2*b -1*start"), "most i. Q_a(i)"),
        (rules.head("one", "b", ties="rightmost", out="b -1*a -1*start"), "exists i. Q_b(i)"),
    ],
)
def test_values_with_too_many_cases_to_gather(head, formula, monkeypatch):
    refused = []

    def gather(selection, winners, values):
        if not all(isinstance(value, Term) for value in values):
            refused.append(values)
            raise TooManyCases
        return attention.gather(selection, winners, values)

    for module in (stream, means):
        monkeypatch.setattr(module, "gather", gather)
    start_afresh()
    assert_certified(Claim(rules.model(head), formula))
    start_afresh()
    assert refused


def test_another_solver_accepts_the_steps():
    assert_certified(every.true_claims()["counted-symbol"], by_cvc5)


@pytest.mark.parametrize(
    "claim",
    [
        pytest.param(published_spec.gadgets["lookup"], id="a parabola"),
        pytest.param(published_spec.gadgets["rightmost"], id="a tie-breaker"),
        pytest.param(published_spec.dyck["output"], id="a total of real numbers"),
        pytest.param(hash_spec.distinct, id="distinct keys"),
        pytest.param(hash_spec.own_key_wins, id="one winner"),
        pytest.param(hash_spec.product_is_one, id="products of values"),
        pytest.param(causal_spec.selection["block"], id="a match on a ratio"),
    ],
)
def test_rules(claim):
    assert_certified(claim)


@construction(alphabet="ab")
def counting(m):
    return m.count(m.token == "a").named("so_far") > 0


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (counting, Equals("so_far", SO_FAR)),
        (counting, Holds("so_far(i) <= i")),
        (small.model("majority"), NonzeroRead("tally")),
        (small.model("majority"), ConstantLength("tally")),
        (small.model("majority"), Attends("tally", to="j <= i")),
    ],
    ids=lambda x: type(x).__name__,
)
def test_conditions(model, says):
    assert_certified(Claim(model, says))


@pytest.mark.parametrize(
    "claim",
    [
        pytest.param(Claim(counter("0"), "Q_a(n)"), id="no round"),
        pytest.param(Claim(counter("1"), "Q_a(n) or Q_a(n - 1)"), id="unrolled"),
        pytest.param(Claim(counter("2"), Invariant("Q_a(i) -> seen(i)")), id="an unrolled invariant"),
        pytest.param(Claim(hinted("n"), "s[n](n)"), id="by induction"),
        pytest.param(Claim(hinted("clog2(n)"), Invariant("Q_a(i) -> seen(i)")), id="an invariant that needs itself"),
    ],
)
def test_loops(claim):
    assert_certified(claim)


def test_a_sentence_with_two_variables():
    assert_certified(logic_spec.causal["pairs"])


def test_the_circuit_evaluator():
    """In a new process, since the search depends on the terms that Z3 has seen."""
    command = [sys.executable, "-m", "ahat", "check", "--claim", "circuit.output", "--n", "all", "--no-cache"]
    assert "for every length, certified" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_circuit_evaluators_stored_certificate():
    """It needs no search at all. `--certify` writes it again, should the weights or the claim change."""
    text = lzma.decompress(Path(__file__).with_name("circuit.certificate.json.xz").read_bytes()).decode()
    data, proofs = recheck(text, by_z3)
    assert [(proof.shortest, proof.longest) for proof in proofs] == [(0, 0), (1, 1), (2, 2), (3, None)]
    bundled = json.loads(certificate(Statement(circuit_spec.output.frozen()), []))
    assert data["claim"] | {"name": ""} == bundled["claim"] | {"name": ""}
    assert data["weights"] | {"hints": {}} == bundled["weights"] | {"hints": {}}


def _opposite_sign(patch):
    right = norm.sign_of
    patch.setattr(norm, "sign_of", lambda value: build.scale(-1, right(value)))
    return "majority", f"{every.A} < {every.B}"


def _first_position_wins(patch):
    patch.setattr(winners.Selection, "_round", lambda *_: winners.Winners(position=build.ONE))
    return "counted-symbol", "Q_b(1)"


def _own_value_is_the_mean(patch):
    patch.setattr(attention, "_means", lambda _, __, values: list(values))
    return "majority", "Q_a(n)"


@pytest.mark.parametrize("fault", [_opposite_sign, _first_position_wins, _own_value_is_the_mean])
def test_what_a_faulty_rule_proves_is_not_certified(monkeypatch, fault):
    name, false = fault(monkeypatch)
    with pytest.raises(Gap):
        assert_certified(Claim(small.model(name), false), sampled=False)
