"""Warnings that need the environment's table: before training, and of the winner's policies."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.wording import number, warning
from gpu_core import Table
from gpu_core.backends.batches import reward_unit
from gpu_core.environments.tables.policies import greedy_policy, share_that_cannot_end
from gpu_core.parameters import Columns
from gpu_core.protocol import least_reaching
from gpu_core.validation import Array

if TYPE_CHECKING:
    from sweeps.spec.plan import Environment

SCORING_OPERATIONS_PER_STEP = 30  # about what one training step costs, in scoring's multiply-adds


def _pays_only_prizes(table: Table) -> bool:
    return bool(table.reward.min() >= 0 and table.reward.max() > 0)


def diagnose_plan(environment: "Environment", agents: int) -> Iterator[dict[str, str]]:
    table, protocol, optimum = environment.table, environment.protocol, environment.solution.optimal_return
    if protocol.target is not None and least_reaching(protocol.target) > optimum:
        yield warning(
            "target_unreachable",
            f"target is {protocol.target:g}, but the best policy on {table.name} gets {number(optimum)}. Lower the "
            "target.",
        )
    if _pays_only_prizes(table) and protocol.eval_gamma == 1 and optimum < 0.05 * table.reward[table.reward > 0].min():
        hint = "kwargs: {is_slippery: false}, since maps are slippery by default, or " * (table.grid is not None)
        yield warning(
            "low_ceiling",
            f"the best policy on {table.name} gets only {number(optimum, 2)} in {protocol.eval_horizon:,} steps, so "
            f"every setting will score near 0. Try {hint}a longer env.time_limit.",
        )
    # A state has at most this many distinct successors.
    live = len(table.reachable)
    operations = protocol.eval_points * protocol.eval_horizon * (live + min(len(table.reward), live * live))
    steps = protocol.budget * (environment.solution.random_length if protocol.unit == "episodes" else 1)
    if operations > SCORING_OPERATIONS_PER_STEP * steps and (operations > 1e9 or operations * agents > 1e13):
        yield warning(
            "scoring_cost",
            f"scoring on {table.name} may cost {operations / SCORING_OPERATIONS_PER_STEP / steps:,.0f} times as much "
            f"as training. Lower eval_points ({protocol.eval_points}) or eval_horizon ({protocol.eval_horizon:,}).",
        )


def diagnose_horizon(environment: "Environment") -> Iterator[dict[str, str]]:
    """For a sweep that gives no eval_horizon."""
    table, protocol = environment.table, environment.protocol
    if table.time_limit is None and protocol.eval_gamma == 1 and not environment.solution.settled:
        yield warning(
            "horizon_cuts",
            f"the best policy on {table.name} is still under way after the {protocol.eval_horizon:,} steps that are "
            "scored by default, so scores depend on that number. Give env.time_limit, eval_horizon, or eval_gamma "
            "below 1.",
        )


def diagnose_batches(environment: "Environment", columns: Columns) -> Iterator[dict[str, str]]:
    """Agents that learn from batches sum errors and rewards as integers."""
    table = environment.table
    if not ((columns["num_envs"] > 1) | (columns["replay_size"] > 0) | (columns["algorithm"] == "dqn")).any():
        return
    sizes = np.abs(table.reward[table.reward != 0])
    if len(sizes):
        small, largest = float(np.quantile(sizes, 0.1, method="lower")), float(sizes.max())
        unit = reward_unit(table, environment.protocol, int(columns["num_envs"].max()), largest)
        if max(unit, largest * 2**-44) > 1e-3 * small:
            yield warning(
                "rewards_far_apart",
                f"rewards on {table.name} run from {small:g} to {largest:g} in size, and num_envs, replay and DQN "
                "round the small ones. Make an action illegal in place of a huge penalty.",
            )


def diagnose_winner(
    environment: "Environment", parameters: Mapping[str, Any], reward_per_step: Array, q_tables: Array
) -> Iterator[dict[str, str]]:
    table, ties = environment.table, parameters["tie_break"]
    unrewarded = float(np.mean(reward_per_step == 0))
    if _pays_only_prizes(table) and unrewarded >= 0.5:
        hint = "tie_break: random, as with equal Q the first action is always taken; or " * (ties == "first")
        yield warning(
            "never_rewarded",
            f"{unrewarded:.0%} of the winner's agents never got a reward on {table.name}, so they learned nothing."
            f"{_epsilon_floor(parameters)} Try {hint}more exploration, a higher q_init, or a larger budget.",
        )
    if share_that_cannot_end(table, np.eye(table.actions)[environment.solution.policy]) < 0.5:
        stuck = np.mean([share_that_cannot_end(table, greedy_policy(q, ties)) >= 0.5 for q in q_tables])
        if stuck >= 0.05:
            yield warning(
                "policy_never_ends",
                f"{stuck:.0%} of {len(q_tables)} greedy policies of the winner never end an episode on {table.name}: "
                f"they loop until scoring stops at {environment.protocol.eval_horizon:,} steps, which drags down "
                "greedy_return. Try a lower or decaying alpha, gamma below 1, or a larger budget.",
            )


def _epsilon_floor(parameters: Mapping[str, Any]) -> str:
    kind, start = parameters["epsilon_schedule"], parameters["epsilon"]
    decay, final = parameters.get("epsilon_decay", 0), parameters.get("epsilon_final", 0)
    if start <= final or decay == 0:
        return ""
    if kind == "linear":
        time, verb = (start - final) / decay, "reached"
    elif kind == "multiplicative" and decay < 1:
        time, verb = math.log((final or start / 100) / start) / math.log(decay), "reached" if final else "came close to"
    elif kind == "exponential":
        time, verb = math.log(100) / decay, "came close to"
    else:
        return ""
    return f" Epsilon {verb} its floor of {final:g} after {math.ceil(round(time, 6)):,} {parameters['schedule_unit']}s."
