"""The discount and the horizon over which a table is scored."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.tables.exact.chain import HARDLY_CUT
from gpu_core.environments.tables.exact.optimal_horizon import Horizon, optimal_horizon
from gpu_core.environments.tables.exact.table_process import TableProcess
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, Array, Number

HORIZON = Number(1, 10**7, integer=True)
LEFT_BEYOND = 1e-6  # the most of a discounted return that may lie beyond the horizon
_horizons: WeakKeyDictionary[Table, Horizon] = WeakKeyDictionary()


def discounted_horizon(gamma: float, largest_return: float) -> int:
    """Return the count of steps after which the discount leaves less than 1e-6 of the largest return to come."""
    if gamma <= 0:
        return 1
    horizon = math.ceil(math.log(LEFT_BEYOND / largest_return) / math.log(gamma))
    if horizon > HORIZON.high:
        raise InputError(f"eval_gamma is {gamma}, which needs {horizon:,} steps; give eval_horizon, {HORIZON}.")
    return horizon


def resolve_scoring(table: Table, eval_gamma: float | None, eval_horizon: int | None) -> tuple[float, int]:
    """Return the discount and the horizon of the score, with the table's defaults for those that are not given."""
    gamma = UNIT.check("eval_gamma", table.eval_gamma if eval_gamma is None else eval_gamma)
    if eval_horizon is not None:
        return gamma, HORIZON.check("eval_horizon", eval_horizon)
    if table.time_limit is not None:
        return gamma, table.time_limit
    if gamma < 1:
        # What lies beyond is below 1e-6, both in all and as a share of the largest possible return.
        largest_return = float(np.abs(table.reward).max()) / (1 - gamma)
        return gamma, discounted_horizon(gamma, max(1.0, largest_return))
    if not table.can_end:
        raise InputError(
            f"{table.name} never ends, so its undiscounted return has no limit. "
            "Give one of env.time_limit, eval_horizon, or eval_gamma below 1."
        )
    return gamma, default_horizon(table).steps


def default_horizon(table: Table) -> Horizon:
    """Return the horizon of a table with no time limit and no discount: enough for its optimal policy to end."""
    if table not in _horizons:
        _horizons[table] = optimal_horizon(TableProcess(table), int(HORIZON.high))
    return _horizons[table]


def whole_return(process: TableProcess, policy: Array, horizon: int) -> float:
    """Return a policy's undiscounted return, over more steps than `horizon` if its episodes need them to end."""
    longer = process.chain(policy).horizon_to_end(horizon, int(HORIZON.high), HARDLY_CUT)
    # The score takes a new chain. SciPy sorts a chain's entries as it is searched, which changes a sum's last bit.
    return process.score(policy, 1.0, longer or horizon)
