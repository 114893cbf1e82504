"""The explorer and the report, clicked through in Chromium."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

import ahat
import hostile
from ahat.cli.main import status_of
from ahat.kernel.weights import MASKS, visible
from ahat_models.doubling import doubling
from browser import chromium, opened
from command import start
from regrouped import three_loops

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


def explore(folder, *arguments):
    assert status_of(["explore", *map(str, arguments), "-o", str(folder / "page.html")]) == 0
    return (folder / "page.html").as_uri()


def cell(page, row, position, pane=0):
    return page.locator(".pane").nth(pane).locator(f'td[data-row="{row}"][data-position="{position}"]')


def chosen(page):
    return page.inner_text("#inspector h2")


def test_a_lemma_7_counterexample_from_its_report(browser, tmp_path):
    arguments = ["--claim", "circuit.gather_ties", "--n", "5", "--jobs", "1", "--html", str(tmp_path / "report.html")]
    assert status_of(["check", *arguments]) == 0
    with opened(browser, (tmp_path / "report.html").as_uri()) as page:
        page.click(".matrix td.refuted a")
        expect(page.locator("#finding")).to_contain_text(
            "position 3 (AND) in round 1: expected winners {4}, got winners {3, 4, 5}"
        )
        assert page.locator(".pane:visible th.token").all_inner_texts() == ["$", "1", "X", "AND", "&", "1"]
        assert page.inner_text("td.selected.wrong") == "1/3"
        assert (cell(page, "g", 3).inner_text(), cell(page, "bit", 2).inner_text()) == ("⟨2⟩", "●")
        assert page.locator("#controls").count() == 0

        # The head: scores, ties, winners, the gap of 1 - 3/√10, the norm and the author's line.
        assert page.inner_text(".winners") + page.inner_text(".intended") == "Winners {3, 4, 5}Intended {4}"
        assert "3 keys tie exactly" in page.inner_text(".ties")
        assert page.inner_text(".gap") == "Gap 0.05132 to the runner-up, at 2."
        assert page.locator("td.score").all_inner_texts() == ["0.44721", "0.44721", "0.94868", "1", "1", "1"]
        assert [row.get_attribute("data-key") for row in page.locator("tr.misplaced").all()] == ["3", "5"]
        assert "as at every position" in page.inner_text("#norm")
        assert "m.average(" in page.inner_text(".code") and "circuit.py:" in page.inner_text(".code")
        cell(page, "g", 3).hover()
        assert "2·√5/5" in page.inner_text("#tip")
        page.locator("td.score").nth(2).hover()
        assert "g × g: (2·√5/5)·(√2/2)" in page.inner_text("#tip")

        # Back to the values that it came from, and as far as the input's bit.
        page.click('#origins [data-row="fetched"][data-position="4"]')
        assert chosen(page) == "fetched at 4 is true" and page.inner_text(".winners") == "Winners {2}"
        page.click('#origins [data-row="v"][data-position="2"]')
        assert chosen(page) == "v at 2 is true" and page.inner_text("#step-name").startswith("Setup")
        page.locator('#origins [data-row="bit"]').first.click()
        assert chosen(page) == "bit at 2 is true" and page.inner_text(".winners") == "Winners {1}"
        for _ in range(3):
            page.click("#back")
        assert page.inner_text("td.selected.wrong") == "1/3"

        # The slider marks changes, and the repair stands beside.
        page.check("#compare")
        assert cell(page, "true", 3, pane=1).inner_text() == "1"
        assert "differs" in cell(page, "true", 3).get_attribute("class")
        page.uncheck("#compare")
        cell(page, "v", 3).click()
        while cell(page, "v", 3).inner_text() == "undefined":
            page.keyboard.press("]")
        assert page.locator('.pane:visible td.changed[data-row="v"]').all_inner_texts() == ["false"]
        assert "Expected true" in page.inner_text("#inspector")
        assert page.inner_text('#ancestors [data-row="true"]') == "true1/3"
        page.locator("#slider").fill("0")
        assert page.inner_text("#step-name") == "Embedding" and cell(page, "v", 3).inner_text() == ""
        page.click("#to-violation")
        assert chosen(page) == "readout at 5 is 0"


def test_the_served_page_runs_other_inputs_counts_and_counterexamples(browser):
    with start("explore", "--claim", "circuit.gather_ties", "--n", "5,7") as server:
        try:
            with opened(browser, server.stdout.readline().split()[-1]) as page:
                assert page.input_value("#input") == "1 X AND & 1"
                page.click("#another")
                expect(page.locator("#input")).to_have_value("1 X MAJ & 1")
                page.fill("#input", "0XOR&1")
                page.click("#run")
                expect(page.locator("#heading")).to_contain_text("holds on this input")
                page.get_by_label("Rounds").fill("n - 1")
                page.click("#run")
                expect(page.locator("#step-name")).to_contain_text("Round 1 of 4")
                page.check("#compare")
                assert page.locator(".pane:visible").count() == 2
                page.fill("#input", "1 X <b>")
                page.click("#run")
                expect(page.locator("#problem")).to_contain_text("no token matches '<b>'")
        finally:
            server.terminate()
    assert server.returncode == 0


def test_each_loop_has_its_own_count_and_runs_stay_aligned(browser, tmp_path):
    ahat.save(three_loops(), path := tmp_path / "three.ahat.json")
    with start("explore", str(path), "1" + "0" * 11, "--formula", "exists i. Q_1(i)") as server:
        try:
            with opened(browser, server.stdout.readline().split()[-1]) as page:
                assert page.inner_text("#step-name").startswith("Round 1 of last after last.commit")
                page.get_by_label("Rounds of inner").fill("1")
                page.get_by_label("Rounds of last").fill("0")
                page.click("#run")
                expect(page.locator("#finding")).to_contain_text(
                    "the model's own 2 rounds of inner, 1 round of last would give 1"
                )
                assert [own.input_value() for own in page.locator("#counts input").all()] == ["2", "1", "0"]
                page.check("#compare")

                def backs():
                    """It is 12 - 2^t after t rounds in all."""
                    return [cell(page, "back", 12, pane).inner_text() for pane in (0, 1)]

                # Five sublayers come first, and a round has four.
                page.locator("#slider").fill("10")
                assert page.inner_text("#step-name").startswith("Round 2 of outer, round 1 of inner after earlier")
                assert backs() == ["⟨10⟩", "⟨8⟩"]
                # A round that the first run lacks stands beside the end of that run's inner loop.
                cell(page, "back", 12, pane=1).click()
                page.locator("#slider").fill("13")
                assert page.inner_text("#step-name").startswith("Round 1 of outer, round 2 of inner after commit")
                assert backs() == ["⟨10⟩", "⟨8⟩"]
                page.get_by_label("Rounds of outer").fill("-1")
                page.click("#run")
                expect(page.locator("#problem")).to_contain_text("negative")
        finally:
            server.terminate()


def test_a_wrong_value_opens_in_its_loop_and_round(browser, tmp_path):
    claim = ahat.Claim(
        three_loops(), ahat.Attends("setup[5].body[0].body[0]", "j = 0", where="outer = 2 and inner = 1")
    )
    ahat.Trace(claim, "0110101").save(path := tmp_path / "page.html")
    with opened(browser, path.as_uri()) as page:
        assert "at position 5 (1) in round 2 of outer, round 1 of inner: expected" in page.inner_text("#finding")
        assert page.inner_text("#step-name").startswith("Round 2 of outer, round 1 of inner after earlier")
        assert cell(page, "result", 5).inner_text() == ""
        page.locator("#slider").fill("21")
        assert cell(page, "result", 5).inner_text() == "●"


def test_the_keys_that_are_masked_are_the_references(browser, tmp_path):
    heads = [{"mask": mask, "write": {"y": {"x": 1}}} for mask in MASKS]
    weights = {"format": "ahat/1", "alphabet": ["a"], "embedding": {"a": {"x": 1}}, "readout": {"0": {}, "1": {"y": 1}}}
    (path := tmp_path / "m.json").write_text(
        json.dumps(weights | {"setup": [{"read": {"x": {"x": 1}}, "heads": heads}]})
    )
    with opened(browser, explore(tmp_path, path, "aaaa")) as page:
        cell(page, "y", 2).click()
        for mask, table in zip(MASKS, page.locator("table.keys").all(), strict=True):
            seen = [int(row.get_attribute("data-key")) for row in table.locator("tbody tr:not(.masked)").all()]
            assert seen == list(range(5)[visible(mask, 2, 5)])


def test_ten_thousand_positions_draw_only_what_is_in_sight(browser, tmp_path):
    with opened(browser, explore(tmp_path, "doubling", "0110", "--padding", 9996, "--loops", 1)) as page:
        assert chosen(page) == "readout at 10000 is 0" and page.locator("td").count() < 300
        for _ in range(2):
            page.click("#earlier")
        cell(page, "earlier", 10000).click()
        # Neighbouring hashes differ by about 1/(2j⁴), which is less than a float's last digit.
        assert page.inner_text(".winners") == "Winners {9999}"
        assert page.inner_text(".gap") == "Gap 5.001e-17 to the runner-up, at 10000."
        assert page.inner_text('[data-key="10000"] .score') == "best − 5e-17"
        page.fill(".near", "17")
        assert page.locator('[data-key="17"]').count() == 1
        page.locator(".scroller:visible").evaluate("scroller => scroller.scrollTo(0, 0)")
        expect(cell(page, "back", 3)).to_have_text("⟨2⟩")
        page.fill("#index", "5000")
        page.keyboard.press("Enter")
        assert cell(page, "back", 5000).inner_text() == "⟨4999⟩"


def test_names_stay_text(browser, tmp_path):
    word = " ".join(hostile.TOKENS)
    with opened(browser, explore(tmp_path, hostile.write(tmp_path), word, "--formula", "true")) as page:
        assert page.inner_text("h1") == hostile.NAME and page.title().startswith(hostile.NAME)
        assert page.locator("th.token").all_text_contents() == ["$", *hostile.TOKENS]
        cell(page, "__proto__", 2).click()
        assert chosen(page) == "__proto__ at 2 is -1/6" and hostile.SCRIPT in page.inner_text("#origins")
        assert page.locator("img").count() == 0


def test_a_norm_that_varies_names_its_entry(browser, tmp_path):
    ahat.save(doubling, path := tmp_path / "m.json")
    path.write_text(path.read_text().replace('"1": {"one": 1, "token.1": 1}', '"1": {"one": 1, "token.1": 3}'))
    with opened(browser, explore(tmp_path, path, "001")) as page:
        page.select_option("#detail", "2")
        cell(page, "position.mean", 3).click()
        assert "squared 12. It takes 2 values over the positions; at 0 the square is 4" in page.inner_text("#norm")
        assert page.locator("#norm .odd td").first.text_content() == "token.1"


def test_the_empty_word_and_a_notebooks_frame(browser, tmp_path):
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + ahat.Trace(doubling, "")._repr_html_())
    with opened(browser, (tmp_path / "cell.html").as_uri()) as page:
        expect(page.frame_locator("iframe").locator("#inspector h2")).to_have_text("readout at 0 is 0")
    path = hostile.write(tmp_path)
    path.write_text(path.read_text().replace(', "$": {', ', "_": {').replace('{"format"', '{"bos": null, "format"'))
    with opened(browser, explore(tmp_path, path, "", "--formula", "true")) as page:
        assert "expected 1, got null" in page.inner_text("#finding")


def test_softmax_weights_in_a_window_on_a_grid(browser, tmp_path):
    m = ahat.Builder("ab", bos=None, bits=4, name_variables=False)
    one, third, a = m.read(1, m.feature("i"), m.token == "a", norm="none")
    got = m.head(a, query=[one], key=[third / 3], window=3, temperature="1 / 2").named("got")
    ahat.save(m.build({"1": got, "0": 0.5}), tmp_path / "soft.ahat.json")
    with opened(browser, explore(tmp_path, tmp_path / "soft.ahat.json", "abbab")) as page:
        cell(page, "got", 5).click()
        scores = [5 / 16, 11 / 16, 1, 21 / 16, 27 / 16]  # j/3, to sixteenths
        assert list(map(float, page.locator("td.score").all_inner_texts())) == scores
        assert [row.get_attribute("data-key") for row in page.locator("tr.masked").all()] == ["1", "2"]
        weights = np.exp(2 * np.array(scores[2:]))
        weights /= weights.sum()
        assert list(map(float, page.locator("td.weight").all_inner_texts())) == pytest.approx(weights, rel=1e-3)
        assert chosen(page) == "got at 5 is 1/4" and round(16 * weights[1]) == 4
        assert f"temperature 1 / 2. The keys without the best score weigh {1 - weights[2]:.4f}" in page.inner_text(
            ".softmax"
        )
        assert page.inner_text(".settings") == "Mask: causal; window 3; scores rounded to 4 bits after the point"


def test_a_rounded_hash_is_shown_as_its_number(browser, tmp_path):
    with opened(browser, explore(tmp_path, "gadgets:position", "abba", "--bits", 20)) as page:
        assert [cell(page, "index", i).inner_text() for i in (0, 3)] == ["⟨0⟩", "⟨≈3⟩"]
        assert "Beside the exact model" in page.inner_text("body")
