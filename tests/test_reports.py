import copy
import json
import os
import re
import subprocess
from functools import partial
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import hostile
from ahat import Claim, Invariant, sufficiency, verify
from ahat.check.results import ClaimResult, LengthResult, Margin, Results
from ahat.check.stored import from_json, load_results
from ahat.cli.main import status_of
from ahat.floats import study
from ahat.floats.results import FloatType, OutputFailure, Precision, Searched
from ahat.report import html, junit, latex, markdown, phrases, plots, precision, terminal
from ahat.report.matrix import matrix
from ahat_models.nested import nested
from command import call

SUFFIXES = {"html": "html", "markdown": "md", "junit": "xml", "latex": "tex"}
# Written by version 0.1.0. It must open in every later one, so it is never regenerated.
FIRST_RELEASE = Path(__file__).parent / "results-0.1.0.json"


def options(folder):
    return [str(part) for name, suffix in SUFFIXES.items() for part in (f"--{name}", folder / f"report.{suffix}")]


def written(folder):
    return {name: (folder / f"report.{suffix}").read_text() for name, suffix in SUFFIXES.items()}


def claim(name, verdict, lengths, **fields):
    usual = {"statement": "s", "model": "m", "alphabet": ["a"], "family": "words"}
    own = [x if isinstance(x, LengthResult) else LengthResult(*x) for x in lengths]
    return ClaimResult(name, verdict, own, **(usual | fields))


def every_format(results, folder):
    html.write(results, folder / "report.html")
    texts = {module.__name__: module.render(results) for module in (markdown, junit, latex, terminal)}
    return texts | {"html": (folder / "report.html").read_text()}


def github(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    stated = [str(hostile.write(folder)), "--formula", hostile.FORMULA, "--assume", "n < 40", "--n", "0..2"]
    stored = ["--json", str(folder / "results.json"), *options(folder)]
    assert status_of(["check", *stated, "--jobs", "1", "--no-cache", *stored]) == 1
    return folder


def test_a_stored_file_gives_the_same_reports_and_status(checked, tmp_path, capsys):
    status, text = call(capsys, "report", checked / "results.json", *options(tmp_path))
    assert status == 1 and "counterexample: |" in text
    assert written(tmp_path) == written(checked)
    assert (
        load_results(checked / "results.json").to_json()
        == from_json(json.loads((checked / "results.json").read_text())).to_json()
    )


def test_each_report_states_what_was_checked_and_how(checked, capsys):
    results = load_results(checked / "results.json")
    _, printed = call(capsys, "report", checked / "results.json")
    method = results.claims[0].lengths[1].method.split(", ")[0]
    texts = written(checked)
    for text in (github(texts.pop("markdown")), *texts.values(), printed):
        text = re.sub(r"\\symbol\{(\d+)\}", lambda match: chr(int(match[1])), unescape(text))
        text = text.replace("\\allowbreak{}", "").replace("$n$", "n")
        for fact in ("_x_", "n < 40", "proved", "n = 0", method, f"numpy {results.versions['numpy']}"):
            assert fact in text


def test_each_counterexample_links_to_its_explorer(checked):
    links = re.findall(r'class="explore" href="([^"]+)"', written(checked)["html"])
    assert len(set(links)) == 2
    assert all('<script id="data"' in (checked / link).read_text() for link in links)


def test_names_stay_text_in_html_and_xml(checked):
    texts = written(checked)
    assert "<img" not in texts["html"] and "<!--" not in texts["html"] and hostile.NAME in unescape(texts["html"])
    case = ElementTree.fromstring(texts["junit"]).find(".//testcase")
    assert case.get("name") == hostile.NAME
    assert f"alphabet: {' '.join(hostile.TOKENS)}" in case.find("system-out").text.splitlines()


def test_junit_has_only_what_jenkins_schema_allows(checked):
    root = ElementTree.fromstring(written(checked)["junit"])
    assert {*root.attrib} == {*root.find("testsuite").attrib} == {"name", "tests", "failures", "errors", "time"}
    assert [child.tag for child in root.find(".//testcase")] == ["failure", "system-out"]


def test_names_stay_text_in_markdown(checked):
    page = github(written(checked)["markdown"])
    tags = "h2 h3 p table thead tbody tr th td strong code pre br"
    assert set(re.findall(r"<(\w+)", page)) <= set(tags.split())
    cells = [unescape(re.sub("<[^>]+>", "", cell)) for cell in re.findall(r"<td>(.*?)</td>", page)]
    assert len(cells) == 7 and cells[1] == hostile.NAME + hostile.FORMULA and cells[4].split() == hostile.TOKENS


@pytest.mark.parametrize("words", ["|", "a|b", "`", "``|`", "\\", "\\|", "<b>", "_a_ *b*", "&amp;", "[a](b)", "~~a~~"])
def test_a_markdown_cell_reads_back(words):
    for shown in (markdown.code(words), markdown.text(words)):
        (cell,) = re.findall(r"<td>(.*?)</td>", github(f"| a |\n|---|\n| {shown} |"))
        assert unescape(re.sub("</?code>", "", cell)) == words


def test_names_stay_text_in_latex(checked):
    (row,) = [line for line in written(checked)["latex"].splitlines() if "tabularnewline" in line]
    assert row.isascii() and row.count("&") == 4 and row.count("{") == row.count("}")
    assert not set("_%#^~<>|") & set(row) and "$" not in row.replace("$n$", "")


def test_every_report_names_the_loop_and_round_of_a_counterexample(tmp_path):
    wrong = Claim(nested, Invariant("halving + scan < 3", loop="scan"), n=3, padding=2)
    for name, text in every_format(verify(wrong, jobs=1), tmp_path).items():
        assert "in round 1 of halving, round 2 of scan" in text and re.search("padding:? 2", text), name


def test_control_characters_reach_no_report(tmp_path):
    results = Results([claim("a\x1b[2J\x00\ud800", "unknown", [(0, "unknown", None, "\x07")])], {"\x01": "\x02"})
    for text in every_format(results, tmp_path).values():
        assert not set("\x00\x01\x02\x07\ud800") & set(text) and "\x1b[2J" not in text


@pytest.mark.parametrize(
    ("verdict", "expect", "tag"),
    [
        ("proved", "holds", None),
        ("tested", "holds", None),
        ("refuted", "refuted", None),
        ("refuted", "holds", "failure"),
        ("proved", "refuted", "failure"),
        ("tested", "refuted", "failure"),
        *((verdict, expect, "error") for verdict in ("unknown", "vacuous") for expect in ("holds", "refuted")),
    ],
)
def test_nothing_undecided_is_green(verdict, expect, tag):
    results = Results([claim("c", verdict, [(0, verdict)], expect=expect)], {})
    root = ElementTree.fromstring(junit.render(results))
    assert [own.tag for own in root.find(".//testcase") if own.tag in ("failure", "error", "skipped")] == [tag] * bool(
        tag
    )
    assert (root.get("failures"), root.get("errors")) == (str(int(tag == "failure")), str(int(tag == "error")))
    assert ("✅" in markdown.render(results)) == (tag is None)


def test_checking_nothing_is_not_green(tmp_path):
    assert ElementTree.fromstring(junit.render(Results([], {}))).get("errors") == "1"
    assert "No claim was checked" in every_format(Results([], {}), tmp_path)["html"]


def test_every_length_is_told_from_some(tmp_path):
    lengths = [(n, "proved") for n in range(4)]
    for verdict, every in (("proved", True), ("proved", False), ("unknown", True)):
        results = Results([claim("c", verdict, lengths, every_length=every)], {})
        for name, text in every_format(results, tmp_path).items():
            text = re.sub(r"\x1b\[\d+m", "", text).replace("$n$", "n")
            assert ("proved for every length" in text) == (every and verdict == "proved"), name
            assert ("up to n = 3" in text) == (not every), name
    assert "up to" not in markdown.render(Results([claim("c", "proved", [(0, "proved"), (3, "proved")])], {}))


def test_many_lengths_share_columns_but_never_hide_a_verdict():
    lengths = [(n, "unknown" if n == 70 else "proved") for n in (*range(100), 500)]
    columns, (row, other) = matrix([claim("c", "unknown", lengths), claim("d", "proved", [(0, "proved")])])
    assert columns == ["0", "1..69", "70", "71..99", "500"]
    assert [cell.verdict for cell in row] == ["proved", "proved", "unknown", "proved", "proved"]
    assert other[1:] == [None] * 4


def test_a_job_summary_stays_within_githubs_limit_and_keeps_the_failures():
    passed = [claim("x" * 2000, "proved", [(0, "proved")])] * 600
    text = markdown.render(Results([*passed, claim("last", "unknown", [(0, "unknown")])], {}))
    assert len(text.encode()) < 2**20 and "**last**" in text and "left out" in text


def test_a_margin_crosses_a_float_limit_where_it_should():
    lengths = [LengthResult(2**k, "proved", margin=Margin("", 2.0 ** (1 - 4 * k))) for k in range(9)]
    plot = plots.proved_margins(Results([claim("c", "proved", lengths)], {}))
    heights = {name: y for y, name in plot.limits}
    assert plot.curves["c"][6][1] == heights["float32"] and plot.curves["c"][-1][1] < heights["float64"]


def test_a_precision_study_is_stored_and_drawn(tmp_path, capsys):
    data = json.loads(FIRST_RELEASE.read_text())
    (found,) = plots.studies(from_json(data))
    assert found.gaps.curves and [limit.dtype for limit in found.limits][:2] == ["float16", "bfloat16"]
    call(capsys, "report", FIRST_RELEASE, "--html", tmp_path / "report.html")
    assert "wrong output at n = " in (tmp_path / "report.html").read_text()


def test_check_adds_a_study_of_the_model_on_request(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sufficiency, "precision", partial(sufficiency.precision, n=4))
    monkeypatch.setattr(study, "SHARES", {})
    stated = "doubling", "--formula", "n > 0", "--n", 0, "--jobs", 1
    assert call(capsys, "check", *stated, "--precision", 600, "--json", tmp_path / "r.json")[0] == 0
    (found,) = plots.studies(load_results(tmp_path / "r.json"))
    assert found.model == "doubling" and "earlier" in found.gaps.curves
    call(capsys, "report", tmp_path / "r.json", "--html", tmp_path / "report.html")
    assert [row[0] for row in found.proved[1::2]] == ["1", "2", "4"] and "bits at temperature" in found.proved[-1][2]
    assert f"<td>{found.proved[-1][2]}</td>" in (tmp_path / "report.html").read_text()


def test_the_first_releases_file_opens_with_its_explorers(tmp_path, capsys):
    status, text = call(capsys, "report", FIRST_RELEASE, *options(tmp_path))
    assert status == 1 and "first wrong value: head" in text
    assert 'class="explore"' in written(tmp_path)["html"] and "No explorer" not in written(tmp_path)["html"]


def places(value, path=()):
    for key, own in (
        value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    ):
        yield from [(*path, key)] if isinstance(value, dict) else []
        yield from places(own, (*path, key)) if key not in ("precision", "evidence") else []


def test_any_optional_field_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "_explorers", lambda *_: ({}, {}))
    data = json.loads(FIRST_RELEASE.read_text())
    data["claims"][-1]["lengths"].reverse()
    required = {"format", "claims", "name", "verdict", "lengths", "n", "input"}
    optional = {tuple(key for key in path if isinstance(key, str)): path for path in places(data)}
    # A margin, or a key of a head's table, is there whole or not at all.
    optional = [
        path for path in optional.values() if path[-1] not in required and not {"margin", "keys"} & {*path[:-1]}
    ]
    assert len(optional) > 40
    for *parents, key in optional:
        holder = changed = copy.deepcopy(data)
        for parent in parents:
            holder = holder[parent]
        del holder[key]
        every_format(from_json(changed), tmp_path)


def test_the_least_file_and_unknown_keys_open(tmp_path, capsys):
    lengths = [{"n": 1, "verdict": "proved"}, {"n": 2, "verdict": "refuted", "counterexample": {"input": ["a", "b"]}}]
    data = {
        "format": "ahat-results/1",
        "new": 1,
        "claims": [{"name": "c", "verdict": "refuted", "lengths": lengths, "new": 2}],
    }
    (tmp_path / "least.json").write_text(json.dumps(data))
    status, text = call(capsys, "report", tmp_path / "least.json", *options(tmp_path))
    assert status == 1 and "counterexample: a b" in text
    assert all("not recorded" in own and "a b" in own for own in written(tmp_path).values())


def test_evidence_that_cannot_be_read_costs_only_the_link(tmp_path, capsys):
    data = json.loads(FIRST_RELEASE.read_text())
    data["claims"][-1]["evidence"]["explained_by"] = [{"kind": "FromTheFuture"}]
    (tmp_path / "r.json").write_text(json.dumps(data))
    assert call(capsys, "report", tmp_path / "r.json", "--html", tmp_path / "r.html")[0] == 1
    assert "No explorer: this version knows no property" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("{", "is not JSON"),
        ("[]", "is not a results file"),
        ('{"format": "ahat/1"}', "is not a results file"),
        ('{"format": "ahat-results/1", "claims": [3]}', "$.claims[0]"),
        ('{"format": "ahat-results/1", "claims": [{"name": "c", "verdict": "fine", "lengths": []}]}', "'fine'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, capsys, text, message):
    (tmp_path / "r.json").write_text(text)
    status, printed = call(capsys, "report", tmp_path / "r.json")
    assert status == 2 and message in printed


def test_a_report_replaces_neither_its_source_nor_another(checked, tmp_path, capsys):
    source = checked / "results.json"
    assert call(capsys, "report", source, "--html", source)[0] == 2
    assert call(capsys, "report", source, "--latex", tmp_path / "x", "--junit", tmp_path / "x")[0] == 2
    assert load_results(source).claims and not (tmp_path / "x").exists()


def test_the_workflows_command_works(tmp_path, capsys, monkeypatch):
    workflow = (Path(__file__).parent.parent / "docs" / "verify.yml").read_text()
    arguments = re.search(r"\bahat check (.*?)\n\n", workflow, re.S)[1].replace("\\", " ").split()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "verification").mkdir()
    assert call(capsys, "new", ".")[0] == 0
    assert call(capsys, "check", *arguments, "--n", "0..3", "--jobs", "1")[0] == 0
    assert "verification/summary.md" in workflow and "✅" in (tmp_path / "verification" / "summary.md").read_text()


@pytest.mark.parametrize("source", ["vendor/ahat", "git+file:///ahat@1"])
def test_the_workflow_leaves_no_bundled_spec_in_the_checkout(tmp_path, source):
    workflow = (Path(__file__).parent.parent / "docs" / "verify.yml").read_text()
    script = re.search(r"run: \|\n(.*?pip install.*?)\n\n", workflow, re.S)[1].replace("python -m pip", "echo")
    vendored, checkout = source == "vendor/ahat", tmp_path / "checkout"
    (checkout / "vendor" / ("ahat" if vendored else "other")).mkdir(parents=True)
    variables = os.environ | {"AHAT_SOURCE": source, "RUNNER_TEMP": str(tmp_path)}
    printed = subprocess.check_output(["sh", "-ec", script], cwd=checkout, env=variables, text=True)
    assert printed == f"install {tmp_path / 'ahat' if vendored else source}\n"
    assert [path.name for path in (checkout / "vendor").iterdir()] == ["other"] * (not vendored)


@pytest.mark.parametrize(
    ("proved", "summary"),
    [([0], "at n = 0"), (range(1, 33), "at n = 1..32"), (range(0, 33, 2), "at 17 lengths from n = 0 to 32")],
)
def test_no_summary_counts_a_vacuous_length(tmp_path, proved, summary):
    lengths = [(n, "proved" if n in proved else "vacuous") for n in range(33)]
    for name, text in every_format(Results([claim("c", "proved", lengths)], {}), tmp_path).items():
        text = re.sub(r"\x1b\[\d+m", "", text).replace("$n$", "n").replace("--", "..")
        assert f"proved {summary}" in text and "up to" not in text, name


def test_a_heading_names_the_methods_of_all_its_claims():
    bounded = claim("bounded", "proved", [(0, "proved", "terms")])
    every = claim("every", "proved", [(0, "proved", "terms")], every_length=True, method="Z3 for every length")
    assert "method: Z3 for every length, terms" in terminal.render(Results([bounded, every], {}))


def test_a_run_of_lengths_shows_its_smallest_margin():
    lengths = [LengthResult(n, "proved", margin=Margin("", value)) for n, value in enumerate((0.5, 0.125, 0.25))]
    undecided = claim("undecided", "unknown", [*lengths, (3, "unknown")])
    assert "smallest margin 0.125" in terminal.render(Results([undecided, undecided], {}))


def test_an_internal_error_is_not_called_undecided():
    broken = claim("broken", "unknown", [LengthResult(0, "unknown", internal_error=True)])
    assert phrases.summary(Results([broken], {})) == "0 of 1 claim came out as expected; 1 met an internal error."


def test_a_long_failing_input_keeps_the_spaces_that_separate_its_tokens():
    failure = OutputFailure(103, "& " * 100 + "1 & 11", "1", "0", None, None, "rounding")
    searched = Searched([103], 1, None)
    found = Precision("m", 0, [], searched, [FloatType("float16", failure, [], searched)], [])
    assert "on '&×100 1 & 11'" in precision.describe(found)
