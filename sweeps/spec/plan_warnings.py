"""Warnings before training, for what a sweep can get wrong without being invalid."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from analysis.wording import counted, number, parameter_value, warning
from gpu_core import Table, solve
from gpu_core.engine import HORIZON, least_reaching, reward_unit, time_to_floor
from gpu_core.parameters import SCHEDULED, TIMED, Columns
from sweeps.spec.environment import Environment
from sweeps.spec.sweep import Sweep

Warnings = Iterator[dict[str, str]]
MOST_HORIZON_WORK = 2 * 10**8  # multiply-adds, for each longer horizon that is tried
COLLAPSE = 10  # episodes or steps, within which a schedule's end is taken for a mistake
SCORING_OPERATIONS_PER_STEP = 30  # about what one training step costs, in scoring's multiply-adds


def pays_only_prizes(table: Table) -> bool:
    return bool(table.reward.min() >= 0 and table.reward.max() > 0)


def plan_warnings(environment: Environment, sweep: Sweep, columns: Columns, agents: int) -> Warnings:
    yield from (warning(code, message) for code, message in environment.table.caveats.items())
    yield from (warning("module_differs", message) for message in sweep.learner_caveats)
    # A horizon that ends too soon is the likelier cause of scores that are all alike.
    cut = list(_cut_horizon(environment)) if sweep.eval_horizon is None else []
    if not cut and _all_policies_score_alike(environment):
        yield _nothing_to_learn(environment)
    else:
        yield from _ceilings(environment)
    yield from _scoring_cost(environment, agents)
    yield from _rounded_rewards(environment, columns)
    yield from cut


def _all_policies_score_alike(environment: Environment) -> bool:
    table, protocol, solution = environment.table, environment.protocol, environment.solution
    if not np.isclose(solution.optimal_return, solution.random_return, rtol=1e-9, atol=0):
        return False
    opposite = replace(table, reward=-table.reward)
    worst = -solve(opposite, eval_gamma=protocol.eval_gamma, eval_horizon=protocol.eval_horizon).optimal_return
    return bool(np.isclose(solution.optimal_return, worst, rtol=1e-9, atol=0))


def _nothing_to_learn(environment: Environment) -> dict[str, str]:
    table, reached = environment.table, np.zeros(len(environment.table.start), bool)
    reached[table.reachable] = True
    reached[table.next_state[np.repeat(reached, np.diff(table.offsets[:: table.actions]))]] = True
    advice = "Check env.start, the rewards and env.time_limit."
    if unreachable := int((~reached).sum()):
        advice = f"From the start, {unreachable:,} of its {table.states:,} states cannot be reached. Check env.start."
    return warning(
        "nothing_to_learn",
        f"every policy on {table.name} gets {number(environment.solution.optimal_return)}, so no setting can beat "
        f"another. {advice}",
    )


def _ceilings(environment: Environment) -> Warnings:
    table, protocol, optimum = environment.table, environment.protocol, environment.solution.optimal_return
    if protocol.target is not None and least_reaching(protocol.target) > optimum:
        yield warning(
            "target_unreachable",
            f"target is {protocol.target:g}, but the best policy on {table.name} gets {number(optimum)}. Lower the "
            "target.",
        )
    if pays_only_prizes(table) and protocol.eval_gamma == 1 and optimum < 0.05 * table.reward[table.reward > 0].min():
        hint = "kwargs: {is_slippery: false}, since maps are slippery by default, or " * (table.grid is not None)
        yield warning(
            "low_ceiling",
            f"the best policy on {table.name} gets only {number(optimum, 2)} in {protocol.eval_horizon:,} steps, so "
            f"every setting will score near 0. Try {hint}a longer env.time_limit.",
        )


def _scoring_cost(environment: Environment, agents: int) -> Warnings:
    table, protocol = environment.table, environment.protocol
    # A state has at most this many distinct successors.
    live = len(table.reachable)
    operations = protocol.eval_points * protocol.eval_horizon * (live + min(len(table.reward), live * live))
    steps = environment.span("step")
    if operations > SCORING_OPERATIONS_PER_STEP * steps and (operations > 1e9 or operations * agents > 1e13):
        yield warning(
            "scoring_cost",
            f"scoring on {table.name} may cost {operations / SCORING_OPERATIONS_PER_STEP / steps:,.0f} times as much "
            f"as training. Lower eval_points ({protocol.eval_points}) or eval_horizon ({protocol.eval_horizon:,}).",
        )


def _cut_horizon(environment: Environment) -> Warnings:
    table, protocol = environment.table, environment.protocol
    if table.time_limit is not None or protocol.eval_gamma < 1 or environment.solution.settled:
        return
    advice = "Give env.time_limit, eval_horizon, or eval_gamma below 1."
    for horizon in (digit * 10**power for power in range(3, 8) for digit in (2, 5, 10)):
        if horizon > HORIZON.high or horizon * len(table.reward) > MOST_HORIZON_WORK:
            break
        if (uncut := solve(table, eval_gamma=1, eval_horizon=horizon)).settled:
            optimum = (
                f"{uncut.optimal_return:,.0f}" if abs(uncut.optimal_return) >= 1000 else number(uncut.optimal_return)
            )
            advice = f"Uncut, the optimum is {optimum}, and eval_horizon: {horizon} is long enough for that. {advice}"
            break
    yield warning(
        "horizon_cuts",
        f"the best policy on {table.name} is still under way after the {protocol.eval_horizon:,} steps that are "
        f"scored by default, so scores depend on that number. {advice}",
    )


def _rounded_rewards(environment: Environment, columns: Columns) -> Warnings:
    """Agents that learn from batches sum errors and rewards as integers."""
    table = environment.table
    if not ((columns["num_envs"] > 1) | (columns["replay_size"] > 0) | columns.is_network).any():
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


def schedule_warnings(environment: Environment, columns: Columns) -> Warnings:
    """Libraries mean three things by "decay": a rate, a time constant and a factor. The wrong one ends at once."""
    is_long = {unit: environment.span(unit) > 10 * COLLAPSE for unit in ("episode", "step")}
    has_time = np.where(columns["schedule_unit"] == "step", is_long["step"], is_long["episode"])
    for name in SCHEDULED:
        for kind in TIMED:
            rows = np.flatnonzero(columns[f"{name}_schedule"] == kind)
            start, final, decay = (columns[name + part][rows] for part in ("", "_final", "_decay"))
            times = time_to_floor(kind, start, final, decay)
            # A cycle of a few steps is short but meant. One of under two is not a cycle.
            collapsed = np.flatnonzero((times <= (1 if kind == "cyclic" else COLLAPSE)) & has_time[rows])
            # The end of a wide range may collapse with no mistake.
            if len(collapsed) and 4 * len(collapsed) >= len(rows):
                at = collapsed[0]
                within = counted(max(1, int(np.ceil(times[collapsed].max()))), columns["schedule_unit"][rows[at]])
                yield warning(
                    "schedule_collapses",
                    f"{name} reaches {name}_final within {within} in {len(collapsed):,} of "
                    f"{counted(len(rows), 'setting')} with the {kind} schedule. "
                    f"{_likely_decay(name, kind, start[at] - final[at], decay[at])}",
                )


def _likely_decay(name: str, kind: str, drop: float, decay: float) -> str:
    given = f"{name}_decay {parameter_value(decay)}"
    if kind == "multiplicative":
        return f"If {given} is a rate and not a factor, give 1 - d, {parameter_value(1 - decay)}."
    as_factor = f"a factor, give {name}_schedule: multiplicative"
    if decay <= 1:
        return f"If {given} is {as_factor}. If it is a time constant d, give 1/d."
    if kind == "linear":
        return (
            f"If {given} is the length of the decay, give ({name} - {name}_final)/d, {parameter_value(drop / decay)}."
        )
    return f"If {given} is a time constant, give 1/d, {parameter_value(1 / decay)}. For {as_factor}."
