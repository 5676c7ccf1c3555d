"""Backward induction over a finite horizon, in float64.

The arrays here have a row for each action of each state. A state's rows lie together, and `choices` counts them.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpu_core.validation import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Each backup in NumPy costs tens of microseconds however small the table. Past this many, Numba repays its import.
MOST_NUMPY_BACKUPS = 20_000
WORK_PER_CALL = 2**27  # multiply-adds in one call of the compiled loop, so that Ctrl-C is heard between calls
# An action stays until another beats it by this share. Undiscounted, waiting ties with progress, which came first.
MARGIN = 1e-12


class Induction(NamedTuple):
    """Where an induction has got to."""

    values: Array
    chosen: Array  # each state's best row
    last_change: float  # the most that the last backup moved a value


def first_rows_of(choices: Array) -> Array:
    """Return each state's first row."""
    return np.cumsum(choices) - choices


def improve(chosen: Array, returns: Array, first_rows: Array, choices: Array) -> Array:
    """Move each state's `chosen` row, in place, to the one with the best return. Return those best returns."""
    values = np.maximum.reduceat(returns, first_rows)
    beaten = np.flatnonzero(returns[chosen] < values - MARGIN * np.abs(values))
    if len(beaten):
        best_rows = np.flatnonzero(returns == np.repeat(values, choices))
        chosen[beaten] = best_rows[np.searchsorted(best_rows, first_rows[beaten])]
    return values


def backward_induction(
    onward: "csr_array",
    rewards: Array,
    choices: Array,
    gamma: float,
    horizon: int,
    last_values: Array | None = None,
    last_chosen: Array | None = None,
) -> Induction:
    """Find each state's best return over `horizon` steps. It stops early once no value changes.

    Args:
        onward: [row, state]: the chance of going on to each state.
        rewards: Each row's expected reward.
        choices: How many rows each state has.
        gamma: The discount.
        horizon: How many backups to make.
        last_values, last_chosen: Those of an earlier induction, to go on from it.
    """
    first_rows = first_rows_of(choices)
    values = np.zeros(len(choices)) if last_values is None else last_values.copy()
    chosen = first_rows.copy() if last_chosen is None else last_chosen.copy()
    done = 0
    change = np.inf
    while done < min(horizon, MOST_NUMPY_BACKUPS) and change != 0:
        returns = rewards + gamma * (onward @ values)
        previous = values
        values = improve(chosen, returns, first_rows, choices)
        change = float(np.abs(values - previous).max())
        done += 1
    while done < horizon and change != 0:
        backups_per_call = max(1, WORK_PER_CALL // (onward.nnz + len(rewards)))
        backups = min(horizon - done, backups_per_call)
        pointers = onward.indptr.astype(np.int64)
        targets = onward.indices.astype(np.int64)
        row_bounds = np.append(first_rows, len(rewards))
        back_up = _compiled_back_up()
        change = back_up(pointers, targets, onward.data, rewards, row_bounds, gamma, values, chosen, backups)
        done += backups
    return Induction(values, chosen, change)


@cache
def _compiled_back_up() -> Callable[..., float]:
    from numba import njit

    return njit(_back_up)


def _back_up(
    pointers: Array,
    targets: Array,
    chances: Array,
    rewards: Array,
    row_bounds: Array,
    gamma: float,
    values: Array,
    chosen: Array,
    backups: int,
) -> float:
    """Make the same backups as NumPy, a number at a time. Change `values` and `chosen`, and return the last change."""
    returns = rewards.copy()
    change = 0.0
    for _ in range(backups):
        for row in range(len(rewards)):
            ahead = 0.0
            for entry in range(pointers[row], pointers[row + 1]):
                ahead += chances[entry] * values[targets[entry]]
            returns[row] = rewards[row] + gamma * ahead
        change = 0.0
        for state in range(len(values)):
            best = row_bounds[state]
            for row in range(row_bounds[state] + 1, row_bounds[state + 1]):
                if returns[row] > returns[best]:
                    best = row
            if returns[chosen[state]] < returns[best] - MARGIN * abs(returns[best]):
                chosen[state] = best
            change = max(change, abs(returns[best] - values[state]))
            values[state] = returns[best]
        if change == 0:
            break
    return change
