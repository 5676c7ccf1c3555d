"""Differences, with bootstrap intervals.

Settings that share a seed are not independent, so whole seeds are resampled.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.format import PHASES
from analysis.results import Results
from analysis.statistics.intervals import Interval
from analysis.statistics.tasks import task_differences

Choice = str | Mapping[str, Any]
TOO_FEW = "an interval needs at least two seeds with a score."
MOST_DRAWN = 2**22  # resampled scores that are held at once


def _bootstrap(samples: tuple[Array, ...], statistic: Callable[..., Any]) -> Interval:
    from scipy import stats

    if min(map(len, samples)) < 2:
        raise ResultsError(TOO_FEW)
    batch = max(1, MOST_DRAWN // max(map(len, samples)))
    low, high = stats.bootstrap(samples, statistic, method="percentile", batch=batch, rng=0).confidence_interval
    return Interval(float(statistic(*samples, axis=-1)), float(low), float(high))


def _difference(first: pd.Series, second: pd.Series, paired: bool) -> Interval:
    """Return the difference of their means.

    Where `paired`, the seeds that both have are resampled together, and the rest apart.
    """
    first, second = first.dropna(), second.dropna()
    if min(len(first), len(second)) < 2:
        raise ResultsError(TOO_FEW)
    left, right = first / len(first), -second / len(second)  # what each seed adds to the difference
    shared = left.index.intersection(right.index) if paired else left.index[:0]
    parts = [part.to_numpy() for part in (left[shared] + right[shared], left.drop(shared), right.drop(shared))]
    fixed = sum(part.sum() for part in parts if len(part) == 1)
    samples = tuple(part for part in parts if len(part) > 1)
    if not samples:
        raise ResultsError(TOO_FEW)
    return _bootstrap(samples, lambda *drawn, axis: fixed + sum(sample.sum(axis) for sample in drawn))


class Measured(NamedTuple):
    """A winner in one environment."""

    results: Results
    best: Mapping[str, Any]
    env: str

    def scores(self, metric: str) -> pd.Series:
        """Return its scores by seed, on the seeds that measured it."""
        setting = self.best["setting"]
        return self.results.scores(self.best["phase"], metric=metric, env=self.env, settings=[setting]).loc[setting]

    @property
    def streams(self) -> tuple[int, str]:
        """What picks its random streams. Two winners with the same share the luck of each seed."""
        return self.results.summary["sweep"]["random_seed"], self.best["phase"]


def measured_difference(first: Measured, second: Measured, metric: str) -> Interval:
    """Give the first winner's mean minus the second's. Their sweeps must have the same task."""
    first_scores, second_scores = first.scores(metric), second.scores(metric)
    if differences := task_differences(first.results, second.results, (first.env, second.env), metric):
        raise ResultsError(f"these sweeps differ in their {', '.join(differences)}, so their scores do not compare.")
    return _difference(first_scores, second_scores, paired=first.streams == second.streams)


def _best_in(results: Results, settings: list[str], env: str | None) -> str:
    """Return the setting that scored best in one environment: of those whose agents all have a score, if any."""
    rows = results.setting_scores(env)
    rows = rows[rows.setting.isin(settings)].assign(lacking=rows.undefined > 0)
    return rows.sort_values(["lacking", "mean"], ascending=[True, not results.more_is_better(env)]).setting.iloc[0]


def compare_settings(
    results: Results,
    first: Choice,
    second: Choice,
    *,
    metric: str | None = None,
    env: str | None = None,
    best: bool = False,
) -> Interval:
    """Compare two settings, or two groups of them, on the seeds that they share in the latest phase that has them all.

    Args:
        results: A complete sweep.
        first: A setting's id, or parameter values, which stand for the mean over the settings that have them.
        second: The same.
        metric: By default the one that ranked the sweep.
        env: One environment of several. By default the scaled score over all.
        best: Take only the best of the settings that have those values: the highest ranked, or with `env` the one
            that scored best there in the search. It warns if the seeds compared are the ones that chose them.

    Returns:
        `first` minus `second`, with a 95% bootstrap interval.

    Example:
        >>> compare_settings(results, {"epsilon": 1.0}, {"epsilon": 0.1}, metric="online_return").high < 0
        True
    """
    sides = [results.find(first, env), results.find(second, env)]
    choosing_phases = set()
    if best:
        share_a_ranking = len(results.environments) > 1 and not results.conditions
        in_one_of_several = results.environment(env) is not None and share_a_ranking
        if any(len(side) > 1 for side in sides):
            choosing_phases = {"search"} if in_one_of_several else {"search", "confirm"}
        sides = [[_best_in(results, side, env) if in_one_of_several else side[0]] for side in sides]
    for phase in reversed(PHASES):
        scores = results.scores(phase, metric=metric, env=env, settings=[*sides[0], *sides[1]])
        if all(setting in scores.index for side in sides for setting in side):
            break
    if phase in choosing_phases:
        warnings.warn(
            f"these settings are compared on the {phase} seeds that chose them, which flatters the one chosen from "
            "more. For fresh seeds, run each in a sweep of its own and use compare_sweeps.",
            stacklevel=2,
        )
    # A seed counts only where every setting has it, or halving's survivors would weigh more.
    left, right = (scores.loc[side].mean(skipna=False) for side in sides)
    shared = left.notna() & right.notna()
    return _difference(left[shared], right[shared], paired=True)


def compare_sweeps(
    first: Results,
    second: Results,
    *,
    metric: str | None = None,
    env: str | tuple[str, str] | None = None,
    group: Any = None,
) -> Interval:
    """Compare two sweeps' winners, each on the seeds that measured it. Seeds that they share are paired.

    Args:
        first: A complete sweep.
        second: Another, on the same environment, scored the same way.
        metric: By default the one that ranked `first`.
        env: Of several environments, one's name, or its name in each sweep. With `group_by: env`, its own winner is
            the one compared.
        group: Compare that group's winners: its values, as {"algorithm": "sarsa"}, or just "sarsa".

    Returns:
        The winner of `first` minus the winner of `second`, with a 95% bootstrap interval.

    Example:
        >>> compare_sweeps(results, results).mean
        0.0
    """
    envs = env if isinstance(env, tuple) else (env, env)
    winners = []
    for results, given in zip((first, second), envs, strict=True):
        name = results.environment(given)
        if name is None:
            raise ResultsError(
                f"scaled scores do not compare across sweeps. Give env: {', '.join(results.environments)}."
            )
        best = results.winner(name, group)
        if best is None:
            raise ResultsError(f"the sweep in {results.folder} has no winner.")
        winners.append(Measured(results, best, name))
    return measured_difference(winners[0], winners[1], metric or first.summary["sweep"]["metric"])


def interquartile_mean(scores: Any) -> Interval:
    """Take the mean of the middle half of some scores (Agarwal et al., 2021).

    Args:
        scores: One score for each seed. NaN is left out.

    Returns:
        That mean, with a 95% bootstrap interval.

    Example:
        >>> interquartile_mean([1, 2, 3, 100]).mean
        2.5
    """
    from scipy import stats

    values = np.asarray(scores, np.float64).squeeze()
    if values.ndim > 1:
        raise ResultsError(f"scores has shape {values.shape}, but must be one score for each seed.")
    return _bootstrap((values[~np.isnan(values)],), partial(stats.trim_mean, proportiontocut=0.25))
