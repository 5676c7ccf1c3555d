"""The discount and the horizon over which a table is scored."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.tables.dynamics import Dynamics
from gpu_core.environments.tables.endings import HARDLY_CUT
from gpu_core.environments.tables.optimal_horizon import DEFAULT_HORIZON, Horizon, optimal_horizon
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, Array, Number

__all__ = ["DEFAULT_HORIZON", "HORIZON", "default_horizon", "discounted_horizon", "resolve_scoring", "whole_return"]

HORIZON = Number(1, 10**7, integer=True)
_horizons: WeakKeyDictionary[Table, Horizon] = WeakKeyDictionary()


def discounted_horizon(gamma: float, largest_return: float) -> int:
    """Beyond which lies less than 1e-6 of a return of 1."""
    horizon = math.ceil(math.log(1e-6 / largest_return) / math.log(gamma)) if gamma > 0 else 1
    if horizon > HORIZON.high:
        raise InputError(f"eval_gamma is {gamma}, which needs {horizon:,} steps; give eval_horizon, {HORIZON}.")
    return horizon


def resolve_scoring(table: Table, eval_gamma: float | None, eval_horizon: int | None) -> tuple[float, int]:
    """The discount and the horizon of the score."""
    gamma = UNIT.check("eval_gamma", table.eval_gamma if eval_gamma is None else eval_gamma)
    if eval_horizon is not None:
        return gamma, HORIZON.check("eval_horizon", eval_horizon)
    if table.time_limit is not None:
        return gamma, table.time_limit
    if gamma < 1:
        # What lies beyond is below 1e-6, both in all and as a share of the largest possible return.
        return gamma, discounted_horizon(gamma, max(1.0, float(np.abs(table.reward).max()) / (1 - gamma)))
    if not table.can_end:
        raise InputError(
            f"{table.name} never ends, so its undiscounted return has no limit. "
            "Give one of env.time_limit, eval_horizon, or eval_gamma below 1."
        )
    return gamma, default_horizon(table).steps


def default_horizon(table: Table) -> Horizon:
    """Of a table with no time limit and no discount: long enough for its optimal policy to end."""
    if table not in _horizons:
        _horizons[table] = optimal_horizon(Dynamics(table).process(), int(HORIZON.high))
    return _horizons[table]


def whole_return(model: Dynamics, policy: Array, horizon: int) -> float:
    """A policy's undiscounted return, over more steps than `horizon` if its episodes need them to end."""
    longer = model.chain(policy).horizon_to_end(horizon, int(HORIZON.high), HARDLY_CUT)
    return model.score(policy, 1.0, longer or horizon)
