"""A grid world's policies, drawn as arrows over their values."""

import numpy as np

from analysis.arrays import Array
from analysis.figures.panels import INK, Panel, axis, listed, panel
from analysis.format import StoredEnvironment

ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}
BLUES = [[0, "#f7fbff"], [1, "#6baed6"]]


def _label(letter: str, arrows: Array, chosen: Array, is_live: bool) -> str:
    """Return the text of one cell. `chosen` says of each action whether the policy takes it there."""
    if not is_live:
        return letter.replace("F", "")
    actions = "?" if chosen.all() else "".join(arrows[chosen])
    return f"S {actions}" if letter == "S" else actions


def _panel(title: str, stored: StoredEnvironment, values: Array, chosen: Array) -> Panel:
    """Draw one policy. `chosen` is [state, action]."""
    grid = stored.grid or []
    height, width = len(grid), len(grid[0])
    arrows = np.array([ARROWS[name] for name in stored.action_names or ()])
    live = stored.optimal_policy >= 0
    labels = [
        _label(letter, arrows, row, is_live) for letter, row, is_live in zip("".join(grid), chosen, live, strict=True)
    ]
    heat = {
        "type": "heatmap",
        "z": [listed(row) for row in np.where(live, values, np.nan).reshape(height, width)],
        "colorscale": BLUES,
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{z:.4g}<extra></extra>",
    }
    rows, columns = np.divmod(np.arange(height * width), width)
    marks = {
        "type": "scatter",
        "mode": "text",
        "x": columns.tolist(),
        "y": rows.tolist(),
        "text": labels,
        "textfont": {"size": int(np.clip(200 / max(height, width), 6, 22)), "color": INK},
        "hoverinfo": "skip",
    }
    return panel(
        title,
        [heat, marks],
        axis(visible=False, range=[-0.5, width - 0.5], constrain="domain"),
        axis(visible=False, range=[height - 0.5, -0.5], scaleanchor="x", constrain="domain"),
        plot_bgcolor="#d0d0d0",
        height=int(np.clip(100 + 450 * height / width, 230, 430)),
        margin={"l": 4, "r": 4, "t": 45, "b": 10},
        meta={"columns": width},  # by which the page fits the letters to the cells
    )


def grid_panels(prefix: str, seed: int, stored: StoredEnvironment, q: Array) -> list[Panel]:
    """Draw the policy of one agent's Q-table, and then the optimal policy."""
    values = q.max(axis=1)
    greedy = q == values[:, None]
    # The first of any that tie is taken. Where all do, they are all kept, which is drawn as a question mark.
    greedy &= (greedy.cumsum(axis=1) == 1) | greedy.all(axis=1, keepdims=True)
    optimal = np.eye(len(ARROWS), dtype=bool)[stored.optimal_policy]
    return [
        _panel(f"{prefix}Winner's policy and Q, seed {seed}", stored, values, greedy),
        _panel(f"{prefix}Optimal policy and return", stored, stored.optimal_values, optimal),
    ]
