"""Backward induction over a finite horizon, in float64."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpu_core.validation import Array

# Each backup in NumPy costs tens of microseconds however small the table. Past this many, Numba repays its import.
MOST_NUMPY_BACKUPS = 20_000
WORK_PER_CALL = 2**27  # multiply-adds, so that Ctrl-C is heard
MARGIN = 1e-12  # an action stays until another beats it: undiscounted, waiting ties with progress, which came first


class Induction(NamedTuple):
    values: Array
    chosen: Array  # each state's best row
    last_change: float  # the most that the last backup moved a value


def improve(chosen: Array, returns: Array, first: Array, choices: Array) -> Array:
    """Move each state's `chosen` row to its best, and give the best returns. Its rows begin at `first`."""
    values = np.maximum.reduceat(returns, first)
    beaten = np.flatnonzero(returns[chosen] < values - MARGIN * np.abs(values))
    if len(beaten):
        best = np.flatnonzero(returns == np.repeat(values, choices))
        chosen[beaten] = best[np.searchsorted(best, first[beaten])]
    return values


def backward_induction(
    onward: Any,
    rewards: Array,
    choices: Array,
    gamma: float,
    horizon: int,
    last_values: Array | None = None,
    last_chosen: Array | None = None,
) -> Induction:
    """`onward` is a sparse [row, state] of the chances of going on. State s has the next `choices[s]` rows.

    To go on from an earlier induction, give its values and its chosen rows.
    """
    first = np.cumsum(choices) - choices
    values = np.zeros(len(choices)) if last_values is None else last_values.copy()
    chosen = (first if last_chosen is None else last_chosen).copy()
    done, change = 0, np.inf
    while done < min(horizon, MOST_NUMPY_BACKUPS) and change:
        returns = rewards + gamma * (onward @ values)
        previous, values = values, improve(chosen, returns, first, choices)
        change, done = float(np.abs(values - previous).max()), done + 1
    while done < horizon and change:
        backups = min(horizon - done, max(1, WORK_PER_CALL // (onward.nnz + len(rewards))))
        matrix = (onward.indptr.astype(np.int64), onward.indices.astype(np.int64), onward.data)
        change = _compiled()(*matrix, rewards, np.append(first, len(rewards)), gamma, values, chosen, backups)
        done += backups
    return Induction(values, chosen, change)


@cache
def _compiled() -> Any:
    from numba import njit

    return njit(_back_up)


def _back_up(
    pointers: Array,
    targets: Array,
    chances: Array,
    rewards: Array,
    first: Array,
    gamma: float,
    values: Array,
    chosen: Array,
    backups: int,
) -> float:
    """The loop above, a number at a time. It changes `values` and `chosen`, and returns the last change."""
    returns, change = rewards.copy(), 0.0
    for _ in range(backups):
        for row in range(len(rewards)):
            ahead = 0.0
            for at in range(pointers[row], pointers[row + 1]):
                ahead += chances[at] * values[targets[at]]
            returns[row] = rewards[row] + gamma * ahead
        change = 0.0
        for state in range(len(values)):
            best = first[state]
            for row in range(first[state] + 1, first[state + 1]):
                if returns[row] > returns[best]:
                    best = row
            if returns[chosen[state]] < returns[best] - MARGIN * abs(returns[best]):
                chosen[state] = best
            change = max(change, abs(returns[best] - values[state]))
            values[state] = returns[best]
        if change == 0:
            break
    return change
