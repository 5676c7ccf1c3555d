"""What each player of a game sees, where that is less than the state."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.tables.names import plain
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal, show

Observe = Callable[[Any, int], Any]
FEWEST_REPEATS = 1000  # of calls for each player, so that a draw shows even in a game of few states


class Observations(NamedTuple):
    """A `Game`'s two fields. They are None where every player can tell all the states apart."""

    numbers: Array | None = None  # [player, state]
    values: tuple[tuple[Hashable, ...], ...] | None = None  # for each player, by number


def _observation(name: str, observe: Observe, state: Hashable, player: int) -> Hashable:
    try:
        seen = plain(observe(state, player))
        hash(seen)
    except Exception as error:  # the user's code may fail in any way at all
        advice = " Players are numbered from 1." if isinstance(error, LookupError) else ""
        raise InputError(
            f"{name}: observe({show(state)}, {player}): {type(error).__name__}: {error}.{advice}"
        ) from error
    return seen


def _seen_by(name: str, observe: Observe, states: Sequence[Hashable], player: int) -> list[Hashable]:
    """Return what the player sees in each state, and refuse a function that does not always say the same."""
    seen = [_observation(name, observe, state, player) for state in states]
    for _ in range(math.ceil(FEWEST_REPEATS / len(states))):
        for state, first in zip(states, seen, strict=True):
            again = _observation(name, observe, state, player)
            if again != first:
                raise InputError(
                    f"{name}: observe({show(state)}, {player}) gave {show(first)} and then {show(again)}, but must "
                    "depend on the state alone. For a noisy signal, list its values among the outcomes of the "
                    "transition, and keep it in the state."
                )
    return seen


def observations_of(name: str, observe: Observe | None, states: Sequence[Hashable], players: int) -> Observations:
    """Number each player's observations, in the order of the first state that gives each."""
    if observe is None:
        return Observations()
    if not callable(observe):
        raise refusal("observe", observe, "a function of a state and a player's number")
    numbers = np.zeros((players, len(states)), np.int32)
    values = []
    for player in range(players):
        seen = _seen_by(name, observe, states, player + 1)
        numbering = {observation: number for number, observation in enumerate(dict.fromkeys(seen))}
        numbers[player] = [numbering[observation] for observation in seen]
        values.append(tuple(numbering))
    if all(len(own) == len(states) for own in values):
        return Observations()
    return Observations(numbers, tuple(values))
