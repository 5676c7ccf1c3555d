"""The winner's policy. A grid world's is drawn as arrows over its values."""

import numpy as np

from analysis.figures.panels import INK, Panel, axis, listed, panel
from analysis.figures.simulators import simulator_panels
from analysis.format import Folder, StoredEnvironment, WinnerTables, read_environment, read_header, reading_outputs
from analysis.results import Results
from analysis.statistics.intervals import Array
from analysis.winners import reviewed_own_winner, scores_in

ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}
MOST_CELLS = 2500
BLUES = [[0, "#f7fbff"], [1, "#6baed6"]]


def _panel(title: str, stored: StoredEnvironment, values: Array, chosen: Array) -> Panel:
    """`chosen` is [state, action]."""
    grid, arrows = stored.grid or [], np.array([ARROWS[name] for name in stored.action_names or ()])
    height, width, live = len(grid), len(grid[0]), stored.optimal_policy >= 0
    labels = [
        "S " * (letter == "S") + ("".join(arrows[row]) if not row.all() else "?") if stands else letter.replace("F", "")
        for letter, row, stands in zip("".join(grid), chosen, live, strict=True)
    ]
    heat: Panel = {
        "type": "heatmap",
        "z": [listed(row) for row in np.where(live, values, np.nan).reshape(height, width)],
    }
    heat |= {"colorscale": BLUES, "xgap": 1, "ygap": 1, "colorbar": {"thickness": 12, "outlinewidth": 0}}
    rows, columns = np.divmod(np.arange(height * width), width)
    marks = {"type": "scatter", "mode": "text", "x": columns.tolist(), "y": rows.tolist(), "text": labels}
    marks |= {"textfont": {"size": int(np.clip(200 / max(height, width), 6, 22)), "color": INK}, "hoverinfo": "skip"}
    x = axis(visible=False, range=[-0.5, width - 0.5], constrain="domain")
    y = axis(visible=False, range=[height - 0.5, -0.5], scaleanchor="x", constrain="domain")
    size = int(np.clip(100 + 450 * height / width, 230, 430))
    return panel(
        title,
        [heat | {"hovertemplate": "%{z:.4g}<extra></extra>"}, marks],
        x,
        y,
        plot_bgcolor="#d0d0d0",
        height=size,
        margin={"l": 4, "r": 4, "t": 45, "b": 10},
        meta={"columns": width},  # by which the page fits the letters to the cells
    )


def policy_panels(results: Results, index: int) -> list[Panel]:
    """The winner's, and then a grid's optimal one; or none, for a table that is not a grid small enough to draw."""
    states = results.summary["environments"][index]["states"]
    best = reviewed_own_winner(results, index)
    if not best or results.is_game or (states or 0) > MOST_CELLS:
        return []
    folder, prefix = Folder(results.folder), f"{results.environments[index]}: " * (len(results.environments) > 1)
    seed = scores_in(best, results.environments[index]).get("policy", {}).get("seed", 0)
    with reading_outputs():
        winner = WinnerTables.read(results.source(folder.winner_tables(index)))
        if states is None:
            return simulator_panels(prefix, seed, read_header(folder.environment(index)), winner.picture)
        stored = read_environment(folder.environment(index))
    if stored.grid is None:
        return []
    q = winner.q[seed]
    values = q.max(axis=1)
    greedy = q == values[:, None]
    greedy &= (greedy.cumsum(axis=1) == 1) | greedy.all(axis=1, keepdims=True)
    return [
        _panel(f"{prefix}Winner's policy and Q, seed {seed}", stored, values, greedy),
        _panel(
            f"{prefix}Optimal policy and return",
            stored,
            stored.optimal_values,
            np.eye(4, dtype=bool)[stored.optimal_policy],
        ),
    ]
