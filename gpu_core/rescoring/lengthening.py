"""When `train` and `Population` start once more with a longer horizon, and what the user is told of horizons.

Scoring flags each agent that had an episode cut, so nothing here costs anything where none did.
"""

from collections.abc import Callable

import numpy as np

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.parameters import Columns, select
from gpu_core.protocol import Protocol
from gpu_core.rescoring.cut_flags import followed_seeds, is_cut, likeliest_to_end, share_cut
from gpu_core.rescoring.horizons import longer_horizon
from gpu_core.training_result import Training
from gpu_core.validation import Array

# One rare episode flags an agent, so it takes most of them to say something of their setting.
MOSTLY_CUT = 0.5


def horizon_for_training(
    env: Environment, protocol: Protocol, columns: Columns, trained: Training, tables: Callable[[int, Array], Array]
) -> int | None:
    """Return the horizon that the best of the settings that were cut needs, if any does.

    `tables` is given a setting's row and the positions of some seeds, and returns those agents' Q-tables.
    """
    flags = trained["flags"]
    for row in _rows_to_follow(trained):
        q = tables(row, followed_seeds(flags[row]))
        horizon = longer_horizon(env, protocol, select(columns, np.array([row])), flags[row], q)
        if horizon:
            return horizon
    return None


def _rows_to_follow(trained: Training) -> list[int]:
    """Return the best of the settings that were cut, and then the one whose episodes are likeliest to end."""
    cut_rows = np.flatnonzero(is_cut(trained["flags"]))
    if len(cut_rows) == 0:
        return []
    best = int(cut_rows[_mean_returns(trained)[cut_rows].argmax()])
    rival = likeliest_to_end(trained["flags"], trained["episode_length"])
    if rival is None or rival == best:
        return [best]
    return [best, rival]


def _mean_returns(trained: Training) -> Array:
    """Return each setting's mean score, which is -inf where one of its agents diverged."""
    return np.nan_to_num(trained["greedy_return"].mean(axis=1, dtype=np.float64), nan=-np.inf)


def still_cut_notice(env: Environment, protocol: Protocol, trained: Training) -> str | None:
    """Word a warning, where the best that can be done, or that was learned, has no end for a horizon to reach."""
    best = _mean_returns(trained).argmax()
    is_best_setting_cut = bool(share_cut(trained["flags"][best]) > MOSTLY_CUT)
    whose = traits_of(env).horizons.who_never_ends(is_best_setting_cut)
    if whose is None:
        return None
    return never_ending_notice(env, whose, protocol.eval_horizon)


def never_ending_notice(env: Environment, whose: str, horizon: int) -> str:
    return (
        f"{whose} has episodes on {env.name} that were not found to end, so scores depend on the {horizon:,} steps at "
        "which they are cut. Give a time limit, eval_horizon, or eval_gamma below 1."
    )


def lengthening_notice(env: Environment, old: int, new: int) -> str:
    return (
        f"greedy episodes on {env.name} outlast the {old:,} steps that were scored, so training starts once more, "
        f"with a horizon of {new:,}. Give eval_horizon={new} to begin with that."
    )
