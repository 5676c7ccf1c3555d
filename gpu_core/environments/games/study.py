"""What the greedy policies of a game's players amount to: whether they are an equilibrium, and how they punish."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.greedy_play import GreedyPlay
from gpu_core.validation import Array

LARGEST_GAMMA = 1 - 1e-6  # at 1, values would have no limit
PERIODS_AFTER = 20  # a deviation
MOST_STEPS_FOLLOWED = 2000
SETTLED = 1e-9  # a probability, or a change in one, that is not worth following further
# Two action values tie within these shares of the largest reward. The second grows with the effective horizon.
TIE = 1e-9
SOLVER_ROUNDING = 1e-13


class Response(NamedTuple):
    """For each game, whether a player's action is a best one in every state on the path."""

    against_any_policy: Array  # where the player would go on to do its best
    against_one_deviation: Array  # where it would go on with its own policy


class Study:
    """The questions that are asked of greedy play, from the states in which training ended."""

    def __init__(self, game: Game, q: Array, last_states: Array) -> None:
        """`q` is [game, player, state, action], and `last_states` has a state for each game."""
        self.game = game
        self.play = GreedyPlay(game, q)
        self.last_nodes = np.arange(len(q)) * game.states + last_states

    @cached_property
    def on_path(self) -> Array:
        """For each node, whether play keeps returning to it; or with episodes, whether an episode can act in it."""
        onward = self.play.onward
        if self.game.ends:
            distances = _distances(onward, np.flatnonzero(self.play.start()))
            return distances < (self.game.time_limit or np.inf)
        _, classes = csgraph.connected_components(onward, connection="strong")
        sources, targets = onward.nonzero()
        exits = sources[classes[sources] != classes[targets]]
        is_transient = np.isin(classes, classes[exits])
        return np.isfinite(_distances(onward, self.last_nodes)) & ~is_transient

    def response_of(self, player: int, gamma: float) -> Response:
        """Find whether the player could do better against the others, by policy iteration from its own policy.

        As in learning, a time limit ends nothing for a player, who cannot see it coming.
        """
        nodes = self.play.nodes
        own_policy = self.play.policies[player]
        rewards, onward = self.play.choices_of(player)
        gamma = min(gamma, LARGEST_GAMMA)
        rounding = np.abs(rewards).max() * (TIE + SOLVER_ROUNDING / (1 - gamma))
        policy = own_policy
        verdicts: list[Array] = []
        while True:
            rows = nodes * self.game.actions[player] + policy
            values = linalg.spsolve(sparse.eye_array(len(nodes)) - gamma * onward[rows], rewards.ravel()[rows])
            q = rewards + gamma * (onward @ values).reshape(rewards.shape)
            is_best = q >= q.max(axis=1, keepdims=True) - rounding
            own_action_holds = is_best[nodes, own_policy] | ~self.on_path
            verdicts.append(np.all(self._by_game(own_action_holds), axis=1))
            is_unbeaten = is_best[nodes, policy]
            if is_unbeaten.all():
                return Response(against_any_policy=verdicts[-1], against_one_deviation=verdicts[0])
            policy = np.where(is_unbeaten, policy, q.argmax(axis=1))

    def after_deviation(self, levels: list[Array]) -> Array:
        """Let player 1 take, once, the other action that pays it most at once, and follow what comes of it.

        Args:
            levels: Each player's actions, as numbers.

        Returns:
            [period, player]: the mean action before the deviation, in it, and afterwards.
        """
        play = self.play
        rewards, onward = play.choices_of(0)
        rewards[play.nodes, play.policies[0]] = -np.inf
        deviations = rewards.argmax(axis=1)
        usual = np.array([own_levels[policy] for own_levels, policy in zip(levels, play.policies, strict=True)])
        deviating = np.vstack([levels[0][deviations], usual[1:]])

        mass = self._time_on_path()
        periods = [_mean_actions(usual, mass), _mean_actions(deviating, mass)]
        mass = mass @ onward[play.nodes * self.game.actions[0] + deviations]
        for _ in range(PERIODS_AFTER):
            periods.append(_mean_actions(usual, mass))
            mass = mass @ play.onward
        return np.array(periods)

    def _time_on_path(self) -> Array:
        """Return each node's share of its game's steps."""
        steps = min(self.game.time_limit or MOST_STEPS_FOLLOWED, MOST_STEPS_FOLLOWED) - 1
        visits = self._visits_in_episode(steps) if self.game.ends else self._long_run_shares(steps)
        by_game = self._by_game(visits)
        return (by_game / by_game.sum(axis=1, keepdims=True)).ravel()

    def _visits_in_episode(self, steps: int) -> Array:
        """Return the expected visits to each node, at an episode's start and in so many steps after it."""
        mass = self.play.start()
        visits = mass
        for _ in range(steps):
            previous = mass
            mass = mass @ self.play.onward
            visits = visits + mass
            if np.abs(mass - previous).max() < SETTLED and mass.max() <= SETTLED:
                break
        return visits

    def _long_run_shares(self, steps: int) -> Array:
        """Return each node's weight in the long run of a game that never ends, after at most so many steps."""
        # Spread over its path, a cycle has settled already. But a game that is not yet there may have several.
        has_arrived = np.repeat(self.on_path[self.last_nodes], self.game.states)
        is_last = np.isin(self.play.nodes, self.last_nodes)
        mass = np.where(has_arrived, self.on_path, is_last).astype(np.float64)
        for _ in range(steps):
            previous = mass
            mass = (mass + mass @ self.play.onward) / 2  # half stays behind, so that a cycle settles too
            if np.abs(mass - previous).max() < SETTLED:
                break
        return mass

    def _by_game(self, by_node: Array) -> Array:
        """Return the nodes' values as [game, state]."""
        return by_node.reshape(-1, self.game.states)


def _distances(onward: sparse.csr_array, origins: Array) -> Array:
    """Return the fewest steps to each node from any of the origins, which is infinite where there is no way."""
    return csgraph.dijkstra(onward, indices=origins, unweighted=True, min_only=True)


def _mean_actions(actions: Array, mass: Array) -> Array:
    """Return each player's mean action, [player, node], under the mass. It is NaN where every episode is over."""
    with np.errstate(invalid="ignore"):
        return actions @ mass / mass.sum()
