"""The report's figures, as Plotly figures for notebooks. `env` picks one environment of several."""

from typing import Any

from analysis.errors import ResultsError
from analysis.figures import curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.results import Results


def _figure(panel: Panel) -> Any:
    from plotly import graph_objects

    return graph_objects.Figure(panel, layout_template="none")


def plot_curves(results: Results, curve: str = "greedy", *, env: str | None = None) -> Any:
    """The `greedy`, `online` or `length` curves of the best settings, with 95% bands."""
    if curve not in curves.TITLES:
        raise ResultsError(f"curve is {curve!r}, but must be one of {', '.join(curves.TITLES)}.")
    return _figure(curves.curve_panels(results)[results.environment(env) or results.environments[0], curve])


def plot_heat_map(results: Results, x: str, y: str, *, env: str | None = None) -> Any:
    return _figure(parameters.heat_map_panel(results, results.parameter(x), results.parameter(y), env))


def plot_response(results: Results, parameter: str, *, env: str | None = None) -> Any:
    return _figure(parameters.response_panel(results, parameter, env))


def plot_importance(results: Results, *, env: str | None = None) -> Any:
    return _figure(parameters.importance_panel(results, env))


def plot_parallel_coordinates(results: Results, *, env: str | None = None) -> Any:
    return _figure(parameters.parallel_panel(results, env))


def plot_policy(results: Results, *, optimal: bool = False, env: str | None = None) -> Any:
    """A grid world's arrows over its values: the winner's, or the optimal ones."""
    name = results.environment(env) or results.environments[0]
    if not (both := policies.policy_panels(results, results.environments.index(name))):
        raise ResultsError(f"a policy is drawn for the winner in a grid world of up to {policies.MOST_CELLS:,} cells.")
    return _figure(both[optimal])
