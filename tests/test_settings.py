"""Exit status 0 means that all that was asked was checked: each setting takes effect, or is refused."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import pytest
import z3
from hypothesis import strategies as st

import ahat
import small
from ahat import Claim, Family
from ahat.check import jobs, machine, runner
from ahat.check.results import LengthResult
from ahat.check.workers import Stopped
from ahat.cli.main import status_of
from ahat.errors import InputError
from ahat.prove.every import smt

MODEL, MOST = small.model("majority"), "(most i. Q_a(i))"
TRUE = Claim(MODEL, MOST, n=range(3))


def most(word):
    return 2 * word.count("a") > len(word)


def result(claim, **settings):
    return ahat.verify(claim, jobs=1, **settings).claims[0]


def verdicts(claim, **settings):
    return {length.n: length.verdict for length in result(claim, **settings).lengths}


@pytest.fixture
def few_calls(monkeypatch):
    """A function is enumerated up to n = 4."""
    monkeypatch.setattr(jobs, "MOST_CALLS", 16)


@pytest.mark.parametrize(("n", "tested", "thorough"), [*product([None, 2], [None, 20], [False, True])])
def test_sizes_add_up(n, tested, thorough):
    claim = Claim(MODEL, MOST, n=1, tested=10, thorough=3, thorough_tested=30)
    wanted = {n or 1: "proved"} | ({tested or 10: "tested"} if tested or not n else {})
    wanted |= {3: "proved", 30: "tested"} if thorough else {}
    assert verdicts(claim, n=n, tested=tested, thorough=thorough, samples=5) == wanted


@pytest.mark.parametrize("settings", [{"tested": 20}, {"n": range(7)}])
def test_thorough_goes_with_other_sizes(settings):
    for thorough in (12, "all"):
        claim = Claim(MODEL, f"{MOST} and n != 12", n=range(5), thorough=thorough)
        assert len(result(claim, thorough=True, samples=5, **settings).counterexample.input) == 12


def test_testing_keeps_the_proof_for_every_length():
    found = result(replace(TRUE, n="all"), tested=20, samples=5)
    assert (found.verdict, found.every_length, found.lengths[-1].verdict) == ("proved", True, "tested")


def test_a_length_that_is_proved_and_tested_has_one_result():
    (length,) = result(TRUE, n=9, tested=9, samples=5).lengths
    assert (length.verdict, length.samples.total) == ("proved", 5)


def test_samples_that_contradict_a_proof_are_an_internal_error(monkeypatch):
    monkeypatch.setattr(jobs, "prove", lambda *_: jobs.Outcome())
    assert result(Claim(MODEL, "true", n=9, tested=9)).status == 4


def test_sizes_from_an_iterator_serve_every_claim():
    assert ahat.verify(TRUE, TRUE, n=iter([1, 2]), jobs=1).status == 0


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        *(
            ({}, {"input": "a", key: value}, f"leave out --{option}")
            for key, value, option in [
                ("n", "all", "n all"),
                ("tested", 9, "test"),
                ("thorough", True, "thorough"),
                ("samples", 9, "samples"),
                ("backend", "z3", "backend"),
                ("smtlib", "out", "smtlib"),
            ]
        ),
        ({"says": most}, {"backend": "z3"}, "leave out --backend"),
        ({"n": (), "tested": 9}, {"smtlib": "out"}, "leave out --smtlib"),
        ({"over": Family("one", members=lambda _: ["a"])}, {"smtlib": "out"}, "leave out --smtlib"),
        ({}, {"backend": "cvc5"}, "backend takes"),
        *(({}, {key: 0}, f"{key} takes") for key in ("timeout", "memory", "jobs", "samples")),
    ],
)
def test_a_setting_without_effect_is_refused(change, settings, message):
    with pytest.raises(InputError, match=message):
        ahat.verify(replace(TRUE, **change), **settings)


def test_a_cluster_has_its_own_number_of_workers():
    with pytest.raises(InputError, match="does not go with --scheduler"):
        runner.Settings(jobs=2, scheduler="unused")


def test_what_is_not_exported_gets_a_note(tmp_path):
    claims = ahat.verify(TRUE, replace(TRUE, says=most), replace(TRUE, n="all"), smtlib=tmp_path, jobs=1).claims
    assert [any("--smtlib" in note for note in claim.lengths[0].notes) for claim in claims] == [False, True, True]


# A Python function past its limit


def test_a_length_that_can_only_be_sampled_is_unknown(few_calls):
    claim = Claim(MODEL, most, n=[4, 9])
    assert verdicts(claim) == verdicts(claim, tested=9) == {4: "proved", 9: "unknown"}
    assert result(Claim(MODEL, most), n=range(6), samples=5).status == 3
    assert result(Claim(MODEL, most, thorough=9), thorough=True, samples=2).status == 3
    assert verdicts(replace(claim, says=lambda word: most(word) and len(word) < 9)) == {4: "proved", 9: "refuted"}


def test_the_default_lengths_end_with_enumeration_but_can_still_refute(few_calls):
    proved = dict.fromkeys(range(5), "proved")
    assert verdicts(Claim(MODEL, most), samples=2, tested=9) == proved | {9: "tested"}
    assert verdicts(Claim(MODEL, lambda word: most(word) != (len(word) == 25)), samples=2) == proved | {25: "refuted"}


def test_default_lengths_that_prove_nothing_do_not_pass(few_calls):
    assert result(Claim(MODEL, most, assume="n = 9"), samples=2).verdict == "unknown"


def test_the_search_for_every_length_samples_past_the_limit(few_calls):
    assert result(Claim(MODEL, lambda word: most(word) != (len(word) == 25)), n="all", samples=2).verdict == "refuted"


# Membership

LISTED = Family("listed", members=lambda size: ["ab" * size])
DOUBLE = Family("double", where="Q_b(size)", lengths=lambda size: 2 * size)


@pytest.mark.parametrize(
    ("family", "word", "n", "size"),
    [
        (LISTED, "abab", None, 2),
        (LISTED, "abab", [1, 2], 2),
        (LISTED, "abab", 1, None),
        (LISTED, "bb", None, None),
        (DOUBLE, "abba", None, 2),
        (DOUBLE, "aaab", None, None),
        (DOUBLE, "bbb", None, None),
        (DOUBLE, "bbb", 1, None),
        (Family("words"), "bbbb", None, 4),
        (Family("words"), "bbbb", 3, None),
    ],
)
def test_an_input_refutes_only_a_claim_that_speaks_of_it(family, word, n, size):
    (length,) = result(Claim(MODEL, "true", over=family, n=range(3)), input=word, n=n).lengths
    if size is None:
        assert length.verdict == "vacuous" and "outside the claim" in length.reason
    else:
        assert (length.verdict, length.n) == ("refuted", size)


def test_a_strategy_cannot_refute_with_a_word_outside_its_family():
    def claim(*words, **fields):
        family = Family("drawn", strategy=lambda _: st.sampled_from(words), **fields)
        return Claim(MODEL, "true", over=family, n=(), tested=2)

    for words, verdict in ((["aa", "b"], "tested"), (["b"], "unknown"), (["bb"], "refuted")):
        assert result(claim(*words, lengths=lambda size: size)).verdict == verdict
    assert result(claim("b")).verdict == result(claim("b"), n=2, input="b").verdict == "refuted"
    with pytest.raises(InputError, match="not among its members"):
        result(claim("bb", members=lambda _: ["aa"]))


def test_a_strategy_adds_no_input_to_the_sizes_that_are_proved():
    """Only the words of a's are in the family. At the size 2, aabbb would meet `where`."""
    family = Family("full", where="count(i: Q_a(i)) >= size", strategy=lambda size: st.just("a" * size))
    claim = Claim(MODEL, "n > 0", over=family, n=range(3))
    assert result(claim).verdict == "proved"
    assert result(claim, input="aabbb").verdict == "vacuous"
    assert result(replace(claim, tested=2), input="aabbb").verdict == "refuted"


def test_a_drawn_word_of_another_length_contradicts_no_proof():
    family = Family("drawn", where="size = n -> n = 0", strategy=lambda _: st.just("bbb"))
    found = result(Claim(MODEL, "true", over=family, n=0, tested=0))
    assert found.verdict == "refuted"
    assert not any(own.internal_error for own in found.lengths)


def test_a_model_that_was_built_in_python_is_validated_without_the_cache_too():
    """A prover would take i for the round, and so never look at position 300."""
    first = replace(MODEL.setup[0], name="first")
    model = replace(MODEL, setup=(ahat.Repeat(name="i", count=ahat.Expression("1", ("n",), "repeat"), body=(first,)),))
    model = replace(model, readout={"0": {}, "1": {}})
    for claim in (Claim(model, ahat.Holds("i != 300", after="first"), n="all"), Claim(MODEL, model, n=2)):
        with pytest.raises(InputError, match="'i' already has a meaning"):
            result(claim, cache=False)


def test_a_provers_word_of_another_length_is_not_a_counterexample(monkeypatch):
    monkeypatch.setattr(jobs, "prove", lambda *_: jobs.Outcome(counterexample=("b",)))
    found = result(Claim(MODEL, "true", n=2))
    assert (found.verdict, found.status) == ("unknown", 4)


# The time for every length, on a simulated clock


@pytest.fixture
def simulated(monkeypatch):
    """One worker, on which a job takes `cost(job)` seconds. Every proof for all lengths is stuck."""
    clock = SimpleNamespace(now=0.0, cost=None, spent={})

    def run_jobs(_, waiting, *__, **___):
        for job, seconds in waiting:
            start = clock.now
            while clock.now - start < min(clock.cost(job), seconds):
                clock.now += 1 / 16
                clock.spent[job.claim] = clock.spent.get(job.claim, 0) + 1 / 16
                yield None
            verdict = {"every": "unknown", "prove": "proved", "test": "tested"}[job.mode]
            done = jobs.Done(
                LengthResult(job.size, verdict, None, "stuck", padding=job.padding, seconds=clock.now - start)
            )
            yield job, done if clock.cost(job) <= seconds else Stopped("limit", "timed out")

    monkeypatch.setattr(runner, "run_jobs", run_jobs)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.parametrize(("claims", "padding"), [(1, None), (3, None), (1, [0, 1]), (2, [0, 1])])
@pytest.mark.parametrize(
    "cost", [lambda job: 999, lambda job: 999 * (job.mode == "every" or job.size > 6), lambda job: 20, lambda job: 1]
)
def test_one_time_limit_bounds_all_of_every_length(simulated, claims, padding, cost):
    simulated.cost = cost
    results = ahat.verify([replace(TRUE, n="all", padding=padding)] * claims, timeout=25, cache=False)
    assert results.status == 3 and len(simulated.spent) == claims
    assert all(15 < seconds < 27 for seconds in simulated.spent.values())


@pytest.mark.parametrize("claims", [1, 2])
def test_a_slow_short_length_gets_the_time_that_the_others_left(simulated, claims):
    simulated.cost = lambda job: {6: 15, 40: 24}.get(job.size, 0)
    for claim in ahat.verify([replace(TRUE, n=["all", 40])] * claims, timeout=25, cache=False).claims:
        assert claim.reason == "stuck; proved up to n = 32" and claim.lengths[-1].verdict == "proved"


def test_how_far_an_undecided_claim_is_proved_leaves_out_vacuous_lengths(few_calls):
    assert result(Claim(MODEL, most, assume="n = 1 or n = 2"), n="all", samples=2).reason.endswith("at n = 1..2")


@pytest.mark.parametrize(("seconds", "charged"), [(0.1, False), (2, True)])
def test_z3s_clock_is_charged_but_not_its_limit_on_steps(monkeypatch, seconds, charged):
    x, y, z = z3.Ints("x y z")
    solver = z3.SimpleSolver()
    solver.set(rlimit=10)
    solver.add(x**3 + y**3 + z**3 == 33)
    monkeypatch.setattr(smt, "monotonic", iter([0, seconds]).__next__)
    before = smt.steps_taken()
    assert smt.check(solver) == z3.unknown
    assert (smt.steps_taken() - before >= smt.CHECKS_PER_TIMEOUT * smt.STEPS_PER_CHECK) == charged


# The machine


@pytest.mark.parametrize(
    ("groups", "files", "gigabytes"),
    [
        ("0::/", {"memory.max": 2 << 30}, 2),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 1 << 30}, 1),
        ("4:memory:/docker/unseen\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 3 << 30}, 3),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**63 - 4096}, 64),
        (None, {}, 64),
    ],
)
def test_the_default_memory_is_a_share_of_the_containers(tmp_path, monkeypatch, groups, files, gigabytes):
    for name, text in (files | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "ALL_GROUPS", tmp_path)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(total=64 << 30))
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(32), raising=False)
    assert machine.memory() == int(0.8 * gigabytes * 2**30)
    assert machine.workers() == {1: 1, 2: 3, 3: 4, 64: 32}[gigabytes]


@pytest.mark.parametrize(("text", "blank"), [("0\n\n1\n", 0), ("1\n\n", 1), ("1\r\n \r\n\r\n", 2)])
def test_blank_lines_at_the_end_of_the_inputs_are_pointed_out(tmp_path, capsys, text, blank):
    (tmp_path / "in").write_bytes(text.encode())
    assert status_of(["run", "parity", "--inputs", str(tmp_path / "in")]) == 0
    out, err = capsys.readouterr()
    assert len(out.split()) == text.count("\n") and (f"ends in {blank} blank line" in err if blank else not err)
