"""What went wrong in a finished sweep, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from analysis.ranking import ROUNDING
from analysis.results import Results
from analysis.wording import number, warning


def diagnose_scores(results: Results) -> Iterator[dict[str, str]]:
    summary, metric = results.summary, results.summary["sweep"]["metric"]
    if count := summary["agents_diverged"]:
        yield warning(
            "diverged",
            f"{count:,} of {summary['agents']:,} agents diverged: their values overflowed. A setting with one cannot "
            "win. Try a lower gamma or alpha, or smaller rewards.",
        )
    if count := summary["agents_cut"]:
        yield warning(
            "episodes_cut",
            f"{count:,} agents had an episode cut at 100,000 steps, as there is no time limit. "
            "Give env.time_limit, or a budget in steps.",
        )
    if results.settings.undefined.iloc[0] and not summary["agents_diverged"]:
        yield warning(
            "metric_undefined",
            f"every setting has agents with no {metric}, because they finished no episode in the part that it "
            "measures. Try a larger budget, env.time_limit, or metric: greedy_return.",
        )
    if results.best and not _reaches_optimum(results):
        yield from _edges(results, results.best)


def _reaches_optimum(results: Results) -> bool:
    pairs = zip((results.best or {})["environments"], results.summary["environments"], strict=True)
    return results.summary["sweep"]["metric"] == "greedy_return" and all(
        best["mean"] is not None and best["mean"] >= each["optimal_return"] - ROUNDING * abs(each["optimal_return"])
        for best, each in pairs
    )


def _edges(results: Results, best: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    table, sweep = results.setting_scores(), results.summary["sweep"]
    blocks = sweep["parameters"] if isinstance(sweep["parameters"], list) else [sweep["parameters"]]
    # Ties on the search's few seeds say too little to excuse an edge.
    tied = table[table.setting.isin(results.summary["ties"] if sweep["confirm"] else [])]
    for name, value in best["parameters"].items():
        declared = results.summary["declarations"]["parameters"][name]
        tried: Any = np.unique(table[name].dropna()) if declared["type"] != "choice" else []
        if len(tried) < 3:
            continue
        # Sampled values fall short of their bounds, so the outer twentieth counts as the edge.
        ranges = [block[name] for block in blocks if isinstance(block.get(name), dict) and "min" in block[name]]
        margin = len(tried) // 20 if ranges and sweep["method"] != "grid" else 0
        low, high = (
            min(tried[0], *(each["min"] for each in ranges), value),
            max(tried[-1], *(each["max"] for each in ranges), value),
        )
        limit = 0.99 if name == "gamma" else declared["high"]
        if value <= tried[margin] and low > declared["low"] and not (tied[name] > tried[margin]).any():
            side, bound = "lowest", f"below {number(low)}"
        elif value >= tried[-1 - margin] and high < limit and not (tied[name] < tried[-1 - margin]).any():
            side, bound = "highest", f"above {number(high)}"
        else:
            continue
        yield warning(
            "best_at_edge",
            f"the winner's {name}, {number(value)}, is {'among ' * (margin > 0)}the {side} tried. "
            f"Extend the range {bound} and run again: only the new settings are trained.",
        )
