"""What a game's play is like: at random, and by what was learned."""

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.validation import Array

MOST_SWEEPS = 2000


def rewards_against_uniform_rivals(game: Game) -> list[Array]:
    """For each player, [state, action]: its mean reward. A repeated game has one row for all its states."""
    expected = game.rewards
    if game.listing:
        expected = np.add.reduceat(expected * game.listing.probability[:, None], game.listing.offsets[:-1])
    by_actions = expected.reshape(-1, *game.actions, game.players)
    return [
        by_actions[..., player].mean(axis=tuple(1 + rival for rival in range(game.players) if rival != player))
        for player in range(game.players)
    ]


def random_length(game: Game, horizon: int) -> float:
    """The mean length of episodes in which all act at random, if they are cut at the horizon."""
    from scipy import sparse

    if game.listing is None:
        return horizon
    states, joint_actions = np.divmod(np.arange(game.states * game.joint_actions), game.joint_actions)
    moves = game.moves(states, joint_actions)
    shares, places = moves.probability / game.joint_actions, (moves.next_state, states[moves.origin])
    onward, mass, length = sparse.csr_array((shares, places), (game.states + 1, game.states))[:-1], game.start, 0.0
    for _ in range(min(horizon, MOST_SWEEPS)):
        length, mass = length + mass.sum(), onward @ mass
    # The episodes that are left are taken to go on ending at their present rate.
    steps_left = max(horizon - MOST_SWEEPS, 0)
    ending = mass.sum() - (onward @ mass).sum()
    if ending > 0:
        steps_left = min(steps_left, mass.sum() / ending)
    return float(length + mass.sum() * steps_left)


def has_numbers(game: Game) -> bool:
    """Whether its actions are numbers, such as prices."""
    return all(isinstance(each, int | float | np.number) for own in game.action_values for each in own)


def study(game: Game, q: Array, last_states: Array, gammas: list[float]) -> dict[str, Array]:
    """A `study.Study`, by name. SciPy's sparse matrices are slow to import, and most sweeps need none."""
    from gpu_core.environments.games.study import study_of

    levels = [np.array(each if has_numbers(game) else range(len(each)), float) for each in game.action_values]
    return study_of(game, q, last_states, gammas, levels)._asdict()
