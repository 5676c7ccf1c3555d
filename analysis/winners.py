"""Which winner speaks for an environment. With `group_by: env` each has its own, and otherwise the sweep's does."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.statistics.intervals import defined_mean
from analysis.statistics.ranking import faults_of, order_settings

if TYPE_CHECKING:
    from analysis.results import Results


def has_own_winners(summary: Mapping[str, Any]) -> bool:
    """Whether the sweep has several environments, and chose a winner for each."""
    return len(summary["environments"]) > 1 and "env" in summary["sweep"].get("group_by", ())


def winning_group(results: "Results", env: str) -> int | None:
    """Give the place of the group whose winner is the environment's own. None where the sweep's winner serves it."""
    groups = results.summary.get("groups")
    if not groups or not has_own_winners(results.summary):
        return None
    places = [place for place, group in enumerate(groups) if group["group"]["env"] == env]
    candidates = [place for place in places if groups[place]["best"]]
    if not candidates:
        return places[0]
    if len(candidates) == 1:
        return candidates[0]

    # The choice is made on the seeds that chose each group's winner, so that the final seeds still measure it fairly.
    settings = [groups[place]["best"]["setting"] for place in candidates]
    phase = "confirm" if groups[candidates[0]]["best"]["phase"] == "final" else "search"
    scores = results.scores(phase, env=env, settings=settings).loc[settings].to_numpy()
    speeds = results.scores(phase, metric="mean_greedy_return", env=env, settings=settings).loc[settings].to_numpy()
    sign = 1 if results.more_is_better(env) else -1
    faults = faults_of(scores, diverged=np.zeros(len(settings), bool))
    return candidates[order_settings(sign * defined_mean(scores), defined_mean(speeds), faults)[0]]


def group_differences(summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give each other group's winner minus the sweep's, by its id, where that is in the score that ranks the sweep."""
    if not summary["best"] or has_own_winners(summary):
        return {}
    return {
        group["best"]["setting"]: group["difference"]
        for group in summary.get("groups", ())
        if group["difference"] and group["best"]["setting"] != summary["best"]["setting"]
    }


def scores_in(winner: Mapping[str, Any], env: str) -> dict[str, Any]:
    """Give what a winner's description says of one environment: its score, its gains and its policy."""
    return next(scores for scores in winner["environments"] if scores["name"] == env)


def reviewed_winner(results: "Results", index: int) -> dict[str, Any] | None:
    """Give the winner whose Q-tables and policy table the folder keeps for an environment.

    That is the environment's own, except in a folder from before the summary named it, which kept the sweep's.
    """
    names_winners = any("winner" in environment for environment in results.summary["environments"])
    return results.winner(results.environments[index]) if names_winners else results.best


def reviewed_own_winner(results: "Results", index: int) -> dict[str, Any] | None:
    """Give the environment's own winner, if it has one and the folder keeps its Q-tables and policy table."""
    own, reviewed = results.winner(results.environments[index]), reviewed_winner(results, index)
    return own if own and reviewed and own["setting"] == reviewed["setting"] else None
