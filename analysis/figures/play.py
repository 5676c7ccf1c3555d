"""Figures of one setting's games."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.figures.panels import COLOURS, Panel, axis, band, line, panel
from analysis.wording import counted

BINS = 25


def distribution_panel(prefix: str, metric: str, scores: Array) -> Panel:
    scores = scores[np.isfinite(scores)].astype(np.float64)
    counts, edges = np.histogram(scores.round(6), BINS)
    # The outline of a histogram has two corners at each edge.
    x = np.repeat(edges, 2)
    shares = np.concatenate([[0], np.repeat(counts / max(len(scores), 1), 2), [0]])
    traces = [line("", x, shares, COLOURS[0]), band("", x, np.zeros_like(shares), shares, COLOURS[0])]
    return panel(
        f"{prefix}Distribution over {counted(len(scores), 'game')}", traces, axis(metric), axis("share of the games")
    )


def deviation_panel(prefix: str, environment: Mapping[str, Any], mean_actions: Array) -> Panel:
    """Draw how play answers one deviation. `mean_actions` is [period, player], from the period before it."""
    periods = np.arange(len(mean_actions)) - 1
    traces = []
    for player, (actions, colour) in enumerate(zip(mean_actions.T, COLOURS, strict=False), 1):
        name = "player 1, who deviates" if player == 1 else f"player {player}"
        traces.append(line(name, periods, actions, colour) | {"mode": "lines+markers"})
    quantity = "mean action" if environment["actions_are_numbers"] else "mean of the action's number, from 0"
    return panel(f"{prefix}After one deviation", traces, axis("periods since"), axis(quantity))
