import json
import random
from fractions import Fraction
from pathlib import Path

import pytest

import ahat
from ahat import Claim, InputError
from ahat.check.stored import from_json
from ahat.claims.judge import judge
from ahat.kernel import reference
from ahat.kernel.exact import approximate, sign, total
from ahat.kernel.exact.rounding import rounded
from ahat.kernel.weights import Attention
from ahat.report.explorer.case import Case, Subject, stored_cases
from ahat.report.explorer.payload import _number, payload
from ahat.report.explorer.trace import Trace
from ahat.transformer import file
from ahat.transformer.readable import show_value
from ahat_models.circuit import circuit
from ahat_models.doubling import doubling
from ahat_models.nested import nested
from ahat_specs import circuit_spec
from command import call
from regrouped import regrouped, three_loops
from weights import model_from, numeric


def assert_as_the_reference(model, word):
    trace, stream, before = Trace(model, word), {}, None
    numbers = trace.numbers.items

    def same(codes, values):
        assert not any(sign(numbers[code] - x) for code, x in zip(codes, values, strict=True))

    assert trace.output == reference.run(model, word).output
    for record, (step, after) in zip(trace.steps, reference.stages(model, word), strict=bool(trace.size)):
        stream |= record.channels
        for name, codes in stream.items():
            same(codes, [cell.get(name, 0) for cell in after])
        for k, codes in record.rows.items():
            if codes is not None and (row := trace.rows[k]).kind not in ("raw", "output"):
                shown = [trace.text(row, code) for code in codes]
                assert all(text in ("", show_value(row.hint, cell)) for text, cell in zip(shown, after, strict=True))
        layer = step and model.sublayers[step.place]
        for group, codes in zip(layer.groups if layer else (), record.squares, strict=True):
            reads = [reference.project(layer.read, cell) for cell in before]
            same(codes, [total(read[name] * read[name] for name in group) for read in reads])
        for head, own in zip(layer.heads if isinstance(layer, Attention) else (), record.heads, strict=True):
            pattern, ties = (
                reference.Pattern(head, *reference.Applied(layer, trace.extent.grid).read(before), trace.extent),
                own.best,
            )
            for i in range(trace.size):
                assert ties.order[ties.start[i] : ties.stop[i]].tolist() == pattern.best(i).tolist()
                score = total(numbers[q[i]] * numbers[k[0]] for q, k in zip(own.query, own.key, strict=True))
                assert not sign(rounded(score, trace.extent.grid) - pattern.score(i, 0))
        before = after
    return trace


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in range(0, 80, 20)], ids=str)
def test_values_norms_and_ties_are_the_references(seeds):
    for seed in seeds:
        model, rng = model_from(seed), random.Random(seed)
        trace = assert_as_the_reference(model, tuple(rng.choices(model.alphabet, k=rng.randrange(7))))
        for x in trace.numbers.items:
            fraction, _, radicand = _number(x).partition("|")[0].partition("√")
            assert float(Fraction(fraction)) * int(radicand or 1) ** 0.5 == pytest.approx(approximate(x), rel=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_rounding_softmax_and_windows_are_traced_as_the_reference_runs_them(seed):
    rng = random.Random(seed)
    model = file.from_json(numeric(rng))
    word = tuple(rng.choices(model.alphabet, k=rng.randint(1, 5 if model.round else 2)))
    assert_as_the_reference(model, word)
    json.dumps(payload(Case(Subject.of(model), word)))


@pytest.mark.parametrize("seed", range(5, 30))  # the exact comparisons of seed 4 take minutes
def test_trees_of_repeats_are_traced_as_the_reference_runs_them(seed):
    model, rng = regrouped(model_from(seed), seed), random.Random(seed)
    word = tuple(rng.choices(model.alphabet, k=rng.randint(1, 3)))
    trace = assert_as_the_reference(model, word)
    assert [record.step for record in trace.steps[1:]] == list(model.steps(trace.extent))


def test_a_state_is_shown_from_just_before_its_loop():
    trace = assert_as_the_reference(three_loops(), tuple("0110"))
    first = {}
    for record in trace.steps:
        first = {trace.rows[k].name: record.step for k in record.rows} | first
    assert first["odd"] == first["back"] == ("setup[4]", ())
    assert first["result"] == ("setup[5].body[0].body[3]", (2, 2))
    assert "result" in {trace.rows[k].name for k in trace.steps[-1].rows}
    # A loop without a round still has its state, but a loop inside it has none.
    trace = Trace(three_loops(outer=0, last=0), tuple("0110"))
    shown = {trace.rows[k].name for record in trace.steps for k in record.rows}
    assert {"odd", "result"} < shown and "back" not in shown


def test_an_inner_loops_state_comes_and_goes_in_each_outer_round():
    trace = assert_as_the_reference(nested.build(), tuple("011"))
    (k,) = (k for k, row in enumerate(trace.rows) if row.name == "back")
    shown = [(record.step.rounds, record.rows[k] is not None) for record in trace.steps if k in record.rows]
    assert shown == [pair for t in (1, 2) for pair in [((t,), True), ((t, 1), True), ((t, 2), True), ((t,), False)]]


@pytest.mark.parametrize(
    ("says", "step", "when"),
    [
        (ahat.Invariant("outer + inner < 4", loop="inner"), ("setup[5].body[0].body[3]", (2, 2)), "round 2 of inner"),
        (ahat.Invariant("outer < 2", loop="inner"), ("setup[5].body[0].body[3]", (1, 2)), "round 0 of inner"),
        (ahat.Invariant("t < 1", loop="outer"), ("setup[5].body[0].body[3]", (1, 2)), " in round 1 of outer"),
        (ahat.Invariant("false", loop="last"), ("setup[5].body[0].body[3]", (2, 2)), " in round 0 of last"),
        (ahat.Holds("outer < 2", after="earlier"), ("setup[5].body[0].body[0]", (2, 1)), "round 1 of inner"),
        (ahat.OwnKeyWins("last.earlier"), ("final[0].body[0]", (1,)), " in round 1 of last"),
    ],
    ids=str,
)
def test_a_mark_lands_on_its_loop_and_round(says, step, when):
    results = ahat.verify(Claim(three_loops(), says, n=2), jobs=1)
    ((length, case),) = stored_cases(from_json(json.loads(json.dumps(results.to_json()))).claims[0])
    run = case.run()
    found = run.marks.violation
    assert found.finding == length.counterexample.violation and found.finding.when.endswith(when)
    assert run.trace.steps[found.step].step == step


def test_a_model_beside_keeps_its_counts_if_it_has_other_loops():
    case = Case(Subject.of(three_loops(), beside=doubling), tuple("0110"), "inner=1; last=0")
    assert [[loop["rounds"] for loop in run["loops"]] for run in payload(case)["runs"]] == [[2, 1, 0], [2]]


def test_rounds_without_a_step_count_towards_the_limit():
    with pytest.raises(InputError, match="20,000 steps"):
        Trace(three_loops(outer=10**6, inner=0), ("1",))


def test_the_counterexamples_of_the_first_release_are_explored():
    stored = from_json(json.loads((Path(__file__).parent / "results-0.1.0.json").read_text()))
    cases = [pair for claim in stored.claims for pair in stored_cases(claim)]
    assert cases
    for length, case in cases:
        shown, found = payload(case)["runs"][0]["violation"], length.counterexample.violation
        assert (shown["expected"], shown["got"], shown["when"]) == (found.expected, found.got, found.when)


def test_a_table_names_each_loop_and_round():
    lines = repr(ahat.Trace(three_loops(), "1" + "0" * 20)).splitlines()
    for title in ("round 2 of outer, round 1 of inner, setup[5].body[0].body[0] earlier", "round 1 of last, final[0]"):
        assert any(line.startswith(title) for line in lines)


def test_named_values_are_decoded_as_the_reference_holds_them():
    assert_as_the_reference(doubling.build(), tuple("01101"))
    broken = circuit.variant(rounds="1", defects=("fetch_ties", "pointer_runs_on")).build()
    trace = assert_as_the_reference(broken, ("1", "X", "AND", "&", "1", "NOT", "&", "1", "1"))
    assert any("not one-hot" in text for text in trace.texts.items)


@pytest.mark.parametrize(
    ("name", "text"), [("gather_ties", "1XAND&1"), ("no_not", "0XNOT&1"), ("no_readout", "0XNOT&1")]
)
def test_the_first_mark_is_the_checkers_first_wrong_value(name, text):
    subject = Subject.of(getattr(circuit_spec, name))
    case = Case(subject, subject.word(text), "2")
    judged, marks = judge(case.instance(subject.claim, "2", None), case.word, explain=True), case.run().marks
    assert (marks.wrong[0].finding, marks.violation.finding) == (judged.first_wrong, judged.violation)
    assert case.run_beside().marks.wrong == []


@pytest.mark.parametrize(
    "says",
    [ahat.Settled(0), ahat.OwnKeyWins("earlier"), ahat.Invariant("odd(i)"), ahat.ConstantLength("earlier", 5)],
    ids=str,
)
def test_a_stored_inner_claim_is_marked_as_it_was_refuted(says):
    results = ahat.verify(Claim(doubling, says, n=2), jobs=1)
    ((length, case),) = stored_cases(from_json(json.loads(json.dumps(results.to_json()))).claims[0])
    assert case.run().marks.violation.finding == length.counterexample.violation


def test_a_long_run_marks_its_first_wrong_value_only():
    subject = Subject.of(Claim(doubling, ahat.Equals("odd", "Q_1(i)")))
    marks = Case(subject, tuple("0" * 140 + "1000")).run().marks
    assert [(own.finding.position, own.finding.round) for own in marks.wrong] == [(142, 1)]
    assert "only the first" in marks.notes[0]


def test_run_prints_what_each_step_changed(capsys):
    status, text = call(capsys, "run", "doubling", "0110", "--trace")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert (status, lines[:2], lines[-1]) == (0, ["position 0 1 2 3 4", "token $ 0 1 1 0"], "output: 0")
    first = next(k for k, line in enumerate(lines) if line.startswith("round 1") and "doubling.py:" in line)
    assert lines[first + 1 : first + 3] == ["earlier false false false true true", "further 0 0 0 1 2"]


def test_a_long_table_fits_the_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    _, text = call(capsys, "run", "dyck", "()" * 100, "--trace")
    assert max(len(line) for line in text.splitlines() if ".py:" not in line) <= 70
    assert "145 positions are left out" in text
    assert [line for line in text.splitlines() if line.startswith("position")][-1].endswith("200")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "dyck", "()", "--trace", "--json"], "neither --inputs nor --json"),
        (["run", "dyck", "(x", "--trace"], "column 2"),
        (["explore", "dyck"], "give a MODEL and an INPUT"),
        (["explore", "dyck", "()", "--assume", "n > 0"], "--assume goes with a claim"),
        (["explore", "dyck", "()", "--beside", "parity"], "its alphabet lacks '('"),
        (["explore", "dyck", "()", "-o", "missing/page.html"], "a folder that exists"),
        (["explore", "dyck", "()", "--padding", "10**6"], "up to 200,000 positions"),
        (["explore", "doubling", "01", "--loops", "10**5"], "20,000 steps"),
        (["explore", "--claim", "examples.doubling"], "choose it with --claim"),
        (["explore", "majority", "--formula", "most i. Q_a(i)", "--n", "0..2"], "no counterexample at n = 0..2"),
    ],
)
def test_mistakes_are_refused(capsys, arguments, message):
    status, text = call(capsys, *arguments)
    assert status == 2 and message in text


def test_models_traces_and_results_show_themselves_in_a_notebook(tmp_path):
    assert "odd.initial" in doubling._repr_html_()
    assert doubling.build()._repr_html_() == doubling._repr_html_()
    trace = ahat.Trace(doubling, "011")
    assert trace.output == "0" and "further" in repr(trace)
    assert '<iframe sandbox="allow-scripts"' in trace._repr_html_()
    trace.save(tmp_path / "page.html")
    assert "m.at(back, (odd, back))" in (tmp_path / "page.html").read_text()
    shown = ahat.verify(Claim(doubling, "true", name="<always>", n=1), jobs=1)._repr_html_()
    assert "&lt;always&gt;" in shown and "counterexample: 0" in shown
    with pytest.raises(InputError, match="no token matches"):
        ahat.Trace(doubling, "2")
