"""The environments that qsweep builds itself, by id."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.sources.blackjack import blackjack
from gpu_core.environments.tables.sources.grids import arena, dyna_maze, windy_gridworld
from gpu_core.environments.tables.table import Table


def maximization_bias() -> Table:
    """Build Sutton and Barto's example 6.7. N(−0.1, 1) is 64 equally likely quantiles, scaled to variance 1."""
    state_a, state_b = range(2)
    left, right = range(2)
    actions = 10
    count = 64
    quantiles = np.array([NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)])
    rewards = (quantiles / quantiles.std() - 0.1).round(9)  # the same on any machine's maths library
    rows = [(state_a, left, 1.0, state_b, 0.0, False), (state_a, right, 1.0, state_a, 0.0, True)]
    for action in range(actions):
        rows += [(state_b, action, 1 / count, state_b, reward, True) for reward in rewards]
    return build_table(
        "MaximizationBias",
        Outcomes.from_rows(rows),
        np.array([1.0, 0.0]),
        actions,
        state_names=("A", "B"),
        action_names=("left", "right", *map(str, range(2, actions))),
    )


BUILT_IN: dict[str, Callable[..., Table]] = {
    "Blackjack-v1": blackjack,
    "WindyGridworld": windy_gridworld,
    "DynaMaze": dyna_maze,
    "MaximizationBias": maximization_bias,
    "Arena": arena,
}
