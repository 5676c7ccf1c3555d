"""Learning curves."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.conditions import without_conditions
from analysis.errors import ResultsError
from analysis.figures.panels import INK, MANY_COLOURS, Panel, axis, band, line, panel
from analysis.format import PHASES
from analysis.results import Results
from analysis.setting_names import group_name, setting_name
from analysis.statistics.intervals import half_width
from analysis.verdict import title_prefix
from analysis.wording import number

MOST_LINES = 16
MOST_POINTS = 500  # of a line. A longer curve is thinned
CURVES = ("greedy", "online", "length")
# A figure's title, and the quantity on its axis. The greedy curve's go by the score that the environment declares.
TRAINING_TITLES = {"online": ("While learning", "return of an episode"), "length": ("Episode length", "steps")}
GREEDY_TITLES = {
    "exact": ("The greedy policy, scored exactly", "expected return"),
    "sampled": ("The greedy policy, sampled", "mean return"),
    "long_run": ("The greedy policies, scored exactly", "reward a step in the long run"),
}
MARGIN = 0.06  # of the range of the scores, above and below them
WIDEST_BAND = 1  # in ranges of the scores. A band of two or three seeds may be so wide as to flatten the curves
FARTHEST_BELOW = 3  # in ranges of the scores. A random policy or a baseline that is further down is off the scale
BASELINE_DASHES = ("dashdot", "solid", "longdash", "longdashdot")


class Line(NamedTuple):
    name: str
    curves: pd.DataFrame  # one setting's rows of the table of curves, by the curve's name
    colour: str


def logged_curves(results: Results) -> list[str]:
    """Name the curves of what the sweep's learners log."""
    return [metric.curve for metric in results.declared.metrics.values() if metric.curve not in CURVES]


def algorithm_colour(results: Results, algorithm: str) -> str:
    """Return the algorithm's colour, which is the same in every figure."""
    return MANY_COLOURS[sorted(results.settings.algorithm.unique()).index(algorithm) % len(MANY_COLOURS)]


def featured_settings(results: Results, env: str, most: int = 5) -> dict[str, str]:
    """Return ids by label: each group's winner; or each algorithm's best, where there are several; or the best few."""
    groups = results.summary["groups"] if "group_by" in results.summary["sweep"] else ()
    won = [group for group in groups if group["best"] and group["group"].get("env", env) == env]
    if won:
        labels = [without_conditions(results.summary, group["group"]) for group in won[:MOST_LINES]]
        return {group_name(label): group["best"]["setting"] for label, group in zip(labels, won, strict=False)}
    table = results.setting_scores(env)
    rows = table.drop_duplicates("algorithm") if "algorithm" in results.varied else table.head(most)
    return labelled_settings(results, rows.setting.tolist())


def _rows_of(results: Results, settings: Sequence[str]) -> pd.DataFrame:
    """Return a row with the parameters of each of these settings, by its id."""
    table = results.settings
    return table[table.setting.isin(settings)].drop_duplicates("setting").set_index("setting")


def labelled_settings(results: Results, settings: Sequence[str]) -> dict[str, str]:
    """Return the ids by labels that tell them apart."""
    rows = _rows_of(results, settings)
    names = [setting_name(results, rows.loc[setting]) for setting in settings]
    by_label = {}
    for name, setting in zip(names, settings, strict=True):
        # Sampled values may differ only in digits that are not shown.
        label = f"{name} ({setting[:8]})" if names.count(name) > 1 else name
        by_label[label] = setting
    return by_label


def latest_curves(results: Results, settings: Sequence[str], env: str) -> pd.DataFrame:
    """Return curves from the latest phase that has all these settings, so that they compare on the same seeds."""
    curves = results.rows_of("curves", settings, env)
    for phase in reversed(PHASES):
        if set(curves.setting[curves.phase == phase]) == set(settings):
            return curves[curves.phase == phase].set_index(["env", "setting", "curve"])
    raise ResultsError(f"not all of these settings were tried in {env}.")


def curves_in(curves: pd.DataFrame, env: str, setting: str) -> pd.DataFrame:
    """Return one setting's rows of `latest_curves` in one environment, by the curve's name."""
    return curves.xs(env, level="env").xs(setting, level="setting")


def with_band(row: Any) -> tuple[Array, Array, Array, Array]:
    """Return a curve's x, its mean, and the ends of its 95% interval."""
    mean = np.asarray(row["mean"], np.float64)
    half = half_width(np.asarray(row["std"], np.float64), np.asarray(row["count"]))
    return np.asarray(row["x"]), mean, mean - half, mean + half


def budget_unit(results: Results) -> str:
    return "steps" if "steps" in results.summary["sweep"] else "episodes"


class Level(NamedTuple):
    """A known score, which is drawn as a horizontal line."""

    label: str
    value: float
    dash: str
    is_on_scale: bool = True


@dataclass(frozen=True)
class Chart:
    """Some settings in one environment of `results`, of which any learning curve can be drawn."""

    results: Results
    env: str
    lines: Sequence[Line]
    prefix: str = ""  # of each title
    suffix: str = ""

    @classmethod
    def of(cls, results: Results, env: str, settings: Mapping[str, str] | None = None) -> "Chart":
        """Read the curves of `settings`, which are ids by label, and by default the featured ones."""
        settings = settings or featured_settings(results, env)
        ids = list(settings.values())
        curves = latest_curves(results, ids, env)
        lines = []
        for (name, setting), colour in zip(settings.items(), _colours(results, ids), strict=False):
            lines.append(Line(name, curves_in(curves, env, setting), colour))
        return cls(results, env, lines, title_prefix(results, env), f" ({curves.phase.iloc[0]} seeds)")

    def panel(self, curve: str) -> Panel:
        traces: list[dict[str, Any]] = []
        settled: list[float] = []
        band_ends: list[float] = []
        end = 0
        has_dots = False
        for name, curves, colour in self.lines:
            row = curves.loc[curve]
            stride = math.ceil(len(row["x"]) / MOST_POINTS)
            x, mean, low, high = (values[::stride] for values in with_band(row))
            mode = "lines+markers" if len(x) < 3 else "lines"
            traces.append(band(name, x, low, high, colour))
            traces.append(line(name, x, mean, colour) | {"connectgaps": True, "mode": mode})
            # The first episodes can be hundreds of times worse than the rest, and would flatten it.
            first_settled = 0 if curve == "greedy" else len(x) // 10
            settled += [score for score in mean[first_settled:] if np.isfinite(score)]
            band_ends += [score for score in (*low[first_settled:], *high[first_settled:]) if np.isfinite(score)]
            end = max(end, x[-1])
            has_dots = has_dots or len(x) < 3

        bottom, top = min(settled, default=0), max(settled, default=1)
        for level in self._levels(curve, bottom, top):
            traces.append(line(level.label, [0, end], [level.value] * 2, INK, dash=level.dash, width=1))
            if level.is_on_scale:
                bottom, top = min(bottom, level.value), max(top, level.value)
        reach = WIDEST_BAND * (top - bottom)
        bottom = max(min([bottom, *band_ends]), bottom - reach)
        top = min(max([top, *band_ends]), top + reach)
        margin = MARGIN * (top - bottom) or 0.5

        if curve == "greedy":
            title, quantity = GREEDY_TITLES[self.results.declared.environments[self.env].score]
        else:
            title, quantity = TRAINING_TITLES.get(curve, (f"What the learner logs, {curve}", "mean between points"))
        across = axis(budget_unit(self.results), range=[0, float(end * (1 + MARGIN)) if has_dots else int(end)])
        up = axis(quantity, range=[float(bottom - margin), float(top + margin)])
        return panel(self.prefix + title + self.suffix, traces, across, up, height=470)

    def _levels(self, curve: str, bottom: float, top: float) -> list[Level]:
        """Return the known scores that belong on a curve whose own run from `bottom` to `top`."""
        references = self.results.declared.environments[self.env].references
        described = self.results.summary["environments"][self.results.environments.index(self.env)]
        levels = []
        if "benchmarks" in references and curve == "greedy":
            competition, cooperation = described["benchmarks"]
            levels.append(Level(f"competition {number(competition)}", competition, "dot"))
            levels.append(Level(f"cooperation {number(cooperation)}", cooperation, "dash"))
        # Online returns are undiscounted, and are of the environment that agents train in.
        is_online_alike = described["eval_gamma"] == 1 and not described.get("is_trained_elsewhere")
        if not (curve == "greedy" or (curve == "online" and is_online_alike)):
            return levels
        best = top
        if "optimum" in references:
            best = described["optimal_return"]
            bottom, top = min(bottom, best), max(top, best)
            levels.append(Level(f"optimum {number(best)}", best, "dash"))
        others = []
        if "random" in references:
            others.append(("random policy", described["random_return"], "dot"))
        for (name, baseline), dash in zip(described.get("baselines", {}).items(), cycle(BASELINE_DASHES)):
            others.append((f"baseline {name}", baseline["mean"], dash))
        for name, score, dash in others:
            is_near = best - score <= FARTHEST_BELOW * (top - bottom) or score >= 0
            remark = "" if is_near else ", off the scale"
            levels.append(Level(f"{name} {number(score)}{remark}", score, dash, is_near))
        return levels


def _colours(results: Results, settings: list[str]) -> Iterable[str]:
    """Return a colour for each setting: its algorithm's, unless two have the same algorithm."""
    algorithms = _rows_of(results, settings).algorithm[settings]
    if algorithms.is_unique:
        return [algorithm_colour(results, algorithm) for algorithm in algorithms]
    return cycle(MANY_COLOURS)


def has_points(drawn: Panel) -> bool:
    """Say whether a curve has anything to draw. Where no episode ever ends, there are no returns or lengths."""
    return any(trace.get("connectgaps") and any(y is not None for y in trace["y"]) for trace in drawn["data"])
