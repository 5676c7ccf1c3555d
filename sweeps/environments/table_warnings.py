"""What can go wrong in a table: before training, and with the winner's agents and policies."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from analysis.wording import number, warning
from gpu_core import Solution, Table, solve
from gpu_core.engine import (
    check_names_differ,
    default_horizon,
    greedy_policy,
    least_reaching,
    share_never_ending,
    time_to_floor,
)
from gpu_core.validation import Array
from sweeps.environments.base import Environment, Warnings
from sweeps.environments.exact_values import ExactValues

SCORING_OPERATIONS_PER_STEP = 30  # about what one training step costs, in scoring's multiply-adds
COSTLY_FOR_AGENT, COSTLY_FOR_SWEEP = 2e8, 5e12  # of those multiply-adds
DEADLINE_SHARE = 0.05  # of the way from the optimum down to a random policy
LOW_CEILING = 0.05  # of the smallest prize
MANY_UNREWARDED = 0.5  # of the winner's agents
FEW_STUCK, MANY_STUCK = 0.01, 0.05  # of episodes


def pays_only_prizes(table: Table) -> bool:
    return bool(table.reward.min() >= 0 and table.reward.max() > 0)


def plan_warnings(environment: Environment[Table], exact: ExactValues, agents: int, has_own_horizon: bool) -> Warnings:
    check_names_differ(environment.loaded)
    # A horizon that ends too soon is the likelier cause of scores that are all alike.
    cut = list(_cut_horizon(environment, exact.solution)) if environment.may_be_cut(has_own_horizon) else []
    if not cut and _all_policies_score_alike(exact):
        yield _nothing_to_learn(environment, exact.solution.optimal_return)
    else:
        yield from _ceilings(environment, exact.solution.optimal_return)
    yield from _scoring_cost(environment, exact, agents)
    yield from cut


def _all_policies_score_alike(exact: ExactValues) -> bool:
    protocol = exact.protocol
    solution = exact.solution
    if not np.isclose(solution.optimal_return, solution.random_return, rtol=1e-9, atol=0):
        return False
    opposite = replace(exact.table, reward=-exact.table.reward)
    worst = -solve(opposite, eval_gamma=protocol.eval_gamma, eval_horizon=protocol.eval_horizon).optimal_return
    return bool(np.isclose(solution.optimal_return, worst, rtol=1e-9, atol=0))


def _nothing_to_learn(environment: Environment[Table], optimum: float) -> dict[str, str]:
    table = environment.loaded
    reached = np.zeros(len(table.start), bool)
    reached[table.reachable] = True
    reached[table.next_state[np.repeat(reached, np.diff(table.offsets[:: table.actions]))]] = True
    advice = "Check env.start, the rewards and env.time_limit."
    if unreachable := int((~reached).sum()):
        advice = f"From the start, {unreachable:,} of its {table.states:,} states cannot be reached. Check env.start."
    return warning(
        "nothing_to_learn",
        f"every policy on {environment.title} gets {number(optimum)}, so no setting can beat another. {advice}",
    )


def _ceilings(environment: Environment[Table], optimum: float) -> Warnings:
    table = environment.loaded
    protocol = environment.protocol
    if protocol.target is not None and least_reaching(protocol.target) > optimum:
        yield warning(
            "target_unreachable",
            f"target is {protocol.target:g}, but the best policy on {environment.title} gets {number(optimum)}. "
            "Lower the target.",
        )
    if not pays_only_prizes(table) or protocol.eval_gamma != 1:
        return
    if optimum < LOW_CEILING * table.reward[table.reward > 0].min():
        remedies = "a longer env.time_limit"
        if table.grid is not None:
            remedies = f"kwargs: {{is_slippery: false}}, since maps are slippery by default, or {remedies}"
        yield warning(
            "low_ceiling",
            f"the best policy on {environment.title} gets only {number(optimum, 2)} in {protocol.eval_horizon:,} "
            f"steps, so every setting will score near 0. Try {remedies}.",
        )


def _scoring_cost(environment: Environment[Table], exact: ExactValues, agents: int) -> Warnings:
    # The horizon gives a bound for nothing. Only where that is high is it worth finding how long episodes can be.
    protocol = environment.protocol
    cost = environment.sampling_cost if protocol.eval_episodes else partial(_exact_scoring_cost, environment)
    if not list(cost(agents, protocol.eval_horizon)):
        return
    process = exact.dynamics
    if protocol.eval_episodes:
        yield from cost(agents, process.longest_mean_length(protocol.eval_horizon))
    else:
        yield from cost(agents, process.steps_until_all_end(protocol.eval_horizon))


def _exact_scoring_cost(environment: Environment[Table], agents: int, sweeps: float) -> Warnings:
    """Warn where exact scores cost more than training, if the values take so many `sweeps` to settle."""
    table = environment.loaded
    protocol = environment.protocol
    # A sweep takes each state's reward, and the outcomes of about one of its actions.
    outcomes = len(table.reward) / np.count_nonzero(np.diff(table.offsets))
    operations = protocol.eval_points * sweeps * len(table.reachable) * (1 + outcomes)
    share = operations / SCORING_OPERATIONS_PER_STEP / environment.span("step")
    if share > 1 and (operations > COSTLY_FOR_AGENT or operations * agents > COSTLY_FOR_SWEEP):
        yield warning(
            "scoring_cost",
            f"exact scoring on {environment.title} takes up to {operations / 1e6:,.0f} million multiply-adds an agent, "
            f"and may cost {share:,.1f} times as much as training. Lower eval_points ({protocol.eval_points}), or give "
            "eval_episodes to score by sampling.",
        )


def _cut_horizon(environment: Environment[Table], solution: Solution) -> Warnings:
    if default_horizon(environment.loaded).is_enough or solution.settled:
        return
    yield warning(
        "horizon_cuts",
        f"no horizon was found by which the best policy on {environment.title} ends, so scores depend on the "
        f"{environment.protocol.eval_horizon:,} steps at which it is cut. Give env.time_limit, eval_horizon, or "
        "eval_gamma below 1.",
    )


def deadline_warnings(environment: Environment[Table], solution: Solution, policy_return: float) -> Warnings:
    """Warn where the optimal first actions, which earn `policy_return` if they are kept to, fall well short."""
    optimum = solution.optimal_return
    tolerated = max(DEADLINE_SHARE * (optimum - solution.random_return), 1e-6 * abs(optimum))
    if optimum - policy_return <= tolerated:
        return
    yield warning(
        "deadline_matters",
        f"on {environment.title} the best action depends on how many of the {environment.protocol.eval_horizon:,} "
        "steps are left. The policy called optimal is best only for the first step: kept to, it returns "
        f"{number(policy_return)}, and not {number(optimum)}. Put the time in the state, or score with eval_gamma and "
        "no time limit.",
    )


def winner_warnings(
    environment: Environment[Table],
    exact: ExactValues,
    parameters: Mapping[str, Any],
    reward_per_step: Array,
    q_tables: Array,
) -> Warnings:
    table = environment.loaded
    horizon = environment.protocol.eval_horizon
    ties = parameters["tie_break"]
    unrewarded = float(np.mean(reward_per_step == 0))
    # Where no policy is paid, no exploration would help.
    if pays_only_prizes(table) and unrewarded >= MANY_UNREWARDED and exact.solution.optimal_return > 0:
        remedies = "more exploration, a higher q_init, or a larger budget"
        if ties == "first":
            remedies = f"tie_break: random, as with equal Q the first action is always taken; or {remedies}"
        yield warning(
            "never_rewarded",
            f"{unrewarded:.0%} of the winner's agents never got a reward on {environment.title}, so they learned "
            f"nothing.{_epsilon_floor(parameters)} Try {remedies}.",
        )
    if table.can_end and share_never_ending(table, np.eye(table.actions)[exact.solution.policy], horizon) < FEW_STUCK:
        share = np.mean([share_never_ending(table, greedy_policy(q, ties), horizon) for q in q_tables])
        if share >= MANY_STUCK:
            discount = " gamma below 1," if parameters.get("gamma") == 1 else ""
            yield warning(
                "policy_never_ends",
                f"{share:.0%} of episodes on {environment.title} get stuck, over {len(q_tables)} of the winner's "
                f"greedy policies: they loop until scoring stops at {horizon:,} steps, which drags down greedy_return. "
                f"Try a lower or decaying alpha,{discount} or a larger budget.",
            )


def _epsilon_floor(parameters: Mapping[str, Any]) -> str:
    """Say when exploration ended, in a sentence that begins with a space; or say nothing, if it never did."""
    kind = parameters.get("epsilon_schedule", "constant")
    final = parameters.get("epsilon_final", 0)
    if kind in ("constant", "cyclic") or parameters["epsilon"] <= final:
        return ""
    if "epsilon_decay" not in parameters:
        return f" Epsilon reached its floor of {final:g} after {parameters['epsilon_fraction']:.0%} of the budget."
    time = float(time_to_floor(kind, *map(np.array, (parameters["epsilon"], final, parameters["epsilon_decay"]))))
    if math.isinf(time):
        return ""
    verb = "reached" if kind == "linear" or (kind == "multiplicative" and final) else "came close to"
    return f" Epsilon {verb} its floor of {final:g} after {math.ceil(round(time, 6)):,} {parameters['schedule_unit']}s."
