"""What the greedy policies of a game's players amount to: whether they are an equilibrium, and how they punish."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from gpu_core.environments.games.game import Game, Moves
from gpu_core.validation import Array

LARGEST_GAMMA = 1 - 1e-6  # at 1, values would have no limit
PERIODS_AFTER = 20  # a deviation
MOST_SWEEPS = 2000


class Study(NamedTuple):
    in_equilibrium: Array  # [game]: on its path, no player could gain by any other policy
    resists_deviation: Array  # [game]: nor by one other action, followed by its own policy
    deviation: Array  # [period, player]: the mean action before player 1 deviates, as it does, and afterwards


class GreedyPlay:
    """Many games as one chain, whose state g × states + s is state s of game g."""

    def __init__(self, game: Game, q: Array, last_states: Array) -> None:
        """`q` is [game, player, state, action]. Each player takes the first of any actions that tie."""
        self.game, self.size = game, len(q) * game.states
        self.policies = np.moveaxis(q.argmax(axis=-1), 1, 0).reshape(game.players, -1)
        self.nodes = np.arange(self.size)
        self.chain = self._chain(self.nodes, self._moves(self.nodes, self.policies))
        self.last_nodes = np.arange(len(q)) * game.states + last_states

    def _moves(self, nodes: Array, actions: Array) -> Moves:
        return self.game.moves(nodes % self.game.states, np.ravel_multi_index(tuple(actions), self.game.actions))

    def _chain(self, nodes: Array, moves: Moves) -> sparse.csr_array:
        """A row for each of the nodes."""
        states, goes_on = self.game.states, moves.next_state < self.game.states
        targets = (nodes // states * states)[moves.origin] + moves.next_state
        entries = moves.probability[goes_on], (moves.origin[goes_on], targets[goes_on])
        return sparse.csr_array(entries, (len(nodes), self.size))

    @cached_property
    def may_end(self) -> Array:
        """For each node, whether the step from it can end the episode."""
        moves = self._moves(self.nodes, self.policies)
        return np.isin(self.nodes, moves.origin[moves.next_state == self.game.states])

    @cached_property
    def mean_rewards(self) -> Array:
        """For each node, the players' mean reward for the step from it."""
        moves = self._moves(self.nodes, self.policies)
        return np.bincount(moves.origin, moves.probability * moves.rewards.mean(axis=1))

    @cached_property
    def path(self) -> Array:
        """Where play keeps returning to, from where training ended; or with episodes, every state that they act in."""
        game = self.game
        origins = np.flatnonzero(np.tile(game.start, len(self.last_nodes))) if game.ends else self.last_nodes
        distances = csgraph.dijkstra(self.chain, indices=origins, unweighted=True, min_only=True)
        if game.ends:
            return distances < (game.time_limit or np.inf)
        _, classes = csgraph.connected_components(self.chain, connection="strong")
        sources, targets = self.chain.nonzero()
        is_left = np.isin(classes, classes[sources[classes[sources] != classes[targets]]])
        return np.isfinite(distances) & ~is_left

    def _choices(self, player: int) -> tuple[Array, sparse.csr_array]:
        """Each action's reward, [node, action], and where it leads, while the others keep to their policies."""
        count = self.game.actions[player]
        nodes, actions = np.repeat(self.nodes, count), np.repeat(self.policies, count, axis=1)
        actions[player] = np.tile(np.arange(count), self.size)
        moves = self._moves(nodes, actions)
        rewards = np.bincount(moves.origin, moves.probability * moves.rewards[:, player])
        return rewards.reshape(-1, count), self._chain(nodes, moves)

    def responds_best(self, player: int, gamma: float) -> tuple[Array, Array]:
        """For each game, whether the player's action is a best one in every state on the path.

        First where the player then does its best, which policy iteration finds; then where it keeps to its policy.
        As in learning, a time limit ends nothing for a player, who cannot see it coming.
        """
        (rewards, onward), gamma = self._choices(player), min(gamma, LARGEST_GAMMA)
        rounding = np.abs(rewards).max() * (1e-9 + 1e-13 / (1 - gamma))
        policy, verdicts = self.policies[player], []
        while True:
            rows = self.nodes * rewards.shape[1] + policy
            values = linalg.spsolve(sparse.eye_array(self.size) - gamma * onward[rows], rewards.ravel()[rows])
            q = rewards + gamma * (onward @ values).reshape(rewards.shape)
            is_best = q >= q.max(axis=1, keepdims=True) - rounding
            holds = is_best[self.nodes, self.policies[player]] | ~self.path
            verdicts.append(holds.reshape(-1, self.game.states).all(axis=1))
            if is_best[self.nodes, policy].all():
                return verdicts[-1], verdicts[0]
            policy = np.where(is_best[self.nodes, policy], policy, q.argmax(axis=1))

    def _first_mass(self) -> Array:
        if self.game.ends:
            return np.tile(self.game.start, len(self.last_nodes))
        # Spread over its path, a cycle has settled already. But a game that is not yet there may have several.
        has_arrived = np.repeat(self.path[self.last_nodes], self.game.states)
        return 1.0 * np.where(has_arrived, self.path, np.isin(self.nodes, self.last_nodes))

    def _time_on_path(self) -> Array:
        """Each node's share of its game's steps."""
        mass = visits = self._first_mass()
        for _ in range(min(self.game.time_limit or MOST_SWEEPS, MOST_SWEEPS) - 1):
            following = mass @ self.chain
            # Half stays behind, so that a cycle settles too.
            mass, before = following if self.game.ends else (mass + following) / 2, mass
            visits = visits + mass if self.game.ends else mass
            if np.abs(mass - before).max() < 1e-9 and not (self.game.ends and mass.max() > 1e-9):
                break
        by_game = visits.reshape(-1, self.game.states)
        return (by_game / by_game.sum(axis=1, keepdims=True)).ravel()

    def after_deviation(self, levels: list[Array]) -> Array:
        """Player 1 takes, once, the other action that pays it most at once. `levels` are the actions as numbers."""
        (rewards, onward), mass = self._choices(0), self._time_on_path()
        rewards[self.nodes, self.policies[0]] = -np.inf
        deviations = rewards.argmax(axis=1)
        usual = np.array([each[policy] for each, policy in zip(levels, self.policies, strict=True)])
        periods = [(usual, mass), (np.vstack([levels[0][deviations], usual[1:]]), mass)]
        mass = mass @ onward[self.nodes * rewards.shape[1] + deviations]
        for _ in range(PERIODS_AFTER):
            periods.append((usual, mass))
            mass = mass @ self.chain
        with np.errstate(invalid="ignore"):  # where every episode is over
            return np.array([actions @ weights / weights.sum() for actions, weights in periods])


def study_of(game: Game, q: Array, last_states: Array, gammas: list[float], levels: list[Array]) -> Study:
    play = GreedyPlay(game, q, last_states)
    responses = [play.responds_best(player, gamma) for player, gamma in enumerate(gammas)]
    in_equilibrium, resists_deviation = np.all(responses, axis=0)
    return Study(in_equilibrium, resists_deviation, play.after_deviation(levels))
