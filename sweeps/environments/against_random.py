"""The warning for a winner that is no better than the random policy."""

import numpy as np

from analysis.statistics import ROUNDING, Estimate
from analysis.wording import number, warning
from gpu_core.validation import Array
from sweeps.environments.base import Warnings


def random_warnings(title: str, returns: Array, random: Estimate, optimum: float | None = None) -> Warnings:
    """Warn unless the winner's agents are seen to beat the random policy, or to be optimal.

    `returns` are their greedy returns, whatever metric ranked the sweep: the greedy policy is the one that is
    deployed, and more return is always better. `optimum` is None where it is not known.
    """
    winner = Estimate.of(returns)
    if np.isnan(winner.mean):
        return
    rounding = ROUNDING * max(abs(winner.mean), abs(random.mean))
    if optimum is not None and winner.mean >= optimum - rounding:
        return

    gain = winner.minus(random)
    # A few seeds give a wide interval even where every one of them is far ahead.
    most_by_chance = np.fmax(random.mean, random.interval().high)
    if gain.low > rounding or np.nanmin(returns) > most_by_chance + rounding:
        return

    is_worse = gain.high < -rounding
    is_random_optimal = optimum is not None and random.mean >= optimum - rounding
    if is_random_optimal and not is_worse:
        return
    standing = "is worse than" if is_worse else "cannot be told from"
    message = (
        f"the winner's greedy policy on {title} returns {number(winner.mean)}, which {standing} the random policy's "
        f"{number(random.mean)}."
    )
    if is_random_optimal:
        message += " Random play is itself optimal there."
    elif optimum is None and not is_worse:
        message += " Either it learned nothing, or there is little to gain over random play."
    yield warning("no_better_than_random", f"{message} Try a larger budget, more seeds, or other parameters.")
