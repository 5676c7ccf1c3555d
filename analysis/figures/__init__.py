"""The report's figures, as Plotly figures for notebooks. `env` picks one environment of several."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.errors import ResultsError
from analysis.figures import algorithms, curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.own_bests import scaled_name
from analysis.results import Results
from analysis.statistics.aggregates import aggregates_of, improvements_of, profiles_of, whole_suite
from analysis.statistics.suite import find_algorithm


def _figure(panel: Panel) -> Any:
    from plotly import graph_objects

    return graph_objects.Figure(panel, layout_template="none")


def plot_curves(
    results: Results, curve: str = "greedy", *, env: str | None = None, settings: Sequence[Any] | None = None
) -> Any:
    """Draw some settings' learning curves with 95% bands, from the latest phase that has them all.

    Args:
        results: A complete sweep.
        curve: "greedy", "online" or "length"; or "log_NAME" for what a learner logs.
        env: One environment of several. By default the first.
        settings: Each is the beginning of an id, or parameter values, which stand for the best setting that has them.
            By default each group's winner, each algorithm's best, or the best five.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_curves(results, "online").layout.title.text
        'While learning (confirm seeds)'
    """
    known = [*curves.CURVES, *curves.logged_curves(results)]
    if curve not in known:
        raise ResultsError(f"curve is {curve!r}, but must be one of {', '.join(known)}.")
    if settings is None:
        settings = []
    elif isinstance(settings, str | Mapping):
        settings = [settings]
    name = results.environment(env) or results.environments[0]
    ids = dict.fromkeys(results.find(choice, name)[0] for choice in settings)
    chosen = curves.labelled_settings(results, list(ids))
    return _figure(curves.Chart.of(results, name, chosen).panel(curve))


def plot_heat_map(results: Results, x: str, y: str, *, env: str | None = None) -> Any:
    """Draw the score in the search over two hyperparameters.

    Args:
        results: A complete sweep.
        x, y: Their names.
        env: One environment of several. By default the scaled score over all.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_heat_map(results, "alpha", "epsilon").layout.title.text
        'greedy_return'
    """
    return _figure(parameters.heat_map_panel(results, results.parameter(x), results.parameter(y), env))


def plot_response(results: Results, parameter: str, *, env: str | None = None) -> Any:
    """Draw `response_curve` with 95% bands, and a line for each algorithm where there are several.

    Args:
        results: A complete sweep.
        parameter: The hyperparameter's name.
        env: One environment of several. By default the scaled score over all.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_response(results, "alpha").layout.title.text
        'Response to alpha'
    """
    return _figure(parameters.response_panel(results, parameter, env))


def plot_importance(results: Results, *, env: str | None = None) -> Any:
    """Draw `importance` as bars.

    Args:
        results: A complete sweep.
        env: One environment of several. By default the scaled score over all.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_importance(results).layout.title.text
        'Importance'
    """
    return _figure(parameters.importance_panel(results, env))


def plot_parallel_coordinates(results: Results, *, env: str | None = None) -> Any:
    """Draw each setting as a line through its hyperparameters to its score.

    Args:
        results: A complete sweep.
        env: One environment of several. By default the scaled score over all.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_parallel_coordinates(results).layout.title.text
        'Every setting'
    """
    return _figure(parameters.parallel_panel(results, env))


def plot_policy(results: Results, *, optimal: bool = False, env: str | None = None) -> Any:
    """Draw a grid world's policy as arrows over its values, or a simulator's as a map or one greedy episode.

    Args:
        results: A complete sweep.
        optimal: Draw the optimal policy, in place of the winner's best.
        env: One environment of several. By default the first.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_policy(results, optimal=True).layout.title.text
        'Optimal policy and return'
    """
    name = results.environment(env) or results.environments[0]
    declared = results.declared.environments[name]
    if declared.policy_figure is None:
        raise ResultsError(f"{name} is a {declared.noun}, which has no one policy to draw.")
    if optimal and not declared.has_optimum:
        raise ResultsError(f"{name} is a {declared.noun}, whose optimal policy is not known.")
    panels = policies.policy_panels(results, results.environments.index(name))
    if not panels:
        raise ResultsError(f"a policy is drawn for the winner in a grid world of up to {policies.MOST_CELLS:,} cells.")
    return _figure(panels[1] if optimal else panels[0])


def plot_aggregate(
    results: Results, statistic: str = "iqm", *, groups: Any = None, envs: Any = None, resamples: int | None = None
) -> Any:
    """Draw one statistic of `aggregate` for each group, with its 95% interval.

    Args:
        results: A complete sweep of several environments.
        statistic: "median", "iqm", "mean" or "optimality_gap".
        groups, envs, resamples: As for `aggregate`.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_aggregate(grouped).layout.title.text
        'Interquartile mean'
    """
    if statistic not in algorithms.TITLES:
        raise ResultsError(f"statistic is {statistic!r}, but must be one of {', '.join(algorithms.TITLES)}.")
    suite = whole_suite(results, groups, envs)
    colours = algorithms.colours_of(results, suite)
    aggregates = aggregates_of(suite, resamples)
    return _figure(algorithms.aggregate_panel(aggregates, statistic, scaled_name(results), colours))


def plot_performance_profile(
    results: Results, thresholds: Any = None, *, groups: Any = None, envs: Any = None, resamples: int | None = None
) -> Any:
    """Draw `performance_profile`, with a line and a 95% band for each group.

    Args:
        results: A complete sweep of several environments.
        thresholds, groups, envs, resamples: As for `performance_profile`.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_performance_profile(grouped).layout.title.text
        'Performance profile'
    """
    suite = whole_suite(results, groups, envs)
    profiles = profiles_of(suite, thresholds, resamples)
    return _figure(algorithms.profile_panel(profiles, scaled_name(results), algorithms.colours_of(results, suite)))


def plot_probability_of_improvement(
    results: Results, first: Any = None, *, groups: Any = None, envs: Any = None, resamples: int | None = None
) -> Any:
    """Draw one group's `probability_of_improvement` over each of the others, with its 95% interval.

    Args:
        results: A complete sweep with `group_by`.
        first: That group, which is one of `groups`. By default the one with the highest interquartile mean.
        groups, envs, resamples: As for `aggregate`.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_probability_of_improvement(grouped, {"epsilon": 1}).layout.xaxis.title.text
        'chance that epsilon=1 does better'
    """
    suite = whole_suite(results, groups, envs, ranks_only=True)
    if len(suite.algorithms) < 2:
        raise ResultsError("a probability of improvement needs two groups, such as group_by: algorithm makes.")
    name = algorithms.leader(suite) if first is None else find_algorithm(suite.algorithms, first).name
    chances = improvements_of(suite, name, [other for other in suite.scores if other != name], resamples)
    return _figure(algorithms.improvement_panel(chances, name, algorithms.colours_of(results, suite)))
