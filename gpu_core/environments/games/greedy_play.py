"""The play that follows when every player of a game takes its greedy action."""

import numpy as np
from scipy.sparse import csr_array

from gpu_core.environments.games.game import Game, Moves
from gpu_core.environments.tables.exact.chain import Chain
from gpu_core.validation import Array


class GreedyPlay:
    """Many trained games as one Markov chain, whose node g × states + s is state s of game g.

    Attributes:
        game: The rules, which they all share.
        games: How many there are.
        nodes: The number of every node.
        policies: [player, node]: the greedy action, which is the first of any that tie.
        onward: [node, next node]: the chance of going on.
    """

    def __init__(self, game: Game, q: Array) -> None:
        """`q` is [game, player, state, action]."""
        self.game = game
        self.games = len(q)
        self.nodes = np.arange(self.games * game.states)
        self.policies = np.moveaxis(q.argmax(axis=-1), 1, 0).reshape(game.players, -1)
        self._greedy_moves = self._moves(self.nodes, self.policies)
        self.onward = self._onward(self.nodes, self._greedy_moves)

    def start(self) -> Array:
        """Return each node's chance of being the first in its own game."""
        return np.tile(self.game.start, self.games)

    def chain(self) -> Chain:
        """Return the chain of a game that is picked at random. Its reward is the players' mean."""
        moves = self._greedy_moves
        rewards = np.bincount(moves.origin, moves.probability * moves.rewards.mean(axis=1))
        may_end = np.isin(self.nodes, moves.origin[moves.next_state == self.game.states])
        return Chain(self.onward, rewards, may_end, self.start() / self.games)

    def choices_of(self, player: int) -> tuple[Array, csr_array]:
        """Return what each action of one player brings, while the others keep to their policies.

        Returns:
            Its rewards, [node, action]; and the chances of going on, [node × actions + action, next node].
        """
        count = self.game.actions[player]
        nodes = np.repeat(self.nodes, count)
        actions = np.repeat(self.policies, count, axis=1)
        actions[player] = np.tile(np.arange(count), len(self.nodes))
        moves = self._moves(nodes, actions)
        rewards = np.bincount(moves.origin, moves.probability * moves.rewards[:, player])
        return rewards.reshape(-1, count), self._onward(nodes, moves)

    def _moves(self, nodes: Array, actions: Array) -> Moves:
        """Return what may come of the actions, [player, node], in these nodes."""
        joint_actions = np.ravel_multi_index(tuple(actions), self.game.actions)
        return self.game.moves(nodes % self.game.states, joint_actions)

    def _onward(self, nodes: Array, moves: Moves) -> csr_array:
        """Return the chances that the moves go on, with a row for each of the nodes that they were made in."""
        states = self.game.states
        first_of_own_game = nodes // states * states
        targets = first_of_own_game[moves.origin] + moves.next_state
        goes_on = moves.next_state < states
        places = (moves.origin[goes_on], targets[goes_on])
        return csr_array((moves.probability[goes_on], places), shape=(len(nodes), len(self.nodes)))
