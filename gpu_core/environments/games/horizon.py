"""The horizon over which a game that ends is scored, where it has no time limit and no discount."""

from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.tables.exact.chain import Chain
from gpu_core.environments.tables.exact.horizon import HORIZON
from gpu_core.environments.tables.exact.optimal_horizon import optimal_horizon
from gpu_core.environments.tables.exact.process import Process
from gpu_core.validation import Array

_horizons: WeakKeyDictionary[Game, int] = WeakKeyDictionary()


def _as_one_player(game: Game) -> Process:
    """Return the process of one who chooses the joint action, and earns the players' mean reward."""
    from scipy.sparse import csr_array

    assert game.listing, "a repeated game ends only by a time limit"
    offsets, probability, next_state, start = game.listing
    shape = (len(offsets) - 1, game.states + 1)  # the last column is the end
    onward = csr_array((probability, next_state, offsets), shape=shape, copy=True)[:, :-1]
    rewards = np.add.reduceat(probability * game.rewards.mean(axis=1), offsets[:-1])
    may_end = np.logical_or.reduceat(next_state == game.states, offsets[:-1])
    return Process(onward, rewards, may_end, np.full(game.states, game.joint_actions), start)


def default_game_horizon(game: Game, most: int) -> int:
    """Return enough steps for the play that is best for the players together. `most` must be the same at each call."""
    if game not in _horizons:
        _horizons[game] = optimal_horizon(_as_one_player(game), min(most, int(HORIZON.high))).steps
    return _horizons[game]


def greedy_chain(game: Game, q: Array) -> Chain:
    """Return the chain of some games' greedy play, each game as likely. `q` is [game, player, state, action]."""
    from gpu_core.environments.games.greedy_play import GreedyPlay

    return GreedyPlay(game, q).chain()
