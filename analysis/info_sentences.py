"""What the verdict says of the metrics that come from a simulator's `info`."""

from collections.abc import Mapping
from typing import Any

from analysis.results import Results
from analysis.wording import number

INFO_PREFIX = "info_"


def info_metrics(results: Results) -> list[str]:
    return [name for name in results.declared.metrics if name.startswith(INFO_PREFIX)]


def ranking_info(summary: Mapping[str, Any]) -> str | None:
    """Name the metric of `info` that ranks the sweep, if one does. It also tunes baselines and picks the policy."""
    metric = summary["sweep"]["metric"]
    return metric if metric.startswith(INFO_PREFIX) else None


def gain_headings(summary: Mapping[str, Any]) -> dict[str, str]:
    """Return what a table calls each kind of gain over a baseline, by its key in a winner's scores."""
    if metric := ranking_info(summary):
        return {"metric_gains": f"{metric} gain", "gains": "return gain"}
    return {"gains": "gain"}


def info_words(results: Results, best: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    """Set the winner's means beside each baseline's. It is empty where nothing of `info` is measured."""
    names = info_metrics(results)
    if not names:
        return ""
    agents = results.rows_of("agents", [best["setting"]], environment["name"])
    means = agents[agents.phase == best["phase"]][names].mean()
    parts = []
    for name in names:
        baselines = environment["baselines"].items()
        others = [f"{baseline} {number(scores[name]['mean'])}" for baseline, scores in baselines if name in scores]
        parts.append(f"{name} {number(means[name])}" + (f" ({', '.join(others)})" if others else ""))
    return ", ".join(parts)
