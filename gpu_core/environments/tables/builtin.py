"""The environments that qsweep builds itself, by id."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from gpu_core.environments.tables.blackjack import blackjack
from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.grids import arena, dyna_maze, windy_gridworld
from gpu_core.environments.tables.table import Table


def maximization_bias() -> Table:
    """Sutton and Barto's example 6.7. N(−0.1, 1) is 64 equally likely quantiles, scaled to variance 1."""
    quantiles = np.array([NormalDist().inv_cdf((index + 0.5) / 64) for index in range(64)])
    rewards = (quantiles / quantiles.std() - 0.1).round(9)  # the same on any machine's maths library
    rows = [(0, 0, 1.0, 1, 0.0, False), (0, 1, 1.0, 0, 0.0, True)]
    rows += [(1, action, 1 / 64, 1, reward, True) for action in range(10) for reward in rewards]
    names = {"state_names": ("A", "B"), "action_names": ("left", "right", *map(str, range(2, 10)))}
    return build_table("MaximizationBias", Outcomes.from_rows(rows), np.array([1.0, 0.0]), 10, **names)  # type: ignore[arg-type]


BUILT_IN: dict[str, Callable[..., Table]] = {
    "Blackjack-v1": blackjack,
    "WindyGridworld": windy_gridworld,
    "DynaMaze": dyna_maze,
    "MaximizationBias": maximization_bias,
    "Arena": arena,
}
