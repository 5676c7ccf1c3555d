"""What went wrong in a finished sweep, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.format import Folder
from analysis.results import Results
from analysis.statistics.ranking import ROUNDING
from analysis.wording import counted, parameter_value, warning

MOST_OVERFLOWS = 3  # that are quoted
FEWEST_VALUES = 3  # of a parameter, for it to have a middle and edges
HIGHEST_USEFUL_GAMMA = 0.99


def score_warnings(results: Results) -> Iterator[dict[str, str]]:
    yield from _diverged(results)
    if count := results.summary["agents_cut"]:
        yield warning(
            "episodes_cut",
            f"{count:,} agents had an episode cut at 100,000 steps, as there is no time limit. "
            "Give env.time_limit, or a budget in steps.",
        )
    yield from _undefined_scores(results)
    # Where the map is the answer, the ranges are the question, and it is no fault for the winner to be at an edge.
    if results.declared.is_map:
        return
    scopes: list[str | None] = [*results.environments] if results.conditions else [None]
    leaderboard = results.leaderboard(None) if results.summary["sweep"].get("constraints") else None
    for env in scopes:
        best = results.winner(env) if env else results.best
        if best and not _reaches_optimum(results, best):
            ruled_out = (
                set() if leaderboard is None else _better_but_ruled_out(results, leaderboard, best["setting"], env)
            )
            yield from _edges(results, best["parameters"], env, ruled_out)


def _diverged(results: Results) -> Iterator[dict[str, str]]:
    summary = results.summary
    count = summary["agents_diverged"]
    if not count:
        return
    lines = "".join(f" {line}." for line in summary.get("overflows", [])[:MOST_OVERFLOWS])
    message = (
        f"{count:,} of {summary['agents']:,} agents diverged: their values overflowed. A setting with one cannot "
        f"win.{lines} Try a lower gamma or alpha, or smaller rewards."
    )
    if "hidden" in results.parameters:
        message += " A network also diverges on an observation that is huge or infinite."
    yield warning("diverged", message)


def _undefined_scores(results: Results) -> Iterator[dict[str, str]]:
    unsettled = _unsettled_games(results) if results.declared.studies_play else 0
    first = results.settings[(results.settings["rank"] == 1) & (results.settings.undefined > 0)]
    if unsettled:
        yield warning(
            "play_unsettled",
            f"the greedy play of {counted(unsettled, 'game')} had not settled into a long run when scoring gave up, "
            "as happens where chance meets a cycle of hundreds of states, or where some moves are very rare. Such a "
            "game has no long_run_reward, and where that ranks the settings its setting cannot win. Try "
            "env.time_limit, or metric: reward_per_step.",
        )
    elif len(first) and not results.summary["agents_diverged"]:
        metric = results.summary["sweep"]["metric"]
        remedies = "a larger budget, env.time_limit, or metric: greedy_return"
        if metric == "final_online_return" and first.patience.any():
            remedies = f"patience: 0, as it stops agents early; {remedies}"
        cause = f"finished no episode in the part that it measures. Try {remedies}"
        if metric.startswith("log_"):
            cause = "logged no finite value under that name in the last tenth of the budget"
        yield warning(
            "metric_undefined",
            f"even the best setting has agents with no {metric} on {first.env.iloc[0]}, because they {cause}.",
        )


def _unsettled_games(results: Results) -> int:
    agents = pd.read_parquet(
        results.source(Folder(results.folder).table("agents")), columns=["long_run_reward", "diverged"]
    )
    return int((agents.long_run_reward.isna() & ~agents.diverged).sum())


def _reaches_optimum(results: Results, best: Mapping[str, Any]) -> bool:
    """Say whether a winner is optimal in every environment that it was judged in."""
    if results.summary["sweep"]["metric"] != "greedy_return":
        return False
    for scores in best["environments"]:
        optimum = results.summary["environments"][results.environments.index(scores["name"])]["optimal_return"]
        if None in (scores["mean"], optimum) or scores["mean"] < optimum - ROUNDING * abs(optimum):
            return False
    return True


def _better_but_ruled_out(results: Results, leaderboard: pd.DataFrame, winner: str, condition: str | None) -> set[str]:
    """Return the settings that score no worse than a winner which keeps the constraints, and lost by breaking one."""
    settings = results.settings[results.settings.env == condition] if condition else results.settings
    broken = set(settings.setting[settings.violation > 0])
    board = leaderboard[leaderboard.env == condition] if condition else leaderboard
    if "confirm_breaks" in board:
        broken |= set(board.setting[board.confirm_breaks != ""])
    if winner in broken:  # so a value beyond those that were tried may be the first to keep them
        return set()
    own = board[board.setting == winner].iloc[0]
    gaps = board["mean"] - own["mean"]
    if "confirm_mean" in board:
        gaps = (board.confirm_mean - own.confirm_mean).fillna(gaps)
    sign = 1 if results.more_is_better(condition) else -1
    return broken & set(board.setting[sign * gaps >= 0])


def _neighbours(inner: pd.DataFrame, winner: Mapping[str, Any], name: str, varied: Sequence[str]) -> set[str]:
    """Return those of these settings that are nearest the winner in one parameter: on a grid, the one beside it."""
    others = [other for other in varied if other != name and other in winner]
    in_line = inner
    for other in others:
        in_line = in_line[in_line[other] == winner[other]]
    candidates = in_line if len(in_line) else inner
    distances = (candidates[name] - winner[name]).abs()
    return set(candidates.setting[distances == distances.min()])


def _edges(
    results: Results, winner: Mapping[str, Any], condition: str | None, ruled_out: set[str]
) -> Iterator[dict[str, str]]:
    """Warn of each parameter whose best value is at an end of those that were tried, in a condition or overall."""
    codes = {earlier["code"] for earlier in results.summary["warnings"]}
    if "nothing_to_learn" in codes:
        return
    table = results.setting_scores(condition)
    where = f"on {condition} " if condition else ""
    sweep = results.summary["sweep"]
    blocks = sweep["parameters"] if isinstance(sweep["parameters"], list) else [sweep["parameters"]]
    # Ties on the search's few seeds say too little to excuse an edge.
    tied = table[table.setting.isin(results.ties_in(condition) if sweep["confirm"] else [])]
    for name, value in winner.items():
        declared = results.summary["declarations"]["parameters"][name]
        # Where schedules collapse, a wider range of decays would collapse too.
        if declared["type"] == "choice" or (name.endswith("_decay") and "schedule_collapses" in codes):
            continue
        tried = np.unique(table[name].dropna())
        if len(tried) < FEWEST_VALUES:
            continue
        # Sampled values fall short of their bounds, so the outer twentieth counts as the edge.
        ranges = [block[name] for block in blocks if isinstance(block.get(name), dict) and "min" in block[name]]
        sampled = bool(ranges) and sweep["method"] != "grid"
        margin = len(tried) // 20 if sampled else 0
        remedy = "Draw more samples, or extend" if sampled and not margin else "Extend"
        low = min(tried[0], *(bounds["min"] for bounds in ranges), value)
        high = max(tried[-1], *(bounds["max"] for bounds in ranges), value)
        limit = HIGHEST_USEFUL_GAMMA if name == "gamma" else declared["high"]
        floor = declared["low"]
        # A weight of 0 turns a choice of training off, and one of the other sign would turn it round.
        if declared.get("is_of_environment"):
            floor = 0 if low == 0 else floor
            limit = 0 if high == 0 else limit
        if value <= tried[margin] and low > floor and not (tied[name] > tried[margin]).any():
            side, bound = "lowest", f"below {parameter_value(low)}"
            inner = table[table[name] > tried[margin]]
        elif value >= tried[-1 - margin] and high < limit and not (tied[name] < tried[-1 - margin]).any():
            side, bound = "highest", f"above {parameter_value(high)}"
            inner = table[table[name] < tried[-1 - margin]]
        else:
            continue
        if ruled_out and _neighbours(inner, winner, name, results.varied) & ruled_out:
            continue
        yield warning(
            "best_at_edge",
            f"{where}the winner's {name}, {parameter_value(value)}, is {'among ' if margin else ''}the {side} tried. "
            f"{remedy} the range {bound}, and run again: only the new settings are trained.",
        )
