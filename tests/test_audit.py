"""The audit pages say what the specs and the stored results say."""

from dataclasses import replace

import pytest

import generate
import pages
from ahat.cli.claims import bundled_claims

MEND = "run python reports/generate.py"


@pytest.fixture(scope="module")
def stored():
    return generate.load()


def test_the_stored_results_are_about_the_bundled_claims(stored):
    results, fingerprints = stored
    current = {claim.name: generate.fingerprint(claim) for claim, _ in bundled_claims()}
    assert fingerprints == current, MEND
    assert [claim.name for claim in results.claims] == list(current), MEND


def test_every_claim_came_out_as_expected(stored):
    assert [claim.name for claim in stored[0].claims if claim.status] == []


def test_the_pages_are_what_the_results_give(stored):
    for name, page in pages.render(stored[0]).items():
        assert (generate.FOLDER / name).read_text(encoding="utf-8") == page, MEND


def test_each_statement_of_the_paper_has_one_entry():
    statements = [entry.statement for entry in pages.ledger(pages.PAPER_GROUPS)]
    assert sorted(statements) == sorted(pages.PAPER_ORDER)


def test_a_defect_that_the_checker_did_not_show_is_refused(stored):
    claims = [replace(c, lengths=[]) if c.name == "circuit.no_not" else c for c in stored[0].claims]
    with pytest.raises(LookupError, match=r"circuit\.no_not is not refuted"):
        pages.render(replace(stored[0], claims=claims))
