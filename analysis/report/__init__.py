"""report.html, one page that opens offline, and the parts of it that the terminal and MLflow also show."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from analysis.figures.curves import latest_curves, with_band
from analysis.files import replacing, write_text
from analysis.format import Folder
from analysis.report.comparison import comparison_html
from analysis.report.single import Report
from analysis.results import Results
from analysis.score_warnings import score_warnings
from analysis.verdict import leaderboard_cells, setting_name, verdict

__all__ = [
    "latest_curves",
    "leaderboard_cells",
    "score_warnings",
    "setting_name",
    "verdict",
    "with_band",
    "write_page",
    "write_report",
]


def write_page(sweeps: Sequence[Results], out: str | None) -> Path:
    """The report of one sweep, or the comparison of several. `out` is a file or a folder."""
    several = len(sweeps) > 1
    path = Path(out or ("." if several else sweeps[0].folder))
    if path.is_dir() or (out or "").endswith(("/", "\\")):
        path = path / "comparison.html" if several else Folder(path).report
    write_text(path, comparison_html(sweeps) if several else Report(sweeps[0]).html())
    return path


def write_report(results: Results, pictures: bool) -> None:
    """In the results folder. `pictures` adds the main figures as PNG, for MLflow; they take longer than the page."""
    folder, report = Folder(results.folder), Report(results)
    write_text(folder.report, report.html())
    if not pictures:
        return
    from analysis.figures.pictures import save_picture

    warnings.filterwarnings("ignore", "Glyph .* missing from", module="analysis")  # a name may be in any script
    for name, panels in report.pictures().items():
        with replacing(folder.picture(name)) as file:
            save_picture(panels, file)
