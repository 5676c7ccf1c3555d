"""What the verdict says of the metrics that come from a simulator's `info`."""

from collections.abc import Mapping
from typing import Any

from analysis.results import Results
from analysis.wording import number

INFO_PREFIX = "info_"


def info_metrics(results: Results) -> list[str]:
    return [name for name in results.declared.metrics if name.startswith(INFO_PREFIX)]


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
