"""Figures that compare algorithms over several environments."""

from itertools import cycle

import pandas as pd

from analysis.figures.curves import algorithm_colour
from analysis.figures.panels import COLOURS, INK, Panel, axis, band, line, panel, text
from analysis.results import Results
from analysis.statistics import resampling
from analysis.statistics.suite import Suite

TITLES = {"median": "Median", "iqm": "Interquartile mean", "mean": "Mean", "optimality_gap": "Optimality gap"}
FRAME_HEIGHT, ROW_HEIGHT = 130, 34  # in pixels
MARGIN = 0.06  # of the range of the intervals, on each side of them


def colours_of(results: Results, suite: Suite) -> dict[str, str]:
    """Return a colour for each name: its `algorithm`'s in the other figures, if that tells them apart."""
    rules = [algorithm.label.get("algorithm") for algorithm in suite.algorithms]
    if None in rules or len(set(rules)) < len(rules):
        return dict(zip(suite.scores, cycle(COLOURS), strict=False))
    return {name: algorithm_colour(results, str(rule)) for name, rule in zip(suite.scores, rules, strict=True)}


def leader(suite: Suite) -> str:
    """Name the algorithm with the highest interquartile mean."""
    means = {
        name: float(resampling.estimate(resampling.interquartile_mean(scores), suite.seeds))
        for name, scores in suite.scores.items()
    }
    return max(means, key=means.__getitem__)


def _intervals_panel(title: str, quantity: str, rows: pd.DataFrame, colours: dict[str, str]) -> Panel:
    """Draw each row as a bar from `low` to `high` with a dot at its estimate. The first is at the top."""
    heights = list(range(len(rows)))[::-1]
    traces = []
    for height, (name, estimate, low, high) in zip(heights, rows.itertuples(), strict=True):
        bar = line(name, [low, high], [height, height], colours[name], width=9) | {"opacity": 0.4}
        dot = line(name, [estimate], [height], colours[name]) | {"mode": "markers", "marker": {"size": 9}}
        traces += [trace | {"showlegend": False, "hoverinfo": "x+name"} for trace in (bar, dot)]
    names = axis(tickvals=heights, ticktext=list(map(text, rows.index)), showgrid=False, range=[-0.6, len(rows) - 0.4])
    lowest, highest = float(rows.min(axis=None)), float(rows.max(axis=None))
    margin = MARGIN * (highest - lowest) or 0.5
    values = axis(quantity, range=[lowest - margin, highest + margin])
    return panel(title, traces, values, names, height=FRAME_HEIGHT + ROW_HEIGHT * len(rows))


def aggregate_panel(aggregates: pd.DataFrame, statistic: str, score: str, colours: dict[str, str]) -> Panel:
    quantity = f"shortfall of {score} from 1 (less is better)" if statistic == "optimality_gap" else score
    return _intervals_panel(TITLES[statistic], quantity, aggregates.xs(statistic, level="statistic"), colours)


def improvement_panel(chances: pd.DataFrame, first: str, colours: dict[str, str]) -> Panel:
    drawn = _intervals_panel("Probability of improvement", f"chance that {first} does better", chances, colours)
    layout = drawn["layout"]
    layout["xaxis"]["range"] = [-0.02, 1.02]
    drawn["data"].insert(0, line("", [0.5, 0.5], layout["yaxis"]["range"], INK, dash="dot", width=1))
    return drawn


def profile_panel(profiles: pd.DataFrame, score: str, colours: dict[str, str]) -> Panel:
    traces = []
    for name, colour in colours.items():
        rows = profiles.loc[name]
        mode = "lines+markers" if len(rows) < 3 else "lines"
        traces.append(band(name, rows.index, rows.low, rows.high, colour))
        traces.append(line(name, rows.index, rows.estimate, colour) | {"mode": mode})
    shares = axis("share of agents that score more", range=[-0.02, 1.02])
    return panel("Performance profile", traces, axis(score), shares, height=470)
