"""Reading the flag that scoring sets on each agent that had an episode cut by the horizon."""

from dataclasses import replace

import numpy as np

from gpu_core.environments.simulators.long_episodes import MOST_UNENDED
from gpu_core.environments.tables.exact.chain import NOTABLY_CUT
from gpu_core.environments.tables.exact.optimal_horizon import LONGEST_EPISODE
from gpu_core.metrics import SCORE_CUT
from gpu_core.training_result import Training
from gpu_core.validation import Array

MOST_FOLLOWED_AGENTS = MOST_UNENDED


def share_cut(flags: Array) -> Array:
    """Return the share of each setting's agents that had an episode cut. The last axis of `flags` is the seeds."""
    was_cut = (flags & SCORE_CUT) > 0
    return was_cut.mean(axis=-1)


def is_cut(flags: Array) -> Array:
    """Say, for each setting, whether the horizon may have cut over 1% of its last scored episodes."""
    return share_cut(flags) > NOTABLY_CUT


def followed_seeds(flags: Array) -> Array:
    """Return the positions, among one setting's agents, of those whose episodes are to be played on."""
    return np.flatnonzero(flags & SCORE_CUT)[:MOST_FOLLOWED_AGENTS]


def likeliest_to_end(flags: Array, episode_length: Array) -> int | None:
    """Return the row of the setting whose training episodes ended soonest, among those that were cut, if any ended.

    A horizon can give the same score to a policy that is on its way and to one that is stuck, so the best score
    alone does not say whose episodes to follow.
    """
    lengths = np.nan_to_num(episode_length, nan=LONGEST_EPISODE).mean(axis=1)
    rows = np.flatnonzero(is_cut(flags) & (lengths < LONGEST_EPISODE))
    if len(rows) == 0:
        return None
    return int(rows[lengths[rows].argmin()])


def without_cut_flags(trained: Training) -> Training:
    """Return the result without that flag, which a time limit sets too, and which so would only mislead a user."""
    flags = trained["flags"] & ~np.uint8(SCORE_CUT)
    return replace(trained, agents=trained.agents | {"flags": flags})
