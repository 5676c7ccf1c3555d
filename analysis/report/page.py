"""Filling in page.html. Everything but Plotly's own script is escaped."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from analysis.figures.panels import Panel


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    panels: list[Panel]
    across: int = 3
    wide: bool = False

    def groups(self) -> list[list[Panel]]:
        return [self.panels[first : first + self.across] for first in range(0, len(self.panels), self.across)]


def render(sections: list[Section], **values: Any) -> str:
    import jinja2

    template = jinja2.Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    plotly = (resources.files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    figures = [panel for section in sections for panel in section.panels]
    return template.render(sections=sections, figures=figures, plotly=plotly, **values)
