"""What results mean: reading a results folder, statistics, figures and the report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.errors import ResultsError
    from analysis.export import export_csv, export_latex, export_onnx
    from analysis.figures import (
        plot_aggregate,
        plot_curves,
        plot_heat_map,
        plot_importance,
        plot_parallel_coordinates,
        plot_performance_profile,
        plot_policy,
        plot_probability_of_improvement,
        plot_response,
    )
    from analysis.policy import Policy
    from analysis.results import Results, load
    from analysis.statistics.aggregates import aggregate, performance_profile, probability_of_improvement, winner_scores
    from analysis.statistics.comparisons import compare_settings, compare_sweeps, interquartile_mean
    from analysis.statistics.effects import importance, response_curve, sensitivity
    from analysis.statistics.intervals import Interval

__all__ = [
    "Interval",
    "Policy",
    "Results",
    "ResultsError",
    "aggregate",
    "compare_settings",
    "compare_sweeps",
    "export_csv",
    "export_latex",
    "export_onnx",
    "importance",
    "interquartile_mean",
    "load",
    "performance_profile",
    "plot_aggregate",
    "plot_curves",
    "plot_heat_map",
    "plot_importance",
    "plot_parallel_coordinates",
    "plot_performance_profile",
    "plot_policy",
    "plot_probability_of_improvement",
    "plot_response",
    "probability_of_improvement",
    "response_curve",
    "sensitivity",
    "winner_scores",
]

_MODULES = (
    "errors",
    "policy",
    "statistics.intervals",
    "results",
    "statistics.comparisons",
    "statistics.effects",
    "statistics.aggregates",
    "export",
    "figures",
)


def __getattr__(name: str) -> Any:
    # Imported when first used, so that `qsweep check` does not wait for pandas.
    if name in __all__:
        modules = (vars(import_module(f"analysis.{module}")) for module in _MODULES)
        return next(module[name] for module in modules if name in module)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
