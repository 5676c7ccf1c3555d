"""A small table that stands in for a game, in the check of a user's learner."""

from collections import defaultdict

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.tables.building import LIMITS
from gpu_core.environments.tables.parts.stand_ins import Seen, table_of
from gpu_core.environments.tables.table import Table

MOST_GAME_STATES = 16
GAME_OUTCOMES = 2  # of each action
CHANCE_OF_ENDING = 0.1  # in a game that ends


def table_for_player(game: Game, player: int) -> Table:
    """Return random moves among some of the game's states, which pay rewards that the player can get."""
    generator = np.random.default_rng(0)
    states = min(game.observation_counts[player], LIMITS["states"])
    visited = generator.choice(states, min(states, MOST_GAME_STATES), replace=False).tolist()
    seen: Seen = defaultdict(lambda: defaultdict(list))
    for state in visited:
        for action in range(game.actions[player]):
            for _ in range(GAME_OUTCOMES):
                next_state = visited[generator.integers(len(visited))]
                reward = float(game.rewards[generator.integers(len(game.rewards)), player])
                terminated = bool(game.ends and generator.random() < CHANCE_OF_ENDING)
                seen[state][action].append((next_state, reward, terminated))
    return table_of(game.name, seen, visited, states, game.actions[player], game.time_limit)
