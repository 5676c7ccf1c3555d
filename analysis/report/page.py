"""Filling in page.html. Everything but Plotly's script and our own is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from analysis.figures.panels import Panel
from analysis.report.boards import Showing


class Cells(NamedTuple):
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    panels: Sequence[Panel] = ()
    across: int = 3
    wide: bool = False
    tables: Sequence[Cells] = ()
    showings: Sequence[Showing] = ()

    def groups(self) -> list[Sequence[Panel]]:
        return [self.panels[first : first + self.across] for first in range(0, len(self.panels), self.across)]


def render(sections: list[Section], **values: Any) -> str:
    import jinja2

    template = jinja2.Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    plotly = (resources.files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    figures = [panel for section in sections for panel in section.panels]
    boards = Path(__file__).with_name("boards.js").read_text(encoding="utf-8")
    return template.render(sections=sections, figures=figures, plotly=plotly, boards=boards, **values)
