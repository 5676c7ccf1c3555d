"""What the verdict says of the metrics that come from a simulator's `info`."""

from collections.abc import Mapping
from typing import Any

from analysis.results import Results
from analysis.winners import scores_in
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
    return _beside_baselines(means.to_dict(), environment["baselines"])


def tested_info_words(results: Results, best: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    """Do the same for `test_env`. It is empty where there is none."""
    tested = scores_in(best, environment["name"]).get("test")
    if not tested:
        return ""
    means = {name: tested["metrics"][name]["mean"] for name in info_metrics(results) if name in tested["metrics"]}
    return _beside_baselines(means, environment["test"]["baselines"])


def _beside_baselines(means: Mapping[Any, Any], baselines: Mapping[str, Any]) -> str:
    parts = []
    for name, mean in means.items():
        others = [f"{other} {number(scores[name]['mean'])}" for other, scores in baselines.items() if name in scores]
        parts.append(f"{name} {number(mean)}" + (f" ({', '.join(others)})" if others else ""))
    return ", ".join(parts)
