"""Brings the audit pages up to date: `python reports/generate.py [--thorough] [NAME ...]`.

It checks the bundled claims that have changed since results.json was written, and those that are named. Then it writes
the pages from all the results and the specs' ledgers. A page says how far each claim got in its latest check.
"""

import argparse
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from ahat import Claim, Results, weights
from ahat.check import runner, stored
from ahat.cli.claims import bundled_claims, selected
from ahat.cli.progress import progress
from ahat.transformer.file import to_json
from ahat.transformer.text import write_text
from pages import render

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results.json"


def fingerprint(claim: Claim) -> str:
    """What a verdict is about. Hints are left out, since they change no verdict and hold line numbers."""
    model = {key: value for key, value in to_json(weights(claim.model)).items() if key != "hints"}
    sizes = claim.n, claim.tested, claim.thorough, claim.thorough_tested, claim.sweep
    every = claim.every_length or claim.thorough_every_length
    texts = claim.statement, claim.assume, claim.definitions, claim.over.name, claim.over.where, claim.expect
    return hashlib.sha256(repr((model, sizes, every, texts)).encode()).hexdigest()[:16]


def load() -> tuple[Results, dict[str, str]]:
    """The stored results, and each claim's fingerprint when it was checked."""
    data = json.loads(RESULTS.read_text(encoding="utf-8"))
    return stored.from_json(data), data["fingerprints"]


def _save(results: Results, fingerprints: dict[str, str]) -> None:
    """One line for each claim, so that a change to one shows as such."""
    data = results.to_json() | {"fingerprints": fingerprints}
    claims = ",\n".join(json.dumps(claim, ensure_ascii=False) for claim in data.pop("claims"))
    write_text(RESULTS, f'{json.dumps(data, indent=1)[:-2]},\n "claims": [\n{claims}\n]}}\n')


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thorough", action="store_true", help="check at the thorough sizes")
    parser.add_argument("names", nargs="*", metavar="NAME", help="check these again, as in ahat check --claim")
    options = parser.parse_args()
    named = bundled_claims()
    prints = {claim.name: fingerprint(claim) for claim, _ in named}
    old, checked = load() if RESULTS.exists() else (Results([], {}), {})
    known = {
        claim.name: claim
        for claim in old.claims
        if checked.get(claim.name) == prints.get(claim.name) and not claim.status
        if not any(selected(claim.name, name) for name in options.names)
    }
    stale = [(claim, origin) for claim, origin in named if claim.name not in known]
    settings = runner.Settings(thorough=options.thorough)
    with progress("lengths") as show:
        new = runner.run([claim for claim, _ in stale], settings, [origin for _, origin in stale], show)
    known |= {claim.name: replace(claim, evidence=None) for claim in new.claims}
    results = Results([known[claim.name] for claim, _ in named], new.versions)
    _save(results, prints)
    for name, page in render(results).items():
        write_text(FOLDER / name, page)
    for claim in results.claims:
        if claim.status:
            print(f"{claim.name} is {claim.verdict}, which is not as expected")
    return results.status


if __name__ == "__main__":
    raise SystemExit(main())
