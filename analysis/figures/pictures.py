"""Panels as PNG, PDF or SVG files. Plotly's own export needs a browser, so Matplotlib draws them."""

import html
from collections.abc import Sequence
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from analysis.figures.panels import GRID, Panel


def _plain(text: str) -> str:
    return html.unescape(text).replace("$", r"\$")  # or Matplotlib reads it as mathematics


def _draw_trace(axes: Any, trace: dict[str, Any]) -> None:
    if trace["type"] == "heatmap":
        scale = trace["colorscale"]
        colours = (
            "viridis" + "_r" * trace["reversescale"]
            if scale == "Viridis"
            else LinearSegmentedColormap.from_list("", scale)
        )
        limits = {"vmin": trace.get("zmin"), "vmax": trace.get("zmax")}
        image = axes.imshow(
            np.array(trace["z"], float), colours, origin="lower", aspect="auto", interpolation="nearest", **limits
        )
        bar = axes.figure.colorbar(image, ax=axes, fraction=0.04, pad=0.02)
        if ticks := trace.get("colorbar", {}).get("tickvals"):
            bar.set_ticks(ticks, labels=list(map(_plain, trace["colorbar"]["ticktext"])))
        return
    x, y = np.array(trace["x"], float), np.array(trace["y"], float)
    if trace["type"] == "bar":
        axes.barh(y, x, trace["width"], color=trace["marker"]["color"])
    elif trace["mode"] == "text":
        room = 300 / (x.max() + 1)  # a cell's width, in points
        for *place, label in zip(x, y, trace["text"], strict=True):
            axes.text(
                *place,
                label,
                ha="center",
                va="center",
                size=min(0.7 * trace["textfont"]["size"], room / max(1, len(label))),
            )
    elif "fill" in trace:
        axes.fill(x, y, color=trace["fillcolor"], alpha=trace["opacity"], linewidth=0)
    else:
        dashes = {"dash": "--", "dot": ":"}.get(trace["line"].get("dash"), "-") * ("lines" in trace["mode"])
        style = {"color": trace["line"]["color"], "linewidth": 0.8 * trace["line"]["width"], "markersize": 4}
        style["alpha"] = trace.get("opacity")
        known = np.isfinite(y) | (trace["mode"] == "lines" and not trace.get("connectgaps"))  # a gap lifts the pen
        axes.plot(x[known], y[known], dashes + "o" * ("markers" in trace["mode"]), label=_plain(trace["name"]), **style)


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
        options, axis = layout[f"{name}axis"], getattr(axes, f"{name}axis")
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
    """Side by side."""
    figure = Figure((5.6 * len(panels), 4.2), dpi=130)
    # Fixed margins: automatic ones draw everything twice.
    margins = {"left": 0.17 / len(panels), "right": 1 - 0.1 / len(panels), "bottom": 0.13, "top": 0.91, "wspace": 0.32}
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False, gridspec_kw=margins)[0], panels, strict=True):
        _draw_panel(axes, panel, loc="best")
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 3})


def save_figure(panel: Panel, file: IO[bytes], kind: str) -> None:
    """For a paper: its text stays text, in fonts that publishers take, and the legend covers nothing."""
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "qsweep"}):
        figure = Figure((5.5, 3.6), dpi=300)
        _draw_panel(figure.subplots(), panel, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
        figure.savefig(file, format=kind, bbox_inches="tight", metadata=undated)
