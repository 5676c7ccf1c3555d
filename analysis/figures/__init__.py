"""The report's figures, as Plotly figures for notebooks. `env` picks one environment of several."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.errors import ResultsError
from analysis.figures import curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.results import Results


def _figure(panel: Panel) -> Any:
    from plotly import graph_objects

    return graph_objects.Figure(panel, layout_template="none")


def plot_curves(
    results: Results, curve: str = "greedy", *, env: str | None = None, settings: Sequence[Any] | None = None
) -> Any:
    """Draw some settings' learning curves with 95% bands, from the latest phase that has them all.

    Args:
        results: A complete sweep.
        curve: "greedy", "online" or "length".
        env: One environment of several. By default the first.
        settings: Each is the beginning of an id, or parameter values, which stand for the best setting that has them.
            By default each group's winner, each algorithm's best, or the best five.

    Returns:
        A Plotly figure.

    Example:
        >>> plot_curves(results, "online").layout.title.text
        'While learning (confirm seeds)'
    """
    if curve not in curves.CURVES:
        raise ResultsError(f"curve is {curve!r}, but must be one of {', '.join(curves.CURVES)}.")
    if settings is None:
        settings = []
    elif isinstance(settings, str | Mapping):
        settings = [settings]
    ids = dict.fromkeys(results.find(choice)[0] for choice in settings)
    chosen = curves.labelled_settings(results, list(ids))
    name = results.environment(env) or results.environments[0]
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
