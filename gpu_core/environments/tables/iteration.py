"""Value iteration and policy iteration, step by step, for the discount and the horizon that score the agents."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu_core.environments.tables.dynamics import Dynamics
from gpu_core.environments.tables.induction import improve
from gpu_core.errors import InputError
from gpu_core.validation import Array

NEGLIGIBLE = 1e-6  # a discount that leaves less than this of a reward at the horizon makes it as good as endless
TOLERANCE = 1e-10  # of the values, relatively
MOST_BACKUPS, MOST_STAGED_CHOICES = 10**6, 2**28

Step = tuple[Array, Array, float]  # after an iteration: the values, each state's chosen row, and the residual


@dataclass(frozen=True)
class Iterated:
    values: Array  # for each visible state
    policy: Array  # -1 where the agent never stands
    optimal_return: float
    residuals: list[float]  # for each iteration, the most that one more backup would have moved a value
    seconds: float


def _first_rows(model: Dynamics) -> Array:
    return np.cumsum(model.choices) - model.choices


def value_iteration(model: Dynamics, gamma: float, horizon: int) -> Iterator[Step]:
    """From zeros, so the k-th values are the best with k steps to go."""
    first, values = _first_rows(model), np.zeros(len(model.live))
    chosen = first.copy()
    for done in range(horizon):
        if done == MOST_BACKUPS:
            raise InputError(
                f"the values have not settled after {done:,} iterations. Lower eval_gamma or eval_horizon."
            )
        previous, values = (
            values,
            improve(chosen, model.rewards + gamma * (model.onward @ values), first, model.choices),
        )
        residual = float(np.abs(values - previous).max())
        yield values, chosen, residual
        if (
            residual * min(horizon - done, 1 / (1 - gamma) if gamma < 1 else horizon)
            <= TOLERANCE * np.abs(values).max()
        ):
            return


def policy_iteration(model: Dynamics, gamma: float, horizon: int) -> Iterator[Step]:
    """From each state's first action."""
    if gamma**horizon <= NEGLIGIBLE:
        return _stationary_policy_iteration(model, gamma)
    if horizon > MOST_BACKUPS or horizon * len(model.live) > MOST_STAGED_CHOICES:
        raise InputError(
            f"policy iteration over {horizon:,} steps would keep an action for each of {len(model.live):,} states at "
            "every step, which is too many. Use --method value_iteration, or lower eval_gamma or eval_horizon."
        )
    return _staged_policy_iteration(model, gamma, horizon)


def _stationary_policy_iteration(model: Dynamics, gamma: float) -> Iterator[Step]:
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    first = _first_rows(model)
    chosen, seen = first.copy(), set[bytes]()
    while chosen.tobytes() not in seen:  # rounding can make two equal policies each seem to beat the other
        seen.add(chosen.tobytes())
        system = (eye_array(len(first)) - gamma * model.onward[chosen]).tocsc()
        values = np.atleast_1d(spsolve(system, model.rewards[chosen]))
        best = improve(chosen, model.rewards + gamma * (model.onward @ values), first, model.choices)
        residual = float(np.abs(best - values).max())
        yield values, chosen, residual
        if residual <= TOLERANCE * (1 - gamma) * np.abs(values).max():
            return


def _staged_policy_iteration(model: Dynamics, gamma: float, horizon: int) -> Iterator[Step]:
    """Where the horizon matters, a policy has an action for each state and each count of steps left."""
    first = _first_rows(model)
    actions = np.zeros((horizon, len(first)), np.uint8)  # counted among each state's legal ones
    while True:
        values, chosen, residual = np.zeros(len(first)), first.copy(), 0.0
        for stage in actions:
            returns = model.rewards + gamma * (model.onward @ values)
            values = returns[first + stage]
            residual = max(residual, float((improve(chosen, returns, first, model.choices) - values).max()))
            stage[:] = chosen - first
        yield values, chosen, residual
        if residual <= TOLERANCE * np.abs(values).max():
            return


METHODS = {"value_iteration": value_iteration, "policy_iteration": policy_iteration}


def iterate(model: Dynamics, method: str, gamma: float, horizon: int) -> Iterated:
    started, residuals = time.perf_counter(), []
    for step in METHODS[method](model, gamma, horizon):
        values, chosen, residual = step
        residuals.append(residual)
    policy = model.by_state(model.cells[chosen] % model.table.actions, -1)
    return Iterated(
        model.by_state(values), policy, float(model.start @ values), residuals, time.perf_counter() - started
    )
