"""Figures of score against hyperparameters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.figures.curves import algorithm_colour
from analysis.figures.panels import (
    COLOURS,
    INK,
    Panel,
    axis,
    band,
    is_logarithmic,
    labelled,
    line,
    listed,
    logarithmic_axis,
    main_range,
    panel,
    text,
)
from analysis.results import Results
from analysis.statistics.effects import importance, levels, response_curve, whole_scores
from analysis.wording import number, parameter_value

SHADES = ("#d4d4d4", "#9ecae1", "#4292c6", "#08519c")  # from the worst quarter to the best
MOST_MAP_CELLS = 200  # along a side
MOST_SPACED_CELLS = 32  # along a side, of a heat map whose cells have gaps between them
CROWDED = 30  # settings in a cell
MARGIN = 0.06  # of the range of the scores, above and below them
MOST_TICKS, FEW_TICKS = 8, 5  # an axis of the parallel coordinates shows all its values, or else a few


def heat_map_panel(results: Results, across: str, up: str, env: str | None = None) -> Panel:
    table = whole_scores(results, env)
    better = results.more_is_better(env)
    is_map = results.declared.is_map
    # Where the map is the result, a grid keeps every cell.
    height, width = table[up].nunique(), table[across].nunique()
    is_whole = is_map and max(height, width) <= MOST_MAP_CELLS and height * width <= len(table)
    groups = table["mean"].groupby([table[name] if is_whole else levels(table[name]) for name in (up, across)])
    crowd = groups.size().mean()
    title = results.score_name(env)
    # The best of hundreds is mostly luck, so crowded cells show their mean.
    if crowd > CROWDED or (is_map and crowd > 1):
        cells = groups.mean().unstack()
        title = f"Mean {title}"
    else:
        cells = groups.agg("max" if better else "min").unstack()
        if crowd > 1:
            title = f"Best {title}"
    gap = 1 if max(cells.shape) <= MOST_SPACED_CELLS else 0
    low, high = main_range(cells.to_numpy().ravel(), better)
    if is_map and cells.min(axis=None) < cells.max(axis=None):
        low, high = float(cells.min(axis=None)), float(cells.max(axis=None))
    trace = {
        "type": "heatmap",
        "z": [listed(row) for row in cells.to_numpy()],
        "zmin": low,
        "zmax": high,
        "colorscale": "Viridis",
        "reversescale": not better,
        "xgap": gap,
        "ygap": gap,
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{z:.4g}<extra></extra>",
    }
    return panel(title, [trace], labelled(across, cells.columns), labelled(up, cells.index))


def _response_lines(results: Results, curve: pd.DataFrame, by: str | None) -> list[tuple[str, pd.DataFrame, str]]:
    """Return the label, the rows and the colour of each line of best scores."""
    if by:
        return [(algorithm, part, algorithm_colour(results, algorithm)) for algorithm, part in curve.groupby(by)]
    label = "" if curve.settings.max() == 1 else "best"
    # Where algorithms are compared, the colours are theirs.
    return [(label, curve, INK if "algorithm" in results.varied else COLOURS[0])]


def _heights(traces: list[dict[str, Any]]) -> list[float]:
    return [y for trace in traces for y in trace["y"] if y is not None]


def _response_range(lines: list[dict[str, Any]], curve: pd.DataFrame, more_is_better: bool) -> list[float]:
    """Return the range of the lines, widened so that each point within it has its whole band."""
    low, high = main_range(_heights(lines), more_is_better)
    margin = MARGIN * (high - low)
    shown = curve[curve.best.between(low - margin, high + margin)]
    low, high = min([low, *shown.low.dropna()]), max([high, *shown.high.dropna()])
    return [low - MARGIN * (high - low), high + MARGIN * (high - low)]


def response_panel(results: Results, name: str, env: str | None = None) -> Panel:
    """Draw a line for each algorithm, where there are several; else the best and the mean over the other parameters."""
    table = whole_scores(results, env)
    better = results.more_is_better(env)
    by = "algorithm" if "algorithm" in results.varied and name != "algorithm" else None
    curve = response_curve(results, name, by=by, env=env)
    values = sorted(curve[name].unique())
    is_numeric = pd.api.types.is_numeric_dtype(curve[name])
    curve["x"] = curve[name] if is_numeric else curve[name].map(values.index)
    has_other_parameters = curve.settings.max() != 1

    # The band is that of the best setting at each value.
    keys = [by, name] if by else [name]
    ranked = table.assign(**{key: levels(table[key]) for key in keys}).sort_values("mean", ascending=not better)
    curve = curve.merge(ranked.drop_duplicates(keys)[[*keys, "low", "high"]], on=keys, how="left")
    traces = []
    bands = []
    for label, part, colour in _response_lines(results, curve, by):
        traces.append(line(label, part.x, part.best, colour))
        if is_numeric:
            bands.append(band(label, part.x, part.low, part.high, colour))
        else:
            for x, low, high in zip(part.x, part.low, part.high, strict=True):
                bands.append(line("", [x, x], [low, high], colour))
    if has_other_parameters and not by:
        traces.append(line("mean", curve.x, curve["mean"], "#999999" if "algorithm" in results.varied else COLOURS[1]))
    for trace in traces:
        trace |= {"mode": "lines+markers" if is_numeric else "markers", "marker": {"size": 6 if is_numeric else 12}}

    if not is_numeric:
        across = labelled(name, values) | {"range": [-0.5, len(values) - 0.5]}
    elif is_logarithmic(values):
        across = logarithmic_axis(name, values[0], values[-1])
    else:
        across = axis(name)
    up = axis(results.score_name(env), range=_response_range(traces, curve, better))
    title = f"Response to {name}"
    if has_other_parameters and by:
        title += ", at the best of the rest"
    return panel(title, traces + bands, across, up)


def importance_panel(results: Results, env: str | None = None) -> Panel:
    shares = importance(results, env=env)[::-1]
    bars = {"type": "bar", "orientation": "h", "x": listed(shares), "y": list(range(len(shares))), "width": 0.6}
    bars |= {"marker": {"color": COLOURS[0]}, "hovertemplate": "%{x:.0%}<extra></extra>"}
    return panel(
        "Importance", [bars], axis("share of the variance explained alone", range=[0, 1]), labelled("", shares.index)
    )


class Coordinate(NamedTuple):
    """One upright axis of the parallel coordinates, which runs from 0 to 1."""

    heights: Array  # of each setting that is drawn
    places: Array  # of its ticks
    labels: list[str]


def _parameter_coordinate(tried: pd.Series, drawn: pd.Series) -> Coordinate:
    """Place the values by their rank among those tried, which suits any scale."""
    values = np.sort(tried.dropna().unique())
    last = max(1, len(values) - 1)
    ticks = len(values) if len(values) <= MOST_TICKS else FEW_TICKS
    chosen = np.unique(np.linspace(0, len(values) - 1, ticks).round().astype(int))
    ranks = pd.Index(values).get_indexer(drawn)
    heights = np.where(ranks < 0, np.nan, ranks / last)
    return Coordinate(heights, chosen / last, [parameter_value(value) for value in values[chosen]])


def _score_coordinate(scores: pd.Series, more_is_better: bool) -> Coordinate:
    low, high = main_range(scores, more_is_better)
    heights = np.clip((scores.to_numpy() - low) / (high - low), -0.03, 1.03)  # a far tail lies just off the end
    labels = [number(score, 3) for score in np.linspace(low, high, FEW_TICKS)]
    return Coordinate(heights, np.linspace(0, 1, FEW_TICKS), labels)


def parallel_panel(results: Results, env: str | None = None, most: int = 240) -> Panel:
    """Draw each setting as a plain line, since Plotly's own parallel coordinates need WebGL."""
    table = results.setting_scores(env).dropna(subset="mean")
    if table.empty:
        raise ResultsError(f"no setting in {results.folder} has a score to draw.")
    spread = np.linspace(0, len(table) - 1, min(most, len(table))).round().astype(int)
    rows = table.iloc[np.union1d(spread, np.arange(min(10, len(table))))]
    coordinates = [_parameter_coordinate(table[name], rows[name]) for name in results.varied]
    coordinates.append(_score_coordinate(rows["mean"], results.more_is_better(env)))
    heights = [coordinate.heights for coordinate in coordinates]
    ticks = []
    for position, coordinate in enumerate(coordinates):
        for place, label in zip(coordinate.places, coordinate.labels, strict=True):
            tick = {"x": position, "y": float(place), "text": text(label)}
            ticks.append(tick | {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)"})
    paths = np.column_stack([*heights, np.full(len(rows), np.nan)])  # NaN lifts the pen
    x = np.broadcast_to(np.arange(paths.shape[1]), paths.shape)
    names = ("worst quarter", "third quarter", "second quarter", "best quarter")
    traces = [
        line(name, x[part].ravel(), paths[part].ravel(), shade, width=1) | {"hoverinfo": "skip", "opacity": 0.7}
        for name, shade, part in zip(names, SHADES, np.array_split(np.arange(len(rows))[::-1], 4), strict=True)
    ]
    traces.append(line("rank 1", x[0], paths[0], COLOURS[1], width=3) | {"hoverinfo": "skip"})
    names_along = labelled("", [*results.varied, results.score_name(env)])
    across = names_along | {"showgrid": True, "gridcolor": INK, "range": [-0.2, len(heights) - 0.8]}
    title = (
        "Every setting"
        if len(rows) == len(table)
        else f"{len(rows)} of {len(table):,} settings: the best, and a spread of the rest"
    )
    return panel(title, traces, across, axis(visible=False, range=[-0.06, 1.06]), annotations=ticks, height=460)
