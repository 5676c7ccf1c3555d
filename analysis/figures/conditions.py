"""Figures over a sweep's conditions: the winners' scores, and the winners' hyperparameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from analysis.conditions import condition_value, condition_words, listed_environment, without_conditions
from analysis.figures.panels import (
    COLOURS,
    INK,
    Panel,
    axis,
    band,
    is_logarithmic,
    labelled,
    line,
    logarithmic_axis,
    panel,
)
from analysis.results import Results
from analysis.setting_names import group_name

MOST_FACETS = 12  # figures of scores
MOST_TICKS = 10  # of an axis that shows each of its numbers
DASHES = ("dot", "dashdot", "longdash")  # of the baselines

Described = Mapping[str, Any]  # an entry of the summary's `environments`


class Facet(NamedTuple):
    """The conditions that differ only in what is drawn across."""

    name: str
    environments: list[Described]
    x: list[float]


class Layout(NamedTuple):
    """How the conditions are spread over a figure."""

    across: dict[str, Any]  # the axis
    is_numeric: bool
    facets: list[Facet]


def _numeric_axis(title: str, values: Sequence[float]) -> dict[str, Any]:
    if is_logarithmic(values):
        return logarithmic_axis(title, values[0], values[-1])
    if len(values) > MOST_TICKS:
        return axis(title)
    return axis(title, tickvals=list(values), ticktext=[f"{value:.4g}" for value in values])


def _side_by_side(title: str, labels: Sequence[str]) -> dict[str, Any]:
    return labelled(title, labels) | {"range": [-0.5, len(labels) - 0.5]}


def layout_of(results: Results) -> Layout:
    """Put the condition with the most values across. Conditions that are not a whole grid are listed side by side."""
    environments = results.summary["environments"]
    distinct = {}
    for name in results.conditions:
        values = [environment["conditions"][name] for environment in environments]
        distinct[name] = {condition_value(value): value for value in values}
    listed = listed_environment(results.summary, len(environments) - 1) + 1
    if listed * math.prod(map(len, distinct.values())) != len(environments):
        labels = [env["name"] if listed > 1 else condition_words(env["conditions"]) for env in environments]
        facet = Facet("", environments, list(range(len(environments))))
        return Layout(_side_by_side("", [label or "the default" for label in labels]), False, [facet])

    across = max(distinct, key=lambda name: len(distinct[name]))
    is_numeric = all(type(value) in (int, float) for value in distinct[across].values())
    places = distinct[across] if is_numeric else {label: place for place, label in enumerate(distinct[across])}
    members: dict[tuple[int, str], list[tuple[float, Described]]] = {}
    for index, environment in enumerate(environments):
        values = environment["conditions"]
        others = {name: value for name, value in values.items() if name != across and len(distinct[name]) > 1}
        key = listed_environment(results.summary, index), condition_words(others)
        members.setdefault(key, []).append((places[condition_value(values[across])], environment))
    facets = []
    for (place, words), points in members.items():
        points.sort(key=lambda point: point[0])
        name = f"env {place + 1} {words}".strip() if listed > 1 else words
        facets.append(Facet(name, [environment for _, environment in points], [x for x, _ in points]))
    if is_numeric:
        return Layout(_numeric_axis(across, sorted(places.values())), True, facets)
    return Layout(_side_by_side(across, list(places)), False, facets)


def _winners(results: Results, facet: Facet) -> dict[str, list[Mapping[str, Any] | None]]:
    """Return the winners along a facet, by the name of their line: each group's, or else each condition's own."""
    names = [environment["name"] for environment in facet.environments]
    by_line: dict[str, dict[str, Mapping[str, Any] | None]] = {}
    for group in results.summary["groups"]:
        label = without_conditions(results.summary, group["group"])
        env = label.pop("env")
        if env in names:
            by_line.setdefault(group_name(label) or "its winner", {})[env] = group["best"]
    return {name: [winners.get(env) for env in names] for name, winners in by_line.items()}


def _marked(trace: dict[str, Any], is_numeric: bool) -> dict[str, Any]:
    """Give a line markers. Where the conditions have no order, nothing joins them."""
    return trace | {"mode": "lines+markers" if is_numeric else "markers", "marker": {"size": 6 if is_numeric else 10}}


def _known_returns(facet: Facet, is_numeric: bool) -> Iterator[dict[str, Any]]:
    """Draw the optimum and each baseline. Among conditions with no order, each is a short level line."""
    returns = [("optimum", "dash", [environment["optimal_return"] for environment in facet.environments])]
    for name, dash in zip(facet.environments[0]["baselines"], cycle(DASHES), strict=False):
        returns.append((name, dash, [environment["baselines"][name]["mean"] for environment in facet.environments]))
    for name, dash, values in returns:
        x = np.array(facet.x, float)
        y = np.array(values, float)
        if np.isnan(y).all():
            continue
        if not is_numeric or len(x) == 1:
            x = (x[:, None] + [-0.3, 0.3, np.nan]).ravel()  # NaN lifts the pen
            y = np.repeat(y, 3)
        yield line(name, x, y, INK, dash=dash, width=1.5)


def score_panels(results: Results) -> list[Panel]:
    """Draw the winners' scores against the conditions, with their intervals, the optimum and the baselines."""
    layout = layout_of(results)
    metric = results.summary["sweep"]["metric"]
    panels = []
    for facet in layout.facets[:MOST_FACETS]:
        traces = []
        for (name, winners), colour in zip(_winners(results, facet).items(), cycle(COLOURS), strict=False):
            mean, low, high = (
                np.array([best and best[end] for best in winners], float) for end in ("mean", "low", "high")
            )
            if layout.is_numeric and len(facet.x) > 1:
                traces.append(band(name, facet.x, low, high, colour))
            else:
                traces += [line("", [x, x], ends, colour) for x, *ends in zip(facet.x, low, high, strict=True)]
            traces.append(_marked(line(name, facet.x, mean, colour), layout.is_numeric))
        if metric == "greedy_return":
            traces += _known_returns(facet, layout.is_numeric)
        title = f"The winners at {facet.name}" if facet.name else "The winner of each condition"
        panels.append(panel(title, traces, layout.across, axis(metric)))
    return panels


def best_value_panel(results: Results, name: str) -> Panel:
    """Draw the value of one hyperparameter in each condition's winner."""
    layout = layout_of(results)
    tried = np.sort(results.settings[name].dropna().unique()).tolist()
    is_number = not isinstance(tried[0], str)
    traces = []
    for facet, colour in zip(layout.facets, COLOURS, strict=False):
        heights = []
        for environment in facet.environments:
            best = results.winner(environment["name"])
            value = best["parameters"].get(name) if best else None
            heights.append(value if is_number or value is None else tried.index(value))
        traces.append(_marked(line(facet.name, facet.x, heights, colour), layout.is_numeric))
    up = _numeric_axis(name, tried) if is_number else _side_by_side(name, tried)
    if is_number:  # the axis spans all that was tried, so that a winner at its edge shows
        traces.append(
            line("", [layout.facets[0].x[0]] * 2, [tried[0], tried[-1]], INK, width=0) | {"hoverinfo": "skip"}
        )
    return panel(f"The best {name}", traces, layout.across, up)
