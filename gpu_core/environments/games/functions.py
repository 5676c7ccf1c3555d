"""A game from a transition function, explored from the start."""

import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpu_core.environments.games.game import (
    MOST_OUTCOMES,
    PLAYERS,
    Game,
    Listing,
    check_benchmarks,
    check_game_size,
)
from gpu_core.environments.tables.building import SUM_TOLERANCE
from gpu_core.environments.tables.functions import in_order, start_chances
from gpu_core.environments.tables.repeatability import CallLog
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, UNIT, refusal, show

Transitions = Callable[[Any, tuple[Any, ...]], Iterable[tuple[float, Hashable, Any, bool]]]
ENDED = -1


def _own_actions(key: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, Integral) and not isinstance(given, bool):
        check_game_size(key, (int(given),), 1)
        given = range(given)
    is_listed = isinstance(given, Iterable) and not isinstance(given, str)
    actions = tuple(in_order(given)) if is_listed else ()
    if not actions or not all(isinstance(each, Hashable) for each in actions) or len(set(actions)) < len(actions):
        raise refusal(
            key, given, "a count, or the actions, each once; or a mapping from each player's number to either"
        )
    return actions


def _actions(given: Any, players: int) -> tuple[tuple[Any, ...], ...]:
    if not isinstance(given, Mapping):
        shared = _own_actions("actions", given)
        return (shared,) * players
    if set(given) != set(range(1, players + 1)):
        raise refusal("actions", given, f"a mapping with the keys 1 to {players}, where it is a mapping")
    return tuple(_own_actions(f"actions[{player}]", given[player]) for player in range(1, players + 1))


def _checked(listed: Any, players: int) -> list[tuple[float, Any, tuple[float, ...], bool]]:
    """Without those that cannot happen."""
    outcomes = []
    for outcome in in_order(listed or ()):
        if not isinstance(outcome, tuple | list) or len(outcome) != 4:
            raise ValueError(f"an outcome is {show(outcome)}, not (probability, next state, rewards, terminated)")
        probability, after, rewards, terminated = outcome
        if not 0 <= probability <= 1 + SUM_TOLERANCE:
            raise ValueError(f"probability is {show(probability)}, but must be from 0 to 1")
        is_each = np.shape(rewards) == (players,) and all(isinstance(each, Real) for each in rewards)
        if not is_each or not all(abs(each) <= FLOAT32.high for each in rewards):
            raise ValueError(f"rewards is {show(rewards)}, but must have {FLOAT32} for each of {players} players")
        if probability > 0:
            outcomes.append((float(probability), after, tuple(map(float, rewards)), bool(terminated)))
    if abs((total := sum(each[0] for each in outcomes)) - 1) > SUM_TOLERANCE:
        raise ValueError(f"probabilities sum to {total:.7g}, not 1. Every joint action is legal in every state")
    return [(each[0] / total, *each[1:]) for each in outcomes]


def game_from_function(
    transitions: Transitions,
    *,
    start: Hashable | list[Any] | Mapping[Any, float],
    actions: int | Iterable[Hashable] | Mapping[int, Any],
    players: int = 2,
    time_limit: int | None = None,
    benchmarks: tuple[float, float] | None = None,
    name: str = "game",
) -> Game:
    """Build a game from a transition function, by exploring from the start.

    Args:
        transitions: Takes a state and a tuple with each player's action, and lists every (probability, next state,
            rewards, terminated). A function that draws one outcome is refused.
        start: A state, a list of equally likely states, or a mapping from states to probabilities.
        actions: A count or the actions, the same for every player; or a mapping from 1, 2, ... to each one's own.
        players: From 2 to 4.
        time_limit: The steps after which an episode is cut.
        benchmarks: A player's reward a step under competition and under cooperation, for `profit_gain`.
        name: What results call it.

    Returns:
        The `Game`.

    Example:
        >>> def pennies(state, sides):
        ...     return [(1, sides, (1, -1) if sides[0] == sides[1] else (-1, 1), False)]
        >>> game_from_function(pennies, start=("heads", "heads"), actions=["heads", "tails"]).states
        4
    """
    players, benchmarks = PLAYERS.check("players", players), check_benchmarks(benchmarks)
    time_limit = None if time_limit is None else TIME_LIMIT.check("time_limit", time_limit)
    try:
        starts, values = start_chances(start), _actions(actions, players)
    except TypeError as error:
        raise InputError(f"{name}: start is {show(start)} and actions is {show(actions)}: {error}.") from error
    chances = UNIT.column("a chance in start", list(starts.values()))
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"{name}: the chances in start sum to {chances.sum():.7g}, not 1.")
    counts, queue, calls = tuple(map(len, values)), list(starts), CallLog()
    numbers, offsets, rows = {state: number for number, state in enumerate(queue)}, [0], list[tuple[float, ...]]()

    for state in queue:  # which grows as it is read
        check_game_size(name, counts, len(queue))
        if max(len(rows), len(queue) * math.prod(counts)) > MOST_OUTCOMES:
            raise InputError(f"{name} has over {MOST_OUTCOMES:,} outcomes, which is the limit.")
        for joint in itertools.product(*values):
            try:
                calls.add(state, joint, outcomes := _checked(transitions(state, joint), players))
                for probability, after, rewards, terminated in outcomes:
                    if not terminated and numbers.setdefault(after, len(numbers)) == len(queue):
                        queue.append(after)
                    rows.append((probability, ENDED if terminated else numbers[after], *rewards))
            except Exception as error:  # the user's code may fail in any way at all
                raise InputError(f"{name}: state {state}, actions {joint}: {type(error).__name__}: {error}") from error
            offsets.append(len(rows))

    table, first = np.array(rows), np.append(chances / chances.sum(), np.zeros(len(queue) - len(starts)))
    next_state = np.where(table[:, 1] == ENDED, len(queue), table[:, 1]).astype(np.int32)
    caveats = {}
    if caveat := calls.check_repeats(name, lambda state, joint: _checked(transitions(state, joint), players)):
        warnings.warn(caveat, stacklevel=2)
        caveats["estimated_table"] = caveat
    listing = Listing(np.array(offsets, np.int32), table[:, 0].copy(), next_state, first)
    return Game(name, values, table[:, 2:] + 0.0, listing, 0, tuple(queue), benchmarks, time_limit, caveats)
