"""report.html, one page that opens offline, and the parts of it that the terminal and MLflow also show."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis.condition_answers import condition_cells
from analysis.errors import ResultsError
from analysis.figures.curves import latest_curves, with_band
from analysis.figures.frames import Frame, GridDrawing, picture_of, save_gif
from analysis.figures.panels import MANY_COLOURS, Panel
from analysis.files import replacing, write_text
from analysis.format import Folder
from analysis.report.comparison import Comparison
from analysis.report.conditions import ConditionsReport
from analysis.report.play import Focus
from analysis.report.single import Report
from analysis.results import Results
from analysis.score_warnings import score_warnings
from analysis.setting_names import group_name, setting_name
from analysis.verdict import group_cells, leaderboard_cells, verdict

__all__ = [
    "MANY_COLOURS",
    "Focus",
    "Frame",
    "GridDrawing",
    "add_links",
    "condition_cells",
    "group_cells",
    "group_name",
    "latest_curves",
    "leaderboard_cells",
    "picture_of",
    "save_gif",
    "score_warnings",
    "setting_name",
    "verdict",
    "with_band",
    "write_figures",
    "write_page",
    "write_report",
]


FIGURE_KINDS = ("pdf", "svg", "png")
LONGEST_STEM = 70


def report_of(results: Results, focus: Focus | None = None) -> Report:
    return ConditionsReport(results, focus) if results.conditions else Report(results, focus)


def write_page(sweeps: Sequence[Results], out: str | None, focus: Focus | None = None) -> tuple[list[str], Path]:
    """Write one sweep's report, or a comparison, in the file or folder `out`. Gives the lines to print too."""
    several = len(sweeps) > 1
    default = Path() if several else sweeps[0].folder
    path = Path(out) if out else default
    if path.is_dir() or (out or "").endswith(("/", "\\")):
        path = path / "comparison.html" if several else Folder(path).report
    if not several:
        write_text(path, report_of(sweeps[0], focus).html())
        return [], path
    comparison = Comparison(sweeps)
    write_text(path, comparison.html())
    caveats = [f"Warning: {caveat['message']} [{caveat['code']}]" for caveat in comparison.warnings]
    return comparison.sentences + caveats, path


def _file_stem(panel: Panel) -> str:
    layout = panel["layout"]
    titles = [layout["title"]["text"]]
    if panel["data"][0]["type"] == "heatmap":  # these share a title, and differ in their axes
        titles += [layout["xaxis"]["title"]["text"], layout["yaxis"]["title"]["text"]]
    words = " ".join(titles).lower().replace("'", "")
    return re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:LONGEST_STEM]


def write_figures(sweeps: Sequence[Results], kind: str, out: str | None, focus: Focus | None = None) -> list[Path]:
    """Write each figure of the report, or of the comparison, as a file that is named after its title."""
    if kind not in FIGURE_KINDS:
        raise ResultsError(f"figures is {kind!r}, but must be one of {', '.join(FIGURE_KINDS)}.")
    from analysis.figures.pictures import save_figure

    several = len(sweeps) > 1
    sections = Comparison(sweeps).sections if several else report_of(sweeps[0], focus).sections()
    default = Folder(Path() if several else sweeps[0].folder).figures
    place = Path(out) if out else default
    panels = [panel for section in sections for panel in section.panels]
    paths = []
    warnings.filterwarnings("ignore", "Glyph .* missing from", module="analysis")
    for number, panel in enumerate(panels, 1):
        paths.append(place / f"{number:02}-{_file_stem(panel)}.{kind}")
        with replacing(paths[-1]) as file:
            save_figure(panel, file, kind)
    return paths


def write_report(results: Results, pictures: bool) -> Report:
    """Write the report in the results folder. `pictures` adds the main figures as PNG, which take longer."""
    folder = Folder(results.folder)
    report = report_of(results)
    write_text(folder.report, report.html())
    if not pictures:
        return report
    from analysis.figures.pictures import save_picture

    warnings.filterwarnings("ignore", "Glyph .* missing from", module="analysis")  # a name may be in any script
    for name, panels in report.pictures().items():
        with replacing(folder.picture(name)) as file:
            save_picture(panels, file)
    return report


def add_links(results: Results, links: Mapping[str, str], drawn: Report | None) -> None:
    """Keep the links to the sweep's pages in MLflow, and write its report again with them, if they are new.

    `drawn` is the report, where the caller has just made it.
    """
    folder = Folder(results.folder)
    addresses = {label: link for label, link in links.items() if link.startswith("http") and label != "Answer"}
    if addresses != folder.read_links():
        folder.write_links(addresses)
        report = drawn or report_of(results)
        write_text(folder.report, report.html())
