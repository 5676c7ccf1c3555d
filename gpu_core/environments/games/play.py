"""What a game's play is like: at random, and by what was learned."""

from typing import NamedTuple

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


class RandomEpisodes(NamedTuple):
    """Of episodes in which all act at random, if they are cut at the horizon."""

    length: float
    share_cut: float


def random_episodes(game: Game, horizon: int) -> RandomEpisodes:
    from scipy import sparse

    if game.listing is None:
        return RandomEpisodes(horizon, 1)
    states, joint_actions = np.divmod(np.arange(game.states * game.joint_actions), game.joint_actions)
    moves = game.moves(states, joint_actions)
    shares, places = moves.probability / game.joint_actions, (moves.next_state, states[moves.origin])
    onward, mass, length = sparse.csr_array((shares, places), (game.states + 1, game.states))[:-1], game.start, 0.0
    for _ in range(min(horizon, MOST_SWEEPS)):
        length, mass = length + mass.sum(), onward @ mass
    return RandomEpisodes(length + mass.sum() * max(horizon - MOST_SWEEPS, 0), mass.sum())


def has_numbers(game: Game) -> bool:
    """Whether its actions are numbers, such as prices."""
    return all(isinstance(each, int | float | np.number) for own in game.action_values for each in own)


def study(game: Game, q: Array, last_states: Array, gammas: list[float]) -> dict[str, Array]:
    """A `study.Study`, by name. SciPy's sparse matrices are slow to import, and most sweeps need none."""
    from gpu_core.environments.games.study import study_of

    levels = [np.array(each if has_numbers(game) else range(len(each)), float) for each in game.action_values]
    return study_of(game, q, last_states, gammas, levels)._asdict()


def share_cut(game: Game, q: Array, horizon: int) -> float:
    """Of the episodes of some games' greedy policies, the share that are still under way at the horizon."""
    from gpu_core.environments.games.study import GreedyPlay

    chain, mass = GreedyPlay(game, q, np.zeros(len(q), int)).chain, np.tile(game.start, len(q))
    for _ in range(horizon):
        mass = mass @ chain
    return float(mass.sum()) / len(q)
