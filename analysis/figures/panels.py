"""What the figures share. A panel is a Plotly figure as plain dicts: building one needs no Plotly, and is instant."""

import html
from typing import Any

import numpy as np

from analysis.wording import number, parameter_value

Panel = dict[str, Any]

# Okabe and Ito's, which people with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#666666")
INK, GRID = "#222222", "#e8e8e8"


def text(value: Any) -> str:
    """Plotly reads some HTML tags in any text, so a user's name is escaped."""
    return html.escape(str(value), quote=False)


def listed(values: Any) -> list[Any]:
    """For JSON: six digits, and null for NaN."""
    return [float(f"{each:.6g}") if np.isfinite(each) else None for each in np.asarray(values, np.float64).tolist()]


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": text(title), "standoff": 8},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
    } | options


def labelled(title: str, values: Any) -> dict[str, Any]:
    """An axis with these values at 0, 1, 2, ..."""
    labels = [text(parameter_value(each)) for each in values]
    every = 1 if len(labels) <= 40 else len(labels) // 10
    return axis(title, tickvals=list(range(len(labels)))[::every], ticktext=labels[::every], showgrid=False)


def panel(title: str, traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Panel:
    shared = {
        "title": {"text": text(title), "x": 0.01, "font": {"size": 15}},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "plot_bgcolor": "white",
        "margin": {"l": 60, "r": 20, "t": 45, "b": 50},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "tracegroupgap": 0},
        "showlegend": sum(trace.get("showlegend", False) for trace in traces) > 0,
        "height": 400,
    }
    return {"data": traces, "layout": shared | {"xaxis": x, "yaxis": y} | layout}


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> dict[str, Any]:
    trace = {
        "type": "scatter",
        "mode": "lines",
        "name": text(name),
        "legendgroup": text(name),
        "showlegend": bool(name),
    }
    return trace | {"x": listed(x), "y": listed(y), "line": {"color": colour, "width": 2} | style}


def band(name: str, x: Any, low: Any, high: Any, colour: str) -> dict[str, Any]:
    known = np.isfinite(low)
    x, low, high = (np.asarray(each)[known] for each in (x, low, high))
    outline = line(name, [*x, *x[::-1]], [*low, *high[::-1]], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "showlegend": False, "hoverinfo": "skip"}


def is_logarithmic(values: Any) -> bool:
    """Whether the values are spread more evenly by their logarithms."""
    values = np.asarray(values, np.float64)
    if len(values) < 3 or values.min() <= 0 or values.max() < 10 * values.min():
        return False
    return bool(np.diff(np.log(values)).std() / np.ptp(np.log(values)) < np.diff(values).std() / np.ptp(values))


def logarithmic_axis(title: str, low: float, high: float) -> dict[str, Any]:
    """With every tick written out: Plotly labels 0.02 as 2."""
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    ticks = [digit * 10.0**power for power in powers for digit in ((1, 2, 5) if high < 150 * low else (1,))]
    ticks = [tick for tick in ticks if 0.9 * low <= tick <= 1.1 * high]
    return axis(title, type="log", tickvals=ticks, ticktext=[number(tick) for tick in ticks])


def main_range(values: Any, more_is_better: bool) -> tuple[float, float]:
    """From worst to best in numeric order, leaving out a far tail of bad scores that would flatten the rest."""
    sign = 1 if more_is_better else -1
    values = sign * np.asarray(values, np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    quarter, best = np.percentile(values, [25, 100])
    worst = max(values.min(), quarter - 2 * (best - quarter)) if best > quarter else values.min()
    low, high = sorted((sign * worst, sign * best))
    return (low, high) if high > low else (low - 0.5, high + 0.5)
