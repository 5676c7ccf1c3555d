"""Grid worlds: maps in FrozenLake's letters, and the textbook ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.environments.tables.building import LIMITS, Outcomes, build_table, check_size
from gpu_core.environments.tables.sources.lakes import check_lake_options, read_map
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array, Number

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}  # in rows and in columns


class Rewards(NamedTuple):
    """What an agent is paid for entering each kind of square."""

    goal: float
    hole: float
    other: float


class Slip(NamedTuple):
    """One way in which a move may turn out."""

    turn: int  # how many places along the list of actions the move lies from the one that was meant
    probability: float


NO_SLIPS = (Slip(0, 1.0),)


def _grid_table(
    name: str,
    grid: tuple[str, ...],
    rewards: Rewards,
    *,
    action_names: tuple[str, ...] = tuple(MOVES),
    slips: Sequence[Slip] = NO_SLIPS,
    wind: Array | int = 0,
    time_limit: int | None = None,
    eval_gamma: float = 1.0,
) -> Table:
    """Build the table of a grid. A move into a wall or off the grid leaves the agent where it is.

    `wind` is how many rows a move from each column is pushed upward.
    """
    letters = np.array(list("".join(grid)))
    height = len(grid)
    width = len(grid[0])
    actions = len(action_names)
    is_wall = letters == "#"
    is_terminal = np.isin(letters, ("G", "H"))

    # There is an outcome for each square that is no wall, each action and each slip.
    indices = np.indices((height * width, actions, len(slips)))
    state, action, slip = indices[:, ~is_wall].reshape(3, -1)
    turn = np.array([way.turn for way in slips])[slip]
    chance = np.array([way.probability for way in slips])[slip]
    move = np.array([MOVES[direction] for direction in action_names])[(action + turn) % actions]

    row, column = np.divmod(state, width)
    next_row = np.clip(row + move[:, 0] - np.broadcast_to(wind, width)[column], 0, height - 1)
    next_column = np.clip(column + move[:, 1], 0, width - 1)
    next_state = next_row * width + next_column
    # As in FrozenLake's P, a terminal square has one outcome for each action, which stays there and pays nothing.
    is_over = is_terminal[state]
    next_state = np.where(is_wall[next_state] | is_over, state, next_state)
    reward_for_entering = np.select([letters == "G", letters == "H"], [rewards.goal, rewards.hole], rewards.other)
    outcomes = Outcomes(
        state=state,
        action=action,
        probability=np.where(is_over, slip == 0, chance),
        next_state=next_state,
        reward=np.where(is_over, 0, reward_for_entering[next_state]),
        terminated=is_terminal[next_state],
    )
    is_start = letters == "S"
    return build_table(
        name,
        outcomes,
        is_start / is_start.sum(),
        actions,
        time_limit=time_limit,
        eval_gamma=eval_gamma,
        action_names=action_names,
        grid=grid,
    )


def table_from_map(
    rows: object,
    /,
    is_slippery: bool = True,
    success_rate: float = 1 / 3,
    reward_schedule: Sequence[float] = (1, 0, 0),
) -> Table:
    """Build FrozenLake on any map, with `#` for a wall."""
    check_lake_options({"success_rate": success_rate, "reward_schedule": reward_schedule})
    aside = (1 - success_rate) / 2
    slips = (Slip(-1, aside), Slip(0, success_rate), Slip(1, aside))
    return _grid_table(
        "map",
        read_map("env.map", rows, "SFHG#"),
        Rewards(*reward_schedule),
        action_names=("left", "down", "right", "up"),
        slips=slips if is_slippery else NO_SLIPS,
        time_limit=100,
    )


def windy_gridworld() -> Table:
    """Build Sutton and Barto's example 6.5."""
    grid = (
        "FFFFFFFFFF",
        "FFFFFFFFFF",
        "FFFFFFFFFF",
        "SFFFFFFGFF",
        "FFFFFFFFFF",
        "FFFFFFFFFF",
        "FFFFFFFFFF",
    )
    wind = np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0])
    return _grid_table("WindyGridworld", grid, Rewards(goal=-1, hole=0, other=-1), wind=wind)


def dyna_maze() -> Table:
    """Build Sutton and Barto's figure 8.2. Its score is discounted, or every arrival would score alike."""
    grid = (
        "FFFFFFF#G",
        "FF#FFFF#F",
        "SF#FFFF#F",
        "FF#FFFFFF",
        "FFFFF#FFF",
        "FFFFFFFFF",
    )
    return _grid_table("DynaMaze", grid, Rewards(goal=1, hole=0, other=0), eval_gamma=0.95)


def arena(width: int = 10, height: int = 10) -> Table:
    """Build an open grid, with the start in the centre and the goal in the top right corner."""
    width = Number(3, LIMITS["states"], integer=True).check("env.kwargs.width", width)
    height = Number(1, LIMITS["states"], integer=True).check("env.kwargs.height", height)
    check_size("Arena", states=width * height)
    letters = np.full((height, width), "F")
    letters[height // 2, width // 2] = "S"
    letters[0, -1] = "G"
    return _grid_table("Arena", tuple(map("".join, letters)), Rewards(goal=1, hole=0, other=-0.01))
