"""Small tables on which a learner is checked, where its own environment cannot be stepped twice from one state.

Each has its environment's actions, state numbers and rewards, so a rule meets the values that it was written for.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.environments.games.game import Game
from gpu_core.environments.simulators.encoding import Encoding, coordinates, encoding_of, state_number
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, play
from gpu_core.environments.tables.building import LIMITS, Outcomes, build_table
from gpu_core.environments.tables.table import Table
from gpu_core.parameters import BINS

STEPS = 200  # of random play
LONGEST_EPISODE = 100
MOST_TILED_STATES = 4096
MOST_GAME_STATES = 16
GAME_OUTCOMES = 2  # of each action
CHANCE_OF_ENDING = 0.1  # in a game that ends

Seen = dict[int, dict[int, list[tuple[int, float, bool]]]]  # [state][action]: next state, reward, terminated


def _table_of(name: str, seen: Seen, starts: list[int], states: int, actions: int, time_limit: int | None) -> Table:
    """An action that was never tried in a state does what one that was tried there did."""
    rows: list[tuple[Any, ...]] = []
    for state, tried in seen.items():
        others = list(tried.values())
        for action in range(actions):
            outcomes = tried.get(action) or others[action % len(others)]
            rows += [(state, action, 1 / len(outcomes), *outcome) for outcome in outcomes]
    start = np.bincount(starts, minlength=states) / len(starts)
    return build_table(name, Outcomes.from_rows(rows), start, actions, time_limit=time_limit)


def _table_for_simulator(simulator: Simulator, encoding: Encoding) -> Table:
    """The steps of some random play, between the states that the encoding sees."""
    # With tiles a state's number is no row, and can be vast.
    states = min(encoding.states, LIMITS["states"] if encoding.tilings == 1 else MOST_TILED_STATES)
    horizon = min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)
    seen: Seen = defaultdict(lambda: defaultdict(list))
    starts = []
    for episode in play(simulator, at_random(simulator.actions), horizon, STEPS):
        path = [state_number(encoding, coordinates(encoding, row)) % states for row in episode.observations.tolist()]
        starts.append(path[0])
        for step, (action, reward) in enumerate(zip(episode.actions.tolist(), episode.rewards.tolist(), strict=True)):
            is_last = step + 1 == len(path)
            # An episode that was cut short goes round again.
            next_state = path[0] if is_last else path[step + 1]
            seen[path[step]][action].append((next_state, reward, is_last and episode.has_ended))
    return _table_of(simulator.name, seen, starts, states, simulator.actions, simulator.time_limit)


def _table_for_player(game: Game, player: int) -> Table:
    """Random moves among some of the game's states, which pay rewards that the player can get."""
    generator = np.random.default_rng(0)
    states = min(game.states, LIMITS["states"])
    visited = generator.choice(states, min(states, MOST_GAME_STATES), replace=False).tolist()
    seen: Seen = defaultdict(lambda: defaultdict(list))
    for state in visited:
        for action in range(game.actions[player]):
            for _ in range(GAME_OUTCOMES):
                next_state = visited[generator.integers(len(visited))]
                reward = float(game.rewards[generator.integers(len(game.rewards)), player])
                terminated = bool(game.ends and generator.random() < CHANCE_OF_ENDING)
                seen[state][action].append((next_state, reward, terminated))
    return _table_of(game.name, seen, visited, states, game.actions[player], game.time_limit)


def table_for(task: Task, player: int) -> Table:
    """The table on which to check one player's learner. Players count from 0."""
    if isinstance(task.env, Game):
        return _table_for_player(task.env, player)
    if isinstance(task.env, Simulator):
        bins = BINS.counts(task.columns["bins"][0])
        return _table_for_simulator(task.env, encoding_of(task.env, bins, int(task.columns["tilings"][0])))
    return task.env
