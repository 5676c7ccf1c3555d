"""Reading `metric` and `constraints`, either of which may name a metric of the user's own."""

import difflib
from collections.abc import Mapping
from typing import Any

from analysis.statistics import Constraints
from gpu_core import InputError
from gpu_core.engine import METRICS
from gpu_core.metrics import INFO_PREFIX, LOG_PREFIX, is_users_own
from gpu_core.validation import FLOAT32, Choice, refusal, unknown
from sweeps.spec import equivalents

BUILT_IN = Choice(tuple(METRICS))
GOALS = {"maximize": "maximize", "maximise": "maximize", "max": "maximize"}
GOALS |= {"minimize": "minimize", "minimise": "minimize", "min": "minimize"}
ENDS = ("min", "max")


def _advice_on(name: Any, info: Any) -> str:
    """Point to the metrics of the user's own. `info` is the sweep's, which has not been checked yet."""
    keys = [key for key in info if isinstance(key, str)] if isinstance(info, Mapping) else []
    if close := difflib.get_close_matches(str(name), keys, n=1):
        return f"Did you mean {INFO_PREFIX}{close[0]}?"
    return f"A key under info is the metric {INFO_PREFIX}KEY, and what a learner logs is {LOG_PREFIX}NAME."


def _read_name(key: str, name: Any, info: Any) -> str:
    """Check a metric's name. Whether the sweep has one of the user's is known only once that has been compiled."""
    if is_users_own(name):
        return str(name)
    with equivalents.suggesting("metric", name):
        try:
            return BUILT_IN.check(key, name)
        except InputError as error:
            raise InputError(f"{error} {_advice_on(name, info)}") from None


def read_metric(given: Any, goal: Any, info: Any) -> tuple[str, str | None]:
    """Read a name, or W&B's {name, goal}. Return the name, and the goal if the metric has no direction of its own."""
    name = given
    if isinstance(given, Mapping):
        for key in given:
            if key not in ("name", "goal"):
                raise InputError(f"metric: {unknown('key', key, ('name', 'goal'))}")
        name = given.get("name")
        goal = given.get("goal", goal)
    name = _read_name("metric", name, info)
    spelled = GOALS.get(goal) if isinstance(goal, str) else None
    if not is_users_own(name):
        own_goal = "maximize" if METRICS[name].more_is_better else "minimize"
        if goal is not None and spelled != own_goal:
            raise refusal("metric.goal", goal, f"{own_goal} for {name}")
        return name, None
    if goal is None:
        raise InputError(
            f"metric is '{name}', of which more may be better or worse. "
            f"Write metric: {{name: {name}, goal: maximize}}, or minimize."
        )
    if spelled is None:
        raise refusal("metric.goal", goal, "maximize or minimize")
    return name, spelled


def read_constraints(given: Any, info: Any) -> Constraints:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise refusal("constraints", given, "a mapping from metrics to limits, such as {info_served: {min: 0.95}}")
    return {_read_name("a key under constraints", name, info): _read_limits(name, given[name]) for name in given}


def _read_limits(name: str, given: Any) -> dict[str, float]:
    key = f"constraints.{name}"
    if not isinstance(given, Mapping) or not given or given.keys() - set(ENDS):
        raise refusal(key, given, "a mapping with min, max or both")
    limits = {end: FLOAT32.check(f"{key}.{end}", given[end]) for end in ENDS if end in given}
    if len(limits) == len(ENDS) and limits["min"] > limits["max"]:
        raise refusal(f"{key}.min", limits["min"], f"at most max, {limits['max']:g}")
    return limits
