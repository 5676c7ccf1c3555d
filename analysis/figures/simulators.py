"""A simulator's policy: a map where its observation has two dimensions, and otherwise one greedy episode."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.figures.panels import COLOURS, Panel, axis, line, listed, panel, text
from analysis.statistics.intervals import Array
from analysis.wording import number

MOST_POINTS, MOST_TICKS = 2_000, 7
NO_BOUND = 2**31 - 1


def _some_ticks(title: str, labels: list[str]) -> dict[str, Any]:
    """An axis with these at 0, 1, 2, ..."""
    at = np.unique(np.linspace(0, len(labels) - 1, MOST_TICKS).round().astype(int)).tolist()
    return axis(title, tickvals=at, ticktext=[text(labels[each]) for each in at], showgrid=False)


def _maps(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    actions = header["action_names"]
    x, y = (
        _some_ticks(
            each["name"], [each["labels"][int(at)] if each["labels"] else number(at, 3) for at in picture[name]]
        )
        for each, name in zip(header["dimensions"], "xy", strict=True)
    )
    chosen, values = (
        {"type": "heatmap", "z": list(map(listed, picture[name])), "hovertemplate": "%{z:.4g}<extra></extra>"}
        for name in ("chosen", "values")
    )
    bar: dict[str, Any] = {"thickness": 12, "outlinewidth": 0}
    smooth = {"colorscale": "Viridis", "reversescale": False, "colorbar": bar}
    ticks = {key: each for key, each in _some_ticks("", actions).items() if key.startswith("tick")}
    by_action = smooth | {"zmin": -0.5, "zmax": len(actions) - 0.5, "colorbar": bar | ticks}
    if len(actions) <= len(COLOURS):
        by_action["colorscale"] = [
            [(at + end) / len(actions), COLOURS[at]] for at in range(len(actions)) for end in (0, 1)
        ]
    return [
        panel(f"{prefix}Winner's action, seed {seed}", [chosen | by_action], x, y),
        panel(f"{prefix}Its Q", [values | smooth], x, y),
    ]


def _episode(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    actions, lines = picture["actions"][:MOST_POINTS], []
    steps = np.arange(len(actions))
    for each, values, colour in zip(
        header["dimensions"], picture["observations"][:MOST_POINTS].T, COLOURS, strict=False
    ):
        low, high = each["low"], each["high"]
        if max(abs(low), abs(high)) >= NO_BOUND:  # a network needs none
            low, high = values.min(), values.max()
        name = f"{each['name']}, {number(low, 3)} to {number(high, 3)}"
        lines.append(line(name, steps, (values - low) / (high - low or 1), colour, width=1.5))
    title = f"{prefix}A greedy episode of seed {seed}, returning {number(picture['rewards'].sum())}"
    taken = line("", steps, actions, COLOURS[0]) | {"mode": "markers"}
    return [
        panel(title, lines, axis("step"), axis("share of the way between its bounds"), height=470),
        panel(f"{prefix}Its actions", [taken], axis("step"), _some_ticks("action", header["action_names"]), height=470),
    ]


def simulator_panels(prefix: str, seed: int, header: Mapping[str, Any], picture: Mapping[str, Array]) -> list[Panel]:
    return (_maps if "chosen" in picture else _episode)(prefix, seed, header, picture)
