"""A wrong output is traced to the line that causes it, and only a cause is blamed."""

import json
from dataclasses import replace

import pytest

import ahat
import small
from ahat import Attends, Claim, Equals, OneWinner, OwnKeyWins, Regex, construction
from ahat.check import jobs, stored
from ahat.check.document import certificate
from ahat.check.jobs import Checker, Job, Options
from ahat.claims.claim import Statement
from ahat.kernel.certificate import recheck
from ahat.kernel.rules.logic import Rejected
from ahat.kernel.rules.solvers import by_z3
from ahat.report import junit, latex, markdown, terminal
from ahat.transformer.file import from_json, to_json
from ahat_models.doubling import doubling


def line_of(text):
    with open(__file__) as file:
        return next(f"test_causes.py:{k}" for k, line in enumerate(file, 1) if line.strip().startswith(text))


def traced(claim, word):
    found = Checker([claim.frozen()], Options())(Job(0, len(word), "trace", word=tuple(word))).result.counterexample
    return found, "\n".join(terminal.counterexample(found))


@construction(alphabet="([)]")
def dyck(m, shift=0, among="opens", gadget="last", deepest=99, bound=0):
    opens, closes = m.token.isin("(["), m.token.isin(")]")
    depth = m.count(opens) - m.count(closes)
    level = m.select(closes, depth + 1, depth)
    where = {"query": level + shift, "key": level, "among": {"opens": opens, "closes": closes}.get(among, True)}
    partner = getattr(m, gadget)(m.token, default="$", **where)
    fits = m.table(lambda p, t: t not in ")]" or p + t in ("()", "[]"), partner, m.token)
    balanced = depth == bound
    return m.forall(fits | (level > deepest)) & balanced


def brackets(word):
    text = "".join(word)
    for _ in word:
        text = text.replace("()", "").replace("[]", "")
    return not text


@pytest.mark.parametrize(
    ("slip", "word", "kind", "line", "said"),
    [
        ({"shift": 1}, "()", "query", "partner =", "its query minus 1 mends"),
        ({"shift": -2}, "()", "query", "partner =", "finds no match for the query -1"),
        ({"among": None}, "()", "among", "partner =", "among=opens as well"),
        ({"among": "closes"}, "()", "among", "partner =", "among=opens instead"),
        ({"gadget": "lookup"}, "()[]", "precondition", "partner =", "at position 4, m.lookup for partner finds values"),
        ({"bound": 1}, "()", "comparison", "balanced =", "its bound minus 1"),
    ],
)
def test_a_slip_is_traced_to_its_line_from_the_exported_weights(slip, word, kind, line, said):
    model = from_json(json.loads(json.dumps(to_json(dyck.variant(**slip).build()))))
    assert model.hints == dyck.variant(**slip).build().hints
    found, text = traced(Claim(model, brackets), word)
    assert (found.causes[0].kind, found.causes[0].source) == (kind, line_of(line))
    assert said in text and "and so the output" in text


@construction(alphabet="ab", readout_at="each", mask="mixed")
def peek(m, far=5, mask="none"):
    ahead = m.at(m.count(m.is_input) + far, m.token == "a", mask=mask)
    return ahead & m.is_input


def test_an_index_out_of_sight():
    found, text = traced(Claim(peek, "Q_a(min(i + 1, n))"), "aab")
    assert (found.causes[0].source, found.causes[0].position) == (line_of("ahead ="), 1)
    assert "asks for 6, outside the keys 0..3" in text
    found, text = traced(Claim(peek.variant(far=1, mask="causal"), "Q_a(min(i + 1, n))"), "ab")
    assert "mask" in [cause.kind for cause in found.causes] and "asks for 2, outside the keys 0..1" in text


@construction(alphabet="ab", padding="n - 1 + 1 // (n + 1)")
def ends_in_a(m):
    """The k-th blank has the k-th token."""
    return m.at(m.count(m.is_padding), m.token == "a")


def test_too_few_blanks():
    found, text = traced(Claim(ends_in_a, "Q_a(n)"), "ab")
    assert found.causes[0].source == line_of('@construction(alphabet="ab", padding=')
    assert found.causes[0].kind == "padding" and "one more blank mends this word" in text


def test_a_ratio_whose_denominator_is_not_positive():
    @construction(alphabet="ab")
    def share(m):
        quotient = m.ratio(m.count(m.token == "a"), m.count(m.token == "b") - 3)
        return quotient < 0

    found, text = traced(Claim(share, "count(i: Q_b(i)) < 3 and exists i. Q_a(i)"), "a")
    assert (found.causes[0].source, found.causes[0].kind) == (line_of("quotient ="), "precondition")
    assert "not a hash" in text and "suspect" in text


def test_too_few_rounds_in_every_report_and_only_for_a_surprise():
    claim = Claim(doubling, Regex("0*1(0|10*1)*"), loops=1, n=(3, 4))
    results = ahat.verify([claim, replace(claim, name="meant", expect="refuted")], jobs=1, cache=False)
    results = stored.from_json(json.loads(json.dumps(results.to_json())))
    (cause,) = results.claims[0].counterexample.causes
    assert (cause.kind, cause.mend, cause.unmended) == ("rounds", "one more round", 0) and cause.wider
    assert results.claims[0].counterexample.minimal and not results.claims[1].counterexample.causes
    for report in (terminal, markdown, junit, latex):
        assert "the loop had not settled after 1 round" in report.render(results)


def test_a_failure_of_tracing_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr(jobs, "_traced", lambda *_: 1 / 0)
    results = ahat.verify([Claim(dyck.variant(shift=1), brackets, n=2)], jobs=1, cache=False)
    assert results.status == 1 and "ZeroDivisionError" in results.claims[0].counterexample.remarks[0]


def test_a_claim_that_fails_on_right_words_too_is_not_blamed():
    model = dyck.variant(deepest=1)
    place = next(place for place, head in model.build().heads.items() if head.name == "partner")
    found, text = traced(Claim(model, brackets, explained_by=[OneWinner(place)]), "((])")
    assert found.first_wrong == found.violation and "first wrong value" not in text and "is not as claimed" in text
    assert found.causes[0].source == line_of("return m.forall(fits")


def test_a_claim_whose_correction_mends_the_word_is_the_cause():
    harmless = Equals("closes", "false", where="i = 2")
    meant = Equals("balanced", "2 * count(j: j <= i and letter(j) < 2) = i")
    found, text = traced(Claim(dyck.variant(bound=1), brackets, explained_by=[harmless, meant]), "()")
    assert found.first_wrong.what == "balanced" and "and so the output" in text


def test_without_records_no_cause_is_made_up():
    data = to_json(dyck.variant(shift=5).build())
    del data["hints"]
    found, text = traced(Claim(from_json(data), brackets), "()")
    assert not found.causes and "and so" not in text and "no cause was found" in text


def test_records_that_an_edit_has_left_behind_do_no_harm():
    data = to_json(dyck.variant(shift=1).build())
    data["hints"]["searches"][0]["heads"] = ["gone"]
    data["hints"]["comparisons"][0] |= {"greater": "gone", "less": "gone"}
    assert traced(Claim(from_json(data), brackets), "()")[0].causes
    data["hints"]["searches"][-1]["asks"] = [{}]
    with pytest.raises(ahat.InputError, match=r"hints\.searches"):
        from_json(data)


def test_claims_about_a_lookup_leave_out_its_start_token_and_no_member():
    mate = "last(k: k <= i and letter(k) < 2 and d(k) = d(i) + (if letter(i) > 1 then 1 else 0))"
    depth = "d(i) := 2 * count(k: k <= i and letter(k) < 2) - i"
    for says in (OneWinner("partner"), Attends("partner", f"j = {mate}"), OwnKeyWins("partner", mate)):
        assert small.outcomes(Claim(dyck, says, definitions=depth), [4]) == ["proved"]
        assert small.outcomes(Claim(dyck.variant(gadget="lookup"), says, definitions=depth), [3]) == [tuple("()(")]


def test_the_kernel_reads_that_claim_exactly():
    def rechecked(model):
        proof = json.dumps({"shortest": 3, "longest": 3})
        return recheck(certificate(Statement(Claim(model, OneWinner("partner")).frozen()), [proof]), by_z3)

    rechecked(dyck)
    with pytest.raises(Rejected):
        rechecked(dyck.variant(gadget="lookup"))


def test_a_false_record_hides_no_tie():
    @construction(alphabet="ab")
    def tied(m):
        found = m.average(m.token == "a", among=m.is_input)
        return found > 0

    data = to_json(tied.build())
    data["hints"]["searches"] = [{"heads": ["found"], "start": "beside"}]
    assert small.outcomes(Claim(from_json(data), OneWinner("found", where="i = 2")), [2]) == [("a", "a")]


def test_pythons_max_gets_a_plain_message():
    @construction(alphabet="ab")
    def larger(m, branch=False):
        a, b = m.count(m.token == "a"), m.count(m.token == "b")
        return (a if a > b else max(1, 2)) > 1 if branch else max(a, b) > 1

    with pytest.raises(ahat.InputError, match=r"Python's max cannot order values.*m\.max\(a, b\)"):
        larger.build()
    with pytest.raises(ahat.InputError, match="cannot branch"):
        larger.variant(branch=True).build()
