"""Panels as PNG, PDF or SVG files. Plotly's own export needs a browser, so Matplotlib draws them."""

import html
from collections.abc import Sequence
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from analysis.arrays import Array
from analysis.figures.panels import GRID, Panel

DASHES = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": "--", "longdashdot": "-."}  # Matplotlib's, by Plotly's


def _plain(text: str) -> str:
    return html.unescape(text).replace("$", r"\$")  # or Matplotlib reads it as mathematics


def _draw_heat_map(axes: Any, trace: dict[str, Any]) -> None:
    colours: str | LinearSegmentedColormap
    if trace["colorscale"] == "Viridis":
        colours = "viridis_r" if trace["reversescale"] else "viridis"
    else:
        colours = LinearSegmentedColormap.from_list("", trace["colorscale"])
    limits = {"vmin": trace.get("zmin"), "vmax": trace.get("zmax")}
    cells = np.array(trace["z"], float)
    image = axes.imshow(cells, colours, origin="lower", aspect="auto", interpolation="nearest", **limits)
    bar = axes.figure.colorbar(image, ax=axes, fraction=0.04, pad=0.02)
    if ticks := trace.get("colorbar", {}).get("tickvals"):
        bar.set_ticks(ticks, labels=list(map(_plain, trace["colorbar"]["ticktext"])))


def _draw_labels(axes: Axes, trace: dict[str, Any], x: Array, y: Array) -> None:
    room = 300 / (x.max() + 1)  # a cell's width, in points
    for across, up, label in zip(x, y, trace["text"], strict=True):
        size = min(0.7 * trace["textfont"]["size"], room / max(1, len(label)))
        axes.text(across, up, label, ha="center", va="center", size=size)


def _draw_line(axes: Axes, trace: dict[str, Any], x: Array, y: Array) -> None:
    marks = ""
    if "lines" in trace["mode"]:
        marks += DASHES.get(trace["line"].get("dash"), "-")
    if "markers" in trace["mode"]:
        marks += "o"
    if trace["mode"] != "lines" or trace.get("connectgaps"):  # otherwise a gap lifts the pen
        is_known = np.isfinite(y)
        x, y = x[is_known], y[is_known]
    style = {"color": trace["line"]["color"], "linewidth": 0.8 * trace["line"]["width"], "alpha": trace.get("opacity")}
    # A line's default ends jut out by half its width, which would lengthen an interval.
    axes.plot(x, y, marks, label=_plain(trace["name"]), markersize=4, solid_capstyle="butt", **style)


def _draw_trace(axes: Axes, trace: dict[str, Any]) -> None:
    if trace["type"] == "heatmap":
        _draw_heat_map(axes, trace)
        return
    x = np.array(trace["x"], float)
    y = np.array(trace["y"], float)
    if trace["type"] == "bar":
        axes.barh(y, x, trace["width"], color=trace["marker"]["color"])
    elif trace["mode"] == "text":
        _draw_labels(axes, trace, x, y)
    elif "fill" in trace:
        axes.fill(x, y, color=trace["fillcolor"], alpha=trace["opacity"], linewidth=0)
    else:
        _draw_line(axes, trace, x, y)


def _draw_panel(axes: Any, panel: Panel, **legend: Any) -> None:
    layout = panel["layout"]
    for trace in panel["data"]:
        _draw_trace(axes, trace)
    for note in layout.get("annotations", ()):
        box = {"color": "white", "alpha": 0.85, "pad": 1}
        axes.text(note["x"], note["y"], _plain(note["text"]), ha="center", va="center", size=8, bbox=box)
    axes.set_title(_plain(layout["title"]["text"]), loc="left", size=11, y=1)
    axes.set(facecolor=layout["plot_bgcolor"], axisbelow=True, aspect=1 if "scaleanchor" in layout["yaxis"] else "auto")
    axes.spines[["top", "right"]].set_visible(False)
    for name in "xy":
        options = layout[f"{name}axis"]
        axis = getattr(axes, f"{name}axis")
        axes.set(**{f"{name}label": _plain(options["title"]["text"])})
        axis.set_visible(options.get("visible", True))
        if options.get("type") == "log":
            axes.set(**{f"{name}scale": "log"})
        if "range" in options:
            axes.set(**{f"{name}lim": options["range"]})
        if "tickvals" in options:
            step = 1 + len(options["tickvals"]) // (9 if name == "x" else 20)
            axis.set_ticks(options["tickvals"][::step], list(map(_plain, options["ticktext"][::step])))
        else:
            axis.grid(color=GRID)
    if layout["showlegend"]:
        axes.legend(fontsize=8, edgecolor="none", **legend)


def save_picture(panels: Sequence[Panel], file: IO[bytes]) -> None:
    """Write the panels side by side, as one PNG."""
    figure = Figure((5.6 * len(panels), 4.2), dpi=130)
    # Fixed margins: automatic ones draw everything twice.
    margins = {"left": 0.17 / len(panels), "right": 1 - 0.1 / len(panels), "bottom": 0.13, "top": 0.91, "wspace": 0.32}
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False, gridspec_kw=margins)[0], panels, strict=True):
        _draw_panel(axes, panel, loc="best")
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 3})


def save_figure(panel: Panel, file: IO[bytes], kind: str) -> None:
    """Write one panel for a paper: its text stays text, in fonts that publishers take, and the legend is clear."""
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "qsweep"}):
        figure = Figure((5.5, 3.6), dpi=300)
        _draw_panel(figure.subplots(), panel, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
        figure.savefig(file, format=kind, bbox_inches="tight", metadata=undated)
