"""What each hyperparameter does to the score, from the settings' means in the search."""

import numpy as np
import pandas as pd

from analysis.errors import ResultsError
from analysis.results import Results
from analysis.statistics.ranking import Scale

MOST_LEVELS = 16


def levels(column: pd.Series, most: int = MOST_LEVELS) -> pd.Series:
    """Return the values; or, where there are many, the median of each one's bin. Bins hold equal numbers."""
    distinct = column.nunique()
    if not pd.api.types.is_numeric_dtype(column) or distinct <= most or (distinct <= 2 * most <= column.count() // 2):
        return column
    bins = pd.qcut(column, max(2, min(most, int(np.sqrt(column.count())))), labels=False, duplicates="drop")
    return column.groupby(bins).transform("median")


def whole_scores(results: Results, env: str | None = None) -> pd.DataFrame:
    """Return `setting_scores`, blank where an agent has no score, since the others' mean flatters the setting."""
    table = results.setting_scores(env)
    lacking = results.settings[results.settings.undefined > 0]
    if env:
        lacking = lacking[lacking.env == env]
    is_whole = ~table.setting.isin(lacking.setting)
    if not is_whole.any():
        return table
    return table.assign(**{end: table[end].where(is_whole) for end in ("mean", "low", "high")})


def response_curve(results: Results, parameter: str, *, by: str | None = None, env: str | None = None) -> pd.DataFrame:
    """Show how the score in the search changes with one hyperparameter.

    Args:
        results: A complete sweep.
        parameter: Its name. Many values are put in bins.
        by: Another hyperparameter, for a curve at each of its values.
        env: One environment of several. By default the scaled score over all.

    Returns:
        A row for each value: how many `settings` have it, their `mean` score, and the `best`.

    Example:
        >>> response_curve(results, "alpha").settings.tolist()
        [2, 2]
    """
    table = whole_scores(results, env)
    names = [by, parameter] if by else [parameter]
    groups = table["mean"].groupby([levels(table[results.parameter(name)]) for name in names])
    return groups.agg(settings="count", mean="mean", best="max" if results.more_is_better(env) else "min").reset_index()


def importance(results: Results, *, env: str | None = None) -> pd.Series:
    """Find the share of the variance among settings that each hyperparameter explains alone.

    It is the R² of a one-way analysis of variance over the settings that use the parameter. It is adjusted for chance
    where the values were sampled or binned.

    Args:
        results: A complete sweep.
        env: One environment of several. By default the scaled score over all.

    Returns:
        The shares by name, largest first.

    Example:
        >>> sorted(importance(results).index)
        ['alpha', 'epsilon']
    """
    table = whole_scores(results, env).dropna(subset="mean")
    total = table["mean"].var(ddof=0) * len(table)
    sampled = results.summary["sweep"]["method"] != "grid" and len(results.varied) > 1
    shares = {}
    for name in results.varied:
        using = table.dropna(subset=name)
        # A value that only one setting has would explain that setting's score entirely.
        most = min(MOST_LEVELS, len(using) // 2) if sampled and using[name].is_unique else MOST_LEVELS
        binned = levels(using[name], most)
        groups = binned.nunique()
        scores = using["mean"]
        fitted = scores.groupby(binned).transform("mean")
        explained = ((fitted - scores.mean()) ** 2).sum()
        left = ((scores - fitted) ** 2).sum()
        if sampled or not binned.equals(using[name]):
            explained -= left * (groups - 1) / (len(using) - groups) if len(using) > groups else np.nan
        shares[name] = np.maximum(0.0, explained / total) if total > 0 else 0.0
    return pd.Series(shares, name="importance", dtype=float).sort_values(ascending=False)


def sensitivity(results: Results) -> float:
    """Find what tuning for each environment gains over one setting for all (Adkins et al., 2024).

    Args:
        results: A complete sweep over several environments.

    Returns:
        The mean of the best scaled score in each environment, minus the best single setting's mean.

    Example:
        >>> sensitivity(several) >= 0
        True
    """
    if len(results.environments) < 2:
        raise ResultsError("sensitivity needs a sweep over several environments.")
    columns = {}
    for environment in results.summary["environments"]:
        scale = Scale(*environment["scale"])
        if scale.has_weight:
            table = whole_scores(results, environment["name"])
            columns[environment["name"]] = pd.Series(scale.apply(table["mean"].to_numpy()), table.setting)
    scaled = pd.DataFrame(columns)
    return 0.0 if scaled.empty else float(scaled.max().mean() - scaled.mean(axis=1, skipna=False).max())
