"""A game's benchmarks and payoffs as they were read, for the plan: their lists are easily meant another way."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from analysis.wording import number, parameter_value
from gpu_core import Game

MOST_JOINT_ACTIONS = 36


def _is_small(game: Game) -> bool:
    return game.listing is None and game.joint_actions <= MOST_JOINT_ACTIONS


def payoffs_by_player(game: Game) -> dict[str, Any] | None:
    """Return the payoffs as `env.payoffs` takes them, or None for a game that is large, or not a repeated one."""
    if not _is_small(game):
        return None
    matrices = game.rewards.T.reshape(game.players, *game.actions)
    return {f"player{player}": matrix.tolist() for player, matrix in enumerate(matrices, 1)}


def benchmark_lines(game: Game) -> Iterator[str]:
    """Yield a line for all the players, or one for each where they differ."""
    earners = {"a player": game.benchmarks}
    if game.player_benchmarks:
        earners = {f"player {player}": own for player, own in enumerate(game.player_benchmarks, 1)}
    for earner, benchmarks in earners.items():
        if benchmarks:
            competitive, cooperative = map(number, benchmarks)
            yield f"{earner} earns {competitive} a step in competition, and {cooperative} in cooperation"


def payoff_lines(game: Game) -> Iterator[str]:
    """Yield a table with a column for each action of the last player, and a row for each way the others act."""
    if not _is_small(game):
        return
    if game.players == 2:
        yield "player 1 chooses the row and player 2 the column, and each cell has their rewards in that order"
    else:
        yield f"player {game.players} chooses the column and the others the row, and each cell has all their rewards"
    *row_actions, column_actions = ([parameter_value(action) for action in own] for own in game.action_values)
    cells = (", ".join(number(reward, 7) for reward in rewards) for rewards in game.rewards.tolist())
    rows = [["", *column_actions]]
    for actions in product(*row_actions):
        rows.append([" ".join(actions), *(next(cells) for _ in column_actions)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "   ".join(map(str.rjust, row, widths))
