"""What a summary says of its winners. Under conditions or `group_by: env`, each environment has its own."""

from collections.abc import Mapping
from typing import Any


def has_own_winners(summary: Mapping[str, Any]) -> bool:
    """Say whether the sweep chose a winner for each environment: it has conditions, or groups several by `env`."""
    if "conditions" in summary["sweep"]:
        return True
    return len(summary["environments"]) > 1 and "env" in summary["sweep"].get("group_by", ())


def group_differences(summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give each other group's winner minus the sweep's, by its id, where that is in the score that ranks the sweep."""
    if not summary["best"] or has_own_winners(summary):
        return {}
    not_compared = {summary["best"]["setting"], *groups_ruled_out(summary)}
    return {
        group["best"]["setting"]: group["difference"]
        for group in summary.get("groups", ())
        if group["difference"] and group["best"]["setting"] not in not_compared
    }


def groups_ruled_out(summary: Mapping[str, Any]) -> list[str]:
    """Give the ids of the other groups' winners that broke a constraint where they were chosen."""
    if not summary["best"] or has_own_winners(summary):
        return []
    breaking = [group["best"]["setting"] for group in summary.get("groups", ()) if group.get("breaks_constraints")]
    return [setting for setting in breaking if setting != summary["best"]["setting"]]


def scores_in(winner: Mapping[str, Any], env: str) -> dict[str, Any]:
    """Give what a winner's description says of one environment: its score, its gains and its policy."""
    return next(scores for scores in winner["environments"] if scores["name"] == env)
