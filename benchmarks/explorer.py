"""How long the explorer takes to write and to open, for 10,000 positions beside 10. It needs the extra `dev`."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ahat.report.explorer.case import Case, Subject
from ahat.report.explorer.page import page
from ahat_models.doubling import doubling

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from browser import chromium, opened


def main():
    case = Case(Subject.of(doubling), tuple("0110"), loops="14")
    print("positions  write (CPU s)  size (MB)  open (CPU s)  open (s)  show a head (s)")
    with chromium() as browser, TemporaryDirectory() as folder:
        for positions in (10, 10_000):
            file, start = Path(folder, f"{positions}.html"), time.process_time()
            file.write_text(page(replace(case, padding=str(positions - 5))), encoding="utf-8")
            writing = time.process_time() - start
            with opened(browser, file.as_uri()) as own:
                opening = own.evaluate("() => performance.getEntriesByType('navigation')[0].domComplete") / 1000
                session = own.context.new_cdp_session(own)
                session.send("Performance.enable")
                metrics = {entry["name"]: entry["value"] for entry in session.send("Performance.getMetrics")["metrics"]}
                own.click("#earlier", click_count=2)
                cell = own.locator("td[data-row=earlier]").last
                head = cell.evaluate("td => { const t = performance.now(); td.click(); return performance.now() - t }")
            size, cpu = file.stat().st_size / 1e6, metrics["ProcessTime"]
            print(f"{positions:9,}  {writing:13.2f}  {size:9.2f}  {cpu:12.2f}  {opening:8.2f}  {head / 1000:15.2f}")


if __name__ == "__main__":
    main()
