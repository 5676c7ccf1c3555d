"""A policy over observations: a map where they have two dimensions, and otherwise one greedy episode."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.figures.panels import COLOURS, Panel, axis, line, listed, panel, text
from analysis.wording import number

MOST_POINTS, MOST_TICKS = 2_000, 7
MOST_ACTIONS = 60  # beyond which their dots run together
NO_BOUND = 2**31 - 1


def _some_ticks(title: str, labels: list[str]) -> dict[str, Any]:
    """Return an axis that has the labels at 0, 1, 2 and so on, and shows a few of them."""
    places = np.unique(np.linspace(0, len(labels) - 1, MOST_TICKS).round().astype(int)).tolist()
    return axis(title, tickvals=places, ticktext=[text(labels[place]) for place in places], showgrid=False)


def _dimension_axis(dimension: Mapping[str, Any], values: Array) -> dict[str, Any]:
    if dimension["labels"]:
        return _some_ticks(dimension["name"], [dimension["labels"][int(value)] for value in values])
    return _some_ticks(dimension["name"], [number(value, 3) for value in values])


def _heat_map(cells: Array) -> dict[str, Any]:
    return {"type": "heatmap", "z": list(map(listed, cells)), "hovertemplate": "%{z:.4g}<extra></extra>"}


def _maps(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    actions = header["action_names"]
    across, up = header["dimensions"]
    x = _dimension_axis(across, picture["x"])
    y = _dimension_axis(up, picture["y"])
    bar: dict[str, Any] = {"thickness": 12, "outlinewidth": 0}
    smooth = {"colorscale": "Viridis", "reversescale": False, "colorbar": bar}
    ticks = {key: option for key, option in _some_ticks("", actions).items() if key.startswith("tick")}
    by_action = smooth | {"zmin": -0.5, "zmax": len(actions) - 0.5, "colorbar": bar | ticks}
    if len(actions) <= len(COLOURS):  # a flat band of colour for each action
        bands = []
        for action, colour in enumerate(COLOURS[: len(actions)]):
            bands += [[action / len(actions), colour], [(action + 1) / len(actions), colour]]
        by_action["colorscale"] = bands
    return [
        panel(f"{prefix}Winner's action, seed {seed}", [_heat_map(picture["chosen"]) | by_action], x, y),
        panel(f"{prefix}Its Q", [_heat_map(picture["values"]) | smooth], x, y),
    ]


def _episode(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    actions = picture["actions"][:MOST_POINTS]
    observations = picture["observations"][:MOST_POINTS]
    steps = np.arange(len(actions))
    lines = []
    for dimension, values, colour in zip(header["dimensions"], observations.T, COLOURS, strict=False):
        low, high = dimension["low"], dimension["high"]
        if max(abs(low), abs(high)) >= NO_BOUND:  # a network needs none
            low, high = values.min(), values.max()
        name = f"{dimension['name']}, {number(low, 3)} to {number(high, 3)}"
        if dimension["labels"]:
            name = f"{dimension['name']}, from the bottom: {', '.join(dimension['labels'][:MOST_TICKS])}"
            name += ", …" if len(dimension["labels"]) > MOST_TICKS else ""
        lines.append(line(name, steps, (values - low) / (high - low or 1), colour, width=1.5))
    title = f"{prefix}A greedy episode of seed {seed}, returning {number(picture['rewards'].sum())}"
    taken = line("", steps[:MOST_ACTIONS], actions[:MOST_ACTIONS], COLOURS[0], width=1) | {"mode": "lines+markers"}
    which = f"first {MOST_ACTIONS} actions" if len(actions) > MOST_ACTIONS else "actions"
    return [
        panel(title, lines, axis("step"), axis("share of the way between its bounds"), height=470),
        panel(f"{prefix}Its {which}", [taken], axis("step"), _some_ticks("action", header["action_names"]), height=470),
    ]


def observation_panels(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    """Draw whichever the picture holds: a map, or an episode."""
    if "chosen" in picture:
        return _maps(prefix, seed, header, picture)
    return _episode(prefix, seed, header, picture)
