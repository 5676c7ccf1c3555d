"""What went wrong in a finished sweep, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.format import Folder
from analysis.results import Results
from analysis.statistics.ranking import ROUNDING
from analysis.wording import counted, parameter_value, warning


def score_warnings(results: Results) -> Iterator[dict[str, str]]:
    summary, metric = results.summary, results.summary["sweep"]["metric"]
    if count := summary["agents_diverged"]:
        lines = "".join(f" {line}." for line in summary.get("overflows", [])[:3])
        observed = " A network also diverges on an observation that is huge or infinite." * (
            "hidden" in results.parameters
        )
        yield warning(
            "diverged",
            f"{count:,} of {summary['agents']:,} agents diverged: their values overflowed. A setting with one cannot "
            f"win.{lines} Try a lower gamma or alpha, or smaller rewards.{observed}",
        )
    if count := summary["agents_cut"]:
        yield warning(
            "episodes_cut",
            f"{count:,} agents had an episode cut at 100,000 steps, as there is no time limit. "
            "Give env.time_limit, or a budget in steps.",
        )
    first = results.settings[(results.settings["rank"] == 1) & (results.settings.undefined > 0)]
    if results.is_game and (unsettled := _unsettled_games(results)):
        yield warning(
            "play_unsettled",
            f"the greedy play of {counted(unsettled, 'game')} had not settled into a long run when scoring gave up, "
            "as happens where chance meets a cycle of hundreds of states, or where some moves are very rare. Such a "
            "game has no long_run_reward, and where that ranks the settings its setting cannot win. Try "
            "env.time_limit, or metric: reward_per_step.",
        )
    elif len(first) and not summary["agents_diverged"]:
        stopped = metric == "final_online_return" and first.patience.any()
        yield warning(
            "metric_undefined",
            f"even the best setting has agents with no {metric} on {first.env.iloc[0]}, because they finished no "
            f"episode in the part that it measures. Try {'patience: 0, as it stops agents early; ' * bool(stopped)}"
            "a larger budget, env.time_limit, or metric: greedy_return.",
        )
    codes = {each["code"] for each in summary["warnings"]}
    if results.best and not results.is_game and not _reaches_optimum(results) and "nothing_to_learn" not in codes:
        # Where schedules collapse, a wider range of decays would collapse too.
        names = [
            name
            for name in results.best["parameters"]
            if not (name.endswith("_decay") and "schedule_collapses" in codes)
        ]
        yield from _edges(results, {name: results.best["parameters"][name] for name in names})


def _unsettled_games(results: Results) -> int:
    agents = pd.read_parquet(
        results.source(Folder(results.folder).table("agents")), columns=["long_run_reward", "diverged"]
    )
    return int((agents.long_run_reward.isna() & ~agents.diverged).sum())


def _reaches_optimum(results: Results) -> bool:
    pairs = zip((results.best or {})["environments"], results.summary["environments"], strict=True)
    return results.summary["sweep"]["metric"] == "greedy_return" and all(
        None not in (best["mean"], each["optimal_return"])
        and best["mean"] >= each["optimal_return"] - ROUNDING * abs(each["optimal_return"])
        for best, each in pairs
    )


def _edges(results: Results, winner: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    table, sweep = results.setting_scores(), results.summary["sweep"]
    blocks = sweep["parameters"] if isinstance(sweep["parameters"], list) else [sweep["parameters"]]
    # Ties on the search's few seeds say too little to excuse an edge.
    tied = table[table.setting.isin(results.ties if sweep["confirm"] else [])]
    for name, value in winner.items():
        declared = results.summary["declarations"]["parameters"][name]
        tried: Any = np.unique(table[name].dropna()) if declared["type"] != "choice" else []
        if len(tried) < 3:
            continue
        # Sampled values fall short of their bounds, so the outer twentieth counts as the edge.
        ranges = [block[name] for block in blocks if isinstance(block.get(name), dict) and "min" in block[name]]
        sampled = bool(ranges) and sweep["method"] != "grid"
        margin = len(tried) // 20 * sampled
        remedy = "Draw more samples, or extend" if sampled and not margin else "Extend"
        low, high = (
            min(tried[0], *(each["min"] for each in ranges), value),
            max(tried[-1], *(each["max"] for each in ranges), value),
        )
        limit = 0.99 if name == "gamma" else declared["high"]
        if value <= tried[margin] and low > declared["low"] and not (tied[name] > tried[margin]).any():
            side, bound = "lowest", f"below {parameter_value(low)}"
        elif value >= tried[-1 - margin] and high < limit and not (tied[name] < tried[-1 - margin]).any():
            side, bound = "highest", f"above {parameter_value(high)}"
        else:
            continue
        yield warning(
            "best_at_edge",
            f"the winner's {name}, {parameter_value(value)}, is {'among ' * (margin > 0)}the {side} tried. "
            f"{remedy} the range {bound}, and run again: only the new settings are trained.",
        )
