"""Learning curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.figures.panels import COLOURS, INK, Panel, axis, band, line, panel
from analysis.format import PHASES
from analysis.results import Results
from analysis.statistics.intervals import half_width
from analysis.verdict import group_name, setting_name
from analysis.wording import number

MOST_LINES = 16
TITLES = {
    "greedy": ("The greedy policy, scored exactly", "expected return"),
    "online": ("While learning", "return of an episode"),
    "length": ("Episode length", "steps"),
}


class Line(NamedTuple):
    name: str
    row: Any  # of `curves`
    colour: str


def algorithm_colour(results: Results, algorithm: str) -> str:
    """The same in every figure."""
    return COLOURS[sorted(results.settings.algorithm.unique()).index(algorithm) % len(COLOURS)]


def featured_settings(results: Results, env: str, most: int = 5) -> dict[str, str]:
    """Their ids, by label: each group's winner; or each algorithm's best, where there are several; or the best few."""
    if groups := [each for each in results.summary.get("groups", ()) if each["best"]]:
        here = [each for each in groups if each["group"].get("env", env) == env][:MOST_LINES]
        if named := {group_name(each["group"]): each["best"]["setting"] for each in here}:
            return named
    table = results.setting_scores()
    rows = table.drop_duplicates("algorithm") if "algorithm" in results.varied else table.head(most)
    return labelled_settings(results, rows.setting.tolist())


def labelled_settings(results: Results, settings: Sequence[str]) -> dict[str, str]:
    table = results.setting_scores()
    rows = table[table.setting.isin(settings)].set_index("setting")
    names = [setting_name(results, rows.loc[each]) for each in settings]
    # Sampled values may differ only in digits that are not shown.
    return {name + f" ({each[:8]})" * (names.count(name) > 1): each for name, each in zip(names, settings, strict=True)}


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
    kind: str, rows: Sequence[Line], environment: dict[str, Any], unit: str, prefix: str = "", suffix: str = ""
) -> Panel:
    traces, settled, end = [], [], 0
    for name, row, colour in rows:
        x, mean, low, high = (each[:: -(-len(row["x"]) // 500)] for each in with_band(row))
        drawn = line(name, x, mean, colour) | {"connectgaps": True, "mode": "lines+markers" if len(x) < 3 else "lines"}
        traces += [band(name, x, low, high, colour), drawn]
        settled += [each for each in mean[len(x) // 10 * (kind != "greedy") :] if np.isfinite(each)]
        end = max(end, x[-1])
    low, high = (min(settled), max(settled)) if settled else (0, 1)
    # Online returns are undiscounted, so a discounted optimum says nothing of them.
    if environment.get("kind") == "game":
        benchmarks = environment["benchmarks"] if kind == "greedy" and not environment["ends"] else None
        for name, level, dash in zip(("competition", "cooperation"), benchmarks or (), ("dot", "dash"), strict=False):
            low, high = min(low, level), max(high, level)
            traces.append(line(f"{name} {number(level)}", [0, end], [level] * 2, INK, dash=dash, width=1))
    elif kind == "greedy" or (kind == "online" and environment["eval_gamma"] == 1):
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
    if kind == "greedy" and environment.get("ends") is False:
        title, quantity = "The greedy policies, scored exactly", "reward a step in the long run"
    y = axis(quantity, range=[float(low - margin), float(high + margin)])
    return panel(prefix + title + suffix, traces, axis(unit, range=[0, int(end)]), y, height=470)


def budget_unit(results: Results) -> str:
    return "steps" if "steps" in results.summary["sweep"] else "episodes"


def curve_panels(results: Results, env: str, settings: Mapping[str, str] | None = None) -> dict[str, Panel]:
    """By curve. `settings` are ids by label, and by default the featured ones."""
    settings = settings or featured_settings(results, env)
    curves, table = latest_curves(results, list(settings.values())), results.setting_scores()
    algorithms = table[table.setting.isin(settings.values())].set_index("setting").algorithm[list(settings.values())]
    colours = [algorithm_colour(results, each) for each in algorithms] if algorithms.is_unique else cycle(COLOURS)
    labelled = list(zip(settings.items(), colours, strict=False))
    environment = results.summary["environments"][results.environments.index(env)]
    titles = f"{env}: " * (len(results.environments) > 1), f" ({curves.phase.iloc[0]} seeds)"
    return {
        kind: curve_panel(
            kind,
            [Line(name, curves.loc[env, setting, kind], colour) for (name, setting), colour in labelled],
            environment,
            budget_unit(results),
            *titles,
        )
        for kind in TITLES
    }


def has_points(drawn: Panel) -> bool:
    """Where no episode ever ends, there are no returns or lengths of episodes to draw."""
    return any(trace.get("connectgaps") and any(y is not None for y in trace["y"]) for trace in drawn["data"])
