"""The horizon that an optimal policy needs, where nothing but the end of an episode limits its return."""

import math
from typing import NamedTuple

import numpy as np

from gpu_core.environments.tables.exact.chain import NOTABLY_CUT, ROUND_HORIZONS, Chain, affordable_steps
from gpu_core.environments.tables.exact.process import Process
from gpu_core.validation import Array

DEFAULT_HORIZON = 1_000
LONGEST_EPISODE = 100_000  # one that lasts longer is taken never to end
FIRST_LOOK = 50  # backups, after which most tables have settled
SETTLED = 1e-4  # of the largest value: the most that as many backups again could add
ALIKE = 1e-7  # two returns that float32 cannot tell apart
ROUNDING_PER_STEP = 1e-9  # of the largest reward


class Horizon(NamedTuple):
    """A count of steps, and whether the optimal policy was found to need no more."""

    steps: int
    is_enough: bool | None  # None where the process is too large to tell


def optimal_horizon(process: Process, most: int) -> Horizon:
    """Return the shortest round horizon, from 1,000 to `most`, by which the optimum settles and its policy ends.

    Where there is none, as when a policy can be paid for ever, it is 1,000.
    """
    most = min(most, affordable_steps(process.onward))
    if most < 2 * DEFAULT_HORIZON:
        return Horizon(DEFAULT_HORIZON, None)
    looks = [steps for steps in ROUND_HORIZONS if FIRST_LOOK <= steps <= most]
    values = np.zeros(len(process.choices))
    chosen = process.first_rows
    optima: dict[int, float] = {}  # within each horizon that has been tried
    done = 0
    for backups in looks:
        values, chosen, _ = process.optimum(1.0, backups - done, values, chosen)
        done = backups
        changes = process.improve(chosen, process.action_values(values, 1.0)) - values
        chain = process.chain_taking(chosen)
        horizon = max(backups, DEFAULT_HORIZON)
        optimum = float(process.start @ values)
        optima[horizon] = optimum
        if _has_settled(chain, values, changes, horizon):
            # It may have taken longer to rule out the other ways than the best one needs.
            shortest = min(steps for steps, found in optima.items() if math.isclose(found, optimum, rel_tol=ALIKE))
            # The optimum may settle long before its episodes end, and other policies may lose in the steps between.
            ended = chain.horizon_to_end(shortest, min(most, LONGEST_EPISODE), NOTABLY_CUT)
            return Horizon(ended or shortest, True)
        if _is_paid_for_ever(chain, backups):
            break
    return Horizon(DEFAULT_HORIZON, False)


def _has_settled(chain: Chain, values: Array, changes: Array, horizon: int) -> bool:
    """Return whether the `changes` from one more backup are too small to add up to much over the horizon."""
    # A value that falls where the policy never goes, as in a trap with a cost, cannot change the optimum.
    matters = chain.reached() | (changes > 0)
    return bool(horizon * np.abs(changes[matters]).max() <= SETTLED * np.abs(values[matters]).max())


def _is_paid_for_ever(chain: Chain, steps: int) -> bool:
    """Return whether the policy has states that it never leaves, from each of which so many steps earn something."""
    if chain.can_end.all():
        return False
    rounding = ROUNDING_PER_STEP * steps * np.abs(chain.rewards).max()
    earns_nothing = chain.values(1.0, steps) <= rounding
    return not chain.leads_to(chain.may_end | earns_nothing).all()
