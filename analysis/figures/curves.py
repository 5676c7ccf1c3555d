"""Learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.figures.panels import COLOURS, INK, Panel, axis, band, line, panel
from analysis.format import PHASES
from analysis.results import Results
from analysis.statistics.intervals import half_width
from analysis.verdict import setting_name
from analysis.wording import number

TITLES = {
    "greedy": ("The greedy policy, scored exactly", "expected return"),
    "online": ("While learning", "return of an episode"),
    "length": ("Episode length", "steps"),
}
Labelled = Sequence[tuple[str, Any]]  # names, each with a row of `curves`


def featured_settings(results: Results, most: int = 5) -> pd.DataFrame:
    """The best few; or each algorithm's best, where there are several."""
    table = results.setting_scores()
    return table.drop_duplicates("algorithm") if "algorithm" in results.varied else table.head(most)


def latest_curves(results: Results, settings: Sequence[str]) -> pd.DataFrame:
    """Curves from the latest phase that has all these settings, so that they are compared on the same seeds."""
    curves = results.rows_of("curves", settings)
    phase = next(each for each in reversed(PHASES) if set(curves.setting[curves.phase == each]) == set(settings))
    return curves[curves.phase == phase].set_index(["env", "setting", "curve"])


def with_band(row: Any) -> tuple[Any, Any, Any, Any]:
    """x, the mean, and the ends of its 95% interval."""
    mean = np.asarray(row["mean"], np.float64)
    half = half_width(np.asarray(row["std"], np.float64), np.asarray(row["count"]))
    return np.asarray(row["x"]), mean, mean - half, mean + half


def curve_panel(
    kind: str, rows: Labelled, environment: dict[str, Any], unit: str, prefix: str = "", suffix: str = ""
) -> Panel:
    traces, settled, end = [], [], 0
    for index, (name, row) in enumerate(rows):
        x, mean, low, high = (each[:: -(-len(row["x"]) // 500)] for each in with_band(row))
        colour = COLOURS[index % len(COLOURS)]
        drawn = line(name, x, mean, colour) | {"connectgaps": True, "mode": "lines+markers" if len(x) < 3 else "lines"}
        traces += [band(name, x, low, high, colour), drawn]
        settled += [each for each in mean[len(x) // 10 * (kind != "greedy") :] if np.isfinite(each)]
        end = max(end, x[-1])
    low, high = (min(settled), max(settled)) if settled else (0, 1)
    # Online returns are undiscounted, so a discounted optimum says nothing of them.
    if kind == "greedy" or (kind == "online" and environment["eval_gamma"] == 1):
        optimum, chance = environment["optimal_return"], environment["random_return"]
        if optimum is not None:
            low, high = min(low, optimum), max(high, optimum)
            traces.append(line(f"optimum {number(optimum)}", [0, end], [optimum] * 2, INK, dash="dash", width=1))
        near = (high if optimum is None else optimum) - chance <= 3 * (high - low) or chance >= 0
        low, high = (min(low, chance), max(high, chance)) if near else (low, high)
        label = f"random policy {number(chance)}" + ", off the scale" * (not near)
        traces.append(line(label, [0, end], [chance] * 2, INK, dash="dot", width=1))
    # The first episodes can be hundreds of times worse than the rest, and would flatten it.
    margin = 0.06 * (high - low) or 0.5
    title, quantity = TITLES[kind]
    if kind == "greedy" and environment.get("eval_episodes"):
        title, quantity = "The greedy policy, sampled", "mean return"
    y = axis(quantity, range=[float(low - margin), float(high + margin)])
    return panel(prefix + title + suffix, traces, axis(unit, range=[0, int(end)]), y, height=470)


def budget_unit(results: Results) -> str:
    return "steps" if "steps" in results.summary["sweep"] else "episodes"


def curve_panels(results: Results) -> dict[tuple[str, str], Panel]:
    """By environment and curve."""
    featured = featured_settings(results).to_dict("records")
    curves, panels = latest_curves(results, [row["setting"] for row in featured]), {}
    for environment in results.summary["environments"]:
        env = environment["name"]
        for kind in TITLES:
            rows = [(setting_name(results, row), curves.loc[env, row["setting"], kind]) for row in featured]
            prefix = f"{env}: " * (len(results.environments) > 1)
            panels[env, kind] = curve_panel(
                kind, rows, environment, budget_unit(results), prefix, f" ({curves.phase.iloc[0]} seeds)"
            )
    return panels
