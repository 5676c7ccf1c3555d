"""Warnings about the winner's agents and policies, which need the environment's table."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.wording import warning
from gpu_core.engine import greedy_policy, share_never_ending, time_to_floor
from gpu_core.validation import Array
from sweeps.spec.environment import Environment
from sweeps.spec.plan_warnings import Warnings, pays_only_prizes


def winner_warnings(
    environment: Environment, parameters: Mapping[str, Any], reward_per_step: Array, q_tables: Array
) -> Warnings:
    table, horizon, ties = environment.table, environment.protocol.eval_horizon, parameters["tie_break"]
    unrewarded = float(np.mean(reward_per_step == 0))
    # Where no policy is paid, no exploration would help.
    if pays_only_prizes(table) and unrewarded >= 0.5 and environment.solution.optimal_return > 0:
        hint = "tie_break: random, as with equal Q the first action is always taken; or " * (ties == "first")
        yield warning(
            "never_rewarded",
            f"{unrewarded:.0%} of the winner's agents never got a reward on {table.name}, so they learned nothing."
            f"{_epsilon_floor(parameters)} Try {hint}more exploration, a higher q_init, or a larger budget.",
        )
    if table.can_end and share_never_ending(table, np.eye(table.actions)[environment.solution.policy], horizon) < 0.01:
        share = np.mean([share_never_ending(table, greedy_policy(q, ties), horizon) for q in q_tables])
        if share >= 0.05:
            yield warning(
                "policy_never_ends",
                f"{share:.0%} of episodes on {table.name} get stuck, over {len(q_tables)} of the winner's greedy "
                f"policies: they loop until scoring stops at {horizon:,} steps, which drags down greedy_return. Try a "
                "lower or decaying alpha, gamma below 1, or a larger budget.",
            )


def _epsilon_floor(parameters: Mapping[str, Any]) -> str:
    kind, final = parameters.get("epsilon_schedule", "constant"), parameters.get("epsilon_final", 0)
    if kind in ("constant", "cyclic") or parameters["epsilon"] <= final:
        return ""
    time = float(time_to_floor(kind, *map(np.array, (parameters["epsilon"], final, parameters["epsilon_decay"]))))
    if math.isinf(time):
        return ""
    verb = "reached" if kind == "linear" or (kind == "multiplicative" and final) else "came close to"
    return f" Epsilon {verb} its floor of {final:g} after {math.ceil(round(time, 6)):,} {parameters['schedule_unit']}s."
