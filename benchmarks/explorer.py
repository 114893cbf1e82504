"""How long the explorer takes to write and to open. It needs the extra `dev`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from ahat.report.explorer.case import Case, Subject
from ahat.report.explorer.page import page
from ahat_models.doubling import doubling
from harness import Row, main, timed

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from browser import chromium, opened

SECONDS = 2
OPENING = "() => performance.getEntriesByType('navigation')[0].domComplete / 1000"
CLICKING = "td => { const start = performance.now(); td.click(); return (performance.now() - start) / 1000 }"


def long(_):
    """10,000 positions beside 10."""
    case = Case(Subject.of(doubling), tuple("0110"), loops="14")
    with chromium() as browser:
        for positions in (10, 10_000):
            text, writing = timed(partial(page, replace(case, padding=str(positions - 5))))
            size = (file := Path(f"{positions}.html").resolve()).write_text(text, encoding="utf-8") / 1e6
            yield Row(f"{positions:,} positions: write", f"{writing:.2f} s of CPU, {size:.1f} MB")
            with opened(browser, file.as_uri()) as own:
                opening = own.evaluate(OPENING)
                own.click("#earlier", click_count=2)
                head = own.locator("td[data-row=earlier]").last.evaluate(CLICKING)
            for what, seconds in (("open", opening), ("show a head", head)):
                yield Row(f"  {what}", f"{seconds:.2f} s", f"{SECONDS} s", seconds <= SECONDS)


if __name__ == "__main__":
    main(__doc__, [long])
