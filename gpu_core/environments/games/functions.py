"""A game from a transition function, explored from the start."""

import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.games.benchmarks import check_benchmarks
from gpu_core.environments.games.game import MOST_OUTCOMES, PLAYERS, Game, Listing, check_game_size
from gpu_core.environments.games.observing import Observe, observations_of
from gpu_core.environments.tables.building import SUM_TOLERANCE
from gpu_core.environments.tables.sources.functions import Start, in_order, start_chances
from gpu_core.environments.tables.sources.repeatability import CallLog
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, UNIT, Array, refusal, show

Transitions = Callable[[Any, tuple[Any, ...]], Iterable[tuple[float, Hashable, Any, bool]]]
ActionValues = tuple[tuple[Hashable, ...], ...]  # each player's actions
ENDED = -1  # in place of the next state, until the states have been counted


class _Explored(NamedTuple):
    """A game's states, and the outcomes of each state and joint action in turn."""

    states: tuple[Hashable, ...]
    offsets: Array
    probability: Array
    next_state: Array  # the count of states where it terminates
    rewards: Array  # [outcome, player]


def _own_actions(key: str, given: Any) -> tuple[Hashable, ...]:
    """Return one player's actions, from a count or from the actions themselves."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        check_game_size(key, (int(given),), 1)
        given = range(given)
    if isinstance(given, Iterable) and not isinstance(given, str):
        actions = tuple(in_order(given))
        are_hashable = all(isinstance(action, Hashable) for action in actions)
        if actions and are_hashable and len(set(actions)) == len(actions):
            return actions
    raise refusal(key, given, "a count, or the actions, each once; or a mapping from each player's number to either")


def _action_values(given: object, players: int) -> ActionValues:
    """Return each player's actions."""
    if not isinstance(given, Mapping):
        shared = _own_actions("actions", given)
        return (shared,) * players
    numbers = range(1, players + 1)
    if set(given) != set(numbers):
        raise refusal("actions", given, f"a mapping with the keys 1 to {players}, where it is a mapping")
    return tuple(_own_actions(f"actions[{player}]", given[player]) for player in numbers)


def _are_rewards(rewards: Any, players: int) -> bool:
    """Return whether there is one number for each player, which float32 can hold."""
    if np.shape(rewards) != (players,) or not all(isinstance(reward, Real) for reward in rewards):
        return False
    return all(abs(reward) <= FLOAT32.high for reward in rewards)


def _checked(listed: Iterable[Any] | None, players: int) -> list[tuple[float, Hashable, tuple[float, ...], bool]]:
    """Check what the function listed. Return the outcomes that can happen, with their probabilities summing to 1."""
    outcomes = []
    for outcome in in_order(listed or ()):
        if not isinstance(outcome, tuple | list) or len(outcome) != 4:
            raise ValueError(f"an outcome is {show(outcome)}, not (probability, next state, rewards, terminated)")
        probability, next_state, rewards, terminated = outcome
        if not 0 <= probability <= 1 + SUM_TOLERANCE:
            raise ValueError(f"probability is {show(probability)}, but must be from 0 to 1")
        if not _are_rewards(rewards, players):
            raise ValueError(f"rewards is {show(rewards)}, but must have {FLOAT32} for each of {players} players")
        if probability > 0:
            outcomes.append((float(probability), next_state, tuple(map(float, rewards)), bool(terminated)))
    total = sum(probability for probability, _, _, _ in outcomes)
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"probabilities sum to {total:.7g}, not 1. Every joint action is legal in every state")
    return [(probability / total, state, rewards, terminated) for probability, state, rewards, terminated in outcomes]


def _explore(
    name: str, transitions: Transitions, starts: Iterable[Hashable], action_values: ActionValues, calls: CallLog
) -> _Explored:
    """Call the function in every state that it can reach, breadth first, and note the calls."""
    players = len(action_values)
    counts = tuple(map(len, action_values))
    queue = list(starts)
    numbers = {state: number for number, state in enumerate(queue)}
    offsets = [0]
    rows: list[tuple[float, ...]] = []  # the probability, the next state, and each player's reward
    for state in queue:  # which grows as it is read
        check_game_size(name, counts, len(queue))
        if max(len(rows), len(queue) * math.prod(counts)) > MOST_OUTCOMES:
            raise InputError(f"{name} has over {MOST_OUTCOMES:,} outcomes, which is the limit.")
        for joint in itertools.product(*action_values):
            try:
                outcomes = _checked(transitions(state, joint), players)
                calls.add(state, joint, outcomes)
                for probability, next_state, rewards, terminated in outcomes:
                    if not terminated and next_state not in numbers:
                        numbers[next_state] = len(queue)
                        queue.append(next_state)
                    rows.append((probability, ENDED if terminated else numbers[next_state], *rewards))
            except Exception as error:  # the user's code may fail in any way at all
                raise InputError(f"{name}: state {state}, actions {joint}: {type(error).__name__}: {error}") from error
            offsets.append(len(rows))
    matrix = np.array(rows)
    return _Explored(
        states=tuple(queue),
        offsets=np.array(offsets, np.int32),
        probability=matrix[:, 0].copy(),
        next_state=np.where(matrix[:, 1] == ENDED, len(queue), matrix[:, 1]).astype(np.int32),
        rewards=matrix[:, 2:] + 0.0,  # -0.0 becomes 0.0, or the digest would differ
    )


def game_from_function(
    transitions: Transitions,
    *,
    start: Start,
    actions: int | Iterable[Hashable] | Mapping[int, Any],
    players: int = 2,
    time_limit: int | None = None,
    benchmarks: Sequence[Any] | Mapping[Any, Any] | None = None,
    name: str = "game",
    observe: Observe | None = None,
) -> Game:
    """Build a game from a transition function, by exploring from the start.

    Args:
        transitions: Takes a state and a tuple with each player's action, and lists every (probability, next state,
            rewards, terminated). A function that draws one outcome is refused.
        start: A state, a list of equally likely states, or a mapping from states to probabilities.
        actions: A count or the actions, the same for every player; or a mapping from 1, 2, ... to each one's own.
        players: From 2 to 4.
        time_limit: The steps after which an episode is cut.
        benchmarks: A player's reward a step under competition and under cooperation, for `profit_gain`; or a list with
            such a pair for each player.
        name: What results call it.
        observe: Takes a state and a player's number, from 1, and returns what that player sees there. By default
            every player sees the state.

    Returns:
        The `Game`.

    Example:
        >>> def pennies(state, sides):
        ...     return [(1, sides, (1, -1) if sides[0] == sides[1] else (-1, 1), False)]
        >>> game_from_function(pennies, start=("heads", "heads"), actions=["heads", "tails"]).states
        4
    """
    players = PLAYERS.check("players", players)
    checked_benchmarks = check_benchmarks(benchmarks, players)
    if time_limit is not None:
        time_limit = TIME_LIMIT.check("time_limit", time_limit)
    try:
        starts = start_chances(start)
        action_values = _action_values(actions, players)
    except TypeError as error:
        raise InputError(f"{name}: start is {show(start)} and actions is {show(actions)}: {error}.") from error
    chances = UNIT.column("a chance in start", list(starts.values()))
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"{name}: the chances in start sum to {chances.sum():.7g}, not 1.")

    calls = CallLog()
    explored = _explore(name, transitions, starts, action_values, calls)
    caveats = {}
    caveat = calls.check_repeats(name, lambda state, joint: _checked(transitions(state, joint), players))
    if caveat:
        warnings.warn(caveat, stacklevel=2)
        caveats["estimated_table"] = caveat
    observations = observations_of(name, observe, explored.states, players)
    # The starts were numbered first.
    start_by_state = np.append(chances / chances.sum(), np.zeros(len(explored.states) - len(starts)))
    return Game(
        name,
        action_values,
        explored.rewards,
        listing=Listing(explored.offsets, explored.probability, explored.next_state, start_by_state),
        state_values=explored.states,
        benchmarks=checked_benchmarks.mean,
        player_benchmarks=checked_benchmarks.by_player,
        time_limit=time_limit,
        caveats=caveats,
        observations=observations.numbers,
        observation_values=observations.values,
    )
