"""What the figures share. A panel is a Plotly figure as plain dicts: building one needs no Plotly, and is instant."""

import html
from typing import Any

import numpy as np

from analysis.wording import number, parameter_value

Panel = dict[str, Any]

# Okabe and Ito's, which people with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#666666")
# Where more lines must differ.
MANY_COLOURS = (*COLOURS, "#882255", "#999933", "#332288", "#ee3377", "#44aa99", "#663300", "#aaaaaa", "#000000")
INK, GRID = "#222222", "#e8e8e8"
MOST_LABELS, FEW_LABELS = 40, 10  # an axis shows all its labels, or else about so few
WIDEST_SUBDIVIDED = 150  # the ratio of a logarithmic axis's ends, up to which it has ticks at 2 and 5


def text(value: Any) -> str:
    """Escape a user's name, since Plotly reads some HTML tags in any text."""
    return html.escape(str(value), quote=False)


def listed(values: Any) -> list[Any]:
    """Return the numbers as a list for JSON: with six digits, and null for NaN."""
    numbers = np.asarray(values, np.float64).tolist()
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in numbers]


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": text(title), "standoff": 8},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
    } | options


def labelled(title: str, values: Any) -> dict[str, Any]:
    """Return an axis that has these values at 0, 1, 2 and so on."""
    labels = [text(parameter_value(value)) for value in values]
    every = 1 if len(labels) <= MOST_LABELS else len(labels) // FEW_LABELS
    return axis(title, tickvals=list(range(len(labels)))[::every], ticktext=labels[::every], showgrid=False)


def panel(title: str, traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Panel:
    shared = {
        "title": {"text": text(title), "x": 0.01, "font": {"size": 15}},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "plot_bgcolor": "white",
        "margin": {"l": 60, "r": 20, "t": 45, "b": 50},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "tracegroupgap": 0},
        "showlegend": any(trace.get("showlegend", False) for trace in traces),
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
    x, low, high = (np.asarray(values)[known] for values in (x, low, high))
    outline = line(name, [*x, *x[::-1]], [*low, *high[::-1]], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "showlegend": False, "hoverinfo": "skip"}


def is_logarithmic(values: Any) -> bool:
    """Whether the values are spread more evenly by their logarithms."""
    values = np.asarray(values, np.float64)
    if len(values) < 3 or values.min() <= 0 or values.max() < 10 * values.min():
        return False
    return bool(np.diff(np.log(values)).std() / np.ptp(np.log(values)) < np.diff(values).std() / np.ptp(values))


def logarithmic_axis(title: str, low: float, high: float) -> dict[str, Any]:
    """Return an axis with every tick written out, since Plotly labels 0.02 as 2."""
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    digits = (1, 2, 5) if high < WIDEST_SUBDIVIDED * low else (1,)
    ticks = [digit * 10.0**power for power in powers for digit in digits]
    ticks = [tick for tick in ticks if 0.9 * low <= tick <= 1.1 * high]
    return axis(title, type="log", tickvals=ticks, ticktext=[number(tick) for tick in ticks])


def main_range(values: Any, more_is_better: bool) -> tuple[float, float]:
    """Return the lowest and highest scores, leaving out a far tail of bad ones that would flatten the rest."""
    sign = 1 if more_is_better else -1
    values = sign * np.asarray(values, np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    quarter, best = np.percentile(values, [25, 100])
    worst = max(values.min(), quarter - 2 * (best - quarter)) if best > quarter else values.min()
    low, high = sorted((sign * worst, sign * best))
    return (low, high) if high > low else (low - 0.5, high + 0.5)
