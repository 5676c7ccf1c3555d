"""The best of the winner's policies in a table, and how it stands to the optimal one and to the baselines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.policy import Policy, is_unchanged
from analysis.statistics import ROUNDING, Estimate
from analysis.stored_policies import first_greedy_actions, table_policy
from gpu_core import Table
from gpu_core.engine import resolve_protocol, share_never_ending, to_json
from gpu_core.validation import Array
from sweeps.environments.base import Baseline, Chosen, Comparison
from sweeps.environments.exact_values import ExactValues

MOST_TRIED, MOST_TRIED_STEPS = 8, 50_000  # policies scored exactly, and their horizons in all
MOST_FOLLOWED_STEPS, MOST_FOLLOWED_WORK = 100_000, 2**31  # of an episode that goes on past the scored horizon


def as_policy(table: Table, actions: Array, which: str, **more: Any) -> Policy:
    header = {name: getattr(table, name) for name in ("name", "actions", "state_names", "action_names")}
    for name in ("state_values", "action_values"):
        header[name] = list(map(to_json, getattr(table, name) or ()))
    return table_policy(header, actions, which=which, **more)


def _untrained(parameters: Mapping[str, Any], q: Array) -> dict[str, list[int]]:
    """Return the part of a description that numbers the states whose action's value training never changed."""
    if "hidden" in parameters:  # a network's values all change together
        return {}
    # Where there is nothing to do, the best value is minus infinity.
    return {"untrained": np.flatnonzero(is_unchanged(q.max(axis=1), parameters["q_init"])).tolist()}


def choose(exact: ExactValues, parameters: Mapping[str, Any], q_tables: Array, scores: Array) -> Chosen:
    """Choose the agent whose policy scores best as it would be deployed.

    Such a policy takes the first of any actions that tie, and so may not get its agent's score.
    """
    is_sampled = exact.protocol.eval_episodes is not None
    order = np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable").tolist()
    tried: dict[int, float] = {}
    for seed in order[: min(MOST_TRIED, 1 + MOST_TRIED_STEPS // exact.protocol.eval_horizon)]:
        if tried and not is_sampled and max(tried.values()) >= scores[seed] - ROUNDING * abs(scores[seed]):
            break
        tried[seed] = exact.score(exact.matrix_of(first_greedy_actions(q_tables[seed])))
    seed = max(tried, key=tried.__getitem__)
    q = q_tables[seed]
    policy = as_policy(exact.table, first_greedy_actions(q), "best", **_untrained(parameters, q))
    return Chosen(policy, seed, Estimate(tried[seed]))


def count_visits(exact: ExactValues, policy: Array) -> tuple[Array, int | None]:
    """Give each state's expected visits in an episode, undiscounted, and the step at which counting stops, if any."""
    table = exact.table
    protocol = exact.protocol
    model = exact.dynamics
    horizon = protocol.eval_horizon
    if table.time_limit is None and protocol.eval_gamma < 1 and table.can_end:
        # By default such a horizon only marks where the discount leaves nothing to score, and episodes go on past it.
        is_default = horizon == resolve_protocol(table, steps=1, eval_gamma=protocol.eval_gamma).eval_horizon
        if is_default and share_never_ending(table, policy, horizon) == 0:
            horizon = max(horizon, min(MOST_FOLLOWED_STEPS, MOST_FOLLOWED_WORK // len(table.reward)))
    visits = model.visits(policy, horizon)
    is_whole = horizon == table.time_limit or np.isclose(visits.sum(), model.visits(policy, horizon + 1).sum(), 1e-9, 0)
    return visits, None if is_whole else horizon


def compare(
    exact: ExactValues, baselines: Mapping[str, Baseline], parameters: Mapping[str, Any], q: Array
) -> Comparison:
    """Set one agent's policy beside the optimal one and the baselines, the most frequent differences first."""
    table = exact.table
    model = exact.dynamics
    solution = exact.solution
    scoring = exact.protocol.eval_gamma, exact.protocol.eval_horizon
    live = np.flatnonzero(solution.policy >= 0)
    chosen = first_greedy_actions(q)
    policy = exact.matrix_of(chosen)
    actions = np.array(table.action_names or range(table.actions), object)
    visits, counted_for = count_visits(exact, policy)
    visits = visits[live]
    reached = model.reached(policy)[live]
    is_trained = ((q != np.float32(parameters["q_init"])) & (q > -np.inf)).any(axis=1)[live]

    def shares(agrees: Array) -> dict[str, float]:
        return {"states": float(agrees.mean()), "visits": float(agrees @ visits / visits.sum())}

    is_optimal = model.as_good_as(solution.policy, *scoring)[live, chosen[live]]
    facts: dict[str, Any] = {
        "optimal_policy_return": exact.optimal_policy_return,
        "states": len(live),
        "visits_counted_for": counted_for,
        "never_visited": int((~reached).sum()),
        "never_trained": int((~is_trained).sum()),
        "agreement": shares(is_optimal),
        "baseline_agreement": {},
    }
    columns = {
        "state": np.array(table.state_names or range(table.states), object)[live],
        "action": actions[chosen[live]],
        "optimal": actions[solution.policy[live]],
        "as good": np.where(is_optimal, "yes", "no"),
    }
    differs = ~is_optimal
    for name, baseline in baselines.items():
        theirs = baseline.behaviour[live]
        agrees = theirs[np.arange(len(live)), chosen[live]] > 0
        facts["baseline_agreement"][name] = shares(agrees)
        columns[f"baseline {name}"] = np.where(theirs.any(axis=1), actions[theirs.argmax(axis=1)], "-")
        differs = differs | ~agrees
    columns["visits an episode"] = visits
    columns["note"] = np.where(is_trained, np.where(reached, "", "never visited"), "values never changed")
    return Comparison(facts, pd.DataFrame(columns).iloc[np.lexsort((-visits, ~differs))])
