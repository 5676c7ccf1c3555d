"""Grid worlds: maps in FrozenLake's letters, and the textbook ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table, check_size
from gpu_core.environments.tables.lakes import check_lake_options, read_map
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array, Number

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def _grid_table(
    name: str,
    grid: tuple[str, ...],
    rewards: Sequence[float],
    *,
    action_names: tuple[str, ...] = tuple(MOVES),
    slips: Sequence[tuple[int, float]] = ((0, 1.0),),
    wind: Array | int = 0,
    **details: Any,
) -> Table:
    """`rewards` are for entering the goal, a hole, and anything else. `slips` are (turn, probability).

    `wind` pushes upward from each column. A move into a wall or off the grid leaves the agent where it is.
    """
    letters, height, width = np.array(list("".join(grid))), len(grid), len(grid[0])
    turns, shares = zip(*slips, strict=True)
    state, action, slip = (each.ravel() for each in np.indices((height * width, 4, len(slips))))
    moves = np.array([MOVES[each] for each in action_names])[(action + np.array(turns)[slip]) % 4]
    row, column = np.divmod(state, width)
    row = np.clip(row + moves[:, 0] - np.broadcast_to(wind, width)[column], 0, height - 1)
    target = row * width + np.clip(column + moves[:, 1], 0, width - 1)
    over = np.isin(letters, ("G", "H"))
    target = np.where((letters == "#")[target] | over[state], state, target)
    reward = np.select([letters == "G", letters == "H"], rewards[:2], rewards[2])[target] * ~over[state]
    probability = np.where(over[state], slip == 0, np.array(shares)[slip])
    kept = (letters != "#")[state]
    outcomes = Outcomes(*(each[kept] for each in (state, action, probability, target, reward, over[target])))
    start = (letters == "S") / (letters == "S").sum()
    return build_table(name, outcomes, start, 4, action_names=action_names, grid=grid, **details)


def table_from_map(
    rows: Any, /, is_slippery: bool = True, success_rate: float = 1 / 3, reward_schedule: Sequence[float] = (1, 0, 0)
) -> Table:
    """FrozenLake on any map, with `#` for a wall."""
    check_lake_options({"success_rate": success_rate, "reward_schedule": reward_schedule})
    aside = (1 - success_rate) / 2
    return _grid_table(
        "map",
        read_map("env.map", rows, "SFHG#"),
        reward_schedule,
        action_names=("left", "down", "right", "up"),
        slips=((-1, aside), (0, success_rate), (1, aside)) if is_slippery else ((0, 1.0),),
        time_limit=100,
    )


def windy_gridworld() -> Table:
    """Sutton and Barto's example 6.5."""
    grid = ("F" * 10,) * 3 + ("SFFFFFFGFF",) + ("F" * 10,) * 3
    return _grid_table("WindyGridworld", grid, (-1, 0, -1), wind=np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0]))


def dyna_maze() -> Table:
    """Sutton and Barto's figure 8.2. Undiscounted, every arrival would score alike."""
    grid = ("FFFFFFF#G", "FF#FFFF#F", "SF#FFFF#F", "FF#FFFFFF", "FFFFF#FFF", "FFFFFFFFF")
    return _grid_table("DynaMaze", grid, (1, 0, 0), eval_gamma=0.95)


def arena(width: int = 10, height: int = 10) -> Table:
    """An open grid, from the centre to the top right corner."""
    width = Number(3, 2**20, integer=True).check("env.kwargs.width", width)
    height = Number(1, 2**20, integer=True).check("env.kwargs.height", height)
    check_size("Arena", states=width * height)
    letters = np.full((height, width), "F")
    letters[height // 2, width // 2], letters[0, -1] = "S", "G"
    return _grid_table("Arena", tuple(map("".join, letters)), (1, 0, -0.01))
