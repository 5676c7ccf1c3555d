"""Algorithms compared over several environments, as in rliable (Agarwal et al., 2021)."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.results import Results
from analysis.statistics import resampling
from analysis.statistics.comparisons import TOO_FEW
from analysis.statistics.intervals import Interval
from analysis.statistics.resampling import AGGREGATES, Statistic
from analysis.statistics.suite import Suite

COLUMNS = ["estimate", "low", "high"]
THRESHOLDS = 81  # of a profile, by default
FARTHEST = 2  # beyond the quartiles that a profile reaches, in their distance or in 1 if that is more
MARGIN = 0.04  # of the range of the scores, on each side of a profile
FEWEST_RESAMPLES, MOST_RESAMPLES = 100, 100_000


def whole_suite(results: Results, groups: Any, envs: Any, ranks_only: bool = False) -> Suite:
    """Read the scores for a public function, which leaves out no algorithm unless it is told to."""
    suite = Suite.of(results, groups, envs, ranks_only)
    if suite.faults:
        raise ResultsError(f"{'; '.join(suite.faults)}. Compare other groups, or choose the environments with envs.")
    for caveat in suite.caveats:
        warnings.warn(caveat, stacklevel=3)
    return suite


def _bootstrap(suite: Suite, statistics: Sequence[Statistic], resamples: int | None) -> list[Interval]:
    is_allowed = isinstance(resamples, int | np.integer) and FEWEST_RESAMPLES <= resamples <= MOST_RESAMPLES
    if resamples is not None and not is_allowed:
        allowed = f"a whole number from {FEWEST_RESAMPLES} to {MOST_RESAMPLES:,}"
        raise ResultsError(f"resamples is {resamples!r}, but must be {allowed}.")
    if suite.seeds < 2:
        raise ResultsError(TOO_FEW)
    return resampling.bootstrap(statistics, suite.seeds, resamples)


def aggregates_of(suite: Suite, resamples: int | None = None) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([list(suite.scores), list(AGGREGATES)], names=["group", "statistic"])
    statistics = [AGGREGATES[statistic](suite.scores[name]) for name, statistic in index]
    return pd.DataFrame(np.array(_bootstrap(suite, statistics, resamples)), index, COLUMNS)


def _spanning_thresholds(suite: Suite) -> Array:
    """Return thresholds that span the scores, but for far tails that would flatten the rest."""
    scores = np.stack(list(suite.scores.values()))
    quartiles = np.percentile(scores, [25, 75], axis=(1, 2))  # of each algorithm
    lower, upper = quartiles.min(), quartiles.max()
    reach = FARTHEST * max(upper - lower, 1)
    near = scores[(lower - reach <= scores) & (scores <= upper + reach)]
    margin = MARGIN * np.ptp(near) or 0.5
    return np.linspace(near.min() - margin, near.max() + margin, THRESHOLDS)


def _checked_thresholds(given: Any) -> Array:
    refusal = ResultsError(f"thresholds is {given!r}, but must be a list of finite numbers.")
    try:
        thresholds = np.atleast_1d(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        raise refusal from None
    if thresholds.ndim > 1 or not thresholds.size or not np.isfinite(thresholds).all():
        raise refusal
    return np.unique(thresholds)


def profiles_of(suite: Suite, thresholds: Any = None, resamples: int | None = None) -> pd.DataFrame:
    thresholds = _spanning_thresholds(suite) if thresholds is None else _checked_thresholds(thresholds)
    statistics = [resampling.shares_above(scores, thresholds) for scores in suite.scores.values()]
    rows = np.vstack([np.column_stack(profile) for profile in _bootstrap(suite, statistics, resamples)])
    index = pd.MultiIndex.from_product([list(suite.scores), thresholds], names=["group", "threshold"])
    return pd.DataFrame(rows, index, COLUMNS)


def improvements_of(suite: Suite, first: str, others: Sequence[str], resamples: int | None = None) -> pd.DataFrame:
    statistics = [resampling.improvement(suite.scores[first], suite.scores[other]) for other in others]
    return pd.DataFrame(np.array(_bootstrap(suite, statistics, resamples)), others, COLUMNS)


def winner_scores(results: Results, *, groups: Any = None, envs: Any = None) -> dict[str, pd.DataFrame]:
    """Give the scaled scores that `aggregate`, `performance_profile` and `probability_of_improvement` work on.

    Args:
        results: A complete sweep of several environments.
        groups: Some groups, each without its environment, as {"algorithm": "sarsa"} or just "sarsa". By default all.
        envs: Some environments' names. By default all that carry weight.

    Returns:
        For each group's name, its winner's scores on the seeds that measured it, with a row for each seed and a column
        for each environment. As arrays, these are what rliable takes.

    Example:
        >>> winner_scores(grouped)["epsilon=1"].shape
        (16, 2)
    """
    suite = whole_suite(results, groups, envs)
    seeds = pd.RangeIndex(suite.seeds, name="seed")
    return {name: pd.DataFrame(scores, seeds, suite.environments) for name, scores in suite.scores.items()}


def aggregate(results: Results, *, groups: Any = None, envs: Any = None, resamples: int | None = None) -> pd.DataFrame:
    """Sum up each group's scaled scores over the environments, with 95% bootstrap intervals.

    Args:
        results: A complete sweep of several environments.
        groups, envs: As for `winner_scores`.
        resamples: How many the bootstrap draws. By default 2,000, or 1,000 with over 1,024 seeds.

    Returns:
        `estimate`, `low` and `high`, by `group` and `statistic`. The statistics are the `median` of the environments'
        means, the interquartile mean `iqm`, the `mean`, and the `optimality_gap`, which is the mean shortfall from 1.

    Example:
        >>> aggregate(grouped).loc["epsilon=1"].index.tolist()
        ['median', 'iqm', 'mean', 'optimality_gap']
    """
    return aggregates_of(whole_suite(results, groups, envs), resamples)


def performance_profile(
    results: Results, thresholds: Any = None, *, groups: Any = None, envs: Any = None, resamples: int | None = None
) -> pd.DataFrame:
    """Give the share of each group's agents, over all environments, whose scaled score is above each threshold.

    Args:
        results: A complete sweep of several environments.
        thresholds: Scaled scores. By default 81, which span all but the far outliers.
        groups, envs: As for `winner_scores`.
        resamples: How many the bootstrap draws. By default 2,000, or 1,000 with over 1,024 seeds.

    Returns:
        The share as `estimate`, by `group` and `threshold`, with each one's own 95% interval from `low` to `high`.

    Example:
        >>> performance_profile(grouped, [-1000, 1000]).loc["epsilon=1"].estimate.tolist()
        [1.0, 0.0]
    """
    return profiles_of(whole_suite(results, groups, envs), thresholds, resamples)


def probability_of_improvement(
    results: Results, first: Any, second: Any, *, envs: Any = None, resamples: int | None = None
) -> Interval:
    """Give the chance that an agent of one group beats an agent of another, in an environment picked at random.

    Args:
        results: A complete sweep with `group_by`. One environment is enough.
        first, second: Groups without their environment, as {"algorithm": "sarsa"} or just "sarsa".
        envs: Some environments' names. By default all that carry weight.
        resamples: How many the bootstrap draws. By default 2,000, or 1,000 with over 1,024 seeds.

    Returns:
        The chance that `first` is better, with a 95% bootstrap interval. A tie counts as half.

    Example:
        >>> probability_of_improvement(grouped, {"epsilon": 1}, {"epsilon": 1}).mean
        0.5
    """
    suite = whole_suite(results, [first, second], envs, ranks_only=True)
    names = list(suite.scores)  # only one, if a group is compared with itself
    return Interval(*improvements_of(suite, names[0], names[-1:], resamples).iloc[0].tolist())
