"""The horizon that an optimal policy needs, where nothing but the end of an episode limits its return."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.tables.endings import NOTABLY_CUT, ROUND_HORIZONS, Chain, affordable_steps
from gpu_core.environments.tables.induction import backward_induction, improve
from gpu_core.validation import Array

DEFAULT_HORIZON = 1_000
LONGEST_EPISODE = 100_000  # one that lasts longer is taken never to end
FIRST_LOOK = 50  # backups, after which most tables have settled
SETTLED = 1e-4  # of the largest value: the most that as many backups again could add
ALIKE = 1e-7  # two returns that float32 cannot tell apart


class Process(NamedTuple):
    """A decision process, with a row for each action of each state. State s has the next `choices[s]` rows."""

    onward: Any  # a sparse [row, state] of the chances of going on
    rewards: Array
    may_end: Array  # for each row, whether it can end the episode
    choices: Array
    start: Array

    def chain(self, rows: Array) -> Chain:
        """Of the policy that takes these rows, one for each state."""
        return Chain(self.onward[rows], self.may_end[rows], self.start)

    def longest_mean_length(self, horizon: int) -> float:
        """The mean length of episodes under the policy that makes them longest, up to the horizon."""
        lengths = backward_induction(self.onward, np.ones(len(self.rewards)), self.choices, 1.0, horizon).values
        return float(self.start @ lengths)

    def steps_until_all_end(self, horizon: int) -> int:
        """A round count of steps that no policy's episode outlasts, from any state; or else the horizon."""
        surviving = np.ones(len(self.choices))
        no_rewards = np.zeros(len(self.rewards))
        done = 0
        for steps in (steps for steps in ROUND_HORIZONS if steps < horizon):
            surviving = backward_induction(self.onward, no_rewards, self.choices, 1.0, steps - done, surviving).values
            done = steps
            if surviving.max() < np.finfo(np.float64).eps:
                return steps
        return horizon


class Horizon(NamedTuple):
    steps: int
    is_enough: bool | None  # None where the process is too large to tell


def optimal_horizon(process: Process, most: int) -> Horizon:
    """The shortest of the round horizons, from 1,000 to `most`, by which the optimum settles and its policy ends.

    Where there is none, as when a policy can be paid for ever, it is 1,000.
    """
    most = min(most, affordable_steps(process.onward))
    if most < 2 * DEFAULT_HORIZON:
        return Horizon(DEFAULT_HORIZON, None)
    first_rows = np.cumsum(process.choices) - process.choices
    values = np.zeros(len(process.choices))
    rows = first_rows.copy()
    optima: dict[int, float] = {}  # within each count of steps that has been tried
    done = 0
    for backups in (steps for steps in ROUND_HORIZONS if FIRST_LOOK <= steps <= most):
        best = backward_induction(process.onward, process.rewards, process.choices, 1.0, backups - done, values, rows)
        values, rows, done = best.values, best.chosen, backups
        changes = improve(rows, process.rewards + process.onward @ values, first_rows, process.choices) - values
        chain = process.chain(rows)
        optima[max(backups, DEFAULT_HORIZON)] = optimum = float(process.start @ values)
        if _has_settled(chain, values, changes, max(optima)):
            # It may have taken longer to rule out the other ways than the best one needs.
            horizon = min(steps for steps, found in optima.items() if math.isclose(found, optimum, rel_tol=ALIKE))
            # The optimum may settle long before its episodes end, and other policies may lose in the steps between.
            ended = chain.horizon_to_end(horizon, min(most, LONGEST_EPISODE), NOTABLY_CUT)
            return Horizon(ended or horizon, True)
        if _is_paid_for_ever(chain, process.rewards[rows], backups):
            break
    return Horizon(DEFAULT_HORIZON, False)


def _has_settled(chain: Chain, values: Array, changes: Array, horizon: int) -> bool:
    """A value that falls where the policy never goes, as in a trap with a cost, cannot change the optimum."""
    matters = chain.reached() | (changes > 0)
    return bool(horizon * np.abs(changes[matters]).max() <= SETTLED * np.abs(values[matters]).max())


def _is_paid_for_ever(chain: Chain, rewards: Array, steps: int) -> bool:
    """Whether the policy has states that it never leaves, from each of which so many steps earn something."""
    if chain.can_end.all():
        return False
    rounding = 1e-9 * steps * np.abs(rewards).max()
    earns_nothing = chain.returns(rewards, steps) <= rounding
    return not chain.leads_to(chain.may_end | earns_nothing).all()
