"""Figures of score against hyperparameters."""

import numpy as np
import pandas as pd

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


def heat_map_panel(results: Results, across: str, up: str, env: str | None = None) -> Panel:
    table, better = whole_scores(results, env), results.more_is_better(env)
    # A game's map is its result, so a grid keeps every cell.
    counts = table[up].nunique(), table[across].nunique()
    is_whole = results.is_game and max(counts) <= MOST_MAP_CELLS and counts[0] * counts[1] <= len(table)
    groups = table["mean"].groupby([table[name] if is_whole else levels(table[name]) for name in (up, across)])
    # The best of hundreds is mostly luck, so crowded cells show their mean.
    crowd = groups.size().mean()
    is_mean = crowd > 30 or (results.is_game and crowd > 1)
    cells = (groups.mean() if is_mean else groups.max() if better else groups.min()).unstack()
    low, high = main_range(cells.to_numpy().ravel(), better)
    if results.is_game and cells.min(axis=None) < cells.max(axis=None):
        low, high = float(cells.min(axis=None)), float(cells.max(axis=None))
    trace = {
        "type": "heatmap",
        "z": [listed(row) for row in cells.to_numpy()],
        "zmin": low,
        "zmax": high,
        "colorscale": "Viridis",
        "reversescale": not better,
        **dict.fromkeys(("xgap", "ygap"), int(max(cells.shape) <= 32)),
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{z:.4g}<extra></extra>",
    }
    title = ("Mean " if is_mean else "Best " if crowd > 1 else "") + results.score_name(env)
    return panel(title, [trace], labelled(across, cells.columns), labelled(up, cells.index))


def response_panel(results: Results, name: str, env: str | None = None) -> Panel:
    """A line for each algorithm, where there are several; else the best and the mean over the other parameters."""
    table, better = whole_scores(results, env), results.more_is_better(env)
    by = "algorithm" if "algorithm" in results.varied and name != "algorithm" else None
    curve = response_curve(results, name, by=by, env=env)
    values = sorted(curve[name].unique())
    is_numeric = pd.api.types.is_numeric_dtype(curve[name])
    curve["x"] = curve[name] if is_numeric else curve[name].map(values.index)
    keys, single = [by, name] if by else [name], curve.settings.max() == 1
    # The band is that of the best setting at each value.
    ranked = table.assign(**{key: levels(table[key]) for key in keys}).sort_values("mean", ascending=not better)
    curve = curve.merge(ranked.drop_duplicates(keys)[[*keys, "low", "high"]], on=keys, how="left")
    traces, bands = [], []
    for label, part in curve.groupby(by) if by else [("" if single else "best", curve)]:
        colour = algorithm_colour(results, label) if by else INK if "algorithm" in results.varied else COLOURS[0]
        traces.append(line(label, part.x, part.best, colour))
        if is_numeric:
            bands.append(band(label, part.x, part.low, part.high, colour))
        else:
            bands += [
                line("", [x, x], [low, high], colour) for x, low, high in zip(part.x, part.low, part.high, strict=True)
            ]
    if not by and not single:
        traces.append(line("mean", curve.x, curve["mean"], "#999999" if "algorithm" in results.varied else COLOURS[1]))
    for trace in traces:
        trace |= {"mode": "lines+markers" if is_numeric else "markers", "marker": {"size": 6 if is_numeric else 12}}
    x = labelled(name, values) | {"range": [-0.5, len(values) - 0.5]}
    if is_numeric:
        x = logarithmic_axis(name, values[0], values[-1]) if is_logarithmic(values) else axis(name)
    shown = [each for trace in traces for each in trace["y"] if each is not None]
    low, high = main_range(shown, better)
    near = [
        each for trace in bands for each in trace["y"] if each is not None and 2 * low - high < each < 2 * high - low
    ]
    low, high = min([low, *near]), max([high, *near])
    y = axis(results.score_name(env), range=[low - 0.06 * (high - low), high + 0.06 * (high - low)])
    return panel(f"Response to {name}" + ", at the best of the rest" * bool(by and not single), traces + bands, x, y)


def importance_panel(results: Results, env: str | None = None) -> Panel:
    shares = importance(results, env=env)[::-1]
    bars = {"type": "bar", "orientation": "h", "x": listed(shares), "y": list(range(len(shares))), "width": 0.6}
    bars |= {"marker": {"color": COLOURS[0]}, "hovertemplate": "%{x:.0%}<extra></extra>"}
    return panel(
        "Importance", [bars], axis("share of the variance explained alone", range=[0, 1]), labelled("", shares.index)
    )


def parallel_panel(results: Results, env: str | None = None, most: int = 240) -> Panel:
    """Drawn as plain lines: Plotly's own parallel coordinates need WebGL."""
    table, better = results.setting_scores(env).dropna(subset="mean"), results.more_is_better(env)
    if table.empty:
        raise ResultsError(f"no setting in {results.folder} has a score to draw.")
    spread = np.linspace(0, len(table) - 1, min(most, len(table))).round().astype(int)
    rows, heights, ticks = table.iloc[np.union1d(spread, np.arange(min(10, len(table))))], [], []
    for position, name in enumerate([*results.varied, "mean"]):
        values = np.sort(table[name].dropna().unique())
        if name == "mean":
            low, high = main_range(rows[name], better)
            marks = np.linspace(low, high, 5)
            heights.append(np.clip((rows[name].to_numpy() - low) / (high - low), -0.03, 1.03))
            places = np.linspace(0, 1, 5)
        else:
            # By rank among the values tried, which suits any scale.
            last = max(1, len(values) - 1)
            chosen = np.unique(
                np.linspace(0, len(values) - 1, len(values) if len(values) <= 8 else 5).round().astype(int)
            )
            marks, places = values[chosen], chosen / last
            ranks = pd.Index(values).get_indexer(rows[name])
            heights.append(np.where(ranks < 0, np.nan, ranks / last))
        ticks += [
            {
                "x": position,
                "y": float(place),
                "text": text(number(mark, 3) if name == "mean" else parameter_value(mark)),
                "showarrow": False,
                "bgcolor": "rgba(255,255,255,0.85)",
            }
            for place, mark in zip(places, marks, strict=True)
        ]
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
