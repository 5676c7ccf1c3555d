"""How soon Chromium shows a report: python -m benchmarks.report [FILE...]

By default it is the report of a sweep of 100,000 settings.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import sweeps
from benchmarks.commands import SPACE
from benchmarks.work import print_table
from tests.support.browser import browser_page

VISITS = 5
DRAWN = "document.body.dataset.drawn && performance.now()"
FIRST_TEXT = "performance.getEntriesByName('first-contentful-paint')[0].startTime"


def visit(report: Path) -> tuple[float, float]:
    """In a new browser, the seconds until its first text and its last figure."""
    with browser_page() as (page, errors):
        page.wait_for_timeout(1000)  # until the browser has finished starting
        page.goto(report.resolve().as_uri())
        drawn = page.wait_for_function(DRAWN).json_value()
        if errors:
            raise RuntimeError(f"{report} has errors: {errors}")
        return page.evaluate(FIRST_TEXT) / 1000, drawn / 1000


def largest_report(folder: str) -> Path:
    sweep = {"env": "FrozenLake-v1", "steps": 5000, "seeds": 2, "method": "random", "samples": 100_000}
    return sweeps.run(sweep | {"parameters": SPACE}, out=folder, track=False, quiet=True).folder / "report.html"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for report in list(map(Path, sys.argv[1:])) or [largest_report(folder)]:
            times = zip(*(visit(report) for _ in range(VISITS)), strict=True)
            cells = [f"{statistics.median(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in times]
            rows.append([report.name, f"{report.stat().st_size / 1e6:.1f}", *cells])
    print_table([f"Seconds, the median of {VISITS}", "MB", "first text", "last figure"], rows)


if __name__ == "__main__":
    main()
