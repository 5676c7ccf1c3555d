"""Reading a repeated game's payoffs: a matrix for each player, or one matrix whose cells list every player's."""

from collections.abc import Mapping

import numpy as np

from gpu_core.environments.games.game import PLAYERS
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, show

MOST_QUOTED_REWARDS = 24


def read_payoffs(payoffs: object) -> Array:
    """Return the rewards, shaped [player 1's action, player 2's action, ..., player]."""
    cells = _from_matrices(payoffs) if isinstance(payoffs, Mapping) else _from_cells(payoffs)
    return FLOAT32.column("a reward in payoffs", cells.ravel().tolist()).reshape(cells.shape)


def _as_array(nested: object) -> Array:
    """Return lists within lists as an array of objects, which is empty if they cannot make one."""
    try:
        return np.array(nested, object)
    except ValueError:  # arrays of different shapes
        return np.zeros(0)


def _from_cells(payoffs: object) -> Array:
    """Read one matrix whose cells list every player's reward."""
    cells = _as_array(payoffs)
    players = cells.ndim - 1
    if not (PLAYERS.low <= players <= PLAYERS.high and cells.shape[-1] == players and cells.size):
        raise InputError(
            f"payoffs is {show(payoffs)}, but must be lists within lists, one level for each of 2 to 4 players, with "
            "no list longer than its neighbours. Innermost is a reward for each player, as in "
            "[[[3, 3], [0, 5]], [[5, 0], [1, 1]]]. For a matrix for each player, as in Nashpy's [A, B], give "
            "payoffs: {player1: A, player2: B}."
        )
    return cells


def _from_matrices(payoffs: Mapping[str, object]) -> Array:
    """Read a matrix for each player."""
    names = [f"player{number}" for number in range(1, len(payoffs) + 1)]
    if not PLAYERS.low <= len(names) <= PLAYERS.high or set(payoffs) != set(names):
        raise InputError(
            f"payoffs has the keys {show(list(payoffs))}, but must have player1 and player2, and for more players "
            "player3 and player4."
        )
    matrices = [_as_array(payoffs[name]) for name in names]
    for name, matrix in zip(names, matrices, strict=True):
        if matrix.ndim != len(names) or not matrix.size:
            raise InputError(
                f"payoffs.{name} is {show(payoffs[name])}, but must be lists within lists, one level for each of the "
                f"{len(names)} players, with no list longer than its neighbours."
            )
        if matrix.shape != matrices[0].shape:
            raise InputError(
                f"payoffs.player1 has shape {matrices[0].shape}, and payoffs.{name} has shape {matrix.shape}. In "
                "every player's matrix, a row is an action of player 1 and a column is an action of player 2."
            )
    return np.stack(matrices, axis=-1)


def other_reading(payoffs: object, rewards: Array) -> str | None:
    """Return a warning where the lists could also be a matrix for each player, and would then be another game."""
    players = rewards.shape[-1]
    if isinstance(payoffs, Mapping) or len(rewards) != players:
        return None
    other = np.moveaxis(rewards, 0, -1)
    if np.array_equal(other, rewards):
        return None
    if rewards.size > MOST_QUOTED_REWARDS:
        advice = "Say which you mean, by giving payoffs: {player1: A, player2: B}."
    else:
        advice = (
            f"For the game as it was read, give payoffs: {_by_player(rewards)}. "
            f"For the other, give payoffs: {_by_player(other)}."
        )
    return (
        "payoffs was read as one matrix whose cells list each player's reward. Read as a matrix for each player, as "
        f"in Nashpy's [A, B], it is another game. {advice}"
    )


def _by_player(rewards: Array) -> str:
    """Write the rewards as a sweep file has them, with a matrix for each player."""
    matrices = np.moveaxis(rewards, -1, 0)
    entries = [f"player{number}: {_listed(matrix)}" for number, matrix in enumerate(matrices, 1)]
    return "{" + ", ".join(entries) + "}"


def _listed(numbers: Array) -> str:
    """Write an array as lists within lists."""
    if numbers.ndim == 0:
        return np.format_float_positional(float(numbers), trim="-")
    return f"[{', '.join(map(_listed, numbers))}]"
