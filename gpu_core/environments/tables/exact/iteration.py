"""Value iteration and policy iteration, step by step, for the discount and the horizon that score the agents."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_core.environments.tables.exact.process import Process
from gpu_core.environments.tables.exact.table_process import TableProcess
from gpu_core.errors import InputError
from gpu_core.validation import Array

NEGLIGIBLE = 1e-6  # a discount that leaves less than this of a reward at the horizon makes it as good as endless
TOLERANCE = 1e-10  # of the values, relatively
MOST_BACKUPS = 10**6
MOST_STAGED_CHOICES = 2**28


class Iteration(NamedTuple):
    """What one iteration leaves."""

    values: Array
    chosen: Array  # each state's row
    residual: float  # the most that a backup moves a value


@dataclass(frozen=True)
class Iterated:
    """What `iterate` returns."""

    values: Array  # for each visible state
    policy: Array  # -1 where the agent never stands
    optimal_return: float
    residuals: list[float]  # for each iteration, the most that one more backup would have moved a value
    seconds: float


def value_iteration(process: Process, gamma: float, horizon: int) -> Iterator[Iteration]:
    """Iterate from zeros, so that the k-th values are the best with k steps to go."""
    values = np.zeros(len(process.choices))
    chosen = process.first_rows.copy()
    effective_horizon = 1 / (1 - gamma) if gamma < 1 else horizon
    for done in range(horizon):
        if done == MOST_BACKUPS:
            raise InputError(
                f"the values have not settled after {done:,} iterations. Lower eval_gamma or eval_horizon."
            )
        previous = values
        values = process.improve(chosen, process.action_values(values, gamma))
        residual = float(np.abs(values - previous).max())
        yield Iteration(values, chosen, residual)
        most_still_to_come = residual * min(horizon - done, effective_horizon)
        if most_still_to_come <= TOLERANCE * np.abs(values).max():
            return


def policy_iteration(process: Process, gamma: float, horizon: int) -> Iterator[Iteration]:
    """Iterate from the policy that takes each state's first action."""
    if gamma**horizon <= NEGLIGIBLE:
        return _stationary_policy_iteration(process, gamma)
    states = len(process.choices)
    if horizon > MOST_BACKUPS or horizon * states > MOST_STAGED_CHOICES:
        raise InputError(
            f"policy iteration over {horizon:,} steps would keep an action for each of {states:,} states at "
            "every step, which is too many. Use --method value_iteration, or lower eval_gamma or eval_horizon."
        )
    return _staged_policy_iteration(process, gamma, horizon)


def _stationary_policy_iteration(process: Process, gamma: float) -> Iterator[Iteration]:
    """Iterate as if there were no horizon, so that a policy's values solve a linear system."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    chosen = process.first_rows.copy()
    seen: set[bytes] = set()
    while chosen.tobytes() not in seen:  # rounding can make two equal policies each seem to beat the other
        seen.add(chosen.tobytes())
        chain = process.chain_taking(chosen)
        system = (eye_array(len(chosen)) - gamma * chain.onward).tocsc()
        values = np.atleast_1d(spsolve(system, chain.rewards))
        best = process.improve(chosen, process.action_values(values, gamma))
        residual = float(np.abs(best - values).max())
        yield Iteration(values, chosen, residual)
        if residual <= TOLERANCE * (1 - gamma) * np.abs(values).max():
            return


def _staged_policy_iteration(process: Process, gamma: float, horizon: int) -> Iterator[Iteration]:
    """Iterate where the horizon matters, so that a policy has an action for each state and each count of steps left."""
    first_rows = process.first_rows
    stages = np.zeros((horizon, len(first_rows)), np.uint8)  # actions, counted among each state's legal ones
    while True:
        values = np.zeros(len(first_rows))
        chosen = first_rows.copy()
        residual = 0.0
        for actions in stages:
            action_values = process.action_values(values, gamma)
            values = action_values[first_rows + actions]
            best = process.improve(chosen, action_values)
            residual = max(residual, float((best - values).max()))
            actions[:] = chosen - first_rows
        yield Iteration(values, chosen, residual)
        if residual <= TOLERANCE * np.abs(values).max():
            return


METHODS = {"value_iteration": value_iteration, "policy_iteration": policy_iteration}


def iterate(process: TableProcess, method: str, gamma: float, horizon: int) -> Iterated:
    """Run one of the `METHODS` to its end."""
    started = time.perf_counter()
    residuals = []
    for last in METHODS[method](process, gamma, horizon):
        residuals.append(last.residual)
    return Iterated(
        values=process.by_state(last.values),
        policy=process.actions_of(last.chosen),
        optimal_return=float(process.start @ last.values),
        residuals=residuals,
        seconds=time.perf_counter() - started,
    )
