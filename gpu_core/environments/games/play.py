"""What a game's play is like: at random, and by what was learned."""

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.validation import Array

MOST_STEPS_FOLLOWED = 2000


def rewards_against_uniform_rivals(game: Game) -> list[Array]:
    """Return each player's mean reward, [observation, action]. A repeated game has one row for all its states.

    The states that look alike to a player count equally.
    """
    expected = game.rewards
    if game.listing:
        expected = np.add.reduceat(expected * game.listing.probability[:, None], game.listing.offsets[:-1])
    by_actions = expected.reshape(-1, *game.actions, game.players)  # [state, player 1's action, ..., player]
    means = []
    for player in range(game.players):
        rivals_axes = tuple(1 + rival for rival in range(game.players) if rival != player)
        by_state = by_actions[..., player].mean(axis=rivals_axes)
        if game.observations is None:
            means.append(by_state)
        else:
            seen = game.observations[player]
            totals = np.stack([np.bincount(seen, rewards) for rewards in by_state.T], axis=1)
            means.append(totals / np.bincount(seen)[:, None])
    return means


def random_length(game: Game, horizon: int) -> float:
    """Return the mean length of episodes in which all act at random, if they are cut at the horizon."""
    from scipy.sparse import csr_array

    if game.listing is None:
        return horizon
    states, joint_actions = np.divmod(np.arange(game.states * game.joint_actions), game.joint_actions)
    moves = game.moves(states, joint_actions)
    chances = moves.probability / game.joint_actions
    places = (moves.next_state, states[moves.origin])
    arrivals = csr_array((chances, places), shape=(game.states + 1, game.states))[:-1]  # the last row is the end
    under_way = game.start
    length = 0.0
    for _ in range(min(horizon, MOST_STEPS_FOLLOWED)):
        length += under_way.sum()
        under_way = arrivals @ under_way
    # The episodes that are left are taken to go on ending at their present rate.
    steps_left = max(horizon - MOST_STEPS_FOLLOWED, 0)
    ending = under_way.sum() - (arrivals @ under_way).sum()
    if ending > 0:
        steps_left = min(steps_left, under_way.sum() / ending)
    return float(length + under_way.sum() * steps_left)


def has_numbers(game: Game) -> bool:
    """Return whether its actions are numbers, such as prices."""
    return all(isinstance(action, int | float | np.number) for actions in game.action_values for action in actions)


def study(game: Game, q: Array, last_states: Array, gammas: list[float]) -> dict[str, Array]:
    """Find what the greedy policies of some trained games amount to.

    A player that deviates is taken to see the state. So where it sees less, a game may fail a test that it should pass.

    Args:
        game: The rules.
        q: [game, player, state, action].
        last_states: The state in which each game's training ended.
        gammas: Each player's discount.

    Returns:
        in_equilibrium: For each game, whether on its path no player could gain by any other policy.
        resists_deviation: For each game, whether none could gain by one other action, and then its own policy.
        deviation: [period, player]: the mean action before player 1 deviates, as it does, and afterwards.
    """
    # SciPy's sparse matrices are slow to import, and most sweeps need none.
    from gpu_core.environments.games.study import Study

    if has_numbers(game):
        levels = [np.array(actions, float) for actions in game.action_values]
    else:
        levels = [np.arange(count, dtype=float) for count in game.actions]
    studied = Study(game, q, last_states)
    responses = [studied.response_of(player, gamma) for player, gamma in enumerate(gammas)]
    return {
        "in_equilibrium": np.all([response.against_any_policy for response in responses], axis=0),
        "resists_deviation": np.all([response.against_one_deviation for response in responses], axis=0),
        "deviation": studied.after_deviation(levels),
    }
