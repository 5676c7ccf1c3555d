"""What the verdict says of a sweep's constraints: who keeps them, and how surely."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.statistics.constraints import Constraints, Limits, violation_of
from analysis.wording import number, score_with_interval

KEEPS, UNSURE, BREAKS = "keeps", "unsure", "breaks"


def constraints_of(summary: Mapping[str, Any]) -> Constraints:
    return summary["sweep"].get("constraints", {})


def _is_beyond(limits: Limits, value: float | None) -> bool:
    return bool(violation_of(limits, np.nan if value is None else value) > 0)


def standing(limits: Limits, measured: Mapping[str, Any]) -> str:
    """Say whether a mean breaks the limits, keeps them with all of its interval, or keeps them with only part."""
    if _is_beyond(limits, measured["mean"]):
        return BREAKS
    return UNSURE if _is_beyond(limits, measured["low"]) or _is_beyond(limits, measured["high"]) else KEEPS


def worst_standing(constraints: Constraints, measured: Mapping[str, Any]) -> str:
    """Return the worst over the constrained metrics that `measured` has."""
    standings = {standing(limits, measured[name]) for name, limits in constraints.items() if name in measured}
    return next((worst for worst in (BREAKS, UNSURE) if worst in standings), KEEPS)


def limit_words(name: str, limits: Limits) -> str:
    if len(limits) > 1:
        return f"{name} from {number(limits['min'], 7)} to {number(limits['max'], 7)}"
    if "min" in limits:
        return f"{name} at least {number(limits['min'], 7)}"
    return f"{name} at most {number(limits['max'], 7)}"


def _is_surely_beyond(limits: Limits, measured: Mapping[str, Any]) -> bool:
    if measured["low"] is None:
        return False
    return measured["high"] < limits.get("min", -np.inf) or measured["low"] > limits.get("max", np.inf)


def _one_constraint(name: str, limits: Limits, measured: Mapping[str, Any]) -> str:
    if measured["mean"] is None:
        return f"has no {name}, so breaks {limit_words(name, limits)}"
    verb = {KEEPS: "surely keeps", UNSURE: "keeps, but not surely,", BREAKS: "breaks"}[standing(limits, measured)]
    if verb == "breaks" and not _is_surely_beyond(limits, measured):
        verb = "breaks, but not surely,"
    return f"{verb} {limit_words(name, limits)}, with {score_with_interval(measured)}"


def keeping_words(constraints: Constraints, measured: Mapping[str, Any]) -> str:
    """Return the words that follow a subject. They are empty where `measured` has no metric that is constrained."""
    parts = [_one_constraint(name, limits, measured[name]) for name, limits in constraints.items() if name in measured]
    return "; and ".join(parts)


def as_metrics(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return what was measured of a baseline or a saved policy, by metric. Its own interval is of its return."""
    return {**entry, "greedy_return": entry}
